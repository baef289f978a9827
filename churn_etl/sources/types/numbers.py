"""Recognises how numbers are spelled, and builds SQL that parses them.

The work is done on *shapes*. A shape is a cell's text with each digit replaced by 9, such as
$9,999.99, plus *traits*: facts about the digits, such as a leading zero. A *decimal mark* is
"point" or "comma". An argument called `cell` or `name` is SQL for a column.
"""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

from churn_etl.limits import MAX_AMOUNT
from churn_etl.sources.types.census import (
    DIGITS,
    LEADING_ZERO,
    NO_CENTS,
    WIDE_DIGITS,
    CellShape,
    sql_by_shape,
)
from churn_etl.sources.types.currencies import MARK
from churn_etl.sql import floor, literal, where

_IN_ASCII = dict(zip(f"{WIDE_DIGITS}．，−–—’", f"{DIGITS}.,---'", strict=True))  # noqa: RUF001
# Patterns for shapes, in which every digit is a 9. `parse` first replaces each character of a
# currency sign or code with _.
_NUMBER = re.compile(
    r"(?P<before>[^9.,]*)"
    r"(?P<digits>[.,]?9(?:[9.,'\s]*9)?(?:[.,](?!-))?(?P<exponent>[eE][+-]?9{1,3})?)"
    r"(?:[.,]-+)?(?P<after>[^9]*)"
)
_SPACED = r"9{1,3}(?:['\s]999)+"
# For each decimal mark: its character, and a pattern for whole numbers with thousands separators.
# India's 12,34,567 has groups of two digits.
_FORMATS = {
    "point": (".", rf"9{{1,3}}(?:,999?)*,999|{_SPACED}"),
    "comma": (",", rf"9{{1,3}}(?:\.999)+|{_SPACED}"),
}
# The sign of a number, by what stands around its digits: (5) is negative.
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_MOST_DECIMALS, _MOST_DIGITS = 9, 18


class Number(NamedTuple):
    """How a shape spells a number."""

    # How many characters stand before and after the digits.
    margins: tuple[int, int]
    # The digits with their separators. Empty for a lone dash, which accountants write for zero.
    digits: str
    # "-" for a negative number, and otherwise "".
    sign: str
    # The decimal marks with which the shape is a valid number.
    fits: tuple[str, ...]
    # The currency signs and codes beside the digits, such as $ or EUR.
    currencies: tuple[str, ...]
    # Whether it could also be an id or a label: 007, +4930123, R1, USD10, a lone dash.
    is_code: bool


def parse(shape: CellShape) -> Number | None:
    """Returns how the shape spells a number, or None if it is not one."""
    text = shape.text.translate(str.maketrans(_IN_ASCII))
    marks = tuple(MARK.findall(text))
    bare = MARK.sub(lambda mark: "_" * len(mark[0]), text)
    if re.fullmatch(r"[\s_]*-+[\s_]*", bare):
        return Number((0, 0), "", "", tuple(_FORMATS), marks, not marks)
    if "_" in text or not (match := _NUMBER.fullmatch(bare)):
        return None
    signs = re.sub(r"[\s_']", "", match["before"] + match["after"])
    digits = match["digits"].removesuffix(match["exponent"] or "")
    has_zero = LEADING_ZERO in shape.traits
    fits = tuple(
        name
        for name, (mark, grouped) in _FORMATS.items()
        if re.fullmatch(rf"(?:9*|{'' if has_zero else grouped})(?:[{mark}]9*)?", digits)
    )
    if not fits or signs not in _SIGNS:
        return None
    # A code has 16 digits in a row, or looks like a phone number, or ends in digits after a letter.
    is_code = re.search(r"9{16}", digits.split(".")[0]) or re.fullmatch(
        r"\+9{7,}|\w*[^\W9]9+", text
    )
    margins = match.start("digits"), len(text) - match.end("digits")
    is_padded = has_zero and digits.startswith("99")
    return Number(margins, match["digits"], _SIGNS[signs], fits, marks, bool(is_code or is_padded))


def options(shape: CellShape) -> tuple[str, ...]:
    """Returns the decimal marks that fit the shape, or none if the mark makes no difference."""
    number = parse(shape)
    return number.fits if number and re.search("[.,]", number.digits) else ()


def is_quantity(shape: CellShape) -> bool:
    """Returns whether the shape is a number that does not look like an id or a code."""
    return bool((number := parse(shape)) and not number.is_code)


def are_labels(cells: Collection[str]) -> bool:
    """Returns whether cells that look like numbers must stay text.

    They must if parsing would drop a plus or a currency (5+, €5), or would merge two cells (1.1 and
    1.10). `cells` are the column's distinct values, and not shapes or SQL.
    """
    spelled = {cell.strip() for cell in cells}
    if any(MARK.search(cell) or re.search(r"(?<![eE])\+", cell) for cell in spelled):
        return True
    numbers = {cell: n for cell in spelled if (n := parse(CellShape(re.sub(r"\d", "9", cell))))}
    # 1,200 and 1.200 depend on the decimal mark, which the other cells may settle.
    proven = {number.fits[0] for number in numbers.values() if len(number.fits) == 1}
    usual = min(proven, default="point")
    values = set()
    for cell, number in numbers.items():
        point = _FORMATS[usual if usual in number.fits else number.fits[0]][0]
        digits = cell[number.margins[0] : len(cell) - number.margins[1]] if number.digits else "0"
        plain = re.sub(rf"[^\deE+{point}-]", "", digits.translate(str.maketrans(_IN_ASCII)))
        values.add(Decimal(number.sign + plain.replace(point, ".")))
    return len(values) < len(numbers)


