"""Estimates how many rows a period should have, from the same days of other months or years.

For example, if 1 to 5 February, March and May each have about 400 charges, then 1 to 5 April should
too. The estimates are low on purpose, so that a normal dip is not taken for missing data.

- `term` is the number of months between a customer's bills: 1, 3 or `YEAR`.
- `side` says whether to compare with earlier months (`BEFORE`) or later ones (`AFTER`).
- A period's **counterparts** are the same days, a whole number of terms away.
- `accounts` counts the customers who start, return and leave on each day.
- `DRIFT` is the few days by which a weekend or a holiday can move a billing day.
"""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from churn_etl.anomalies.delivery_summary import Accounts, Kind
from churn_etl.anomalies.periods import DRIFT, Period, Series

BEFORE, AFTER = -1, 1
YEAR = 12


class CountComparison(NamedTuple):
    """The count that was `found` in so many `days`, and the least that was `expected` there."""

    found: int
    expected: float
    days: int

    @property
    def share(self) -> float:
        """The count found as a share of the expected one, or 1 if nothing was expected."""
        return self.found / self.expected if self.expected else 1


class Baseline:
    """A table's daily counts, with each day's active customers and how often they are billed."""

    def __init__(self, counts: Series, kind: Kind, accounts: Accounts) -> None:
        self.counts, self.span = counts, counts.span
        self.active = active = _active(accounts, self.span)
        # Fewer active customers excuse fewer rows, but not if this very table says who is active.
        # Missing rows would then look like customers who left, and so excuse themselves.
        is_circular = accounts.leave_by_silence or kind is Kind.SUBSCRIPTIONS
        # The active customers by which `least` scales its estimate, or None if it must not.
        self._active = None if is_circular else active
        # Estimate how often customers are billed: the rows that are not a customer's first, for
        # each year that a customer was active. Years are counted up to the day by which 99% of the
        # rows had come, so that a few stragglers do not stretch them.
        passed = list(accumulate(counts.daily))
        last = self.span.first + bisect_left(passed, 0.99 * passed[-1])
        renewals = counts.over(self.span) - sum(
            count for day, count in accounts.starts.items() if self.span.first <= day <= last
        )
        years = active.over(Period(self.span.first, last)) / 365
        # Yearly plans renew once a year, quarterly ones 4 times, and monthly ones 12 times. So
        # under 2 renewals a year counts as yearly, and under 6 as quarterly.
        self.is_yearly = kind is not Kind.EVENTS and renewals < 2 * years
        is_quarterly = kind is not Kind.EVENTS and renewals < 6 * years
        # The terms at which it makes sense to compare this table's periods.
        self.terms = (1, 3, YEAR) if self.is_yearly else (1, 3) if is_quarterly else (1,)

    def compare(self, period: Period, term: int, side: int) -> CountComparison:
        """Returns the period's count beside the least that its counterparts on that side suggest.

        Of a long period, only the first two terms are compared with earlier months, and only the
        last two with later ones. The result then describes only those days.
        """
        edge = period.edge(side, 2 * 31 * term)
        nearest, *further = self.counterparts(edge, term, side)
        expected = self.least(nearest, edge)
        # The nearest counterpart may be a peak, so the further two can lower the estimate. Only the
        # higher of them is used, because either may have missing rows itself.
        known = [self.least(other, edge) for other in further if self.has_seen(other)]
        return CountComparison(
            self.counts.over(edge), min(expected, max(known, default=expected)), edge.days
        )

    def counterparts(self, period: Period, term: int, side: int, count: int = 3) -> list[Period]:
        """Returns the `count` nearest counterparts on that side that are clear of the period.

        The nearest comes first. They may lie outside the table's dates, which `has_seen` tests.
        """
        # The period's length in terms, rounded up.
        nearest = -(-period.days // (31 * term))
        return [period.moved(months=side * term * (nearest + more)) for more in range(count)]

    def has_seen(self, period: Period) -> bool:
        """Returns whether the table's dates cover the period, give or take `DRIFT` days."""
        return self.span.widened(DRIFT).holds(period)

    def least(self, other: Period, period: Period) -> float:
        """Returns the lowest count that the counterpart `other` suggests for `period`.

        That is the lowest count of `other` when shifted by up to `DRIFT` days, scaled down if fewer
        customers are active in `period`.
        """
        shifts = [near for near in other.drifted() if near == other or not near.meets(period)]
        count = min(map(self.counts.over, shifts))
        if not (count and self._active):
            return count
        # Compare the mean numbers of active customers. For `period`, take its last day's number if
        # that is lower, since those who leave during a period need not be billed in it.
        then = self._active.over(other) / max(other.within(self.span).days, 1)
        now = min(self._active.over(period) / period.days, self._active.on(period.last))
        return count * min(now / then, 1) if then else count


def _active(accounts: Accounts, span: Period) -> Series:
    """Returns the number of active customers on each day of the span."""
    changes = Counter(accounts.starts)
    changes.update(accounts.returns)
    changes.subtract(accounts.terminations)
    earlier = sum(change for day, change in changes.items() if day < span.first)
    levels = accumulate(changes[day] for day in span.each_day())
    days = zip(span.each_day(), levels, strict=True)
    return Series({day: max(earlier + level, 0) for day, level in days}, span)
