"""Reads some columns of a published table with pyarrow, for the commands that start no engine.

The commands are `explain` and `close`. A `PublishedTable` is an output of an earlier run: a folder
of files whose format, or `kind`, is "parquet", "delta", "orc", "json" or "csv". An Arrow object is
typed `Any`.
"""

import json
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_etl.audit.published_results import PublishedTable
from churn_etl.engine.arrow_files import ArrowFiles
from churn_etl.engine.failures import root_cause, unreadable_file
from churn_etl.engine.paths import child
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.publishing.formulas import GOT_APOSTROPHE

MONEY = pa.decimal128(18, 2)
# The type of each column that is not text, apart from those named `mrr_...`, which are `MONEY`. A
# column has the same type in every table.
_TYPES = {
    **dict.fromkeys(("month", "start", "end", "due_on", "cutoff"), pa.date32()),
    **dict.fromkeys(("quantity", "rate", "months", "probability"), pa.float64()),
    **dict.fromkeys(("closed", "prorated", "replaced"), pa.bool_()),
    **dict.fromkeys(("amount", "mrr", "revenue_opening", "revenue_closing"), MONEY),
    "rank": pa.int64(),
}

# A column's name, and the value that a row must have there.
Where = tuple[str, str | date]


class ArrowStorage(Storage):
    """Storage that needs no engine. It reaches a store with the environment's credentials."""

    def __init__(self) -> None:
        self._files = self._arrow = ArrowFiles()

    def read_table(
        self, table: PublishedTable, columns: Sequence[str], where: Where | None = None
    ) -> Any:
        """Returns those columns as an Arrow table. A column that the files lack is all null.

        `where=("month", day)` keeps only the rows with that value, and adds that column to the
        result.
        """
        return self.read_files(self._data_files(table), table.kind, columns, where)

    def read_rows(
        self, table: PublishedTable | None, columns: Sequence[str], where: Where | None = None
    ) -> list[SimpleNamespace]:
        """Returns the rows of `read_table`, as objects with an attribute for each column.

        If `table` is None, the list is empty.
        """
        return as_rows(self.read_table(table, columns, where)) if table else []

    def read_files(
        self, paths: Sequence[str], kind: str, columns: Sequence[str], where: Where | None = None
    ) -> Any:
        """Returns one Arrow table with the rows of several files, which are read in parallel.

        The files must all have the format `kind`. `columns` and `where` are as in `read_table`.
        Raises `ChurnError` if a file cannot be read.
        """
        names = dict.fromkeys([*columns, *(where[:1] if where else ())])
        schema = pa.schema((name, _type_of(name)) for name in names)

        def read(path: str) -> list[Any]:
            try:
                with self._arrow.open(path) as file:
                    return [*_pieces(file, kind, schema, where)]
            except (OSError, pa.ArrowException) as error:
                remedy = "Restore the file, or make the results again."
                raise ChurnError(unreadable_file(path, root_cause(error), remedy)) from error

        with ThreadPoolExecutor() as pool:
            pieces = [piece for found in pool.map(read, paths) for piece in found]
        return pa.concat_tables([pa.Table.from_batches([], schema), *pieces])

    def _data_files(self, table: PublishedTable) -> list[str]:
        """Returns the paths of the files that hold the table's rows.

        Empty files, and marker files such as `_SUCCESS`, are left out. For a Delta table, the files
        are those of the version that the run published.
        """
        if table.kind != "delta":
            files = self.children(table.path)
            return [f.path for f in files if f.size and not f.name.startswith(("_", "."))]
        # A run replaces the whole table in one commit, so that commit lists all of its files.
        log = child(table.path, f"_delta_log/{table.version:020}.json")
        if (commit := self.read_if_present(log)) is None:
            raise ChurnError(unreadable_file(log, "it is not there", "Make the results again."))
        actions = map(json.loads, commit.splitlines())
        return [child(table.path, unquote(a["add"]["path"])) for a in actions if "add" in a]


def as_rows(table: Any) -> list[SimpleNamespace]:
    """Returns an Arrow table's rows, as objects with an attribute for each column."""
    return [SimpleNamespace(**row) for row in table.to_pylist()]


def equals(column: Any, value: str | date) -> Any:
    """Returns a boolean Arrow array that says which cells of the column equal `value`.

    The Arrow scalar to compare with is built from the bytes of the value's text. Given a Python
    object, pyarrow would first import pandas, which takes longer than searching a million
    customers.
    """
    text = str(value).encode(errors="replace")
    buffers = [None, pa.py_buffer(struct.pack("=ii", 0, len(text))), pa.py_buffer(text)]
    return pc.equal(column, pa.Array.from_buffers(pa.string(), 1, buffers).cast(column.type)[0])


def _type_of(column: str) -> Any:
    """Returns the Arrow type in which the column of that name is read."""
    return MONEY if column.startswith("mrr_") else _TYPES.get(column, pa.string())


def _pieces(file: Any, kind: str, schema: Any, where: Where | None) -> Iterator[Any]:
    """Yields the file's rows that match `where`, as Arrow tables of that schema.

    A Parquet or Delta file is read one row group at a time, and any other file at once.
    """
    if kind not in ("parquet", "delta"):
        rows = _conformed(_whole_file(file, kind, schema), schema)
        yield rows.filter(equals(rows[where[0]], where[1])) if where else rows
        return
    parquet = pq.ParquetFile(file)
    present = [name for name in schema.names if name in parquet.schema_arrow.names]
    for group in range(parquet.num_row_groups):
        if not where:
            yield _conformed(parquet.read_row_group(group, present), schema)
        elif where[0] in present:
            # Decode the column of `where` first. When it selects one customer, most row groups have
            # no match, and their other columns are never decoded.
            wanted = equals(parquet.read_row_group(group, where[:1])[0], where[1])
            if pc.any(wanted).as_py():
                yield _conformed(parquet.read_row_group(group, present).filter(wanted), schema)


def _whole_file(file: Any, kind: str, schema: Any) -> Any:
    """Returns the rows of an ORC, JSON or CSV file. Each reader is imported only if it is used.

    A run writes the text `=A1` to CSV as `'=A1`, so that a spreadsheet does not run it as a
    formula. This function removes that apostrophe.
    """
    if kind == "orc":
        from pyarrow import orc

        return orc.read_table(file)
    if kind == "json":
        from pyarrow import json as arrow_json

        # This reader takes no date from text, so dates are converted afterwards.
        fields = pa.schema(f.with_type(pa.string()) if f.type == pa.date32() else f for f in schema)
        options = arrow_json.ParseOptions(fields, unexpected_field_behavior="ignore")
        return arrow_json.read_json(file, parse_options=options)
    from pyarrow import csv

    rows = csv.read_csv(
        file,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=schema,
            include_columns=schema.names,
            include_missing_columns=True,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    texts = (
        pc.replace_substring_regex(column, GOT_APOSTROPHE, r"\1")
        if column.type == pa.string()
        else column
        for column in rows.columns
    )
    return pa.Table.from_arrays([*texts], schema=schema)


def _conformed(rows: Any, schema: Any) -> Any:
    """Returns the rows with exactly the schema's columns and types. A missing column is null."""
    columns = [
        rows[field.name].cast(field.type)
        if field.name in rows.column_names
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)
