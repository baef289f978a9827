"""Divides each customer's monthly recurring revenue (MRR) among products, or among currencies.

Take a customer who has Core at 100 a month, and adds Reports at 40 in April:

    month  product  opening  closing  customer_opening  customer_closing
    April  Core         100      100               100               140
    April  Reports        0       40               100               140

These rows are **holdings**. A customer has them only for the months in which something may have
changed. They are sums of **lines**: the things that the customer bought, each from `start` up to
`end`. Amounts are cents, and a month's holdings always add up to the customer's MRR:

- During a **grace**, a customer keeps their MRR although their lines have run out. The lines of the
  last paid day then count, each until its `notice`, the day on which it was cancelled.
- A discount lowers its own product. What it has left over, such as all of a discount that names no
  product, lowers the customer's other products in proportion.
- The cents by which a prorated line's price is uncertain go to a product that has such a line.

A month's **sides** are its opening and its close. A column that is known at both comes twice, as
`units_opening` and `units_closing` do.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.changes import mrr_months
from churn_etl.ledger.days import month_start
from churn_etl.ledger.model import Ledger, Subscriptions
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    extend,
    floor,
    month_number,
    nearest,
    repeat,
    select,
    sum_where,
    where,
)

SIDES = ("opening", "closing")
# These are the same in all of a customer's rows for one month.
_CUSTOMER_MONTH = (ID, "month", "customer_opening", "customer_closing", "has_adjustments")


def line_sums(ledger: Ledger, changes: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Returns the sums of the lines that count at each side, by customer, `month` and `keys`.

    The ledger must have subscriptions. `changes` is its `customer_changes`, and `keys` are columns
    of lines, such as "product". Pass the result to `holdings`. Each of these sums comes for both
    sides:

    - `cents` is the lines' monthly amount, and `local` is the same in their own currency.
    - `units` is their quantity.
    - `rounding` is the cents by which prorated lines may make `cents` wrong.

    `has_adjustments` marks a customer who ever has a negative or a prorated line.
    """
    assert ledger.subscriptions
    lines = _priced_lines(ledger.subscriptions)
    months = _with_customer_mrr(_eventful_months(lines, ledger.subscriptions), changes, ledger)
    # Only a customer with a discount or a prorated line can have MRR that is not a plain sum.
    adjusted = lines.where("cents < 0 OR rounding > 0")
    adjusted = aggregate(adjusted, [ID], {"adjustments": "count(1)"})
    months = months.join(adjusted.hint("shuffle_hash"), ID, "left")
    bounds = {
        "has_adjustments": "adjustments IS NOT NULL",
        "cutoff_opening": month_start("month"),
        "cutoff_closing": month_start("(month + 1)"),
    }
    pairs = extend(months, bounds).join(lines.hint("shuffle_hash"), ID)
    counting = {f"counts_{side}": _counts_at(side, months.columns) for side in SIDES}
    sums = {
        f"{name}_{side}": sum_where(f"counts_{side}", name)
        for name in ("cents", "local", "units", "rounding")
        for side in SIDES
    }
    counted = extend(pairs, counting).where(" OR ".join(counting))
    return aggregate(counted, [*_CUSTOMER_MONTH, *keys], sums)


def holdings(sums: DataFrame, key: str) -> DataFrame:
    """Returns the holdings of `key`, "product" or "currency", from `line_sums`.

    Besides the columns that the module shows, they have `units` and `local` at both sides. Where a
    holding differs from the sum of its lines, as after a discount on all products, `local` is
    scaled in the same proportion.
    """
    totals = {name: f"sum({name})" for name in sums.columns if name.endswith(SIDES)}
    totals = {name: sql for name, sql in totals.items() if name not in _CUSTOMER_MONTH}
    plain, adjusted = (
        aggregate(sums.where(condition), [*_CUSTOMER_MONTH, key], totals)
        for condition in ("NOT has_adjustments", "has_adjustments")
    )
    plain = extend(plain, {side: f"cents_{side}" for side in SIDES})
    kept = [ID, "month", key, *SIDES, *(f"{n}_{s}" for n in ("customer", "units") for s in SIDES)]
    plain = plain.select(*kept, *(f"local_{side}" for side in SIDES))
    local = {
        f"local_{side}": f"IF(cents_{side} > 0,"
        f" {nearest(f'local_{side} * ({side} / cents_{side})')}, 0L)"
        for side in SIDES
    }
    return plain.union(select(_with_shares(adjusted, key), local, keep=kept))


def _priced_lines(subscriptions: Subscriptions) -> DataFrame:
    """Returns the lines that are not free, with the four amounts that `line_sums` adds up."""
    lines = subscriptions.lines.where("monthly_cents != 0")
    rounding = "rounding_cents" if "rounding_cents" in lines.columns else "0L"
    # A prorated credit, or a negative quantity, gives units back. A discount has none.
    gives_back = f"{rounding} > 0 OR quantity < 0"
    local = floor("abs(amount) / paid_months + 0.5000001D")
    amounts = {
        "cents": "monthly_cents",
        "local": f"IF(amount < 0, -1, 1) * {local}",
        "units": f"IF(monthly_cents > 0, quantity, IF({gives_back}, -abs(quantity), 0D))",
        "rounding": rounding,
    }
    return select(lines, amounts, keep=[ID, "product", "currency", "start", "`end`", "notice"])


