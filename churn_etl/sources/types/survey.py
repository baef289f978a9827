"""Studies how each part of a table is spelled, and decides the types for the table as a whole.

A *part* is a group of files that are read the same way. Its *census* is one query that counts the
values of its labels, and the *shapes* of its dates and numbers: their text with each digit replaced
by 9. An *attribute* is a column that describes a customer, and may hold numbers or text.

A *label* is a category's text, such as a product's name, and a *measure* is a number that is read
as a double, such as a quantity. A `request` says which columns to read, and holds the user's
settings for the table.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from churn_etl.limits import MAX_KEY_CHARACTERS
from churn_etl.schema import Content
from churn_etl.sources.malformed_files import fault_expressions, raise_for_faults
from churn_etl.sources.parts import MALFORMED, SAYS_TOTAL, Part, is_total
from churn_etl.sources.request import Request
from churn_etl.sources.types import currencies, keys, labels, numbers
from churn_etl.sources.types.census import CellShape, Census, digits_as_nines, take_census
from churn_etl.sources.types.conform import NUMERIC, as_measure, as_text
from churn_etl.sources.types.infer_types import (
    DATE,
    NUMBER,
    TextColumn,
    TypedSql,
    convert,
    non_null_shapes,
    text_column,
)
from churn_etl.sql import where

_PARSED = (Content.DATE, Content.NUMBER, Content.MEASURE, Content.ATTRIBUTE)
_LABELLED = (Content.ATTRIBUTE, Content.LABEL)
# What an attribute can be, from narrow to wide.
_TYPES = ("bigint", "double", "string")
# The census entry that pairs a row's currency code with its amount's shape: "EUR|$9.99".
_CODED_AMOUNT = "_coded_amount"


@dataclass(frozen=True)
class Survey:
    """What the census found in one part."""

    # The part, without its rows of totals.
    part: Part
    census: Census
    # The columns that hold dates or numbers as text.
    columns: dict[str, TextColumn]
    # How many rows of totals, such as a spreadsheet's last row, were left out.
    total_rows: int


def survey_part(part: Part, request: Request, path: str) -> Survey:
    """Returns the survey of a part, and raises if the file has a fault such as a wrong encoding.

    It runs one Spark job, or none if every column already has the type that it needs.
    """
    contents, types = request.table.columns, dict(part.rows.dtypes)
    cells, counted = _columns_to_count(part, request)
    total = is_total(part, [name for name in contents if contents[name] is Content.DATE])
    is_data = f"NOT ({total or 'false'} OR {MALFORMED if MALFORMED in types else 'false'})"
    others = fault_expressions(part, request) | ({SAYS_TOTAL: where(total, "''")} if total else {})
    census = take_census(
        part.rows,
        {name: where(is_data, cell) for name, cell in cells.items()},
        {name: where(is_data, cell) for name, cell in counted.items()} | others,
    )
    raise_for_faults(census.values, request, path)
    if total_rows := census.values.get(SAYS_TOTAL, Counter()).total():
        part = replace(part, rows=part.rows.where(f"NOT {total}"))
    columns = {}
    for name, shapes in census.shapes.items():
        kind = DATE if contents[name] is Content.DATE else NUMBER
        column = text_column(request, part, cells[name], request.finder.called(name), shapes, kind)
        # In an amount a lone dash means zero. In a measure it may mean that nothing was measured,
        # so it becomes null.
        dashes = [s for s in shapes if contents[name] is Content.MEASURE and not s.text.strip(" -")]
        fitting = [shape for shape in column.shapes if shape not in dashes]
        columns[name] = replace(column, shapes=fitting, unfit=[*column.unfit, *dashes])
    return Survey(part, census, columns, total_rows)


def _columns_to_count(part: Part, request: Request) -> tuple[dict[str, str], dict[str, str]]:
    """Returns SQL for the columns to count by shape, and SQL for those to count by value.

    Possible dates and numbers are counted by shape, and labels and currencies by value. An
    attribute that is stored as text is in both, since it may turn out to hold either.
    """
    contents, types = request.table.columns, dict(part.rows.dtypes)
    cells, counted = {}, {}
    for name, content in contents.items():
        is_text = types[name] in ("string", "binary")
        if is_text and content in _PARSED:
            cells[name] = f"CAST({name} AS STRING)"
        elif content is Content.DATE and NUMERIC.fullmatch(types[name]):
            cells[name] = keys.from_typed(name, types[name])
        if is_text and content in _LABELLED:
            text = f"substr(CAST({name} AS STRING), 1, {MAX_KEY_CHARACTERS + 1})"
            counted[name] = labels.free_text(text)
    for name in types.keys() - contents.keys():
        if request.finder.watches(name) and types[name] == "string":
            counted[name] = f"substr({name}, 1, 40)"
    if "currency" in contents and ("amount" in cells or not part.is_typed):
        amount = digits_as_nines(f"substr({cells['amount']}, 1, 40)") if "amount" in cells else "''"
        counted[_CODED_AMOUNT] = f"concat({currencies.CURRENCY_CODE}, '|', {amount})"
    return cells, counted


def _attribute_type(request: Request, name: str, surveys: Sequence[Survey]) -> str:
    """Returns bigint, double or string: the narrowest type that holds an attribute in all parts.

    The attribute is also a string if the user declared it as text, if it has only blank text in
    every part, or if parsing would lose something, as it would merge 1.1 and 1.10.
    """
    if request.declared_type(request.finder.called(name)) == "text":
        return "string"
    found = set()
    for each in surveys:
        stored_type = dict(each.part.rows.dtypes)[name]
        if name in each.columns:
            found |= set(map(_type_of, non_null_shapes(each.census.shapes[name])))
        elif re.fullmatch(r"\w*int|decimal\((?:\d|1[0-8]),0\)", stored_type):
            found.add("bigint")
        else:
            found.add("double" if NUMERIC.fullmatch(stored_type) else "string")
    widest = max(found, key=_TYPES.index, default="string")
    cells = {cell for each in surveys for cell in each.census.values.get(name, ())}
    return "string" if widest == "string" or numbers.are_labels(cells) else widest


def _type_of(shape: CellShape) -> str:
    """Returns the narrowest type for an attribute's cells of this shape."""
    if not numbers.is_quantity(shape):
        return "string"
    return "bigint" if numbers.is_whole(shape) else "double"


