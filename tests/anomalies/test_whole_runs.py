"""Wrong deliveries, end to end. Several share a run, and each must be named by itself."""

import contextlib
import io
import re
import shutil
from dataclasses import replace
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl.anomalies import run_checks, sampling
from churn_etl.cli import etl
from tests.anomalies.businesses import Business, day
from tests.support.runs import run_etl, snapshot
from tests.support.tables import Tables

pytestmark = pytest.mark.slow

EXPORT = Business(400, "2024-01-01", churn=0.045, prices=(5000,), refund_rate=0).simulate()
LEAVERS = [customer for customer, (_, end) in enumerate(EXPORT.lives) if end]


def five_tables(folder, export, *, open_until=None, stray_now=None):
    events = [[("AccountCreation", None, date.fromordinal(start))] for start, _ in export.lives]
    for customer, (_, end) in enumerate(export.lives):
        if ended := date.fromordinal(end) if end else open_until:
            events[customer].append(("AccountTermination", None, ended))
    for customer, number, cents in export.rows:
        events[customer].append(("Charge", Decimal(cents) / 100, date.fromordinal(number)))
    tables = Tables()
    for customer, own in enumerate(events):
        tables.add(
            f"C{customer}", own, **({"now": stray_now} if stray_now and not customer else {})
        )
    return tables.write(folder)


def check(*flags):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = etl.check([*map(str, flags)])
    return status, printed.getvalue()


def count(export, first, last):
    return sum(day(first) <= number <= day(last) for _, number, _ in export.rows)


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    """A sound delivery, one that is there twice, and one with five faults, at one place."""
    folder = tmp_path_factory.mktemp("nights")
    results = folder / "results"
    sound = run_etl(five_tables(folder / "in", EXPORT), results, "--outputs=retention", "--strict")
    assert sound.status == 0, sound.text
    found = {"sound": sound.json()["checks"]["suspect"], "published": snapshot(results)}

    # Exactly 111 have left, and 10 of them are billed late.
    by_end = sorted(LEAVERS, key=lambda customer: EXPORT.lives[customer][1])
    lives = [(s, e if c in by_end[:111] else None) for c, (s, e) in enumerate(EXPORT.lives)]
    late = [(customer, lives[customer][1] + 70, 5000) for customer in by_end[:10]]
    found["twice"] = twice = replace(EXPORT, lives=lives).plus(late).repeated()
    found["inputs"] = inputs = five_tables(folder / "2", twice)
    found["strict"] = run_etl(inputs, results, "--outputs=retention", "--strict")
    found["after strict"] = snapshot(results)

    faulty = (
        EXPORT.without("2025-06-09", "2025-06-15")
        .without("2025-10-11", "2025-12-31")
        .scaled("2025-02-01", "2025-03-31", 100)
    )
    stray = datetime(2052, 12, 31, tzinfo=timezone.utc)
    shutil.rmtree(folder / "in")
    inputs = five_tables(folder / "in", faulty, open_until=date(2099, 12, 31), stray_now=stray)
    # What a run leaves that is killed while it publishes.
    killed = folder / "killed"
    killed.mkdir()
    (killed / "manifest.json.withdrawn").write_bytes((results / "manifest.json").read_bytes())
    found["checked"] = check(f"--input-prefix={inputs}", f"--output-prefix={killed}")
    found["faulty"] = run_etl(inputs, results, "--outputs=retention", "--accept=all")
    assert found["faulty"].status == 0, found["faulty"].text
    return found


