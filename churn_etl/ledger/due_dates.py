"""Says when a line comes due for renewal. Every table, list and score takes "due" from here.

A **line** is something that a customer bought, from `start` up to `end`. Its **term** is its
billing period, `term_months`. A line whose term is a month or less never comes due. Any other comes
due by the first of these rules that applies:

1. On its `renews` date or, for an invoice line, at the end of its period.
2. On the dates of the line that it continues, if it ends on one of them. A yearly plan from 1 March
   is upgraded in July, and the new line ends on 1 March: that is when it is due.
3. Each whole term after its start.

A date counts only if the line covers the day before. So of three yearly steps that all renew at the
end of the third year, only the last comes due.

In the code, `recorded` is the date of rule 1, or null. A line's **anchor** is the date from which
its terms are counted.
"""

import math
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.engine.windows import first_rows
from churn_etl.ledger.days import anniversary, month_start
from churn_etl.ledger.lines import product_keys
from churn_etl.ledger.model import Subscriptions
from churn_etl.limits import LAST_DATE
from churn_etl.schema import ID
from churn_etl.sql import (
    EPOCH,
    aggregate,
    ceil,
    count_where,
    extend,
    floor,
    literal,
    month_number,
    nearest,
    plus_days,
    repeat,
    select,
    where,
)

# The longest term that counts as one month: 31 days may be given as 31 / 30 months.
A_MONTH = 1.05
HAS_LONG_TERM = f"term_months > {A_MONTH}D"
# `TERM_DAYS` is SQL for a term's mean length in days. Any run of calendar months differs from its
# mean length by fewer than `SLACK_DAYS`.
TERM_DAYS, SLACK_DAYS = "(term_months * 30.4375D)", 4
_IS_WHOLE_MONTHS = "term_months = rint(term_months)"
#: [figures] An overwritten `renews` | Take the customers who will have paid one price for over a
#: term by their `renews`. At least {_FEWEST_CUSTOMERS} of them, and {_SHARE_WITHIN_A_TERM:.0%},
#: renew within a term of the export, at odds of {_LEAST_ODDS} to 1 against chance
# See `_renews_is_overwritten`.
_FEWEST_CUSTOMERS, _SHARE_WITHIN_A_TERM, _LEAST_ODDS = 3, 0.8, 20


def due_dates(subscriptions: Subscriptions, until: date, as_of: date, cache: Cache) -> DataFrame:
    """Returns a row for each line and each date, `due_on`, on which it comes due.

    The rows cover all of a line's dates up to `until`, and at least the next one, if it has one.
    Discounts and credits are among the lines, since they lower what is due. `as_of` serves only
    `_renews_is_overwritten`, which runs two queries. If `renews` is overwritten, a line also came
    due on the dates that are whole terms before it.
    """
    keys = product_keys(subscriptions)
    on_record = f"coalesce({where(f'renews < {literal(LAST_DATE)}', 'renews')}, period_end)"
    # A date that is the line's last day of service means the day after.
    recorded = {"recorded": f"IF(datediff(`end`, {on_record}) = 1, `end`, {on_record})"}
    kept = [*keys, "start", "`end`", "monthly_cents", "term_months", "notice"]
    kept += {"rounding_cents"} & set(subscriptions.lines.columns)
    long_lines = subscriptions.lines.where(f"monthly_cents != 0 AND {HAS_LONG_TERM}")
    lines = cache.checkpoint(select(long_lines, recorded, keep=kept))

    # A line's dates are whole terms after its `anchor`, from `first_term` to `last_term`.
    earlier_terms = "0"
    if _renews_is_overwritten(lines, as_of):
        # A first term may be short, but not shorter than a month.
        whole_terms = floor(f"(datediff(start, anchor) + 28) / {TERM_DAYS}")
        earlier_terms = f"least({whole_terms} + 1, 0)"
    last_day = plus_days(f"greatest(start, {literal(until)})", f"{TERM_DAYS} + {SLACK_DAYS}")

    def terms_until(day: str) -> str:
        return floor(f"(datediff({day}, anchor) + {SLACK_DAYS}) / {TERM_DAYS}")

    terms = {
        "first_term": f"IF(is_recorded, {earlier_terms}, greatest({terms_until('start')}, 1))",
        "last_term": f"IF(is_recorded, 0, {terms_until(f'least(`end`, {last_day})')})",
    }
    rows = extend(_with_anchor(lines, keys, kept), terms).where("last_term >= first_term")
    rows = repeat(rows, "CAST(last_term - first_term + 1 AS INT)", "nth")
    rows = _with_due_on(extend(rows, {"terms": "first_term + nth"}), "anchor")
    covers_day_before = "due_on > start AND coalesce(due_on <= `end`, true)"
    return rows.where(covers_day_before).selectExpr(*kept, "due_on")


def with_next_term(rows: DataFrame, day: str) -> DataFrame:
    """Adds `due_on`: the first date from `day` on that is whole terms after the line's `start`.

    This is rule 3 alone, which is all that can be known of a line's past: `renews` and `end` may
    have been written later. The date is null unless the term is whole months.
    """
    has_passed = f"{anniversary('start', day)} < dayofmonth({day})"
    months = f"{month_number(day)} - {month_number('start')} + IF({has_passed}, 1, 0)"
    terms = where(_IS_WHOLE_MONTHS, ceil(f"({months}) / term_months"))
    return _with_due_on(extend(rows, {"terms": terms}), "start")


