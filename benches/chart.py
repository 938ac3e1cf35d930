"""Draws ratios as bars on a logarithmic axis, each with a mark at its target."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from table import Row, digits

TICKS = [0.5, 1, 2, 5, 10, 20, 50]


def draw(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(8, 0.21 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    labels = [row.measure.label for row in rows]
    axes.barh(labels, [row.ratio - 1 for row in rows], left=1, color="#7aa6d6")
    axes.scatter([row.measure.target or 1 for row in rows], labels, marker="|", color="black", label="Target")
    for place, row in enumerate(rows):
        axes.text(1.04 * max(row.ratio, row.measure.target or 1), place, digits(row.ratio), va="center", size=8)
    axes.set(xscale="log", xlim=(TICKS[0], 1.6 * TICKS[-1]), ylim=(len(rows) - 0.3, -0.7))
    axes.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    axes.set_xlabel("amdocl against the better peer; above 1× it is ahead")
    axes.tick_params(labelsize=8)
    axes.legend(loc="lower right")
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
