import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from benchmarks.compare import differences, table_names
from churn_etl.engine.sail import Sail
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError
from tests.support.runs import run_etl
from tests.support.tables import SCHEMAS, Tables

BILLING = "billing_events.parquet"


def test_the_labs_command_needs_no_java(run_without_java, shared_data, tmp_path):
    lab, scratch = shared_data / "lab-scale-1", tmp_path / "scratch"
    scratch.mkdir()
    prefixes = [f"--input-prefix={lab}/input/", f"--output-prefix={tmp_path}/out"]
    done = run_without_java(
        "run", "--engine=sail", "--coalesce-output=8", *prefixes, TMPDIR=scratch
    )
    assert done.returncode == 0, done.stderr
    tables = table_names(lab / "expected")
    assert differences(tmp_path / "out", lab / "expected", tables, tolerance=1e-6) == []
    assert all(line.startswith(("[", "Warning: ")) for line in done.stderr.splitlines())
    assert list(scratch.iterdir()) == []


def as_csv(folder):
    for name in SCHEMAS:
        pyarrow.csv.write_csv(pq.read_table(folder / f"{name}.parquet"), folder / f"{name}.csv")
    return ["--input-kind=csv"]


def with_text_dates(folder):
    table = pq.read_table(folder / BILLING)
    pq.write_table(table.set_column(3, "date", table["date"].cast(pa.string())), folder / BILLING)
    return []


def with_kind_in_folder_names(folder):
    table = pq.read_table(folder / BILLING)
    (folder / BILLING).unlink()
    pq.write_to_dataset(table, folder / BILLING, partition_cols=["kind"])
    return []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (as_csv, ["billing_events.csv", "does not read csv", "Parquet"]),
        (with_text_dates, [BILLING, "date is of type string", "a date or a timestamp"]),
        (with_kind_in_folder_names, [BILLING, "columns in folder names"]),
        (lambda _: ["--output-kind=orc"], ["does not write orc", "Write Parquet"]),
    ],
)
def test_what_could_differ_is_refused_before_any_work(spark, tmp_path, change, words):
    inputs = Tables().add("a").write(tmp_path / "in")
    outcome = run_etl(inputs, tmp_path / "out", *change(inputs))
    assert outcome.status == 1
    assert all(word in outcome.text for word in [*words, "--engine spark"]), outcome.text
    assert "checking" not in outcome.text
    assert not list(tmp_path.glob("out/*"))


def test_a_sail_server_that_is_not_ours_is_known_for_what_it_is(spark):
    other = type(spark)(f"sc://{spark.client._builder.endpoint}")
    with pytest.raises(ChurnError, match="Sail does not read json"):
        Session(other).require_input("logins", "json")


def test_another_release_is_refused(spark):
    with pytest.raises(ChurnError, match=r"Sail 0\.1\.0 is not known to give Spark's results"):
        Sail(spark, "0.1.0")
