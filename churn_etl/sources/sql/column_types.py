"""Turns text columns into numbers and times before the user's SQL sees them.

A column has the type that all its filled cells have, unless the `types` setting in churn.toml
*declares* another. A column that SQL passes to a text function stays text, and so do ids and
labels. So does one that SQL compares with a word. One that SQL concatenates, or parses with a
pattern, stays text unless the SQL also computes or sorts with it. `_keeps_text` has the finer
rules.

Terms used here:

- A *part* is a group of a table's files that are read the same way.
- A *shape* is a cell's text with each digit replaced by 9. The *census* is the query that counts
  the shapes in each column.
- A *kind* is NUMBER or DATE. A cell is *unfit* if it is not of its column's kind.
- `usage` says what the user's SQL does with each column, as a set of `Use` values. TEXT is a text
  function or a comparison with a word. SPELLING is concatenating, or parsing with a pattern. ORDER
  is sorting. COMPUTING is arithmetic (NUMBER, SUM) or a date function (TIME). QUOTED_NUMBER is a
  test such as `= '1.10'`. ID and LABEL mean that the column fills the role of an id or of a label.
- A *label* is a category's text, such as a plan's name.
- A *role* is a column that we need, such as `amount`. An argument `role` is the kind that a
  column's role needs, if it feeds one.
- A *folded* name has only its letters and digits, in lower case.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from churn_etl.errors import ChurnError
from churn_etl.sources.column_names import fold_name
from churn_etl.sources.parts import MARKS, Part
from churn_etl.sources.request import Request
from churn_etl.sources.sql.column_usage import COMPUTING, Usage, Use
from churn_etl.sources.types import dates, keys, labels, numbers
from churn_etl.sources.types.census import CellShape, example_cell, take_census
from churn_etl.sources.types.conform import NUMERIC
from churn_etl.sources.types.infer_types import (
    DATE,
    NUMBER,
    TextColumn,
    ValueKind,
    convert,
    non_null_shapes,
    text_column,
)
from churn_etl.sql import backticked, where

# A column's name, and those of any fields within it.
Path = tuple[str, ...]

_DECLARED = {"number": NUMBER, "time": DATE}
_NEEDED = {Use.NUMBER: NUMBER, Use.TIME: DATE}
# The uses for which a column's values are counted, to tell labels such as 1.10 from numbers.
_MAY_BE_LABEL = {Use.LABEL, Use.QUOTED_NUMBER}
_SORTABLE_TIME = r"9999-99-99([ T]99:99(:99(\.9+)?)?)?"


@dataclass
class TypedPart:
    """A part, and how the user's SQL sees its columns."""

    part: Part
    # SQL for whether a row is data: it has no fault, and is no row of totals.
    is_data: str
    # SQL for each column that the user's SQL sees differently from how the part holds it.
    values: dict[Path, str] = field(default_factory=dict)
    # The columns that became numbers or times.
    columns: dict[Path, TextColumn] = field(default_factory=dict)

    def projection(self) -> list[Column]:
        """Returns an expression for each column, as the user's SQL sees it."""
        columns = {name: F.col(backticked(name)) for name in self.part.rows.columns}
        for (name, *inner), sql in self.values.items():
            nested = ".".join(map(backticked, inner))
            columns[name] = columns[name].withField(nested, F.expr(sql)) if inner else F.expr(sql)
        return [column.alias(name) for name, column in columns.items()]

    def rows(self) -> DataFrame:
        """Returns the rows as the user's SQL sees them."""
        return self.part.rows.select(*self.projection())


def column_types(rows: DataFrame) -> list[tuple[str, str]]:
    """Returns the folded name and the Spark type of each column and nested field."""
    return [(_folded_name(path), spark_type) for path, spark_type in _leaves(rows.schema)]


def column_names(rows: DataFrame) -> dict[str, str]:
    """Returns the name of each column and nested field, by its folded name."""
    return {_folded_name(path): path[-1] for path, _ in _leaves(rows.schema)}


