"""What makes the job fast, guarded by the shape of its plans and not by a clock."""

import re
from contextlib import closing
from datetime import date

import pytest
from pyarrow import csv

from churn_etl.config.options import Options
from churn_etl.engine.progress import Progress
from churn_etl.engine.session import Session
from churn_etl.features.rows import training_set
from churn_etl.months import add_months
from churn_etl.preparation import configure, prepare
from tests.support.runs import run_etl
from tests.support.tables import Tables

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return (
        Tables()
        .add("A", PhoneService="Yes", InternetService="DSL")
        .write(tmp_path_factory.mktemp("plans"))
    )


@pytest.fixture
def main_pass(spark, folder):
    session, works = Session(spark), []

    def run(*groups, lends_frames=True):
        options = Options(input_prefix=str(folder), outputs=groups)
        progress = Progress(session, quiet=True)
        configured = configure(session, options)
        works.append(prepare(session, progress, *configured, lends_frames=lends_frames))
        return works[-1].data

    yield run
    for work in works:
        work.close()
    session.restore()


def training_shape(data, months):
    cutoffs = [add_months(date(2025, 12, 1), -back) for back in range(months)]
    return shape(training_set(data.ledger, cutoffs, horizon=3, lead=0, current_attributes=False))


def shape(frame):
    lines = frame._jdf.queryExecution().executedPlan().toString().splitlines()
    # A cache's plan is shown under each of its readers, and runs once.
    plan = "\n".join({line.lstrip(" :+-") for line in lines})
    operators = ("FileScan", "Exchange", "Join", "Sort ", "SortAggregate", "Python", "Expand")
    return {name: count for name in operators if (count := len(re.findall(name, plan)))}


@pytest.mark.parametrize("group", ["wide", "features"])
def test_the_main_pass_scans_each_of_the_five_tables_once_and_sorts_nothing(main_pass, group):
    operators = shape(main_pass(group).everyone)
    assert operators["FileScan"] == 5
    assert not operators.keys() & {"Sort ", "SortAggregate", "Python"}


def test_more_cutoffs_add_no_operator(main_pass):
    data = main_pass("features")
    assert training_shape(data, 2) == training_shape(data, 24)
    assert "Python" not in training_shape(data, 24)


def test_a_checkpoint_leaves_the_main_pass_out_of_later_plans(main_pass):
    data = main_pass("features", lends_frames=False)
    assert shape(data.customers) == {}


def test_one_shuffle_leads_from_billing_events_to_the_changes_of_bills(main_pass):
    plan = main_pass("features").ledger.bills.changes._jdf.queryExecution().executedPlan()
    assert plan.toString().count("Exchange") == 1
    assert "Sort " not in plan.toString().rpartition("Exchange")[2]


@pytest.mark.parametrize(
    ("kind", "lends_frames", "is_kept"),
    [("parquet", False, False), ("parquet", True, True), ("csv", False, True)],
)
def test_charges_are_kept_only_if_they_are_text_or_a_caller_holds_them(
    spark, tmp_path, kind, lends_frames, is_kept
):
    session, tables = Session(spark), Tables().add("A")
    tables.write(tmp_path)
    for name in tables.rows:
        csv.write_csv(tables.arrow(name), tmp_path / f"{name}.csv")
    configured = configure(session, Options(input_prefix=str(tmp_path), input_kind=kind))
    work = prepare(session, Progress(session, quiet=True), *configured, lends_frames=lends_frames)
    with closing(work):
        plan = work.data.ledger.bills.charges._jdf.queryExecution().executedPlan().toString()
    session.restore()
    assert ("InMemoryTableScan" in plan) == is_kept


def test_a_whole_run_keeps_nothing(spark, folder, tmp_path):
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    assert run_etl(folder, tmp_path, "--cutoffs=2025-01:2025-12").status == 0
    assert set(held()) <= before
