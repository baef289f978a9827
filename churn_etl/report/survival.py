"""Survival curves: everyone's, and those of the largest contracts."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from churn_etl.report import charts, formats
from churn_etl.report.markup import Html, figure, note, section, table
from churn_etl.retention.records import SurvivalStep

MOST_CONTRACTS = 5
_MOST_DRAWN_STEPS = 400
_TIPS = 60
_YEAR = 365
_MILESTONES = (("90 days", 90), ("1 year", _YEAR), ("2 years", 2 * _YEAR), ("5 years", 5 * _YEAR))
_SHARES = charts.Axis(step=0.25, steps=4)


@dataclass(frozen=True)
class _Curve:
    name: str
    steps: Sequence[SurvivalStep]

    def after(self, days: int) -> tuple[float, float, float] | None:
        """Survival and its band; None beyond the longest spell, unless nobody is left by then."""
        if days > self.steps[-1].days and self.steps[-1].survival > 0:
            return None
        passed = bisect_right(self.steps, days, key=lambda step: step.days)
        if not passed:
            return 1, 1, 1
        step = self.steps[passed - 1]
        return step.survival, step.lower, step.upper

    def described_after(self, days: int) -> str:
        found = self.after(days)
        if found is None:
            return formats.NO_VALUE
        share, lower, upper = found
        band = f" ({formats.interval(lower, upper)})" if lower < upper else ""
        return formats.percent(share) + band

    @property
    def median(self) -> str:
        # A product of fractions that is exactly a half can come out a hair above it.
        halved = (step.days for step in self.steps if step.survival <= 0.5 + 1e-12)
        days = next(halved, None)
        return "not reached" if days is None else formats.counted(days, "day")


def survival_section(steps: Sequence[SurvivalStep]) -> Html:
    title = "How long customers stay"
    if not steps:
        return section("survival", title, note("No customer has started as of this date."))
    by_contract: dict[str | None, list[SurvivalStep]] = {}
    for step in steps:
        by_contract.setdefault(step.value, []).append(step)
    everyone = by_contract.pop(None, None)
    largest = sorted(by_contract.items(), key=lambda item: -item[1][0].at_risk)[:MOST_CONTRACTS]
    curves = [_Curve("All customers", everyone)] if everyone else []
    curves += [_Curve(formats.clipped(str(name)), own) for name, own in largest]
    header = ("Contract", "Customers", *(f"After {name}" for name, _ in _MILESTONES), "Half gone")
    remark = (
        "Kaplan\N{EN DASH}Meier estimates with 95% intervals, up to each customer's first "
        "departure. The contract is today's, undated: customers who moved to a longer one after "
        "staying a while make it look safer than it is."
    )
    if len(by_contract) > MOST_CONTRACTS:
        remark += f" These are the {MOST_CONTRACTS} largest of {len(by_contract):,} contracts."
    return section(
        "survival",
        title,
        _chart(curves),
        table("survival-table", header, map(_row, curves)),
        note(remark),
    )


def _row(curve: _Curve) -> tuple[str, ...]:
    milestones = (curve.described_after(days) for _, days in _MILESTONES)
    return curve.name, formats.count(curve.steps[0].at_risk), *milestones, curve.median


def _chart(curves: Sequence[_Curve]) -> Html:
    longest = max(1, *(curve.steps[-1].days for curve in curves))
    unit, unit_days = ("years", _YEAR) if longest >= 2 * _YEAR else ("days", 1)
    step = charts.Axis.reaching(longest / unit_days / 1.5, least_step=1).step * unit_days
    x_ticks = [
        (100 * days / longest, str(days // unit_days)) for days in range(0, longest + 1, int(step))
    ]
    bands, lines = [], []
    for series, curve in enumerate(curves):
        drawn = _thinned(curve.steps, longest)
        upper, lower = _stairs(drawn, "upper", longest), _stairs(drawn, "lower", longest)
        bands.append(charts.band([*upper, *reversed(lower)], series))
        lines.append(charts.line(_stairs(drawn, "survival", longest), series))
    tips = [_tip(curves, round(longest * (i + 0.5) / _TIPS)) for i in range(_TIPS)]
    return figure(
        "Survival by contract",
        f"Percent who have not left, by {unit} since they started; the shading is the 95% interval",
        charts.plot(
            "Survival by contract",
            [*bands, *lines],
            x_ticks,
            _SHARES.ticks(formats.percent_tick),
            tips,
        ),
        charts.legend((charts.line_key(i), curve.name) for i, curve in enumerate(curves)),
    )


def _tip(curves: Sequence[_Curve], days: int) -> str:
    values = (f"{formats.clipped(c.name, 24)}: {c.described_after(days)}" for c in curves)
    return "\n".join((f"After {formats.counted(days, 'day')}", *values))


def _thinned(steps: Sequence[SurvivalStep], longest: int) -> list[SurvivalStep]:
    """The last step in each sliver of the chart's width."""
    return list({step.days * _MOST_DRAWN_STEPS // longest: step for step in steps}.values())


def _stairs(steps: Sequence[SurvivalStep], column: str, longest: int) -> list[charts.Point]:
    points = [(0.0, 100.0)]
    for step in steps:
        x, y = 100 * step.days / longest, 100 * getattr(step, column)
        if y != points[-1][1]:
            points += [(x, points[-1][1]), (x, y)]
    return [*points, (100 * steps[-1].days / longest, points[-1][1])]
