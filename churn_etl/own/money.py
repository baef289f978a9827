"""Amounts in the business's currency, and for one month. SQL over conformed columns."""

from fractions import Fraction

from churn_etl.business.model import Business
from churn_etl.sql import literal, matches

TERM_WORDS = {
    **dict.fromkeys(("month", "monthly"), 1),
    **dict.fromkeys(("quarter", "quarterly"), 3),
    **dict.fromkeys(("year", "yearly", "annual", "annually"), 12),
}
CURRENCY_CODE = "upper(trim(currency))"

# Finer than any published rate, and small enough for exact decimal arithmetic.
_FINEST_RATE = 10**12
_TERM = r"^([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)$"


def term_months() -> str:
    """Null if `months` is neither a number nor a known word."""
    word = "lower(trim(months))"
    words = " ".join(f"WHEN {word} = '{name}' THEN {size}D" for name, size in TERM_WORDS.items())
    return f"CASE {words} WHEN {matches(word, _TERM)} THEN nullif(CAST({word} AS DOUBLE), 0D) END"


def rate_columns(business: Business) -> dict[str, str]:
    """A row's rate as a fraction, `rate_top` over `rate_bottom`; null if it has none."""
    rates = {
        code: rate.limit_denominator(_FINEST_RATE)
        for code, rate in {**business.rates, str(business.currency): Fraction(1)}.items()
    }

    def by_currency(part: str) -> str:
        cases = (f"WHEN {literal(code)} THEN {getattr(r, part)}L" for code, r in rates.items())
        return f"CASE {CURRENCY_CODE} {' '.join(cases)} END"

    return {"rate_top": by_currency("numerator"), "rate_bottom": by_currency("denominator")}


def cents_for(months: str, *, has_rate: bool) -> str:
    """`amount` x rate / `months`, rounded half up, exactly unless the term has a fraction."""
    whole = f"CAST({months} AS BIGINT)"
    if has_rate:
        top = "CAST(abs(amount) AS DECIMAL(13,0)) * CAST(rate_top AS DECIMAL(19,0))"
        bottom = f"CAST(rate_bottom * {whole} AS DECIMAL(19,0))"
    else:
        top, bottom = "abs(amount)", whole
    rate = "(rate_top / rate_bottom)" if has_rate else "1D"
    exact = f"CAST((2 * {top} + {bottom}) DIV (2 * {bottom}) AS BIGINT)"
    nearly = f"CAST(floor(abs(amount) * {rate} / {months} + 0.5D) AS BIGINT)"
    return f"IF(amount < 0, -1, 1) * IF({months} = {whole}, {exact}, {nearly})"
