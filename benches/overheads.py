"""What drivers cost around a kernel, by latency.c. Each runs once to fill its cache before it is measured."""

import contextlib
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drivers import Driver
from table import Measure, Row, in_turns

PR_SET_CHILD_SUBREAPER = 36
LAST_BEFORE_IDLING = "copy 64 MiB"
# A little less than latency.c idles, so that the end of the compiler does not count.
WATCHED_SECONDS = 0.45

TARGETS = {
    "list devices": 10,
    "first result": 10,
    "peak memory so far": 4,
    "launch, 64 items, queued": 5,
    "launch, 64 items, then finish": 4,
    "launch, 65536 items, then finish": 1.5,
    "blocking read of 4 bytes": 5,
    "fill 64 MiB": 1,
    "copy 64 MiB": 1,
}


def environment_of(program: Path, driver: Driver) -> dict[str, str]:
    return driver.environment(str(program.parent / f"{driver.name}-cache"), has_cxx=False)


def measure(program: Path, driver: Driver) -> dict[Measure, float]:
    environment = environment_of(program, driver)
    done = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode:
        sys.exit(f"{driver.name} ended with status {done.returncode}: {done.stdout}{done.stderr}")
    rows = (line.rsplit(maxsplit=2) for line in done.stdout.splitlines())
    return {
        Measure(label[0].upper() + label[1:], unit.replace("us", "µs"), TARGETS.get(label)): float(figure)
        for label, figure, unit in rows
    }


def orphans_nanoseconds(program: int) -> int:
    """The CPU time of the processes that a driver has started, which is where amdocl's compiler is."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    threads = (
        thread for child in children if int(child) != program for thread in Path(f"/proc/{child}/task").iterdir()
    )
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


def fill_cache(program: Path, driver: Driver) -> None:
    """Reports on the driver's own processes, if a cold cache makes it start any."""
    command = ["stdbuf", "-oL", os.fspath(program)]
    with subprocess.Popen(command, env=environment_of(program, driver), stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        next(line for line in run.stdout if line.startswith(LAST_BEFORE_IDLING))
        before = orphans_nanoseconds(run.pid)
        time.sleep(WATCHED_SECONDS)
        burnt = (orphans_nanoseconds(run.pid) - before) / 1e6
        run.stdout.read()
    peak = 0
    with contextlib.suppress(ChildProcessError):
        while True:
            peak = max(peak, os.wait4(-1, 0)[2].ru_maxrss)
    if before:
        print(
            f"With a cold cache, {driver.name}'s compiler process peaked at {peak / 1024:.0f} MiB, "
            f"and burnt {burnt:.2f} ms in {WATCHED_SECONDS * 1e3:.0f} ms of idling.\n"
        )


def compare(drivers: list[Driver], rounds: int) -> list[Row]:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "latency")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("latency.c"), "-lOpenCL", "-o", program], check=True)
        for driver in drivers:
            fill_cache(program, driver)
        return in_turns(lambda driver: measure(program, driver), drivers, rounds)
