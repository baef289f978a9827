"""Which days a row pays for: grace and notices, trials, and rows that cover no day."""

import re

import pytest

from tests.ingest.files import write
from tests.ingest.runs import run_config

pytestmark = pytest.mark.usefixtures("spark")


def run(folder, rows, keys, top="", outputs="wide"):
    config = write(folder, top, {"subscriptions": keys}, subscriptions=rows)
    outcome = run_config(config, folder / "out", f"--outputs={outputs}", "--as-of=2025-03-31")
    assert outcome.status == 0, outcome.text
    return outcome


def by_customer(outcome, column="mrr"):
    return {row["customerID"]: row[column] for row in outcome.table("customers")}


def test_a_row_with_a_notice_gets_no_grace_and_the_page_states_the_mrr_in_grace(tmp_path):
    rows = """account,start,end,price,cancelled,why
stays,2025-01-01,,1,,
cancelled,2025-01-01,2025-03-05,5000,2025-02-01,Price
cancelled in grace,2025-01-01,2025-03-05,300,2025-03-09,Bugs
late,2025-01-01,2025-03-05,700,,
renews in April,2025-01-01,2025-03-20,20,,
renews in April,2025-04-02,,20,,
renewed,2025-01-01,2025-03-05,50,,
renewed,2025-03-09,,50,,
late with an add-on,2025-01-01,2025-03-05,4000,2025-02-01,
late with an add-on,2025-01-01,2025-03-05,9,,"""
    keys = 'notice = "cancelled"\nreason = "why"\noverlapping = "add"'
    outcome = run(tmp_path, rows, keys, "grace_days = 30", "wide,retention")
    assert by_customer(outcome) == {
        "stays": 1,
        "cancelled": 0,
        "cancelled in grace": 0,
        "late": 700,
        "renews in April": 20,
        "renewed": 50,
        "late with an add-on": 9,
    }
    assert {r["reason"]: r["mrr"] for r in outcome.table("churn_reasons")} == {
        "Price": 5000,
        "Bugs": 300,
    }
    for text in (outcome.text, (outcome.folder / "report.html").read_text()):
        assert re.search(r"729(\.00)? has expired but is within grace_days: 3 customers", text)


def test_a_trial_that_ends_in_a_days_last_second_covers_that_day(tmp_path):
    rows = """account,start,end,price,free
unpaid,2025-03-01 00:00:00,2025-03-14 23:59:59,30,2025-03-14 23:59:59
unpaid by date,2025-03-01 00:00:00,2025-03-14 23:59:59,30,2025-03-14 00:00:00
converts,2025-03-01 00:00:00,,30,2025-03-14 23:59:59
converts at noon,2025-03-01 00:00:00,,30,2025-03-14 12:00:00
converts in April,2025-03-18 00:00:00,,30,2025-03-31 23:59:59"""
    starts = by_customer(run(tmp_path, rows, 'trial_end = "free"'), "start")
    assert {name: day.day for name, day in starts.items()} == {
        "converts": 15,
        "converts at noon": 14,
    }


def test_a_trial_that_ends_with_an_inclusive_end_has_no_paid_day(tmp_path):
    rows = """account,start,end,price,free
unpaid,2025-03-01,2025-03-14,30,2025-03-14
for one day,2025-03-01,2025-03-01,30,2025-03-01
paid,2025-03-01,2025-04-13,30,2025-03-14"""
    outcome = run(tmp_path, rows, 'trial_end = "free"\nend_inclusive = true')
    assert by_customer(outcome) == {"paid": 30}


def test_a_discount_is_no_trial_unless_it_makes_a_row_free(tmp_path):
    rows = """account,start,end,price,free
discounted early,2024-12-20,,-10,
discounted early,2025-01-01,,100,
gave up,2025-01-01,2025-01-15,100,2025-01-15
gave up,2025-01-01,2026-01-01,-10,
free for now,2025-02-01,,100,
free for now,2025-02-01,2025-05-01,-100,
trying,2025-03-20,,100,2025-04-04
trying,2025-03-20,,-10,"""
    outcome = run(tmp_path, rows, 'trial_end = "free"\noverlapping = "add"', outputs="retention")
    months = outcome.table("trial_conversion")
    found = {r["month"].month: (r["trials"], r["converted"], r["undecided"]) for r in months}
    assert found == {1: (1, 0, 0), 2: (1, 0, 1), 3: (1, 0, 1)}


def test_a_row_that_covers_no_day_replaces_nothing(tmp_path):
    rows = """account,start,end,price
later,2025-01-01,,30
later,2025-03-05,2025-03-05,60
same start,2025-01-01,,40
same start,2025-01-01,2025-01-01,60
upgrade,2025-01-01,,10
upgrade,2025-02-01,2025-02-01,99
upgrade,2025-03-01,,20"""
    outcome = run(tmp_path, rows, 'overlapping = "replace"', outputs="wide,retention")
    assert by_customer(outcome) == {"later": 30, "same start": 40, "upgrade": 20}
    assert [month["mrr_closing"] for month in outcome.table("monthly_mrr")] == [80, 80, 90]
