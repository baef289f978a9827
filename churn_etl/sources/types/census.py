"""Counts how text columns are spelled, with one query that returns few rows for any table.

A cell's *shape* is its text with every digit replaced by 9: $1,234.50 has the shape $9,999.99. A
million amounts have only a few shapes, so the driver can study each shape in Python, and then build
SQL that parses it. A *trait* keeps a fact about the digits that the shape would lose, such as a
leading zero. The *census* is the count of each shape, or of each value, in each column.

An argument called `cell` is SQL for a column's text.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.limits import MAX_LABELS
from churn_etl.sql import aggregate, extend, literal, matches, select

# The GPU's patterns cannot repeat \D.
_NOT_DIGIT = "[^0-9]"
_OVER_TWELVE = f"(?:1[3-9]|[23][0-9]){_NOT_DIGIT}"
# The same number twice, as in 03/03/2025, where the order of day and month makes no difference.
_EQUAL_PAIR = "|".join(f"0?{n}{_NOT_DIGIT}+0?{n}" for n in range(13))
# Each trait is one letter. A cell has every trait whose pattern it matches. Examples, in order:
# 007; 5.00; 25/04/2025; 04/25/2025; 03/03/2025.
LEADING_ZERO, NO_CENTS, DAY_FIRST, DAY_SECOND, SAME_TWICE = "zcfsq"
TRAITS = {
    LEADING_ZERO: f"^{_NOT_DIGIT}*0",
    NO_CENTS: "[.,]00?$",
    DAY_FIRST: f"^{_NOT_DIGIT}*{_OVER_TWELVE}",
    DAY_SECOND: f"^{_NOT_DIGIT}*[0-9][0-9]?{_NOT_DIGIT}+{_OVER_TWELVE}",
    SAME_TWICE: f"^{_NOT_DIGIT}*(?:{_EQUAL_PAIR}){_NOT_DIGIT}",
}
DIGITS, WIDE_DIGITS = "0123456789", "０１２３４５６７８９"  # noqa: RUF001
_LONGEST_SHAPE, _LONGEST_DAY = 80, len("2025-01-31")
# The start of an ISO date, whose order is known and which is no number. It needs no traits.
_ISO_DATE = "^[1-9][0-9][0-9][0-9]-[0-9][0-9]-"


class CellShape(NamedTuple):
    """Cells that differ only in their digits, such as all those that look like $9,999.99."""

    text: str
    # The letters of the `TRAITS` that these cells have.
    traits: str = ""
    # How many cells have this shape.
    rows: int = 1


class Census(NamedTuple):
    """Each column's commonest shapes or values, with their counts, by the column's name.

    A column has at most `MAX_LABELS` entries. Nulls are left out.
    """

    shapes: dict[str, list[CellShape]]
    values: dict[str, Counter[str]]


def digits_as_nines(cell: str) -> str:
    """Returns SQL for the cell with each digit replaced by 9. Full-width digits stay wide."""
    nines = "9" * len(DIGITS) + WIDE_DIGITS[-1] * len(WIDE_DIGITS)
    return f"translate({cell}, {literal(DIGITS + WIDE_DIGITS)}, {literal(nines)})"


def _with_traits(cell: str) -> str:
    """Returns SQL for the cell's traits and shape as one text: 'c|$9.99' for $5.00.

    A cell of over `_LONGEST_SHAPE` characters has the shape 'long'.
    """
    traits = (f"IF({matches(cell, pattern)}, '{name}', '')" for name, pattern in TRAITS.items())
    text = f"IF(length({cell}) > {_LONGEST_SHAPE}, 'long', {digits_as_nines(cell)})"
    letters = f"IF({matches(cell, _ISO_DATE)}, '', concat({', '.join(traits)}))"
    return f"concat({letters}, '|', {text})"


def take_census(rows: DataFrame, shaped: Mapping[str, str], counted: Mapping[str, str]) -> Census:
    """Returns the shapes of the `shaped` columns, and the values of the `counted` columns.

    Both map a name to SQL for text. All columns are counted in one Spark job, or in none if both
    are empty.
    """
    census = Census({name: [] for name in shaped}, {name: Counter() for name in counted})
    names, cells = [*shaped, *counted], [*shaped.values(), *counted.values()]
    if not cells:
        return census
    # One row for each cell. `place` is the position of its column in `names`.
    stacked = rows.selectExpr(f"posexplode(array({', '.join(cells)})) AS (place, cell)")
    # Finding a cell's traits is slow, so it is done once for each distinct value, after counting
    # (`late`). Long cells such as timestamps hardly repeat, so they become shapes before counting
    # (`early`). A column that is also in `counted` holds labels, which repeat even when long.
    labels = "".join(f" AND place != {at}" for at, name in enumerate(shaped) if name in counted)
    is_long = f"place < {len(shaped)} AND length(cell) > {_LONGEST_DAY}{labels}"
    singles = extend(stacked.where("cell IS NOT NULL"), {"is_shape": is_long})
    early = {"cell": f"IF(is_shape, {_with_traits('cell')}, cell)"}
    keys = ["place", "is_shape"]
    counts = aggregate(select(singles, early, keep=keys), [*keys, "cell"], {"cells": "count(1)"})
    late = {"cell": f"IF(place < {len(shaped)} AND NOT is_shape, {_with_traits('cell')}, cell)"}
    shapes = select(counts, late, keep=["place", "cells"])
    counts = aggregate(shapes, ["place", "cell"], {"cells": "sum(cells)"})
    ranked = extend(
        counts, {"rank": "row_number() OVER (PARTITION BY place ORDER BY cells DESC, cell)"}
    )
    for place, text, count, _ in sorted(ranked.where(f"rank <= {MAX_LABELS}").collect()):
        if place < len(shaped):
            traits, _, shape_text = text.partition("|")
            census.shapes[names[place]].append(CellShape(shape_text, traits, count))
        else:
            census.values[names[place]][text] = count
    return census


def sql_by_shape(cell: str, readings: Mapping[CellShape, str | None]) -> str:
    """Returns SQL that picks, for each cell, the expression that `readings` has for its shape.

    `readings` maps each shape to SQL that parses cells of that shape, or to None for null. Usually
    all shapes have the same SQL, and it is returned without a CASE.
    """
    if len(set(readings.values())) <= 1:
        return next(iter(readings.values()), None) or "NULL"
    by_text = {shape.text: sql for shape, sql in readings.items()}
    # Traits cost a regular expression each, so test them only if the reading depends on them.
    if all(by_text[shape.text] == sql for shape, sql in readings.items()):
        key, cases = digits_as_nines(cell), by_text
    else:
        key = _with_traits(cell)
        cases = {f"{shape.traits}|{shape.text}": sql for shape, sql in readings.items()}
    groups: dict[str, list[str]] = {}
    for text, sql in cases.items():
        if sql:
            groups.setdefault(sql, []).append(literal(text))
    whens = (f"WHEN {key} IN ({', '.join(texts)}) THEN {sql}" for sql, texts in groups.items())
    return f"CASE {' '.join(whens)} END"


def example_cell(rows: DataFrame, cell: str, shape: CellShape) -> str:
    """Returns a real cell of that shape, to show in an error message. Runs a Spark job."""
    alike = rows.where(f"{_with_traits(cell)} = {literal(f'{shape.traits}|{shape.text}')}")
    return str(alike.selectExpr(f"min({cell})").collect()[0][0])
