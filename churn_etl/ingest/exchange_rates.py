"""Checks the rows of [exchange_rates], and keeps each currency's last rate of each month.

These rates give only `currency_mrr`. Every other figure is at churn.toml's fixed `rates`. The rows
belong to no customer, so none can be left out with one: a bad row stops the run.
"""

from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal
from string import ascii_uppercase, digits

from pyspark.sql import DataFrame

from churn_etl.config.model import EXCHANGE_RATES, Business
from churn_etl.errors import ChurnError
from churn_etl.ledger.model import ExchangeRates
from churn_etl.sources.parts import MALFORMED
from churn_etl.sources.types.conform import instant, original
from churn_etl.sources.types.currencies import CURRENCY_CODE
from churn_etl.sources.types.labels import is_blank
from churn_etl.sql import aggregate, literal, month_number, select, where


def monthly_rates(rows: DataFrame, business: Business) -> tuple[ExchangeRates, int]:
    """Returns each currency's last rate of each month, and the table's number of rows.

    The rates are keyed by currency code, and then by month number. Only the currencies in
    churn.toml's `rates` are returned. It runs one query, and raises at a bad row, or if a
    currency's rates are upside down.
    """
    is_used = (
        f"{CURRENCY_CODE} IN ({', '.join(map(literal, [business.currency, *business.rates]))})"
    )
    columns = {
        "code": where(is_used, CURRENCY_CODE),
        "month": month_number("date"),
        "moment": instant("date"),
        "fault": _fault(is_used, business.currency),
    }
    moments = aggregate(
        select(rows, columns, keep=["date", "rate"]),
        ["code", "month", "date", "moment"],
        {"n": "count(1)", "low": "min(rate)", "high": "max(rate)", "fault": "min(fault)"},
    )
    two_rates = "concat(code, ' has different rates for ', CAST(date AS STRING))"
    measures = {
        "n": "sum(n)",
        "rate": "max_by(high, moment)",
        "fault": f"min(coalesce(fault, {where('low != high', two_rates)}))",
    }
    months = aggregate(moments, ["code", "month"], measures).collect()
    if faults := [row.fault for row in months if row.fault]:
        raise ChurnError(
            f"{EXCHANGE_RATES}: {min(faults)}.\nEach row must say what one unit of a currency was"
            f" worth in {business.currency}, from its date on. Correct it, or leave it out with"
            " where."
        )
    rates: dict[str, dict[int, Decimal]] = defaultdict(dict)
    for row in months:
        if row.code and row.code != business.currency:
            rates[row.code][row.month] = Decimal(repr(row.rate))
    for code, by_month in rates.items():
        _refuse_inverse(code, by_month.values(), business)
    return dict(rates), sum(row.n for row in months)


def _fault(is_used: str, own_currency: str | None) -> str:
    """Returns SQL for what is wrong with a row, in words, or null if nothing is.

    `is_used` is SQL for whether the business uses the row's currency. If it does not, the row's
    date and rate are not checked. `own_currency` is the currency of the results.
    """
    # The rate itself is not shown, because a GPU cannot print a double.
    code, day = (f"substr(coalesce({c}, ''), 1, 40)" for c in (CURRENCY_CODE, original("date")))
    its_rate = f"'the rate of ', {code}, ' on ', {day}"
    return f"""CASE
        WHEN {MALFORMED} THEN 'a row does not fit the header or the syntax of its file'
        WHEN {is_blank("currency")} THEN concat('a row of "', {day}, '" has no currency')
        WHEN translate({CURRENCY_CODE}, '{ascii_uppercase}{digits}', '') != ''
            THEN concat('"', {code}, '" is not a code such as EUR')
        WHEN NOT {is_used} THEN NULL
        WHEN date IS NULL THEN concat({code}, ' has the unreadable date "', {day}, '"')
        WHEN coalesce(rate, 0) <= 0 THEN concat({its_rate}, ' is not a positive number')
        WHEN {CURRENCY_CODE} = {literal(own_currency)} AND rate != 1
            THEN concat({its_rate}, ' is not 1, although it is the currency of the results') END"""


def _refuse_inverse(code: str, rates: Collection[Decimal], business: Business) -> None:
    """Raises if the rates are clearly upside down, such as 150 for a yen that is worth 0.0067."""
    fixed = float(business.rates[code])

    def any_near_fixed(values: Collection[float]) -> bool:
        return any(fixed / 1.25 <= value <= fixed * 1.25 for value in values)

    given = [float(rate) for rate in rates]
    if not any_near_fixed(given) and any_near_fixed([1 / rate for rate in given]):
        raise ChurnError(
            f"{EXCHANGE_RATES}: {code} has rates such as {max(given):g}, but its fixed rate is"
            f" {fixed:g}. They seem to say what one {business.currency} is worth in {code}.\n"
            f'Under [{EXCHANGE_RATES}], write rate = {{ sql = "1 / COLUMN" }}.'
        )
