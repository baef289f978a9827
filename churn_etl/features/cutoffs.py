"""Reads and checks --cutoffs.

A cutoff is a day from which features look back and labels look ahead.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from churn_etl.errors import UsageError
from churn_etl.limits import FIRST_DATE, MAX_CUTOFFS
from churn_etl.months import add_months, day_after, month_of

_CUTOFF = re.compile(r"(\d{4})-(\d\d?)(?:-(\d\d?))?")


def parse_cutoffs(cutoffs: str | Iterable[str | date]) -> tuple[date, ...]:
    """Returns the distinct days that the user named as cutoffs, sorted.

    `cutoffs` is text such as `2025-03-17,2025-04` or `2025-01:2025-12`, or a list of such items or
    of dates. A month stands for its first day, and a range steps by months. Raises a `UsageError`
    for an item that cannot be read, or unless there are from 1 to `MAX_CUTOFFS` days.
    """
    days: set[date] = set()
    for item in cutoffs.split(",") if isinstance(cutoffs, str) else cutoffs:
        text = item.strftime("%Y-%m-%d") if isinstance(item, date) else item
        first_text, is_range, last_text = text.partition(":")
        first, last = _day(first_text), _day(last_text if is_range else first_text)
        steps = range(month_of(last) - month_of(first) + 1)
        # A range that ends with a month takes in all of that month.
        ends_on_day = last_text.count("-") == 2
        span = [d for n in steps if (d := add_months(first, n)) <= last or not ends_on_day]
        if not span:
            raise UsageError(f"The range of cutoffs {text} ends before it begins.")
        days.update(span)
    if not 0 < len(days) <= MAX_CUTOFFS:
        raise UsageError(f"There are {len(days):,} cutoffs; give from 1 to {MAX_CUTOFFS}.")
    return tuple(sorted(days))


def _day(text: str) -> date:
    """Returns the day that `2025-03-17` or `2025-03` names, or raises a `UsageError`."""
    match = _CUTOFF.fullmatch(text.strip())
    if match and int(match[1]) >= FIRST_DATE.year:
        with suppress(ValueError):
            return date(int(match[1]), int(match[2]), int(match[3] or 1))
    raise UsageError(
        f"{text!r} is not a cutoff. Give months or days from {FIRST_DATE.year} on, as in"
        " --cutoffs 2025-03-17,2025-04 or --cutoffs 2025-01:2025-12."
    )


def spelled(cutoff: date) -> str:
    """Returns a cutoff as the user would write it: only the month, if it is a month's first day."""
    return f"{cutoff:%Y-%m}" if cutoff.day == 1 else cutoff.isoformat()


def refuse_future_cutoffs(cutoffs: Iterable[date], as_of: date) -> None:
    """Raises if a cutoff would need days after the as-of date, the last that the input covers."""
    latest = day_after(as_of)
    if late := [cutoff for cutoff in cutoffs if cutoff > latest]:
        raise UsageError(
            f"The cutoff {spelled(late[0])} is later than the day after the as-of date,"
            f" {as_of}.\nThe latest that --cutoffs can name is {spelled(latest)}."
        )
