"""The process that `lake` calls into."""

import os
import shlex

import pyspark
from pyspark.sql import SparkSession

from churn_etl import ChurnError
from churn_etl.engine.session import open_session
from churn_etl.launch.jars import fetch, with_table_jars
from churn_etl.sources.formats.format_jars import package
from tests.support.processes import QUICK_JVM, spark_environment
from tests.support.runs import run_etl

# For the catalog that pyiceberg keeps.
SQLITE = "org.xerial:sqlite-jdbc:3.46.1.3"
MYSQL = ("com.mysql:mysql-connector-j:8.4.0", "org.mariadb.jdbc:mariadb-java-client:3.5.3")


def start(folder):
    os.chdir(folder)
    os.environ.pop("PYSPARK_GATEWAY_PORT", None)
    drivers = (SQLITE, *MYSQL, package("postgresql", pyspark.__version__))
    jars = [jar for driver in drivers for jar in fetch(driver) if "protobuf" not in jar.name]
    own = ["--master=local[2]", "--jars", ",".join(map(str, jars))]
    # Neither UTC nor a zone that a test names.
    own += ["--driver-java-options", f"{QUICK_JVM} -Duser.timezone=Asia/Tokyo"]
    for setting in ("ui.enabled", "ui.showConsoleProgress", "sql.codegen.wholeStage"):
        own += ["--conf", f"spark.{setting}=false"]
    arguments = with_table_jars(["--input-kind=iceberg", "--output-kind=delta"], own)
    os.environ.update(spark_environment())
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join([*arguments, "pyspark-shell"])
    SparkSession.builder.getOrCreate().sparkContext.setLogLevel("OFF")


def call(function, *arguments):
    with open_session("lake", "OFF") as session:
        session.size_shuffles(0)
        try:
            return function(session, *arguments)
        except ChurnError:
            raise
        except Exception as error:
            # Spark's own errors cannot be sent to another process.
            raise AssertionError(f"{type(error).__name__}: {error}"[:3000]) from None


def etl(session, *arguments):
    return run_etl(*arguments)


def sql(session, *statements):
    return [session.spark.sql(statement).collect() for statement in statements][-1]