def _eventful_months(lines: DataFrame, subscriptions: Subscriptions) -> DataFrame:
    """Returns each customer and `month` in which a line starts or ends, or a grace runs.

    If the business has a grace, the rows also have `unpaid_opening` and `unpaid_closing`. Where
    that side of the month falls within a grace, the column holds the day on which the grace began.
    Otherwise it is null.
    """
    edges = lines.selectExpr(ID, "explode(array(start, `end`)) AS day").where("day IS NOT NULL")
    months = select(edges, {"month": month_number("day")}, keep=[ID])
    if subscriptions.grace_steps is None:
        return months.distinct()
    steps = with_neighbours(subscriptions.grace_steps, [ID], "day", after={"next_day": "day"})
    graces = steps.where("unpaid_since IS NOT NULL AND mrr_after > 0")
    spans = extend(graces, {"month_ends": f"{month_number('next_day')} - {month_number('day')}"})
    unpaid = {
        "unpaid_opening": where("later > 0", "unpaid_since"),
        "unpaid_closing": where("later < month_ends", "unpaid_since"),
    }
    graced = repeat(spans, "CAST(month_ends + 1 AS INT)", "later")
    graced = select(graced, {"month": f"{month_number('day')} + later", **unpaid}, keep=[ID])
    months = extend(months, dict.fromkeys(unpaid, "CAST(NULL AS DATE)")).union(graced)
    return aggregate(months, [ID, "month"], {name: f"max({name})" for name in unpaid})


def _with_customer_mrr(months: DataFrame, changes: DataFrame, ledger: Ledger) -> DataFrame:
    """Adds `customer_opening` and `customer_closing`, the customer's MRR at both sides of `month`.

    It keeps only the months that are over by the end of the as-of date, and have MRR at either
    side. A row of `changes` also stands for the unchanged months after it, up to `until`.
    """
    runs = select(mrr_months(changes), {"since": "month"}, keep=[ID, "until", *SIDES])
    whole = months.where(f"month < {ledger.months.stop}")
    within = whole.join(runs.hint("shuffle_hash"), ID).where(
        "month = since OR (month > since AND month < until AND closing > 0)"
    )
    mrr = {"customer_opening": "IF(month = since, opening, closing)", "customer_closing": "closing"}
    return select(within, mrr, keep=months.columns)


def _counts_at(side: str, columns: Sequence[str]) -> str:
    """Returns SQL for whether a line is part of its customer's MRR at that side of the month.

    `cutoff_<side>` is the first day of the month, or of the next one, and a line counts if it
    covers the day before. `columns` are the names of the month's columns. They include
    `unpaid_<side>` only if the business has a grace.
    """

    def covers_day_before(day: str) -> str:
        return f"start < {day} AND coalesce(`end` >= {day}, true)"

    cutoff, unpaid = f"cutoff_{side}", f"unpaid_{side}"
    counts = covers_day_before(cutoff)
    if unpaid in columns:
        in_grace = f"{covers_day_before(unpaid)} AND coalesce(notice >= {cutoff}, true)"
        counts = f"IF({unpaid} IS NULL, {counts}, {in_grace})"
    return f"customer_{side} > 0 AND {counts}"


def _with_shares(sums: DataFrame, key: str) -> DataFrame:
    """Adds `opening` and `closing`: each key's share of the customer's MRR, in whole cents.

    Core's lines sum to 100 and Reports' to 50, and a discount without a product takes off 30. The
    customer's MRR of 120 is then shared as 80 and 40, and the discount gets 0. If the sums miss the
    customer's MRR only by their `rounding`, they are not scaled.
    """
    same_month = f"PARTITION BY {ID}, month"
    weights, totals, parts, shares = {}, {}, {}, {}
    for side in SIDES:
        mrr, cents, rounding = f"customer_{side}", f"cents_{side}", f"rounding_{side}"
        weight, total, part = f"weight_{side}", f"total_{side}", f"part_{side}"
        # A line and its credit may cancel only to within their rounding.
        weights[weight] = f"IF({cents} > {rounding}, {cents}, 0L)"
        totals[total] = f"sum({weight}) OVER ({same_month})"
        totals[f"doubt_{side}"] = f"sum({rounding}) OVER ({same_month})"
        parts[part] = (
            f"IF({total} = 0 OR abs({mrr} - {total}) <= doubt_{side}, {weight},"
            f" {floor(f'CAST({mrr} AS DOUBLE) * {weight} / {total}')})"
        )
        # One key takes the odd cents: the one whose price is least certain, or else the largest.
        order = f"IF({weight} > 0, {rounding}, -1) DESC, {cents} DESC, {key}"
        is_first = f"row_number() OVER ({same_month} ORDER BY {order}) = 1"
        shares[side] = f"{part} + IF({is_first}, {mrr} - sum({part}) OVER ({same_month}), 0L)"
    return extend(extend(extend(extend(sums, weights), totals), parts), shares)
