"""A session of each engine, for the `spark` fixture."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pyspark.sql import SparkSession

from churn_etl.engine.choosing import running_spark
from tests.support.processes import QUICK_JVM

_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    # Compiling a query costs more than running it on a few rows.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
}


@contextmanager
def classic(folder, remote):
    builder = SparkSession.builder.config("spark.sql.warehouse.dir", str(folder))
    for name, value in _SETTINGS.items():
        builder = builder.config(name, value)
    session = builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@contextmanager
def connect_server(folder):
    """Spark's own, in a process of its own. Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        **_SETTINGS,
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    command = [Path(sys.executable).with_name("spark-submit")]
    command += [f"--conf={name}={value}" for name, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        while "Spark Connect server started" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.5)
        yield f"sc://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def connect(folder, remote):
    with (
        nullcontext(remote) if remote else connect_server(folder) as address,
        running_spark("tests", "OFF", "spark", address) as session,
    ):
        yield session


def sail(folder, remote):
    return running_spark("tests", "OFF", "sail", None)


ENGINES = {"spark": classic, "connect": connect, "sail": sail}
