"""Runs the user's SQL, and turns the engine's failures into errors that the user can act on."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from churn_etl.errors import ChurnError
from churn_etl.sql import backticked, literal

SQL_REMEDY = "Write it in Spark SQL: text in 'single quotes', and an odd name in `backticks`."

_MOST_CHARACTERS = 400
# These tags surround a message of ours, so that we can find it in the engine's own error.
_OPEN, _CLOSE = "<churn-etl>", "</churn-etl>"
# The exceptions by which an engine rejects SQL.
_REFUSALS = (
    *("AnalysisException", "ParseException"),
    # Sail's, for syntax and for types that it cannot mix.
    *("IllegalArgumentException", "UnsupportedOperationException"),
)


def run(spark: SparkSession, query: str, tables: Mapping[str, DataFrame]) -> DataFrame:
    """Returns the result of a query that may read `tables` by their names.

    The names are defined in a WITH clause, so they hold for this query alone. The query runs as a
    subquery, so it cannot be a statement that changes data.
    """

    def over(views: Iterable[str], escape: bool = False) -> str:
        """Returns the whole SQL: a WITH clause that names each table's view, and then the query.

        With `escape`, braces in the query and in the names are doubled, because `spark.sql` treats
        its text as a format string when it is given DataFrames.
        """

        def own(text: str) -> str:
            """Returns the user's text, with its braces doubled if `escape` is set."""
            return re.sub("[{}]", r"\g<0>\g<0>", text) if escape else text

        pairs = zip(tables, views, strict=True)
        given = ", ".join(
            f"{own(backticked(name))} AS (SELECT * FROM {view})" for name, view in pairs
        )
        body = own(query.strip().rstrip(";"))
        return f"{'WITH ' * bool(given)}{given} SELECT * FROM ({body}\n) AS query"

    frames: dict[str, Any] = {f"t{at}": frame for at, frame in enumerate(tables.values())}
    try:
        return analysed(spark.sql(over([f"{{{name}}}" for name in frames], bool(frames)), **frames))
    except TypeError:
        # Spark Connect before 4.0 takes no DataFrames as arguments. It looks a view up again at
        # each use, so these views must stay, under unique names.
        views = [f"churn_etl_{uuid.uuid4().hex}" for _ in tables]
        for view, frame in zip(views, tables.values(), strict=True):
            frame.createTempView(view)
        return analysed(spark.sql(over(views)))


def analysed(frame: DataFrame) -> DataFrame:
    """Returns the frame after asking for its schema, which makes Spark Connect report mistakes."""
    _ = frame.schema
    return frame


def stop_with(*message: str) -> str:
    """Returns SQL that stops the run when it is evaluated. `message` is SQL for pieces of text."""
    return f"raise_error(concat({', '.join([literal(_OPEN), *message, literal(_CLOSE)])}))"


def can_stop(sql: str) -> bool:
    """Returns whether the SQL contains an expression from `stop_with`."""
    return literal(_OPEN) in sql


@contextmanager
def reporting_stops() -> Iterator[None]:
    """Turns the engine's failure at a `stop_with` into a ChurnError with that message."""
    try:
        yield
    except Exception as error:
        if found := re.search(f"{_OPEN}(.*?){_CLOSE}", str(error), re.DOTALL):
            # Without its cause, so that `--engine auto` does not try again on Spark.
            raise ChurnError(found[1]) from None
        raise


@contextmanager
def explaining(key: str, remedy: str = SQL_REMEDY) -> Iterator[None]:
    """Turns the engine's rejection of SQL, or of a name, into a short ChurnError.

    The message has `key`, the churn.toml key that holds the SQL, then the first line of the
    engine's error, and then `remedy`.
    """
    try:
        yield
    except Exception as error:
        if not type(error).__name__.endswith(_REFUSALS):
            raise
        line = str(error).strip().partition("\n")[0]
        complaint = re.sub(r"^\[[\w.]+\] | ?SQLSTATE.*|;? ?\(?line \d+,? pos \d+.*", "", line)
        raise ChurnError(f"{key}: {complaint[:_MOST_CHARACTERS]}\n{remedy}") from error
