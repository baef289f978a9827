"""Tells a coupon or a tax from a change of price, for customers whose bills moved but not MRR.

A bill that goes from 39.20 to 49.00 after six months is a coupon running out. One that goes from
19.00 to 49.00, where 19.00 is another customer's price, is an upgrade that the subscriptions hide.

A customer's **move** is the change of their bill from one steady amount to another. Their
**contracted bill** is their MRR times their term, the months that a bill pays for. A price is
**listed** if it has ever been some customer's MRR. A move has one of four **shapes**:

- "discount": the bill fell, to below the contracted bill.
- "tax": the bill rose from the contracted bill, by at most `_HIGHEST_TAX`.
- "rise": the bill rose from some other amount, as it does when a coupon ends.
- "price": any other move.
"""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.schema import ID
from churn_etl.sql import aggregate, count_where, extend, nearest, select

#: [exceptions] A new discount or tax | Bills move from the contracted price to an amount that is
#: nobody's price, and is at most {_HIGHEST_TAX:.0%} higher
_HIGHEST_TAX = 0.3
#: [exceptions] An expired coupon | The bills of {_FEWEST_ON_COUPON} or more customers rise after
#: the same number of bills, by one of a few sizes, from an amount that is nobody's price
_FEWEST_ON_COUPON = 3
# Coupons come in a few sizes, while negotiated upgrades each have their own. Rises are coupons only
# if they have at most 3 sizes, or at most one size for every 5 customers.
_FEW_SIZES, _CUSTOMERS_PER_SIZE = 3, 5


class _Moves(NamedTuple):
    """A group of customers whose bills moved by the same factor and with the same shape."""

    # The new bill over the old one, in steps of 1% on a log scale.
    step: int
    # "tax", "discount", "rise" or "price".
    shape: str
    # For a rise, the number of bills at the old amount. It is 0 for other shapes, and if those
    # bills were already running in the first month of the charges, so that some may be missing.
    bills_before: int
    customers: int
    # How many of them moved to or from a listed price, apart from their own MRR.
    at_listed_price: int
    # One customer's id.
    example: str


def unexplained_moves(moved: DataFrame, changes: DataFrame, first_month: int) -> tuple[int, str]:
    """Returns how many of the `moved` customers no coupon or tax explains, and one of their ids.

    - `moved` has a row for each customer, with their `mrr` and `term`. They were billed `old_bill`
      `old_times` times from `old_first_month` on, and then `new_bill`. Amounts are cents.
    - `changes` has every change of any customer's MRR. Its `mrr_after` gives the listed prices.
    - `first_month` is the number of the month of the table's first charge.
    """
    groups = _grouped(moved, changes, first_month)
    customers: Counter[int] = Counter()
    listed: Counter[int] = Counter()
    for group in groups:
        customers[group.step] += group.customers
        listed[group.step] += group.at_listed_price
    # A move to or from a listed price is a change of plan. But among many prices, a discounted one
    # is now and then listed by chance, so each size of move is judged by most of its customers.
    off_list = [group for group in groups if 2 * listed[group.step] < customers[group.step]]

    rises = [group for group in off_list if group.shape == "rise"]
    explained = {group for group in off_list if group.shape in ("tax", "discount")}
    explained.update(_expired_coupons(rises))
    others = [group for group in groups if group not in explained]
    return sum(group.customers for group in others), min((g.example for g in others), default="")


def _expired_coupons(rises: list[_Moves]) -> list[_Moves]:
    """Returns those of the `rises` that look like the end of a coupon.

    A coupon ends after a fixed number of bills, while an upgrade or a price rise comes after any
    number. So rises are coupons if, say, at least twice as many come after 6 bills as after 5 and 7
    together, and they have few sizes.
    """
    by_length: Counter[int] = Counter()
    for group in rises:
        by_length[group.bills_before] += group.customers

    def is_coupon(bills: int) -> bool:
        """Returns whether the rises that come after this many bills look like a coupon's end."""
        count, beside = by_length[bills], by_length[bills - 1] + by_length[bills + 1]
        sizes = sum(group.bills_before == bills for group in rises)
        has_few_sizes = sizes <= max(_FEW_SIZES, count / _CUSTOMERS_PER_SIZE)
        return count >= max(_FEWEST_ON_COUPON, 2 * beside) and has_few_sizes

    lengths = {bills for bills in by_length if bills and is_coupon(bills)}
    coupons = [group for group in rises if group.bills_before in lengths]
    # The earliest customers' bills cannot be counted, but they may have had the same coupon.
    steps = {group.step for group in coupons}
    return coupons + [group for group in rises if not group.bills_before and group.step in steps]


def _grouped(moved: DataFrame, changes: DataFrame, first_month: int) -> list[_Moves]:
    """Returns the moved customers, counted by `step`, `shape` and `bills_before`. Runs a job.

    The arguments are those of `unexplained_moves`.
    """
    ratio = "CAST(new_bill AS DOUBLE) / old_bill"
    # Two bills count as equal if they are within 0.5% of each other.
    was_contracted = "abs(old_bill / (mrr * term) - 1) < 0.005D"
    shape = (
        "CASE WHEN new_bill < old_bill THEN IF(new_bill < 0.995D * mrr * term, 'discount', 'price')"
        f" WHEN NOT {was_contracted} THEN 'rise'"
        f" WHEN {ratio} <= {1 + _HIGHEST_TAX}D THEN 'tax' ELSE 'price' END"
    )
    # The amount that is not the customer's MRR, as a monthly price. It is worked out from the ratio
    # of the two bills, so that a tax on both cancels out.
    other_price = f"IF({was_contracted}, mrr * ({ratio}), mrr / ({ratio}))"
    columns = {
        "step": f"CAST({nearest(f'100 * ln({ratio})')} AS INT)",
        "shape": shape,
        "price": nearest(other_price),
    }
    bills_before = f"IF(shape = 'rise' AND old_first_month > {first_month}, old_times, 0)"
    rows = extend(extend(moved, columns), {"bills_before": bills_before})
    # Rounding can leave that price a cent or two off, so each listed price matches within 2 cents.
    near = "explode(array(mrr_after - 2, mrr_after - 1, mrr_after, mrr_after + 1, mrr_after + 2))"
    prices = changes.select("mrr_after").distinct().selectExpr(f"{near} AS price").distinct()
    rows = rows.join(select(prices, {"is_listed": "true"}, keep=["price"]), "price", "left")
    measures = {
        "customers": "count(1)",
        "at_listed_price": count_where("is_listed IS NOT NULL"),
        "example": f"min({ID})",
    }
    found = aggregate(rows, ["step", "shape", "bills_before"], measures).collect()
    return [_Moves(*row) for row in found]
