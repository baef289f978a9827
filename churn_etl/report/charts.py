"""The geometry of the page's charts, as SVG paths and positions of labels.

Every position is a percentage of the chart's width or height, so a chart stretches to any screen.
Positions count up from the bottom, and are flipped when they are written as SVG, which counts down.
A series of values divides the width into equal *slots*, one for each value.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate, pairwise

from churn_etl.report import formats

Number = float | Decimal
# A position on an axis, and its label.
Tick = tuple[float, str]

MOST_MONTH_LABELS = 4


@dataclass(frozen=True)
class Axis:
    """A scale that runs from one round number to another, in round steps."""

    step: float
    # The two ends, as multiples of `step`.
    first: int
    last: int

    def position(self, value: Number) -> float:
        """Returns how far along the axis a value lies, from 0 to 100."""
        return 100 * (float(value) / self.step - self.first) / (self.last - self.first)

    def ticks(self, label: Callable[[float], str]) -> list[Tick]:
        """Returns the position of each step, with the text that `label` gives its value."""
        values = (i * self.step for i in range(self.first, self.last + 1))
        return [(self.position(value), label(value)) for value in values]


def axis(values: Iterable[Number | None], least_step: float = 1, origin: float = 0) -> Axis:
    """Returns an axis of about five steps that covers all the values and `origin`.

    A step is 1, 2 or 5 times a power of ten, and at least `least_step`.
    """
    known = [origin, *(float(value) for value in values if value is not None)]
    rough_step = max((max(known) - min(known)) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough_step))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough_step)
    first = math.floor(min(known) / step + 1e-9)
    return Axis(step, first, max(first + 1, math.ceil(max(known) / step - 1e-9)))


def path(points: Iterable[tuple[float, float]]) -> str:
    """Returns an SVG path through the points.

    A horizontal or vertical line is written with one coordinate, which halves a staircase's size.
    """
    coordinates = [(f"{x:.1f}", f"{100 - y:.1f}") for x, y in points]
    moves = [f"M{x},{y}" for x, y in coordinates[:1]]
    for (last_x, last_y), (x, y) in pairwise(coordinates):
        moves.append(f"H{x}" if y == last_y else f"V{y}" if x == last_x else f"L{x},{y}")
    return "".join(moves)


def scatter(points: Iterable[tuple[float, float]], shared_axis: Axis) -> str:
    """Returns an SVG path through points whose x and y are on the same scale."""
    return path((shared_axis.position(x), shared_axis.position(y)) for x, y in points)


def line(values: Sequence[Number | None], y: Axis) -> str:
    """Returns an SVG path through the middle of each value's slot, with a gap at each None."""
    parts = []
    for i, value in enumerate(values):
        if value is not None:
            point = f"{100 * (i + 0.5) / len(values):.2f},{100 - y.position(value):.2f}"
            # "h0" is a line of no length, which draws a value without neighbours as a dot.
            parts.append(f"L{point}" if i and values[i - 1] is not None else f"M{point}h0")
    return "".join(parts)


def band(lower: Sequence[Number | None], upper: Sequence[Number | None], y: Axis) -> str:
    """Returns the SVG outline of the area between two series."""
    edges = [*enumerate(lower), *reversed(list(enumerate(upper)))]
    return path((100 * (i + 0.5) / len(lower), y.position(v)) for i, v in edges if v is not None)


def columns(values: Sequence[Number | None], y: Axis) -> str:
    """Returns an SVG path that draws a column from zero to each value."""
    slot, floor = 100 / len(values), 100 - y.position(0)
    width = min(slot * 0.76, 8)
    return "".join(
        f"M{(i + 0.5) * slot - width / 2:.2f} {floor:.2f}V{100 - y.position(value):.2f}"
        f"h{width:.2f}V{floor:.2f}z"
        for i, value in enumerate(values)
        if value
    )


def tooltip_widths(values: Sequence[Number], x: Axis) -> list[float]:
    """Returns, for each value, the width of the strip of the chart that is nearest to it.

    The values must be in ascending order. Pointing anywhere in a strip shows that value's tooltip.
    """
    middles = ((x.position(a) + x.position(b)) / 2 for a, b in pairwise(values))
    return [right - left for left, right in pairwise([0, *middles, 100])]


def sums(rows: Iterable[object], *names: str, sign: int = 1) -> list[Number]:
    """Returns the sum of the named columns for each row, negated if `sign` is -1."""
    return [sign * sum(getattr(row, name) for name in names) for row in rows]


def month_ticks(months: Sequence[date]) -> list[Tick]:
    """Returns ticks at evenly spaced months or years, few enough to fit on a phone.

    `months` must be consecutive. For months with gaps, use `spaced_ticks`.
    """
    yearly = 12 * math.ceil(len(months) / 72)
    every = next((n for n in (1, 2, 3, 6) if len(months) <= n * MOST_MONTH_LABELS), yearly)
    return [
        (100 * (i + 0.5) / len(months), str(month.year) if every >= 12 else formats.month(month))
        for i, month in enumerate(months)
        if (12 * month.year + month.month - 1) % every == 0
    ]


def spaced_ticks(months: Sequence[date]) -> list[Tick]:
    """Returns a few ticks for months that need not be adjacent, counted back from the last."""
    places = range(len(months) - 1, -1, -math.ceil(len(months) / MOST_MONTH_LABELS))
    return [(100 * (i + 0.5) / len(months), formats.month(months[i])) for i in places]


def waterfall(opening: Decimal, changes: Sequence[Decimal]) -> list[tuple[float, ...]]:
    """Returns each bar's two ends in a waterfall chart: the opening, each change, the closing."""
    levels = [Decimal(0), *accumulate(changes, initial=opening), Decimal(0)]
    highest = max(levels) or 1
    return [tuple(sorted(float(100 * end / highest) for end in ends)) for ends in pairwise(levels)]
