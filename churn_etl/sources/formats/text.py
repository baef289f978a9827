"""Reads CSV and JSON files with their cells as text, so that nothing is lost before parsing.

A file's *dialect* says how it is written, and is detected from its *head*, a sample of its start.
Files with the same dialect form one *part*. A part also has *marks*: boolean columns that flag
faulty rows and rows of totals. The request's `finder` chooses the columns to read. `keys` are
partition columns, whose values come from `name=value` folders. An *envelope* is the key under which
a JSON document lists its rows.

The marks are MALFORMED (the row does not fit the header or the syntax), RUNAWAY_QUOTE (a quote was
not closed), UNDECODABLE (bytes in another encoding) and SAYS_TOTAL (the row begins with a word such
as "Total"). UNPARSED holds the text of a JSON record that does not parse. Sail's engine
`reads_in_process`: Python reads the files for it, in place of Spark's readers.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, local_path
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS, MAX_HEADER_BYTES, MAX_SAMPLE_BYTES
from churn_etl.sources.column_names import ColumnFinder, EveryColumn
from churn_etl.sources.formats.dialect import (
    SEPARATORS,
    SPARE_CELLS,
    CsvDialect,
    Head,
    JsonDialect,
    csv_dialect,
    decompressor_for,
    json_dialect,
    read_head,
)
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.malformed_files import undecodable_error
from churn_etl.sources.parts import (
    MALFORMED,
    RUNAWAY_QUOTE,
    SAYS_TOTAL,
    TOTAL_LABEL,
    UNDECODABLE,
    UNPARSED,
    Part,
)
from churn_etl.sources.request import Request
from churn_etl.sql import backticked, extend, literal, matches, replaced, select

# Spark 4 does not offer Windows-1252. It is Latin-1 but for these 32 bytes.
_UPPER_CONTROLS = bytes(range(0x80, 0xA0))
_AS_LATIN_1 = _UPPER_CONTROLS.decode("latin-1")
_AS_WINDOWS = _UPPER_CONTROLS.decode("windows-1252", errors="replace")
# Usual ratios: of text to its gzip, and of Python's objects to their JSON.
_COMPRESSION_RATIO, _JSON_IN_MEMORY = 5, 12
_SPLIT_BYTES = 64 << 20
# Matches white space and empty JSON arrays.
_NO_CONTENT = re.compile(r"\s*(?:\[\s*\]\s*)*")
_PADDING = " \t"
_REPLACEMENT = "\ufffd"


def _charset(encoding: str) -> str:
    """Returns the encoding to give Spark. For Windows-1252 that is Latin-1: see `_decoded`."""
    return "iso-8859-1" if encoding == "windows-1252" else encoding


def _decoded(request: Request, cell: str, encoding: str) -> str:
    """Returns SQL that corrects a Windows-1252 cell which Spark has read as Latin-1.

    In any other encoding, or if Python reads the file, the SQL `cell` is returned unchanged.
    """
    if encoding != "windows-1252" or request.session.engine.reads_in_process:
        return cell
    return f"translate({cell}, {literal(_AS_LATIN_1)}, {literal(_AS_WINDOWS)})"


def _strings(names: Sequence[str]) -> StructType:
    """Returns a schema in which each named column is a string."""
    return StructType([StructField(name, StringType()) for name in names])


def text_parts(request: Request, folder: Folder, kind: str) -> list[Part]:
    """Returns one part for each dialect among the folder's files. `kind` is csv or json.

    Files without content are skipped. Raises if a file is in the wrong encoding, or if the last
    page of an API's answer is missing.
    """
    finder = request.finder
    groups: dict[tuple[CsvDialect | JsonDialect, tuple[str, ...]], list[Entry]] = {}
    json_keys: dict[str, None] = {}
    has_more: list[bool] = []
    decodes = True
    # An object store is slow to read from the driver, so there the files share one sample's size.
    shared = max(MAX_SAMPLE_BYTES // 4 // max(len(folder.files), 1), MAX_HEADER_BYTES)
    size = MAX_SAMPLE_BYTES if local_path(folder.path) else shared
    for file in folder.files:
        head = read_head(folder.storage, file, request.spelling.encoding, size)
        if _NO_CONTENT.fullmatch(head.text):
            continue
        _check_engine_capacity(request, file, head, kind)
        decodes &= head.decodes
        # So many NUL characters mean UTF-16 that was decoded as something else.
        if head.text.count("\0") > len(head.text) / 4:
            raise undecodable_error(request, file.path, "utf-16")
        dialect: CsvDialect | JsonDialect
        if kind == "csv":
            dialect = csv_dialect(head, file.path, finder, request.options)
            if not head.decodes and _REPLACEMENT in "".join(chain(*dialect.top_rows)):
                raise undecodable_error(request, file.path)
        else:
            dialect, all_keys = json_dialect(head, file.path, finder, request.options)
            has_more.append(dialect.has_more)
            if dialect.envelope and not all_keys:
                continue
            json_keys.update(dict.fromkeys(all_keys))
        keys = folder.keys_needed(file, dialect.names, finder)
        groups.setdefault((dialect, tuple(keys)), []).append(file)
    if has_more and all(has_more):
        raise ChurnError(
            f"{finder.table.name}: {shown(folder.path)} lacks its last page: it ends with"
            ' "has_more": true.\nFetch the remaining pages, and give their folder as the path.'
        )
    parts = [
        _csv_part(request, folder, files, dialect, keys)
        if isinstance(dialect, CsvDialect)
        else _json_part(request, folder, files, dialect, [*json_keys], keys)
        for (dialect, keys), files in groups.items()
    ]
    return [_marking_undecodable(part, finder, decodes) for part in parts]


def _check_engine_capacity(request: Request, file: Entry, head: Head, kind: str) -> None:
    """Raises `Unsupported` if this file makes the input too large for Sail, so that Spark runs.

    The file's rows, and the memory that JSON would take, are estimated from its head. The session
    keeps the total over all files, and sets a limit only where Spark can take over.
    """
    unpacked = file.size * (_COMPRESSION_RATIO if _is_compressed(file) else 1)
    size = len(head.text) if head.is_whole else max(unpacked, len(head.text))
    rows = head.text.count("\n" if kind == "csv" else "{") * size // len(head.text)
    request.session.admit(rows, size * _JSON_IN_MEMORY * (kind == "json"))


def _marking_undecodable(part: Part, finder: ColumnFinder, decodes: bool) -> Part:
    """Returns the part with the UNDECODABLE mark, and without the UNPARSED column.

    The mark looks for the replacement character, which readers put for bytes that they cannot
    decode. It is left out if `decodes` says that all the table's files are known to be valid text.
    """
    rows = part.rows
    if not decodes:
        texts = [
            f"CAST({backticked(name)} AS STRING)" for name in rows.columns if finder.uses(name)
        ]
        joined = f"concat_ws('', {', '.join(texts) or 'NULL'})"
        has_some = f"contains({joined}, {literal(_REPLACEMENT)})"
        if UNPARSED in rows.columns:
            # That column keeps the file's raw bytes, which only a regular expression decodes.
            has_some += f" OR {matches(UNPARSED, _REPLACEMENT)}"
        rows = extend(rows, {UNDECODABLE: has_some})
    return replace(part, rows=rows.drop(UNPARSED))


def _csv_part(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: CsvDialect,
    keys: Sequence[str],
) -> Part:
    """Returns the wanted columns and the marks of CSV files, without titles, header or footer."""
    width, separator = len(dialect.names), dialect.separator
    positions = request.finder.positions([*dialect.names, *keys], files[0].path)
    if request.session.engine.reads_in_process:
        from churn_etl.sources.formats.arrow_csv import csv_cells

        values = [f"_c{position}" for position in range(width)]
        wanted = {values[position]: position for position in positions.values() if position < width}
        rows = csv_cells(request, folder, files, dialect, wanted, keys)
        marks = {mark: mark for mark in (MALFORMED, RUNAWAY_QUOTE, SAYS_TOTAL)}
    else:
        rows, values, marks = _csv_on_spark(request, folder, files, dialect, keys)
    columns = [*values, *map(backticked, keys)]
    chosen = {column: columns[position] for column, position in positions.items()} | marks
    titles = len(dialect.top_rows[:-1])
    return Part(
        select(rows, chosen),
        f"{len(files)} csv file(s): {dialect.encoding},"
        f" {SEPARATORS.get(separator, repr(separator))}-separated"
        + (f", {titles} row(s) above the header" if titles else "")
        + (f", {len(dialect.footer)} row(s) of footer" if dialect.footer else ""),
    )


def _csv_on_spark(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: CsvDialect,
    keys: Sequence[str],
) -> tuple[DataFrame, list[str], dict[str, str]]:
    """Returns the data rows as Spark reads them, SQL for each cell, and SQL for each mark.

    A few cells beyond the header's width are read too. A row that fills one is MALFORMED.
    """
    width = len(dialect.names)
    names = [f"_c{index}" for index in range(width + SPARE_CELLS)]
    cells = [_decoded(request, name, dialect.encoding) for name in names]
    # Spark's parser pads a short row only if the schema has a column that is not read. Otherwise it
    # throws and catches an exception for each such row, which is slow.
    reader = _csv_reader(request, dialect).schema(_strings([*names, "_unread", *keys]))
    # A quoted line break is kept only if one task reads the whole file.
    reader = reader.option("multiLine", not _can_split(request, folder, files, dialect))
    rows = folder.load(reader, files, keyed=bool(keys))
    cells[0] = _without_byte_order_mark(cells[0])
    rows = rows.where(f"NOT ({' OR '.join(_is_row(cells, row) for row in dialect.not_data)})")
    # The parser trims only what is not in quotes.
    values = [f"nullif(btrim({cell}, {literal(_PADDING)}), '')" for cell in cells[:width]]
    marks = {
        MALFORMED: f"NOT {_are_blank(cells[width:])}",
        RUNAWAY_QUOTE: _has_runaway_quote(names, dialect),
        SAYS_TOTAL: matches(f"coalesce({', '.join(names)})", TOTAL_LABEL),
    }
    return rows, values, marks


def _can_split(
    request: Request, folder: Folder, files: Sequence[Entry], dialect: CsvDialect
) -> bool:
    """Returns whether several tasks may share a large file, which is safe if it has no quotes.

    Splitting is considered only for UTF-8 with LF or CRLF line ends, no reader options, and at
    least one large uncompressed file. Then this runs a Spark job, which ends at the first quote.
    """
    is_plain = dialect.encoding == "utf-8" and dialect.line_end == "\n" and not request.options
    if not (is_plain and any(f.size > _SPLIT_BYTES and not _is_compressed(f) for f in files)):
        return False
    lines = folder.load(request.session.spark.read.format("text"), files, keyed=False)
    return not lines.where(f"contains(value, {literal(dialect.quote)})").take(1)


def _is_compressed(file: Entry) -> bool:
    return bool(decompressor_for(file.name))


def _csv_reader(request: Request, dialect: CsvDialect) -> DataFrameReader:
    """Returns Spark's reader for the dialect.

    It takes the header for a row, to be dropped later.
    """
    reader = request.session.spark.read.format("csv").options(**request.options)
    return reader.options(
        sep=dialect.separator,
        escape=dialect.escape,
        lineSep=dialect.line_end,
        encoding=_charset(dialect.encoding),
        header=False,
        mode="PERMISSIVE",
        columnPruning=True,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        maxCharsPerColumn=MAX_FIELD_CHARACTERS,
        maxColumns=MAX_COLUMNS,
        unescapedQuoteHandling="STOP_AT_DELIMITER",
    )


def _without_byte_order_mark(cell: str) -> str:
    """Returns SQL for a first cell without a byte-order mark, and without the quotes after it.

    Spark's parser takes a quote that follows the mark for text.
    """
    mark = "\ufeff"
    bare = replaced(cell, rf'\A{mark}\s*"?|"\z')
    return f"IF(startswith({cell}, {literal(mark)}), {bare}, {cell})"


def _has_runaway_quote(cells: Sequence[str], dialect: CsvDialect) -> str:
    """Returns SQL for whether a row shows a quote that was not closed where it should be."""
    joined = f"concat_ws({literal(chr(31))}, {', '.join(cells)})"
    return " OR ".join(
        f"contains({joined}, {literal(text)}) AND {matches(joined, pattern)}"
        for text, pattern in dialect.signs_of_runaway_quote.items()
    )


def _are_blank(cells: Sequence[str]) -> str:
    """Returns SQL for whether all the cells are null or only spaces."""
    return f"(trim(concat_ws('', {', '.join(cells)})) = '')"


def _is_row(cells: Sequence[str], row: Sequence[str]) -> str:
    """Returns SQL for whether the cells equal the texts of `row`, and any others are blank."""
    pairs = zip(cells, row, strict=False)
    same = [f"trim({cell}) <=> {literal(text)}" for cell, text in pairs if text]
    rest = [cell for at, cell in enumerate(cells) if at >= len(row) or not row[at]]
    return " AND ".join([*same, _are_blank(rest or ["''"])])


class _SparkJson:
    """Reads JSON with Spark's reader. `JsonRecords` does the same in Python, for Sail."""

    def __init__(
        self,
        request: Request,
        folder: Folder,
        files: Sequence[Entry],
        dialect: JsonDialect,
        keys: Sequence[str],
    ) -> None:
        reader = request.session.spark.read.format("json").option("multiLine", dialect.is_document)
        reader = reader.options(**request.options)
        reader = reader.options(mode="PERMISSIVE", columnNameOfCorruptRecord=UNPARSED)
        if dialect.encoding != "utf-8":
            reader = reader.option("encoding", _charset(dialect.encoding))
            if not dialect.is_document:
                reader = reader.option("lineSep", "\n")
        self._read: Callable[[StructType | None], DataFrame] = lambda schema: folder.load(
            reader.schema(schema) if schema else reader, files, keyed=bool(keys)
        )
        # `_outer` are the columns that belong to a whole page, and not to a record in its envelope.
        self._envelope, self._outer = dialect.envelope, [*keys, UNPARSED]

    def schema(self) -> StructType:
        """Returns the records' inferred schema. Spark reads all the files to infer it."""
        return self._unwrapped(self._read(None)).schema

    def load(self, schema: StructType) -> DataFrame:
        """Returns the records, read with this schema."""
        if self._envelope:
            row = StructType([field for field in schema if field.name not in self._outer])
            schema = _strings(self._outer).add(self._envelope, ArrayType(row))
        return self._unwrapped(self._read(schema))

    def _unwrapped(self, pages: DataFrame) -> DataFrame:
        """Returns one row for each record in the envelopes, or `pages` itself if there are none.

        A *page* is one JSON document, such as one answer of an API.
        """
        if not self._envelope:
            return pages
        rows = backticked(self._envelope)
        outer = {name: backticked(name) for name in self._outer if name in pages.columns}
        # A page without the key, such as an API's error, counts as one malformed row.
        outer[UNPARSED] = f"coalesce({outer.get(UNPARSED, 'NULL')}, IF({rows} IS NULL, '', NULL))"
        filled = pages.where(f"{rows} IS NULL OR size({rows}) > 0")
        return select(filled, outer, keep=[f"inline_outer({rows})"])


