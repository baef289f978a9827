import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import date

import pytest

from churn_etl.report import render
from tests.reference.account import CREATION, TERMINATION, Event
from tests.reference.timelines import WORKED_EXAMPLE, random_customers
from tests.report.samples import (
    AS_OF,
    NOTHING,
    long_label,
    retention_at_the_limits,
    retention_of,
    run_facts,
)
from tests.support.processes import ROOT

SECTIONS = ["overview", "churn", "revenue", "cohorts", "survival", "segments", "quality", "run"]
CAUTIONS = {
    "synthetic": "Synthetic data",
    "dates_made_up": "The dates are made up",
    "late_charges": "These dates cannot be trusted",
    "customers_left_out": "1 customer omitted",
}


def assert_whole(html):
    assert re.findall(r'<section id="(\w+)"', html) == SECTIONS
    assert not re.search(r"\b(nan|inf|None(?!:))\b", html)


@pytest.mark.parametrize("table", ["months", "cohorts", "survival", "segments"])
def test_any_table_may_be_empty(retention, table):
    assert_whole(render(replace(retention, **{table: []}), run_facts()))


@pytest.mark.parametrize(
    "events",
    [
        [],
        [Event(CREATION, AS_OF)],
        [Event(CREATION, AS_OF), Event(TERMINATION, AS_OF)],
        [Event(TERMINATION, date(2020, 1, 1))],
    ],
    ids=["nobody", "joined today", "joined and left today", "never started"],
)
def test_the_least_that_can_happen(events):
    assert_whole(render(retention_of([replace(WORKED_EXAMPLE, events=events)]), run_facts()))


def test_each_odd_timeline_makes_a_page_of_its_own():
    for customer in random_customers(20, seed=2):
        assert_whole(render(retention_of([customer]), run_facts()))


@pytest.mark.parametrize("fact", [None, *CAUTIONS])
def test_a_caution_appears_when_its_fact_holds_and_only_then(fact):
    html = render(NOTHING, run_facts(**({fact: True} if fact else {})))
    assert {name for name, words in CAUTIONS.items() if words in html} == {fact} - {None}


def test_a_simulation_is_not_also_said_to_come_from_an_undated_file():
    html = render(NOTHING, run_facts(synthetic=True, dates_made_up=True))
    assert [name for name, words in CAUTIONS.items() if words in html] == ["synthetic"]


def test_a_path_that_is_not_unicode_can_still_be_written():
    html = render(NOTHING, run_facts(input_paths={"billing_events": "caf\udce9"}))
    assert "caf\N{REPLACEMENT CHARACTER}".encode() in html.encode()


@pytest.mark.slow
def test_the_page_stays_under_2_mb_at_the_limits_and_says_what_it_omits():
    text = long_label(0) * 100
    run = run_facts(warnings=[text] * 1000, rejects=[("billing_events", text, 1)] * 1000)
    html = render(retention_at_the_limits(), run)
    assert len(html.encode()) < 2_000_000
    for omission in (
        "The last 240 months",
        "latest 24 of 1,800 cohorts",
        "5 largest of 10,000 contracts",
        "12 largest of 10,000",
        "And 950 more",
    ):
        assert omission in html


@pytest.mark.slow
def test_the_page_is_made_from_a_zip_by_the_standard_library_alone(tmp_path):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        # Empty, since the package's own imports pyspark.
        archive.writestr("churn_etl/__init__.py", "")
        for file in (ROOT / "churn_etl").glob("re[pt]*/*.py"):
            archive.write(file, file.relative_to(ROOT))
    program = """
import datetime, sys
sys.path.insert(0, "code.zip")
from churn_etl import report as page
from churn_etl.retention import records
nothing = records.Retention(datetime.date(2025, 12, 31), [], [], [], [])
facts = records.RunFacts("1", 0, 0, {}, {}, {}, {}, [], [], False, False, False)
sys.stdout.buffer.write(page.render(nothing, facts).encode())
"""
    command = [sys.executable, "-I", "-S", "-c", program]
    assert_whole(subprocess.check_output(command, cwd=tmp_path, encoding="utf-8"))
