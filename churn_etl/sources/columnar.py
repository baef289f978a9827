"""Parquet and ORC. Every file's schema is read, because parts may differ in names or types."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from churn_etl.engine.failures import remedy_for, root_cause, unreadable_file
from churn_etl.engine.paths import shown, without_globbing
from churn_etl.engine.storage import Entry, local_path
from churn_etl.errors import ChurnError
from churn_etl.sources.names import EveryColumn
from churn_etl.sources.parts import Folder, Part, named, quoted
from churn_etl.sources.request import Request

# (name, Spark type) for each top-level column.
Fields = tuple[tuple[str, str], ...]

_NANOSECONDS = "nanoseconds"
_UNSUPPORTED = "unsupported"
_NO_ZONE = "_ntz"
_READERS = 16
# ORC keeps a clock's reading, which its reader places in the zone of the JVM that runs the task.
_READERS_ZONE = "java_method('java.time.ZoneId', 'systemDefault')"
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
    "binary": "binary",
    "fixed_len_byte_array": "binary",
}
_PARQUET_ANNOTATIONS = (
    (r"DATE", "date"),
    (r"STRING|ENUM|JSON", "string"),
    (r"UUID", _UNSUPPORTED),
    (r"TIMESTAMP\(NANOS,false.", _NANOSECONDS + _NO_ZONE),
    (r"TIMESTAMP.*,false.", "timestamp" + _NO_ZONE),
    (r"TIMESTAMP\(NANOS.*", _NANOSECONDS),
    (r"TIMESTAMP.*", "timestamp"),
    (r"TIME\(.*", _UNSUPPORTED),
    (r"DECIMAL(.*)", r"decimal\1"),
    (r"INTEGER\(64,false\)", "decimal(20,0)"),
    (r"INTEGER\(32,false\)", "bigint"),
)
_SCALAR = re.compile(
    rf"string|boolean|\w*int|float|double|decimal.*|date|timestamp.*|binary|void|{_NANOSECONDS}.*"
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


def columnar_parts(request: Request, folder: Folder, kind: str) -> list[Part]:
    spark, storage = request.session.spark, folder.storage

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
            raise ChurnError(f"{request.table.name}: {message}") from error

    with ThreadPoolExecutor(1 if local_path(folder.path) else _READERS) as pool:
        schemas = list(pool.map(fields_of, folder.files))
    groups: dict[tuple[Fields, tuple[str, ...]], list[Entry]] = {}
    for file, fields in zip(folder.files, schemas, strict=True):
        keys = folder.keys_needed(file, [name for name, _ in fields], request.finder)
        groups.setdefault((fields, tuple(keys)), []).append(file)
    return [
        _part(request, folder, files, kind, fields, keys)
        for (fields, keys), files in groups.items()
    ]


def _part(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    kind: str,
    fields: Fields,
    keys: Sequence[str],
) -> Part:
    spark, finder, path = request.session.spark, request.finder, files[0].path
    fields = (*fields, *((key, "string") for key in keys))
    positions = finder.positions([name for name, _ in fields], path)
    chosen = {column: fields[position] for column, position in positions.items()}
    chosen = {c: f for c, f in chosen.items() if finder.uses(c) or _SCALAR.fullmatch(f[1])}
    require_scalars(request, {column: type_ for column, (_, type_) in chosen.items()}, path)
    if any(spark_type.startswith(_NANOSECONDS) for _, spark_type in fields):
        # Spark has no read option for this.
        spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    stored, columns, wall_clock = {}, {}, set()
    for column, (name, spark_type) in chosen.items():
        if kind == "parquet" and spark_type.endswith(_NO_ZONE):
            # Spark 3.3 and the GPU have no type for it.
            spark_type = spark_type.removesuffix(_NO_ZONE)
            wall_clock.add(column)
        stored[name], value = spark_type, quoted(name)
        if spark_type == _NANOSECONDS:
            stored[name] = "bigint"
            value = f"timestamp_micros(({value} - pmod({value}, 1000)) DIV 1000)"
        elif kind == "orc" and spark_type == "timestamp":
            value = f"from_utc_timestamp({value}, {_READERS_ZONE})"
            wall_clock.add(column)
        columns[column] = F.expr(value)
    schema = ", ".join(f"{quoted(name)} {spark_type}" for name, spark_type in stored.items())
    reader = spark.read.format(kind).schema(schema).options(**request.options).options(**_OPTIONS)
    types = ", ".join(f"{name} {type_}" for c, (name, type_) in chosen.items() if finder.uses(c))
    return Part(
        folder.load(reader, files, keyed=bool(keys)).select(*named(columns)),
        f"{len(files)} {kind} file(s): {types}",
        wall_clock=frozenset(wall_clock),
        is_typed=True,
    )


def typed_part(request: Request, frame: DataFrame, path: str, description: str) -> Part:
    """From a frame that is not ours: a catalog's table, a table format, a query."""
    positions = request.finder.positions(frame.columns, path)
    # By position, since a join may give two columns one name.
    numbered = frame.toDF(*(f"_c{at}" for at in range(len(frame.columns))))
    rows = numbered.select(*named({name: F.col(f"_c{at}") for name, at in positions.items()}))
    if not isinstance(request.finder, EveryColumn):
        require_scalars(request, dict(rows.dtypes), path)
    return Part(rows, description, is_typed=True)


def require_scalars(request: Request, types: Mapping[str, str], path: str) -> None:
    for column, spark_type in types.items():
        if request.finder.uses(column) and not _SCALAR.fullmatch(spark_type):
            raise ChurnError(
                f"{request.table.name}: {column} in {shown(path)} is not text, a number"
                " or a date.\nWrite it as one of those."
            )
