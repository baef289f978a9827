"""Reads JSON files in this process, for Sail, and gives the rows that Spark's reader would give.

A *record* is one JSON object, and becomes one row. A `dialect` says how a file is written. `keys`
are partition columns, whose values come from `name=value` folders.

The column `UNPARSED` holds the text of a line or a document that does not parse as records.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from churn_etl.engine.storage import Entry
from churn_etl.limits import MAX_LINE_BYTES
from churn_etl.sources.formats.dialect import JsonDialect
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.formats.in_process import decoded, opened_file, text_lines
from churn_etl.sources.parts import UNPARSED
from churn_etl.sources.request import Request

_Record = dict[str, Any]
_BATCH_RECORDS = 1 << 16
_read_json = json.JSONDecoder().decode
_write_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class JsonRecords:
    """The records of JSON files. They are read in batches, unless their schema is asked for."""

    def __init__(
        self,
        request: Request,
        folder: Folder,
        files: Sequence[Entry],
        dialect: JsonDialect,
        keys: Sequence[str],
    ) -> None:
        self._engine = request.session.engine
        self._unread = chain.from_iterable(
            _records(request, file, dialect, {key: folder.keys_of(file)[key] for key in keys})
            for file in files
        )
        # `schema` fills these two: every record, and each column as an Arrow array of its own type.
        self._held: list[_Record] = []
        self._typed: dict[str, Any] = {}

    def schema(self) -> StructType:
        """Returns the schema that Spark would infer, and keeps the typed columns for `load`.

        This holds every record in memory, since all of a column's values decide its type.
        """
        self._held += self._unread
        names = sorted({name for record in self._held for name in record})
        columns = {name: _typed([record.get(name) for record in self._held]) for name in names}
        self._typed = {name: column for name, column in columns.items() if column is not None}
        return from_arrow_schema(pa.table(self._typed).schema)

    def load(self, schema: StructType) -> DataFrame:
        """Returns the records as a DataFrame with the columns in `schema`.

        The caller may call this only once, because it uses up the files' records. Each field must
        be a string, or have the type that an earlier call of `schema()` gave it.
        """

        def table_of(records: Sequence[_Record]) -> Any:
            """Returns the records as an Arrow table. Typed columns come whole from `schema()`."""
            columns = {
                field.name: _as_text([record.get(field.name) for record in records])
                if field.dataType.typeName() == "string"
                else self._typed[field.name]
                for field in schema
            }
            return pa.table(columns)

        held = table_of(self._held)
        batches = iter(lambda: list(islice(self._unread, _BATCH_RECORDS)), [])
        return self._engine.from_arrow(held.schema, chain([held], map(table_of, batches)))


def _records(
    request: Request, file: Entry, dialect: JsonDialect, from_folders: _Record
) -> Iterator[_Record]:
    """Yields a file's records, each with `from_folders` added: its partition columns' values."""
    # A whole document, or an API's whole answer, is often written on one line.
    limit = sys.maxsize if dialect.is_document or dialect.envelope else MAX_LINE_BYTES
    with opened_file(request, file) as stream:
        lines = text_lines(decoded(stream, dialect.encoding, "\n"), limit)
        for text in ["".join(lines)] if dialect.is_document else filter(str.strip, lines):
            for record in _parsed(text, dialect.envelope):
                yield record | from_folders if from_folders else record


def _parsed(text: str, envelope: str | None) -> list[_Record]:
    """Returns the records in a JSON text, or else one record with the text under `UNPARSED`.

    `envelope` is the key that lists the records, if they are wrapped as in {"data": [...]}.
    """
    try:
        value = _read_json(text)
        if type(value) is dict and not envelope:
            return [value]
        rows = value if isinstance(value, list) else [value]
        rows = [row for page in rows for row in page[envelope]] if envelope else rows
        if all(isinstance(row, dict) for row in rows):
            return rows
    except (ValueError, RecursionError, LookupError, TypeError):
        pass
    return [{UNPARSED: text}]


def _as_text(values: Sequence[Any]) -> Any:
    """Returns the values as an Arrow array of text. What is not text is written as JSON."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds <= {int, float, bool}:
        # Writing them as one list is several times quicker, and none of them holds a comma.
        texts = pa.array(_write_json(values)[1:-1].split(","), pa.string())
        return pc.if_else(pc.equal(texts, "null"), None, texts)
    written = [v if v is None or type(v) is str else _write_json(v) for v in values]
    return pa.array(written, pa.string())


def _typed(values: Sequence[Any]) -> Any:
    """Returns one column's values as an Arrow array of the type that Spark would infer.

    Values whose types cannot be mixed become text. Returns None if the column holds only objects
    without keys, since Spark drops such a column.
    """
    try:
        column = pa.array(values)
    except (pa.ArrowException, OverflowError):
        return _as_text(values)
    kind = _storable(column.type)
    return column if kind == column.type else None if kind is None else pa.array(values, kind)


def _storable(kind: Any) -> Any:
    """Returns the Arrow type that Spark would infer, or None for an object without keys."""
    if pa.types.is_struct(kind):
        fields = [(field.name, _storable(field.type)) for field in kind]
        kept = [(name, inner) for name, inner in fields if inner is not None]
        return pa.struct(kept) if kept else None
    if pa.types.is_list(kind):
        inner = _storable(kind.value_type)
        return None if inner is None else pa.list_(inner)
    return pa.string() if pa.types.is_null(kind) else kind
