"""Loads tables that are not plain files: Delta, Iceberg, a catalog's tables, and databases.

A run reads a table several times, and must see the same rows each time. So a table with versions is
*pinned* to its current version, and a table without versions is read once and copied. *Time travel*
means that the user's options choose a version.

`options` are the user's options for Spark's reader. A *qualified* path is a full URI, such as
file:/data/x.
"""

import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from types import MappingProxyType

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.cache import Cache
from churn_etl.engine.paths import base_name, child, parent, shown
from churn_etl.engine.session import Session
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError, Unsupported
from churn_etl.schema import FILE_KINDS
from churn_etl.sources.formats import database, delta, delta_log, iceberg
from churn_etl.sources.formats.format_jars import MARKER_FOLDERS, TITLES, needing_library

_TIME_TRAVEL = {"versionasof", "timestampasof", "snapshot-id", "as-of-timestamp", "branch", "tag"}
# Names that may lie inside a table: a partition, a pattern, Iceberg's `data`, or a data file.
_MAY_BE_PART = re.compile(r"[=*]|^data$|^(part-)?[\da-f-]{20,}.*\.parquet$")
_BYTES_PER_CELL = 8

Options = Mapping[str, str]


@dataclass(frozen=True)
class LoadedTable:
    """A table's rows, which stay the same for the whole run."""

    frame: DataFrame
    # Delta's version, or Iceberg's snapshot id.
    version: int | None
    # In bytes; an estimate unless the format keeps count.
    size: int
    description: str


def table_format(storage: Storage, path: str) -> str | None:
    """Returns delta, iceberg or hudi for such a table at a qualified path, and otherwise None.

    Raises if the path lies inside such a table.
    """
    if format := _marked_format(storage, path):
        return format
    # A partition, a file or a pattern within such a table would show rows that were deleted.
    outer, format = path, None
    while not format and _MAY_BE_PART.search(base_name(outer)):
        outer = parent(outer)
        # We may have no right to look above the path that we were given.
        with suppress(Exception):
            format = _marked_format(storage, outer)
    if format:
        raise ChurnError(
            f"{shown(path)} is a part of the {TITLES[format]} table {shown(outer)}.\n"
            "Name the whole table, and choose its rows with where."
        )
    return None


def _marked_format(storage: Storage, path: str) -> str | None:
    """Returns the format whose metadata is at this very path, such as _delta_log, or None."""
    entry = storage.entry(path)
    if entry and entry.is_folder:
        for marker, format in MARKER_FOLDERS.items():
            if storage.exists(child(path, marker)):
                return format
    elif not (entry and iceberg.is_metadata_file(path)):
        return None
    return "iceberg" if iceberg.metadata_files(storage, path) else None


def load_table(
    session: Session,
    *,
    path: str | None = None,
    table: str | None = None,
    format: str | None = None,
    options: Options = MappingProxyType({}),
) -> LoadedTable:
    """Returns a table by its catalog name, by a qualified path, or by `format` and options alone.

    If the path holds a Delta, Iceberg or Hudi table, that outranks `format`.
    """
    spark, storage = session.spark, session.storage
    session.make_active()
    if table:
        session.require_input(table, "a catalog's table")
        delta.configure(session)
        return _by_name(session, table, options)
    marked = table_format(storage, path) if path else None
    format = marked or (format or "").lower()
    subject = shown(path) if path else f'format = "{format}"'
    session.require_input(subject, format)
    if format == "jdbc":
        with database.explaining_failures():
            return _read_once(database.database_rows(spark, options), "a database")
    if path and format in TITLES and not marked:
        raise ChurnError(
            f"There is no {TITLES[format]} table at {shown(path)}.\nCheck the path and the format."
        )
    if format == "delta" and session.engine.reads_in_process:
        return _delta_on_sail(session, path, options)
    with needing_library(format, subject, spark.version):
        if path and format == "iceberg":
            return _iceberg_by_path(session, path, options)
        if path and format == "delta":
            return _delta_by_path(session, storage.for_writer(path), options)
        frame = spark.read.format(format).options(**options).load(path and storage.for_reader(path))
        return _read_once(frame, TITLES.get(format, format))


def _delta_by_path(session: Session, path: str, options: Options) -> LoadedTable:
    """Returns the Delta table at a path, pinned to the chosen or the current version."""
    delta.configure(session)
    reader = session.spark.read.format("delta").options(**options)
    frame = reader.load(path)
    _ = frame.schema  # Connect looks for the library only now.
    session.fit_to_table(frame)
    if _has_time_travel(options):
        return _time_travelled(frame, "delta", options)
    version, size = _delta_state(session.spark, delta.sql_name(path))
    return _versioned(reader.option("versionAsOf", version).load(path), "delta", version, size)


def _delta_on_sail(session: Session, path: str | None, options: Options) -> LoadedTable:
    """Returns a Delta table by Sail's own reader, or raises `Unsupported` if Spark must read it."""
    if not path:
        raise Unsupported("Sail reads a Delta table only by its path")
    for name, value in options.items():
        if name.lower() != "versionasof" or not value.isdecimal():
            raise delta_log.refusal(path, f"the option {name} = {value}")
    chosen = next(map(int, options.values()), None)
    snapshot = delta_log.snapshot_for_sail(session.storage, path, chosen)
    # Sail mishandles a path with characters such as a space, so it gets a link with a plain name.
    if not delta_log.PLAIN_PATH.fullmatch(path):
        if not session.local_folder:
            raise delta_log.refusal(path, "a character such as a space in its path")
        link = f"{session.local_folder}/{uuid.uuid4().hex}"
        os.symlink(shown(path), link)
        path = f"file:{link}"
    reader = session.spark.read.format("delta").option("versionAsOf", snapshot.version)
    frame = reader.load(session.storage.for_reader(path))
    # This raises `Unsupported` if the table is too large for Sail, and Spark should take over.
    session.admit(frame.count())
    return _versioned(frame, "delta", snapshot.version, snapshot.size)


