"""Hands a run's tables to `--output-database`, once they are published.

The rows come from Parquet copies in the run's staging folder. The published files would not do:
they may be CSV, may have earlier runs' rows, and may at any moment be replaced by another run.
"""

import io
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from churn_etl.config.addresses import Address
from churn_etl.databases import needing_drivers
from churn_etl.engine.files import Entry
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.publishing.tables import StagedTable
from churn_etl.sources.formats.folders import data_files

_BATCH_ROWS = 1 << 16


def require_database(address: Address) -> None:
    """Raises if tables could not be loaded there, as far as that shows without connecting."""
    with needing_drivers(address):
        from churn_etl.databases.loading import require_loadable
    require_loadable(address)


def load_copies(
    storage: Storage, copies: Mapping[str, StagedTable], address: Address, schema: str, run_id: str
) -> list[str]:
    """Loads each Parquet copy as the table that its key names. Returns lines to print.

    The caller must have published the files already, because an error says that they are published.
    """
    from churn_etl.databases.loading import NewTable, load

    tables = [
        NewTable(
            name,
            {field.name: field.dataType.simpleString() for field in copy.schema},
            partial(_batches, storage, copy.path),
        )
        for name, copy in sorted(copies.items())
    ]
    try:
        stale = load(address, schema, tables, run_id)
    except ChurnError as error:
        outcome = "The files are published, and the database is as it was."
        raise type(error)(f"{error}\n{outcome}") from None
    lines = [f"Loaded: {len(tables)} table(s) into the schema {schema} of {address}"]
    if stale:
        lines.append(f"Left there by an earlier run, and not renewed: {', '.join(stale)}")
    if not address.is_postgresql and Path(address.target).stem.lower() == schema.lower():
        lines.append(f"The file has the schema's name, so DuckDB needs {schema}.{schema}.TABLE.")
    return lines


def _batches(storage: Storage, folder: str) -> Iterator[Any]:
    """Yields the rows of a folder of Parquet files as Arrow batches."""
    import pyarrow.parquet as pq

    for file in data_files(storage, folder):
        parquet = pq.ParquetFile(_StoredFile(storage, file), coerce_int96_timestamp_unit="us")
        for group in range(parquet.num_row_groups):
            yield from parquet.iter_batches(_BATCH_ROWS, [group], use_threads=False)


class _StoredFile(io.RawIOBase):
    """A file that pyarrow can read piece by piece, wherever the engine can reach it."""

    def __init__(self, storage: Storage, file: Entry) -> None:
        self._storage, self._file, self._position = storage, file, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Moves to `offset` from the start, the current place or the end (`whence` 0, 1 or 2)."""
        self._position = (0, self._position, self._file.size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        wanted = self._file.size if size < 0 else size
        content = self._storage.read(self._file.path, wanted, self._position)
        self._position += len(content)
        return content
