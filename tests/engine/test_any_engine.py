"""What every engine must do alike. `pytest --engine` chooses which one runs it."""

import math
import shutil
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import churn_etl
from churn_etl.engine.session import PINNED, Session
from churn_etl.publishing.tables import write_table
from churn_etl.sql import ceil, floor, nearest, numbers_from_one, pick
from tests.support.runs import run_etl
from tests.support.tables import Tables, read_rows

META = "customer_meta"


@pytest.fixture
def session(spark):
    return Session(spark)


def test_files_are_written_moved_and_deleted(session, tmp_path):
    storage = session.storage
    folder = storage.qualify(f"{tmp_path}//a/../b c/")
    assert folder == f"file:{tmp_path}/b c" == storage.qualify(f"file://{tmp_path}/b c")
    storage.write(f"{folder}/old/x.gz", b"12345")
    storage.move(f"{folder}/old", f"{folder}/new")
    assert [(entry.name, entry.is_folder) for entry in storage.children(folder)] == [("new", True)]
    assert storage.read(f"{folder}/new/x.gz", 10, 2) == b"345"
    storage.delete(folder)
    assert (storage.entry(folder), storage.children(folder)) == (None, [])


def test_the_file_system_itself_calls_a_vanished_path_absent(session, tmp_path):
    """As `Storage` asks it of any path that is not local."""
    files, gone = session.engine.files(), f"file:{tmp_path}/gone"
    assert (files.entry(gone), files.children(gone)) == (None, [])
    files.write(gone, b"123")
    assert files.entry(gone).size == 3
    assert files.children(f"file:{tmp_path}") == [files.entry(gone)]
    assert files.read(gone, 10, 1) == b"23"


def test_parquet_columns_are_described_in_sparks_terms(session, tmp_path):
    nanoseconds = "timestamp" if session.engine.name == "sail" else "nanoseconds"
    readable = {
        "a b; (c)": (pa.string(), "string"),
        "bytes": (pa.binary(), "binary"),
        "small": (pa.int16(), "smallint"),
        "unsigned": (pa.uint64(), "decimal(20,0)"),
        "money": (pa.decimal128(38, 9), "decimal(38,9)"),
        "day": (pa.date32(), "date"),
        "instant": (pa.timestamp("ms", "UTC"), "timestamp"),
        "clock": (pa.timestamp("us"), "timestamp_ntz"),
        "pandas": (pa.timestamp("ns"), f"{nanoseconds}_ntz"),
    }
    columns = {name: pa.array([None], kind) for name, (kind, _) in readable.items()}
    columns |= {
        "id": pa.array([uuid.uuid4().bytes], pa.uuid()),
        "big": pa.array([Decimal(1)], pa.decimal256(76, 38)),
        "hour": pa.array([time(1)]),
        "list": pa.array([[1]]),
        "pair": pa.array([{"pair": 1}]),
    }
    pq.write_table(pa.table(columns), tmp_path / "t", compression="gzip")
    others = {"id": "UUID", "big": "decimal(76,38)", "hour": "time"}
    others |= {"list": "nested", "pair": "nested"}
    assert list(session.storage.parquet_fields(f"file:{tmp_path}/t")) == [
        *((name, expected, True) for name, (_, expected) in readable.items()),
        *((name, words, False) for name, words in others.items()),
    ]
    assert session.storage.parquet_footer(f"file:{tmp_path}/t").codecs == {"GZIP"}
    assert "ARROW:schema" in session.storage.parquet_footer(f"file:{tmp_path}/t").tags


def test_a_path_is_no_pattern_and_no_url(spark, session, tmp_path):
    path = f"file:{tmp_path}/a [1]*{{b,c}} 100%20#?"
    session.write(numbers_from_one(spark, 3), path, "parquet")
    assert len(read_rows(path.removeprefix("file:"))) == 3
    assert spark.read.parquet(session.storage.for_reader(path)).count() == 3


def test_an_empty_table_has_its_columns(spark, session, tmp_path):
    session.write(numbers_from_one(spark, 0), f"file:{tmp_path}/t", "parquet")
    assert pq.read_table(tmp_path / "t").shape == (0, 1)


@pytest.mark.parametrize("most", [3, 4, 8])
def test_no_more_files_are_written_than_were_asked_for(spark, session, tmp_path, most):
    rows = numbers_from_one(spark, 100_000, 10)
    session.write(rows, f"file:{tmp_path}/t", "parquet", most_files=most)
    assert 1 <= len([*(tmp_path / "t").glob("*.parquet")]) <= most
    assert sorted(pq.read_table(tmp_path / "t")["id"].to_pylist()) == [*range(1, 100_001)]


