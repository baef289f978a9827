"""Works out how a CSV or JSON file is written, from a sample that is usually the whole file.

The result is the file's *dialect*: its encoding, separator, header and so on. The sample is the
file's *head*. A `finder` knows which columns are wanted ("our columns"), and the header is taken to
be the row that names the most of them. An *envelope* is the key under which a JSON document lists
its rows, like "data" in {"data": [...]}.
"""

import bz2
import codecs
import csv
import gzip
import io
import json
import math
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from churn_etl.config.spelling import encoding_name
from churn_etl.engine.failures import unreadable_file
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_COLUMNS, MAX_HEADER_BYTES, MAX_LINE_BYTES
from churn_etl.sources.column_names import ColumnFinder

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
MAX_TITLE_ROWS = 50

_JSON_OBJECTS_SAMPLED = 200
_PIECE_BYTES = 1 << 16
_BZIP2_END = 0x177245385090
_TAIL_CHARACTERS = 20_000
# Matches a number or a date, which a header would not have.
_DATUM = re.compile(r"-?\d[\d.,/: TZ+-]*")
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
# Matches the first cell of a title such as "From | 2025-01-01 | To | 2025-03-31".
_CAPTION = re.compile(r"(?i)from|as of|.*\b(?:date|period)|.*:")
# Spark drops the header by comparing its cells, so we must trim them as Spark does.
TRIMMED_BY_SPARK = "".join(map(chr, range(33)))
# How many cells beyond the header's width are read, to notice rows that are too long.
SPARE_CELLS = 3
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_OTHER_KINDS = {
    b"PAR1": "Parquet",
    b"ORC": "ORC",
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x1f\x8b": "gzip, but its name does not end in .gz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
}
# Matches a control character that is neither white space nor in use as a separator.
_NOT_TEXT = re.compile(rb"[\x00\x02-\x08\x0e-\x1b]")
SIGNATURE_BYTES = 1024

Row = tuple[str, ...]


@dataclass(frozen=True)
class Head:
    """The decoded start of a file."""

    text: str
    encoding: str
    # Whether the sample is all of the file.
    is_whole: bool
    # Whether all of the file is known to be text in that encoding.
    decodes: bool
    # Whether the sample's last line is already longer than `MAX_LINE_BYTES`.
    ends_in_long_line: bool = False


def decompressor_for(name: str) -> Any:
    """Returns `gzip.open` or `bz2.open` for a file whose name ends in .gz or .bz2, or else None."""
    return gzip.open if name.endswith(".gz") else bz2.open if name.endswith(".bz2") else None


def read_head(
    storage: Storage, file: Entry, encoding: str | None, size: int = MAX_HEADER_BYTES
) -> Head:
    """Returns a file's head: up to `size` of its first bytes, decompressed and decoded."""
    head = head_of(storage.read(file.path, min(size, file.size)), file.path, encoding, size)
    if file.path.endswith(".bz2") and not head.is_whole:
        # Spark takes a file that is cut between two blocks for whole. A whole one ends with a mark,
        # a checksum of 32 bits, and up to 7 bits of padding. Zeros or a newline may follow.
        tail = storage.read(file.path, MAX_HEADER_BYTES, max(file.size - MAX_HEADER_BYTES, 0))
        last = int.from_bytes(tail.rstrip(b"\0\r\n\t ")[-11:], "big")
        if f"{_BZIP2_END:048b}" not in f"{last:088b}":
            raise ChurnError(unreadable_file(file.path, "it lacks the end-of-stream marker"))
    return head


def head_of(content: bytes, path: str, encoding: str | None, size: int = MAX_HEADER_BYTES) -> Head:
    """Returns the head for `content`, which is up to `size` of a file's first bytes.

    The encoding comes from a byte-order mark, or else from `encoding`, or else is detected. Raises
    if the bytes are of another format, such as Parquet, or cannot be decompressed.
    """
    is_whole = len(content) < size
    if decompressor_for(path):
        content = _decompressed(content, path, size)
        is_whole = is_whole and len(content) < size
    for start, kind in _OTHER_KINDS.items():
        if has_signature(content, start):
            raise ChurnError(unreadable_file(path, f"it is not plain text; it is {kind}"))
    ends_in_long_line = len(content) - max(map(content.rfind, b"\r\n")) > MAX_LINE_BYTES
    if not is_whole and (end := max(content.rfind(b"\n"), content.rfind(b","))) > 0:
        # Cut at a line break or a comma, and at an even length, so that no character is cut in
        # half.
        content = content[: end + end % 2]
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark))
    chosen = encoding_name(next(marked, encoding) or _detected_encoding(content))
    text = content.decode(chosen, errors="replace")
    decodes = is_whole and ("\ufffd" not in text or text == content.decode(chosen, errors="ignore"))
    return Head(text.removeprefix("\ufeff"), chosen, is_whole, decodes, ends_in_long_line)


