"""Whole files and folders, as people save them."""

import bz2
import csv
import gzip
import io
import json
import random
import re
import zipfile
from datetime import date, datetime, timezone
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError

from churn_etl import ChurnError
from churn_etl.config.spelling import Spelling
from churn_etl.engine.failures import explain
from churn_etl.engine.session import PINNED, Session
from churn_etl.lab.schema import BILLING
from churn_etl.limits import MAX_AMOUNT
from churn_etl.schema import Content, Table
from churn_etl.sources.column_names import ColumnFinder, EveryColumn
from churn_etl.sources.formats import text, xlsx
from churn_etl.sources.formats.columnar import columnar_parts
from churn_etl.sources.formats.dialect import csv_dialect, head_of, read_head
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.reading import detect_kind, read_table
from churn_etl.sources.request import Request

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

HEADER = "customerID,kind,value,date\n"
ROW = ("Zoë€", "Charge", 123450, date(2025, 3, 4))
LINE = "Zoë€,Charge,1234.50,2025-03-04\n"


@pytest.fixture
def session(spark):
    session = Session(spark)
    session.pin(PINNED)
    yield session
    session.restore()


@pytest.fixture
def read(session, tmp_path):
    def read(files=None, columns=tuple(BILLING.columns), **spelling):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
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


@pytest.mark.jvm
@pytest.mark.parametrize(("last", "is_split"), [("Zoë€", True), ('"Zoë\n€"', False)])
def test_a_large_csv_is_split_unless_it_has_a_quote(session, tmp_path, monkeypatch, last, is_split):
    monkeypatch.setattr(text, "_SPLIT_BYTES", 1000)
    session.pin({"spark.sql.files.maxPartitionBytes": "3000"})
    lines = ["\ufeff" + HEADER, *[LINE, " \n", LINE] * 100, LINE.replace("Zoë€", last)]
    path = tmp_path / "events.csv"
    path.write_bytes("".join(lines).replace("04\n", "04\r\n").encode())
    rows = read_table(
        Request(session, ColumnFinder(BILLING), Spelling()), f"file:{path}", "csv"
    ).rows
    found = rows.selectExpr(*BILLING.columns, "spark_partition_id()").collect()
    assert [row[:-1] for row in found] == [*[ROW] * 200, (last.strip('"'), *ROW[1:])]
    assert (len({row[-1] for row in found}) > 1) is is_split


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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_an_encoding_is_known_from_a_few_odd_letters(encoding):
    names = ["é", "°", "€ 12,50", "Müller", "Société Générale", "Zoë™"]
    for name in names + ["\ufffd", "\u200b", "東京"] * (encoding != "cp1252"):
        for rows in (1, 2, 300):
            text = HEADER + f"{name},Charge,1,2025-01-01\n" * rows
            assert head_of(text.encode(encoding), "a.csv", None).text == text


def test_a_sample_that_ends_within_a_letter_is_still_utf_8():
    content = (HEADER + "ëëë,ë\n" * 9).encode()
    sizes = range(len(HEADER) + 9, len(content))
    assert {head_of(content[:size], "a.csv", None, size).encoding for size in sizes} == {"utf-8"}


A_MEGABYTE = HEADER + f"{'A' * 900},Charge,1,2025-01-01\n" * 1200


def test_a_replacement_character_is_text_like_any_other(read):
    assert read({"a.csv": A_MEGABYTE + LINE.replace("Z", "\ufffd")})[-1] == ("\ufffdoë€", *ROW[1:])


def test_bytes_that_are_not_in_the_declared_encoding_stop_the_run(read):
    with pytest.raises(ChurnError, match="not utf-8 text"):
        read({"a.csv": (HEADER + LINE).encode("cp1252")}, encoding="utf-8")


