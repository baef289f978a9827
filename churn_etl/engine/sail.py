"""LakeSail's Sail: a Spark Connect server in Rust, here run inside this process.

It reads text and casts differently from Spark, sometimes in silence, so it is given only the
inputs on which the tests show equal results.
"""

import atexit
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect import plan
from pyspark.sql.pandas.types import to_arrow_schema

from churn_etl.engine.arrow_files import ArrowFiles
from churn_etl.engine.connect import Connect
from churn_etl.engine.files import NANOSECONDS, ParquetField, local_path
from churn_etl.engine.keeping import Keeper
from churn_etl.errors import ChurnError

VERSION = "0.7.2"

_ELSE_SPARK = "or run on Spark (--engine spark)."
_ROWS_PER_GROUP = 1 << 18
_AS_SPARK_WRITES = {"compression": "snappy", "skip_arrow_metadata": "true"}
_TYPES = {
    "key": re.compile(r"string|\w*int"),
    "text": re.compile(r"string|boolean|\w*int"),
    "number": re.compile(r"\w*int|float|double|decimal.*"),
    "date": re.compile(r"date|timestamp.*"),
}
_WANTED = {
    "key": "text or a whole number",
    "text": "text",
    "number": "a decimal, a double or a whole number",
    "date": "a date or a timestamp",
}


class Sail(Connect):
    name = "sail"
    # It would pass over files with other endings, and take name=value folders for columns.
    lists_folders = False

    def __init__(self, spark: SparkSession, version: str, *, is_embedded: bool = False) -> None:
        if version != VERSION:
            raise ChurnError(
                f"Sail {version} is not known to give Spark's results.\n"
                f"Use pysail {VERSION}, {_ELSE_SPARK}"
            )
        super().__init__(spark)
        self._is_embedded = is_embedded

    def files(self) -> ArrowFiles:
        return _SailFiles()

    def cores(self) -> int:
        return os.cpu_count() or 1

    def keeper(self, input_bytes: int, lends_frames: bool) -> Keeper:
        # Another server cannot see our temporary folder. Its `persist` does nothing, harmlessly.
        return _FileKeeper(self, lends_frames) if self._is_embedded else Keeper()

    def for_writer(self, path: str) -> str:
        local = local_path(path)
        return f"file://{quote(local)}" if local else path

    def for_reader(self, path: str) -> str:
        return self.for_writer(path)

    def input_problem(self, kind: str, types: Mapping[str, tuple[str, str]]) -> str | None:
        if kind != "parquet":
            return f"Sail does not read {kind} as Spark does.\nConvert it to Parquet, {_ELSE_SPARK}"
        for name, (content, spark_type) in types.items():
            if not _TYPES[content].fullmatch(spark_type):
                return (
                    f"{name} is of type {spark_type}, which Sail does not convert as Spark does.\n"
                    f"Write it as {_WANTED[content]}, {_ELSE_SPARK}"
                )
        return None

    def output_problem(self, kind: str) -> str | None:
        if kind == "parquet":
            return None
        return f"Sail does not write {kind} as Spark does.\nWrite Parquet, {_ELSE_SPARK}"

    def write(
        self,
        frame: DataFrame,
        path: str,
        kind: str,
        options: Mapping[str, str],
        partition_by: Sequence[str],
    ) -> None:
        if problem := self.output_problem("partitioned tables" if partition_by else kind):
            raise ChurnError(problem)
        files = self.files()
        # Sail's writer deals the rows out to four files, and writes none for an empty frame.
        if not _wants_one_file(frame):
            frame.write.options(**_AS_SPARK_WRITES).parquet(self.for_writer(path))
        if not files.children(path):
            with files.creating(f"{path}/part-00000-{uuid.uuid4()}.snappy.parquet") as stream:
                _write_in_order(frame, stream)
        files.write(f"{path}/_SUCCESS", b"")


class _SailFiles(ArrowFiles):
    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]:
        """Sail reads nanoseconds as a timestamp, and not as a long."""
        return tuple(
            field._replace(type=field.type.replace(NANOSECONDS, "timestamp"))
            for field in super().parquet_fields(path)
        )


def _wants_one_file(frame: DataFrame) -> bool:
    """Whether it was sorted or coalesced."""
    step = cast(Any, frame)._plan
    while step is not None:
        if isinstance(step, plan.Sort | plan.Repartition):
            return True
        step = step._child
    return False


def _write_in_order(frame: DataFrame, stream: Any) -> None:
    schema = pa.schema(field.with_nullable(True) for field in to_arrow_schema(frame.schema))
    with pq.ParquetWriter(stream, schema, store_schema=False) as writer:
        for group in _row_groups(frame):
            writer.write_table(group.rename_columns(schema.names).cast(schema))


def _row_groups(frame: DataFrame) -> Iterator[Any]:
    """`toArrow` would hold all the rows at once."""
    remote = cast(Any, frame)
    client, step = remote.sparkSession.client, remote._plan
    # Sail drops a sort that lies under a coalesce.
    while isinstance(step, plan.Repartition):
        step = step._child
    pending, rows = [], 0
    for table in client.to_table_as_iterator(step.to_proto(client), {}):
        if isinstance(table, pa.Table) and table.num_rows:
            pending.append(table)
            rows += table.num_rows
        if rows >= _ROWS_PER_GROUP:
            yield pa.concat_tables(pending)
            pending, rows = [], 0
    if pending:
        yield pa.concat_tables(pending)


class _FileKeeper(Keeper):
    """Sail has no cache, so frames are kept as temporary Parquet."""

    def __init__(self, engine: Sail, lends_frames: bool) -> None:
        super().__init__()
        self._engine, self._lends_frames = engine, lends_frames

    def cache(self, frame: DataFrame) -> DataFrame:
        folder = tempfile.mkdtemp(prefix="churn-etl-")
        remove = partial(shutil.rmtree, folder, ignore_errors=True)
        (atexit.register if self._lends_frames else self._releases.append)(remove)
        rows = self._engine.for_writer(f"file:{folder}/rows/")
        frame.write.option("compression", "lz4_raw").parquet(rows)
        if not any(files for _, _, files in os.walk(folder)):
            return frame.limit(0)
        return self._engine.spark.read.parquet(rows)


@contextmanager
def embedded(log_level: str) -> Iterator[Sail]:
    levels = {"ALL": "trace", "FATAL": "error"}
    os.environ.setdefault("RUST_LOG", levels.get(log_level, log_level.lower()))
    import pysail
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer()
    server.start()
    try:
        _, port = server.listening_address
        spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        try:
            yield Sail(spark, pysail.__version__, is_embedded=True)
        finally:
            spark.stop()
    finally:
        server.stop()