def has_signature(content: bytes, signature: bytes) -> bool:
    """Returns whether a file starts as a binary format does, and is not text such as ORCID,name.

    It looks at the first `SIGNATURE_BYTES` of `content`.
    """
    return content.startswith(signature) and bool(_NOT_TEXT.search(content, 0, SIGNATURE_BYTES))


def _decompressed(content: bytes, path: str, size: int) -> bytes:
    """Returns up to `size` bytes of what a .gz or .bz2 file holds, given up to `size` of its own.

    Raises if the file is corrupt or cut short within those bytes.
    """
    stream = decompressor_for(path)(io.BytesIO(content))
    found = bytearray()
    try:
        # In pieces, because a read that meets the end of a sample returns nothing of what it found.
        while piece := stream.read1(min(size - len(found), _PIECE_BYTES)):
            found += piece
    except (EOFError, OSError, zlib.error) as error:
        if len(content) < size or not isinstance(error, EOFError):
            raise ChurnError(unreadable_file(path, str(error))) from error
    return bytes(found)


def line_too_long(table: str, path: str) -> ChurnError:
    """Returns the error for a line that is over the limit."""
    return ChurnError(
        f"{table}: a line of {shown(path)} is longer than the limit of {MAX_LINE_BYTES >> 20} MiB."
        "\nCheck that the file has one row on each line."
    )


def too_many_columns(table: str, path: str) -> ChurnError:
    """Returns the error for a row with more columns than the limit."""
    return ChurnError(
        f"{table}: a row of {shown(path)} has more than the limit of {MAX_COLUMNS:,} columns.\n"
        "Check that the file has one row on each line, or export only the columns that you use."
    )


