"""Works out what became of each renewal, and sums the renewals by month.

A **renewal** is one customer's product coming due on one day: `ledger/due_dates.py` says when. Take
a customer with a yearly plan of 100 a month that is due, and an add-on of 20 that is not. If they
pay 130 on that day, they have renewed 110. If they pay 20, they have not renewed.

A **line** is something that a customer bought. It adds `monthly_cents` to their monthly recurring
revenue (MRR) from its `start` up to, but not including, its `end`. Its **term** is its billing
period. A **notice** is a customer's word that they cancel. The **as-of date** is the last day that
the input covers. `keys` are the columns that name a customer's product: their id, and `product` if
the input has one. Amounts are cents of MRR.
"""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.engine.windows import first_rows
from churn_etl.ledger.due_dates import HAS_LONG_TERM, SLACK_DAYS, TERM_DAYS, due_dates
from churn_etl.ledger.lines import product_keys
from churn_etl.ledger.model import Ledger
from churn_etl.ledger.notices import line_has_notice
from churn_etl.metrics.renewal_records import SOON_DAYS, RenewalMonth, RenewalRate
from churn_etl.metrics.tables import as_money, ratio
from churn_etl.months import add_months, day_after, first_day
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    count_where,
    extend,
    literal,
    month_number,
    select,
    so_far,
    sum_where,
    where,
    with_sides,
)

# A customer who has not paid on the due date may still renew for this long.
_LATE_DAYS = 90


class OutcomeTotal(NamedTuple):
    """The renewals of one month and outcome: how many, and their cents due and renewed."""

    month: int
    outcome: str
    # Whether they are due in the `SOON_DAYS` after the as-of date.
    is_soon: bool
    renewals: int
    due: int
    renewed: int
    # `renewed`, with each renewal counted for at most what was due.
    kept: int


def renewals(ledger: Ledger, cache: Cache) -> DataFrame:
    """Returns a row for each renewal, up to twelve months after the as-of date.

    It has the customer's id, `name` and `owner`, the `product`, the day `due_on`, the cents `due`
    and `renewed`, and the `outcome`. The ledger must have subscriptions.

    - A past renewal is `renewed` if it was paid on its day, or `late` if within `_LATE_DAYS`. An
      unpaid one is `lost` if it was cancelled or those days have passed, and otherwise `pending`.
    - A future renewal is `notice` if it is cancelled, `signed` if a paid line starts on its day,
      and otherwise `upcoming`.
    """
    subscriptions, as_of = ledger.subscriptions, literal(ledger.as_of)
    assert subscriptions
    keys = product_keys(subscriptions)
    last_day = add_months(ledger.as_of, 12)
    dates = due_dates(subscriptions, last_day, ledger.as_of, cache)
    due = cache.checkpoint(_amounts_due(dates.where(f"due_on <= {literal(last_day)}"), ledger))
    late = _late_payments(due, subscriptions.lines, keys, ledger.as_of)
    rows = due.join(late.hint("shuffle_hash"), [*keys, "due_on"], "left")
    # If the input has no column for notices, `has_notice` is only a guess from the line's end. Then
    # it yields to a signed line, and does not make a past renewal lost.
    was_cancelled = "has_notice" if subscriptions.has_notice else "false"
    outcome = f"""CASE
        WHEN due_on > {as_of} THEN CASE
            WHEN {was_cancelled} THEN 'notice'
            WHEN is_signed THEN 'signed'
            WHEN has_notice THEN 'notice'
            ELSE 'upcoming' END
        WHEN paid > 0 THEN 'renewed'
        WHEN paid_late > 0 THEN 'late'
        WHEN {was_cancelled} OR datediff({as_of}, due_on) >= {_LATE_DAYS} THEN 'lost'
        ELSE 'pending' END"""
    no_text = "CAST(NULL AS STRING)"
    columns = {
        "product": "product" if subscriptions.has_products else no_text,
        "renewed": f"IF(due_on > {as_of}, 0L, greatest(paid, paid_late, 0L))",
        "outcome": outcome,
    }
    contacts = {role: ledger.shown.get(role, no_text) for role in ("name", "owner")}
    customers = select(ledger.customers, contacts, keep=[ID])
    return select(rows, columns, keep=[ID, "due_on", "due"]).join(
        customers.hint("shuffle_hash"), ID
    )


