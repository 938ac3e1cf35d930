#!/usr/bin/env python3
"""Time the kernels of unmodified OpenCL programs on several drivers, and print a Markdown table.

LIST has a line for each program: a name, its folder (relative to LIST) and its command. `#` starts a comment. Each
program runs once with an empty cache and then again for each round, and a kernel's time is its best total. "First run"
adds up builds and kernels with the empty cache. A ratio is the better peer's time over the subject's. Results are not
checked here: each program's last output is left in --logs, for its own verdict.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from drivers import Driver, add_drivers_argument
from table import Measure, Row, digits

HERE = Path(__file__).parent
LOGS = HERE.parent / "target/program-logs"
SECONDS_UNTIL_HUNG = 120
# kernel_times.c gives the time of builds under this name, among the kernels'.
BUILD = "(build)"

# Seconds by the kernel's name.
Times = dict[str, float]


@dataclass
class Program:
    name: str
    folder: Path
    command: list[str]


@dataclass
class Result:
    kernels: float
    first_run: float

    @staticmethod
    def of(runs: list[Times]) -> "Result":
        names = runs[0].keys() - {BUILD}
        return Result(sum(min(run[name] for run in runs if name in run) for name in names), sum(runs[0].values()))


def read_list(path: Path) -> Iterator[Program]:
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        if words := shlex.split(line, comments=True):
            if len(words) < 3:
                sys.exit(f"{path}: expected a name, a folder and a command in: {line}")
            yield Program(words[0], path.parent / words[1], words[2:])


def run(program: Program, driver: Driver, scratch: Path, logs: Path) -> Times | None:
    report = scratch / "times"
    report.unlink(missing_ok=True)
    environment = dict(driver.environment(str(scratch / driver.name)), KERNEL_TIMES=str(report))
    preload = f"LD_PRELOAD={scratch / 'kernel_times.so'} {environment.pop('LD_PRELOAD', '')}"
    command = ["timeout", "-s", "KILL", str(SECONDS_UNTIL_HUNG), "env", preload, *program.command]
    with (logs / f"{program.name}.{driver.name}").open("w") as log:
        done = subprocess.run(
            command, cwd=program.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False
        )
    # Some programs end with 1 when all is well.
    if done.returncode not in (0, 1) or not report.exists():
        return None
    times = {row[0]: float(row[2]) for row in (line.split("\t") for line in report.read_text().splitlines())}
    return times if times.keys() - {BUILD} else None


def measure(program: Program, drivers: list[Driver], rounds: int, scratch: Path, logs: Path) -> list[Result | None]:
    """The drivers take turns, so that a slow spell of the machine hits them all. None stands for one that failed."""
    runs: dict[Driver, list[Times]] = {driver: [] for driver in drivers}
    for driver in drivers * (1 + rounds):
        if driver in runs:
            if times := run(program, driver, scratch, logs):
                runs[driver].append(times)
            else:
                del runs[driver]
    return [Result.of(runs[driver]) if driver in runs else None for driver in drivers]


def compare(path: Path, drivers: list[Driver], rounds: int, logs: Path = LOGS) -> tuple[list[Row], list[str]]:
    """Prints a row for each program as it goes. Returns the means, and the programs that the subject failed."""
    print(f"| ms: kernels (first run) | {' | '.join(driver.name for driver in drivers)} | Ratio |")
    print("| --- |" + " --: |" * (len(drivers) + 1))
    logs.mkdir(parents=True, exist_ok=True)
    ratios: list[Result] = []
    complete: list[list[Result]] = []
    failed = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch, source = Path(folder), HERE / "kernel_times.c"
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", source, "-o", scratch / "kernel_times.so", "-lOpenCL"], check=True
        )
        for program in read_list(path):
            *peers, subject = results = measure(program, drivers, rounds, scratch, logs)
            rivals, verdict = [peer for peer in peers if peer], ""
            if not subject:
                failed.append(program.name)
            elif rivals:
                kernels = min(rival.kernels for rival in rivals) / subject.kernels
                ratios.append(Result(kernels, min(rival.first_run for rival in rivals) / subject.first_run))
                verdict = f"{kernels:.2f} ({ratios[-1].first_run:.1f})"
                complete += [[*rivals, subject]] if all(peers) else []
            cells = (f"{digits(it.kernels * 1e3)} ({it.first_run * 1e3:.0f})" if it else "fails" for it in results)
            print(f"| {program.name} | {' | '.join(cells)} | {verdict} |", flush=True)
    if not complete:
        sys.exit("no program ran on every driver")
    kernels, first_runs = geometric_mean(it.kernels for it in ratios), geometric_mean(it.first_run for it in ratios)
    print(
        f"\nAgainst the better peer for each of {len(ratios)} programs: kernels {kernels:.2f}x "
        f"(worst {min(it.kernels for it in ratios):.2f}x), first run {first_runs:.2f}x "
        f"(worst {min(it.first_run for it in ratios):.2f}x). Failed: {', '.join(failed) or 'none'}.\n"
    )
    columns = list(zip(*complete, strict=True))
    kernel_times = [1e3 * geometric_mean(it.kernels for it in column) for column in columns]
    first_times = [1e3 * geometric_mean(it.first_run for it in column) for column in columns]
    return [
        Row(Measure("Listed programs, kernels", "ms", 2), kernel_times, kernels),
        Row(Measure("Listed programs, first run", "ms", 2.5), first_times, first_runs),
    ], failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path, metavar="LIST")
    add_drivers_argument(parser)
    parser.add_argument("--rounds", type=int, default=2, help="runs after the first")
    parser.add_argument("--logs", type=Path, default=LOGS)
    options = parser.parse_args()
    _, failed = compare(options.list, [*options.peers, options.subject], options.rounds, options.logs)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
