"""Any file system that pyarrow knows, for sessions without a JVM. Paths are spelled as Hadoop's."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem

from churn_etl.engine.files import Entry, ParquetField, ParquetFooter, nested_field, parquet_field
from churn_etl.errors import ChurnError

_URI = re.compile(r"([A-Za-z][A-Za-z\d+.-]*):(?://([^/]*))?(/.*)?", re.DOTALL)
_ARROW_SCHEMES = {"s3a": "s3", "s3n": "s3"}
# The limit of S3's CopyObject, which is all that `copy_file` calls.
_MOST_BYTES_IN_A_COPY = 5 * 10**9


class ArrowFiles:
    """Implements `files.Files` with pyarrow. Every method but `qualify` takes a full URI."""

    def __init__(self) -> None:
        # For each scheme and host or bucket: pyarrow's file system, and the root's path within it.
        self._roots: dict[tuple[str, str], tuple[Any, str]] = {
            ("file", ""): (LocalFileSystem(), "")
        }

    def qualify(self, path: str) -> str:
        """Returns the path as a full URI, spelled as Hadoop would: file:/data/x or s3a://bucket/x."""
        scheme, authority, rest = _split(path)
        return f"{scheme}://{authority}{rest}" if authority else f"{scheme}:{rest}"

    def _locate(self, path: str) -> tuple[Any, str]:
        """Returns pyarrow's file system for a URI, and the path within that file system."""
        scheme, authority, rest = _split(path)
        if (scheme, authority) not in self._roots:
            try:
                root = FileSystem.from_uri(f"{_ARROW_SCHEMES.get(scheme, scheme)}://{authority}/")
            except pa.ArrowInvalid as error:
                raise ChurnError(
                    f"Cannot reach {path}: {error}\nWithout a JVM, use a local folder or an s3,"
                    " gs, abfss or hdfs URI."
                ) from error
            self._roots[scheme, authority] = root
        files, bucket = self._roots[scheme, authority]
        return files, (bucket.rstrip("/") + rest).rstrip("/") or "/"

    def entry(self, path: str) -> Entry | None:
        """Returns the file or folder at the path, or None if there is none."""
        files, located = self._locate(path)
        info = files.get_file_info(located)
        return None if info.type == FileType.NotFound else _entry(path, info)

    def children(self, folder: str) -> list[Entry]:
        """Returns a folder's entries, unsorted, or none if the folder is absent."""
        files, located = self._locate(folder)
        found = files.get_file_info(FileSelector(located, allow_not_found=True))
        return [_entry(f"{folder.rstrip('/')}/{info.base_name}", info) for info in found]

    def open(self, path: str) -> Any:
        """Returns a file as a binary stream that can seek."""
        files, located = self._locate(path)
        return files.open_input_file(located)

    def read(self, path: str, size: int, offset: int) -> bytes:
        """Returns up to `size` bytes of a file, from `offset` on."""
        with self.open(path) as file:
            return bytes(file.read_at(max(min(size, file.size() - offset), 0), offset))

    @contextmanager
    def creating(self, path: str) -> Iterator[Any]:
        """Yields a stream that writes a new file, in a folder that is made if need be."""
        files, located = self._locate(path)
        if _has_folders(files):
            files.create_dir(posixpath.dirname(located))
        with files.open_output_stream(located, compression=None) as stream:
            yield stream

    def write(self, path: str, content: bytes) -> None:
        with self.creating(path) as stream:
            stream.write(content)

    def move(self, source: str, destination: str) -> bool:
        """Moves a file or a folder within one store. Returns True, since a failure raises.

        In an object store it copies each file and then deletes the source, so it is not atomic.
        """
        (files, start), (_, end) = self._locate(source), self._locate(destination)
        if _has_folders(files):
            files.move(start, end)
            return True
        # S3 has no move, nor has Azure without a hierarchical namespace.
        top = files.get_file_info(start)
        found = [top] if top.is_file else files.get_file_info(FileSelector(start, recursive=True))
        for info in found:
            if info.is_file:
                _copy(files, info, end + info.path.removeprefix(start))
        return self.delete(source)

    def delete(self, path: str) -> bool:
        """Deletes a file or a whole folder, if it exists. Returns True, since a failure raises."""
        files, located = self._locate(path)
        with suppress(FileNotFoundError):
            is_folder = files.get_file_info(located).type == FileType.Directory
            (files.delete_dir if is_folder else files.delete_file)(located)
        return True

    def _footer(self, path: str) -> Any:
        with self.open(path) as file:
            return pq.read_metadata(file)

    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]:
        """Returns a Parquet file's top-level columns, with the types that Spark gives them."""
        schema = self._footer(path).schema
        # Parquet lists only leaf columns. A leaf at the top level that does not repeat is a plain
        # column, and any other is part of a list, a map or a struct.
        leaves = map(schema.column, range(len(schema)))
        flat = {c.name: c for c in leaves if c.path == c.name and not c.max_repetition_level}
        return tuple(
            _field(flat[name]) if name in flat else nested_field(name)
            for name in schema.to_arrow_schema().names
        )

    def parquet_rows(self, path: str) -> int:
        return int(self._footer(path).num_rows)

    def parquet_footer(self, path: str) -> ParquetFooter:
        """Returns the codecs of the file's first row group, and its footer's keys and values."""
        footer = self._footer(path)
        columns = range(footer.num_columns if footer.num_row_groups else 0)
        codecs = {footer.row_group(0).column(index).compression for index in columns}
        tags = {
            key.decode(errors="replace"): value.decode(errors="replace")
            for key, value in (footer.metadata or {}).items()
        }
        return ParquetFooter(codecs, tags)


def _split(path: str) -> tuple[str, str, str]:
    """Returns a URI's scheme, its host or bucket, and its normalised absolute path.

    A path without a scheme is a local one, and may be relative to the working directory.
    """
    uri = _URI.fullmatch(path)
    scheme, authority, rest = uri.groups("") if uri else ("file", "", os.path.abspath(path))
    return scheme, authority, posixpath.normpath("/" + rest.lstrip("/"))


def _has_folders(files: Any) -> bool:
    """Whether folders really exist there. An object store cannot make or rename one."""
    return files.type_name in ("local", "hdfs")


def _copy(files: Any, file: Any, destination: str) -> None:
    """Copies a file within its store, or through this process if the store cannot copy so much.

    `files` is pyarrow's file system, `file` is a FileInfo, and `destination` is a path in `files`.
    """
    if file.size <= _MOST_BYTES_IN_A_COPY:
        files.copy_file(file.path, destination)
        return
    with (
        files.open_input_stream(file.path, compression=None) as source,
        files.open_output_stream(destination, compression=None) as target,
    ):
        shutil.copyfileobj(source, target, 16 << 20)


def _entry(path: str, info: Any) -> Entry:
    return Entry(path, info.size or 0, info.type == FileType.Directory)


def _field(column: Any) -> ParquetField:
    """Returns a column of pyarrow's Parquet schema with the type that Spark gives it."""
    logical = column.logical_type.type
    details = json.loads(column.logical_type.to_json())
    return parquet_field(
        column.name,
        column.physical_type,
        None if logical == "NONE" else logical,
        digits=(column.precision, column.scale),
        in_nanoseconds=details.get("timeUnit") == "nanoseconds",
        is_wall_clock=details.get("isAdjustedToUTC") is False,
        bits=details.get("bitWidth", 0),
        is_signed=details.get("isSigned", True),
    )
