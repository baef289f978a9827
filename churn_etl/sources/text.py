"""CSV and JSON Lines, read as text so that nothing is lost before it is conformed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS
from churn_etl.sources.dialect import (
    SEPARATORS,
    CsvDialect,
    JsonDialect,
    csv_dialect,
    json_dialect,
    read_head,
)
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.parts import MALFORMED, RUNAWAY_QUOTE, UNPARSED, Folder, Part, named, quoted
from churn_etl.sources.plain import is_plain

# Spark 4 does not offer Windows-1252. It is Latin-1 but for these 32 bytes.
_UPPER_CONTROLS = bytes(range(0x80, 0xA0))
_AS_LATIN_1 = _UPPER_CONTROLS.decode("latin-1")
_AS_WINDOWS = _UPPER_CONTROLS.decode("windows-1252", errors="replace")
# Cells beyond the header that are looked at; a trailing separator fills the first with nothing.
_SPARE_CELLS = 3


def _charset(encoding: str) -> str:
    return "iso-8859-1" if encoding == "windows-1252" else encoding


def _decoded(cell: Column, encoding: str) -> Column:
    return F.translate(cell, _AS_LATIN_1, _AS_WINDOWS) if encoding == "windows-1252" else cell


def _strings(names: Sequence[str]) -> StructType:
    return StructType([StructField(name, StringType()) for name in names])


def text_parts(
    spark: SparkSession,
    storage: Storage,
    folder: Folder,
    kind: str,
    finder: ColumnFinder,
    encoding: str | None,
    unmarked: str | None,
) -> list[Part]:
    """`unmarked` is the encoding of files whose start shows none."""
    groups: dict[tuple[CsvDialect | JsonDialect, tuple[str, ...]], list[Entry]] = {}
    json_keys: dict[str, None] = {}
    guessed, plain = False, True
    for file in folder.files:
        head = read_head(storage, file, encoding)
        if not head.text.strip("[] \t\r\n"):
            continue
        guessed |= head.encoding_guessed
        if head.encoding_guessed and unmarked:
            head = replace(head, encoding=unmarked)
        dialect: CsvDialect | JsonDialect
        if kind == "csv":
            dialect = csv_dialect(head, file.path, finder)
            plain = plain and is_plain(head, dialect, finder)
        else:
            dialect, all_keys = json_dialect(head, file.path, finder)
            json_keys.update(dict.fromkeys(all_keys))
        keys = folder.keys_needed(file, dialect.names, finder)
        groups.setdefault((dialect, tuple(keys)), []).append(file)
    parts = [
        _csv_part(spark, folder, files, dialect, keys, finder, plain)
        if isinstance(dialect, CsvDialect)
        else _json_part(spark, folder, files, dialect, [*json_keys], keys, finder)
        for (dialect, keys), files in groups.items()
    ]
    return [replace(part, encoding_guessed=guessed) for part in parts]


def _csv_part(
    spark: SparkSession,
    folder: Folder,
    files: Sequence[Entry],
    dialect: CsvDialect,
    keys: Sequence[str],
    finder: ColumnFinder,
    plain: bool,
) -> Part:
    width = len(dialect.names)
    positions = finder.positions([*dialect.names, *keys], files[0].path)
    cell_names = [f"_c{index}" for index in range(width + _SPARE_CELLS)]
    # With a column left unread, the parser pads each row; otherwise it throws for each short one.
    reader = spark.read.format("csv").schema(_strings([*cell_names, "_unread", *keys]))
    # multiLine keeps quoted line breaks, at the price of one task for each file.
    reader = reader.options(
        sep=dialect.separator,
        escape=dialect.escape,
        lineSep=dialect.line_end,
        encoding=_charset(dialect.encoding),
        multiLine=True,
        columnPruning=True,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        maxCharsPerColumn=MAX_FIELD_CHARACTERS,
        maxColumns=MAX_COLUMNS,
        unescapedQuoteHandling="STOP_AT_DELIMITER",
    )
    cells = [_decoded(F.col(name), dialect.encoding) for name in cell_names]
    cells[0] = F.when(cells[0].startswith("\ufeff"), _without_mark(cells[0])).otherwise(cells[0])
    columns = [*cells[:width], *(F.col(quoted(key)) for key in keys)]
    is_blank = F.trim(F.concat_ws("", *cells)) == ""
    is_top_row = reduce(or_, (_is_row(cells, row) for row in dialect.top_rows))
    rows = folder.load(reader, files, keyed=bool(keys)).where(~is_blank & ~is_top_row)
    chosen = {column: columns[position] for column, position in positions.items()}
    chosen[MALFORMED] = F.trim(F.concat_ws("", *cells[width:])) != ""
    if not plain:
        separator = dialect.separator
        another_row = rf"[\r\n](?:[^\r\n{separator}]*+\{separator}){{{width - 1}}}"
        chosen[RUNAWAY_QUOTE] = reduce(or_, (_holds(name, another_row) for name in cell_names))
    titles = len(dialect.top_rows) - 1
    return Part(
        rows.select(*named(chosen)),
        f"{len(files)} csv file(s): {dialect.encoding}, {SEPARATORS[dialect.separator]}-separated"
        + (f", {titles} row(s) above the header" if titles else ""),
        is_plain=plain,
    )


def _without_mark(cell: Column) -> Column:
    """Behind a byte-order mark, the parser takes a quote for text."""
    return F.regexp_replace(cell, '\\A\ufeff\\s*"?|"\\z', "")


def _holds(cell: str, pattern: str) -> Column:
    text = F.col(cell)
    return (text.contains("\n") | text.contains("\r")) & text.rlike(pattern)


def _is_row(cells: Sequence[Column], row: Sequence[str]) -> Column:
    same = (F.trim(cell).eqNullSafe(text) for cell, text in zip(cells, row, strict=False) if text)
    is_same = reduce(and_, same, F.lit(True))
    rest = [cell for at, cell in enumerate(cells) if at >= len(row) or not row[at]]
    return is_same & (F.trim(F.concat_ws("", *rest)) == "")


def _json_part(
    spark: SparkSession,
    folder: Folder,
    files: Sequence[Entry],
    dialect: JsonDialect,
    table_keys: Sequence[str],
    keys: Sequence[str],
    finder: ColumnFinder,
) -> Part:
    encoding, is_array = dialect.encoding, dialect.is_array
    # Writers leave out a null, so a key may show only in another file, or late in this one.
    names = [*dialect.names, *keys, *table_keys]
    found = finder.require_all(names, files[0].path)
    own = len(dialect.names) + len(keys)
    spellings = {
        column: [names[at] for at in positions if at < own] or [names[positions[0]]]
        for column, positions in found.items()
    }
    wanted = [name for group in spellings.values() for name in group]
    if len({name.lower() for name in wanted}) < len(wanted):
        raise ChurnError(
            f"{finder.table.name}: {shown(files[0].path)} has keys that differ only in case:"
            f" {', '.join(wanted)}.\nSpell each one way."
        )
    reader = spark.read.format("json").schema(_strings([*wanted, UNPARSED]))
    reader = reader.options(multiLine=is_array, columnNameOfCorruptRecord=UNPARSED)
    if encoding != "utf-8":
        reader = reader.option("encoding", _charset(encoding))
        if not is_array:
            reader = reader.option("lineSep", "\n")
    rows = folder.load(reader, files, keyed=bool(keys))
    columns = {
        column: _decoded(F.coalesce(*(F.col(quoted(name)) for name in group)), encoding)
        for column, group in spellings.items()
    }
    return Part(
        rows.select(*named(columns), F.col(UNPARSED).isNotNull().alias(MALFORMED), UNPARSED),
        f"{len(files)} json file(s): {encoding}",
        machine_numbers=True,
    )
