"""Whole files and folders, as people save them."""

import csv
import gzip
import json
import random
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError

from churn_etl import ChurnError
from churn_etl.engine.failures import explain
from churn_etl.engine.session import Session
from churn_etl.limits import MAX_AMOUNT
from churn_etl.sources import xlsx
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.reading import detect_kind, read_table
from churn_etl.sources.request import Request
from churn_etl.sources.spelling import Spelling
from churn_etl.telco.schema import BILLING

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

HEADER = "customerID,kind,value,date\n"
ROW = ("Zoë€", "Charge", 123450, date(2025, 3, 4))
LINE = "Zoë€,Charge,1234.50,2025-03-04\n"


@pytest.fixture
def read(spark, tmp_path):
    def read(files=None, columns=tuple(BILLING.columns), **spelling):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        session = Session(spark)
        path = session.storage.qualify(str(tmp_path))
        request = Request(session, ColumnFinder(BILLING), Spelling(**spelling))
        source = read_table(request, path, detect_kind(session.storage, path))
        return sorted(map(tuple, source.rows.select(*columns).collect()), key=str)

    return read


def test_each_part_of_a_csv_table_has_its_own_dialect(read):
    files = {
        "bom.csv": '\ufeff"customerID","kind","value","date"\r\nZoë€,Charge,"1,234.50",4 Mar 2025',
        "excel.csv": "sep=;\nBilling;;;\n\nDATE;Value\u00a0;Customer_ID;Kind;\n;;;;\n"
        "4.3.2025;1.234,50 €;Zoë€;Charge;\n   \n".encode("cp1252"),
        "utf16.csv": (HEADER + LINE).replace(",", "\t").encode("utf-16"),
        "index [1].csv.gz": gzip.compress(f",{HEADER}0,{LINE}".replace(",", "|").encode()),
        "r.csv": f'"customerID","kind","value","date"\n"1",{LINE}',
        "_SUCCESS": "",
    }
    assert read(files, date_order="dmy") == [ROW] * 5


@pytest.mark.parametrize("ends", [("\r", "\r", "\r"), ("\n", "\r\n", "\n"), ("\r\n", "\n", "\r\n")])
def test_line_ends(read, ends):
    lines = (text.replace("\n", end) for text, end in zip((HEADER, LINE, LINE), ends, strict=True))
    assert read({"a.csv": "".join(lines)}) == [ROW] * 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("kind", ["csv", "json"])
def test_an_encoding_that_shows_only_after_the_first_megabyte(read, kind, encoding):
    lines = [f"{'A' * 900},Charge,1,2025-01-01\n"] * 1200 + [LINE]
    if kind == "json":
        records = csv.DictReader([HEADER, *lines])
        content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    else:
        content = "".join([HEADER, *lines])
    assert read({f"a.{kind}": content.encode(encoding)})[-1] == ROW


def test_a_plain_file_reads_as_it_does_with_quotes(read):
    cells = [("1", "2025-03-04"), ("-0.5", "2025-02-30"), (" 12.34 ", ""), ("9999999999", " ")]
    plain = HEADER + "".join(f"A,Charge,{value},{day}\r\n" for value, day in cells) + "B,Charge\n"
    rows = read({"a.csv": plain})
    assert ("A", "Charge", -50, None) in rows
    assert rows == read({"a.csv": plain.replace("Charge", '"Charge"')})


def test_a_plain_file_settles_the_decimal_mark_of_another(read):
    rows = read({"a.csv": HEADER + LINE, "b.csv": HEADER + 'B,Charge,"1,234",2025-03-04\n'})
    assert [row[2] for row in rows] == [123400, 123450]


def test_quotes_separators_and_line_breaks_survive(read):
    files = {
        "a.csv": HEADER + '"a ""b"",\nc\\",Charge,1,2025-01-01\n',
        "b.csv": HEADER + '"d \\"e\\" f",Charge,1,2025-01-01\n',
    }
    assert set(read(files, ["customerID"])) == {('a "b",\nc\\',), ('d "e" f',)}


def test_a_row_with_too_many_fields_is_marked(read):
    content = "customerID,kind,date,value\nA,Charge,2025-01-01,1,234.50\nB,Charge,2025-01-01,2,\n"
    assert read({"a.csv": content}, ["customerID", "malformed"]) == [("A", True), ("B", False)]


