"""Describes each section of a churn.toml as a table, and reads those tables.

A **role** is what a column means, such as `start` or `amount`; churn.toml says which of the user's
columns has each role. The rows that are read have our own column names, so no later SQL depends on
the user's. An **attribute** describes a customer or a subscription, and a **measure** is a number
that an event has.

Beside a date column, `original(name)` holds the cell's text, and `instant(name)` its time in
seconds.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from churn_etl.config.model import EXCHANGE_RATES, Business, Role, SourceConfig
from churn_etl.engine.session import Session
from churn_etl.limits import LAST_DATE
from churn_etl.schema import ID, Content, Table
from churn_etl.sources.configured_tables import read_declared
from churn_etl.sources.formats.database_snapshots import Snapshots
from churn_etl.sources.reading import Source
from churn_etl.sources.types import dates
from churn_etl.sources.types.conform import instant, original
from churn_etl.sources.types.currencies import require_one
from churn_etl.sql import literal, where

# Our column for each role, under a name that no SQL dialect reserves.
_ROLES = {
    "customer": (ID, Content.KEY),
    "id": ("row_id", Content.KEY),
    "start": ("start", Content.DATE),
    "end": ("ending", Content.DATE),
    "notice": ("notice", Content.DATE),
    "trial_end": ("trial_end", Content.DATE),
    "renews": ("renews", Content.DATE),
    "ended": ("ended", Content.DATE),
    "date": ("date", Content.DATE),
    "amount": ("amount", Content.NUMBER),
    "mrr": ("amount", Content.NUMBER),
    "month": ("month", Content.DATE),
    "months": ("months", Content.TEXT),
    "product": ("product", Content.LABEL),
    "quantity": ("quantity", Content.MEASURE),
    "currency": ("currency", Content.TEXT),
    "proration": ("proration", Content.TEXT),
    "reason": ("reason", Content.LABEL),
    "name": ("customer_name", Content.NAME),
    "owner": ("owner", Content.LABEL),
    "parent": ("parent", Content.KEY),
    "rate": ("rate", Content.MEASURE),
}
_MAY_BE_BLANK = ("ending", "ended", "notice", "trial_end", "renews")


@dataclass(frozen=True)
class OwnTable:
    """One section of a churn.toml, with our name for each column that it uses."""

    # The section as the user wrote it.
    declared: SourceConfig
    # Our columns, and what each holds.
    table: Table
    # Maps each of our columns to the user's column or SQL expression that fills it.
    roles: Mapping[str, Role]
    # These two map the user's name for a column to ours.
    attributes: Mapping[str, str]
    measures: Mapping[str, str]


def own_tables(business: Business) -> dict[str, OwnTable]:
    """Returns the tables about customers by section, such as "charges" or "events.tickets"."""
    sections = (business.subscriptions, business.charges, business.customers, business.reconcile)
    return {d.place.key: _own_table(d) for d in (*sections, *business.events.values()) if d}


def _own_table(declared: SourceConfig) -> OwnTable:
    """Returns the description of one section, with our name for each column that it uses.

    A role's column is named by `_ROLES`. Attributes and measures are numbered, as in
    `customers_value0` and `measure0`.
    """
    key = declared.place.key
    attributes = {name: f"{key}_value{at}" for at, name in enumerate(declared.attributes)}
    measures = {name: f"measure{at}" for at, name in enumerate(declared.measures)}
    fields = [
        *((*_ROLES[role], role, declared.roles[role]) for role in _ROLES if role in declared.roles),
        *((column, Content.ATTRIBUTE, name, name) for name, column in attributes.items()),
        *((column, Content.MEASURE, name, name) for name, column in measures.items()),
    ]
    table = Table(
        key,
        {column: content for column, content, _, _ in fields},
        shown_as={column: name for column, _, name, _ in fields if column != ID},
    )
    roles = {column: role for column, _, _, role in fields}
    return OwnTable(declared, table, roles, attributes, measures)


def read_own(
    session: Session, business: Business, more_instants: Sequence[str] = ()
) -> dict[str, Source]:
    """Returns each table's rows, by section. Raises if the amounts are in mixed currencies.

    The columns `start` and `ending` always keep their time of day, as `instant(name)`.
    `more_instants` names the other date columns that should. It also fits the session's shuffles to
    the tables' size.
    """

    def read(own: OwnTable) -> Source:
        """Reads one table, blanks its placeholder dates, and moves its ends at 23:59:59."""
        # Of one day's exchange rates, the last counts.
        wanted = ["date"] if own.table.name == EXCHANGE_RATES else more_instants
        instants = [name for name in ("start", "ending", *wanted) if name in own.roles]
        source = read_declared(
            session,
            business,
            own.declared.place,
            own.table,
            own.roles,
            instants,
            snapshots=snapshots,
        )
        rows = _without_placeholders(source)
        if "ending" in source.timed and not own.declared.end_inclusive:
            rows = _with_last_day_covered(rows, business.time_zone)
        return replace(source, rows=rows)

    tables = own_tables(business)
    if business.exchange_rates:
        tables[EXCHANGE_RATES] = _own_table(business.exchange_rates)
    with closing(Snapshots(business)) as snapshots, ThreadPoolExecutor(len(tables)) as pool:
        sources = dict(zip(tables, pool.map(read, tables.values()), strict=True))
    session.size_shuffles(sum(source.size for source in sources.values()))
    marks = [mark for source in sources.values() for mark in source.currencies]
    require_one(marks, business.currency, has_config=True)
    return sources


def _without_placeholders(source: Source) -> DataFrame:
    """Returns the rows with null for an optional date that stands for none, such as 0001-01-01."""
    changes: dict[str, Column] = {}
    for name in (name for name in _MAY_BE_BLANK if name in source.table.columns):
        is_none = f"coalesce({name} < DATE'0002-01-01', {dates.is_no_date(original(name))})"
        changes |= {own: F.expr(f"IF({is_none}, NULL, {own})") for own in (name, original(name))}
        if instant(name) in source.rows.columns:
            changes[instant(name)] = F.expr(f"IF({is_none}, NULL, {instant(name)})")
    return source.rows.withColumns(changes) if changes else source.rows


def _with_last_day_covered(rows: DataFrame, zone: str) -> DataFrame:
    """Moves an end at 23:59:59 to the next day, because the row covers the whole of its last day.

    The end stays if another of the customer's rows starts in that same second, and so takes over.
    """
    last_second = where(is_last_second("start", zone), instant("start"))
    takeovers = f"collect_set({last_second}) OVER (PARTITION BY {ID})"
    is_taken = f"coalesce(array_contains({takeovers}, {instant('ending')}), false)"
    closes_day = is_last_second("ending", zone)
    is_covered = f"ending < {literal(LAST_DATE)} AND {closes_day} AND NOT {is_taken}"
    return rows.withColumn("ending", F.expr(f"IF({is_covered}, date_add(ending, 1), ending)"))


def is_last_second(column: str, time_zone: str) -> str:
    """Returns SQL for whether the column's time is the last second of a day in that zone."""
    seconds = instant(column)
    return f"{day_of(f'{seconds} + 1', time_zone)} > {day_of(seconds, time_zone)}"


def day_of(seconds: str, time_zone: str) -> str:
    """Returns SQL for the date, in that zone, of a count of seconds since 1970."""
    return dates.day_in(time_zone, f"timestamp_seconds({seconds})")
