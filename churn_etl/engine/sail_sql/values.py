"""`Value`, the unit of the translation: a piece of SQL for Sail, with its type on Spark.

Where Sail could answer differently, the whole run is handed to Spark. `left_to_spark` does that
while translating, and `stop_sql` while the query runs.
"""

from typing import NamedTuple

from pyspark.sql import types as T

from churn_etl.engine.sail_sql.times import in_utc
from churn_etl.errors import Unsupported

TEXT, BOOLEAN, VOID = T.StringType(), T.BooleanType(), T.NullType()
INT, LONG, DOUBLE = T.IntegerType(), T.LongType(), T.DoubleType()
DATE, TIMESTAMP = T.DateType(), T.TimestampType()


class Value(NamedTuple):
    """A translated expression: its SQL for Sail, and the type that Spark would give it."""

    # SQL that can be used as an operand without brackets around it.
    sql: str
    type: T.DataType
    # What the user wrote, if that was a text or a whole number.
    literal: str | int | None = None


def left_to_spark(what: str) -> Unsupported:
    """Returns the error to raise for SQL that has no translation.

    `what` ends the sentence "Sail could answer differently from Spark for ...".
    """
    return Unsupported(f"Sail could answer differently from Spark for {what}")


def stop_sql(what: str) -> str:
    """Returns SQL that fails the query, for a cell on which Sail could differ from Spark.

    `--engine auto` then starts again on Spark.
    """
    return f"raise_error({sail_literal(f'Only Spark can be relied on for {what}')})"


def may_stop(value: Value) -> bool:
    """Returns whether the value's SQL can fail the query, as that of `stop_sql` does.

    Sail must then not compute it for any row that Spark would skip.
    """
    return "raise_error(" in value.sql


def sail_literal(text: str) -> str:
    """Returns Sail's literal for a text."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def text_literal(text: str) -> Value:
    """Returns the value of a text literal."""
    return Value(sail_literal(text), TEXT, text)


def literal_text(value: Value, what: str) -> str:
    """Returns the text of an argument that must be a literal, or hands the run to Spark.

    `what` names the argument in the message, as in "a time zone".
    """
    if not isinstance(value.literal, str):
        raise left_to_spark(f"{what} that is not a text in quotes")
    return value.literal


def typed(sql: str, spark_type: T.DataType) -> Value:
    """Returns the SQL wrapped in a CAST, so that Sail gives it exactly this type.

    The cast only states the type, and must not change the value. `casts.cast` converts values.
    """
    return Value(f"CAST({sql} AS {spark_type.simpleString()})", spark_type)


def with_utc_tag(sql: str, spark_type: T.DataType) -> Value:
    """Returns a `Value` for SQL that reads a column, or calls one of Sail's own functions.

    Sail tags each timestamp with a time zone, and reads its date and hour in that zone. Such SQL
    may give any tag, so a timestamp is tagged with UTC here, as times.py expects. The instant does
    not change. SQL of any other type is kept as it is.
    """
    return Value(in_utc(sql) if spark_type == TIMESTAMP else sql, spark_type)