def test_another_row_settles_an_ambiguous_one(read):
    content = HEADER + 'A,Charge,"1,234",03/04/2025\nB,Charge,"2,5",03/25/2025\n'
    assert read({"a.csv": content})[0] == ("A", "Charge", 123, date(2025, 3, 4))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "A,Charge,1.234,2025-01-01", "'1.234'.*\n.*--decimal-mark point or"),
        (HEADER + "A,C,1,1/2/2025\nA,C,1,13/2/2025\nA,C,1,2/13/2025", "other rows use both"),
        (HEADER + f'A,Charge,1,"2025-01-01\n{LINE}{LINE}', "never closed"),
        (HEADER + f'A,"Charge,1,2025-01-01\n{LINE}B,"Charge",1,2025-01-01\n', "never closed"),
        ("customerID,kind,values,day\n", r"value \(nearest: values\)\n  date"),
        ("customer id,customer_id,kind,value,date\n", "more than one column"),
        ("x" * 2_000_000, "longer than the limit"),
        (gzip.compress(HEADER.encode()), "does not end in .gz"),
        ("", "empty, without even a header"),
        (LINE + HEADER + LINE, "full rows above its header"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_safely_is_refused(read, content, message):
    with pytest.raises(ChurnError, match=message):
        read({"a.csv": content})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": f"{HEADER}{'A' * 1_100_000},Charge,1,2025-01-01\n"}, "longer than the limit"),
        ({"a.csv.gz": gzip.compress((HEADER + LINE * 999).encode())[:-20]}, "a.csv.gz"),
    ],
    ids=["long field", "cut gzip"],
)
def test_what_spark_cannot_read_is_explained(read, files, message):
    with pytest.raises((ChurnError, Py4JJavaError)) as failure:
        read(files)
    assert message in explain(failure.value)
    assert len(explain(failure.value)) < 800


def test_json_keys_in_any_spelling(read):
    files = {
        "a.json": '{"customerID":"Zoë€","kind":"Charge","value":1234.5,"date":"2025-03-04"}\n\n'
        '{"customer id":"Zoë€","kind":"Charge","value":"1234.50","date":"2025-03-04T10:00:00Z"}\n',
        "b.json": '[\n{"CUSTOMERID":"Zoë€","Kind":"Charge",\n"value":1234.5,"date":"20250304"}]',
    }
    assert read(files) == [ROW] * 3


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_typed_parts_may_differ_in_names_order_and_types(read, tmp_path, kind):
    write = {"parquet": pq.write_table, "orc": pyarrow.orc.write_table}[kind]
    nanoseconds = pa.array([datetime(2025, 3, 4, 23, 59)], pa.timestamp("ns"))
    nothing = pa.array([None], pa.null() if kind == "parquet" else pa.string())
    parts = [
        {
            "customerID": [7],
            "kind": ["Charge"],
            "value": [Decimal("1234.500")],
            "date": nanoseconds,
        },
        {"Date": ["2025-03-04"], "value": [1234.5], "Kind": ["Charge"], "customer id": [7.0]},
        {"customerID": ["7"], "kind": ["Charge"], "value": nothing, "date": [date(2025, 3, 4)]},
    ]
    for number, part in enumerate(parts):
        write(pa.table({**part, "nested": [[1]]}), tmp_path / f"{number}.{kind}")
    assert read() == [("7", "Charge", cents, ROW[3]) for cents in (123450, 123450, None)]


@pytest.mark.parametrize("precision", [8, 12, 18])
def test_decimals_keep_every_cent_up_to_the_limit(read, tmp_path, precision):
    draw, limit = random.Random(precision), MAX_AMOUNT * 100
    sizes = [draw.randrange(10**digits) for digits in range(1, precision + 1) for _ in range(50)]
    sizes += [10**precision - 1, min(10**precision, limit) - 1]
    cents = [sign * size for size in sizes for sign in (1, -1)]
    amounts = pa.array([Decimal(size).scaleb(-2) for size in cents], pa.decimal128(precision, 2))
    others = {name: [ROW[3]] * len(cents) for name in BILLING.columns}
    pq.write_table(pa.table({**others, "value": amounts}), tmp_path / "a.parquet")
    assert sorted(read(columns=["value"])) == sorted((max(min(c, limit), -limit),) for c in cents)


def test_orc_timestamps_follow_the_zone_of_the_jvm_that_reads_them(spark, tmp_path):
    row = {"customerID": "A", "kind": "Charge", "value": 1, "date": datetime(2025, 3, 4, 0, 30)}
    pyarrow.orc.write_table(pa.Table.from_pylist([row]), tmp_path / "a.orc")
    request = Request(Session(spark), ColumnFinder(BILLING), Spelling(time_zone="America/Lima"))
    planned = read_table(request, f"file:{tmp_path}", "orc").rows
    zones = spark._jvm.java.util.TimeZone
    before = zones.getDefault()
    zones.setDefault(zones.getTimeZone("Asia/Tokyo"))
    try:
        assert planned.first().date == date(2025, 3, 4)
    finally:
        zones.setDefault(before)


def test_a_column_may_come_from_the_folders(read, tmp_path):
    folder = tmp_path / "kind=Charge" / "date=2025-03-04"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"customerID": ["Zoë€"], "value": [1234.5]}), folder / "a.parquet")
    assert read() == [ROW]


def test_a_workbook_and_its_limit(read, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Billing"], [], [*BILLING.columns], ["Zoë€", "Charge", 1234.5, ROW[3]]):
        sheet.append(row)
    sheet.append([7, "Charge", 1.234, "2025-03-04"])
    book.save(tmp_path / "a.xlsx")
    assert read() == [("7", "Charge", 123, ROW[3]), ROW]
    monkeypatch.setattr(xlsx, "MAX_XLSX_UNPACKED_BYTES", 1000)
    with pytest.raises(ChurnError, match="over the limit for a workbook"):
        read()
