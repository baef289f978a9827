"""Remembers the findings that were accepted at an output prefix, so that later runs pass them.

A **finding** (`Anomaly`) is a sign that the input is wrong, such as no charges in March. It stops
the run unless the user accepts it. A user who accepts March's gap once should not have to accept it
every night. But a finding that has grown, or that is about other days, must stop the run again.

- Its `subject` is the words that say what it is about, such as ("charges", "larger").
- Its `size` says how bad it is, and may grow by the factor `GROWTH` before it counts as new.
- It is **ongoing** if its `period` reaches the end of the data, and so may be longer tomorrow.
- Its `routine`, if it has one, names a pattern that recurs, such as a weekly upload.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from churn_etl.anomalies.findings import GROWTH, Anomaly
from churn_etl.anomalies.periods import Period

# As rows arrive, an accepted finding's first and last day may move outwards by a quarter of its
# length, but by at least 1 day and at most 14.
_LEAST_SHIFT_DAYS, _MOST_SHIFT_DAYS = 1, 14
# These two checks count as one. Missing rows at the end of a table are `stale`, and once rows
# resume, the same days are a `gap`.
_SILENCES = {"gap", "stale"}


@dataclass(frozen=True)
class AcceptedFindings:
    """The findings that earlier runs accepted."""

    accepted: Sequence[Anomaly] = ()

    @classmethod
    def from_json(cls, entries: object) -> "AcceptedFindings":
        """Returns the findings that `as_json` stored. An unreadable entry is skipped."""
        accepted = []
        for entry in entries if isinstance(entries, list) else ():
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                accepted.append(_from_json(entry))
        return cls(accepted)

    def as_json(self) -> list[dict[str, object]]:
        """Returns the accepted findings as JSON values, for a later run to read."""
        return [_as_json(finding) for finding in self.accepted]

    def covers(self, finding: Anomaly) -> bool:
        """Returns whether the finding is one that was accepted before."""
        return self.recall(finding) is not None

    def recall(self, finding: Anomaly) -> Anomaly | None:
        """Returns the accepted finding that this one repeats, if there is one."""
        same = (k for k in self.accepted if _is_same(finding, k) or _is_same_routine(finding, k))
        return next(same, None)

    def after(self, accepted_tonight: Sequence[Anomaly]) -> "AcceptedFindings":
        """Returns the findings to remember after a run that accepted `accepted_tonight`.

        Known findings are kept, with the ongoing ones brought up to date, and new ones are added.
        """
        known = [_followed(finding, accepted_tonight) for finding in self.accepted]
        return AcceptedFindings(
            [*known, *(new for new in accepted_tonight if not self.covers(new))]
        )


def _is_same(finding: Anomaly, known: Anomaly) -> bool:
    """Returns whether `finding` repeats `known`: it is alike, and lies in about the same days.

    If `known` was ongoing, `finding` may end any time later.
    """
    if not _is_alike(finding, known):
        return False
    if not (finding.period and known.period):
        return finding.period == known.period
    shift = min(max(known.period.days // 4, _LEAST_SHIFT_DAYS), _MOST_SHIFT_DAYS)
    allowed = known.period.widened(shift)
    if known.is_ongoing:
        allowed = Period(allowed.first, max(allowed.last, finding.period.last))
    return finding.period.meets(known.period) and allowed.holds(finding.period)


def _is_same_routine(finding: Anomaly, known: Anomaly) -> bool:
    """Returns whether `finding` is an accepted routine, such as a weekly upload, on any dates."""
    return bool(known.routine) and finding.routine == known.routine and _is_alike(finding, known)


def _is_alike(finding: Anomaly, known: Anomaly) -> bool:
    """Returns whether `finding` has the same check, no new subject, and is not much larger."""
    return (
        (finding.check == known.check or {finding.check, known.check} == _SILENCES)
        and set(finding.subject) <= set(known.subject)
        and finding.size <= GROWTH * known.size
    )


def _followed(known: Anomaly, tonight: Iterable[Anomaly]) -> Anomaly:
    """Returns the accepted finding `known`, brought up to date with those that this run accepted.

    An ongoing finding keeps its start and size, and extends to the end of the finding in `tonight`
    that repeats it. If none does, it is no longer ongoing. Other findings do not change.
    """
    if not (known.is_ongoing and known.period):
        return known
    for finding in tonight:
        if finding.period and _is_same(finding, known):
            period = Period(known.period.first, max(known.period.last, finding.period.last))
            return replace(
                known, period=period, is_ongoing=finding.is_ongoing, routine=finding.routine
            )
    return replace(known, is_ongoing=False)


def _as_json(finding: Anomaly) -> dict[str, object]:
    """Returns one finding as a JSON object, with its period as two ISO dates."""
    days = [date.fromordinal(day).isoformat() for day in finding.period or ()]
    return {
        "check": finding.check,
        "message": finding.text,
        "subject": [*finding.subject],
        "period": days or None,
        "size": finding.size,
        "ongoing": finding.is_ongoing,
        "routine": finding.routine,
    }


def _from_json(entry: dict[str, Any]) -> Anomaly:
    """Returns the finding that `_as_json` stored. Raises if the entry is damaged."""
    days = [date.fromisoformat(day).toordinal() for day in entry["period"] or ()]
    return Anomaly(
        str(entry["check"]),
        str(entry["message"]),
        tuple(map(str, entry["subject"])),
        Period(*days) if days else None,
        float(entry["size"]),
        bool(entry["ongoing"]),
        entry["routine"],
    )
