"""Builds the MRR bridges, of everyone and of each segment, from the sums that the engine returns.

A **bridge** explains a month's closing monthly recurring revenue (MRR): it is the opening MRR, plus
new, reactivated and expanded MRR, less contraction and churn. A **segment** is the customers who
share a label of one attribute, such as plan = Pro. Its bridge also has the MRR that moved in from
other labels, or out to them. `position` numbers the attributes from 1, and 0 is everyone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from pyspark.sql import Row

from churn_etl.metrics.audit_records import MOVEMENT_SIGNS
from churn_etl.metrics.records import MrrMonth, MrrQuarter, SegmentMonth
from churn_etl.metrics.tables import as_money, ratio
from churn_etl.months import add_months, first_day


def segment_months(
    movements: Sequence[Row], retained: Sequence[Row], attributes: Sequence[str], months: range
) -> Iterator[SegmentMonth]:
    """Yields each month's bridge: first everyone's, as the attribute "", and then each segment's.

    `movements` are the rows of `mrr.movement_sums`. Each sums the `opening` and `closing` cents of
    the `customers` who had one kind of `movement` in a `month`, and went from `opening_label` to
    `label`.

    `retained` are the rows of `mrr.retained_mrr_12m`. Their `net` and `gross` are the month's
    change in what the customers of a year earlier still pay. `attributes` has the attributes'
    names.
    """
    sums: dict[tuple[int, str], dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in movements:
        after = sums[row.position, row.label][row.month]
        before = sums[row.position, row.opening_label][row.month] if row.opening else after
        # A movement counts in the segment that the customer opened in, and what they then pay
        # moves to the one that they close in.
        before[row.movement] += abs(row.closing - row.opening)
        before["customers_out"] += row.customers * (row.opening > 0)
        before["churned"] += row.customers * (row.closing == 0)
        after["customers_in"] += row.customers * (row.closing > 0)
        if before is not after:
            before["moved_out"] += row.closing
            after["moved_in"] += row.closing
    for row in retained:
        sums[row.position, row.label][row.month].update(net=row.net, gross=row.gross)
    for position, value in sorted({(0, ""), *sums}):
        bridge = [*_bridge(["", *attributes][position], value, sums[position, value], months)]
        # Skip a segment that never has MRR at a month's close. It arises when a customer changes to
        # a label and leaves within the same month.
        if not position or any(month.mrr_closing for month in bridge):
            yield from bridge


def _bridge(
    attribute: str, value: str, sums: dict[int, Counter[str]], months: range
) -> Iterator[SegmentMonth]:
    """Yields one segment's months, by adding each month's `sums` to the previous close.

    `sums` has, by month, the cents of each movement and the counts that `segment_months` made.
    `customers_out` and `customers_in` count each customer who changed: out if they were in the
    segment at the opening, and in if they are at the close. One who stays is in both.
    """
    closings: dict[int, int] = defaultdict(int)
    customers = net = gross = 0
    for month in months:
        moved, opening = sums[month], closings[month - 1]
        change = sum(sign * moved[name] for name, sign in MOVEMENT_SIGNS.items())
        closings[month] = opening + change + moved["moved_in"] - moved["moved_out"]
        remaining = customers + moved["customers_in"] - moved["customers_out"]
        net, gross = net + moved["net"], gross + moved["gross"]
        yield SegmentMonth(
            attribute=attribute,
            value=value,
            month=first_day(month),
            mrr_opening=as_money(opening),
            **{f"mrr_{n}": as_money(moved[n]) for n in (*MOVEMENT_SIGNS, "moved_in", "moved_out")},
            mrr_closing=as_money(closings[month]),
            customers_opening=customers,
            customers_churned=moved["churned"],
            customers_closing=remaining,
            arpa=ratio(closings[month], 100 * remaining),
            gross_mrr_retention_12m=ratio(gross, closings[month - 12]),
            net_mrr_retention_12m=ratio(net, closings[month - 12]),
        )
        customers = remaining


def monthly_mrr(everyone: Sequence[SegmentMonth]) -> Iterator[MrrMonth]:
    """Yields the rows of `monthly_mrr`: each month's bridge, with the share of MRR kept in it."""
    for month in everyone:
        kept = month.mrr_opening - month.mrr_contraction - month.mrr_churn
        yield MrrMonth(
            **{name: value for name, value in month._asdict().items() if name in MrrMonth._fields},
            gross_mrr_retention=ratio(kept, month.mrr_opening),
            net_mrr_retention=ratio(kept + month.mrr_expansion, month.mrr_opening),
        )


def quarterly_mrr(
    months: Sequence[MrrMonth], fiscal_year_start: int | None
) -> Iterator[MrrQuarter]:
    """Yields the bridge of each quarter that has ended.

    `months` must be consecutive. `fiscal_year_start` is the fiscal year's first month, from 1 to
    12, or None for calendar quarters.
    """
    for end, last in enumerate(months, 1):
        months_into_year = (last.month.month - (fiscal_year_start or 1)) % 12 + 1
        if months_into_year % 3 == 0:
            # A fiscal year is named for the year in which it ends.
            year = add_months(last.month, 12 - months_into_year).year
            own = months[max(end - 3, 0) : end]
            moved = (f"mrr_{name}" for name in MOVEMENT_SIGNS)
            yield MrrQuarter(
                quarter=add_months(last.month, -2),
                mrr_opening=own[0].mrr_opening,
                **{name: sum((getattr(m, name) for m in own), Decimal(0)) for name in moved},
                mrr_closing=last.mrr_closing,
                arr_closing=12 * last.mrr_closing,
                gross_mrr_retention_12m=last.gross_mrr_retention_12m,
                net_mrr_retention_12m=last.net_mrr_retention_12m,
                label=f"FY{year} Q{months_into_year // 3}" if fiscal_year_start else None,
            )
