"""Joins a business's own tables by customer, and decides which customers are kept.

Tables are keyed by their section of churn.toml. A row is **bad** if it breaks a rule. Of the rows
with one key, all but the first are **repeats**. The **money** tables are [subscriptions] and
[charges]. `turnover` is the sum of an id's amounts in those, in cents and without their signs.

A row's `cents` is its amount in the business's currency and, for a subscription, for one month.
`lacks_rate` marks a row whose currency has no exchange rate in churn.toml.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.checks import rules
from churn_etl.checks.rejects import CheckedTable, Listing
from churn_etl.checks.rules import Rule, any_broken
from churn_etl.config.model import CHARGES, CUSTOMERS, RECONCILE, SUBSCRIPTIONS, Business
from churn_etl.ingest.checks import LACKS_RATE
from churn_etl.limits import MAX_AMOUNT, MAX_CHARGES_PER_CUSTOMER
from churn_etl.schema import ID, UNKNOWN
from churn_etl.sources.types.conform import instant
from churn_etl.sources.types.currencies import CURRENCY_CODE
from churn_etl.sql import aggregate, literal, select, sum_where, union_all, where

_CURRENCIES_SHOWN = 10
_NO_DAYS = "CAST(array() AS ARRAY<DATE>)"
# The totals of a table that has no such thing to count.
_BLANKS = {
    **dict.fromkeys(("bad_rows", "bad_amounts", "late_events", "unrated_rows", "child_rows"), "0L"),
    **dict.fromkeys(("turnover", "longest_term"), "0D"),
    "last_payment": "CAST(NULL AS DATE)",
}


def row_counts(tables: Iterable[str]) -> dict[str, str]:
    """Returns, by table, the name of the column of `join_tables` that counts an id's rows in it."""
    return {key: f"table{position}_rows" for position, key in enumerate(tables)}


def needed_columns(checked: CheckedTable, timed: Set[str]) -> DataFrame:
    """Returns only the columns that the ledger needs, with `is_bad` and `is_repeat` for each row.

    `timed` are the date columns that have a time of day.
    """
    columns = checked.table.columns
    kept = [
        name
        for name in columns
        if name not in ("row_id", "amount", "months", "currency", "proration", "parent")
    ]
    computed = {"is_bad": any_broken(checked.rules)}
    if "amount" in columns:
        kept += ["cents", *["term_months"] * (checked.table.name == SUBSCRIPTIONS)]
        computed["lacks_rate"] = LACKS_RATE if "currency" in columns else "false"
    if checked.table.name == SUBSCRIPTIONS:
        # The ledger's lines say which row they came from, and what it charged.
        kept += [name for name in ("row_id", "amount") if name in columns]
        kept += ["paid_months"] * ("proration" in columns)
        computed |= {"currency": CURRENCY_CODE} if "currency" in columns else {}
    if "product" in columns:
        # It is a key of self-joins, which Spark 3.5 can fail to resolve on a computed column.
        kept.remove("product")
        computed["product"] = f"coalesce(product, '{UNKNOWN}')"
    kept += [name for name in ("rounding_cents", "account") if name in checked.rows.columns]
    return select(checked.rows, computed, keep=[*kept, *map(instant, sorted(timed)), "is_repeat"])


def _totals_by_id(key: str, position: int, rows: DataFrame, as_of: date) -> DataFrame:
    """Returns one table's counts and sums for each id. `source` is the table's `position`.

    Every table gives the same columns, so that one aggregate can merge them all. Flags are counted
    as numbers, because those add up alike on every engine.

    `bad_amounts` counts the bad rows of a money table, `unrated_rows` those that lack a rate, and
    `late_events` the usable rows dated after the as-of date. `longest_term` is the longest billing
    period, in months, of the paid rows that have started. `child_rows` counts the rows of
    [customers] that are those of accounts under the id.
    """
    today = literal(as_of)
    measures = {"table_rows": "count(1)", "bad_rows": sum_where("is_bad", "1")}
    if "date" in rows.columns:
        measures["late_events"] = sum_where(f"date > {today} AND NOT is_repeat AND NOT is_bad", "1")
    if key in (SUBSCRIPTIONS, CHARGES):
        is_sound = f"NOT is_repeat AND abs(cents) < {MAX_AMOUNT * 100}"
        measures["bad_amounts"] = measures["bad_rows"]
        measures["unrated_rows"] = sum_where("lacks_rate", "1")
        measures["turnover"] = sum_where(is_sound, "abs(CAST(cents AS DOUBLE))")
    if key == SUBSCRIPTIONS:
        is_paid = f"cents > 0 AND start <= {today}"
        measures["longest_term"] = f"max({where(is_paid, 'term_months')})"
    if key == CUSTOMERS and "account" in rows.columns:
        measures["child_rows"] = sum_where(f"account != {ID}", "1")
    if key == CHARGES:
        # A later payment may be a return, which says nothing against a departure before it.
        measures["last_payment"] = f"max({where(f'cents > 0 AND date <= {today}', 'date')})"
    columns = {name: name if name in measures else blank for name, blank in _BLANKS.items()}
    totals = aggregate(rows, [ID], measures)
    return select(totals, {**columns, "source": str(position)}, keep=[ID, "table_rows"])


