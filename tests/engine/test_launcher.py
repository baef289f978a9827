import os
import shlex
import subprocess
import sys

import pytest

from churn_etl.launch import launcher
from tests.support.processes import QUICK_LOADING, ROOT
from tests.support.tables import Tables

QUICK = "-XX:TieredStopAtLevel=1"


@pytest.fixture
def launch(monkeypatch):
    """Gives the JVM's options, or None where no JVM is prepared."""

    def prepare(*flags, **variables):
        kept = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ}
        monkeypatch.setattr(os, "environ", {**kept, **variables})
        launcher.prepare_local_spark(flags)
        words = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
        return next((word for word in words if "defaultJavaOptions" in word), None)

    return prepare


@pytest.mark.parametrize(
    "flags", [["--engine", "SAIL"], ["--engine=auto"], ["--remote=sc://h:1"], ["--help"]]
)
def test_some_commands_need_no_java(launch, flags):
    assert launch(*flags, PATH="", JAVA_HOME="") is None


@pytest.mark.parametrize(
    ("variable", "value", "dropped"),
    [
        ("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC", "UseParallelGC"),
        ("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4", QUICK),
        ("PYSPARK_SUBMIT_ARGS", "--driver-java-options -XX:+UseSerialGC", "UseParallelGC"),
    ],
)
def test_the_users_java_options_win(launch, variable, value, dropped):
    assert dropped in launch()
    options = launch(**{variable: value})
    assert dropped not in options
    assert "ReservedCodeCacheSize" in options


def test_the_users_properties_file_wins(launch, tmp_path):
    (file := tmp_path / "own.properties").write_text(
        "spark.master local[1]\nspark.driver.memory 2g\n"
        "spark.driver.extraJavaOptions -XX:+UseG1GC\n"
    )
    assert "UseParallelGC" not in launch(PYSPARK_SUBMIT_ARGS=f"--properties-file {file}")
    assert "local[*]" not in os.environ["PYSPARK_SUBMIT_ARGS"]
    assert "spark.driver.memory" not in os.environ["PYSPARK_SUBMIT_ARGS"]


def test_a_large_input_gets_the_optimising_compiler(launch, tmp_path):
    part = tmp_path / "billing_events.parquet" / "month=1" / "part"
    part.parent.mkdir(parents=True)
    part.touch()
    for flags in (["--input-prefix", str(tmp_path)], [f"--config={tmp_path}/churn.toml"]):
        os.truncate(part, 100 << 20)
        assert QUICK in launch(*flags)
        os.truncate(part, 200 << 20)
        assert QUICK not in launch(*flags)
    assert QUICK not in launch("--customers", "1000000")


def churn_etl(tmp_path, *arguments, **variables):
    program = "import sys; from churn_etl.cli.commands import main; sys.exit(main())"
    inherited = {name: value for name, value in os.environ.items() if "PYSPARK" not in name}
    return subprocess.run(
        [sys.executable, "-c", program, *arguments],
        env={**inherited, "PYTHONPATH": ROOT, **variables},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_a_jvm_that_cannot_start_is_not_called_missing(tmp_path):
    done = churn_etl(tmp_path, "check", JAVA_TOOL_OPTIONS="-XX:+NoSuchOption")
    assert done.returncode == 1
    assert "NoSuchOption" in done.stderr
    assert "Java did not start" in done.stderr
    assert "Install" not in done.stderr


@pytest.mark.slow
def test_a_run_shows_its_own_lines_and_leaves_no_temporary_file(tmp_path):
    Tables().add("a").write(tmp_path / "in")
    (temporary := tmp_path / "temporary files").mkdir()
    flags = ["--engine=spark", "--input-prefix=in", "--output-prefix=out", "--outputs=wide"]
    done = churn_etl(
        tmp_path, "run", *flags, TMPDIR=str(temporary), SPARK_SUBMIT_OPTS=QUICK_LOADING
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("["), "Spark's banner shows"
    assert [*temporary.iterdir()] == []