def _detected_encoding(content: bytes) -> str:
    """Returns UTF-16 if many bytes are zero, else UTF-8 if it is valid, else Windows-1252."""
    from charset_normalizer import from_bytes

    # The library scores how much a text looks like prose, which a table does not. So it may rule
    # nothing out by that score, nor rank another encoding above valid UTF-8.
    is_wide = content.count(0, 0, 2000) > min(len(content), 2000) / 8
    allowed = ["utf_16_le", "utf_16_be"] if is_wide else ["utf_8", "cp1252"]
    fits = from_bytes(content, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    return min((fit.encoding for fit in fits), key=lambda name: name != "utf_8", default="utf-8")


@dataclass(frozen=True)
class CsvDialect:
    """How a CSV file is written. Files with equal dialects are read together."""

    encoding: str
    separator: str
    quote: str
    escape: str
    line_end: str
    # The rows above the data; the last is the header.
    top_rows: tuple[Row, ...]
    # The columns' names. A file without a header has _c0, _c1 and so on.
    names: Row
    footer: tuple[Row, ...] = ()

    @property
    def not_data(self) -> tuple[Row, ...]:
        """Returns the rows to drop: a blank row, the titles, the header and the footer."""
        return ((), *self.top_rows, *self.footer)

    @property
    def signs_of_runaway_quote(self) -> dict[str, str]:
        """Returns regular expressions that match a row in which a quote was not closed.

        They apply to the row's cells, joined by the character 0x1F. The main sign is a cell that
        has swallowed another row: a line break, then a row's worth of separators. Each pattern's
        key is a text to search for first, which is much quicker than the pattern.
        """
        mark = f"\\x{ord(self.separator[0]):02x}"
        # Regular expressions limit a repeat to 1,000.
        separators = min(len(self.names) - 1, 1000)
        signs = {self.line_end: rf"[\r\n](?:[^\r\n\x1f{mark}]*{mark}){{{separators}}}"}
        if self.escape == '"':
            # A cell that still starts with a quote and holds \". The file escapes quotes with a
            # backslash, which the sample did not show.
            signs['\\"'] = r'(?:^|\x1f)"[^"\x1f]*\\"'
        return signs


def find_header(rows: Sequence[Sequence[str]], finder: ColumnFinder) -> tuple[int, int]:
    """Returns the number of our columns that the header names, and the header's position.

    The header is the row that names the most, with at most `MAX_TITLE_ROWS` rows above it. In a
    tie, the earliest row wins.
    """
    scores = [len(finder.matches(row)) for row in rows[: MAX_TITLE_ROWS + 1]] or [0]
    return max(scores), scores.index(max(scores))


def header_position(lines: Iterable[Row], finder: ColumnFinder, path: str) -> int:
    """Returns the header's position among the non-blank rows. `lines` has the blank ones too.

    Raises if there is no header, or if a row above it may be data, as after a sheet was sorted with
    its header.
    """
    filled = dict(islice(((n, row) for n, row in enumerate(lines) if any(row)), 2 * MAX_TITLE_ROWS))
    numbers, rows = [*filled], [*filled.values()] or [()]
    score, at = find_header(rows, finder)
    if not score and any(_DATUM.fullmatch(cell) for cell in rows[0]):
        raise ChurnError(
            f"{finder.table.name}: {shown(path)} seems to have no header: its first row is data."
            "\nExport it with a first row that names the columns."
        )
    table = [*map(_layout, rows[at:])]
    for above, row in enumerate(rows[:at]):
        # Sorting leaves no blank row, so a row above one needs both signs.
        has_gap = numbers[at] - numbers[above] > at - above
        if _signs_of_data(row, table) >= (2 if has_gap else 1):
            raise ChurnError(
                f"{finder.table.name}: {shown(path)} has rows above its header that look like data."
                "\nMove the header to the top, or remove those rows."
            )
    return at


def _layout(row: Row) -> dict[int, str]:
    """Returns what each filled cell holds, by its position: a date, other digits, or only words."""
    return {
        at: "date" if _DATE.match(cell) else "digits" if re.search(r"\d", cell) else "words"
        for at, cell in enumerate(row)
        if cell
    }


def _signs_of_data(row: Row, table: Sequence[Mapping[int, str]]) -> int:
    """Counts two signs that a row is data: it is as full as the header, and is like a row below.

    `table` has the layouts of the header and the rows below. A row shows neither sign if it has no
    digit, starts with a caption, or is wider than the table.
    """
    cells, (header, *below) = _layout(row), table
    is_wider = max(cells) > max(map(max, table))
    if {*cells.values()} == {"words"} or _CAPTION.fullmatch(row[min(cells)]) or is_wider:
        return 0
    # Any label with its value is like a row of two cells, so that likeness is no sign.
    return (len(cells) >= len(header)) + (len(cells) > 2 and cells in below)


def first_rows(
    text: str, finder: ColumnFinder, separator: str = "", quote: str = '"'
) -> tuple[str, list[Row]]:
    """Returns the separator, and the first non-blank rows as it splits them.

    Unless `separator` is given, the best is the one that reveals the most of our columns or,
    failing that, the first to split a row.
    """

    def merit(mark: str) -> tuple[int, ...]:
        """Returns a rank for a separator: columns found, then how early and widely it splits."""
        rows = candidates[mark]
        # In a tie, a comma is the likeliest to be part of the text.
        split = ((-at, len(row), mark != ",") for at, row in enumerate(rows) if len(row) > 1)
        return find_header(rows, finder)[0], *next(split, (-len(rows), 0, False))

    start = text[:MAX_HEADER_BYTES]
    candidates = {
        mark: list(islice(filter(any, _rows(start, mark, quote)), MAX_TITLE_ROWS + 20))
        for mark in ([separator] if separator else SEPARATORS)
    }
    best = max(candidates, key=merit)
    return best, candidates[best] or [()]


def csv_dialect(
    head: Head, path: str, finder: ColumnFinder, options: Mapping[str, str]
) -> CsvDialect:
    """Returns a CSV file's dialect. The user's `options` override what is detected.

    Raises if the file has no header, has data above its header, or is over a limit.
    """
    start = head.text[:MAX_HEADER_BYTES]
    if len(start) >= MAX_HEADER_BYTES // 2 and not re.search("[\r\n]", start):
        raise ChurnError(
            f"{finder.table.name}: the first line of {shown(path)} is longer than the limit of"
            f" {MAX_HEADER_BYTES:,} bytes.\nCheck that it is a CSV file."
        )
    if head.ends_in_long_line:
        raise line_too_long(finder.table.name, path)
    given = options.get("sep", options.get("delimiter", "")).replace("\\t", "\t")
    quote = options.get("quote", '"') or "\0"
    separator, rows = first_rows(start, finder, given, quote)
    if max(map(len, rows)) > MAX_COLUMNS:
        raise too_many_columns(finder.table.name, path)
    escape = options.get("escape") or _escape(head.text, separator, quote)
    # The CR of a CRLF goes as trailing white space, so the two kinds of line end may mix.
    line_end = "\r" if re.match(r"[^\r\n]*\r+(?![\r\n])", start) else "\n"
    marks = (head.encoding, separator, quote, escape, line_end)
    if options.get("header", "").lower() == "false":
        return CsvDialect(*marks, (), tuple(f"_c{index}" for index in range(max(map(len, rows)))))
    at = header_position(_rows(start, separator, quote), finder, path)
    # R's write.table starts each row with its number, and gives that column no name in the header.
    data = rows[at + 1 : at + 20]
    one_longer = bool(data) and all(len(row) == len(rows[at]) + 1 and row[-1] for row in data)
    has_row_names = one_longer and all(row[0].isdigit() for row in data) and '"1"' in start
    names = ("",) * has_row_names + rows[at]
    tail = head.text[-_TAIL_CHARACTERS:].partition(line_end)[2] if head.is_whole else ""
    footer = find_footer([*_rows(tail, separator, quote)]) if sum(map(bool, rows[at])) > 1 else []
    return CsvDialect(*marks, tuple(rows[: at + 1]), names, tuple(footer))


def find_footer(rows: Sequence[Row]) -> list[Row]:
    """Returns the lines of prose below the data, such as a copyright or "(3 rows)".

    Such a line fills only its first cell, but so does a data row that has only its id. So a footer
    must follow a blank row, or start with a cell that has a space where the data's first cells have
    none. Either way, one of its lines must have a space.
    """
    below = [*takewhile(lambda row: not any(row[1:]), reversed(rows))][::-1]
    above = rows[: len(rows) - len(below)]
    has_spaces = any(" " in row[0] for row in above[-MAX_TITLE_ROWS:] if row)
    for at, row in enumerate(below):
        if not any(row) or (" " in row[0] and not has_spaces):
            footer = [line for line in below[at:] if any(line)]
            return footer if above and any(" " in line[0] for line in footer) else []
    return []


def _escape(text: str, separator: str, quote: str) -> str:
    """Returns the character that escapes a quote: a backslash, or the quote itself.

    Spark's writer puts a backslash before a quote, where other programs double it. The backslash is
    chosen only if more of the text parses with it.
    """

    def lines_read(escape: str | None) -> float:
        """Returns the line at which parsing with this escape fails, or infinity if it does not."""
        rows = _reader(text, separator, quote, escapechar=escape, strict=True)
        try:
            deque(rows, 0)
        except csv.Error:
            return int(rows.line_num)
        return math.inf

    return "\\" if f"\\{quote}" in text and lines_read("\\") > lines_read(None) else quote


def _reader(text: str, separator: str, quote: str, **options: Any) -> Any:
    """Returns Python's CSV reader over the text. A NUL for `quote` means no quoting."""
    # Python's separator must be one character, so ours becomes 0x1F. Python 3.10 refuses NUL.
    lines = io.StringIO(text.replace("\0", "").replace(separator, "\x1f"), newline="")
    quoting = {"quoting": csv.QUOTE_NONE} if quote == "\0" else {"quotechar": quote[0]}
    return csv.reader(lines, delimiter="\x1f", skipinitialspace=True, **quoting, **options)


def _rows(text: str, separator: str, quote: str) -> Iterator[Row]:
    """Yields the text's rows, with their cells trimmed as Spark trims them."""
    # An overlong field ends the sample. The limit is enforced later, when the file is read.
    with suppress(csv.Error):
        for row in _reader(text, separator, quote):
            yield tuple(cell.replace("\x1f", separator).strip(TRIMMED_BY_SPARK) for cell in row)


@dataclass(frozen=True)
class JsonDialect:
    """How a JSON file is written. Files with equal dialects are read together."""

    encoding: str
    # Whether the file is one value, and not one on each line.
    is_document: bool
    # The key whose list holds the rows, as in an API's answer.
    envelope: str | None
    # The keys of the first records that match our columns, or that `finder` watches for currencies.
    names: Row
    # Whether the file's last page of an API's answer says "has_more": true, as Stripe's pages do.
    has_more: bool


def json_dialect(
    head: Head, path: str, finder: ColumnFinder, options: Mapping[str, str]
) -> tuple[JsonDialect, list[str]]:
    """Returns a JSON file's dialect, and all the keys of its first records.

    The caller must pass a head that is not blank. Raises if the text does not begin like JSON, has
    a line over the limit, is a document that does not parse, or holds several documents. `options`
    are the user's options for Spark's reader.
    """
    text = head.text.lstrip()
    if text[0] not in "[{":
        raise ChurnError(unreadable_file(path, "it does not begin with a JSON object"))
    objects = [*islice(json_objects(text), _JSON_OBJECTS_SAMPLED)]
    first, end = objects[0] if objects else ({}, 0)
    envelope = _envelope(first, finder, is_alone=len(objects) == 1)
    is_document = text[0] == "[" or (envelope is not None and "\n" in text[:end])
    if head.ends_in_long_line and not (is_document or envelope):
        raise line_too_long(finder.table.name, path)
    # A page that is cut short shows no envelope, but neither has it a record on a later line.
    if head.is_whole and (is_document or not (envelope or "\n{" in text)):
        value_end = _end_of_value(text, path, options)
        if is_document and text[value_end:].strip():
            # Spark would read only the first.
            remedy = "Save each in a file of its own, and give their folder as the path."
            raise ChurnError(unreadable_file(path, "it holds several JSON documents", remedy))
    records = _rows_under(first, envelope) if envelope else [record for record, _ in objects]
    keys = _keys(records)
    found = {at for positions in finder.matches(keys).values() for at in positions}
    names = sorted(key for at, key in enumerate(keys) if at in found or finder.watches(key))
    saw_last = envelope and head.is_whole and len(objects) < _JSON_OBJECTS_SAMPLED
    has_more = bool(saw_last) and objects[-1][0].get("has_more") is True
    return JsonDialect(head.encoding, is_document, envelope, tuple(names), has_more), keys


def json_objects(text: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Yields each outermost object that parses, with the position at which it ends."""
    decoder, at = json.JSONDecoder(strict=False), 0
    while (at := text.find("{", at)) >= 0:
        try:
            record, at = decoder.raw_decode(text, at)
            yield record, at
        except (ValueError, RecursionError):
            at += 1


def _keys(records: Sequence[dict[str, Any]]) -> list[str]:
    """Returns the keys of all the records, each once, in the order of first appearance."""
    return [*dict.fromkeys(key for record in records for key in record)]


def _rows_under(record: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Returns the first objects in the list that the record has under `key`."""
    return [row for row in record[key][:_JSON_OBJECTS_SAMPLED] if isinstance(row, dict)]


def _envelope(record: dict[str, Any], finder: ColumnFinder, *, is_alone: bool) -> str | None:
    """Returns the key whose list holds the rows, or None if the record is itself a row.

    That is the one list whose objects name more of our columns than the record does, or the empty
    list of a file's only object (`is_alone`). A list that the user's SQL names is left for that SQL
    to take apart.
    """
    lists = [key for key, value in record.items() if isinstance(value, list)]
    own = len(finder.matches([*record]))
    named = {key: len(finder.matches(_keys(_rows_under(record, key)))) for key in lists}
    best = [key for key in lists if named[key] == max(named.values())]
    if len(best) != 1 or finder.matches(best):
        return None
    is_empty_page = is_alone and not own and not record[best[0]]
    return best[0] if named[best[0]] > own or is_empty_page else None


def _end_of_value(text: str, path: str, options: Mapping[str, str]) -> int:
    """Returns where the text's first JSON value ends, or raises if it does not parse.

    The readers would take all of a broken document for one bad row, which a run may tolerate. With
    an option such as allowComments only Spark can judge it, and this returns the end of the text.
    """
    try:
        return json.JSONDecoder(object_pairs_hook=len, strict=False).raw_decode(text)[1]
    except (ValueError, RecursionError) as error:
        if any(name.startswith("allow") for name in options):
            return len(text)
        raise ChurnError(unreadable_file(path, f"it is not valid JSON. {error}")) from error
