"""Sums billing events (charges, account creations and terminations) into a row for each customer.

An event has a `date`, a `value` in cents, and a `kind_code`, which is its index in `EVENT_KINDS`.
`has_bad_event` is true if its row breaks a validation rule.

A **total** is a row of counts, sums and dates about some of one customer's events. Each event first
becomes a total of its own, and `MERGES` merges totals into coarser ones, such as a year's. A total
covers either some charges, or the creations and terminations of one day. That day is its
`change_day`, which is null for charges. `created` and `terminated` say what happened on it.

`charges` counts the charges and `spend` sums them, refunds included. `bill` sums only the positive
ones, and `last_payment` is the date of the last of those.
"""

from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger.life import has_left, with_bounds
from churn_etl.schema import CHARGE, CREATION, EVENT_KINDS, ID, TERMINATION
from churn_etl.sql import aggregate, literal, month_number, select, where

# The aggregate function that merges each column of a total.
_MERGED_BY = {
    "events": "sum",
    "late_events": "sum",
    # To Spark this is `max`, which takes Sail ten times as long on booleans.
    "has_bad_event": "bool_or",
    "created": "bool_or",
    "terminated": "bool_or",
    "charges": "sum",
    "spend": "sum",
    "bill": "sum",
    "first_charge": "min",
    "last_payment": "max",
}
MERGES = {name: f"{merge}({name})" for name, merge in _MERGED_BY.items()}
# A day with both a creation and a termination is a change of plan, and counts as neither.
_CREATION = where("created AND NOT terminated", "change_day")
_TERMINATION = where("terminated AND NOT created", "change_day")
_FIRST_WITH_BOTH = f"min({where('created AND terminated', 'change_day')})"


def is_event(kind: str) -> str:
    """Returns SQL for whether a row is an event of this kind."""
    return f"kind_code = {EVENT_KINDS.index(kind)}"


def event_totals(rows: DataFrame, as_of: date | None) -> DataFrame:
    """Returns each event as a total of one. `late_events` counts those after the as-of date."""
    charge = is_event(CHARGE)
    columns = {
        "month": month_number("date"),
        "change_day": where(f"NOT {charge}", "date"),
        "events": "1",
        "late_events": f"IF(date > {literal(as_of)}, 1, 0)" if as_of else "0",
        "created": is_event(CREATION),
        "terminated": is_event(TERMINATION),
        "charges": f"IF({charge}, 1, 0)",
        "spend": f"IF({charge}, value, 0)",
        "bill": f"IF({charge} AND value > 0, value, 0)",
        "first_charge": where(charge, "date"),
        "last_charge": where(charge, "date"),
        "last_payment": where(f"{charge} AND value > 0", "date"),
    }
    return select(rows, columns, keep=[ID, "has_bad_event"])


def by_change_day(totals: DataFrame) -> DataFrame:
    """Merges totals into one for all of a customer's charges, and one for each `change_day`."""
    return aggregate(totals, [ID, "change_day"], MERGES)


def lifetimes(totals: DataFrame) -> DataFrame:
    """Returns a row for each customer, with their sums and the days on which they came and left.

    The caller must first merge the totals, with `by_change_day` or `bills.by_year`. Otherwise a
    creation and a termination on the same day are in two rows, and are not seen as a change of
    plan.

    - `first_event` is the date of the customer's first event of any kind.
    - `start` is the date of their first charge or creation, or null if they have neither.
    - `last_termination` is the last day on which they left, or null if they never did.
    - `Churn` is true if they have left and no creation follows, and otherwise false. Events after
      the as-of date count too.
    """
    summed = {name: sql for name, sql in MERGES.items() if name not in ("created", "terminated")}
    measures = {
        **summed,
        "first_event": "min(coalesce(change_day, first_charge))",
        "first_with_both": _FIRST_WITH_BOTH,
        "first_creation": f"min({_CREATION})",
        "last_creation": f"max({_CREATION})",
        "last_plain_termination": f"max({_TERMINATION})",
    }
    # `last_plain_termination` skips every day that has both a creation and a termination. But if
    # that is the customer's very first day, it is no change of plan: they joined and left. So
    # `last_termination` falls back on that day.
    left_at_once = where("first_with_both = first_event", "first_event")
    last_termination = f"coalesce(last_plain_termination, {left_at_once})"
    columns = {
        "start": f"least(first_charge, first_creation, {left_at_once})",
        "last_termination": last_termination,
        "Churn": has_left("last_creation", last_termination),
    }
    return select(aggregate(totals, [ID], measures), columns, keep=[ID, *summed, "first_event"])


def with_change_days(customers: DataFrame, totals: DataFrame) -> DataFrame:
    """Adds `creations` and `terminations`, the arrays of days on which each customer came and left.

    `customers` is the result of `lifetimes(totals)`. A change of plan is in neither array, but a
    first day with both events is a termination. `life.with_bounds` then adds `first_termination`
    and `final_termination`.
    """
    # The lists get their own aggregate, because Spark compiles none that has `collect_list`.
    lists = {
        "created_on": f"collect_list({_CREATION})",
        "ended_on": f"collect_list({_TERMINATION})",
        "first_with_both": _FIRST_WITH_BOTH,
    }
    changes = aggregate(totals.where("change_day IS NOT NULL"), [ID], lists)
    created, ended = (f"coalesce({name}, array())" for name in ("created_on", "ended_on"))
    at_once = f"array_union({ended}, array(first_event))"
    columns = {
        "creations": created,
        "terminations": f"IF(first_with_both = first_event, {at_once}, {ended})",
    }
    rows = customers.join(changes.hint("shuffle_hash"), ID, "left")
    return with_bounds(select(rows, columns, keep=customers.columns))