def is_whole(shape: CellShape) -> bool:
    """Returns whether the shape is a whole number, like 5 or 5.00, with either decimal mark."""
    return NO_CENTS in shape.traits or not re.search("9[eE]|[.,]9", shape.text)


def read(
    cell: str, shapes: Sequence[CellShape], unfit: Sequence[CellShape], mark: str
) -> tuple[str, str]:
    """Returns SQL that parses the cells, and its type: bigint, decimal or, failing those, double.

    `shapes` are the column's shapes that are numbers. `unfit` are its other shapes, whose cells
    become null. `mark` is the decimal mark for cells such as 1,200, which both marks fit.
    """
    texts: dict[CellShape, str | None] = dict.fromkeys(unfit)
    plain = []
    for shape in shapes:
        if number := parse(shape):
            point = _FORMATS[mark if mark in number.fits else number.fits[0]][0]
            texts[shape] = _as_plain_text(cell, shape, number, point)
            plain.append(re.sub(rf"[^9eE{point}]", "", number.digits).partition(point))
    size = max([1, *(len(whole) for whole, _, _ in plain)])
    scale = max([2, *(len(decimals) for _, _, decimals in plain)])
    if "e" in "".join(map("".join, plain)).lower() or scale > _MOST_DECIMALS or size > _MOST_DIGITS:
        spark_type = "double"
    elif any(point for _, point, _ in plain):
        spark_type = f"decimal({size + scale},{scale})"
    else:
        spark_type = "bigint"
    return f"try_cast({sql_by_shape(cell, texts)} AS {spark_type})", spark_type


def _as_plain_text(cell: str, shape: CellShape, number: Number, point: str) -> str:
    """Returns SQL that rewrites cells of one shape for a cast: (€1.234,50) becomes -1234.50.

    `point` is the character that is the decimal mark in these cells.
    """
    if not number.digits:
        return "'0'"
    if re.fullmatch(r"-?9+(?:\.9+)?", shape.text) and (point == "." or "." not in shape.text):
        return cell
    before, after = number.margins
    text = f"substr({cell}, {before + 1}, length({cell}) - {before + after})"
    changes: dict[str, str] = {}
    for character in sorted(set(shape.text[before : len(shape.text) - after]) - set("9eE+-")):
        plain = _IN_ASCII.get(character, character)
        if plain == "9":
            changes |= dict(zip(WIDE_DIGITS, DIGITS, strict=True))
        else:
            changes[character] = {point: ".", "-": "-"}.get(plain, "")
    if changes:
        # `translate` deletes the characters that have no replacement, so they must come last.
        old = "".join(sorted(changes, key=lambda character: not changes[character]))
        text = f"translate({text}, {literal(old)}, {literal(''.join(changes.values()))})"
    return f"concat('-', {text})" if number.sign else text


def as_double(name: str) -> str:
    """Returns SQL for the value as a double, or null if it is NaN or infinite."""
    return where(f"abs(CAST({name} AS DOUBLE)) < CAST('inf' AS DOUBLE)", f"CAST({name} AS DOUBLE)")


def hundredths(name: str, spark_type: str) -> str:
    """Returns SQL for a number as a bigint of hundredths, rounded half up: 1.005 becomes 101.

    A number beyond `MAX_AMOUNT` becomes that limit, so that the quality rules see it and reject it.
    """
    limit = MAX_AMOUNT * 100
    decimal = re.fullmatch(r"decimal\((\d+),(\d+)\)", spark_type)
    if decimal and int(decimal[2]) == 2 and int(decimal[1]) <= 18:
        # Decimal arithmetic is slow. Below the limit, a double is off by far less than half a cent.
        exact = f"CAST(rint(CAST({name} AS DOUBLE) * 100) AS BIGINT)"
        if 10 ** (int(decimal[1]) - 2) <= MAX_AMOUNT:
            return exact
        return f"IF({name} IS NULL, NULL, least(greatest({exact}, -{limit}), {limit}))"
    size = f"CAST({name} AS DOUBLE)"
    exact = f"CAST(CAST({name} AS DECIMAL(18,2)) * 100 AS BIGINT)"
    if spark_type in ("float", "double"):
        # The writer meant 1.005, though the double is 1.00499999999999989. Engines round that
        # differently in a cast to decimal. So compare it with the double nearest to the half cent,
        # on which they agree.
        size = f"CAST(CAST({name} AS STRING) AS DOUBLE)" if spark_type == "float" else name
        below = floor(f"abs({size}) * 100")
        rounded = f"{below} + IF(abs({size}) >= ({below} + 0.5D) / 100, 1, 0)"
        exact = f"CAST(signum({size}) * ({rounded}) AS BIGINT)"
    return (
        f"CASE WHEN isnan({size}) THEN NULL"
        f" WHEN abs({size}) >= {MAX_AMOUNT} THEN CAST(signum({size}) AS BIGINT) * {limit}"
        f" ELSE {exact} END"
    )
