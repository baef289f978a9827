import random
from collections import defaultdict
from datetime import date
from decimal import Decimal

import pytest
from chispa import assert_df_equality

from data_gen import telco_history
from data_gen.money import Money

AS_OF = date(2024, 2, 10)
TELCO = "customerID string, tenure int, total_cents long, Churn boolean"


def events_of(spark, rows, *, copies=1, seed=0, partitions=1):
    telco = spark.createDataFrame(rows, TELCO).repartition(partitions)
    customers = telco_history.dated_copies(telco, copies, seed, AS_OF)
    accounts = telco_history.account_rows(customers, Money())
    return telco_history.billing_events(accounts, AS_OF, Money())


def test_left_over_cents_go_into_the_first_charge(spark):
    customers = spark.createDataFrame(
        [("left", 3, 10001, True, 4, 15), ("new", 0, 0, False, 0, 2)],
        f"{TELCO}, first_month int, billing_day int",
    )
    accounts = telco_history.account_rows(customers, Money())
    expected = spark.createDataFrame(
        [
            ("left", "AccountCreation", Decimal(0), date(2023, 10, 15), "2023-10"),
            ("left", "Charge", Decimal("33.35"), date(2023, 10, 15), "2023-10"),
            ("left", "Charge", Decimal("33.33"), date(2023, 11, 15), "2023-11"),
            ("left", "Charge", Decimal("33.33"), date(2023, 12, 15), "2023-12"),
            ("left", "AccountTermination", Decimal(0), date(2024, 1, 15), "2024-01"),
            ("new", "AccountCreation", Decimal(0), date(2024, 2, 2), "2024-02"),
        ],
        "customerID string, kind string, value decimal(8,2), date date, month string",
    )
    events = telco_history.billing_events(accounts, AS_OF, Money())
    assert_df_equality(events, expected, ignore_nullable=True, ignore_row_order=True)


@pytest.fixture(scope="module")
def random_rows():
    draw = random.Random(1)
    tenures = [0, 0, 1, 1, telco_history.MAX_TENURE] * 4 + [draw.randrange(73) for _ in range(400)]
    return [
        (f"c{at}", tenure, draw.randrange(10**6) if tenure else 0, at % 2 == 0)
        for at, tenure in enumerate(tenures)
    ]


@pytest.fixture(scope="module")
def random_events(spark, random_rows):
    return sorted(events_of(spark, random_rows).collect())


def test_charges_add_up_and_lie_within_the_accounts_life(random_rows, random_events):
    by_kind = defaultdict(list)
    for event in random_events:
        by_kind[event.customerID, event.kind].append(event)
        assert event.month == f"{event.date:%Y-%m}"
        assert event.date <= AS_OF
    for customer, tenure, cents, churned in random_rows:
        charges, ends = by_kind[customer, "Charge"], by_kind[customer, "AccountTermination"]
        (creation,) = by_kind[customer, "AccountCreation"]
        assert len(charges) == len({charge.month for charge in charges}) == tenure
        assert sum(charge.value for charge in charges) * 100 == cents
        assert len(ends) == churned
        assert all(creation.date <= charge.date for charge in charges)
        assert all(charge.date < end.date for charge in charges for end in ends)
        if charges and not churned:
            assert (AS_OF - max(charge.date for charge in charges)).days < 31


def test_terminations_spread_over_24_months(random_events):
    ends = [event.date for event in random_events if event.kind == "AccountTermination"]
    assert min(ends) > date(2022, 2, 10)
    assert len({(end.year, end.month) for end in ends}) >= 24


def test_only_the_seed_changes_the_rows(spark, random_rows, random_events):
    assert sorted(events_of(spark, random_rows, partitions=3).collect()) == random_events
    assert sorted(events_of(spark, random_rows, seed=1).collect()) != random_events


def test_copies_have_distinct_ids_that_start_with_the_original(spark):
    telco = spark.createDataFrame([("a", 1, 1, False), ("a-1", 1, 1, False)], TELCO)
    copies = telco_history.dated_copies(telco, 11, 0, AS_OF).collect()
    assert sorted(row.customerID for row in copies) == sorted(
        f"{original}-{copy:02}" for original in ("a", "a-1") for copy in range(1, 12)
    )
