"""Other people's programs as benchmarks: clpeak, hashcat and CLBlast, each on one driver at a time."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drivers import Driver
from table import Measure

HASHCAT_MODES = {0: "MD5", 100: "SHA-1", 1400: "SHA-256"}
CLPEAK_SECTIONS = {
    "Global memory bandwidth": ("bandwidth", "GB/s"),
    "Single-precision compute": ("arithmetic", "GFLOPS"),
    "Double-precision compute": ("arithmetic", "GFLOPS"),
    "Integer compute": ("arithmetic", "GIOPS"),
}


def run(driver: Driver, cache: str, *command: str | Path) -> str:
    environment = dict(driver.environment(cache), XDG_DATA_HOME=cache)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} ended with status {done.returncode} on {driver.name}: {done.stdout}{done.stderr}")
    return done.stdout


def clpeak(driver: Driver) -> dict[Measure, float]:
    tests = ["--global-bandwidth", "--compute-sp", "--compute-dp", "--compute-integer"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        report = run(driver, cache, "clpeak", *tests)
    figures = {}
    for title, (what, unit) in CLPEAK_SECTIONS.items():
        section = report.partition(title)[2].partition("\n\n")[0]
        for type_name, figure in re.findall(r"(\w+) +: ([\d.]+)", section):
            figures[Measure(f"clpeak {what}, {type_name}", unit, target=1, is_rate=True)] = float(figure)
    return figures


def hashcat(driver: Driver) -> dict[Measure, float]:
    """Building is what a run with empty caches takes longer than the next, which finds hashcat's own binaries."""
    figures, building = {}, 0.0
    for mode, name in HASHCAT_MODES.items():
        command = ["hashcat", "-b", "-m", str(mode), "-D", "1", "--force", "--machine-readable", "--quiet"]
        rates = []
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            for sign in (1, -1):
                start = time.perf_counter()
                rates.append(float(run(driver, cache, *command).split()[-1].rpartition(":")[2]))
                building += sign * (time.perf_counter() - start)
        figures[Measure(f"hashcat mode {mode}, {name}", "MH/s", target=1, is_rate=True)] = max(rates) / 1e6
    return figures | {Measure("Building hashcat's kernels for those", "s", target=1): building}


def clblast(driver: Driver) -> dict[Measure, float]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        program, source = Path(folder, "sgemm"), Path(__file__).with_name("sgemm.c")
        subprocess.run(["cc", "-O2", source, "-lclblast", "-lOpenCL", "-lm", "-o", program], check=True)
        rate, building = map(float, run(driver, folder, program).split())
    return {
        Measure("CLBlast SGEMM at 1024", "GFLOPS", target=1, is_rate=True): rate,
        Measure("Building CLBlast's kernels for it", "s", target=1): building,
    }
