#!/usr/bin/env python3
"""Measure OpenCL drivers side by side, and print the tables of docs/performance.md."""

import argparse
import sys
from pathlib import Path

import chart
import darktable
import generated
import listed
import overheads
import programs
import table
import yardstick
from drivers import Driver, add_drivers_argument

HERE = Path(__file__).parent
PARTS = [
    "kernels",
    "everyday",
    "cliffs",
    "generated",
    "listed",
    "overheads",
    "clpeak",
    "hashcat",
    "clblast",
    "darktable",
]
# Each set's name in the table, and its targets for running and for building.
KERNEL_SETS = {
    "kernels": ("Yardstick kernels", 2.2, 3.5),
    "everyday": ("Everyday kernels", 1.6, None),
    "cliffs": ("Cliffs", 1.2, None),
    "generated": ("Generated kernels", None, 1),
}
PROGRAMS = {
    "clpeak": programs.clpeak,
    "hashcat": programs.hashcat,
    "clblast": programs.clblast,
    "darktable": darktable.first_start,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_drivers_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--list", type=Path, help="programs for the part `listed`, as listed.py describes them")
    parser.add_argument("--rounds", type=int, default=3, help="a figure is the best of these")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    options = parser.parse_args()
    drivers: list[Driver] = [*options.peers, options.subject]

    rows, wrong = [], []
    for part in options.parts:
        print(f"Measuring {part}", file=sys.stderr)
        if part in KERNEL_SETS:
            is_generated = part == "generated"
            paths = (
                generated.write_all(HERE.parent / "target/generated") if is_generated else (HERE / part).glob("*.cl")
            )
            outcome = yardstick.compare(sorted(paths), drivers, options.rounds)
            rows += outcome.summary(*KERNEL_SETS[part])
            wrong += outcome.wrong
        elif part == "listed":
            means, failed = listed.compare(options.list, drivers, options.rounds - 1) if options.list else ([], [])
            rows += means
            wrong += failed
        elif part == "overheads":
            rows += overheads.compare(drivers, options.rounds)
        else:
            # Slow builds make a round of these two take minutes.
            rows += table.in_turns(PROGRAMS[part], drivers, 1 if part in ("hashcat", "darktable") else options.rounds)
    print(table.markdown(rows, drivers))
    if options.chart:
        chart.draw([row for row in rows if row.measure.target], options.chart)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
