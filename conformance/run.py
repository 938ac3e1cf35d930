#!/usr/bin/env python3
"""Run an already built Khronos OpenCL CTS on the driver, each sub-test in a process of its own.

    conformance/run.py CTS_BUILD api basic/'vload*' --jobs 2

Prints progress, then a Markdown table of every chosen sub-test that has a result. Exits with 1 if any went wrong.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = {"pass": "Passed", "skip": "Skipped", "fail": "Failed", "crash": "Crashed", "timeout": "Timed out"}
GOOD = ("pass", "skip")


class Options(argparse.Namespace):
    cts: Path
    patterns: list[str]
    exclude: list[str]
    device: str | None
    simulate: str | None
    vendors: Path | None
    tree: Path
    results: Path | None
    jobs: int
    timeout: float
    wimpy: bool
    arguments: list[str]
    resume: bool
    retry: bool
    table: bool


@dataclass(frozen=True)
class SubTest:
    binary: Path
    name: str

    @property
    def suite(self) -> str:
        return self.binary.name.removeprefix("test_")

    @property
    def selection(self) -> list[str]:
        """The arguments that run this sub-test alone."""
        if self.suite == "conversions":
            # It takes its one sub-test's name for that of a conversion, and would pass without testing any.
            return []
        if self.suite == "non_uniform_work_group":
            # It takes its first argument for its own name, and would then run every sub-test.
            return [self.suite, self.name]
        return [self.name]

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}"

    def matches(self, patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(str(self) if "/" in pattern else self.suite, pattern) for pattern in patterns)


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("cts", type=Path, help="a folder with the test_* binaries somewhere below it")
    add("patterns", nargs="*", metavar="SUITE[/SUB_TEST]", help="what to run, with shell wildcards (default: all)")
    add("-x", "--exclude", action="append", default=[], metavar="PATTERN", help="what to leave out")
    add("--device", choices=["cpu", "gpu"], help="default: cpu, or gpu with --simulate")
    add("--simulate", metavar="CHIP", help="run on the simulator")
    add("--vendors", type=Path, metavar="FOLDER", help="test the driver registered there instead")
    add("--tree", type=Path, default=ROOT / "target/dist", metavar="FOLDER", help="default: target/dist")
    add("--results", type=Path, metavar="FOLDER", help="for logs and the journal (default: target/cts/DEVICE)")
    add("-j", "--jobs", type=int, default=1, help="sub-tests at a time")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for each sub-test (default: 300)")
    add("--wimpy", action="store_true", help="thin the exhaustive sub-tests")
    add("--arguments", type=shlex.split, default=[], metavar="WORDS", help="passed to each binary")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--resume", action="store_true", help="run only what has no result yet")
    mode("--retry", action="store_true", help="run only what has no result yet, or went wrong")
    mode("--table", action="store_true", help="run nothing")
    options = parser.parse_intermixed_args(namespace=Options())
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def find_sub_tests(options: Options) -> list[SubTest]:
    patterns = options.patterns or ["*"]
    suites = [pattern.partition("/")[0] for pattern in patterns]
    found: list[SubTest] = []
    for binary in sorted(options.cts.resolve().rglob("test_*"), key=lambda path: path.name):
        is_program = binary.is_file() and not binary.suffix and os.access(binary, os.X_OK)
        if is_program and SubTest(binary, "").matches(suites):
            listing = subprocess.run([binary, "--list"], capture_output=True, text=True, timeout=60, check=False)
            names = [line.strip() for line in listing.stdout.splitlines() if line.startswith("\t")]
            if listing.returncode or not names:
                sys.exit(f"{binary} lists no sub-tests: {listing.stderr.strip()}")
            found += (SubTest(binary, name) for name in names)
    for pattern in patterns:
        if not any(test.matches([pattern]) for test in found):
            sys.exit(f"nothing under {options.cts} matches {pattern}")
    return [test for test in found if test.matches(patterns) and not test.matches(options.exclude)]


class Journal:
    """Outcomes, a line each as they come, so that an interrupted run loses nothing. The last for a sub-test counts."""

    def __init__(self, path: Path, mode: list[object]) -> None:
        self.path, self.mode = path, mode
        self.outcomes: dict[str, str] = {}
        for line in path.read_text().splitlines() if path.exists() else []:
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # Cut short by a full disk.
            if entry["mode"] == mode:
                self.outcomes[entry["test"]] = entry["outcome"]

    def record(self, test: SubTest, outcome: str, seconds: float) -> None:
        self.outcomes[str(test)] = outcome
        entry = {"test": str(test), "outcome": outcome, "seconds": round(seconds, 2), "mode": self.mode}
        with self.path.open("a") as file:
            print(json.dumps(entry), file=file)


class Runner:
    def __init__(self, options: Options) -> None:
        self.options = options
        device = options.device or ("gpu" if options.simulate else "cpu")
        self.folder = (options.results or ROOT / "target/cts" / device).resolve()
        self.environment = dict(os.environ, CL_DEVICE_TYPE=device, AMDOCL_LOG="1")
        if options.wimpy:
            self.environment["CL_WIMPY_MODE"] = "1"
        self.launcher: list[str] = []
        if options.vendors:
            self.environment["OCL_ICD_VENDORS"] = str(options.vendors.resolve())
        else:
            amdocl = options.tree.resolve() / "bin/amdocl"
            if not amdocl.exists():
                sys.exit(f"{amdocl} is missing: run `make` first")
            self.launcher = [str(amdocl), "run", *(["--simulate", options.simulate] if options.simulate else []), "--"]
        # Results count only for a run that asks the same of the same device.
        wimpy, vendors = "CL_WIMPY_MODE" in self.environment, str(options.vendors or "")
        self.mode: list[object] = [device, options.simulate, vendors, wimpy, options.arguments]

    def log(self, test: SubTest) -> Path:
        return self.folder / test.suite / f"{test.name}.log"

    def run(self, test: SubTest) -> tuple[str, float]:
        log, start = self.log(test), time.monotonic()
        verdicts = log.with_suffix(".json")
        log.parent.mkdir(parents=True, exist_ok=True)
        verdicts.unlink(missing_ok=True)
        with log.open("wb") as output:
            try:
                # Some suites read files that lie beside their binary.
                status = subprocess.run(
                    [*self.launcher, test.binary, *test.selection, *self.options.arguments],
                    cwd=test.binary.parent,
                    env=dict(self.environment, CL_CONFORMANCE_RESULTS_FILENAME=str(verdicts)),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=self.options.timeout,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return "timeout", time.monotonic() - start
        if status == -signal.SIGINT:
            raise KeyboardInterrupt
        return judge(test, status, log), time.monotonic() - start


def judge(test: SubTest, status: int, log: Path) -> str:
    """A pass needs both the CTS's word and a clean exit."""
    if status < 0:
        return "crash"
    if test.suite == "spir":
        # This suite has a harness of its own, which writes no file of results.
        return "pass" if status == 0 and b"PASSED 1 of 1 test suites" in log.read_bytes() else "fail"
    try:
        verdict: str = json.loads(log.with_suffix(".json").read_text())["results"][test.name]
    except (OSError, ValueError, KeyError):
        return "fail"
    return verdict if status == 0 and verdict in GOOD else "fail"


