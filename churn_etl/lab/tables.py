"""Finds and reads the lab's five tables, codes their labels as numbers, and gives their row rules.

"The lab" is Google's Telco example for Dataproc. `billing_events` has charges, account creations
and terminations. `customer_meta` has snapshots of each customer, dated by `now`. The three
**feature tables** have a row for each customer and feature, such as Contract, with its `value`.

A run rejects unreadable rows, a negative `MonthlyCharges`, and meta or feature rows that conflict.
An unknown `feature`, or a customer without billing events, gets a warning.
"""

import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from churn_etl.checks import rules
from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import Rule
from churn_etl.config.spelling import Spelling
from churn_etl.engine.paths import parent, resolve, shown
from churn_etl.engine.session import Session
from churn_etl.engine.storage import Storage
from churn_etl.lab import labels
from churn_etl.lab.schema import BILLING, FEATURES_BY_TABLE, INPUT_TABLES, KNOWN_LABELS, META
from churn_etl.ledger.billing_events import is_event
from churn_etl.limits import FIRST_BIRTH_DATE
from churn_etl.schema import CHARGE, EVENT_KINDS, Table
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.reading import MissingTable, Source, find_table, read_table
from churn_etl.sources.request import Request
from churn_etl.sources.types.currencies import require_one
from churn_etl.sources.types.labels import position_in


def is_feature(table: Table, feature: str) -> str:
    """Returns SQL for whether a row of this feature table is about that feature."""
    return f"feature_code = {FEATURES_BY_TABLE[table.name].index(feature)}"


def find_inputs(storage: Storage, prefix: str, kind: str) -> dict[str, str]:
    """Returns the path of each table under the prefix, or raises if one is missing.

    `kind` is the files' format, such as "parquet". If none of the five is there in any format, the
    error suggests `churn-etl init`.
    """
    paths, missing = {}, []
    for table in INPUT_TABLES:
        try:
            paths[table.name] = find_table(storage, prefix, table, kind)
        except MissingTable as error:
            missing.append(error)
    if not paths and not any(error.is_in_another_kind for error in missing):
        folder = shlex.quote(shown(parent(resolve(storage, prefix, BILLING.name))))
        raise MissingTable(
            f"{missing[0]}\nNone of the five Telco tables is there. If these are your own tables,"
            f" describe them: churn-etl init {folder}"
        )
    if missing:
        raise missing[0]
    return paths


def read_inputs(
    session: Session, paths: Mapping[str, str], kind: str, spelling: Spelling
) -> dict[str, Source]:
    """Returns each table by name. Raises if the amounts are in mixed currencies.

    `paths` is the result of `find_inputs`, `kind` is the files' format, and `spelling` says how
    they write dates and numbers. It also fits the session's settings to the files' place and size.
    """

    def read(table: Table) -> Source:
        finder = ColumnFinder(table, watched="currency" if table is BILLING else None)
        instants = ["now"] if table is META else []
        return read_table(Request(session, finder, spelling), paths[table.name], kind, instants)

    session.list_on_driver_if_local(paths.values())
    with ThreadPoolExecutor(len(INPUT_TABLES)) as pool:
        sources = {source.table.name: source for source in pool.map(read, INPUT_TABLES)}
    session.size_shuffles(sum(source.size for source in sources.values()))
    require_one([m for each in sources.values() for m in each.currencies], None, has_config=False)
    return sources


def with_codes(source: Source) -> CheckedTable:
    """Returns the table with its rules, and with `<column>_code` for each column of labels.

    `kind_code` is an index into `EVENT_KINDS`, and `feature_code` into the table's own features.
    Both are null for unknown text. `labels.py` gives the codes of `gender`, `Partner`, `Dependents`
    and a feature's `value`.
    """
    if source.table is BILLING:
        codes, own_rules = {"kind": position_in("kind", EVENT_KINDS)}, _event_rules()
    elif source.table is META:
        codes = {
            "gender": labels.label_code("gender", "gender"),
            "Partner": labels.yes_no("Partner", may_be_unknown=True),
            "Dependents": labels.yes_no("Dependents", may_be_unknown=True),
        }
        own_rules = _meta_rules()
    else:
        features = FEATURES_BY_TABLE[source.table.name]
        codes = {"feature": position_in("feature", features)}
        own_rules = _feature_rules(source.table)
    rows = source.rows.selectExpr("*", *(f"{sql} AS {name}_code" for name, sql in codes.items()))
    if "feature" in codes:
        rows = rows.selectExpr("*", f"{_value_code(source.table)} AS value_code")
    return CheckedTable(source.table, rows, [*rules.key_rules(), *own_rules])


def _value_code(table: Table) -> str:
    """Returns SQL for the code of a `value`, as a label or as a yes or no, by its feature."""
    cases = "".join(
        f" WHEN {is_feature(table, feature)} THEN {labels.label_code('value', feature)}"
        for feature in FEATURES_BY_TABLE[table.name]
        if feature in KNOWN_LABELS
    )
    return f"CASE{cases} WHEN feature_code IS NOT NULL THEN {labels.yes_no('value')} END"


def known_kind() -> Rule:
    """Returns the rule that a billing event is a charge, a creation or a termination."""
    remedy = f"Use {', '.join(EVENT_KINDS)}, or leave the rows out."
    return Rule("kind", "kind is missing or unknown", "kind_code IS NULL", remedy)


def known_feature(table: Table) -> Rule:
    """Returns the rule that warns of a feature which this table should not have."""
    return Rule(
        "feature",
        "feature is missing or unknown",
        "feature_code IS NULL",
        f"This table's features are {', '.join(FEATURES_BY_TABLE[table.name])}.",
        only_warns=True,
    )


def _event_rules() -> list[Rule]:
    """Returns the rules for `billing_events`. Only a charge needs an amount."""
    return [
        known_kind(),
        rules.has_date("date"),
        rules.date_in_range("date"),
        rules.has_number("value").only_where(is_event(CHARGE)),
        rules.amount_in_range("value").only_where(is_event(CHARGE)),
    ]


def _meta_rules() -> list[Rule]:
    """Returns the rules for `customer_meta`."""
    return [
        rules.has_date("dateOfBirth"),
        rules.date_in_range("dateOfBirth", FIRST_BIRTH_DATE),
        rules.has_date("now"),
        rules.date_in_range("now"),
        rules.has_number("MonthlyCharges"),
        rules.not_negative("MonthlyCharges"),
        rules.amount_in_range("MonthlyCharges"),
        rules.not_too_long("gender"),
        rules.is_yes_or_no("Partner", "Partner_code"),
        rules.is_yes_or_no("Dependents", "Dependents_code"),
    ]


def _feature_rules(table: Table) -> list[Rule]:
    """Returns the rules for a feature table. A negative `value_code` is an unknown label."""
    features = FEATURES_BY_TABLE[table.name]
    is_yes_no = " OR ".join(is_feature(table, f) for f in features if f not in KNOWN_LABELS)
    return [
        known_feature(table),
        rules.not_too_long("value").only_where("value_code < 0"),
        rules.is_yes_or_no("value", "value_code").only_where(is_yes_no),
    ]
