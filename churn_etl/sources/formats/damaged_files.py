"""Finds which file is damaged when a read fails. Spark says so only for a file's first rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from churn_etl.engine.failures import is_damage, remedy_for, root_cause, unreadable_file
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.sources.formats.folders import data_files
from churn_etl.sources.formats.table_formats import table_format
from churn_etl.sql import backticked


@contextmanager
def naming_damaged_file(
    spark: SparkSession, storage: Storage, paths: Iterable[str], kind: str
) -> Iterator[None]:
    """Turns a failure that comes from a damaged file into an error that names the file.

    It reads the files under `paths` one at a time, until one fails in the same way. Any other
    failure passes through unchanged. `kind` is the files' format.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, ChurnError) or not is_damage(error):
            raise
        cause = root_cause(error)
        reader = spark.read.format(kind if kind in ("parquet", "orc") else "text")
        plain = (path for path in paths if not table_format(storage, path))
        for file in (file for path in plain for file in data_files(storage, path)):
            try:
                rows = reader.load(storage.for_reader(file.path))
                # Hashing every column forces Spark to decode the whole file.
                rows.selectExpr(
                    f"max(xxhash64({', '.join(map(backticked, rows.columns))}))"
                ).collect()
            except Exception as own_error:
                if root_cause(own_error).partition(":")[0] == cause.partition(":")[0]:
                    message = unreadable_file(file.path, cause, remedy_for(error))
                    raise ChurnError(message) from error
        raise
