"""Works out what each customer pays for a month, which is the revenue that is at risk.

It is the MRR (monthly recurring revenue) of their subscriptions, or else the price in the customers
table, or else an estimate from their bills. A bill's term is the number of months that it pays for.
A month's *bill* is the sum of its positive charges. The *cutoff* is the day on which customers are
scored. Amounts are in cents, except for the features `mrr` and `last_bill`, which are in whole
units of money.
"""

from collections import Counter
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.ledger.bills import monthly
from churn_etl.ledger.model import Ledger
from churn_etl.months import month_of
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, nearest, select, where

CENTS = "_monthly_cents"

# The term of a bill whose size no customer has paid twice: it may well be a yearly one.
_UNKNOWN_TERM = 12


def with_revenue(features: DataFrame, ledger: Ledger, cache: Cache, cutoff: date) -> DataFrame:
    """Returns the customers in `features`, with their monthly revenue in the column `CENTS`.

    `features` has each customer's features at the cutoff. A revenue that is estimated from bills is
    null for a customer who has none.
    """
    if ledger.subscriptions:
        return extend(features, {CENTS: "CAST(mrr * 100 AS BIGINT)"})
    if ledger.price_column:
        prices = select(ledger.customers, {CENTS: ledger.price_column}, keep=[ID])
        return features.join(prices.hint("shuffle_hash"), ID)
    assert ledger.bills is not None
    bills = monthly(ledger.bills.charges).join(ledger.customers.select(ID), ID, "left_semi")
    return features.join(monthly_bills(bills, cache, cutoff), ID, "left")


def pays_ahead(ledger: Ledger) -> str:
    """Returns SQL, over the rows of `with_revenue`, for whether a bill covers several months.

    That is so if the last bill is over 2.5 times the monthly revenue, or if the subscription's term
    (the feature `billing_months`) is over 1.5 months.
    """
    by_bill = "false" if ledger.bills is None else f"last_bill * 100 > 2.5D * {CENTS}"
    by_term = "billing_months > 1.5D" if ledger.subscriptions else "false"
    return f"coalesce({by_bill} OR {by_term}, false)"


def next_bill_in(ledger: Ledger) -> str:
    """Returns SQL, over the rows of `with_revenue`, for the days until a prepayment runs out.

    A bill of 1,200 at 100 a month pays for 365 days. If it was charged 300 days ago, 65 are left.
    The result is negative once they have run out.

    It is null unless the last bill is about three or more whole months of revenue. It is also null
    with subscriptions, which have renewal dates.
    """
    if ledger.subscriptions or ledger.bills is None:
        return "CAST(NULL AS BIGINT)"
    months = f"(CAST(last_bill AS DOUBLE) * 100 / nullif({CENTS}, 0))"
    is_whole_term = f"{pays_ahead(ledger)} AND abs({months} - {nearest(months)}) < 0.1D"
    return where(is_whole_term, f"{nearest(f'{months} * 365 / 12')} - days_since_last_charge")


def monthly_bills(bills: DataFrame, cache: Cache, cutoff: date) -> DataFrame:
    """Returns each customer's monthly revenue, estimated from their bills before the cutoff.

    For example, 30 every month and 1,200 every January give 30 + 100 a month.

    A customer's bills of about one size form a series. Its term is the shortest gap between them
    or, for a single bill, the commonest term of other customers' series of that size. A series
    counts if its last bill still covers the latest month in which the customer was billed.

    `bills` has a row for each customer and billed `month` (a month number), with the `bill` and the
    date of its `first_charge`. The result has the revenue in the column `CENTS`.
    """
    paid = bills.where(f"first_charge < {literal(cutoff)}")
    # A size is the nearest power of two. No whole number of cents lies on the boundary between two
    # sizes, so floating-point error cannot change it.
    paid = select(paid, {"size": "CAST(log2(bill) + 0.5D AS INT)"}, keep=[ID, "month", "bill"])
    gap = f"month - lag(month) OVER (PARTITION BY {ID}, size ORDER BY month)"
    measures = {"gap": "min(gap)", "last_month": "max(month)", "last_bill": "max_by(bill, month)"}
    series = cache.checkpoint(aggregate(extend(paid, {"gap": gap}), [ID, "size"], measures))

    series_now = extend(series, {"latest": f"max(last_month) OVER (PARTITION BY {ID})"})
    # A current customer's latest bill must have paid for at least the whole months since then.
    months_since_bill = f"IF(last_month = latest, {month_of(cutoff)} - last_month, 1)"
    term = f"coalesce(gap, greatest({_usual_term(series)}, {months_since_bill}))"
    running = extend(series_now, {"term": term}).where("last_month + term > latest")
    # The sum is of last_bill / term, rounded half up in integer arithmetic.
    return aggregate(running, [ID], {CENTS: "sum((2 * last_bill + term) DIV (2 * term))"})


def _usual_term(series: DataFrame) -> str:
    """Returns SQL for the commonest term of bills of a row's `size`. A tie goes to the longer.

    `series` has a row for each customer and size of bill. Its `gap` is the fewest months between
    two such bills, or null if there was only one. This function runs a query.
    """
    counts = aggregate(series.where("gap IS NOT NULL"), ["size", "gap"], {"series": "count(1)"})
    gaps: dict[int, Counter[int]] = {}
    for size, gap, count in sorted(counts.collect(), reverse=True):
        gaps.setdefault(size, Counter())[gap] = count
    cases = " ".join(f"WHEN {size} THEN {seen.most_common(1)[0][0]}" for size, seen in gaps.items())
    return f"CASE size {cases} ELSE {_UNKNOWN_TERM} END" if gaps else str(_UNKNOWN_TERM)
