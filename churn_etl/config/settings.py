"""How a setting is declared. A setting is a flag of the command line, or a key of churn.toml.

Each one is a field of a dataclass, annotated with its help, its type and an example:

    list_size: Annotated[int, Setting("Customers on the call list.", whole_number(1), 500)] = 100

In `Options`, that field makes the flag `--list-size`, its help, and the check of the value that
the Python API passes. In `Business`, `SourceConfig` or `TableLocation`, a field makes a key of
churn.toml.

`python -m tools.reference` writes the docs' tables and the JSON Schema from the fields.
"""

import json
import re
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache
from typing import Any

from churn_etl.config.values import InvalidValue, ValueType, is_number
from churn_etl.errors import UsageError

# The headings under which `--help` and docs/reference/flags.md list the flags.
LOCATIONS, RESULTS, DIAGNOSIS = FLAG_HEADINGS = (
    "Where to read and write",
    "What to make",
    "Input and diagnosis",
)


@dataclass(frozen=True)
class Setting:
    """Everything about one flag or key that its field's name and default do not say."""

    # Whole sentences. They may have Markdown's links and backticks, which only the docs show.
    help: str
    type: ValueType
    # A valid value, for errors and the docs. A switch's is the default, True.
    example: Any = True
    # Describes a default that depends on something else, such as "the output prefix".
    default_text: str = ""
    # For a key, another key that its section must have. For a flag, a group of `--outputs`.
    needs: str = ""

    # Only for flags: the heading in the help, the placeholder for the value (N in
    # `--list-size N`), and whether the flag may be given several times.
    heading: str = DIAGNOSIS
    metavar: str | None = None
    repeatable: bool = False

    # Only for keys: the kinds of section that take the key, and whether they must have it.
    # `required_in` is for a key that only some of them must have.
    sections: tuple[str, ...] = ()
    required: bool = False
    required_in: tuple[str, ...] = ()

    # `settings_of` fills these in from the field. Give `name` only if it is not the field's.
    name: str = ""
    default: Any = None

    @property
    def flag(self) -> str:
        """The name as a flag: `--list-size` for list_size."""
        return f"--{self.name.replace('_', '-')}"

    @property
    def toml_example(self) -> str:
        """The example as a line of churn.toml: `windows = [7, 30, 90]`."""
        return f"{self.name} = {_as_toml(self.example)}"

    @property
    def description(self) -> str:
        """The help, followed by the allowed values, in Markdown."""
        return f"{self.help} {self.type.limits}".strip()

    @property
    def shown_default(self) -> str:
        """The default as the help and the docs show it. It is empty if there is none."""
        if self.default_text or self.default is False or self.default in (None, "", ()):
            return self.default_text
        return f"`{_as_toml(self.default)}`".replace('"', "")


@cache
def settings_of(record_type: type) -> dict[str, Setting]:
    """Returns the settings that a dataclass declares, by the name of their field."""
    return {
        field.name: replace(
            setting,
            name=setting.name or field.name,
            default=None if field.default is MISSING else field.default,
        )
        for field in fields(record_type)
        for setting in getattr(field.type, "__metadata__", ())
    }


def check_settings(record: Any) -> None:
    """Raises a UsageError if a field of the dataclass has a value that its setting does not allow.

    Flags and keys are checked as they are read, so this catches the Python API's arguments. A
    number is replaced by the plain int or float that its flag would give, so 12.0 becomes 12.
    """
    record_type: type = type(record)
    for field_name, setting in settings_of(record_type).items():
        value = getattr(record, field_name)
        try:
            if value is not setting.default:
                setting.type.check(value)
        except InvalidValue as error:
            remedy = error.remedy or f"An example is {setting.name}={setting.example!r}."
            raise UsageError(f"{setting.name}: {value!r} {error.problem}.\n{remedy}") from None
        if is_number(value):
            object.__setattr__(record, field_name, setting.type.convert(value))


def without_markdown(text: str) -> str:
    """Returns the text without its backticks, and with only the words of each link."""
    return re.sub(r"\[([^][]+)\]\([^)]+\)", r"\1", text).replace("`", "")


def _as_toml(value: Any) -> str:
    """Returns the value as TOML writes it, which is as JSON does, except for a table."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_as_toml(item)}" for key, item in value.items())
        return f"{{ {pairs} }}"
    return json.dumps(value)
