"""Rows that cover spans of days become MRR and spells. Nothing is expanded to single days.

A row has `start`, `end` (the first day that it does not cover, or null) and `monthly_cents`,
which is negative for a discount or a credit. Where lines are prorated, each has its `slack` too.
"""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.windows import first_rows, with_neighbours
from churn_etl.ledger.life import with_bounds
from churn_etl.ledger.model import Attribute
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, select, where

_BY_DAY = f"PARTITION BY {ID} ORDER BY day"
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def mrr_changes(rows: DataFrame, grace_days: int) -> DataFrame:
    """Each `day` on which a customer's MRR changes, with `mrr_before` and `mrr_after`."""
    levels = _levels(rows).where("level != level_before")
    if not grace_days:
        return select(
            levels, {"mrr_before": "level_before", "mrr_after": "level"}, keep=[ID, "day"]
        )
    before = {"kept_level": "level_before", "previous_day": "day"}
    levels = with_neighbours(levels, [ID], "day", before=before, after={"next_day": "day"})
    # A fall to nothing waits out the grace, and a return within it goes on from the kept value.
    lapses = f"next_day IS NULL OR datediff(next_day, day) > {grace_days}"
    ends_grace = f"level_before = 0 AND datediff(day, previous_day) <= {grace_days}"
    changes = {
        "day": f"IF(level = 0, date_add(day, {grace_days}), day)",
        "mrr_before": f"IF({ends_grace}, kept_level, level_before)",
        "mrr_after": "level",
    }
    lasting = select(levels.where(f"level > 0 OR {lapses}"), changes, keep=[ID])
    return lasting.where("mrr_before != mrr_after")


def _levels(rows: DataFrame) -> DataFrame:
    """The sum of a customer's rows from each `day` on which one starts or ends; never below 0."""
    summed: list[str] = [name for name in ("monthly_cents", "slack") if name in rows.columns]
    sides = rows.selectExpr(ID, "start", "`end`", *summed, "explode(array(1, -1)) AS side")
    edges = {"day": "IF(side = 1, start, `end`)", **{name: f"side * {name}" for name in summed}}
    dated = select(sides, edges, keep=[ID]).where("day IS NOT NULL")
    steps = aggregate(dated, [ID, "day"], {f"{name}_step": f"sum({name})" for name in summed})
    if "slack" not in summed:
        steps = steps.where("monthly_cents_step != 0")
    sums = extend(steps, {name: f"sum({name}_step) OVER ({_BY_DAY} {_SO_FAR})" for name in summed})
    if "slack" not in summed:
        before = "greatest(monthly_cents - monthly_cents_step, 0)"
        return extend(sums, {"level": "greatest(monthly_cents, 0)", "level_before": before})
    # A prorated line gives its price only to within its slack. The next full line gives it exactly.
    exact = where("slack = 0", "greatest(monthly_cents, 0)")
    later = extend(sums, {"next_exact": f"last({exact}, true) OVER ({_BY_DAY} DESC {_SO_FAR})"})
    level = (
        "CASE WHEN abs(monthly_cents - next_exact) <= slack THEN next_exact"
        " WHEN monthly_cents <= slack THEN 0 ELSE monthly_cents END"
    )
    before = f"coalesce(lag(level) OVER ({_BY_DAY}), 0)"
    return extend(extend(later, {"level": level}), {"level_before": before})


def spells(changes: DataFrame, as_of: date) -> DataFrame:
    """For each customer who is ever active: `start`, `creations`, `terminations`, `last_cents`."""
    paid, observed = "IF(mrr_after > 0, mrr_after, mrr_before)", f"day <= {literal(as_of)}"
    measures = {
        "start": "min(day)",
        "creations": f"collect_list({where('mrr_before = 0', 'day')})",
        "terminations": f"collect_list({where('mrr_after = 0', 'day')})",
        "last_cents": f"max_by({paid}, {where(observed, 'day')})",
    }
    return with_bounds(aggregate(changes, [ID], measures))


def precedence(attributes: Sequence[Attribute]) -> str:
    """The order in which rows that cover one day lead."""
    least = (f"{attribute.column} NULLS LAST" for attribute in attributes)
    return ", ".join(["monthly_cents DESC", "start DESC", *least, "term_months"])


def leading_rows(
    rows: DataFrame, attributes: Sequence[Attribute], keys: Sequence[str] = ("cutoff_index",)
) -> DataFrame:
    """Each paid row has a `cutoff`. By customer and `keys`, that which led last before it."""
    order = f"least(`end`, cutoff) DESC, {precedence(attributes)}, `end` DESC NULLS FIRST"
    return first_rows(rows.where("start < cutoff"), [ID, *keys], order)
