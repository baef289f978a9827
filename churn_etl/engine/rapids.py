"""Settings for NVIDIA's RAPIDS plugin."""

from collections.abc import Mapping

from churn_etl.engine.files import ParquetFooter

# These make Spark read very old dates and times as they are stored, with no shift between
# calendars. The GPU's Parquet reader takes them from the session, not from the read's options.
OLD_DATES = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
}
# Expressions that can raise an error. Before the plugin's release 26.04, `IF(NULL, a, b)` wrongly
# gives null on the GPU if `a` or `b` holds one of them. So `SAME_ANSWERS` moves them to the CPU,
# and our own SQL avoids them in order to stay on the GPU.
_BREAK_AN_IF = (
    *("Floor", "Ceil", "Sequence", "RaiseError"),
    *("CreateMap", "MapConcat", "TransformKeys"),
)
# These move to the CPU the steps that give other answers on the GPU. The GPU's text readers treat
# escapes, broken rows and undecodable bytes differently, and its casts of floats differ in the last
# digit. Its readers of ORC and Iceberg fail on some codecs, which we cannot check beforehand in
# those formats, and its ORC reader shifts old dates.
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
    # Spark 3.5 adds a WindowGroupLimit below `row_number() = 1`. The GPU's fails on a float key.
    "spark.sql.optimizer.windowGroupLimitThreshold": "-1",
    # The plugin reads this setting again for each stage of a query. Our cache turns the setting off
    # for a moment, which would break an adaptive query that another thread is running.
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
    """Whether the plugin is loaded and enabled, according to these Spark settings.

    Loading is not enough: the CPU baseline of Google's Dataproc GPU lab loads it and disables it.
    """
    is_enabled = settings.get("spark.rapids.sql.enabled", "true").strip().lower() != "false"
    return _PLUGIN in settings.get("spark.plugins", "") and is_enabled


def reads_parquet(footer: ParquetFooter) -> bool:
    """Whether the GPU can read a Parquet file, given its codecs and its footer's metadata.

    The GPU fails on a codec that is not in `_PARQUET_CODECS`. Outside UTC, it also fails on dates
    in the calendar of Spark 3.0 and earlier, which the footer can demand whatever the session says.
    """
    is_old_spark = footer.tags.get("org.apache.spark.version", "").startswith(("1.", "2.", "3.0."))
    is_old_calendar = is_old_spark or any(tag in footer.tags for tag in _OLD_CALENDAR_TAGS)
    return footer.codecs <= _PARQUET_CODECS and not is_old_calendar


def defaults_at_start(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings that the plugin needs before Spark starts, or none if it is off."""
    return _DEFAULTS_AT_START if is_on(settings) else {}
