"""Reads, writes and lists files, wherever the engine can reach them."""

import os
import shutil
import stat
from typing import TYPE_CHECKING

from churn_etl.engine.files import Entry, ParquetField, ParquetFooter, local_path
from churn_etl.errors import StorageError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["Entry", "Storage", "local_path"]


class Storage:
    """The file operations of one session, on local disks and in remote stores.

    The caller must pass each path as `qualify` returns it, such as file:/data/my file.csv, with no
    %20 or other escapes. Most operations on local files use Python directly, for speed. The rest go
    to the engine's `Files`: Hadoop's file system in the JVM, or pyarrow's.
    """

    def __init__(self, spark: "SparkSession") -> None:
        # Imported here, so that `explain` and `close` can use this module without pyspark.
        from churn_etl.engine.choosing import engine_of

        self._engine = engine_of(spark)
        self._files = self._engine.files()

    def qualify(self, path: str) -> str:
        """Returns a user's path as a full URI, such as file:/data/x."""
        return self._files.qualify(path)

    def for_reader(self, path: str) -> str:
        """Returns the path for `spark.read`, which must not take a * in it for a pattern."""
        return self._engine.for_reader(path)

    @property
    def lists_folders(self) -> bool:
        """Whether a reader may be given a folder. If not, it needs the name of each file."""
        return not self._engine.reads_in_process

    def for_writer(self, path: str) -> str:
        """Returns the path in the spelling that the engine's `DataFrame.write` needs."""
        return self._engine.for_writer(path)

    def entry(self, path: str) -> Entry | None:
        """Returns the file or folder at the path, or None if there is none."""
        local = local_path(path)
        return _local_entry(path, local) if local else self._files.entry(path)

    def exists(self, path: str) -> bool:
        return self.entry(path) is not None

    def children(self, folder: str) -> list[Entry]:
        """Returns a folder's entries in the order of their names, or none if it is absent."""
        if not (local := local_path(folder)):
            return sorted(self._files.children(folder))
        # Listing through the JVM costs several round trips a file, and inputs have hundreds.
        try:
            names = sorted(os.listdir(local))
        except (FileNotFoundError, NotADirectoryError):
            return []
        # A file that disappears during the listing is left out.
        entries = (_local_entry(f"{folder.rstrip('/')}/{n}", os.path.join(local, n)) for n in names)
        return [entry for entry in entries if entry]

    def read(self, path: str, size: int, offset: int = 0) -> bytes:
        """Returns up to `size` bytes of a file, from `offset` on."""
        if local := local_path(path):
            with open(local, "rb") as file:
                file.seek(offset)
                return file.read(size)
        return self._files.read(path, size, offset)

    def read_if_present(self, path: str) -> bytes | None:
        """Returns a small file's content, or None if it is absent or another run removed it."""
        try:
            entry = self.entry(path)
            return self.read(path, entry.size) if entry and not entry.is_folder else None
        except Exception:
            # Each store has errors of its own for a file that goes while it is read.
            if self.exists(path):
                raise
            return None

    def write(self, path: str, content: bytes) -> None:
        """Creates or replaces a file, and makes its folder if need be."""
        self._files.write(path, content)

    def move(self, source: str, destination: str) -> None:
        """Renames a file or a folder. The caller must ensure that the destination is absent."""
        # A local move avoids the JVM, because the signal that stops a run may have ended the JVM
        # first.
        if (start := local_path(source)) and (end := local_path(destination)):
            os.rename(start, end)
        elif not self._files.move(source, destination):
            raise StorageError(f"Could not move {source} to {destination}. Check the permissions.")

    def delete(self, path: str) -> None:
        """Deletes a file, or a folder with all that it holds. An absent path is no error."""
        if not (local := local_path(path)):
            if not self._files.delete(path):
                raise StorageError(f"Could not delete {path}. Check the permissions.")
        elif os.path.isdir(local) and not os.path.islink(local):
            shutil.rmtree(local)
        elif os.path.lexists(local):
            # For a link, this deletes the link and leaves what it points to.
            os.unlink(local)

    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]:
        """Returns a Parquet file's columns, from its footer.

        Asking Spark would cost a job, and would fail if even an unused column had an odd type.
        """
        return self._files.parquet_fields(path)

    def parquet_rows(self, path: str) -> int:
        """Returns a Parquet file's number of rows, from its footer."""
        return self._files.parquet_rows(path)

    def parquet_footer(self, path: str) -> ParquetFooter:
        """Returns a Parquet file's compression codecs and its footer's key-value metadata."""
        return self._files.parquet_footer(path)


def _local_entry(path: str, local: str) -> Entry | None:
    """Returns the entry for the URI `path`, which is `local` on this machine, or None."""
    try:
        status = os.stat(local)
    except (FileNotFoundError, NotADirectoryError):
        # A broken link counts as a file of one byte, so that it is read, and the read fails.
        return Entry(path, 1, False) if os.path.islink(local) else None
    return Entry(path, status.st_size, stat.S_ISDIR(status.st_mode))
