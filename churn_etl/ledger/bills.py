"""Sums charges into monthly bills, and finds the months in which a customer's bill changes.

A month's **bill** is the sum of its positive charges, in cents. Charges are summed into a row for
each customer and year, with a column for each month. That makes the rows few, and puts each bill
beside the one before it without a sort. Months are numbered as in `sql.month_number`.
"""

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.billing_events import MERGES
from churn_etl.schema import ID
from churn_etl.sql import aggregate, array, cases, extend, month_number, select

_MONTHS = [f"bill_{at}" for at in range(12)]


def by_year(totals: DataFrame) -> DataFrame:
    """Returns the result of `billing_events.event_totals`, merged by customer and calendar year.

    A year's positive charges share one row. Its `month` is January, and `bill_0` to `bill_11` are
    the bills of January to December. Any other charge, such as a refund, goes to a row whose
    `month` is its own. Account creations and terminations get a row for each day, with that date as
    `change_day`.
    """
    months = extend(totals, {"month_of_year": "month % 12"})
    rows = extend(months, {"period": "IF(bill > 0, month - month_of_year, month)"})
    measures = {
        **MERGES,
        "last_charge": "max(last_charge)",
        **{name: f"sum(IF(month_of_year = {at}, bill, 0))" for at, name in enumerate(_MONTHS)},
    }
    years = aggregate(rows, [ID, "period", "change_day"], measures)
    return years.withColumnRenamed("period", "month")


def bill_changes(years: DataFrame) -> DataFrame:
    """Returns a row for each customer and `month` whose bill differs from the month before's.

    `years` is the result of `by_year`. `opening` is the bill of the month before, and `closing` is
    this month's. A month without a positive charge has a bill of 0. `until` is the month of the
    next change, and `previous_bill` is the last earlier bill that was not 0. Both are null if there
    is none.
    """
    # Pad each year with a zero bill at both ends, which gives 13 edges between months. The padding
    # cancels between adjacent years, when their rows for one January are summed.
    before, after = ["0L", *_MONTHS], [*_MONTHS, "0L"]
    # `moves` has one bit for each edge at which the bill changes.
    differ = (
        f"IF({a} != {b}, {1 << at}, 0)" for at, (a, b) in enumerate(zip(before, after, strict=True))
    )
    billed = select(
        years.where("bill > 0"), {"moves": " + ".join(differ)}, keep=[ID, "month", *_MONTHS]
    )
    edges = billed.selectExpr("*", f"explode({array(range(len(after)))}) AS edge")
    sides = {
        "month": "month + edge",
        "opening": cases("edge", before),
        "closing": cases("edge", after),
    }
    steps = select(edges.where("shiftright(moves, edge) & 1 = 1"), sides, keep=[ID])
    sums = {name: f"sum({name})" for name in ("opening", "closing")}
    changes = aggregate(steps, [ID, "month"], sums).where("opening != closing")
    rows = with_neighbours(
        changes, [ID], "month", before={"stopped_at": "opening"}, after={"until": "month"}
    )
    previous = {"previous_bill": "IF(opening > 0, opening, stopped_at)"}
    return select(rows, previous, keep=[ID, "month", "until", "opening", "closing"])


def monthly(charges: DataFrame) -> DataFrame:
    """Returns a row for each customer and billed `month`, with its `bill` and `first_charge`."""
    paid = extend(charges.where("cents > 0"), {"month": month_number("date")})
    return aggregate(paid, [ID, "month"], {"bill": "sum(cents)", "first_charge": "min(date)"})
