"""The engine's counts are those of a plain walk through every customer and month."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date

import pytest

import churn_etl
from churn_etl.ledger.changes import customer_changes
from churn_etl.metrics.at_risk import RiskStep, monthly_counts, risk_steps
from churn_etl.metrics.churn_changes import sentences
from churn_etl.months import first_day, month_of
from churn_etl.outputs.retention import retention_of
from tests.history.runs import write_customers
from tests.ingest.files import write
from tests.ingest.runs import write_business
from tests.metrics import simulated
from tests.reference import business_cases as cases
from tests.reference.account import DAY
from tests.reference.business_tables import departure_reason
from tests.reference.timelines import random_customers

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("interpreted"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
AS_OF = date(2025, 6, 17)


def assert_same_counts(data, customers, names, held, lag=0):
    """`held` gives a customer's term, a day of renewal or None, and labels at a month's opening."""
    ledger = data._context.data.ledger
    attributes = [
        a for n in names for a in (*ledger.dated_attributes, *ledger.attributes) if a.name == n
    ]
    steps = defaultdict(list)
    for row in risk_steps(ledger, attributes, customer_changes(ledger)).collect():
        steps[row.position, row.label].append(RiskStep(*row))
    data.release()
    found = Counter()
    for (position, label), own in steps.items():
        for month, count in zip(ledger.months, monthly_counts(own, ledger.months), strict=True):
            for side, groups in (count.coarse() if position else count)._asdict().items():
                if position <= len(names) or side == "left":
                    found.update({(side, month, position, label, *g): n for g, n in groups.items()})

    wanted = Counter()
    for customer in customers:
        for month in ledger.months:
            account, after = (customer.before(first_day(m)) for m in (month, month + 1))
            if not account.is_active:
                continue
            term, renewal, labels = held(customer, first_day(month))
            period, tenure = term if term > 1 else 12, month - month_of(account.start)
            is_due = bool(renewal) and (month - month_of(renewal + DAY * lag)) % period == 0
            fine = (term, is_due, term > 1 and not is_due and tenure % term == 0, tenure)
            coarse = (term, is_due and term > 1, False, tenure if tenure <= 3 else 0)
            keys = [(0, "", *fine), *((at, label, *coarse) for at, label in enumerate(labels, 1))]
            wanted.update(("at_risk", month, *key) for key in keys)
            if not after.is_active:
                if ledger.subscriptions:
                    reason = departure_reason(customer, first_day(month + 1) - DAY)
                    keys.append((len(names) + 1, reason, *coarse))
                wanted.update(("left", month, *key) for key in keys)
    assert sum(n for key, n in wanted.items() if key[0] == "left" and not key[2]) > 20
    assert (found - wanted, wanted - found) == ({}, {})


@pytest.mark.parametrize(("has_terms", "grace"), [(True, 5), (False, 0)])
def test_subscriptions(spark, tmp_path, has_terms, grace):
    business = replace(cases.with_trials_and_reasons(seed=7, size=100), grace_days=grace)
    rows = [row if has_terms else row._replace(months="1") for row in business.subscriptions]
    # The stretches follow a change of plan in a grace that a credit began; the reference does not.
    rows = [row for row in rows if row.amount >= 0 or not grace]
    profiles = cases.Dice(7).profiles(sorted({row.customer for row in rows}))
    business = replace(business, subscriptions=rows, profiles=profiles)

    def held(customer, opening):
        leading, values = customer.on(opening - DAY).leading, customer.attributes_on(opening - DAY)
        renewal = leading.row.start if leading.months > 1 else None
        labels = [values[name] or "Unknown" for name in ("plan", "industry")]
        return leading.months, renewal if has_terms else customer.before(opening).start, labels

    config = write_business(tmp_path, business)
    data = churn_etl.load(spark, config=config, as_of=AS_OF, accept="all")
    assert_same_counts(data, business.customers(AS_OF), ["plan", "industry"], held, grace)


def test_payments_only(spark, tmp_path):
    def held(customer, opening):
        return 1, customer.before(opening).start, [customer.profile.industry or "Unknown"]

    business = cases.charges_only(seed=8, size=60)
    data = churn_etl.load(
        spark, config=write_business(tmp_path, business), as_of=AS_OF, accept="all"
    )
    assert_same_counts(data, business.customers(AS_OF), ["industry"], held, cases.SILENCE_DAYS)


def test_the_five_tables(spark, tmp_path):
    def held(customer, opening):
        return 1, customer.before(opening).start, [customer.attributes["Contract"]]

    customers = random_customers(150, seed=9)
    data = churn_etl.load(spark, write_customers(tmp_path, customers), as_of=AS_OF, accept="all")
    assert_same_counts(data, customers, ["Contract"], held)


@pytest.mark.spark_in_ci
def test_failed_cards_in_one_region_are_named_and_the_biggest_plan_is_not(spark, tmp_path):
    customers, june = simulated.business(seed=3), simulated.MONTHS[29]
    stayed = [c for c in customers if c.cohort < june < c.left and c.term == 1]
    for customer in [c for c in stayed if "EMEA" in c.labels][::4]:
        customer.left, customer.reason = june, "Card failed"
    rows = [("account", "start", "end", "price", "months", "why", *simulated.ATTRIBUTES)]
    for name, c in enumerate(customers, 1):
        end = first_day(c.left) if c.reason else None
        rows.append((name, first_day(c.cohort), end, 10 * c.term, c.term, c.reason, *c.labels))
    keys = {"subscriptions": f'reason = "why"\nattributes = {[*simulated.ATTRIBUTES]}'}
    config = write(tmp_path, 'as_of = "2024-12-31"', keys, subscriptions=rows)
    data = churn_etl.load(spark, config=config, accept="all")
    found = sorted(map(tuple, data.churn_changes().collect()))
    retention = retention_of(data._context)
    data.release()

    assert [(row[0], *row[3:6]) for row in found] == [
        (date(2024, 6, 1), 1, "reason", "Card failed"),
        (date(2024, 6, 1), 2, "region", "EMEA"),
    ]
    assert found == [pytest.approx(tuple(change)) for change in simulated.changes(customers)]
    assert found[0][1] == retention.months[29].churned == sum(c.left == june for c in customers)
    (sentence,) = sentences(retention).values()
    assert f"June 2024: {found[0][1]} left where {found[0][2]:.0f} were expected" in sentence
    assert "mostly for the reason Card failed" in sentence
