"""The draft of a churn.toml, its questions, and helpers for keys that several sections share.

`Keys` maps the keys of one section to their values. A value is a `Blank` where `init` is in doubt:
a question, which the user answers in a terminal or in the file. A role is a key that says where a
value comes from, such as `start` or `amount`.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from churn_etl.ingest.last_day import LastDay
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.sql import literal

Keys = dict[str, Any]

# Currencies that have no hundredths.
NO_CENTS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"


class Option(NamedTuple):
    """One answer to a question."""

    # The value of the key that was asked about. None leaves the key out.
    value: Any
    label: str = ""
    # Other keys of the section, which this answer sets too.
    also: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Blank:
    """A question: a value that the user must choose. It is written as "", with a comment."""

    # One line, with the question or its possible answers.
    question: str
    options: Sequence[Option] = ()
    # More lines, which show what is at stake.
    details: Sequence[str] = ()
    # Whether the answer must be one of the options, and not a value of the user's own.
    is_closed: bool = False


# What the user has answered, by the section's heading ("" for the top) and then by key.
Answers = Mapping[str, Mapping[str, Option]]


class Conditions(tuple[str, ...]):
    """The value of `where`: SQL conditions, all of which a row must meet."""

    def __str__(self) -> str:
        return " AND ".join(self) or "true"


class Reading(NamedTuple):
    """One way to fill a role: what churn.toml would say, and what a run would then read.

    For example, the role `amount` may have the readings `price` and `price / 100`.
    """

    # The key's value in churn.toml: a column's name, a number, {"sql": ...}, or None for no such
    # key.
    toml_value: Any
    # The same as a SQL expression, from which other readings can be built.
    sql: str
    # The result for each row. It may be empty for a role whose results `init` does not use.
    values: Sequence[Any]
    # What the user sees, if this reading is an answer to a question.
    label: str = ""

    @classmethod
    def of(cls, column: ColumnSample, values: Sequence[Any], label: str = "") -> "Reading":
        """Returns the reading in which churn.toml simply names this column."""
        return cls(column.name, column.sql, values, label or shown(column.name))

    @classmethod
    def computed(cls, sql: str, values: Sequence[Any], label: str) -> "Reading":
        """Returns the reading in which churn.toml gives this SQL expression."""
        return cls({"sql": sql}, sql, values, label)


class Proposal(NamedTuple):
    """The readings of one role. It is a question if there are several, or if there is a doubt."""

    readings: Sequence[Reading]
    # Sentences for the user that say why the readings may be wrong. They appear with the question.
    doubts: Sequence[str] = ()

    @classmethod
    def either(cls, proposals: Iterable["Proposal"]) -> "Proposal":
        """Returns a proposal with the readings and the doubts of all of these, without repeats."""
        every = [*proposals]
        readings = {repr(each.toml_value): each for own in every for each in own.readings}
        doubts = dict.fromkeys(doubt for own in every for doubt in own.doubts)
        return cls([*readings.values()], [*doubts])

    def value(self, question: str) -> object:
        """Returns the key's value: the only reading, or else a blank with this question."""
        if len(self.readings) == 1 and not self.doubts:
            return self.readings[0].toml_value
        return Blank(question, [Option(r.toml_value, r.label) for r in self.readings], self.doubts)


