"""Charts that stretch to any width: shapes are SVG in percent, and all text is HTML."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from churn_etl.report import formats
from churn_etl.report.markup import Html, tag

Point = tuple[float, float]

MOST_MONTH_LABELS = 6


@dataclass(frozen=True)
class Axis:
    """From zero to a round number, in round steps."""

    step: float
    steps: int

    @classmethod
    def reaching(cls, largest: float, least_step: float) -> "Axis":
        rough = max(largest / 5, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough)
        return cls(step, max(1, math.ceil(largest / step - 1e-9)))

    def position(self, value: float) -> float:
        return 100 * value / (self.step * self.steps)

    def ticks(self, label: Callable[[float], str]) -> list[tuple[float, str]]:
        return [(100 * i / self.steps, label(i * self.step)) for i in range(self.steps + 1)]


def _coordinates(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.2f},{100 - y:.2f}" for x, y in points)


def line(points: Iterable[Point], series: int) -> Html:
    return tag("polyline", points=_coordinates(points), class_=f"line s{series}")


def band(outline: Iterable[Point], series: int) -> Html:
    return tag("polygon", points=_coordinates(outline), class_=f"band s{series}")


def columns(heights: Sequence[float]) -> Html:
    slot = 100 / len(heights)
    width = min(slot * 0.76, 8)
    outline = "".join(
        f"M{(i + 0.5) * slot - width / 2:.2f} 100v{-height:.2f}h{width:.2f}V100z"
        for i, height in enumerate(heights)
    )
    return tag("path", d=outline, class_="columns")


def month_ticks(months: Sequence[date]) -> list[tuple[float, str]]:
    """As many labels as fit on a phone."""
    every = next((n for n in (1, 2, 3, 6) if len(months) <= n * (MOST_MONTH_LABELS - 2)), 12)
    return [
        (100 * (i + 0.5) / len(months), str(month.year) if every == 12 else formats.month(month))
        for i, month in enumerate(months)
        if (month.month - 1) % every == 0
    ]


def plot(
    description: str,
    shapes: Sequence[Html],
    x_ticks: Sequence[tuple[float, str]],
    y_ticks: Sequence[tuple[float, str]],
    tips: Sequence[str],
) -> Html:
    """The tips divide the width evenly; each shows while the pointer is over its part."""
    # A negative tabindex lets a finger's tap hold a tip, without making a tab stop of each.
    targets = (
        tag("i", data_tip=tip, tabindex="-1", class_="early" if 2 * i < len(tips) else "late")
        for i, tip in enumerate(tips)
    )
    return tag(
        "div",
        *(
            tag("div", tag("span", text), class_="y", style=f"bottom:{at:g}%")
            for at, text in y_ticks
        ),
        *(tag("span", text, class_="x", style=f"left:{at:.2f}%") for at, text in x_ticks),
        tag("svg", *shapes, viewBox="0 0 100 100", preserveAspectRatio="none"),
        tag("div", *targets, class_="tips"),
        class_="plot",
        role="img",
        aria_label=description,
    )


def legend(entries: Iterable[tuple[Html, str]]) -> Html:
    return tag("ul", *(tag("li", key, name) for key, name in entries), class_="legend")


def line_key(series: int) -> Html:
    return tag("svg", tag("path", d="M0 5H32", class_=f"line s{series}"), viewBox="0 0 32 10")


def column_key() -> Html:
    return tag("svg", tag("path", d="M11 0h10v10H11z", class_="columns"), viewBox="0 0 32 10")


def span(start: float, end: float, kind: str) -> Html:
    """A stretch of a `track`, in percent of its width."""
    return tag("i", class_=kind, style=f"left:{start:.2f}%;width:{end - start:.2f}%")


def track(tip: str, *spans: Html) -> Html:
    """A horizontal bar that fits in a table's cell."""
    return tag("div", *spans, class_="track", title=tip, role="img", aria_label=tip)
