#!/usr/bin/env python3
"""Run the OpenCL tests of an installed piglit on the driver.

    conformance/piglit.py 'program@execute@atomic' --simulate gfx1100

Prints what went wrong and a count of outcomes. Exits with 1 if a test went wrong other than the known ones.
"""

import argparse
import bz2
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOOD = ("pass", "skip")

# Tests that contradict the specification. docs/conformance.md says how.
AT_FAULT = (
    "api@clcreateprogramwithbinary",
    "api@clgetcommandqueueinfo",
    "api@clgetdeviceinfo",
    "api@clgetextensionfunctionaddressforplatform",
    "api@clsetkernelarg",
    "program@build@include-directories",
    "program@execute@builtin@builtin-float-tanpi-1.0.generated",
)
# It wants argument information withheld unless an option asks for it. Giving it helps users and harms nobody.
DEPARTURES = ("api@clgetkernelarginfo",)
EXCUSES = dict.fromkeys(AT_FAULT, "at fault") | dict.fromkeys(DEPARTURES, "known departure")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="REGEX", help="what to run (default: all)")
    add("--simulate", metavar="CHIP", help="run on the simulator, and so on both devices")
    add("--tree", type=Path, default=ROOT / "target/dist", metavar="FOLDER", help="default: target/dist")
    add("--results", type=Path, default=ROOT / "target/piglit", metavar="FOLDER", help="default: target/piglit")
    options = parser.parse_args()

    launcher = [options.tree / "bin/amdocl", "run", *(["--simulate", options.simulate] if options.simulate else [])]
    filters = [f"--include-tests={pattern}" for pattern in options.patterns]
    piglit = ["piglit", "run", "cl", "--overwrite", "--timeout=300", "--log-level=dummy", *filters, options.results]
    subprocess.run([*launcher, "--", *piglit], env=dict(os.environ, PIGLIT_COMPRESSION="bz2"), check=True)

    # piglit exits with 0 whatever the outcome.
    tests = json.loads(bz2.decompress((options.results / "results.json.bz2").read_bytes()))["tests"]
    outcomes: Counter[str] = Counter()
    for name, test in sorted(tests.items()):
        wrong = [outcome for outcome in [test["result"], *subtests(test["subtests"])] if outcome not in GOOD]
        outcome = test["result"] if not wrong else EXCUSES.get(name, wrong[0])
        outcomes[outcome] += 1
        if wrong and name not in EXCUSES:
            print(f"{outcome}: {name}\n{test['out'][-1000:]}{test['err'][-1000:]}")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int(not outcomes["pass"] or any(outcome not in (*GOOD, *EXCUSES.values()) for outcome in outcomes))


def subtests(results: dict[str, str]) -> list[str]:
    return [outcome for name, outcome in results.items() if name != "__type__"]


if __name__ == "__main__":
    sys.exit(main())
