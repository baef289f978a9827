"""What every kind of database can do: list its tables, and stream the rows of a query.

A query's columns are converted to *plain* types, which both Spark and Sail can read:

- `numeric`, `decimal` and `money` stay exact, with up to 18 places from PostgreSQL. A `numeric` NaN
  becomes null.
- `timestamptz` is an instant, and `timestamp` a local time.
- The date `infinity` becomes 9999-12-31, and `-infinity` a day in the year 1.
- PostgreSQL's `interval` is text such as P1Y, and its arrays are text.
- A column of SQLite is a number if all its values are, and otherwise text, read as in a CSV file.

To find those types, SQLite runs a query twice, and PostgreSQL once more for each `numeric` column.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from churn_etl.config.addresses import Address
from churn_etl.config.section import nearest
from churn_etl.errors import ChurnError, StorageError
from churn_etl.redaction import redact_values

BATCH_ROWS = 1 << 17
_TABLES_SHOWN = 20


def quoted(*names: str) -> str:
    """Returns a name, or a schema and a name, in double quotes for the database's SQL."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: str) -> str:
    """Returns the text in single quotes for the database's SQL."""
    return "'" + text.replace("'", "''") + "'"


def finite(time: str) -> str:
    """Returns SQL for the date or timestamp `time`, with a real day in place of infinity.

    `infinity` becomes 9999-12-31, which a run takes for "never". `-infinity` becomes 0001-01-02,
    which it takes for "no date".
    """
    far, early = "WHEN 'infinity' THEN '9999-12-31'", "WHEN '-infinity' THEN '0001-01-02'"
    return f"CASE {time} {far} {early} ELSE {time} END"


def subquery(query: str) -> str:
    """Returns the user's query in brackets. It may end in a semicolon or a comment."""
    return f"({query.strip().rstrip(';')}\n)"


