"""Compares each customer's MRR with another system's, and names the likely cause of a difference.

The other system's figures, such as a billing system's own report, are the table [reconcile] of
churn.toml. These columns hold a customer's cents at a month's close. The month of the as-of date
closes on that date.

- `ours` is the MRR that this run computed, and `theirs` is the other system's. No row means 0.
- `ours_before` and `ours_after` are ours in the previous and the next month. Each is null if it
  equals `ours`.
- `theirs_before` and `theirs_after` are theirs in the previous and the next month.
- `off` is what our discounts and credits take off, as a positive number, or null if there are none.

A month is a number, as in `sql.month_number`.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.days import at_each_cutoff
from churn_etl.months import month_end, month_of
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, month_number, repeat, select, union_all

# In percent: the usual rates of VAT, GST and sales tax, and the usual discounts.
_TAX_RATES = (
    *(5, 6, 6.25, 7, 7.25, 7.5, 7.7, 8, 8.1, 8.25, 8.875, 9, 10, 11, 12, 13, 14, 14.975, 15),
    *(16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 25.5, 27),
)
_DISCOUNTS = (5, 10, 15, 20, 25, 30, 35, 40, 50)
# The columns that are gathered for each customer and month.
_FIGURES = ("ours", "ours_before", "ours_after", "theirs", "theirs_before", "theirs_after", "off")
_MAY_BE_NULL = ("ours_before", "ours_after", "off")


def their_figures(rows: DataFrame, as_of: date) -> DataFrame:
    """Returns the customer, `month` and `cents` of each row of [reconcile].

    Rows after the as-of date's month are left out. If the table has no `month`, all its rows are
    taken to be of the as-of date's month.
    """
    month = month_number("month") if "month" in rows.columns else str(month_of(as_of))
    figures = select(rows, {"month": month}, keep=[ID, "cents"])
    return figures.where(f"month <= {month_of(as_of)}")


def differences(
    changes: DataFrame, lines: DataFrame, theirs: DataFrame, months: Sequence[int], as_of: date
) -> DataFrame:
    """Returns `ours`, `theirs` and `likely_cause` for each customer and month where they differ.

    - `changes` has a row for each customer and month in which our MRR changed, with the cents at
      its `opening` and `closing`.
    - `lines` has our subscription rows, each with its `start`, `end` and `monthly_cents`, which is
      negative for a discount or a credit.
    - `theirs` is the result of `their_figures`.
    - `months` are the months to compare, and must not be empty.

    `likely_cause` is null if none of `_causes` fits.
    """
    steps = changes.where("opening != closing").select(ID, "month", "opening", "closing")
    # Our MRR stays at a change's `closing` from `since` to just before `up_to`.
    runs = with_neighbours(steps, [ID], "month", after={"next_month": "month"})
    bounds = {
        "since": f"greatest(month, {min(months)})",
        "up_to": f"least(next_month, {max(months) + 1})",
    }
    runs = extend(runs, bounds).where("closing > 0 AND since < up_to")
    closes = [min(month_end(month), as_of) for month in months]
    # `at_each_cutoff` repeats each row for every day in `closes`, with that day as `cutoff`.
    discounts = at_each_cutoff(lines.where("monthly_cents < 0"), closes).where(
        "start <= cutoff AND coalesce(`end` > cutoff, true)"
    )
    # Each part fills one of `_FIGURES`, so one union and one sum put them side by side.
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
    sums = {
        name: f"sum({name})" if name in _MAY_BE_NULL else f"coalesce(sum({name}), 0L)"
        for name in _FIGURES
    }
    rows = aggregate(union_all(parts).where(f"month IN {compared}"), [ID, "month"], sums)
    cases = " ".join(f"WHEN {holds} THEN {literal(cause)}" for cause, holds in _causes(compared))
    cause = {"likely_cause": f"CASE {cases} END"}
    return select(rows.where("ours != theirs"), cause, keep=[ID, "month", "ours", "theirs"])


def _figure(rows: DataFrame, month: str, name: str, cents: str) -> DataFrame:
    """Returns the customer, a `month` and each of `_FIGURES`, of which only `name` is not null.

    `month` and `cents` are SQL over `rows`, for the month and for the value of the column `name`.
    """
    blanks = dict.fromkeys(_FIGURES, "CAST(NULL AS BIGINT)")
    return select(rows, {"month": f"CAST({month} AS INT)", **blanks, name: cents}, keep=[ID])


def _causes(compared: str) -> Iterator[tuple[str, str]]:
    """Yields the name of each cause, with SQL for whether it fits. The first that fits is taken.

    The SQL reads the columns in `_FIGURES`, and allows for rounding. `compared` is an SQL list of
    the months that are compared, such as "(24300, 24301)".
    """
    for side, other, month in (("before", "after", "month + 1"), ("after", "before", "month - 1")):
        # Their figure is ours of the month before, or of the month after. That is no delay if they
        # have the same figure in the month on the other side, since they then never caught up.
        stays = f"{month} IN {compared} AND theirs_{other} = theirs"
        yield "a month's delay", f"abs(theirs - ours_{side}) <= 1 AND NOT ({stays})"
    # Their figure is ours without our discounts.
    yield "discount", "abs(theirs - ours - off) <= 1"
    yield "only ours", "theirs = 0"
    yield "only theirs", "ours = 0"
    # One side has a yearly price, or has cents.
    for factor in (12, 100):
        either = f"{_is_times('theirs', 'ours', factor)} OR {_is_times('ours', 'theirs', factor)}"
        yield f"factor of {factor}", either
    # Two causes can fit: 125 against 100 is a tax of 25% on one side, or a discount of 20% on the
    # other. So first try a tax or a discount in their figure, and only then in ours.
    for changed, plain in (("theirs", "ours"), ("ours", "theirs")):
        for rate in _TAX_RATES:
            yield f"tax of {rate}%", _is_times(changed, plain, 1 + rate / 100)
        for rate in _DISCOUNTS:
            yield f"discount of {rate}%", _is_times(changed, plain, 1 - rate / 100)


def _is_times(product: str, base: str, factor: float) -> str:
    """Returns SQL for whether the column `product` is the column `base` times the factor.

    Both were rounded to whole cents, so each may be off by up to 0.6 of a cent.
    """
    return f"abs({product} - {base} * {factor:.6f}D) <= {0.6 * (1 + factor):.2f}D"
