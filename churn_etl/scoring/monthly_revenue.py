"""Works out what each customer pays for a month, which is the revenue that is at risk.

It is the MRR (monthly recurring revenue) of their subscriptions, or else the price in the customers
table, or else an estimate from their bills. A bill's term is the number of months that it pays for.
A month's *bill* is the sum of its positive charges. The *cutoff* is the day on which customers are
scored. Amounts are in cents, except for the features `mrr` and `last_bill`, which are in whole
units of money.
"""

from collections import Counter, defaultdict
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.bills import monthly
from churn_etl.ledger.model import Ledger
from churn_etl.months import month_of
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, nearest, select, where

CENTS = "_monthly_cents"

# The term of a bill whose size no customer has paid twice: it may well be a yearly one.
_UNKNOWN_TERM = 12
# The size of a series, in eighths of a doubling. No whole number of cents lies on the boundary
# between two sizes, so floating-point error cannot change it.
_SIZE = "CAST(8 * log2(last_bill) + 0.5D AS INT)"
# Sizes that are at most this far apart, a factor of about 1.5, are alike.
_ALIKE_SIZES = 4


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

    A customer's bills of about one size form a series: see `_series`. Its term is its `gap` or,
    for a single bill, the commonest term of other customers' series of about that size. A series
    counts if its last bill still covers the latest month in which the customer was billed.

    `bills` has a row for each customer and billed `month` (a month number), with the `bill` and the
    date of its `first_charge`. The result has the revenue in the column `CENTS`.
    """
    series = cache.checkpoint(_series(bills.where(f"first_charge < {literal(cutoff)}")))
    series_now = extend(series, {"latest": f"max(last_month) OVER (PARTITION BY {ID})"})
    # A current customer's latest bill must have paid for at least the whole months since then.
    months_since_bill = f"IF(last_month = latest, {month_of(cutoff)} - last_month, 1)"
    term = f"coalesce(gap, greatest({_usual_term(series)}, {months_since_bill}))"
    running = extend(series_now, {"term": term}).where("last_month + term > latest")
    # The sum is of last_bill / term, rounded half up in integer arithmetic.
    return aggregate(running, [ID], {CENTS: "sum((2 * last_bill + term) DIV (2 * term))"})


def _series(bills: DataFrame) -> DataFrame:
    """Returns a row for each customer and series: their bills that are nearest one power of two.

    A series has its `last_month`, `last_bill` and `size`. Its `gap` is the `steady_gap` of its
    last bill, or else the fewest months between two of its bills. It is null if there is neither.
    """
    rows = _with_steady_gap(bills.select(ID, "month", "bill"))
    # No whole number of cents lies on the boundary between two powers.
    rows = extend(rows, {"power": "CAST(log2(bill) + 0.5D AS INT)"})
    rows = with_neighbours(rows, [ID, "power"], "month", before={"earlier_month": "month"})
    last_steady_gap = "nullif(max_by(coalesce(steady_gap, 0), month), 0)"
    measures = {
        "gap": f"coalesce({last_steady_gap}, min(month - earlier_month))",
        "last_month": "max(month)",
        "last_bill": "max_by(bill, month)",
    }
    return extend(aggregate(rows, [ID, "power"], measures), {"size": _SIZE})


def _with_steady_gap(bills: DataFrame) -> DataFrame:
    """Adds `steady_gap`: the months between three successive, evenly spaced bills, or null.

    The row's own bill is one of the three, and each of the others is at least half as large.

    A customer who pays by usage is billed 55, 60, 60, 60, 60 and 55. The 55s and the 60s fall into
    different series. Even so, the last bill is a monthly one, and does not pay for five months.
    """
    rows = with_neighbours(
        bills,
        [ID],
        "month",
        before={"month_before": "month", "bill_before": "bill"},
        after={"month_after": "month", "bill_after": "bill"},
    )
    # A bill can be the middle one of three, the last or the first. Its own row describes the
    # middle case, and its neighbours' rows describe the other two.
    gap = where("month_after - month = month - month_before", "month_after - month")
    rows = extend(rows, {"middle_gap": gap, "middle_least": "least(bill_before, bill, bill_after)"})
    rows = with_neighbours(
        rows.drop("month_before", "bill_before", "month_after", "bill_after"),
        [ID],
        "month",
        before={"last_gap": "middle_gap", "last_least": "middle_least"},
        after={"first_gap": "middle_gap", "first_least": "middle_least"},
    )
    gaps = (
        where(f"2 * {place}_least >= bill", f"{place}_gap") for place in ("last", "middle", "first")
    )
    return select(rows, {"steady_gap": f"coalesce({', '.join(gaps)})"}, keep=bills.columns)


def _usual_term(series: DataFrame) -> str:
    """Returns SQL for the commonest gap of the `series` whose `size` is like a row's.

    A tie goes to the longer. This function runs a query.
    """
    counts = aggregate(series.where("gap IS NOT NULL"), ["size", "gap"], {"series": "count(1)"})
    gaps: dict[int, Counter[int]] = defaultdict(Counter)
    for size, gap, count in counts.collect():
        for alike in range(size - _ALIKE_SIZES, size + _ALIKE_SIZES + 1):
            gaps[alike][gap] += count
    cases = " ".join(
        f"WHEN {size} THEN {max(sorted(seen, reverse=True), key=seen.__getitem__)}"
        for size, seen in sorted(gaps.items())
    )
    return f"CASE size {cases} ELSE {_UNKNOWN_TERM} END" if gaps else str(_UNKNOWN_TERM)
