"""Works out how many months an invoice line pays for, from its own dates.

A **full** line pays for a whole **term**, or billing period. A **prorated** line charges or credits
the rest of a term. So its monthly price depends on which term that is, and on how the billing
system worked out the share.

A line runs from `start` to `ending`. `amount` is in hundredths, and `instant(name)` is the column
that holds a date's time, in seconds. `with_months` adds the line's own length for the functions
after it, as `days`, `seconds` and `own_months`, and `day_after`, its first day without service.
"""

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_group_totals
from churn_etl.ledger.days import months_after
from churn_etl.schema import ID
from churn_etl.sources.types.conform import instant
from churn_etl.sql import (
    aggregate,
    ceil,
    count_where,
    extend,
    floor,
    month_number,
    nearest,
    sum_where,
    where,
)

_MONTH_DAYS, _DAY_SECONDS = 30.4375, 86_400
# A line is a whole number of months if it is within so many days of that.
_NEAR_DAYS = 3
_WEEK_DAYS = 7


def _short_and_long(amount: str, months: str) -> tuple[str, str]:
    """Returns two SQL conditions: the line is short, and the line is long.

    A short line charges or credits under a week. A long one charges for a week or more. A free line
    is neither. The arguments name the columns with the line's amount and its length in months.
    """
    days = f"{months} * {_MONTH_DAYS}D"
    return (
        f"coalesce({amount} != 0 AND {days} < {_WEEK_DAYS - 0.5}D, false)",
        f"coalesce({amount} > 0 AND {days} >= {_WEEK_DAYS - 0.5}D, false)",
    )


def _is_one_off(amount: str, months: str) -> str:
    """Returns SQL for whether a line is for under a week, and its customer has a longer one."""
    is_short, is_long = _short_and_long(amount, months)
    return f"{is_short} AND max(IF({is_long}, 1, 0)) OVER (PARTITION BY {ID}) = 1"


def recurring_lines(rows: DataFrame) -> tuple[DataFrame, int]:
    """Returns the lines that recur, and the number left out as one-off charges. Runs a query.

    A line of under a week is a one-off charge. But if most customers have only such lines, the
    business sells day passes, and those customers keep theirs. The rows must have `term_months`,
    and `cents`, their monthly amount.
    """
    # A prorated line has the term of a full one.
    is_short, is_long = _short_and_long("cents", "term_months")
    of_customer = {"short_lines": count_where(is_short), "has_long": f"bool_or({is_long})"}
    totals = {
        "short_lines": sum_where("true", "short_lines"),
        "among_long": sum_where("has_long", "short_lines"),
        "with_passes": count_where("short_lines > 0 AND NOT has_long"),
        "with_long": count_where("has_long"),
    }
    found = aggregate(aggregate(rows, [ID], of_customer), [], totals).collect()[0]
    if not found.short_lines:
        return rows, 0
    if found.with_passes <= found.with_long:
        return rows.where(f"NOT {is_short}"), found.short_lines
    marked = extend(rows, {"is_one_off": _is_one_off("cents", "term_months")})
    return marked.where("NOT is_one_off").drop("is_one_off"), found.among_long


def with_months(rows: DataFrame, *, end_inclusive: bool) -> DataFrame:
    """Adds `term_months`, the line's term, and `paid_months`, the months that its amount pays for.

    The two differ only for a prorated line. Without the column `is_prorated`, every line is full. A
    line that is within three days of a whole number of months counts as exactly that many.
    `end_inclusive` says that `ending` is the last day of service, and not the day after.
    """
    days = f"datediff(ending, start) + {int(end_inclusive)}"
    rows = extend(
        extend(rows, {"days": days}), {"whole": f"CAST(days / {_MONTH_DAYS}D + 0.5D AS INT)"}
    )
    whole_days = f"datediff({months_after('start', 'whole')}, start)"
    is_whole = f"whole > 0 AND abs({whole_days} - days) <= {_NEAR_DAYS}"
    own = f"IF({is_whole}, CAST(whole AS DOUBLE), {where('days > 0', f'days / {_MONTH_DAYS}D')})"
    if "is_prorated" not in rows.columns:
        return extend(extend(rows, {"term_months": own}), {"paid_months": "term_months"})
    # Without a time of day, an inclusive end stands for the whole of its day.
    is_bare = f"{instant('ending')} % {_DAY_SECONDS} = 0" if end_inclusive else "false"
    line = {
        "own_months": own,
        "seconds": f"{instant('ending')} - {instant('start')} + IF({is_bare}, {_DAY_SECONDS}, 0)",
        "day_after": f"date_add(ending, {int(end_inclusive)})",
    }
    return _with_paid_months(_with_terms(_with_full_lines(extend(rows, line))))


def _with_full_lines(rows: DataFrame) -> DataFrame:
    """Adds what the customer's full lines show, so that a prorated line can be matched to one.

    From the full lines that end on the same day as this row, it adds `min_*` and `max_*` of
    `seconds`, `own_months` and `amount`. It also adds `net_amount`, their sum after discounts.
    `shortest_months` is the length of the customer's shortest paid full line, whenever it ends.
    One-off charges count in none of these. Nor do the rows that the ledger ignores: repeats
    (`is_repeat`), and lines that `ended` before they had covered a day.
    """
    rows = extend(rows, {"is_one_off": _is_one_off("amount", "own_months")})
    has_run = "coalesce(ended > start, true)" if "ended" in rows.columns else "true"
    is_used = f"days > 0 AND {has_run} AND NOT is_repeat"
    is_recurring = f"{is_used} AND NOT is_one_off AND (amount != 0 OR days >= {_WEEK_DAYS})"
    is_full = f"NOT is_prorated AND amount >= 0 AND {is_recurring}"
    # A month's line and a year's may end on one day.
    of_same_end = {
        f"{measure}_{column}": f"{measure}({where(is_full, column)})"
        for measure in ("min", "max")
        for column in ("seconds", "own_months", "amount")
    }
    of_same_end["net_amount"] = f"sum({where(f'NOT is_prorated AND {is_recurring}', 'amount')})"
    # A free trial is no term.
    shortest = f"min({where(f'{is_full} AND amount > 0', 'own_months')}) OVER (PARTITION BY {ID})"
    return extend(
        with_group_totals(rows, [ID, "ending"], of_same_end), {"shortest_months": shortest}
    )


