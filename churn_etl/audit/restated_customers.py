"""Finds the customers and months whose closing MRR differs from what was reported earlier.

A month is **closed** if `churn-etl close` has recorded it, and **open** otherwise. The **earlier
MRR** is that record in a closed month, and the previous run's figure in an open one.

Both histories are compared as **steps**: a customer's change of MRR in a `month`, in `cents`. Their
running sum is the closing MRR. Steps are far fewer than customers times months, and in most runs
the two histories' steps cancel. So only the few customers who are left get a row for each month.

A month is a number, as in `sql.month_number`. `now` holds this run's steps.
"""

from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours, with_running_totals
from churn_etl.schema import ID
from churn_etl.sql import aggregate, repeat, select, union_all, with_sides


def earlier_steps(
    closed: DataFrame | None, previous: DataFrame | None, first_open: int
) -> list[DataFrame]:
    """Returns frames of steps that together add up to the earlier MRR.

    `closed` has the steps that were recorded, and `previous` those of the previous run. Either is
    None if there are none. `first_open` is the first open month. In it the closed steps are undone,
    and all of the previous run's steps up to it are applied.
    """
    steps = []
    if closed is not None:
        # Each step comes twice: as it is (`side` 1), and negated in the first open month (-1).
        sides = with_sides(closed.where(f"month < {first_open}"))
        columns = {"month": f"IF(side = 1, month, {first_open})", "cents": "side * cents"}
        steps.append(select(sides, columns, keep=[ID]))
    if previous is not None:
        columns = {"month": f"greatest(month, {first_open})", "cents": "cents"}
        steps.append(select(previous, columns, keep=[ID]))
    return steps


def step_differences(now: DataFrame, earlier: Sequence[DataFrame], months: range) -> DataFrame:
    """Returns the steps of this run's MRR less the earlier MRR, without those that are 0.

    `earlier` is the result of `earlier_steps`. Steps after `months` are dropped, and those before
    it are moved to its first month, so that the running sum is right in each of `months`.
    """
    negated = (select(steps, {"cents": "-cents"}, keep=[ID, "month"]) for steps in earlier)
    both = union_all([now, *negated]).where(f"month < {months.stop}")
    within = select(both, {"month": f"greatest(month, {months.start})"}, keep=[ID, "cents"])
    return aggregate(within, [ID, "month"], {"cents": "sum(cents)"}).where("cents != 0")


def restatements(
    now: DataFrame, differences: DataFrame, months: range, unknown: Collection[int]
) -> DataFrame:
    """Returns a row for each customer and month whose closing MRR differs from the earlier MRR.

    `was` is the earlier MRR and `now` is this run's, in cents. `differences` must be the result of
    `step_differences` for the same `months`. The months in `unknown` are left out: they were closed
    with totals only, so no customer's earlier MRR is known.
    """
    own = now.where(f"month < {months.stop}").join(differences.select(ID), ID, "left_semi")
    both = select(own, {"step": "cents", "moved": "0L"}, keep=[ID, "month"]).union(
        select(differences, {"step": "0L", "moved": "cents"}, keep=[ID, "month"])
    )
    steps = aggregate(both, [ID, "month"], {"step": "sum(step)", "moved": "sum(moved)"})
    # From each row's month to just before `until`, the MRR is `now`, and differs by `change`.
    levels = with_running_totals(steps, [ID], "month", {"now": "step", "change": "moved"})
    runs = with_neighbours(levels, [ID], "month", after={"until": "month"}).where("change != 0")
    spread = repeat(runs, f"CAST(coalesce(until, {months.stop}) - month AS INT)", "later")
    rows = select(spread, {"month": "month + later", "was": "now - change"}, keep=[ID, "now"])
    return rows.where(f"month NOT IN ({', '.join(map(str, unknown))})") if unknown else rows
