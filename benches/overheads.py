#!/usr/bin/env python3
"""Run latency.c on several OpenCL drivers, and print what each costs around a kernel as a Markdown table.

Each driver runs once to fill its cache, and then all take turns; a figure is the best of its rounds. A ratio is the
better peer's figure over the subject's, so above 1 means that the subject is ahead.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from drivers import Driver, add_drivers_argument

PR_SET_CHILD_SUBREAPER = 36


def measure(program: Path, driver: Driver) -> dict[str, float]:
    environment = driver.environment(str(program.parent / f"{driver.name}-cache"))
    done = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode:
        sys.exit(f"{driver.name} ended with status {done.returncode}: {done.stdout}{done.stderr}")
    rows = (line.rsplit(maxsplit=2) for line in done.stdout.splitlines())
    return {f"{label} ({unit.replace('us', 'µs')})": float(figure) for label, figure, unit in rows}


def orphans_peak_mebibytes() -> float:
    """Waits for the processes that a driver left behind, which is where amdocl's compiler ends up."""
    peak = 0
    try:
        while True:
            peak = max(peak, os.wait4(-1, 0)[2].ru_maxrss)
    except ChildProcessError:
        return peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_drivers_argument(parser)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    drivers: list[Driver] = [*options.peers, options.subject]

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    samples: dict[str, dict[Driver, list[float]]] = defaultdict(lambda: defaultdict(list))
    compiler_peaks = {}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "latency")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("latency.c"), "-lOpenCL", "-o", program], check=True)
        for driver in drivers:
            measure(program, driver)
            compiler_peaks[driver] = orphans_peak_mebibytes()
        for driver in drivers * options.rounds:
            for label, figure in measure(program, driver).items():
                samples[label][driver].append(figure)

    print("| Warm cache | " + " | ".join(driver.name for driver in drivers) + " | Ratio |")
    print("|---|" + "--:|" * (len(drivers) + 1))
    for label, figures in samples.items():
        *peers, subject = best = [min(figures[driver]) for driver in drivers]
        ratio = f"{min(peers) / subject:.1f}" if subject else ""
        print(f"| {label} | " + " | ".join(f"{figure:.2f}" for figure in best) + f" | {ratio} |")
    for driver, peak in compiler_peaks.items():
        if peak:
            print(f"\nWith a cold cache, {driver.name}'s compiler process peaked at {peak:.0f} MiB.")


if __name__ == "__main__":
    main()
