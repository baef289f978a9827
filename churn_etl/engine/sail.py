"""LakeSail's Sail: a Spark Connect server in Rust, here run inside this process.

Its own readers and writers of text differ from Spark's, sometimes in silence. So the user's text
passes through this process, as temporary Parquet on the way in and as Arrow on the way out.

Our own transforms reach Sail untranslated, so they avoid these:

- `items[index]`, whose index must be a literal. Use `sql.item` or `sql.pick`.
- `max` of a boolean, and `date_add` by a column, which are several times slower. Use `bool_or`
  and `sql.plus_days`.
- A constant among a group's keys. Sail takes the rows for sorted, and slows with every group. Add
  the constant after the aggregate.
- Keys that differ only in which of them is null, since they hash alike. Add a key that tells them
  apart.
- A window for each customer, since Sail pays for every partition. Use `engine/windows.py`.
- A lambda in a filter above a join or an `explode`, which fails when the filter is pushed down.
  Make the filter also name a column that the join or the `explode` adds.
- A cast from a double to a decimal, which turns 1.005 into 1.00. Use `numbers.hundredths`.
- `CAST(timestamp AS BIGINT)`, which rounds up before 1970. Cast to a double.
- `rint` on a half, which rounds away from zero, and a quotient of decimals, which is cut four
  digits after the dividend's scale. Use integer arithmetic.
- A bare `datediff` as an output, since it is a long. Cast it to the type that you promise.
- A cast that can fail, since it raises. Guard it with `CASE`.
- A look-around or a back-reference in a pattern, since it raises. Use alternatives.
- A comparison with a cast from a decimal, since the cast is dropped. Use `floor` or `round`.
- The date or the hour of a time. Sail takes them in a zone that the value carries, and not in the
  session's. Use `dates.day_in`.
"""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast
from urllib.parse import quote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect import plan
from pyspark.sql.pandas.types import to_arrow_schema

from churn_etl.engine.arrow_files import ArrowFiles
from churn_etl.engine.arrow_writers import write_csv, write_json, write_parquet
from churn_etl.engine.cache import Cache
from churn_etl.engine.connect import Connect
from churn_etl.engine.files import NANOSECONDS, ParquetField, local_path
from churn_etl.engine.scratch import scratch_folder
from churn_etl.errors import Unsupported

# The only release of Sail whose results are known to match Spark's.
VERSION = "0.7.2"

# About how many rows this process holds at a time when it writes a table itself.
_ROWS_PER_GROUP = 1 << 18
# Sail's own Parquet writer spreads the rows over this many files.
_FILES = 4
_AS_SPARK_WRITES = {"compression": "snappy", "skip_arrow_metadata": "true"}
_WRITERS = {"parquet": write_parquet, "csv": write_csv, "json": write_json}


