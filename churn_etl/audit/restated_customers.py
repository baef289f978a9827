"""Finds the customers and months whose closing MRR is not what it was.

Both histories are compared as *steps*: a customer's change of MRR in a `month`, in `cents`. Their
running sum is the closing MRR. Steps are far fewer than customers times months, and on most nights
they cancel, so only the few customers who are left are ever spread over their months.
"""

from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours, with_running_totals
from churn_etl.schema import ID
from churn_etl.sql import aggregate, repeat, select, union_all, with_sides


def earlier_steps(
    closed: DataFrame | None, previous: DataFrame | None, first_open: int
) -> list[DataFrame]:
    """Returns steps that add up to the closed MRR and, from `first_open`, the previous run's."""
    steps = []
    if closed is not None:
        # Each step is taken back in the first open month, where the previous run's take over.
        sides = with_sides(closed.where(f"month < {first_open}"))
        columns = {"month": f"IF(side = 1, month, {first_open})", "cents": "side * cents"}
        steps.append(select(sides, columns, keep=[ID]))
    if previous is not None:
        columns = {"month": f"greatest(month, {first_open})", "cents": "cents"}
        steps.append(select(previous, columns, keep=[ID]))
    return steps


def step_differences(now: DataFrame, earlier: Sequence[DataFrame], months: range) -> DataFrame:
    """Returns the steps of today's MRR less the earlier MRR, without those that are 0."""
    negated = (select(steps, {"cents": "-cents"}, keep=[ID, "month"]) for steps in earlier)
    both = union_all([now, *negated]).where(f"month < {months.stop}")
    within = select(both, {"month": f"greatest(month, {months.start})"}, keep=[ID, "cents"])
    return aggregate(within, [ID, "month"], {"cents": "sum(cents)"}).where("cents != 0")


def restatements(
    now: DataFrame, differences: DataFrame, months: range, unknown: Collection[int]
) -> DataFrame:
    """Returns the cents that each customer's MRR `was` and is `now`, in each month that differs.

    `unknown` are the months of which only totals are on record.
    """
    own = now.where(f"month < {months.stop}").join(differences.select(ID), ID, "left_semi")
    both = select(own, {"step": "cents", "moved": "0L"}, keep=[ID, "month"]).union(
        select(differences, {"step": "0L", "moved": "cents"}, keep=[ID, "month"])
    )
    steps = aggregate(both, [ID, "month"], {"step": "sum(step)", "moved": "sum(moved)"})
    levels = with_running_totals(steps, [ID], "month", {"now": "step", "change": "moved"})
    runs = with_neighbours(levels, [ID], "month", after={"until": "month"}).where("change != 0")
    spread = repeat(runs, f"CAST(coalesce(until, {months.stop}) - month AS INT)", "later")
    rows = select(spread, {"month": "month + later", "was": "now - change"}, keep=[ID, "now"])
    return rows.where(f"month NOT IN ({', '.join(map(str, unknown))})") if unknown else rows
