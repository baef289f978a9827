"""Predicts the as-of date that a run would choose, or that it would have to ask for one.

The as-of date is the last day that the tables cover. This module gives the dates that `init` read
to the run's own rule, `last_day`. `records` are the daily row counts of the charges and the event
logs, by their section's heading in churn.toml. A notice is the day on which a customer cancelled.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import compress

from churn_etl.config.as_of import today
from churn_etl.ingest.activity import NEVER, Activity, DailyRows
from churn_etl.ingest.last_day import LastDay, last_day
from churn_etl.init.draft import Keys
from churn_etl.init.end_dates import Time
from churn_etl.init.samples import TableSample
from churn_etl.init.statuses import kept_charges
from churn_etl.init.subscriptions import SubscriptionsSection
from churn_etl.limits import LAST_DATE
from churn_etl.months import month_end, month_of

# A subscription's start and end, and whether it costs anything.
Period = tuple[Time, Time, bool]


def as_of_for_tables(
    subscriptions: SubscriptionsSection | None,
    tables: Mapping[str, TableSample],
    sections: Mapping[str, Keys],
) -> LastDay | None:
    """Returns the as-of date that a run would find, or None if `init` cannot tell.

    `init` cannot tell if it read only part of a table, or if the subscriptions' dates are still a
    question for the user. `tables` has each section's table, and `sections` has its keys in
    churn.toml. Both are keyed by the section's heading.
    """
    if not all(table.is_whole for table in tables.values()):
        return None
    records = {}
    for heading, table in tables.items():
        times = _times(table, sections[heading].get("date"))
        if heading == "charges":
            times = [*compress(times, kept_charges(table).kept)]
        records[heading] = _daily_rows_until_today(times)
    if not subscriptions:
        return last_day(Activity(records), today("UTC"))
    if subscriptions.is_blank("start", "end", "date_order"):
        return None
    periods = zip(subscriptions.starts, subscriptions.ends, subscriptions.paid, strict=True)
    notices = _times(subscriptions.table, subscriptions.keys.get("notice"))
    kept = subscriptions.kept
    found = _as_of_for_periods(compress(periods, kept), compress(notices, kept), records)
    # In a table with a row for each customer and month, the last rows cover their whole month.
    if subscriptions.shape.is_monthly and not any(daily.rows for daily in records.values()):
        day = min(month_end(month_of(found.day)), today("UTC") - timedelta(1))
        return LastDay(day, doubt="each row is dated by its month, and not by a day")
    return found


def as_of_for_layout(rows: Iterable[tuple[Time, Time, Decimal]], section: Keys) -> LastDay:
    """Returns the as-of date that a run would find in a known billing system's export.

    Each row is a start, an end and an amount. `section` holds the keys of [subscriptions]. It has
    the key `amount_covers` if the rows are invoice lines.
    """
    # An invoice line without an end is a one-off charge. Any other such row is still running.
    may_be_open = "amount_covers" not in section
    periods = [(start, end, amount > 0) for start, end, amount in rows if end or may_be_open]
    return _as_of_for_periods(periods, (), {})


def _as_of_for_periods(
    periods: Iterable[Period], notices: Iterable[Time], records: Mapping[str, DailyRows]
) -> LastDay:
    """Returns the as-of date that a run would find in these subscriptions, notices and records.

    As in a run, periods that start in the future or cover no day are ignored.
    """
    now, never = today("UTC"), datetime.combine(NEVER, time())
    starts, ends = [], []
    for start, written_end, is_paid in periods:
        end = written_end if written_end and written_end.date() < LAST_DATE else never
        # An end in the day's last minute covers that day.
        if end.time() >= time(23, 59):
            end = datetime.fromordinal(end.toordinal() + 1)
        if start and start.date() <= now and start.date() < end.date():
            starts.append(start)
            ends += [end] if is_paid else []
    return last_day(
        Activity(records, _daily_rows_until_today([*starts, *notices]), DailyRows.of(ends)), now
    )


def _times(table: TableSample, name: object) -> list[Time]:
    """Returns each row's time in the column of this name, or an empty list if there is none."""
    return [
        moment for column in table.columns if column.name == name for moment in table.times(column)
    ]


def _daily_rows_until_today(times: Iterable[Time]) -> DailyRows:
    """Returns the number of these times on each day, leaving out missing and future ones."""
    now = today("UTC")
    return DailyRows.of(moment for moment in times if moment and moment.date() <= now)
