"""Single values, through the conforming step."""

import random
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest
from chispa import assert_column_equality

from churn_etl import ChurnError
from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.ingest.money import term_months
from churn_etl.lab import labels
from churn_etl.schema import Content, Table
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.parts import Part
from churn_etl.sources.reading import OpenedTable, conform_table
from churn_etl.sources.request import Request
from churn_etl.sql import literal

pytestmark = pytest.mark.usefixtures("interpreted")

LIMIT = 10**12
UUID = "123e4567-e89b-42d3-a456-426614174000"


def conformed(spark, content, values, **spelling):
    rows = spark.sql(f"SELECT explode(array({', '.join(values)})) AS x")
    request = Request(
        Session(spark), ColumnFinder(Table("t", {"x": content})), Spelling(**spelling)
    )
    part = Part(rows, "", is_typed=rows.dtypes != [("x", "string")])
    source = conform_table(request, OpenedTable("t", "sql", 0, [part]))
    return [row.x for row in source.rows.collect()]


def check_text(spark, content, expected, **spelling):
    found = conformed(spark, content, map(literal, expected), **spelling)
    assert dict(zip(expected, found, strict=True)) == expected


def test_amounts_as_text(spark):
    readable = {
        123450: [
            *("1234.5", "1234,50", "1,234.50", "1.234,5", "1 234,50", "1\u00a0234,5", "1'234.50"),
            *("$1,234.50", "1.234,50 $", "USD 1234.5", "US$ 1.234,50", "+1234.5", " 1234.5 "),
            *("1.2345E3", "1.234500e+03", "1234.499"),
            "\uff11\uff12\uff13\uff14\uff0e\uff15",
        ],
        -500: ["-5", "\u22125.00", "(5.00)", "5.00-", "-$5", "$-5", "($5.00)", "-50e-1"],
        2985: ["29.850000381469727", "29.845"],
        50: [".5", ",5", "0,500", "5e-1"],
        12345678900: ["123,456,789", "123.456.789", "12,34,56,789"],
        123400: ["1,234", "1234.", "1234,-"],
        0: ["$ -", " $-   ", "- $", "-", "\u2013"],
        LIMIT: ["1e30", "99999999999999999999999999999999999999999"],
        None: [
            *("", "NA", "NaN", "Infinity", "#DIV/0!", "about 5", "5 6", "1,23,4", "1.2.3", "--5"),
            *("(5", "5%", "5k", "$", "1,2345.6", "(-5)", "5 DEC 2025", "5.00 CR", "NOT 5"),
        ],
    }
    expected = {text: cents for cents, texts in readable.items() for text in texts}
    check_text(spark, Content.NUMBER, expected, decimal_mark="point")
    with_comma = {"1,234": 123, "1.234": 123400, "1.5": 150, "2,5": 250}
    check_text(spark, Content.NUMBER, with_comma, decimal_mark="comma")


@pytest.mark.parametrize("text", ["Rp1.234,50", "Rs. 1,234.50", "R 1 234,50", "1.234,50 kr."])
def test_letters_for_a_currency(spark, text):
    check_text(spark, Content.NUMBER, {text: 123450, "1": 100})


def test_a_lone_dash_is_no_measurement(spark):
    check_text(spark, Content.MEASURE, {"-": None, "$ -": 0, "0.125": 0.125})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["29.85F", "123456.79F", "CAST('NaN' AS FLOAT)"], [2985, 12345679, None]),
        (["0.285D", "-1e300D", "CAST('inf' AS DOUBLE)", "NULL"], [29, -LIMIT, LIMIT, None]),
        (["CAST(-1e15 AS DECIMAL(18,2))", "CAST(NULL AS DECIMAL(18,2))"], [-LIMIT, None]),
        (["CAST(1.005 AS DECIMAL(38,18))"], [101]),
        (["7L", "9000000000000000000L"], [700, LIMIT]),
        (["true"], [None]),
    ],
)
def test_typed_amounts(spark, values, expected):
    assert conformed(spark, Content.NUMBER, values) == expected


def test_a_double_rounds_as_its_shortest_text_does(spark):
    draw = random.Random(0)
    texts = [
        f"{draw.randrange(-(10**size), 10**size)}.{draw.randrange(100):02}{last}"
        for size in range(10)
        for last in ("", "5", "499") * 5
    ]
    expected = [int(Decimal(text).scaleb(2).to_integral_value(ROUND_HALF_UP)) for text in texts]
    assert conformed(spark, Content.NUMBER, [f"{text}D" for text in texts]) == expected


def test_dates_as_text(spark):
    readable = {
        date(2025, 3, 4): [
            *("2025-03-04", "2025/3/4", "20250304", "2025-Mar-04", "1741046400", "1741132799999"),
            *("4 Mar 2025", "04-MAR-2025", "March 4th, 2025", "Tue, 4 March 2025", "04MAR2025"),
            *("2025-03-04 23:59:59.999999999", "2025-03-04T00:00:00Z", "4 Mar 2025 1:05 PM"),
            *("2025-03-03T19:00:00-05:00", "2025-03-05 05:29+0530", "2025-03-04 10:00:00 UTC"),
            *("2025-03-03 11:30 pm -01", " 2025-03-04 "),
        ],
        date(2025, 12, 25): ["12/25/2025", "25/12/2025"],
        date(2024, 2, 29): ["2024-02-29"],
        None: [
            *("", "NaT", "2025-02-29", "2025-13-01", "13/13/2025", "04/03/25", "45720", "2025"),
            *("2025-03", "2025-03-04 soon", "2025-03-04 10:00 PST", "today", "4 Marzipan 2025"),
        ],
    }
    expected = {text: day for day, texts in readable.items() for text in texts}
    check_text(spark, Content.DATE, expected)
    either = ("04/03/2025", "4.3.2025", "04-03-2025", "4/3/2025 1:05 PM", "4. 3. 2025")
    check_text(spark, Content.DATE, dict.fromkeys(either, date(2025, 3, 4)), date_order="dmy")
    check_text(spark, Content.DATE, dict.fromkeys(either, date(2025, 4, 3)), date_order="mdy")


