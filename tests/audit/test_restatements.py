"""Whole runs at one prefix, between which rows are corrected and months are closed."""

import random
import shutil
import zipfile
from datetime import date, timedelta
from decimal import Decimal

import pytest
from openpyxl import load_workbook

import churn_etl
from churn_etl import report
from churn_etl.audit.arrow_tables import ArrowStorage
from churn_etl.audit.published_results import Results
from churn_etl.metrics.audit_records import BRIDGE_AMOUNTS
from tests.audit.books import Sold, closing_mrr, command, last_day, month, run
from tests.ingest.files import write
from tests.ingest.runs import run_config
from tests.released.record import AS_OF, FIXTURES
from tests.support.runs import snapshot

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark")]

# In a CSV result, the first two get an apostrophe, and the next two could be read as one number.
CUSTOMERS = ["=1+1", "-a", "007", "7", 'a "b", c', *"defghij"]
RESTATED = ("customerID", "month", "mrr_was", "mrr_now", "closed")


def published(folder, name, columns):
    storage = ArrowStorage()
    table = Results.read(storage, str(folder / "results")).table(name)
    return storage.read_rows(table, columns)


def random_row(draw, months):
    start = month(1) + timedelta(draw.randrange(-30, 30 * months))
    end = start + timedelta(draw.randrange(1, 200)) if draw.random() < 0.5 else None
    return Sold(draw.choice(CUSTOMERS), start, end, Decimal(draw.randrange(-2000, 20000)) / 100)


def edit(draw, rows, months):
    """Adds, removes, reprices or reassigns a few rows of any date. The first row stays."""
    for _ in range(draw.randrange(4)):
        row, kind = draw.choice(rows[1:]), draw.randrange(4)
        if kind == 0:
            rows.append(random_row(draw, months))
        elif kind == 1:
            rows.remove(row)
        elif kind == 2:
            row.amount += Decimal("0.01")
        else:
            row.customer = draw.choice(CUSTOMERS)


@pytest.mark.parametrize("seed", [1])
def test_closed_months_never_move_and_every_change_is_listed(tmp_path, seed):
    draw = random.Random(seed)
    rows = [Sold("first", month(1), None, Decimal(10)), *(random_row(draw, 8) for _ in range(30))]
    # By month: each customer's MRR as closed and as last published, and the bridge as closed.
    closed, previous, bridges, seen = {}, {}, {}, set()
    for night, whole in enumerate([3, 4, 4, 5, 7, 8]):
        kind = ("parquet", "csv", "json")[(night + seed) % 3]
        as_of = last_day(month(whole)) + timedelta(draw.choice([0, 9]))
        kept = snapshot(tmp_path / "results/closed")
        flags = ("--accept=all", f"--output-kind={kind}", "--output-mode=overwrite")
        outcome = run(tmp_path, rows, as_of, *flags)
        assert outcome.status == 0, outcome.text
        assert snapshot(tmp_path / "results/closed") == kept

        today = {month(n): closing_mrr(rows, month(n)) for n in range(-1, whole + 1)}
        expected = {
            (who, first, was.get(who, 0), today[first].get(who, 0), first in closed)
            for first, was in (previous | closed).items()
            for who in was.keys() | today[first].keys()
            if was.get(who) != today[first].get(who)
        }
        listed = [tuple(vars(r).values()) for r in published(tmp_path, "restatements", RESTATED)]
        assert sorted(listed) == sorted(expected)
        assert ("Restated:" in outcome.text) == bool(expected)
        seen |= {is_closed for *_, is_closed in expected}

        columns = ("month", "closed", "mrr_adjustment", *BRIDGE_AMOUNTS)
        reported = sorted(published(tmp_path, "reported_mrr", columns), key=lambda row: row.month)
        assert bool(reported) == bool(night)
        opening = 0
        for row in reported:
            gains = row.mrr_adjustment + row.mrr_new + row.mrr_reactivation + row.mrr_expansion
            assert row.mrr_opening == opening
            assert opening + gains - row.mrr_contraction - row.mrr_churn == row.mrr_closing
            assert row.mrr_closing == sum((today | closed)[row.month].values())
            assert row.closed == (row.month in closed)
            assert not row.closed or bridges.setdefault(row.month, row) == row
            opening = row.mrr_closing

        if night == 3:
            assert command("close", tmp_path / "results", "2025-03", "--reopen")[0] == 0
            closed, bridges = (
                {m: v for m, v in d.items() if m < month(3)} for d in (closed, bridges)
            )
        elif night != 1:
            last = month(whole - (night == 0))
            assert command("close", tmp_path / "results", f"{last:%Y-%m}")[0] == 0
            closed = {first: mrr for first, mrr in today.items() if first <= last} | closed
        previous = today
        edit(draw, rows, whole)
    assert True in seen


def steady():
    return [Sold(f"c{n}", month(1), None, Decimal(100)) for n in range(10)]