def test_one_file_keeps_the_order(spark, session, tmp_path):
    rows = numbers_from_one(spark, 40_000, 2).orderBy("id", ascending=False).selectExpr("id")
    session.write(rows, f"file:{tmp_path}/t", "parquet", most_files=1)
    (file,) = (tmp_path / "t").glob("*.parquet")
    assert pq.read_table(file)["id"].to_pylist() == list(range(40_000, 0, -1))


@pytest.mark.parametrize("count", [1, 10, 11, 501])
def test_pick_counts_from_zero(spark, count):
    labels = [f"it's {at}" for at in range(count)]
    picked = numbers_from_one(spark, count).selectExpr("id", pick(labels, "id - 1"))
    assert [label for _, label in sorted(picked.collect())] == labels


def test_doubles_are_rounded_as_python_rounds_them(spark):
    wholes = [sign * size for size in (1, 2, 3, 4, 86_400, 2**31, 2**51 + 1) for sign in (1, -1)]
    beside = [math.nextafter(whole, side) for whole in wholes for side in (-math.inf, math.inf)]
    numbers = [
        0.0,
        1e-300,
        -1e-300,
        *map(float, wholes),
        *beside,
        *(whole + 0.5 for whole in wholes),
    ]
    frame = spark.createDataFrame([(x,) for x in (*numbers, None, 1e30, -math.inf)], "x double")

    rows = frame.selectExpr("x", floor("x"), ceil("x"), nearest("x")).collect()

    assert {x: rounded for x, *rounded in rows} == {
        **{x: [math.floor(x), math.ceil(x), math.floor(x + 0.5)] for x in numbers},
        None: [None] * 3,
        1e30: [pytest.approx(9e18)] * 3,
        -math.inf: [pytest.approx(-9e18)] * 3,
    }


def test_a_kept_frame_is_its_keepers_own(spark, session, tmp_path):
    def keep_file(value):
        pq.write_table(pa.table({"value": [value]}), tmp_path / "t.parquet")
        cache = session.new_cache(0, lends_frames=True)
        kept = cache.checkpoint(spark.read.parquet(f"file://{tmp_path}/t.parquet"))
        assert kept.collect() == [(value,)]
        return cache, kept

    (first, _), (second, kept) = keep_file(1), keep_file(200_000)
    first.release()
    (tmp_path / "t.parquet").unlink()
    assert kept.collect() == [(200_000,)]
    second.release()


@pytest.mark.slow
@pytest.mark.usefixtures("interpreted")
def test_load_reads_the_files_as_they_are_now(spark, tmp_path):
    earlier = churn_etl.load(spark, Tables().add("old").write(tmp_path))
    later = churn_etl.load(spark, Tables().add("new").add("newer").write(tmp_path))
    earlier.release()
    assert sorted(row.customerID for row in later.wide().collect()) == ["new", "newer"]
    later.release()


def at(day, hour=0):
    return datetime(2025, 12, day, hour, tzinfo=timezone.utc)


@pytest.fixture(scope="module")
def awkward(spark, interpreted, tmp_path_factory):
    """Snapshots in customer_meta, and billing events in parts that differ in types and names."""
    folder, tables = tmp_path_factory.mktemp("awkward"), Tables()
    snapshots = {
        "later day": [{"now": at(30)}, {"now": at(2), "Partner": "No"}],
        "later hour": [{"now": at(30, 9), "Partner": "No"}, {"now": at(30, 10)}],
        "now blank": [{"now": at(1)}, {"now": at(2), "Partner": None}],
        "old conflict": [{"now": at(1), "Partner": "No"}, {"now": at(1)}, {}],
        "old fault": [{"now": at(1), "dateOfBirth": None}, {}],
        "turned 65": [{"now": at(d), "dateOfBirth": date(1960, 12, 20)} for d in (19, 20)],
        "conflict": [{"now": at(1)}, {}, {"Partner": "No"}],
        "fault": [{"now": at(1)}, {"dateOfBirth": None}],
        "undated": [{"now": None}, {}],
    }
    for customer, rows in snapshots.items():
        for row in rows:
            tables.add(customer, **row)
    for customer in "1234567":
        tables.add(customer, [])
    tables.write(folder)
    billing = folder / "billing_events.parquet"
    shutil.move(billing, folder / "first")
    (billing / "batch=1").mkdir(parents=True)
    shutil.move(folder / "first", billing / "batch=1" / "000_0")
    old = datetime(1969, 12, 31, 23, 59, 59, 500_000)
    parts = {
        "double.PQ": ([1, 2, 3], [1.005, -2.675, 1e-9], pa.float64(), "ns"),
        "float.parquet": ([4], [123456.79], pa.float32(), "ms"),
        "fine.parquet": ([5], [Decimal("0.125")], pa.decimal128(38, 9), "us"),
        "whole.parquet": ([6], [7], pa.int16(), "us"),
        "unsigned.parquet": ([7], [2**31], pa.uint32(), "us"),
    }
    for name, (ids, values, number, unit) in parts.items():
        columns = {"customerID": ids, "kind": [" CHARGE"] * len(ids)}
        columns["value"] = pa.array(values, number)
        columns["date"] = pa.array([old] * len(ids), pa.timestamp(unit, "UTC"))
        pq.write_table(pa.table(columns), billing / name)
    flags = ["--outputs=wide", "--money-type=decimal", "--max-reject-rate=0.5"]
    outcome = run_etl(folder, tmp_path_factory.mktemp("results"), *flags)
    assert outcome.status == 0, outcome.text
    return outcome