def test_a_backslash_before_a_quote_late_in_a_large_file_is_read_or_named(read, monkeypatch):
    content = A_MEGABYTE + '"d \\"e\\" f",Charge,1,2025-01-01\n'
    assert read({"a.csv": content}, ["customerID"])[-1] == ('d "e" f',)
    monkeypatch.setattr(text, "MAX_SAMPLE_BYTES", 1 << 20)
    with pytest.raises(ChurnError, match="backslash"):
        read()


def test_stray_quotes_and_padding_read_alike_on_every_engine(read):
    cells = {
        '5" disk': '5" disk',
        '"a "b" c"': '"a "b" c"',
        ' "d,e"  ': "d,e",
        '"f"g': '"f"g',
        '" h\t"': "h",
        "\ti\\j\t": "i\\j",
        '""': None,
    }
    content = HEADER + "".join(f'{at},{cell},"\n1",2025-01-01\n' for at, cell in enumerate(cells))
    rows = read({"a.csv": content}, ["customerID", "kind", "malformed"])
    assert rows == [(str(at), cell, False) for at, cell in enumerate(cells.values())]


@pytest.mark.parametrize(
    ("ending", "others"),
    [
        ('\n\n"Contracts"\n"Generated By:  Dana  7/1/2025"\n"Example Ltd"', []),
        (",,,\nPrinted on 1 July 2025,,,\n", []),
        ("(1 row)\n", []),
        ("B\n", [("B",)]),
        ("\nB", [("B",)]),
        ("Acme Inc,Charge,1,2025-01-01\nBirch Ltd,,,\n", [("Acme Inc",), ("Birch Ltd",)]),
    ],
)
def test_a_footer_is_no_row_but_a_row_that_was_cut_short_is(read, ending, others):
    assert read({"a.csv": HEADER + LINE + ending}, ["customerID"]) == [*others, ROW[:1]]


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


@pytest.mark.parametrize("name", ["ORCID", "PAR1"])
def test_a_header_may_start_like_a_binary_format(read, name):
    assert read({"a.txt": f"{name},{HEADER}x,{LINE}"}) == [ROW]


def test_a_filter_never_sees_the_header(session, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "A,false,1,2025-01-01\n")
    request = Request(session, ColumnFinder(BILLING), Spelling())
    [part] = text.text_parts(request, Folder.at(session.storage, f"file:{tmp_path}"), "csv")
    assert part.rows.where("NOT CAST(kind AS BOOLEAN)").count() == 1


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
    ],
    ids=range(9),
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


RECORD = {"customerID": "Zoë€", "kind": "Charge", "value": 1234.5, "date": "2025-03-04"}


@pytest.mark.parametrize("ending", ["gz", "bz2"])
def test_a_compressed_file_is_whole_or_refused_wherever_it_is_cut(ending):
    compress = {"gz": gzip.compress, "bz2": bz2.compress}[ending]
    first, second = compress(HEADER.encode()), compress(LINE.encode())
    head = head_of(first + second, f"a.{ending}", None)
    assert (head.text, head.is_whole) == (HEADER + LINE, True)
    for size in {*range(1, len(first + second))} - {len(first)}:
        with pytest.raises(ChurnError, match="cut short"):
            head_of((first + second)[:size], f"a.{ending}", None)
    assert not head_of(first[:20], f"a.{ending}", None, 20).is_whole


def test_a_bz2_file_that_is_cut_beyond_its_sample(session, tmp_path):
    def head_with(content):
        (tmp_path / "a.bz2").write_bytes(content)
        [file] = Folder.at(session.storage, f"file:{tmp_path}").files
        return read_head(session.storage, file, None, 1000)

    for rows in range(100, 120):
        content = bz2.compress((HEADER + LINE * rows).encode())
        for padding in (b"", b"\r\n", bytes(10_000)):
            assert head_with(content + padding).text.startswith(HEADER)
            with pytest.raises(ChurnError, match="cut short"):
                head_with(content[:-9] + padding)


