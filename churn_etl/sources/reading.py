"""Reads one table: finds its files, learns how they are spelled, and converts their columns.

There are two steps. *Opening* gives the table's *parts*: groups of files that are read the same
way, still in their own types. *Conforming* converts every part to the standard types, and unites
them in one `Source`. A `kind` is a format, such as csv or delta.

A `request` says which columns to read, and holds the user's settings for the table. *Our names* are
the names that this program gives those columns, whatever the file calls them. A *qualified* path is
a full URI, such as file:/data/x. A *table format* is Delta, Iceberg or Hudi.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame

from churn_etl.engine.paths import base_name, parent, resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.schema import INPUT_KINDS, Table
from churn_etl.sources.formats.columnar import columnar_parts, typed_part
from churn_etl.sources.formats.damaged_files import naming_damaged_file
from churn_etl.sources.formats.dialect import SIGNATURE_BYTES, has_signature
from churn_etl.sources.formats.folders import Folder, data_files
from churn_etl.sources.formats.table_formats import LoadedTable, load_table, table_format
from churn_etl.sources.formats.text import text_parts
from churn_etl.sources.formats.xlsx import xlsx_part
from churn_etl.sources.parts import Part, total_rows_warning
from churn_etl.sources.request import Request
from churn_etl.sources.types.conform import conform
from churn_etl.sources.types.currencies import CurrencyMark
from churn_etl.sources.types.survey import convert_columns, survey_part, unconverted_currencies
from churn_etl.sql import numbers_from_one, select

FILE_FORMATS = ("parquet", "orc", "csv", "json", "xlsx")

_COMPRESSED = ("", ".gz", ".bz2")
_FIRST_PART = re.compile(r"part-00000\b.*")


class MissingTable(ChurnError):
    """A table was not found. `is_in_another_kind` says that it is there in another format."""

    def __init__(self, message: str, *, is_in_another_kind: bool = False) -> None:
        super().__init__(message)
        self.is_in_another_kind = is_in_another_kind


@dataclass(frozen=True)
class Source:
    """A table that has been read, with the standard types that `types/conform.py` lists."""

    table: Table
    # The qualified path, or what stands for one, such as a catalog table's name.
    path: str
    # In bytes.
    size: int
    rows: DataFrame
    # How the files were read, in one line for each part.
    notes: Sequence[str]
    # Delta's version, or Iceberg's snapshot id.
    version: int | None = None
    warnings: Sequence[str] = ()
    # The currency signs and codes seen in the table. Empty if churn.toml names a `currency` column
    # for it, because the amounts are then converted to one currency.
    currencies: Set[CurrencyMark] = frozenset()
    # The date columns, among those that the caller listed in `instants`, that have times of day.
    timed: Set[str] = frozenset()
    # Whether any of the rows come from CSV, JSON or xlsx, whose text each query must parse again.
    is_text: bool = False


@dataclass(frozen=True)
class OpenedTable:
    """A table's parts, before their columns are converted to standard types."""

    path: str
    # One of `FILE_FORMATS`, "sql" for the result of the user's `sql`, or else "table".
    kind: str
    size: int
    parts: Sequence[Part]
    version: int | None = None
    warnings: Sequence[str] = ()
    # The currency signs and codes from before the user's SQL ran, since that SQL may drop them.
    currencies: Set[CurrencyMark] = frozenset()


def find_table(storage: Storage, prefix: str, table: Table, kind: str) -> str:
    """Returns the path of the table under `prefix`, such as `<prefix>billing_events.csv`.

    The file's name may be in any case, and may end in .gz or .bz2. If there is no such file, a
    table format with the table's name is taken. Raises `MissingTable` if there is neither.
    """
    path = resolve(storage, prefix, f"{table.name}.{kind}")
    if storage.exists(path):
        return path
    beside = {entry.name.lower(): entry.path for entry in storage.children(parent(path))}
    stem = base_name(path).lower().removesuffix(kind)
    for ending in _COMPRESSED:
        if found := beside.get(f"{stem}{kind}{ending}"):
            return found
    others = [other for other in INPUT_KINDS if f"{stem}{other}" in beside]
    for name in (*(stem + other for other in others), stem.removesuffix(".")):
        if name in beside and table_format(storage, beside[name]):
            return beside[name]
    raise MissingTable(
        f"The table {table.name} is missing: there is no {shown(path)}.\n"
        + (
            f"There is one in {others[0]}: pass --input-kind {others[0]}."
            if others
            else "Check --input-prefix and --input-kind."
        ),
        is_in_another_kind=bool(others),
    )


def detect_kind(storage: Storage, path: str) -> str:
    """Returns parquet, orc, xlsx, json or csv, judging by a file's first bytes and its name."""
    file = next((file for file in data_files(storage, path) if file.size), None)
    start = storage.read(file.path, SIGNATURE_BYTES) if file else b""
    for magic, kind in {b"PAR1": "parquet", b"ORC": "orc", b"PK\x03\x04": "xlsx"}.items():
        if has_signature(start, magic):
            return kind
    endings = file.name.lower().split(".")[1:] if file else []
    is_json = start.translate(None, b"\xef\xbb\xbf\xff\xfe\x00 \r\n").startswith((b"{", b"[{"))
    return "json" if is_json or {"json", "jsonl", "ndjson"} & set(endings) else "csv"