@pytest.mark.slow
def test_only_the_latest_meta_rows_count(awkward):
    found = {row["customerID"]: (row["Partner"], row["SeniorCitizen"]) for row in awkward.table()}
    assert {customer: value for customer, value in found.items() if not customer.isdigit()} == {
        **dict.fromkeys(("later day", "later hour", "old conflict", "old fault"), ("Yes", False)),
        "now blank": ("Unknown", False),
        "turned 65": ("Yes", True),
    }
    listed = [(r["table"], r["customerID"], r["reason"]) for r in awkward.table("rejects")]
    assert sorted(listed) == [
        *[(META, "conflict", "the customer has conflicting rows")] * 2,
        (META, "fault", "dateOfBirth is missing or unreadable"),
        (META, "undated", "now is missing or unreadable"),
    ]


@pytest.mark.slow
def test_every_part_is_read_and_half_cents_round_up(awkward):
    totals = {row["customerID"]: str(row["TotalCharges"]) for row in awkward.table()}
    expected = ["1.01", "-2.68", "0.00", "123456.79", "0.13", "7.00", "2147483648.00"]
    assert [totals[customer] for customer in "1234567"] == expected


@pytest.mark.slow
@pytest.mark.usefixtures("interpreted")
def test_a_damaged_file_is_named(spark, tmp_path):
    tables = Tables()
    for number in range(300):
        tables.add(f"customer {number}")
    file = tables.write(tmp_path / "in") / f"{META}.parquet"
    content = file.read_bytes()
    file.write_bytes(content[:4] + bytes(range(200)) + content[204:])
    outcome = run_etl(file.parent, tmp_path / "out", "--outputs=wide")
    assert outcome.status == 1
    assert f"Cannot read {file}" in outcome.text


WRITTEN = {
    "csv": [
        "text,rate,small,money,day,time,flag",
        '" a,""b"" é",1.0E7,0.1,1.50,2025-03-04,2025-03-04T01:02:03.000Z,true',
        '"",1.25E-4,,0.00,,,',
    ],
    "json": [
        r'{"text":" a,\"b\" é","rate":1.0E7,"small":0.1,"money":1.50,"day":"2025-03-04",'
        '"time":"2025-03-04T01:02:03.000Z","flag":true}',
        '{"text":"","rate":1.25E-4,"small":null,"money":0.00,"day":null,"time":null,"flag":null}',
    ],
}


@pytest.mark.parametrize("kind", WRITTEN)
def test_text_is_written_to_the_letter(session, tmp_path, kind):
    session.pin(PINNED)
    frame = session.spark.sql("""
        SELECT * FROM VALUES
          (' a,"b" é', 1e7, 0.1F, 1.50, DATE'2025-03-04', TIMESTAMP'2025-03-04 01:02:03', true),
          ('', 1.25e-4, NULL, 0.00, NULL, NULL, NULL)
        AS t(text, rate, small, money, day, time, flag) ORDER BY rate DESC""")
    try:
        assert write_table(session, frame, f"file:{tmp_path}/t", kind, most_files=1).rows == 2
    finally:
        session.restore()
    [file] = tmp_path.glob(f"t/part-*.{kind}")
    assert file.read_text().splitlines() == WRITTEN[kind]