def test_a_sound_delivery_passes_strict(nights):
    assert nights["sound"] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gap", "billing_events: 0 charges from 2025-06-09 to 2025-06-15"),
        ("stale", "billing_events: 0 charges from 2025-10-11 to 2025-12-31"),
        ("stale", "customer_meta: the as-of date, 2052-12-31, rests on 1 of 400 rows"),
        (
            "scale",
            f"{count(EXPORT, '2025-02-01', '2025-03-31')} charges from 2025-02-01 to 2025-03-31"
            " is about 5,000.00, against 50.00",
        ),
        ("dates", f"{400 - len(LEAVERS)} of 400 terminations are dated on 2099-12-31"),
        ("restated", "from 2025-02-01 to 2025-03-31, differ from what the previous run published"),
    ],
)
def test_a_fault_stops_the_run_and_once_accepted_stays_on_record(nights, name, words):
    run = nights["faulty"]
    entries = [e for e in run.json()["checks"]["accepted"] if words in e["message"]]
    assert [entry["check"] for entry in entries] == [name]
    assert f"{name}: {entries[0]['message']}" in nights["checked"][1]
    assert words in (run.folder / "report.html").read_text()


def test_check_compares_with_the_manifest_that_a_killed_run_withdrew(nights):
    status, text = nights["checked"]
    assert (status, "differ from what the previous run published" in text) == (1, True), text


def test_no_fault_is_named_twice(nights):
    checks = [entry["check"] for entry in nights["faulty"].json()["checks"]["accepted"]]
    assert [name for name in checks if name != "restated"] == [
        *("gap", "stale", "stale", "scale", "dates")
    ]


def test_strict_stops_an_export_delivered_twice_and_publishes_nothing(nights):
    run, rows = nights["strict"], len(nights["twice"].rows)
    assert run.status == 1
    assert f"billing_events: {rows // 2:,} of the {rows:,} charges" in run.text
    assert nights["after strict"] == nights["published"]


def test_ten_of_111_leavers_billed_late_are_an_overlap(nights):
    assert "overlap: billing_events: 10 of the 111 customers who have left" in nights["strict"].text


def test_accepted_findings_pass_strict(nights, tmp_path):
    places = f"--input-prefix={nights['inputs']}", f"--output-prefix={tmp_path}"
    status, text = check(*places, "--strict", "--accept=repeat", "--accept=overlap")
    assert (status, "repeat another" in text) == (0, False), text


def write_rows(folder, name, header, rows):
    table = pa.table([*map(list, zip(*rows, strict=True))], names=header.split())
    pq.write_table(table, folder / f"{name}.parquet")


def dated(rows):
    return [(f"C{c}", date.fromordinal(number), cents / 100) for c, number, cents in rows]