@pytest.mark.parametrize("padding", [b"\n", bytes(512)], ids=["newline", "zeros"])
def test_a_padded_bz2_file_is_read_to_its_end(read, monkeypatch, padding):
    monkeypatch.setattr(text, "MAX_SAMPLE_BYTES", 1000)
    assert (
        read({"a.csv.bz2": bz2.compress((HEADER + LINE * 100).encode()) + padding}) == [ROW] * 100
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv.bz2", bz2.compress((HEADER + LINE).encode())[:50]),
        ("b.csv.gz", gzip.compress((HEADER + LINE).encode())[:10]),
        ("b.json", "["),
        ("b.json", json.dumps([RECORD] * 3)[:-20]),
        ("b.json", json.dumps({"data": [RECORD] * 3})[:-20]),
        ("b.json", json.dumps({"data": [RECORD] * 3}, indent=2)[:-20]),
    ],
    ids=range(6),
)
def test_a_file_that_is_cut_short_is_not_passed_over(read, name, content):
    sound = {"a.json": json.dumps(RECORD)} if "json" in name else {"a.csv": HEADER + LINE}
    assert read({**sound, "none": "[ ]\n"}) == [ROW]
    with pytest.raises(ChurnError, match=f"{name}: .*\n.*cut short"):
        read({name: content})


def test_a_long_json_file_gives_every_row_with_its_values_as_written(read):
    # Over two of the batches in which Sail's input is read.
    ids = [*range(140_000), 2**70, 0.5, True, None, "null, or not"]
    lines = "\n".join(json.dumps({**RECORD, "customerID": name}) for name in ids[::-1])
    found = {name for (name,) in read({"a.json": lines}, columns=["customerID"])}
    assert found == {*map(str, range(140_000)), str(2**70), "0.5", "true", None, "null, or not"}


@pytest.mark.parametrize("ids", [[7, None, 2**70], [2.5, 7, None], [True, None], [None]])
def test_json_values_that_are_not_text(read, ids):
    lines = "\n".join(json.dumps({**RECORD, "customerID": name}) for name in ids)
    found = {name for (name,) in read({"a.json": lines}, columns=["customerID"])}
    assert found == {name and json.dumps(name) for name in ids}


def test_json_whose_rows_lie_under_one_key(read):
    page = {"object": "list", "links": [{"to": "x"}], "data": [RECORD] * 2, "has_more": False}
    files = {
        "a.json": json.dumps(page, indent=2),
        "pages.json": f"{json.dumps(page)}\n{json.dumps({'data': []})}\n{json.dumps(page)}\n",
        "empty.json": json.dumps({"records": []}, indent=2),
        "rows.json": json.dumps({**RECORD, "items": [{"value": 1}]}),
    }
    assert read(files) == [ROW] * 7


def test_an_apis_answer_needs_its_last_page(read):
    with pytest.raises(ChurnError, match="lacks its last page"):
        read({"1.json": json.dumps({"data": [RECORD], "has_more": True})})
    assert read({"2.json": json.dumps({"data": [RECORD], "has_more": False})}) == [ROW] * 2


def test_json_that_is_no_row_is_marked(read):
    files = {
        "a.json": json.dumps(RECORD) + '\n{"customerID": \n',
        "b.json": json.dumps({"data": [RECORD]}) + '\n{"error": "rate limit"}\n',
    }
    assert read(files, ["customerID", "malformed"]) == [("Zoë€", False)] * 2 + [(None, True)] * 2


@pytest.mark.parametrize("document", [[RECORD], {"data": [RECORD]}])
def test_json_documents_in_one_file_are_refused(read, document):
    with pytest.raises(ChurnError, match="several JSON documents"):
        read({"a.json": json.dumps(document, indent=2) * 2})


