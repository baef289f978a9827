"""Compares each customer's MRR with another system's, and names the likely cause of a difference.

`ours` and `theirs` are cents at a month's close. The month of the as-of date closes on that date.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.days import at_each
from churn_etl.months import month_end, month_of
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, month_number, repeat, select, union_all

# In percent: the usual rates of VAT, GST and sales tax, and the usual discounts.
_TAX_RATES = (
    *(5, 6, 6.25, 7, 7.25, 7.5, 7.7, 8, 8.1, 8.25, 8.875, 9, 10, 11, 12, 13, 14, 14.975, 15),
    *(16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 25.5, 27),
)
_DISCOUNTS = (5, 10, 15, 20, 25, 30, 35, 40, 50)
# What is gathered for each customer and month. Ours before and after are null unless they differ.
_FIGURES = ("ours", "ours_before", "ours_after", "theirs", "theirs_before", "theirs_after", "off")


def their_figures(rows: DataFrame, as_of: date) -> DataFrame:
    """Returns the `month` and `cents` of each row of [reconcile], up to the as-of date's month."""
    month = month_number("month") if "month" in rows.columns else str(month_of(as_of))
    figures = select(rows, {"month": month}, keep=[ID, "cents"])
    return figures.where(f"month <= {month_of(as_of)}")


def differences(
    changes: DataFrame, lines: DataFrame, theirs: DataFrame, months: Sequence[int], as_of: date
) -> DataFrame:
    """Returns `ours`, `theirs` and `likely_cause` for each customer and month where they differ.

    `changes` has a row for each customer and month in which our MRR changed, with the cents at its
    `opening` and `closing`. `lines` has our subscription rows, each with its days and its MRR.
    `months` are those that the other system has.
    """
    steps = changes.where("opening != closing").select(ID, "month", "opening", "closing")
    runs = with_neighbours(steps, [ID], "month", after={"next_month": "month"})
    bounds = {
        "since": f"greatest(month, {min(months)})",
        "up_to": f"least(next_month, {max(months) + 1})",
    }
    runs = extend(runs, bounds).where("closing > 0 AND since < up_to")
    closes = [min(month_end(month), as_of) for month in months]
    discounts = at_each(lines.where("monthly_cents < 0"), closes).where(
        "start <= cutoff AND coalesce(`end` > cutoff, true)"
    )
    parts = (
        _figure(
            repeat(runs, "CAST(up_to - since AS INT)", "later"), "since + later", "ours", "closing"
        ),
        _figure(steps, "month", "ours_before", "opening"),
        _figure(steps, "month - 1", "ours_after", "closing"),
        _figure(theirs, "month", "theirs", "cents"),
        _figure(theirs, "month + 1", "theirs_before", "cents"),
        _figure(theirs, "month - 1", "theirs_after", "cents"),
        _figure(discounts, month_number("cutoff"), "off", "-monthly_cents"),
    )
    compared = f"({', '.join(map(str, months))})"
    sums = {name: f"sum({name})" for name in _FIGURES}
    sums |= {name: f"coalesce(sum({name}), 0L)" for name in _FIGURES if name.startswith("theirs")}
    sums["ours"] = "coalesce(sum(ours), 0L)"
    rows = aggregate(union_all(parts).where(f"month IN {compared}"), [ID, "month"], sums)
    cases = " ".join(f"WHEN {holds} THEN {literal(cause)}" for cause, holds in _causes(compared))
    cause = {"likely_cause": f"CASE {cases} END"}
    return select(rows.where("ours != theirs"), cause, keep=[ID, "month", "ours", "theirs"])


def _figure(rows: DataFrame, month: str, name: str, cents: str) -> DataFrame:
    """Returns the rows with a column for each of `_FIGURES`, of which only `name` is filled."""
    blanks = dict.fromkeys(_FIGURES, "CAST(NULL AS BIGINT)")
    return select(rows, {"month": f"CAST({month} AS INT)", **blanks, name: cents}, keep=[ID])


def _causes(compared: str) -> Iterator[tuple[str, str]]:
    """Yields each cause with SQL for whether it fits. The first that fits is taken."""
    for side, other, month in (("before", "after", "month + 1"), ("after", "before", "month - 1")):
        # It is no delay if their next month shows that they never caught up.
        stays = f"{month} IN {compared} AND theirs_{other} = theirs"
        yield "a month's delay", f"abs(theirs - ours_{side}) <= 1 AND NOT ({stays})"
    yield "discount", "abs(theirs - ours - off) <= 1"
    yield "only ours", "theirs = 0"
    yield "only theirs", "ours = 0"
    for factor in (12, 100):
        either = f"{_is_times('theirs', 'ours', factor)} OR {_is_times('ours', 'theirs', factor)}"
        yield f"factor of {factor}", either
    # 125 for 100 is a tax of 25%, or else 100 is 125 less 20%. The other system is asked first
    # whether it added a tax or took off a discount, and only then is ours.
    for changed, plain in (("theirs", "ours"), ("ours", "theirs")):
        for rate in _TAX_RATES:
            yield f"tax of {rate}%", _is_times(changed, plain, 1 + rate / 100)
        for rate in _DISCOUNTS:
            yield f"discount of {rate}%", _is_times(changed, plain, 1 - rate / 100)


def _is_times(product: str, base: str, factor: float) -> str:
    """Returns SQL for whether one amount is the other times the factor, but for their rounding."""
    return f"abs({product} - {base} * {factor:.6f}D) <= {0.6 * (1 + factor):.2f}D"