def give_types(
    parts: Sequence[TypedPart],
    request: Request,
    usage: Usage,
    wanted: Collection[str],
    roles: Mapping[str, ValueKind],
) -> None:
    """Decides the types of the `wanted` columns, and records their conversions in `parts`.

    `roles` has the columns from which dates and amounts come. The names in `wanted` and `roles` are
    folded.
    """
    found, label_cells = _count_shapes(parts, request, usage, wanted, roles)
    # Choose the kind that each column could have.
    columns: dict[Path, list[TextColumn]] = {}
    for path, pairs in found.items():
        if request.declared_type(path[-1]) == "text":
            continue
        shapes = [shape for _, counted in pairs for shape in non_null_shapes(counted)]
        declared = _DECLARED.get(request.declared_type(path[-1]))
        if kind := declared or _candidate_kind(
            shapes, usage.uses(path[-1]), roles.get(_folded_name(path))
        ):
            columns[path] = [
                text_column(request, typed.part, _as_text(path), path[-1], counted, kind)
                for typed, counted in pairs
            ]
    # Convert each column whose cells all fit that kind, unless it must stay text.
    others = [column for per_part in columns.values() for column in per_part]
    for path, per_part in columns.items():
        keeps_text = _folded_name(path) not in wanted or (
            not request.declared_type(path[-1])
            and _keeps_text(
                per_part, request, usage, roles.get(_folded_name(path)), label_cells[path]
            )
        )
        if not keeps_text and _takes_type(per_part, request, usage):
            for (typed, _), column in zip(found[path], per_part, strict=True):
                typed.values[path] = _typed_value(request, column, others)
                typed.columns[path] = column
    for typed in parts:
        _undo_impossible_dates(typed, request, usage)


def proven_options(typed: TypedPart, request: Request, roles: Mapping[str, ValueKind]) -> set[str]:
    """Returns the date orders and decimal marks that a part proves, such as "dmy" for 25/04/2025.

    The evidence is the columns that `give_types` has converted, and the text columns in `roles`,
    which has kinds by folded name. Runs a Spark job.
    """
    leaves = _leaves(typed.part.rows.schema)
    paths = {_as_text(p): p for p, kind in leaves if kind == "string" and _folded_name(p) in roles}
    census = take_census(typed.part.rows, {cell: where(typed.is_data, cell) for cell in paths}, {})
    columns = (
        text_column(request, typed.part, cell, p[-1], census.shapes[cell], roles[_folded_name(p)])
        for cell, p in paths.items()
    )
    return {
        option for each in (*typed.columns.values(), *columns) for option in each.proven_options
    }


def _count_shapes(
    parts: Sequence[TypedPart],
    request: Request,
    usage: Usage,
    wanted: Collection[str],
    roles: Collection[str],
) -> tuple[dict[Path, list[tuple[TypedPart, list[CellShape]]]], dict[Path, set[str]]]:
    """Returns the shapes, in each part, of every column that could change its type.

    Also returns the distinct values of those columns that may be labels. `roles` has the folded
    names of the columns from which dates and amounts come. Runs at most one job for each part.
    """
    found: dict[Path, list[tuple[TypedPart, list[CellShape]]]] = {}
    label_cells: dict[Path, set[str]] = defaultdict(set)
    for typed in parts:
        paths = _prepare_columns(typed, request, usage, wanted)
        if paths:
            # Count the dates and amounts too: they may prove a date order or a decimal mark.
            leaves = _leaves(typed.part.rows.schema)
            paths += [
                path for path, kind in leaves if kind == "string" and _folded_name(path) in roles
            ]
        cells = {_as_text(path): where(typed.is_data, _as_text(path)) for path in paths}
        shown = {_as_text(path): path for path in paths if usage.uses(path[-1]) & _MAY_BE_LABEL}
        census = take_census(typed.part.rows, cells, {cell: cells[cell] for cell in shown})
        for cell, path in shown.items():
            label_cells[path] |= census.values[cell].keys()
        for path in dict.fromkeys(paths):
            found.setdefault(path, []).append((typed, census.shapes[_as_text(path)]))
    return found, label_cells


