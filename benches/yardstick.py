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
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from drivers import Driver, add_drivers_argument
from table import Measure, Row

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


@dataclass
class Outcome:
    # For each kernel that came out right: what each driver gave, and the ratios for running and for building.
    counted: list[tuple[list[Sample | str], float, float]] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    def summary(self, name: str, run_target: float | None, build_target: float | None) -> list[Row]:
        """Geometric means. The times cover the kernels that every driver ran, and the ratios cover all."""
        results, runs, builds = zip(*self.counted, strict=True)
        common = [samples for samples in results if all(isinstance(it, Sample) for it in samples)]
        columns = list(zip(*common, strict=True))
        run_times = [1e3 * geometric_mean(it.run for it in column) for column in columns]
        build_times = [1e3 * geometric_mean(it.build for it in column) for column in columns]
        return [
            Row(Measure(f"{name}, run", "ms", run_target), run_times, geometric_mean(runs)),
            Row(Measure(f"{name}, uncached build", "ms", build_target), build_times, geometric_mean(builds)),
        ]


def compare(kernels: list[Path], drivers: list[Driver], rounds: int) -> Outcome:
    """Prints a row for each kernel as it goes."""
    print_row("ms: run (build)", [*(driver.name for driver in drivers), "Ratio"])
    print_row("---", ["--:"] * (len(drivers) + 1))
    outcome = Outcome()
    for kernel in kernels:
        with tempfile.TemporaryDirectory() as folder:
            *peers, subject = results = best_of(kernel, drivers, rounds, folder)
            ran = [peer for peer in peers if isinstance(peer, Sample)]
            if isinstance(subject, Sample) and (rivals := [peer for peer in ran if subject.agrees_with(peer)]):
                run = min(rival.run for rival in rivals) / subject.run
                build = min(rival.build for rival in rivals) / subject.build
                outcome.counted.append((results, run, build))
                verdict = f"{run:.2f} ({build:.1f})"
            elif isinstance(subject, Sample) or subject == FAILS:
                outcome.wrong.append(kernel.stem)
                verdict = "WRONG"
            else:
                verdict = "not counted"
        print_row(kernel.stem, [*map(cell, results), verdict])
    if not outcome.counted:
        sys.exit("no kernel ran")
    _, runs, builds = zip(*outcome.counted, strict=True)
    print(
        f"\nAgainst the best peer for each of {len(runs)} kernels: run {geometric_mean(runs):.2f}x "
        f"(worst {min(runs):.2f}x), build {geometric_mean(builds):.2f}x. Wrong: {', '.join(outcome.wrong) or 'none'}.\n"
    )
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_drivers_argument(parser)
    parser.add_argument("--kernels", type=Path, default=HERE / "kernels")
    parser.add_argument("--only", help="kernel names, separated by commas")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--at-least", type=float, default=0, help="fail under this mean run ratio")
    options = parser.parse_args()
    kernels = sorted(options.kernels.glob("*.cl"))
    chosen = [kernel for kernel in kernels if not options.only or kernel.stem in options.only.split(",")]
    outcome = compare(chosen, [*options.peers, options.subject], options.rounds)
    return int(bool(outcome.wrong) or geometric_mean(run for _, run, _ in outcome.counted) < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
