"""Who came and who left. Each result is bounded by months, days and labels."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.ledger import life
from churn_etl.ledger.coverage import leading_rows
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.metrics.segmenting import by_label
from churn_etl.months import day_after
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    count_where,
    extend,
    literal,
    month_number,
    next_month_start,
    select,
    sum_where,
)

_STATES = {
    "at_start": life.active_at("cutoff"),
    "at_end": life.active_at(next_month_start("cutoff")),
}


def eventful_months(customers: DataFrame) -> DataFrame:
    """Each customer's months of change, counted by `nth`; everyone has at least one row."""
    days = "concat(array(start), creations, terminations)"
    # The union drops repeats, which array_distinct cannot on a GPU.
    months = f"array_union(transform({days}, day -> trunc(day, 'MM')), array(trunc(start, 'MM')))"
    rows = customers.selectExpr("*", f"posexplode({months}) AS (nth, cutoff)")
    states = extend(rows, {"month": month_number("cutoff"), **_STATES})
    return extend(
        states, {"arrives": "at_end AND NOT at_start", "departs": "at_start AND NOT at_end"}
    )


def customer_movements(customers: DataFrame) -> DataFrame:
    """By `cohort` and `month`: how many `started`, `arrived` and `departed`."""
    rows = eventful_months(customers.where("start IS NOT NULL"))
    measures = {
        "started": count_where("month = cohort"),
        "arrived": count_where("arrives"),
        "departed": count_where("departs"),
    }
    return aggregate(extend(rows, {"cohort": month_number("start")}), ["cohort", "month"], measures)


def first_spells(ledger: Ledger, attributes: Sequence[Attribute]) -> DataFrame:
    """By label and length in `days`: how many ended (`events`) and how many go on."""
    unobserved = literal(day_after(ledger.as_of))
    started = ledger.customers.where(f"start < {unobserved}")
    if ledger.subscriptions and ledger.dated_attributes:
        dated = ledger.dated_attributes
        columns = [attribute.column for attribute in dated]
        second_days = select(started, {"cutoff": "date_add(start, 1)"}, keep=[ID])
        rows = ledger.subscriptions.rows.join(second_days.hint("shuffle_hash"), ID)
        first = leading_rows(rows, dated, keys=()).select(ID, *columns)
        started = started.drop(*columns).join(first.hint("shuffle_hash"), ID)
    # A first charge after a termination begins a spell that is over at once.
    is_over_at_once = life.left_before("date_add(start, 1)")
    end = f"IF({is_over_at_once}, start, {life.first_from('terminations', 'start')})"
    spells = {
        "days": f"datediff(least(ended, {unobserved}), start)",
        "is_over": f"coalesce(ended < {unobserved}, false)",
    }
    measures = {"events": count_where("is_over"), "censored": count_where("NOT is_over")}
    rows = extend(extend(started, {"ended": end}), spells)
    return by_label(rows, attributes, ["days"], measures)


def segments(ledger: Ledger, attributes: Sequence[Attribute], year: range) -> DataFrame:
    """By today's label: `customers`, `leavers`, `lost_cents`, and the exposure in `year`."""
    gone = life.left_before(literal(day_after(ledger.as_of)))
    seen = ledger.customers.where(f"first_seen <= {literal(ledger.as_of)}")
    rows = extend(eventful_months(seen), {"has_gone": f"nth = 0 AND {gone}"})
    later_months = f"least(greatest({year.stop - 1} - month, 0), {len(year)})"
    measures = {
        "customers": count_where("nth = 0"),
        "leavers": count_where("has_gone"),
        "lost_cents": sum_where("has_gone", ledger.price_column or "0"),
        "departures": count_where(f"departs AND month >= {year.start} AND month < {year.stop}"),
        "months_at_risk": f"sum(IF(arrives, 1, IF(departs, -1, 0)) * {later_months})",
    }
    return by_label(rows, attributes, [], measures)