def _by_name(session: Session, name: str, options: Options) -> LoadedTable:
    """Returns a catalog's table: pinned if it has versions, or else copied if it could change."""
    spark = session.spark
    spark.catalog.refreshTable(name)
    frame = spark.read.options(**options).table(name)
    session.fit_to_table(frame)
    described = spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
    format = next((row[1].lower() for row in reversed(described) if row[0] == "Provider"), None)
    states = {"delta": _delta_state, "iceberg": _iceberg_state}
    if format in states:
        if _has_time_travel(options):
            return _time_travelled(_at_version(spark, name, format, options), format, options)
        version, size = states[format](spark, name)
        if version is not None:
            pinned = _at_version(spark, name, format, {**options, "versionAsOf": str(version)})
            # An Iceberg snapshot has the columns that the table had when it was written. If they
            # have changed since, the table is copied instead.
            if pinned.schema == frame.schema:
                return _versioned(pinned, format, version, size)
            return replace(_read_once(frame, TITLES[format]), version=version)
    if format in FILE_KINDS:
        # Spark lists a frame's files only once, so plain files need no copy.
        return LoadedTable(frame, None, _estimated_size(frame), f"the table {name}")
    return _read_once(frame, f"the table {name}")


def _at_version(spark: SparkSession, name: str, format: str, options: Options) -> DataFrame:
    """Returns a catalog's table at the version or time that the options choose.

    For Iceberg this uses AS OF in SQL, because Iceberg on Spark 3 silently ignores the options
    versionAsOf and timestampAsOf.
    """
    clauses = {"versionasof": "VERSION", "timestampasof": "TIMESTAMP"}
    for option, value in options.items():
        if format == "iceberg" and option.lower() in clauses:
            when = value if value.isdecimal() else "'" + re.sub(r"['\\]", "", value) + "'"
            return spark.sql(f"SELECT * FROM {name} {clauses[option.lower()]} AS OF {when}")
    return spark.read.options(**options).table(name)


def _has_time_travel(options: Options) -> bool:
    """Returns whether the options choose a version, a time, a branch or a tag."""
    return any(name.lower() in _TIME_TRAVEL for name in options)


def _time_travelled(frame: DataFrame, format: str, options: Options) -> LoadedTable:
    """Returns the table for a frame that was read with the user's time-travel options.

    If the options give a version number, the frame is already pinned. Otherwise its rows are
    copied.
    """
    for name, value in options.items():
        if name.lower() in ("versionasof", "snapshot-id") and value.isdecimal():
            return _versioned(frame, format, int(value), _estimated_size(frame))
    # A branch, or a time in the future, may show other rows later in the run.
    return _read_once(frame, TITLES[format])


def _delta_state(spark: SparkSession, name: str) -> tuple[int, int]:
    """Returns a Delta table's current version, and its size in bytes."""
    version = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    return version, spark.sql(f"DESCRIBE DETAIL {name}").collect()[0]["sizeInBytes"]


def _iceberg_state(spark: SparkSession, name: str) -> tuple[int | None, int]:
    """Returns an Iceberg table's current snapshot id, or None if it has none, and its bytes."""
    current = spark.table(f"{name}.refs").where("name = 'main'").collect()
    if not current:
        return None, 0
    snapshot = current[0]["snapshot_id"]
    summary = spark.table(f"{name}.snapshots").where(f"snapshot_id = {snapshot}").collect()[0]
    return snapshot, int(summary["summary"].get("total-files-size", 0))


def _iceberg_by_path(session: Session, path: str, options: Options) -> LoadedTable:
    """Returns the Iceberg table at a path, pinned to the chosen or the current snapshot."""
    # A metadata file never changes, so naming it pins the table.
    file, metadata = iceberg.current_metadata(session.storage, path)
    if path.startswith("s3a:"):
        # Athena and Glue write s3:// into the metadata, a scheme that Hadoop does not know.
        session.suggest({"fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem"})
    frame = session.spark.read.format("iceberg").options(**options).load(file)
    if _has_time_travel(options):
        return _time_travelled(frame, "iceberg", options)
    for snapshot in metadata.get("snapshots", []):
        if snapshot["snapshot-id"] == metadata.get("current-snapshot-id"):
            size = int(snapshot.get("summary", {}).get("total-files-size", 0))
            return _versioned(frame, "iceberg", snapshot["snapshot-id"], size)
    return _read_once(frame, TITLES["iceberg"])


def _versioned(frame: DataFrame, format: str, version: int, size: int) -> LoadedTable:
    """Returns the table for a frame that the caller has pinned to `version`."""
    return LoadedTable(frame, version, size, f"{TITLES[format]}, version {version}")


def _read_once(frame: DataFrame, description: str) -> LoadedTable:
    """Returns a copy of the frame's rows, so that the source is never read again."""
    # A cache would not do: after losing an executor it reads the source again, and may find other
    # rows.
    try:
        copy = frame.localCheckpoint()
    except NotImplementedError:
        # Spark Connect 3 has nothing better.
        copy = Cache().persist(frame)
    return LoadedTable(copy, None, _estimated_size(copy), f"{description}, read once")


def _estimated_size(frame: DataFrame) -> int:
    """Returns a rough size in bytes, from the number of cells. Runs a Spark job."""
    return frame.count() * len(frame.columns) * _BYTES_PER_CELL
