"""What each customer pays for a month, and when their end is on record."""

from collections import Counter
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.keeping import Keeper
from churn_etl.ledger import life
from churn_etl.ledger.model import Ledger
from churn_etl.limits import LAST_DATE
from churn_etl.months import month_of
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, select, where

CENTS, KNOWN_END = "_monthly_cents", "_known_end"

# Until someone pays a bill of some size twice, it may be a year's.
_UNKNOWN_TERM = 12


def with_stakes(features: DataFrame, ledger: Ledger, keeper: Keeper, cutoff: date) -> DataFrame:
    """Adds `CENTS` and `KNOWN_END` to the customers to score."""
    end = life.first_from("terminations", literal(cutoff))
    # The last date that can be read stands for "never".
    known = {KNOWN_END: where(f"{end} < {literal(LAST_DATE)}", end)}
    if ledger.leaves_by_silence:
        known = {KNOWN_END: "CAST(NULL AS DATE)"}
    if ledger.subscriptions:
        features = extend(features, {CENTS: "CAST(mrr * 100 AS BIGINT)"})
    elif ledger.price_column:
        known[CENTS] = ledger.price_column
    else:
        assert ledger.bills is not None
        bills = ledger.bills.join(ledger.customers.select(ID), ID, "left_semi")
        features = features.join(monthly_bills(bills, keeper, cutoff), ID, "left")
    return features.join(select(ledger.customers, known, keep=[ID]).hint("shuffle_hash"), ID)


def monthly_bills(bills: DataFrame, keeper: Keeper, cutoff: date) -> DataFrame:
    """Spreads each bill over the months it pays for, and adds those that reach the latest one.

    A customer's bills of about one size are a series, whose term is its shortest gap. A series of
    one bill has the commonest term of other customers' series of that size.
    """
    paid = bills.where(f"bill > 0 AND first_charge < {literal(cutoff)}")
    # No whole number of cents lies on an edge, where a last bit could decide.
    paid = select(paid, {"size": "CAST(log2(bill) + 0.5D AS INT)"}, keep=[ID, "month", "bill"])
    gap = f"month - lag(month) OVER (PARTITION BY {ID}, size ORDER BY month)"
    measures = {"gap": "min(gap)", "last_month": "max(month)", "last_bill": "max_by(bill, month)"}
    series = keeper.keep(aggregate(extend(paid, {"gap": gap}), [ID, "size"], measures))

    series_now = extend(series, {"latest": f"max(last_month) OVER (PARTITION BY {ID})"})
    # Someone who is still a customer has paid for at least the whole months since.
    waited = f"IF(last_month = latest, {month_of(cutoff)} - last_month, 1)"
    term = f"coalesce(gap, greatest({_usual_term(series)}, {waited}))"
    running = extend(series_now, {"term": term}).where("last_month + term > latest")
    return aggregate(running, [ID], {CENTS: "sum((2 * last_bill + term) DIV (2 * term))"})


def _usual_term(series: DataFrame) -> str:
    counts = aggregate(series.where("gap IS NOT NULL"), ["size", "gap"], {"series": "count(1)"})
    gaps: dict[int, Counter[int]] = {}
    for size, gap, count in sorted(counts.collect(), reverse=True):
        gaps.setdefault(size, Counter())[gap] = count
    cases = " ".join(f"WHEN {size} THEN {seen.most_common(1)[0][0]}" for size, seen in gaps.items())
    return f"CASE size {cases} ELSE {_UNKNOWN_TERM} END" if gaps else str(_UNKNOWN_TERM)