def _json_part(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: JsonDialect,
    table_keys: Sequence[str],
    keys: Sequence[str],
) -> Part:
    """Returns the wanted columns of JSON files, and the mark for records that do not parse.

    `table_keys` are the JSON keys seen in the samples of all the table's files. The schema is
    inferred, at the cost of a pass, only if the samples lack a wanted column or the user's SQL
    needs types.
    """
    finder, encoding = request.finder, dialect.encoding
    if request.session.engine.reads_in_process:
        from churn_etl.sources.formats.json_records import JsonRecords

        records: JsonRecords | _SparkJson = JsonRecords(request, folder, files, dialect, keys)
    else:
        records = _SparkJson(request, folder, files, dialect, keys)
    # Writers leave out a null, so a key may show only in another file, or late in this one.
    names = [*dialect.names, *keys, *table_keys]
    # The first `own` names are those of these files and their folders.
    own = len(dialect.names) + len(keys)
    # Below, `spellings` maps each column to the JSON keys that hold it. The first filled one
    # counts.
    inferred = {}
    takes_all = isinstance(finder, EveryColumn)
    if takes_all or len(finder.matches(names)) < len(finder.table.columns):
        inferred = {field.name: field for field in records.schema() if field.name != UNPARSED}
        names += inferred
    if takes_all:
        # The user's SQL gets the values' own types, and nested objects.
        names = [*dict.fromkeys([*inferred, *names])]
        spellings = {name: [names[at]] for name, at in finder.positions(names, folder.path).items()}
    else:
        spellings = {
            column: [names[at] for at in positions if at < own] or [names[positions[0]]]
            for column, positions in finder.require_all(names, files[0].path).items()
        }
        watched = filter(finder.watches, names[:own])
        spellings |= {f"{finder.watched}_{n}": [name] for n, name in enumerate(watched)}
    wanted = [*dict.fromkeys(chain(*spellings.values()))]
    if len({name.lower() for name in wanted}) < len(wanted):
        raise ChurnError(
            f"{finder.table.name}: {shown(files[0].path)} has keys that differ only in case:"
            f" {', '.join(wanted)}.\nSpell each one way."
        )
    typed = inferred if takes_all else {}
    fields = {field.name: typed.get(field.name, field) for field in _strings([*wanted, UNPARSED])}
    columns = {}
    for column, group in spellings.items():
        value = (
            f"coalesce({', '.join(map(backticked, group))})" if group[1:] else backticked(group[0])
        )
        is_text = fields[group[0]].dataType == StringType()
        columns[column] = _decoded(request, value, encoding) if is_text else value
    columns |= {MALFORMED: f"{UNPARSED} IS NOT NULL", UNPARSED: UNPARSED}
    under = f", the rows under {dialect.envelope!r}" if dialect.envelope else ""
    return Part(
        select(records.load(StructType([*fields.values()])), columns),
        f"{len(files)} json file(s): {encoding}{under}",
        machine_numbers=True,
    )
