"""How each customer's bill moved from one month to the next.

A month's **bill** is the sum of the customer's positive charges. `opening` is the bill of the month
before, and `closing` this month's, both in cents.
"""

from collections.abc import Collection

from pyspark.sql import DataFrame

from churn_etl.ledger import life
from churn_etl.ledger.days import month_start
from churn_etl.ledger.model import Bills
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, select


def revenue_movements(bills: Bills, customers: DataFrame, shown: Collection[str] = ()) -> DataFrame:
    """Returns a row for each customer and `month` in which their bill changed, with its `movement`.

    A bill after a month without one is `new`, or `resumed` if they were billed before. One that
    rises is an `expansion`. One that falls is `lost` if the customer is not active at the month's
    end, `missed` if they are and it is 0, and otherwise a `contraction`.

    `customers` is `Ledger.customers`, and `shown` names more of its columns to keep, such as the
    customer's name.
    """
    lifetimes = customers.select(ID, *life.COLUMNS, *shown).hint("shuffle_hash")
    rows = extend(bills.changes, {"month_end": month_start("(month + 1)")}).join(lifetimes, ID)
    movement = (
        "CASE WHEN opening = 0 THEN IF(previous_bill IS NULL, 'new', 'resumed')"
        f" WHEN closing > opening THEN 'expansion' WHEN NOT {life.active_at('month_end')}"
        " THEN 'lost' WHEN closing > 0 THEN 'contraction' ELSE 'missed' END"
    )
    return select(rows, {"movement": movement}, keep=[ID, *shown, "month", "opening", "closing"])


def revenue_sums(bills: Bills, customers: DataFrame) -> DataFrame:
    """Returns the cents `moved`, by `month` and `movement`. Refunds count as a movement."""
    moved = revenue_movements(bills, customers).selectExpr(
        "month", "movement", "abs(closing - opening) AS cents"
    )
    # `spend` sums all charges and `bill` only the positive ones, so their difference is refunds.
    # `bills.years` keeps a refund in a row of its own month.
    refunds = bills.years.where("bill > spend").join(customers.select(ID).hint("shuffle_hash"), ID)
    rows = moved.union(refunds.selectExpr("month", "'refunds'", "bill - spend"))
    return aggregate(rows, ["month", "movement"], {"moved": "sum(cents)"})
