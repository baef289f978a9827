"""Wraps a SparkSession of any engine, and holds the Spark settings that churn-etl chooses.

A *pinned* setting overrides whatever the user passed, because results depend on it. A *suggested*
setting is a default, which gives way to the user's.

`Unsupported` is the error for what Sail cannot do. On it, `--engine auto` starts again on Spark.
"""

import atexit
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from threading import Lock
from typing import Any, cast
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine import rapids
from churn_etl.engine.auto import Budget
from churn_etl.engine.cache import Cache
from churn_etl.engine.choosing import engine_of, running_spark
from churn_etl.engine.files import local_path
from churn_etl.engine.quotes import with_escaped_quotes
from churn_etl.engine.scratch import scratch_folder
from churn_etl.engine.storage import Storage
from churn_etl.errors import Unsupported

TIME_ZONE = "spark.sql.session.timeZone"

# These are every Spark's defaults. Setting some of them draws a warning, so `pin` sets them only
# if the user has.
_SPARKS_OWN = {
    "spark.sql.caseSensitive": "false",
    "spark.sql.legacy.sizeOfNull": "true",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
}
# Results depend on these, so they override whatever the user passed.
PINNED = {
    TIME_ZONE: "UTC",
    "spark.sql.ansi.enabled": "false",
    **_SPARKS_OWN,
    "spark.sql.variable.substitute": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    **rapids.OLD_DATES,
}

# These are for speed, and give way to the user's.
DEFAULTS = {
    # The partitions are already sized, and the joins chosen.
    "spark.sql.adaptive.enabled": "false",
    # Less planning.
    "spark.sql.constraintPropagation.enabled": "false",
    # Less code to compile. Most aggregates outgrow that map.
    "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",
    # Compressed columns are slow to build. `spark.rdd.compress` compresses what spills to disk.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    # The JVM never compiles a longer method.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # Hundreds of small files then fit a few tasks.
    "spark.sql.files.openCostInBytes": str(128 << 10),
    # Events come by month, so a task must see many months before its sums shrink the shuffle.
    "spark.sql.files.maxPartitionBytes": str(512 << 20),
    # Less planning.
    "spark.sql.ui.explainMode": "simple",
    # Rows that are partitioned by customer need no shuffle for a join by customer and cutoff.
    "spark.sql.requireAllClusterKeysForCoPartition": "false",
}

_INPUT_BYTES_PER_PARTITION = 16 << 20


