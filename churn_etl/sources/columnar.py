"""Parquet and ORC. Every file's schema is read, because parts may differ in names or types."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession

from churn_etl.engine.failures import remedy_for, root_cause, unreadable_file
from churn_etl.engine.paths import shown, without_globbing
from churn_etl.engine.storage import Entry, Storage, local_path
from churn_etl.errors import ChurnError
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.parts import Folder, Part, quoted
from churn_etl.sql import literal, select

# (name, Spark type) for each top-level column.
Fields = tuple[tuple[str, str], ...]

_NANOSECONDS = "nanoseconds"
_UNSUPPORTED = "unsupported"
_READERS = 16
_ORC_INSTANT = "timestamp with local time zone"

_PARQUET_FIELD = re.compile(
    r"^  (\w+) (\w+)(?:\(\d+\))? (.*?)"
    r"(?: \(([A-Z_\d]+(?:\(.*\))?)\))?(?: = \d+)?(?:;| \{)$",
    re.MULTILINE,
)
_PARQUET_TYPES = {
    "boolean": "boolean",
    "int32": "int",
    "int64": "bigint",
    "int96": "timestamp",
    "float": "float",
    "double": "double",
    "binary": "string",
}
_PARQUET_ANNOTATIONS = (
    (r"DATE", "date"),
    (r"TIMESTAMP\(NANOS.*", _NANOSECONDS),
    (r"TIMESTAMP.*", "timestamp"),
    (r"TIME\(.*", _UNSUPPORTED),
    (r"DECIMAL(.*)", r"decimal\1"),
    (r"INTEGER\(64,false\)", "decimal(20,0)"),
    (r"INTEGER\(32,false\)", "bigint"),
)
_SCALAR = re.compile(
    rf"string|boolean|\w*int|float|double|decimal.*|date|timestamp.*|binary|{_NANOSECONDS}"
)
# Spark refuses dates before 1582 unless told their calendar; the quality rules reject them.
_OPTIONS = {"datetimeRebaseMode": "CORRECTED", "int96RebaseMode": "CORRECTED"}


def parquet_fields(schema: str) -> Fields:
    """From parquet-mr's text for a schema. Asking Spark would cost a job for each table."""
    fields = []
    for repetition, stored, name, annotation in _PARQUET_FIELD.findall(schema):
        # The JVM spells these words by its locale, and the Turkish one drops the dot of an i.
        stored = stored.replace("\u0131", "i")
        annotated = (
            match.expand(spark_type)
            for pattern, spark_type in _PARQUET_ANNOTATIONS
            if (match := re.fullmatch(pattern, annotation))
        )
        spark_type = next(annotated, _PARQUET_TYPES.get(stored, _UNSUPPORTED))
        fields.append((name, _UNSUPPORTED if repetition == "repeated" else spark_type))
    return tuple(fields)


def columnar_parts(
    spark: SparkSession, storage: Storage, folder: Folder, kind: str, finder: ColumnFinder
) -> list[Part]:
    def fields_of(file: Entry) -> Fields:
        try:
            if kind == "parquet":
                return parquet_fields(storage.parquet_schema(file.path))
            orc = spark.read.option("ignoreCorruptFiles", "false").orc(without_globbing(file.path))
            return tuple(orc.dtypes)
        except Exception as error:
            cause, remedy = root_cause(error) if file.size else "it is empty", remedy_for(error)
            if _ORC_INSTANT in str(error):
                cause = f"Spark cannot read ORC's {_ORC_INSTANT}"
                remedy = "Write the column as a plain timestamp in UTC, or the file as Parquet."
            message = unreadable_file(file.path, cause, remedy)
            raise ChurnError(f"{finder.table.name}: {message}") from error

    with ThreadPoolExecutor(1 if local_path(folder.path) else _READERS) as pool:
        schemas = list(pool.map(fields_of, folder.files))
    groups: dict[tuple[Fields, tuple[str, ...]], list[Entry]] = {}
    for file, fields in zip(folder.files, schemas, strict=True):
        keys = folder.keys_needed(file, [name for name, _ in fields], finder)
        groups.setdefault((fields, tuple(keys)), []).append(file)
    return [
        _part(spark, storage, folder, files, kind, fields, keys, finder)
        for (fields, keys), files in groups.items()
    ]


def _part(
    spark: SparkSession,
    storage: Storage,
    folder: Folder,
    files: Sequence[Entry],
    kind: str,
    fields: Fields,
    keys: Sequence[str],
    finder: ColumnFinder,
) -> Part:
    fields = (*fields, *((key, "string") for key in keys))
    positions = finder.positions([name for name, _ in fields], files[0].path)
    chosen = {column: fields[position] for column, position in positions.items()}
    for column, (_, spark_type) in chosen.items():
        if not _SCALAR.fullmatch(spark_type):
            raise ChurnError(
                f"{finder.table.name}: {column} in {shown(files[0].path)} is not text, a number"
                " or a date.\nWrite it as one of those."
            )
    if any(spark_type == _NANOSECONDS for _, spark_type in fields):
        # Spark has no read option for this.
        spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    schema = ", ".join(
        f"{quoted(name)} {spark_type.replace(_NANOSECONDS, 'bigint')}"
        for name, spark_type in dict(chosen.values()).items()
    )
    reader = spark.read.format(kind).schema(schema).options(**_OPTIONS)
    rows = folder.load(reader, files, keyed=bool(keys))
    columns = {column: quoted(name) for column, (name, _) in chosen.items()}
    for column, (name, spark_type) in chosen.items():
        if kind == "orc" and spark_type == "timestamp":
            # ORC keeps a wall-clock time, which its reader places in the JVM's own zone.
            columns[column] = f"from_utc_timestamp({quoted(name)}, {literal(storage.time_zone())})"
    types = ", ".join(f"{name} {spark_type}" for name, spark_type in chosen.values())
    return Part(
        select(rows, columns),
        f"{len(files)} {kind} file(s): {types}",
        nanoseconds=frozenset(c for c, (_, type_) in chosen.items() if type_ == _NANOSECONDS),
    )
