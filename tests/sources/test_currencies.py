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

JOINED = {
    "t": "id,start,stop,plan,seats,currency\na,2025-01-01,,Pro,2,USD\nb,2025-01-01,,Pro,2,EUR\n",
    "prices": "plan,currency,price\nPro,USD,$10\nPro,EUR,€9\n",
    "rates": "currency,day,usd\nUSD,2025-01-01,1\nEUR,2025-01-01,1.5\n",
}
BY_PLAN = "FROM t JOIN prices p ON p.plan = t.plan AND p.currency = t.currency"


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

    @pytest.fixture
    def joined(self, subscriptions):
        def joined(query, *lines, **files):
            files = JOINED | files
            found = subscriptions(files.pop("t"), f'sql = "SELECT {query}"', *lines, **files)
            return [row[3] / 100 for row in found]

        return joined

    @pytest.mark.parametrize(
        "query",
        [
            f"t.*, p.price {BY_PLAN}",
            f"id, start, stop, seats * price AS price {BY_PLAN}",
            "id, start, stop, seats * price AS price FROM t JOIN prices USING (plan, currency)",
            "id, start, stop, price FROM t JOIN prices USING (currency)",
            "id, start, stop, price FROM t, prices p WHERE p.currency = t.currency",
            "id, start, stop, seats * length(plan) AS price FROM t JOIN rates USING (currency)",
            "id, start, stop, seats * price AS price FROM t JOIN prices USING (currency)",
        ],
        ids=range(7),
    )
    def test_a_join_on_the_currency_is_no_conversion(self, joined, query):
        with pytest.raises(ChurnError, match=r"different currencies \(EUR, USD in"):
            joined(query, prices="plan,currency,price\nPro,USD,10\nPro,EUR,9\n")

    @pytest.mark.parametrize(
        ("query", "lines", "expected"),
        [
            (f"t.*, price * usd AS price {BY_PLAN} JOIN rates r ON r.currency = t.currency", [], 2),
            (f"t.*, price {BY_PLAN} WHERE t.currency = 'USD'", [], 1),
            (f"id, start, stop, price * 1 AS price {BY_PLAN} WHERE t.currency = 'USD'", [], 1),
            (
                f"t.*, price, usd {BY_PLAN}"
                " JOIN rates r ON r.currency = t.currency AND r.day = t.start",
                ['amount.sql = "price * usd"'],
                2,
            ),
            pytest.param(
                "t.*, price * (SELECT max(usd) FROM rates r WHERE r.currency = t.currency) AS price"
                f" {BY_PLAN}",
                [],
                2,
                marks=pytest.mark.jvm,
            ),
        ],
        ids=range(5),
    )
    def test_a_join_with_a_rate_or_a_filter(self, joined, query, lines, expected):
        assert joined(query, *lines) == [10, 13.5][:expected]

    @pytest.mark.parametrize(
        ("amount", "lines"),
        [
            ("seats * rate", []),
            ("seats * rate * (1 - discount)", []),
            ("heads * rate", ['quantity = "heads"']),
            ("fee * heads", []),
            ("fee * tax_rate", []),
        ],
    )
    def test_other_factors_convert_nothing(self, joined, amount, lines):
        t = "id,start,stop,seats,heads,discount,tax_rate,currency\n"
        t += "a,2025-01-01,,2,2,0.1,1.2,USD\nb,2025-01-01,,2,2,0.1,1.2,EUR\n"
        query = f"t.*, {amount} AS price FROM t JOIN prices USING (currency)"
        with pytest.raises(ChurnError, match=r"different currencies \(EUR, USD in"):
            joined(query, *lines, t=t, prices="currency,rate,fee\nUSD,10,10\nEUR,9,9\n")

    def test_a_price_list_may_be_called_rates(self, joined):
        rates = "currency,fee,months\nUSD,10,1\nEUR,9,1\n"
        query = "t.*, seats * fee / months AS price FROM t JOIN rates USING (currency)"
        with pytest.raises(ChurnError, match=r"different currencies \(EUR, USD in"):
            joined(query, rates=rates)

    @pytest.mark.parametrize(
        ("amount", "tables"),
        [
            ("price * r.rate", "t JOIN u r USING (currency, period)"),
            pytest.param(
                "price * r.rate",
                "t JOIN u r ON r.currency = t.currency AND r.period = (SELECT max(period) FROM u)",
                marks=pytest.mark.jvm,
            ),
            ("price * r.rate", "t, t c, u r WHERE c.id = t.id AND r.currency = t.currency"),
            ("t.rate * r.rate", "t JOIN u r USING (currency)"),
            ("t.seats * r.rate * price / 2", "t JOIN u r USING (currency)"),
            ("price * r.value", "t JOIN fx r USING (currency)"),
        ],
        ids=range(6),
    )
    def test_a_rate_converts_whatever_else_is_joined(self, joined, amount, tables):
        t = "id,start,stop,seats,price,rate,period,currency\n"
        t += "a,2025-01-01,,2,10,10,1,USD\nb,2025-01-01,,2,9,9,1,EUR\n"
        u = "currency,period,rate\nUSD,1,1\nEUR,1,1.5\n"
        query = (
            f"t.id, t.start, t.stop, {amount.replace('price', 't.price')} AS price FROM {tables}"
        )
        assert joined(query, t=t, u=u, fx=u.replace("rate", "value")) == [10, 13.5]

    @pytest.mark.parametrize(
        ("columns", "tables"),
        [
            ("t.*", BY_PLAN),
            ("id, start, stop", BY_PLAN),
            ("id, start, stop", "FROM t JOIN prices USING (plan, currency)"),
            ("id, start, stop", "FROM t LEFT JOIN prices USING (plan, currency)"),
            ("id, start, stop", "FROM prices JOIN t USING (plan, currency)"),
            ("id, start, stop", "FROM t, prices p WHERE upper(t.currency) = p.currency"),
        ],
        ids=range(6),
    )
    def test_a_price_list_may_have_currencies_that_nobody_pays_in(self, joined, columns, tables):
        dollars = JOINED["t"].replace("EUR", "USD")
        assert joined(f"{columns}, seats * price AS price {tables}", t=dollars) == [20, 20]

    @pytest.mark.parametrize(
        "tables",
        [
            "t LEFT JOIN u USING (currency)",
            "u RIGHT JOIN t USING (currency)",
            "u FULL JOIN t ON u.currency = t.currency",
            "t JOIN u ON u.currency = t.currency OR seats > 1",
            "t JOIN u USING (currency) UNION ALL SELECT id, start, stop, seats FROM t",
            "u JOIN u v USING (currency) JOIN t ON seats > 1",
            "t JOIN u ON replace(t.currency, 'EUR', 'USD') = u.currency",
        ],
        ids=range(7),
    )
    def test_a_currency_counts_if_its_rows_need_no_match(self, joined, tables):
        with pytest.raises(ChurnError, match=r"different currencies \(EUR, USD in"):
            joined(f"id, start, stop, seats AS price FROM {tables}", u="currency,note\nUSD,x\n")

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
