"""Classic Spark: a JVM beside this process, reached through its gateway."""

import atexit
import math
import os
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine import rapids
from churn_etl.engine.cache import Cache
from churn_etl.engine.hadoop_files import HadoopFiles
from churn_etl.engine.jvm import (
    heap_bytes,
    keep_the_heap,
    optimise_nothing_more,
    optimise_only_row_code,
    options_in_environment,
)
from churn_etl.engine.model import Engine
from churn_etl.engine.scratch import scratch_folder

_DEFAULTS_AT_START = {
    "spark.ui.showConsoleProgress": "false",
    "spark.rdd.compress": "true",
}
_EXECUTOR_COUNTS = (
    "spark.executor.instances",
    "spark.dynamicAllocation.initialExecutors",
    "spark.dynamicAllocation.minExecutors",
)
# The largest input for which local checkpoints replace the cache. With more, the time to plan no
# longer matters, and a cache's columns take less memory than a checkpoint's rows.
_MOST_CHECKPOINT_BYTES = 256 << 20
# Spark gives a task its memory in pages, and allows it only this many.
_MOST_PAGES_OF_A_TASK = 8192
# A thread holds `_SWITCHING` while it has turned the setting `_ADAPTIVE` off for a moment.
_ADAPTIVE, _SWITCHING = "spark.sql.adaptive.enabled", threading.Lock()


def _is_one_process(settings: Mapping[str, str]) -> bool:
    """Whether the master is local, so that the driver's JVM also runs the tasks."""
    return settings.get("spark.master", "").partition("[")[0] == "local"


def suits_checkpoints(settings: Mapping[str, str], input_bytes: int) -> bool:
    """Whether a local checkpoint is safe, and quicker than a cache, for this run.

    A local checkpoint is lost with its executor, and plugins such as RAPIDS cannot run one.
    """
    is_plain = not (settings.get("spark.plugins") or settings.get("spark.sql.extensions"))
    return _is_one_process(settings) and is_plain and input_bytes <= _MOST_CHECKPOINT_BYTES


def small_pages(settings: Mapping[str, str], heap: int) -> dict[str, str]:
    """Returns the setting for the smallest memory page with which one task can fill the heap.

    `heap` is in bytes. Spark's default pages are so large that allocating one, even for a few rows,
    may start a cycle of the G1 garbage collector. With off-heap memory, no setting is returned.
    """
    if settings.get("spark.memory.offHeap.enabled", "false").strip().lower() == "true":
        return {}
    return {"spark.buffer.pageSize": f"{math.ceil(heap / _MOST_PAGES_OF_A_TASK / 1024)}k"}


