"""A part is those files of a table that can be read the same way."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameReader

from churn_etl.engine.paths import without_globbing
from churn_etl.engine.storage import Entry
from churn_etl.sources.names import ColumnFinder

# Whether a row does not fit its file's header or syntax.
MALFORMED = "malformed"
# Whether a quoted field seems to hold further rows.
RUNAWAY_QUOTE = "runaway_quote"
# The text of a JSON record that could not be parsed.
UNPARSED = "_corrupt_record"

_FOLDER_KEY = re.compile(r"/([^/=]+)=[^/]*(?=/)")


@dataclass(frozen=True)
class Part:
    """`rows` has the table's columns under our names, in the files' own types."""

    rows: DataFrame
    description: str
    # Long columns that count nanoseconds since 1970.
    nanoseconds: frozenset[str] = frozenset()
    # Its numbers were written by a program, in which a point is a decimal point.
    machine_numbers: bool = False
    # Whether the text was taken for UTF-8 for want of any sign, and may prove otherwise.
    encoding_guessed: bool = False
    # Whether `plain.is_plain` holds for all of its files.
    is_plain: bool = False


@dataclass(frozen=True)
class Folder:
    """A table's files, and the path that holds them."""

    path: str
    files: Sequence[Entry]

    def keys_needed(self, file: Entry, names: Sequence[str], finder: ColumnFinder) -> list[str]:
        """Those of our columns that a file lacks and that its `name=value` folders give."""
        keys = [unquote(key) for key in _FOLDER_KEY.findall(file.path.removeprefix(self.path))]
        if not keys:
            return []
        inside = finder.matches(names)
        return [keys[at[0]] for column, at in finder.matches(keys).items() if column not in inside]

    def load(self, reader: DataFrameReader, files: Sequence[Entry], *, keyed: bool) -> DataFrame:
        if keyed:
            reader = reader.option("basePath", self.path)
        else:
            reader = reader.option("recursiveFileLookup", "true")
        # Spark checks named files one by one, so the folder is quicker when it means the same.
        paths = [self.path] if len(files) == len(self.files) else [file.path for file in files]
        return reader.load([without_globbing(path) for path in paths])


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def named(columns: Mapping[str, Column]) -> list[Column]:
    return [column.alias(name) for name, column in columns.items()]
