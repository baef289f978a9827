"""Writes SQL for Sail that works on dates and times as Spark does, in the session's time zone.

An **instant** is a TIMESTAMP. Its **clock** is what a wall clock in the session's zone then shows,
held as if it were a time in UTC. In New York in January, the instant 17:00 UTC has the clock 12:00.
Sail's functions give for a clock what Spark's give for the instant.

All functions take and return SQL, except that a `unit` is a key of `MICROSECONDS` or `MONTHS`.
"""

MICROSECONDS = {
    "second": 1_000_000,
    "minute": 60_000_000,
    "hour": 3_600_000_000,
    "day": 86_400_000_000,
    "week": 604_800_000_000,
}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DAY = MICROSECONDS["day"]


def microseconds(time: str) -> str:
    """Returns the microseconds since 1970."""
    return f"unix_micros({time})"


def in_utc(time: str) -> str:
    """Returns the same instant, tagged with the zone UTC.

    Sail tags each timestamp with a zone, and reads its date and hour in that zone.
    """
    return f"timestamp_micros({microseconds(time)})"


def clock(instant: str) -> str:
    """Returns the instant's clock: the local time in the session's zone."""
    return in_utc(f"from_utc_timestamp({instant}, current_timezone())")


def instant(clock: str) -> str:
    """Returns the instant that has this clock: the earlier one, if the clocks go back over it."""
    return in_utc(f"to_utc_timestamp({clock}, current_timezone())")


def midnight(day: str) -> str:
    """Returns the clock at the start of a date."""
    return f"timestamp_micros(CAST(unix_date({day}) AS BIGINT) * {_DAY})"


def plus_microseconds(time: str, count: str) -> str:
    """Returns the timestamp that is `count` microseconds after `time`."""
    return f"timestamp_micros({microseconds(time)} + {count})"


def with_clock(time: str, new_clock: str) -> str:
    """Returns the instant whose clock is `new_clock`.

    It has the same offset from UTC as `time` if it can, which settles a clock that occurs twice.
    """
    moved = plus_microseconds(time, f"({_between(clock(time), new_clock)})")
    return f"IF({clock(moved)} = {new_clock}, {moved}, {instant(new_clock)})"


def duration(count: str, unit: str) -> str:
    """Returns the microseconds in so many of a unit of fixed length."""
    return f"(CAST({count} AS BIGINT) * {MICROSECONDS[unit]})"


def plus_interval(time: str, count: str, unit: str) -> str:
    """Returns the instant `time` plus `count` of a unit.

    Months and whole days are added on the clock, so noon stays noon across a change of daylight
    saving time. Any rest of a day is added as elapsed time.
    """
    if unit in MONTHS:
        day = f"CAST({clock(time)} AS DATE)"
        days, rest = f"datediff(add_months({day}, {count} * {MONTHS[unit]}), {day})", "0"
    else:
        days, rest = (f"{duration(count, unit)} {sign} {_DAY}" for sign in ("DIV", "%"))
    moved = with_clock(time, plus_microseconds(clock(time), duration(days, "day")))
    return plus_microseconds(moved, rest)


def whole_units_between(unit: str, start: str, end: str) -> str:
    """Returns how many full units lie between two clocks.

    From 18:00 to 09:00 on the next day is 0 days. The result is negative if `end` is a full unit or
    more before `start`.
    """
    if unit in MICROSECONDS:
        return f"(({_between(start, end)}) DIV {MICROSECONDS[unit]})"
    first = f"CAST({start} AS DATE)"
    # The date on which the last full day ends.
    last = f"date_add({first}, CAST({whole_units_between('day', start, end)} AS INT))"
    return f"(({_month_and_day(last)} - {_month_and_day(first)}) DIV {32 * MONTHS[unit]})"


def months_between(end: str, start: str) -> str:
    """Returns Spark's `months_between` of two instants, to eight decimals.

    The result is whole if both fall on the same day of the month, or both on a month's last day.
    Otherwise the difference in days and time of day is added, with 31 days to a month.
    """
    last, first = (f"CAST({clock(time)} AS DATE)" for time in (end, start))
    months = f"((year({last}) - year({first})) * 12 + month({last}) - month({first}))"
    is_whole = (
        f"day({last}) = day({first}) OR {last} = last_day({last}) AND {first} = last_day({first})"
    )
    since_midnight = [
        f"({_between(instant(midnight(day)), time)}) DIV 1000000"
        for day, time in ((last, end), (first, start))
    ]
    seconds = f"(day({last}) - day({first})) * 86400 + {' - '.join(since_midnight)}"
    exact = f"{months} + CAST({seconds} AS DOUBLE) / {31 * 86400}"
    return f"IF({is_whole}, {months}, floor(({exact}) * 1e8 + 5e-1) / 1e8)"


def _between(start: str, end: str) -> str:
    """Returns the microseconds from `start` to `end`, without brackets around the subtraction."""
    return f"{microseconds(end)} - {microseconds(start)}"


def _month_and_day(day: str) -> str:
    """Returns a date as a number in which every month counts 32.

    The difference of two such numbers, divided by 32, is the whole months between the dates.
    """
    return f"((year({day}) * 12 + month({day})) * 32 + day({day}))"


def floor_seconds(time: str) -> str:
    """Returns the whole seconds since 1970, rounded down also before then."""
    return f"(({microseconds(time)} - pmod({microseconds(time)}, 1000000)) DIV 1000000)"
