"""Reads data that comes with types: Parquet and ORC files, and DataFrames from other readers.

The files of one table may differ in their columns' names or types. So every file's schema is read,
and files with the same schema become one `Part`. The request's `finder` chooses the columns to
read. `keys` are partition columns, whose values come from `name=value` folders. A *wall-clock*
timestamp is one that was stored without a time zone.
"""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from churn_etl.engine.failures import remedy_for, root_cause, unreadable_file
from churn_etl.engine.files import NANOSECONDS, Entry, ParquetField, local_path, nested_field
from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError
from churn_etl.sources.column_names import EveryColumn
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.parts import Part, named
from churn_etl.sources.request import Request
from churn_etl.sql import backticked

Fields = tuple[ParquetField, ...]

_NO_ZONE = "_ntz"
_SCHEMA_READER_THREADS = 16
_ORC_INSTANT = "timestamp with local time zone"
# ORC stores wall-clock times, and its reader takes them to be in the zone of the task's JVM.
_READERS_ZONE = "java_method('java.time.ZoneId', 'systemDefault')"
_SCALAR = re.compile(r"string|boolean|\w*int|float|double|decimal.*|date|timestamp.*|binary|void")
# Spark refuses dates before 1582 unless told their calendar; the quality rules reject them.
_OPTIONS = {"datetimeRebaseMode": "CORRECTED", "int96RebaseMode": "CORRECTED"}


def columnar_parts(request: Request, folder: Folder, kind: str) -> list[Part]:
    """Returns one part for each schema among the folder's files. `kind` is parquet or orc."""
    spark, storage = request.session.spark, folder.storage

    def fields_of(file: Entry) -> Fields:
        """Returns the name and type of each of a file's columns, or raises if it is unreadable."""
        try:
            if kind == "parquet":
                return storage.parquet_fields(file.path)
            reader = spark.read.option("ignoreCorruptFiles", "false")
            orc = reader.orc(storage.for_reader(file.path))
            return tuple(ParquetField(name, spark_type) for name, spark_type in orc.dtypes)
        except Exception as error:
            cause, remedy = root_cause(error) if file.size else "it is empty", remedy_for(error)
            if _ORC_INSTANT in str(error):
                cause = f"Spark cannot read ORC's {_ORC_INSTANT}"
                remedy = "Write the column as a plain timestamp in UTC, or the file as Parquet."
            message = unreadable_file(file.path, cause, remedy)
            raise ChurnError(f"{request.table.name}: {message}") from error

    with ThreadPoolExecutor(1 if local_path(folder.path) else _SCHEMA_READER_THREADS) as pool:
        schemas = list(pool.map(fields_of, folder.files))
    if kind == "parquet":
        request.session.fit_to_parquet(file.path for file in folder.files)
    groups: dict[tuple[Fields, tuple[str, ...]], list[Entry]] = {}
    for file, fields in zip(folder.files, schemas, strict=True):
        keys = folder.keys_needed(file, [field.name for field in fields], request.finder)
        groups.setdefault((fields, tuple(keys)), []).append(file)
    return [
        _read_part(request, folder, files, kind, fields, keys)
        for (fields, keys), files in groups.items()
    ]


