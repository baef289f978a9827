"""Writes Arrow tables as the Parquet, CSV or JSON files that Spark would write. Sail needs this.

Each writer takes an open binary stream, an Arrow schema, and the rows as several Arrow tables.
"""

import json
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_json_text = json.JSONEncoder(ensure_ascii=False).encode


def write_parquet(stream: Any, schema: Any, tables: Iterable[Any]) -> None:
    with pq.ParquetWriter(stream, schema, store_schema=False) as writer:
        for table in tables:
            writer.write_table(table)


def write_csv(stream: Any, schema: Any, tables: Iterable[Any]) -> None:
    """Writes a header line and the rows. A null is an empty field."""
    stream.write(f"{','.join(_csv_texts(pa.array(schema.names)).to_pylist())}\n".encode())
    for table in tables:
        cells = (_cells(column.combine_chunks(), _csv_texts) for column in table.columns)
        _write_lines(stream, pc.binary_join_element_wise(*cells, ",", null_handling="replace"))


def write_json(stream: Any, schema: Any, tables: Iterable[Any]) -> None:
    """Writes one JSON object on each line. A null is written as null, and not left out."""
    for table in tables:
        pieces: list[Any] = []
        for name, column in zip(schema.names, table.columns, strict=True):
            key = f"{',' if pieces else '{'}{_json_text(name)}:"
            pieces += [key, _cells(column.combine_chunks(), _json_texts).fill_null("null")]
        _write_lines(stream, _joined(*pieces, "}"))


def _write_lines(stream: Any, lines: Any) -> None:
    """Writes an Arrow array of texts as lines. Arrow joins them, so no Python runs for each row."""
    as_one_list = pa.ListArray.from_arrays([0, len(lines)], _joined(lines, "\n"))
    stream.write(pc.binary_join(as_one_list, "")[0].as_buffer())


def _joined(*pieces: Any) -> Any:
    """Returns each row's texts, one after the other. A plain `str` goes into every row."""
    return pc.binary_join_element_wise(*pieces, "")


def _corrected(texts: Any, is_wrong: Any, correct: Callable[[str], str]) -> Any:
    """Returns an Arrow array of texts, with `correct` applied in Python where `is_wrong`."""
    mask = is_wrong.fill_null(False)
    wrong = texts.filter(mask).to_pylist()
    return pc.replace_with_mask(texts, mask, pa.array(map(correct, wrong))) if wrong else texts


def _csv_texts(texts: Any) -> Any:
    """Returns CSV fields, quoted if need be. Empty text is quoted, to tell it from null."""
    needs_quotes = pc.match_substring_regex(texts, '^$|[,"\r\n]')
    if not needs_quotes.true_count:
        return texts
    return pc.if_else(
        needs_quotes, _joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts
    )


def _json_texts(texts: Any) -> Any:
    """Returns each text as a JSON string: in quotes, and escaped if need be."""
    needs_escapes = pc.match_substring_regex(texts, r'["\\\x00-\x1f]')
    return _corrected(_joined('"', texts, '"'), needs_escapes, lambda text: _json_text(text[1:-1]))


def _cells(column: Any, as_texts: Callable[[Any], Any]) -> Any:
    """Returns an Arrow column as the texts that Spark would write for it. A null stays null.

    `as_texts` is `_csv_texts` or `_json_texts`. It quotes the values that are written as text:
    strings, dates, timestamps, NaN and Infinity. A timestamp is in UTC, to the millisecond.
    """
    kind = column.type
    if pa.types.is_timestamp(kind):
        times = pc.floor_temporal(column.cast(pa.timestamp("us")), unit="millisecond")
        return as_texts(pc.strftime(times.cast(pa.timestamp("ms")), "%Y-%m-%dT%H:%M:%SZ"))
    cells = column.cast(pa.string())
    if pa.types.is_floating(kind):
        # Arrow prints a double of ordinary size as Java does, but for the .0 of a whole number.
        cells = pc.if_else(pc.match_substring(cells, "."), cells, _joined(cells, ".0"))
        size = pc.abs(column)
        is_ordinary = pc.and_(pc.greater_equal(size, 1e-3), pc.less(size, 1e7))
        is_unusual = pc.invert(pc.or_(is_ordinary, pc.equal(size, 0)))
        cells = _corrected(cells, is_unusual, lambda cell: _as_java_prints(cell.removesuffix(".0")))
        # NaN and Infinity are text.
        is_finite = pc.is_finite(column)
        return pc.if_else(is_finite, cells, as_texts(cells)) if is_finite.false_count else cells
    return as_texts(cells) if pa.types.is_string(kind) or pa.types.is_date(kind) else cells


def _as_java_prints(cell: str) -> str:
    """Respells a very large or small double as Java prints it: 1.0E7, 1.0E-4, Infinity or NaN."""
    if not math.isfinite(float(cell)):
        return str(Decimal(cell))
    digits, _, exponent = f"{Decimal(cell).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
