"""Settings for NVIDIA's RAPIDS plugin."""

from collections.abc import Mapping

from churn_etl.engine.files import ParquetWriting

# The GPU's Parquet reader takes these from the session, not from the read's options.
OLD_DATES = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
}
# Before release 26.04, `IF(NULL, a, b)` is null on the GPU if `a` or `b` holds one of these
# expressions, which can raise an error. They run on the CPU, so our own SQL avoids them.
_BREAK_AN_IF = (
    *("Floor", "Ceil", "Sequence", "RaiseError"),
    *("CreateMap", "MapConcat", "TransformKeys"),
)
# On the GPU these steps give other answers: its text readers treat escapes, broken rows and
# undecodable bytes differently, and its casts of floats differ in the last digit. Its readers of
# ORC and Iceberg stop at some codecs, which we cannot see there, and the first shifts old dates.
SAME_ANSWERS = {
    **OLD_DATES,
    "spark.rapids.sql.format.csv.read.enabled": "false",
    "spark.rapids.sql.format.json.read.enabled": "false",
    "spark.rapids.sql.format.orc.read.enabled": "false",
    "spark.rapids.sql.format.iceberg.read.enabled": "false",
    "spark.rapids.sql.castFloatToDecimal.enabled": "false",
    "spark.rapids.sql.castFloatToString.enabled": "false",
    **{f"spark.rapids.sql.expression.{name}": "false" for name in _BREAK_AN_IF},
}
# The plugin accepts the plans that these settings avoid, and then fails while running them.
SAFE_PLANS = {
    # Its WindowGroupLimit, which Spark 3.5 adds below `row_number() = 1`, fails on a float key.
    "spark.sql.optimizer.windowGroupLimitThreshold": "-1",
    # It reads this setting again for each stage of a query. Our cache turns the setting off for a
    # moment, which would break an adaptive query that another thread is running.
    "spark.sql.adaptive.enabled": "false",
}
PARQUET_ON_CPU = {"spark.rapids.sql.format.parquet.read.enabled": "false"}

_PARQUET_CODECS = frozenset({"UNCOMPRESSED", "SNAPPY", "GZIP", "ZSTD"})
_OLD_CALENDAR_TAGS = ("org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96")
_PLUGIN = "com.nvidia.spark.SQLPlugin"
_DEFAULTS_AT_START = {
    "spark.sql.cache.serializer": "com.nvidia.spark.ParquetCachedBatchSerializer",
    "spark.rapids.sql.exec.InMemoryTableScanExec": "true",
}


def is_on(settings: Mapping[str, str]) -> bool:
    """Whether the plugin is loaded and enabled. The lab's CPU baseline loads and disables it."""
    is_enabled = settings.get("spark.rapids.sql.enabled", "true").strip().lower() != "false"
    return _PLUGIN in settings.get("spark.plugins", "") and is_enabled


def reads_parquet(writing: ParquetWriting) -> bool:
    """Whether the GPU can read a Parquet file that was written in this way.

    It fails on other codecs than those listed. It also fails, outside UTC, on dates in the calendar
    of Spark 3.0 and earlier, which a file's footer can demand whatever the session says.
    """
    is_old_spark = writing.tags.get("org.apache.spark.version", "").startswith(("1.", "2.", "3.0."))
    is_old_calendar = is_old_spark or any(tag in writing.tags for tag in _OLD_CALENDAR_TAGS)
    return writing.codecs <= _PARQUET_CODECS and not is_old_calendar


def defaults_at_start(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings that the plugin needs before Spark starts, or none if it is off."""
    return _DEFAULTS_AT_START if is_on(settings) else {}
