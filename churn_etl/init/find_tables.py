"""Finds the tables in a local folder or a database, and reads their first rows as text.

Each format has a reader in `_READERS`, which takes a file and the most bytes of text to read, and
gives its `Rows`. The `spark` argument is only handed to each `TableSample`, which uses it later to
read dates and numbers.
"""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from churn_etl.config.addresses import Address, parse_address
from churn_etl.databases import kind_at, open_for_reading
from churn_etl.errors import ChurnError
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.limits import MAX_COLUMNS
from churn_etl.schema import Table
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.formats.dialect import first_rows, head_of, json_objects
from churn_etl.sources.types.labels import NULL_WORDS, is_null_word

MAX_ROWS = 200_000
_MAX_BYTES = 64 << 20
# Enough for a header, even under titles.
_HEADER_BYTES = 1 << 20
_FILES_COMPARED = 5
# A database's tables share this many rows, but each gets at least the smaller number.
_DATABASE_ROWS, _FEWEST_ROWS = 1_000_000, 2_000
_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))

# The header, and then the data rows. A final None means that the file has more than was read.
Rows = Iterator[Sequence[object] | None]


def tables_in(folder: Path, spark: SparkSession, root: Path | None = None) -> Iterator[TableSample]:
    """Yields the tables in the folder, named by their paths from `root`.

    A subfolder whose files have the same columns is one table. Any other subfolder is searched in
    turn, unless it has a manifest.json, which marks the results of a run.
    """
    for entry in sorted(filter(_is_visible, folder.iterdir())):
        name = entry.relative_to(root or folder).as_posix()
        if entry.is_dir() and not (entry / "manifest.json").exists():
            files = [*_data_files(entry)]
            heads = (_read_table(name, spark, [file], 0) for file in files[:_FILES_COMPARED])
            if not _are_alike([*heads], files):
                yield from tables_in(entry, spark, root or folder)
            elif files:
                yield _read_table(name, spark, files)
        elif _suffix(entry) in _READERS:
            yield _read_table(name, spark, [entry])
        elif kind_at(str(entry)):
            yield from database_tables(name, parse_address(str(entry)), spark, prefix=f"{name}/")


def _are_alike(heads: Sequence[TableSample], files: Sequence[Path]) -> bool:
    """Returns whether files have the same columns. `heads` has the headers of the first few.

    JSON may leave out a key whose value is null, so JSON files need to share only half of their
    columns.
    """
    names = [{column.name for column in head.columns} for head in heads] or [set()]
    shared, every = set.intersection(*names), set.union(*names)
    is_json = all(_READERS[_suffix(file)] is _json_rows for file in files)
    return len(shared) >= len(every) * (0.5 if is_json else 1)


