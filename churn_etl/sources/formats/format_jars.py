"""Knows which jar reads each table format on each Spark, and what to say when it is missing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from churn_etl.errors import ChurnError

TITLES = {"delta": "Delta Lake", "iceberg": "Iceberg", "hudi": "Hudi"}
# A table that holds one of these folders has that format.
MARKER_FOLDERS = {"_delta_log": "delta", ".hoodie": "hudi"}

# Each jar is built for one minor release of Spark. pyproject.toml's extras keep pyspark to these.
_PACKAGES = {
    "delta": {
        "3.3": "io.delta:delta-core_2.12:2.3.0",
        "3.4": "io.delta:delta-core_2.12:2.4.0",
        "3.5": "io.delta:delta-spark_2.12:3.3.2",
        "4.0": "io.delta:delta-spark_2.13:4.0.1",
        "4.1": "io.delta:delta-spark_4.1_2.13:4.4.1",
        "4.2": "io.delta:delta-spark_4.2_2.13:4.4.1",
    },
    "iceberg": {
        "3.3": "org.apache.iceberg:iceberg-spark-runtime-3.3_2.12:1.6.1",
        "3.4": "org.apache.iceberg:iceberg-spark-runtime-3.4_2.12:1.5.2",
        "3.5": "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.2",
        "4.0": "org.apache.iceberg:iceberg-spark-runtime-4.0_2.13:1.10.2",
        "4.1": "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    },
}
POSTGRESQL = "org.postgresql:postgresql:42.7.15"
DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

_ABSENT = re.compile(
    "DATA_SOURCE_NOT_FOUND|Failed to find (the )?data source|DELTA_CONFIGURE_SPARK_SESSION"
)


def package(format: str, spark_version: str) -> str | None:
    """Returns the Maven coordinate of the format's jar for this Spark, or None if we know none."""
    if format == "postgresql":
        return POSTGRESQL
    if format == "delta" and re.match(r"3\.5\.[012]\b", spark_version):
        return "io.delta:delta-spark_2.12:3.2.0"
    return _PACKAGES.get(format, {}).get(".".join(spark_version.split(".")[:2]))


def remedy(format: str, spark_version: str) -> str:
    """Returns the sentences that tell the user how to get the format's library."""
    if format not in _PACKAGES:
        jar = "Hudi's Spark bundle" if format == "hudi" else "its connector"
        return (
            f"Give Spark {jar} with --packages (for churn-etl, in PYSPARK_SUBMIT_ARGS),"
            " or export the table as Parquet."
        )
    coordinate = package(format, spark_version)
    if not coordinate:
        return (
            f"No known release of this library supports Spark {spark_version}."
            f" pip install '.[{format}]' installs a Spark that has one:"
            f" {', '.join(_PACKAGES[format])}."
        )
    settings = DELTA_SETTINGS if format == "delta" else {}
    flags = "".join(f" --conf {name}={value}" for name, value in settings.items())
    if "_2.12:" in coordinate:
        flags += " (with _2.13 for _2.12 on Scala 2.13, as on Dataproc Serverless)"
    return (
        f"For churn-etl, pip install '.[{format}]' and name the format: --input-kind {format},"
        f' or format = "{format}".\nGive any other Spark: --packages {coordinate}{flags}'
    )


@contextmanager
def needing_library(format: str, subject: str, spark_version: str) -> Iterator[None]:
    """Turns Spark's failure to load the format's library into an error with a remedy.

    `subject` is what the message calls the table.
    """
    try:
        yield
    except Exception as error:
        if "UnsupportedClassVersionError" in str(error):
            raise ChurnError(
                f"{subject}: the {TITLES.get(format, format)} library needs a newer Java than this"
                " Spark's.\nSet JAVA_HOME to Java 17, or give Spark an older release of it."
            ) from error
        if not _ABSENT.search(str(error)):
            raise
        raise ChurnError(
            f"{subject} needs the {TITLES.get(format, format)} library, which this Spark lacks.\n"
            + remedy(format, spark_version)
        ) from error
