"""Month numbers on the driver; `sql.month_number` is the same count in Spark."""

import calendar
from datetime import date, timedelta


def month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def first_day(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


def day_after(day: date) -> date:
    return day + timedelta(days=1)


def add_months(day: date, months: int) -> date:
    """The same day of the month or, in a shorter month, its last."""
    first = first_day(month_of(day) + months)
    return first.replace(day=min(day.day, calendar.monthrange(first.year, first.month)[1]))


def latest_cutoff(as_of: date) -> int:
    """The first month that is not wholly observed."""
    return month_of(day_after(as_of))
