"""Builds the rows of the retention tables on the driver, from sums that Spark has collected.

In the collected rows, a month is a running number (`first_day` gives its date) and an amount is in
cents. A `cohort` is the month in which a customer first started. A `position` numbers the
attributes from 1, with 0 for all customers together, and a `label` is that attribute's value. A
segment is the customers who share a label, such as plan = Pro. A bill is the sum of a customer's
positive charges in a month. `months` holds the numbers of the months to report.
"""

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

# The ways in which a customer's bill can differ from the month before's. A bill is "resumed" after
# a gap. It is "lost" if it falls for a leaver, and "missed" if it stops for an active customer.
_GAINS = ("new", "resumed", "expansion")
_LOSSES = ("lost", "contraction", "missed")


def as_money(cents: int) -> Decimal:
    """Returns an exact amount with two decimals: 12.50 for 1250."""
    return Decimal(cents).scaleb(-2)


def ratio(part: int | Decimal, whole: int | Decimal) -> float | None:
    """Returns `part` divided by `whole`, or None if `whole` is zero."""
    return float(part) / float(whole) if whole else None


def _total(cents: Counter[str], movements: Sequence[str]) -> int:
    return sum(cents[name] for name in movements)


def monthly_retention(
    customer_movements: Sequence[Row], revenue_sums: Sequence[Row], months: range
) -> Iterator[Month]:
    """Yields each month's customers and billing, by adding its changes to the month before.

    `customer_movements` has a row for each cohort and month. It counts those who `started` for the
    first time in the month, those who `arrived` (active at its end, but not at its start), and
    those who `departed` (the reverse). `revenue_sums` has the cents `moved` by each gain or loss.
    """
    customers_by_month: dict[int, Counter[str]] = defaultdict(Counter)
    for row in customer_movements:
        counts = customers_by_month[row.month]
        counts["new" if row.month == row.cohort else "reactivated"] += row.arrived
        counts.update(started=row.started, churned=row.departed)
    cents_by_month: dict[int, Counter[str]] = defaultdict(Counter)
    for row in revenue_sums:
        cents_by_month[row.month][row.movement] = row.moved

    # Some customers pay before they start, so the first month may open with some revenue.
    earlier = [cents for month, cents in cents_by_month.items() if month < months.start]
    active, opening = 0, sum(_total(cents, _GAINS) - _total(cents, _LOSSES) for cents in earlier)
    for month in months:
        counts, cents = customers_by_month[month], cents_by_month[month]
        active_end = active + counts["new"] + counts["reactivated"] - counts["churned"]
        retained = opening - _total(cents, _LOSSES)
        closing = retained + _total(cents, _GAINS)
        yield Month(
            month=first_day(month),
            active_start=active,
            active_end=active_end,
            churned=counts["churned"],
            new=counts["new"],
            reactivated=counts["reactivated"],
            joined_and_left=counts["started"] - counts["new"],
            churn_rate=ratio(counts["churned"], active),
            revenue_opening=as_money(opening),
            revenue_closing=as_money(closing),
            **{f"revenue_{kind}": as_money(cents[kind]) for kind in (*_GAINS, *_LOSSES, "refunds")},
            gross_revenue_retention=ratio(retained, opening),
            net_revenue_retention=ratio(retained + cents["expansion"], opening),
        )
        active, opening = active_end, closing


def cohort_retention(
    customer_movements: Sequence[Row], mrr_steps: Sequence[Row] | None, months: range
) -> Iterator[CohortMonth]:
    """Yields each cohort's active customers and MRR, at the end of every month since it started.

    `customer_movements` is as in `monthly_retention`. `mrr_steps` has `step`, each cohort's change
    in MRR, by month. It is None without subscriptions.
    """
    mrr_change = {(row.cohort, row.month): row.step for row in mrr_steps or ()}
    net_joined = {(row.cohort, row.month): row.arrived - row.departed for row in customer_movements}
    sizes = {row.cohort: row.started for row in customer_movements if row.started}
    for cohort, size in sorted(sizes.items()):
        active = cents = 0
        for month in range(cohort, months.stop):
            active += net_joined.get((cohort, month), 0)
            cents += mrr_change.get((cohort, month), 0)
            yield CohortMonth(
                cohort=first_day(cohort),
                months_since=month - cohort,
                customers=size,
                active=active,
                retention=active / size,
                mrr=None if mrr_steps is None else as_money(cents),
                mrr_retention=ratio(cents, mrr_change.get((cohort, cohort), 0)),
            )


def survival(first_spells: Sequence[Row], attributes: Sequence[str]) -> Iterator[SurvivalStep]:
    """Yields the steps of a survival curve for all customers, and then of one for each segment.

    A first spell runs from a customer's start to their first departure. `first_spells` counts, for
    each length in `days`, the spells that ended (`events`) and those still open (`censored`).
    """
    curves: dict[tuple[int, str], dict[int, tuple[int, int]]] = defaultdict(dict)
    for row in first_spells:
        curves[row.position, row.label][row.days] = (row.events, row.censored)
    for (position, label), spells in sorted(curves.items()):
        attribute, value = (attributes[position - 1], label) if position else (None, None)
        yield from kaplan_meier(attribute, value, spells)


def segment_churn(
    tallies: Sequence[Row],
    former_holders: Sequence[Row],
    attributes: Sequence[str],
    year: Sequence[SegmentMonth],
    *,
    has_prices: bool,
) -> Iterator[Segment]:
    """Yields each segment's leavers to date, and its monthly churn rate over the last year.

    `tallies` are the rows of `customer_counts.segment_totals`, which count customers under their
    latest label. `former_holders` counts the customers who once had a label, and now have another.
    The rate is `departures` divided by `months_at_risk`, the sum of the customers who were active
    at each month's opening.

    A business with MRR also has `year`, the last twelve months of segment_mrr. The rate then comes
    from those, because they count a customer under the label that they had in each month. Without
    `has_prices`, the revenue lost is None.
    """
    moved_on = {(row.attribute, row.label): row.customers for row in former_holders}
    left: Counter[tuple[str, str]] = Counter()
    at_risk: Counter[tuple[str, str]] = Counter()
    for month in year:
        left[month.attribute, month.value] += month.customers_churned
        at_risk[month.attribute, month.value] += month.customers_opening
    for row in sorted(tallies, key=lambda row: (row.position, row.label)):
        if not row.position:
            continue
        segment = attributes[row.position - 1], row.label
        departures = left[segment] if year else row.departures
        months_at_risk = at_risk[segment] if year else row.months_at_risk
        yield Segment(
            *segment,
            row.customers,
            row.leavers,
            row.leavers / row.customers,
            *wilson_interval(row.leavers, row.customers),
            monthly_revenue_lost=as_money(row.lost_cents) if has_prices else None,
            monthly_churn_rate=ratio(departures, months_at_risk),
            departures=departures,
            months_at_risk=months_at_risk,
            moved_on=moved_on.get(segment, 0),
        )


def trial_conversion(trials: Sequence[Row]) -> Iterator[TrialMonth]:
    """Yields each month's trials, with the share that converted among those that have ended."""
    for month, begun, converted, undecided in sorted(trials):
        conversion = ratio(converted, begun - undecided)
        yield TrialMonth(first_day(month), begun, converted, undecided, conversion)
