"""Customer changes, the ledger's coarser grain: a row for each month in which a customer changed.

Take a customer who joins in January at 100 a month, upgrades in April and leaves in June:

    month    was_active  is_active  opening  closing  movement   until
    January  false       true             0      100  new        April
    April    true        true           100      150  expansion  June
    June     true        false          150        0  churn

Most months hold no change, so a row also stands for the quiet months before `until`. `opening` and
`closing` are the monthly recurring revenue (MRR), in cents, at the month's start and end. Months
are numbered as in `sql.month_number`, and `cohort` is the month in which the customer started.

The **as-of date** is the last day that the input covers, and its month closes on that date. A month
is **whole** if it is over by the end of that day: on 20 March, February is the last whole month.

A **line** is something that a customer bought, for a span of days. The largest that covers a day is
the **leading line**, which gives the customer's attributes, such as the plan. The **grace** is the
days for which a customer keeps their MRR after their lines run out. `unpaid_since` is then the
first day that no line paid for.

The retention tables and the forecast all read this table. `schemas.CUSTOMER_CHANGES` lists its
columns.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.windows import first_rows, with_neighbours, with_running_totals
from churn_etl.ledger import life
from churn_etl.ledger.days import month_start
from churn_etl.ledger.lines import leading_lines, leading_order
from churn_etl.ledger.model import Ledger, Subscriptions
from churn_etl.months import day_after
from churn_etl.schema import ID, UNKNOWN
from churn_etl.sql import (
    aggregate,
    extend,
    literal,
    month_number,
    nearest,
    next_month_start,
    select,
    where,
)

# The reason for leaving of a customer who still holds a line, but one that costs nothing.
PAUSED = "Paused or free"

_MOVEMENT = """CASE
    WHEN closing = opening THEN NULL
    WHEN opening = 0 THEN IF(month = cohort, 'new', 'reactivation')
    WHEN closing = 0 THEN 'churn'
    WHEN closing > opening THEN 'expansion'
    ELSE 'contraction' END"""


def at_opening(column: str) -> str:
    """Returns the name of the column that holds this one's value at the month's opening."""
    return f"opening_{column}"


def as_of_today(column: str) -> str:
    """Returns the name of the column that holds this one's value on the as-of date."""
    return f"today_{column}"


def customer_changes(ledger: Ledger) -> DataFrame:
    """Returns the table that this module describes.

    With subscriptions it takes several joins, so a run stores it once for all its readers. Without
    them it is only a projection of `ledger.customers`, and needs no storing.
    """
    if ledger.subscriptions:
        return _from_lines(ledger, ledger.subscriptions)
    return _from_account_events(ledger)


def mrr_months(changes: DataFrame) -> DataFrame:
    """Returns the rows of `customer_changes` that MRR reports show.

    It drops the months that are not over by the end of the as-of date. It also drops a month in
    which the customer is active neither at the opening nor at the close, as when they join and
    leave within it.
    """
    return changes.where("is_whole_month AND (was_active OR is_active)")


def _customer_facts(ledger: Ledger) -> dict[str, str]:
    """Returns SQL, over `ledger.customers`, for the columns that all of a customer's rows repeat.

    Readers then need no join to the customers. `has_left` and the `today_*` attributes are as they
    stand on the as-of date. `last_price` is what the customer pays a month, or paid last, and 0 if
    the ledger has no prices.
    """
    return {
        "cohort": month_number("start"),
        "has_left": life.left_before(literal(day_after(ledger.as_of))),
        "last_price": ledger.price_column or "0L",
        **{as_of_today(a.column): a.column for a in ledger.dated_attributes},
    }


