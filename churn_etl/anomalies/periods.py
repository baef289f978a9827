"""Ranges of days, and daily counts that can be summed over them.

A day is a `date.toordinal()`, and a month is a number from `months.month_of`.
"""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from churn_etl.months import add_months, first_day, month_end, month_of

# Weekends and holidays move a billing day by up to this many days.
DRIFT = 3


@lru_cache(maxsize=1 << 16)
def months_later(day: int, months: int) -> int:
    """Returns the same day so many months later or, in a shorter month, that month's last day."""
    return add_months(date.fromordinal(day), months).toordinal()


class Period(NamedTuple):
    """The days from `first` to `last`, both included."""

    first: int
    last: int

    @staticmethod
    def of_months(first: int, last: int) -> "Period":
        """Returns the period from the start of month `first` to the end of month `last`."""
        return Period(first_day(first).toordinal(), month_end(last).toordinal())

    @property
    def days(self) -> int:
        return self.last - self.first + 1

    def each_day(self) -> range:
        return range(self.first, self.last + 1)

    def month_numbers(self) -> range:
        """Returns the numbers of the months that the period touches."""
        first, last = (month_of(date.fromordinal(day)) for day in self)
        return range(first, last + 1)

    def by_month(self) -> list["Period"]:
        """Returns the period cut into one part for each calendar month."""
        return [self.within(Period.of_months(month, month)) for month in self.month_numbers()]

    def within(self, other: "Period") -> "Period":
        """Returns the days that both periods have. If there are none, its `days` is 0 or less."""
        return Period(max(self.first, other.first), min(self.last, other.last))

    def holds(self, other: "Period") -> bool:
        """Returns whether the other period lies wholly inside this one."""
        return self.first <= other.first and other.last <= self.last

    def meets(self, other: "Period") -> bool:
        """Returns whether the two periods have a day in common."""
        return self.within(other).days > 0

    def moved(self, *, months: int = 0, days: int = 0) -> "Period":
        """Returns the period shifted by so many months, and then by so many days.

        A check uses this to compare the period with the same days of another month or year. A
        period of four weeks or more that ends with a month also ends with one after the shift: 1 to
        28 February becomes 1 to 31 March.
        """
        if not months:
            return Period(self.first + days, self.last + days)
        first, last = (months_later(day, months) + days for day in self)
        # Whole months stay whole.
        if self.days >= 28 and date.fromordinal(self.last + 1).day == 1:
            last = months_later(self.last + 1, months) + days - 1
        return Period(first, last)

    def drifted(self) -> list["Period"]:
        """Returns the period and its shifts by up to `DRIFT` days either way, smallest first."""
        return [self.moved(days=days) for days in sorted(range(-DRIFT, DRIFT + 1), key=abs)]

    def widened(self, days: int) -> "Period":
        """Returns the period with so many more days at each end."""
        return Period(self.first - days, self.last + days)

    def edge(self, side: int, days: int) -> "Period":
        """Returns at most `days` days from the period's start (side -1) or its end (side 1)."""
        if side < 0:
            return Period(self.first, min(self.last, self.first + days - 1))
        return Period(max(self.first, self.last - days + 1), self.last)

    def __str__(self) -> str:
        first, last = (date.fromordinal(day) for day in self)
        return f"on {first}" if first == last else f"from {first} to {last}"


class Series:
    """A count for each day of `span`, summed over any period in constant time."""

    def __init__(self, counts: Mapping[int, int], span: Period) -> None:
        self.span = span
        self.daily = [counts.get(day, 0) for day in span.each_day()]
        self._sums = [0, *accumulate(self.daily)]

    def on(self, day: int) -> int:
        """Returns that day's count, which is 0 outside the span."""
        return self.over(Period(day, day))

    def over(self, period: Period) -> int:
        """Returns the sum of the period's counts. Days outside the span count as 0."""
        start = max(period.first - self.span.first, 0)
        stop = min(period.last - self.span.first + 1, len(self.daily))
        return self._sums[stop] - self._sums[start] if start < stop else 0
