"""The retention tables, made on the driver from the movements that Spark has summed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from pyspark.sql import Row

from churn_etl.months import first_day
from churn_etl.retention.estimates import kaplan_meier, wilson_interval
from churn_etl.retention.records import CohortMonth, Month, Segment, SurvivalStep
from churn_etl.telco.categories import Categories
from churn_etl.telco.census import Census
from churn_etl.telco.schema import WIDE_CATEGORIES, WIDE_COLUMNS

_GAINS = ("new", "resumed", "expansion")
_FALLS = ("lost", "contraction", "missed")


def _money(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def monthly_retention(
    customer_movements: Sequence[Row], revenue_movements: Sequence[Row], months: range
) -> Iterator[Month]:
    people: dict[int, Counter[str]] = defaultdict(Counter)
    for row in customer_movements:
        counts = people[row.month]
        counts["new" if row.month == row.cohort else "reactivated"] += row.arrived
        counts.update(started=row.started, churned=row.departed)
    cents: dict[int, Counter[str]] = defaultdict(Counter)
    for row in revenue_movements:
        cents[row.month].update({n: row[n] for n in (*_GAINS, "lost", "contraction", "refunds")})
        cents[row.month + 1].update(lost=row.next_lost, missed=row.next_missed)

    active = opening = 0
    for month in months:
        moved, revenue = people[month], cents[month]
        active_end = active + moved["new"] + moved["reactivated"] - moved["churned"]
        retained = opening - sum(revenue[name] for name in _FALLS)
        closing = retained + sum(revenue[name] for name in _GAINS)
        yield Month(
            month=first_day(month),
            active_start=active,
            active_end=active_end,
            churned=moved["churned"],
            new=moved["new"],
            reactivated=moved["reactivated"],
            joined_and_left=moved["started"] - moved["new"],
            churn_rate=_ratio(moved["churned"], active),
            revenue_opening=_money(opening),
            revenue_closing=_money(closing),
            **{f"revenue_{n}": _money(revenue[n]) for n in (*_GAINS, *_FALLS, "refunds")},
            gross_revenue_retention=_ratio(retained, opening),
            net_revenue_retention=_ratio(retained + revenue["expansion"], opening),
        )
        active, opening = active_end, closing


def cohort_retention(customer_movements: Sequence[Row], months: range) -> Iterator[CohortMonth]:
    change = {(row.cohort, row.month): row.arrived - row.departed for row in customer_movements}
    sizes = {row.cohort: row.started for row in customer_movements if row.started}
    for cohort, size in sorted(sizes.items()):
        active = 0
        for month in range(cohort, months.stop):
            active += change.get((cohort, month), 0)
            yield CohortMonth(first_day(cohort), month - cohort, size, active, active / size)


def survival(first_spells: Sequence[Row], categories: Categories) -> Iterator[SurvivalStep]:
    contracts = categories.labels("Contract")
    curves: dict[str | None, dict[int, tuple[int, int]]] = defaultdict(dict)
    for row in first_spells:
        for contract in (None, contracts[row.Contract]):
            events, censored = curves[contract].get(row.days, (0, 0))
            curves[contract][row.days] = (events + row.events, censored + row.censored)
    for contract in sorted(curves, key=lambda name: name or ""):
        yield from kaplan_meier(contract and "Contract", contract, curves[contract])


def segment_churn(census: Census, categories: Categories) -> Iterator[Segment]:
    for name in WIDE_COLUMNS:
        if name not in (*WIDE_CATEGORIES, "SeniorCitizen"):
            continue
        labels = categories.labels(name) if name in WIDE_CATEGORIES else ("false", "true")
        for label, tally in sorted((labels[at], t) for at, t in census.tallies[name].items()):
            if tally.seen:
                yield Segment(
                    name,
                    label,
                    tally.seen,
                    tally.leavers,
                    tally.leavers / tally.seen,
                    *wilson_interval(tally.leavers, tally.seen),
                    _money(tally.leavers_monthly_charges),
                )
