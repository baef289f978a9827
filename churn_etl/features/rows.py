"""Features at cutoffs. docs/features.md defines each column.

Each month counts towards every later cutoff, in one aggregate and one join however many cutoffs
there are. Nothing dated on or after a cutoff enters its features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger import life
from churn_etl.ledger.lifetimes import HALF
from churn_etl.months import day_after, first_day, latest_cutoff
from churn_etl.schema import ID, WINDOWS
from churn_etl.sql import (
    aggregate,
    array,
    extend,
    literal,
    money,
    month_number,
    pick,
    select,
    sum_where,
    where,
)
from churn_etl.telco.categories import Categories
from churn_etl.telco.schema import WIDE_CATEGORIES, WIDE_COLUMNS


@dataclass(frozen=True)
class History:
    timeline: DataFrame
    customers: DataFrame
    categories: Categories
    as_of: date


def customer_features(history: History, *, current_attributes: bool) -> DataFrame:
    current = _current_attributes(history.categories) if current_attributes else {}
    rows = _active_rows(history, [latest_cutoff(history.as_of)])
    staying = rows.where(f"NOT {life.left_before(literal(day_after(history.as_of)))}")
    return select(staying, {**_features(), **current})


def training_set(
    history: History, cutoffs: Sequence[int], *, horizon: int, lead: int, current_attributes: bool
) -> DataFrame:
    current = _current_attributes(history.categories) if current_attributes else {}
    unobserved = literal(day_after(history.as_of))
    next_termination = life.first_from("terminations", "cutoff")
    rows = extend(_active_rows(history, cutoffs), {"next_termination": next_termination})
    rows = extend(rows, {"leaving": where(f"next_termination < {unobserved}", "next_termination")})
    months_to_leaving = f"{month_number('leaving')} - cutoff_month"
    labels = {
        "churned": where(
            f"cutoff_month + {lead + horizon} <= {latest_cutoff(history.as_of)}",
            f"coalesce({months_to_leaving} < {lead + horizon}, false)",
        ),
        "event_observed": "leaving IS NOT NULL",
        "duration_days": f"CAST(datediff(coalesce(leaving, {unobserved}), cutoff) AS BIGINT)",
    }
    if lead:
        rows = rows.where(f"leaving IS NULL OR {months_to_leaving} >= {lead}")
    return select(rows, {**_features(), **current, **labels})


def _current_attributes(categories: Categories) -> dict[str, str]:
    columns = {
        **{name: categories.label(name) for name in WIDE_CATEGORIES},
        "SeniorCitizen": "SeniorCitizen",
        "MonthlyCharges": money("MonthlyCharges"),
    }
    return {f"current_{name}": columns[name] for name in WIDE_COLUMNS if name in columns}


def _active_rows(history: History, cutoffs: Sequence[int]) -> DataFrame:
    """For each cutoff and customer active at it: their totals so far, and their life."""
    pairs = history.timeline.selectExpr("*", f"explode({array(cutoffs)}) AS cutoff_month")
    earlier = extend(pairs.where("month < cutoff_month"), {"age": "cutoff_month - month"})
    totals = aggregate(earlier, [ID, "cutoff_month"], _totals())
    known = (*life.COLUMNS, "dateOfBirth", "SeniorCitizen", "MonthlyCharges", *WIDE_CATEGORIES)
    rows = totals.join(history.customers.select(ID, *known).hint("shuffle_hash"), ID, "inner")
    days = map(first_day, range(min(cutoffs), max(cutoffs) + 1))
    rows = extend(rows, {"cutoff": pick(days, f"cutoff_month - {min(cutoffs)}")})
    rows = extend(
        rows.where(life.active_at("cutoff")), {"ends": life.before("terminations", "cutoff")}
    )
    rows = extend(rows, {"last_end": "array_max(ends)"})
    rows = extend(rows, {"spell_start": life.spell_start("last_end")})
    return extend(rows, {"spell_age": f"cutoff_month - {month_number('spell_start')}"})


def _totals() -> dict[str, str]:
    billed_month = where("bill > 0", "month")
    totals = {
        "charges": "sum(charges)",
        "spend": "sum(spend)",
        "last_charge": "max(last_charge)",
        "last_bill": f"max_by(bill, {billed_month})",
        "previous_bill": f"max_by(previous_bill, {billed_month})",
        "change_month": f"max({where('bill > 0 AND bill != previous_bill', 'month')})",
        # A bit for each recent billed month, the latest lowest; each month has one bill.
        "billed": sum_where(f"bill > 0 AND age <= {max(WINDOWS)}", "shiftleft(1, age - 1)"),
    }
    for months in WINDOWS:
        inside = f"age <= {months}"
        totals |= {
            f"{name}_{months}": sum_where(inside, name)
            for name in ("charges", "spend", "high_squares", "cross_squares", "low_squares")
        }
        totals[f"lowest_{months}"] = f"min({where(inside, 'lowest')})"
        totals[f"highest_{months}"] = f"max({where(inside, 'highest')})"
    return totals


def _features() -> dict[str, str]:
    lived = f"cutoff_month - {month_number('dateOfBirth')} - IF(dayofmonth(dateOfBirth) > 1, 1, 0)"
    earlier_spend = "(spend_6 - spend_3)"
    features = {
        ID: ID,
        "cutoff": "cutoff",
        "age_years": f"floor(({lived}) / 12)",
        "account_age_months": f"CAST(cutoff_month - {month_number('start')} AS BIGINT)",
        "prior_terminations": "CAST(size(ends) AS BIGINT)",
        "charge_count": "charges",
        "spend": money("spend"),
        "days_since_last_charge": "CAST(datediff(cutoff, last_charge) AS BIGINT)",
        "last_bill": money("last_bill"),
        "last_bill_change": "(last_bill - previous_bill) / previous_bill",
        "months_since_bill_change": "CAST(cutoff_month - change_month AS BIGINT)",
    }
    for months in WINDOWS:
        features |= _window_features(months)
    features["spend_trend_3m"] = where(
        f"{earlier_spend} > 0 AND spell_age > 6", f"(spend_3 - {earlier_spend}) / {earlier_spend}"
    )
    return features


def _window_features(months: int) -> dict[str, str]:
    count, spend = f"charges_{months}", f"spend_{months}"
    expected = f"least(spell_age - 1, {months})"
    billed = f"length(replace(bin(billed & (shiftleft(1, {expected}) - 1)), '0', ''))"
    return {
        f"charge_count_{months}m": count,
        f"spend_{months}m": money(spend),
        f"avg_charge_{months}m": f"{spend} / (100D * nullif({count}, 0))",
        f"min_charge_{months}m": money(f"lowest_{months}"),
        f"max_charge_{months}m": money(f"highest_{months}"),
        f"stddev_charge_{months}m": _deviation(months),
        f"missed_months_{months}m": f"CAST({expected} - {billed} AS BIGINT)",
    }


def _deviation(months: int) -> str:
    """In exact arithmetic up to the root: doubles lose a cent between large amounts."""

    def exact(name: str, digits: int = 19) -> str:
        return f"CAST({name}_{months} AS DECIMAL({digits},0))"

    squares = (
        f"{exact('high_squares')} * {HALF * HALF}BD + {exact('cross_squares')} * {2 * HALF}BD"
        f" + {exact('low_squares')}"
    )
    spread = f"({squares}) * {exact('charges', 7)} - {exact('spend')} * {exact('spend')}"
    return (
        f"CASE WHEN lowest_{months} = highest_{months} THEN 0D WHEN charges_{months} > 0"
        f" THEN sqrt(CAST({spread} AS DOUBLE)) / (100D * charges_{months}) END"
    )
