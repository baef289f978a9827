"""The main pass over the lab's five tables: they become validated customers and a ledger.

`churn_etl/dataset.py` describes the steps. `everyone` is a frame with a row for each id in any
table, and its column `kept` marks those that the results are made from. Amounts are cents.

"The lab" is Google's Telco example for Dataproc. Its **wide table** has one row for each customer.
A **category** is a column of labels, such as Contract. In `everyone`, `events` counts an id's
billing events, and `charges` its charges. `spend` sums those, and `bill` only the positive ones.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import any_broken
from churn_etl.checks.totals import count_totals
from churn_etl.config.options import Options
from churn_etl.dataset import CountedRows, Dataset, Inputs, Validator
from churn_etl.engine.cache import Cache
from churn_etl.engine.choosing import engine_of
from churn_etl.engine.session import Session
from churn_etl.features.cutoffs import refuse_future_cutoffs
from churn_etl.lab.attributes import TABLES, attributes, row_count
from churn_etl.lab.categories import Categories, find_categories
from churn_etl.lab.joining import join_tables, list_rejects
from churn_etl.lab.schema import (
    BILLING,
    KNOWN_LABELS,
    META,
    WIDE_CATEGORIES,
    WIDE_COLUMNS,
)
from churn_etl.lab.tables import find_inputs, read_inputs, with_codes
from churn_etl.ledger import billing_events, bills
from churn_etl.ledger.model import Attribute, Bills, Ledger
from churn_etl.limits import FIRST_DATE, LAST_DATE
from churn_etl.schema import CHARGE, ID, UNKNOWN
from churn_etl.sources.formats.damaged_files import naming_damaged_file
from churn_etl.sources.reading import Source
from churn_etl.sql import aggregate, extend, literal, money, pick, select

# A customer who lacks one of these is kept, with the label "Unknown".
_MAY_BE_UNKNOWN = ("gender", "Partner", "Dependents")
_REQUIRED = ("dateOfBirth", "MonthlyCharges", "Contract", "PaymentMethod")
_NEW_LABELS = "new labels"
# By table, the column of the joined rows that counts an id's rows in it.
_ROW_COUNTS = {BILLING.name: "events", **{name: row_count(name) for name in TABLES}}


@dataclass(frozen=True, kw_only=True)
class FiveTableDataset(Dataset):
    """A dataset whose `customers` hold each category as an index into a list of labels."""

    categories: Categories


def five_table_inputs(session: Session, options: Options) -> Inputs:
    """Finds the five tables under the input prefix, and returns how to read them."""
    storage, kind = session.storage, options.input_kind
    paths = find_inputs(storage, options.input_prefix, kind)
    return Inputs(
        places=lambda: [*paths.values()],
        read=partial(read_inputs, session, paths, kind, options.spelling),
        main_pass=partial(five_table_dataset, options),
        explaining=lambda: naming_damaged_file(session.spark, storage, [*paths.values()], kind),
    )


def five_table_dataset(
    options: Options, sources: Mapping[str, Source], cache: Cache, validate: Validator
) -> FiveTableDataset:
    """Checks and joins the five tables, and returns the dataset that every output is built from.

    `validate` is given the counts of rows and customers, and raises if the run may not go on. The
    as-of date is the one that the user states, or else the latest `now` in `customer_meta`. If no
    output needs a ledger, the pass is cheaper, and there is no as-of date.
    """
    tables = {name: with_codes(source) for name, source in sources.items()}
    events = _events(tables[BILLING.name])
    as_of, years, observed_days = None, None, {}
    if options.needs_ledger:
        if not (as_of := options.stated_as_of()):
            observed_days = _observed_days(sources[META.name])
            # With no day observed, the checks reject every customer.
            as_of = max(observed_days, default=LAST_DATE)
        refuse_future_cutoffs(options.cutoffs, as_of)
        # The ledger reads the charges again, and only text is slower to read than a cache.
        if sources[BILLING.name].is_text or cache.lends_frames:
            events = cache.persist(events)
        years = cache.persist(
            bills.by_year(billing_events.event_totals(_partitioned_by_customer(events), as_of))
        )
        billing = billing_events.with_change_days(billing_events.lifetimes(years), years)
    else:
        by_day = billing_events.by_change_day(billing_events.event_totals(events, None))
        billing = billing_events.lifetimes(by_day)
    everyone = cache.checkpoint(join_tables(billing, attributes(tables)))
    rows = _count_rows(sources, tables, everyone, as_of, cache)
    validate(rows)

    categories = find_categories(tables) if rows.totals.others[_NEW_LABELS] else Categories()
    customers = categories.apply(everyone.where("kept"))
    ledger = None
    if as_of and years is not None:
        # Checking each row again would double the cost of reading it, so clean input is spared it.
        sound = events.where("NOT has_bad_event") if rows.findings else events
        charges = select(
            sound.where(billing_events.is_event(CHARGE)), {"cents": "value"}, keep=[ID, "date"]
        )
        ledger = Ledger(
            as_of,
            extend(customers, {"first_seen": "first_event"}),
            _attributes(categories),
            bills=Bills(charges, years, cache.persist(bills.bill_changes(years))),
            birth_column="dateOfBirth",
            price_column="MonthlyCharges",
            survival_by="Contract",
            first_start=rows.totals.first_start,
        )
    return FiveTableDataset(
        **vars(rows),
        cache=cache,
        customers=customers,
        categories=categories,
        optional_ledger=ledger,
        wide=partial(wide_table, customers, categories),
        unknown_counts={name: rows.totals.others[name] for name in _MAY_BE_UNKNOWN},
        own_warnings=_warnings(rows),
        charges_table=BILLING.name,
        attribute_tables=frozenset(TABLES),
        row_counts=_ROW_COUNTS,
        observed_table=META.name,
        observed_days=observed_days,
    )


def _partitioned_by_customer(events: DataFrame) -> DataFrame:
    """Returns the events partitioned by customer, or on Sail as they are.

    That is the only shuffle that later work needs. Summing the events before it is slower, because
    they come by month, and each task would need a hash table of nearly every customer. On Sail,
    which shuffles in memory, summing first takes less memory.
    """
    return events if engine_of(events.sparkSession).shuffles_in_memory else events.repartition(ID)


def _count_rows(
    sources: Mapping[str, Source],
    tables: Mapping[str, CheckedTable],
    everyone: DataFrame,
    as_of: date | None,
    cache: Cache,
) -> CountedRows:
    """Returns the totals of `everyone`, and the rules that rows break. Runs the queries."""
    totals = count_totals(
        everyone,
        table_rows=_ROW_COUNTS,
        others={
            # A label that we do not know has a negative code.
            _NEW_LABELS: f"least({', '.join(KNOWN_LABELS)}) < 0",
            **{name: f"{name} IS NULL" for name in _MAY_BE_UNKNOWN},
        },
        is_customer="true",
        # `2 * bill - spend` is the charges plus the refunds, both without their sign.
        cents="coalesce(2D * bill - spend, 0) + coalesce(MonthlyCharges, 0)",
    )
    listing = functools.cache(lambda: list_rejects(tables, everyone))
    return CountedRows(
        sources=sources,
        tables=tables,
        main_table=BILLING.name,
        as_of=as_of,
        everyone=everyone,
        totals=totals,
        findings=listing().findings(cache) if totals.with_listed_rows else [],
        listing=listing,
        should_be_complete="events IS NOT NULL",
        expected_values={name: name for name in (*_MAY_BE_UNKNOWN, *_REQUIRED)},
    )


def _warnings(rows: CountedRows) -> list[str]:
    """Returns the warnings about missing attributes, and about events after the as-of date."""
    warnings = [
        f"{META.name}: {name} is missing for {count:,} customer(s); it is {UNKNOWN}."
        for name in _MAY_BE_UNKNOWN
        if (count := rows.totals.others[name])
    ]
    if rows.totals.late_events:
        warnings.append(
            f"{BILLING.name}: {rows.totals.late_events:,} event(s) after the as-of date,"
            f" {rows.as_of}, are ignored by the features and the retention tables."
        )
    return warnings


def wide_table(customers: DataFrame, categories: Categories, money_type: str) -> DataFrame:
    """Returns the lab's wide table: a row for each customer, with labels in place of indexes.

    `tenure` is the number of the customer's charges. Amounts are exact decimals if `money_type` is
    "decimal", and otherwise 32-bit floats.
    """

    def amount(cents: str) -> str:
        # Dividing exact cents rounds the same on every engine; casting a decimal does not.
        return money(cents) if money_type == "decimal" else f"CAST({cents} / 100D AS FLOAT)"

    columns = {
        **{name: categories.label(name) for name in WIDE_CATEGORIES},
        "tenure": "charges",
        "MonthlyCharges": amount("MonthlyCharges"),
        "TotalCharges": amount("spend"),
    }
    return select(customers, {name: columns.get(name, name) for name in WIDE_COLUMNS})


def _observed_days(meta: Source) -> dict[date, int]:
    """Returns the number of rows for each value of `now`, the day on which a row was exported."""
    in_range = meta.rows.where(f"now BETWEEN {literal(FIRST_DATE)} AND {literal(LAST_DATE)}")
    return {row.now: row.n for row in aggregate(in_range, ["now"], {"n": "count(1)"}).collect()}


def _attributes(categories: Categories) -> list[Attribute]:
    """Returns the wide table's columns that describe a customer, as the ledger's attributes."""
    senior, price, truths = "SeniorCitizen", "MonthlyCharges", ("false", "true")
    known = [
        *(
            Attribute(name, name, "string", label, label, categories.labels(name))
            for name in WIDE_CATEGORIES
            for label in [categories.label(name)]
        ),
        Attribute(senior, senior, "boolean", senior, pick(truths, senior), truths),
        Attribute(price, price, "decimal", money(price)),
    ]
    return sorted(known, key=lambda attribute: WIDE_COLUMNS.index(attribute.name))


def _events(billing: CheckedTable) -> DataFrame:
    """Returns the billing events, each with whether it breaks a rule."""
    columns = {
        "kind_code": "CAST(kind_code AS TINYINT)",
        "value": "value",
        "date": "date",
        "has_bad_event": any_broken(billing.rules),
    }
    return select(billing.rows, columns, keep=[ID])
