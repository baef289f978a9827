"""Publishes a table as one Delta commit, so that its history and running readers survive.

Each commit is signed with the run's id. If a run is killed just after it appends, the next run
finds that signature, and replaces those rows instead of adding them twice.

**Column mapping** is the Delta feature that allows a space or a comma in a column's name.
`engine.reads_in_process` is true on Sail, which writes only simple Delta tables.
Only Spark can write a table that is in an object store, or that has partitions, column mapping, or
the user's own properties, features, constraints or comments. The same goes for a table whose path
has characters other than ASCII letters, digits and `_.-/`.
"""

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.paths import child, shown
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError, Unsupported
from churn_etl.sources.formats import delta_log
from churn_etl.sources.formats.delta import configure, sql_name
from churn_etl.sources.formats.format_jars import needing_library

_SIGNATURE = "churn-etl run "
# The Delta operations that change no row.
_KEEPS_THE_ROWS = re.compile("OPTIMIZE|VACUUM|SET TBLPROPERTIES")
_MAPPING = "delta.columnMapping.mode"
_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


def require_library(session: Session, absent_path: str) -> None:
    """Raises if Spark lacks Delta's library. Sail needs none.

    The caller must give an `absent_path` at which there is no table. This tries to open it, and
    Spark reports a missing library before a missing table.
    """
    if session.engine.reads_in_process:
        return
    configure(session)
    try:
        with needing_library("delta", "--output-kind delta", session.spark.version):
            _ = session.spark.read.format("delta").load(absent_path).schema
    except ChurnError:
        raise
    except Exception:
        return


def require_writable(
    session: Session, path: str, columns: Sequence[str] = (), partition_by: Sequence[str] = ()
) -> None:
    """Raises `Unsupported` if the engine is Sail and only Spark can write this Delta table.

    Sail writes only local tables without partitions, column mapping, properties, constraints or
    comments.
    """
    if not session.engine.reads_in_process:
        return
    if not delta_log.PLAIN_PATH.fullmatch(path):
        raise _refusal(path, "a path that is not local, or has more than letters, digits and _.-")
    if name := next(filter(_NEEDS_COLUMN_MAPPING.search, columns), None):
        raise _refusal(path, f'the column "{name}", which needs column mapping')
    # Sail would move the partition columns to the end.
    if partition_by:
        raise _refusal(path, "partitions")
    if delta_log.versions(session.storage, path):
        table = delta_log.snapshot_for_sail(session.storage, path)
        if (
            table.protocol["minWriterVersion"] > 2
            or any(map(table.metadata.get, ("configuration", "description", "partitionColumns")))
            or not all(field["nullable"] for field in table.fields)
            or any({"comment", "delta.invariants"} & {*f["metadata"]} for f in table.fields)
        ):
            raise _refusal(path, "partitions, properties, constraints or comments")


def _refusal(path: str, what: str) -> Unsupported:
    return Unsupported(f"{shown(path)}: Sail does not write a Delta table with {what}")


