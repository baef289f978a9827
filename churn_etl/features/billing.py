"""Features of charges and bills."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from churn_etl.features.model import Feature
from churn_etl.ledger.days import at_each
from churn_etl.ledger.model import Bills
from churn_etl.months import add_months, month_of
from churn_etl.schema import ID, WINDOWS
from churn_etl.sql import aggregate, extend, literal, money, month_number, pick, sum_where, where

_MONTH = month_number("cutoff")
# Squared cents can outgrow a long, so an amount is squared in two halves of this size.
_HALF = 10**6


def billing_totals(bills: Bills, cutoffs: Sequence[date]) -> list[DataFrame]:
    """By customer and `cutoff_index`. `cutoffs` are in order."""
    return [_charge_totals(bills, cutoffs), _bill_totals(bills.changes, cutoffs)]


def _months_before(cutoffs: Sequence[date], months: int) -> str:
    return pick((add_months(cutoff, -months) for cutoff in cutoffs), "cutoff_index")


def _charge_totals(bills: Bills, cutoffs: Sequence[date]) -> DataFrame:
    """Charges that no window tells apart are summed first, and only those sums are multiplied."""
    edges = sorted({add_months(cutoff, -size) for cutoff in cutoffs for size in (0, *WINDOWS)})
    # The years before any window have been summed already.
    since = date(edges[0].year, 1, 1)
    totals = {"charges": "sum(charges)", "spend": "sum(spend)", "last_charge": "max(last_charge)"}
    older = aggregate(bills.years.where(f"month < {month_of(since)}"), [ID], totals)
    recent = bills.charges.where(f"date >= {literal(since)} AND date < {literal(edges[-1])}")
    high, low = f"(abs(cents) DIV {_HALF})", f"(abs(cents) % {_HALF})"
    sums = {
        "charges": "count(1)",
        "spend": "sum(cents)",
        "high_squares": f"sum({high} * {high})",
        "cross_squares": f"sum({high} * {low})",
        "low_squares": f"sum({low} * {low})",
    }
    ends = {"lowest": "min(cents)", "highest": "max(cents)", "last_charge": "max(date)"}
    periods = aggregate(
        extend(recent, {"period": _period(edges[:-1])}), [ID, "period"], sums | ends
    )
    parts = periods.unionByName(older, allowMissingColumns=True).repartition(ID)
    starts = {f"from_{size}": _months_before(cutoffs, size) for size in WINDOWS}
    for size in WINDOWS:
        inside = f"last_charge >= from_{size}"
        totals |= {f"{name}_{size}": sum_where(inside, name) for name in sums}
        totals[f"lowest_{size}"] = f"min({where(inside, 'lowest')})"
        totals[f"highest_{size}"] = f"max({where(inside, 'highest')})"
    before = at_each(parts, cutoffs).where("last_charge < cutoff")
    return aggregate(extend(before, starts), [ID, "cutoff_index"], totals)


def _period(edges: Sequence[date], passed: int = 0) -> str:
    """How many of the edges `date` has reached, by bisection."""
    if not edges:
        return str(passed)
    half = len(edges) // 2
    earlier, later = _period(edges[:half], passed), _period(edges[half + 1 :], passed + half + 1)
    return f"IF(date < {literal(edges[half])}, {earlier}, {later})"


def _bill_totals(changes: DataFrame, cutoffs: Sequence[date]) -> DataFrame:
    """From the months that have ended. `age` and `since` count back to a bill's two ends."""
    now, longest = pick(map(month_of, cutoffs), "cutoff_index"), max(WINDOWS)
    ages = {"age": f"{now} - month", "since": f"greatest({now} - until, 0)"}
    runs = extend(at_each(changes.where("closing > 0"), cutoffs), ages).where("age > 0")
    opens, closes = (f"shiftleft(1, least({months}, {longest}))" for months in ages)
    totals = {
        "last_bill": "max_by(closing, month)",
        "previous_bill": "max_by(IF(age - since > 1, closing, previous_bill), month)",
        "change_month": f"max({where('closing != previous_bill', 'month')})",
        # A bit for each recent billed month, the latest lowest.
        "billed": f"sum({opens} - {closes})",
    }
    return aggregate(runs, [ID, "cutoff_index"], totals)


