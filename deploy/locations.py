"""Where the checkout's files, Spark, Java and downloads are."""

import os
from pathlib import Path

import pyspark

ROOT = Path(__file__).resolve().parents[1]
CONF = ROOT / "conf"
ARCHIVE = ROOT / "dist" / "aux_etl_code_archive.zip"
ETL = ROOT / "main_analytics_app.py"
GENERATOR = ROOT / "data_gen" / "generate_data.py"
BATCH = ROOT / "deploy" / "batch.py"
EVENT_LOGS = ROOT / "build" / "event-logs"
SPARK_HOME = Path(pyspark.__file__).parent


def cache_folder() -> Path:
    """Downloads lie outside the checkout, so that clones share them."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "churn-etl"


def java() -> str:
    """The Java that Spark's own scripts would choose."""
    home = os.environ.get("JAVA_HOME")
    return str(Path(home) / "bin" / "java") if home else "java"
