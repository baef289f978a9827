"""Month arithmetic in Python. A month's number counts the months since January of the year 0.

`sql.month_number` is the same count in Spark.
"""

import calendar
from datetime import date, timedelta


def month_of(day: date) -> int:
    """Returns the number of the month that holds this day."""
    return day.year * 12 + day.month - 1


def first_day(month: int) -> date:
    """Returns the first day of the month with this number."""
    return date(month // 12, month % 12 + 1, 1)


def month_end(month: int) -> date:
    """Returns the last day of the month with this number."""
    return first_day(month + 1) - timedelta(days=1)


def day_after(day: date) -> date:
    return day + timedelta(days=1)


def add_months(day: date, months: int) -> date:
    """Returns the same day so many months later or, in a shorter month, its last day."""
    first = first_day(month_of(day) + months)
    return first.replace(day=min(day.day, calendar.monthrange(first.year, first.month)[1]))


def first_incomplete_month(as_of: date) -> int:
    """Returns the number of the first month that is not over by the end of the day `as_of`.

    It is April for 31 March, and March for 30 March. So the months before it are the whole ones.
    """
    return month_of(day_after(as_of))