def join_tables(
    tables: Mapping[str, DataFrame],
    lifetimes: DataFrame,
    customer_columns: Sequence[str],
    as_of: date,
) -> DataFrame:
    """Returns a row for each id in any table, with its totals, lifetime and `customer_columns`.

    `tables` are the results of `needed_columns`. `lifetimes` has a row for each id that is ever
    active, with the arrays of days on which it came (`creations`) and left (`terminations`).
    `customer_columns` are taken from [customers].

    An id is `rejected` if it has a bad row in a money table, or too many charges. It is `kept`, and
    so in the results, if it has a row in a money table and is not rejected. `has_warning` marks an
    id with a bad row in any table.
    """
    keys = [*tables]
    table_totals = (_totals_by_id(key, at, tables[key], as_of) for at, key in enumerate(keys))

    def rows_in(*names: str) -> str:
        return sum_where(
            f"source IN ({', '.join(str(keys.index(n)) for n in names)})", "table_rows"
        )

    measures = {
        **{column: rows_in(key) for key, column in row_counts(keys).items()},
        **{name: f"sum({name})" for name in ("bad_rows", "bad_amounts", "late_events", "turnover")},
        "child_rows": "sum(child_rows)",
        "longest_term": "max(longest_term)",
        "money_rows": rows_in(*(key for key in keys if key in (SUBSCRIPTIONS, CHARGES))),
        "charges": rows_in(CHARGES) if CHARGES in keys else "max(0)",
        "lacks_rate": "sum(unrated_rows) > 0",
        "last_payment": "max(last_payment)",
    }
    ids = aggregate(union_all(table_totals), [ID], measures)
    ids = ids.join(lifetimes.hint("shuffle_hash"), ID, "left")
    if customer_columns:
        described = tables[CUSTOMERS].where("NOT is_repeat AND NOT is_bad")
        if "account" in described.columns:
            # A parent is described by its own row, and not by those of the accounts under it.
            described = described.where(f"account = {ID}")
        ids = ids.join(described.select(ID, *customer_columns).hint("shuffle_hash"), ID, "left")
    # A bad row of money leaves its customer out, because their history would be false without it.
    # Any other bad row is only skipped.
    rejected = f"(bad_amounts > 0 OR charges > {MAX_CHARGES_PER_CUSTOMER})"
    days = ("creations", "terminations")
    columns = {
        **{name: f"coalesce({name}, {_NO_DAYS})" for name in days},
        "rejected": rejected,
        "kept": f"money_rows > 0 AND NOT {rejected}",
        "has_warning": "bad_rows > 0",
    }
    return select(ids, columns, keep=[name for name in ids.columns if name not in days])


def list_rejects(tables: Mapping[str, CheckedTable], everyone: DataFrame) -> Listing:
    """Returns the rows that break a rule, of their own or about their customer.

    `everyone` is the result of `join_tables`. It shows who has too many charges, and who has no row
    in a money table. This reads the inputs again. A run with clean data does not need it.
    """
    flagged = everyone.where("NOT kept").select(ID, "money_rows", "charges")
    paying = " or ".join(key for key in tables if key in (SUBSCRIPTIONS, CHARGES))
    has_no_money_row = Rule(
        ID,
        f"the customer has no row in {paying}",
        "money_rows = 0",
        "They are in no result until they have one.",
        only_warns=True,
    )
    listed = []
    for key, checked in tables.items():
        last = rules.not_too_many_charges() if key == CHARGES else has_no_money_row
        rows = checked.rows.join(flagged, ID, "left")
        # A customer whom only the other system has is a difference, and mrr_differences lists it.
        more = [] if key == RECONCILE else [last]
        listed.append(CheckedTable(checked.table, rows, [*checked.rules, *more]))
    return Listing(listed)


def missing_rates_error(tables: Mapping[str, CheckedTable], business: Business) -> str | None:
    """Returns the message that names the currencies without a rate, or None if there are none.

    Only rows that break no rule count, and only the first table with such rows is named. Runs
    queries.
    """
    for key, checked in tables.items():
        if "currency" not in checked.table.columns:
            continue
        unrated = checked.rows.where(f"{LACKS_RATE} AND NOT {any_broken(checked.rules)}")
        codes = select(unrated, {"code": f"substr({CURRENCY_CODE}, 1, 20)"})
        counted = aggregate(codes, ["code"], {"n": "count(1)"}).orderBy("code")
        if found := counted.limit(_CURRENCIES_SHOWN).collect():
            return (
                f"{key}: there is no rate for "
                + ", ".join(f"{code} ({rows:,} row(s))" for code, rows in found)
                + f".\nIn churn.toml, say what one of each is worth in {business.currency}:"
                f" rates = {{ {found[0][0]} = 1.08 }}."
            )
    return None