@pytest.fixture
def tallied(monkeypatch):
    """The samples that a run tallies, which small tables now have too."""
    monkeypatch.setattr(sampling, "FEWEST_CUSTOMERS", 100)
    monkeypatch.setattr(sampling, "FEWEST_ROWS", 1000)
    samples, tally = [], run_checks.tally_logs
    monkeypatch.setattr(run_checks, "tally_logs", lambda *a: samples.append(a[-1]) or tally(*a))
    return samples


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda charges: charges, None),
        (lambda charges: charges.without("2025-06-01", "2025-06-30"), "gap: charges"),
        (lambda charges: charges.repeated("2025-06-01", "2025-06-30"), "repeat: charges"),
    ],
)
def test_a_sample_of_charges_shows_their_faults(spark, tmp_path, monkeypatch, tallied, spoil, said):
    monkeypatch.setattr(sampling, "_FEWEST_OF_A_DAY", 0)
    charges = spoil(Business(customers=450, first="2025-01-01").simulate())
    write_rows(tmp_path, "charges", "who day paid", dated(charges.rows))
    (tmp_path / "churn.toml").write_text(
        "silence_days = 70\n"
        '[charges]\npath = "charges.parquet"\ncustomer = "who"\ndate = "day"\namount = "paid"\n'
    )
    places = f"--config={tmp_path / 'churn.toml'}", f"--output-prefix={tmp_path / 'results'}"
    status, text = check(*places, "--as-of=2025-12-31")
    are_sampled = ["charges" in sample.one_in for sample in tallied]
    assert (status, are_sampled) == ((1, [True, False]) if said else (0, [True])), text
    assert not said or said in text, text
    if said:
        # Once the finding is accepted, the next night needs only the sample.
        accepted = [f"--accept={code}" for code in re.findall(r"--accept (\S+)\.", text)]
        run = [*places, "--as-of=2025-12-31", "--outputs=retention"]
        assert etl.main([*run, *accepted]) == 0
        tallied.clear()
        assert etl.main(run) == 0
        assert ["charges" in sample.one_in for sample in tallied] == [True]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda log: log.rows, None),
        (lambda log: log.without("2025-06-01", "2025-06-20").rows, "gap: events.logins: 0 events"),
        (lambda log: log.rows * 2, "repeat: events.logins: {again:,} of the {all:,} events"),
        (lambda log: [*log.rows, (1, day("1970-01-01"), 0)], "dates: events.logins: 1 of {all:,}"),
    ],
)
def test_a_sample_passes_a_sound_log_and_all_rows_give_a_finding(
    spark, tmp_path, tallied, spoil, said
):
    business = Business(customers=450, first="2025-01-01").simulate()
    rows = spoil(business.activity(lambda _: 0.2))
    write_rows(tmp_path, "charges", "who day paid", dated(business.rows))
    write_rows(tmp_path, "logins", "who day minutes", dated(rows))
    (tmp_path / "churn.toml").write_text(
        "silence_days = 45\n"
        '[charges]\npath = "charges.parquet"\ncustomer = "who"\ndate = "day"\namount = "paid"\n'
        '[events.logins]\npath = "logins.parquet"\ncustomer = "who"\ndate = "day"\n'
    )
    places = f"--config={tmp_path / 'churn.toml'}", f"--output-prefix={tmp_path / 'results'}"
    status, text = check(*places, "--as-of=2025-12-31")
    steps = [sample.one_in.get("events.logins", 1) for sample in tallied]
    assert (status, steps) == ((1, [4, 1]) if said else (0, [4])), text
    again = len(rows) - len({row[:2] for row in rows})
    assert not said or said.format(all=len(rows), again=again) in text, text


def test_each_table_of_a_churn_toml_is_judged(spark, tmp_path):
    write = partial(write_rows, tmp_path)
    weekly = Business(customers=150, first="2025-01-01", every_days=7).simulate()
    in_cents = range(day("2025-05-01"), day("2025-07-01"))
    subscriptions = [
        (f"C{c}", date.fromordinal(s), e and date.fromordinal(e), 2000 if s in in_cents else 20)
        for c, (s, e) in enumerate(weekly.lives)
    ]
    write("subscriptions", "who start end price", subscriptions * 2)
    # Neither the first nor the last of the month's charges.
    write("charges", "who day paid", dated(weekly.repeated("2025-09-16", "2025-09-16").rows))
    logins = weekly.activity(lambda _: 0.2).without("2025-12-15", "2025-12-31")
    write("logins", "who day minutes", dated([*logins.rows, (1, day("1970-01-01"), 0)]))
    (tmp_path / "churn.toml").write_text(
        '[subscriptions]\npath = "subscriptions.parquet"\ncustomer = "who"\nstart = "start"\n'
        'end = "end"\namount = "price"\n'
        '[charges]\npath = "charges.parquet"\ncustomer = "who"\ndate = "day"\namount = "paid"\n'
        '[events.logins]\npath = "logins.parquet"\ncustomer = "who"\ndate = "day"\n'
        'measures = ["minutes"]\n'
    )
    places = f"--config={tmp_path / 'churn.toml'}", f"--output-prefix={tmp_path / 'results'}"
    status, text = check(*places, "--as-of=2025-12-31")
    found = [line.split(": ")[:2] for line in text.splitlines() if "--accept" in line]
    assert status == 1
    assert [(name.strip(), table) for name, table in found] == [
        ("stacked", "subscriptions"),
        ("stale", "events.logins"),
        ("repeat", "charges"),
        ("repeat", "subscriptions"),
        ("scale", "subscriptions"),
        ("dates", "events.logins"),
    ], text
    assert "charges on 2025-09-16 (50%)" in text
