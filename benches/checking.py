#!/usr/bin/env python3
"""Compare `amdocl run --check` with Oclgrind on the yardstick kernels, and print the table of docs/checking.md.

Both run one launch of each kernel, at a size that Oclgrind ends in seconds. Memory is measured at the kernel's
usual size. With --all, the other sets of kernels are checked too. The exit status is 1 if any has a finding.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pyopencl as cl

from measure import launch_of

HERE = Path(__file__).parent
OCLGRIND = ["oclgrind", "--data-races", "--uninitialized"]
# Each kernel's `n`. Oclgrind has no sub-groups, so subgroup_dot is left out.
SMALL_SIZES = {
    "alpha_blend": 1 << 16,
    "bitonic_sort": 1 << 12,
    "black_scholes": 1 << 15,
    "blur": 96,
    "chacha": 1 << 12,
    "haversine": 1 << 15,
    "histogram": 1 << 17,
    "mandelbrot": 64,
    "nbody": 256,
    "prefix_sum": 1 << 14,
    "rotate_image": 192,
    "sgemm_naive": 64,
    "sgemm_tiled": 64,
    "sgemm_vectors": 96,
    "spmv": 1 << 13,
    "transpose": 256,
    "tree_reduce": 1 << 14,
    "triad": 1 << 17,
}


def resident_bytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) << 10


def launch_once(path: Path, size: int) -> dict[str, float]:
    """Runs in the tool's process. A size of 0 leaves the kernel's own."""
    source = path.read_text()
    if size:
        source = re.sub(r"(?m)^//! n = .*$", f"//! n = {size}", source)
    context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU)[:1])
    queue = cl.CommandQueue(context)
    launch, _ = launch_of(source, context)
    kernel = cl.Kernel(cl.Program(context, source).build(launch["options"]), path.stem)
    kernel.set_args(*launch["args"])
    # This waits for the kernel's code.
    kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, context.devices[0])
    Path("/proc/self/clear_refs").write_text("5")
    resident, start = resident_bytes("VmRSS"), time.process_time()
    cl.enqueue_nd_range_kernel(queue, kernel, launch["grid"], launch["group"]).wait()
    seconds = time.process_time() - start
    buffers = sum(argument.size for argument in launch["args"] if isinstance(argument, cl.MemoryObject))
    return {"seconds": seconds, "buffers": buffers, "growth": resident_bytes("VmHWM") - resident}


def under(tool: list[str], path: Path, size: int = 0) -> dict[str, float] | None:
    """None if the tool fails, as amdocl does when it finds a fault."""
    command = [*tool, sys.executable, __file__, "--launch", str(path), str(size)]
    environment = dict(os.environ, PYOPENCL_NO_CACHE="1", OPENBLAS_NUM_THREADS="1")
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        print(f"{path.stem} under {tool[0]}: {result.stderr[-1000:]}", file=sys.stderr)
        return None
    figures: dict[str, float] = json.loads(result.stdout)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("amdocl", help="the path of the amdocl command")
    parser.add_argument("--all", action="store_true", help="also check the everyday kernels and the cliffs")
    options = parser.parse_args()
    amdocl = [options.amdocl, "run", "--check", "--"]

    print("| Kernel | Oclgrind, ms | amdocl, ms | Ratio | Buffers, MiB | Added, MiB | Added over buffers |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios, has_failed = [], False
    for name, size in SMALL_SIZES.items():
        path = HERE / "kernels" / f"{name}.cl"
        theirs, ours, whole = under(OCLGRIND, path, size), under(amdocl, path, size), under(amdocl, path)
        if not ours or not whole:
            has_failed = True
            continue
        cells = ["fails", f"{ours['seconds'] * 1e3:.1f}", ""]
        if theirs:
            ratios.append(theirs["seconds"] / ours["seconds"])
            cells[0], cells[2] = f"{theirs['seconds'] * 1e3:.0f}", f"{ratios[-1]:.0f}"
        cells += [f"{whole[part] / 2**20:.1f}" for part in ("buffers", "growth")]
        print(f"| {name} | {' | '.join(cells)} | {whole['growth'] / whole['buffers']:.1f} |", flush=True)
    print(f"\nThe mean ratio is {statistics.geometric_mean(ratios):.0f}, and the least {min(ratios):.0f}.")
    if options.all:
        others = [path for path in sorted(HERE.glob("*/*.cl")) if path.stem not in SMALL_SIZES]
        clean = sum(under(amdocl, path) is not None for path in others)
        print(f"{clean} of {len(others)} other kernels have no finding.")
        has_failed |= clean < len(others)
    return int(has_failed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--launch"]:
        print(json.dumps(launch_once(Path(sys.argv[2]), int(sys.argv[3]))))
    else:
        sys.exit(main())
