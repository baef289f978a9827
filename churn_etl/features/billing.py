"""Features of what a customer was charged.

A **cutoff** is a day from which features look back: they see only earlier days. `cutoff_index` is
its position in the sorted list of cutoffs. A **window** is the last 3, 6 or 12 months before it. A
month's **bill** is the sum of its positive charges, and `spend` is the sum of all charges, refunds
included. Amounts are cents. `spell_start` is the day on which the customer last became active.

`billing_totals` computes the sums, and `billing_features` declares the features as SQL over them.
A `Feature` takes its name, type and SQL, then the group of related features that count as one
reason for a score, and then the sentence that explains it.
"""

from collections.abc import Sequence
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from churn_etl.features.model import Feature
from churn_etl.ledger.days import at_each_cutoff, count_days_reached
from churn_etl.ledger.model import Bills
from churn_etl.months import add_months, month_of
from churn_etl.schema import ID, WINDOWS
from churn_etl.sql import aggregate, extend, literal, money, month_number, pick, sum_where, where

_MONTH = month_number("cutoff")
# Squared cents can outgrow a long. So an amount is split as high * _HALF + low, and the three
# products that make up its square are summed separately.
_HALF = 10**6


def billing_totals(bills: Bills, cutoffs: Sequence[date]) -> list[DataFrame]:
    """Returns two frames of totals by customer and `cutoff_index`: of charges, and of bills."""
    return [_charge_totals(bills, cutoffs), _bill_totals(bills.changes, cutoffs)]


def _months_before(cutoffs: Sequence[date], months: int) -> str:
    """Returns SQL for the day that is so many months before a row's cutoff."""
    return pick((add_months(cutoff, -months) for cutoff in cutoffs), "cutoff_index")


def _charge_totals(bills: Bills, cutoffs: Sequence[date]) -> DataFrame:
    """Returns totals of each customer's charges: all before each cutoff, and those in each window.

    Over all earlier charges, they are the count (`charges`), the sum (`spend`) and the latest date
    (`last_charge`). A window has its months as a suffix, as in `spend_3`. It has the count and the
    sum, the `lowest` and `highest` charge, and the three parts of the sum of squares: see `_HALF`.

    The windows' first and last days cut time into periods. Charges are summed by period first, so
    that only those few sums are repeated for each cutoff.
    """
    edges = sorted({add_months(cutoff, -size) for cutoff in cutoffs for size in (0, *WINDOWS)})
    # For the years before any window, `bills.years` has totals, so single charges are not read.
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
    numbered = extend(recent, {"period": count_days_reached(edges[:-1], "date")})
    periods = aggregate(numbered, [ID, "period"], sums | ends)
    parts = periods.unionByName(older, allowMissingColumns=True).repartition(ID)
    starts = {f"from_{size}": _months_before(cutoffs, size) for size in WINDOWS}
    for size in WINDOWS:
        inside = f"last_charge >= from_{size}"
        totals |= {f"{name}_{size}": sum_where(inside, name) for name in sums}
        totals[f"lowest_{size}"] = f"min({where(inside, 'lowest')})"
        totals[f"highest_{size}"] = f"max({where(inside, 'highest')})"
    before = at_each_cutoff(parts, cutoffs).where("last_charge < cutoff")
    return aggregate(extend(before, starts), [ID, "cutoff_index"], totals)


def _bill_totals(changes: DataFrame, cutoffs: Sequence[date]) -> DataFrame:
    """Returns each customer's last two bills and recently billed months, at each cutoff.

    Only months that have ended count. `change_month` is the latest whose bill differed from the
    bill before it.

    A row of `changes` is a run of months with the same bill, `closing`. The run lasts from `month`
    up to but not including `until`, and `previous_bill` is the last bill before it that was not 0.
    `age` is how many months before the cutoff the run began, and `since` how many ago it ended.
    """
    now, longest = pick(map(month_of, cutoffs), "cutoff_index"), max(WINDOWS)
    ages = {"age": f"{now} - month", "since": f"greatest({now} - until, 0)"}
    runs = extend(at_each_cutoff(changes.where("closing > 0"), cutoffs), ages).where("age > 0")
    opens, closes = (f"shiftleft(1, least({months}, {longest}))" for months in ages)
    totals = {
        "last_bill": "max_by(closing, month)",
        # If the latest run has lasted over a month, the bill before last is in that run too.
        "previous_bill": "max_by(IF(age - since > 1, closing, previous_bill), month)",
        "change_month": f"max({where('closing != previous_bill', 'month')})",
        # One bit for each recent month that had a bill. The latest month is the lowest bit.
        # A run sets its bits as 2^age - 2^since: an age of 3 and a `since` of 1 give binary 110.
        "billed": f"sum({opens} - {closes})",
    }
    return aggregate(runs, [ID, "cutoff_index"], totals)


