"""Columns that bear the user's own names."""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from churn_etl.sql import select


def under_names(frame: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    """As `sql.select`, but the names never pass through a parser."""
    numbered = {f"column_{at}": sql for at, sql in enumerate(columns.values())}
    return select(frame, numbered).toDF(*columns)
