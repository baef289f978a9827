"""Spark Connect: a server elsewhere. This process has no JVM, and reaches files with pyarrow."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import grpc
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect import client

from churn_etl.engine.arrow_files import ArrowFiles
from churn_etl.engine.cache import Cache
from churn_etl.engine.files import local_path
from churn_etl.engine.model import Engine
from churn_etl.errors import ChurnError, UsageError

_CONNECT_SECONDS = 15
# Databricks mounts its volumes here for Python, and its Spark knows them by the bare path.
_VOLUMES = "/Volumes/"


class _CacheWhereAllowed(Cache):
    """Spark's cache, on a server that allows caching.

    Serverless platforms forbid it. There each query computes its frames again.
    """

    def persist(self, frame: DataFrame) -> DataFrame:
        """Returns the frame's rows as a temporary view, which is cached if the server allows it."""
        # The server analyses each query from its sources up, but a view only once. The view is
        # never dropped, since the frames that the Python API hands out read from it.
        view = f"churn_etl_{secrets.token_hex(8)}"
        frame.createTempView(view)
        frame = frame.sparkSession.table(view)
        with suppress(PySparkException):
            return super().persist(frame)
        return frame


class Connect(Engine):
    """The engine of a session on a Spark Connect server."""

    name = "connect"

    def files(self) -> ArrowFiles:
        return ArrowFiles()

    def cores(self) -> int:
        """Returns the server's cores, which it finds by running a small query."""
        # Spark gives a range as many partitions as it has cores.
        found = self.spark.range(100_000).selectExpr("spark_partition_id() AS at").groupBy().max()
        return int(found.collect()[0][0]) + 1

    def settings(self) -> dict[str, str]:
        """Returns the session's settings, or none if the client or the server cannot list them."""
        with suppress(PySparkException):
            return dict(getattr(self.spark.conf, "getAll", {}))
        return {}

    def get(self, name: str) -> str | None:
        # Serverless platforms hide most settings, and forbid changing them.
        with suppress(PySparkException):
            return super().get(name)
        return None

    def set(self, name: str, value: str | None) -> bool:
        with suppress(PySparkException):
            return super().set(name, value)
        return False

    def new_cache(self, input_bytes: int, lends_frames: bool) -> Cache:
        return _CacheWhereAllowed()

    @contextmanager
    def labelled(self, group: str, description: str) -> Iterator[None]:
        """Tags this thread's queries with `group`, for `cancel`. `description` is not used."""
        is_outermost = group not in self.spark.getTags()
        self.spark.addTag(group)
        try:
            yield
        finally:
            if is_outermost:
                self.spark.removeTag(group)

    def cancel(self, group: str) -> None:
        with suppress(PySparkException):
            self.spark.interruptTag(group)

    def sees(self, folder: str) -> bool:
        """Finds out by trying, since a server on another machine may have a local master too."""
        probe = f"{folder}/{secrets.token_hex(8)}.parquet"
        pq.write_table(pa.table({"probe": [1]}), probe)
        with suppress(PySparkException):
            return bool(self.spark.read.parquet(self.for_reader(f"file:{probe}")).collect())
        return False

    def for_writer(self, path: str) -> str:
        """Returns file:/x as file:///x, but a Databricks volume as /Volumes/x, for the server."""
        local = local_path(path)
        if local and local.startswith(_VOLUMES):
            return local
        return f"file://{local}" if local else path

    def write(
        self,
        frame: DataFrame,
        path: str,
        kind: str,
        options: Mapping[str, str],
        partition_by: Sequence[str],
    ) -> int | None:
        """Has the server write the table, and raises if this process cannot see the result."""
        super().write(frame, path, kind, options, partition_by)
        if not self.files().entry(path):
            raise ChurnError(
                f"The server wrote {local_path(path) or path}, but this process cannot see it.\n"
                "Use an output prefix that means the same to both."
            )
        return None


@contextmanager
def connected(address: str) -> Iterator[SparkSession]:
    """Yields a new session on the server at `address`, and stops it afterwards."""
    _require_server(address)
    spark = SparkSession.builder.remote(address).create()
    try:
        yield spark
    finally:
        spark.stop()


def _require_server(address: str) -> None:
    """Raises if no server answers soon. PySpark itself would try for ten minutes, in silence."""
    builder = getattr(client, "DefaultChannelBuilder", client.ChannelBuilder)
    try:
        channel = builder(address).toChannel()
    except (PySparkException, ValueError):
        raise UsageError("--remote must look like sc://HOST:PORT.") from None
    with channel:
        try:
            grpc.channel_ready_future(channel).result(_CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            raise ChurnError(
                f"No Spark Connect server answers at sc://{urlsplit(address).netloc}.\n"
                "Check the host and the port, and that the server is running."
            ) from None
