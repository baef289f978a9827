import os
import subprocess
import sys

import pytest

from tests.support.processes import QUICK_LOADING, ROOT, spark_environment
from tests.support.tables import Tables

pytestmark = pytest.mark.slow

DIRECTIVES = """
import os, sys
from pyspark import SparkContext
from churn_etl.engine import jvm

SparkContext._ensure_initialized()
for cores in sys.argv[1:]:
    os.cpu_count = lambda: int(cores)
    jvm.optimise_only_row_code(SparkContext._gateway)
    directives = jvm.diagnostic_command(SparkContext._gateway, "compilerDirectivesPrint")
    print("catalyst/optimizer" in directives)
"""

STARTED = """
from churn_etl.engine import classic, jvm

with classic.started("test", "OFF") as engine:
    context = engine.spark.sparkContext
    print(context._jsc.sc().env().memoryManager().pageSizeBytes())
    print(jvm.diagnostic_command(context._gateway, "vmFlags"))
"""

SMALL_RUNS = """
import os, sys
from contextlib import suppress
from dataclasses import replace
from churn_etl import preparation
from churn_etl.config.options import Options
from churn_etl.engine import jvm
from churn_etl.engine.progress import Progress
from churn_etl.engine.session import open_session

os.cpu_count = lambda: 2
with open_session("test", "OFF") as session:
    options, inputs = preparation.configure(session, Options(input_prefix=sys.argv[1]))
    sources = inputs.read()
    # The run ends where its rows would be read.
    inputs = replace(inputs, read=lambda: sources, main_pass=None)
    for limit, lends_frames in ((1, False), (1 << 20, True), (1 << 20, False)):
        preparation._SMALL_BYTES = limit
        with suppress(TypeError):
            preparation.prepare(
                session, Progress(session, quiet=True), options, inputs, lends_frames=lends_frames
            )
        gateway = session.spark.sparkContext._gateway
        print(jvm.diagnostic_command(gateway, "compilerDirectivesPrint").count("Exclude:true"))
"""


def printed(program, java_options, *arguments):
    environment = {**os.environ, **spark_environment()}
    environment["SPARK_SUBMIT_OPTS"] = f"{QUICK_LOADING} {java_options}"
    environment.pop("PYSPARK_SUBMIT_ARGS", None)
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).split()


def is_planning_left_out(cores, java_options=""):
    return printed(DIRECTIVES, java_options, *map(str, cores))


def test_only_a_small_machine_keeps_the_optimising_compiler_off_planning():
    assert is_planning_left_out([5, 4]) == ["False", "True"]


def test_the_users_compiler_options_win():
    assert is_planning_left_out([2], "-XX:+TieredCompilation") == ["False"]


def test_only_a_commands_small_run_gives_up_the_optimising_compiler(tmp_path):
    folder = Tables().add("A").write(tmp_path)
    assert printed(SMALL_RUNS, "-Dspark.master=local[1]", str(folder)) == ["1", "1", "2"]


def test_a_local_run_has_small_pages_and_keeps_its_heap():
    page, *flags = printed(STARTED, "-XX:+UseG1GC -Dspark.master=local[1]")
    assert int(page) == 128 << 10
    assert "-XX:MaxHeapFreeRatio=100" in flags


def test_the_users_memory_options_win():
    own = "-XX:MaxHeapFreeRatio=80 -Dspark.buffer.pageSize=4m -Dspark.master=local[1]"
    page, *flags = printed(STARTED, own)
    assert int(page) == 4 << 20
    assert "-XX:MaxHeapFreeRatio=80" in flags
