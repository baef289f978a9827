"""Merges `customer_meta` and the three feature tables into one row for each customer.

It takes one aggregate and no sort. Every input row first becomes a **fact**: a number, `code`,
about one **key**. The key of a feature table's row is its feature, such as Contract, and the code
is its value. The key of a `customer_meta` row is "meta". Such a row is a **snapshot** of the
customer, dated by `now`, and only the latest counts.

The rows come from `tables.with_codes`, which gives each column of labels a number, `<column>_code`.
A row is **bad** if it breaks a rule that rejects it.
"""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import any_broken
from churn_etl.lab.schema import FEATURES_BY_TABLE, META
from churn_etl.limits import FIRST_DATE, LAST_DATE
from churn_etl.schema import ID
from churn_etl.sources.parts import MALFORMED
from churn_etl.sources.types.conform import instant
from churn_etl.sql import aggregate, extend, literal, month_number, select, union_all, where

TABLES = (META.name, *FEATURES_BY_TABLE)
FEATURES = tuple(feature for group in FEATURES_BY_TABLE.values() for feature in group)

# Each of these can differ between two rows of one customer; `conflicts` has a bit for each.
_KEYS = ("meta", *FEATURES)
_SENIOR_AGE = 65


def row_count(table: str) -> str:
    """Returns the name of the column that counts a customer's rows in this table."""
    return f"{table}_rows"


def has_conflict(key: str) -> str:
    """Returns SQL for whether a customer's rows disagree about a key: a feature, or "meta"."""
    return f"(conflicts & {1 << _KEYS.index(key)}) != 0"


def is_senior(birth: str, today: str) -> str:
    """Returns SQL for whether someone born on `birth` is 65 or older on the day `today`."""
    months = f"{month_number(today)} - {month_number(birth)} - {_SENIOR_AGE * 12}"
    # The birthday of 29 February falls on the 28th.
    birthday = f"least(dayofmonth({birth}), dayofmonth(last_day({today})))"
    return f"({months} > 0 OR ({months} = 0 AND dayofmonth({today}) >= {birthday}))"


_META_VALUES = {
    "gender": "gender_code",
    "Partner": "Partner_code",
    "Dependents": "Dependents_code",
    "MonthlyCharges": "MonthlyCharges",
    "dateOfBirth": "dateOfBirth",
}
# A snapshot's code is a long with its time, in seconds, above this many low bits. Those hold a flag
# for a bad row and a hash of the values, and `_SPARE` is their mask.
_SPARE_BITS = 30
_SPARE = (1 << _SPARE_BITS) - 1


def is_dated() -> str:
    """Returns SQL for whether a snapshot has the id and the date that are needed to order it."""
    in_range = f"now BETWEEN {literal(FIRST_DATE)} AND {literal(LAST_DATE)}"
    return f"coalesce({ID} IS NOT NULL AND {in_range} AND NOT {MALFORMED}, false)"


def _meta_facts(checked: CheckedTable) -> dict[str, str]:
    """Returns SQL for the fact of a `customer_meta` row.

    From its high bits to its low ones, `code` holds the snapshot's time, whether the row is bad,
    and a hash of its values. So a customer's largest code is their latest snapshot.

    A row without an id or a usable `now` cannot be ordered. It gets no code, and sets
    `has_bad_attribute` whatever the customer's other snapshots say.
    """
    # xxhash64 skips nulls, so (null, 1) and (1, null) would hash alike without a flag for each
    # value.
    marked = (f"{value} IS NULL, {value}" for value in _META_VALUES.values())
    fingerprint = f"(xxhash64({', '.join(marked)}) & {_SPARE >> 1})"
    is_bad = f"IF({any_broken(checked.rules)}, {1 << _SPARE_BITS - 1}, 0)"
    snapshot = f"shiftleft({instant('now')}, {_SPARE_BITS}) | {is_bad} | {fingerprint}"
    return {
        "position": "0",
        "code": where(is_dated(), snapshot),
        **_META_VALUES,
        "now": "now",
        "has_bad_attribute": where(f"NOT {is_dated()}", "true"),
    }


def _feature_facts(checked: CheckedTable) -> dict[str, str]:
    """Returns SQL for the fact of a feature table's row, in the same columns as `_meta_facts`.

    `feature_code` is the feature's index among its table's, so adding the index of that table's
    first feature gives its `position` in `_KEYS`. The columns that only a snapshot has are null.
    """
    first = _KEYS.index(FEATURES_BY_TABLE[checked.table.name][0])
    return {
        "position": f"feature_code + {first}",
        "code": "value_code",
        **dict.fromkeys((*_META_VALUES, "now"), "NULL"),
        "has_bad_attribute": where(any_broken(checked.rules), "true"),
    }


def _facts(checked: CheckedTable) -> DataFrame:
    """Returns a table's rows as facts, with `code` and the `position` of their key in `_KEYS`.

    `source` is the table's index in `TABLES`. `has_warning` is true for a row that breaks a rule
    that only warns, and otherwise null.
    """
    columns = {
        **(_meta_facts if checked.table is META else _feature_facts)(checked),
        "source": str(TABLES.index(checked.table.name)),
        "has_warning": where(any_broken(checked.rules, warnings=True), "true"),
    }
    return select(checked.rows, columns, keep=[ID])


def attributes(tables: Mapping[str, CheckedTable]) -> DataFrame:
    """Returns a row for each customer, with their attributes as codes, or null where one is absent.

    The values of `customer_meta` come from the latest snapshot, whose time in seconds is
    `latest_instant`. The row also has:

    - `has_bad_attribute`: a feature row or the latest snapshot is bad, or a snapshot is undated.
    - `has_warning`: some row breaks a rule that only warns.
    - `conflicts`: a bit for each key on which their rows disagree. `has_conflict` tests it.
    - The number of their rows in each table, under the name that `row_count` gives.
    """
    # Shuffle the facts as they are. A task sees few rows of any one customer, so aggregating before
    # the shuffle would only make the rows wider.
    rows = union_all(_facts(tables[name]) for name in TABLES).repartition(ID)
    codes = {key: where(f"position = {at}", "code") for at, key in enumerate(_KEYS)}
    latest = {name: f"max_by({name}, meta)" for name in _META_VALUES}
    # Flipping the low bits makes `max` find the least hash among the latest snapshots. If that is
    # not also the greatest, they disagree.
    differ = [f"max(meta) != (max(meta ^ {_SPARE}) ^ {_SPARE})"]
    differ += [f"min({name}) < max({name})" for name in FEATURES]
    is_latest_bad = f"(max(meta) & {1 << _SPARE_BITS - 1}) != 0"
    measures = {
        **latest,
        **{name: f"max({name})" for name in FEATURES},
        "has_bad_attribute": f"coalesce(bool_or(has_bad_attribute), {is_latest_bad}, false)",
        "has_warning": "coalesce(bool_or(has_warning), false)",
        "latest_instant": f"shiftright(max(meta), {_SPARE_BITS})",
        "SeniorCitizen": is_senior(latest["dateOfBirth"], "max(now)"),
        "conflicts": " + ".join(f"IF({sql}, {1 << at}, 0)" for at, sql in enumerate(differ)),
        **{row_count(name): f"sum(IF(source = {at}, 1, 0))" for at, name in enumerate(TABLES)},
    }
    return aggregate(extend(rows, codes), [ID], measures)