def read_table(request: Request, path: str, kind: str, instants: Sequence[str] = ()) -> Source:
    """Returns the table at a path, for inputs that no churn.toml declares.

    The date columns in `instants` also keep their time of day.
    """
    return conform_table(request, open_path(request, path, kind), instants)


def open_path(request: Request, path: str, kind: str) -> OpenedTable:
    """Returns the parts of the table at a qualified path.

    A Delta, Iceberg or Hudi table is read as such, whatever `kind` says.
    """
    session, name = request.session, request.table.name
    kind = table_format(session.storage, path) or kind
    session.require_input(f"{name} ({shown(path)})", kind)
    if kind not in FILE_FORMATS:
        loaded = load_table(session, path=path, format=kind, options=request.options)
        return open_loaded(request, loaded, path)
    if not (folder := Folder.at(session.storage, path)):
        setting = f"{request.section}.path" if request.section else "the path"
        raise ChurnError(f"{name}: there is no {shown(path)}.\nCheck {setting}.")
    warnings = []
    # This sizes the query that counts spellings. The run sets it again, by the size of all tables.
    session.size_shuffles(folder.size)
    if kind == "xlsx":
        parts = [xlsx_part(request, file) for file in folder.files]
    elif kind in ("parquet", "orc"):
        parts = columnar_parts(request, folder, kind)
    else:
        parts = text_parts(request, folder, kind)
        warnings = _check_empty_files(folder, kind, name) if parts else []
    return OpenedTable(
        path, kind, folder.size, parts or [_empty_part(request, folder, kind)], None, warnings
    )


def open_loaded(request: Request, loaded: LoadedTable, path: str) -> OpenedTable:
    """Returns a table from a catalog, a table format or a database, as a single part.

    `path` is what messages call the table, which may be its name in a catalog.
    """
    request.session.size_shuffles(loaded.size)
    part = typed_part(request, loaded.frame, path, loaded.description)
    return OpenedTable(path, "table", loaded.size, [part], loaded.version)


def _check_empty_files(folder: Folder, kind: str, table: str) -> list[str]:
    """Raises if a file has no bytes, because a transfer that broke off leaves such a file.

    Spark also writes an empty part-00000 file of JSON when its first task has no rows. If the
    folder has a _SUCCESS file and no other file is empty, this returns a warning instead. With no
    empty file, it returns no warning.
    """
    empty = [file for file in folder.files if not file.size]
    if not empty:
        return []
    said = f"{table}: {len(empty):,} file(s) have no bytes, such as {shown(empty[0].path)}."
    by_spark = kind == "json" and all(_FIRST_PART.fullmatch(file.name) for file in empty)
    if by_spark and folder.storage.exists(f"{folder.path}/_SUCCESS"):
        return [
            f"{said} Spark can write an empty first file. If another program wrote it, rows are"
            " missing."
        ]
    raise ChurnError(f"{said}\nDeliver it again, or remove it if it is meant to have no rows.")


def _empty_part(request: Request, folder: Folder, kind: str) -> Part:
    """Returns a part with the table's columns and no rows, for a folder that gave no part.

    Raises unless a _SUCCESS file or a JSON file shows that the export ran and had no rows.
    """
    # Spark writes a table without rows as _SUCCESS and, in JSON, an empty file.
    if not (folder.storage.exists(f"{folder.path}/_SUCCESS") or (kind == "json" and folder.files)):
        raise ChurnError(
            f"{request.table.name}: {shown(folder.path)} is empty, without even a header.\n"
            "Check the export that wrote it."
        )
    names = {name.lower(): name for name in request.table.columns}.values()
    nulls = dict.fromkeys(names, "CAST(NULL AS STRING)")
    return Part(select(numbers_from_one(request.session.spark, 0), nulls), "no rows")


def conform_table(request: Request, opened: OpenedTable, instants: Sequence[str] = ()) -> Source:
    """Returns the opened parts as one table with standard types.

    The caller must pass parts whose columns already have our names. The date columns in `instants`
    also keep their time of day. This runs up to one Spark job for each part, to learn how its
    dates, numbers and labels are spelled.
    """
    table, session = request.table, request.session
    files = [opened.path] if opened.kind in FILE_FORMATS else []
    with naming_damaged_file(session.spark, session.storage, files, opened.kind):
        surveys = [survey_part(part, request, opened.path) for part in opened.parts]
    frames, notes, timed = [], [], set()
    for survey in surveys:
        typed = convert_columns(request, survey, surveys, instants)
        frames.append(conform(survey.part, request, typed, instants))
        choices = ((request.finder.called(name), each.choice) for name, each in typed.items())
        chosen = [f"; {name} read as {choice}" for name, choice in choices if choice]
        notes.append(survey.part.description + "".join(chosen))
        types = dict(survey.part.rows.dtypes) | {n: each.spark_type for n, each in typed.items()}
        timed |= {name for name in instants if types[name].startswith("timestamp")}
    warnings = [
        *opened.warnings,
        *total_rows_warning(table.name, sum(s.total_rows for s in surveys)),
    ]
    return Source(
        table,
        opened.path,
        opened.size,
        reduce(lambda rows, more: rows.unionByName(more), frames),
        notes,
        opened.version,
        warnings,
        unconverted_currencies(request, surveys, opened.currencies),
        timed,
        not all(part.is_typed for part in opened.parts),
    )
