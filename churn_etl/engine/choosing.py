"""Which engine a session is, and how each one starts. Only the one in use is imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

from churn_etl.engine.model import Engine
from churn_etl.errors import ChurnError, UsageError

_ATTRIBUTE = "_churn_etl_engine"


def engine_of(spark: SparkSession) -> Engine:
    """Returns the session's engine. The first call finds it out, and stores it on the session."""
    own: dict[str, Any] = vars(spark)
    if _ATTRIBUTE not in own:
        own[_ATTRIBUTE] = _identified(spark)
    engine: Engine = own[_ATTRIBUTE]
    return engine


def _identified(spark: SparkSession) -> Engine:
    """Returns a new engine object for a session that someone else started."""
    if "_jvm" in vars(spark):
        from churn_etl.engine.classic import Classic

        return Classic(spark)
    from churn_etl.engine.connect import Connect

    # On Sail, `spark.version` repeats the client's version, but SQL's `version()` gives Sail's own,
    # such as "0.7.2". Spark's answer also has a space and a Git revision.
    version = spark.sql("SELECT version()").collect()[0][0]
    if " " in version:
        return Connect(spark)
    from churn_etl.engine.sail import started_elsewhere

    return started_elsewhere(spark, version)


@contextmanager
def running_spark(
    app_name: str, log_level: str, engine: str, remote: str | None
) -> Iterator[SparkSession]:
    """Yields a SparkSession for `--engine` and `--remote`. It stops one that it started.

    The engine "spark" connects to `remote` if that is given. Otherwise it uses the session that is
    already active, or else starts classic Spark. The engines "sail" and "auto" start Sail in this
    process. With "auto", the caller catches `Unsupported` and runs again on Spark.
    """
    if engine == "sail" and remote:
        raise UsageError("Use --engine sail or --remote, not both.")
    if engine in ("sail", "auto"):
        with _needing("Sail", "sail"):
            import pysail  # noqa: F401

            from churn_etl.engine.sail import embedded
        with embedded(log_level, is_auto=engine == "auto") as sail:
            vars(sail.spark)[_ATTRIBUTE] = sail
            yield sail.spark
    elif remote:
        with _needing("--remote", "connect"):
            from churn_etl.engine.connect import connected
        with connected(remote) as spark:
            yield spark
    elif running := SparkSession.getActiveSession():
        yield running
    else:
        with _needing("Spark", None):
            from churn_etl.engine.classic import started
        with started(app_name, log_level) as classic:
            vars(classic.spark)[_ATTRIBUTE] = classic
            yield classic.spark


@contextmanager
def _needing(what: str, extra: str | None) -> Iterator[None]:
    """Turns a failed import into an error that says what to install.

    `what` is the subject of the message, such as "Sail". `extra` is the optional part of churn-etl
    that has the package, or None if the package is pyspark itself.
    """
    try:
        yield
    except ImportError as error:
        package = f"'.[{extra}]', in a clone of churn-etl" if extra else "pyspark"
        raise ChurnError(
            f"{what} needs a package that is missing: {error}\nRun: pip install {package}"
        ) from error
