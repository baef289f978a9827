"""Settings for NVIDIA's RAPIDS plugin."""

from collections.abc import Mapping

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
