"""Reads a database through Spark's JDBC reader, and explains its failures.

Most of the work is about time zones. A column holds either *instants* (PostgreSQL's timestamptz,
MySQL's TIMESTAMP) or *local times* without a zone (timestamp, DATETIME). Drivers and Spark versions
confuse the two, which would move rows to another day.

Throughout, `given` has the options as the user wrote them, and `settings` has those options with
lower-case names, plus our defaults.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from churn_etl.engine.failures import root_cause
from churn_etl.engine.jdbc import type_names
from churn_etl.errors import ChurnError
from churn_etl.sources.formats.format_jars import POSTGRESQL
from churn_etl.sql import backticked

# Without these, PostgreSQL's driver holds a whole table in memory, and a timestamp without a zone
# is taken to be in the JVM's.
_DEFAULTS = {"fetchsize": "10000", "prefertimestampntz": "true"}
# Without these, MySQL's driver ignores `fetchsize`, and fails on 0000-00-00.
_MYSQL_DEFAULTS = {"useCursorFetch": "true", "zeroDateTimeBehavior": "convertToNull"}
# The options that describe the user's table, and so must not go with another query.
_ABOUT_THE_TABLE = ("dbtable", "customschema", "partitioncolumn", "lowerbound", "upperbound")


def is_postgresql(options: Mapping[str, str]) -> bool:
    """Returns whether the options hold a PostgreSQL url."""
    return any(value.startswith("jdbc:postgresql:") for value in options.values())


def database_rows(spark: SparkSession, options: Mapping[str, str]) -> DataFrame:
    """Returns the table or query that the JDBC options name, with its times read correctly."""
    settings = _DEFAULTS | {name.lower(): value for name, value in options.items()}
    if is_postgresql(options):
        return _postgresql_rows(spark, settings, options)
    if settings.get("url", "").startswith(("jdbc:mysql:", "jdbc:mariadb:")):
        return _mysql_rows(spark, settings, options)
    return _with_local_times(spark, settings, options)


def _with_local_times(
    spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str]
) -> DataFrame:
    """Returns the rows, with each local time as the database shows it.

    A driver takes a local time to be in the JVM's zone. Spark undoes that only for PostgreSQL, so
    for other databases it is undone here.
    """
    frame = _load(spark, settings, given)
    if not (clocks := _without_zone(frame)):
        return frame
    zones = "current_timezone(), reflect('java.time.ZoneId', 'systemDefault')"
    local = {
        n: F.expr(f"convert_timezone({zones}, CAST({backticked(n)} AS TIMESTAMP_NTZ))")
        for n in clocks
    }
    return _load(spark, _as_instants(settings, clocks), given).withColumns(local)


def _without_zone(frame: DataFrame) -> list[str]:
    """Returns the names of the columns that Spark takes for local times."""
    return [name for name, kind in frame.dtypes if kind == "timestamp_ntz"]


def _as_instants(settings: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    """Returns settings that make Spark read the named columns as instants."""
    typed = (f"{backticked(name)} TIMESTAMP" for name in names)
    schema = ", ".join(filter(None, [*typed, settings.get("customschema")]))
    return {**settings, "customschema": schema}


def _postgresql_rows(
    spark: SparkSession, settings: dict[str, str], given: Mapping[str, str]
) -> DataFrame:
    """Returns the rows from PostgreSQL, with every timestamptz column as an instant."""
    # Java does not find a driver by itself in a jar that Spark added.
    settings.setdefault("driver", "org.postgresql.Driver")
    frame = _load(spark, settings, given)
    if instants := _postgresql_instants(spark, settings, given, _without_zone(frame)):
        return _load(spark, _as_instants(settings, instants), given)
    return frame


def _mysql_rows(
    spark: SparkSession, settings: dict[str, str], given: Mapping[str, str]
) -> DataFrame:
    """Returns the rows from MySQL or MariaDB. TIMESTAMP is an instant, DATETIME a local time."""
    url = settings["url"]
    if url.startswith("jdbc:mariadb:"):
        # Spark knows only MySQL's scheme. With any other, it reads each column's name as its value.
        url = url.replace("mariadb", "mysql", 1) + ("&" if "?" in url else "?")
        settings["url"] = f"{url}permitMysqlScheme"
        settings.setdefault("driver", "org.mariadb.jdbc.Driver")
    settings.setdefault("driver", "com.mysql.cj.jdbc.Driver")
    for name, value in _MYSQL_DEFAULTS.items():
        if name.lower() not in settings and name not in url:
            settings[name] = value
    frame = _load(spark, settings, given)
    if not (instants := _mysql_instants(spark, settings, given, frame)):
        return _with_local_times(spark, settings, given)
    # The server sends a TIMESTAMP in its session's zone, which the driver takes for the JVM's.
    # Seconds since 1970 have no zone, so ask for those.
    seconds = {name: f"_seconds{at}" for at, name in enumerate(instants)}
    added = (
        f"NULLIF(UNIX_TIMESTAMP({backticked(name)}), 0) AS {new}" for name, new in seconds.items()
    )
    table = (
        f"(SELECT whole.*, {', '.join(added)} FROM ({_source_query(settings)}) AS whole) AS timed"
    )
    settings.pop("query", None)
    timed = _with_local_times(spark, {**settings, "dbtable": table}, given)
    exact = {name: F.timestamp_seconds(new) for name, new in seconds.items()}
    return timed.withColumns(exact).drop(*seconds.values())


def _mysql_instants(
    spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str], frame: DataFrame
) -> list[str]:
    """Returns the names of the columns of `frame` that are TIMESTAMP in MySQL.

    Spark 3 gives DATETIME columns the same type, so there the database is asked. Spark Connect 3
    cannot ask it, and this raises.
    """
    times = [name for name, kind in frame.dtypes if kind.startswith("timestamp")]
    if not (times and spark.version.startswith("3.")):
        return [name for name, kind in frame.dtypes if kind == "timestamp"]
    no_rows = f"SELECT * FROM ({_source_query(settings)}) AS whole LIMIT 0"
    if (types := type_names(spark, _in_users_case(settings, given), no_rows)) is None:
        raise ChurnError(
            f"Spark Connect 3 cannot tell whether {times[0]} is an instant or a local time.\n"
            "Select a TIMESTAMP as UNIX_TIMESTAMP(it), and a DATETIME as CAST(it AS CHAR)."
        )
    return [name for name, kind in zip(frame.columns, types, strict=True) if kind == "TIMESTAMP"]


def _source_query(settings: Mapping[str, str]) -> str:
    """Returns the user's query, or a query for all of the user's table."""
    return settings.get("query") or f"SELECT * FROM {settings['dbtable']}"


def _load(spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str]) -> DataFrame:
    """Returns the rows as Spark reads them over JDBC, with no correction of their times."""
    return spark.read.format("jdbc").options(**_in_users_case(settings, given)).load()


def _in_users_case(settings: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings with each name spelled as the user gave it.

    Spark ignores the case of an option's name, but a driver may not.
    """
    spelled = {name.lower(): name for name in given}
    return {spelled.get(name, name): value for name, value in settings.items()}


def _postgresql_instants(
    spark: SparkSession, settings: Mapping[str, str], given: Mapping[str, str], names: Sequence[str]
) -> list[str]:
    """Returns which of the named columns are timestamptz, by asking the database.

    Spark 3 mistakes such a column for a local time.
    """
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
    """Turns any failure to read from a database into a ChurnError with a remedy."""
    try:
        yield
    except ChurnError:
        raise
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
