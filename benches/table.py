"""Figures for several drivers side by side, as a Markdown table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from drivers import Driver


@dataclass(frozen=True)
class Measure:
    label: str
    unit: str
    # The least ratio that the project aims for.
    target: float | None = None
    # More is better, where for a time or a size less is.
    is_rate: bool = False

    def best(self, figures: Iterable[float]) -> float:
        return max(figures) if self.is_rate else min(figures)


@dataclass
class Row:
    measure: Measure
    # For each driver, with the subject's last.
    figures: list[float]
    # Above 1, the subject is ahead of the better peer.
    ratio: float

    @staticmethod
    def against_better_peer(measure: Measure, figures: list[float]) -> "Row":
        peer, subject = measure.best(figures[:-1]), figures[-1]
        return Row(measure, figures, subject / peer if measure.is_rate else peer / subject)


def in_turns(benchmark: Callable[[Driver], dict[Measure, float]], drivers: list[Driver], rounds: int) -> list[Row]:
    """Each driver's best figures. They take turns, so that a slow spell of the machine hits them all."""
    samples: dict[Measure, dict[Driver, list[float]]] = {}
    for driver in drivers * rounds:
        for measure, figure in benchmark(driver).items():
            samples.setdefault(measure, {}).setdefault(driver, []).append(figure)
    return [
        Row.against_better_peer(measure, [measure.best(figures[driver]) for driver in drivers])
        for measure, figures in samples.items()
    ]


def digits(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 100 else f"{figure:.1f}" if figure >= 10 else f"{figure:.2f}"


def markdown(rows: list[Row], drivers: list[Driver]) -> str:
    lines = [["", *(driver.name for driver in drivers), "Ratio", "Target"], ["---", *["--:"] * (len(drivers) + 2)]]
    for row in rows:
        measure = row.measure
        target = f"{measure.target:g}" if measure.target else ""
        lines.append([f"{measure.label} ({measure.unit})", *map(digits, [*row.figures, row.ratio]), target])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