def _with_due_on(rows: DataFrame, anchor: str) -> DataFrame:
    """Adds `due_on`, which is `terms` terms after the date in the column `anchor`."""
    month = f"{month_number(anchor)} + CAST(terms * term_months AS INT)"
    rows = extend(extend(rows, {"due_month": month}), {"month_begins": month_start("due_month")})
    by_months = plus_days("month_begins", f"{anniversary(anchor, 'month_begins')} - 1")
    by_days = plus_days(anchor, nearest(f"terms * {TERM_DAYS}"))
    return extend(rows, {"due_on": f"IF({_IS_WHOLE_MONTHS}, {by_months}, {by_days})"})


def _with_anchor(lines: DataFrame, keys: list[str], kept: list[str]) -> DataFrame:
    """Returns the lines' `kept` columns, with `anchor` and `is_recorded`.

    A line with a `recorded` date has that as its anchor, and `is_recorded` is true. Any other line
    has its `start`, unless it continues an earlier line by rule 2. It then takes that line's
    `anchor`, `term_months` and `is_recorded`. Only lines with the same `keys`, the customer and
    perhaps the product, can continue each other.
    """

    def ends_on_a_date_of(anchor: str, term: str, is_recorded: str) -> str:
        """Returns SQL for whether `end` is a due date of a line with this anchor and term."""
        months = f"{month_number('`end`')} - {month_number(anchor)}"
        is_whole_terms = (
            f"({months}) % {term} = 0 AND dayofmonth(`end`) = {anniversary(anchor, '`end`')}"
        )
        return f"IF({is_recorded}, `end` = {anchor}, {is_whole_terms})"

    own = {"anchor": "coalesce(recorded, start)", "is_recorded": "recorded IS NOT NULL"}
    lines = extend(lines, own)
    off_date = lines.where(f"NOT {ends_on_a_date_of('anchor', 'term_months', 'is_recorded')}")
    # Only lines with the same day of the month are compared, so that pairs stay few.
    earlier = {
        "day_of_month": "least(dayofmonth(anchor), 28)",
        "earlier_anchor": "anchor",
        "earlier_term": "term_months",
        "earlier_is_recorded": "is_recorded",
        "cut_on": "`end`",
    }
    cut_short = select(off_date.where("monthly_cents > 0"), earlier, keep=keys)
    line_keys = [*keys, "start", "end", "term_months"]
    following = off_date.where("NOT is_recorded").join(
        select(cut_short, {"start": "cut_on"}, keep=keys), [*keys, "start"], "left_semi"
    )
    following = extend(following.select(*line_keys), {"day_of_month": "least(day(`end`), 28)"})
    # After two upgrades in one term, the dates are those of the line before last.
    ends_on_theirs = ends_on_a_date_of("earlier_anchor", "earlier_term", "earlier_is_recorded")
    pairs = following.join(cut_short, [*keys, "day_of_month"]).where(
        f"cut_on <= start AND {ends_on_theirs}"
    )
    order = "cut_on DESC, earlier_anchor, earlier_term, earlier_is_recorded"
    inherited = first_rows(pairs, line_keys, order)
    rows = lines.join(inherited.hint("shuffle_hash"), line_keys, "left")
    columns = {
        name: f"IF(is_recorded, {own_column}, coalesce({theirs}, {own_column}))"
        for name, own_column, theirs in (
            ("anchor", "anchor", "earlier_anchor"),
            ("term_months", "term_months", "earlier_term"),
            ("is_recorded", "is_recorded", "earlier_is_recorded"),
        )
    }
    return select(rows, columns, keep=[name for name in kept if name not in columns])


def _renews_is_overwritten(lines: DataFrame, as_of: date) -> bool:
    """Returns whether `renews` moves on by a term at each renewal, as a next billing date does.

    Such a column keeps a past date only for those who left, so it would give a renewal rate of 0.

    Take a customer who has paid one yearly price since 2023, and whose `renews` is in 2026. Either
    the date has been overwritten, or they have a three-year contract. An overwritten date is always
    within one term of the export. A three-year contract is in its last year only a third of the
    time. So if three such customers all renew within a year, the odds against chance are 3 x 3 x 3
    = 27. The answer is true if the number of such customers, their share and the odds all reach the
    constants above. Runs two queries.
    """
    # The as-of date may be long before the export. The latest starts of the lines without an end
    # then show when the export was taken.
    latest = f"percentile(datediff(start, {literal(EPOCH)}), 0.99)"
    [(days,)] = aggregate(lines.where("`end` IS NULL"), [], {"days": latest}).collect()
    exported = f"greatest({literal(as_of)}, {plus_days(literal(EPOCH), str(int(days or 0)))})"
    # One price may have a line for each term, all with the same `renews`, so those are merged. The
    # steps of a contract whose price rises each year stay apart.
    price = {"since": "min(start)", "reaches": "bool_or(coalesce(`end` >= recorded, true))"}
    keys = [ID, "recorded", "term_months", "monthly_cents"]
    prices = aggregate(lines.where(f"recorded > {exported}"), keys, price)
    old = prices.where(f"reaches AND datediff(recorded, since) > {TERM_DAYS} + 28")
    contract = {
        "is_next": f"bool_and(datediff(recorded, {exported}) <= {TERM_DAYS} + {SLACK_DAYS})",
        "terms": f"max(datediff(recorded, since) / {TERM_DAYS})",
    }
    measures = {
        "old": "count(1)",
        "next": count_where("is_next"),
        "log_odds": f"sum({where('is_next', 'log2(terms)')})",
    }
    [found] = aggregate(aggregate(old, [ID], contract), [], measures).collect()
    enough = max(_FEWEST_CUSTOMERS, _SHARE_WITHIN_A_TERM * found.old)
    return bool(found.next >= enough and found.log_odds >= math.log2(_LEAST_ODDS))
