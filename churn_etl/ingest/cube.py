"""Builds the `cube` of a business's own tables: its customers by each combination of attributes."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.ledger.model import Ledger
from churn_etl.sql import aggregate, array, money, select, under_names, where

_MOST_ATTRIBUTES = 8


def cube(customers: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns the `count` and `mrr` of the customers in each combination of dimensions.

    The dimensions are `Churn`, which says whether a customer has left, and the first eight
    attributes that are not numbers. A null in a dimension means "all values", as in SQL's CUBE.
    `mrr` is monthly recurring revenue, which is 0 for those who have left. It is left out if prices
    are not known.
    """
    attributes = ledger.segment_attributes[:_MOST_ATTRIBUTES]
    labels = {"Churn": "Churn", **{a.name: str(a.label) for a in attributes}}
    dimensions = {f"dimension{at}": sql for at, sql in enumerate(labels.values())}
    cents = f"IF(Churn, 0, {ledger.price_column or 0})"
    rows = select(customers, {**dimensions, "members": "1L", "cents": cents})
    cells = _summed(rows, [*dimensions])
    # Each bit of `mask` turns one dimension into "all". Three dimensions are rolled up at a time,
    # so that a cell is never multiplied by more than eight.
    masks: list[str] = []
    for first in range(0, len(dimensions), 3):
        some = [*dimensions][first : first + 3]
        masked = cells.selectExpr("*", f"explode({array(range(2 ** len(some)))}) AS mask")
        rolled = {name: where(f"(mask & {1 << at}) = 0", name) for at, name in enumerate(some)}
        # The masks are keys too. Without them ("Yes", null) and (null, "Yes") hash alike, which
        # makes the sums ten times slower.
        masks.append(f"mask{first}")
        others = [name for name in cells.columns if name not in some]
        rows = select(masked, {**rolled, masks[-1]: "mask"}, keep=others)
        cells = _summed(rows, [*dimensions, *masks])
    columns = {**dict(zip(labels, dimensions, strict=True)), "count": "members"}
    return under_names(cells, columns | ({"mrr": money("cents")} if ledger.price_column else {}))


def _summed(rows: DataFrame, dimensions: Sequence[str]) -> DataFrame:
    """Returns `members`, the number of customers, and their `cents`, summed by the dimensions."""
    return aggregate(rows, dimensions, {"members": "sum(members)", "cents": "sum(cents)"})