@pytest.mark.parametrize("value", ["20250304", "1741046400L", "1741046400000L", "1741046400D"])
def test_a_number_where_a_date_belongs(spark, value):
    assert conformed(spark, Content.DATE, [value]) == [date(2025, 3, 4)]


def test_a_count_of_seconds_gives_its_day_in_the_zone(spark):
    days = {"1741046400": date(2025, 3, 3), "2025-03-04": date(2025, 3, 4)}
    check_text(spark, Content.DATE, days, time_zone="America/Lima")


@pytest.mark.parametrize(
    ("content", "cells", "spelling", "message"),
    [
        (Content.DATE, ["1/2/2025", "13/2/2025", "2/13/2025"], {"date_order": "dmy"}, "use both"),
        (Content.DATE, ["1/2/2025", "2/13/2025"], {"date_order": "dmy"}, "'2/13/2025' can only"),
        (Content.NUMBER, ["1,200", "9.99"], {"decimal_mark": "comma"}, "'9.99' can only be point"),
    ],
)
def test_the_users_word_does_not_outrank_the_column(spark, content, cells, spelling, message):
    with pytest.raises(ChurnError, match=message):
        conformed(spark, content, map(literal, cells), **spelling)


def test_labels_take_their_commonest_spelling(spark):
    cells = ["pro", "pro", "PRO", "Team  Plan", "team plan", "Caf\u00e9", "Caf\u00e9", "Cafe\u0301"]
    ids = ["001Aa00000xYz1A", "001Aa00000xYz1a"]
    found = conformed(spark, Content.ATTRIBUTE, map(literal, cells + ids))
    assert found == ["pro"] * 3 + ["Team  Plan"] * 2 + ["Caf\u00e9"] * 3 + ids


def test_terms(spark):
    readable = {
        1: ["1", "Month", "1 Month", "P1M", " monthly "],
        3: ["3.0", "quarterly", "every 3 months", "3-month"],
        6: ["6 months", "Semi-Annual", "semi_annual", "half-yearly"],
        12: ["P1Y", "annually", "1 yr", "12 Month(s)"],
        24: ["2 years"],
        12 / 52: ["week", "P1W"],
        None: ["", "0", "-3", "0 months", "-", "P1Y6M", "1 2", "3 days", "now and then", "1000"],
    }
    expected = {text: size for size, texts in readable.items() for text in texts}
    rows = spark.sql(f"SELECT explode(array({', '.join(map(literal, expected))})) AS months")
    assert dict(rows.selectExpr("months", term_months()).collect()) == expected


def test_a_timestamp_gives_its_utc_date_in_any_session(spark):
    moments = ["2025-03-04 00:00:00Z", "2025-03-04 23:59:59Z", "1969-12-31 23:59:59.5Z"]
    # Sail rounds that one up, which is as far beyond the last date that is read.
    is_sail = Session(spark).engine.name == "sail"
    moments.append("9999-12-31 23:59:59Z" if is_sail else "9999-12-31 23:59:59.999999Z")
    found = conformed(spark, Content.DATE, [f"TIMESTAMP'{moment}'" for moment in moments])
    assert found == [date(2025, 3, 4), date(2025, 3, 4), date(1969, 12, 31), date.max]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["' 007 '", "''", "'NULL'", "'Nancy'"], ["007", None, None, "Nancy"]),
        (["'1001.0'", "'1.1.0'", "'v1.0'", "'7\u00a0'"], ["1001", "1.1.0", "v1.0", "7"]),
        (
            ["X'5a6fc3ab'", "X'00ff'", "X'616263c0'", f"X'{UUID.replace('-', '')}'", "NULL"],
            ["Zoë", "00ff", "616263c0", UUID, None],
        ),
        (["CAST('sixteen-letters!' AS BINARY)"], ["sixteen-letters!"]),
        (["12345678901D", "1.5D", "1e17D"], ["12345678901", None, None]),
        (["CAST(17 AS DECIMAL(10,2))"], ["17"]),
        (["17"], ["17"]),
        (
            ["'Jo@Example.com'", f"'{UUID.upper()}'", "'xYz1A'", "'a@B'"],
            ["jo@example.com", UUID, "xYz1A", "a@B"],
        ),
    ],
)
def test_keys(spark, values, expected):
    assert conformed(spark, Content.KEY, values) == expected


@pytest.mark.parametrize(
    ("sql", "cases"),
    [
        (
            labels.yes_no("x"),
            {"Yes": 1, " TRUE": 1, "1.0": 1, "n": 0, "No phone service": 0, "N/A": None, "eh": 2},
        ),
        (
            labels.canonical("x", "Contract", labels.label_code("x", "Contract")),
            {"MONTH TO MONTH": "Month-to-month", " Three Year ": "Three Year", "": None},
        ),
    ],
)
def test_labels(spark, sql, cases):
    pairs = ", ".join(f"({literal(text)}, {literal(value)})" for text, value in cases.items())
    rows = spark.sql(f"SELECT {sql} AS found, expected FROM VALUES {pairs} AS t(x, expected)")
    assert_column_equality(rows, "found", "expected")
