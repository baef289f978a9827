"""A business's input after the main pass, whichever kind of tables it came as.

The **main pass** reads each table once, checks its rows, and joins the tables into one row for each
customer id. Two functions run it: `ingest.dataset.own_dataset` for the tables of a churn.toml, and
`lab.dataset.five_table_dataset` for the lab's five. Each does three things:

1. It counts what it has read, as `CountedRows`.
2. It hands those to a validator, which raises if too many rows are bad.
3. It builds the ledger from the rows that remain, and returns a `Dataset`.

A table is read again only to find the default as-of date, to type the columns of a text file, and
to list rejected rows or unknown labels. With the lab's tables, the features and the checks may also
read the billing events again.

*The lab* is Google's Telco churn lab, whose input is five fixed tables. The *ledger* is each
customer's history in a standard form. The *wide table* is the output with one row for each
customer. A row that breaks a rule is *rejected*, unless the rule only warns.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import (
    BrokenRule,
    CheckedTable,
    Listing,
    enforce_reject_rate,
    listed_columns,
)
from churn_etl.checks.totals import LATE_CHARGE_DAYS, Totals
from churn_etl.config.model import SourceConfig
from churn_etl.engine.cache import Cache
from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.ledger.model import Ledger
from churn_etl.limits import MAX_TURNOVER
from churn_etl.schema import ID
from churn_etl.sources.reading import Source
from churn_etl.sql import select

_INCOMPLETE_SHOWN = 100


@dataclass(frozen=True, kw_only=True)
class CountedRows:
    """What the main pass has read and counted, before anyone knows whether the run may go on."""

    # Each table by name: as it was read, and with the rules for its rows.
    sources: Mapping[str, Source]
    tables: Mapping[str, CheckedTable]
    # The name of the table that makes an id a customer. The run stops if that table is empty.
    main_table: str
    # The last day that the input covers. None in a run that makes no ledger.
    as_of: date | None
    # A row for each id in any table. Its boolean column `kept` marks the ids that the results are
    # made from.
    everyone: DataFrame
    totals: Totals
    # Each rule that some rows break, and a function that lists those rows.
    findings: Sequence[BrokenRule]
    listing: Callable[[], Listing]
    # For --debug-nulls. `should_be_complete` is SQL over `everyone` that picks the ids which should
    # have every value. `expected_values` maps each value's name to its column there.
    should_be_complete: str
    expected_values: Mapping[str, str]
    # A fault that stops the run, however many rejected rows are allowed.
    fatal_error: str | None = None

    def rejects(self) -> DataFrame:
        """Returns the rows that break a rule, each with its table and the reason."""
        return self.listing().rows

    def listed_columns(self) -> Sequence[str]:
        """Returns the names of the columns of `rejects`, without building it."""
        return listed_columns([checked.table for checked in self.tables.values()])


@dataclass(frozen=True, kw_only=True)
class Dataset(CountedRows):
    """Validated input, from which every output is built."""

    # Holds the stored frames. Whoever created it releases it.
    cache: Cache
    # The rows of `everyone` that are customers.
    customers: DataFrame
    # None in a run that needs only the lab's wide table and cubes. Outputs read `ledger`.
    optional_ledger: Ledger | None
    # Returns the wide table, given the type for its amounts: "float" or "decimal".
    wide: Callable[[str], DataFrame]
    # By attribute, the number of customers who lack it.
    unknown_counts: Mapping[str, int]
    # Warnings that only this kind of input can give.
    own_warnings: Sequence[str]
    # Another system's MRR, from [reconcile]: `customerID`, `cents` and, if that section names a
    # column for it, the date `month`.
    other_mrr: DataFrame | None = None

    # The rest is for the checks on missing or repeated data.
    # `charges_table` is the name of the table that holds the payments.
    charges_table: str
    # The tables that describe customers, and may describe prospects too.
    attribute_tables: frozenset[str]
    # By table: the column of `everyone` that counts an id's rows, and the user's name for the ids.
    row_counts: Mapping[str, str]
    id_columns: Mapping[str, str] = field(default_factory=dict)
    # The [subscriptions] section of churn.toml, if there is one.
    declared_subscriptions: SourceConfig | None = None
    # A table whose rows say on which day they were exported, and the number of rows for each day.
    observed_table: str = ""
    observed_days: Mapping[date, int] = field(default_factory=dict)

    @property
    def ledger(self) -> Ledger:
        """The ledger. Use it only in a run for which `Options.needs_ledger` is true."""
        assert self.optional_ledger, "None of this run's outputs was declared to need a ledger."
        return self.optional_ledger

    def warnings(self) -> list[str]:
        """Returns everything about the input that the user should know, but that stops no run."""
        totals = self.totals
        warnings = [warning for source in self.sources.values() for warning in source.warnings]
        warnings += [str(finding) for finding in self.findings if finding.rule.only_warns]
        if totals.left_out:
            warnings.append(
                f"{totals.left_out:,} customer(s) with a rejected row are left out. They hold"
                f" {totals.share_left_out:.1%} of the money whose amounts could be read."
            )
        warnings += self.own_warnings
        if totals.dates_give_label_away:
            warnings.append(self.late_charge_warning())
        return warnings

    def late_charge_warning(self) -> str:
        """Returns the message for an input in which many are charged long after they left."""
        totals = self.totals
        return (
            f"{self.charges_table}: {totals.leavers_charged_late:,} of the {totals.leavers:,}"
            f" customers who have left are charged more than {LATE_CHARGE_DAYS} days after their"
            " last termination. Such dates would give the label away to a model."
        )


# Raises unless the run may go on with these rows.
Validator = Callable[[CountedRows], None]


@dataclass(frozen=True)
class Inputs:
    """How to read the tables that a run is given: those of a churn.toml, or the lab's five."""

    # Returns the paths and patterns that are read, which no output may replace.
    places: Callable[[], Sequence[str]]
    # Returns each table by name.
    read: Callable[[], Mapping[str, Source]]
    # Runs the main pass over those tables.
    main_pass: Callable[[Mapping[str, Source], Cache, Validator], Dataset]
    # Returns a context that turns an engine's failure to read them into a message for the user.
    explaining: Callable[[], AbstractContextManager[None]]


