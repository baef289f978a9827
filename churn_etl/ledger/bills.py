"""A month's bill is the sum of its positive charges. Only the months in which it moves are kept.

Charges are summed into a row for each customer and year, with a column for each month. That
shrinks them before any shuffle, and sets each bill beside the one before without a sort.
"""

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.lifetimes import MERGES
from churn_etl.schema import ID
from churn_etl.sql import aggregate, array, cases, extend, month_number, select

_MONTHS = [f"bill_{at}" for at in range(12)]


def by_year(totals: DataFrame) -> DataFrame:
    """Merges `lifetimes.event_totals`. Bills count as of January, and all else in its own month."""
    months = extend(totals, {"month_of_year": "month % 12"})
    rows = extend(months, {"period": "IF(bill > 0, month - month_of_year, month)"})
    measures = {
        **MERGES,
        "last_charge": "max(last_charge)",
        **{name: f"sum(IF(month_of_year = {at}, bill, 0))" for at, name in enumerate(_MONTHS)},
    }
    years = aggregate(rows, [ID, "period", "change_day"], measures)
    # All that follows is within a customer.
    return years.withColumnRenamed("period", "month").repartition(ID)


def bill_changes(years: DataFrame) -> DataFrame:
    """Each `month` whose bill, `closing`, is not that of the month before, `opening`."""
    # A year is taken to rise from nothing and to end in nothing. Its neighbours' steps undo that.
    before, after = ["0L", *_MONTHS], [*_MONTHS, "0L"]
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
    """Every billed `month`, with its `bill` and `first_charge`."""
    paid = extend(charges.where("cents > 0"), {"month": month_number("date")})
    return aggregate(paid, [ID, "month"], {"bill": "sum(cents)", "first_charge": "min(date)"})
