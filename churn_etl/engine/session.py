"""The Spark session, and the settings that the programs choose for themselves."""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import SparkSession

from churn_etl.engine.keeping import Keeper, suits_checkpoints
from churn_etl.engine.storage import Storage, local_path, submitted_settings

# Results depend on these, so they hold whatever the user passed.
PINNED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}

# These give way to the user's. docs/performance.md gives the reasons.
DEFAULTS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.codegen.hugeMethodLimit": "8000",
    "spark.sql.files.openCostInBytes": str(128 << 10),
    "spark.sql.files.maxPartitionBytes": str(512 << 20),
    "spark.sql.ui.explainMode": "simple",
}
_DEFAULTS_AT_START = {
    "spark.ui.showConsoleProgress": "false",
    "spark.rdd.compress": "true",
}
_GPU_PLUGIN = "com.nvidia.spark.SQLPlugin"
_GPU_DEFAULTS_AT_START = {
    "spark.sql.cache.serializer": "com.nvidia.spark.ParquetCachedBatchSerializer",
    "spark.rapids.sql.exec.InMemoryTableScanExec": "true",
}

_INPUT_BYTES_PER_PARTITION = 16 << 20


class Session:
    """A Spark session whose settings can be changed for one run and then put back."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.storage = Storage(spark)
        self._before: dict[str, str | None] = {}
        self._applied: dict[str, str] = {}

    def pin(self, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self._before.setdefault(name, self.spark.conf.get(name, None))
            self.spark.conf.set(name, value)
        self._applied.update(settings)

    def suggest(self, settings: Mapping[str, str]) -> None:
        """Sets those that the user has not."""
        for name, value in settings.items():
            if self._before.get(name, self.spark.conf.get(name, None)) is None:
                self.pin({name: value})

    def restore(self) -> None:
        for name, value in self._before.items():
            if value is None:
                self.spark.conf.unset(name)
            else:
                self.spark.conf.set(name, value)

    @property
    def cores(self) -> int:
        return int(self.spark.sparkContext.defaultParallelism)

    def keeper(self, input_bytes: int, *, lends_frames: bool = False) -> Keeper:
        """Frames that are lent to a caller must still work after their release."""
        checkpoints = not lends_frames and suits_checkpoints(self.settings(), input_bytes)
        return Keeper(checkpoints=checkpoints)

    def size_shuffles(self, input_bytes: int) -> None:
        """Whole rounds of tasks, each small enough for a hash join."""
        rounds = math.ceil(input_bytes / _INPUT_BYTES_PER_PARTITION / self.cores)
        self.suggest({"spark.sql.shuffle.partitions": str(max(rounds, 1) * self.cores)})

    def list_on_driver_if_local(self, paths: Iterable[str]) -> None:
        """A job for listing folders pays only where each listing is a request."""
        if all(map(local_path, paths)):
            self.suggest({"spark.sql.sources.parallelPartitionDiscovery.threshold": "100000"})

    def settings(self) -> dict[str, str]:
        return {**dict(self.spark.sparkContext.getConf().getAll()), **self._applied}


@contextmanager
def open_session(app_name: str, log_level: str) -> Iterator[Session]:
    """Uses the caller's running session and leaves it running, or starts and stops its own."""
    running = SparkSession.getActiveSession()
    if running:
        session = Session(running)
    else:
        # A plugin that cannot start logs why and ends the JVM, so errors show until Spark is up.
        user_settings = submitted_settings("ERROR" if log_level == "OFF" else log_level)
        session = Session(_start(app_name, user_settings))
        session.spark.sparkContext.setLogLevel(log_level)
    try:
        session.pin(PINNED)
        session.suggest(DEFAULTS)
        yield session
    finally:
        if running:
            session.restore()
        else:
            session.spark.stop()


def _start(app_name: str, user_settings: Mapping[str, str]) -> SparkSession:
    on_gpu = _GPU_PLUGIN in user_settings.get("spark.plugins", "")
    builder = SparkSession.builder
    for name, value in {**_DEFAULTS_AT_START, **(_GPU_DEFAULTS_AT_START if on_gpu else {})}.items():
        if name not in user_settings:
            builder = builder.config(name, value)
    # What spark-submit calls an application that the user did not name.
    unnamed = (None, os.path.basename(sys.argv[0]), "pyspark-shell")
    if user_settings.get("spark.app.name") in unnamed:
        builder = builder.appName(app_name)
    return builder.getOrCreate()
