"""Both programs on each other Spark, against those of the locked Spark 3.5."""

import json
import re

import duckdb
import pytest

from benchmarks.compare import differences
from deploy.local import AS_OF, Job, etl_flags
from deploy.locations import ETL, GENERATOR, ROOT
from tests.platforms.support.releases import PYTHON_FOR_SPARK, python_of
from tests.platforms.support.runs import COMPILED, POPULATION, assert_same_results, saas_jobs

# The job stores a query with a window through Spark's internals, which any release may change.
PRICE_CHANGES = """account,since,price
Alder,2025-09-01,100
Alder,2025-11-01,150
Birch,2025-10-01,40
"""
WITH_A_WINDOW = """
[tables.changes]
path = "changes.csv"

[subscriptions]
sql = "SELECT *, lead(since) OVER (PARTITION BY account ORDER BY since) AS until FROM changes"
customer = "account"
start = "since"
end = "until"
amount = "price"
"""


@pytest.fixture(scope="module", params=PYTHON_FOR_SPARK)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def runs(version, installation, reference, tmp_path_factory):
    """The folder of one JVM's runs on that Spark."""
    folder = tmp_path_factory.mktemp("runs")
    tables = f"{folder}/csv/"
    from_csv = ["--input-kind=csv", "--input-prefix", tables, "--outputs=wide"]
    (folder / "changes.csv").write_text(PRICE_CHANGES)
    (folder / "window.toml").write_text(WITH_A_WINDOW)
    window = ["--config", folder / "window.toml", f"--as-of={AS_OF}", "--outputs=retention"]
    jobs = [
        Job("parquet", ETL, etl_flags(reference.input, folder / "output")),
        Job("to-csv", GENERATOR, [*POPULATION, "--output-kind=csv", "--output-prefix", tables]),
        Job("from-csv", ETL, [*from_csv, "--output-prefix", folder / "csv-output"]),
        *saas_jobs(folder),
        Job("window", ETL, [*window, "--output-prefix", folder / "window-output"]),
    ]
    installation.with_spark_of(python_of(version)).run_batch(jobs, folder, COMPILED)
    return folder


@pytest.mark.platform
def test_five_tables_give_the_reference_results(runs, reference, version):
    versions = json.loads((runs / "output" / "manifest.json").read_text())["versions"]

    assert versions["spark"] == version
    assert versions["python"].startswith(f"{PYTHON_FOR_SPARK[version]}.")
    assert_same_results(reference.output, runs / "output")


@pytest.mark.platform
def test_generated_csv_gives_the_reference_wide_table(runs, reference):
    assert differences(reference.output, runs / "csv-output", ["churn_utils.etl"]) == []


@pytest.mark.platform
def test_a_churn_toml_gives_the_reference_results(runs, saas_reference):
    assert_same_results(saas_reference, runs / "saas-output")


@pytest.mark.platform
def test_a_query_with_a_window_gives_its_mrr(runs):
    bridge = duckdb.read_parquet(f"{runs}/window-output/monthly_mrr.parquet/*.parquet")

    assert bridge.order("month").select("mrr_closing").fetchall() == [
        (100,),
        (140,),
        (190,),
        (190,),
    ]


def test_the_matrix_has_both_ends_of_the_range_that_pip_takes():
    project = (ROOT / "pyproject.toml").read_text()
    oldest, *_, newest = sorted(tuple(map(int, name.split(".")[:2])) for name in PYTHON_FOR_SPARK)

    bounds = re.search(r'"pyspark>=(\d+)\.(\d+)[.\d]*,<(\d+)\.(\d+)"', project)

    assert tuple(map(int, bounds.groups())) == (*oldest, newest[0], newest[1] + 1)