def convert_columns(
    request: Request,
    survey: Survey,
    surveys: Sequence[Survey],
    instants: Sequence[str],
) -> dict[str, TypedSql]:
    """Returns SQL that converts one part's labels, attributes, and unparsed dates and numbers.

    `survey` is that part's survey, and `surveys` has those of all parts, so that all get the same
    types and spellings. The date columns in `instants` keep their time of day.
    """
    contents, types = request.table.columns, dict(survey.part.rows.dtypes)
    attributes = {
        name: _attribute_type(request, name, surveys) if content is Content.ATTRIBUTE else "string"
        for name, content in contents.items()
        if content in _LABELLED
    }
    text_attributes = [name for name, spark_type in attributes.items() if spark_type == "string"]
    others = [
        column for s in surveys for name, column in s.columns.items() if name not in text_attributes
    ]
    typed = {
        name: convert(request, column, others, days_only=name not in instants)
        for name, column in survey.columns.items()
        if name not in text_attributes
    }
    for name, wanted in attributes.items():
        sql, spark_type, choice = typed.get(name) or TypedSql(name, types[name])
        if wanted == "string":
            counts = sum((s.census.values.get(name, Counter()) for s in surveys), Counter[str]())
            sql = labels.respelled(labels.free_text(as_text(sql, spark_type)), counts)
        elif wanted == "double":
            sql = as_measure(sql, spark_type)
        typed[name] = TypedSql(f"CAST({sql} AS {wanted})", wanted, choice)
    return typed


def unconverted_currencies(
    request: Request, surveys: Sequence[Survey], earlier: Set[currencies.CurrencyMark]
) -> frozenset[currencies.CurrencyMark]:
    """Returns the currency signs and codes in the table. Raises if they mean several currencies.

    If the table has a `currency` column, its amounts will be converted to one currency. Then this
    returns an empty set, and raises only if an amount's sign contradicts its row's code, as € does
    USD. `earlier` has the signs and codes that were seen before the user's SQL ran.
    """
    table, found = request.table, set(earlier)
    if "currency" in table.columns:
        codes = set()
        for entry in (e for s in surveys for e in s.census.values.get(_CODED_AMOUNT, ())):
            code, _, text = entry.partition("|")
            if not labels.is_null_word(code):
                codes.add(code)
                number = numbers.parse(CellShape(text))
                currencies.require_agreement(
                    table.name, number.currencies if number else (), [code]
                )
        currencies.require_agreement(table.name, (each.mark for each in earlier), codes)
        return frozenset()
    for each in surveys:
        for name, column in each.columns.items():
            if table.columns[name] is Content.NUMBER:
                found |= {currencies.CurrencyMark(table.name, mark) for mark in column.currencies}
        for name, values in each.census.values.items():
            if request.finder.watches(name):
                found |= currencies.marks_in_column(table.name, values)
    currencies.require_one(found, request.currency, has_config=bool(request.section))
    return frozenset(found)