def billing_features(cutoffs: Sequence[date]) -> list[Feature]:
    """Returns the features of charges and bills, as SQL over `billing_totals`."""
    earlier_spend = "(spend_6 - spend_3)"
    has_trend = f"{earlier_spend} > 0 AND spell_start < {_months_before(cutoffs, 6)}"
    return [
        Feature(
            "charge_count",
            "integer",
            "coalesce(charges, 0)",
            "account age",
            "{} charge(s) so far",
            meaning="The number of charges before the cutoff.",
        ),
        Feature(
            "spend",
            "decimal",
            money("coalesce(spend, 0)"),
            "account age",
            "has paid {} in all",
            meaning="The sum of the charges before the cutoff. 0 if there are none.",
        ),
        Feature(
            "days_since_last_charge",
            "integer",
            "datediff(cutoff, last_charge)",
            "missed bills",
            "last charged {} day(s) ago",
            if_null="never charged",
            meaning="Days from the latest charge to the cutoff. Null without a charge.",
            assumes_monthly_bills=True,
        ),
        Feature(
            "last_bill",
            "decimal",
            money("last_bill"),
            "price",
            "the last bill was {}",
            if_null="never billed",
            meaning="The bill of the latest billed month. Null without a bill.",
        ),
        Feature(
            "last_bill_change",
            "double",
            "(last_bill - previous_bill) / previous_bill",
            "price change",
            "the last bill changed by {}",
            if_zero="the last bill did not change",
            meaning="`last_bill` ÷ the bill before it, minus 1. Months without a bill are"
            " skipped. Null without two bills.",
            is_share=True,
        ),
        Feature(
            "months_since_bill_change",
            "integer",
            f"{_MONTH} - change_month",
            "price change",
            "the bill changed {} month(s) ago",
            meaning="Months since the latest bill that differed from the one before it. A first"
            " bill is no change. Null without a change.",
        ),
        *(feature for size in WINDOWS for feature in _window_features(size)),
        Feature(
            "spend_trend_3m",
            "double",
            where(has_trend, f"(spend_3 - {earlier_spend}) / {earlier_spend}"),
            "price change",
            "spend changed by {} on the quarter before",
            if_zero="spend is level",
            meaning="`spend_3m` ÷ (`spend_6m` - `spend_3m`), minus 1. Null unless the divisor"
            " is positive and the current spell began over 6 months before the cutoff.",
            is_share=True,
            assumes_monthly_bills=True,
        ),
    ]


def _window_features(size: int) -> list[Feature]:
    """Returns the features of the charges in the last `size` months."""
    count, spend = f"coalesce(charges_{size}, 0)", f"coalesce(spend_{size}, 0)"
    # A bill is expected in each whole month of the window since the customer last became active.
    expected = f"least(greatest({_MONTH} - {month_number('spell_start')} - 1, 0), {size})"
    # `billed` has a bit for each recent month, latest lowest. This is those of the expected months
    # as text, such as "101", in which each 1 is a month with a bill.
    bits = f"bin(coalesce(billed, 0) & (shiftleft(1, {expected}) - 1))"
    lately = f"in the last {size} months"

    def windowed(name: str, kind: str, sql: str, group: str, phrase: str, meaning: str) -> Feature:
        """Returns a feature of type `kind`, with the window added to its name and its sentence."""
        name, phrase, if_null = f"{name}_{size}m", f"{phrase} {lately}", f"no charge {lately}"
        return Feature(
            name,
            kind,
            sql,
            group,
            phrase,
            if_null=if_null,
            assumes_monthly_bills=True,
            meaning=meaning,
        )

    amount = partial(windowed, kind="decimal", group="price")
    return [
        windowed(
            "charge_count",
            "integer",
            count,
            "missed bills",
            "{} charge(s)",
            meaning=f"The number of charges {lately}.",
        ),
        amount(
            "spend",
            sql=money(spend),
            phrase="paid {}",
            meaning=f"The sum of the charges {lately}. 0 if there are none.",
        ),
        windowed(
            "avg_charge",
            "double",
            f"{spend} / (100D * nullif({count}, 0))",
            "price",
            "charges averaged {}",
            meaning=f"The mean charge {lately}. Null without one.",
        ),
        amount(
            "min_charge",
            sql=money(f"lowest_{size}"),
            phrase="a smallest charge of {}",
            meaning=f"The smallest charge {lately}. Null without one.",
        ),
        amount(
            "max_charge",
            sql=money(f"highest_{size}"),
            phrase="a largest charge of {}",
            meaning=f"The largest charge {lately}. Null without one.",
        ),
        windowed(
            "stddev_charge",
            "double",
            _deviation(size),
            "price change",
            "charges varied by {}",
            meaning=f"The population standard deviation of the charges {lately}. Null without a"
            " charge.",
        ),
        windowed(
            "missed_months",
            "integer",
            f"{expected} - length(replace({bits}, '0', ''))",
            "missed bills",
            "{} month(s) without a bill",
            meaning=f"How many of the last {size} whole months have no bill. Only months after"
            " the one in which the current spell began count.",
        ),
    ]


def _deviation(size: int) -> str:
    """Returns SQL for the standard deviation of the charges in a window, in units of money.

    For n charges, that is sqrt(n * sum of squares - sum ** 2) / n, over the columns of
    `_charge_totals` for the last `size` months. The SQL uses exact decimals until it takes the
    square root, because doubles would lose a difference of a cent between large amounts.
    """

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
