"""A column has one type, SQL rewrites no label, and a failed conversion stops the run."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl import ChurnError
from churn_etl.config.parsing import parse_business
from churn_etl.errors import UsageError
from tests.ingest.runs import run_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

HEADER = "id,start,stop,price"
DAY = "2025-01-31"
ROLES = '[subscriptions]\ncustomer = "id"\nstart = "start"\namount = "price"\n'
PATH = 'path = "t.csv"'


def query(text):
    return f'sql = "{text}"'


@pytest.fixture
def labels(sections):
    """The attribute `x` of customers a, b, c..., whose cells are given."""

    def labels(cells, *lines, table=""):
        rows = "".join(f"{chr(97 + n)},{DAY},,1,{cell}\n" for n, cell in enumerate(cells))
        own = (
            [*lines] if any(line.startswith(("sql", "path")) for line in lines) else [PATH, *lines]
        )
        config = "\n".join(["[tables.t]", PATH, table, ROLES, 'attributes = ["x"]', *own])
        found = sections(config, t=f"{HEADER},x\n{rows}")["subscriptions"].rows
        return [
            row[1] for row in sorted(found.select("customerID", "subscriptions_value0").collect())
        ]

    return labels


@pytest.mark.parametrize(
    "line",
    [
        "end.sql = \"to_date(left(stop, 10), 'dd/MM/yyyy')\"",
        "end.sql = \"to_date(substr(stop, 1, 10), 'dd/MM/yyyy')\"",
        "end.sql = \"to_timestamp(concat(stop, ':00'), 'dd/MM/yyyy HH:mm:ss')\"",
        "end.sql = \"coalesce(to_date(stop, 'M.d.yyyy'), to_date(stop, 'dd/MM/yyyy HH:mm'))\"",
    ],
    ids=range(4),
)
def test_sql_parses_the_text_that_the_file_has(subscriptions, line):
    text = f"{HEADER}\na,{DAY},25/03/2025 10:00,1\nb,{DAY},,1\n"
    text += f"c,{DAY},{'' if 'concat' in line else 'NA'},1\n"
    assert [row[2] for row in subscriptions(text, line)] == ["2025-03-25", None, None]


@pytest.mark.parametrize(
    ("line", "cell"),
    [
        ("end.sql = \"to_date(stop, 'dd/MM/yyyy')\"", "31/02/2025"),
        ("end.sql = \"to_timestamp(left(stop, 10), 'yyyy-MM-dd')\"", "25/03/2025"),
        ("where = \"stop IS NULL OR to_date(stop, 'M/d/yyyy') > start\"", "25/03/2025"),
        (query("SELECT * FROM t WHERE left(stop, 7) >= '2025-01'"), "25/03/2"),
        (query("SELECT * FROM t WHERE year(left(stop, 10)) > 2020"), "25/03/2025"),
        (query("SELECT * FROM t WHERE replace(price, '$', '') > 0"), "€1200"),
        ("amount.sql = \"CAST(replace(price, '$', '') AS DOUBLE)\"", "€1200"),
        ('amount.sql = "CAST(seats AS DECIMAL(3, 1))"', "500"),
    ],
    ids=range(8),
)
def test_a_conversion_that_fails_shows_the_cell(subscriptions, line, cell):
    stop = cell if cell.startswith("31") else "25/03/2025"
    with pytest.raises(ChurnError, match=f"subscriptions.* fails on the cell '{cell}'"):
        subscriptions(f"{HEADER},seats\na,{DAY},,1,1\nb,{DAY},{stop},€1200,500\n", line)


def test_a_run_exits_1_at_a_failed_conversion(tmp_path):
    (tmp_path / "t.csv").write_text(f"{HEADER}\na,{DAY},March,1\n")
    (tmp_path / "c.toml").write_text(f"{ROLES}{PATH}\nend.sql = \"to_date(stop, 'd/M/yyyy')\"")
    outcome = run_config(tmp_path / "c.toml", tmp_path / "out", "--as-of=2025-06-30")
    assert outcome.status == 1
    said = "Error: subscriptions.end: to_date(stop, 'd/M/yyyy') fails on the cell 'March'.\nCorrect"
    assert said in outcome.text


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["amount.sql = \"try_cast(replace(price, '$', '') AS DOUBLE)\""], [50, None]),
        (["amount.sql = \"IF(price = 'free', 0, replace(price, '$', '') * 1)\""], [50, 0]),
        (["where = \"price <> 'free'\"", "amount.sql = \"double(replace(price, '$', ''))\""], [50]),
        (["where = \"id = 'a' AND replace(price, '$', '') > 0\""], [50]),
    ],
    ids=range(4),
)
def test_a_cell_that_is_not_converted_stops_nothing(subscriptions, lines, expected):
    text = f"{HEADER}\na,{DAY},,$0.50\nb,{DAY},,free\nTotal,,,much\n"
    assert [row[3] for row in subscriptions(text, *lines)] == expected


def test_a_checked_cast_keeps_its_name_and_its_group(subscriptions):
    cast = "CAST(price AS DECIMAL(9, 2))"
    line = query(f"SELECT id, start, stop, {cast} FROM t GROUP BY id, start, stop, {cast}")
    assert subscriptions(f"{HEADER}\na,{DAY},,1.5\na,{DAY},,1.50\n", line) == [
        ("a", DAY, None, 150)
    ]


@pytest.mark.parametrize("cell", ["20250131", "1738324800", "1738324800000"])
def test_digits_can_be_dates(subscriptions, cell):
    line = query("SELECT * FROM t WHERE start >= '2025-01-01'")
    assert subscriptions(f"{HEADER}\na,{cell},,1\n", line) == [("a", DAY, None, 100)]


def test_a_number_that_is_no_date_is_not_compared_with_one(subscriptions):
    line = query("SELECT * FROM t WHERE start >= '2025-01-01'")
    with pytest.raises(ChurnError, match="uses start as a date, but '45688'"):
        subscriptions(f"{HEADER}\na,45688,,1\n", line)


def test_iso_times_can_be_cut_and_sorted(subscriptions):
    text = f"{HEADER}\na,2025-02-03T09:00:00Z,,2\na,{DAY}T23:00:00Z,,1\n"
    line = query("SELECT id, left(start, 10) AS day, stop, price FROM t ORDER BY start LIMIT 1")
    assert subscriptions(text, line, 'start = "day"') == [("a", DAY, None, 100)]


@pytest.mark.parametrize("key", ['where = "{}"', query("SELECT * FROM t WHERE {}")])
def test_a_label_that_looks_like_a_number_matches_only_itself(labels, key):
    assert len(labels(["1.1", "1.10"], key.format("x = '1.10'"))) == 1


def test_two_columns_of_amounts_are_equal_as_numbers(subscriptions):
    text = f"{HEADER},list\na,{DAY},,1.5,1.50\nb,{DAY},,1.5,2.00\n"
    assert [row[0] for row in subscriptions(text, 'where = "price = list"')] == ["a"]


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        (["Pro", "Pro"], query("SELECT * FROM t WHERE x = 'pro'")),
        (
            ["Pro", "Team"],
            query("SELECT * FROM (SELECT * FROM t) AS u WHERE u.x IN ('pro', 'TEAM')"),
        ),
        (["Pro", "Pro"], query("SELECT id, start, price, IF(x = 'pro', x, 'Other') AS x FROM t")),
        (["Founder's", "Founder's"], "where = \"x = 'founder''s'\""),
        (["Pro", "Pro"], "where = \"coalesce(x, '') = 'pro'\""),
        (["Jo@Example.com"], query("SELECT t.* FROM t JOIN t AS u ON t.x = u.x")),
        (["1.1", "1.10"], query("SELECT id, start, price, x FROM t")),
        (["1.1", "1.10"], query("SELECT id, start, price, max(x) AS x FROM t GROUP BY 1, 2, 3")),
        (["1.1", "1.10"], PATH),
        (["5+", "10+"], query("SELECT * FROM t ORDER BY x")),
        (["5+", "10"], PATH),
        (["€5", "€10"], PATH),
    ],
    ids=range(12),
)
def test_labels_come_out_as_the_file_has_them(labels, cells, line):
    assert labels(cells, line) == cells


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["10", "20"], "text", ["10", "20"]),
        (["007", "€5"], "number", [7, 5]),
        (["1.1", "1.10"], "number", [1.1, 1.1]),
        (["20250304", "4 Mar 2025"], "time", ["2025-03-04"] * 2),
    ],
)
@pytest.mark.parametrize("where", ["section", "query", "table"])
def test_types_outrank_the_cells(labels, cells, kind, expected, where):
    types = f'types = {{ X = "{kind}" }}'
    lines = {"section": [types], "query": [types, query("SELECT * FROM t")]}.get(where)
    if lines:
        assert labels(cells, *lines) == expected
    else:
        assert labels(cells, query("SELECT id, start, price, x FROM t"), table=types) == expected


def test_types_apply_to_typed_files_and_to_computed_columns(labels, tmp_path):
    columns = {"id": ["a"], "start": [DAY], "price": [1], "x": [10]}
    pq.write_table(pa.table(columns), tmp_path / "p.parquet")
    assert labels([], 'path = "p.parquet"', 'types.x = "text"') == ["10"]
    line = query("SELECT id, start, price, price + 1 AS x FROM t")
    assert labels(["x"], line, 'types.x = "text"') == ["2"]


def test_declared_text_is_sorted_as_text(subscriptions):
    text = f"{HEADER},sku\na,{DAY},,1,9\nb,{DAY},,1,10\nc,{DAY},,1,1b\n"
    line = query("SELECT * FROM t ORDER BY sku LIMIT 1")
    with pytest.raises(
        ChurnError, match=r"'1b' is not a number(.|\n)*types = \{ sku = \"text\" \}"
    ):
        subscriptions(text, line)
    assert [row[0] for row in subscriptions(text, line, 'types.sku = "text"')] == ["b"]


def test_a_declared_number_is_not_a_word(subscriptions):
    lines = query("SELECT * FROM t WHERE price <> ''"), 'types.price = "number"'
    assert subscriptions(f"{HEADER}\na,{DAY},,1\nb,{DAY},,\n", *lines) == [("a", DAY, None, 100)]


@pytest.mark.jvm
def test_text_in_a_catalogs_table_is_compared_as_a_number(spark, subscriptions):
    cells = "VALUES ('a', '0.50'), ('b', '0'), ('c', '1,200') AS v(id, price)"
    rows = spark.sql(f"SELECT *, '{DAY}' AS start, '' AS stop FROM {cells}")
    line = query("SELECT * FROM theirs WHERE price > 0")
    try:
        rows.createOrReplaceTempView("theirs")
        with pytest.raises(ChurnError, match="price as a number fails on the cell '1,200'"):
            subscriptions("", line)
        rows.limit(2).createOrReplaceTempView("theirs")
        assert subscriptions("", line) == [("a", DAY, None, 50)]
    finally:
        spark.catalog.dropTempView("theirs")


def test_ids_can_be_declared_numbers(subscriptions):
    assert subscriptions(f"{HEADER}\n007,{DAY},,1\n", 'types.id = "number"')[0][0] == "7"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['types.x = "number"'], r"subscriptions.types says that x is a number, but 'many'"),
        (['types.x = "time"'], "x is a date, but 'many'"),
        (['types.prize = "text"'], r"subscriptions.types names 'prize'.*\nDid you mean price\?"),
        (['types.prize = "text"', query("SELECT * FROM t")], "subscriptions.types names 'prize'"),
        (['types.prize = "text"', 'path = "j.json"'], "subscriptions.types names 'prize'"),
    ],
    ids=range(5),
)
def test_types_that_do_not_fit_the_table(labels, tmp_path, lines, message):
    (tmp_path / "j.json").write_text(json.dumps({"id": "a", "start": DAY, "price": 1, "x": 1}))
    with pytest.raises(ChurnError, match=message):
        labels(["many"], *lines)


@pytest.mark.parametrize("types", ['{ x = "string" }', "{ x = 1 }", '"text"', '{ a.b = "text" }'])
def test_a_bad_type_is_a_mistake_in_the_file(types):
    with pytest.raises(UsageError, match=r'subscriptions.types(.|\n)*types = \{ sku = "text" \}'):
        parse_business(f"{ROLES}{PATH}\ntypes = {types}".encode(), "/churn.toml")


@pytest.mark.parametrize("lines", [[], [query("SELECT * FROM t ORDER BY id")]])
def test_a_name_is_not_a_missing_id(subscriptions, lines):
    names = ["Nat", "Nan", "Null", "Nil", "Na", "nat"]
    nulls = ["None", "nil", "NULL", "null", "(null)", "NaN", "nan", "NaT", "NA", "N/A", "#N/A"]
    nulls += ["<NA>", "\\N"]
    rows = "".join(f"{name},{DAY},,1\n" for name in names + nulls)
    found = [row[0] for row in subscriptions(f"{HEADER}\n{rows}", *lines)]
    assert found == sorted(names) + [None] * len(nulls)


@pytest.mark.parametrize("lines", [[], [query("SELECT id, start, stop, price FROM t")]])
def test_concurrency_is_no_currency(subscriptions, lines):
    text = f"{HEADER},maxConcurrency\na,{DAY},,1,low\nb,{DAY},,1,high\n"
    assert len(subscriptions(text, *lines)) == 2


def test_sql_that_only_respells_the_currency_does_not_settle_it(subscriptions):
    text = f"{HEADER},currency\na,{DAY},,1,usd\nb,{DAY},,1,jpy\n"
    with pytest.raises(ChurnError, match="different currencies"):
        subscriptions(text, query("SELECT id, start, stop, price, upper(currency) AS code FROM t"))


@pytest.mark.parametrize(
    ("cells", "line", "cents"),
    [
        ("5 10 10+", "amount.sql = \"CASE x WHEN '5' THEN 5 WHEN '10' THEN 9 ELSE 50 END\"", 6400),
        ("5 5+ 7", "where = \"x <> '5'\"", 600),
        ("1.1 1.10 2.0", "where = \"x = '1.10'\"", 200),
        ("$0 $0.00 $5", "where = \"x <> '0'\"", 400),
        ("5+ 7- 9+", 'amount.sql = "x * 1"', 700),
        ("trial Trial paid", "where = \"x IS DISTINCT FROM 'trial'\"", 400),
    ],
)
def test_a_comparison_merges_no_labels_and_splits_no_amounts(subscriptions, cells, line, cents):
    rows = [f"c{n},{DAY},,{2**n},{cell}" for n, cell in enumerate(cells.split())]
    found = subscriptions("\n".join([f"{HEADER},x", *rows]), line)
    assert sum(row[3] for row in found) == cents


def test_a_cast_of_a_band_such_as_50_plus_stops_the_run(spark, tmp_path):
    (tmp_path / "t.csv").write_text(f"id,start,seats\na,{DAY},5\nb,{DAY},50+\n")
    roles = ROLES.replace('amount = "price"', 'amount.sql = "CAST(seats AS INT) * 10"')
    (tmp_path / "churn.toml").write_text(roles + PATH)
    outcome = run_config(tmp_path / "churn.toml", tmp_path / "out", "--outputs=wide")
    assert outcome.status == 1
    assert "'50+'" in outcome.text


def test_the_users_pattern_reads_a_date_whatever_the_sources_zone(subscriptions):
    lines = ['time_zone = "UTC"', "end.sql = \"to_date(stop, 'dd/MM/yyyy')\""]
    text = f"{HEADER}\na,01/15/2025,03/08/2025,1\n"
    found = subscriptions(text, *lines, top='time_zone = "Europe/Berlin"')
    assert found == [("a", "2025-01-15", "2025-08-03", 100)]
