"""Reads one table: finds its files, learns how they are spelled, and conforms them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.paths import base_name, parent, resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.publishing.tables import data_files
from churn_etl.schema import FILE_KINDS, Table
from churn_etl.sources.columnar import columnar_parts
from churn_etl.sources.conform import conform
from churn_etl.sources.damage import naming_damaged_file
from churn_etl.sources.evidence import gather_evidence, settle
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.parts import Folder, Part
from churn_etl.sources.spelling import Spelling
from churn_etl.sources.text import text_parts
from churn_etl.sources.xlsx import xlsx_part
from churn_etl.sql import numbers_from_one

_COMPRESSED = ("", ".gz", ".bz2")


@dataclass(frozen=True)
class Source:
    """A table as read. `rows` has the columns that `conform` describes."""

    table: Table
    path: str
    size: int
    rows: DataFrame
    # What was made of the files, a line for each part.
    notes: Sequence[str]


def find_table(storage: Storage, prefix: str, table: Table, kind: str) -> str:
    """The path of `<prefix><name>.<kind>`; a lone text file may be compressed or in capitals."""
    path = resolve(storage, prefix, f"{table.name}.{kind}")
    if storage.exists(path):
        return path
    beside = {entry.name.lower(): entry.path for entry in storage.children(parent(path))}
    stem = base_name(path).lower().removesuffix(kind)
    for ending in _COMPRESSED:
        if found := beside.get(f"{stem}{kind}{ending}"):
            return found
    other = next((other for other in FILE_KINDS if f"{stem}{other}" in beside), None)
    raise ChurnError(
        f"The table {table.name} is missing: there is no {shown(path)}.\n"
        + (
            f"There is one in {other}: pass --input-kind {other}."
            if other
            else "Check --input-prefix and --input-kind."
        )
    )


def detect_kind(storage: Storage, path: str) -> str:
    """parquet, orc, xlsx, json or csv, by the first bytes, or by the name if it is compressed."""
    file = next((file for file in data_files(storage, path) if file.size), None)
    start = storage.read(file.path, 64) if file else b""
    for magic, kind in {b"PAR1": "parquet", b"ORC": "orc", b"PK\x03\x04": "xlsx"}.items():
        if start.startswith(magic):
            return kind
    endings = file.name.lower().split(".")[1:] if file else []
    is_json = start.translate(None, b"\xef\xbb\xbf\xff\xfe\x00 \r\n").startswith((b"{", b"[{"))
    return "json" if is_json or {"json", "jsonl", "ndjson"} & set(endings) else "csv"


def read_table(
    spark: SparkSession,
    storage: Storage,
    table: Table,
    path: str,
    kind: str,
    spelling: Spelling,
    renames: Mapping[str, str] | None = None,
) -> Source:
    """`path` is qualified, and names a file or a folder. `renames` maps our names to theirs."""
    if not storage.exists(path):
        raise ChurnError(f"{table.name}: there is no {shown(path)}.\nCheck the path.")
    folder = Folder(path, data_files(storage, path))
    finder = ColumnFinder(table, renames or {})
    parts = _parts(spark, storage, folder, kind, finder, spelling.encoding)
    with naming_damaged_file(spark, storage, [path], kind):
        evidence = [gather_evidence(part, table) for part in parts]
    if any(found.has_undecodable_text for found in evidence):
        parts = _parts(spark, storage, folder, kind, finder, None, unmarked="windows-1252")
        evidence = [gather_evidence(part, table) for part in parts]
    frames, notes = [], []
    for part, own in zip(parts, evidence, strict=True):
        settled = {name: settle(table, name, part, own, evidence, spelling) for name in own.columns}
        frames.append(conform(part, table, settled))
        chosen = [
            f"; {name} read as {option}"
            for name, option in settled.items()
            if own.columns[name].ambiguous_rows
        ]
        notes.append(part.description + "".join(chosen))
    size = sum(file.size for file in folder.files)
    return Source(table, path, size, reduce(DataFrame.unionByName, frames), notes)


def _parts(
    spark: SparkSession,
    storage: Storage,
    folder: Folder,
    kind: str,
    finder: ColumnFinder,
    encoding: str | None,
    unmarked: str | None = None,
) -> list[Part]:
    if kind == "xlsx":
        parts = [xlsx_part(spark, storage, file, finder) for file in folder.files]
    elif kind in ("parquet", "orc"):
        parts = columnar_parts(spark, storage, folder, kind, finder)
    else:
        parts = text_parts(spark, storage, folder, kind, finder, encoding, unmarked)
    if parts:
        return parts
    # Spark writes a table without rows as _SUCCESS and, in JSON, an empty file.
    if not (storage.exists(f"{folder.path}/_SUCCESS") or (kind == "json" and folder.files)):
        raise ChurnError(
            f"{finder.table.name}: {shown(folder.path)} is empty, without even a header.\n"
            "Check the export that wrote it."
        )
    nulls = (f"CAST(NULL AS STRING) AS {name}" for name in finder.table.columns)
    return [Part(numbers_from_one(spark, 0).selectExpr(*nulls), "no rows")]
