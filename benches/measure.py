"""Time one kernel in a process that sees one driver: measure.py KERNEL.cl RESULTS.npz.

Prints the timings as JSON, and saves the kernel's output from both the first run and the last.

A kernel file describes its own launch in `//!` lines of Python: `args`, `grid`, `group` (None lets the driver choose),
`options`, `tolerance` and `outliers` (the share of results that may differ because rounding flips a branch). A call of
`needs` with "images" or an extension leaves out the devices that do not advertise it.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

SECONDS_PER_KERNEL = 0.25

Output = tuple[cl.Buffer, NDArray[Any]]


class MissingFeature(Exception):
    pass


def launch_of(source: str, context: cl.Context) -> tuple[dict[str, Any], list[Output]]:
    """Evaluates a kernel file's `//!` lines. Returns their variables and the buffers to compare."""
    rng = np.random.default_rng(7)
    outputs: list[Output] = []

    def buffer(array: NDArray[Any]) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(context, flags, hostbuf=np.ascontiguousarray(array))

    def out(count: int, dtype: str = "f4") -> cl.Buffer:
        host = np.zeros(count, dtype)
        outputs.append((buffer(host), host))
        return outputs[-1][0]

    def image(width: int, height: int) -> cl.Image:
        pixels = rng.integers(0, 256, (height, width, 4), dtype="u1")
        return cl.image_from_array(context, pixels, 4, norm_int=True)

    def needs(feature: str) -> None:
        device = context.devices[0]
        if not (device.image_support if feature == "images" else feature in device.extensions.split()):
            raise MissingFeature(feature)

    names: dict[str, Any] = {"group": None, "options": "", "tolerance": 1e-4, "outliers": 0}
    names.update(np=np, rng=rng, i32=np.int32, f32=np.float32, buffer=buffer, out=out, image=image, needs=needs)
    names["reals"] = lambda n, lo=0, hi=1, dtype="f4": buffer(rng.uniform(lo, hi, (n,)).astype(dtype))
    names["ints"] = lambda n, hi, dtype="u4": buffer(rng.integers(0, hi, (n,), dtype=dtype))
    exec("\n".join(line[4:] for line in source.splitlines() if line.startswith("//! ")), names)  # noqa: S102
    return names, outputs


def measure(path: Path, results: Path) -> dict[str, float]:
    context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU)[:1])
    queue = cl.CommandQueue(context)
    source = path.read_text()
    launch, outputs = launch_of(source, context)
    seen: list[NDArray[Any]] = []

    def run() -> None:
        cl.enqueue_nd_range_kernel(queue, kernel, launch["grid"], launch["group"])
        queue.finish()

    def collect() -> None:
        for device, zeros in outputs:
            seen.append(np.empty_like(zeros))
            cl.enqueue_copy(queue, seen[-1], device)

    start = time.perf_counter()
    kernel = cl.Kernel(cl.Program(context, source).build(launch["options"]), path.stem)
    kernel.set_args(*launch["args"])
    run()
    first = time.perf_counter() - start
    collect()

    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_KERNEL:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    for device, zeros in outputs:
        cl.enqueue_copy(queue, device, zeros)
    run()
    collect()
    np.savez(results, *seen)
    typical = statistics.median(times)
    return {"run": typical, "build": first - typical, "tolerance": launch["tolerance"], "outliers": launch["outliers"]}


if __name__ == "__main__":
    try:
        print(json.dumps(measure(Path(sys.argv[1]), Path(sys.argv[2]))))
    except MissingFeature as feature:
        print(json.dumps(f"no {feature}"))
