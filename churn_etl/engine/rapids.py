"""Settings for NVIDIA's RAPIDS plugin."""

from collections.abc import Mapping

# The GPU's Parquet reader takes these from the session, not from the read's options.
OLD_DATES = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
}
# On the GPU these steps give other answers: its text readers treat escapes, broken rows and
# undecodable bytes differently, and its casts of floats differ in the last digit.
SAME_ANSWERS = {
    **OLD_DATES,
    "spark.rapids.sql.format.csv.read.enabled": "false",
    "spark.rapids.sql.format.json.read.enabled": "false",
    "spark.rapids.sql.castFloatToDecimal.enabled": "false",
    "spark.rapids.sql.castFloatToString.enabled": "false",
}
# It stops at any other codec, and does not fall back.
PARQUET_CODECS = frozenset({"UNCOMPRESSED", "SNAPPY", "GZIP", "ZSTD"})
PARQUET_ON_CPU = {"spark.rapids.sql.format.parquet.read.enabled": "false"}

_PLUGIN = "com.nvidia.spark.SQLPlugin"
_DEFAULTS_AT_START = {
    "spark.sql.cache.serializer": "com.nvidia.spark.ParquetCachedBatchSerializer",
    "spark.rapids.sql.exec.InMemoryTableScanExec": "true",
}


def is_on(settings: Mapping[str, str]) -> bool:
    """The lab's CPU baseline lists the plugin and turns it off."""
    is_enabled = settings.get("spark.rapids.sql.enabled", "true").strip().lower() != "false"
    return _PLUGIN in settings.get("spark.plugins", "") and is_enabled


def defaults_at_start(settings: Mapping[str, str]) -> dict[str, str]:
    return _DEFAULTS_AT_START if is_on(settings) else {}
