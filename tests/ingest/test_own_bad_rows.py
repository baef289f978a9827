"""Rejects, `id` and currencies without a rate."""

from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from tests.ingest.files import write
from tests.ingest.runs import KEYS, Run, assert_same_table, run_config, write_business
from tests.reference.business import Business, Charge, Happening, Log, Profile, Subscription
from tests.support.runs import snapshot

pytestmark = pytest.mark.slow

START, AS_OF, PRICE = date(2024, 1, 15), date(2025, 6, 17), Decimal("40.00")
GOOD = ("sent twice", "bought twice", "left")
# By customer: the section with their bad row.
BAD = {
    "ends before start": "subscriptions",
    "no start": "subscriptions",
    "no price": "subscriptions",
    "unknown term": "subscriptions",
    "term of zero": "subscriptions",
    "one id, two plans": "subscriptions",
    "one id, two amounts": "charges",
    "undated charge": "charges",
    "two industries": "customers",
    "undated login": "logins",
}


def subscription(name, **changes):
    return Subscription(name, START, None, PRICE)._replace(**changes)


def business_of(names):
    end = {"left": date(2024, 9, 15)}
    return Business(
        subscriptions=[subscription(name, end=end.get(name)) for name in names]
        + [subscription("bought twice")],
        charges=[Charge(name, START, PRICE) for name in (*names, "bought twice")],
        profiles=[Profile(name, "Retail", 5) for name in names],
        # Without an id, identical rows all count.
        logs={"logins": Log([Happening(name, date(2024, 2, 27)) for name in names] * 2)},
        rates={"EUR": "1.1"},
    )


def dirty_business():
    """And the ids of its rows. Every customer has good rows too."""
    dirty = business_of([*GOOD, *BAD])
    ids = {
        "subscriptions": [f"s{n}" for n in range(len(dirty.subscriptions))],
        "charges": [f"c{n}" for n in range(len(dirty.charges))],
    }

    def add(section, row, like=None):
        rows = getattr(dirty, section)
        same = [n for n, earlier in enumerate(rows) if earlier.customer == like]
        ids[section].append(ids[section][same[0]] if same else f"extra {len(rows)}")
        rows.append(row)

    add("subscriptions", subscription("sent twice"), like="sent twice")
    add("subscriptions", subscription("ends before start", end=date(2024, 1, 14)))
    add("subscriptions", subscription("no start", start=None))
    add("subscriptions", subscription("no price", amount=None))
    add("subscriptions", subscription("unknown term", months="now and then"))
    add("subscriptions", subscription("term of zero", months="0"))
    add("subscriptions", subscription("one id, two plans", plan="Pro"), like="one id, two plans")
    add("subscriptions", subscription(None))
    add("charges", Charge("sent twice", START, PRICE), like="sent twice")
    add("charges", Charge("one id, two amounts", START, PRICE + 1), like="one id, two amounts")
    add("charges", Charge("undated charge", None, PRICE))
    dirty.profiles.extend([Profile("two industries", "Health", 5), Profile("left", "Retail", 5)])
    dirty.logs["logins"].rows.append(Happening("undated login", None))
    return dirty, ids


@pytest.fixture(scope="module")
def tolerant(spark, tmp_path_factory):
    dirty, ids = dirty_business()
    run = Run(dirty, tmp_path_factory.mktemp("dirty"), given_as_of=AS_OF)
    return run.execute("--max-reject-rate=0.5", ids=ids)


@pytest.mark.parametrize("name", KEYS)
def test_results_are_those_of_the_good_customers_with_each_id_once(tolerant, name):
    """A bad row that holds no amount costs only itself."""
    business = business_of([*GOOD, "two industries", "undated login"])
    profiles = [row for row in business.profiles if row.customer != "two industries"]
    clean = replace(tolerant, business=replace(business, profiles=profiles))
    assert_same_table(name, tolerant.rows(name), clean.expected(name))


def test_each_bad_row_is_listed_under_its_table_with_a_reason(tolerant):
    rejects = tolerant.rows("rejects")
    for customer, section in BAD.items():
        listed = [row for row in rejects if customer in str(row)]
        assert len(listed) == (2 if "two" in customer else 1), customer
        assert all(section in row["table"] and row["reason"] for row in listed)
    assert "now and then" in str(rejects)
    assert not any(f"'{customer}'" in str(rejects) for customer in GOOD)


def test_by_default_a_bad_row_stops_the_run_and_spares_the_last_results(tolerant):
    before = snapshot(tolerant.outcome.folder)
    outcome = run_config(tolerant.config, tolerant.outcome.folder, f"--as-of={AS_OF}")
    assert outcome.status == 1
    assert "subscriptions" in outcome.text
    assert "--max-reject-rate" in outcome.text
    after = snapshot(outcome.folder)
    assert {k: v for k, v in after.items() if not k.startswith("failed-rejects")} == before
    assert len(outcome.table("failed-rejects")) == len(tolerant.rows("rejects"))


@pytest.mark.parametrize("section", ["subscriptions", "charges"])
def test_a_currency_without_a_rate_stops_even_a_tolerant_run(spark, tmp_path, section):
    business = business_of(GOOD)
    rows = getattr(business, section)
    rows.append(rows[0]._replace(currency="CHF"))
    config = write_business(tmp_path / "in", business)
    outcome = run_config(config, tmp_path / "out", "--max-reject-rate=1")
    assert outcome.status == 1
    assert all(word in outcome.text for word in ("CHF", "rates", section))
    assert not list((tmp_path / "out").glob("*.parquet"))


def test_when_nobody_is_left_a_rule_that_rejects_is_named(spark, tmp_path):
    subscriptions = "account,start,end,price\na,2025-03-01,2025-01-01,10"
    config = write(tmp_path, subscriptions=subscriptions, customers="account\na\nprospect")
    outcome = run_config(config, tmp_path / "out", "--as-of=2025-03-31", "--max-reject-rate=1")
    assert outcome.status == 1 and "No customer is left. subscriptions:" in outcome.text
