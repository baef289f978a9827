"""Finds the attributes that are unfit for segments and features. They are still shown.

An attribute is unfit for one of two reasons:

- It gives away who left, as a status or a cancellation reason does. A model would learn only that.
- It has too many values to group by, as a name or an id does.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Row

from churn_etl.ledger.model import Attribute
from churn_etl.limits import MAX_LABELS
from churn_etl.sql import aggregate, count_where, select, sum_where

# An attribute counts as a name if nearly all customers have their own value. That needs this many
# customers, because among fewer even a country can be different for each.
_FEWEST_FOR_NAMES, _NEARLY_ALL = 20, 0.8
# To find a status takes this many leavers, and as many who stay. Among fewer, one plan can hold
# all the leavers and nobody else by chance.
_FEWEST_FOR_STATUS = 30
# A value is rare among those who stay if it is at most a tenth as common as among leavers.
_RARELY = 0.1


def unfit_attributes(
    customers: DataFrame, attributes: Sequence[Attribute], stays: str
) -> dict[str, str]:
    """Returns a warning for each unfit attribute, by its name. Runs one query.

    `stays` is SQL for a customer with no end in sight. `Churn` marks those who have left.
    """
    if not attributes:
        return {}
    values = ", ".join(f"CAST({attribute.column} AS STRING)" for attribute in attributes)
    held = select(customers, {"stays": stays}, keep=["Churn", *(a.column for a in attributes)])
    cells = held.selectExpr("Churn", "stays", f"posexplode(array({values})) AS (position, value)")
    counts = {"holders": "count(1)", "gone": count_where("Churn"), "staying": count_where("stays")}
    is_set = "value IS NOT NULL"
    marks_leavers = f"gone >= 5 AND staying <= {_RARELY / 2}D * gone"
    # For each attribute: its distinct values (`labels`), and its customers (`holders`), leavers
    # (`gone`) and stayers (`staying`). `set_*` count only those who have a value, and `marked_*`
    # only those whose value is held almost solely by leavers.
    measures = {
        "labels": "count(value)",
        **{name: f"sum({name})" for name in counts},
        **{f"set_{name}": sum_where(is_set, name) for name in counts},
        **{f"marked_{name}": sum_where(marks_leavers, name) for name in ("gone", "staying")},
    }
    found = aggregate(aggregate(cells, ["position", "value"], counts), ["position"], measures)
    rows = sorted(found.collect())
    screened = ((attributes[row.position], row) for row in rows)
    return {a.name: why for a, row in screened if (why := _why_unfit(a, row))}


def _why_unfit(attribute: Attribute, row: Row) -> str | None:
    """Returns the warning for an unfit attribute, or None.

    `row` has the attribute's counts, which a comment in `unfit_attributes` names.
    """
    if _tells_who_left(row):
        return (
            f"{attribute.name} is set, or changes, almost only when a customer leaves. It would"
            " give the answer away, so it is kept out of features and segments. If it says why they"
            f' left, write reason = "{attribute.name}" under [subscriptions] instead.'
        )
    is_unique = row.set_holders >= _FEWEST_FOR_NAMES and row.labels >= _NEARLY_ALL * row.set_holders
    if attribute.label and (is_unique or row.labels > MAX_LABELS):
        return (
            f"{attribute.name} has {row.labels:,} different values among {row.holders:,} customers."
            " It is shown in the customer table, and kept out of segments and features."
        )
    return None


def _tells_who_left(row: Row) -> bool:
    """Whether an attribute's counts show that it gives away who left.

    It does if almost only leavers have a value, as with a cancellation reason. It also does if
    nearly all leavers have values that those who stay rarely have, as with a status.

    A comment in `unfit_attributes` names the counts in `row`.
    """
    if not (row.gone and row.staying):
        return False

    def is_rare(staying: int, gone: int) -> bool:
        """Whether these stayers' share of all stayers is far below these leavers' share."""
        return bool(staying / row.staying <= _RARELY * gone / row.gone)

    if row.set_gone >= min(3, row.gone) and is_rare(row.set_staying, row.set_gone):
        return True
    return bool(
        min(row.gone, row.staying) >= _FEWEST_FOR_STATUS
        and row.marked_gone >= _NEARLY_ALL * row.gone
        and is_rare(row.marked_staying, row.marked_gone)
    )
