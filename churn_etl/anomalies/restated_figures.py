"""The `restated` check: a figure of an earlier month has moved far since the previous run.

Smaller moves stop no run. `outputs/restatements.py` lists those, by month and by customer.

A month's **figures** are `active_end` (the customers at its end), `churned` (those who left in it),
`revenue_closing` (its bills) and `mrr_closing`. A run takes them from `Retention`, and stores them
in its manifest.json. Every complete month is stored, whether or not `churn-etl close` has closed
it.

In the two latest months, a figure may also move by as much as **late rows** account for: rows that
have arrived since the previous run. To tell late rows from changed ones, the manifest keeps each
month's number of distinct rows beside its figures. `Delivery` holds the input's counts by day.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import groupby
from typing import NamedTuple

from churn_etl.anomalies.delivery_summary import Cell, Delivery, Kind
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import Period
from churn_etl.metrics.records import Retention
from churn_etl.months import first_day, first_incomplete_month, month_of

# The key under which the manifest keeps what `monthly_figures` returns.
FIGURES = "closed_figures"

# One month's figures and counts of rows, by name.
Figures = dict[str, float]
# Each month's `Figures`, by the month's number from `months.month_of`.
Months = Mapping[int, Figures]

#: [checks] `restated` | A month's MRR moved by over {_SHARES['mrr_closing']:.0%}, its bills by over
#: {_SHARES['revenue_closing']:.0%}, its active customers by over {_SHARES['active_end']:.0%}, or
#: its leavers by over {_SHARES['churned']:.0%}. The move must also exceed {_CUSTOMERS} customers'
#: worth or, if that is less, half of the amount
_SHARES = {"active_end": 0.05, "churned": 0.25, "revenue_closing": 0.05, "mrr_closing": 0.05}
_AMOUNTS = ("revenue_closing", "mrr_closing")
# A figure may always move by this many customers, or their share of an amount. That matters in a
# small business.
_CUSTOMERS = 3

#: [exceptions] Late rows | They account for the change in the {_LATE_MONTHS} latest published
#: months. In those months, up to {_LATE_LEAVERS:.0%} of the customers may also gain an end on an
#: existing row
_LATE_MONTHS = 2
# The names under which a month's counts are stored beside its figures: its distinct charges, the
# distinct paid subscription rows that start in it, and the customers who first start in it.
_ROW_COUNTS = _CHARGES, _SUBSCRIPTIONS, _STARTS = "charge_rows", "subscription_rows", "first_starts"
# The name for the whole table's number of cancellations: subscription rows without a price, where
# each row replaces the one before. That number is stored beside every month's figures.
_CANCELLATIONS = "cancellation_rows_in_all"
# An end that is filled in late adds no row. Such ends may take up to this share of the customers.
_LATE_LEAVERS = 0.15
# This share of the rows may be voided between runs. If more are gone, new leavers may be only
# customers whose renewals are missing, so they are not excused.
_VOIDED = 0.02
# A cell (one day's rows of about the same amount) gives only its mean amount. A late row may be its
# largest, so the mean is multiplied by this.
_ABOVE_MEAN = 1.5


class _Leeway(NamedTuple):
    """How far late rows can have moved a figure down, and how far up."""

    down: float = 0
    up: float = 0


class _MovedFigure(NamedTuple):
    """A figure that moved too far, with the `words` that describe the move in the message."""

    words: str
    # The larger figure over the smaller.
    factor: float


def monthly_figures(retention: Retention, delivery: Delivery) -> dict[str, Figures]:
    """Returns each whole month's figures and counts of rows, by YYYY-MM, for the manifest."""
    figures: dict[date, Figures] = defaultdict(dict)
    for row in retention.months:
        figures[row.month] = {"active_end": row.active_end, "churned": row.churned}
        if retention.has_bills:
            figures[row.month]["revenue_closing"] = float(row.revenue_closing)
    for mrr in retention.mrr or ():
        figures[mrr.month]["mrr_closing"] = float(mrr.mrr_closing)
    for name, by_day in _distinct_rows(delivery).items():
        by_month: dict[date, float] = defaultdict(float)
        for day, count in by_day:
            by_month[date.fromordinal(day).replace(day=1)] += count
        for month, values in figures.items():
            values[name] = round(by_month[month])
    for values in figures.values():
        values[_CANCELLATIONS] = delivery.cancellations
    return {month.isoformat()[:7]: values for month, values in figures.items()}


def read_figures(stored: object) -> Months | None:
    """Returns the stored result of `monthly_figures`, keyed by the month's number.

    The result is None if nothing was stored, or if someone has damaged it.
    """
    if not isinstance(stored, Mapping):
        return None
    try:
        return {
            month_of(date.fromisoformat(f"{month}-01")): {n: float(v) for n, v in values.items()}
            for month, values in stored.items()
        }
    except (AttributeError, TypeError, ValueError):
        return None