def test_the_users_sql_gets_the_same_types_from_json_on_every_engine(session, tmp_path):
    records = [
        {"a": 1, "b": 1, "c": 1, "plan": {"amount": 5, "meta": {}, "tier": None}, "empty": {}},
        {"a": 2, "b": 0.5, "c": "x", "plan": {"amount": 7}, "items": [{"n": True}], "no": None},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"data": records}, indent=1))
    finder = EveryColumn(Table("t", dict.fromkeys("abc", Content.TEXT)))
    request, folder = Request(session, finder, Spelling()), f"file:{tmp_path}"
    [part] = text.text_parts(request, Folder.at(session.storage, folder), "json")
    rows = part.rows.selectExpr("a", "b", "c", "plan.amount", "plan.tier", "items[0].n", "no")
    assert " ".join(kind for _, kind in rows.dtypes) == (
        "bigint double string bigint string boolean string"
    )
    assert sorted(map(tuple, rows.collect())) == [
        (1, 1.0, "1", 5, None, None, None),
        (2, 0.5, "x", 7, None, True, None),
    ]


def test_parquet_in_the_types_that_pandas_and_arrow_add(read, tmp_path):
    parts = [
        {
            "customerID": pa.array(["7"], pa.large_string()),
            "kind": pa.array(["Charge"]).dictionary_encode(),
            "value": pa.array([200], pa.uint8()),
            "date": pa.array([ROW[3]], pa.date64()),
        },
        {
            "customerID": pa.array([7], pa.uint64()),
            "kind": pa.array(["Charge"], pa.string_view()),
            "value": pa.array([200], pa.float32()),
            "date": pa.array([datetime(2025, 3, 4, 23)], pa.timestamp("ms", "Asia/Tokyo")),
        },
    ]
    for number, part in enumerate(parts):
        pq.write_table(pa.table(part), tmp_path / f"{number}.pq")
    assert read() == [("7", "Charge", 20000, ROW[3])] * 2


@pytest.mark.parametrize("kind", ["parquet", pytest.param("orc", marks=pytest.mark.jvm)])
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


def test_a_time_without_a_zone_keeps_its_day_in_a_session_of_any_zone(read, session, tmp_path):
    times = [datetime(2025, 3, 4, 0, 30), datetime(2025, 3, 4, 23, 30)]
    table = pa.table({**{name: [cell] * 2 for name, cell in RECORD.items()}, "date": times})
    pq.write_table(table, tmp_path / "a.parquet")
    session.pin({"spark.sql.session.timeZone": "America/Lima"})
    request = Request(session, ColumnFinder(BILLING), Spelling(time_zone="America/Lima"))
    [part] = columnar_parts(request, Folder.at(session.storage, f"file:{tmp_path}"), "parquet")
    assert part.wall_clock == {"date"}
    seconds = [row[0] for row in part.rows.selectExpr("unix_seconds(date)").collect()]
    assert sorted(seconds) == [time.replace(tzinfo=timezone.utc).timestamp() for time in times]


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


@pytest.mark.jvm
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


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_a_column_may_come_from_the_folders(read, tmp_path, kind):
    file = tmp_path / "kind=Charge" / "date=2025-03-04" / f"a.{kind}"
    file.parent.mkdir(parents=True)
    row = {"customerID": "Zoë€", "value": 1234.5}
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist([row]), file)
    else:
        file.write_text(json.dumps(row) if kind == "json" else "customerID,value\nZoë€,1234.5")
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


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("note", ["late", ""])
def test_data_above_the_header_is_no_title(read, tmp_path, kind, note):
    line = f"{LINE.strip()},{note}"

    def read_under(top):
        lines, book = [top, f"{HEADER.strip()},note", line], openpyxl.Workbook()
        if kind == "csv":
            return read({"a.csv": "\n".join(lines)})
        for each in "\n".join(lines).split("\n"):
            book.active.append(each.split(","))
        book.save(tmp_path / "a.xlsx")
        return read()

    assert read_under("From,2025-01-01,to,2025-03-31") == [ROW]
    assert read_under("Firma,Acme,Jahr,2025,EUR\n") == [ROW]
    with pytest.raises(ChurnError, match="rows above its header that look like data"):
        read_under(line)


PARENTS = "customerID,date,parent\nAcme,2024-01-05,\nBolt,2024-02-01,Acme"
PLANS = "customerID,date,plan,value\nAcme,2024-01-05,Pro,10\nBolt,2024-02-01,,20"


