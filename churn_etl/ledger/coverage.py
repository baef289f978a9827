"""Rows that cover spans of days become MRR and spells. Nothing is expanded to single days.

A row has `start`, `end` (the first day that it does not cover, or null) and `monthly_cents`.
"""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.ledger.days import at_each
from churn_etl.ledger.model import Attribute
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, select, where

_BY_DAY = f"PARTITION BY {ID} ORDER BY day"


def mrr_changes(rows: DataFrame, grace_days: int) -> DataFrame:
    """Each `day` on which a customer's MRR changes, with `mrr_before` and `mrr_after`."""
    sides = rows.selectExpr(ID, "start", "`end`", "monthly_cents", "explode(array(1, -1)) AS side")
    edges = {"day": "IF(side = 1, start, `end`)", "step": "side * monthly_cents"}
    dated = select(sides, edges, keep=[ID]).where("day IS NOT NULL")
    steps = aggregate(dated, [ID, "day"], {"step": "sum(step)"}).where("step != 0")
    levels = extend(
        steps,
        {
            "level": f"sum(step) OVER ({_BY_DAY} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)",
            "previous_step": f"lag(step) OVER ({_BY_DAY})",
            "previous_day": f"lag(day) OVER ({_BY_DAY})",
            "next_day": f"lead(day) OVER ({_BY_DAY})",
        },
    )
    # A fall to nothing waits out the grace, and a return within it goes on from the kept value.
    lapses = f"next_day IS NULL OR datediff(next_day, day) > {grace_days}"
    ends_grace = f"level = step AND datediff(day, previous_day) <= {grace_days}"
    changes = {
        "day": f"IF(level = 0, date_add(day, {grace_days}), day)",
        "mrr_before": f"IF({ends_grace}, -previous_step, level - step)",
        "mrr_after": "level",
    }
    lasting = select(levels.where(f"level > 0 OR {lapses}"), changes, keep=[ID])
    return lasting.where("mrr_before != mrr_after")


def spells(changes: DataFrame) -> DataFrame:
    """For each customer who is ever active: `start`, `creations` and `terminations`."""
    measures = {
        "start": "min(day)",
        "creations": f"collect_list({where('mrr_before = 0', 'day')})",
        "terminations": f"collect_list({where('mrr_after = 0', 'day')})",
    }
    return aggregate(changes, [ID], measures)


def _precedence(attributes: Sequence[Attribute]) -> str:
    least = (f"{attribute.column} NULLS LAST" for attribute in attributes)
    return ", ".join(["monthly_cents DESC", "start DESC", *least, "term_months"])


def leading_rows(
    rows: DataFrame, attributes: Sequence[Attribute], cutoffs: Sequence[date]
) -> DataFrame:
    """For each customer and `turn`, the leading row of the last covered day before the cutoff.

    `covered_cents` is the MRR of that day, and `covering` counts the rows on the cutoff's eve.
    """
    begun = at_each(rows, cutoffs).where("start < cutoff")
    reached = extend(begun, {"reach": "least(`end`, cutoff)"})
    latest_first = f"PARTITION BY {ID}, turn ORDER BY reach DESC"
    place = f"row_number() OVER ({latest_first}, {_precedence(attributes)})"
    # The default frame takes in all rows of equal reach, and needs no second sort.
    sums = {
        "covered_cents": f"sum(monthly_cents) OVER ({latest_first})",
        "covering": f"sum(IF(reach = cutoff, 1, 0)) OVER ({latest_first})",
    }
    leading = extend(extend(reached, {"place": place}), sums).where("place = 1")
    kept = [ID, "turn", "cutoff", "term_months", *sums, *(a.column for a in attributes)]
    return select(leading, {"term_start": "start"}, keep=kept)


def first_rows(rows: DataFrame, attributes: Sequence[Attribute]) -> DataFrame:
    """For each customer, the attributes of the leading row of their first day."""
    place = f"row_number() OVER (PARTITION BY {ID} ORDER BY start, {_precedence(attributes)})"
    first = extend(rows, {"place": place}).where("place = 1")
    return first.select(ID, *(attribute.column for attribute in attributes))
