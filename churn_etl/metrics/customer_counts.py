"""The queries that count who joined and who left. Each result is small enough for the driver.

`changes` is the ledger's table of customer changes (`ledger/changes.py`), with a row for each
customer and month in which anything changed. `was_active` and `is_active` say whether they were a
customer at the month's opening and at its close. `start` is their first active day, and `cohort` is
its month. The **as-of date**, also called today, is the last day that the input covers.

A **spell** is an unbroken time as a customer. A **segment** is the customers who share a label of
one attribute, such as plan = Pro. A **dated** attribute comes from subscriptions, so its past
values are known. Any other attribute has only today's value.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.ledger import life
from churn_etl.ledger.changes import as_of_today
from churn_etl.ledger.lines import leading_lines
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.metrics.segmenting import by_label
from churn_etl.months import day_after
from churn_etl.schema import ID
from churn_etl.sql import aggregate, count_where, extend, literal, select, sum_where, union_all

_ARRIVES, _DEPARTS = "is_active AND NOT was_active", "was_active AND NOT is_active"


def customer_movements(changes: DataFrame) -> DataFrame:
    """Returns how many customers `started`, `arrived` and `departed`, by `cohort` and `month`.

    Arrivals include those who return. Someone who starts and leaves in one month only `started`.
    """
    measures = {
        "started": count_where("month = cohort"),
        "arrived": count_where(_ARRIVES),
        "departed": count_where(_DEPARTS),
    }
    return aggregate(changes.where("start IS NOT NULL"), ["cohort", "month"], measures)


def first_spells(ledger: Ledger, attributes: Sequence[Attribute]) -> DataFrame:
    """Returns the number of first spells of each length in `days`, for the survival curves.

    `events` counts the spells that have ended, and `censored` those that still run on the as-of
    date. There are counts for everyone and for each segment. For a dated attribute, a customer
    counts under the value of the largest subscription that they held on their first day.
    """
    tomorrow = literal(day_after(ledger.as_of))
    started = ledger.customers.where(f"start < {tomorrow}")
    if ledger.subscriptions and (dated := ledger.dated_attributes):
        columns = [attribute.column for attribute in dated]
        # `leading_lines` picks the largest subscription on the day before `cutoff`.
        second_days = select(started, {"cutoff": "date_add(start, 1)"}, keep=[ID])
        lines = ledger.subscriptions.paid_lines.join(second_days.hint("shuffle_hash"), ID)
        first_held = leading_lines(lines, dated).select(ID, *columns)
        started = started.drop(*columns).join(first_held.hint("shuffle_hash"), ID)
    # A customer whose account closed before their first charge gets a spell of 0 days.
    is_over_at_once = life.left_before("date_add(start, 1)")
    end = f"IF({is_over_at_once}, start, {life.first_from('terminations', 'start')})"
    lengths = {
        "days": f"datediff(least(ended, {tomorrow}), start)",
        "is_over": f"coalesce(ended < {tomorrow}, false)",
    }
    spells = extend(extend(started, {"ended": end}), lengths)
    measures = {"events": count_where("is_over"), "censored": count_where("NOT is_over")}
    return by_label(spells, attributes, ["days"], measures)


def segment_totals(
    changes: DataFrame, ledger: Ledger, attributes: Sequence[Attribute], year: range
) -> DataFrame:
    """Returns the counts behind `segment_churn`, by the segment that each customer is in today.

    Three counts cover all time: `customers`, the `leavers` who have not come back, and
    `lost_cents`, the sum of those leavers' last monthly prices.

    Two cover the month numbers in `year`: `departures`, and `months_at_risk`. A customer adds 1 to
    `months_at_risk` for each month at whose opening they were active.
    """
    dated = [attribute.column for attribute in ledger.dated_attributes]
    seen = changes.where(f"first_seen <= {literal(ledger.as_of)}").drop(*dated)
    rows = extend(seen, {column: as_of_today(column) for column in dated})
    # An arrival adds every later month of the year to `months_at_risk`. A departure subtracts every
    # month after its own.
    later_months = f"least(greatest({year.stop - 1} - month, 0), {len(year)})"
    # `is_first` marks one row of each customer, and `has_left` is as of today.
    measures = {
        "customers": count_where("is_first"),
        "leavers": count_where("is_first AND has_left"),
        "lost_cents": sum_where("is_first AND has_left", "last_price"),
        "departures": count_where(f"{_DEPARTS} AND month >= {year.start} AND month < {year.stop}"),
        "months_at_risk": f"sum(IF({_ARRIVES}, 1, IF({_DEPARTS}, -1, 0)) * {later_months})",
    }
    return by_label(rows, attributes, [], measures)


def former_holders(changes: DataFrame, attributes: Sequence[Attribute]) -> DataFrame:
    """Returns how many `customers` once had each `attribute` and `label`, and now have another.

    They include those who moved off a retired plan, so that the plan does not seem to have lost
    everyone. A value counts if it was held at the close of a month. The caller must pass at least
    one attribute, and only dated ones that have a `label`.
    """
    pairs = (
        select(
            changes.where(f"is_active AND NOT ({a.column} <=> {as_of_today(a.column)})"),
            {"attribute": literal(a.name), "label": str(a.label)},
            keep=[ID],
        )
        for a in attributes
    )
    held = union_all(pairs).distinct()
    return aggregate(held, ["attribute", "label"], {"customers": "count(1)"})
