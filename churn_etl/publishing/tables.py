"""Writing a table in one of the four kinds, and counting what was written."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from churn_etl.engine.paths import without_globbing
from churn_etl.engine.storage import Entry, Storage

_TIMESTAMP_FORMAT = "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX"
_WRITE_OPTIONS = {
    "csv": {
        "header": "true",
        "escape": '"',
        "ignoreLeadingWhiteSpace": "false",
        "ignoreTrailingWhiteSpace": "false",
        "timestampFormat": _TIMESTAMP_FORMAT,
    },
    "json": {"ignoreNullFields": "false", "timestampFormat": _TIMESTAMP_FORMAT},
}
_READ_BACK_OPTIONS = {"csv": {"header": "true", "escape": '"', "multiLine": "true"}}

_FORMULA_START = r"\A\s*[=+\-@]|\A[\t\r]"
_NUMBER = r"\A\s*[+-]?(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?\s*\z"


def data_files(storage: Storage, path: str) -> list[Entry]:
    """The file itself, or the files below a folder that Spark would not hide."""
    root = storage.entry(path)
    pending, files = [root] if root else [], []
    while pending:
        entry = pending.pop()
        if entry.is_folder:
            pending += [child for child in storage.children(entry.path) if not _is_hidden(child)]
        else:
            files.append(entry)
    return sorted(files)


def _is_hidden(entry: Entry) -> bool:
    name = entry.name
    if name.startswith("_"):
        return "=" not in name
    return name.startswith(".") or name.endswith(("._COPYING_", "_$folder$"))


def without_formulas(frame: DataFrame) -> DataFrame:
    """Puts an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""

    def defused(text: Column) -> Column:
        is_formula = text.rlike(_FORMULA_START) & ~text.rlike(_NUMBER)
        return F.when(is_formula, F.concat(F.lit("'"), text)).otherwise(text)

    return frame.select(
        *(
            defused(frame[field.name]).alias(field.name)
            if isinstance(field.dataType, StringType)
            else frame[field.name]
            for field in frame.schema
        )
    )


def write_table(
    storage: Storage, frame: DataFrame, path: str, kind: str, partition_by: Sequence[str] = ()
) -> int:
    """Returns the number of rows, counted in the files."""
    writer = frame.write.format(kind).options(**_WRITE_OPTIONS.get(kind, {}))
    (writer.partitionBy(*partition_by) if partition_by else writer).save(path)
    if kind == "parquet":
        return sum(storage.parquet_rows(file.path) for file in data_files(storage, path))
    reader = frame.sparkSession.read.format(kind).schema(frame.drop(*partition_by).schema)
    options = {"recursiveFileLookup": "true", **_READ_BACK_OPTIONS.get(kind, {})}
    return reader.options(**options).load(without_globbing(path)).count()
