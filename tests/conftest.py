import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from pyspark.sql import SparkSession

from churn_etl.engine.session import Session
from tests.support.processes import QUICK_JVM, spark_environment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARING_RUNS = ("history", "own")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share runs go to one worker: those of a file, and some folders."""
    for item in items:
        group = item.path.parent.name if item.path.parent.name in SHARING_RUNS else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One Spark for all tests, set up as an unfriendly notebook: ANSI on, and not in UTC."""
    os.environ.update(spark_environment())
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.memory", "3g")
        .config(
            "spark.driver.extraJavaOptions",
            QUICK_JVM,
        )
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.adaptive.enabled", "false")
        # Compiling a query costs more than running it on a few rows.
        .config("spark.sql.codegen.wholeStage", "false")
        .config("spark.sql.constraintPropagation.enabled", "false")
        .config("spark.sql.ui.explainMode", "simple")
        .config("spark.sql.ansi.enabled", "true")
        .config("spark.sql.session.timeZone", "America/Los_Angeles")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(scope="module")
def interpreted(spark):
    """For modules that run many large plans on a handful of rows: compiles nothing at all."""
    session = Session(spark)
    session.pin(
        {
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.subexpressionElimination.enabled": "false",
        }
    )
    yield
    session.restore()


@pytest.fixture(scope="session")
def shared_data():
    """Real files that lie beside the checkout, where there are any."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder
