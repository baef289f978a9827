"""Lines, the ledger's finer grain: what a customer bought, and for which days.

A line comes from one row of [subscriptions]. It covers the days from `start` up to, but not
including, `end`, and adds `monthly_cents` to the customer's monthly recurring revenue (MRR) on
each of them. `schemas.LINES` lists its columns.

A customer may hold several lines at once, such as a plan and an add-on. The **leading line** is
the one whose attributes and billing term describe the customer: the largest that covers the day.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.windows import first_rows
from churn_etl.ledger.model import Attribute, Subscriptions
from churn_etl.schema import ID


def product_keys(subscriptions: Subscriptions) -> list[str]:
    """Returns the columns that identify a customer's product: their id and, if given, `product`."""
    return [ID, "product"] if subscriptions.has_products else [ID]


def leading_order(attributes: Sequence[Attribute]) -> str:
    """Returns an ORDER BY list that puts the leading line first, among lines that cover one day.

    The largest leads, then the newest. The other columns only make ties fall the same way each run.
    """
    tie_breakers = (f"{attribute.column} NULLS LAST" for attribute in attributes)
    return ", ".join(["monthly_cents DESC", "start DESC", *tie_breakers, "term_months"])


def leading_lines(
    paid_lines: DataFrame, attributes: Sequence[Attribute], keys: Sequence[str] = ()
) -> DataFrame:
    """Returns the line that led on the day before `cutoff`, for each customer and `keys`.

    The caller must have added the date column `cutoff` to `paid_lines`, the lines with a positive
    amount. If no line covers the day before it, the result is the line that led last. A customer
    with no line that starts before `cutoff` has no row.
    """
    order = f"least(`end`, cutoff) DESC, {leading_order(attributes)}, `end` DESC NULLS FIRST"
    return first_rows(paid_lines.where("start < cutoff"), [ID, *keys], order)
