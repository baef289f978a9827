"""How a small result table is described, once, for every place that shows it.

A table's row is a NamedTuple, called its *record*. For example:

    @described("refunds", sheet="Refunds", about="The share of customers refunded in each month.")
    class RefundMonth(NamedTuple):
        month: Annotated[date, Shown(format="month")]
        customers: int
        share: Annotated[float | None, Shown("Share refunded", "share", customers="customers")]

The output's schema, the workbook's sheet, the page's tables, the terminal and the API's method all
read this description. A field without `Shown` gets its title from its name, and its format from
its type.

If the table is an output, give each field a docstring that defines it, and the record one that says
what its rows are. `python -m tools.reference` copies them to docs/reference/outputs.md.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

# With fewer customers than this, one customer moves a ratio by over five percentage points.
FEWEST_CUSTOMERS = 20

# A "share" is a percentage with one decimal, and a "rate" has two. An "average" is a count that
# need not be whole.
ValueFormat = Literal[
    "text",
    "count",
    "average",
    "money",
    "exchange rate",
    "whole percent",
    "share",
    "rate",
    "day",
    "month",
    "quarter",
]
_FORMAT_OF_TYPE: dict[type, ValueFormat] = {
    int: "count",
    float: "average",
    Decimal: "money",
    date: "day",
}

_Record = TypeVar("_Record", bound=type)


@dataclass(frozen=True)
class Shown:
    """How one column is shown to a reader."""

    title: str = ""
    format: ValueFormat | None = None
    # Marks a ratio, by saying how many customers it is based on. This is either the name of another
    # field of the row, or a function of the row and of the run's result tables
    # (`records.Retention`).
    customers: str | Callable[[Any, Any], float] | None = None
    # Readers see no ratio of fewer customers than this. The written output keeps every ratio.
    fewest_customers: int = FEWEST_CUSTOMERS
    # False for a column that only the page and the workbook have.
    in_output: bool = True

    def has_too_few_customers(self, row: Any, retention: object) -> bool:
        """Returns whether this column is a ratio that must be hidden in `row`."""
        if self.customers is None:
            return False
        if isinstance(self.customers, str):
            return bool(getattr(row, self.customers) < self.fewest_customers)
        return self.customers(row, retention) < self.fewest_customers


# Columns that many tables have. A month is given by its first day.
CalendarMonth = Annotated[date, Shown(format="month")]
CustomerId = Annotated[str, Shown("Customer id")]


@dataclass(frozen=True)
class TableDescription:
    """What `described` records about one table."""

    # The output that holds all of the table's rows, or "" if there is none.
    output: str
    # The name of its sheet in report.xlsx.
    sheet: str
    # A sentence or two for the top of the sheet and for the docstring of the API's method.
    about: str
    # By field name, in the record's order. Each has a title and a format.
    columns: Mapping[str, Shown]


# By record class. `described` fills it.
DESCRIPTIONS: dict[type, TableDescription] = {}


def described(output: str, *, sheet: str, about: str) -> Callable[[_Record], _Record]:
    """Returns a class decorator that adds a record's description to `DESCRIPTIONS`."""

    def register(record: _Record) -> _Record:
        hints = get_type_hints(record, include_extras=True)
        columns = {name: _describe_column(name, hint) for name, hint in hints.items()}
        DESCRIPTIONS[record] = TableDescription(output, sheet, about, columns)
        return record

    return register


def _describe_column(name: str, hint: Any) -> Shown:
    """Returns the `Shown` in a field's type hint, with defaults for its title and its format."""
    is_annotated = get_origin(hint) is Annotated
    shown: Shown = get_args(hint)[1] if is_annotated else Shown()
    value_type = get_args(hint)[0] if is_annotated else hint
    # `int | None` is formatted as `int` is.
    value_type = (get_args(value_type) or [value_type])[0]
    return replace(
        shown,
        title=shown.title or name.replace("_", " ").capitalize(),
        format=shown.format or _FORMAT_OF_TYPE.get(value_type, "text"),
    )


def hide_small_ratios(rows: Sequence[Any], retention: object) -> Sequence[Any]:
    """Returns the rows of a described table, with None for each ratio of too few customers.

    `retention` is the run's record of all retention tables. A ratio whose own row lacks its number
    of customers looks that number up there.
    """
    columns = DESCRIPTIONS[type(rows[0])].columns if rows else {}
    for name, column in columns.items():
        if column.customers:
            rows = [
                row._replace(**{name: None})
                if column.has_too_few_customers(row, retention)
                else row
                for row in rows
            ]
    return rows
