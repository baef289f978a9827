"""Holds each category of the wide table, such as Contract, as an index into a list of its labels.

Spark groups numbers faster than text, so the labels are put back only in the outputs. The input's
**codes** are nearly those indexes already, but an absent value is null, and a label that we do not
know is a negative hash. The **wide table** is the output with one row for each customer.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import any_broken
from churn_etl.errors import ChurnError
from churn_etl.lab.schema import (
    FEATURES_BY_TABLE,
    INTERNET_ADD_ONS,
    KNOWN_LABELS,
    META,
    NO_INTERNET,
    NO_PHONE,
    WIDE_CATEGORIES,
)
from churn_etl.lab.tables import is_feature
from churn_etl.limits import MAX_LABELS
from churn_etl.schema import NO, UNKNOWN, YES
from churn_etl.sources.types.labels import commonest, trimmed
from churn_etl.sql import aggregate, array, pick, select

# The columns that have a third label, after No and Yes.
_THIRD_LABELS = {
    "Partner": UNKNOWN,
    "Dependents": UNKNOWN,
    "MultipleLines": NO_PHONE,
    **dict.fromkeys(INTERNET_ADD_ONS, NO_INTERNET),
}
# The service without which each add-on gets its third label.
_NEEDS = {"MultipleLines": "PhoneService", **dict.fromkeys(INTERNET_ADD_ONS, "InternetService")}


@dataclass(frozen=True)
class Categories:
    """The labels of every category in one run's input."""

    # For each category, maps the negative code of a label that is not in `KNOWN_LABELS` to that
    # label. Two spellings of one label have two codes, and both map to the commoner spelling.
    new_labels: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def labels(self, name: str) -> tuple[str, ...]:
        """Returns a category's labels, in the order of their indexes."""
        if name in KNOWN_LABELS:
            return (*KNOWN_LABELS[name], *dict.fromkeys(self.new_labels.get(name, {}).values()))
        return (NO, YES, _THIRD_LABELS[name]) if name in _THIRD_LABELS else (NO, YES)

    def label(self, name: str) -> str:
        """Returns SQL for the label whose index is in the column `name`."""
        return pick(self.labels(name), name)

    def _position(self, name: str) -> str:
        """Returns SQL that turns the code in the column `name` into an index among its labels.

        Index 2 is a column's third label: "Unknown" for a missing answer, or "No internet service"
        and the like for an add-on whose service the customer lacks. Any other missing value gets
        index 0.
        """
        if name in _NEEDS:
            return f"IF(coalesce({_NEEDS[name]}, 0) = 0, 2, coalesce({name}, 0))"
        position = f"coalesce({name}, {2 if name in _THIRD_LABELS else 0})"
        if new := self.new_labels.get(name):
            places = {label: place for place, label in enumerate(self.labels(name))}
            among_new = f"greatest(array_position({array(new)}, {name}) - 1, 0)"
            place = pick((places[label] for label in new.values()), among_new)
            return f"IF({name} < 0, {place}, {position})"
        return position

    def apply(self, customers: DataFrame) -> DataFrame:
        """Returns the customers with an index, never null, in place of each category's code."""
        others = [name for name in customers.columns if name not in WIDE_CATEGORIES]
        positions = {name: f"CAST({self._position(name)} AS INT)" for name in WIDE_CATEGORIES}
        return select(customers, positions, keep=others)


def find_categories(tables: Mapping[str, CheckedTable]) -> Categories:
    """Returns the categories, with the labels that we did not know.

    It reads the tables again, so it is called only if the main pass met such a label.
    """
    return Categories({name: _new_labels(tables, name) for name in KNOWN_LABELS})


def _new_labels(tables: Mapping[str, CheckedTable], name: str) -> dict[int, str]:
    """Returns a category's unknown labels by code, in their commonest spelling. Runs a query.

    It reads the table that holds the category, and skips rejected rows. It raises if the category
    has more than `MAX_LABELS` values.
    """
    owner = next((table for table, names in FEATURES_BY_TABLE.items() if name in names), META.name)
    checked = tables[owner]
    column, applies = (
        (name, "true") if owner == META.name else ("value", is_feature(checked.table, name))
    )
    rows = checked.rows.where(
        f"{applies} AND {column}_code < 0 AND NOT {any_broken(checked.rules)}"
    )
    spellings = select(rows, {"label": trimmed(column), "code": f"{column}_code"})
    distinct = aggregate(spellings, ["label", "code"], {"cells": "count(1)"})
    found = sorted(distinct.limit(MAX_LABELS + 1).collect())
    if len(found) + len(KNOWN_LABELS[name]) > MAX_LABELS:
        samples = ", ".join(repr(label[:40]) for label, _, _ in found[:3])
        raise ChurnError(
            f"{owner}: {name} has more than the limit of {MAX_LABELS:,} distinct values, such as"
            f" {samples}.\nCheck that it holds a category, not an id or free text."
        )
    chosen = commonest({label: cells for label, _, cells in found})
    return {code: chosen[label] for label, code, _ in found}
