"""Defines `Request`: which columns to read from a table, and what the user has said about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.schema import Table
from churn_etl.sources.column_names import ColumnFinder, fold_name

# Matches a column name that says UTC, as "Created (UTC)" and createdUtc do. "UTC-5" does not.
_SAYS_UTC = re.compile(
    r"(?:(?<![A-Za-z])(?i:utc|gmt)|(?<=[a-z])(?:UTC|Utc|GMT|Gmt))(?![a-z]|(?<=[A-Z])[A-Z]|\s*[+-]\s*\d)"
)


@dataclass(frozen=True)
class Request:
    """Everything that a reader needs to know about one table, apart from where it is."""

    session: Session
    # Finds the wanted columns in a file's header.
    finder: ColumnFinder
    # The user's settings for the encoding, date order, decimal mark and time zones.
    spelling: Spelling
    # The user's options for Spark's reader, with names in lower case.
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The table's section in churn.toml, or None if the settings come from flags.
    section: str | None = None
    # The code of the results' currency, if the user has named it.
    currency: str | None = None
    # Columns of times that the user's SQL has formatted, which are in the business's zone.
    local_times: frozenset[str] = frozenset()
    # What the source's `types` says: text, number or time, by the column's folded name.
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def table(self) -> Table:
        return self.finder.table

    @property
    def zone(self) -> str:
        """Returns the business's time zone, in which days begin and end."""
        return self.spelling.time_zone or "UTC"

    def clock_zone(self, column: str) -> str:
        """Returns the zone of times that have no offset. `column` is the user's name for it."""
        if column in self.local_times:
            return self.zone
        return "UTC" if _SAYS_UTC.search(column) else self.spelling.source_zone or self.zone

    def declared_type(self, column: str) -> str:
        """Returns text, number or time if the user has declared it, and otherwise empty text."""
        return self.types.get(fold_name(column), "")

    def how_to_type(self, column: str, kind: str) -> str:
        """Returns what to write in churn.toml to declare a column's type, for an error message."""
        key = column if re.fullmatch(r"[A-Za-z0-9_-]+", column) else f'"{column}"'
        return f'types = {{ {key} = "{kind}" }} under [{self.section}]'

    def how_to_set(self, setting: str, *values: str) -> str:
        """Returns the flag or the churn.toml line for each value of a setting, for a message."""
        if self.section:
            choices = " or ".join(f'{setting} = "{value}"' for value in values)
            return f"{choices} under [{self.section}]"
        return " or ".join(f"--{setting.replace('_', '-')} {value}" for value in values)
