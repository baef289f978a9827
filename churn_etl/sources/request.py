"""Defines `Request`: which columns to read from a table, and what the user has said about it.

A *section* is the part of churn.toml that describes one table, such as `[subscriptions]`. A
*folded* name has only its letters and digits, in lower case: "Start Date" becomes "startdate".
"""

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
    # The user's names for the columns whose times the user's SQL has written out as text, as
    # from_unixtime does. That SQL runs in the business's time zone, so the text is in that zone.
    local_times: frozenset[str] = frozenset()
    # The section's `types` setting: "text", "number" or "time", by the column's folded name.
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def table(self) -> Table:
        """Returns our description of the table: its name, and the columns to read."""
        return self.finder.table

    @property
    def zone(self) -> str:
        """Returns the business's time zone, in which days begin and end."""
        return self.spelling.time_zone or "UTC"

    def clock_zone(self, column: str) -> str:
        """Returns the time zone in which to read a column's times that have no UTC offset.

        `column` is the user's name for the column. A column in `local_times` is in the business's
        zone, and one with a name like "Created (UTC)" is in UTC. Any other is in the zone that the
        user gave for this table, or else in the business's zone.
        """
        if column in self.local_times:
            return self.zone
        return "UTC" if _SAYS_UTC.search(column) else self.spelling.source_zone or self.zone

    def declared_type(self, column: str) -> str:
        """Returns "text", "number" or "time" if `types` declares the column, and otherwise ""."""
        return self.types.get(fold_name(column), "")

    def how_to_type(self, column: str, kind: str) -> str:
        """Returns what to write in churn.toml to declare a column's type, for an error message."""
        key = column if re.fullmatch(r"[A-Za-z0-9_-]+", column) else f'"{column}"'
        return f'types = {{ {key} = "{kind}" }} under [{self.section}]'

    def how_to_set(self, setting: str, *values: str) -> str:
        """Returns how the user can give a setting one of these values, for an error message.

        For example: `--date-order dmy or --date-order mdy`. If the table comes from a churn.toml,
        the text shows lines for that file in place of flags.
        """
        if self.section:
            choices = " or ".join(f'{setting} = "{value}"' for value in values)
            return f"{choices} under [{self.section}]"
        return " or ".join(f"--{setting.replace('_', '-')} {value}" for value in values)
