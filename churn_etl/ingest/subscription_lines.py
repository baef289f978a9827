"""Works out which days each row of [subscriptions] covers, and makes the ledger's lines of them.

The rows have been checked, and have our column names: `start`, `ending` (the end as the user wrote
it), `ended` (an early stop), `trial_end` and `cents` (the amount for one month). A date column that
came with a time of day has a second column, `instant(name)`, in seconds since 1970.

A **line** is something that a customer bought, for a span of days; `ledger/schemas.py` lists its
columns. `own` describes the section [subscriptions], and `own.roles` holds the columns that it has.
"""

from pyspark.sql import DataFrame

from churn_etl.config.model import Business
from churn_etl.ingest.money import fixed_rate
from churn_etl.ingest.tables import OwnTable, day_of, is_last_second
from churn_etl.limits import LAST_DATE
from churn_etl.schema import ID
from churn_etl.sources.types.conform import instant
from churn_etl.sql import extend, literal, select, where

_NO_DATE, _NO_TEXT = "CAST(NULL AS DATE)", "CAST(NULL AS STRING)"


def start_time(rows: DataFrame) -> str:
    """Returns an ORDER BY list for the rows' starts: the day and, if it is known, the time."""
    return ", ".join(name for name in ("start", instant("start")) if name in rows.columns)


def replaced_within(rows: DataFrame) -> str:
    """Returns a PARTITION BY list for the rows that can replace each other.

    They are of one account and product. An account is the customer's id as the source has it,
    before it is put under a parent. Discounts are kept apart, and replace nothing.
    """
    return ", ".join([*(n for n in (ID, "account", "product") if n in rows.columns), "cents < 0"])


def periods(own: OwnTable, rows: DataFrame, time_zone: str) -> DataFrame:
    """Returns the rows that cover a day, with `span_end`: their first day without service.

    `own_end` is that day by the row's own `ending` and `ended`, or null if it has neither.
    `span_end` is the same, unless `overlapping = "replace"` and the next row of the same account
    and product starts sooner. An invoice line also gets `period_end`, the end that it was billed
    for.
    """
    end = _NO_DATE
    if "ending" in own.roles:
        # A date such as 9999-12-31 stands for none.
        dated = where(f"ending < {literal(LAST_DATE)}", "ending")
        end = f"date_add({dated}, {int(own.declared.end_inclusive)})"
    if own.declared.covers_period:
        rows = extend(rows, {"period_end": end})
    if "ended" in own.roles:
        # The line has been priced for the whole of its period.
        end = f"least({end}, {_first_day_after(rows, 'ended', time_zone)})"
    # A row that covers no day is dropped first, so that it replaces nothing.
    rows = extend(rows, {"own_end": end}).where("coalesce(own_end > start, true)")
    if own.declared.overlapping != "replace":
        return extend(rows, {"span_end": "own_end"})
    # Of the versions of one row, the last is that which knows the latest end.
    details = [name for name in ("notice", "reason", "renews", "quantity") if name in own.roles]
    order = ", ".join([start_time(rows), "own_end NULLS FIRST", *details, *own.attributes.values()])
    next_start = f"lead(start) OVER (PARTITION BY {replaced_within(rows)} ORDER BY {order})"
    rows = extend(rows, {"next_start": next_start})
    rows = extend(rows, {"span_end": "IF(cents < 0, own_end, least(own_end, next_start))"})
    return rows.where("coalesce(span_end > start, true)")


def ledger_lines(own: OwnTable, rows: DataFrame, business: Business) -> DataFrame:
    """Returns the ledger's lines, from `rows`, which is the result of `periods`.

    A row that begins with a trial gives two lines: a free one for the trial, and a paid one for the
    days after it, if there are any.
    """
    columns = {"start": "start", "end": "span_end", "amount": "amount", "monthly_cents": "cents"}
    if "trial_end" in own.roles:
        rows = extend(rows, {"paid_from": _first_paid_day(own, rows, business.time_zone)})
        parts = "explode(IF(paid_from > start, array(true, false), array(false)))"
        rows = extend(rows, {"is_trial": parts})
        columns = {
            "start": "IF(is_trial, start, greatest(start, paid_from))",
            "end": "IF(is_trial, least(span_end, paid_from), span_end)",
            "amount": "IF(is_trial, 0L, amount)",
            "monthly_cents": "IF(is_trial, 0L, cents)",
        }
    # What a line has where churn.toml names no such column.
    defaults = {
        "row_id": _NO_TEXT,
        "currency": literal(business.currency) if business.currency else _NO_TEXT,
        "notice": _NO_DATE,
        "renews": _NO_DATE,
        "period_end": _NO_DATE,
        "reason": _NO_TEXT,
        "account": ID,
        "paid_months": "term_months",
    }
    columns |= {name: name if name in rows.columns else sql for name, sql in defaults.items()}
    columns |= {
        **({} if "product" in own.roles else {"product": _NO_TEXT}),
        "quantity": "coalesce(quantity, 1D)" if "quantity" in own.roles else "1D",
        "rate": fixed_rate(business) if "currency" in own.roles else "1D",
        "is_replaced": f"NOT (span_end <=> own_end) AND {columns['end']} <=> span_end",
    }
    kept = [ID, "term_months", *own.attributes.values(), *{"rounding_cents"} & set(rows.columns)]
    kept += ["product"] * ("product" in own.roles)
    return select(rows, columns, keep=kept).where("coalesce(`end` > start, true)")


def _first_paid_day(own: OwnTable, rows: DataFrame, time_zone: str) -> str:
    """Returns SQL for the first day after the row's trial, or null if it has no `trial_end`.

    If the trial lasts until the row's end, the result is at least `own_end`, the row's first day
    without service. Such a row has no paid day.
    """
    after_trial = _first_day_after(rows, "trial_end", time_zone)
    if "ending" not in own.roles:
        return after_trial
    # An end at 23:59:59 has been moved to the next day. The trial is compared with it as written.
    written_end = "ending"
    if instant("ending") in rows.columns:
        is_moved = is_last_second("ending", time_zone)
        written_end = f"IF({is_moved}, {day_of(instant('ending'), time_zone)}, ending)"
    return f"IF(trial_end >= {written_end}, greatest(own_end, {after_trial}), {after_trial})"


def _first_day_after(rows: DataFrame, column: str, time_zone: str) -> str:
    """Returns SQL for the first day that is not covered by something that ends at `column`.

    That is the column's own date. But a time of 23:59:59 covers its day, and so gives the next.
    """
    if instant(column) not in rows.columns:
        return column
    is_moved = f"{column} < {literal(LAST_DATE)} AND {is_last_second(column, time_zone)}"
    return f"IF({is_moved}, date_add({column}, 1), {column})"
