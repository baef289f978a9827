"""Single values, through the conforming step."""

import random
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest
from chispa import assert_column_equality

from churn_etl.schema import Content, Table
from churn_etl.sources.conform import conform
from churn_etl.sources.parts import Part
from churn_etl.sql import literal
from churn_etl.telco import labels

LIMIT = 10**12
UUID = "123e4567-e89b-42d3-a456-426614174000"


def conformed(spark, content, values, option=None):
    rows = spark.sql(f"SELECT explode(array({', '.join(values)})) AS x")
    settled = {"x": option} if option else {}
    return [row.x for row in conform(Part(rows, ""), Table("t", {"x": content}), settled).collect()]


def check_text(spark, content, option, expected):
    found = conformed(spark, content, map(literal, expected), option)
    assert dict(zip(expected, found, strict=True)) == expected


def test_amounts_as_text(spark):
    readable = {
        123450: [
            *("1234.5", "1234,50", "1,234.50", "1.234,5", "1 234,50", "1\u00a0234,5", "1'234.50"),
            *("$1,234.50", "1.234,50 €", "USD 1234.5", "R$ 1.234,50", "+1234.5", " 1234.5 "),
            *("1.2345E3", "1.234500e+03", "1234.499", "Rp1.234,50", "Rs. 1,234.50", "R 1 234,50"),
            "\uff11\uff12\uff13\uff14\uff0e\uff15",
        ],
        -500: ["-5", "\u22125.00", "(5.00)", "5.00-", "-$5", "$-5", "($5.00)", "-50e-1"],
        2985: ["29.850000381469727", "29.845"],
        50: [".5", ",5", "0,500", "5e-1"],
        12345678900: ["123,456,789", "123.456.789", "12,34,56,789"],
        123400: ["1,234", "1234.", "1234,-"],
        LIMIT: ["1e30", "99999999999999999999999999999999999999999"],
        None: [
            *("", "NA", "NaN", "Infinity", "#DIV/0!", "about 5", "5 6", "1,23,4", "1.2.3", "--5"),
            *("(5", "5%", "5k", "-", "$", "1,2345.6", "(-5)", "5 DEC 2025", "5.00 CR", "NOT 5"),
        ],
    }
    expected = {text: cents for cents, texts in readable.items() for text in texts}
    check_text(spark, Content.NUMBER, "point", expected)
    check_text(spark, Content.NUMBER, "comma", {"1,234": 123, "1.234": 123400, "1.5": 150})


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
            *("2025-03-04", "2025/3/4", "20250304", "04/03/2025", "4.3.2025", "04-03-2025"),
            *("4 Mar 2025", "04-MAR-2025", "March 4th, 2025", "Tue, 4 March 2025", "04MAR2025"),
            *("2025-03-04 23:59:59.999999999", "2025-03-04T00:00:00Z", "4/3/2025 1:05 PM"),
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
    check_text(spark, Content.DATE, "dmy", expected)
    check_text(spark, Content.DATE, "mdy", {"04/03/2025": date(2025, 4, 3)})


def test_a_timestamp_gives_its_utc_date_in_any_session(spark):
    moments = ["2025-03-04 00:00:00Z", "2025-03-04 23:59:59Z", "1969-12-31 23:59:59.5Z"]
    moments.append("9999-12-31 23:59:59.999999Z")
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
            labels.canonical("x", "Contract", labels.open_label("x", "Contract")),
            {"MONTH TO MONTH": "Month-to-month", " Three Year ": "Three Year", "": None},
        ),
    ],
)
def test_labels(spark, sql, cases):
    pairs = ", ".join(f"({literal(text)}, {literal(value)})" for text, value in cases.items())
    rows = spark.sql(f"SELECT {sql} AS found, expected FROM VALUES {pairs} AS t(x, expected)")
    assert_column_equality(rows, "found", "expected")
