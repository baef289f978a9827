"""Writes a table to the staging folder, where it waits to be published, and counts its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from churn_etl.engine.session import Session
from churn_etl.sources.formats.folders import data_files
from churn_etl.sql import backticked

_TIMESTAMP_FORMAT = "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX"
_WRITE_OPTIONS = {
    "csv": {
        "header": "true",
        "escape": '"',
        "ignoreLeadingWhiteSpace": "false",
        "ignoreTrailingWhiteSpace": "false",
        "timestampFormat": _TIMESTAMP_FORMAT,
    },
    "json": {"ignoreNullFields": "false", "timestampFormat": _TIMESTAMP_FORMAT},
}
READ_BACK_OPTIONS = {"csv": {"header": "true", "escape": '"', "multiLine": "true"}}

# Text that a spreadsheet would run as a formula when it opens a CSV file.
_FORMULA_START = r"\A\s*[=+\-@]|\A[\t\r]"
# A negative number is safe: a spreadsheet shows -3.50 as it is. A leading plus is not, since the
# phone number +15550100 would lose its sign.
_NEGATIVE_NUMBER = r"\A *-(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?\s*\z"


@dataclass(frozen=True)
class StagedTable:
    """A table in the staging folder. `kind` is the format in which it will be published."""

    path: str
    kind: str
    # The frame that was written.
    source: DataFrame
    partition_by: Sequence[str]
    rows: int

    @property
    def schema(self) -> StructType:
        """The table's columns. This is not stored, as Sail plans the query again to give it."""
        return self.source.schema

    def read(self, session: Session) -> DataFrame:
        """Returns the staged rows. `kind` must be parquet or delta, which is staged as Parquet."""
        # Spark makes every column of a file nullable. Sail does not, and would write NOT NULL.
        nullable = StructType([StructField(field.name, field.dataType) for field in self.schema])
        reader = session.spark.read.schema(nullable)
        return reader.parquet(session.storage.for_reader(self.path))


def defused(text: Column) -> Column:
    """Puts an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""
    is_formula = text.rlike(_FORMULA_START) & ~text.rlike(_NEGATIVE_NUMBER)
    return F.when(is_formula, F.concat(F.lit("'"), text)).otherwise(text)


def _without_formulas(frame: DataFrame) -> DataFrame:
    """Returns the frame with an apostrophe before each text or header that looks like a formula."""

    def column(field: StructField) -> Column:
        value = F.col(backticked(field.name))
        header = f"'{field.name}" if re.search(_FORMULA_START, field.name) else field.name
        return (defused(value) if isinstance(field.dataType, StringType) else value).alias(header)

    return frame.select(*map(column, frame.schema))


def write_table(
    session: Session,
    frame: DataFrame,
    path: str,
    kind: str,
    partition_by: Sequence[str] = (),
    most_files: int = 0,
) -> StagedTable:
    """Writes the table at `path`, and returns it with the number of rows that were written.

    A Delta table is written as Parquet without partitions, and becomes a Delta commit only when it
    is published. In CSV, text that looks like a formula gets an apostrophe before it. `most_files`
    limits the number of files, and 0 leaves it to the engine.
    """
    storage = session.storage
    format, folders = ("parquet", ()) if kind == "delta" else (kind, partition_by)
    options = _WRITE_OPTIONS.get(format, {})
    frame = _without_formulas(frame) if kind == "csv" else frame
    rows = session.write(frame, path, format, options, partition_by=folders, most_files=most_files)
    if format == "parquet":
        rows = sum(storage.parquet_rows(file.path) for file in data_files(storage, path))
    elif rows is None:
        reader = session.spark.read.format(format).schema(frame.drop(*folders).schema)
        reader = reader.options(recursiveFileLookup="true", **READ_BACK_OPTIONS.get(format, {}))
        rows = reader.load(storage.for_reader(path)).count()
    return StagedTable(path, kind, frame, partition_by, rows)