class Sail(Connect):
    """The engine of a Sail session.

    `is_auto` means that `--engine auto` chose Sail. A path that is not local then raises
    `Unsupported`, on which the run starts again on Spark.
    """

    name = "sail"
    reads_in_process = wants_few_windows = shuffles_in_memory = True

    def __init__(
        self,
        spark: SparkSession,
        version: str,
        scratch: str | None = None,
        *,
        is_auto: bool = False,
    ) -> None:
        """`scratch` is a temporary folder that the server can see, if there is one."""
        if version != VERSION:
            raise Unsupported(f"Sail {version} is untested. Install pysail {VERSION}")
        super().__init__(spark)
        self._scratch, self._files = scratch, _SailFiles(only_local=is_auto)

    def files(self) -> ArrowFiles:
        return self._files

    def cores(self) -> int:
        return os.cpu_count() or 1

    def new_cache(self, input_bytes: int, lends_frames: bool) -> Cache:
        """Returns a cache of Parquet files in the `scratch` folder, or without one, of views."""
        return _FileCache(self, self._scratch) if self._scratch else _ViewCache()

    def detached(self, frame: DataFrame) -> DataFrame:
        """Returns the rows, computed now and stored, so that later queries omit their plan."""
        # With a `scratch` folder, the rows stay until it is deleted. Nothing releases this cache.
        return self.new_cache(0, lends_frames=True).persist(frame)

    def for_writer(self, path: str) -> str:
        """Returns file:/my data as the URL file:///my%20data. A remote path stays as it is."""
        local = local_path(path)
        return f"file://{quote(local)}" if local else path

    def for_reader(self, path: str) -> str:
        """Returns the same URL as `for_writer`. It escapes a local * or [ as it does a space."""
        return self.for_writer(path)

    def reads(self, kind: str) -> bool:
        return kind in (*_WRITERS, "xlsx", "delta")

    def writes(self, kind: str) -> bool:
        return kind in (*_WRITERS, "delta")

    def translate_expression(self, text: str, rows: DataFrame) -> str:
        # Imported only here, to spare a run without SQL the time.
        from churn_etl.engine.sail_sql.queries import expression_for_sail

        return expression_for_sail(text, rows.schema)

    def translate_query(self, text: str, tables: Mapping[str, DataFrame]) -> str:
        from churn_etl.engine.sail_sql.queries import query_for_sail

        return query_for_sail(text, {name: rows.schema for name, rows in tables.items()})

    def open(self, path: str) -> Any:
        return self._files.open(path)

    def from_arrow(self, schema: Any, tables: Iterable[Any]) -> DataFrame:
        """Returns Arrow tables as a DataFrame.

        They go through a temporary Parquet file, if the server can see our temporary folder.
        """
        if not self._scratch:
            return self.spark.createDataFrame(pa.concat_tables([schema.empty_table(), *tables]))
        path = f"{self._scratch}/{uuid.uuid4().hex}.parquet"
        write_parquet(path, schema, tables)
        return self.spark.read.parquet(self.for_reader(f"file:{path}"))

    def write(
        self,
        frame: DataFrame,
        path: str,
        kind: str,
        options: Mapping[str, str],
        partition_by: Sequence[str],
    ) -> int | None:
        """Writes a new folder of part files. Returns the number of rows, or None for Parquet.

        Sail's own writer takes Parquet that is partitioned, or that need not be one file. Otherwise
        this process fetches the rows and writes a single file. `options` is not used, since the
        writers in arrow_writers.py have one fixed spelling for each format.
        """
        if partition_by and kind != "parquet":
            raise Unsupported(f"Sail does not write partitioned {kind}")
        sizes: list[int] = []
        if kind == "parquet" and (partition_by or not _wants_one_file(frame)):
            writer = frame.write.options(**_AS_SPARK_WRITES)
            writer.parquet(self.for_writer(path), partitionBy=[*partition_by] or None)
        # The folder is still empty if Sail's writer was skipped, or if the frame has no rows.
        if not self._files.children(path):

            def tables() -> Iterator[Any]:
                for group in _plain_row_groups(frame):
                    sizes.append(len(group))
                    yield group

            ending = "snappy.parquet" if kind == "parquet" else kind
            with self._files.creating(f"{path}/part-00000-{uuid.uuid4()}.{ending}") as stream:
                _WRITERS[kind](stream, _arrow_schema(frame), tables())
        self._files.write(f"{path}/_SUCCESS", b"")
        return None if kind == "parquet" else sum(sizes)


class _SailFiles(ArrowFiles):
    """Sail's file operations. With `only_local`, `qualify` refuses a path in a remote store."""

    def __init__(self, *, only_local: bool) -> None:
        super().__init__()
        self._only_local = only_local

    def qualify(self, path: str) -> str:
        qualified = super().qualify(path)
        if self._only_local and not qualified.startswith("file:"):
            # Spark's settings may hold the store's address and keys, and Sail does not read them.
            raise Unsupported(f"{qualified} is not on this machine")
        return qualified

    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]:
        """Returns the file's columns, with nanoseconds as a timestamp, since Sail reads them so."""
        return tuple(
            field._replace(type=field.type.replace(NANOSECONDS, "timestamp"))
            for field in super().parquet_fields(path)
        )


def _wants_one_file(frame: DataFrame) -> bool:
    """Whether the frame is sorted, or coalesced to fewer files than Sail's own writer makes.

    It looks for such a step in the Spark Connect plan, from the last step back to the first.
    """
    step = cast(Any, frame)._plan
    while step is not None:
        is_few = isinstance(step, plan.Repartition) and step._num_partitions < _FILES
        if is_few or isinstance(step, plan.Sort):
            return True
        step = step._child
    return False


