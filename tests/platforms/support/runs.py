"""Running the job in one more place, and holding its results against the reference run's."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from deploy import profiles
from deploy.local import AS_OF, Job, conf_options, etl_flags, failed_jobs, write_batch
from deploy.locations import BATCH, ETL, GENERATOR
from deploy.results import differences
from tests.platforms.support.servers import LOOPBACK, Process

POPULATION = ("--customers", "400", "--seed", "5", "--as-of", AS_OF)
JAVA_OPTIONS = profiles.load("local")["spark.driver.defaultJavaOptions"]
QUICK_SPARK = {
    "spark.master": "local[2]",
    "spark.ui.enabled": "false",
    "spark.driver.defaultJavaOptions": JAVA_OPTIONS,
    "spark.executor.defaultJavaOptions": JAVA_OPTIONS,
    # Compiling a query costs more than running it on so few rows.
    "spark.sql.codegen.wholeStage": "false",
}
COMPILED = {"spark.sql.codegen.wholeStage": "true"}


@dataclass(frozen=True)
class Installation:
    """A Spark, and a Python that can find our packages only in the archive."""

    spark_home: Path
    python: Path
    archive: Path

    @property
    def environment(self):
        return {
            "SPARK_HOME": str(self.spark_home),
            "SPARK_LOCAL_IP": LOOPBACK,
            "PYSPARK_PYTHON": str(self.python),
            "PYSPARK_DRIVER_PYTHON": str(self.python),
            "PYTHONPATH": "",
        }

    def with_spark_of(self, python):
        spark_home = next(python.parents[1].glob("lib/python*/site-packages/pyspark"))
        return replace(self, spark_home=spark_home, python=python)

    def start(self, script, flags, folder, settings=None):
        """Runs a copy of the script, since the checkout beside it would supply the packages."""
        home = folder / Path(script).stem
        home.mkdir()
        command = [
            self.spark_home / "bin" / "spark-submit",
            *conf_options(QUICK_SPARK | (settings or {})),
            *("--py-files", self.archive, shutil.copy(script, home)),
            *flags,
        ]
        return Process(command, home / "driver.log", self.environment)

    def run(self, script, flags, folder, settings=None):
        with self.start(script, flags, folder, settings) as job:
            job.succeeds()

    def run_batch(self, jobs, folder, settings=None):
        """In one JVM, where each job starts and stops a session of its own."""
        batch = write_batch(jobs, folder, one_session=False)
        with self.start(BATCH, [batch], folder, settings) as process:
            process.succeeds()
        assert failed_jobs(batch) == [], process.log.read_text(errors="replace")


@dataclass(frozen=True)
class Reference:
    """The generator's and the ETL's results on plain local Spark."""

    input: Path
    output: Path
    event_logs: Path

    @classmethod
    def at(cls, folder):
        return cls(folder / "input", folder / "output", folder / "events")


def saas_jobs(folder):
    tables = folder / "saas"
    return [
        Job("saas", GENERATOR, ["--business=saas", *POPULATION, "--output-prefix", tables]),
        Job("churn-toml", ETL, etl_flags(tables / "churn.toml", folder / "saas-output")),
    ]


def assert_same_results(expected, actual):
    assert _published(actual) == _published(expected)
    assert differences(expected, actual) == []


def _published(folder):
    outputs = json.loads((folder / "manifest.json").read_text())["outputs"]
    assert outputs
    assert all((folder / output["path"]).exists() for output in outputs)
    return {output["name"]: output["rows"] for output in outputs}
