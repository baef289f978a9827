"""Works out how a text file is written, from its first megabyte."""

import bz2
import codecs
import csv
import io
import json
import math
import re
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from churn_etl.engine.failures import unreadable_file
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_HEADER_BYTES
from churn_etl.sources.encodings import EncodingOf
from churn_etl.sources.names import ColumnFinder

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
MAX_TITLE_ROWS = 50

_JSON_OBJECTS_SAMPLED = 200
# A number or a date, which no header has.
_DATUM = re.compile(r"-?\d[\d.,/: TZ+-]*")
# Spark drops the header by its cells, so they must read here as they do there.
TRIMMED_BY_SPARK = "".join(map(chr, range(33)))
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_OTHER_KINDS = {
    b"PAR1": "Parquet",
    b"ORC\x00": "ORC",
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x1f\x8b": "gzip, but its name does not end in .gz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
}


@dataclass(frozen=True)
class Head:
    text: str
    encoding: str
    is_whole: bool
    # Whether all of the file is known to be text in that encoding.
    decodes: bool


@dataclass(frozen=True)
class CsvDialect:
    encoding: str
    separator: str
    escape: str
    line_end: str
    # The rows above the data; the last is the header.
    top_rows: tuple[tuple[str, ...], ...]
    names: tuple[str, ...]


def read_head(storage: Storage, file: Entry, encoding_of: EncodingOf) -> Head:
    """A byte-order mark states the encoding, whatever else does."""
    content = storage.read(file.path, MAX_HEADER_BYTES)
    try:
        if file.name.endswith(".gz"):
            content = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(content, MAX_HEADER_BYTES)
        elif file.name.endswith(".bz2"):
            content = bz2.BZ2Decompressor().decompress(content, MAX_HEADER_BYTES)
    except (zlib.error, OSError) as error:
        raise ChurnError(unreadable_file(file.path, str(error))) from error
    for start, kind in _OTHER_KINDS.items():
        if content.startswith(start):
            raise ChurnError(unreadable_file(file.path, f"it is not plain text; it is {kind}"))
    # A compressed file may hold several streams, of which this is the first.
    is_whole = file.size < MAX_HEADER_BYTES and not file.name.endswith((".gz", ".bz2"))
    marked = next(
        (name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), None
    )
    chosen = marked or encoding_of(content)
    text = content.decode(chosen, errors="replace")
    decodes = is_whole and text == content.decode(chosen, errors="ignore")
    return Head(text.removeprefix("\ufeff"), chosen, is_whole, decodes)


def find_header(rows: Sequence[Sequence[str]], finder: ColumnFinder) -> tuple[int, int]:
    """(how many of our columns it names, its position) for the row that names the most."""
    scores = [len(finder.matches(row)) for row in rows[: MAX_TITLE_ROWS + 1]] or [0]
    return max(scores), scores.index(max(scores))


