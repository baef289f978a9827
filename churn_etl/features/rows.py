"""Builds the tables of features: `customer_features` and `training_set`.

Each has a row for each customer who is active at a **cutoff**, a day from which features look back.
Nothing dated on or after a cutoff enters its features, so that a model cannot see the future.
`cutoff_index` is a cutoff's position in the sorted list of them.

The **as-of date** is the last day that the input covers. A customer's `terminations` are the days
on which they left. An **attribute** is a column of the user's, such as a plan or a region.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame

from churn_etl.features.account import account_features, current_attribute_features, with_spell
from churn_etl.features.billing import billing_features, billing_totals
from churn_etl.features.events import event_features, event_totals
from churn_etl.features.model import Feature
from churn_etl.features.subscriptions import subscription_features, subscription_totals
from churn_etl.ledger import life
from churn_etl.ledger.days import at_each_cutoff
from churn_etl.ledger.model import Ledger
from churn_etl.months import add_months, day_after
from churn_etl.schema import ID
from churn_etl.sql import extend, literal, pick, under_names, where


def declared_features(
    ledger: Ledger, cutoffs: Sequence[date] = (), *, current_attributes: bool
) -> list[Feature]:
    """Returns the features that this ledger has, in the order of their columns.

    Only their `sql` depends on `cutoffs`. `current_attributes` adds the attributes of which only
    today's values are known.
    """
    features = account_features(ledger)
    if ledger.bills is not None:
        features += billing_features(cutoffs)
    if ledger.subscriptions:
        features += subscription_features(ledger.subscriptions)
    for at, (name, log) in enumerate(ledger.events.items()):
        features += event_features(name, log, f"log{at}")
    if current_attributes:
        features += current_attribute_features(ledger)
    return features


def customer_features(
    ledger: Ledger, cutoff: date, *, horizon: int, lead: int, current_attributes: bool
) -> DataFrame:
    """Returns the features at one cutoff, without labels, for the customers who can be scored.

    Those are the customers who were active at the cutoff, and are not gone on the as-of date.
    `horizon` and `lead` give the label's window, as in `training_set`. It is needed because one
    feature is the share of MRR that is due for renewal in that window.
    """
    rows = _active_rows(ledger, [cutoff], horizon, lead)
    # Naming `cutoff_index` keeps the optimiser from moving this filter: Sail cannot move a lambda.
    tomorrow = pick([day_after(ledger.as_of)], "cutoff_index")
    staying = rows.where(f"NOT {life.left_before(tomorrow)}")
    features = declared_features(ledger, [cutoff], current_attributes=current_attributes)
    return _with_columns(staying, features, {})


def training_set(
    ledger: Ledger, cutoffs: Sequence[date], *, horizon: int, lead: int, current_attributes: bool
) -> DataFrame:
    """Returns the features at each cutoff, with labels that say whether and when the customer left.

    The label's window opens `lead` months after the cutoff, and lasts `horizon` months. Customers
    who leave before it opens are dropped. `churned` says whether the customer left in the window,
    and is null if the window is not over by the as-of date.

    The other two labels are for survival models. `event_observed` says whether the customer left at
    any time from the cutoff to the as-of date. `duration_days` runs from the cutoff to that
    departure, or else to the day after the as-of date.
    """
    cutoffs = sorted(cutoffs)
    opens = [add_months(cutoff, lead) for cutoff in cutoffs]
    closes = pick((add_months(day, horizon) for day in opens), "cutoff_index")
    tomorrow = literal(day_after(ledger.as_of))
    next_termination = life.first_from("terminations", "cutoff")
    rows = _active_rows(ledger, cutoffs, horizon, lead)
    rows = extend(rows, {"next_termination": next_termination})
    rows = extend(rows, {"leaving": where(f"next_termination < {tomorrow}", "next_termination")})
    if lead:
        rows = rows.where(f"leaving IS NULL OR leaving >= {pick(opens, 'cutoff_index')}")
    labels = {
        "churned": where(f"{closes} <= {tomorrow}", f"coalesce(leaving < {closes}, false)"),
        "event_observed": "leaving IS NOT NULL",
        "duration_days": f"CAST(datediff(coalesce(leaving, {tomorrow}), cutoff) AS BIGINT)",
    }
    features = declared_features(ledger, cutoffs, current_attributes=current_attributes)
    return _with_columns(rows, features, labels)


def _with_columns(
    rows: DataFrame, features: Sequence[Feature], labels: Mapping[str, str]
) -> DataFrame:
    """Returns the final table: the customer, the cutoff, each feature, and then the labels."""
    values = {
        f.name: f"CAST({f.sql} AS BIGINT)" if f.type == "integer" else f.sql for f in features
    }
    return under_names(rows, {ID: ID, "cutoff": "cutoff", **values, **labels})


def _active_rows(ledger: Ledger, cutoffs: Sequence[date], horizon: int, lead: int) -> DataFrame:
    """Returns a row for each cutoff and customer active at it, with all that features' SQL reads.

    That is the customer's own columns, and the totals of their subscriptions, bills and events.
    `cutoffs` must be sorted.
    """
    held = ledger.subscriptions
    parts = subscription_totals(held, cutoffs, horizon, lead) if held else []
    if ledger.bills is not None:
        parts += billing_totals(ledger.bills, cutoffs)
    parts += [
        event_totals(log, f"log{at}", cutoffs) for at, log in enumerate(ledger.events.values())
    ]
    known = [*life.COLUMNS, ledger.birth_column, *(a.column for a in ledger.attributes)]
    customers = at_each_cutoff(ledger.customers.select(ID, *filter(None, known)), cutoffs)
    active = with_spell(customers.where(life.active_at("cutoff")))
    # Sail builds its hash table from the left side, so that is the narrow one.
    return reduce(lambda rows, part: part.join(rows, [ID, "cutoff_index"], "right"), parts, active)
