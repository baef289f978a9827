"""Joins the lab's billing totals to its attributes, and decides which customers are kept.

A customer is **kept** if they have a billing event, a row in `customer_meta`, a contract and a
payment method, and no bad or conflicting row. The rules here are about a whole customer, so they
are SQL over the joined row. `events` counts the customer's billing events, and is null without any.

"The lab" is Google's Telco example for Dataproc. A **feature**, such as Contract, is an attribute
that has its own row in one of three feature tables. A row of `customer_meta` is a **snapshot** of
the customer, dated by `now`, and only the latest counts. `conflicts` is not 0 if the latest
snapshots disagree, or if a feature has two values.
"""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable, Listing
from churn_etl.checks.rules import Rule, any_broken, not_too_many_charges
from churn_etl.lab.attributes import has_conflict, is_dated, row_count
from churn_etl.lab.schema import ACCOUNT, BILLING, FEATURES_BY_TABLE, META
from churn_etl.lab.tables import is_feature
from churn_etl.schema import ID, Table
from churn_etl.sources.types.conform import instant
from churn_etl.sql import extend, select

_REQUIRED_FEATURES = ("Contract", "PaymentMethod")
_HAS_META = Rule(
    ID,
    f"the customer has no row in {META.name}",
    f"coalesce({row_count(META.name)}, 0) = 0",
    f"Add the customer to {META.name}.",
)
_META_AGREES = Rule(
    ID,
    "the customer has conflicting rows",
    has_conflict("meta"),
    "Keep one row for each customerID and date in the column now.",
)
_IS_BILLED = Rule(
    ID,
    "the customer has no billing event",
    "events IS NULL",
    f"They are in no result until {BILLING.name} has them.",
    only_warns=True,
)


def _has_feature(feature: str) -> Rule:
    """Returns the rule that a customer has a value for this feature."""
    return Rule(
        ID,
        f"the customer has no {feature} in {ACCOUNT.name}",
        f"{feature} IS NULL",
        f"Add their {feature}.",
    )


def _feature_agrees(table: Table, feature: str) -> Rule:
    """Returns the rule that a customer has only one value for this feature."""
    return Rule(
        "value",
        f"the customer has conflicting values of {feature}",
        f"{is_feature(table, feature)} AND {has_conflict(feature)}",
        "Keep the current one.",
    )


def _billed_customer_rules() -> list[Rule]:
    """Returns the rules that a customer with billing events must meet, or be rejected.

    They need a row in `customer_meta`, a Contract and a PaymentMethod. Their number of charges must
    be at most `limits.MAX_CHARGES_PER_CUSTOMER`.
    """
    return [_HAS_META, *map(_has_feature, _REQUIRED_FEATURES), not_too_many_charges()]


def join_tables(lifetimes: DataFrame, attributes: DataFrame) -> DataFrame:
    """Returns a row for each id in any table. `kept` marks those that the results are made from.

    `lifetimes` has each customer's billing totals, and `attributes` their merged rows of the other
    four tables. An id is `rejected` if it has a bad or a conflicting row, or if it is billed and
    breaks one of `_billed_customer_rules`. An id that only lacks billing events is neither kept nor
    rejected.
    """
    joined = lifetimes.join(attributes.hint("shuffle_hash"), ID, "full_outer")
    has_bad_row = "coalesce(has_bad_event, false) OR coalesce(has_bad_attribute, false)"
    incomplete = f"events IS NOT NULL AND {any_broken(_billed_customer_rules())}"
    rejected = f"({has_bad_row} OR coalesce(conflicts, 0) != 0 OR ({incomplete}))"
    columns = {"has_bad_row": has_bad_row, "rejected": rejected}
    return extend(joined, {**columns, "kept": f"events IS NOT NULL AND NOT {rejected}"})


def list_rejects(tables: Mapping[str, CheckedTable], everyone: DataFrame) -> Listing:
    """Returns the rows that break a rule, of their own or about their customer.

    `everyone` is the result of `join_tables`. This reads the inputs again, which clean data never
    needs.
    """
    needed = (
        "events",
        "charges",
        "conflicts",
        "has_bad_row",
        "latest_instant",
        row_count(META.name),
    )
    flagged = select(
        everyone.where("NOT kept OR has_warning"),
        {"flagged": "true"},
        keep=[ID, *needed, *_REQUIRED_FEATURES],
    )
    listed = []
    for checked in tables.values():
        table, own = checked.table, checked.rules
        if table is BILLING:
            # If a bad row already explains why a customer is left out, their events are not listed.
            rules = [r.only_where("flagged AND NOT has_bad_row") for r in _billed_customer_rules()]
        elif table is META:
            # An older snapshot is not used, so its faults are not listed.
            counts = f"NOT {is_dated()} OR {instant('now')} = latest_instant"
            own = [rule.only_where(counts) for rule in (*own, _META_AGREES)]
            rules = [_IS_BILLED.only_where("flagged")]
        else:
            rules = [_feature_agrees(table, feature) for feature in FEATURES_BY_TABLE[table.name]]
            rules.append(_IS_BILLED.only_where("flagged"))
        rows = checked.rows.join(flagged.hint("shuffle_hash"), ID, "left")
        listed.append(CheckedTable(table, rows, [*own, *rules]))
    return Listing(listed)