def _folded_name(path: Path) -> str:
    """Returns the folded name of a column, or of the innermost field in its path."""
    return fold_name(path[-1])


def _as_text(path: Path) -> str:
    """Returns SQL for a column or a nested field, as text."""
    return f"CAST({'.'.join(map(backticked, path))} AS STRING)"


def _leaves(schema: StructType, above: Path = ()) -> Iterator[tuple[Path, str]]:
    """Yields the path and the Spark type of each column, or of each field if it is a struct.

    It skips `MARKS`, the columns in which the reader flags faulty rows and rows of totals.
    """
    for column in schema:
        if isinstance(column.dataType, StructType):
            yield from _leaves(column.dataType, (*above, column.name))
        elif column.name not in MARKS:
            yield (*above, column.name), column.dataType.simpleString()


def _prepare_columns(
    typed: TypedPart, request: Request, usage: Usage, wanted: Collection[str]
) -> list[Path]:
    """Records the conversions that need no census, and returns the wanted columns that need one.

    The conversions go into `typed.values`. They put timestamps in the right zone, put ids that are
    e-mail addresses or UUIDs in lower case, and cast columns that are declared as text. `wanted`
    has folded names.
    """
    doubtful = []
    for path, spark_type in _leaves(typed.part.rows.schema):
        name, cell = path[-1], _as_text(path)
        uses, declared = usage.uses(name), request.declared_type(name)
        if spark_type == "timestamp" and len(path) == 1:
            zone = request.clock_zone(name) if name in typed.part.wall_clock else "UTC"
            typed.values[path] = _in_session_zone(dates.from_clock(backticked(name), zone))
        if spark_type == "string" and usage.is_id(name):
            typed.values[path] = f"IF({keys.has_no_case(cell)}, lower({cell}), {cell})"
        if declared == "text":
            if spark_type != "string":
                typed.values[path] = f"CAST({typed.values.get(path, cell)} AS STRING)"
            needs_census = False
        elif declared == "number":
            needs_census = not NUMERIC.fullmatch(spark_type)
        elif declared == "time":
            needs_census = not spark_type.startswith(("date", "timestamp"))
        elif spark_type == "string":
            needs_census = bool(uses & {*COMPUTING, Use.ORDER}) or Use.TEXT not in uses
        else:
            # Whole numbers may be dates, such as 20250304.
            needs_census = spark_type.endswith("int") and uses & COMPUTING == {Use.TIME}
        if needs_census and _folded_name(path) in wanted:
            doubtful.append(path)
    return doubtful


def _in_session_zone(timestamp: str) -> str:
    """Returns SQL that casts a timestamp so that its days are those of the session's time zone.

    Without the cast, Sail would take its days in UTC.
    """
    return f"CAST({timestamp} AS TIMESTAMP)"


def _candidate_kind(
    shapes: Sequence[CellShape], uses: set[Use], role: ValueKind | None
) -> ValueKind | None:
    """Returns the kind to try for a column, or None if it stays text.

    If SQL needs just one kind, that decides: 20250304 could be a number or a date. A column without
    filled cells takes its role's kind, or is a number if SQL adds it. Otherwise the kind that fits
    more cells is chosen, if it fits at least half of them or SQL computes with the column. `shapes`
    are the shapes of the filled cells.
    """
    needed = [kind for use, kind in _NEEDED.items() if use in uses]
    if len(needed) == 1:
        return needed[0]
    if not shapes:
        return role or (NUMBER if Use.SUM in uses else None)
    rows = {kind: sum(s.rows for s in shapes if kind.parse(s)) for kind in (NUMBER, DATE)}
    kind = max(rows, key=rows.__getitem__)
    is_most = 2 * rows[kind] >= sum(shape.rows for shape in shapes)
    return kind if is_most or uses & COMPUTING else None


