"""Prepares survival curves for display: everyone's, and those of the largest segments.

A curve gives the share of customers who have not left, by days since they started. It is a list of
*steps*, one for each number of days at which someone left or was last observed. A *segment* is
the customers who share one value of an attribute, such as the plan "Pro".
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from churn_etl.metrics.description import FEWEST_CUSTOMERS
from churn_etl.metrics.records import SurvivalStep
from churn_etl.report import charts, formats

#: [report] Survival | {MOST_ATTRIBUTES} attributes, of {MOST_VALUES} values
MOST_ATTRIBUTES = 8
MOST_VALUES = 5
_MOST_DRAWN_STEPS = 200
_YEAR = 365
MILESTONES = {"90 days": 90, "1 year": _YEAR, "2 years": 2 * _YEAR, "5 years": 5 * _YEAR}


@dataclass(frozen=True)
class SurvivalCurve:
    """One named curve. It must have at least one step, and its steps must be in order of days."""

    name: str
    steps: Sequence[SurvivalStep]

    @property
    def customers(self) -> int:
        """Returns how many customers the curve starts with."""
        return self.steps[0].at_risk

    @property
    def is_large_enough(self) -> bool:
        """Returns whether enough customers started on the curve to show its shares."""
        return self.customers >= FEWEST_CUSTOMERS

    def at(self, days: int) -> SurvivalStep | None:
        """Returns the step that holds after `days`, or None if nobody was followed that long.

        A curve that has fallen to zero stays there.
        """
        if days > self.steps[-1].days and self.steps[-1].survival > 0:
            return None
        passed = bisect_right(self.steps, days, key=lambda step: step.days)
        start = self.steps[0]._replace(survival=1, lower=1, upper=1)
        return self.steps[passed - 1] if passed else start

    def after(self, days: int) -> str:
        """Returns, as text, the share who remain after `days` and its 95% interval."""
        if not (step := self.at(days)):
            return formats.NO_VALUE
        band = f" ({formats.interval(step.lower, step.upper)})" if step.lower < step.upper else ""
        return formats.percent(step.survival) + band

    @property
    def median_days(self) -> int | None:
        """Returns the days after which half have left, or None if that has not happened."""
        # Allow for rounding: a product of fractions that is exactly a half can come out above it.
        return next((step.days for step in self.steps if step.survival <= 0.5 + 1e-12), None)

    def stairs(self, column: str, longest: int) -> list[tuple[float, float]]:
        """Returns the corners of a staircase that draws `column`, in percent of the chart.

        `column` is "survival", or "lower" or "upper" for an edge of its 95% interval. `longest` is
        the chart's width in days. Of steps too close to tell apart, the last is drawn.
        """
        drawn = {step.days * _MOST_DRAWN_STEPS // longest: step for step in self.steps}
        points = [(0.0, 100.0)]
        for step in drawn.values():
            x, y = 100 * step.days / longest, 100 * getattr(step, column)
            if y != points[-1][1]:
                points += [(x, points[-1][1]), (x, y)]
        return [*points, (100 * self.steps[-1].days / longest, points[-1][1])]


@dataclass(frozen=True)
class SurvivalCharts:
    """The curves that the page draws, and the time axis that they share."""

    everyone: SurvivalCurve
    # An attribute, the curves of its largest values, and how many values it has.
    attributes: Sequence[tuple[str, Sequence[SurvivalCurve], int]]
    # How many more attributes would have a chart, but for `MOST_ATTRIBUTES`.
    omitted_attributes: int
    # The most days that any customer has been followed for. It is the width of the charts.
    longest: int

    @property
    def milestones(self) -> dict[str, int]:
        """Returns the titles and days of the table's columns, as far as the data reaches."""
        return {f"After {name}": days for name, days in MILESTONES.items() if days <= self.longest}

    @property
    def unit(self) -> str:
        return "years" if self.longest >= 2 * _YEAR else "days"

    @property
    def ticks(self) -> list[charts.Tick]:
        """Returns the position and the label of each tick on the time axis."""
        days_per_unit = _YEAR if self.unit == "years" else 1
        step = int(charts.axis([self.longest / days_per_unit / 1.5]).step * days_per_unit)
        days = range(0, self.longest + 1, step)
        return [(100 * day / self.longest, str(day // days_per_unit)) for day in days]


def survival_charts(steps: Sequence[SurvivalStep], order: Sequence[str]) -> SurvivalCharts | None:
    """Returns the curves to draw, with the attributes in `order` first.

    Returns None if there are too few customers, or if nobody has left.
    """
    everyone = SurvivalCurve("All customers", [step for step in steps if step.attribute is None])
    if not any(step.events for step in everyone.steps) or not everyone.is_large_enough:
        return None
    curves: dict[str, dict[str, list[SurvivalStep]]] = {name: defaultdict(list) for name in order}
    for step in steps:
        if step.attribute is not None:
            curves.setdefault(step.attribute, defaultdict(list))[str(step.value)].append(step)
    attributes = []
    for name, values in curves.items():
        every = (
            SurvivalCurve(formats.value_name(value, values), values[value]) for value in values
        )
        large = [curve for curve in every if curve.is_large_enough]
        if large and len(values) > 1:
            largest = sorted(large, key=lambda curve: -curve.customers)[:MOST_VALUES]
            attributes.append((name, largest, len(values)))
    return SurvivalCharts(
        everyone,
        attributes[:MOST_ATTRIBUTES],
        len(attributes[MOST_ATTRIBUTES:]),
        max(1, everyone.steps[-1].days),
    )