def with_next_renewals(
    rows: DataFrame, ledger: Ledger, cache: Cache, window: tuple[date, date] | None = None
) -> DataFrame:
    """Returns `rows`, which must have customer ids, with three columns about coming renewals.

    - `renews_on` is the customer's first renewal after the as-of date, however far off it is.
    - `main_renews_on` is the day of their largest coming renewal.
    - `cents_due` is what is due in `window`, from its first date up to but not including its
      second.

    Both dates are null for a customer who has nothing to come due. `cents_due` is 0 or null if
    nothing is due in the window, or if there is no window.
    """
    as_of, tomorrow = literal(ledger.as_of), day_after(ledger.as_of)
    opens, closes = window or (tomorrow, tomorrow)
    if not ledger.subscriptions:
        never = "CAST(NULL AS DATE)"
        return extend(rows, {"renews_on": never, "main_renews_on": never, "cents_due": "0L"})
    dates = due_dates(ledger.subscriptions, max(closes, tomorrow), ledger.as_of, cache)
    due = _amounts_due(dates.where(f"due_on >= {literal(min(opens, tomorrow))}"), ledger)
    # The largest amount wins, and then the earliest day.
    size = where(f"due_on > {as_of}", f"due * 100000 - datediff(due_on, {as_of})")
    measures = {
        "renews_on": f"min({where(f'due_on > {as_of}', 'due_on')})",
        "main_renews_on": f"max_by(due_on, {size})",
        "cents_due": sum_where(f"due_on >= {literal(opens)} AND due_on < {literal(closes)}", "due"),
    }
    return rows.join(aggregate(due, [ID], measures).hint("shuffle_hash"), ID, "left")


