"""Turns rows on the driver into a DataFrame.

`createDataFrame` would start Python workers for this. So the rows travel to Spark as one JSON
literal, which it parses, and to Sail as an Arrow table.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, get_args, get_type_hints

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from churn_etl.engine.choosing import engine_of
from churn_etl.sql import EPOCH, literal, money, numbers_from_one, select

# The values of each column, under the names c0, c1 and so on.
_Cells = Mapping[str, Sequence[Any]]

# How a value of each Python type travels to the engine: the function that encodes it, the Spark
# type of the encoded value, and the SQL that decodes the column {}. An amount travels as whole
# cents, and a date as the days since 1970.
_CARRIERS: dict[type, tuple[Any, str, str]] = {
    bool: (bool, "boolean", "{}"),
    int: (int, "bigint", "{}"),
    float: (float, "double", "{}"),
    str: (str, "string", "{}"),
    Decimal: (lambda amount: int(amount.scaleb(2)), "bigint", money("{}")),
    date: (lambda day: (day - EPOCH).days, "int", f"date_add({literal(EPOCH)}, {{}})"),
}


def frame_of(spark: SparkSession, record: type, rows: Sequence[tuple[Any, ...]]) -> DataFrame:
    """Returns the rows as a DataFrame. The NamedTuple class `record` gives the columns.

    Each field must be annotated with a key of `_CARRIERS`, alone or as in `int | None`. A Decimal
    is taken for an amount of money: it becomes a decimal(18,2), and any further digits are cut off.
    """
    carriers = {
        name: _CARRIERS[(get_args(hint) or [hint])[0]]
        for name, hint in get_type_hints(record).items()
    }
    cells = {
        f"c{at}": [None if row[at] is None else encode(row[at]) for row in rows]
        for at, (encode, _, _) in enumerate(carriers.values())
    }
    types = {f"c{at}": carrier[1] for at, carrier in enumerate(carriers.values())}
    send = _as_arrow if engine_of(spark).reads_in_process else _as_json
    columns = {
        name: carrier[2].format(f"c{at}") for at, (name, carrier) in enumerate(carriers.items())
    }
    return select(send(spark, cells, types), columns)


def _as_json(spark: SparkSession, cells: _Cells, types: Mapping[str, str]) -> DataFrame:
    """Returns the cells as a DataFrame, by sending them to Spark as one JSON array of objects.

    `types` has each column's Spark type. The array is exploded from a frame of one row.
    """
    items = [
        {name: value for name, value in zip(cells, row, strict=True) if value is not None}
        for row in zip(*cells.values(), strict=True)
    ]
    fields = ", ".join(f"{name}: {kind}" for name, kind in types.items())
    parsed = F.from_json(
        F.lit(json.dumps(items, separators=(",", ":"))), f"array<struct<{fields}>>"
    )
    return numbers_from_one(spark, 1).select(F.explode(parsed).alias("item")).select("item.*")


def _as_arrow(spark: SparkSession, cells: _Cells, types: Mapping[str, str]) -> DataFrame:
    """Returns the cells as a DataFrame, by way of Arrow. `types` has each column's Spark type."""
    import pyarrow as pa

    named = {"bigint": "int64", "int": "int32"}
    schema = pa.schema({name: named.get(kind, kind) for name, kind in types.items()})
    return engine_of(spark).from_arrow(schema, [pa.table(cells, schema)])
