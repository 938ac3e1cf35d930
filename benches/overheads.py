"""What drivers cost around a kernel, by latency.c. Each runs once to fill its cache before it is measured."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from drivers import Driver
from table import Measure, Row, in_turns

PR_SET_CHILD_SUBREAPER = 36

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


def measure(program: Path, driver: Driver) -> dict[Measure, float]:
    environment = driver.environment(str(program.parent / f"{driver.name}-cache"), has_cxx=False)
    done = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode:
        sys.exit(f"{driver.name} ended with status {done.returncode}: {done.stdout}{done.stderr}")
    rows = (line.rsplit(maxsplit=2) for line in done.stdout.splitlines())
    return {
        Measure(label[0].upper() + label[1:], unit.replace("us", "µs"), TARGETS.get(label)): float(figure)
        for label, figure, unit in rows
    }


def orphans_peak_mebibytes() -> float:
    """Waits for the processes that a driver left behind, which is where amdocl's compiler ends up."""
    peak = 0
    try:
        while True:
            peak = max(peak, os.wait4(-1, 0)[2].ru_maxrss)
    except ChildProcessError:
        return peak / 1024


def compare(drivers: list[Driver], rounds: int) -> list[Row]:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "latency")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("latency.c"), "-lOpenCL", "-o", program], check=True)
        for driver in drivers:
            measure(program, driver)
            if peak := orphans_peak_mebibytes():
                print(f"With a cold cache, {driver.name}'s compiler process peaked at {peak:.0f} MiB.\n")
        return in_turns(lambda driver: measure(program, driver), drivers, rounds)
