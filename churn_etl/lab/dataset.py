"""The main pass over the five tables: they become checked customers, and a ledger if wanted."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable, Listing, listed_columns
from churn_etl.checks.rules import any_broken
from churn_etl.checks.totals import Totals, count_totals
from churn_etl.config.spelling import Spelling
from churn_etl.dataset import Dataset, Inputs
from churn_etl.engine.cache import Cache
from churn_etl.engine.session import Session
from churn_etl.lab.attributes import TABLES, attributes, row_count
from churn_etl.lab.categories import Categories, find_categories
from churn_etl.lab.federation import federate, list_rejects
from churn_etl.lab.schema import (
    BILLING,
    INPUT_TABLES,
    KNOWN_LABELS,
    META,
    WIDE_CATEGORIES,
    WIDE_COLUMNS,
)
from churn_etl.lab.tables import find_inputs, read_inputs, with_codes
from churn_etl.lab.wide import wide_table
from churn_etl.ledger import bills, lifetimes
from churn_etl.ledger.model import Attribute, Bills, Ledger
from churn_etl.limits import FIRST_DATE, LAST_DATE
from churn_etl.schema import CHARGE, ID, UNKNOWN
from churn_etl.sources.damage import naming_damaged_file
from churn_etl.sources.reading import Source
from churn_etl.sql import aggregate, extend, literal, money, pick, select

_MAY_BE_UNKNOWN = ("gender", "Partner", "Dependents")
_REQUIRED = ("dateOfBirth", "MonthlyCharges", "Contract", "PaymentMethod")


class FiveTables(Inputs):
    def __init__(
        self, session: Session, prefix: str, kind: str, spelling: Spelling, *, ledger: bool
    ) -> None:
        self._session, self._kind, self._spelling, self._ledger = session, kind, spelling, ledger
        self._paths = find_inputs(session.storage, prefix, kind)

    def places(self) -> Sequence[str]:
        return [*self._paths.values()]

    def read(self) -> Mapping[str, Source]:
        session = self._session
        return read_inputs(session, session.storage, self._paths, self._kind, self._spelling)

    def dataset(self, sources: Mapping[str, Source], cache: Cache, as_of: date | None) -> Dataset:
        return TelcoDataset(sources, cache, as_of, ledger=self._ledger)

    def explaining(self) -> AbstractContextManager[None]:
        session = self._session
        return naming_damaged_file(session.spark, session.storage, self.places(), self._kind)


class TelcoDataset(Dataset):
    """Without a ledger, the pass is cheaper."""

    main_table = charges_table = BILLING.name
    observed_table = META.name
    attribute_tables = frozenset(TABLES)
    categories = Categories()

    def __init__(
        self, sources: Mapping[str, Source], cache: Cache, as_of: date | None, *, ledger: bool
    ) -> None:
        super().__init__(sources, cache)
        self.row_counts = {BILLING.name: "events", **{name: row_count(name) for name in TABLES}}
        if ledger and not as_of:
            self.observed_days = _observed_days(sources[META.name])
        # With no day observed, the checks reject every customer.
        self.as_of = (as_of or max(self.observed_days, default=LAST_DATE)) if ledger else None
        self._tables = {name: with_codes(source) for name, source in sources.items()}
        self._events = _events(self._tables[BILLING.name])
        # The ledger reads the charges again, and only text is slower to read than a cache.
        if ledger and (sources[BILLING.name].is_text or cache.lends_frames):
            self._events = cache.persist(self._events)
        totals = lifetimes.event_totals(self._events, self.as_of)
        if ledger:
            self._years = cache.persist(bills.by_year(totals))
            lives = lifetimes.with_changes(lifetimes.lifetimes(self._years), self._years)
        else:
            lives = lifetimes.lifetimes(lifetimes.by_change_day(totals))
        self.everyone = cache.checkpoint(federate(lives, attributes(self._tables)))

    def _count(self) -> Totals:
        return count_totals(
            self.everyone,
            table_rows=self.row_counts,
            others={
                "new labels": f"least({', '.join(KNOWN_LABELS)}) < 0",
                **{name: f"{name} IS NULL" for name in _MAY_BE_UNKNOWN},
            },
            is_customer="true",
            cents="coalesce(2D * bill - spend, 0) + coalesce(MonthlyCharges, 0)",
        )

    def _list_rejects(self) -> Listing:
        return list_rejects(self._tables, self.everyone)

    def _build_ledger(self) -> None:
        if self.totals.others["new labels"]:
            self.categories = find_categories(self._tables)
        self.customers = self.categories.apply(self.everyone.where("kept"))
        if self.as_of:
            self.ledger = Ledger(
                self.as_of,
                extend(self.customers, {"first_seen": "first_event"}),
                _attributes(self.categories),
                bills=self._bills(),
                birth_column="dateOfBirth",
                price_column="MonthlyCharges",
                survival_by="Contract",
                first_start=self.totals.first_start,
            )

    def _bills(self) -> Bills:
        # Checking each row again would double the cost of reading it.
        sound = self._events.where("NOT has_bad_event") if self.findings else self._events
        charges = sound.where(lifetimes.is_event(CHARGE))
        return Bills(
            select(charges, {"cents": "value"}, keep=[ID, "date"]),
            self._years,
            self.cache.persist(bills.bill_changes(self._years)),
        )

    def _required(self) -> tuple[str, Mapping[str, str]]:
        return "events IS NOT NULL", {name: name for name in (*_MAY_BE_UNKNOWN, *_REQUIRED)}

    def _own_warnings(self) -> list[str]:
        warnings = [
            f"{META.name}: {name} is missing for {count:,} customer(s); it is {UNKNOWN}."
            for name, count in self.unknown_values().items()
            if count
        ]
        if self.totals.late_events:
            warnings.append(
                f"{BILLING.name}: {self.totals.late_events:,} event(s) after the as-of date,"
                f" {self.as_of}, are ignored by the features and the retention tables."
            )
        return warnings

    def unknown_values(self) -> dict[str, int]:
        return {name: self.totals.others[name] for name in _MAY_BE_UNKNOWN}

    def listed_columns(self) -> Sequence[str]:
        return listed_columns(INPUT_TABLES)

    def wide(self, money_type: str) -> DataFrame:
        return wide_table(self.customers, self.categories, money_type)


def _observed_days(meta: Source) -> dict[date, int]:
    in_range = meta.rows.where(f"now BETWEEN {literal(FIRST_DATE)} AND {literal(LAST_DATE)}")
    return {row.now: row.n for row in aggregate(in_range, ["now"], {"n": "count(1)"}).collect()}


def _attributes(categories: Categories) -> list[Attribute]:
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
    columns = {
        "kind_code": "CAST(kind_code AS TINYINT)",
        "value": "value",
        "date": "date",
        "has_bad_event": any_broken(billing.rules),
    }
    return select(billing.rows, columns, keep=[ID])
