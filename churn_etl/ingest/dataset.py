"""The main pass over a business's own tables: they become validated customers and a ledger.

`churn_etl/dataset.py` describes the steps. Tables are keyed by their section of churn.toml, such as
"subscriptions" or "events.logins". `everyone` is a frame with a row for each id in any table, and
its column `kept` marks those that the results are made from. A **dated** attribute is one of a
subscription, and has a history. An **undated** one is the customer's, as it is today. MRR is
monthly recurring revenue.

A business's **own** tables are those that its churn.toml describes. The **as-of date** is the last
day that they cover. In `everyone`, `start` is an id's first paid day, and `Churn` says whether it
has left by the as-of date. `creations` and `terminations` are the days on which it came and left.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.totals import Totals, count_totals
from churn_etl.config.as_of import today
from churn_etl.config.model import (
    CHARGES,
    CUSTOMERS,
    EXCHANGE_RATES,
    RECONCILE,
    SUBSCRIPTIONS,
    Business,
)
from churn_etl.config.options import Options
from churn_etl.dataset import CountedRows, Dataset, Inputs, Validator
from churn_etl.engine.cache import Cache
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError
from churn_etl.features.cutoffs import refuse_future_cutoffs
from churn_etl.ingest import joining
from churn_etl.ingest.activity import measure_activity
from churn_etl.ingest.checks import check_own
from churn_etl.ingest.exchange_rates import monthly_rates
from churn_etl.ingest.invoice_lines import recurring_lines
from churn_etl.ingest.last_day import LastDay, day_reached_after, last_day
from churn_etl.ingest.ledger import (
    attributes_of,
    bills_of,
    event_logs_of,
    payer_lifetimes,
    subscriber_lifetimes,
    subscriptions_of,
)
from churn_etl.ingest.parents import top_parents, under_parents, undescribed_warning
from churn_etl.ingest.screening import unfit_attributes
from churn_etl.ingest.subscription_lines import ledger_lines, periods
from churn_etl.ingest.tables import own_tables, read_own
from churn_etl.ledger.due_dates import A_MONTH
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.schema import ID, UNKNOWN
from churn_etl.sources.input_paths import input_paths_of
from churn_etl.sources.reading import Source
from churn_etl.sources.sql.queries import reporting_stops
from churn_etl.sql import literal, money, under_names

# The names of the counts in `Totals.others`.
_NO_RATE, _NEVER_ACTIVE = "without a rate", "charged, and never active"
_LONG_TERMS, _OPEN = "with a term of over a month", "with no end on record"
_UNDESCRIBED = "a parent without a row of its own"
# The roles that outputs show beside a customer's id, and our column for each.
_SHOWN = {"name": "customer_name", "owner": "owner"}
_HAS_NO_END = "size(creations) > size(terminations)"
# Only a business that bills less often than monthly waits longer than this for a payment.
_MONTHLY_SILENCE_DAYS = 92


def own_inputs(session: Session, options: Options, *, as_of_is_from_init: bool) -> Inputs:
    """Returns how to read the tables of `options.business`.

    `as_of_is_from_init` says that `init` wrote churn.toml's `as_of`, for an earlier export.
    """
    business = options.business
    assert business
    # Only the default as-of date needs the time of day of charges and events.
    timed = ("trial_end", "ended", *(() if options.as_of or business.as_of else ("date",)))
    return Inputs(
        places=partial(input_paths_of, session, business),
        read=partial(read_own, session, business, timed),
        main_pass=partial(own_dataset, options, as_of_is_from_init=as_of_is_from_init),
        explaining=reporting_stops,
    )


def own_dataset(
    options: Options,
    sources: Mapping[str, Source],
    cache: Cache,
    validate: Validator,
    *,
    as_of_is_from_init: bool,
) -> Dataset:
    """Checks and joins the tables, and returns the dataset that every output is built from.

    `sources` holds each table as it was read. `validate` is given the counts of rows and customers,
    and raises if the run may not go on. This function also raises if the tables leave the as-of
    date in doubt. `as_of_is_from_init` is as in `own_inputs`.
    """
    business = options.business
    assert business
    tables = own_tables(business)

    # 1. Check every row, put it under its top parent, and store what the ledger needs of it.
    checked = {key: check_own(business, tables[key], sources[key].rows) for key in tables}
    parents = None
    if business.customers and "parent" in business.customers.roles:
        parents = top_parents(checked[CUSTOMERS], cache)
        checked = {k: replace(t, rows=under_parents(t.rows, parents)) for k, t in checked.items()}
    stored = _store_rows(business, checked, sources, cache)
    usable = {key: rows.where("NOT is_bad AND NOT is_repeat") for key, rows in stored.items()}

    # 2. Work out which days the subscriptions cover, and the last day that the tables cover.
    covering, one_offs = None, 0
    if business.subscriptions:
        recurring = usable[SUBSCRIPTIONS]
        if business.subscriptions.covers_period:
            recurring, one_offs = recurring_lines(recurring)
        covering = periods(tables[SUBSCRIPTIONS], recurring, business.time_zone)
        if business.subscriptions.overlapping == "replace":
            # Finding each row's successor needs a sort, which every reader would repeat.
            covering = cache.persist(covering)
    last = _as_of_date(options, business, usable, covering, as_of_is_from_init)
    as_of = last.day
    refuse_future_cutoffs(options.cutoffs, as_of)

    # 3. Derive each customer's MRR, bills and lifetime, and join the tables by customer.
    subscriptions = None
    if covering is not None:
        lines = ledger_lines(tables[SUBSCRIPTIONS], covering, business)
        subscriptions = subscriptions_of(tables[SUBSCRIPTIONS], lines, business.grace_days, cache)
        lifetimes = subscriber_lifetimes(subscriptions, as_of)
    else:
        lifetimes = payer_lifetimes(usable[CHARGES], business.silence_days, as_of)
    bills = None
    if CHARGES in usable:
        # Only outputs of history read the bills' sums, and Sail computes what is kept at once.
        bills = bills_of(usable[CHARGES], as_of, cache if options.needs_ledger else None)
    described = tables.get(CUSTOMERS)
    dated = subscriptions.attributes if subscriptions else []
    undated = attributes_of(described, stored[CUSTOMERS]) if described else []
    attributes = [*dated, *undated]
    shown = {
        role: column for role, column in _SHOWN.items() if described and column in described.roles
    }
    customer_columns = [*dict.fromkeys([*shown.values(), *(a.column for a in undated)])]
    everyone = cache.checkpoint(joining.join_tables(stored, lifetimes, customer_columns, as_of))

    # 4. Stop unless the rows are fit to use.
    rows = _count_rows(business, sources, checked, everyone, attributes, as_of, cache)
    exchange_rates = None
    if business.exchange_rates:
        exchange_rates, count = monthly_rates(sources[EXCHANGE_RATES].rows, business)
        rows.totals.table_rows[EXCHANGE_RATES] = count
    validate(rows)
    if last.question:
        raise ChurnError(last.question)

    # 5. Build the ledger, without the attributes that nothing may be grouped by or learnt from.
    totals, kept = rows.totals, everyone.where("kept")
    customers = kept.where(_has_started(as_of))
    # Where most customers have an end on record, it is only their next renewal.
    are_open = 2 * totals.others[_OPEN] >= totals.customers - totals.leavers
    unfit = unfit_attributes(customers, attributes, _HAS_NO_END if are_open else "NOT Churn")
    dated, undated = ([a for a in some if a.name not in unfit] for some in (dated, undated))
    silence_days = business.silence_days or 0
    ledger = Ledger(
        as_of,
        kept.selectExpr("*", "start AS first_seen"),
        undated,
        bills=bills,
        subscriptions=subscriptions and replace(subscriptions, attributes=dated),
        events=event_logs_of(business, tables, usable),
        shown=shown,
        price_column="last_cents" if subscriptions else None,
        leaves_by_silence=not subscriptions,
        silence_days=silence_days,
        has_long_terms=bool(totals.others[_LONG_TERMS]) or silence_days > _MONTHLY_SILENCE_DAYS,
        currency=business.currency,
        first_start=totals.first_start,
        parents=parents,
        exchange_rates=exchange_rates,
        fiscal_year_start=business.fiscal_year_start,
    )
    notes = [last.note, *unfit.values()]
    if count := totals.others[_UNDESCRIBED]:
        accounts = joining.row_counts(tables)[CUSTOMERS]
        notes.append(
            undescribed_warning(kept.where(_is_parent_without_row(tables)), count, accounts)
        )
    return Dataset(
        **vars(rows),
        cache=cache,
        customers=customers,
        optional_ledger=ledger,
        # Its amounts are exact, whatever the type that is asked for.
        wide=lambda money_type: _wide_table(customers, ledger, attributes),
        unknown_counts={a.name: totals.others[_lacking(a)] for a in attributes},
        own_warnings=_warnings(totals, ledger, notes, one_offs),
        other_mrr=usable.get(RECONCILE),
        charges_table=CHARGES,
        attribute_tables=frozenset({CUSTOMERS}),
        row_counts=joining.row_counts(tables),
        id_columns={k: name for k, t in tables.items() if isinstance(name := t.roles[ID], str)},
        declared_subscriptions=business.subscriptions,
    )


def _store_rows(
    business: Business,
    checked: Mapping[str, CheckedTable],
    sources: Mapping[str, Source],
    cache: Cache,
) -> dict[str, DataFrame]:
    """Returns each table's rows, stored so that they are read, checked and shuffled only once.

    Only the columns that the ledger needs are stored. Rows that break a rule are among them, marked
    by `is_bad`.
    """
    logs = {declared.place.key for declared in business.events.values()}
    stored = {}
    for key, table in checked.items():
        rows = joining.needed_columns(table, sources[key].timed)
        # All later work is within a customer. An event log needs no shuffle yet, because it is
        # only ever summed, which shrinks it first.
        rows = rows if key in logs else rows.repartition(ID)
        stored[key] = cache.checkpoint(rows, read_side_by_side=True)
    return stored


def _as_of_date(
    options: Options,
    business: Business,
    rows: Mapping[str, DataFrame],
    periods: DataFrame | None,
    is_from_init: bool,
) -> LastDay:
    """Returns the as-of date that the user states, or else the last day that the tables cover.

    A fixed date in churn.toml outlives the export that it was meant for, so it is compared with the
    tables. If they go further, that is a warning, or an error if `init` wrote the date.

    `rows` are each table's usable rows, and `periods` the rows of [subscriptions] with the days
    that they cover.
    """
    stated, zone = options.stated_as_of(), business.time_zone
    if stated and (options.as_of or not isinstance(business.as_of, date)):
        return LastDay(stated)
    records = {key: frame for key, frame in rows.items() if "date" in frame.columns}
    found = last_day(measure_activity(records, periods, today(zone), zone), today(zone))
    if not stated:
        return found
    if not (reached := day_reached_after(found, stated)):
        return LastDay(stated)
    conflict = f'churn.toml has as_of = "{stated}", but the tables go on to {reached}.'
    if is_from_init:
        raise ChurnError(
            f"{conflict} init wrote that line for an earlier export.\n"
            "Delete the line, so that each run takes the date from its tables. To report"
            f" {stated} again, pass --as-of {stated}."
        )
    return LastDay(stated, f"{conflict} Delete that line to report the later days too.")


def _has_started(as_of: date) -> str:
    """Returns SQL for whether an id has had a paid day, and so is a customer."""
    return f"start <= {literal(as_of)}"


def _is_parent_without_row(tables: Iterable[str]) -> str:
    """Returns SQL for whether an id is named as a parent, but has no row in [customers].

    Such an id has rows there only from the accounts under it.
    """
    return f"child_rows > 0 AND child_rows = {joining.row_counts(tables)[CUSTOMERS]}"


def _lacking(attribute: Attribute) -> str:
    """Returns the name, in `Totals.others`, of the count of customers without this attribute."""
    return f"lacking {attribute.name}"


def _count_rows(
    business: Business,
    sources: Mapping[str, Source],
    checked: Mapping[str, CheckedTable],
    everyone: DataFrame,
    attributes: Sequence[Attribute],
    as_of: date,
    cache: Cache,
) -> CountedRows:
    """Returns the totals of `everyone`, and the rules that rows break. Runs the queries."""
    has_started = _has_started(as_of)
    totals = count_totals(
        everyone,
        table_rows=joining.row_counts(checked),
        others={
            **{_lacking(a): f"{has_started} AND {a.column} IS NULL" for a in attributes},
            _NO_RATE: "lacks_rate",
            _UNDESCRIBED: _is_parent_without_row(checked) if business.customers else "false",
            _LONG_TERMS: f"longest_term > {A_MONTH}D",
            _OPEN: f"{has_started} AND {_HAS_NO_END}",
            _NEVER_ACTIVE: "start IS NULL AND last_payment IS NOT NULL",
        },
        is_customer=has_started,
        cents="turnover",
    )
    listing = functools.cache(lambda: joining.list_rejects(checked, everyone))
    return CountedRows(
        sources=sources,
        tables=checked,
        main_table=SUBSCRIPTIONS if business.subscriptions else CHARGES,
        as_of=as_of,
        everyone=everyone,
        totals=totals,
        findings=listing().findings(cache) if totals.with_listed_rows else [],
        listing=listing,
        should_be_complete=has_started,
        expected_values={a.name: a.column for a in attributes},
        fatal_error=joining.missing_rates_error(checked, business)
        if totals.others[_NO_RATE]
        else None,
    )


def _warnings(
    totals: Totals, ledger: Ledger, notes: Sequence[str | None], one_offs: int
) -> list[str]:
    """Returns the warnings about missing attributes and ignored rows.

    `notes` are further warnings, of which any None is skipped. `one_offs` is the number of invoice
    lines that were left out of MRR for covering under a week.
    """
    warnings = [
        f"{a.name} is missing for {count:,} customer(s); in segments it is {UNKNOWN}."
        for a in ledger.segment_attributes
        if (count := totals.others[_lacking(a)])
    ]
    warnings += filter(None, notes)
    if one_offs:
        warnings.append(
            f"{SUBSCRIPTIONS}: {one_offs:,} line(s) cover less than a week. They are"
            " taken for one-off charges, and add no MRR."
        )
    if never := totals.others[_NEVER_ACTIVE]:
        warnings.append(
            f"{CHARGES}: {never:,} id(s) are charged but never hold a paid subscription."
            " Their bills count as revenue, and they do not count as customers."
        )
    if totals.late_events:
        warnings.append(
            f"{totals.late_events:,} charge(s) or event(s) after the as-of date,"
            f" {ledger.as_of}, are ignored."
        )
    return warnings


def _wide_table(customers: DataFrame, ledger: Ledger, attributes: Sequence[Attribute]) -> DataFrame:
    """Returns a row for each customer, with their attributes, start, `Churn` and today's MRR."""
    columns = {ID: ID, **ledger.shown, **{a.name: a.value_sql for a in attributes}}
    columns |= {"start": "start", "Churn": "Churn"}
    if ledger.subscriptions:
        columns["mrr"] = money("IF(Churn, 0, last_cents)")
    return under_names(customers, columns)
