"""What changed, month by month. Each result is bounded by the number of months or days."""

from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger import life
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


def revenue_movements(timeline: DataFrame, customers: DataFrame) -> DataFrame:
    """Cents by `month`. The `next_` columns belong to the month after, which has no bill."""
    follows = "coalesce(previous_billed_month = month - 1, false)"
    flags = {
        "is_first": "bill > 0 AND previous_bill IS NULL",
        "is_resumed": f"bill > 0 AND previous_bill IS NOT NULL AND NOT {follows}",
        "change": f"IF(bill > 0 AND {follows}, bill - previous_bill, 0)",
        "stops": "bill > 0 AND NOT coalesce(next_billed_month = month + 1, false)",
        "refunds": "bill - spend",
        "month_end": next_month_start("last_charge"),
    }
    # Most months repeat the one before, and move nothing.
    moving = select(timeline, flags, keep=[ID, "month", "bill"]).where(
        "is_first OR is_resumed OR stops OR change != 0 OR refunds > 0"
    )
    rows = moving.join(customers.select(ID, *life.COLUMNS).hint("shuffle_hash"), ID, "inner")
    fate = {
        "stays": f"change < 0 AND {life.active_at('month_end')}",
        "stays_next": f"stops AND {life.active_at(next_month_start('month_end'))}",
    }
    measures = {
        "new": sum_where("is_first", "bill"),
        "resumed": sum_where("is_resumed", "bill"),
        "expansion": sum_where("change > 0", "change"),
        "contraction": sum_where("stays", "-change"),
        "lost": sum_where("change < 0 AND NOT stays", "-change"),
        "refunds": "sum(refunds)",
        "next_missed": sum_where("stays_next", "bill"),
        "next_lost": sum_where("stops AND NOT stays_next", "bill"),
    }
    return aggregate(extend(rows, fate), ["month"], measures)


def customer_movements(customers: DataFrame) -> DataFrame:
    """By `cohort` and `month`: how many `started`, `arrived` and `departed`."""
    days = "concat(creations, terminations)"
    months = f"array_union(array(trunc(start, 'MM')), transform({days}, day -> trunc(day, 'MM')))"
    started = customers.where("start IS NOT NULL")
    rows = started.selectExpr(*life.COLUMNS, f"explode({months}) AS first_day")
    states = {
        "cohort": month_number("start"),
        "month": month_number("first_day"),
        "at_start": life.active_at("first_day"),
        "at_end": life.active_at(next_month_start("first_day")),
    }
    measures = {
        "started": count_where("month = cohort"),
        "arrived": count_where("at_end AND NOT at_start"),
        "departed": count_where("at_start AND NOT at_end"),
    }
    return aggregate(select(rows, states), ["cohort", "month"], measures)


def first_spells(customers: DataFrame, as_of: date) -> DataFrame:
    """By `Contract` and length in `days`: how many ended (`events`) and how many go on."""
    unobserved = literal(day_after(as_of))
    # A first charge after a termination begins a spell that is over at once.
    is_over_at_once = life.left_before("date_add(start, 1)")
    end = f"IF({is_over_at_once}, start, {life.first_from('terminations', 'start')})"
    ends = select(
        customers.where(f"start < {unobserved}"), {"ended": end}, keep=["Contract", "start"]
    )
    spells = {
        "days": f"datediff(least(ended, {unobserved}), start)",
        "is_over": f"coalesce(ended < {unobserved}, false)",
    }
    measures = {"events": count_where("is_over"), "censored": count_where("NOT is_over")}
    return aggregate(extend(ends, spells), ["Contract", "days"], measures)
