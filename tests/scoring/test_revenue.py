import random
from datetime import date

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
    "by usage, quarterly": ({13: 111, 10: 120, 7: 120, 4: 120, 1: 111}, 37),
    "annual, with usage on top": ({5: 1200, 4: 14, 3: 15, 2: 15, 1: 14}, 114),
    "annual, with a quarterly add-on": ({7: 150, 5: 6000, 4: 150, 1: 150}, 550),
    "annual, upgraded long ago": ({37: 1200, 31: 600, 25: 2400, 13: 2400, 1: 2400}, 200),
    "annual, after a part of a term": ({27: 420, 25: 840, 13: 840, 1: 840}, 70),
    "annual, after a split fee": ({27: 60_000, 26: 60_000, 25: 1200, 13: 1200, 1: 1200}, 100),
    "quarterly, after monthly": ({10: 500, 9: 500, 8: 500, 7: 150, 4: 150, 1: 150}, 50),
    "quarterly, with an extra bill": ({10: 300, 8: 280, 7: 300, 4: 300, 1: 300}, 100),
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


def test_regular_bills_that_vary_keep_their_term_at_any_size(spark):
    draw, customers, expected = random.Random(1), {}, {}
    for name in map(str, range(200)):
        term, least = draw.choice([1, 1, 3, 12]), draw.randint(5, 500)
        sizes = [draw.randint(least, 2 * least) for _ in range(draw.randint(3, 8))]
        customers[name] = {1 + term * at: term * size for at, size in enumerate(sizes)}
        expected[name] = 100 * sizes[0]
    assert revenues(spark, customers) == expected
