"""The queries behind the reports on monthly recurring revenue (MRR).

Most read the ledger's customer changes (`ledger/changes.py`). That table has a row for each
customer and month in which anything changed, with the MRR in cents at the month's `opening` and
`closing`. `movement` names the change: new, reactivation, expansion, contraction or churn. A row
also stands for the **quiet months** after it, in which nothing changed, up to but not including
`until`.

A segment is the customers who share a `label` of one attribute, such as plan = Pro. `position`
numbers the attributes from 1, and position 0 is everyone. A **dated** attribute comes from
subscriptions, so a row has its value at the opening as well as at the close.
"""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger.changes import at_opening, mrr_months
from churn_etl.ledger.days import month_start
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.metrics.segmenting import by_label
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    count_where,
    extend,
    item,
    literal,
    money,
    repeat,
    select,
    under_names,
    where,
    with_sides,
)


def movement_sums(changes: DataFrame, attributes: Sequence[Attribute]) -> DataFrame:
    """Returns the `customers`, `opening` and `closing` of each `month`, `movement` and segment.

    A customer can move between segments, so the sums are also by `opening_label`.
    """
    dated = [a.column for a in attributes if at_opening(a.column) in changes.columns]
    sums = {name: f"sum({name})" for name in ("opening", "closing")}
    # Customers are first summed by their combination of labels, so that few rows are multiplied.
    keys = ["month", "movement", *(a.column for a in attributes), *map(at_opening, dated)]
    combinations = aggregate(mrr_months(changes), keys, {"customers": "count(1)", **sums})

    closing_labels = ["''", *(str(a.label) for a in attributes)]
    opening_labels = ["''"] + [
        str(a.label).replace(a.column, at_opening(a.column)) if a.column in dated else str(a.label)
        for a in attributes
    ]
    each_attribute = f"posexplode(array({', '.join(closing_labels)})) AS (position, label)"
    segments = extend(
        combinations.selectExpr("*", each_attribute),
        {"opening_label": item(f"array({', '.join(opening_labels)})", "position")},
    )
    keys = ["month", "movement", "position", "label", "opening_label"]
    return aggregate(segments, keys, {"customers": "sum(customers)", **sums})


def retained_mrr_12m(changes: DataFrame, attributes: Sequence[Attribute]) -> DataFrame:
    """Returns the monthly changes in what the customers of a year earlier still pay, by segment.

    Take a customer who paid 100 last March, and pays 150 this March. Summed over all months up to
    this March, they add 150 to `net` and 100 to `gross`, which counts them for at most what they
    paid then. They count in the segment that they were in last March.
    """
    columns = [attribute.column for attribute in attributes]
    paying = mrr_months(changes).where("is_active")
    now = paying.select(ID, "month", "until", "closing")
    # Each row is a run of months at one price. Shift a copy a year forward: where it overlaps one
    # of the same customer's runs, `paid_then` and `closing` are their prices twelve months apart.
    moved = {"since": "month + 12", "up_to": "until + 12", "paid_then": "closing"}
    year_ago = select(paying, moved, keep=[ID, *columns])
    overlaps = year_ago.join(now.hint("shuffle_hash"), ID).where("since < until AND month < up_to")
    # An overlap adds its amount in its first month, and takes it away after its last.
    step = {
        "month": "IF(side = 1, greatest(since, month), least(up_to, until))",
        "net": "side * closing",
        "gross": "side * least(closing, paid_then)",
    }
    steps = select(with_sides(overlaps), step, keep=columns)
    return by_label(steps, attributes, ["month"], {"net": "sum(net)", "gross": "sum(gross)"})


def cohort_steps(changes: DataFrame) -> DataFrame:
    """Returns `step`, the change in MRR, by `month` and `cohort` (the month of first starting)."""
    return aggregate(mrr_months(changes), ["cohort", "month"], {"step": "sum(closing - opening)"})


def mixed_values(paid_lines: DataFrame, attributes: Sequence[Attribute], day: date) -> DataFrame:
    """Returns one row: for each attribute, how many customers hold several values on that day.

    A customer with a Basic and a Pro subscription at once counts under plan. `paid_lines` has a row
    for each paid subscription, from `start` up to but not including `end`.
    """
    held = paid_lines.where(f"start <= {literal(day)} AND coalesce(`end` > {literal(day)}, true)")
    # Compare hashes, because `min` and `max` of text make an aggregate slow.
    differs = {
        a.column: f"min(xxhash64({a.column})) != max(xxhash64({a.column}))" for a in attributes
    }
    return aggregate(aggregate(held, [ID], differs), [], {c: count_where(c) for c in differs})


def customer_months(changes: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns the output `customer_months`: every month of every customer, the quiet ones too."""
    # `later` counts the months since the change. A customer who has left has no quiet months.
    months = repeat(mrr_months(changes), "CAST(IF(is_active, until - month, 1) AS INT)", "later")
    columns = {
        ID: ID,
        # `shown` has the customer's name and owner, if known. The owner comes with the attributes.
        **{name: column for name, column in ledger.shown.items() if name != "owner"},
        "month": month_start("(month + later)"),
        "cohort": month_start("cohort"),
        "mrr_opening": money("IF(later = 0, opening, closing)"),
        "mrr_closing": money("closing"),
        "movement": where("later = 0", "movement"),
        "reason": "reason",
    }
    dated = ledger.dated_attributes
    at_close = [(a.name, a.column) for a in (*dated, *ledger.attributes)]
    at_start = [
        (at_opening(a.name), f"IF(later = 0, {at_opening(a.column)}, {a.column})") for a in dated
    ]
    for name, value in at_close + at_start:
        # An attribute may itself be called cohort or reason.
        while name.casefold() in map(str.casefold, columns):
            name += "_value"
        columns[name] = value
    # The owner is normally an attribute too, unless the ledger left it out as unfit to group by.
    if "owner" in ledger.shown:
        columns.setdefault("owner", ledger.shown["owner"])
    return under_names(months, columns)
