"""`close`, on results that are written here without an engine."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import count

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from churn_etl.audit import close_months
from churn_etl.audit.arrow_tables import ArrowStorage
from churn_etl.audit.closed_records import read_closed
from churn_etl.metrics.audit_records import BRIDGE_AMOUNTS
from churn_etl.publishing import staging
from tests.audit.books import command, month
from tests.publishing.publisher import Killed, dying
from tests.support.runs import snapshot


def publish(folder, kind="parquet"):
    """One customer joins in each of three months, at 100."""
    zero, price = Decimal("0.00"), Decimal("100.00")
    tables = {
        "monthly_mrr": [
            {"month": month(n), **dict.fromkeys(BRIDGE_AMOUNTS, zero), "mrr_new": price}
            | {"mrr_opening": (n - 1) * price, "mrr_closing": n * price}
            for n in (1, 2, 3)
        ],
        "mrr_movements": [
            {"customerID": f"c{n}", "month": month(n), "movement": "new"}
            | {"mrr_opening": zero, "mrr_closing": price}
            for n in (1, 2, 3)
        ],
    }
    outputs = []
    for name, rows in tables.items():
        (table := folder / f"{name}.{kind}").mkdir(parents=True)
        write = pyarrow.orc.write_table if kind == "orc" else pq.write_table
        write(pa.Table.from_pylist(rows), table / "part-0")
        outputs.append({"path": table.name, "fingerprints": None})
        if kind == "delta":
            # A file of an earlier version stays in the folder.
            shutil.copy(table / "part-0", table / "part-1")
            (table / "_delta_log").mkdir()
            actions = [{"remove": {"path": "part-1"}}, {"add": {"path": "part-0"}}]
            (table / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
            outputs[-1]["version"] = 1
    manifest = {"format_version": 1, "run_id": "1", "options": {"as_of": "2025-04-10"}}
    (folder / "manifest.json").write_text(json.dumps({**manifest, "outputs": outputs}))
    return folder


def what_is_closed(folder):
    closed = read_closed(ArrowStorage(), str(folder))
    changes = pq.read_table(closed.changes_path[len("file:") :]) if closed.changes_path else None
    customers = sorted(changes["customerID"].to_pylist()) if changes else []
    return [row.mrr_closing for row in closed.months], customers


@pytest.mark.parametrize("kind", ["parquet", "orc", "delta"])
def test_a_close_records_the_month_and_those_before_it(tmp_path, kind):
    status, said = command("close", publish(tmp_path, kind), "2025-02")
    assert status == 0 and "Closed 2025-02 and the 1 month(s) before it" in said
    assert what_is_closed(tmp_path) == ([100, 200], ["c1", "c2"])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("2025-04", 1, "not a whole month in these results, which are as of 2025-04-10"),
        ("2025-01", 1, "closed already"),
        ("2025-03 --reopen", 1, "is not closed"),
        ("2025-13", 2, "not a month such as"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, arguments, status, message):
    command("close", publish(tmp_path), "2025-02")
    before = snapshot(tmp_path)
    outcome = command("close", tmp_path, *arguments.split())
    assert outcome[0] == status and message in outcome[1]
    assert snapshot(tmp_path) == before


def test_nothing_is_closed_while_a_run_is_replacing_the_results(tmp_path):
    (publish(tmp_path) / "manifest.json").rename(tmp_path / "manifest.json.withdrawn")
    assert "A run is publishing" in command("close", tmp_path, "2025-02")[1]
    assert "There are no results" in command("close", tmp_path / "typo", "2025-02")[1]
    assert not (tmp_path / "closed").exists() and not (tmp_path / "typo").exists()


def test_reopening_keeps_the_earlier_records(tmp_path):
    command("close", publish(tmp_path), "2025-03")
    before = snapshot(tmp_path / "closed")
    assert command("close", tmp_path, "2025-02", "--reopen")[0] == 0
    assert what_is_closed(tmp_path)[0] == [100]
    command("close", tmp_path, "2025-02")
    assert what_is_closed(tmp_path) == ([100, 200], ["c1", "c2"])
    assert before.items() <= snapshot(tmp_path / "closed").items()


def test_a_kill_at_any_step_leaves_the_old_record_or_the_new(tmp_path, monkeypatch):
    # The killed command's process is this one, so its lease lapses only by its silence.
    monkeypatch.setattr(staging, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(staging.random, "uniform", lambda *_: 0)
    command("close", publish(tmp_path / "start"), "2025-01")
    old, new, outcomes = ([100], ["c1"]), ([100, 200, 300], ["c1", "c2", "c3"]), []
    for steps in count(1):
        folder, storage = shutil.copytree(tmp_path / "start", tmp_path / str(steps)), ArrowStorage()
        try:
            with dying(storage, steps):
                close_months.close(storage, str(folder), month(3))
            break
        except Killed:
            outcomes.append(what_is_closed(folder))
        assert outcomes[-1] in (old, new)
        assert command("close", folder, "2025-03")[0] == (outcomes[-1] == new)
        assert what_is_closed(folder) == new
    assert old in outcomes and new in outcomes


def test_of_two_closes_at_once_only_one_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(staging.random, "uniform", lambda *_: staging.random.random() / 20)
    publish(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        tries = [
            pool.submit(close_months.close, ArrowStorage(), str(tmp_path), month(2)) for _ in "ab"
        ]
    assert sorted("closed already" in str(each.exception()) for each in tries) == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"months": [', "", "cut short or damaged"),
        ('"mrr_closing": "200.00"', '"mrr_closing": "250.00"', "cut short or damaged"),
        ('"mrr_opening": "100.00"', '"mrr_opening": "150.00"', "cut short or damaged"),
        ('"month": "2025-01"', '"month": "2024-12"', "cut short or damaged"),
        ('"format_version": 1', '"format_version": 2', "A later release"),
        ("0001-changes", "0009-changes", "is missing"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_not_taken_for_none(tmp_path, old, new, message):
    command("close", publish(tmp_path), "2025-02")
    record = tmp_path / "closed/0001.json"
    record.write_text(record.read_text().replace(old, new))
    status, said = command("close", tmp_path, "2025-03")
    assert status == 1 and message in said


def test_what_is_closed_is_as_private_as_the_results(tmp_path):
    publish(tmp_path)
    for name in ("manifest.json", "mrr_movements.parquet/part-0"):
        (tmp_path / name).chmod(0o600)
    command("close", tmp_path, "2025-02")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "closed").iterdir()} == {0o600}