def _from_account_events(ledger: Ledger) -> DataFrame:
    """Returns the changes of a business that records only when accounts open and close.

    A customer gets a row for the month of their `start`, and for each month with one of their
    `creations` or `terminations`: the days on which an account opened or closed. An active customer
    pays today's price in every month. Every customer has a first row, even one who was never
    active, so a row need not hold a change.
    """
    days = "concat(array(start), creations, terminations)"
    # The union drops repeats, which array_distinct cannot on a GPU.
    months = f"array_union(transform({days}, day -> trunc(day, 'MM')), array(trunc(start, 'MM')))"
    rows = ledger.customers.selectExpr("*", f"posexplode({months}) AS (nth, first_day)")
    tomorrow = literal(day_after(ledger.as_of))
    bounds = {
        "month": month_number("first_day"),
        "opens_on": f"least(first_day, {tomorrow})",
        "closes_on": f"least({next_month_start('first_day')}, {tomorrow})",
    }
    states = {
        **_customer_facts(ledger),
        "is_first": "nth = 0",
        "is_whole_month": f"month < {ledger.months.stop}",
        "was_active": life.active_at("opens_on"),
        "is_active": life.active_at("closes_on"),
    }
    amounts = {
        "opening": "IF(was_active, last_price, 0L)",
        "closing": "IF(is_active, last_price, 0L)",
    }
    return extend(extend(extend(rows, bounds), states), amounts)


def _from_lines(ledger: Ledger, subscriptions: Subscriptions) -> DataFrame:
    """Returns the changes of a business with subscriptions.

    A customer gets a row for each month in which their MRR changes, they leave, or the attributes
    or billing term that they take from their leading line change.
    """
    terms = _leading_term_columns(ledger, subscriptions)
    # What a customer takes from their leading line, and so can change while MRR does not.
    held = [*(attribute.column for attribute in subscriptions.attributes), *terms]

    months = _monthly_mrr(ledger, subscriptions, with_line_edges=bool(held))
    if held:
        months = _with_leading_line(months, ledger, subscriptions, terms)
        months = with_neighbours(months, [ID], "month", before={at_opening(c): c for c in held})
    changed = _only_changes(months, held)

    described = [*dict.fromkeys([*ledger.shown.values(), *(a.column for a in ledger.attributes)])]
    facts = _customer_facts(ledger)
    customers = select(ledger.customers, facts, keep=[ID, "start", "first_seen", *described])
    reasons = _departure_reasons(ledger, subscriptions)
    joined = changed.join(customers.hint("shuffle_hash"), ID).join(
        reasons.hint("shuffle_hash"), [ID, "month"], "left"
    )
    columns = {
        "until": f"least(next_month, {ledger.months.stop})",
        "is_first": "month = cohort",
        "is_whole_month": f"month < {ledger.months.stop}",
        "was_active": "opening > 0",
        "is_active": "closing > 0",
        "movement": _MOVEMENT,
        "reason": where("closing = 0", "reason"),
        **{at_opening(c): where("opening > 0", at_opening(c)) for c in held},
    }
    kept = [ID, "month", "opening", "closing", "start", "first_seen", *facts, *held, *described]
    return select(joined, columns, keep=kept)


def _leading_term_columns(ledger: Ledger, subscriptions: Subscriptions) -> dict[str, str]:
    """Returns SQL, over a line, for `leading_term` and `leading_phase`, which say when it renews.

    `leading_term` is the billing period, rounded to whole months. A yearly line from 20 March
    renews each March. With 30 days of grace, a missed renewal shows only in April, so its phase is
    April's month number modulo 12. A line that is billed monthly has a null phase. If the ledger
    has no term of over a month, the result is empty.
    """
    if not ledger.has_long_terms:
        return {}
    term = f"CAST({nearest('term_months')} AS INT)"
    due = month_number(f"date_add(start, {subscriptions.grace_days})")
    phase = where(f"{term} > 1", f"{due} % greatest({term}, 1)")
    return {"leading_term": term, "leading_phase": phase}