def csv_dialect(
    head: Head, path: str, finder: ColumnFinder, options: Mapping[str, str]
) -> CsvDialect:
    """The separator is the one that brings out our columns, unless `options` give it."""
    if len(head.text) >= MAX_HEADER_BYTES // 2 and not re.search("[\r\n]", head.text):
        raise ChurnError(
            f"{finder.table.name}: the first line of {shown(path)} is longer than the limit of"
            f" {MAX_HEADER_BYTES:,} bytes.\nCheck that it is a CSV file."
        )
    given = options.get("sep", options.get("delimiter", "")).replace("\\t", "\t")
    quote = options.get("quote", '"') or "\0"
    candidates = {
        separator: list(islice(_rows(head.text, separator, quote), MAX_TITLE_ROWS + 20))
        for separator in ([given] if given else SEPARATORS)
    }
    found = {separator: find_header(rows, finder) for separator, rows in candidates.items()}
    separator = max(
        found, key=lambda key: (found[key][0], max(map(len, candidates[key]), default=0))
    )
    rows, (score, at) = candidates[separator] or [()], found[separator]
    escape = options.get("escape") or _escape(head.text, separator, quote)
    # The CR of a CRLF goes as trailing white space, so the two kinds of line end may mix.
    line_end = "\r" if re.match(r"[^\r\n]*\r+(?![\r\n])", head.text) else "\n"
    if options.get("header", "").lower() == "false":
        numbered = tuple(f"_c{index}" for index in range(max(map(len, rows))))
        return CsvDialect(head.encoding, separator, escape, line_end, (), numbered)
    if not score and any(_DATUM.fullmatch(cell) for cell in rows[0]):
        raise ChurnError(
            f"{finder.table.name}: {shown(path)} seems to have no header: its first row is data."
            "\nExport it with a first row that names the columns."
        )
    width = sum(map(bool, rows[at]))
    if any(sum(map(bool, row)) >= width and re.search(r"\d", "".join(row)) for row in rows[:at]):
        raise ChurnError(
            f"{finder.table.name}: {shown(path)} has full rows above its header, which may be data."
            "\nMove the header to the top, or remove those rows."
        )
    # R's write.table leaves the row names out of the header.
    data = rows[at + 1 : at + 20]
    one_longer = bool(data) and all(len(row) == len(rows[at]) + 1 and row[-1] for row in data)
    has_row_names = one_longer and all(row[0].isdigit() for row in data) and '"1"' in head.text
    names = ("",) * has_row_names + rows[at]
    return CsvDialect(head.encoding, separator, escape, line_end, tuple(rows[: at + 1]), names)


@dataclass(frozen=True)
class JsonDialect:
    encoding: str
    is_array: bool
    # The keys that spell our columns.
    names: tuple[str, ...]


def json_dialect(head: Head, path: str, finder: ColumnFinder) -> tuple[JsonDialect, list[str]]:
    """Also returns all the keys of the first objects."""
    text, keys, decoder = head.text.lstrip(), {}, json.JSONDecoder(strict=False)
    if text[0] not in "[{":
        raise ChurnError(unreadable_file(path, "it does not begin with a JSON object"))
    at = 0
    for _ in range(_JSON_OBJECTS_SAMPLED):
        if (at := text.find("{", at)) < 0:
            break
        try:
            record, at = decoder.raw_decode(text, at)
            keys.update(dict.fromkeys(record))
        except (ValueError, RecursionError):
            at += 1
    found = {at for positions in finder.matches([*keys]).values() for at in positions}
    names = sorted(key for at, key in enumerate(keys) if at in found or finder.watches(key))
    return JsonDialect(head.encoding, text[0] == "[", tuple(names)), [*keys]


def _escape(text: str, separator: str, quote: str) -> str:
    """Spark's writer puts a backslash before a quote, where all others double it."""

    def lines_read(escape: str | None) -> float:
        rows = _reader(text, separator, quote, escapechar=escape, strict=True)
        try:
            deque(rows, 0)
        except csv.Error:
            return int(rows.line_num)
        return math.inf

    return "\\" if f"\\{quote}" in text and lines_read("\\") > lines_read(None) else quote


def _reader(text: str, separator: str, quote: str, **options: Any) -> Any:
    # Python takes a separator of one character, and before 3.11 no NUL.
    lines = io.StringIO(text.replace("\0", "").replace(separator, "\x1f"), newline="")
    quoting = {"quoting": csv.QUOTE_NONE} if quote == "\0" else {"quotechar": quote[0]}
    return csv.reader(lines, delimiter="\x1f", skipinitialspace=True, **quoting, **options)


def _rows(text: str, separator: str, quote: str) -> Iterator[tuple[str, ...]]:
    try:
        for row in _reader(text, separator, quote):
            cells = tuple(cell.replace("\x1f", separator).strip(TRIMMED_BY_SPARK) for cell in row)
            if any(cells):
                yield cells
    except csv.Error:
        # An overlong field: Spark applies the stated limit when it reads the file.
        return