def database_tables(
    written: str, address: Address, spark: SparkSession, prefix: str = ""
) -> Iterator[TableSample]:
    """Yields the first rows of each of a database's tables, with `prefix` before its name.

    `written` is the database's address as churn.toml will give it. The schema `churn` is left out,
    because a run loads its results there.
    """
    with closing(open_for_reading(address)) as database:
        queries = {n: sql for n, sql in database.tables().items() if not n.startswith("churn.")}
    limit = min(MAX_ROWS, max(_FEWEST_ROWS, _DATABASE_ROWS // (len(queries) or 1)))
    for name, query in queries.items():
        table = TableSample(prefix + name, spark, database=written, database_table=name)
        try:
            # A connection of its own, because one that has met an error cannot go on.
            with closing(open_for_reading(address)) as database:
                batches = [*database.read(f"{query} LIMIT {limit}")]
        except ChurnError as error:
            yield replace(table, note=f"could not be read: {error}")
            continue
        columns = [
            column_of(key, [value for batch in batches for value in batch.column(at).to_pylist()])
            for at, key in enumerate(batches[0].schema.names)
        ]
        yield replace(table, columns=columns, is_whole=sum(map(len, batches)) < limit)


def _is_visible(path: Path) -> bool:
    """Returns False for hidden files, Excel's lock files and metadata."""
    is_about_data = path.name.endswith(("metadata.json", "manifest.json"))
    return not (path.name.startswith((".", "_", "~$")) or is_about_data)


def _data_files(folder: Path) -> Iterator[Path]:
    """Yields the visible files of a known format under the folder, in order of name."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_visible(Path(name)))
        files = (Path(parent, name) for name in sorted(names))
        yield from (file for file in files if _is_visible(file) and _suffix(file) in _READERS)


def _read_table(
    name: str, spark: SparkSession, files: Sequence[Path], max_rows: int = MAX_ROWS
) -> TableSample:
    """Returns about the first `max_rows` rows of these files, as one table.

    A partition folder such as `year=2025` adds a column. If a file cannot be read, the table has no
    columns, and a note that says why.
    """
    cells: dict[str, list[object]] = {}
    table, count = TableSample(name, spark), 0
    try:
        for file in files:
            rows = _READERS[_suffix(file)](file, _MAX_BYTES if max_rows else _HEADER_BYTES)
            header = [*map(_cell_text, next(rows, None) or ())]
            if len(header) > MAX_COLUMNS:
                return replace(table, note=f"has more than the limit of {MAX_COLUMNS:,} columns")
            read = [*islice(rows, max_rows + 1 - count)]
            data = [*filter(None, read)]
            own = dict(zip(header, zip_longest(*data), strict=False))
            keys = re.findall(r"/([^/=]+)=([^/]*)(?=/)", file.as_posix().rpartition(name)[2])
            own |= {key: (value,) * len(data) for key, value in keys}
            cells |= {key: [None] * count for key in (*header, *own) if key and key not in cells}
            for key, column in cells.items():
                column += own.get(key) or [None] * len(data)
            count += len(data)
            if len(data) < len(read) or count > max_rows:
                table = replace(table, is_whole=False)
                break
    except ImportError as error:
        return replace(
            table, note=f"pip install {(error.name or '').split('.')[0]} to have it read"
        )
    except Exception as error:
        # Each library has errors of its own, and one bad file must not hide the others.
        return replace(table, note=f"could not be read: {error}")
    columns = [column_of(key, values) for key, values in cells.items()]
    return replace(table, columns=columns, note="" if columns else "no header found")


def column_of(name: str, values: Sequence[Any]) -> ColumnSample:
    """Returns a column with these values as text cells. A word such as "NULL" becomes ""."""
    types = set(map(type, values))
    texts = [*map(str.strip if types == {str} else _cell_text, values)]
    short = {text for text in set(texts) if 0 < len(text) <= _LONGEST_NULL_WORD}
    if nulls := set(filter(is_null_word, short)):
        texts = ["" if text in nulls else text for text in texts]
    return ColumnSample(name, texts, is_nested=not types.isdisjoint((dict, list)))


def _cell_text(value: Any) -> str:
    """Returns the value as trimmed text, with "" for a null."""
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    text = "" if value is None else str(value).strip()
    # The float 1.234 becomes "1.2340", so that its point is not taken for a thousands separator.
    return re.sub(r"\.\d{3}$", r"\g<0>0", text) if isinstance(value, float) else text


def _first_text(file: Path, size: int) -> tuple[str, list[None]]:
    """Returns the text at a file's start, up to `size` bytes, and what to put after its rows.

    That is [None] if the file has more text, as `Rows` requires, or else [].
    """
    with file.open("rb") as stream:
        head = head_of(stream.read(size), file.name.lower(), None, size)
    return head.text, [] if head.is_whole else [None]


def _without_titles(rows: Iterable[Sequence[object]]) -> Rows:
    """Returns the rows with at least two filled cells. A row with one is a title or a footer."""
    return (row for row in rows if len(row) - row.count(None) - row.count("") > 1)


def _csv_rows(file: Path, size: int) -> Rows:
    """Yields the rows of a delimited text file, with the separator that a run would find."""
    text, rest = _first_text(file, size)
    separator, first = first_rows(text, ColumnFinder(Table("", {})))
    widths = [len(" ".join(row).split()) for row in first]
    if len(first) > 1 and max(map(len, first)) == 1 and min(widths) > 2:
        raise ChurnError("its columns are separated by spaces. Export it with commas or tabs")
    lines = io.StringIO(text, newline="")
    yield from _without_titles(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    yield from rest


def _json_rows(file: Path, size: int) -> Rows:
    """Yields the rows of a JSON file. They may be wrapped in an object, as in {"data": [...]}."""
    text, rest = _first_text(file, size)
    records = [record for record, _ in islice(json_objects(text), MAX_ROWS + 1)]
    lists = [value for value in records[0].values() if isinstance(value, list)] if records else []
    if len(records) == len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
        records = lists[0]
    header = [*dict.fromkeys(key for record in records for key in record)]
    yield from (header, *([*map(record.get, header)] for record in records), *rest)


def _columnar_rows(file: Path, size: int) -> Rows:
    """Yields the rows of a Parquet or ORC file."""
    from pyarrow import dataset

    table = dataset.dataset(file, format=_suffix(file)[1:])
    yield table.schema.names
    for batch in table.to_batches():
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _xlsx_rows(file: Path, size: int) -> Rows:
    """Returns the rows of a workbook's first sheet."""
    import openpyxl

    content = io.BytesIO(file.read_bytes())
    sheet = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets[0]
    # Some programs record a wrong size for the sheet, which would cut its rows short.
    sheet.reset_dimensions()
    return _without_titles(sheet.values)


_READERS: dict[str, Any] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _csv_rows),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json_rows),
    **dict.fromkeys((".parquet", ".orc"), _columnar_rows),
    ".xlsx": _xlsx_rows,
}


def _suffix(file: Path) -> str:
    """Returns the extension without any compression: ".csv" for "a.CSV.gz"."""
    return Path(re.sub(r"\.(gz|bz2)$", "", file.name.lower())).suffix
