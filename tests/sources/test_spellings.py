"""What is made of a column's shapes, and of the user's SQL. No engine takes part."""

import re

import pytest
import sqlglot

from churn_etl.sources.sql.checked_conversions import VisibleColumns, with_checked_conversions
from churn_etl.sources.sql.column_usage import Usage, Use
from churn_etl.sources.types import dates, numbers
from churn_etl.sources.types.census import TRAITS, CellShape


def shape(cell):
    traits = (name for name, pattern in TRAITS.items() if re.search(pattern, cell))
    return CellShape(re.sub("[0-9]", "9", cell), "".join(traits))


@pytest.mark.parametrize(
    ("kind", "cells", "options"),
    [
        (dates, ["03/04/2025", "Tue, 3.4.2025 23:00"], ("dmy", "mdy")),
        (dates, ["13/04/2025", "31.1.25"], ("dmy",)),
        (dates, ["4/13/2025 1:00 AM"], ("mdy",)),
        (dates, ["04/4/2025", "2025-03-04", "4 Mar 2025", "00/00/0000", "13/13/2025"], ()),
        (numbers, ["1,234", "$1.234", "(12,345)"], ("point", "comma")),
        (numbers, ["1.5", "0.125", "1,234,567", "1234.567"], ("point",)),
        (numbers, ["1,5", "0,500", "1 234,567", "Rp1.600.650"], ("comma",)),
        (numbers, ["1234", "1 234", "1.2.3", "$ -"], ()),
    ],
)
def test_what_a_cell_proves(kind, cells, options):
    assert {cell: kind.options(shape(cell)) for cell in cells} == dict.fromkeys(cells, options)


def test_codes_are_no_quantities():
    codes = ["01234", "R1", "USD10", "+4930123456", "1234567890123456", "-", "5k"]
    amounts = ["0", "0.5", "-12", "$10", "USD 10", "R1,200.50", "1.5e3", "0.12345678901234567"]
    assert [cell for cell in codes + amounts if numbers.is_quantity(shape(cell))] == amounts


@pytest.mark.parametrize(
    ("cells", "spark_type"),
    [(["1", "-20"], "bigint"), (["1,200", "0.125"], "decimal(7,3)"), (["1", "1e3"], "double")],
)
def test_a_column_of_numbers_is_exact_where_it_can_be(cells, spark_type):
    assert numbers.read("x", [*map(shape, cells)], [], "point")[1] == spark_type


def test_one_spelling_needs_no_test_of_each_cell():
    amounts, _ = numbers.read("x", [*map(shape, ["5", "-12.50"])], [], "point")
    days, _ = dates.read("x", [shape("2025-03-04")], [], "dmy", ("UTC", "UTC"), days_only=True)
    assert "CASE" not in amounts + days


@pytest.mark.parametrize(
    ("cells", "are_labels"),
    [
        *((cells, True) for cells in ("5+ 10", "€5", "+5 -3", "1.1 1.10", "1,5 1,50", "3 3.0")),
        *((cells, False) for cells in ("1.10 1.2", "-5 5 (6)", "1e+3 2", "1.200 1,2", "1,200 1.2")),
    ],
)
def test_numbers_are_labels_if_reading_them_loses_something(cells, are_labels):
    assert numbers.are_labels(cells.split()) == are_labels


@pytest.mark.parametrize(
    ("use", "texts"),
    [
        (Use.NUMBER, ["0 < x", "x BETWEEN -1 AND 1", "sum(trim(x))", "CAST(x AS DECIMAL(9, 2))"]),
        (Use.NUMBER, ["SELECT * FROM (SELECT lag(x) OVER (ORDER BY t) AS y FROM t) WHERE y = 0"]),
        (Use.NUMBER, ["timestamp_seconds(x)", "CASE WHEN a THEN `X` END * 2", "plan.x / 100"]),
        (Use.TIME, ["x >= '2025-01-01'", "year(x)", "x < current_date()", "unix_timestamp(x)"]),
        (Use.ORDER, ["SELECT 1 FROM t ORDER BY x", "x > y", "max(x)", "x ?? is no SQL ("]),
        (Use.ORDER, ["SELECT a, x FROM t ORDER BY 2"]),
        (Use.NUMBER, ["WITH u(a) AS (SELECT x FROM t) SELECT a * 2 FROM u"]),
        (Use.NUMBER, ["SELECT -a FROM (SELECT a FROM t UNION ALL SELECT x FROM u)"]),
        (Use.TEXT, ["x <> ''", "lower(x) = 'false'", "x IN ('a', 'b')", "substr(x, 7, 4)"]),
        (Use.TEXT, ["CAST(replace(x, ',', '') AS DOUBLE) > 0", "CASE x WHEN 'a' THEN 1 END * 2"]),
        (Use.TEXT, ["left(x, 10)", "substr(x, 1, 7)", "left(trim(x), 4)"]),
        (Use.SPELLING, ["to_timestamp(x, 'd/M/yyyy H:mm')", "concat_ws('-', a, x)", "string(x)"]),
        (None, ["SELECT x FROM t GROUP BY x", "x IS NULL", "sum(y) OVER (PARTITION BY x) * 2"]),
        (None, ["try_cast(x AS DOUBLE) > 0", "x = y", "left(y, x)"]),
    ],
)
def test_what_sql_does_with_a_column(use, texts):
    found = {text: Usage("key", text).uses("x") for text in texts}
    assert found == {text: {use} - {None} for text in texts}


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        *((f"{call}(x)", 1) for call in ("to_date", "to_timestamp", "date", "int", "double")),
        *((text, 1) for text in ("x::date", "(x)::decimal(9, 2) + 1", "CAST(t.`x` AS BOOLEAN)")),
        *((text, 1) for text in ("unix_timestamp(x, 'y')", "year(x)", "substring(x FROM 2) * 2")),
        ("to_date(split(x, ' ')[0], 'd/M/y')", 1),
        ("CAST(n AS DECIMAL(3, 1))", 1),
        ("CAST(unknown AS DATE)", 1),
        ("SELECT to_date(y) FROM (SELECT date_format(n, 'd/M/y') AS y FROM t)", 1),
        ("SELECT to_date(y) FROM (SELECT lag(x) OVER (ORDER BY n) AS y FROM t)", 1),
        ("SELECT to_date(y) FROM (SELECT lag(n) OVER (ORDER BY x) AS y FROM t)", 0),
        ("SELECT y * 2 FROM (SELECT replace(x, '$', '') AS y FROM t) -- (", 1),
        ("coalesce(to_date(x, 'd/M/y'), to_date(x, 'y-M-d'))", 1),
        ("coalesce(to_date(x), to_date(unknown))", 2),
        *((text, 0) for text in ("try_cast(x AS DATE)", "CAST(n AS DOUBLE)", "year(n)", "x > y")),
        *((text, 0) for text in ("CAST(NULL AS DATE)", "concat('to_date(x)', x)", "string(x)")),
    ],
)
def test_each_conversion_that_can_fail_is_checked(text, checks):
    edited = with_checked_conversions(Usage("key", text), VisibleColumns(texts={"x"}, typed={"n"}))
    assert edited.count("raise_error") == checks
    assert sqlglot.parse_one(edited, read="spark")
    assert checks or edited == text
