#!/usr/bin/env python3
"""Measure this processor's row of costs for compiler/src/cpu/processor.rs: amdocl run -- costs.py.

Each operation runs in a loop on data that stays in the first-level cache, one register wide and on one thread. Its cost
is the time that it adds to the loop, in units of one simple vector instruction. AMDOCL_CPU_ISA picks the row,
which is that of AVX2 unless it is set.
"""

import os
import time

import numpy as np
import pyopencl as cl

ITERATIONS = 1 << 15
ITEMS = 256
ROUNDS = 9

SOURCE = """
kernel void measure(global float *table, global const uint *places, uint mask, float divisor) {
    uint a = places[get_global_id(0)], b = a * 3, c = a * 5, d = a * 7;
    float sum = 0;
    for (uint i = 0; i < ITERATIONS; i++) {
        uint at = (a + i) & mask;
        BODY;
    }
    table[get_global_id(0)] = sum + (a ^ b ^ c ^ d);
}
"""
# Four chains that do not wait for each other, with two instructions for each in a line.
SIMPLE_LINE = "a = a + mask ^ i; b = b + mask ^ i; c = c + mask ^ i; d = d + mask ^ i;"
SIMPLE_INSTRUCTIONS = 8 * 8
EMPTY = "b ^= at"
OPERATIONS = {
    "gathered_lane": "b ^= as_uint(table[at])",
    "scattered_lane": "table[at] = as_float(at)",
    "division": "b ^= as_uint(as_float(at | 0x3f800000) / divisor)",
}


def seconds(queue: cl.CommandQueue, body: str) -> float:
    context, flags = queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    table = cl.Buffer(context, flags, hostbuf=np.zeros(1024, "f4"))
    places = cl.Buffer(context, flags, hostbuf=np.random.default_rng(1).integers(0, 1024, ITEMS, "u4"))
    program = cl.Program(context, SOURCE.replace("BODY", body)).build(f"-DITERATIONS={ITERATIONS}")
    kernel = cl.Kernel(program, "measure")
    kernel.set_args(table, places, np.uint32(1023), np.float32(3))

    def once() -> float:
        start = time.perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, (ITEMS,), None).wait()
        return time.perf_counter() - start

    return min(once() for _ in range(ROUNDS))


def main() -> None:
    lanes = {"sse2": 4, "sse4": 4, "avx2": 8, "avx512": 16}[os.environ.setdefault("AMDOCL_CPU_ISA", "avx2")]
    os.environ.update(AMDOCL_CPU_WIDTH=str(lanes), AMDOCL_CPU_VARIANTS="none", AMDOCL_CPU_COMPUTE_UNITS="1")
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU)))
    empty, unit = seconds(queue, EMPTY), seconds(queue, SIMPLE_LINE * 8) / SIMPLE_INSTRUCTIONS
    for name, body in OPERATIONS.items():
        cost = (seconds(queue, body) - empty) / unit
        print(f"{name}: {cost / lanes if name.endswith('lane') else cost:.1f}")


if __name__ == "__main__":
    main()