def _keeps_text(
    per_part: Sequence[TextColumn],
    request: Request,
    usage: Usage,
    role: ValueKind | None,
    cells: set[str],
) -> bool:
    """Returns whether a column must stay text, although it looks like numbers or dates.

    Examples are ids such as 007, labels such as 1.1 and 1.10, and dates that the SQL parses with
    its own pattern. `per_part` has the column in each part, and `cells` has its values if it is a
    label.
    """
    kind, name = per_part[0].kind, per_part[0].called
    uses, shapes = usage.uses(name), [shape for column in per_part for shape in column.shapes]
    is_digits = bool(shapes) and all(shape.text.isdecimal() for shape in shapes)
    # A code is a number that looks like an id, such as 007 or +4930123.
    is_code = kind is NUMBER and not all(map(numbers.is_quantity, shapes))
    unfit = {s.text for column in per_part for s in non_null_shapes(column.unfit)}
    # Months such as 2025-03 sort correctly as text, and SQL can cast them.
    if not shapes and unfit == {"9999-99"}:
        return True
    signs = {shape.text.strip()[-1:] for shape in shapes}
    if kind is NUMBER and {"+", "9"} <= signs:
        # Some exports put a sign after every amount. But 50+ beside a plain 5 means "or more".
        return True
    # SQL that computes gets its type, except for an id that would lose digits, such as 007.
    if uses & COMPUTING:
        return Use.ID in uses and is_digits and is_code
    if is_code and (is_digits or role is not NUMBER):
        return True
    # Money that SQL compares with '0' is still money, however its cells spell that number.
    is_money = role is NUMBER or any(column.currencies for column in per_part)
    may_be_label = (Use.LABEL in uses and role is None) or not is_money
    if kind is NUMBER and may_be_label and numbers.are_labels(cells):
        return True
    # Sorting needs the type, since "10" sorts before "9". But a numeric id stays text if SQL also
    # uses it as text, or if it has more than digits.
    if Use.ORDER in uses:
        is_cut = Use.TEXT in uses and usage.is_id(name)
        return kind is NUMBER and (is_cut or (Use.ID in uses and not is_digits))
    if Use.TEXT in uses or (Use.ID in uses and role is None):
        return True
    if kind is DATE:
        # Dates that SQL parses itself stay text, unless they have times from another zone: the SQL
        # would read those in the business's zone.
        has_times = any(":" in shape.text for shape in shapes)
        needs_zone = has_times and request.clock_zone(name) != request.zone
        is_parsed = Use.SPELLING in uses and not needs_zone
        return is_parsed or (Use.LABEL in uses and role is None and not usage.is_tested(name))
    if Use.SPELLING in uses or (is_digits and usage.partners(name)):
        return True
    # Leave "$5" as text for the amount's role, which checks the sign against the row's currency.
    return usage.is_only_selected(name) and any(column.currencies for column in per_part)


def _takes_type(per_part: Sequence[TextColumn], request: Request, usage: Usage) -> bool:
    """Returns whether the column can be converted: all cells fit, and SQL needs no text of it.

    Raises if SQL needs the type but a cell is unfit, or if it needs both the text and the type.
    `per_part` has the column in each part.
    """
    kind, name = per_part[0].kind, per_part[0].called
    uses, shapes = usage.uses(name), [shape for column in per_part for shape in column.shapes]
    for column in per_part:
        for shape in non_null_shapes(column.unfit):
            if kind is NUMBER or shape.text.strip().lower() != "infinity":
                cell = example_cell(column.part.rows, column.cell, shape)
                _refuse_if_needed(column, request, usage, cell)
                return False
    if request.declared_type(name) or Use.TEXT not in uses:
        return True
    # SQL uses the column as text, and also computes with it or sorts it. It can stay text only if
    # its spelling is so plain that text gives the same result.
    if kind is NUMBER:
        is_plain = Use.ORDER not in uses and all(shape.text.isdecimal() for shape in shapes)
    else:
        pattern = _SORTABLE_TIME + ("Z?" if request.zone == "UTC" else "")
        is_sortable = all(re.fullmatch(pattern, shape.text) for shape in shapes)
        separators = {shape.text[10:11] for shape in shapes} - {""}
        is_plain = is_sortable and request.clock_zone(name) == request.zone
        # Compared as text, 2025-03-04T09:00 sorts after '2025-03-04 10:00'. So a column with T
        # cannot stay text if SQL tests it.
        is_plain &= separators <= {" "} or (separators == {"T"} and not usage.is_tested(name))
    if is_plain or not shapes:
        return False
    raise ChurnError(
        f"{usage.key} uses {name} both as text and as a {kind.noun}.\nRemove text functions such"
        " as replace(), since the column is parsed for you, and test for a blank with IS NULL. Or"
        " say which it is, with"
        f" {request.how_to_type(name, 'number' if kind is NUMBER else 'time')}."
    )


