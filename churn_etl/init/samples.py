"""A table's first rows as text, and the dates and numbers that a run would read in them.

A cell's shape is its text with every digit replaced by 9, such as "99/99/9999", plus traits such as
"the first number is above 12". The readers in `sources/types/` turn shapes into SQL, which the
engine (Spark or Sail) runs here too. A meaning is a key of words.toml, such as "start" or "amount",
which lists the column names that have that meaning.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from churn_etl.init.words import means
from churn_etl.sources.types import dates, numbers
from churn_etl.sources.types.census import DIGITS, TRAITS, CellShape
from churn_etl.sources.types.labels import NO_WORDS, YES_WORDS
from churn_etl.sql import backticked, numbers_from_one

# A time zone's abbreviation after a time, as in Recurly's "2025-03-04 10:00:00 PST".
ZONE_LETTERS = r" [A-Z]{1,3}T$"
YES, NO = ({word.lower() for word in words} for words in (YES_WORDS, NO_WORDS))

# The meanings of columns that hold dates.
_TIMES = ("start", "end", "notice", "date", "trial_end", "trial_start", "renews", "paused")
_AS_NINES = str.maketrans(DIGITS, "9" * len(DIGITS))
_TRAITS = {name: re.compile(pattern) for name, pattern in TRAITS.items()}
_EPOCH = datetime(1970, 1, 1)
_date_fields, _number_spelling = cache(dates.parse), cache(numbers.parse)


def _shape(cell: str) -> CellShape:
    """Returns the cell's shape, without any zone letters. The cell must not be empty."""
    text = (re.sub(ZONE_LETTERS, "", cell) if cell[-1] == "T" else cell).translate(_AS_NINES)
    # Traits are slow to find, and an ISO date has none that matter.
    if text.startswith("9999-99-99"):
        return CellShape(text)
    return CellShape(text, "".join(name for name, sign in _TRAITS.items() if sign.search(cell)))


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """A column's name, and its cells in the rows that were read."""

    name: str
    # The text of each row. A null is "".
    cells: Sequence[str]
    # Whether the file holds objects or lists here. The cells are then JSON.
    is_nested: bool = False

    @property
    def sql(self) -> str:
        """The name, quoted for SQL."""
        return backticked(self.name)

    @cached_property
    def cell_counts(self) -> Counter[str]:
        """How often each non-empty cell occurs."""
        return Counter(filter(None, self.cells))

    @cached_property
    def shapes(self) -> dict[str, CellShape]:
        """The shape of each distinct non-empty cell."""
        return {cell: _shape(cell) for cell in self.cell_counts}

    @cached_property
    def kind(self) -> str:
        """What the column holds: "date", "number", "text" or "empty".

        It holds dates or numbers if at least half of its first 100 distinct values do. A few cells
        of another kind do not matter here, because a run reports them.
        """
        shapes = [*map(_shape, islice(self.cell_counts, 100))]
        # Only the column's name can tell a date such as 20250304 or 1741082400 from an id.
        is_time = means(self.name, *_TIMES, "created", "version")
        days = [
            shape
            for shape in shapes
            if _date_fields(shape) and (is_time or not _number_spelling(shape))
        ]
        counts = {"date": len(days), "number": sum(map(numbers.is_quantity, shapes))}
        majorities = (kind for kind, count in counts.items() if 2 * count >= len(shapes))
        return next(majorities, "text") if shapes else "empty"

    @property
    def is_flag(self) -> bool:
        """Whether every non-empty cell is a word for yes or no. 1 and 0 are such words."""
        return all(cell.lower() in YES or cell.lower() in NO for cell in self.cell_counts)

    @property
    def is_unique(self) -> bool:
        """Whether every row has a value of its own."""
        return len(self.cell_counts) == len(self.cells)

    def each(self, judge: Callable[[str], Any]) -> list[Any]:
        """Returns `judge(cell)` for each row. It is called once for each distinct cell."""
        results = {cell: judge(cell) for cell in (*self.cell_counts, "")}
        return [results[cell] for cell in self.cells]


