"""The interface that each engine implements. The defaults here are classic Spark's behaviour."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.cache import Cache
from churn_etl.engine.files import Files, without_globbing


class Engine(ABC):
    """What differs between classic Spark, Spark Connect and Sail, for one SparkSession.

    A path is a qualified URI, such as file:/data/x. A `kind` is a format, such as "parquet".
    """

    name: str
    # Whether this process parses text files itself, with `open` and `from_arrow`. The engine's own
    # reader then gets only Parquet files and the CSV that a run wrote. It gets each file by name,
    # since in a folder it would skip some.
    reads_in_process = False
    # Whether a window with many small partitions is slow. See windows.py.
    wants_few_windows = False
    # Whether shuffled rows wait in memory, and not on disk, so that a large shuffle is costly.
    shuffles_in_memory = False

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark

    # The object through which this process lists, reads and writes files.
    @abstractmethod
    def files(self) -> Files: ...

    # How many tasks the engine can run at once.
    @abstractmethod
    def cores(self) -> int: ...

    # The Spark settings that the engine reveals, by name.
    @abstractmethod
    def settings(self) -> dict[str, str]: ...

    @abstractmethod
    def labelled(self, group: str, description: str) -> AbstractContextManager[None]:
        """Marks this thread's queries: with `group` for `cancel`, and `description` for a UI."""

    # Stops the running queries that `labelled` marked with this `group`.
    @abstractmethod
    def cancel(self, group: str) -> None: ...

    def get(self, name: str) -> str | None:
        """Returns a Spark setting's value, or None if it is not set."""
        return self.spark.conf.get(name, None)

    def set(self, name: str, value: str | None) -> bool:
        """Changes a Spark setting, and returns whether the engine allowed it. None unsets it."""
        if value is None:
            self.spark.conf.unset(name)
        else:
            self.spark.conf.set(name, value)
        return True

    def expect_short_run(self) -> None:  # noqa: B027
        """Tells the engine that the input is small, and that the process ends with this run."""

    def new_cache(self, input_bytes: int, lends_frames: bool) -> Cache:
        """Returns an empty cache for a run on this much input.

        `lends_frames` means that the cached frames go to a caller of the Python API, so they must
        still work after the cache is released.
        """
        return Cache()

    def detached(self, frame: DataFrame) -> DataFrame:
        """Returns the same rows, computed once and without their plan, if the engine can do that.

        Later queries then need not plan the earlier steps again. The caller has nothing to release
        afterwards. An engine that cannot do it returns the frame as it is.
        """
        return frame

    def sees(self, folder: str) -> bool:
        """Whether the engine's driver can read the files that this process puts in a local folder.

        `folder` is a plain path, and may be left with one small file more.
        """
        return True

    def for_writer(self, path: str) -> str:
        """Returns a qualified path as the engine's writer must be given it."""
        return path

    def for_reader(self, path: str) -> str:
        """Returns the path for the engine's reader, which must not take a * in it for a pattern."""
        return without_globbing(self.for_writer(path))

    def write(
        self,
        frame: DataFrame,
        path: str,
        kind: str,
        options: Mapping[str, str],
        partition_by: Sequence[str],
    ) -> int | None:
        """Writes a table in the format `kind`. Returns the number of rows, if it counted them."""
        writer = frame.write.format(kind).options(**options)
        (writer.partitionBy(*partition_by) if partition_by else writer).save(self.for_writer(path))
        return None

    def reads(self, kind: str) -> bool:
        """Whether the engine can read this format."""
        return True

    def writes(self, kind: str) -> bool:
        """Whether the engine can write this format."""
        return True

    def translate_expression(self, text: str, rows: DataFrame) -> str:
        """Returns this engine's SQL for `text`, a user's Spark SQL expression over `rows`.

        The result gives the answer that Spark would give. Raises `Unsupported` if no SQL does.
        """
        return text

    def translate_query(self, text: str, tables: Mapping[str, DataFrame]) -> str:
        """Like `translate_expression`, but `text` is a query that reads `tables` by name."""
        return text

    def open(self, path: str) -> Any:
        """Returns a file as a binary stream. Only engines with `reads_in_process` have this."""
        raise NotImplementedError

    def from_arrow(self, schema: Any, tables: Iterable[Any]) -> DataFrame:
        """Returns Arrow tables as a DataFrame. Only engines with `reads_in_process` have this."""
        raise NotImplementedError
