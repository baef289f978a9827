"""Reads a table whose section in churn.toml has a `database`: PostgreSQL, DuckDB or SQLite.

The columns that the run uses are streamed into a temporary Parquet file, which is then read as any
other. So the database is read once, and its types mean what they mean in Parquet. Those columns are
the ones that churn.toml names and any currency column, or all for `SELECT *`.

A *source* is one such table, and its `place` has the section's settings. The request's `finder`
knows which columns are wanted. It is an `EveryColumn` if the user's SQL reads the table.
"""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Any

from churn_etl.config.model import Business, TableLocation
from churn_etl.databases import kind_of_file, open_for_reading
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.sources.column_names import ColumnFinder, EveryColumn, is_for_currency
from churn_etl.sources.reading import OpenedTable, open_path
from churn_etl.sources.request import Request

if TYPE_CHECKING:
    from churn_etl.databases.model import Database

# SQL that depends on columns without naming them, as SELECT DISTINCT * does. Not count(*) or a * b.
_READS_ALL = re.compile(
    r"(?i)(?<!count\()\*\s*(?:[,)]|from\b|except\b|--|/\*)|\b(?:natural|table|pivot)\b"
)


class Snapshots:
    """Keeps one transaction open in each database, so that all its tables are of the same moment.

    The caller must call `close` once every source has been opened.
    """

    def __init__(self, business: Business) -> None:
        self._sql_reads_all = any(map(_READS_ALL.search, business.sql_texts))
        self._databases: dict[str, Database] = {}
        # Sources are opened in parallel, but a connection runs one query at a time.
        self._reading = Lock()
        self._failure: ChurnError | None = None

    def close(self) -> None:
        """Closes the connection to each database."""
        while self._databases:
            self._databases.popitem()[1].close()

    def open(self, request: Request, place: TableLocation) -> OpenedTable:
        """Returns the rows of the place's `table` or `query`, from a copy in a temporary file.

        Raises on a cluster, which cannot see that file. Once a copy has failed with a ChurnError,
        every later call raises that error too.
        """
        session = request.session
        label = f"{place.table or 'a query'} in {place.database}"
        if not (folder := session.local_folder):
            raise ChurnError(
                f"{place.key}.database is read on this machine, whose files Spark cannot see.\n"
                'On a cluster or a server, read the database with format = "jdbc".'
            )
        file = f"{folder}/{uuid.uuid4().hex}.parquet"
        with self._reading:
            # An error ends the transaction, so the other sources would only report that.
            if self._failure:
                raise self._failure
            try:
                self._copy(request, place, label, file)
            except ChurnError as error:
                named = str(error).removeprefix(f"{place.key}: ")
                self._failure = type(error)(f"{place.key}: {named}")
                raise self._failure from None
        opened = open_path(request, session.storage.qualify(file), "parquet")
        (part,) = opened.parts
        described = f"a database: {part.description.partition(': ')[2]}"
        return replace(
            opened, path=label, kind="table", parts=[replace(part, description=described)]
        )

    def _copy(self, request: Request, place: TableLocation, label: str, file: str) -> None:
        """Writes the columns that the request needs to the Parquet file `file`.

        It connects to the database on first use. `label` is what error messages call the table.
        """
        assert place.database
        if (target := place.database.target) not in self._databases:
            self._databases[target] = open_for_reading(place.database, request.zone)
        database = self._databases[target]
        query = place.query or database.query_for(str(place.table))
        positions = self._needed(request.finder, database.columns(query), label)
        with closing(database.read(query, positions)) as batches:
            _write_parquet(file, batches)

    def _needed(self, finder: ColumnFinder, names: Sequence[str], label: str) -> list[int]:
        """Returns the positions, among the database's column `names`, of the columns to copy.

        They are the columns that churn.toml or its SQL names, and those needed to check for mixed
        currencies. If any SQL in churn.toml is like `SELECT *`, a table that SQL reads keeps them
        all.
        """
        found = finder.positions(names, label)
        if isinstance(finder, EveryColumn) and not self._sql_reads_all:
            found = {n: at for n, at in found.items() if finder.uses(n) or is_for_currency(n)}
        # Rows can be counted only if there is a column.
        return sorted({*found.values()}) or [0]


def _write_parquet(file: str, batches: Iterator[Any]) -> None:
    """Writes Arrow batches to a Parquet file. The caller must pass at least one, for its schema."""
    import pyarrow.parquet as pq

    first = next(batches)
    with pq.ParquetWriter(file, first.schema, store_schema=False) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


def refuse_database_file(storage: Storage, path: str, key: str) -> None:
    """Raises if a source's `path` is a DuckDB or SQLite file, which needs `database` instead.

    `key` is the source's section in churn.toml, for the message.
    """
    kind = None
    # The path may be a folder, a pattern or unreadable. Its reader deals with those.
    with suppress(Exception):
        if (entry := storage.entry(path)) and entry.size and not entry.is_folder:
            kind = kind_of_file(storage.read(path, 16))
    if kind:
        raise ChurnError(
            f"{key}.path: {shown(path)} is a {kind} database, not one table.\n"
            'Write database in the place of path, and add table = "NAME" or query = "SELECT ...".'
        )
