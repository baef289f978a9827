"""The types of value that a setting can have, such as a share, or a whole number in a range.

A `ValueType` reads a value from a flag or from churn.toml, checks it, and describes it in JSON
Schema. Types that only one record uses, such as a time zone, are defined beside that record.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

LARGEST_INT = 2**31 - 1
# What a user calls each type that the TOML parser returns. Any other type is a date or a time.
_TOML_TYPE_NAMES = {
    str: "text",
    bool: "true or false",
    int: "a number",
    Decimal: "a decimal number",
    list: "a list",
    dict: "a table",
}


@dataclass
class InvalidValue(ValueError):
    """A value that a setting does not allow. The code that catches it names the setting."""

    # The rest of a sentence about the setting: "is not a share from 0 to 1".
    problem: str
    # What to do about it. If this is empty, the user is shown the setting's example.
    remedy: str = ""
    # In a table, the key that is at fault: "EUR" in `rates = { EUR = 0 }`.
    inner_key: str = ""


@dataclass(frozen=True)
class ValueType:
    """How to read, check and describe one type of value."""

    # The types, as the TOML parser returns them, in which churn.toml may give the value.
    toml_types: tuple[type, ...] = (str,)
    json_schema: Mapping[str, Any] = field(default_factory=lambda: {"type": "string"})
    # Turns a flag's text, or a value from churn.toml, into the value that the program uses.
    convert: Callable[[Any], Any] = lambda value: value
    # Raises InvalidValue unless a converted value, or one from the Python API, is allowed.
    check: Callable[[Any], None] = lambda value: None
    # The allowed values, as a sentence for the help and the docs: "From 1 to 120."
    limits: str = ""
    # The only words that a flag of this type takes, if it is so restricted.
    choices: tuple[str, ...] | None = None
    # Ends the advice `Write it as key = example`, if there is another way to write the value.
    other_forms: str = ""

    def read(self, given: Any) -> Any:
        """Returns the converted value. Raises a ValueError if it is not allowed."""
        value = self.convert(given)
        self.check(value)
        return value

    def read_toml(self, given: Any) -> Any:
        """Returns what `read` does, but first refuses a wrong TOML type, such as a quoted "3"."""
        if type(given) not in self.toml_types:
            # Name the type and never the value, which may be a password.
            found = _TOML_TYPE_NAMES.get(type(given), "a date or a time")
            raise InvalidValue(f"cannot be {found}")
        return self.read(given)


def in_lower_case(word: str) -> str:
    """Returns the word in lower case and without surrounding spaces."""
    return word.strip().lower()


TEXT = ValueType()
# As a flag, a switch takes no value. In churn.toml it is true or false.
SWITCH = ValueType((bool,), {"type": "boolean"})


def one_of(*words: str, convert: Callable[[str], str] = in_lower_case) -> ValueType:
    """Returns the type of a setting that is one of `words`, which the user may type in any case."""

    def check(word: object) -> None:
        if word not in words:
            raise InvalidValue(f"is not one of {', '.join(words)}")

    limits = f"One of {', '.join(f'`{word}`' for word in words)}." if len(words) > 1 else ""
    return ValueType((str,), {"enum": list(words)}, convert, check, limits, choices=words)


def whole_number(least: int, most: int = LARGEST_INT) -> ValueType:
    """Returns the type of a whole number from `least` to `most`, both included."""

    def check(number: Any) -> None:
        if not (is_number(number) and least <= number <= most and number == int(number)):
            raise InvalidValue(f"is not a whole number from {least} to {most}")

    schema = {"type": "integer", "minimum": least, "maximum": most}
    limits = f"From {least} to {most:,}." if most < LARGEST_INT else ""
    return ValueType((int,), schema, partial(_to_number, int), check, limits)


def share(*, below_one: bool = False) -> ValueType:
    """Returns the type of a fraction from 0 to 1. With `below_one`, 1 itself is refused."""
    span = "0 to below 1" if below_one else "0 to 1"

    def check(number: Any) -> None:
        if not (is_number(number) and 0 <= number <= 1) or (below_one and number == 1):
            raise InvalidValue(f"is not a share from {span} (write 10% as 0.1)")

    schema = {"type": "number", "minimum": 0, "exclusiveMaximum" if below_one else "maximum": 1}
    return ValueType((int, Decimal), schema, partial(_to_number, float), check, f"From {span}.")


def is_number(value: object) -> bool:
    """Returns whether the value is a number that can be compared, such as NumPy's. True is not."""
    if isinstance(value, Decimal):
        return not value.is_nan()
    return isinstance(value, Real) and not isinstance(value, bool)


def _to_number(number_type: type, given: object) -> object:
    """Returns `given` as a `number_type`. If that fails, returns it as is for `check` to refuse."""
    with suppress(ValueError, OverflowError):
        return number_type(given)
    return given


def list_of(item: ValueType, *, other_forms: str = "") -> ValueType:
    """Returns the type of a TOML list of `item`s, which is read as a tuple."""

    def convert(items: list[Any]) -> tuple[Any, ...]:
        try:
            return tuple(map(item.read_toml, items))
        except InvalidValue as error:
            raise InvalidValue(f"has an item that is wrong: it {error.problem}") from None

    schema = {"type": "array", "items": item.json_schema}
    return ValueType((list,), schema, convert, limits=item.limits, other_forms=other_forms)


def table_of(item: ValueType, *, other_forms: str = "") -> ValueType:
    """Returns the type of a TOML table whose keys the user chooses, and whose values are `item`s.

    An example is `types = { sku = "text" }`. It is read as a dict.
    """

    def convert(table: dict[str, Any]) -> dict[str, Any]:
        converted = {}
        for key, given in table.items():
            try:
                converted[key] = item.read_toml(given)
            except InvalidValue as error:
                raise InvalidValue(error.problem, error.remedy, inner_key=key) from None
        return converted

    schema = {"type": "object", "additionalProperties": item.json_schema}
    return ValueType((dict,), schema, convert, limits=item.limits, other_forms=other_forms)
