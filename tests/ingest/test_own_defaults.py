"""With no flag, the right figure or a stop that names its cause."""

import random
from datetime import date, timedelta

import pytest

import churn_etl
from churn_etl import ChurnError
from tests.ingest.files import write
from tests.ingest.runs import run_config
from tests.reference.business import step_months
from tests.support.runs import snapshot

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark", "interpreted")]

AS_OF = 'as_of = "2025-12-31"'
JANUARY = date(2025, 1, 1)
FOUR_ROWS = """
    account,start,end,price,months
    Acme,2025-01-10,2025-04-01,100,1
    Acme,2025-04-01,,250,1
    Birch,2025-02-03,2025-05-15,100,1
    Cedar,2025-03-20,,2400,12"""


def run(config, *flags):
    return run_config(config, config.parent / "out", "--outputs=wide,retention", *flags)


def mrr(outcome):
    assert outcome.status == 0, outcome.text
    return {row["customerID"]: row["mrr"] for row in outcome.table("customers")}


def findings(outcome):
    assert outcome.status == 1, outcome.text
    return [line.split(":")[0].strip() for line in outcome.text.splitlines() if "--accept" in line]


def test_a_leaver_after_the_latest_start_is_not_buried(tmp_path):
    stopped = run(write(tmp_path, subscriptions=FOUR_ROWS))
    assert stopped.status == 1
    assert all(word in stopped.text for word in ("2025-04-01", "2025-05-15", "--as-of"))
    assert "churn.toml" not in stopped.text
    # The flag wins.
    config = write(tmp_path, "as_of = 2025-04-30", subscriptions=FOUR_ROWS)
    assert mrr(run(config, "--as-of=yesterday")) == {"Acme": 250, "Birch": 0, "Cedar": 200}


def billed(price_of, customers=40):
    """A monthly charge in 2025 for each customer, of whom every tenth leaves in October."""
    subscriptions = [("account", "start", "end", "price")]
    charges = [("account", "day", "amount")]
    for n in range(customers):
        start, months = JANUARY + timedelta(n % 28), 12 if n % 10 else 9
        end = step_months(start, months) if months < 12 else None
        subscriptions.append((f"c{n}", start, end, price_of(n, 11)))
        charges += [(f"c{n}", step_months(start, m), price_of(n, m)) for m in range(months)]
    return subscriptions, charges


def test_a_wrong_night_leaves_the_last_results_and_stays_wrong(tmp_path):
    subscriptions, charges = billed(lambda n, month: 20 + n)
    config = write(tmp_path, AS_OF, subscriptions=subscriptions, charges=charges)
    assert run(config).status == 0
    published = snapshot(tmp_path / "out")

    def in_cents(rows):
        return [rows[0], *((*row[:-1], 100 * row[-1]) for row in rows[1:])]

    twice = {"subscriptions": subscriptions + subscriptions[1:], "charges": charges + charges[1:]}
    assert findings(run(write(tmp_path, AS_OF, **twice))) == [
        "stacked",
        "repeat",
        "repeat",
        "restated",
    ]
    write(tmp_path, AS_OF, subscriptions=in_cents(subscriptions), charges=in_cents(charges))
    assert findings(run(config, "--as-of=2025-12-30")) == ["restated"]
    assert snapshot(tmp_path / "out") == published

    # Whoever edits the config means the figures to change. Its accept is no such edit.
    config.write_text(f'accept = ["restated"]\n{config.read_text()}')
    assert [e["check"] for e in run(config).json()["checks"]["accepted"]] == ["restated"]
    edited = write(
        tmp_path, f"{AS_OF}\ngrace_days = 1", subscriptions=subscriptions, charges=charges
    )
    assert run(edited).json()["checks"]["accepted"] == []


def test_todays_prices_beside_payments_that_show_upgrades(spark, tmp_path):
    subscriptions, charges = billed(lambda n, month: 50 if n % 4 == 1 and month > 5 else 20)
    config = write(tmp_path, AS_OF, subscriptions=subscriptions, charges=charges)
    with pytest.raises(ChurnError, match=r"overwritten: .* of 10 customers"):
        churn_etl.load(spark, config=config)
    churn_etl.load(spark, config=config, accept=["overwritten"]).release()


def test_a_yearly_price_that_is_taken_for_a_months(tmp_path):
    starts = [(f"c{n}", date(2023, 1, 1) + timedelta(25 * n)) for n in range(40)]
    renewals = [(name, step_months(day, m), 1200) for name, day in starts for m in (0, 12, 24)]
    charges = [("account", "day", "amount"), *(row for row in renewals if row[1].year in (2025,))]
    rows = [(name, day, None, 1200, 12) for name, day in starts]
    without = [("account", "start", "end", "price", "term"), *rows]
    stopped = run(write(tmp_path, AS_OF, subscriptions=without, charges=charges))
    assert findings(stopped) == ["unreconciled"]
    right = run(
        write(
            tmp_path,
            AS_OF,
            {"subscriptions": 'months = "term"'},
            subscriptions=without,
            charges=charges,
        )
    )
    assert set(mrr(right).values()) == {100}
    months = right.table("monthly_retention")
    assert any(month["revenue_opening"] for month in months)
    assert {(m["gross_revenue_retention"], m["net_revenue_retention"]) for m in months} == {
        (None, None)
    }


HISTORY = """
    account,start,end,price
    a,2025-01-08,,40
    a,2025-01-08,,40
    a,2025-06-01,,60
    b,2025-01-19,,75
    b,2025-01-19,2025-03-19,75
    c,2025-02-01,,10
    c,2025-03-01,,0"""


