"""Builds summary.json, which describes the wide table's columns, in the lab's own format.

`count_columns` runs the one query, and `summary` arranges its result. The part called "encoding"
lists each category's labels, and is written as encodings.json too.

"The lab" is Google's Telco example for Dataproc, and its **wide table** has one row for each
customer. A customer's `charges` counts their charges, and `spend` sums them in cents. `Churn` says
whether they have left, and `last_termination` when.
"""

import json
import math
import struct
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql.types import FloatType, StructType

from churn_etl.lab.categories import Categories
from churn_etl.lab.schema import WIDE_BOOLEANS, WIDE_CATEGORIES, WIDE_NUMBERS
from churn_etl.months import first_day
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, month_number, where

QUANTILES = ("0.0", "0.01", "0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95", "0.99", "1.0")
LEAVING_MONTH = "leaving_month"

# SQL over a customer's row, by the name that the summary uses. `_NUMBERS` get quantiles, and
# `_GROUPS` get a count of each value.
_NUMBERS = {"tenure": "charges", "MonthlyCharges": "MonthlyCharges", "TotalCharges": "spend"}
_GROUPS = {
    **{name: name for name in (*WIDE_CATEGORIES, *WIDE_BOOLEANS)},
    LEAVING_MONTH: where("Churn", month_number("last_termination")),
}


class ValueCount(NamedTuple):
    """The customers who have one value of a column, and the cents that they have paid in all."""

    customers: int
    spend: int


@dataclass(frozen=True)
class ColumnCounts:
    """How the customers are spread over each column's values.

    A value is an index for a category, 0 or 1 for a boolean, and cents for an amount.
    """

    customers: int
    by_value: dict[str, dict[int, ValueCount]]
    quantiles: dict[str, dict[str, int]]


def count_columns(customers: DataFrame, count: int) -> ColumnCounts:
    """Returns the counts of each category's values, and each number's exact quantiles.

    It runs one query. `count` must be the number of rows in `customers`, because the quantiles'
    ranks are worked out from it. The result also counts the values of the booleans and, under
    `LEAVING_MONTH`, the customers who left in each month.
    """
    columns = {**_NUMBERS, **_GROUPS}
    values = ", ".join(f"CAST({sql} AS BIGINT)" for sql in columns.values())
    entries = customers.selectExpr("spend", f"posexplode(array({values})) AS (at, value)")
    measures = {"customers": "count(1)", "spend": "sum(spend)"}
    counted = aggregate(entries.where("value IS NOT NULL"), ["at", "value"], measures)
    rank = "sum(customers) OVER (PARTITION BY at ORDER BY value ROWS UNBOUNDED PRECEDING)"
    ranks = {quantile: max(math.ceil(Fraction(quantile) * count), 1) for quantile in QUANTILES}
    # Of a number's many values, only those at a quantile come to the driver.
    holds_rank = " OR ".join(f"(rank >= {r} AND rank - customers < {r})" for r in ranks.values())
    wanted = extend(counted, {"rank": rank}).where(f"at >= {len(_NUMBERS)} OR {holds_rank}")

    by_value: dict[str, dict[int, ValueCount]] = defaultdict(dict)
    quantiles: dict[str, dict[str, int]] = {name: {} for name in _NUMBERS}
    for row in sorted(wanted.collect()):
        name = list(columns)[row["at"]]
        if name in _NUMBERS:
            for quantile, position in ranks.items():
                if position <= row["rank"]:
                    quantiles[name].setdefault(quantile, row["value"])
        else:
            by_value[name][row["value"]] = ValueCount(*(row[field] for field in ValueCount._fields))
    return ColumnCounts(count, by_value, quantiles)


def _encodings(counts: ColumnCounts, categories: Categories) -> dict[str, Any]:
    """Returns which columns are categories, numbers or ids, with the labels that customers have."""
    return {
        "categorical": {
            name: sorted(map(categories.labels(name).__getitem__, counts.by_value[name]))
            for name in WIDE_CATEGORIES
        },
        "numeric": [*WIDE_NUMBERS, *WIDE_BOOLEANS],
        "unique": [ID],
    }


def summary(counts: ColumnCounts, categories: Categories, wide: StructType) -> dict[str, Any]:
    """Returns the content of summary.json. `wide` is the wide table's schema."""

    def as_in_wide(name: str, value: int) -> float:
        """Returns a quantile as the wide table holds it, which may be as a 32-bit float."""
        if name == "tenure":
            return float(value)
        if isinstance(wide[name].dataType, FloatType):
            return float(struct.unpack("f", struct.pack("f", value / 100))[0])
        return value / 100

    def share_true(name: str) -> float:
        true = counts.by_value[name].get(1)
        return (true.customers if true else 0) / counts.customers

    fields = [
        {"name": field.name, "type": field.dataType.jsonValue(), "nullable": True, "metadata": {}}
        for field in wide
    ]
    return {
        "schema": {"type": "struct", "fields": fields},
        "ecdfs": {
            name: {quantile: as_in_wide(name, value) for quantile, value in values.items()}
            for name, values in counts.quantiles.items()
        },
        "true_percentage": {name: share_true(name) for name in WIDE_BOOLEANS},
        "encoding": _encodings(counts, categories),
        "distinct_customers": counts.customers,
        "losses_by_month": _losses_by_month(counts),
    }


def _losses_by_month(counts: ColumnCounts) -> str:
    """Returns, as JSON text, what the customers who left in each month had paid in all.

    The format is that of a pandas frame: each column maps row numbers to values.
    """
    losses = sorted(counts.by_value[LEAVING_MONTH].items())
    columns = {
        "month": [f"{first_day(month):%Y-%m}" for month, _ in losses],
        "sum(value)": [str(Decimal(leavers.spend).scaleb(-2)) for _, leavers in losses],
    }
    numbered = {name: dict(enumerate(values)) for name, values in columns.items()}
    return json.dumps(numbered, separators=(",", ":"))
