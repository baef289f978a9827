"""Committed MRR: monthly recurring revenue if everything on record happens, and all else renews.

A plan of 100 whose term ends in March stays at 100. With a notice, it falls to 0 in March. If a row
of 150 is signed to follow it, it rises to 150.

A **line** is something that a customer bought. It adds `monthly_cents` to their MRR from `start` up
to `end`, and is negative for a discount. A **notice** is a customer's cancellation. The **grace**
is the days for which a customer keeps their MRR after their lines run out.
"""

from pyspark.sql import DataFrame

from churn_etl.ledger.daily_mrr import mrr_in_grace
from churn_etl.ledger.lines import product_keys
from churn_etl.ledger.model import Ledger
from churn_etl.ledger.notices import line_has_notice
from churn_etl.months import first_day
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    extend,
    literal,
    plus_days,
    repeat,
    select,
    sum_where,
    where,
)

COMMITTED_MONTHS = 12


def scheduled_lines(ledger: Ledger) -> DataFrame:
    """Returns the lines that count on the as-of date or start later, and when each will stop.

    The ledger must have subscriptions. If the input has no column for notices, this runs a query.
    It adds three columns:

    - `is_notice` says that the customer has cancelled the line.
    - `next_start` is the day on which another line of the same product takes over: on this line's
      `end`, or within the grace after it. It is null if none does.
    - `committed_end` is `end` for a cancelled line, and otherwise `next_start`. So it is null for a
      line that is taken to renew.
    """
    subscriptions, as_of = ledger.subscriptions, literal(ledger.as_of)
    assert subscriptions
    keys, grace_days = product_keys(subscriptions), subscriptions.grace_days
    lines = subscriptions.lines.select(
        *keys, "start", "`end`", "monthly_cents", "term_months", "notice"
    )
    current = lines.where(f"coalesce(`end` > {as_of}, true)")
    if subscriptions.grace_steps is not None:
        # A customer in grace still has the MRR of the lines that covered their last paid day.
        in_grace = mrr_in_grace(subscriptions.grace_steps, ledger.as_of).select(ID, "unpaid_since")
        lapsing = lines.join(in_grace.hint("shuffle_hash"), ID).where("`end` = unpaid_since")
        current = current.unionByName(lapsing.drop("unpaid_since"))

    is_notice = line_has_notice(subscriptions, ledger.as_of, is_followed="next_start IS NOT NULL")
    # A line follows those that end on its start, or within the grace before it.
    later = repeat(lines.where(f"start > {as_of}"), str(grace_days + 1), "days_late")
    starts = {
        "end": plus_days("start", "-days_late"),
        "plan_start": where("monthly_cents >= 0", "start"),
        "discount_end": "start",
    }
    endings = select(later, starts, keep=keys)
    if subscriptions.has_notice:
        # A discount also ends with a cancelled plan, although it has no notice of its own.
        cancelled = {"end": "`end`", "plan_start": "CAST(NULL AS DATE)", "discount_end": "`end`"}
        endings = endings.union(select(current.where(is_notice), cancelled, keep=keys))
    earliest = {name: f"min({name})" for name in ("plan_start", "discount_end")}
    endings = aggregate(endings, [*keys, "end"], earliest)
    # Naming the keys anew lets Spark 3.5 tell the two sides of this self-join apart.
    endings = select(endings, {key: key for key in keys}, keep=["`end`", *earliest])
    rows = current.join(endings.hint("shuffle_hash"), [*keys, "end"], "left")
    rows = extend(rows, {"next_start": "IF(monthly_cents < 0, discount_end, plan_start)"})
    columns = {
        "is_notice": is_notice,
        "committed_end": f"IF({is_notice}, `end`, next_start)",
    }
    return extend(rows.drop(*earliest), columns)


def committed_cents(ledger: Ledger) -> dict[int, int]:
    """Returns committed MRR, in cents, at the close of each of the next twelve months.

    The keys are month numbers. The first is the earliest month that is not over by the end of the
    as-of date. Runs a query.
    """
    months = range(ledger.months.stop, ledger.months.stop + COMMITTED_MONTHS)
    closes = {}
    for month in months:
        after = literal(first_day(month + 1))
        covers = f"start < {after} AND coalesce(committed_end >= {after}, true)"
        closes[f"close_{month}"] = sum_where(covers, "monthly_cents")
    lines = scheduled_lines(ledger).join(
        ledger.customers.select(ID).hint("shuffle_hash"), ID, "left_semi"
    )
    # A customer's discounts cannot take their MRR below 0.
    totals = {name: sum_where(f"{name} > 0", name) for name in closes}
    [cents] = aggregate(aggregate(lines, [ID], closes), [], totals).collect()
    return dict(zip(months, cents, strict=True))


def cents_with_notice(ledger: Ledger) -> DataFrame:
    """Returns `notice_cents`, the MRR that each customer has cancelled but still has today.

    A customer gives notice on a line of 100, and signs a line of 60 to start on its end. That is a
    change of plan, so only 40 counts. `notice_from` is the first day on which a notice lowers their
    MRR. A customer whose notices lower nothing has no row. The ledger must have subscriptions.
    """
    assert ledger.subscriptions
    as_of = literal(ledger.as_of)
    is_running = f"start <= {as_of}"
    # What starts on a day first replaces the lines that end on it without a notice.
    edges = {
        "day": f"IF({is_running}, coalesce(next_start, `end`), start)",
        "cancelled": f"IF({is_running} AND is_notice, monthly_cents, 0L)",
        "added": f"IF({is_running}, IF(is_notice, 0L, -monthly_cents), monthly_cents)",
    }
    keys = product_keys(ledger.subscriptions)
    days = select(scheduled_lines(ledger), edges, keep=keys).where(f"day > {as_of}")
    lost = aggregate(days, [*keys, "day"], {"cents": "sum(cancelled) - greatest(sum(added), 0)"})
    totals = {"notice_cents": "sum(cents)", "notice_from": "min(day)"}
    return aggregate(lost.where("cents > 0"), [ID], totals)
