"""The meta and feature tables become one row for each customer, in one aggregate."""

from collections.abc import Mapping
from functools import reduce

from pyspark.sql import DataFrame

from churn_etl.quality.rejects import CheckedTable
from churn_etl.quality.rules import any_broken
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, month_number, select, where
from churn_etl.telco.schema import FEATURES_BY_TABLE, META

TABLES = (META.name, *FEATURES_BY_TABLE)
FEATURES = tuple(feature for group in FEATURES_BY_TABLE.values() for feature in group)

# Each of these can differ between two rows of one customer; `conflicts` has a bit for each.
_KEYS = ("meta", *FEATURES)
_SENIOR_AGE = 65


def row_count(table: str) -> str:
    return f"{table}_rows"


def has_conflict(key: str) -> str:
    """`key` is a feature, or "meta"."""
    return f"(conflicts & {1 << _KEYS.index(key)}) != 0"


def is_senior(birth: str, today: str) -> str:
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
    "now": "now",
}


def _fingerprint() -> str:
    # A hash skips nulls, so each value's place is marked.
    marked = (f"{value} IS NULL, {value}" for value in _META_VALUES.values())
    return f"xxhash64({', '.join(marked)})"


def _facts(checked: CheckedTable) -> dict[str, str]:
    """`code` is what the row says of the key at `position` in `_KEYS`."""
    if checked.table is META:
        own = {"position": "0", "code": _fingerprint(), **_META_VALUES}
    else:
        first = _KEYS.index(FEATURES_BY_TABLE[checked.table.name][0])
        own = {"position": f"feature_code + {first}", "code": "value_code"}
        own |= dict.fromkeys(_META_VALUES, "NULL")
    return {
        **own,
        "source": str(TABLES.index(checked.table.name)),
        "has_bad_attribute": any_broken(checked.rules),
        "has_warning": any_broken(checked.rules, warnings=True),
    }


def attributes(tables: Mapping[str, CheckedTable]) -> DataFrame:
    """Labels stay as their codes, and are null where absent."""
    facts = [select(tables[name].rows, _facts(tables[name]), keep=[ID]) for name in TABLES]
    # A task sees few rows of any customer, so totals before the shuffle would only widen it.
    rows = reduce(DataFrame.union, facts).repartition(ID)
    codes = {key: where(f"position = {at}", "code") for at, key in enumerate(_KEYS)}
    values = (*_META_VALUES, *FEATURES, "has_bad_attribute", "has_warning")
    conflicts = (f"IF(min({key}) < max({key}), {1 << at}, 0)" for at, key in enumerate(_KEYS))
    measures = {
        **{name: f"max({name})" for name in values if name != "now"},
        "SeniorCitizen": is_senior("max(dateOfBirth)", "max(now)"),
        "conflicts": " + ".join(conflicts),
        **{row_count(name): f"sum(IF(source = {at}, 1, 0))" for at, name in enumerate(TABLES)},
    }
    return aggregate(extend(rows, codes), [ID], measures)