def _refuse_if_needed(column: TextColumn, request: Request, usage: Usage, cell: str) -> None:
    """Raises for an unfit cell if the column's type is declared, computed with or sorted by.

    `cell` is that cell's text, for the message. If this returns, the column can stay text. If it is
    a date or an amount that the run needs, the checks on single rows reject the row later.
    """
    name, noun = column.called, column.kind.noun
    hint = " A two-digit year needs date_order." if column.kind is DATE else ""
    if request.declared_type(name):
        raise ChurnError(
            f"{request.section}.types says that {name} is a {noun}, but {cell!r} is not a {noun}.\n"
            f"Correct the cell or the type.{hint}"
        )
    uses = usage.uses(name)
    is_sorted = Use.ORDER in uses and Use.LABEL not in uses and not usage.is_id(name)
    if uses & COMPUTING or is_sorted or (Use.ORDER in uses and column.kind is DATE):
        raise ChurnError(
            f"{usage.key} uses {name} as a {noun}, but {cell!r} is not a {noun}.\n"
            f"Correct the cell, or leave its row out with an earlier where.{hint} If the column"
            f" is text, say {request.how_to_type(name, 'text')}."
        )


def _typed_value(request: Request, column: TextColumn, others: Sequence[TextColumn]) -> str:
    """Returns SQL for the column's cells as numbers or times.

    Among times, "infinity" becomes 9999-12-31, and a placeholder such as 0000-00-00 becomes null.
    `others` are the columns that may be numbers or dates, whose cells may settle a date order or a
    decimal mark.
    """
    sql, spark_type, _ = convert(request, column, others)
    if column.kind is NUMBER:
        # Engines round a quotient differently, a few decimals beyond those of the dividend. Giving
        # the dividend six decimals moves that difference far below a cent.
        size = re.fullmatch(r"decimal\((\d+),([2-5])\)", spark_type)
        return f"CAST({sql} AS DECIMAL({int(size[1]) + 4},6))" if size else sql
    if not column.shapes and any(":" in s.text for other in others for s in other.shapes):
        # Sail cannot mix a date with a timestamp. So an empty column becomes a timestamp if another
        # column has times.
        spark_type = "timestamp"
    last = f"CAST('9999-12-31' AS {spark_type})"
    value = _in_session_zone(sql) if spark_type == "timestamp" else sql
    is_infinite = f"lower(trim({column.cell})) = 'infinity'"
    is_date = f"NOT {dates.is_no_date(column.cell)}"
    return f"CASE WHEN {is_infinite} THEN {last} WHEN {is_date} THEN {value} END"


def _undo_impossible_dates(typed: TypedPart, request: Request, usage: Usage) -> None:
    """Finds cells such as 30 February, which have a date's shape but are no date.

    A column with one stays text, or raises if SQL needs its type. Runs a Spark job.
    """
    days = {path: column for path, column in typed.columns.items() if column.kind is DATE}
    lost = {
        column.cell: where(
            f"{typed.is_data} AND {typed.values[path]} IS NULL"
            f" AND NOT ({labels.is_blank(column.cell)} OR {dates.is_no_date(column.cell)})",
            column.cell,
        )
        for path, column in days.items()
    }
    found = take_census(typed.part.rows, {}, lost).values
    for path, column in days.items():
        if found[column.cell]:
            _refuse_if_needed(column, request, usage, min(found[column.cell]))
            del typed.values[path], typed.columns[path]
