"""Writes a table to the staging folder, where it waits to be published, and reads one back."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.engine.storage import Entry
from churn_etl.publishing.formulas import GOT_APOSTROPHE, NEEDS_APOSTROPHE, NEGATIVE_NUMBER
from churn_etl.schema import ID, Table
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.formats.dialect import read_head
from churn_etl.sources.formats.folders import data_files
from churn_etl.sources.formats.table_formats import LoadedTable
from churn_etl.sources.reading import conform_table, open_loaded, open_path
from churn_etl.sources.request import Request
from churn_etl.sql import backticked, matches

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
_READ_OPTIONS = {"csv": {"header": "true", "escape": '"', "multiLine": "true"}}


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


def _without_formulas(frame: DataFrame) -> DataFrame:
    """Returns the frame with an apostrophe before each text or header that looks like a formula."""

    def column(field: StructField) -> Column:
        value = F.col(backticked(field.name))
        if isinstance(field.dataType, StringType):
            is_formula = value.rlike(NEEDS_APOSTROPHE) & ~value.rlike(NEGATIVE_NUMBER)
            value = F.when(is_formula, F.concat(F.lit("'"), value)).otherwise(value)
        header = f"'{field.name}" if re.search(NEEDS_APOSTROPHE, field.name) else field.name
        return value.alias(header)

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
        reader = reader.options(recursiveFileLookup="true", **_READ_OPTIONS.get(format, {}))
        rows = reader.load(storage.for_reader(path)).count()
    return StagedTable(path, kind, frame, partition_by, rows)


def written_columns(session: Session, file: Entry, kind: str) -> StructType:
    """Returns the columns of one file that `write_table` wrote. In CSV, they are all text."""
    if kind != "csv":
        return session.spark.read.format(kind).load(session.storage.for_reader(file.path)).schema
    # Spark cannot find a header with `multiLine` if the path has a [ or a *.
    lines = io.StringIO(read_head(session.storage, file, "utf-8").text, newline="")
    return StructType([StructField(name, StringType()) for name in next(csv.reader(lines), [])])


def read_back(
    session: Session, table: Table, path: str, kind: str, version: int | None = None
) -> DataFrame:
    """Returns the `table`'s columns from what `write_table` wrote, with the ids exactly as given.

    The reader of users' CSV would guess at the dialect, and trim the ids. `version` is that of a
    Delta table. This changes the session's number of shuffle partitions.
    """
    options = {} if version is None else {"versionasof": str(version)}
    spelling = Spelling(decimal_mark="point", encoding="utf-8")
    request = Request(session, ColumnFinder(table), spelling, options)
    if kind == "csv" and (files := [f for f in data_files(session.storage, path) if f.size]):
        reader = session.spark.read.schema(written_columns(session, files[0], kind))
        paths = [session.storage.for_reader(file.path) for file in files]
        cells = reader.options(**_READ_OPTIONS[kind]).csv(paths)
        size = sum(file.size for file in files)
        opened = open_loaded(request, LoadedTable(cells, None, size, kind), path)
    else:
        opened = open_path(request, path, kind)
    # The ids of a typed part keep any tabs and invisible spaces at their ends.
    parts = [replace(part, is_typed=True) for part in opened.parts]
    rows = conform_table(request, replace(opened, parts=parts)).rows
    unescaped = F.expr(f"IF({matches(ID, GOT_APOSTROPHE)}, substr({ID}, 2), {ID})")
    return rows.withColumn(ID, unescaped) if kind == "csv" else rows
