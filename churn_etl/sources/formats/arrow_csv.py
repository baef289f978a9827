"""Reads CSV files in this process, for Sail, and gives the rows that Spark's reader would give.

A file is read in *blocks* of whole lines. In nearly every block, each row has the header's width
and each quote is where the standard puts it. Arrow parses such a *regular* block. Python parses any
other, a row at a time, and treats its faults as Spark does.

A `dialect` says how a file is written: its encoding, separator, quote, header and footer. *Marks*
are boolean columns that flag faulty rows and rows of totals: see `_marks`.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice, repeat, zip_longest
from operator import length_hint
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyspark.sql import DataFrame

from churn_etl.engine.storage import Entry
from churn_etl.errors import Unsupported
from churn_etl.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS
from churn_etl.sources.formats.dialect import SPARE_CELLS, TRIMMED_BY_SPARK, CsvDialect
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.formats.in_process import (
    TooManyColumns,
    decoded,
    opened_file,
    text_lines,
    with_keys,
)
from churn_etl.sources.parts import MALFORMED, RUNAWAY_QUOTE, SAYS_TOTAL, TOTAL_LABEL
from churn_etl.sources.request import Request

_BLOCK_CHARACTERS = 4 << 20
# A block that ends inside a quoted cell takes up to this many more lines, to close the cell.
_MOST_LINES_IN_CELL = 100
# A line break can only be inside quotes, where Spark keeps it.
_PADDING = re.sub("[\r\n]", "", TRIMMED_BY_SPARK)
_MARKS = (MALFORMED, RUNAWAY_QUOTE, SAYS_TOTAL)


def csv_cells(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: CsvDialect,
    wanted: Mapping[str, int],
    keys: Sequence[str],
) -> DataFrame:
    """Returns the data rows of CSV files: the `wanted` cells as text, the marks, and the `keys`.

    `wanted` has a name for each position to read. `keys` are partition columns.
    """
    if len(dialect.separator) > 1 or dialect.quote == "\0":
        raise Unsupported("Sail needs a CSV file's separator and quote to be one character each")

    def tables(file: Entry) -> Iterator[Any]:
        """Yields an Arrow table for each block of the file."""
        with opened_file(request, file) as stream:
            for block in _blocks(decoded(stream, dialect.encoding, dialect.line_end), dialect):
                cells = [*map(_trimmed, block)]
                columns = {name: cells[position] for name, position in wanted.items()}
                table = pa.table(columns | _marks(cells, dialect))
                # Drop titles, the header and the footer here and not in SQL. Sail might run the
                # user's filter on those rows before ours.
                yield with_keys(table.filter(_is_data(cells, dialect)), folder, file, keys)

    types = dict.fromkeys(wanted, pa.string()) | dict.fromkeys(_MARKS, pa.bool_())
    schema = pa.schema(types | dict.fromkeys(keys, pa.string()))
    return request.session.engine.from_arrow(schema, (t for file in files for t in tables(file)))


def _trimmed(cells: Any) -> Any:
    """Returns a column of text without its padding, and with null for empty text."""
    cells = pc.ascii_trim(cells, _PADDING)
    is_empty = pc.equal(cells, "")
    return pc.if_else(is_empty, None, cells) if pc.any(is_empty).as_py() else cells


def _is_data(cells: Sequence[Any], dialect: CsvDialect) -> Any:
    """Returns a mask that is false for blank rows, titles, the header and the footer."""

    def differs(row: Sequence[str]) -> Any:
        """Returns a mask that is true for each of the block's rows that is not this `row`."""
        found = pa.scalar(False)
        for column, text in zip(cells, chain(row, repeat("")), strict=False):
            found = pc.or_(found, pc.not_equal(column.fill_null(""), text))
            if not found.false_count:
                break
        return found

    return reduce(pc.and_, map(differs, dialect.not_data))


def _marks(cells: Sequence[Any], dialect: CsvDialect) -> dict[str, Any]:
    """Returns the columns that flag a row as too long, as holding an open quote, or as a total.

    `cells` has an Arrow array for each of a block's columns, including any beyond the header's
    width.
    """
    none = pa.repeat(False, len(cells[0]))
    spare = (column.is_valid() for column in cells[len(dialect.names) :])
    joined = pc.binary_join_element_wise(*cells, "\x1f", null_handling="replace")
    # Search the whole block for a plain text first, so that most blocks need no regular expression.
    everything = joined.buffers()[2].to_pybytes()
    signs = (
        pc.and_(pc.match_substring(joined, text), pc.match_substring_regex(joined, pattern))
        for text, pattern in dialect.signs_of_runaway_quote.items()
        if text.encode() in everything
    )
    first_filled = pc.coalesce(*cells) if cells[0].null_count else cells[0]
    return {
        MALFORMED: reduce(pc.or_, spare, none),
        RUNAWAY_QUOTE: reduce(pc.or_, signs, none),
        SAYS_TOTAL: pc.match_substring_regex(first_filled, TOTAL_LABEL),
    }


