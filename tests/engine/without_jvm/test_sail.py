import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from pysail.spark import SparkConnectServer

from benchmarks.compare import differences, table_names
from churn_etl.engine.sail import Sail
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError
from tests.support.runs import run_etl
from tests.support.tables import SCHEMAS, Tables


def test_the_labs_command_needs_no_java(run_without_java, shared_data, tmp_path):
    lab, scratch = shared_data / "lab-scale-1", tmp_path / "scratch"
    scratch.mkdir()
    prefixes = [f"--input-prefix={lab}/input/", f"--output-prefix={tmp_path}/out"]
    done = run_without_java("run", "--coalesce-output=8", *prefixes, TMPDIR=scratch)
    assert done.returncode == 0, done.stderr
    tables = table_names(lab / "expected")
    assert differences(tmp_path / "out", lab / "expected", tables, tolerance=1e-6) == []
    engine, *others = done.stderr.splitlines()
    assert engine.startswith("Engine: Sail, since")
    assert all(line.startswith(("[", "Warning: ")) for line in others)
    assert list(scratch.iterdir()) == []


def as_orc(folder):
    for name in SCHEMAS:
        pyarrow.orc.write_table(pq.read_table(folder / f"{name}.parquet"), folder / f"{name}.orc")
    return ["--input-kind=orc"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (as_orc, [".orc", "does not read orc"]),
        (lambda _: ["--output-kind=orc"], ["does not write orc"]),
    ],
)
def test_what_it_lacks_is_refused_before_any_work(spark, tmp_path, change, words):
    inputs = Tables().add("a").write(tmp_path / "in")
    outcome = run_etl(inputs, tmp_path / "out", *change(inputs))
    assert outcome.status == 1
    assert all(word in outcome.text for word in [*words, "--engine spark"]), outcome.text
    assert "checking" not in outcome.text
    assert not list(tmp_path.glob("out/*"))


def test_a_sail_server_that_is_not_ours_is_known_for_what_it_is(spark):
    server = SparkConnectServer()
    server.start()
    other = type(spark)("sc://{}:{}".format(*server.listening_address))
    try:
        with pytest.raises(ChurnError, match="Sail does not read orc"):
            Session(other).require_input("logins", "orc")
    finally:
        other.client.close()
        server.stop()


def test_another_release_is_refused(spark):
    with pytest.raises(ChurnError, match=r"Sail 0\.1\.0 is untested\. Install pysail"):
        Sail(spark, "0.1.0")
