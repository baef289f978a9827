"""One aggregate that tells how text columns are spelled, in a few dozen rows at any size."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.limits import MAX_LABELS
from churn_etl.sql import aggregate, extend, literal, matches, select

# The GPU's patterns cannot repeat \D.
_GAP = "[^0-9]"
_OVER_TWELVE = f"(?:1[3-9]|[23][0-9]){_GAP}"
# What the digits tell, which a shape would lose. A cell has each letter whose pattern it matches.
LEADING_ZERO, NO_CENTS, DAY_FIRST, DAY_SECOND, SAME_TWICE = "zcfsq"
TRAITS = {
    LEADING_ZERO: f"^{_GAP}*0",
    NO_CENTS: "[.,]00?$",
    DAY_FIRST: f"^{_GAP}*{_OVER_TWELVE}",
    DAY_SECOND: f"^{_GAP}*[0-9][0-9]?{_GAP}+{_OVER_TWELVE}",
    SAME_TWICE: f"^{_GAP}*(?:{'|'.join(f'0?{n}{_GAP}+0?{n}' for n in range(13))}){_GAP}",
}
DIGITS, WIDE_DIGITS = "0123456789", "０１２３４５６７８９"  # noqa: RUF001
_LONGEST = 80


class Shape(NamedTuple):
    """Cells that differ only in their digits, each of which is a 9 in `text`: $9,999.99."""

    text: str
    traits: str = ""
    rows: int = 1


class Census(NamedTuple):
    """Each column's commonest shapes or values, up to `MAX_LABELS`. Nulls are left out."""

    shapes: dict[str, list[Shape]]
    values: dict[str, Counter[str]]


def folded(cell: str) -> str:
    nines = "9" * len(DIGITS) + WIDE_DIGITS[-1] * len(WIDE_DIGITS)
    return f"translate({cell}, {literal(DIGITS + WIDE_DIGITS)}, {literal(nines)})"


def _with_traits(cell: str) -> str:
    traits = (f"IF({matches(cell, pattern)}, '{name}', '')" for name, pattern in TRAITS.items())
    text = f"IF(length({cell}) > {_LONGEST}, 'long', {folded(cell)})"
    return f"concat({', '.join(traits)}, '|', {text})"


def _counted(entries: DataFrame, *, as_shape: str) -> DataFrame:
    """Sums `cells` by `place` and `cell`, which first becomes its shape where `as_shape` holds."""
    entry = {"cell": f"IF({as_shape}, {_with_traits('cell')}, cell)"}
    rows = select(entries, entry, keep=["place", "cells"])
    return aggregate(rows, ["place", "cell"], {"cells": "sum(cells)"})


def take_census(rows: DataFrame, shaped: Mapping[str, str], counted: Mapping[str, str]) -> Census:
    """Both give SQL for text, by name. Runs a job, if there is any."""
    census = Census({name: [] for name in shaped}, {name: Counter() for name in counted})
    names, cells = [*shaped, *counted], [*shaped.values(), *counted.values()]
    if not cells:
        return census
    stacked = rows.selectExpr(f"posexplode(array({', '.join(cells)})) AS (place, cell)")
    # Labels have few values, so they are counted before the patterns are tried on them.
    labels = [place for place, name in enumerate(shaped) if name in counted]
    is_label = f"place IN ({', '.join(map(str, labels))})" if labels else "false"
    singles = stacked.where("cell IS NOT NULL").selectExpr("*", "1 AS cells")
    counts = _counted(singles, as_shape=f"place < {len(shaped)} AND NOT {is_label}")
    if labels:
        counts = _counted(counts, as_shape=is_label)
    ranked = extend(
        counts, {"rank": "row_number() OVER (PARTITION BY place ORDER BY cells DESC, cell)"}
    )
    for place, text, count, _ in sorted(ranked.where(f"rank <= {MAX_LABELS}").collect()):
        if place < len(shaped):
            traits, _, folded = text.partition("|")
            census.shapes[names[place]].append(Shape(folded, traits, count))
        else:
            census.values[names[place]][text] = count
    return census


def by_shape(cell: str, readings: Mapping[Shape, str | None]) -> str:
    """SQL that gives each cell the reading of its shape. Usually there is only one."""
    if len(set(readings.values())) <= 1:
        return next(iter(readings.values()), None) or "NULL"
    by_text = {shape.text: sql for shape, sql in readings.items()}
    if all(by_text[shape.text] == sql for shape, sql in readings.items()):
        key, cases = folded(cell), by_text
    else:
        key = _with_traits(cell)
        cases = {f"{shape.traits}|{shape.text}": sql for shape, sql in readings.items()}
    groups: dict[str, list[str]] = {}
    for text, sql in cases.items():
        if sql:
            groups.setdefault(sql, []).append(literal(text))
    whens = (f"WHEN {key} IN ({', '.join(texts)}) THEN {sql}" for sql, texts in groups.items())
    return f"CASE {' '.join(whens)} END"


def example(rows: DataFrame, cell: str, shape: Shape) -> str:
    """A cell of that shape, for a message. Runs a job."""
    alike = rows.where(f"{_with_traits(cell)} = {literal(f'{shape.traits}|{shape.text}')}")
    return str(alike.selectExpr(f"min({cell})").collect()[0][0])