def restatements(before: Months, retention: Retention, delivery: Delivery) -> list[Anomaly]:
    """Returns a finding for each run of months whose figures moved too far since the previous run.

    `before` holds the figures that the previous run stored, from `read_figures`. It must not be
    empty.
    """
    now = read_figures(monthly_figures(retention, delivery)) or {}
    # A month that one of the two runs lacks counts as all zeros there.
    nothing = dict.fromkeys(before[max(before)], 0.0)
    # Compare up to the previous run's last month, but no month that is incomplete in this run.
    end = min(max(before) + 1, first_incomplete_month(retention.as_of))
    months = range(min([*before, *now]), end)
    pairs = {month: (before.get(month, nothing), now.get(month, nothing)) for month in months}
    latest = months[-_LATE_MONTHS:]
    if not latest:
        return []
    late = _late_leeway([pairs[m] for m in latest], delivery, Period.of_months(latest[0], end - 1))
    changes = {m: [*_changes(*pairs[m], late if m in latest else {})] for m in months}
    # The finding's subject is a hash of the previous figures, so that accepting this change does
    # not accept the next one.
    published = hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()[:16]
    findings = []
    for has_changed, group in groupby(months, lambda month: bool(changes[month])):
        if has_changed:
            run = list(group)
            period = Period.of_months(run[0], run[-1])
            text = (
                f"monthly_retention: {len(run)} month(s), {period}, differ from what the"
                f" previous run published. In {first_day(run[-1]):%Y-%m},"
                f" {'; '.join(change.words for change in changes[run[-1]])}."
                " Find out what changed in the inputs, or in how they are read."
            )
            size = max(change.factor for month in run for change in changes[month])
            findings.append(Anomaly("restated", text, (published,), period, size))
    return findings


def _changes(before: Figures, now: Figures, late: Mapping[str, _Leeway]) -> Iterator[_MovedFigure]:
    """Yields each figure of one month that moved further than is allowed.

    A figure may move by its share in `_SHARES` or by `_CUSTOMERS` customers' worth, whichever is
    more, and beyond that by its leeway in `late`.
    """
    customers = max(before.get("active_end", 0), now.get("active_end", 0), 1)
    for name, share in _SHARES.items():
        if name in before and name in now:
            old, new = before[name], now[name]
            is_amount = name in _AMOUNTS
            # A few customers' worth is capped at half of an amount, however small the business.
            few = min(old, new) * min(_CUSTOMERS / customers, 0.5) if is_amount else _CUSTOMERS
            usual, leeway = max(share * old, few), late.get(name, _Leeway())
            if not -usual - leeway.down <= new - old <= usual + leeway.up:
                digits = 2 if is_amount else 0
                words = f"{name} was {old:,.{digits}f} and is {new:,.{digits}f}"
                yield _MovedFigure(words, max(old, new, 1) / max(min(old, new), 1))


def _late_leeway(
    pairs: list[tuple[Figures, Figures]], delivery: Delivery, period: Period
) -> dict[str, _Leeway]:
    """Returns how far the rows that came since the previous run can have moved each figure.

    `pairs` holds the previous and the current figures of each of the latest months, and `period` is
    those months. For example, 10 more charge rows can raise the revenue by at most about the 10
    largest charges of the period.
    """

    def total(name: str) -> tuple[float, float]:
        """Returns the previous and the current sum of that figure over the latest months."""
        return sum(old.get(name, 0) for old, _ in pairs), sum(new.get(name, 0) for _, new in pairs)

    # An older manifest has no counts of rows. Any of today's rows may then be late, and there is no
    # telling whether rows are gone.
    are_counted = all(_STARTS in old for old, _ in pairs)
    counts = {name: total(name) for name in _ROW_COUNTS}
    added = {name: max(new - old, 0) for name, (old, new) in counts.items()}
    # Whether it is known that no rows are gone, but for one or a few voided ones.
    are_whole = are_counted and all(
        old - new <= max(_VOIDED * old, 1) for old, new in counts.values()
    )
    late_rows = max(added.values())

    left_before, left_now = total("churned")
    customers = max(old.get("active_end", 0) for old, _ in pairs)
    cancelled = max(delivery.cancellations - pairs[-1][0].get(_CANCELLATIONS, 0), 0)
    explained = _LATE_LEAVERS * customers + cancelled
    # The new leavers that late ends and cancellations can account for.
    leavers = min(max(left_now - left_before, 0), explained) if are_whole else 0
    # The former leavers whom a late renewal can have brought back.
    renewed = min(max(left_before - left_now, 0), late_rows)
    # A late row can be a downgrade, or can move a departure to the next month.
    lowering = added[_SUBSCRIPTIONS] if are_whole else 0

    logs = {log.kind: log for log in delivery.logs}
    charges = logs[Kind.CHARGES].during(period).cells if Kind.CHARGES in logs else ()
    prices = logs[Kind.SUBSCRIPTIONS].cells if Kind.SUBSCRIPTIONS in logs else ()
    return {
        "active_end": _Leeway(leavers, late_rows),
        "churned": _Leeway(late_rows, leavers + (late_rows if are_whole else 0)),
        "revenue_closing": _Leeway(0, _largest(charges, added[_CHARGES])),
        "mrr_closing": _Leeway(
            _largest(prices, leavers + lowering), _largest(prices, added[_SUBSCRIPTIONS] + renewed)
        ),
    }


def _largest(cells: Iterable[Cell], count: float) -> float:
    """Returns about the most that `count` of these cells' rows can add up to, in units of money.

    It takes the rows of the cells with the highest mean amounts, and adds the margin `_ABOVE_MEAN`.
    """
    cents = 0.0
    for cell in sorted(cells, key=lambda cell: -cell.cents):
        taken = min(cell.rows, count)
        cents, count = cents + taken * max(cell.cents, 0), count - taken
    return _ABOVE_MEAN * cents / 100


def _distinct_rows(delivery: Delivery) -> dict[str, list[tuple[int, float]]]:
    """Returns (day, count) pairs under each name in `_ROW_COUNTS` that the input has a table for.

    Identical rows count once, because a row that is delivered again is not a late one.
    """
    found: dict[str, list[tuple[int, float]]] = {_STARTS: [*delivery.accounts.starts.items()]}
    names = {Kind.CHARGES: _CHARGES, Kind.SUBSCRIPTIONS: _SUBSCRIPTIONS}
    for log in delivery.logs:
        if log.kind in names:
            found[names[log.kind]] = [*log.distinct_rows().items()]
    return found
