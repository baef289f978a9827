"""An account's life at a date, from `start`, `creations` and `terminations`. SQL in, SQL out."""

from churn_etl.ledger.lifetimes import has_left

COLUMNS = ("start", "creations", "terminations")


def before(days: str, day: str) -> str:
    return f"filter({days}, earlier -> earlier < {day})"


def first_from(days: str, day: str) -> str:
    return f"array_min(filter({days}, later -> later >= {day}))"


def left_before(day: str) -> str:
    last_creation = f"array_max({before('creations', day)})"
    by_events = has_left(last_creation, f"array_max({before('terminations', day)})")
    # Most have never left, and a lambda is slow.
    return f"(size(terminations) > 0 AND {by_events})"


def active_at(day: str) -> str:
    return f"(coalesce(start < {day}, false) AND NOT {left_before(day)})"


def spell_start(last_termination: str) -> str:
    """For an active customer, whose latest termination so far is in that column."""
    after = first_from("creations", f"date_add({last_termination}, 1)")
    return f"IF({last_termination} IS NULL, start, {after})"
