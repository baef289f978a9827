"""The `scale` check: finds days whose amounts are in another unit, or have the other sign.

For example, charges are about 49.00 until March and about 4,900.00 from April, because the export
switched to cents.

- An amount is **odd** if it is far larger or far smaller than most, negative, or zero. Each of
  those four is tested separately, and any other amount is then **ordinary**.
- A **jump** is a run of days on which odd amounts took the place of ordinary ones.
- A `Log` summarises one table as cells. A **cell** sums one day's rows of about the same amount.
  Its `sets` is the number of distinct rows, and `cents` is their mean amount.
- A `Series` holds a count for each day. Below, `sets` counts distinct rows, and `odd` counts those
  of them whose amount is odd.
- `shortfall` and `excess` score how unlikely a low or a high count is by chance. Chance reaches the
  score `BEYOND_CHANCE` about once in a million tries.
- `DRIFT` is the few days by which a weekend or a holiday can move a billing day.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from churn_etl.anomalies.delivery_summary import Accounts, Log, quantile
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.introductory_prices import without_offer
from churn_etl.anomalies.periods import DRIFT, Period, Series
from churn_etl.anomalies.significance import BEYOND_CHANCE, excess, shortfall
from churn_etl.anomalies.unusual_days import FEWEST_ROWS, bursts

#: [checks] `scale` | On a run of days the usual amounts are gone, and the median is {_JUMP} times a
#: nearby month's, 1/{_JUMP} of it, zero or negative. Or nine in ten of all amounts are negative
# An amount is odd if it is off by more than this factor. The factor lies between 12 (a yearly bill
# against a monthly one, which is normal) and 100 (cents against whole units, which is not).
_JUMP = 30
# Assume that at least this share of the rows is odd on normal days.
_LEAST_USUAL = 0.02
# Compare only this many days at either end of a long jump with the months beside it.
_NEARBY_DAYS = 92
# The `shortfall` score at which ordinary rows count as missing. Many periods are tried, so one of
# them will have a few more ordinary rows than this one by chance.
_MISSED = BEYOND_CHANCE / 2
_REMEDY = "Check whether prices changed, or the amounts have another unit (cents) or sign."


class _Jump(NamedTuple):
    """A period with odd amounts, and the period that it was compared with.

    `rows` counts the distinct rows in `period`, and `cents` is the median amount of its days that
    were compared. `like` is the same days of a nearby month, whose median is `usual_cents`.
    """

    rows: int
    period: Period
    cents: float
    like: Period
    usual_cents: float

    def is_other_side_of(self, other: "_Jump") -> bool:
        """Returns whether this is the other jump seen in reverse, and so no finding of its own.

        That is so if this one was compared with the other's odd days, and its own amounts are those
        that the other calls usual.
        """
        return self.like.meets(other.period) and 1 / _JUMP < self.cents / other.usual_cents < _JUMP


def scale(log: Log, accounts: Accounts) -> Iterator[Anomaly]:
    """Yields a finding for each run of days on which odd amounts replaced the usual ones.

    If at least nine in ten of the rows with an amount are negative, the whole table has the wrong
    sign, and that is the only finding.

    An introductory price is left out first. `accounts` says how many customers joined on each day,
    and so could have paid one.
    """
    log = without_offer(log, accounts, _JUMP)
    rows, sets = log.series(lambda cell: cell.rows), log.series(lambda cell: cell.sets)
    paid = [cell for cell in log.cells if cell.cents > 0]
    negative = sum(cell.rows for cell in log.cells if cell.cents < 0)
    if negative >= max(FEWEST_ROWS, 9 * sum(cell.rows for cell in paid)):
        text = (
            f"{log.table}: {negative:,} of the {rows.over(rows.span):,} {log.kind.value}"
            f" {rows.span} are negative, and so count as refunds. {_REMEDY}"
        )
        yield Anomaly("scale", text, (log.table, "negative"), rows.span, is_ongoing=True)
        return
    if not paid:
        return
    # The quartiles of the positive amounts. Whichever side of a jump has more rows, one quartile
    # lies on that side, and the other side's amounts are odd against it.
    low, high = quantile(paid, 0.25), quantile(paid, 0.75)
    oddities: list[Callable[[float], bool]] = [
        lambda cents: cents > low * _JUMP,
        lambda cents: 0 < cents < high / _JUMP,
        lambda cents: cents < 0,
        lambda cents: cents == 0,
    ]
    reported: list[_Jump] = []
    # Each side of a jump looks odd from the other. Report the side that has fewer rows.
    for jump in sorted(jump for is_odd in oddities for jump in _jumps(log, sets, is_odd)):
        if not any(jump.period.meets(r.period) or jump.is_other_side_of(r) for r in reported):
            reported.append(jump)
    for jump in sorted(reported, key=lambda jump: jump.period):
        text = (
            f"{log.table}: the typical amount of the {rows.over(jump.period):,} {log.kind.value}"
            f" {jump.period} is about {jump.cents / 100:,.2f}, against"
            f" {jump.usual_cents / 100:,.2f} {jump.like}. {_REMEDY}"
        )
        direction, size = _direction_and_size(log, jump)
        # The jump may go on tomorrow if it reaches the table's last `DRIFT` days.
        is_ongoing = jump.period.last >= rows.span.last - DRIFT
        yield Anomaly("scale", text, (log.table, direction), jump.period, size, is_ongoing)


def _direction_and_size(log: Log, jump: _Jump) -> tuple[str, float]:
    """Returns the finding's direction ("larger", "smaller", "negative" or "zero") and its size.

    The size grows if those days' amounts move further in that direction, so that accepting today's
    finding does not accept a worse one later.
    """
    if jump.cents <= 0:
        return "negative" if jump.cents else "zero", 1
    if jump.cents < jump.usual_cents:
        return "smaller", 1 / jump.cents
    paid = [cell for cell in log.during(jump.period).cells if cell.cents > 0]
    return "larger", sum(cell.cents * cell.sets for cell in paid) / sum(cell.sets for cell in paid)


def _jumps(log: Log, sets: Series, is_odd: Callable[[float], bool]) -> Iterator[_Jump]:
    """Yields each run of days on which most amounts are odd, unlike those of a nearby month.

    `is_odd` tests an amount in cents. `bursts` proposes the runs with a high share of odd rows. A
    run is a jump if that share is beyond chance, ordinary rows are missing from it, and its median
    amount is negative, zero, or at least `_JUMP` times larger or smaller than the other month's.
    """
    odd = log.series(lambda cell: cell.sets * is_odd(cell.cents))
    all_odd, total = odd.over(sets.span), sets.over(sets.span)
    # A candidate's share of odd rows is at least halfway from the whole table's share to 100%.
    for period in bursts(odd, sets, (1 + all_odd / total) / 2):
        hits, count = odd.over(period), sets.over(period)
        usual_share = max((all_odd - hits) / max(total - count, 1), _LEAST_USUAL)
        if excess(hits, count, usual_share) < BEYOND_CHANCE:
            continue
        # Compare the period's start with earlier months, and then its end with later ones.
        for side in (-1, 1):
            edge = period.edge(side, _NEARBY_DAYS)
            if like := _like_days(odd, sets, edge, side):
                now, usual = (quantile(log.during(days).cells, 0.5) for days in (edge, like))
                are_refunds = now < 0 and _usual_rows_are_near(odd, sets, edge, like)
                if usual > 0 and not 1 / _JUMP < now / usual < _JUMP and not are_refunds:
                    yield _Jump(count, period, now, like, usual)
                    break


def _like_days(odd: Series, sets: Series, period: Period, side: int) -> Period | None:
    """Returns the same days of a nearby month, if their ordinary rows are missing from `period`.

    `side` is -1 to look at earlier months and 1 for later ones. The result is None if the odd rows
    came on top of the ordinary ones, as a batch of refunds, a cheap new plan or large yearly
    invoices do. A change of unit replaces them.
    """
    # The period's odd rows, and the ordinary ones that it has left.
    hits, left = odd.over(period), _ordinary(odd, sets, period)
    # Try the nearest month that is clear of the period, then a quarter away, then a year away.
    for months in (-(-period.days // 31), 3, 12):
        is_habit = False
        for like in period.moved(months=side * months).drifted():
            ordinary = _ordinary(odd, sets, like)
            # The other days must have between a third of and five times as many rows as are odd
            # here. Over a third of theirs must be ordinary, and over four times as many as here.
            is_as_many = hits / 3 <= sets.over(like) <= 5 * hits
            are_gone = ordinary > 4 * left and shortfall(left, ordinary) >= _MISSED
            if is_as_many and are_gone and 3 * ordinary > sets.over(like):
                return like.within(sets.span)
            is_habit |= is_as_many and ordinary < odd.over(like)
        # Stop if the other days are mostly odd too, as with monthly refunds or a steady rise in
        # prices. A difference from a month further away would then prove nothing.
        if is_habit:
            break
    return None


def _usual_rows_are_near(odd: Series, sets: Series, period: Period, like: Period) -> bool:
    """Returns whether the ordinary rows are there after all, within `DRIFT` days of the period.

    Refunds follow a billing run by a few days, when little else is billed. Those days are mostly
    negative, yet no ordinary row is missing. `like` is the same days of a nearby month, and says
    how many ordinary rows to expect.
    """
    now, usual = (_ordinary(odd, sets, days.widened(DRIFT)) for days in (period, like))
    return shortfall(now, usual) < _MISSED


def _ordinary(odd: Series, sets: Series, period: Period) -> int:
    """Returns the number of distinct rows in the period whose amount is not odd."""
    return sets.over(period) - odd.over(period)
