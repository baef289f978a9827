"""The names of the checks, and the values of `--accept`.

A *finding* is a check's sign that the input or the scores may be wrong, such as a week with no
charges. `--accept` names the findings that should not stop the run.
"""

import re
from dataclasses import dataclass

ALL = "all"
# The checks whose findings are about certain dates, and so can be accepted by month.
_DATED = ("gap", "stale", "repeat", "scale", "dates", "restated")
# The checks of the model's scores. The others are about the input.
OF_SCORES = ("leak", "drift")
CHECKS = (
    "stacked",
    "unmatched",
    *_DATED,
    "overwritten",
    "unreconciled",
    "mismatch",
    "no_leavers",
    "overlap",
    *OF_SCORES,
)
# A finding's code, such as f3a9c1, is a short hash of what it is about. A letter comes first, so
# that a mistyped month is never taken for a code.
CODE_PREFIX, CODE_DIGITS = "f", 5


@dataclass(frozen=True)
class Acceptance:
    """One finding (`gap:2025-06:f3a9c1`), those of a month (`gap:2025-06`), or all (`gap`)."""

    check: str
    # YYYY-MM.
    month: str | None = None
    # The code that a finding's message gives.
    code: str | None = None

    def __str__(self) -> str:
        return ":".join(filter(None, (self.check, self.month, self.code)))


def parse_acceptance(text: str) -> Acceptance:
    """Returns the `Acceptance` that text such as gap, gap:2025-06 or gap:2025-06:f3a9c1 names.

    It raises a ValueError that says what is wrong with any other text.
    """
    check, *rest = (part.strip() for part in text.lower().split(":"))
    if check not in (*CHECKS, ALL):
        raise ValueError(f"{check!r} is not {ALL} or one of the checks, {', '.join(CHECKS)}")
    has_code = rest and re.fullmatch(f"{CODE_PREFIX}[0-9a-f]{{{CODE_DIGITS}}}", rest[-1])
    code = rest.pop() if has_code and check != ALL else None
    month = ":".join(rest) if rest else None
    if month is not None and check not in _DATED:
        raise ValueError(f"{check} takes no month. Copy the value from the finding's message")
    if month is not None and not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", month):
        raise ValueError(
            "copy the value from the finding's message, or give the month as YYYY-MM, as in"
            f" {check}:2025-03"
        )
    return Acceptance(check, month, code)
