"""PostgreSQL, through its ADBC driver, which moves rows with a binary COPY.

`model.py` says what each inherited method must do.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from adbc_driver_postgresql import dbapi

from churn_etl.config.addresses import Address
from churn_etl.databases.model import Database, OutputDatabase, finite, literal, quoted
from churn_etl.errors import ChurnError

# The driver gives these as they are. Any other type, such as uuid or an enum, is read as text.
_PLAIN = {"boolean", "smallint", "integer", "bigint", "real", "double precision", "text", "bytea"}
_TIMES = {"date", "timestamp without time zone", "timestamp with time zone"}
_DECIMALS = {"numeric", "money"}
_MOST_DIGITS, _MOST_DECIMAL_PLACES = 38, 18
_MOST_NAME_BYTES = 63
# The SQLSTATE classes for connections, deadlocks, resources, locks, shutdowns and disks.
_TEMPORARY_STATES = ("08", "40", "53", "55P03", "57", "58")
# Errors that a retry will not cure, but that come without a SQLSTATE: a refused login, and a query
# that fails while its rows are being sent.
_LASTING = re.compile(
    r"password|pg_hba|does not exist|permission denied|invalid .*(URI|option)|ERROR: +(?! |cancel)"
)
# What the driver puts before the server's own message.
_DRIVERS_WORDS = re.compile(r"^(?:[A-Z_]+: )?(?:\[libpq\] )?(?:.*?(?:ERROR|FATAL): +)?")


class PostgreSql(OutputDatabase):
    # An error in the middle of a stream comes from pyarrow.
    errors = (dbapi.Error, OSError, pa.ArrowException)
    views_fix_types = True
    _LIST_TABLES = """
        SELECT nspname::text, relname::text, pg_table_is_visible(c.oid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
            AND nspname !~ '^pg_' AND nspname <> 'information_schema'"""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        with self.explaining("connect to"):
            self._connection = dbapi.connect(address.target, autocommit=True)

    def execute(self, sql: str) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []

    def is_temporary(self, error: Exception) -> bool:
        """Returns whether the error may pass by itself, as a lost connection or a lock does."""
        if state := getattr(error, "sqlstate", None):
            return str(state).startswith(_TEMPORARY_STATES)
        return not (isinstance(error, pa.ArrowInvalid) or _LASTING.search(str(error)))

    def _words_of(self, error: Exception) -> str:
        return _DRIVERS_WORDS.sub("", super()._words_of(error))

    def _begin(self, mode: str, **settings: str) -> None:
        """Begins a transaction. The settings end with it, so a pooled connection keeps none."""
        self.execute(f"BEGIN ISOLATION LEVEL {mode}")
        fixed = {"client_encoding": "UTF8", "standard_conforming_strings": "on"}
        for name, value in (fixed | settings).items():
            self.execute(f"SET LOCAL {name} = {literal(value)}")

    def start_reading(self, time_zone: str) -> Database:
        """Begins the one read-only transaction for all tables, and returns this database."""
        with self.explaining("read from"):
            # With this style, the interval of a month is P1M, which `months` understands.
            self._begin("REPEATABLE READ READ ONLY", timezone=time_zone, intervalstyle="iso_8601")
        return self

    def _names(self, sql: str) -> list[str]:
        """Returns the names of a query's columns, without fetching its rows."""
        with self._connection.cursor() as cursor:
            return list(cursor.adbc_execute_schema(sql).names)

    def _plain_columns(self, source: str, columns: Sequence[str]) -> list[tuple[str, Any]]:
        """Returns SQL that gives each column in a type that Spark and Sail can read.

        `source` is a WITH clause that defines the table churn_etl_rows. Each SQL is paired with the
        Arrow type to cast its result to, or with None if the driver's own type is right.
        """
        # `coalesce` turns a domain into its base type.
        asked = ", ".join(f"pg_typeof(coalesce({c}, NULL))::text AS {c}" for c in columns)
        # The join gives one row of nulls, which has the columns' types though no data is read.
        one_row = "(SELECT 1) AS one LEFT JOIN (SELECT * FROM churn_etl_rows LIMIT 0) AS r ON true"
        (types,) = self.execute(f"{source} SELECT {asked} FROM {one_row}")
        plain: list[tuple[str, Any]] = []
        for column, kind in zip(columns, types, strict=True):
            if kind in _DECIMALS:
                plain.append(self._as_decimal(source, f"{column}::numeric"))
            elif kind in _TIMES:
                plain.append((finite(column), None))
            else:
                plain.append((column if kind in _PLAIN else f"{column}::text", None))
        return plain

    def _as_decimal(self, source: str, number: str) -> tuple[str, Any]:
        """Returns SQL for a numeric as text, and an Arrow decimal type that holds all its values.

        `number` is SQL over the table churn_etl_rows, which the WITH clause `source` defines. A
        numeric need not declare its digits, so this runs a query to measure them. NaN and infinity
        become null. If the values need over 38 digits, they stay text, and the type is None.
        """
        sizes = f"max(scale({number})) AS places, length(trunc(max(abs({number})))::text) AS whole"
        ((places, whole),) = self.execute(
            f"{source} SELECT {sizes} FROM churn_etl_rows WHERE scale({number}) IS NOT NULL"
        )
        # One more digit, for a value that is rounded up.
        whole = (whole or 0) + 1
        if whole > _MOST_DIGITS:
            return f"{number}::text", None
        places = min(places or 0, _MOST_DECIMAL_PLACES, _MOST_DIGITS - whole)
        text = f"CASE WHEN scale({number}) IS NOT NULL THEN round({number}, {places})::text END"
        return text, pa.decimal128(whole + places, places)

    def _batches(self, sql: str, types: Sequence[Any]) -> Iterator[Any]:
        """Yields a query's rows as Arrow batches, after an empty one that carries the schema.

        Each column is cast to its entry in `types`, unless that is None.
        """
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            reader = cursor.fetch_record_batch()
            fields = zip(reader.schema, types, strict=True)
            schema = pa.schema((field.name, wanted or field.type) for field, wanted in fields)
            yield pa.RecordBatch.from_pylist([], schema)
            for batch in reader:
                yield batch.cast(schema)

    def start_writing(self, schema: str) -> None:
        """Begins a transaction, waits for any other load of this schema, and creates the schema."""
        # At this level, a load that waited for another one sees and deletes that one's rows.
        self._begin("READ COMMITTED", lock_timeout="10min")
        key = literal(f"churn-etl {schema}")
        self.execute(f"SELECT pg_advisory_xact_lock(hashtext({key}))::text")
        # CREATE SCHEMA IF NOT EXISTS needs the right to create one, even if it exists.
        if not self.execute(f"SELECT 1 FROM pg_namespace WHERE nspname = {literal(schema)}"):
            self.execute(f"CREATE SCHEMA {quoted(schema)}")

    def _id(self, schema: str, table: str) -> str:
        """Returns SQL for the table's id in the catalog, which is null if it does not exist."""
        return f"to_regclass({literal(quoted(schema, table))})"

    def comments(self, schema: str) -> dict[str, str | None]:
        """Returns the comment, or None, of each table, view or other relation in the schema."""
        found = self.execute(
            "SELECT relname::text, obj_description(c.oid, 'pg_class')"
            " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
            f" WHERE nspname = {literal(schema)}"
        )
        return dict(found)

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        found = self.execute(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
            f" WHERE attrelid = {self._id(schema, table)} AND attnum > 0 AND NOT attisdropped"
        )
        return dict(found)

    def views_of(self, schema: str, table: str, column: str) -> list[str]:
        """Returns the views that use a column. PostgreSQL cannot change its type while any does."""
        found = self.execute(
            "SELECT ev_class::regclass::text FROM pg_depend JOIN pg_rewrite r ON r.oid = objid"
            " JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid"
            f" WHERE classid = 'pg_rewrite'::regclass AND refobjid = {self._id(schema, table)}"
            f" AND attname = {literal(column)}"
        )
        return [name for (name,) in found]

    def require_replaceable(self, schema: str, table: str, columns: Sequence[str]) -> None:
        """Raises if a name is too long, or if deleting the table's rows would change another's."""
        for name in (schema, table, *columns):
            if len(name.encode()) > _MOST_NAME_BYTES:
                raise ChurnError(
                    f"The name {name} is longer than PostgreSQL's {_MOST_NAME_BYTES} bytes.\n"
                    "Shorten it. To rename a source's column, give the source as sql."
                )
        # A foreign key with ON DELETE CASCADE, SET NULL or SET DEFAULT (c, n, d) would pass our
        # DELETE on to the user's own rows.
        for (other,) in self.execute(
            "SELECT conrelid::regclass::text FROM pg_constraint"
            f" WHERE confrelid = {self._id(schema, table)} AND confdeltype IN ('c', 'n', 'd')"
        ):
            raise ChurnError(
                f"The table {other} has a foreign key to {schema}.{table}, so replacing those rows"
                " would change its own.\nDrop that foreign key."
            )

    def append(self, schema: str, table: str, batch: Any) -> None:
        """Inserts the rows of an Arrow batch, with U+FFFD in place of each NUL in its text."""
        # PostgreSQL's text cannot hold a NUL, and one in a name would stop every night's load.
        columns = [
            pc.replace_substring(column, "\0", "\N{REPLACEMENT CHARACTER}")
            if column.type == pa.string()
            else column
            for column in batch.columns
        ]
        batch = pa.record_batch(columns, schema=batch.schema)
        with self._connection.cursor() as cursor:
            cursor.adbc_ingest(table, batch, mode="append", db_schema_name=schema)