def names_under(top, table):
    head = head_of(f"{top}\n{table}".encode(), "a.csv", None)
    return csv_dialect(head, "a.csv", ColumnFinder(BILLING), {}).names


@pytest.mark.parametrize("table", [PARENTS, PLANS], ids=["three", "four"])
@pytest.mark.parametrize(
    "top",
    [
        "Report date,2025-03-31",
        "Stichtag,31.03.2025",
        "From,2025-01-01,To,2025-03-31",
        "Von:,2025-01-01,Bis:,2025-03-31",
        "Von,2025-01-01,Bis,2025-03-31\n",
        "Von,2025-01-01,Bis,2025-03-31\n,,,\nKunden",
        "Firma,Acme,Jahr,2025,EUR",
    ],
)
def test_a_title_may_have_a_date(top, table):
    assert names_under(top, table)[0] == "customerID"


@pytest.mark.parametrize(
    ("top", "table"),
    [
        ("Able,2024-01-01", "customerID,date\nZed,2024-01-05"),
        ("Able,2024-01-01,,5", PLANS),
        ("3M,2024-01-01,Pro,free", PLANS),
        ("Title\n\nAble,2024-01-01,,5", PLANS),
        ("Able,2024-01-01,Pro,5\n", PLANS),
        ("Able,2024-01-01,Pro,5", "customerID,date,plan,value"),
    ],
    ids=range(6),
)
def test_rows_that_are_no_titles(top, table):
    with pytest.raises(ChurnError, match="rows above its header that look like data"):
        names_under(top, table)


def workbook(*rows, merged=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["Billing"], [*BILLING.columns, "note"], *rows):
        book.active.append(row)
    for cells in ("A1:E1", *merged):
        book.active.merge_cells(cells)
    book.save(content)
    return {"a.xlsx": content.getvalue()}


def rewritten(files, old, new):
    source, content = zipfile.ZipFile(io.BytesIO(files["a.xlsx"])), io.BytesIO()
    with zipfile.ZipFile(content, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, re.sub(old, new, source.read(name)))
    return {"a.xlsx": content.getvalue()}


def test_a_merged_cell_counts_in_each_of_its_rows(read):
    rows = [
        ["A", "Charge", 1, ROW[3]],
        [None, "Charge", 2],
        [],
        ["B", "Charge", 3],
        [],
        ["By Dana"],
    ]
    assert read(workbook(*rows, merged=["A3:A5", "D3:D4"])) == [
        ("A", "Charge", 100, ROW[3]),
        ("A", "Charge", 200, ROW[3]),
        ("B", "Charge", 300, None),
    ]


def test_a_formula_needs_a_stored_value_if_its_column_is_read(read):
    assert read(workbook(["Zoë€", "Charge", 1234.5, ROW[3], "=1+1"])) == [ROW]
    files, no_value = workbook(["Zoë€", "Charge", "=1234+0.5", ROW[3]]), rb"<v ?/>|<v></v>"
    assert read(rewritten(files, no_value, b"<v>1234.5</v>")) == [ROW]
    assert read(rewritten(files, b"><f>", b' t="str"><f>'), ["value"]) == [(None,)]
    for unsaved in (files, rewritten(files, no_value, b"<v>0</v>")):
        with pytest.raises(ChurnError, match="value has a formula with no stored value, in C3"):
            read(unsaved)


def test_date_cells_that_a_spreadsheet_may_have_swapped_are_refused(read):
    rows = [["A", "Charge", 1, date(2025, 4, 3)], ["B", "Charge", 1, "25/03/2025"]]
    with pytest.raises(ChurnError, match=r"date has dates as text, such as '25/03/2025'.*swapped"):
        read(workbook(*rows), date_order="dmy")
    days = read(workbook(*rows, ["C", "Charge", 1, date(2025, 4, 13)]), ["date"])
    assert {day for (day,) in days} == {date(2025, 4, 3), date(2025, 3, 25), date(2025, 4, 13)}