@dataclass
class Draft:
    """The content of the churn.toml, and what the terminal says about it."""

    # The keys above the first section.
    top: Keys = field(default_factory=dict)
    # Keyed by heading, such as "subscriptions" or "events.logins".
    sections: dict[str, Keys] = field(default_factory=dict)
    # A header, and the first rows as a run would read them.
    preview: list[Sequence[str]] = field(default_factory=list)
    # Advice for the user, such as which file to export.
    notes: list[str] = field(default_factory=list)
    # What a run would take for the as-of date, if `init` can tell. It is never written to the file.
    as_of: LastDay | None = None

    @property
    def parts(self) -> dict[str, Keys]:
        """The keys by heading, with those of the top under ""."""
        return {"": self.top, **self.sections}

    @property
    def is_complete(self) -> bool:
        """Whether every blank is filled in, apart from those in sections that are commented out."""
        left_out = self.left_out
        return not any(blanks(keys) for name, keys in self.parts.items() if name not in left_out)

    def apply(self, answers: Answers) -> None:
        """Sets the keys that these answers give."""
        for heading, keys in self.parts.items():
            for key, answer in answers.get(heading, {}).items():
                keys |= {key: answer.value, **answer.also}
            if keys.get("sql"):
                # The user chose a table that needs a query. Its path is under [tables.NAME].
                keys.pop("path", None)

    @property
    def left_out(self) -> list[str]:
        """The headings of the optional sections that have a blank. They are commented out."""
        needed = ("tables.", "subscriptions" if "subscriptions" in self.sections else "charges")
        return [
            heading
            for heading, keys in self.sections.items()
            if blanks(keys) and not heading.startswith(needed)
        ]


def toml_string(name: str) -> str:
    """Returns the name as a TOML string. Line breaks are escaped, since one would end a comment."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def shown(text: str) -> str:
    """Returns a name or a cell for a message or a comment: on one line, and not too long."""
    text = text if len(text) <= 60 else f"{text[:57]}..."
    return text if text.isprintable() else toml_string(text)


def sql_text(text: str) -> str:
    """Returns the text as an SQL literal: simply in quotes if that is safe, and else escaped."""
    is_plain = text.isprintable() and not set(text) & set("'\\$")
    return f"'{text}'" if is_plain else literal(text)


def choice(
    values: Iterable[object], otherwise: str = "none of the columns seems to be it"
) -> Blank:
    """Returns a blank that offers these values or, if there are none, says `otherwise`."""
    options = [*map(Option, values)]
    return Blank(" or ".join(toml(option.value) for option in options) or otherwise, options)


def single_name_or_blank(found: Sequence[ColumnSample]) -> str | Blank:
    """Returns the name of the only column found, or else a blank that offers each of them."""
    return found[0].name if len(found) == 1 else choice(column.name for column in found)


def blanks(keys: Keys) -> dict[str, Blank]:
    """Returns the keys that are blank, with their questions."""
    return {key: value for key, value in keys.items() if isinstance(value, Blank)}


def toml(value: object) -> str:
    """Returns the value as TOML. A query of several lines keeps its line breaks, if it can."""
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml(inner)}' for key, inner in value.items())} }}"
    is_query = isinstance(value, str) and value.startswith(("SELECT", "WITH")) and "\n" in value
    if is_query and "'''" not in str(value) and str(value).replace("\n", "").isprintable():
        return f"'''\n{value}\n'''"
    return str(value).lower() if isinstance(value, int | float) else toml_string(str(value))


def format_day(time: datetime | None) -> str:
    """Returns a date as in "4 Mar 2025", so that the user sees if day and month were swapped."""
    return f"{time.day} {time:%b %Y}" if time else ""


def spelling_keys(table: TableSample, amount: ColumnSample | None = None) -> Keys:
    """Returns the keys `date_order` and `decimal_mark`, where the table needs them.

    A table with 31/01/2025 gets `date_order = "dmy"`, and one with only 2025-01-31 gets no such
    key. With only 03/04/2025, the key is blank. `decimal_mark` is for the column `amount`.
    """
    marks = table.decimal_marks(amount) if amount else []
    found = {"date_order": table.date_orders, "decimal_mark": marks}
    return {key: fits[0] if len(fits) == 1 else choice(fits) for key, fits in found.items() if fits}


def currencies(columns: Iterable[ColumnSample]) -> Keys:
    """Returns the top-level keys for the currency codes in these columns.

    `currency` is the commonest code. With other codes, `rates` is blank, because the files do not
    give exchange rates.
    """
    counts = Counter(cell.upper() for column in columns for cell in column.cells if cell)
    codes = [code for code, _ in counts.most_common()]
    keys: Keys = {"currency": codes[0]} if codes else {}
    if rates := ", ".join(f"{code} = ?" for code in codes[1:]):
        keys["rates"] = Blank(f"{{ {rates} }}, with what one of each is worth in {codes[0]}")
    return keys
