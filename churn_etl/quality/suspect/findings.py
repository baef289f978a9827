"""A finding, and what lets a known one pass."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from churn_etl.errors import UsageError
from churn_etl.quality.suspect.periods import Period

CHECKS = ("gap", "stale", "repeat", "scale", "dates", "no_leavers", "overlap", "restated")

_UNDATED = ("no_leavers", "overlap")
# A week across the turn of a month needs only one of the two months.
_SPILL_DAYS = 14
_MOST_FLAGS_SHOWN = 3


@dataclass(frozen=True)
class Acceptance:
    check: str
    # YYYY-MM, or None for every month.
    month: str | None = None

    def __str__(self) -> str:
        return f"{self.check}:{self.month}" if self.month else self.check


@dataclass(frozen=True)
class Suspect:
    check: str
    # The table, the period, the figures and what to do.
    account: str
    period: Period | None = None

    @property
    def months(self) -> list[str]:
        return [_month_name(part) for part in self.period.by_month()] if self.period else []

    @property
    def message(self) -> str:
        return f"{self.account} If the data is right, pass {self._flags()}."

    def _flags(self) -> str:
        parts = self.period.by_month() if self.period else []
        parts.sort(key=lambda part: -part.days)
        for count in range(1, min(len(parts), _MOST_FLAGS_SHOWN) + 1):
            needed = [Acceptance(self.check, _month_name(part)) for part in sorted(parts[:count])]
            if is_accepted(self, needed):
                return " ".join(f"--accept {acceptance}" for acceptance in needed)
        return f"--accept {self.check}"


def parse_acceptance(text: str) -> Acceptance:
    check, colon, month = (part.strip() for part in text.lower().partition(":"))
    if check not in CHECKS:
        raise UsageError(f"--accept {text}: the checks are {', '.join(CHECKS)}.")
    if colon and check in _UNDATED:
        raise UsageError(f"--accept {text}: that finding has no month. Pass --accept {check}.")
    if colon and not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", month):
        raise UsageError(f"--accept {text}: give the month as YYYY-MM, as in {check}:2025-03.")
    return Acceptance(check, month or None)


def is_accepted(suspect: Suspect, acceptances: Iterable[Acceptance]) -> bool:
    """One accepted month does not let a longer finding pass just because it lies inside."""
    months = {given.month for given in acceptances if given.check == suspect.check}
    if None in months or not suspect.period:
        return None in months
    outside = sum(p.days for p in suspect.period.by_month() if _month_name(p) not in months)
    return outside < suspect.period.days and outside <= _SPILL_DAYS


def _month_name(part: Period) -> str:
    return date.fromordinal(part.first).isoformat()[:7]
