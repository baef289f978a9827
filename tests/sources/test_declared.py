"""The places, queries and roles of a churn.toml."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timezone
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl import ChurnError
from churn_etl.config.model import Business, Sql, TableLocation
from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.schema import ID, Content, Table
from churn_etl.sources.configured_tables import read_declared
from churn_etl.sources.formats.database_snapshots import Snapshots

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

CONTENTS = {
    ID: Content.KEY,
    "end": Content.DATE,
    "date": Content.DATE,
    "amount": Content.NUMBER,
    "measure": Content.MEASURE,
}
ROLES = {ID: "account", "end": "until", "amount": "price"}
HEADER = "account,until,price\n"
LINE = "Zoë,2025-03-04,12.50\n"
ROW = ("Zoë", date(2025, 3, 4), 1250)
ZONE = "America/Los_Angeles"
UTF_8 = Spelling(encoding="utf-8")


@pytest.fixture
def source(spark, tmp_path):
    session = Session(spark)

    def source(content=None, roles=ROLES, name="a.csv", tables=None, zone="UTC", **place):
        if isinstance(content, dict):
            name = "a.parquet"
            pq.write_table(pa.table(content), tmp_path / name)
        elif content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        path = str(tmp_path / name)
        if "sql" in place:
            tables = {
                "t": TableLocation("tables.t", path, spelling=place.get("spelling", Spelling())),
                **(tables or {}),
            }
        elif "table" not in place:
            place["path"] = path
        table = Table("charges", {name: CONTENTS.get(name, Content.ATTRIBUTE) for name in roles})
        business = Business("file:/churn.toml", zone, tables=tables or {})
        located, snapshots = TableLocation("charges", **place), Snapshots(business)
        return read_declared(session, business, located, table, roles, snapshots=snapshots)

    yield source
    session.restore()


def rows_of(source):
    return [tuple(row) for row in source.rows.select(*source.table.columns).collect()]


def test_roles_by_name_and_by_sql_after_where(source):
    content = (
        "Export\nAccount ID;End;Is Trial;cents;amount\n"
        "A;9999-12-31;False;1999;x\nB;soon;True;1;x\nC;;False;;x\n"
    )
    roles = {ID: "account_id", "end": "end", "date": "end", "amount": Sql("cents / 100")}
    found = source(content, roles, where="is_trial = 'False' AND (cents > 5 OR cents IS NULL)")
    last = date(9999, 12, 31)
    assert rows_of(found) == [("A", last, last, 1999), ("C", None, None, None)]


def test_where_does_not_hide_a_malformed_row(source):
    found = source(f"{HEADER}{LINE}B,x,2025-03-04,1\n", where="price = '12.50'")
    assert [row.malformed for row in found.rows.collect()] == [False, True]


def test_attributes_are_numbers_only_if_all_their_values_are(source):
    columns = {
        "seats": (["3.0", "NA", "12"], [3, None, 12]),
        "share": (["0,125", "2", ""], [0.125, 2.0, None]),
        "zip": (["01234", "99501", " "], ["01234", "99501", None]),
        "region": (["NA", " None ", "NULL"], ["NA", "None", None]),
        "size": (["1", "1.234", "1-10"], ["1", "1.234", "1-10"]),
        "area": (["R1", "R2", "USD10"], ["R1", "R2", "USD10"]),
        "measure": (["0,1234567891", "1e400", "x"], [0.1234567891, None, None]),
    }
    lines = [columns, *zip(*(texts for texts, _ in columns.values()), strict=True)]
    content = "".join(f"A;{';'.join(line)}\n" for line in lines)
    found = source(content, {ID: "A", **{name: name for name in columns}})
    assert [*zip(*rows_of(found), strict=True)][1:] == [tuple(v) for _, v in columns.values()]
    assert [kind for _, kind in found.rows.select(*columns).dtypes[:2]] == ["bigint", "double"]


def test_typed_attributes(source):
    content = {"a": ["A"], "b": [True], "c": [Decimal("1.5")], "d": [7], "e": ["8"], "f": ["Pro"]}
    found = source(content, {ID: "a", **{name: name for name in "bcdef"}})
    assert rows_of(found) == [("A", "true", 1.5, 7, 8, "Pro")]


def test_text_with_an_offset_gives_its_date_in_the_zone(source):
    days = {
        "2025-04-01T06:30:00Z": 31,
        "2025-04-01 06:59:59.5 UTC": 31,
        "2025-04-01T09:00:00+02:00": 1,
        "2025-03-31T23:30:00-07:00": 31,
        "2025-04-01 00:30:00": 1,
        "2025-04-01": 1,
    }
    content = "id,at\n" + "".join(f"A,{text}\n" for text in days)
    found = source(content, {ID: "id", "date": "at"}, zone=ZONE)
    assert [day.day for _, day in rows_of(found)] == [*days.values()]


@pytest.mark.parametrize("unit", ["us", "ns"])
@pytest.mark.parametrize("place", [{}, {"sql": "SELECT * FROM t"}])
def test_only_a_typed_instant_moves_to_the_zone(source, unit, place):
    moment = datetime(2025, 4, 1, 6, 30, tzinfo=timezone.utc)
    content = {
        "id": ["A"],
        "instant": pa.array([moment], pa.timestamp(unit, "UTC")),
        "clock": pa.array([moment], pa.timestamp(unit)),
    }
    found = source(content, {ID: "id", "date": "instant", "end": "clock"}, zone=ZONE, **place)
    assert rows_of(found) == [("A", date(2025, 3, 31), date(2025, 4, 1))]


def test_queries_in_threads_leave_the_users_views_alone(spark, source, tmp_path):
    spark.sql("SELECT 'mine' AS x").createOrReplaceTempView("t")
    views = spark.sql("SHOW TABLES").collect()
    (tmp_path / "a.csv").write_text("Plan ID,until,price\n1,03/04/2025,12.50\n2,,1\n")
    (tmp_path / "b.json").write_text('{"plan_id": 1, "owner": {"name": "Zo\\u00eb"}}\n')
    tables = {
        "t": TableLocation(
            "tables.t", str(tmp_path / "a.csv"), spelling=Spelling(date_order="mdy")
        ),
        "raw": TableLocation("tables.raw", str(tmp_path / "b.json")),
        "owners": TableLocation(
            "tables.owners", sql="SELECT plan_id, owner.name AS account FROM raw"
        ),
    }
    query = "WITH j AS (SELECT * FROM t JOIN owners USING (plan_id)) SELECT *, '{x}' AS x FROM j;"
    try:
        with ThreadPoolExecutor(2) as pool:
            found = list(pool.map(lambda _: source(sql=query, tables=tables), range(2)))
        assert [rows_of(each) for each in found] == [[ROW]] * 2
        assert spark.sql("SHOW TABLES").collect() == views
        assert spark.table("t").first().x == "mine"
    finally:
        spark.catalog.dropTempView("t")


@pytest.mark.jvm
def test_a_catalog_table(spark, source):
    rows = spark.sql("SELECT 'Zoë' AS Account, DATE'2025-03-04' AS until, 12.5 AS price")
    rows.createOrReplaceTempView("payments")
    assert rows_of(source(table="payments")) == [ROW]
    spark.catalog.dropTempView("payments")


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (gzip.compress((HEADER + LINE).replace(",", "\t").encode()), {"name": "a.TSV.gz"}),
        pytest.param(
            LINE.replace(",", "~~"),
            {"options": {"sep": "~~", "header": "false"}},
            marks=pytest.mark.jvm,
        ),
        ((HEADER + LINE).encode("cp1252"), {"spelling": Spelling(encoding="latin-1")}),
        ((HEADER + LINE).encode("cp1252"), {"options": {"encoding": "cp1252"}}),
        (
            f"x,{HEADER}\udce9,{LINE}".encode(errors="surrogateescape"),
            {"name": "unread.txt", "spelling": UTF_8},
        ),
        (f"{HEADER}{LINE}\nTotal,,12.50\n", {}),
    ],
    ids=range(6),
)
def test_text_files(source, content, place):
    numbered = dict(zip(ROLES, ("_c0", "_c1", "_c2"), strict=True))
    roles = numbered if "header" in place.get("options", {}) else ROLES
    assert rows_of(source(content, roles, **place)) == [ROW]


def test_a_row_of_totals_is_no_customer_but_one_called_total_is(source):
    found = source(f"plan,{HEADER},Total,2025-03-04,1\nGrand total:,,,1\n")
    assert rows_of(found) == [("Total", ROW[1], 100)]
    assert found.warnings == ["charges: 1 row(s) of totals are left out."]


def test_a_row_of_totals_is_no_customer_after_a_query(source):
    assert rows_of(source(f"{HEADER}{LINE}TOTAL,,12.50\n", sql="SELECT * FROM t")) == [ROW]


def test_a_year_of_two_digits_needs_the_date_order(source):
    content = f"{HEADER}A,3/4/25,1\nA,4-Mar-25 9:00,1\nA,3/4/98,1\n"
    found = source(content, spelling=Spelling(date_order="mdy"))
    assert [row[1] for row in rows_of(found)] == [ROW[1], ROW[1], None]
    assert [row[1] for row in rows_of(source(content))] == [None] * 3


def test_sql_reaches_into_a_nested_column(source):
    content = {"account": ["Zoë"], "until": [ROW[1]], "plan": [{"cents": 1250}]}
    assert rows_of(source(content, {**ROLES, "amount": Sql("plan.cents / 100")})) == [ROW]


def test_a_json_key_that_first_shows_late(source):
    records = [{"account": "A", "price": 1}] * 300 + [{"account": "A", "until": "2025-03-04"}]
    found = source("\n".join(map(json.dumps, records)), name="a.jsonl")
    assert rows_of(found)[-1] == ("A", ROW[1], None)


def test_a_pattern_and_a_sheet(source, tmp_path):
    book = openpyxl.Workbook()
    for sheet, price in ((book.active, 1), (book.create_sheet("Now"), 12.5)):
        for row in (HEADER.strip().split(","), [*ROW[:2], price], ["Total", None, price]):
            sheet.append(row)
    for name in ("2024.xlsx", "2025.xlsx", "other.xlsx"):
        book.save(tmp_path / name)
    assert rows_of(source(name="20*.xlsx", options={"sheet": "Now"})) == [ROW] * 2
    with pytest.raises(ChurnError, match="More than one sheet"):
        source(name="other.xlsx")


@pytest.mark.parametrize(
    ("content", "place", "message"),
    [
        ("acount,until,price\n", {}, r"charges.customer names 'account' \(nearest: acount\)"),
        ("acount,until,price\n", {"where": "true"}, "charges.customer names 'account'"),
        (HEADER, {"where": "prize > 0"}, "charges.where: .*prize"),
        (HEADER, {"where": "price >"}, "charges.where: (Syntax error|invalid argument)"),
        (HEADER, {"roles": {**ROLES, "amount": Sql("sum(price)")}}, "charges.amount: "),
        (HEADER, {"sql": "SELECT * FROM u"}, r"charges.sql: .*\bu\b"),
        (HEADER, {"sql": "DROP TABLE t"}, "charges.sql: "),
        (HEADER + "A,B,C,D\n", {"sql": "SELECT * FROM t"}, r"tables.t: 1 row\(s\)"),
        (HEADER + "A,03/04/2025,1\n", {}, r'of until(.|\n)*date_order = "mdy" under \[charges\]'),
        (
            (HEADER + LINE).encode("cp1252"),
            {"spelling": UTF_8},
            r'encoding = "windows-1252" under \[charges\]',
        ),
        (
            (HEADER + LINE).encode("cp1252"),
            {"where": "account = 'Zoë'", "spelling": UTF_8},
            "encoding = ",
        ),
        (
            (HEADER + LINE).encode("cp1252"),
            {"sql": "SELECT * FROM t", "spelling": UTF_8},
            r"under \[tables.t\]",
        ),
        ((HEADER + LINE).encode("utf-16le"), {"spelling": UTF_8}, 'encoding = "utf-16"'),
        (HEADER + "A,,$5\nB,,5 €\n", {}, r"\$, € in charges(.|\n)*Under \[charges\]"),
        (None, {}, "Check charges.path"),
        pytest.param(None, {"table": "nowhere"}, "charges.table: ", marks=pytest.mark.jvm),
    ],
    ids=range(16),
)
def test_a_mistake_names_its_key(source, content, place, message):
    with pytest.raises(ChurnError, match=message):
        source(content, **place)
