"""Parses a text column as numbers or dates, and decides what an ambiguous cell means.

03/04/2025 may have the day or the month first, and 1,200 may have a decimal comma. Each possible
reading is an *option*: dmy or mdy, point or comma. A cell such as 25/04/2025 *proves* an option,
because no other fits it. Cells are studied by *shape*: their text with each digit replaced by 9. A
*part* is a group of a table's files that are read the same way.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from churn_etl.config.spelling import DATE_ORDERS, DECIMAL_MARKS
from churn_etl.errors import ChurnError
from churn_etl.sources.parts import Part
from churn_etl.sources.request import Request
from churn_etl.sources.types import dates, numbers
from churn_etl.sources.types.census import CellShape, example_cell
from churn_etl.sources.types.labels import is_null_word


class ValueKind(NamedTuple):
    """Dates or numbers: how to recognise them, and how to ask the user about an ambiguous one."""

    noun: str
    # `parse` returns None for a shape that is not of this kind. `options_of` returns the options
    # that fit a shape, or none if the option makes no difference to it.
    parse: Callable[[CellShape], object]
    options_of: Callable[[CellShape], tuple[str, ...]]
    # The setting by which the user chooses among `options`.
    setting: str
    options: Sequence[str]
    # Completes the message "3 value(s) of start, such as '03/04/2025', could ...".
    question: str


DATE = ValueKind(
    "date", dates.parse, dates.options, "date_order", DATE_ORDERS, "have the day or the month first"
)
NUMBER = ValueKind(
    "number",
    numbers.parse,
    numbers.options,
    "decimal_mark",
    DECIMAL_MARKS,
    "hold a decimal mark or a thousands separator",
)


@dataclass(frozen=True)
class TextColumn:
    """One part's column of text that should hold dates or numbers, with the shapes found in it."""

    part: Part
    # SQL for its text, and the user's name for it.
    cell: str
    called: str
    kind: ValueKind
    # `shapes` are those that can be read as `kind`. `unfit` has the rest, such as N/A.
    shapes: Sequence[CellShape]
    unfit: Sequence[CellShape]

    @property
    def proven_options(self) -> dict[str, CellShape]:
        """Returns each option that the column proves, with a shape that proves it."""
        return {fits[0]: s for s in self.shapes if len(fits := self.kind.options_of(s)) == 1}

    @property
    def ambiguous(self) -> list[CellShape]:
        """Returns the shapes that more than one option fits."""
        return [shape for shape in self.shapes if len(self.kind.options_of(shape)) > 1]

    @property
    def currencies(self) -> set[str]:
        """Returns the currency signs and codes that stand beside the column's numbers."""
        found = map(numbers.parse, self.shapes if self.kind is NUMBER else ())
        return {mark for number in found if number for mark in number.currencies}


class TypedSql(NamedTuple):
    """SQL for a parsed column, and the type that it returns."""

    sql: str
    spark_type: str
    # The option by which ambiguous cells were read, if there are any.
    choice: str | None = None


def non_null_shapes(shapes: Iterable[CellShape]) -> list[CellShape]:
    """Returns the shapes that are neither blank nor a word for null, such as N/A."""
    return [shape for shape in shapes if not is_null_word(shape.text)]


def text_column(
    request: Request,
    part: Part,
    cell: str,
    called: str,
    shapes: Sequence[CellShape],
    kind: ValueKind,
) -> TextColumn:
    """Returns the column, with its shapes split into those that are of `kind` and the rest.

    `cell` is SQL for the column's text, and `called` is the user's name for the column.
    """
    # A two-digit year is accepted only if a churn.toml gives date_order, because 25/03/04 could
    # also have its year first. A table has a `section` only if it comes from a churn.toml. The
    # fixed Telco tables have none, and never accept such a year: a birth date's century is unsure.
    any_year = kind is NUMBER or (request.section and request.spelling.date_order)
    fits = {s: kind.parse(s) and (any_year or not dates.has_short_year(s)) for s in shapes}
    fitting, unfit = [s for s in shapes if fits[s]], [s for s in shapes if not fits[s]]
    return TextColumn(part, cell, called, kind, fitting, unfit)


def convert(
    request: Request, column: TextColumn, others: Sequence[TextColumn], *, days_only: bool = False
) -> TypedSql:
    """Returns SQL that parses the column. A cell of an unfit shape becomes null.

    Raises if a cell is ambiguous and nothing settles it. The evidence includes `others`, the
    table's text columns in all parts. With `days_only`, the caller needs no time of day, so the
    result may be a date.
    """
    choice = _resolve_ambiguity(request, column, others) if column.ambiguous else None
    given = column.cell, column.shapes, column.unfit, choice or column.kind.options[0]
    if column.kind is NUMBER:
        return TypedSql(*numbers.read(*given), choice)
    zones = request.zone, request.clock_zone(column.called)
    return TypedSql(*dates.read(*given, zones, days_only=days_only), choice)


def _resolve_ambiguity(request: Request, column: TextColumn, others: Sequence[TextColumn]) -> str:
    """Returns the option by which to read the ambiguous cells, or raises to ask the user.

    The first of these that says anything decides: the user's setting, the column's other rows, the
    rest of the part, the other parts, and the file's format (JSON has decimal points). A part
    includes the rows that `where` has removed. Evidence that conflicts is an error.
    """
    kind, in_column = column.kind, column.proven_options
    given: str | None = getattr(request.spelling, kind.setting)

    def shown(shape: CellShape) -> str:
        return repr(example_cell(column.part.rows, column.cell, shape))

    def doubt() -> str:
        """Returns the start of an error message, with an example of an ambiguous cell."""
        rows = sum(shape.rows for shape in column.ambiguous)
        return (
            f"{request.table.name}: {rows:,} value(s) of {column.called}, such as"
            f" {shown(column.ambiguous[0])}, could {kind.question}"
        )

    def proven_by(columns: Sequence[TextColumn]) -> set[str]:
        """Returns the options of this kind that the columns prove, or their parts did earlier."""
        found = (each.proven_options.keys() | each.part.proven_before_where() for each in columns)
        return {option for options in found for option in options if option in kind.options}

    # A column that proves both options is an error, except for numbers whose decimal mark the user
    # gave: a workbook may hold number cells, which have a point, beside text with a comma.
    if len(in_column) > 1 and (kind is DATE or not given):
        both = " and ".join(map(shown, in_column.values()))
        raise ChurnError(f"{doubt()}, and other rows use both: {both}.\nWrite them all one way.")
    if given and in_column and given not in in_column:
        [(option, shape)] = in_column.items()
        raise ChurnError(
            f"{doubt()}. You said {given}, but {shown(shape)} can only be {option}.\n"
            f"Correct that cell, or say {request.how_to_set(kind.setting, option)}."
        )
    options = (
        ({given} if given else set(in_column))
        or proven_by([other for other in others if other.part is column.part])
        or proven_by(others)
        or ({"point"} if kind is NUMBER and column.part.machine_numbers else set())
    )
    if len(options) == 1:
        return options.pop()
    raise ChurnError(
        f"{doubt()}, and {'other columns or files use both' if options else 'no row settles it'}.\n"
        f"Say which with {request.how_to_set(kind.setting, *kind.options)}."
    )
