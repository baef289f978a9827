"""Calendar arithmetic in SQL that a GPU can run, and a way to view rows as of several days.

A month number counts the months since the year 0, as in `sql.month_number`.
"""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.sql import EPOCH, array, extend, literal, month_number, pick, plus_days

# The days from 1 March of the year 0 to 1 January 1970.
_DAYS_TO_EPOCH = 719_468


def at_each_cutoff(rows: DataFrame, days: Sequence[date]) -> DataFrame:
    """Returns each row once for each day, as `cutoff`. `cutoff_index` is its position in `days`."""
    pairs = rows.selectExpr("*", f"explode({array(range(len(days)))}) AS cutoff_index")
    return extend(pairs, {"cutoff": pick(days, "cutoff_index")})


def count_days_reached(days: Sequence[date], column: str, counted: int = 0) -> str:
    """Returns SQL for how many of the sorted `days` are on or before the date in `column`.

    It is a binary search. `counted` is the number of earlier days that the recursion has passed.
    """
    if not days:
        return str(counted)
    half = len(days) // 2
    earlier = count_days_reached(days[:half], column, counted)
    later = count_days_reached(days[half + 1 :], column, counted + half + 1)
    return f"IF({column} < {literal(days[half])}, {earlier}, {later})"


def month_start(month: str) -> str:
    """Returns SQL for the first day of the month with this number.

    It counts days with years that begin in March, which puts the leap day last. From March on,
    every five months have 153 days.
    """
    year, since_march = f"(({month} - 2) DIV 12)", f"(({month} - 2) % 12)"
    leap_days = f"{year} DIV 4 - {year} DIV 100 + {year} DIV 400"
    days = f"365 * {year} + {leap_days} + (153 * {since_march} + 2) DIV 5 - {_DAYS_TO_EPOCH}"
    return plus_days(literal(EPOCH), days)


def anniversary(original: str, in_month_of: str) -> str:
    """Returns SQL for the day of the month on which `original` recurs in another date's month.

    The 31st falls on the last day of a shorter month.
    """
    return f"least(dayofmonth({original}), dayofmonth(last_day({in_month_of})))"


def months_after(day: str, months: str) -> str:
    """Returns SQL for the day so many months later. It replaces `add_months`, which a GPU lacks."""
    first = month_start(f"({month_number(day)} + {months})")
    return plus_days(first, f"{anniversary(day, first)} - 1")