def _arrow_schema(frame: DataFrame) -> Any:
    """Returns the frame's schema in Arrow's types, with times in UTC and every column nullable."""
    fields = to_arrow_schema(frame.schema, timezone="UTC")  # type: ignore[call-arg]
    return pa.schema(field.with_nullable(True) for field in fields)


def _plain_row_groups(frame: DataFrame) -> Iterator[Any]:
    """Yields `_row_groups` cast to `_arrow_schema`, since Sail may send other Arrow types."""
    schema = _arrow_schema(frame)
    return (group.rename_columns(schema.names).cast(schema) for group in _row_groups(frame))


def _row_groups(frame: DataFrame) -> Iterator[Any]:
    """Yields the frame's rows as Arrow tables of about `_ROWS_PER_GROUP` rows each.

    `toArrow` would hold all the rows in memory at once.
    """
    remote = cast(Any, frame)
    client, step = remote.sparkSession.client, remote._plan
    # Skip any final coalesce or repartition, because Sail drops a sort that comes before a
    # coalesce.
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


class _ViewCache(Cache):
    """For a server that cannot see our disk: a frame's rows come here, and go back as a view.

    Without it every query would plan and run all earlier steps, and Sail fails on some such plans.
    """

    def persist(self, frame: DataFrame) -> DataFrame:
        """Computes the frame now, and returns its rows as a temporary view.

        `release` drops the view, unless the frames are lent to a caller of the Python API.
        """
        spark, view = frame.sparkSession, f"churn_etl_{uuid.uuid4().hex}"
        rows = pa.concat_tables([_arrow_schema(frame).empty_table(), *_plain_row_groups(frame)])
        spark.createDataFrame(rows).createTempView(view)
        if not self.lends_frames:
            self._releases.append(partial(spark.catalog.dropTempView, view))
        return spark.table(view)


class _FileCache(Cache):
    """Sail has no cache, so frames are kept as temporary Parquet."""

    def __init__(self, engine: Sail, scratch: str) -> None:
        super().__init__()
        self._engine, self._scratch = engine, scratch

    def persist(self, frame: DataFrame) -> DataFrame:
        """Writes the frame to Parquet now, and returns a frame that reads those files.

        `release` deletes the files, unless the frames are lent to a caller of the Python API.
        """
        folder = tempfile.mkdtemp(dir=self._scratch)
        if not self.lends_frames:
            self._releases.append(partial(shutil.rmtree, folder, ignore_errors=True))
        rows = self._engine.for_writer(f"file:{folder}/rows/")
        frame.write.option("compression", "lz4_raw").parquet(rows)
        if not any(files for _, _, files in os.walk(folder)):
            # Sail wrote no file, so the frame is empty. `frame.limit(0)` would keep the plan, and
            # every later query would plan it again.
            return self._engine.from_arrow(_arrow_schema(frame), [])
        return self._engine.spark.read.parquet(rows)


def started_elsewhere(spark: SparkSession, version: str) -> Sail:
    """Returns the engine of a user's own Sail server.

    If that server can see this machine's disk, it gets a temporary folder, as ours does. The folder
    lasts until the process ends, since the API's DataFrames read from it.
    """
    with ExitStack() as unless_shared:
        scratch = unless_shared.enter_context(scratch_folder())
        if (engine := Sail(spark, version, scratch)).sees(scratch):
            atexit.register(unless_shared.pop_all().close)
            return engine
    return Sail(spark, version)


@contextmanager
def embedded(log_level: str, *, is_auto: bool) -> Iterator[Sail]:
    """Starts a Sail server in this process, yields its engine, and stops it afterwards.

    `log_level` is one of Spark's, such as WARN. `is_auto` means that `--engine auto` chose Sail.
    """
    levels = {"ALL": "trace", "FATAL": "error"}
    os.environ.setdefault("RUST_LOG", levels.get(log_level, log_level.lower()))
    # Imported only here, since the client of a Sail server elsewhere needs no pysail.
    import pysail

    from churn_etl.engine.sail_server import private_session

    with scratch_folder() as scratch, private_session(scratch) as spark:
        yield Sail(spark, pysail.__version__, scratch, is_auto=is_auto)
