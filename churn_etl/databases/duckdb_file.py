"""A DuckDB file, through DuckDB's own client.

`model.py` says what each inherited method must do.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from churn_etl.config.addresses import Address
from churn_etl.databases.model import BATCH_ROWS, Database, OutputDatabase, finite, literal, quoted

# Numbers, bytes, and nested types that the user's SQL can take apart. Others are read as text.
_PLAIN = re.compile(r"BOOLEAN|\w*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BLOB|(STRUCT|MAP)\(.*|.*\[\]")
# DuckDB would otherwise download an extension, or take a Python variable for a table.
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


class DuckDbFile(OutputDatabase):
    # An error in the middle of a stream comes from pyarrow.
    errors = (duckdb.Error, OSError, pa.ArrowException)
    _LIST_TABLES = """
        SELECT table_schema, table_name, table_schema = 'main'
        FROM information_schema.tables WHERE table_catalog = current_database()"""

    def __init__(self, address: Address, *, read_only: bool) -> None:
        super().__init__(address)
        with self.explaining("open"):
            self._connection = duckdb.connect(address.target, read_only, _CONFIG)
            self.execute("SET enable_progress_bar = false")
            ((self._catalog,),) = self.execute("SELECT current_database()")

    def is_temporary(self, error: Exception) -> bool:
        return isinstance(error, duckdb.IOException | duckdb.TransactionException)

    def full_name(self, schema: str, table: str) -> str:
        # In churn.duckdb, the name churn alone could mean the file or the schema.
        return quoted(self._catalog, schema, table)

    def start_reading(self, time_zone: str) -> Database:
        """Sets the time zone in which queries run, and returns this database."""
        # No transaction is needed: nobody can write to the file while it is open.
        with self.explaining("read from"):
            self.execute(f"SET TimeZone = {literal(time_zone)}")
        return self

    def _plain_columns(self, source: str, columns: Sequence[str]) -> list[tuple[str, Any]]:
        """Returns SQL that gives each column in a type that Spark and Sail can read.

        `source` is a WITH clause that defines the table churn_etl_rows. Each SQL is paired with
        None, which means that DuckDB's own Arrow type is right. An infinite date gets a real day.
        """
        described = self.execute(f"DESCRIBE {source} SELECT * FROM churn_etl_rows")
        types = {name: kind for name, kind, *_ in described}

        def plain(column: str) -> str:
            if types[column] in ("DATE", "TIMESTAMP WITH TIME ZONE"):
                return finite(column)
            if re.fullmatch(r"TIMESTAMP(_\w+)?", types[column]):
                return finite(f"{column}::TIMESTAMP")
            return column if _PLAIN.fullmatch(types[column]) else f"{column}::VARCHAR"

        return [(plain(column), None) for column in columns]

    def _batches(self, sql: str, types: Sequence[Any]) -> Iterator[Any]:
        """Yields a query's rows as Arrow batches, after an empty one that carries the schema."""
        reader = self._connection.sql(sql).to_arrow_reader(BATCH_ROWS)
        yield pa.RecordBatch.from_pylist([], reader.schema)
        yield from reader

    def start_writing(self, schema: str) -> None:
        self.execute("BEGIN")
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(self._catalog, schema)}")

    def _in_schema(self, schema: str) -> str:
        """Returns a condition for DuckDB's catalog functions. DuckDB ignores the case of names."""
        return (
            f"database_name = current_database() AND lower(schema_name) = lower({literal(schema)})"
        )

    def comments(self, schema: str) -> dict[str, str | None]:
        """Returns the comment of each of the schema's tables by name, and None for each view."""
        found = self.execute(
            f"SELECT table_name, comment FROM duckdb_tables() WHERE {self._in_schema(schema)}"
            f" UNION ALL SELECT view_name, NULL FROM duckdb_views() WHERE {self._in_schema(schema)}"
        )
        return dict(found)

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        """Returns each column's type as PostgreSQL spells it, such as text or numeric(18,2)."""
        described = self.execute(f"DESCRIBE {self.full_name(schema, table)}")
        usual = {"VARCHAR": "text", "DOUBLE": "double precision", "FLOAT": "real"}
        return {
            name: usual.get(kind, kind.lower().replace("decimal", "numeric"))
            for name, kind, *_ in described
        }

    def views_of(self, schema: str, table: str, column: str) -> list[str]:
        """Returns the views that may need the column. A search of their SQL may find too many."""
        # DuckDB keeps only a view's text, and would let us drop a column that it names.
        views = dict(self.execute("SELECT sql, view_name FROM duckdb_views() WHERE NOT internal"))
        if not any(table.lower() in sql.lower() for sql in views):
            return []
        # The view that names the column may stand on another, which selects * from the table.
        return [name for sql, name in views.items() if column.lower() in sql.lower()]

    def append(self, schema: str, table: str, batch: Any) -> None:
        self._connection.register("churn_etl_rows", pa.table(batch))
        self.execute(f"INSERT INTO {self.full_name(schema, table)} BY NAME FROM churn_etl_rows")
        self._connection.unregister("churn_etl_rows")