@dataclass(frozen=True, eq=False)
class TableSample:
    """A file, a folder of like files or a database's table, and its first rows."""

    # Relative to the folder that `init` was given.
    path: str
    # The engine that reads the dates and numbers.
    spark: SparkSession
    columns: Sequence[ColumnSample] = ()
    # False if the table has more rows than were read.
    is_whole: bool = True
    # For a table without columns, why it could not be read.
    note: str = ""
    # For a table of a database: the address as the user gave it, and the table's name there.
    database: str = ""
    database_table: str = ""
    # The values that the engine has read, by their column and the SQL that read them.
    _converted: dict[tuple[ColumnSample, str], list[Any]] = field(default_factory=dict)

    @property
    def rows(self) -> range:
        """The positions of the rows that were read."""
        return range(len(self.columns[0].cells) if self.columns else 0)

    @property
    def name(self) -> str:
        """The path or, in a database, the table's name without its schema."""
        return self.database_table.rpartition(".")[2] or self.path

    @property
    def stem(self) -> str:
        """The file's name without its folder and extension, fit to name a section."""
        return re.sub(r"(?a)\W+", "_", self.name.rpartition("/")[2].partition(".")[0]).strip("_")

    def columns_meaning(self, meaning: str, *kinds: str) -> list[ColumnSample]:
        """Returns the columns whose name has this meaning. With `kinds`, only of those kinds.

        For example, `columns_meaning("start", "date")` finds `started_on` if its cells are dates.
        """
        return [
            column
            for column in self.columns
            if means(column.name, meaning) and (not kinds or column.kind in kinds)
        ]

    def columns_of_kind(self, kind: str) -> list[ColumnSample]:
        return [column for column in self.columns if column.kind == kind]

    @cached_property
    def date_orders(self) -> list[str]:
        """The orders, "dmy" or "mdy", that fit the table's dates. Empty if either reads alike."""
        shapes = {
            shape for column in self.columns_of_kind("date") for shape in column.shapes.values()
        }
        # Dates with full stops, such as 03.04.2025, have the day first by convention.
        dotted = any(re.match(r"99?\.99?\.", shape.text) for shape in shapes)
        return _possible_options(shapes, dates.options, "dmy" if dotted else None)

    def decimal_marks(self, amount: ColumnSample) -> list[str]:
        """Returns the decimal marks that fit this column, or none if the mark is irrelevant.

        If the column alone is ambiguous, as 1,234 is, the table's other numbers may decide.
        """
        own = _possible_options(set(amount.shapes.values()), numbers.options)
        if len(own) < 2:
            return own
        shapes = {
            shape for column in self.columns_of_kind("number") for shape in column.shapes.values()
        }
        return _possible_options(shapes, numbers.options)

    def times(self, column: ColumnSample) -> list[datetime | None]:
        """Returns each cell's time in UTC, or None. An ambiguous date is read day first."""
        shapes = [*filter(_date_fields, set(column.shapes.values()))]
        order = [*self.date_orders, "dmy"][0]
        sql, kind = dates.read("cell", shapes, (), order, ("UTC", "UTC"), days_only=False)
        seconds = dates.midnight(sql) if kind == "date" else f"floor(CAST({sql} AS DOUBLE))"
        return self._convert(column, shapes, seconds, _time_at, None)

    def numbers(self, column: ColumnSample) -> list[Decimal]:
        """Returns each cell's number, or 0 if it has none."""
        shapes = [*filter(_number_spelling, set(column.shapes.values()))]
        sql, _ = numbers.read("cell", shapes, (), [*self.decimal_marks(column), "point"][0])
        return self._convert(column, shapes, sql, lambda value: Decimal(str(value)), Decimal(0))

    def _convert(
        self,
        column: ColumnSample,
        shapes: Sequence[CellShape],
        sql: str,
        to_python: Callable[[Any], Any],
        default: Any,
    ) -> list[Any]:
        """Returns each row's result of `sql`, as `to_python` converts it. The engine runs the SQL.

        `sql` reads a column called `cell`, and is run on the distinct cells that have one of
        `shapes`. Any other cell, and a null result, gives `default`. Results are cached.
        """
        if (column, sql) not in self._converted:
            wanted, values = set(shapes), {}
            if cells := [cell for cell, shape in column.shapes.items() if shape in wanted]:
                # One long text reaches an engine far sooner than many rows do. Each cell is cut to
                # its shape's length, which drops any zone letters.
                texts = F.lit("|".join(cell[: len(column.shapes[cell].text)] for cell in cells))
                split = F.posexplode(F.split(texts, "[|]")).alias("at", "cell")
                rows = numbers_from_one(self.spark, 1).select(split).selectExpr("at", f"{sql} AS v")
                values = {cells[at]: to_python(v) for at, v in rows.collect() if v is not None}
            self._converted[column, sql] = [values.get(cell, default) for cell in column.cells]
        return self._converted[column, sql]


def _time_at(seconds: int) -> datetime | None:
    """Returns the time so many seconds after 1970, or None for a placeholder such as 0001-01-01."""
    # The limit leaves room to add a term to a date such as 9999-12-31.
    return _EPOCH + timedelta(seconds=min(seconds, 2**37)) if seconds > -(2**35) else None


def _possible_options(
    shapes: set[CellShape],
    options: Callable[[CellShape], tuple[str, ...]],
    usual: str | None = None,
) -> list[str]:
    """Returns the date orders or decimal marks that these shapes leave possible, sorted.

    `options` gives those that fit one shape. A shape with only one proves it, as 31/01/2025 proves
    day first. Without any proof the result is `usual`, or else every option that fits a shape.
    """
    allowed = set(filter(None, map(options, shapes)))
    proven = {fits[0] for fits in allowed if len(fits) == 1} or {usual} - {None}
    return sorted(map(str, proven or {option for fits in allowed for option in fits}))
