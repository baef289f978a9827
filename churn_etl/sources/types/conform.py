"""Converts the columns of any input to standard types, so that later steps see no difference.

Each column of a table declares its `Content`, which decides what it is *conformed* to:

- KEY (an id): trimmed text.
- NUMBER (such as an amount): a bigint that counts hundredths, so 12.50 is 1250.
- MEASURE: a double.
- DATE: the day in the business's time zone.
- ATTRIBUTE: a bigint, a double or trimmed text.
- Anything else: text.

A missing or unreadable value becomes null. The column `original(name)` keeps the text that the file
had, and is computed only when a rejected row must show it.

A *part* is a group of a table's files that are read the same way. An *attribute* is a column that
the user lists to describe a row, such as a plan or a number of seats.
"""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame

from churn_etl.schema import Content
from churn_etl.sources.parts import MALFORMED, Part
from churn_etl.sources.request import Request
from churn_etl.sources.types import dates, keys, labels, numbers
from churn_etl.sources.types.infer_types import TypedSql
from churn_etl.sql import select

NUMERIC = re.compile(r"\w*int|float|double|decimal.*")

# Parsing SQL of this many characters or more is too costly to repeat in every filter.
_LONG_SQL = 600


def original(name: str) -> str:
    """Returns the name of the column that keeps this column's text as the file had it."""
    return f"original_{name}"


def instant(name: str) -> str:
    """Returns the name of the column that has this date column's time, in seconds since 1970.

    It puts rows of the same day in order.
    """
    return f"{name}_instant"


def as_text(name: str, spark_type: str) -> str:
    """Returns SQL for the column as text. A float's NaN becomes null."""
    value = f"nanvl({name}, NULL)" if spark_type in ("float", "double") else name
    return f"CAST({value} AS STRING)"


def conform(
    part: Part,
    request: Request,
    converted: Mapping[str, TypedSql],
    instants: Sequence[str],
) -> DataFrame:
    """Returns the part's rows with standard types, the original texts, and the MALFORMED flag.

    MALFORMED is true for a row that does not fit its file's header or syntax. `converted` has SQL
    that parses a column, for each label and attribute, and for each date or number that needs
    parsing. The date columns in `instants` also get an `instant` column.
    """
    types = dict(part.rows.dtypes)
    # Two selects: `values` parses each column, and `results` standardises the parsed value.
    values, originals, results = {}, {}, {}
    for name, content in request.table.columns.items():
        value, spark_type, _ = converted.get(name) or TypedSql(name, types[name])
        originals[original(name)] = f"CAST({name} AS STRING)"
        if content is Content.KEY:
            if spark_type == "binary":
                value = originals[original(name)] = keys.from_binary(name)
            elif spark_type == "string" and not part.is_typed:
                # Text may have been pasted from a page, with spaces that do not show.
                value = labels.trimmed(name)
            results[name] = keys.from_typed(name, spark_type)
        elif content is Content.DATE:
            # A time that was stored without a zone is read in the zone that the table was written
            # in.
            if name in part.wall_clock or spark_type == "timestamp_ntz":
                zone = request.clock_zone(request.finder.called(name))
                value = dates.as_instant(name, spark_type, zone)
            if spark_type.startswith("timestamp"):
                results[name], seconds = dates.day_in(request.zone, name), f"CAST({name} AS BIGINT)"
            else:
                value = value if spark_type == "date" else "CAST(NULL AS DATE)"
                results[name], seconds = name, dates.midnight(name)
            if name in instants:
                results[instant(name)] = seconds
        elif content is Content.NUMBER:
            is_number = NUMERIC.fullmatch(spark_type)
            results[name] = (
                numbers.hundredths(name, spark_type) if is_number else "CAST(NULL AS BIGINT)"
            )
        elif content is Content.MEASURE:
            results[name] = as_measure(name, spark_type)
        elif content in (Content.ATTRIBUTE, Content.LABEL):
            results[name] = name
        elif content is Content.NAME:
            results[name] = labels.free_text(as_text(name, spark_type))
        else:
            results[name] = as_text(name, spark_type)
        values[name] = value
    originals[MALFORMED] = MALFORMED if MALFORMED in types else "false"
    rows = select(select(part.rows, values | originals), results, keep=originals)
    if all(len(sql) < _LONG_SQL for sql in values.values()):
        return rows
    # Spark copies a column's SQL into each filter that it pushes down. It pushes none below a
    # generator such as `inline`, so this keeps the long parsing from being repeated.
    return rows.selectExpr(*originals, f"inline(array(struct({', '.join(results)})))")


def as_measure(name: str, spark_type: str) -> str:
    """Returns SQL for a number or a boolean as a finite double. Any other type gives null."""
    if NUMERIC.fullmatch(spark_type) or spark_type == "boolean":
        return numbers.as_double(f"CAST({name} AS STRING)" if spark_type == "float" else name)
    return "CAST(NULL AS DOUBLE)"
