import random
from datetime import date

import pytest

from churn_etl.engine.cache import Cache
from churn_etl.months import first_day, month_of
from churn_etl.scoring.monthly_revenue import monthly_bills

TODAY = date(2026, 1, 15)
# Each customer's bills by how many months ago, and what they pay for a month.
CASES = {
    "monthly": (dict.fromkeys(range(20), 50), 50),
    "monthly, not yet billed in this month": (dict.fromkeys(range(1, 20), 50), 50),
    "monthly, after a rise": ({3: 50, 2: 50, 1: 55}, 55),
    "monthly, after a doubling": ({3: 25, 2: 25, 1: 50}, 50),
    "monthly, with missed months": ({6: 50, 5: 50, 4: 50, 1: 50}, 50),
    "monthly, billed once": ({0: 50}, 50),
    "monthly, as large as others' years": ({2: 600, 1: 600}, 600),
    "quarterly": ({7: 150, 4: 150, 1: 150}, 50),
    "annual": ({13: 600, 1: 600}, 50),
    "annual, long ago": ({23: 600, 11: 660}, 55),
    "annual, billed once": ({1: 600}, 50),
    "annual, of a size that nobody has paid twice": ({0: 24_000}, 2000),
    "annual, after monthly": ({3: 55, 2: 55, 1: 600}, 50),
    "monthly, after annual": ({14: 600, 2: 55, 1: 55}, 55),
    "annual, with a monthly add-on": ({3: 600, 2: 10, 1: 10}, 60),
    "annual from the cutoff on": ({2: 50, 1: 50, -1: 600}, 50),
    "by usage": ({6: 55, 5: 60, 4: 60, 3: 60, 2: 60, 1: 55}, 55),
    "by usage, with two busy months": ({6: 90, 5: 50, 4: 50, 3: 50, 2: 50, 1: 90}, 90),
    "by usage, with two quiet months": ({6: 20, 5: 90, 4: 90, 3: 90, 2: 90, 1: 20}, 20),
    "by usage, quarterly": ({13: 159, 10: 168, 7: 168, 4: 168, 1: 159}, 53),
    "annual, with usage on top": ({5: 1200, 4: 14, 3: 15, 2: 15, 1: 14}, 114),
    "annual, with a quarterly add-on": ({7: 150, 5: 6000, 4: 150, 1: 150}, 550),
    "annual, after a prorated upgrade": ({25: 1200, 13: 1200, 12: 660, 1: 1980}, 180),
}


def revenues(spark, customers):
    """Takes each customer's bills by how many months ago, and gives their revenue in cents."""
    rows = [
        (name, month_of(TODAY) - ago, amount * 100, first_day(month_of(TODAY) - ago))
        for name, bills in customers.items()
        for ago, amount in bills.items()
    ]
    bills = spark.createDataFrame(
        rows, "customerID string, month int, bill long, first_charge date"
    )
    cache = Cache()
    found = dict(monthly_bills(bills, cache, TODAY).collect())
    cache.release()
    return found


def test_a_bill_is_spread_over_the_months_that_it_pays_for(spark):
    found = revenues(spark, {name: bills for name, (bills, _) in CASES.items()})
    assert found == {name: 100 * monthly for name, (_, monthly) in CASES.items()}


def test_a_first_bill_gets_the_term_of_others_bills_of_about_its_size(spark):
    newcomers = {str(amount): {1: amount} for amount in range(41, 79)}
    found = revenues(spark, {"monthly": {2: 56, 1: 56}, **newcomers})
    assert found == {"monthly": 5600, **{name: 100 * int(name) for name in newcomers}}


def test_scaling_a_customers_bills_scales_their_revenue(spark):
    draw, customers, factors = random.Random(1), {}, {}
    for name in map(str, range(200)):
        term, most = draw.choice([1, 1, 3, 12]), draw.choice([60, 90])
        bills = {1 + term * at: draw.randint(50, most) for at in range(draw.randint(2, 8))}
        if term == 1 and draw.random() < 0.5:
            bills |= {16: 1200, 4: 1200}
        factors[name] = draw.randint(2, 99)
        customers[name] = bills
        customers[f"{name} scaled"] = {ago: bill * factors[name] for ago, bill in bills.items()}
    found = revenues(spark, customers)
    scaled_back = {name: found[f"{name} scaled"] / factor for name, factor in factors.items()}
    assert scaled_back == pytest.approx({name: found[name] for name in factors}, abs=2)