def _read_part(
    request: Request,
    folder: Folder,
    files: Sequence[Entry],
    kind: str,
    fields: Fields,
    keys: Sequence[str],
) -> Part:
    """Returns the part for files that share the schema `fields`.

    Timestamps in nanoseconds, or without a zone, become ordinary timestamps, which every engine
    has.
    """
    session, finder, path = request.session, request.finder, files[0].path
    if any(field.type.startswith(NANOSECONDS) for field in fields):
        # Spark has no read option for this. The setting is not restored after the run, because
        # DataFrames that outlive the run need it too.
        session.engine.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    chosen = _readable_fields(
        request, path, (*fields, *(ParquetField(key, "string") for key in keys))
    )
    # `stored` is the schema to read with, by the file's names for the columns. The other three use
    # the names that the finder gives them.
    stored, columns, types, wall_clock = {}, {}, {}, set()
    for column, field in chosen.items():
        value, spark_type = backticked(field.name), field.type
        if kind == "parquet" and spark_type.endswith(_NO_ZONE):
            # Spark 3.3 and the GPU have no type for a timestamp without a zone.
            spark_type = spark_type.removesuffix(_NO_ZONE)
            wall_clock.add(column)
        stored[field.name] = types[column] = spark_type
        if spark_type == NANOSECONDS:
            stored[field.name], types[column] = "bigint", "timestamp"
            value = f"timestamp_micros(({value} - pmod({value}, 1000)) DIV 1000)"
        elif kind == "orc" and spark_type == "timestamp":
            value = f"from_utc_timestamp({value}, {_READERS_ZONE})"
            wall_clock.add(column)
        columns[column] = F.expr(value)
    require_scalars(request, types, path)
    rows = None
    if session.engine.reads_in_process:
        from churn_etl.sources.formats.in_process import parquet_columns

        rows = parquet_columns(request, folder, files, stored, keys)
    if rows is None:
        schema = ", ".join(
            f"{backticked(name)} {spark_type}" for name, spark_type in stored.items()
        )
        reader = session.spark.read.format(kind).options(**{**request.options, **_OPTIONS})
        rows = folder.load(reader.schema(schema), files, keyed=bool(keys))
    used = (field for column, field in chosen.items() if finder.uses(column))
    return Part(
        rows.select(*named(columns)),
        f"{len(files)} {kind} file(s): {', '.join(f'{each.name} {each.type}' for each in used)}",
        wall_clock=frozenset(wall_clock),
        is_typed=True,
    )


def _readable_fields(request: Request, path: str, fields: Fields) -> dict[str, ParquetField]:
    """Returns the file's field for each column that the finder chooses, by our name for it.

    A field whose type Spark cannot read is left out, or raises an error if the run needs it.
    """
    session, finder, chosen = request.session, request.finder, {}
    for column, at in finder.positions([field.name for field in fields], path).items():
        field = fields[at]
        if field == nested_field(field.name) and finder.uses(column):
            # Only Spark can name a nested field's type, and only if it can read every type in the
            # file.
            with suppress(Exception):
                inferred = session.spark.read.parquet(session.storage.for_reader(path))
                field = ParquetField(field.name, dict(inferred.dtypes)[field.name])
        if field.readable:
            chosen[column] = field
        elif finder.uses(column):
            raise ChurnError(
                f"{request.table.name}: Spark cannot read the column {field.name} of {shown(path)},"
                f" whose type is {field.type}.\nExport it as text or, if it is a number, as a"
                " decimal of at most 38 digits."
            )
    return chosen


def typed_part(request: Request, frame: DataFrame, path: str, description: str) -> Part:
    """Returns a part with the wanted columns of a catalog table, table format or query result.

    `path` is what error messages call the table, and `description` tells the user how it was read.
    """
    positions = request.finder.positions(frame.columns, path)
    # Select by position, because a join may give two columns the same name.
    numbered = frame.toDF(*(f"_c{at}" for at in range(len(frame.columns))))
    rows = numbered.select(*named({name: F.col(f"_c{at}") for name, at in positions.items()}))
    require_scalars(request, dict(rows.dtypes), path)
    return Part(rows, description, is_typed=True)


def require_scalars(request: Request, types: Mapping[str, str], path: str) -> None:
    """Raises if one of the table's columns is an array, a map or a struct.

    Columns that are read for the user's SQL (`EveryColumn`) are exempt: SQL can take them apart.
    """
    for column in () if isinstance(request.finder, EveryColumn) else request.table.columns:
        if not _SCALAR.fullmatch(types[column]):
            raise ChurnError(
                f"{request.table.name}: {request.finder.called(column)} in {shown(path)} is not"
                " text, a number or a date.\nWrite it as one of those."
            )