def run_all(tests: Sequence[SubTest], runner: Runner, journal: Journal) -> None:
    pool = ThreadPoolExecutor(runner.options.jobs)
    try:
        running = {pool.submit(runner.run, test): test for test in tests}
        for done, future in enumerate(as_completed(running), 1):
            test, (outcome, seconds) = running[future], future.result()
            journal.record(test, outcome, seconds)
            hint = "" if outcome in GOOD else f"  {os.path.relpath(runner.log(test))}"
            print(f"[{done}/{len(tests)}] {outcome:7} {seconds:6.1f} s  {test}{hint}", file=sys.stderr, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


def table(outcomes: dict[SubTest, str]) -> str:
    def row(label: str, counts: Counter[str], wrong: Iterable[str]) -> str:
        return "| " + " | ".join([label, *(str(counts[outcome]) for outcome in COLUMNS), ", ".join(wrong)]) + " |"

    lines = [f"| Suite | {' | '.join(COLUMNS.values())} | Went wrong |", "|---|" + "--:|" * len(COLUMNS) + "---|"]
    for suite in sorted({test.suite for test in outcomes}):
        own = {test.name: outcome for test, outcome in outcomes.items() if test.suite == suite}
        wrong = (f"`{name}`" for name, outcome in own.items() if outcome not in GOOD)
        lines.append(row(f"`{suite}`", Counter(own.values()), wrong))
    return "\n".join([*lines, row("**All**", Counter(outcomes.values()), [])])


def main() -> int:
    options = parse_options()
    tests, runner = find_sub_tests(options), Runner(options)
    journal = Journal(runner.folder / "journal.jsonl", runner.mode)
    settled = GOOD if options.retry else COLUMNS if options.resume else ()
    try:
        if not options.table:
            run_all([test for test in tests if journal.outcomes.get(str(test)) not in settled], runner, journal)
    except KeyboardInterrupt:
        print("Interrupted. --resume carries on from here.", file=sys.stderr)
        return 130
    outcomes = {test: journal.outcomes[str(test)] for test in tests if str(test) in journal.outcomes}
    print(table(outcomes))
    if len(outcomes) < len(tests):
        print(f"\nNot run: {len(tests) - len(outcomes)} sub-tests.")
    return int(any(outcome not in GOOD for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