def require_usable(rows: CountedRows, max_reject_rate: float) -> None:
    """Raises if too many rows are rejected, no customer is left, or the amounts are too large."""
    totals, name = rows.totals, rows.main_table
    if rows.fatal_error:
        raise ChurnError(rows.fatal_error)
    if not totals.table_rows[name]:
        raise ChurnError(
            f"{name} is empty: {shown(rows.sources[name].path)} has no rows.\n"
            "Check the export that wrote it."
        )
    enforce_reject_rate(rows.findings, totals.table_rows, max_reject_rate)
    if not totals.customers and totals.left_out:
        rejecting = next(broken for broken in rows.findings if not broken.rule.only_warns)
        raise TooManyRejects(f"No customer is left. {rejecting}")
    if not totals.customers:
        raise ChurnError(
            f"{name}: nobody has paid for a day on or before the as-of date, {rows.as_of}.\n"
            "Check the amounts, the dates and --as-of."
        )
    if totals.turnover >= MAX_TURNOVER:
        raise ChurnError(
            f"{name}: the amounts add up to {totals.turnover:,.0f}, beyond the limit of"
            f" {MAX_TURNOVER:,}.\nUse a larger unit of money."
        )


def incomplete_customers(rows: CountedRows) -> list[str]:
    """Returns a line of JSON for each of the first 100 ids that lack a value. Runs a query.

    The lines are for --debug-nulls: `{"customerID": "7", "missing": ["gender"], "kept": true}`.
    """
    expected = rows.expected_values
    is_null = {column: f"{column} IS NULL" for column in expected.values()}
    lacks_any = " OR ".join(is_null.values()) or "false"
    lacking = rows.everyone.where(f"{rows.should_be_complete} AND ({lacks_any})")
    first = select(lacking, is_null, keep=[ID, "kept"]).orderBy(ID).limit(_INCOMPLETE_SHOWN)
    return [
        json.dumps(
            {
                ID: row[ID],
                "missing": [name for name, column in expected.items() if row[column]],
                "kept": row["kept"],
            }
        )
        for row in first.collect()
    ]
