"""SQL that converts a row's amount into the business's currency, and to one month's worth.

It reads the row's `amount`, in hundredths, its `currency`, and `months`: the text that gives its
billing term, such as "annual" or "3 months".
"""

from fractions import Fraction
from string import ascii_lowercase, digits

from churn_etl.config.model import Business
from churn_etl.sources.types.currencies import CURRENCY_CODE
from churn_etl.sql import floor, literal, matches

# The words that messages suggest for a term, and the months of each.
TERM_WORDS = {"weekly": 12 / 52, "monthly": 1, "quarterly": 3, "semi-annual": 6, "annual": 12}

# Finer than any published rate, and small enough for exact decimal arithmetic.
_FINEST_RATE = 10**12
# The units of a term, by their months. They are spelled as they remain once digits, spaces and
# hyphens are removed, so ISO 8601's P1M is "pm".
TERM_UNITS = {
    12 / 52: "week weeks weekly w wk wks pw",
    24 / 52: "fortnight fortnightly biweekly",
    1: "month months monthly m mo mos mth mths pm",
    3: "quarter quarters quarterly",
    6: "semiannual semiannually halfyear halfyearly",
    12: "year years yearly annual annually y yr yrs py",
    24: "biennial biennially",
    36: "triennial triennially",
}
_COUNT = r"^([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)$"


def term_months() -> str:
    """Returns SQL for the number of months in the text `months`, or null if it cannot be read.

    The text may be a count, a unit or both: 3, quarterly, 3 months, P3M.
    """
    word = "replace(lower(trim(months)), 'every', '')"
    # A dash after the count is dropped, as in "3-month". One before it stays, so -3 is unreadable.
    count = f"TRIM(TRAILING '-' FROM btrim({word}, '{ascii_lowercase} _()'))"
    unit = f"translate({word}, '{digits}. -_()', '')"
    sizes = " ".join(
        f"WHEN {unit} IN ({', '.join(map(literal, words.split()))}) THEN {size}D"
        for size, words in TERM_UNITS.items()
    )
    # A unit without any count, such as "quarterly", is one of that unit.
    times = (
        f"CASE WHEN {matches(count, _COUNT)} THEN nullif(CAST({count} AS DOUBLE), 0D)"
        f" WHEN translate({word}, '{ascii_lowercase} -_', '') = '' AND {unit} != '' THEN 1D END"
    )
    return f"{times} * CASE WHEN {unit} = '' THEN 1D {sizes} END"


def rate_columns(business: Business) -> dict[str, str]:
    """Returns SQL for a row's exchange rate, as the exact fraction `rate_top` / `rate_bottom`.

    Both are null for a currency that has no rate.
    """
    rates = {
        code: rate.limit_denominator(_FINEST_RATE)
        for code, rate in {**business.rates, str(business.currency): Fraction(1)}.items()
    }

    def by_currency(part: str) -> str:
        cases = (f"WHEN {literal(code)} THEN {getattr(r, part)}L" for code, r in rates.items())
        return f"CASE {CURRENCY_CODE} {' '.join(cases)} END"

    return {"rate_top": by_currency("numerator"), "rate_bottom": by_currency("denominator")}


def fixed_rate(business: Business) -> str:
    """Returns SQL for a row's exchange rate as a double, to show. Amounts use `rate_columns`."""
    parts = rate_columns(business)
    return f"CAST({parts['rate_top']} AS DOUBLE) / CAST({parts['rate_bottom']} AS DOUBLE)"


def cents_for(months: str, *, has_rate: bool) -> str:
    """Returns SQL for `amount` x rate / `months`, in whole cents, with a half rounded away from 0.

    The argument `months` is SQL for a number, and not the text column of that name. The arithmetic
    is exact if that number is whole. `has_rate` says that the row has `rate_columns`; otherwise the
    rate is 1.
    """
    whole = f"CAST({months} AS BIGINT)"
    if has_rate:
        top = "CAST(abs(amount) AS DECIMAL(13,0)) * CAST(rate_top AS DECIMAL(19,0))"
        bottom = f"CAST(rate_bottom * {whole} AS DECIMAL(19,0))"
    else:
        top, bottom = "abs(amount)", whole
    rate = "(rate_top / rate_bottom)" if has_rate else "1D"
    exact = f"CAST((2 * {top} + {bottom}) DIV (2 * {bottom}) AS BIGINT)"
    # A term such as a week is no exact double. The small extra keeps that error from rounding a
    # half cent down.
    nearly = floor(f"abs(amount) * {rate} / {months} + 0.5000001D")
    return f"IF(amount < 0, -1, 1) * IF({months} = {whole}, {exact}, {nearly})"