def _monthly_mrr(
    ledger: Ledger, subscriptions: Subscriptions, *, with_line_edges: bool
) -> DataFrame:
    """Returns `opening` and `closing` for each customer and `month` with a change of MRR.

    `unpaid_since` is the first unpaid day of a customer who left in that month. `with_line_edges`
    adds the months in which a line starts or ends, because another line may lead after that.
    """
    days = select(
        subscriptions.changes, {"step": "mrr_after - mrr_before"}, keep=[ID, "day", "unpaid_since"]
    )
    if with_line_edges:
        edges = subscriptions.paid_lines.selectExpr(ID, "explode(array(start, `end`)) AS day")
        days = days.union(extend(edges, {"unpaid_since": "CAST(NULL AS DATE)", "step": "0L"}))
    observed = days.where(f"day <= {literal(ledger.as_of)}")
    by_month = select(observed, {"month": month_number("day")}, keep=[ID, "unpaid_since", "step"])
    measures = {"step": "sum(step)", "unpaid_since": "max(unpaid_since)"}
    steps = aggregate(by_month.repartition(ID), [ID, "month"], measures)
    closings = with_running_totals(steps, [ID], "month", {"closing": "step"})
    # The last condition keeps a month in which a customer both came and went.
    return extend(closings, {"opening": "closing - step"}).where(
        "closing > 0 OR opening > 0 OR unpaid_since IS NOT NULL"
    )


def _with_leading_line(
    months: DataFrame, ledger: Ledger, subscriptions: Subscriptions, terms: dict[str, str]
) -> DataFrame:
    """Adds to `_monthly_mrr` the attributes and billing term of each month's leading line.

    That is the line that leads on the month's last day. For a customer who has left or is in grace,
    it is the line that led on their last paid day. `terms` is the result of
    `_leading_term_columns`.
    """
    close = f"least({month_start('(month + 1)')}, {literal(day_after(ledger.as_of))})"
    dated = extend(months, {"cutoff": f"IF(closing > 0, {close}, unpaid_since)"})
    pairs = dated.join(subscriptions.paid_lines.hint("shuffle_hash"), ID)
    # A line that ended longer ago than the grace cannot lead, so it is spared the sort.
    recent = pairs.where(f"coalesce(datediff(cutoff, `end`) <= {subscriptions.grace_days}, true)")
    leading = leading_lines(recent, subscriptions.attributes, keys=["month"])
    attributes = (attribute.column for attribute in subscriptions.attributes)
    return select(leading, terms, keep=[*months.columns, *attributes])


def _only_changes(months: DataFrame, held: Sequence[str]) -> DataFrame:
    """Drops the months in which nothing changed, and adds `next_month`, that of the next row kept.

    A month stays if MRR changed or closed at 0, or if one of the `held` columns, which come from
    the leading line, differs from its value at the opening.
    """
    differences = [
        "opening != closing OR closing = 0",
        *(f"NOT ({column} <=> {at_opening(column)})" for column in held),
    ]
    changed = months.where(" OR ".join(differences))
    return with_neighbours(changed, [ID], "month", after={"next_month": "month"})


def _departure_reasons(ledger: Ledger, subscriptions: Subscriptions) -> DataFrame:
    """Returns the `reason` for each customer's last departure in each `month` that has one.

    It is `PAUSED` if a free line covers the first unpaid day. Otherwise it is the reason on the
    line that led on the last paid day.
    """
    left = subscriptions.changes.where(f"mrr_after = 0 AND day <= {literal(ledger.as_of)}")
    departures = select(left, {"month": month_number("day"), "unpaid": "unpaid_since"}, keep=[ID])
    was_paid = "monthly_cents > 0 AND start < unpaid AND coalesce(`end` >= unpaid, true)"
    is_free = "monthly_cents = 0 AND start <= unpaid AND coalesce(`end` > unpaid, true)"
    lines = departures.join(subscriptions.lines.hint("shuffle_hash"), ID).where(
        f"({was_paid}) OR ({is_free})"
    )
    order = f"unpaid DESC, IF(monthly_cents = 0, 0, 1), {leading_order(subscriptions.attributes)}"
    chosen = first_rows(lines, [ID, "month"], f"{order}, reason NULLS LAST")
    reason = f"IF(monthly_cents = 0, '{PAUSED}', coalesce(reason, '{UNKNOWN}'))"
    return select(chosen, {"reason": reason}, keep=[ID, "month"])