class Database(ABC):
    """One connection. Only one thread may use it at a time."""

    # The driver's exceptions.
    errors: tuple[type[Exception], ...]
    # A query for each table's and view's schema and name, and whether its name alone finds it.
    _LIST_TABLES: str
    _connection: Any

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def start_reading(self, time_zone: str) -> "Database":
        """Begins the transaction in which all tables are read, and returns this database."""

    @abstractmethod
    def is_temporary(self, error: Exception) -> bool:
        """Returns whether the driver's error may pass by itself, as a lost connection does."""

    @abstractmethod
    def _plain_columns(self, source: str, columns: Sequence[str]) -> list[tuple[str, Any]]:
        """Returns SQL that gives each column in a type that the engines know, and its Arrow type.

        `source` is a WITH clause that defines the table churn_etl_rows. The Arrow type is None
        where the driver's own is right.
        """

    @abstractmethod
    def _batches(self, sql: str, types: Sequence[Any]) -> Iterator[Any]:
        """Yields a query's rows as Arrow batches. There is at least one, which may be empty."""

    def execute(self, sql: str) -> list[Any]:
        """Runs a statement, and returns its rows as tuples. It is for small results."""
        return list(self._connection.execute(sql).fetchall())

    def close(self) -> None:
        """Closes the connection. Whatever was not committed is undone."""
        with suppress(*self.errors):
            self._connection.close()

    @contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        """Turns the driver's error into "Cannot <action> <address>", with a remedy."""
        try:
            yield
        except self.errors as error:
            said = redact_values(self._words_of(error), {}, self.address.secrets)
            problem = f"Cannot {action} {self.address}: {said}"
            if self.is_temporary(error):
                remedy = "Check that the database is up, and that no other program has locked it."
                raise StorageError(f"{problem}\n{remedy}") from None
            remedy = "Check the address, the user's rights, and the query, if there is one."
            raise ChurnError(f"{problem}\n{remedy}") from None

    def _words_of(self, error: Exception) -> str:
        """Returns the error's first line. Later lines quote our SQL."""
        return str(error).strip().partition("\n")[0]

    def full_name(self, schema: str, table: str) -> str:
        """Returns the table's name for SQL."""
        return quoted(schema, table)

    def tables(self) -> dict[str, str]:
        """Returns a query for each table and view, by its name for the key `table` in churn.toml.

        The name is `payments` if the database finds it without a schema, else `billing.payments`.
        """
        return self._by_usual_name(self._listed())

    def query_for(self, table: str) -> str:
        """Returns a query for the table that the user names, as `payments` or `billing.payments`.

        Case matters only if two names differ in nothing else.
        """
        catalog = self._listed()
        usual = self._by_usual_name(catalog)
        queries = {f"{s}.{n}": self._all_of(s, n) for s, n, _ in catalog} | usual
        for spelling in (table, table.replace('"', "")):
            alike = [name for name in queries if name.casefold() == spelling.casefold()]
            if spelling in alike or len(alike) == 1:
                return queries[spelling if spelling in alike else alike[0]]
        close, listed = nearest(table, queries), ", ".join([*usual][:_TABLES_SHOWN])
        remedy = f"Did you mean {close}?" if close else f"Its tables include: {listed or 'none'}."
        raise ChurnError(f"There is no table {table} in {self.address}.\n{remedy}")

    def _by_usual_name(self, catalog: Sequence[Any]) -> dict[str, str]:
        """Returns what `tables` does, from the rows of `_listed`."""
        return {
            name if is_visible else f"{schema}.{name}": self._all_of(schema, name)
            for schema, name, is_visible in catalog
        }

    def _all_of(self, schema: str, table: str) -> str:
        return f"SELECT * FROM {self.full_name(schema, table)}"

    def _listed(self) -> list[Any]:
        """Returns each table's schema and name, and whether its name alone finds it, sorted."""
        with self.explaining("list the tables of"):
            return sorted(self.execute(self._LIST_TABLES))

    def columns(self, query: str) -> list[str]:
        """Returns the names of a query's columns. It reads no rows."""
        with self.explaining("read from"):
            return self._names(f"SELECT * FROM {subquery(query)} AS churn_etl_rows LIMIT 0")

    def _names(self, sql: str) -> list[str]:
        """Returns the names of the columns of this statement's result."""
        return [column[0] for column in self._connection.execute(sql).description]

    def read(
        self, query: str, positions: Sequence[int] | None = None
    ) -> Generator[Any, None, None]:
        """Yields a query's rows as Arrow batches. There is at least one, which may be empty.

        Only the columns at `positions` are read, or all if it is None.
        """
        names = self.columns(query)
        wanted = range(len(names)) if positions is None else positions
        # The columns go by number, because a join may give two of them the same name.
        numbered = ", ".join(f"c{at}" for at in range(len(names)))
        source = f"WITH churn_etl_rows({numbered}) AS {subquery(query)}"
        with self.explaining("read from"):
            plain = self._plain_columns(source, [f"c{at}" for at in wanted])
            listed = ", ".join(f"{sql} AS p{at}" for at, (sql, _) in enumerate(plain))
            select = f"{source} SELECT {listed} FROM churn_etl_rows"
            for batch in self._batches(select, [arrow_type for _, arrow_type in plain]):
                yield batch.rename_columns([names[at] for at in wanted])


class OutputDatabase(Database):
    """A database that results can be loaded into. `loading.py` has the steps."""

    # Whether a column must keep its type while a view needs it.
    views_fix_types = False

    @abstractmethod
    def start_writing(self, schema: str) -> None:
        """Begins a transaction that no other load of this schema overlaps, and makes the schema."""

    @abstractmethod
    def comments(self, schema: str) -> dict[str, str | None]:
        """Returns the comment of each of the schema's tables and views, by name."""

    @abstractmethod
    def column_types(self, schema: str, table: str) -> dict[str, str]:
        """Returns the table's columns, with each type in lower case, as in numeric(18,2)."""

    @abstractmethod
    def views_of(self, schema: str, table: str, column: str) -> list[str]:
        """Returns the names of the views that may need the column."""

    @abstractmethod
    def append(self, schema: str, table: str, batch: Any) -> None:
        """Inserts the rows of an Arrow batch, matching columns by name."""

    def require_replaceable(self, schema: str, table: str, columns: Sequence[str]) -> None:
        """Raises if the table cannot safely be loaded with these columns. Subclasses add rules."""
