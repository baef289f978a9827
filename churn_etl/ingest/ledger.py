"""Builds the parts of the ledger from the checked rows of a business's own tables.

The rows passed in are the usable ones: neither bad nor repeated. Nothing here knows yet which
customers will be left out for a bad row. A customer's **lifetime** is one row with the days on
which they became active (`creations`) and left (`terminations`). MRR is monthly recurring revenue.

A **line** is something that a customer bought, which adds `monthly_cents` to their MRR from `start`
up to `end`. The largest that covers a day is the **leading line**. An **attribute** is a column
that describes a customer or a line, such as the plan.
"""

from collections.abc import Mapping
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.config.model import Business
from churn_etl.engine.cache import Cache
from churn_etl.ingest.tables import OwnTable
from churn_etl.ledger import bills, daily_mrr, life
from churn_etl.ledger.billing_events import event_totals
from churn_etl.ledger.lines import leading_lines
from churn_etl.ledger.model import Attribute, Bills, EventLog, Subscriptions
from churn_etl.months import day_after
from churn_etl.schema import CHARGE, EVENT_KINDS, ID, UNKNOWN
from churn_etl.sql import aggregate, extend, literal, select, where


def attributes_of(own: OwnTable, rows: DataFrame) -> list[Attribute]:
    """Returns a table's attributes, with the customer's owner if churn.toml names that role.

    A text attribute gets a `label`, by which customers are put into segments. A number gets none.
    `rows` is read only for its columns' types.
    """
    types = dict(rows.dtypes)
    owner = {"owner": "owner"} if "owner" in own.roles else {}
    return [
        Attribute(name, column, "string", column, f"coalesce({column}, '{UNKNOWN}')")
        if types[column] == "string"
        else Attribute(name, column, "integer" if types[column] == "bigint" else "double", column)
        for name, column in (owner | dict(own.attributes)).items()
    ]


def subscriptions_of(
    own: OwnTable, lines: DataFrame, grace_days: int, cache: Cache
) -> Subscriptions:
    """Returns the ledger's subscriptions: the lines, and the changes of MRR that they add up to.

    `own` describes [subscriptions]. A customer keeps their MRR for `grace_days` after their lines
    run out.
    """
    paid, has_notice = lines.where("monthly_cents > 0"), "notice" in own.roles
    steps = daily_mrr.mrr_steps(
        lines.where("monthly_cents != 0"), grace_days, has_notice=has_notice
    )
    steps = cache.checkpoint(steps, read_side_by_side=True)
    return Subscriptions(
        lines,
        paid,
        attributes_of(own, paid),
        daily_mrr.mrr_changes(steps),
        grace_days,
        has_notice,
        own.declared.involuntary,
        grace_steps=steps if grace_days else None,
        has_products="product" in own.roles,
        has_quantities="quantity" in own.roles,
    )


def bills_of(charges: DataFrame, as_of: date, cache: Cache | None) -> Bills:
    """Returns the ledger's bills: the rows of [charges], and their sums by year and by month.

    The sums are kept in `cache`. If that is None, each reader computes them again.
    """
    as_events = {
        "kind_code": f"CAST({EVENT_KINDS.index(CHARGE)} AS TINYINT)",
        "value": "cents",
        "has_bad_event": "is_bad",
    }
    totals = event_totals(select(charges, as_events, keep=[ID, "date"]), as_of)
    keep = cache.persist if cache else lambda frame: frame
    years = keep(bills.by_year(totals))
    changes = keep(bills.bill_changes(years))
    return Bills(charges.select(*_ids(charges), "date", "cents"), years, changes)


def _ids(rows: DataFrame) -> list[str]:
    """Returns the columns that say whose a row is: the customer and, with parents, the account."""
    return [name for name in (ID, "account") if name in rows.columns]


def event_logs_of(
    business: Business, tables: Mapping[str, OwnTable], rows: Mapping[str, DataFrame]
) -> dict[str, EventLog]:
    """Returns the ledger's event logs, by name. `tables` and `rows` are by section."""
    return {
        name: EventLog(
            rows[key].select(*_ids(rows[key]), "date", *tables[key].measures.values()),
            tables[key].measures,
            declared.windows,
        )
        for name, declared in business.events.items()
        for key in [declared.place.key]
    }


def payer_lifetimes(charges: DataFrame, silence_days: int | None, as_of: date) -> DataFrame:
    """Returns the lifetime of each customer of a business that has only charges.

    A payment keeps its customer active for `silence_days`, as a line of that length would.
    `silence_days` must not be None; the parser of churn.toml requires it of such a business.
    """
    as_lines = {"start": "date", "end": f"date_add(date, {silence_days})", "monthly_cents": "1L"}
    payments = select(charges.where("cents > 0"), as_lines, keep=[ID])
    return _lifetimes(daily_mrr.mrr_steps(payments), as_of)


def subscriber_lifetimes(subscriptions: Subscriptions, as_of: date) -> DataFrame:
    """Returns the lifetime of each customer who is ever active, with the line that they held last.

    That is the leading line on the as-of date or, for a customer who has left, on the last paid
    day. It need not be the line that ends last, because a credit can bring MRR to 0 while a line
    runs on. The row gets that line's attributes, and its renewal date as `held_renews`.
    """
    tomorrow = literal(day_after(as_of))
    seen = f"day < {tomorrow}"
    has_left = f"max({where(f'{seen} AND mrr_after = 0', 'day')}) = max({where(seen, 'day')})"
    cutoff = f"IF({has_left}, max({where(seen, 'unpaid_since')}), {tomorrow})"
    # From the changes, because a join to `_lifetimes` would collect its arrays a second time.
    cutoffs = aggregate(subscriptions.changes, [ID], {"cutoff": cutoff})
    lines = subscriptions.paid_lines.join(cutoffs.hint("shuffle_hash"), ID)
    attributes = subscriptions.attributes
    kept = [ID, *(attribute.column for attribute in attributes)]
    held = select(leading_lines(lines, attributes), {"held_renews": "renews"}, keep=kept)
    return _lifetimes(subscriptions.changes, as_of).join(held.hint("shuffle_hash"), ID, "left")


def _lifetimes(mrr_changes: DataFrame, as_of: date) -> DataFrame:
    """Returns each customer's lifetime, from the days on which their MRR changes.

    `Churn` is true if they have left by the end of the as-of date, and have not come back by then.
    `last_termination` is the last day up to that date on which they left, or null.
    """
    tomorrow = literal(day_after(as_of))
    state = {
        "Churn": life.left_before(tomorrow),
        "last_termination": f"array_max({life.before('terminations', tomorrow)})",
    }
    return extend(daily_mrr.customer_lifetimes(mrr_changes, as_of), state)
