"""SQL that says whether a customer is active on a day, from the days on which they came and left.

A customer's row has `start`, their first active day, and two arrays of dates: `creations`, on which
an account opened, and `terminations`, on which it closed. A **spell** is an unbroken time as a
customer.

Every argument here is SQL, such as a column's name. "At" a day means at its very start: only what
happened on earlier days counts.
"""

from pyspark.sql import DataFrame

from churn_etl.sql import extend, where

# The columns that the functions below read.
COLUMNS = ("start", "creations", "terminations", "first_termination", "final_termination")


def has_left(last_creation: str, last_termination: str) -> str:
    """Returns SQL for whether there is a termination, and no creation after it."""
    return f"coalesce({last_termination} >= {last_creation}, {last_termination} IS NOT NULL)"


def with_bounds(customers: DataFrame) -> DataFrame:
    """Adds `first_termination`, and the `final_termination` of those who never come back.

    `final_termination` is the last termination if no creation follows it, and otherwise null. With
    these two, `left_before` can answer for most customers without searching the arrays.
    """
    last = "array_max(terminations)"
    final = where(has_left("array_max(creations)", last), last)
    return extend(
        customers, {"first_termination": "array_min(terminations)", "final_termination": final}
    )


def before(days: str, day: str) -> str:
    """Returns SQL for those of an array of days that are before `day`."""
    return f"filter({days}, earlier -> earlier < {day})"


def first_from(days: str, day: str) -> str:
    """Returns SQL for the earliest of an array of days that is on or after `day`, or null."""
    return f"array_min(filter({days}, later -> later >= {day}))"


def left_before(day: str) -> str:
    """Returns SQL for whether the customer left before that day, and had not come back by it."""
    last_creation = f"array_max({before('creations', day)})"
    by_events = has_left(last_creation, f"array_max({before('terminations', day)})")
    # A lambda is slow, and only those who have come back need one. The branches give numbers,
    # because Sail rewrites a CASE of booleans into AND and OR, which run the lambda for everyone.
    return (
        f"(CASE WHEN final_termination < {day} THEN 1"
        f" WHEN first_termination < {day} THEN CAST({by_events} AS INT) ELSE 0 END > 0)"
    )


def active_at(day: str) -> str:
    """Returns SQL for whether the customer had started before that day, and had not left."""
    return f"(coalesce(start < {day}, false) AND NOT {left_before(day)})"


def spell_start(last_termination: str) -> str:
    """Returns SQL for the first day of an active customer's current spell.

    `last_termination` is their latest termination so far, or null if they have never left.
    """
    after = first_from("creations", f"date_add({last_termination}, 1)")
    return f"IF({last_termination} IS NULL, start, {after})"
