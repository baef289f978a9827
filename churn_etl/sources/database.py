"""What Spark's JDBC reader needs to be told, and what its failures mean."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from churn_etl.engine.failures import root_cause
from churn_etl.errors import ChurnError
from churn_etl.sources.libraries import POSTGRESQL

# Without these, PostgreSQL's driver holds a whole table in memory, and a timestamp without a zone
# is taken to be in the JVM's.
_DEFAULTS = {"fetchsize": "10000", "preferTimestampNTZ": "true"}


def is_postgresql(options: Mapping[str, str]) -> bool:
    return any(value.startswith("jdbc:postgresql:") for value in options.values())


def default_options(options: Mapping[str, str]) -> dict[str, str]:
    # Java does not find a driver by itself in a jar that Spark added.
    return {**_DEFAULTS, **({"driver": "org.postgresql.Driver"} if is_postgresql(options) else {})}


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = root_cause(error)
        if "No suitable driver" in cause or "ClassNotFoundException" in cause:
            raise ChurnError(
                "Spark has no JDBC driver for this database's url.\nGive it one with --packages"
                f" (for churn-etl, in PYSPARK_SUBMIT_ARGS), such as {POSTGRESQL}, and name its"
                ' class in the options: driver = "org.postgresql.Driver".'
            ) from error
        if "ArithmeticException" in cause:
            raise ChurnError(
                f"The database has a value too large for Spark, such as an infinite date: {cause}"
                "\nRead it with a query that says, for example, NULLIF(ended, 'infinity') AS ended."
            ) from error
        raise ChurnError(
            f"Cannot read from the database: {cause}\n"
            "Check the url, user, password, and dbtable or query in the source's options."
        ) from error