def _blocks(text: TextIO, dialect: CsvDialect) -> Iterator[list[Any]]:
    """Yields the columns of each block of rows, as Arrow arrays of text.

    A short row is padded with nulls. A long row keeps up to `SPARE_CELLS` cells beyond the header's
    width, so that `_marks` can flag it.
    """
    width, later_lines = len(dialect.names), text_lines(text)
    while block := text.read(_BLOCK_CHARACTERS):
        block += next(later_lines, "")
        is_open = block.count(dialect.quote) % 2
        for _ in range(_MOST_LINES_IN_CELL):
            if is_open:
                line = next(later_lines, "")
                block, is_open = block + line, (is_open + line.count(dialect.quote)) % 2
        if columns := _regular_columns(block, dialect):
            yield columns
            continue
        lines = re.findall(f"[^{dialect.line_end}]*{dialect.line_end}|.+", block, re.DOTALL)
        unread, rows = iter(lines), []
        # The block's last row may go on in later lines.
        for row in _csv_rows(chain(unread, later_lines), dialect):
            rows.append(row)
            if not length_hint(unread):
                break
        found = islice(zip_longest(*rows), width + SPARE_CELLS)
        columns = [pa.array(column, pa.string()) for column in found]
        yield columns + [pa.nulls(len(rows), pa.string())] * (width - len(columns))


def _regular_columns(block: str, dialect: CsvDialect) -> list[Any] | None:
    """Returns a block's columns as Arrow parses them, or None if Spark might read it otherwise."""
    separator, quote = dialect.separator, dialect.quote
    is_special = dialect.escape != quote and dialect.escape in block
    # Arrow would drop a byte-order mark, as where two files were joined, and stop at a null byte.
    if is_special or not (separator + quote).isascii() or block[0] == "\ufeff" or "\0" in block:
        return None
    content = block.encode()
    if quote in block or "\r" in block or dialect.line_end != "\n":
        s, q = (f"\\x{ord(mark):02x}" for mark in (separator, quote))
        cell = f"(?:{q}(?:[^{q}]|{q}{q})*{q}|[^{q}{s}\\r\\n]*)"
        line_end = r"\r?\n" if dialect.line_end == "\n" else r"\r"
        regular = rf"\A(?:{cell}(?:{s}|{line_end}))*{cell}\z"
        if not pc.match_substring_regex(pa.scalar(content), regular).as_py():
            return None
    names = [str(position) for position in range(len(dialect.names))]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        columns = [column.combine_chunks() for column in table.columns]
        longest = max(pc.max(pc.binary_length(column)).as_py() or 0 for column in columns)
        if table.num_rows and longest <= MAX_FIELD_CHARACTERS:
            return columns
    return None


def _csv_rows(lines: Iterator[str], dialect: CsvDialect) -> Iterator[list[str]]:
    """Yields each row's cells. A row that breaks the rules of quoting is read as Spark reads it."""
    separator, quote = dialect.separator, dialect.quote
    if dialect.escape != quote:
        doubled = {dialect.escape + quote: quote * 2, dialect.escape * 2: dialect.escape}
        escaped = re.compile("|".join(map(re.escape, doubled)))
        lines = (escaped.sub(lambda m: doubled[m[0]], x) if quote in x else x for x in lines)
    # The lines of the current row, kept so that it can be parsed again if the strict reader fails.
    record: list[str] = []

    def remembered() -> Iterator[str]:
        """Yields the lines, and appends each to `record`."""
        for line in lines:
            record.append(line)
            yield line

    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    reader = csv.reader(
        remembered(), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    while True:
        try:
            for row in reader:
                if len(row) > MAX_COLUMNS:
                    raise TooManyColumns
                record.clear()
                yield row
            return
        except csv.Error as error:
            if "limit" in str(error):
                raise
            yield _with_stray_quotes("".join(record), lines, dialect)
            record.clear()


def _with_stray_quotes(record: str, lines: Iterator[str], dialect: CsvDialect) -> list[str]:
    """Returns the cells of a row with quotes in the wrong places, taking more `lines` if needed.

    `record` is the row's text so far. Like Spark, this keeps a cell such as "a "b" c" as it stands,
    up to the next separator.
    """
    s, q = re.escape(dialect.separator), re.escape(dialect.quote)
    inside = f"(?:[^{q}]|{q}{q})*"
    # The groups are: a quoted cell without its closing quote, that closing quote, and any other
    # cell.
    cell = re.compile(rf" *(?:({q}{inside})({q} *)?|((?:{q}{inside})?[^{s}]*))(?:{s}|\Z)")
    while True:
        cells = cell.findall(record.rstrip("\r\n"))
        more = ""
        # A quote that is still open means that the cell continues on the next line.
        for line in lines if any(text and not closed for text, closed, _ in cells) else ():
            more += line
            if dialect.quote in line:
                break
        if not more:
            return [
                text[1:].replace(dialect.quote * 2, dialect.quote) or bare
                for text, _, bare in cells
            ]
        record += more
