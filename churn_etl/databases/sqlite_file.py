"""A SQLite file, through Python's own sqlite3.

`model.py` says what each inherited method must do.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from churn_etl.config.addresses import Address
from churn_etl.databases.model import BATCH_ROWS, Database

# For the kinds of value that a column holds, its type in SQLite and in Arrow. Otherwise it is text.
_TYPES = {
    frozenset({"integer"}): ("INTEGER", pa.int64()),
    frozenset({"real"}): ("REAL", pa.float64()),
    frozenset({"integer", "real"}): ("REAL", pa.float64()),
    frozenset({"blob"}): ("BLOB", pa.binary()),
}


class SqliteFile(Database):
    errors = (sqlite3.Error,)
    _LIST_TABLES = """
        SELECT 'main', name, 1 FROM sqlite_master
        WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'"""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        uri = f"{Path(address.target).absolute().as_uri()}?mode=ro"
        with self.explaining("open"):
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)

    def is_temporary(self, error: Exception) -> bool:
        return any(sign in str(error) for sign in ("database is locked", "disk I/O"))

    def start_reading(self, time_zone: str) -> Database:
        """Begins one transaction for all tables, and returns this database. It ignores the zone."""
        with self.explaining("read from"):
            self.execute("BEGIN")
        return self

    def _plain_columns(self, source: str, columns: Sequence[str]) -> list[tuple[str, Any]]:
        """Returns SQL that casts each column to one type, and that type in Arrow.

        Any column may hold any kind of value, whatever type it declares, so this looks at the
        values. `source` is a WITH clause that defines the table churn_etl_rows.
        """
        asked = ", ".join(f"group_concat(DISTINCT typeof({column}))" for column in columns)
        (found,) = self.execute(f"{source} SELECT {asked} FROM churn_etl_rows")
        plain = []
        for column, listed in zip(columns, found, strict=True):
            kinds = frozenset((listed or "null").split(",")) - {"null"}
            sql_type, arrow_type = _TYPES.get(kinds, ("TEXT", pa.string()))
            plain.append((f"CAST({column} AS {sql_type})", arrow_type))
        return plain

    def _batches(self, sql: str, types: Sequence[Any]) -> Iterator[Any]:
        """Yields a query's rows as batches of these Arrow types. The first batch is empty."""
        cursor = self._connection.execute(sql)
        names = [column[0] for column in cursor.description]
        schema = pa.schema(zip(names, types, strict=True))
        yield pa.RecordBatch.from_pylist([], schema)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield pa.record_batch([*map(list, zip(*rows, strict=True))], schema=schema)
