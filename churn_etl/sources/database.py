"""What Spark's JDBC reader needs to be told, and what its failures mean."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.failures import root_cause
from churn_etl.errors import ChurnError
from churn_etl.sources.libraries import POSTGRESQL
from churn_etl.sources.parts import quoted

# Without these, PostgreSQL's driver holds a whole table in memory, and a timestamp without a zone
# is taken to be in the JVM's.
_DEFAULTS = {"fetchsize": "10000", "prefertimestampntz": "true"}
_ABOUT_THE_TABLE = ("dbtable", "customschema", "partitioncolumn", "lowerbound", "upperbound")


def is_postgresql(options: Mapping[str, str]) -> bool:
    return any(value.startswith("jdbc:postgresql:") for value in options.values())


def database_rows(spark: SparkSession, options: Mapping[str, str]) -> DataFrame:
    settings = _DEFAULTS | {name.lower(): value for name, value in options.items()}
    if not is_postgresql(options):
        return _load(spark, settings, options)
    # Java does not find a driver by itself in a jar that Spark added.
    settings.setdefault("driver", "org.postgresql.Driver")
    frame = _load(spark, settings, options)
    without_zone = [name for name, kind in frame.dtypes if kind == "timestamp_ntz"]
    if instants := _instants(spark, settings, options, without_zone):
        typed = (f"{quoted(name)} TIMESTAMP" for name in instants)
        schema = ", ".join(filter(None, [*typed, settings.get("customschema")]))
        return _load(spark, {**settings, "customschema": schema}, options)
    return frame


def _load(spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str]) -> DataFrame:
    # Spark's own options take any case, but a driver's need the user's.
    spelled = {name.lower(): name for name in given}
    named = {spelled.get(name, name): value for name, value in settings.items()}
    return spark.read.format("jdbc").options(**named).load()


def _instants(
    spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str], names: Sequence[str]
) -> list[str]:
    """Those that do have a zone: Spark 3 takes PostgreSQL's timestamptz for a clock's reading."""
    if not names:
        return []
    source = settings.get("dbtable") or f"({settings['query']}) AS source"
    columns = ('"' + name.replace('"', '""') + '"' for name in names)
    tests = ", ".join(
        f"pg_typeof((SELECT {column} FROM {source} LIMIT 0)) = 'timestamptz'::regtype AS {column}"
        for column in columns
    )
    login = {name: value for name, value in settings.items() if name not in _ABOUT_THE_TABLE}
    (answer,) = _load(spark, {**login, "query": f"SELECT {tests}"}, given).collect()
    return [name for name, has_zone in zip(names, answer, strict=True) if has_zone]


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
