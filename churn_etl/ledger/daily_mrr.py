"""Sums each customer's lines into their monthly recurring revenue (MRR) over time.

A line covers the days from `start` up to `end` (null if it is open), and has `monthly_cents`, which
is negative for a discount or a credit. Only the days on which the sum changes get a row.

- The **level** is the sum of the lines that cover a day, but never below 0.
- **Grace** is the days for which a customer keeps their MRR after the level falls to 0, in case a
  renewal is only late. Outside a grace, MRR is the level.
- A prorated line pays for part of a term, so its monthly price is known only to within
  `rounding_cents`. Lines have that column only if some can be prorated.
- A line's `notice` is the day on which the customer cancelled it, or null.
"""

from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.windows import first_rows, with_neighbours, with_running_totals
from churn_etl.ledger.life import with_bounds
from churn_etl.ledger.model import Subscriptions
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, plus_days, select, so_far, where, with_sides

_STEP_KEYS = (ID, "day", "level", "next_day")


def mrr_steps(
    lines: DataFrame, grace_days: int = 0, *, has_notice: bool = False, hindsight: bool = True
) -> DataFrame:
    """Returns a row for each `day` on which a customer's MRR changes, or a grace begins or ends.

    Take a line of 100 that ends on 1 March, with 10 days of grace. On 1 March, `mrr_before` and
    `mrr_after` are both 100. On 11 March they are 100 and 0. Both rows have 1 March as
    `unpaid_since`, the day on which the level fell to 0. That column is null while the level is
    above 0.

    With `has_notice`, a line's `notice` cuts its grace short. With `hindsight`, a prorated line's
    price is corrected by the exact price that follows it: see `_without_rounding_errors`.
    """
    levels = _levels(lines, hindsight).where("level != level_before")
    if not grace_days:
        columns = {
            "mrr_before": "level_before",
            "mrr_after": "level",
            "unpaid_since": where("level = 0", "day"),
        }
        return select(levels, columns, keep=[ID, "day"])
    levels = with_neighbours(levels, [ID], "day", after={"next_day": "day"})
    if has_notice:
        paid = {"waited": "0", "mrr_after": "level"}
        steps = select(levels.where("level > 0"), paid, keep=_STEP_KEYS).unionByName(
            _grace_until_notice(levels.where("level = 0"), lines, grace_days)
        )
    else:
        # A fall to 0 becomes two steps: the grace begins, and `waited` days later MRR is lost.
        waits = f"explode(IF(level = 0, array(0, {grace_days}), array(0))) AS waited"
        kept = {"mrr_after": "IF(level = 0 AND waited = 0, level_before, level)"}
        steps = select(levels.selectExpr("*", waits), kept, keep=[*_STEP_KEYS, "waited"])
    # A return within the grace ends it.
    steps = steps.where("coalesce(waited < datediff(next_day, day), true)")
    dated = {"day": plus_days("day", "waited"), "unpaid_since": where("level = 0", "day")}
    steps = select(steps, dated, keep=[ID, "mrr_after"])
    steps = with_neighbours(steps, [ID], "day", before={"previous": "mrr_after"})
    return extend(steps, {"mrr_before": "coalesce(previous, 0L)"}).drop("previous")


def mrr_changes(steps: DataFrame) -> DataFrame:
    """Returns the rows of `mrr_steps` on which MRR changes."""
    return steps.where("mrr_before != mrr_after")


def changes_as_known(subscriptions: Subscriptions) -> DataFrame:
    """Returns the changes of MRR as they looked at the time, for features.

    They differ from `subscriptions.changes` only where lines are prorated. There, a renewal
    corrects the earlier prorated price by a few cents, and that correction would tell a model who
    renews.
    """
    if "rounding_cents" not in subscriptions.lines.columns:
        return subscriptions.changes
    priced, grace_days = subscriptions.lines.where("monthly_cents != 0"), subscriptions.grace_days
    steps = mrr_steps(priced, grace_days, has_notice=subscriptions.has_notice, hindsight=False)
    return mrr_changes(steps)


