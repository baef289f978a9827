"""A finding of a check, and the values of `--accept` that let a run go on in spite of it.

A **finding** is a sign that the input is wrong, such as no charges in March. Most findings stop the
run. `--accept gap` accepts every finding of the check `gap`, `--accept gap:2025-06` those of one
month, and `--accept gap:2025-06:f3a9c1` one finding.
"""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from churn_etl.anomalies.periods import Period
from churn_etl.config.acceptance import ALL, CODE_DIGITS, CODE_PREFIX, Acceptance

# Accepting a month also accepts a finding that reaches up to this many days into other months. So a
# week across the turn of a month needs only one of the two months to be named.
_SPILL_DAYS = 14
# An accepted finding counts as a new one once its `size` has grown by more than this factor.
GROWTH = 1.5


@dataclass(frozen=True)
class Anomaly:
    """One finding. The fields after `text` tell it from other findings of the same check."""

    check: str
    # The text for the user: what was seen, with its figures, and what to look at.
    text: str
    # What it is about, such as ("charges", "larger").
    subject: tuple[str, ...] = ()
    period: Period | None = None
    # How bad it is, as a positive number in the check's own unit.
    size: float = 1
    # Whether the period reaches the end of the data, and so may be longer tomorrow.
    is_ongoing: bool = False
    # If it looks like a routine, its name, such as "rows stop after weekday 7". Accepting the
    # finding then accepts the routine, on whatever dates it recurs.
    routine: str | None = None
    # Whether ordinary data looks the same, so that the finding stops only a --strict run.
    only_warns: bool = False

    @property
    def months(self) -> list[str]:
        """The months that the finding's period touches, as YYYY-MM."""
        return [_month_name(part.first) for part in self.period.by_month()] if self.period else []

    @property
    def acceptance(self) -> Acceptance:
        """The value of `--accept` that lets this finding pass, and no other.

        Its code is a hash of the subject, the dates and the rough size. The end of an ongoing
        finding is left out, so that tomorrow's run gives the same code. Its month is the one in the
        middle of those dates.
        """
        days = [*self.period] if self.period else []
        if self.is_ongoing:
            days = days[:1]
        size_class = round(math.log(self.size, GROWTH))
        digest = hashlib.sha256(json.dumps([self.subject, days, size_class]).encode()).hexdigest()
        month = _month_name(sum(days) // len(days)) if days else None
        return Acceptance(self.check, month, CODE_PREFIX + digest[:CODE_DIGITS])

    @property
    def message(self) -> str:
        """The finding's text, followed by how to accept it."""
        return f"{self.text} If the data is right, pass --accept {self.acceptance}."


def is_accepted(finding: Anomaly, acceptances: Iterable[Acceptance]) -> bool:
    """Returns whether the values of `--accept` name the finding, its months, or its whole check.

    `all` stands for any check. The named months must cover some of the finding's days, and leave at
    most `_SPILL_DAYS` of them uncovered.
    """
    given = [each for each in acceptances if each.check in (finding.check, ALL)]
    months = {each.month for each in given if not each.code}
    if finding.acceptance in given or None in months:
        return True
    if not finding.period:
        return False
    parts = finding.period.by_month()
    days_not_named = sum(part.days for part in parts if _month_name(part.first) not in months)
    return days_not_named < finding.period.days and days_not_named <= _SPILL_DAYS


def _month_name(day: int) -> str:
    """Returns the month of a `date.toordinal()`, as YYYY-MM."""
    return date.fromordinal(day).isoformat()[:7]
