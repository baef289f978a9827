"""What makes the job fast, guarded by the shape of its plans and not by a clock."""

import re

import pytest

from churn_etl.engine.session import Session
from churn_etl.engine.storage import Storage
from churn_etl.features.rows import training_set
from churn_etl.months import month_of
from churn_etl.sources.spelling import Spelling
from churn_etl.telco.dataset import Dataset
from churn_etl.telco.tables import find_inputs, read_inputs
from tests.support.runs import run_etl
from tests.support.tables import NOW, Tables, read_rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return (
        Tables()
        .add("A", PhoneService="Yes", InternetService="DSL")
        .write(tmp_path_factory.mktemp("plans"))
    )


@pytest.fixture
def sources(spark, folder):
    storage = Storage(spark)
    paths = find_inputs(storage, str(folder), "parquet")
    session = Session(spark)
    yield read_inputs(session, storage, paths, "parquet", Spelling())
    session.restore()


def shape(frame):
    plan = frame._jdf.queryExecution().executedPlan().toString()
    operators = ("FileScan", "Exchange", "Join", "Sort ", "SortAggregate", "Python", "Expand")
    return {name: count for name in operators if (count := len(re.findall(name, plan)))}


def test_the_main_pass_scans_each_input_once_and_sorts_nothing(sources):
    data = Dataset(sources, None)
    assert shape(data.everyone) == {"FileScan": 5, "Exchange": 3, "Join": 1}
    data.release()


def test_more_cutoffs_add_no_operator(sources):
    data, last = Dataset(sources, NOW.date()), month_of(NOW)
    assert shape(data.everyone) == {"FileScan": 5, "Exchange": 2, "Join": 1, "Sort ": 1}
    one, many = (
        shape(training_set(data.history, cutoffs, horizon=3, lead=0, current_attributes=False))
        for cutoffs in ([last - 1, last], range(last - 24, last))
    )
    assert one == many
    assert "Python" not in many
    data.release()


def test_a_checkpoint_leaves_the_main_pass_out_of_later_plans(sources):
    data = Dataset(sources, NOW.date(), checkpoints=True)
    rows = training_set(data.history, [month_of(NOW)], horizon=3, lead=0, current_attributes=False)
    assert shape(data.customers) == {}
    # The cached timeline's scan, shuffle and sort; then the customers' shuffle for the join.
    assert shape(rows) == {"FileScan": 1, "Exchange": 2, "Join": 1, "Sort ": 1}
    data.release()


def test_a_whole_run_is_a_fixed_number_of_jobs_and_keeps_nothing(
    spark, folder, tmp_path, monkeypatch
):
    scheduler = spark.sparkContext._jsc.sc().dagScheduler()
    held = spark.sparkContext._jsc.getPersistentRDDs

    def jobs_and_tables(name):
        jobs_before, held_before = scheduler.numTotalJobs(), set(held())
        assert run_etl(folder, tmp_path / name, "--cutoffs=2025-01:2025-12").status == 0
        assert set(held()) <= held_before
        paths = (tmp_path / name).glob("*.parquet")
        tables = {path.name: sorted(map(str, read_rows(path))) for path in paths}
        return scheduler.numTotalJobs() - jobs_before, tables

    checkpointed_jobs, checkpointed = jobs_and_tables("checkpointed")
    monkeypatch.setattr("churn_etl.pipeline.suits_checkpoints", lambda *_: False)
    jobs, cached = jobs_and_tables("cached")
    # The as-of date, the checks, the census, three movements, and a write for each table.
    assert (jobs, len(cached)) == (6 + 17, 17)
    # The cubes' cells take one of their own.
    assert checkpointed_jobs == jobs + 1
    assert checkpointed == cached
