"""The summary of the input tables that most checks read: counts of rows and customers by day.

A **delivery** is the set of input tables that one run reads. `summary_queries` computes these
records with the engine, so the checks themselves are plain Python. A day is a `date.toordinal()`.

"The five tables" is the fixed input layout of the Telco application of Google's Dataproc lab, which
a run reads if it has no churn.toml.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import accumulate
from typing import NamedTuple

from churn_etl.anomalies.periods import Period, Series


class Kind(Enum):
    """What a table's rows are. The value is the word that messages use for them."""

    CHARGES = "charges"
    EVENTS = "events"
    SUBSCRIPTIONS = "subscriptions"


class Cell(NamedTuple):
    """A summary of one day's rows whose amounts have one sign and are of about the same size.

    Amounts are grouped by powers of two, so charges of 49.00 and 59.00 share a cell and one of
    490.00 has another. A table without amounts has one cell for each day.
    """

    day: int
    # The mean amount, or 0 if the rows have no amounts.
    cents: float
    rows: int
    # The customers who have those rows. One with rows in two cells of a day counts in both.
    customers: int
    # Identical rows make one **set**, so this is the number of distinct rows.
    sets: int
    # The sets that have more than one row, an even number of rows, and a multiple of three rows.
    repeated: int
    doubled: int
    tripled: int


def quantile(cells: Sequence[Cell], share: float) -> float:
    """Returns the amount in cents that `share` of the distinct rows do not exceed.

    The result is a cell's mean, so it is right only to within a factor of two. `cells` must not be
    empty.
    """
    ordered = sorted(cells, key=lambda cell: cell.cents)
    passed = [*accumulate(cell.sets for cell in ordered)]
    return next(c.cents for c, n in zip(ordered, passed, strict=True) if n >= share * passed[-1])


@dataclass(frozen=True)
class Log:
    """One dated table (charges, subscriptions or an event log), summarised as cells."""

    table: str
    kind: Kind
    cells: Sequence[Cell]
    # The cells of a sample of customers, if the table is large. Only these then say which rows are
    # identical. `cells` still counts everyone's `rows`. Its other counts are the sample's in an
    # event log, and in other tables they take each row as distinct and as a customer of its own.
    sampled: Sequence[Cell] = ()

    @property
    def span(self) -> Period:
        """The period from the table's first row to its last. The log must have a cell."""
        days = [cell.day for cell in self.cells]
        return Period(min(days), max(days))

    def counts(self, measure: Callable[[Cell], int]) -> Counter[int]:
        """Returns the sum of `measure` over each day's cells, for the days that have any."""
        counts: Counter[int] = Counter()
        for cell in self.cells:
            counts[cell.day] += measure(cell)
        return counts

    def series(self, measure: Callable[[Cell], int]) -> Series:
        """Returns `counts` as a `Series`, which sums any period quickly."""
        return Series(self.counts(measure), self.span)

    def distinct_rows(self) -> dict[int, float]:
        """Returns the number of rows on each day, with identical rows counted once.

        In a sampled table this is an estimate: the day's rows, times the share of the sample's rows
        on that day that are distinct.
        """
        alike = Log(self.table, self.kind, self.sampled or self.cells)
        sets, rows = alike.counts(lambda cell: cell.sets), alike.counts(lambda cell: cell.rows)
        return {
            day: count * sets[day] / rows[day] if rows[day] else count
            for day, count in self.counts(lambda cell: cell.rows).items()
        }

    def during(self, period: Period) -> "Log":
        """Returns the log with only the cells of that period."""
        cells, sampled = (
            [cell for cell in some if period.first <= cell.day <= period.last]
            for some in (self.cells, self.sampled)
        )
        return Log(self.table, self.kind, cells, sampled)


@dataclass(frozen=True)
class Accounts:
    """The number of customers who first start, who come back, and who leave, on each day."""

    # The table that says who is a customer. Messages name it.
    table: str
    starts: Mapping[int, int]
    returns: Mapping[int, int]
    terminations: Mapping[int, int]
    # Whether terminations are rows of their own, as in the five tables.
    are_events: bool = False
    # Whether a customer is taken to have left when their rows stop.
    leave_by_silence: bool = False
    # Only in the five tables: the number of customers who have left.
    leavers: int = 0
    # Only in the five tables: the leavers who were billed long after, by the day on which they
    # left.
    billed_late: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Delivery:
    """The counts by day of all input tables, with the as-of date of the run."""

    as_of: int
    # Whether the as-of date was taken from the data, because the user gave none.
    as_of_is_default: bool
    logs: Sequence[Log]
    accounts: Accounts
    # Only in the five tables: the rows of `observed_table`, by the day on which they were exported.
    observed: Mapping[int, int] = field(default_factory=dict)
    observed_table: str = ""
    # The number of subscription rows without a price. They count as cancellations only if
    # churn.toml says that each row replaces the one before, and otherwise this is 0.
    cancellations: int = 0
