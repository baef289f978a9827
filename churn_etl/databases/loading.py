"""Loads a run's tables into PostgreSQL or a DuckDB file, in one transaction.

A table that is already there keeps its identity: its rows are deleted, and the new ones inserted.
So its views, grants and indexes stay, and a reader sees the old rows until the commit. TRUNCATE
would be quicker, but shows an empty table to a reader whose snapshot is older.

A column that an output gains is added at the end. One that it loses is dropped, and so is one that
the user added. A column whose type changes is replaced.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from churn_etl.config.addresses import Address
from churn_etl.databases import DUCKDB, kind_at, needing_drivers
from churn_etl.databases.model import OutputDatabase, literal, quoted
from churn_etl.errors import ChurnError, UsageError

# For each of Spark's types, its name in both databases, and its Arrow type.
_TYPES = {
    "string": ("text", pa.string()),
    "boolean": ("boolean", pa.bool_()),
    "tinyint": ("smallint", pa.int16()),
    "smallint": ("smallint", pa.int16()),
    "int": ("integer", pa.int32()),
    "bigint": ("bigint", pa.int64()),
    "float": ("real", pa.float32()),
    "double": ("double precision", pa.float64()),
    "date": ("date", pa.date32()),
    "timestamp": ("timestamp with time zone", pa.timestamp("us", "UTC")),
}


@dataclass(frozen=True)
class NewTable:
    """One table to load."""

    name: str
    # Spark's name for each column's type, such as decimal(18,2).
    columns: Mapping[str, str]
    # Returns the rows as Arrow batches.
    batches: Callable[[], Iterator[Any]]


def load(address: Address, schema: str, tables: Sequence[NewTable], run_id: str) -> list[str]:
    """Replaces all the tables, or none. Returns the names of those that only earlier runs wrote.

    Each table gets a comment with `run_id` that marks it as churn-etl's. This raises rather than
    replace a table without that mark. If it created the DuckDB file and then fails, it deletes it.
    """
    if is_new_file := not (address.is_postgresql or os.path.lexists(address.target)):
        Path(address.target).parent.mkdir(parents=True, exist_ok=True)
    database = _connect(address)
    with ExitStack() as on_failure:
        if is_new_file:
            on_failure.callback(os.remove, address.target)
        with closing(database), database.explaining("load the tables into"):
            database.start_writing(schema)
            comments = database.comments(schema)
            ours = {name for name, text in comments.items() if (text or "").startswith(_mark(name))}
            for table in tables:
                if table.name in comments.keys() - ours:
                    raise ChurnError(
                        f"{schema}.{table.name} is already in {address}, and churn-etl did not"
                        " create it.\nRename it, or choose another --output-schema."
                    )
                database.require_replaceable(schema, table.name, [*table.columns])
            # Every change of columns comes first, because it may be refused.
            for table in tables:
                (_change_columns if table.name in ours else _create)(database, schema, table)
            for table in tables:
                _replace_rows(database, schema, table, run_id)
            database.execute("COMMIT")
            on_failure.pop_all()
    return sorted(ours - {table.name for table in tables})


def _connect(address: Address) -> OutputDatabase:
    """Returns a connection that can write. A DuckDB file is created if there is none."""
    with needing_drivers(address):
        if address.is_postgresql:
            from churn_etl.databases.postgresql import PostgreSql

            return PostgreSql(address)
        from churn_etl.databases.duckdb_file import DuckDbFile

        return DuckDbFile(address, read_only=False)


def require_loadable(address: Address) -> None:
    """Raises if the driver is missing, or the address is a file that DuckDB must not write."""
    with needing_drivers(address):
        import_module("adbc_driver_postgresql" if address.is_postgresql else "duckdb")
    path = address.target
    if os.path.exists(path):
        is_duckdb = kind_at(path) == DUCKDB
    else:
        is_duckdb = not re.search(r"(?i)\.(sqlite3?|csv|json|parquet)$|[/\\]$", path)
    if not (address.is_postgresql or is_duckdb):
        raise UsageError(
            f"--output-database: {address} is not a DuckDB file.\n"
            "Give a PostgreSQL URL, or the path of a DuckDB file, such as results.duckdb."
        )


def _mark(table: str) -> str:
    """Returns the start of the comment by which we know a table of ours.

    It has the table's name, so that a table which the user has renamed is theirs.
    """
    return f"{table}, loaded by churn-etl"


def _type_of(spark_type: str) -> tuple[str, Any]:
    """Returns the database's type and the Arrow type for one of Spark's."""
    if digits := re.fullmatch(r"decimal\((\d+),(\d+)\)", spark_type):
        return f"numeric({digits[1]},{digits[2]})", pa.decimal128(*map(int, digits.groups()))
    return _TYPES[spark_type]


def _create(database: OutputDatabase, schema: str, table: NewTable) -> None:
    columns = (f"{quoted(name)} {_type_of(kind)[0]}" for name, kind in table.columns.items())
    database.execute(
        f"CREATE TABLE {database.full_name(schema, table.name)} ({', '.join(columns)})"
    )


def _change_columns(database: OutputDatabase, schema: str, table: NewTable) -> None:
    """Gives an existing table this run's columns. One whose type changes is dropped and added.

    A column that the run no longer has is dropped, unless a view needs it: then it stays, and will
    be null. In PostgreSQL, this raises if a view needs a column whose type changes.
    """
    alter = f"ALTER TABLE {database.full_name(schema, table.name)}"
    old = database.column_types(schema, table.name)
    new = {name: _type_of(kind)[0] for name, kind in table.columns.items()}
    for name, kind in old.items():
        if new.get(name) == kind:
            continue
        if views := database.views_of(schema, table.name, name):
            if name not in new:
                continue
            if database.views_fix_types:
                raise ChurnError(
                    f"The column {name} of {schema}.{table.name} was {kind} and is now {new[name]},"
                    f" which its view {views[0]} forbids.\nDrop the view, run again, and create"
                    " the view again."
                )
        database.execute(f"{alter} DROP COLUMN {quoted(name)}")
    for name, kind in new.items():
        if old.get(name) != kind:
            database.execute(f"{alter} ADD COLUMN {quoted(name)} {kind}")


def _replace_rows(database: OutputDatabase, schema: str, table: NewTable, run_id: str) -> None:
    """Deletes the table's rows, inserts the new ones, and marks the table with the run's id."""
    name = database.full_name(schema, table.name)
    comment = literal(f"{_mark(table.name)} in run {run_id}")
    database.execute(f"COMMENT ON TABLE {name} IS {comment}")
    database.execute(f"DELETE FROM {name}")
    fields = pa.schema((column, _type_of(kind)[1]) for column, kind in table.columns.items())
    for batch in table.batches():
        database.append(schema, table.name, batch.cast(fields))
