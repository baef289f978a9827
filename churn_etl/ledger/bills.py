"""Customer months, each beside its neighbouring bills."""

from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger.lifetimes import LIFETIME_MERGES, event_totals, merged
from churn_etl.schema import ID
from churn_etl.sql import extend

# Sorting compares eight bytes first, which a hash tells apart where similar ids do not.
_BILLS = f"PARTITION BY xxhash64({ID}), {ID}, bill > 0 ORDER BY month"
_MONTH_MERGES = {
    **LIFETIME_MERGES,
    "last_charge": "max",
    "lowest": "min",
    "highest": "max",
    "high_squares": "sum",
    "cross_squares": "sum",
    "low_squares": "sum",
}


def month_totals(totals: DataFrame) -> DataFrame:
    """A row for each customer's month of charges, and for each of their days of change."""
    return merged(totals, [ID, "month", "change_day"], _MONTH_MERGES)


def timeline(events: DataFrame, as_of: date) -> DataFrame:
    """Month totals. Those with a bill also have the customer's bills before and after it."""
    # The one shuffle of the history: all that follows is within a customer.
    months = month_totals(event_totals(events.repartition(ID), as_of))
    neighbours = {
        "previous_bill": f"lag(bill) OVER ({_BILLS})",
        "previous_billed_month": f"lag(month) OVER ({_BILLS})",
        "next_billed_month": f"lead(month) OVER ({_BILLS})",
    }
    return extend(months, neighbours)
