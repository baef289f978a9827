"""Amounts in two currencies are never added up."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl import ChurnError
from churn_etl.sources.types.currencies import CurrencyMark, marks_in_column, require_one

USD = 'currency = "USD"'
RATES = f"{USD}\nrates = {{ JPY = 0.01 }}"
CODED = (
    "id,start,stop,price,Currency,region\na,2025-01-01,,100,usd,US\nb,2025-01-01,,10000,JPY,JP\n"
)
SIGNED = CODED.replace(",100,", ",$100,").replace(",10000,", ",¥10000,")
UNCODED = SIGNED.replace("Currency", "note")


def marks(text):
    return [CurrencyMark("t", mark) for mark in text.split()]


@pytest.mark.parametrize(
    ("found", "stated"),
    [("$ USD US$", None), ("kr. SEK", None), ("$ CA$", "CAD"), ("¥", "CNY"), ("₾", "GEL")],
)
def test_marks_of_one_currency(found, stated):
    assert require_one(marks(found), stated, has_config=True) is None


@pytest.mark.parametrize(
    ("found", "stated"),
    [
        *((found, None) for found in ("$ JPY", "$ €", "kr zł", "R$ $", "A$ $", "SEK NOK", "₾ $")),
        *(("¥", "USD"), ("EUR", "USD"), ("₾", "USD")),
    ],
)
def test_marks_of_another_currency(found, stated):
    with pytest.raises(ChurnError, match=r"currenc.*\n.*rates") as stop:
        require_one(marks(found), stated, has_config=True)
    assert all(mark in str(stop.value) for mark in found.split())


def test_a_column_may_say_which_dollar_it_is_or_hold_no_currency():
    require_one([*marks("$"), *marks_in_column("t", ["cad", "CAD ", "N/A"])], None, has_config=True)
    assert marks_in_column("t", ["1.08", "0.5", "yes", "No"]) == set()


@pytest.mark.slow
@pytest.mark.usefixtures("interpreted")
class TestInFiles:
    @pytest.mark.parametrize(
        ("text", "lines"),
        [
            (CODED, []),
            (CODED, ['amount.sql = "price * 2"']),
            (CODED, ['sql = "SELECT * FROM t"']),
            (CODED, ['sql = "SELECT id, start, stop, price FROM t"']),
            (UNCODED, []),
            (UNCODED, ['amount.sql = "price * 2"']),
            (UNCODED, ['sql = "SELECT * FROM t WHERE price > 0"']),
        ],
        ids=range(7),
    )
    def test_two_stop_the_run(self, subscriptions, text, lines):
        with pytest.raises(ChurnError, match=r"different currencies \((JPY, USD|\$, ¥) in subs"):
            subscriptions(text, *lines)

    @pytest.mark.parametrize(
        ("text", "lines", "top", "expected"),
        [
            (SIGNED, ["where = \"region = 'US'\""], USD, [100]),
            (SIGNED, ["sql = \"SELECT * FROM t WHERE currency = 'USD' AND price > 0\""], "", [100]),
            (CODED, ["amount.sql = \"price / IF(currency = 'JPY', 100, 1)\""], USD, [100, 100]),
            (
                CODED,
                [
                    "sql = 'SELECT t.*, price * rate AS paid FROM t JOIN u"
                    " ON upper(currency) = code'",
                    'amount = "paid"',
                ],
                "",
                [100, 100],
            ),
            (SIGNED, ['currency = "currency"'], RATES, [100, 10000]),
            (CODED, ["currency.sql = \"'USD'\""], USD, [100, 10000]),
        ],
        ids=range(6),
    )
    def test_what_settles_it(self, subscriptions, text, lines, top, expected):
        found = subscriptions(text, *lines, top=top, u="code,rate\nUSD,1\nJPY,0.01\n")
        assert [row[3] / 100 for row in found] == expected

    @pytest.mark.parametrize("lines", [[], ['sql = "SELECT * FROM t"']])
    def test_a_mark_that_disagrees_with_its_row(self, subscriptions, lines):
        with pytest.raises(ChurnError, match=r"marked \$, but .* it is in JPY"):
            subscriptions(SIGNED.replace("¥", "$"), 'currency = "currency"', *lines, top=RATES)

    @pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
    @pytest.mark.parametrize(
        "lines",
        [
            ['path = "by"'],
            ['path = "by"', 'amount.sql = "price * 2"'],
            ['sql = "SELECT id, start, stop, price FROM parts"'],
        ],
        ids=range(3),
    )
    def test_two_in_the_names_of_folders(self, subscriptions, tmp_path, kind, lines):
        row = {"id": "a", "start": "2025-01-01", "stop": "", "price": "5"}

        def read_with(code):
            file = tmp_path / "by" / f"currency={code}" / f"a.{kind}"
            file.parent.mkdir(parents=True)
            if kind == "parquet":
                pq.write_table(pa.Table.from_pylist([row]), file)
            else:
                as_csv = "\n".join(map(",".join, [row, row.values()]))
                file.write_text(json.dumps(row) if kind == "json" else as_csv)
            return subscriptions("", *lines, table='[tables.parts]\npath = "by"')

        assert len(read_with("EUR")) == 1
        with pytest.raises(ChurnError, match=r"different currencies \(EUR, JPY in"):
            read_with("JPY")

    def test_two_tables_that_differ(self, subscriptions):
        charges = '[charges]\npath = "u.csv"\ncustomer = "id"\ndate = "day"\namount = "paid"'
        text, paid = "id,start,stop,price\na,2025-01-01,,$5\n", "id,day,paid\na,2025-01-01,5 €\n"
        with pytest.raises(ChurnError, match=r"€ in charges; \$ in subscriptions"):
            subscriptions(text, table=charges, u=paid)