class DeltaTable:
    """The Delta table at an output path, which need not exist yet."""

    def __init__(self, session: Session, path: str) -> None:
        self._spark, self._storage, self._path = session.spark, session.storage, path
        self._is_on_sail = session.engine.reads_in_process
        self._name = sql_name(session.storage.for_writer(path))

    def exists(self) -> bool:
        return bool(delta_log.versions(self._storage, self._path))

    def version(self) -> int:
        """Returns the number of the table's latest commit.

        The table must exist.
        """
        return max(delta_log.versions(self._storage, self._path))

    def read(self, version: int | None = None) -> DataFrame:
        """Returns the table's rows at that version, or at the latest."""
        reader = self._spark.read.format("delta")
        pinned = reader if version is None else reader.option("versionAsOf", version)
        return pinned.load(self._storage.for_writer(self._path))

    def replace(self, rows: DataFrame, run_id: str, partition_by: Sequence[str] = ()) -> None:
        """Replaces all the table's rows and its schema in one commit, or creates the table."""
        exists = self.exists()
        options = {"overwriteSchema": "true", "partitionOverwriteMode": "static"}
        # Fewer programs can read a table with column mapping, so use it only if a name needs it.
        if any(map(_NEEDS_COLUMN_MAPPING.search, rows.columns)):
            options[_MAPPING] = "name"
            # An existing table ignores that option, and must be altered.
            if exists and not any(map(_NEEDS_COLUMN_MAPPING.search, self.read().columns)):
                self._map_columns()
        self._commit(rows, run_id, "overwrite", partition_by, **options)

    def _map_columns(self) -> None:
        """Turns on column mapping in an existing table."""
        properties = f"'{_MAPPING}' = 'name'"
        # Column mapping needs reader version 2 and writer version 5, which Delta 2 does not set by
        # itself. From writer version 7, a table lists its features and needs no higher version.
        writer = self._spark.sql(f"DESCRIBE DETAIL {self._name}").collect()[0]["minWriterVersion"]
        if writer < 7:
            properties += f", delta.minReaderVersion = 2, delta.minWriterVersion = {max(writer, 5)}"
        self._spark.sql(f"ALTER TABLE {self._name} SET TBLPROPERTIES ({properties})")

    def base_for_append(self, killed_at: int | None) -> int:
        """Returns the version to add to: the latest, or the one before a killed run's append.

        `killed_at` is the version that the killed run was adding to, if there was such a run.
        """
        if killed_at is not None and self._killed_run_committed_after(killed_at):
            return killed_at
        return self.version()

    def append(self, rows: DataFrame, run_id: str, base: int) -> None:
        """Commits the rows on top of version `base`, which is from `base_for_append`.

        If a killed run has added rows since `base`, the same commit takes them out.
        """
        if self._killed_run_committed_after(base):
            # One commit takes the killed run's rows out and puts ours in.
            everything = self.read(base).unionByName(rows)
            self._commit(everything, run_id, "overwrite", partitionOverwriteMode="static")
        else:
            self._commit(rows, run_id, "append")

    def _killed_run_committed_after(self, version: int) -> bool:
        """Returns whether churn-etl committed after that version.

        If it did, and another program has also changed rows since, this raises: going back to that
        version would lose the other program's changes.
        """
        since = [self._commit_info(each) for each in range(version + 1, self.version() + 1)]
        others = [c for c in since if not (c.get("userMetadata") or "").startswith(_SIGNATURE)]
        if len(others) == len(since):
            return False
        if not all(_KEEPS_THE_ROWS.match(commit.get("operation", "")) for commit in others):
            raise ChurnError(
                f"Cannot append to {shown(self._path)}: a killed run added rows after version"
                f" {version}, and another program has changed the table since.\n"
                "Pass --output-mode overwrite; the table's history keeps the earlier rows."
            )
        return True

    def _commit(
        self, rows: DataFrame, run_id: str, mode: str, keys: Sequence[str] = (), **options: str
    ) -> None:
        """Writes the rows as one commit, signed with the run's id and partitioned by `keys`."""
        if self._is_on_sail:
            # Sail may replace this file, and Spark would then fail on the checksum that it left.
            self._storage.delete(child(self._path, "_delta_log/._last_checkpoint.crc"))
        writer = rows.write.format("delta").mode(mode)
        writer = writer.options(userMetadata=_SIGNATURE + run_id, **options)
        (writer.partitionBy(*keys) if keys else writer).save(self._storage.for_writer(self._path))

    def _commit_info(self, version: int) -> delta_log.Action:
        """Returns a commit's `commitInfo`, which names its operation, or {} if it has none."""
        actions = delta_log.commit(self._storage, self._path, version)
        return next((action["commitInfo"] for action in actions if "commitInfo" in action), {})
