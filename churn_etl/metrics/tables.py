"""The retention tables, made on the driver from what Spark has summed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from pyspark.sql import Row

from churn_etl.metrics.estimates import kaplan_meier, wilson_interval
from churn_etl.metrics.records import (
    CohortMonth,
    Month,
    Segment,
    SegmentMonth,
    SurvivalStep,
    TrialMonth,
)
from churn_etl.months import first_day

_GAINS = ("new", "resumed", "expansion")
_FALLS = ("lost", "contraction", "missed")


def as_money(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def ratio(part: int | Decimal, whole: int | Decimal) -> float | None:
    return float(part) / float(whole) if whole else None


def _total(cents: Counter[str], movements: Sequence[str]) -> int:
    return sum(cents[name] for name in movements)


def monthly_retention(
    customer_movements: Sequence[Row], revenue_sums: Sequence[Row], months: range
) -> Iterator[Month]:
    people: dict[int, Counter[str]] = defaultdict(Counter)
    for row in customer_movements:
        counts = people[row.month]
        counts["new" if row.month == row.cohort else "reactivated"] += row.arrived
        counts.update(started=row.started, churned=row.departed)
    cents: dict[int, Counter[str]] = defaultdict(Counter)
    for row in revenue_sums:
        cents[row.month][row.movement] = row.moved

    # Some pay before their subscription starts.
    earlier = [revenue for month, revenue in cents.items() if month < months.start]
    active, opening = 0, sum(_total(moved, _GAINS) - _total(moved, _FALLS) for moved in earlier)
    for month in months:
        moved, revenue = people[month], cents[month]
        active_end = active + moved["new"] + moved["reactivated"] - moved["churned"]
        retained = opening - _total(revenue, _FALLS)
        closing = retained + _total(revenue, _GAINS)
        yield Month(
            month=first_day(month),
            active_start=active,
            active_end=active_end,
            churned=moved["churned"],
            new=moved["new"],
            reactivated=moved["reactivated"],
            joined_and_left=moved["started"] - moved["new"],
            churn_rate=ratio(moved["churned"], active),
            revenue_opening=as_money(opening),
            revenue_closing=as_money(closing),
            **{f"revenue_{n}": as_money(revenue[n]) for n in (*_GAINS, *_FALLS, "refunds")},
            gross_revenue_retention=ratio(retained, opening),
            net_revenue_retention=ratio(retained + revenue["expansion"], opening),
        )
        active, opening = active_end, closing


def cohort_retention(
    customer_movements: Sequence[Row], mrr_steps: Sequence[Row] | None, months: range
) -> Iterator[CohortMonth]:
    steps = {(row.cohort, row.month): row.step for row in mrr_steps or ()}
    change = {(row.cohort, row.month): row.arrived - row.departed for row in customer_movements}
    sizes = {row.cohort: row.started for row in customer_movements if row.started}
    for cohort, size in sorted(sizes.items()):
        active = cents = 0
        for month in range(cohort, months.stop):
            active += change.get((cohort, month), 0)
            cents += steps.get((cohort, month), 0)
            mrr = None if mrr_steps is None else as_money(cents)
            kept = ratio(cents, steps.get((cohort, cohort), 0))
            yield CohortMonth(
                first_day(cohort), month - cohort, size, active, active / size, mrr, kept
            )


def survival(first_spells: Sequence[Row], attributes: Sequence[str]) -> Iterator[SurvivalStep]:
    curves: dict[tuple[int, str], dict[int, tuple[int, int]]] = defaultdict(dict)
    for row in first_spells:
        curves[row.position, row.label][row.days] = (row.events, row.censored)
    for (position, label), spells in sorted(curves.items()):
        attribute, value = (attributes[position - 1], label) if position else (None, None)
        yield from kaplan_meier(attribute, value, spells)


def segment_churn(
    tallies: Sequence[Row],
    attributes: Sequence[str],
    year: Sequence[SegmentMonth],
    *,
    has_prices: bool,
) -> Iterator[Segment]:
    """With MRR, `year` gives the rate, which then goes by the label of the time."""
    exposure: Counter[tuple[str, str, str]] = Counter()
    for month in year:
        exposure[month.attribute, month.value, "left"] += month.customers_churned
        exposure[month.attribute, month.value, "at risk"] += month.customers_opening
    for row in sorted(tallies, key=lambda row: (row.position, row.label)):
        if not row.position:
            continue
        name = attributes[row.position - 1]
        departures, months = row.departures, row.months_at_risk
        if year:
            departures, months = (exposure[name, row.label, side] for side in ("left", "at risk"))
        yield Segment(
            name,
            row.label,
            row.customers,
            row.leavers,
            row.leavers / row.customers,
            *wilson_interval(row.leavers, row.customers),
            as_money(row.lost_cents) if has_prices else None,
            ratio(departures, months),
            departures,
            months,
        )


def trial_conversion(trials: Sequence[Row]) -> Iterator[TrialMonth]:
    for month, begun, converted, undecided in sorted(trials):
        conversion = ratio(converted, begun - undecided)
        yield TrialMonth(first_day(month), begun, converted, undecided, conversion)
