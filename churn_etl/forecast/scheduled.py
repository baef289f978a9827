"""The forecast's queries for the changes of MRR that are already on record for the coming months.

The forecast starts after the last whole month. Two sorts of later change are known:

- Those that happened up to the *as-of date*, the last day that the input covers.
- Those of subscription rows (*lines*) that start after that date, or that end after it because they
  are cancelled or another line follows. Such an end is the line's `committed_end`, which is null
  for a line that is taken to renew.

A *kind* of customer is one value of the `KIND` columns:

- `term` is the months between renewals, and `cohort` is the month of joining. Renewals fall in the
  months whose number, modulo the term, is the `phase`.
- `bound_until` is the last month in which the customer cannot leave, or 0.
- `ends` is the month in which they are known to leave, or 0. `known_end` is the day.

MRR is monthly recurring revenue, in cents.
"""

from pyspark.sql import DataFrame

from churn_etl.forecast.counting import KIND, modelled_term
from churn_etl.ledger.committed import scheduled_lines
from churn_etl.ledger.model import Ledger
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, month_number, select, where, with_sides


def changing_lines(ledger: Ledger) -> DataFrame:
    """Returns the lines that are on record to start or to end after the as-of date."""
    as_of = literal(ledger.as_of)
    lines = scheduled_lines(ledger).where(f"start > {as_of} OR committed_end > {as_of}")
    return lines.join(ledger.customers.select(ID).hint("shuffle_hash"), ID, "left_semi")


def scheduled_changes(current: DataFrame, lines: DataFrame | None, ledger: Ledger) -> DataFrame:
    """Returns the `Scheduled` rows: the changes of MRR on record, by kind of customer and month.

    `current` is `counting.current_customers`. It has each customer's MRR after the last whole month
    (`cents`), and on the as-of date (`closing`). `lines` is `changing_lines`, or None without
    subscriptions. The departure of a whole customer is not among the changes, because their kind's
    `ends` has it.
    """
    so_far = {"month": str(ledger.months.stop), "step": "closing - cents"}
    steps = select(current.where("is_active AND closing != cents"), so_far, keep=KIND)
    if lines is not None:
        steps = steps.unionByName(_later_steps(current, lines, ledger))
    sums = {"cents": "sum(step)", "squares": "sum(CAST(step AS DOUBLE) * abs(step))"}
    return aggregate(steps, [*KIND, "month"], sums)


def _later_steps(current: DataFrame, lines: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns each customer's net change of MRR, `step`, in each `month`, after the as-of date.

    A row has the customer's `KIND` columns, but not their id. The ledger must have subscriptions.
    """
    assert ledger.subscriptions
    # Each line becomes two rows: `side` 1 on the day that it starts, and -1 on the day that it
    # ends.
    edges = extend(with_sides(lines), {"day": "IF(side = 1, start, committed_end)"})
    active = select(
        current.where("is_active"), {"leaves_on": where("ends > 0", "known_end")}, keep=[ID, *KIND]
    )
    rows = edges.where(f"day > {literal(ledger.as_of)}").join(
        active.hint("shuffle_hash"), ID, "left"
    )
    # Leave out the ends that make up a customer's known departure: those on the day of leaving, or
    # up to `grace_days` before it. For that long, an unpaid customer still counts as active.
    is_departure = f"datediff(leaves_on, day) BETWEEN 0 AND {ledger.subscriptions.grace_days}"
    columns = {
        "month": month_number("day"),
        # After the left join, `ends` is null only for someone who is not a customer today.
        "is_joining": "coalesce(day > leaves_on, ends IS NULL)",
    }
    rows = extend(rows.where(f"NOT coalesce({is_departure}, false)"), columns)
    measures = {
        "step": "sum(side * monthly_cents)",
        "own_term": f"max({modelled_term('CAST(term_months + 0.5D AS INT)')})",
    }
    steps = aggregate(rows, [ID, *KIND, "is_joining", "month"], measures).where("step != 0")
    # Those who are signed to join, or to return after their known end, are kinds of their own.
    customer = f"OVER (PARTITION BY {ID})"
    joining = select(
        steps.where("is_joining"),
        {"term": f"max(own_term) {customer}", "cohort": f"min(month) {customer}"},
        keep=["month", "step"],
    )
    joining = extend(joining, {"phase": "cohort % term", "bound_until": "0", "ends": "0"})
    return steps.where("NOT is_joining").select(*KIND, "month", "step").unionByName(joining)
