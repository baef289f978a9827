"""Finds the customers whose end is already on record, and which of them have given notice.

An end after the as-of date can mean two things. It is a **notice** if the customer has cancelled.
Otherwise it is only the end of the paid term, when a renewal is due. If the input has a column for
notices, that decides. If not, an end is a notice where most customers with the same billing term
have no end at all. Charges alone show no notices.

A **line** is something that a customer bought, and its **term** is its billing period. After a
line's end, the customer may keep its MRR for some days of **grace**. The line **lapses** when those
run out.
"""

from datetime import date

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.ledger import life
from churn_etl.ledger.model import Ledger, Subscriptions
from churn_etl.limits import LAST_DATE
from churn_etl.months import day_after
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, select, where


def known_ends(ledger: Ledger, cache: Cache) -> DataFrame:
    """Returns a row for each customer who is active on the as-of date, with their `known_end`.

    That is the first day after the as-of date on which they are on record to leave, or null. It is
    always null for a business that has only charges. `gave_notice` is true if that end is a notice.
    """
    tomorrow = literal(day_after(ledger.as_of))
    end = life.first_from("terminations", tomorrow)
    # The last date that can be read stands for "never".
    known = where(f"{end} < {literal(LAST_DATE)}", end)
    columns = {
        "known_end": "CAST(NULL AS DATE)" if ledger.leaves_by_silence else known,
        "is_active": life.active_at(tomorrow),
    }
    ends = cache.checkpoint(select(ledger.customers, columns, keep=[ID])).where("is_active")
    held = ledger.subscriptions
    if held:
        ends = cache.checkpoint(_with_last_terms(ends, held, ledger.as_of))
    else:
        ends = extend(ends, {"term_months": "1D"})
    is_notice = "is_cancelled" if held and held.has_notice else _is_usually_open(ends)
    gave_notice = {"gave_notice": f"known_end IS NOT NULL AND {is_notice}"}
    return select(ends, gave_notice, keep=[ID, "known_end"])


def line_has_notice(subscriptions: Subscriptions, as_of: date, *, is_followed: str) -> str:
    """Returns SQL for whether a line's end is a notice.

    If the input has a column for notices, the line must have one by the as-of date. If not, this
    runs a query, and an end is a notice where most running lines with the same term have no end.
    But it is a change of plan if `is_followed`, which is SQL for whether another line takes over.
    """
    today = literal(as_of)
    if subscriptions.has_notice:
        return f"coalesce(`end` IS NOT NULL AND notice <= {today}, false)"
    running = subscriptions.paid_lines.where(
        f"start <= {today} AND coalesce(`end` > {today}, true)"
    )
    is_usually_open = _is_usually_open(running.withColumnRenamed("end", "known_end"))
    return f"(`end` IS NOT NULL AND {is_usually_open} AND NOT ({is_followed}))"


def _is_usually_open(ends: DataFrame) -> str:
    """Returns SQL for whether a row's `term_months` is a term that usually has no end.

    That is so if most rows of `ends` with that term have a null `known_end`. Runs a query.
    """
    terms = aggregate(ends, ["term_months"], {"open_majority": "sum(IF(known_end IS NULL, 1, -1))"})
    usually_open = [
        f"term_months = {term}D" for term, open_majority in terms.collect() if open_majority > 0
    ]
    return f"({' OR '.join(usually_open) or 'false'})"


def _with_last_terms(ends: DataFrame, subscriptions: Subscriptions, day: date) -> DataFrame:
    """Adds `term_months` and `is_cancelled` to `ends`, which has each customer's `known_end`.

    Take the customer's paid lines that have not lapsed by `day`, and that start before `known_end`.
    Of those that are still running when the last of them starts, the largest gives the term. The
    customer has cancelled if that line has a notice by `day`, and so has a line whose end makes
    them leave. So neither a cancelled add-on, nor a cancelled plan whose add-on runs on, is a
    departure.
    """
    as_of, customer = literal(day), f"PARTITION BY {ID}"
    held = select(
        subscriptions.paid_lines,
        {
            "lapses": f"date_add(`end`, {subscriptions.grace_days})",
            "given": f"IF(notice <= {as_of}, 1, 0)",
        },
        keep=[ID, "start", "`end`", "monthly_cents", "term_months"],
    ).where(f"coalesce(lapses > {as_of}, true)")
    spell = held.join(ends.hint("shuffle_hash"), ID).where("coalesce(start < known_end, true)")
    last = extend(spell, {"last_start": f"max(start) OVER ({customer})"})
    largest_first = "monthly_cents DESC, lapses DESC NULLS FIRST, given DESC, term_months"
    columns = {
        "place": f"row_number() OVER ({customer} ORDER BY {largest_first})",
        "given_last": f"max(IF(known_end BETWEEN `end` AND lapses, given, 0)) OVER ({customer})",
    }
    placed = extend(last.where("coalesce(`end` > last_start, true)"), columns).where("place = 1")
    cancelled = {"is_cancelled": "given = 1 AND given_last = 1"}
    return select(placed, cancelled, keep=[ID, "known_end", "term_months"])
