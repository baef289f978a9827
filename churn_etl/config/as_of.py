"""The as-of date: the last day that the input tables cover.

The user gives a date, or "today" or "yesterday", which the clock turns into a date.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from churn_etl.config.values import ValueType
from churn_etl.errors import UsageError
from churn_etl.limits import FIRST_DATE, LAST_DATE

AsOf = date | str

_DAYS_AGO = {"today": 0, "yesterday": 1}
# 2025-12-31 or 20251231, and perhaps a time, which is ignored. `fromisoformat` is no substitute,
# because the forms that it takes depend on Python's version.
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[t ]\d\d[\d:.,]*(?:z|[+-][\d:]+)?)?")
# `churn-etl init` of release 2.0.0 wrote a fixed `as_of`, which later exports outgrow. Its line is
# recognised by the comment at the end.
_WRITTEN_BY_INIT = re.compile(rb"^as_of *=[^#\n]*# the last day that the(se)? files cover", re.M)


def parse_as_of(value: object) -> AsOf:
    """Returns a date, "today" or "yesterday". Raises a ValueError that says what is wrong."""
    text = (value.isoformat()[:10] if isinstance(value, date) else str(value)).strip().lower()
    if text in _DAYS_AGO:
        return text
    day = None
    if match := _DATE.fullmatch(text):
        with suppress(ValueError):
            day = date(*map(int, match.groups()))
    if not day:
        raise ValueError(f"{text!r} is not today, yesterday or a date such as 2025-12-31")
    if not FIRST_DATE <= day <= LAST_DATE:
        raise ValueError(f"{day} is not between {FIRST_DATE} and {LAST_DATE}")
    return day


# TOML has dates of its own, so churn.toml may leave the quotes out, even of 20251231.
AS_OF = ValueType((str, date, datetime, int), convert=parse_as_of)


def zone_named(time_zone: str) -> tzinfo:
    """Returns the time zone with a name such as "Europe/Berlin"."""
    # Slim images have no zone database, and UTC needs none.
    return timezone.utc if time_zone == "UTC" else ZoneInfo(time_zone)


def today(time_zone: str) -> date:
    """Returns today's date in the named time zone."""
    return datetime.now(zone_named(time_zone)).date()


def to_date(as_of: AsOf, time_zone: str) -> date:
    """Returns the day that `as_of` names. Raises a UsageError if that is after tomorrow."""
    now = today(time_zone)
    day = as_of if isinstance(as_of, date) else now - timedelta(_DAYS_AGO[as_of])
    # Tomorrow is allowed, because it has already begun in a time zone further east.
    if day > now + timedelta(1):
        raise UsageError(
            f"The as-of date, {day}, is in the future: today is {now}. No export covers it.\n"
            "Set --as-of, or as_of in churn.toml, to the last day that the tables cover."
        )
    return day


def is_written_by_init(config: bytes) -> bool:
    """Returns whether this churn.toml's `as_of` line was written by `init`, and not by the user."""
    return bool(_WRITTEN_BY_INIT.search(config))
