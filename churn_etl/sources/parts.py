"""Defines a *part*: those files of a table that can be read the same way, as one DataFrame.

For example, a folder with comma-separated and semicolon-separated files has two parts. A reader of
text may add *marks* to a part: boolean columns that flag faulty rows and rows of totals.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame

from churn_etl.schema import ID
from churn_etl.sql import matches

# The row does not fit its file's header or syntax.
MALFORMED = "malformed"
# A quoted field seems to hold further rows, or has a backslash before a quote.
RUNAWAY_QUOTE = "_runaway_quote"
# The row has bytes that are not text in the file's encoding.
UNDECODABLE = "_undecodable"
# The row's first filled cell matches `TOTAL_LABEL`.
SAYS_TOTAL = "_says_total"
MARKS = (MALFORMED, RUNAWAY_QUOTE, UNDECODABLE, SAYS_TOTAL)
# The column for the text of a JSON record that could not be parsed. Only the reader sees it.
UNPARSED = "_corrupt_record"

# Matches the label of a row of totals, such as "Total", "Grand total:" or "Summe 2024".
TOTAL_LABEL = (
    r"(?i)^(?:grand |sub-? ?)?(?:totaa?l(?:s|es?)?|sum|summe|gesamt(?:summe)?)(?: [^ ]+){0,2} ?:?$"
)


@dataclass(frozen=True)
class Part:
    """Rows that were read the same way, before their columns are converted to standard types."""

    # The wanted columns, in the files' own types, and any `MARKS`.
    rows: DataFrame
    # How the files were read, for the user: "2 csv file(s): utf-8, comma-separated".
    description: str
    # The timestamp columns that were stored without a time zone. `rows` holds their 09:00 as 09:00
    # UTC, and a later step applies the real zone.
    wall_clock: frozenset[str] = frozenset()
    # Whether a program wrote its numbers, as in JSON, so that a point is a decimal point.
    machine_numbers: bool = False
    # Whether the format has types, as Parquet does and CSV does not.
    is_typed: bool = False
    # Returns the date orders and decimal marks that its rows proved before a `where` removed some,
    # such as "dmy" for 25/04/2025. It is a function because it runs a job, and is seldom needed.
    proven_before_where: Callable[[], Set[str]] = frozenset

    @property
    def marks(self) -> list[str]:
        """Returns the names of the marks that this part has."""
        return [name for name in self.rows.columns if name in MARKS]

    @property
    def fault_marks(self) -> list[str]:
        """Returns the names of its marks that flag a fault. A row of totals is not a fault."""
        return [mark for mark in self.marks if mark != SAYS_TOTAL]


def is_total(part: Part, days: Sequence[str]) -> str | None:
    """Returns SQL for whether a row is a row of totals, or None if the part can have none.

    The SAYS_TOTAL mark is not enough, because a customer may be called Total. So the row must also
    have no digit in the date columns that `days` names. If `days` is empty, the row's customer id
    must be blank instead.
    """
    if SAYS_TOTAL not in part.marks:
        return None
    cells = ", ".join(f"CAST({name} AS STRING)" for name in days or [ID])
    is_filled = matches(f"concat_ws('', {cells})", r"\d" if days else r"\S")
    return f"coalesce({SAYS_TOTAL} AND NOT {is_filled}, false)"


def total_rows_warning(table: str, rows: int) -> list[str]:
    """Returns the warning that rows of totals were left out, or no warning if there were none."""
    return [f"{table}: {rows:,} row(s) of totals are left out."] if rows else []


def named(columns: Mapping[str, Column]) -> list[Column]:
    """Returns the columns, each aliased to its key."""
    return [column.alias(name) for name, column in columns.items()]
