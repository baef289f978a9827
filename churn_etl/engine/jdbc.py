"""Asks a database for its own names of column types, through the JDBC driver in Spark's JVM.

Spark 3 gives MySQL's TIMESTAMP, an instant, and its DATETIME, a local time, the same Spark type.
Only the database's names tell them apart.
"""

from collections.abc import Mapping
from typing import Any, cast

from pyspark.sql import SparkSession


def type_names(spark: SparkSession, options: Mapping[str, str], query: str) -> list[str] | None:
    """Returns the database's type for each column of a query, such as ["INT", "DATETIME"].

    `options` are those of Spark's JDBC reader, such as `url` and `user`. `query` is in the
    database's own SQL. It is really run, so the caller should end it with LIMIT 0. Returns None on
    Spark Connect and Sail, where this process has no JVM.
    """
    # A Spark Connect session is of another class.
    if type(spark) is not SparkSession:
        return None
    jvm = cast(Any, spark._jvm)
    sql = jvm.org.apache.spark.sql
    given = sql.execution.datasources.jdbc.JDBCOptions(jvm.PythonUtils.toScalaMap(dict(options)))
    # The argument is the number of a partition, and -1 stands for the driver.
    connection = sql.jdbc.JdbcDialects.get(given.url()).createConnectionFactory(given).apply(-1)
    try:
        columns = connection.createStatement().executeQuery(query).getMetaData()
        return [columns.getColumnTypeName(at + 1) for at in range(columns.getColumnCount())]
    finally:
        connection.close()
