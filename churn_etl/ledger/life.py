"""An account's life at a date, from `start`, `creations` and `terminations`."""

from pyspark.sql import DataFrame

from churn_etl.sql import extend, where

COLUMNS = ("start", "creations", "terminations", "first_termination", "final_termination")


def has_left(last_creation: str, last_termination: str) -> str:
    return f"coalesce({last_termination} >= {last_creation}, {last_termination} IS NOT NULL)"


def with_bounds(lives: DataFrame) -> DataFrame:
    """Adds `first_termination`, and the `final_termination` of those who never come back."""
    last = "array_max(terminations)"
    final = where(has_left("array_max(creations)", last), last)
    return extend(
        lives, {"first_termination": "array_min(terminations)", "final_termination": final}
    )


def before(days: str, day: str) -> str:
    return f"filter({days}, earlier -> earlier < {day})"


def first_from(days: str, day: str) -> str:
    return f"array_min(filter({days}, later -> later >= {day}))"


def left_before(day: str) -> str:
    last_creation = f"array_max({before('creations', day)})"
    by_events = has_left(last_creation, f"array_max({before('terminations', day)})")
    # A lambda is slow, and only those who have come back need one.
    return f"IF(first_termination < {day}, IF(final_termination < {day}, true, {by_events}), false)"


def active_at(day: str) -> str:
    return f"(coalesce(start < {day}, false) AND NOT {left_before(day)})"


def spell_start(last_termination: str) -> str:
    """For an active customer, whose latest termination so far is in that column."""
    after = first_from("creations", f"date_add({last_termination}, 1)")
    return f"IF({last_termination} IS NULL, start, {after})"