def closed_ports(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns settings that keep other processes from connecting to the Spark that will start.

    `settings` are the user's. The web UI is always turned off. A local Spark still listens for its
    own messages and blocks. So it also gets `spark.authenticate`, with which it makes up a secret
    and asks every client for it, and the address 127.0.0.1, unless the user named another.
    """
    closed = {"spark.ui.enabled": "false"}
    if _is_one_process(settings):
        closed["spark.authenticate"] = "true"
        has_address = "spark.driver.host" in settings or "SPARK_LOCAL_IP" in os.environ
        if not has_address and "spark.driver.bindAddress" not in settings:
            # Spark binds to this address too.
            closed["spark.driver.host"] = "127.0.0.1"
    return closed


def configured_cores(settings: Mapping[str, str]) -> int:
    """Returns the cluster's cores according to the settings: executors times the cores of each.

    Spark itself counts only the executors that have registered so far. The result is 0 for a local
    master, or if the user set `spark.default.parallelism` or no number of executors.
    """
    if _is_one_process(settings) or "spark.default.parallelism" in settings:
        return 0
    executors = max(int(settings.get(name, 0)) for name in _EXECUTOR_COUNTS)
    return executors * int(settings.get("spark.executor.cores", 1))


def _without_history(cached: DataFrame) -> DataFrame:
    """Returns a frame whose whole plan is "read this cache". Lost rows can still be recomputed.

    A cached frame keeps the plan that made it, and Spark analyses a copy of that plan for each use
    in each later step. With a billing system's long SQL below it, that can take minutes.
    """
    java_frame = cached._jdf
    reading = java_frame.queryExecution().withCachedData()
    return DataFrame(java_frame.ofRows(java_frame.sparkSession(), reading), cached.sparkSession)


class _PlainPlanCache(Cache):
    """A cache whose frames are planned without adaptive execution, which clusters often turn on.

    Spark prints a query's plan again after each adaptive stage, and prints an adaptive cached plan
    twice. Our cached frames stand on each other, so that printing would double with each level.
    """

    def persist(self, frame: DataFrame) -> DataFrame:
        """Caches the frame, and returns one whose plan only reads that cache.

        If the frames are lent to a caller of the Python API, the result keeps its whole plan.
        """
        kept = self._persist_plain(frame)
        # A lent frame may be read after its release. Without its history, it would then fill the
        # cache again.
        return kept if self.lends_frames else _without_history(kept)

    def _persist_plain(self, frame: DataFrame) -> DataFrame:
        """Caches the frame with adaptive execution off, and then puts that setting back."""
        settings = frame.sparkSession.conf
        with _SWITCHING:
            if str(settings.get(_ADAPTIVE)).lower() != "true":
                return super().persist(frame)
            was_set = settings.get(_ADAPTIVE, None)
            settings.set(_ADAPTIVE, "false")
            try:
                return super().persist(frame)
            finally:
                settings.set(_ADAPTIVE, was_set) if was_set else settings.unset(_ADAPTIVE)


class Checkpoints(_PlainPlanCache):
    """A cache whose `checkpoint` makes a local checkpoint: stored rows with no plan behind them.

    For every query on a cached frame, Spark prints the steps that fill the cache and sends them to
    the tasks. A checkpoint has no such steps, so small runs are quicker.
    """

    def checkpoint(self, frame: DataFrame, *, read_side_by_side: bool = False) -> DataFrame:
        """Returns the frame as a local checkpoint, which `release` frees.

        `read_side_by_side` means that several queries will start to read it at once. They need it
        finished first, so it is then computed now, and otherwise at its first use.
        """
        # `toDF` gives the columns new ids, as Spark 3.3 cannot join two checkpoints that share one.
        kept = frame.toDF(*frame.columns).localCheckpoint(eager=read_side_by_side)
        # `unpersist` does not free a checkpoint.
        self._releases.append(lambda: kept._jdf.queryExecution().logical().rdd().unpersist(True))
        return kept


class Classic(Engine):
    """The engine of a SparkSession that has its own JVM, as under spark-submit."""

    name = "spark"
    # Whether the JVM was started for this session, and does all its work.
    owns_jvm = False

    def files(self) -> HadoopFiles:
        return HadoopFiles(self.spark)

    def cores(self) -> int:
        registered = int(self.spark.sparkContext.defaultParallelism)
        return max(registered, configured_cores(self.settings()))

    def settings(self) -> dict[str, str]:
        return dict(self.spark.sparkContext.getConf().getAll())

    def expect_short_run(self) -> None:
        """Turns off the JVM's optimising compiler, which would not pay for itself in time."""
        if self.owns_jvm:
            optimise_nothing_more(SparkContext._gateway)

    def new_cache(self, input_bytes: int, lends_frames: bool) -> Cache:
        """Returns a cache that uses local checkpoints where they suit the run.

        `lends_frames` means that a caller of the Python API may read the frames after their
        release. A released checkpoint cannot be computed again, so such frames never get one.
        """
        is_suitable = not lends_frames and suits_checkpoints(self.settings(), input_bytes)
        return Checkpoints() if is_suitable else _PlainPlanCache()

    def detached(self, frame: DataFrame) -> DataFrame:
        """Returns the rows as the output of a shuffle, which Spark recomputes if it is lost.

        Each task is sent the plans of all earlier steps, even those behind a cache. Unpacking a
        long query's plan can overflow the stack, which ends the executor. Only a shuffle whose
        output is read as an RDD leaves the earlier plans behind.
        """

        def as_rdd(rows: DataFrame) -> DataFrame:
            rdd, java_session = rows._jdf.queryExecution().toRdd(), rows._jdf.sparkSession()
            wrapped = java_session.internalCreateDataFrame(rdd, rows._jdf.schema(), False)
            return DataFrame(wrapped, self.spark)

        # Between two RDDs, a plugin such as RAPIDS leaves the shuffle to Spark.
        source = as_rdd(frame)
        partitions = source._jdf.queryExecution().toRdd().getNumPartitions()
        return as_rdd(source.repartition(max(partitions, 1)))

    @contextmanager
    def labelled(self, group: str, description: str) -> Iterator[None]:
        """Puts this thread's jobs in a job group, with a description for the UI, for the block."""
        context = self.spark.sparkContext
        properties = {"spark.jobGroup.id": group, "spark.job.description": description}
        before = {key: context.getLocalProperty(key) for key in properties}
        for key, value in properties.items():
            context.setLocalProperty(key, value)
        try:
            yield
        finally:
            for key, earlier in before.items():
                context.setLocalProperty(key, earlier)  # type: ignore[arg-type]

    def cancel(self, group: str) -> None:
        self.spark.sparkContext.cancelJobGroup(group)


@contextmanager
def started(app_name: str, log_level: str) -> Iterator[Classic]:
    """Starts Spark, with our defaults where the user has no setting, and stops it afterwards."""
    # spark-submit sets this variable. It has then started the JVM already.
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not is_submitted and SparkContext._gateway is None:
        _give_jvm_a_private_folder()
    # A plugin that cannot start logs why and ends the JVM, so errors show until Spark is up.
    user_settings = _submitted_settings("ERROR" if log_level == "OFF" else log_level)
    defaults = {**_DEFAULTS_AT_START, **rapids.defaults_at_start(user_settings)}
    if not is_submitted:
        defaults |= closed_ports(user_settings)
    if _is_one_process(user_settings):
        gateway = SparkContext._gateway
        optimise_only_row_code(gateway)
        keep_the_heap(gateway)
        defaults |= small_pages(user_settings, heap_bytes(gateway))
    builder = SparkSession.builder
    for name, value in defaults.items():
        if name not in user_settings:
            builder = builder.config(name, value)
    # What spark-submit calls an application that the user did not name.
    unnamed = (None, os.path.basename(sys.argv[0]), "pyspark-shell")
    if user_settings.get("spark.app.name") in unnamed:
        builder = builder.appName(app_name)
    spark = builder.getOrCreate()
    try:
        spark.sparkContext.setLogLevel(log_level)
        engine = Classic(spark)
        engine.owns_jvm = _is_one_process(user_settings)
        yield engine
    finally:
        spark.stop()


def _give_jvm_a_private_folder() -> None:
    """Gives the JVM that is about to start a temporary folder that only this user can read.

    Spark puts shuffle files there, unless the user names another place, as in `spark.local.dir`.
    """
    if "java.io.tmpdir" in options_in_environment():
        return
    # The JVM outlives a session, and ends with this process.
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    option = shlex.quote(f"-Djava.io.tmpdir={until_exit.enter_context(scratch_folder())}")
    os.environ["SPARK_SUBMIT_OPTS"] = f"{option} {os.environ.get('SPARK_SUBMIT_OPTS', '')}"


def _submitted_settings(log_level: str) -> dict[str, str]:
    """Starts the JVM, quietens it before Spark starts, and returns what the user passed."""
    SparkContext._ensure_initialized()
    jvm = cast(Any, SparkContext._jvm)
    # Spark installs its logging defaults at first use, which would undo the level.
    getattr(getattr(jvm.org.apache.spark, "SparkContext$"), "MODULE$").log()
    log4j = jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setRootLevel(log4j.Level.toLevel(log_level))
    return dict(SparkConf().getAll())