def _with_terms(rows: DataFrame) -> DataFrame:
    """Adds `term_months` and `term_seconds`: for a prorated line, the term that it is part of.

    A prorated line from July to December is part of the customer's yearly line that ends on the
    same day. If several full lines end on that day, it takes the shortest or, if that is too short
    to hold it, the longest.

    There may be no such line, as for a new customer's days up to their first billing day. The term
    is then assumed to be the customer's shortest, or a month if they have no full line. If the
    prorated line is too long for that, its term is its own length rounded up to whole years.
    """
    usual = "CAST(greatest(shortest_months + 0.5D, 1) AS INT)"
    # The days up to the first billing day are often billed together with the first whole term, so
    # a line may be two terms long. With no term on record it may be one month, of up to 31 days.
    fits = f"own_months <= {usual} * IF(shortest_months IS NULL, 1.05D, 2D)"
    years = f"12 * CAST({ceil('own_months / 12')} AS INT)"
    rows = extend(rows, {"assumed": f"IF(coalesce({fits}, true), {usual}, {years})"})
    assumed_days = f"datediff(day_after, {months_after('day_after', '(-assumed)')})"

    def of_term(column: str, otherwise: str) -> str:
        """Returns SQL for a column of the full line that this line is part of, else `otherwise`."""
        return (
            f"CASE WHEN min_seconds >= seconds THEN min_{column}"
            f" WHEN max_seconds + {_NEAR_DAYS * _DAY_SECONDS} >= seconds THEN max_{column}"
            f" ELSE {otherwise} END"
        )

    term = {
        "term_months": f"IF(is_prorated, {of_term('own_months', 'assumed')}, own_months)",
        "term_seconds": of_term("seconds", f"{assumed_days} * {_DAY_SECONDS}L"),
    }
    return extend(rows, term)


def _with_paid_months(rows: DataFrame) -> DataFrame:
    """Adds `paid_months`: the term's months or, for a prorated line, its share of them.

    The share is usually `by_time`, the line's seconds over the term's. But the amount can show that
    the billing system counted in another way:

    - A credit of 900 for the last nine months of a line of 1,200 a year cancels that line exactly,
      although nine months are 275 of 365 days. So if one of the usual ways to count, `shares`,
      turns a full line's amount into this credit, the share is the credit over that amount.
    - Any other line is shared by whole months, if only that gives a round price for its term.
    """
    months = f"{month_number('day_after')} - {month_number('start')}"
    odd_days = "least(dayofmonth(day_after), 30) - least(dayofmonth(start), 30)"
    counts = {
        "by_time": where("seconds > 0", "seconds / term_seconds"),
        "term_days": nearest(f"term_seconds / {_DAY_SECONDS}"),
        # Every month has 30 days.
        "calendar_months": f"{months} + ({odd_days}) / 30D",
        # Amounts are hundredths. A large one may have been rounded to a whole unit.
        "rounding": "IF(amount % 100 = 0 AND abs(amount) >= 10000, 50, 1)",
    }
    rows = extend(rows, counts)
    shares = [
        *(f"(days + {more}) / term_days" for more in (-1, 0, 1)),
        "days / (term_months * 365 / 12)",
        "days / (term_months * 30)",
        "calendar_months / term_months",
        *(f"{rounded('calendar_months')} / term_months" for rounded in (floor, ceil)),
    ]

    def is_share_of(full_amount: str) -> str:
        """Returns SQL for whether this line credits that amount, by a usual way to count days."""
        errors = ", ".join(f"abs({full_amount} * ({share}) + amount)" for share in shares)
        return f"amount < 0 AND {full_amount} > 0 AND least({errors}) <= rounding"

    def is_round(price: str, within: str) -> str:
        """Returns SQL for whether a price is `within` so many hundredths of a whole amount."""
        return f"abs({price} - 100 * {nearest(f'{price} / 100')}) <= {within}"

    full_amounts = ("max_amount", "min_amount", "net_amount")
    is_by_time = " OR ".join(f"abs({full} * by_time + amount) <= 1" for full in full_amounts)
    credited = " ".join(f"WHEN {is_share_of(full)} THEN -amount / {full}" for full in full_amounts)
    # Any other line is by whole months if only that gives a round price for its term. A
    # charge of 900 for nine months is 1,200 a year by months, and 1,194.55 by days.
    by_months = "calendar_months / term_months"
    is_by_months = (
        "calendar_months = rint(calendar_months)"
        f" AND {is_round(f'amount / ({by_months})', '0.01D')}"
        f" AND NOT {is_round('amount / by_time', '1 / by_time')}"
    )
    share = (
        f"CASE WHEN amount = 0 OR by_time IS NULL OR days <= 0 OR {is_by_time} THEN by_time"
        f" {credited} WHEN calendar_months < 1 THEN by_time"
        f" WHEN {is_by_months} THEN {by_months} ELSE by_time END"
    )
    return extend(rows, {"paid_months": f"term_months * IF(is_prorated, {share}, 1)"})
