"""The interface to a file system, and the records that describe files and Parquet columns.

hadoop_files.py implements it with the JVM, and arrow_files.py without one.
"""

import os
import re
from typing import NamedTuple, Protocol

# The `ParquetField.type` of a timestamp in nanoseconds, which Spark can read only as a long. If the
# timestamp has no time zone, the type is "nanoseconds_ntz".
NANOSECONDS = "nanoseconds"

_MOST_DECIMAL_DIGITS = 38
_GLOB_CHARACTER = re.compile(r"[\\{}\[\]*?]")
_PHYSICAL_TYPES = {
    "BOOLEAN": "boolean",
    "INT32": "int",
    "INT64": "bigint",
    "INT96": "timestamp",
    "FLOAT": "float",
    "DOUBLE": "double",
}
# Spark's type for a signed integer of so many bits. An unsigned one needs twice its bits.
_WHOLE_NUMBERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint", 128: "decimal(20,0)"}
_TEXT_TYPES = ("STRING", "ENUM", "JSON")


class Entry(NamedTuple):
    """A file or a folder. `path` is a qualified URI."""

    path: str
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class ParquetField(NamedTuple):
    """A top-level column of a Parquet file.

    `type` is Spark's name for its type, such as "bigint". If the column is not `readable`, `type`
    is what an error message calls it, such as "nested" or "UUID".
    """

    name: str
    type: str
    readable: bool = True


def parquet_field(
    name: str,
    physical: str,
    logical: str | None,
    *,
    digits: tuple[int, int] = (0, 0),
    in_nanoseconds: bool = False,
    is_wall_clock: bool = False,
    bits: int = 0,
    is_signed: bool = True,
) -> ParquetField:
    """Returns the column with the type that Spark gives it, from what the file's footer says.

    `physical` and `logical` are Parquet's own type names, such as INT32 and DATE. `digits` is a
    decimal's precision and scale. `is_wall_clock` marks a timestamp that has no time zone. `bits`
    and `is_signed` describe the logical type INT.
    """
    if logical == "DECIMAL":
        precision, scale = digits
        return ParquetField(
            name, f"decimal({precision},{scale})", readable=precision <= _MOST_DECIMAL_DIGITS
        )
    if logical == "TIMESTAMP":
        unit = NANOSECONDS if in_nanoseconds else "timestamp"
        return ParquetField(name, f"{unit}_ntz" if is_wall_clock else unit)
    if logical == "DATE":
        return ParquetField(name, "date")
    if logical in _TEXT_TYPES:
        return ParquetField(name, "string")
    if logical == "INT":
        return ParquetField(name, _WHOLE_NUMBERS[bits if is_signed else 2 * bits])
    if logical in (None, "BSON", "UNKNOWN"):
        return ParquetField(name, _PHYSICAL_TYPES.get(physical, "binary"))
    return ParquetField(name, "UUID" if logical == "UUID" else str(logical).lower(), readable=False)


def nested_field(name: str) -> ParquetField:
    """Returns a column that is a list, a map or a struct, marked as not `readable`."""
    return ParquetField(name, "nested", readable=False)


def local_path(path: str) -> str | None:
    """Returns /data/x for file:/data/x, and None for a path that is not on this machine.

    It also returns None for a path with no `file:`, and for every path on Windows.
    """
    return path.removeprefix("file:") if path.startswith("file:") and os.name == "posix" else None


def without_globbing(path: str) -> str:
    """Escapes characters such as * and [, since Spark reads every path as a pattern."""
    return _GLOB_CHARACTER.sub(r"\\\g<0>", path)


class ParquetFooter(NamedTuple):
    """How a Parquet file was written, which decides whether a GPU can read it."""

    # How the columns of the first row group are compressed, such as SNAPPY.
    codecs: set[str]
    # The footer's keys and values.
    tags: dict[str, str]


class Files(Protocol):
    """The file operations behind `Storage`. `move` and `delete` return whether they succeeded."""

    def qualify(self, path: str) -> str: ...
    def entry(self, path: str) -> Entry | None: ...
    def children(self, folder: str) -> list[Entry]: ...
    def read(self, path: str, size: int, offset: int) -> bytes: ...
    def write(self, path: str, content: bytes) -> None: ...
    def move(self, source: str, destination: str) -> bool: ...
    def delete(self, path: str) -> bool: ...
    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]: ...
    def parquet_rows(self, path: str) -> int: ...
    def parquet_footer(self, path: str) -> ParquetFooter: ...