def billing_features(cutoffs: Sequence[date]) -> list[Feature]:
    earlier_spend = "(spend_6 - spend_3)"
    has_trend = f"{earlier_spend} > 0 AND spell_start < {_months_before(cutoffs, 6)}"
    return [
        Feature(
            "charge_count", "integer", "coalesce(charges, 0)", "account age", "{} charge(s) so far"
        ),
        Feature(
            "spend", "decimal", money("coalesce(spend, 0)"), "account age", "has paid {} in all"
        ),
        Feature(
            "days_since_last_charge",
            "integer",
            "datediff(cutoff, last_charge)",
            "missed bills",
            "last charged {} day(s) ago",
            if_null="never charged",
        ),
        Feature(
            "last_bill",
            "decimal",
            money("last_bill"),
            "price",
            "the last bill was {}",
            if_null="never billed",
        ),
        Feature(
            "last_bill_change",
            "double",
            "(last_bill - previous_bill) / previous_bill",
            "price change",
            "the last bill changed by {}",
            if_zero="the last bill did not change",
            if_null="fewer than two bills",
            is_share=True,
        ),
        Feature(
            "months_since_bill_change",
            "integer",
            f"{_MONTH} - change_month",
            "price change",
            "the bill changed {} month(s) ago",
            if_null="the bill has never changed",
        ),
        *(feature for size in WINDOWS for feature in _window_features(size)),
        Feature(
            "spend_trend_3m",
            "double",
            where(has_trend, f"(spend_3 - {earlier_spend}) / {earlier_spend}"),
            "price change",
            "spend changed by {} on the quarter before",
            if_zero="spend is level",
            if_null="too little history for a trend in spend",
            is_share=True,
            assumes_monthly_bills=True,
        ),
    ]


def _window_features(size: int) -> list[Feature]:
    count, spend = f"coalesce(charges_{size}, 0)", f"coalesce(spend_{size}, 0)"
    expected = f"least(greatest({_MONTH} - {month_number('spell_start')} - 1, 0), {size})"
    bits = f"bin(coalesce(billed, 0) & (shiftleft(1, {expected}) - 1))"
    lately = f"in the last {size} months"

    def windowed(name: str, kind: str, sql: str, group: str, phrase: str) -> Feature:
        name, phrase, if_null = f"{name}_{size}m", f"{phrase} {lately}", f"no charge {lately}"
        return Feature(name, kind, sql, group, phrase, if_null=if_null, assumes_monthly_bills=True)

    amount = partial(windowed, kind="decimal", group="price")
    return [
        windowed("charge_count", "integer", count, "missed bills", "{} charge(s)"),
        amount("spend", sql=money(spend), phrase="paid {}"),
        windowed(
            "avg_charge",
            "double",
            f"{spend} / (100D * nullif({count}, 0))",
            "price",
            "charges averaged {}",
        ),
        amount("min_charge", sql=money(f"lowest_{size}"), phrase="a smallest charge of {}"),
        amount("max_charge", sql=money(f"highest_{size}"), phrase="a largest charge of {}"),
        windowed(
            "stddev_charge", "double", _deviation(size), "price change", "charges varied by {}"
        ),
        windowed(
            "missed_months",
            "integer",
            f"{expected} - length(replace({bits}, '0', ''))",
            "missed bills",
            "{} month(s) without a bill",
        ),
    ]


def _deviation(size: int) -> str:
    """In exact arithmetic up to the root: doubles lose a cent between large amounts."""

    def exact(name: str, digits: int = 19) -> str:
        return f"CAST({name}_{size} AS DECIMAL({digits},0))"

    squares = (
        f"{exact('high_squares')} * {_HALF * _HALF}BD + {exact('cross_squares')} * {2 * _HALF}BD"
        f" + {exact('low_squares')}"
    )
    spread = f"({squares}) * {exact('charges', 7)} - {exact('spend')} * {exact('spend')}"
    return (
        f"CASE WHEN lowest_{size} = highest_{size} THEN 0D WHEN charges_{size} > 0"
        f" THEN sqrt(CAST({spread} AS DOUBLE)) / (100D * charges_{size}) END"
    )