def test_a_history_table_stops_until_overlapping_is_stated(tmp_path):
    stopped = run(write(tmp_path, AS_OF, subscriptions=HISTORY))
    assert findings(stopped) == ["stacked"]
    assert 'overlapping = "replace"' in stopped.text
    for word, expected in (("replace", (60, 0, 0)), ("add", (140, 75, 10))):
        keys = {"subscriptions": f'overlapping = "{word}"'}
        outcome = run(write(tmp_path / word, AS_OF, keys, subscriptions=HISTORY))
        assert mrr(outcome) == dict(zip("abc", expected, strict=True))


def test_two_amounts_from_one_moment_cannot_replace_each_other(tmp_path):
    keys = {"subscriptions": 'overlapping = "replace"'}
    outcome = run(write(tmp_path, AS_OF, keys, subscriptions=f"{HISTORY}\n    a,2025-06-01,,70"))
    assert outcome.status == 1
    assert "neither replaces the other in 2 row(s)" in outcome.text


def test_ids_that_do_not_match(tmp_path):
    names = ["001", "002", "003", "10", "Ab", "0"]
    subscriptions = [("account", "start", "price"), *((n, JANUARY, 10) for n in names)]

    def log(*ids):
        return [("account", "day"), *((name, JANUARY) for name in ids)]

    logs = {"none": log("1", "2"), "some": log("10", "3", "ab"), "prospects": log("10", "77", "78")}
    logs["guests"] = log(*names, *"0" * 9)
    outcome = run(write(tmp_path, AS_OF, subscriptions=subscriptions, **logs))
    assert findings(outcome).count("unmatched") == 3
    assert "events.none: none of its 2 id(s)" in outcome.text
    assert "events.some: 1 id(s) match a customer of subscriptions, and 2 more" in outcome.text
    assert "events.guests: 10 rows have the account '0'" in outcome.text


def test_ids_that_only_look_odd(spark, tmp_path):
    """Customers are numbered from 0, and two differ by case alone."""
    names = ["0", "1", "2", "aB", "Ab"]
    subscriptions = [("account", "start", "price"), *((n, JANUARY, 10) for n in names)]
    logins = [
        ("account", "day"),
        *((n, JANUARY + timedelta(at)) for at, n in enumerate([*names, "0", "0", "ab"])),
    ]
    with pytest.warns(UserWarning, match="no row in subscriptions"):
        data = churn_etl.load(
            spark, config=write(tmp_path, subscriptions=subscriptions, logins=logins)
        )
    assert data.as_of == date(2025, 1, 8)
    data.release()


def test_attributes_that_tell_who_left_or_who_it_is(tmp_path):
    dice, rows = random.Random(0), [("account", "start", "end", "price", "plan", "why", "status")]
    for n in range(100):
        start = JANUARY + timedelta(3 * n)
        end = start + timedelta(45) if n % 5 < 2 else date(2026, 2, 1) if n % 25 == 2 else None
        why = dice.choice(["Price", "Bugs", None]) if end else None
        status = "cancelled" if end else "active"
        rows.append((f"c{n}", start, end, 10, dice.choice("AB"), why, status))
    people = [("account", "company"), *((f"c{n}", f"Firm {n}") for n in range(100))]
    keys = {
        "subscriptions": 'attributes = ["plan", "why", "status"]',
        "customers": 'attributes = ["company"]',
    }
    config = write(tmp_path, AS_OF, keys, subscriptions=rows, customers=people)
    outcome = run_config(config, tmp_path / "out", "--current-attributes")
    assert outcome.status == 0, outcome.text
    unfit = {"why", "status", "company", "current_company"}
    assert {"why", "status", "company"} < set(outcome.table("customers")[0])
    for name in ("cube", "customer_features"):
        assert set(outcome.table(name)[0]) & {"plan", *unfit} == {"plan"}
    for name in ("segment_churn", "survival"):
        assert {row["attribute"] for row in outcome.table(name)} - {None} == {"plan"}
    assert 'reason = "why"' in outcome.text


def test_only_a_rejected_amount_costs_a_customer_and_their_share_is_given(tmp_path):
    config = write(
        tmp_path,
        AS_OF,
        {"customers": 'attributes = ["country"]'},
        subscriptions="account,start,price\nwhale,,900\na,2025-01-01,60\nb,2025-01-01,40",
        customers="account,country\na,DE\na,US\nb,DE\nwhale,US",
        logins="account,day\nb,\nb,2025-12-30",
    )
    outcome = run(config, "--max-reject-rate=0.5")
    assert mrr(outcome) == {"a": 60, "b": 40}
    assert {row["customerID"]: row["country"] for row in outcome.table("customers")} == {
        "a": None,
        "b": "DE",
    }
    assert len(outcome.table("rejects")) == 4
    assert "They hold 90.0% of the money" in outcome.text
    assert "They hold 90.0% of the money" in (outcome.folder / "report.html").read_text()


def test_the_api_runs_sql_in_the_businesss_zone_whatever_the_sessions(spark, tmp_path):
    rows = "account,start,price\na,2025-02-28T20:00:00Z,10\nb,2025-02-28T10:00:00Z,20"
    keys = {"subscriptions": 'where = "month(start) = 3"'}
    config = write(tmp_path, f'{AS_OF}\ntime_zone = "Asia/Tokyo"', keys, subscriptions=rows)
    zone = spark.conf.get("spark.sql.session.timeZone")
    try:
        data = churn_etl.load(spark, config=config)
        data.release()
        found = data.wide().select("customerID", "start").collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    assert [tuple(row) for row in found] == [("a", date(2025, 3, 1))]
