"""CSV and JSON Lines, read as text so that nothing is lost before it is conformed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import and_, or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry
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
from churn_etl.sources.encodings import EncodingOf
from churn_etl.sources.faults import undecodable
from churn_etl.sources.names import ColumnFinder, EveryColumn
from churn_etl.sources.parts import (
    MALFORMED,
    RUNAWAY_QUOTE,
    SAYS_TOTAL,
    TOTAL_LABEL,
    UNDECODABLE,
    Folder,
    Part,
    named,
    quoted,
)
from churn_etl.sources.plain import is_plain
from churn_etl.sources.request import Request
from churn_etl.sql import extend, literal, matches

# Spark 4 does not offer Windows-1252. It is Latin-1 but for these 32 bytes.
_UPPER_CONTROLS = bytes(range(0x80, 0xA0))
_AS_LATIN_1 = _UPPER_CONTROLS.decode("latin-1")
_AS_WINDOWS = _UPPER_CONTROLS.decode("windows-1252", errors="replace")
# Cells beyond the header that are looked at; a trailing separator fills the first with nothing.
_SPARE_CELLS = 3
# The text of a JSON record that could not be parsed.
_UNPARSED = "_corrupt_record"
_REPLACEMENT = "\ufffd"


def _charset(encoding: str) -> str:
    return "iso-8859-1" if encoding == "windows-1252" else encoding


def _decoded(cell: Column, encoding: str) -> Column:
    return F.translate(cell, _AS_LATIN_1, _AS_WINDOWS) if encoding == "windows-1252" else cell


def _strings(names: Sequence[str]) -> StructType:
    return StructType([StructField(name, StringType()) for name in names])


def text_parts(request: Request, folder: Folder, kind: str, encoding_of: EncodingOf) -> list[Part]:
    finder = request.finder
    groups: dict[tuple[CsvDialect | JsonDialect, tuple[str, ...]], list[Entry]] = {}
    json_keys: dict[str, None] = {}
    # Options can change what a cell means.
    decodes, plain = True, not request.options
    for file in folder.files:
        head = read_head(folder.storage, file, encoding_of)
        if not head.text.strip("[] \t\r\n"):
            continue
        decodes &= head.decodes
        if head.text.count("\0") > len(head.text) / 4:
            raise undecodable(request, file.path, "utf-16")
        dialect: CsvDialect | JsonDialect
        if kind == "csv":
            dialect = csv_dialect(head, file.path, finder, request.options)
            plain = plain and is_plain(head, dialect, finder)
            if not head.decodes and _REPLACEMENT in "".join(chain(*dialect.top_rows)):
                raise undecodable(request, file.path)
        else:
            dialect, all_keys = json_dialect(head, file.path, finder)
            json_keys.update(dict.fromkeys(all_keys))
        keys = folder.keys_needed(file, dialect.names, finder)
        groups.setdefault((dialect, tuple(keys)), []).append(file)
    parts = [
        _csv_part(request, folder, files, dialect, keys, plain)
        if isinstance(dialect, CsvDialect)
        else _json_part(request, folder, files, dialect, [*json_keys], keys)
        for (dialect, keys), files in groups.items()
    ]
    return [_marking_undecodable(part, finder, decodes) for part in parts]


def _marking_undecodable(part: Part, finder: ColumnFinder, decodes: bool) -> Part:
    """The readers put a replacement character for bytes that they cannot decode."""
    rows = part.rows
    if not decodes:
        texts = [f"CAST({quoted(name)} AS STRING)" for name in rows.columns if finder.uses(name)]
        joined = f"concat_ws('', {', '.join(texts) or 'NULL'})"
        has_some = f"contains({joined}, {literal(_REPLACEMENT)})"
        if _UNPARSED in rows.columns:
            # It keeps the file's bytes, which only a pattern decodes.
            has_some += f" OR {matches(_UNPARSED, _REPLACEMENT)}"
        rows = extend(rows, {UNDECODABLE: has_some})
    return replace(part, rows=rows.drop(_UNPARSED))


def _csv_part(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: CsvDialect,
    keys: Sequence[str],
    plain: bool,
) -> Part:
    width, separator = len(dialect.names), dialect.separator
    positions = request.finder.positions([*dialect.names, *keys], files[0].path)
    cell_names = [f"_c{index}" for index in range(width + _SPARE_CELLS)]
    # With a column left unread, the parser pads each row; otherwise it throws for each short one.
    reader = request.session.spark.read.format("csv")
    reader = reader.schema(_strings([*cell_names, "_unread", *keys]))
    # multiLine keeps quoted line breaks, at the price of one task for each file.
    reader = reader.options(**request.options).options(
        sep=separator,
        escape=dialect.escape,
        lineSep=dialect.line_end,
        encoding=_charset(dialect.encoding),
        header=False,
        mode="PERMISSIVE",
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
    is_no_data = reduce(or_, (_is_row(cells, row) for row in dialect.top_rows), is_blank)
    rows = folder.load(reader, files, keyed=bool(keys)).where(~is_no_data)
    chosen = {column: columns[position] for column, position in positions.items()}
    chosen[MALFORMED] = F.trim(F.concat_ws("", *cells[width:])) != ""
    if not plain:
        mark = f"\\x{{{ord(separator[0]):x}}}"
        another_row = rf"[\r\n](?:[^\r\n{mark}]*+{mark}){{{width - 1}}}"
        chosen[RUNAWAY_QUOTE] = reduce(or_, (_holds(name, another_row) for name in cell_names))
        chosen[SAYS_TOTAL] = F.coalesce(*cell_names).rlike(TOTAL_LABEL)
    titles = len(dialect.top_rows[:-1])
    return Part(
        rows.select(*named(chosen)),
        f"{len(files)} csv file(s): {dialect.encoding},"
        f" {SEPARATORS.get(separator, repr(separator))}-separated"
        + (f", {titles} row(s) above the header" if titles else ""),
        plain=frozenset(request.table.columns if plain else ()),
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
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    dialect: JsonDialect,
    table_keys: Sequence[str],
    keys: Sequence[str],
) -> Part:
    finder, encoding = request.finder, dialect.encoding

    def load(schema: StructType | None) -> DataFrame:
        reader = request.session.spark.read.format("json").option("multiLine", dialect.is_array)
        reader = reader.options(**request.options)
        reader = reader.options(mode="PERMISSIVE", columnNameOfCorruptRecord=_UNPARSED)
        if encoding != "utf-8":
            reader = reader.option("encoding", _charset(encoding))
            if not dialect.is_array:
                reader = reader.option("lineSep", "\n")
        return folder.load(reader.schema(schema) if schema else reader, files, keyed=bool(keys))

    # Writers leave out a null, so a key may show only in another file, or late in this one.
    names = [*dialect.names, *keys, *table_keys]
    own = len(dialect.names) + len(keys)
    inferred = {}
    takes_all = isinstance(finder, EveryColumn)
    if takes_all or len(finder.matches(names)) < len(finder.table.columns):
        inferred = {field.name: field for field in load(None).schema if field.name != _UNPARSED}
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
        watched = filter(finder.watches, dialect.names)
        spellings |= {f"{finder.watched}_{n}": [name] for n, name in enumerate(watched)}
    wanted = [*dict.fromkeys(chain(*spellings.values()))]
    if len({name.lower() for name in wanted}) < len(wanted):
        raise ChurnError(
            f"{finder.table.name}: {shown(files[0].path)} has keys that differ only in case:"
            f" {', '.join(wanted)}.\nSpell each one way."
        )
    typed = inferred if takes_all else {}
    fields = {field.name: typed.get(field.name, field) for field in _strings([*wanted, _UNPARSED])}
    columns = {}
    for column, group in spellings.items():
        value = F.coalesce(*(F.col(quoted(name)) for name in group))
        is_text = fields[group[0]].dataType == StringType()
        columns[column] = _decoded(value, encoding) if is_text else value
    columns |= {MALFORMED: F.col(_UNPARSED).isNotNull(), _UNPARSED: F.col(_UNPARSED)}
    return Part(
        load(StructType([*fields.values()])).select(*named(columns)),
        f"{len(files)} json file(s): {encoding}",
        machine_numbers=True,
    )
