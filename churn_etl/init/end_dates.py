"""Proposes the keys that say when a subscription stops or is free: `end` and `trial_end`.

A `Reading` is one way to fill a key. It has the key's value in churn.toml as `toml_value` (None for
no such key), its `sql`, and its result for each row in `values`. For an end, that is the date as
the table writes it, or None. For a term, it is the months that the row's amount pays for.

A `Proposal` holds the possible readings, and any doubts, which are sentences for the user. With
several readings or a doubt, `init` asks the user.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. `columns_meaning`, `mentions` and `says` look up names and cells in words.toml.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from churn_etl.config.as_of import today
from churn_etl.init.column_roles import end_columns, successive_rows
from churn_etl.init.draft import Proposal, Reading, shown
from churn_etl.init.samples import NO, YES, ColumnSample, TableSample
from churn_etl.init.statuses import is_among
from churn_etl.init.words import mentions, says
from churn_etl.limits import LAST_DATE
from churn_etl.months import add_months

DAY = timedelta(1)
_DAYS_IN_WEEKS_OF_A_MONTH = 7 * 52 / 12

Time = datetime | None


def dates_of(table: TableSample, column: ColumnSample) -> Reading:
    """Returns the reading of a date column. A date such as 9999-12-31 stands for none."""
    times = [time if time and time.date() <= LAST_DATE else None for time in table.times(column)]
    return Reading.of(column, times)


def earliest(end: Reading, other: Reading, *, end_is_last_day: bool = False) -> Reading:
    """Returns the reading in which a row stops at `end` or, if it comes first, at `other`.

    `other` is a first day without service. With `end_is_last_day`, the ends are last days with
    service, so `other` is moved back a day to match.
    """
    if end.toml_value is None:
        return other
    sql = f"date_sub({other.sql}, 1)" if end_is_last_day else other.sql
    rows = zip(end.values, other.values, strict=True)
    values = [
        min(filter(None, (a, b and b - DAY * end_is_last_day)), default=None) for a, b in rows
    ]
    label = f"The earlier of {end.label} and {other.label}"
    return Reading.computed(f"least({end.sql}, {sql})", values, label)


def after_term(start: Reading, term: Reading) -> Reading:
    """Returns the reading in which each row ends one term after its start.

    A term of whole months is added in calendar months. Any other is added in days, at 52 weeks to
    12 months, so that a weekly term is 7 days.
    """

    def end(time: Time, months: float | None) -> Time:
        if not (time and months) or time.date() > LAST_DATE or not 0 < months < 1200:
            return None
        if months % 1:
            return time + round(months * _DAYS_IN_WEEKS_OF_A_MONTH) * DAY
        return datetime.combine(add_months(time.date(), int(months)), datetime.min.time())

    sql = f"add_months({start.sql}, CAST({term.sql} AS INT))"
    if any(months % 1 for months in set(term.values) if months):
        in_weeks = f"date_add({start.sql}, CAST(round(({term.sql}) * 364 / 12) AS INT))"
        sql = f"IF({term.sql} = floor({term.sql}), {sql}, {in_weeks})"
    values = [*map(end, start.values, term.values)]
    return Reading.computed(sql, values, f"Each row ends one term after {start.label}")


def are_renewals(customers: Sequence[str], start: Reading, term: Reading) -> bool:
    """Returns whether each row seems to cover one term, so that a renewal is a new row.

    `customers` has each row's customer. Take each pair of a row and its customer's next one. In at
    least half of the pairs, the next must start within three days of the term's end. There must
    also be at least one pair for every two customers.
    """
    ends = after_term(start, term).values
    gaps = [
        abs(start.values[later] - ends[row])
        for row, later in successive_rows(customers, start.values)
        if ends[row]
    ]
    on_time = sum(gap <= 3 * DAY for gap in gaps)
    return 2 * on_time >= len(gaps) > 0 and 2 * len(gaps) >= len(set(customers))


@dataclass
class Endings:
    """What a table says about the ends of its rows."""

    table: TableSample
    # Each row's customer.
    customers: Sequence[str]
    start: Reading
    # For each row, whether the key `where` keeps it and it has an amount.
    paid: Sequence[bool]

    @cached_property
    def none(self) -> Reading:
        """The reading in which no row ends, and churn.toml has no key `end`."""
        return Reading(None, "", [None] * len(self.paid), "No row has ended")

    @cached_property
    def signs(self) -> dict[ColumnSample, set[str]]:
        """The columns that show a row to have ended, each with the cells that do.

        Those are a status such as "cancelled", a date of cancelling, a reason for it, or one of
        `flags`.
        """
        table, signs = self.table, {}
        for column in table.columns_meaning("status", "text"):
            signs[column] = {cell for cell in column.cell_counts if says(cell, "ended", "paused")}
        for column in table.columns_meaning("notice", "date"):
            rows = zip(column.cells, dates_of(table, column).values, strict=True)
            signs[column] = {cell for cell, time in rows if time}
        for column in table.columns_meaning("reason", "text"):
            signs[column] = set(column.cell_counts)
        for column, ended_if in self.flags.items():
            signs[column] = {cell for cell in column.cell_counts if cell.lower() in ended_if}
        return signs

    @cached_property
    def flags(self) -> dict[ColumnSample, set[str]]:
        """The flags such as `churned` and `is_active`, each with the words that mean "ended"."""
        return {
            column: words
            for meaning, words in {"ended": YES, "running": NO}.items()
            for column in self.table.columns_meaning(meaning)
            if column.is_flag
        }

    def propose(self, others: Sequence[ColumnSample], *, are_last_days: bool) -> Proposal:
        """Returns the readings of `end`, with a doubt wherever another column contradicts one.

        Each column that could be the end gives a reading. If there are two, so does the earlier of
        them. A date of pausing ends a row too.

        `others` are the date columns whose names are not known, which may hold a missing end.
        `are_last_days` says that the ends are last days with service, and not first days without.
        """
        table = self.table
        named = [dates_of(table, column) for column in end_columns(table)]
        ends = [*named, earliest(*named)] if len(named) == 2 else named or [self.none]
        for column in table.columns_meaning("paused", "date"):
            pause = dates_of(table, column)
            ends = [earliest(end, pause, end_is_last_day=are_last_days) for end in ends]
        readings, doubts = [*ends], []
        for end in ends:
            for doubt, remedies in (
                *self._ended_without_date(end, others),
                *self._active_with_past_end(end),
            ):
                doubts.append(doubt)
                readings += remedies
        return Proposal(readings, doubts)

    def _ended_without_date(
        self, end: Reading, others: Sequence[ColumnSample]
    ) -> Iterator[tuple[str, list[Reading]]]:
        """Yields a doubt, and readings that settle it, if rows have ended but have no end.

        For example, a paid row's status is "cancelled", and its `end` is empty. Each reading takes
        such a row's end from another date: that of the cancellation, the next renewal or the last
        update, or one of `others`. The last reading takes the start, so that the row never ran.
        """
        table, tests, names = self.table, [], []
        marked = [False] * len(self.paid)
        for column, cells in self.signs.items():
            rows = zip(column.cells, self.paid, end.values, strict=True)
            lacking = [paid and not time and cell in cells for cell, paid, time in rows]
            if any(lacking):
                is_filled = cells == set(column.cell_counts) and not all(column.cells)
                is_filled = is_filled or column.kind == "date"
                tests.append(f"{column.sql} IS NOT NULL" if is_filled else is_among(column, cells))
                names.append(shown(column.name))
                marked = [*map(max, marked, lacking)]
        if not tests:
            return
        known = (table.columns_meaning(name, "date") for name in ("notice", "renews", "version"))
        dates = [dates_of(table, column) for columns in (*known, others) for column in columns]
        remedies = []
        for other in (*dates, self.start):
            sql = f"CASE WHEN {' OR '.join(tests)} THEN {other.sql} END"
            each = zip(end.values, other.values, marked, strict=True)
            values = [own or (time if has_ended else None) for own, time, has_ended in each]
            label = "They never ran" if other is self.start else f"They ended on {other.label}"
            if other.sql != end.sql:
                sql = f"coalesce({end.sql}, {sql})" if end.toml_value else sql
                remedies.append(Reading.computed(sql, values, label))
        yield (
            f"{sum(marked):,} row(s) are marked as ended in {' and '.join(names)}, but have no end"
            f" date{f' in {end.label}' if end.toml_value else ''}. If no column has it,"
            " export the ends too.",
            remedies,
        )

    def _active_with_past_end(self, end: Reading) -> Iterator[tuple[str, list[Reading]]]:
        """Yields a doubt, and a reading that settles it, if active rows have an end in the past.

        A row is active by its status or by one of `flags`. In the new reading, active rows have no
        end.
        """
        for column in (*self.table.columns_meaning("status", "text"), *self.flags):
            if column in self.flags:
                running = set(column.cell_counts) - self.signs[column]
            else:
                running = {cell for cell in column.cell_counts if says(cell, "running")}
            rows = enumerate(zip(column.cells, end.values, self.paid, strict=True))
            past = {
                row
                for row, (cell, time, paid) in rows
                if paid and cell in running and self.is_past(time)
            }
            # An earlier period of a customer who is still active is no contradiction.
            if past and (count := len(past - self._followed)):
                values = [
                    None if cell in running else time
                    for cell, time in zip(column.cells, end.values, strict=True)
                ]
                sql = f"IF({is_among(column, running)}, NULL, {end.sql})"
                label = f"Rows that are active by {shown(column.name)} run on, whatever their end"
                yield (
                    f"{count:,} row(s) are active by {shown(column.name)}, but have already ended"
                    f" by {end.label}.",
                    [Reading.computed(sql, values, label)],
                )

    def is_past(self, time: Time) -> bool:
        """Returns whether the time is over a day before the latest start, so before the export."""
        return time is not None and time + DAY < self._latest_start

    @cached_property
    def _latest_start(self) -> datetime:
        """The latest start that is not in the future, or today if there is none."""
        now = datetime.combine(today("UTC"), datetime.min.time())
        return max((time for time in self.start.values if time and time <= now), default=now)

    @cached_property
    def _followed(self) -> set[int]:
        """The positions of the rows after which the customer has another."""
        return {row for row, _ in successive_rows(self.customers, self.start.values)}


def are_last_days(customers: Sequence[str], starts: Sequence[Time], ends: Reading) -> bool:
    """Returns whether a column's ends are last days with service, and not first days without.

    They are if the column's name says so, or if most rows look like 1 to 31 March: the day after
    the end, and not the end itself, is a boundary. A boundary is the first of a month, the start's
    day of the month, or the start of another row of that customer.
    """
    rows = [*zip(customers, starts, ends.values, strict=True)]
    first_days = {(customer, start.date()) for customer, start, _ in rows if start}
    votes: Counter[bool | None] = Counter()
    for customer, start, end in rows:
        if start and end:
            fits = [
                boundary > end
                for boundary in (end, end + DAY)
                if boundary.day in (start.day, 1) or (customer, boundary.date()) in first_days
            ]
            # An end at 23:59 gives no vote, because a run already takes it to cover that day.
            votes[fits[0] if fits and (end.hour, end.minute) != (23, 59) else None] += 1
    return mentions(ends.toml_value, "last_day") or 2 * votes[True] > votes.total()


def trial_ends(table: TableSample, start: Reading) -> list[Reading]:
    """Returns the readings of `trial_end`: a date, or else so many days after the start.

    A trial that begins after its row does is a gift of free days. It must not wipe out the months
    that were paid before it, so it is ignored.
    """
    found = [dates_of(table, c) for c in table.columns_meaning("trial_end", "date", "empty")]
    for column in table.columns_meaning("trial_start", "date")[:1]:
        is_later = f"datediff({column.sql}, {start.sql}) > 1"
        found = [Reading.computed(f"IF({is_later}, NULL, {e.sql})", (), e.label) for e in found]
    return found or [
        Reading.computed(
            f"date_add({start.sql}, CAST({column.sql} AS INT))",
            (),
            f"{shown(column.name)} after {start.label}",
        )
        for column in table.columns_meaning("trial_days", "number")
    ]
