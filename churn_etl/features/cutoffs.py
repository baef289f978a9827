"""Cutoffs, as month numbers."""

import re
from collections.abc import Iterable
from datetime import date

from churn_etl.errors import UsageError
from churn_etl.limits import FIRST_DATE, MAX_CUTOFFS
from churn_etl.months import first_day, latest_cutoff, month_of

_MONTH = re.compile(r"(\d{4})-(0?[1-9]|1[0-2])(?:-01)?")


def parse_cutoffs(cutoffs: str | Iterable[str | date]) -> tuple[int, ...]:
    """From `2025-01,2025-04`, `2025-01:2025-12`, or a list of such months or of first days."""
    months: set[int] = set()
    for item in cutoffs.split(",") if isinstance(cutoffs, str) else cutoffs:
        text = item.strftime("%Y-%m-%d") if isinstance(item, date) else item
        first, is_range, last = text.partition(":")
        span = range(_month(first), _month(last if is_range else first) + 1)
        if not span:
            raise UsageError(f"The range of cutoffs {text} ends before it begins.")
        months.update(span)
    if not 0 < len(months) <= MAX_CUTOFFS:
        raise UsageError(f"There are {len(months):,} cutoffs; give from 1 to {MAX_CUTOFFS}.")
    return tuple(sorted(months))


def _month(text: str) -> int:
    match = _MONTH.fullmatch(text.strip())
    if not match or int(match[1]) < FIRST_DATE.year:
        raise UsageError(
            f"{text!r} is not a cutoff. Give months from {FIRST_DATE.year} on, as in"
            " --cutoffs 2025-01,2025-04 or --cutoffs 2025-01:2025-12."
        )
    return month_of(date(int(match[1]), int(match[2]), 1))


def refuse_future_cutoffs(cutoffs: Iterable[int], as_of: date) -> None:
    latest = latest_cutoff(as_of)
    if late := [month for month in cutoffs if month > latest]:
        raise UsageError(
            f"The cutoff {first_day(late[0]):%Y-%m} is later than the day after the as-of date,"
            f" {as_of}.\nThe latest that --cutoffs can name is {first_day(latest):%Y-%m}."
        )
