"""Monthly recurring revenue (MRR) in each currency, and what the exchange rates did to its worth.

A **local** amount is in the currency that the customer pays in. The input is **holdings**
(`ledger/holdings.py`): a row for each customer, currency and month in which something may have
changed, with the local MRR at the month's opening and at its close.
"""

from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal

from pyspark.sql import DataFrame, Row

from churn_etl.errors import ChurnError
from churn_etl.ledger.model import Ledger
from churn_etl.metrics.records import CurrencyMonth
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day
from churn_etl.sql import aggregate


def currency_steps(holdings: DataFrame) -> DataFrame:
    """Returns `step`, the change in local MRR in hundredths, by `currency` and `month`."""
    step = "sum(local_closing - local_opening)"
    return aggregate(holdings, ["currency", "month"], {"step": step})


def currency_months(steps: Sequence[Row], ledger: Ledger) -> Iterator[CurrencyMonth]:
    """Yields the rows of `currency_mrr`, by adding up the `steps` from `currency_steps`.

    A month takes the latest exchange rate that is dated in it or before it. If a month with MRR has
    no such rate, this raises `ChurnError`. The ledger must have exchange rates.
    """
    assert ledger.exchange_rates is not None
    step_of = {(row.currency, row.month): as_money(row.step) for row in steps}
    for code in sorted({row.currency for row in steps}):
        is_own = code == ledger.currency
        rates = {0: Decimal(1)} if is_own else ledger.exchange_rates.get(code, {})
        closing = rate = Decimal(0)
        for month in ledger.months:
            opening, opening_rate = closing, rate
            closing += step_of.get((code, month), 0)
            if not (opening or closing):
                continue
            if (latest := max((m for m in rates if m <= month), default=None)) is None:
                raise ChurnError(
                    f"exchange_rates: there is no rate for {code} in or before"
                    f" {first_day(month):%Y-%m}, when there is MRR in it.\n"
                    f"Add a row for {code}, dated in that month or earlier."
                )
            rate = rates[latest]
            yield CurrencyMonth(
                currency=code,
                month=first_day(month),
                mrr_local=closing,
                rate=float(rate),
                mrr_at_rate=_to_cents(closing * rate),
                fx_effect=_to_cents(opening * (rate - opening_rate)),
            )


def _to_cents(amount: Decimal) -> Decimal:
    """Returns the amount in whole cents, with a half rounded away from 0, and never as -0.00."""
    return as_money(int((100 * amount).to_integral_value(ROUND_HALF_UP)))
