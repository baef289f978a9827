"""Opens files in Python, and hands their rows to the engine as Arrow tables.

This is for Sail, whose own readers treat odd files differently from Spark's. The code here follows
Spark, so that both engines see the same rows. `keys` are partition columns, whose values come from
`name=value` folders. `arrow_csv.py` reads CSV, and `json_records.py` reads JSON.
"""

import csv
import io
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from churn_etl.engine.failures import remedy_for, root_cause, unreadable_file
from churn_etl.engine.storage import Entry
from churn_etl.errors import ChurnError, Unsupported
from churn_etl.limits import MAX_LINE_BYTES
from churn_etl.sources.formats.dialect import (
    decompressor_for,
    line_too_long,
    too_many_columns,
)
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.parts import SAYS_TOTAL
from churn_etl.sources.request import Request

# The reader options that the readers in Python honour. Any other needs Spark's reader.
_KNOWN_OPTIONS = {"sep", "delimiter", "quote", "escape", "header", "encoding", "charset"}


@contextmanager
def opened_file(request: Request, file: Entry) -> Iterator[Any]:
    """Yields a file's decompressed bytes as a stream, and turns a failed read into a ChurnError.

    Raises `Unsupported` if the user gave a reader option that only Spark has.
    """
    if unknown := set(request.options) - _KNOWN_OPTIONS:
        raise Unsupported(f"{request.section}.options: Sail lacks the option {min(unknown)}")
    unpack = decompressor_for(file.name)
    try:
        with request.session.engine.open(file.path) as stream:
            yield unpack(stream) if unpack else stream
    except _LineTooLong:
        raise line_too_long(request.table.name, file.path) from None
    except TooManyColumns:
        raise too_many_columns(request.table.name, file.path) from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid) as error:
        message = unreadable_file(file.path, root_cause(error), remedy_for(error))
        raise ChurnError(f"{request.table.name}: {message}") from error


class _LineTooLong(Exception):
    """A line is over the limit. `opened_file` turns this into an error that names the file."""


class TooManyColumns(Exception):
    """A row has too many cells. `opened_file` turns this into an error that names the file."""


def decoded(stream: Any, encoding: str, line_end: str) -> TextIO:
    """Returns the bytes as text, without a byte-order mark. Lines end only at `line_end`."""
    text = io.TextIOWrapper(stream, encoding, errors="replace", newline=line_end)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def text_lines(text: TextIO, limit: int = MAX_LINE_BYTES) -> Iterator[str]:
    """Yields the lines, and raises `_LineTooLong` at one of about `limit` characters or more."""
    for line in iter(partial(text.readline, limit), ""):
        if len(line) >= limit - 1:
            raise _LineTooLong
        yield line


def with_keys(table: Any, folder: Folder, file: Entry, keys: Sequence[str]) -> Any:
    """Returns the Arrow table with a constant column for each of the file's partition keys."""
    for key in keys:
        value = pa.scalar(folder.keys_of(file)[key], pa.string())
        table = table.append_column(key, pa.repeat(value, len(table)))
    return table


def from_columns(
    request: Request, texts: Mapping[str, Sequence[str | None]], says_total: Sequence[bool]
) -> DataFrame:
    """Returns a DataFrame of a workbook's text columns, with the added column SAYS_TOTAL.

    `says_total` tells for each row whether it begins with a word such as "Total".
    """
    schema = pa.schema([*((name, pa.string()) for name in texts), (SAYS_TOTAL, pa.bool_())])
    table = pa.table([*texts.values(), says_total], schema=schema)
    return request.session.engine.from_arrow(schema, [table])


def parquet_columns(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    stored: Mapping[str, str],
    keys: Sequence[str],
) -> DataFrame | None:
    """Returns columns of Parquet files as Spark would read them, or None if Sail can do that.

    Sail cannot if partition keys are needed, or if it reads one of the types differently from
    Spark. `stored` has the columns to read, by their names in the files, and includes the `keys`.
    """
    names = [name for name in stored if name not in keys]

    def schema_of(file: Entry) -> Any:
        """Returns the columns' Arrow schema, and counts the file's rows against Sail's limit."""
        with opened_file(request, file) as stream:
            opened = pq.ParquetFile(stream)
        request.session.admit(opened.metadata.num_rows)
        return pa.schema((name, opened.schema_arrow.field(name).type) for name in names)

    def tables(file: Entry) -> Iterator[Any]:
        """Yields the file's rows in batches, with the keys added and the types of `schema`."""
        with opened_file(request, file) as stream:
            opened = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            for batch in opened.iter_batches(columns=names):
                yield with_keys(pa.table(batch), folder, file, keys).cast(schema, safe=False)

    def is_read_as_it_is(kind: Any) -> bool:
        """Returns whether Sail reads a column of this Arrow type as Spark does."""
        # Sail reads a time without a zone in the session's zone, and Spark reads it in UTC.
        return request.zone == "UTC" if pa.types.is_timestamp(kind) else kind == _plain(kind)

    schemas = [*map(schema_of, files)]
    if not keys and all(is_read_as_it_is(kind) for own in schemas for kind in own.types):
        return None
    plain = [(field.name, _plain(field.type)) for field in schemas[0]]
    schema = pa.schema([*plain, *((key, pa.string()) for key in keys)])
    return request.session.engine.from_arrow(schema, (t for file in files for t in tables(file)))


def _plain(kind: Any) -> Any:
    """Returns the Arrow type as Spark sees it, without the extras that pandas and Arrow record."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC")
    plain = {
        pa.null(): pa.int32(),
        pa.date64(): pa.date32(),
        pa.uint8(): pa.int16(),
        pa.uint16(): pa.int32(),
        pa.uint32(): pa.int64(),
        pa.uint64(): pa.decimal128(20, 0),
    }
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return pa.int64() if pa.types.is_duration(kind) else plain.get(kind, kind)
