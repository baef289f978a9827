"""Monthly recurring revenue (MRR) by product, and what drove expansion and contraction.

The input is **holdings** (`ledger/holdings.py`): a row for each customer, product and month in
which something may have changed. `opening` and `closing` are the cents of MRR for that product, and
`customer_opening` and `customer_closing` those for all of the customer's products. `units_opening`
and `units_closing` are the quantity, such as seats.

The three **drivers** of a customer's change of MRR are quantity, price, and products taken up or
given up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pyspark.sql import DataFrame, Row

from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_LABELS
from churn_etl.metrics.records import DriverMonth, ProductMonth
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, floor, sum_where

_IS_KEPT = "opening > 0 AND closing > 0"
_GAINS = {
    "new": sum_where("customer_opening = 0", "closing"),
    "cross_sell": sum_where("opening = 0 AND customer_opening > 0", "closing"),
    "expansion": sum_where(_IS_KEPT, "greatest(closing - opening, 0)"),
}
_LOSSES = {
    "contraction": sum_where(_IS_KEPT, "greatest(opening - closing, 0)"),
    "dropped": sum_where("closing = 0 AND customer_closing > 0", "opening"),
    "churn": sum_where("customer_closing = 0", "opening"),
}
DRIVERS = ("from_quantity", "from_price", "from_products")


def product_sums(holdings: DataFrame, months: range) -> DataFrame:
    """Returns the gains and losses, and the change in `customers`, by `product` and `month`."""
    customers = "sum(IF(closing > 0, 1, 0) - IF(opening > 0, 1, 0))"
    sums = aggregate(holdings, ["product", "month"], {**_GAINS, **_LOSSES, "customers": customers})
    # A result over this limit has too many products. One extra row lets `product_months` see that
    # and refuse it, without collecting them all.
    return sums.orderBy("product").limit(MAX_LABELS * len(months) + 1)


def product_months(sums: Sequence[Row], months: range) -> Iterator[ProductMonth]:
    """Yields the rows of `product_mrr`, by adding each month's `product_sums` to the last close."""
    by_product: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in sums:
        by_product[row.product][row.month].update(
            {name: row[name] for name in (*_GAINS, *_LOSSES, "customers")}
        )
    if len(by_product) > MAX_LABELS:
        raise ChurnError(
            f"subscriptions: product has over {MAX_LABELS:,} values, such as {min(by_product)!r}.\n"
            "Name a column that says what is sold, and not one that describes each row."
        )
    for product, by_month in sorted(by_product.items()):
        closing = customers = 0
        for month in months:
            moved, opening = by_month[month], closing
            closing += sum(moved[name] for name in _GAINS) - sum(moved[name] for name in _LOSSES)
            customers += moved["customers"]
            if opening or closing:
                yield ProductMonth(
                    product=product,
                    month=first_day(month),
                    mrr_opening=as_money(opening),
                    **{f"mrr_{name}": as_money(moved[name]) for name in (*_GAINS, *_LOSSES)},
                    mrr_closing=as_money(closing),
                    customers_closing=customers,
                )


def drivers(holdings: DataFrame) -> DataFrame:
    """Returns the signed `DRIVERS`, in cents, of each customer's expansions and contractions.

    Take a customer who goes from 10 seats at 5.00 to 12 seats at 6.00. The two extra seats, at the
    old price, put 10.00 in `from_quantity`. The other 12.00 is `from_price`. The whole MRR of a
    product that is taken up or given up goes in `from_products`.
    """
    moved = holdings.where(
        "customer_opening > 0 AND customer_closing > 0 AND customer_opening != customer_closing"
    )
    # With no units at the opening there is no price per unit, so the whole change counts as price.
    # The test is against 1E-9, because fractions that should cancel can leave a trace in a double.
    has_units = f"{_IS_KEPT} AND units_opening > 1E-9"
    more_units = "(greatest(units_closing, 0D) - units_opening)"
    exact = f"IF({has_units}, {more_units} * opening / units_opening, 0D)"
    # Round half away from zero. The extra 1E-7 catches a half that a double holds as 0.49999...
    rounded = f"IF(exact < 0, -1, 1) * {floor('abs(exact) + 0.5000001D')}"
    measures = {
        "from_quantity": "sum(by_quantity)",
        "from_price": sum_where(_IS_KEPT, "closing - opening - by_quantity"),
        "from_products": sum_where(f"NOT ({_IS_KEPT})", "closing - opening"),
    }
    rows = extend(extend(moved, {"exact": exact}), {"by_quantity": rounded})
    return aggregate(rows, [ID, "month"], measures)


def driver_sums(customer_drivers: DataFrame) -> DataFrame:
    """Returns the sums of `drivers` by `month` and `movement`."""
    movement = f"IF({' + '.join(DRIVERS)} > 0, 'expansion', 'contraction')"
    rows = extend(customer_drivers, {"movement": movement})
    return aggregate(rows, ["month", "movement"], {name: f"sum({name})" for name in DRIVERS})


def driver_months(sums: Sequence[Row]) -> list[DriverMonth]:
    """Returns the rows of `driver_sums` as records, in order."""
    return sorted(
        DriverMonth(first_day(row.month), row.movement, *(as_money(row[name]) for name in DRIVERS))
        for row in sums
    )