def _grace_until_notice(falls: DataFrame, lines: DataFrame, grace_days: int) -> DataFrame:
    """Returns what is left of MRR, `mrr_after`, when `waited` days of a grace have passed.

    `falls` are the days on which a customer's level fell to 0. Each gets a row for 0 days, and one
    for each number of days after which a line stops counting.

    A line that covered the last paid day counts until its `notice`, or until the grace is over if
    that comes first. So a notice given by the line's end leaves it no grace. A later notice cannot
    change the days before it, or features would know of it too early.
    """
    held = falls.select(*_STEP_KEYS, "level_before").join(
        lines.select(ID, "start", "`end`", "monthly_cents", "notice").hint("shuffle_hash"), ID
    )
    held = held.where("start < day AND coalesce(`end` >= day, true)")
    until_notice = f"greatest(least(datediff(notice, day), {grace_days}), 0)"
    # Each line adds its amount on the first day of the grace, and takes it away after its own wait.
    sides = with_sides(extend(held, {"wait": until_notice}))
    moves = aggregate(
        extend(sides, {"waited": "IF(side = 1, 0, wait)"}),
        [*_STEP_KEYS, "level_before", "waited"],
        {"step": "sum(side * monthly_cents)", "stopped": "sum(IF(side = 1, 0, 1))"},
    )
    by_wait = so_far(f"{ID}, day", "waited")
    # The lines' sum can differ from the level by the rounding of prorated lines.
    left = f"IF(sum(stopped) {by_wait} = 0, level_before, sum(step) {by_wait})"
    never_rises = {"mrr_after": f"greatest(least(min(remaining) {by_wait}, level_before), 0L)"}
    return select(extend(moves, {"remaining": left}), never_rises, keep=[*_STEP_KEYS, "waited"])


def mrr_in_grace(steps: DataFrame, day: date) -> DataFrame:
    """Returns the `cents` of each customer whose MRR on that day is kept only by grace.

    `steps` is the result of `mrr_steps`. `cents` is that MRR, and `unpaid_since` is the day on
    which the grace began.
    """
    last = first_rows(steps.where(f"day <= {literal(day)}"), [ID], "day DESC")
    in_grace = last.where("unpaid_since IS NOT NULL AND mrr_after > 0")
    return select(in_grace, {"cents": "mrr_after"}, keep=[ID, "unpaid_since"])


def _levels(lines: DataFrame, hindsight: bool) -> DataFrame:
    """Returns each `day` on which the level may change, with `level_before` and the new `level`."""
    is_prorated = "rounding_cents" in lines.columns
    summed = ["monthly_cents", "rounding_cents"] if is_prorated else ["monthly_cents"]
    # A line adds its amount on its start, and takes it away on its end.
    edges = {"day": "IF(side = 1, start, `end`)", **{name: f"side * {name}" for name in summed}}
    dated = select(with_sides(lines), edges, keep=[ID]).where("day IS NOT NULL")
    steps = aggregate(dated, [ID, "day"], {f"{name}_step": f"sum({name})" for name in summed})
    if not is_prorated:
        steps = steps.where("monthly_cents_step != 0")
    sums = with_running_totals(steps, [ID], "day", {name: f"{name}_step" for name in summed})
    if is_prorated:
        return _without_rounding_errors(sums, hindsight)
    levels = {
        "level": "greatest(monthly_cents, 0)",
        "level_before": "greatest(monthly_cents - monthly_cents_step, 0)",
    }
    return extend(sums, levels)


def _without_rounding_errors(sums: DataFrame, hindsight: bool) -> DataFrame:
    """Adds `level` and `level_before` to daily sums that may be off by up to `rounding_cents`.

    `sums` has `monthly_cents` and `rounding_cents`, each summed over the lines that cover the day.
    A sum within `rounding_cents` of 0 is 0. With `hindsight`, a sum that close to the customer's
    next sum without a prorated line takes that one's value. So a prorated 99.99 that renews at
    100.00 is 100.00 throughout, and the renewal is no change of MRR.
    """
    level = "IF(monthly_cents <= rounding_cents, 0L, monthly_cents)"
    if hindsight:
        exact = where("rounding_cents = 0", "greatest(monthly_cents, 0)")
        sums = extend(sums, {"next_exact": f"last({exact}, true) {so_far(ID, 'day DESC')}"})
        level = f"IF(abs(monthly_cents - next_exact) <= rounding_cents, next_exact, {level})"
    before = f"coalesce(lag(level) OVER (PARTITION BY {ID} ORDER BY day), 0)"
    return extend(extend(sums, {"level": level}), {"level_before": before})


def customer_lifetimes(changes: DataFrame, as_of: date) -> DataFrame:
    """Returns a row for each customer who is ever active, from the result of `mrr_changes`.

    `creations` are the days on which MRR rose from 0, and `start` is the first. `terminations` are
    the days on which it fell to 0. Both arrays include days after the as-of date. `last_cents` is
    the customer's MRR on the as-of date, or the last that they paid. `life.with_bounds` adds
    `first_termination` and `final_termination`.
    """
    paid, observed = "IF(mrr_after > 0, mrr_after, mrr_before)", f"day <= {literal(as_of)}"
    measures = {
        "start": "min(day)",
        "creations": f"collect_list({where('mrr_before = 0', 'day')})",
        "terminations": f"collect_list({where('mrr_after = 0', 'day')})",
        "last_cents": f"max_by({paid}, {where(observed, 'day')})",
    }
    return with_bounds(aggregate(changes, [ID], measures))