def _amounts_due(dates: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns a row for each renewal in `dates`, with the columns that `_with_payments` lists.

    `dates` comes from `due_dates`, and has a row for each line and `due_on`. A renewal `has_notice`
    if at least half of its amount is cancelled. One whose lines add up to nothing is left out.
    """
    subscriptions = ledger.subscriptions
    assert subscriptions
    is_notice = line_has_notice(subscriptions, ledger.as_of, is_followed="false")
    # A notice cancels only a line's last renewal, the one that no whole term follows.
    is_last_date = f"datediff(`end`, due_on) < {TERM_DAYS} - {SLACK_DAYS}"
    cancelled = sum_where(f"{is_notice} AND {is_last_date}", "monthly_cents")
    measures = {
        "lines_due": "sum(monthly_cents)",
        "going_on": sum_where("coalesce(`end` > due_on, true)", "monthly_cents"),
        "has_notice": f"2 * {cancelled} >= sum(monthly_cents)",
        # A line and the credit that cancels it may differ by their rounding.
        "rounding": "sum(rounding_cents)" if "rounding_cents" in dates.columns else "max(0)",
    }
    keys = product_keys(subscriptions)
    sums = aggregate(dates, [*keys, "due_on"], measures).where("lines_due > rounding")
    return _with_payments(sums, subscriptions.lines, keys)


def _with_payments(due: DataFrame, lines: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Returns each renewal's `keys`, `due_on`, `has_notice`, `due`, `paid` and `is_signed`.

    The argument `due` has a row for each renewal, with `lines_due`, the sum of the lines that come
    due, and `going_on`, the sum of those that do not end then. The column `due` is `lines_due`, but
    at most what the customer paid for the product on the day before.

    `paid` is what they pay for the product on `due_on`, less the part of the day before's amount
    that was not due. It can be negative. `is_signed` says whether a paid line starts on `due_on`.

    A yearly plan of 100 goes on, and a monthly add-on of 150 ends that day. The customer has
    renewed 100. So `paid` is at least what is `certain`: the due lines that go on, or what the
    lines with long terms renew among themselves.
    """
    pairs = lines.join(due.hint("shuffle_hash"), [*keys]).where(
        "start <= due_on AND coalesce(`end` >= due_on, true)"
    )
    is_new_discount = "(start = due_on AND monthly_cents < 0)"
    step = "IF(start = due_on, monthly_cents, 0L) - IF(`end` <=> due_on, monthly_cents, 0L)"
    measures = {
        "day_before": sum_where("start < due_on", "monthly_cents"),
        "on_the_day": sum_where("coalesce(`end` > due_on, true)", "monthly_cents"),
        "long_step": sum_where(f"{HAS_LONG_TERM} OR {is_new_discount}", step),
        "new_discounts": sum_where(is_new_discount, "monthly_cents"),
        "is_signed": f"{count_where('start = due_on AND monthly_cents > 0')} > 0",
    }
    sums = aggregate(pairs, [*keys, "due_on", "lines_due", "going_on", "has_notice"], measures)
    # A discount with dates of its own is not among the lines that are due, but no more can be due
    # than the customer pays.
    sums = extend(sums, {"due": "least(lines_due, day_before)"}).where("due > 0")
    certain = "least(greatest(going_on + new_discounts, due + long_step), due, on_the_day)"
    sums = extend(sums, {"net": "on_the_day - (day_before - due)", "certain": certain})
    paid = {"paid": "IF(certain > 0, greatest(net, certain), net)"}
    return select(sums, paid, keep=[*keys, "due_on", "due", "has_notice", "is_signed"])


def _late_payments(due: DataFrame, lines: DataFrame, keys: Sequence[str], as_of: date) -> DataFrame:
    """Returns `paid_late` for each renewal that was not paid on its day, but has been since.

    `due` comes from `_amounts_due`. Its `paid` is carried forward as lines start and end, for up to
    `_LATE_DAYS` and not past the as-of date. `paid_late` is the first positive amount that it
    reaches.
    """
    unpaid = due.where(f"paid <= 0 AND due_on < {literal(as_of)}")
    pairs = with_sides(lines.join(unpaid.hint("shuffle_hash"), [*keys]))
    edges = extend(pairs, {"day": "IF(side = 1, start, `end`)"}).where(
        f"day <= {literal(as_of)} AND datediff(day, due_on) BETWEEN 1 AND {_LATE_DAYS}"
    )
    renewal = [*keys, "due_on"]
    steps = aggregate(edges, [*renewal, "paid", "day"], {"step": "sum(side * monthly_cents)"})
    running = {"paid_late": f"paid + sum(step) {so_far(', '.join(renewal), 'day')}"}
    paying = select(steps, running, keep=[*renewal, "day"]).where("paid_late > 0")
    return first_rows(paying, renewal, "day").drop("day")


def is_due_soon(as_of: date) -> str:
    """Returns SQL for whether a renewal is due in the `SOON_DAYS` after the as-of date."""
    return f"(due_on > {literal(as_of)} AND due_on <= {literal(as_of + timedelta(SOON_DAYS))})"


def outcome_totals(rows: DataFrame, as_of: date) -> list[OutcomeTotal]:
    """Returns the sums by month and outcome of `rows`, the result of `renewals`. Runs a query."""
    keyed = extend(rows, {"month": month_number("due_on"), "is_soon": is_due_soon(as_of)})
    sums = "count(1)", "sum(due)", "sum(renewed)", "sum(least(due, renewed))"
    measures = {f"total_{at}": sql for at, sql in enumerate(sums)}
    totals = aggregate(keyed, OutcomeTotal._fields[:3], measures)
    return sorted(OutcomeTotal(*row) for row in totals.collect())


def renewal_rates(totals: Sequence[OutcomeTotal], ledger: Ledger) -> list[RenewalRate]:
    """Returns a row for each whole month in which a renewal was due. `totals` must be sorted."""
    past = (total for total in totals if total.month < ledger.months.stop)
    return [combined_rate(month, [*group]) for month, group in groupby(past, lambda t: t.month)]


def combined_rate(month: int, totals: Sequence[OutcomeTotal]) -> RenewalRate:
    """Returns one row, labelled `month`, for all of `totals`, which must be past renewals.

    They may span several months, as for a whole year's rates. The rates leave out pending renewals.
    """
    decided = [total for total in totals if total.outcome != "pending"]
    count, cents = sum(t.renewals for t in decided), sum(t.due for t in decided)
    due, renewed = sum(t.renewals for t in totals), sum(t.renewals for t in decided if t.renewed)
    return RenewalRate(
        month=first_day(month),
        due=due,
        renewed=renewed,
        pending=due - count,
        mrr_due=_amount(total.due for total in totals),
        mrr_renewed=_amount(total.renewed for total in totals),
        renewal_rate=ratio(renewed, count),
        net_renewal_rate=ratio(sum(t.renewed for t in decided), cents),
        gross_renewal_rate=ratio(sum(t.kept for t in decided), cents),
    )


def months_due_soon(totals: Sequence[OutcomeTotal]) -> list[RenewalMonth]:
    """Returns the next `SOON_DAYS` of renewals, by month. `totals` must be sorted."""
    months = []
    for month, group in groupby((t for t in totals if t.is_soon), lambda t: t.month):
        of_month = [*group]
        signed, with_notice = (
            _amount(t.due for t in of_month if t.outcome == outcome)
            for outcome in ("signed", "notice")
        )
        count, due = sum(t.renewals for t in of_month), _amount(t.due for t in of_month)
        months.append(RenewalMonth(first_day(month), count, due, signed, with_notice))
    return months


def _amount(cents: Iterable[int]) -> Decimal:
    return as_money(sum(cents))
