"""The outputs that divide monthly recurring revenue (MRR) by product and by currency.

They share one pass over the ledger's *lines*, each of which is something that a customer bought.
The pass is made only if churn.toml has [exchange_rates], or if [subscriptions] has the *role*
`product` or `quantity`: a key that names such a column. The *drivers* say how much of an expansion
or a contraction came from quantity, price and products.
"""

from pyspark.sql import DataFrame

from churn_etl.config.options import Options
from churn_etl.ledger.holdings import holdings, line_sums
from churn_etl.metrics import currencies, products
from churn_etl.metrics.records import CurrencyMonth, DriverMonth, ProductMonth
from churn_etl.outputs.customers import customer_changes_of
from churn_etl.outputs.output import Need, RunContext, computed_once, described_output


def _has_role(options: Options, role: str) -> bool:
    declared = options.business and options.business.subscriptions
    return bool(declared and role in declared.roles)


_PRODUCTS = Need("the role product in [subscriptions]", lambda o: _has_role(o, "product"))
_EXCHANGE_RATES = Need(
    "[exchange_rates] in churn.toml", lambda o: bool(o.business and o.business.exchange_rates)
)


@computed_once
def _stored_line_sums(context: RunContext) -> DataFrame:
    """Returns the sums of the lines at a month's opening and close, by customer and product.

    They are also by currency if there is [exchange_rates]. Only the months in which a customer's
    lines may have changed have rows.
    """
    keys = ["product", *["currency"] * _EXCHANGE_RATES.holds(context.options)]
    sums = line_sums(context.data.ledger, customer_changes_of(context), keys)
    return context.data.cache.checkpoint(sums, read_side_by_side=True)


def _holdings(context: RunContext, key: str) -> DataFrame:
    """Returns each customer's MRR by month, divided by `key`: "product" or "currency"."""
    return holdings(_stored_line_sums(context), key)


@computed_once
def drivers_of(context: RunContext) -> DataFrame | None:
    """Returns each customer's drivers by month.

    It returns None if [subscriptions] has neither the role `product` nor `quantity`.
    """
    if not any(_has_role(context.options, role) for role in ("product", "quantity")):
        return None
    rows = products.drivers(_holdings(context, "product"))
    return context.data.cache.checkpoint(rows, read_side_by_side=True)


def driver_months(context: RunContext) -> list[DriverMonth]:
    """Returns the drivers' sums by month, for the page and the workbook. Runs a query."""
    drivers = drivers_of(context)
    return (
        [] if drivers is None else products.driver_months(products.driver_sums(drivers).collect())
    )


@computed_once
def product_months_of(context: RunContext) -> list[ProductMonth]:
    """Returns the rows of `product_mrr`, or none without the role `product`."""
    if not _PRODUCTS.holds(context.options):
        return []
    months = context.data.ledger.months
    sums = products.product_sums(_holdings(context, "product"), months).collect()
    return [*products.product_months(sums, months)]


@computed_once
def currency_months_of(context: RunContext) -> list[CurrencyMonth]:
    """Returns the rows of `currency_mrr`, or none without [exchange_rates]."""
    if not _EXCHANGE_RATES.holds(context.options):
        return []
    steps = currencies.currency_steps(_holdings(context, "currency")).collect()
    return [*currencies.currency_months(steps, context.data.ledger)]


PRODUCT_MRR = described_output(ProductMonth, "retention", product_months_of, _PRODUCTS)
CURRENCY_MRR = described_output(CurrencyMonth, "retention", currency_months_of, _EXCHANGE_RATES)
