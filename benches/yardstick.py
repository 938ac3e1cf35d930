#!/usr/bin/env python3
"""Time OpenCL drivers side by side on the same kernels, check that they agree, and print a Markdown table.

A ratio is the time of the best peer that agrees with the subject over the subject's, so above 1 means that the subject
is faster. Build time runs from source to first result, in a new process with an empty cache, less one kernel run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from drivers import Driver, add_drivers_argument

HERE = Path(__file__).parent
FAILS = "fails"


@dataclass
class Sample:
    run: float
    build: float
    tolerance: float
    outliers: float
    results: Path

    def agrees_with(self, peer: "Sample") -> bool:
        with np.load(self.results) as ours, np.load(peer.results) as theirs:
            for name in theirs.files:
                a, b = ours[name], theirs[name]
                if b.dtype.kind == "f":
                    close = np.isclose(a, b, rtol=self.tolerance, atol=self.tolerance * np.abs(b).mean())
                    if 1 - close.mean() > self.outliers:
                        return False
                elif not np.array_equal(a, b):
                    return False
        return True


def sample(kernel: Path, driver: Driver, results: Path) -> Sample | str:
    """A text says why there is no sample."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        environment = dict(driver.environment(cache), PYOPENCL_NO_CACHE="1", OPENBLAS_NUM_THREADS="1")
        # A conda-forge driver does not load once the system's older C++ library is in the process.
        prefix = (driver.vendors / "../../..").resolve()
        if (prefix / "conda-meta").exists() and (prefix / "lib/libstdc++.so.6").exists():
            environment["LD_PRELOAD"] = str(prefix / "lib/libstdc++.so.6")
        command = [
            "timeout",
            "120",
            sys.executable,
            "-W",
            "ignore",
            str(HERE / "measure.py"),
            str(kernel),
            str(results),
        ]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{kernel.stem}: status {done.returncode} on {driver.name}: {done.stderr[-300:]}", file=sys.stderr)
        return FAILS
    answer = json.loads(done.stdout.splitlines()[-1])
    return answer if isinstance(answer, str) else Sample(**answer, results=results)


def best_of(kernel: Path, drivers: list[Driver], rounds: int, folder: str) -> list[Sample | str]:
    """The drivers take turns, so that a slow spell of the machine hits them all."""
    best: dict[Driver, Sample | str] = {}
    for driver in drivers * rounds:
        old = best.get(driver)
        if not isinstance(old, str):
            best[driver] = new = sample(kernel, driver, Path(folder, f"{driver.name}.npz"))
            if old and isinstance(new, Sample):
                new.run, new.build = min(old.run, new.run), min(old.build, new.build)
    return list(best.values())


def cell(result: Sample | str) -> str:
    return result if isinstance(result, str) else f"{result.run * 1e3:.2f} ({result.build * 1e3:.0f})"


def print_row(label: str, cells: list[str]) -> None:
    print(f"| {label:18} |" + "".join(f" {text:>15} |" for text in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_drivers_argument(parser)
    parser.add_argument("--kernels", type=Path, default=HERE / "kernels")
    parser.add_argument("--only", help="kernel names, separated by commas")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--at-least", type=float, default=0, help="fail under this mean run ratio")
    options = parser.parse_args()
    drivers: list[Driver] = [*options.peers, options.subject]
    kernels = sorted(options.kernels.glob("*.cl"))

    print_row("ms: run (build)", [*(driver.name for driver in drivers), "Ratio"])
    print_row("---", ["--:"] * (len(drivers) + 1))
    runs, builds, wrong = [], [], []
    for kernel in (it for it in kernels if not options.only or it.stem in options.only.split(",")):
        with tempfile.TemporaryDirectory() as folder:
            *peers, subject = results = best_of(kernel, drivers, options.rounds, folder)
            ran = [peer for peer in peers if isinstance(peer, Sample)]
            if isinstance(subject, Sample) and (rivals := [peer for peer in ran if subject.agrees_with(peer)]):
                runs.append(min(rival.run for rival in rivals) / subject.run)
                builds.append(min(rival.build for rival in rivals) / subject.build)
                verdict = f"{runs[-1]:.2f} ({builds[-1]:.1f})"
            elif isinstance(subject, Sample) or subject == FAILS:
                wrong.append(kernel.stem)
                verdict = "WRONG"
            else:
                verdict = "not counted"
        print_row(kernel.stem, [*map(cell, results), verdict])
    if not runs:
        sys.exit("no kernel ran")
    print(
        f"\nAgainst the best peer for each of {len(runs)} kernels: run {geometric_mean(runs):.2f}x "
        f"(worst {min(runs):.2f}x), build {geometric_mean(builds):.2f}x. Wrong: {', '.join(wrong) or 'none'}."
    )
    return int(bool(wrong) or geometric_mean(runs) < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
