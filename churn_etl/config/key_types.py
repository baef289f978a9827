"""The types of value that only churn.toml's keys have: columns, paths, currencies and so on."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from churn_etl.config.values import (
    InvalidValue,
    ValueType,
    in_lower_case,
    list_of,
    one_of,
    table_of,
    whole_number,
)

MAX_DAYS = 3660
FORWARD_SLASHES = 'Write a Windows path with forward slashes, as in path = "C:/exports/plans.csv"'


def _refuse_variables(text: str) -> None:
    """Refuses `${NAME}`. Only `options` and `database` expand it."""
    if "${" in text:
        remedy = "Only options and database are read from the environment. Write the value out."
        raise InvalidValue("holds ${...}", remedy)


def _check_path(path: str) -> None:
    """Refuses a path that holds `${NAME}`, a backslash or a control character."""
    _refuse_variables(path)
    # In double quotes, TOML has already turned the \n of "data\new.csv" into a line break.
    if re.search(r"[\\\x00-\x1f]", path):
        raise InvalidValue("holds a backslash", FORWARD_SLASHES)


def _refuse_blank(text: str) -> None:
    if not text.strip():
        raise InvalidValue("is empty")


def _check_positive(number: Decimal) -> None:
    if not number.is_finite() or number <= 0:
        raise InvalidValue("is not a number above 0")


def _currency_code(text: str) -> str:
    """Returns the code in capitals."""
    if not re.fullmatch(r"[A-Za-z]{3,5}", text.strip()):
        raise InvalidValue("is not a currency's code", "Use a code such as USD or EUR.")
    return text.strip().upper()


def _rates(table: dict[str, Any]) -> dict[str, Fraction]:
    """Returns the exact exchange rates of `{ eur = 1.08 }`, by currency code in capitals."""
    rates = {}
    for key, rate in table_of(_POSITIVE_NUMBER).read(table).items():
        try:
            code = _currency_code(key)
        except InvalidValue as error:
            raise replace(error, inner_key=key) from None
        if code in rates:
            raise InvalidValue(f"is a second rate for {code}", "Keep one.", inner_key=key)
        rates[code] = Fraction(rate)
    return rates


def _reader_options(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Returns the options for Spark's reader as text, which is how Spark takes them.

    TOML reads `ssl.on = true` as nested tables. This joins the names again, to "ssl.on".
    """
    options: dict[str, str] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            options |= _reader_options(value, f"{prefix}{name}.")
        elif isinstance(value, str | int | Decimal):
            options[prefix + name] = value if isinstance(value, str) else str(value).lower()
        else:
            remedy = "Write it as text in quotes, a number, true or false."
            raise InvalidValue("cannot be a list, a date or a time", remedy, prefix + name)
    return options


def _windows(given: list[Any]) -> tuple[int, ...]:
    """Returns the numbers of days in their order, without repeats."""
    if not given:
        raise InvalidValue("is empty")
    return tuple(dict.fromkeys(_LIST_OF_DAYS.read(given)))


@dataclass(frozen=True)
class Sql:
    """A Spark SQL expression that the user gave in the place of a column's name."""

    text: str


# A role is a meaning that we need a column for, such as `start`. This is what the user gave for it.
Role = str | Sql


def _role(given: str | int | Decimal | dict[str, Any]) -> Role:
    """Returns a column's name as it is, and `{ sql = "..." }` or a number as an expression."""
    if isinstance(given, str):
        return given
    if not isinstance(given, dict):
        return Sql(f"{_POSITIVE_NUMBER.read(given).normalize():f}")
    if unknown := given.keys() - {"sql"}:
        raise InvalidValue("is not a known key", "Did you mean sql?", inner_key=min(unknown))
    expression = table_of(LITERAL_TEXT).read(given).get("sql", "")
    _refuse_blank(expression)
    return Sql(expression)


_POSITIVE_NUMBER = ValueType(
    (int, Decimal), {"type": "number", "exclusiveMinimum": 0}, Decimal, _check_positive
)
_LIST_OF_DAYS = list_of(whole_number(1, MAX_DAYS))
_ROLE_FORMS = [
    {"type": "string"},
    {
        "type": "object",
        "properties": {"sql": {"type": "string"}},
        "required": ["sql"],
        "additionalProperties": False,
    },
]

LITERAL_TEXT = ValueType(check=_refuse_variables)
PATH = ValueType(check=_check_path)
FORMAT = ValueType(convert=in_lower_case)
READER_OPTIONS = ValueType((dict,), {"type": "object"}, _reader_options)
COLUMN_TYPES = table_of(
    one_of("text", "number", "time"), other_forms=". A column's name that has a dot needs quotes."
)
COLUMN_NAMES = list_of(
    ValueType(check=_refuse_blank),
    other_forms=". Each item is a column's name. To compute a column, give the source as sql.",
)
CURRENCY = ValueType(convert=_currency_code)
RATES = replace(table_of(_POSITIVE_NUMBER), convert=_rates)
WINDOWS_IN_DAYS = replace(_LIST_OF_DAYS, convert=_windows)
REASONS = list_of(ValueType((str, int), {"type": ["string", "integer"]}, str))
# For `amount_covers = "period"`. That is the key's only value, so it is stored as True.
PERIOD = ValueType((str,), {"enum": ["period"]}, lambda word: bool(one_of("period").read(word)))
ROLE = ValueType(
    (str, dict), {"anyOf": _ROLE_FORMS}, _role, other_forms=', or as { sql = "EXPRESSION" }'
)
ROLE_OR_NUMBER = ValueType(
    (str, dict, int, Decimal),
    {"anyOf": [*_ROLE_FORMS, _POSITIVE_NUMBER.json_schema]},
    _role,
    other_forms=f', as "COLUMN"{ROLE.other_forms}',
)