def test_odd_ids_in_csv_results_are_not_restated(tmp_path):
    ids = ["'+15550100", "+15550100", "a", "a\t", "a\xa0"]
    rows = [(id, "2025-01-01", 10 + at) for at, id in enumerate(ids)]
    config = write(tmp_path, subscriptions=[("account", "start", "price"), *rows])
    flags = ("--as-of=2025-02-28", "--outputs=retention,movements", "--output-kind=csv")
    run_config(config, tmp_path / "results", *flags)
    assert command("close", tmp_path / "results", "2025-01")[0] == 0
    outcome = run_config(config, tmp_path / "results", *flags)
    assert outcome.status == 0 and "could not be read" not in outcome.text
    assert published(tmp_path, "restatements", RESTATED) == []


def test_a_correction_is_named_first_and_the_api_agrees(spark, tmp_path):
    rows, results = steady(), tmp_path / "results"
    run(tmp_path, rows, "2025-11-30")
    command("close", results, "2025-11")
    for row in rows[:6]:
        row.amount = Decimal("10.10")
    rows.append(Sold("late", month(12), None, Decimal(50)))
    sentence = "November 2025 was reported as 1,000 and is now 460.60; 6 customers changed."

    stopped = run(tmp_path, rows, "2025-12-31")
    assert stopped.status == 1
    assert sentence in stopped.text and "'c0' (-89.90)" in stopped.text
    data = churn_etl.load(spark, config=tmp_path / "churn.toml", as_of="2025-12-31")
    assert data.restatements(results).where("closed").count() == 6 * 11
    assert data.reported_mrr(results).collect()[-1].mrr_adjustment == Decimal("-539.40")
    data.release()

    text = run(tmp_path, rows, "2025-12-31", "--accept=restated").text
    assert text.index(f"Restated: {sentence}") < text.index("MRR is")
    assert "Against the reported figure, MRR fell by 489.40 in December 2025" in text
    page = (results / "report.html").read_text()
    assert page.index(sentence) < page.index('id="overview"')
    book = load_workbook(results / "report.xlsx")
    assert sentence in book["Summary"]["C5"].value
    assert [c.value for c in book["Restatements"][5][1:]] == ["c0", "Yes", 100, 10.1, -89.9]
    assert [c.value for c in book["Movements"][5][1:]] == ["late", "new", 0, 50, 50]
    assert [c.value for c in book["Reported MRR"][16][1:4]] == ["No", 1000, -539.4]
    assert (
        "was reported as 100.00, and is now 10.10"
        in command("explain", results, "--customer=c0")[1]
    )
    assert "6 customer(s) has changed" in command("explain", results, "--month=2025-11")[1]


def test_a_close_during_a_run_keeps_the_figures_that_were_published(tmp_path, monkeypatch):
    rows, write_workbook, closes = steady(), report.workbook, []
    run(tmp_path, rows, "2025-03-31")
    rows[0].amount += 1

    def close_first(*results):
        if not closes:
            closes.append(command("close", tmp_path / "results", "2025-03"))
        return write_workbook(*results)

    monkeypatch.setattr(report, "workbook", close_first)
    outcome = run(tmp_path, rows, "2025-04-30")
    assert (outcome.status, closes[0][0]) == (0, 0)
    reported = [(r["closed"], r["mrr_closing"]) for r in outcome.table("reported_mrr")]
    assert reported == [(True, 1000)] * 3 + [(False, 1001)]
    assert [row["closed"] for row in outcome.table("restatements")] == [True] * 3


def test_a_previous_table_that_has_lost_a_file_is_compared_by_its_totals(tmp_path):
    rows = steady()
    run(tmp_path, rows, "2025-03-31")
    next((tmp_path / "results/mrr_movements.parquet").glob("*.parquet")).unlink()
    rows[0].amount += 1
    outcome = run(tmp_path, rows, "2025-03-31")
    assert outcome.status == 0 and outcome.table("restatements") == []
    assert "March 2025 was 1,000 in the previous run and is now 1,001; only its" in outcome.text
    assert "Warning: The previous run's mrr_movements could not be read" in outcome.text


def test_the_results_of_an_earlier_release_can_be_closed_and_compared_with(tmp_path):
    with zipfile.ZipFile(FIXTURES / "ec40e3c.zip") as archive:
        archive.extractall(tmp_path)
    status, said = command("close", tmp_path / "results", "2025-10")
    assert status == 0 and "Only the totals are recorded" in said
    with (tmp_path / "exports/subscriptions.csv").open("r+") as file:
        plan = file.read().splitlines()[1].rpartition(",")[2]
        file.write(f"forgotten,{date(2025, 10, 5)},,7,1,{plan}\n")
    before = shutil.copytree(tmp_path / "results", tmp_path / "before")
    outcome = run_config(tmp_path / "exports/churn.toml", tmp_path / "results", AS_OF)
    assert outcome.status == 0, outcome.text
    was = {r["month"]: r["mrr_closing"] for r in type(outcome)(0, "", before).table("monthly_mrr")}
    assert f"October 2025 was reported as {was[month(10)]:,.0f}" in outcome.text
    assert f"December 2025 was {was[month(12)]:,.0f}" in outcome.text
    assert {r["month"]: r["mrr_adjustment"] for r in outcome.table("reported_mrr")}[month(11)] == 7
