"""Reads a Delta table's log, to pin its version and to decide whether Sail may use the table.

The log is the folder _delta_log. Each *commit* in it is a file of *actions*, such as adding a data
file. A *checkpoint* holds the actions of all commits up to its version. An argument called `table`
is the URI of the table's folder.

Sail reads `versionAsOf`, deletion vectors, column mapping by name, and timestamps without a zone.
Only Spark reads a table that has any of these: a place in an object store or a catalog; a shallow
clone; an option other than `versionAsOf`; an unknown reader feature; a CHAR column; partitions that
are not text, whole numbers, dates or booleans; V2 or multi-part checkpoints; a compacted log; or a
missing commit.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from churn_etl.engine.files import local_path
from churn_etl.engine.paths import child, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import Unsupported

Action = dict[str, Any]

# The paths that Sail can take. It escapes any other character twice, and so uses the wrong folder.
PLAIN_PATH = re.compile(r"file:[\w./-]+", re.ASCII)

# tests/lakehouse/test_delta_on_sail.py compares Sail with Spark on each of these.
_READER_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz"}
_PARTITION_TYPES = re.compile("string|date|boolean|byte|short|integer|long")
_CHECKPOINT_COLUMNS = ["protocol", "metaData", "add.path", "add.size"]


@dataclass(frozen=True)
class Snapshot:
    """A table at one version. `protocol` and `metadata` are the log's own actions."""

    version: int
    protocol: Action
    metadata: Action
    # Of the data files, in bytes.
    size: int

    @property
    def fields(self) -> list[Action]:
        """The columns, each with its name, type, nullable and metadata."""
        return list(json.loads(self.metadata["schemaString"])["fields"])


def versions(storage: Storage, table: str, ending: str = "json") -> list[int]:
    """Returns the versions, oldest first, that have a file with this ending in the log.

    The ending "json" gives the commits, and "checkpoint.parquet" gives the checkpoints.
    """
    names = (entry.name.partition(".") for entry in storage.children(child(table, "_delta_log")))
    return [int(number) for number, _, rest in names if number.isdecimal() and rest == ending]


def commit(storage: Storage, table: str, version: int) -> list[Action]:
    """Returns the actions of one commit, or none if its file is missing."""
    content = storage.read_if_present(_log_file(table, version, "json")) or b""
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def snapshot_for_sail(storage: Storage, table: str, version: int | None = None) -> Snapshot:
    """Returns the table at that version, or at its latest.

    Raises `Unsupported` unless Sail is known to read the same rows from it as Spark does.
    """
    if not local_path(table):
        raise refusal(table, "a path that is not on this machine")
    commits = versions(storage, table)
    version = max(commits, default=0) if version is None else version
    state: Action = {}
    sizes: dict[str, int] = {}
    try:
        for action in _actions_up_to(storage, table, version, commits):
            state |= {key: action[key] for key in ("protocol", "metaData") if action.get(key)}
            if removed := action.get("remove"):
                sizes.pop(removed["path"], None)
            if added := action.get("add"):
                sizes[added["path"]] = added["size"]
        snapshot = Snapshot(version, state["protocol"], state["metaData"], sum(sizes.values()))
        unknown = next(_unknown_to_sail(snapshot), None)
    except (ValueError, LookupError) as error:
        raise refusal(table, "a damaged log") from error
    # A shallow clone names the files of another table, which may be in a store.
    if any(re.match(r"\w+:|/", path) for path in sizes):
        raise refusal(table, "files outside its folder")
    if unknown:
        raise refusal(table, unknown)
    return snapshot


def refusal(table: str, what: str) -> Unsupported:
    """Returns the error that says Spark must read the table. `what` is like "a damaged log"."""
    return Unsupported(f"{shown(table)}: Sail does not read a Delta table with {what}")


def _actions_up_to(
    storage: Storage, table: str, version: int, commits: list[int]
) -> Iterator[Action]:
    """Yields the actions of the last checkpoint up to that version, and of the later commits.

    `commits` are the versions that have a commit file. Raises `Unsupported` if a needed one is
    missing, or if the log has a kind of file that this code does not read.
    """
    # Imported here, because Spark's runs use this module too, and need no pyarrow.
    import pyarrow.parquet as pq

    names = (entry.name for entry in storage.children(child(table, "_delta_log")))
    if any(re.match(r"\d+\.(?!json$|crc$|checkpoint\.parquet$)", name) for name in names):
        raise refusal(table, "a compacted log, or a checkpoint in several files")
    checkpoints = versions(storage, table, "checkpoint.parquet")
    start = max((each for each in checkpoints if each <= version), default=-1)
    later = [each for each in commits if start < each <= version]
    if version not in commits or len(later) != version - start:
        raise refusal(table, f"no whole log of version {version}")
    if start >= 0:
        with pq.ParquetFile(local_path(_log_file(table, start, "checkpoint.parquet"))) as file:
            yield from file.read(_CHECKPOINT_COLUMNS).to_pylist(maps_as_pydicts="strict")
    for each in later:
        # A new deletion vector removes a file and adds it again, in either order.
        yield from sorted(commit(storage, table, each), key=lambda action: "add" in action)


def _unknown_to_sail(snapshot: Snapshot) -> Iterator[str]:
    """Yields words for each thing about the table that Sail is not known to read as Spark does."""
    protocol, metadata = snapshot.protocol, snapshot.metadata
    if protocol["minReaderVersion"] > 3:
        yield f"reader version {protocol['minReaderVersion']}"
    for feature in sorted(set(protocol.get("readerFeatures") or ()) - _READER_FEATURES):
        yield f"the feature {feature}"
    if (metadata.get("configuration") or {}).get("delta.columnMapping.mode") == "id":
        yield "column mapping by id"
    # Spark pads the text in such a column, and in comparisons with it.
    if re.search(r'TYPE_STRING": ?"[^"]*\bchar\(', metadata["schemaString"]):
        yield "a CHAR column"
    for field in snapshot.fields:
        is_key = field["name"] in metadata["partitionColumns"]
        if is_key and not _PARTITION_TYPES.fullmatch(str(field["type"])):
            yield f"a partition column of the type {field['type']}"


def _log_file(table: str, version: int, ending: str) -> str:
    """Returns the path of a version's file in the log, whose name is the version in 20 digits."""
    return child(table, f"_delta_log/{version:020}.{ending}")
