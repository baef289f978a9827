"""Lists the files that hold a table's rows, and hands them to Spark's reader.

A *key* is a partition column: its value is in a folder's name, as in `country=DE/part-0.csv`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader

from churn_etl.engine.paths import base_name, parent, shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.sources.column_names import ColumnFinder, fold_name
from churn_etl.sources.formats.format_jars import MARKER_FOLDERS, TITLES
from churn_etl.sources.formats.iceberg import is_metadata_file

_FOLDER_KEY = re.compile(r"/([^/=]+)=([^/]*)(?=/)")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Folder:
    """A table's files, and the path that holds them."""

    storage: Storage = field(repr=False)
    path: str
    files: Sequence[Entry]
    # Whether a pattern such as *.csv chose the files, so that the folder may hold others too.
    is_selection: bool = False

    @classmethod
    def at(cls, storage: Storage, path: str) -> "Folder | None":
        """Returns the files at a path, or None if nothing is there.

        The path names a file or a folder, or ends in a pattern such as *.csv.
        """
        if storage.exists(path):
            return cls(storage, path, data_files(storage, path))
        beside = storage.children(parent(path)) if re.search(r"[*?\[]", base_name(path)) else []
        visible = (entry for entry in beside if not entry.name.startswith((".", "_")))
        chosen = [entry for entry in visible if fnmatchcase(entry.name, base_name(path))]
        files = [file for entry in chosen for file in data_files(storage, entry.path)]
        return cls(storage, parent(path), files, is_selection=True) if chosen else None

    @property
    def size(self) -> int:
        """Returns the size of all the files, in bytes."""
        return sum(file.size for file in self.files)

    def keys_of(self, file: Entry) -> dict[str, str | None]:
        """Returns the value of each key in the `name=value` folders above a file."""
        pairs = _FOLDER_KEY.findall(file.path.removeprefix(self.path))
        return {unquote(k): None if v == _NULL_FOLDER else unquote(v) for k, v in pairs}

    def keys_needed(self, file: Entry, names: Sequence[str], finder: ColumnFinder) -> list[str]:
        """Returns the keys that supply wanted or watched columns which the file itself lacks.

        `names` are the file's own columns, and `finder` knows which columns are wanted.
        """
        keys = [*self.keys_of(file)]
        if not keys:
            return []
        inside = finder.matches(names)
        lacking = (at[0] for column, at in finder.matches(keys).items() if column not in inside)
        own = set(map(fold_name, names))
        watched = (key for key in keys if finder.watches(key) and fold_name(key) not in own)
        return [*dict.fromkeys([*(keys[at] for at in lacking), *watched])]

    def load(self, reader: DataFrameReader, files: Sequence[Entry], *, keyed: bool) -> DataFrame:
        """Returns the rows of these files. With `keyed`, Spark adds the keys as columns."""
        if keyed:
            reader = reader.option("basePath", self.storage.for_reader(self.path))
        else:
            reader = reader.option("recursiveFileLookup", "true")
        # Spark checks a list of files one by one. So give it the folder, if that holds just these
        # files.
        is_all = (
            len(files) == len(self.files) and not self.is_selection and self.storage.lists_folders
        )
        paths = [self.path] if is_all else [file.path for file in files]
        return reader.load([self.storage.for_reader(path) for path in paths])


def data_files(storage: Storage, path: str) -> list[Entry]:
    """Returns the file at `path`, or all files below that folder except hidden ones, sorted.

    Raises if the folder is or holds a Delta, Iceberg or Hudi table.
    """
    root = storage.entry(path)
    pending, files = [root] if root else [], []
    while pending:
        entry = pending.pop()
        if entry.is_folder:
            children = storage.children(entry.path)
            _refuse_table_format(path, entry, children)
            pending += [child for child in children if not _is_hidden(child)]
        else:
            files.append(entry)
    return sorted(files)


def _refuse_table_format(path: str, folder: Entry, children: Sequence[Entry]) -> None:
    """Raises if a folder under `path` is a Delta, Iceberg or Hudi table.

    Such a table keeps the files of deleted and replaced rows, so reading all its files is wrong.
    """
    for child in children:
        if child.name in MARKER_FOLDERS:
            table, format = folder.path, MARKER_FOLDERS[child.name]
        elif folder.name == "metadata" and is_metadata_file(child.path):
            table, format = parent(folder.path), "iceberg"
        else:
            continue
        raise ChurnError(
            f"{shown(path)} cannot be read as plain files: {shown(table)} is a table of"
            f" {TITLES[format]}.\nName that table itself, or move it out of the folder."
        )


def _is_hidden(entry: Entry) -> bool:
    """Returns whether the entry holds no data, like _SUCCESS, a checksum or a copy in progress."""
    name = entry.name
    if name.startswith("_"):
        return "=" not in name
    return name.startswith(".") or name.endswith(("._COPYING_", "_$folder$"))
