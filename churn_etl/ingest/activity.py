"""How many rows each table has on each day. The default as-of date is chosen from these counts.

The **as-of date** is the last day that the tables cover. `instant(name)` is the column that holds a
date's time, in seconds since 1970, if the input gives times.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone

from pyspark.sql import DataFrame

from churn_etl.config.as_of import zone_named
from churn_etl.limits import LAST_DATE
from churn_etl.sources.types.conform import instant
from churn_etl.sql import aggregate, literal, select, union_all, where

# The end of a subscription that has none.
NEVER = LAST_DATE + timedelta(1)

_NO_TIME = "CAST(NULL AS BIGINT)"
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# A replaced row may name an end in the year 9999, which a time zone could push out of range.
_LATEST_SECOND = 2**33


@dataclass(frozen=True)
class DailyRows:
    """The rows of one table, by day."""

    rows: Mapping[date, int] = field(default_factory=dict)
    # The time of each day's latest row, in seconds after midnight. Empty without timestamps.
    latest_time: Mapping[date, int] = field(default_factory=dict)

    @classmethod
    def of(cls, times: Iterable[datetime]) -> "DailyRows":
        """Returns the counts of these times. If all are at midnight, they are plain dates."""
        ordered = sorted(times)
        latest = {time.date(): _seconds_after_midnight(time) for time in ordered}
        return cls(Counter(time.date() for time in ordered), latest if any(latest.values()) else {})

    @property
    def last_day(self) -> date:
        return max(self.rows)

    def count(self, after: date, through: date) -> int:
        """Returns the number of rows dated after the first day, up to and including the second."""
        return sum(rows for day, rows in self.rows.items() if after < day <= through)


@dataclass(frozen=True)
class Activity:
    """A business's tables, counted by day. Only `ends` holds days after today."""

    # The charges and each event log, by section.
    records: Mapping[str, DailyRows]
    # The subscriptions' starts and notices.
    starts: DailyRows = field(default_factory=DailyRows)
    # The paid subscriptions that have started, by their first day without service.
    ends: DailyRows = field(default_factory=DailyRows)


def measure_activity(
    records: Mapping[str, DataFrame], periods: DataFrame | None, today: date, time_zone: str
) -> Activity:
    """Returns the number of rows on each day, and the time of each day's last row. Runs one query.

    `records` are the tables with a `date`: the charges and the event logs. `periods` are the rows
    of [subscriptions], or None without that table. They have `cents`, their monthly amount, and
    `span_end`, their first day without service. `ending` is the end as the user wrote it.
    """

    def dated(rows: DataFrame, series: int, day: str, column: str) -> DataFrame:
        """Returns each row's `day` and the `time` in `column`, marked with its `series`."""
        time = instant(column) if instant(column) in rows.columns else _NO_TIME
        return select(rows, {"series": str(series), "day": day, "time": time})

    def past(column: str) -> str:
        """Returns SQL for the column's date, or null if that is after today."""
        return where(f"{column} <= {literal(today)}", column)

    parts = [dated(rows, at, past("date"), "date") for at, rows in enumerate(records.values())]
    starts, ends = len(parts), len(parts) + 1
    if periods is not None:
        paid = periods.where(f"cents > 0 AND start <= {literal(today)}")
        parts.append(dated(periods, starts, past("start"), "start"))
        parts.append(dated(paid, ends, f"coalesce(span_end, {literal(NEVER)})", "ending"))
        if "notice" in periods.columns:
            parts.append(dated(periods, starts, past("notice"), "notice"))
    every = union_all(parts).where("day IS NOT NULL")
    daily = aggregate(every, ["series", "day"], {"n": "count(1)", "time": "max(time)"})

    zone = zone_named(time_zone)
    counts: dict[int, dict[date, int]] = defaultdict(dict)
    times: dict[int, dict[date, int]] = defaultdict(dict)
    for series, day, count, seconds in daily.collect():
        counts[series][day] = count
        if seconds is not None and day <= today:
            time = (_EPOCH + timedelta(seconds=min(seconds, _LATEST_SECOND))).astimezone(zone)
            # An end may have been moved to another day, as one at 23:59:59 is.
            if time.date() == day:
                times[series][day] = _seconds_after_midnight(time)
    found = [DailyRows(counts[series], times[series]) for series in range(ends + 1)]
    return Activity(dict(zip(records, found, strict=False)), found[starts], found[ends])


def _seconds_after_midnight(time: datetime) -> int:
    return time.hour * 3600 + time.minute * 60 + time.second
