"""Counts bytes with PyOpenCL on every device: each work-group in local memory first, and then all groups together."""

import sys

import numpy as np
import numpy.typing as npt
import pyopencl as cl

BINS = 256
SOURCE = """
kernel void histogram(global const uchar *bytes, uint count, global uint *totals) {
    local uint counts[BINS];
    uint bin = get_local_id(0);
    counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) atomic_inc(&counts[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&totals[bin], counts[bin]);
}
"""


def histogram(device: cl.Device, data: npt.NDArray[np.uint8]) -> npt.NDArray[np.uint32]:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build([f"-DBINS={BINS}"]), "histogram")
    totals = np.zeros(BINS, np.uint32)
    data_buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    totals_buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=totals)
    kernel(queue, (BINS * device.max_compute_units,), (BINS,), data_buffer, np.uint32(data.size), totals_buffer)
    cl.enqueue_copy(queue, totals, totals_buffer)
    return totals


def main() -> None:
    data = np.random.default_rng(1).integers(BINS, size=100_000, dtype=np.uint8)
    for platform in cl.get_platforms():
        for device in platform.get_devices():
            if not np.array_equal(histogram(device, data), np.bincount(data, minlength=BINS)):
                sys.exit(f"{device.name}: the counts are wrong")
            print(f"{device.name}: all {BINS} counts are right")


if __name__ == "__main__":
    main()
