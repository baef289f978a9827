"""Every column of every output, against the day-by-day reference."""

from collections import Counter
from datetime import date
from decimal import Decimal

import pytest

from tests.history.runs import assert_same_rows
from tests.ingest.runs import KEYS, assert_same_table
from tests.reference import business_renewals

pytestmark = pytest.mark.slow


def businesses(*others):
    """A whole run is several times slower on Spark, so `make test` gives it only the fullest."""
    return ["everything", *(pytest.param(name, marks=pytest.mark.spark_in_ci) for name in others)]


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize(
    "run", businesses("subscriptions_only", "with_reasons", "charges_only"), indirect=True
)
def test_the_reference_agrees(run, name):
    if run.has_source_of(name):
        assert_same_table(name, run.rows(name), run.expected(name))
    else:
        assert not (run.outcome.folder / f"{name}.parquet").exists()


@pytest.mark.parametrize("name", businesses("with_reasons"))
def test_the_reference_agrees_on_renewals_and_committed_mrr(request, spark, name):
    run = request.getfixturevalue(name)
    renewals = business_renewals.renewals(run.business, run.customers, run.as_of)
    key = ["customerID", "due_on", *["product"] * bool(renewals[0]["product"])]
    assert_same_rows(run.rows("renewals"), renewals, *key)
    rates = business_renewals.renewal_rates(renewals, run.as_of)
    assert_same_rows(run.rows("renewal_rates"), rates, "month")
    committed = business_renewals.committed_mrr(run.business, run.customers, run.as_of)
    assert_same_rows(run.rows("committed_mrr"), committed, "month")


def test_the_businesses_reach_every_outcome(everything):
    """Lest the agreement be on columns that never move."""
    # The training set has the columns of customer_features, and more rows.
    for name in KEYS.keys() - {"customer_features", "churn_reasons"}:
        rows = everything.rows(name)
        varied = {column for column in rows[0] if len({row[column] for row in rows}) > 1}
        # Its yearly terms leave these null. They vary in the business that has only charges.
        assert rows[0].keys() - varied <= {"gross_revenue_retention", "net_revenue_retention"}, name
    assert len({row["movement"] for row in everything.rows("mrr_movements")}) == 5
    assert len({row["movement"] for row in everything.rows("revenue_movements")}) == 6
    assert {row["churned"] for row in everything.rows("training_set")} == {True, False, None}


@pytest.mark.spark_in_ci
def test_every_kind_of_reason_is_among_those_compared(with_reasons):
    found = {(row["reason"], row["involuntary"]) for row in with_reasons.rows("churn_reasons")}
    others = {(reason, False) for reason in ("Paused or free", "Price", "Unknown")}
    assert found == {("Card failed", True), *others}


def test_segments_close_and_add_up_and_so_do_customer_months(everything):
    whole = {row["month"]: row for row in everything.rows("monthly_mrr")}
    gains, falls = ("new", "reactivation", "expansion"), ("contraction", "churn")
    sums = Counter()
    for row in everything.rows("segment_mrr"):
        rises = sum(row[f"mrr_{name}"] for name in ("opening", *gains, "moved_in"))
        assert rises - sum(row[f"mrr_{n}"] for n in (*falls, "moved_out")) == row["mrr_closing"]
        for name in ("opening", *gains, *falls, "closing"):
            sums[row["attribute"], row["month"], f"mrr_{name}"] += row[f"mrr_{name}"]
        sums[row["value"], row["month"]] -= row["mrr_closing"] * (row["attribute"] == "plan")
    for row in everything.rows("customer_months"):
        sums[row["plan"] or "Unknown", row["month"]] += row["mrr_closing"]
        sums["customers", row["month"], "mrr_opening"] += row["mrr_opening"]
    for (_, month, *column), total in sums.items():
        assert total == (whole[month][column[0]] if column else 0)


def feature_row(run, customer, cutoff):
    [row] = [
        row
        for row in run.rows("training_set")
        if (row["customerID"], row["cutoff"]) == (customer, cutoff)
    ]
    return row


def test_a_period_of_no_days_or_a_free_trial_makes_no_customer(everything):
    names = {row["customerID"] for row in everything.rows("customers")}
    assert "night owl" in names
    assert not names & {"no days", "trial only", "prospect"}


def test_a_gap_of_grace_days_is_no_departure_but_one_more_day_is(everything):
    before = date(2024, 5, 31)
    assert feature_row(everything, "in time", before)["churned"] is False
    late = feature_row(everything, "a day late", before)
    # Served through 27 June, in grace through 2 July.
    assert (late["churned"], late["duration_days"]) == (True, 33)


def test_an_event_at_half_past_eleven_falls_on_its_local_day(everything):
    row = feature_row(everything, "night owl", date(2025, 3, 17))
    assert (row["logins_count_7d"], row["logins_days_since_last"]) == (1, 1)


def test_an_annual_plan_counts_a_twelfth_and_renews_in_a_year(everything):
    row = feature_row(everything, "night owl", date(2024, 8, 31))
    assert (row["mrr"], row["billing_months"], row["days_to_renewal"]) == (Decimal("8.35"), 12, 153)


@pytest.mark.spark_in_ci
def test_a_customer_with_ten_thousand_subscriptions_is_among_those_compared(subscriptions_only):
    rows = subscriptions_only.business.subscriptions
    assert sum(row.customer == "reseller" for row in rows) == 10_000
    assert feature_row(subscriptions_only, "reseller", date(2024, 5, 31))["subscriptions"] > 200