class Session:
    """A Spark session whose settings can be changed for one run and then put back."""

    def __init__(self, spark: SparkSession, *, falls_back_to_spark: bool = False) -> None:
        """With `falls_back_to_spark`, Spark takes the run if the input is too large for Sail."""
        self.spark = spark
        self.engine = engine_of(spark)
        self.storage = Storage(spark)
        # Texts such as passwords, which must not appear in an error message. See `hide`.
        self.secrets: set[str] = set()
        # For each setting that we changed: its earlier value, or None if it was not set.
        self._before: dict[str, str | None] = {}
        self._applied: dict[str, str] = {}
        self._pinning = Lock()
        self._budget = Budget() if falls_back_to_spark else None

    def pin(self, settings: Mapping[str, str]) -> None:
        """Applies the settings until `restore`.

        It skips a setting that the platform forbids changing, and one of `_SPARKS_OWN` that is
        unset and so already has the wanted value.
        """
        with self._pinning:
            for name, value in settings.items():
                before = self._before[name] if name in self._before else self.engine.get(name)
                is_needed = before is not None or _SPARKS_OWN.get(name) != value
                if is_needed and self.engine.set(name, value):
                    self._before[name], self._applied[name] = before, value

    def suggest(self, settings: Mapping[str, str]) -> None:
        """Applies only those settings that the user has not set. It may replace our own values."""
        for name, value in settings.items():
            if self._before.get(name, self.engine.get(name)) is None:
                self.pin({name: value})

    def restore(self) -> None:
        """Puts back every setting that `pin` or `suggest` changed."""
        with self._pinning:
            for name, value in self._before.items():
                self.engine.set(name, value)
            self._before, self._applied = {}, {}

    def settings(self) -> dict[str, str]:
        """Returns the engine's settings, with ours applied."""
        return {**self.engine.settings(), **self._applied}

    def make_active(self) -> None:
        """Makes this the current thread's active session, in which classic Spark finds catalogs."""
        if self.engine.name == "spark":
            java_session = cast(Any, self.spark._jsparkSession)
            java_session.setActiveSession(java_session)

    def hide(self, secrets: Iterable[str]) -> None:
        """Keeps these texts out of the error that a command reports."""
        self.secrets.update(filter(None, secrets))

    @cached_property
    def cores(self) -> int:
        return self.engine.cores()

    @cached_property
    def local_folder(self) -> str | None:
        """A private temporary folder on this machine, or None if the engine could not read it.

        A cluster cannot, nor can a server on another machine. The folder stays until the process
        ends, because the API's DataFrames may read it until then.
        """
        if not self.settings().get("spark.master", "local").startswith("local"):
            return None
        until_exit = ExitStack()
        atexit.register(until_exit.close)
        folder = until_exit.enter_context(scratch_folder())
        return folder if self.engine.sees(folder) else None

    def new_cache(self, input_bytes: int, *, lends_frames: bool = False) -> Cache:
        """Returns an empty cache that suits the engine and the size of the input.

        Pass `lends_frames` if the frames go to a caller of the Python API. They must then still
        work after the cache is released.
        """
        cache = self.engine.new_cache(input_bytes, lends_frames)
        cache.lends_frames = lends_frames
        return cache

    def admit(self, rows: int, held_bytes: int = 0) -> None:
        """Counts an input before it is read. Raises `Unsupported` if Spark should take over.

        `rows` may be an estimate, and `held_bytes` is any further memory that reading the input
        takes. It does nothing unless the session was made with `falls_back_to_spark`.
        """
        if self._budget:
            self._budget.admit(rows, held_bytes)

    def size_shuffles(self, input_bytes: int) -> None:
        """Suggests a number of shuffle partitions for this much input.

        It is a multiple of the cores, so that none idles, and each partition is small enough for a
        hash join. Spark's default of 200 tasks would cost more than a small input does.
        """
        rounds = math.ceil(input_bytes / _INPUT_BYTES_PER_PARTITION / self.cores)
        self.suggest({"spark.sql.shuffle.partitions": str(max(rounds, 1) * self.cores)})

    def list_on_driver_if_local(self, paths: Iterable[str]) -> None:
        """Makes Spark list folders on the driver, if all these paths are local.

        For many paths Spark would start a job to list them, which pays only in a remote store.
        """
        if all(map(local_path, paths)):
            self.suggest({"spark.sql.sources.parallelPartitionDiscovery.threshold": "100000"})

    @cached_property
    def _on_gpu(self) -> bool:
        return rapids.is_on(self.settings())

    def fit_to_gpu(self) -> None:
        """If RAPIDS is on, turns off the steps that would fail or answer differently on a GPU."""
        if self._on_gpu:
            self.pin(rapids.SAME_ANSWERS | rapids.SAFE_PLANS)

    def fit_to_parquet(self, paths: Iterable[str]) -> None:
        """Makes Spark read Parquet on the CPU if the GPU would fail on one of these files."""
        footers = map(self.storage.parquet_footer, paths)
        if self._on_gpu and not all(map(rapids.reads_parquet, footers)):
            self.pin(rapids.PARQUET_ON_CPU)

    def fit_to_table(self, frame: DataFrame) -> None:
        """Calls `fit_to_parquet` for the files behind a Delta table or a catalog's table."""
        if self._on_gpu:
            files = (unquote(uri) for uri in frame.inputFiles() if uri.endswith(".parquet"))
            self.fit_to_parquet(files)

    def require_input(self, label: str, kind: str) -> None:
        """Raises if this engine cannot read the format `kind`. The error names the table `label`.

        It also calls `fit_to_gpu`, before anything is read.
        """
        if not self.engine.reads(kind):
            raise Unsupported(f"{label}: Sail does not read {kind}")
        self.fit_to_gpu()

    def translate_expression(self, key: str, text: str, rows: DataFrame) -> str:
        """Returns this engine's SQL for `text`, a user's Spark SQL expression over `rows`.

        The result gives the answer that Spark would give. If no SQL does, it raises `Unsupported`,
        whose message starts with `key`: the place in churn.toml where the user wrote the text.
        """
        with _naming_setting(key):
            return self.engine.translate_expression(with_escaped_quotes(text), rows)

    def translate_query(self, key: str, text: str, tables: Mapping[str, DataFrame]) -> str:
        """Like `translate_expression`, but `text` is a query that reads `tables` by name."""
        with _naming_setting(key):
            return self.engine.translate_query(with_escaped_quotes(text), tables)

    def require_output(self, kind: str) -> None:
        """Raises if this engine cannot write the format."""
        if not self.engine.writes(kind):
            raise Unsupported(f"Sail does not write {kind}")

    def write(
        self,
        frame: DataFrame,
        path: str,
        kind: str,
        options: Mapping[str, str] | None = None,
        partition_by: Sequence[str] = (),
        most_files: int = 0,
    ) -> int | None:
        """Writes a new folder of part files. Returns the row count, if the engine counted it.

        `kind` is the format, such as "csv". The rows are first coalesced to `most_files`
        partitions, unless that is 0.
        """
        rows = frame.coalesce(most_files) if most_files else frame
        return self.engine.write(rows, path, kind, options or {}, partition_by)


@contextmanager
def _naming_setting(key: str) -> Iterator[None]:
    """Puts `key`, a place in churn.toml, before the reason of an `Unsupported` from the block."""
    try:
        yield
    except Unsupported as error:
        raise Unsupported(f"{key}: {error.reason}") from None


@contextmanager
def open_session(
    app_name: str, log_level: str, engine: str = "spark", remote: str | None = None
) -> Iterator[Session]:
    """Yields a session with our settings, and puts its earlier ones back afterwards.

    `engine` is "spark", "sail" or "auto", as for `--engine`. `remote` is the address of a Spark
    Connect server, if one is to be used.
    """
    with running_spark(app_name, log_level, engine, remote) as spark:
        session = Session(spark, falls_back_to_spark=engine == "auto")
        try:
            session.pin(PINNED)
            # The other engines start Sail in this process, which has no use for Spark's tuning.
            if engine == "spark":
                session.suggest(DEFAULTS)
            yield session
        finally:
            # A session whose server or JVM has gone has nothing to put back.
            with suppress(Exception):
                session.restore()
