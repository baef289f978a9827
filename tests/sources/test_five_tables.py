"""The five tables, in shapes that warehouses, pandas and spreadsheets give them."""

import uuid
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import churn_etl
from churn_etl import ChurnError
from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.errors import UsageError
from churn_etl.lab.schema import ACCOUNT, BILLING, INPUT_TABLES, META
from churn_etl.lab.tables import find_inputs, read_inputs
from tests.support.tables import Tables

pytestmark = pytest.mark.usefixtures("interpreted")

HEADERS = {table.name: ",".join(table.columns) + "\n" for table in INPUT_TABLES}
CHARGE = "1001,Charge,5,2025-03-04\n"
TYPED = {"customerID": ["A"], "kind": ["Charge"], "value": [5], "date": [date(2025, 3, 4)]}
KEY = uuid.UUID("123e4567-e89b-42d3-a456-426614174000")
MOMENT = datetime(2025, 4, 1, 6, 30, 15, tzinfo=timezone.utc)


@pytest.fixture
def read(spark, tmp_path):
    """A table is its text, its columns, or a folder of files; the others have no rows."""

    def read(kind="csv", zone=None, **tables):
        for table in INPUT_TABLES:
            path, content = tmp_path / f"{table.name}.{kind}", tables.get(table.name)
            if isinstance(content, str):
                path.write_text(content)
            elif content and kind == "parquet":
                pq.write_table(pa.table(content), path)
            else:
                path.mkdir(exist_ok=True)
                for name, text in (content or {"_SUCCESS": ""}).items():
                    (path / name).write_text(text)
        session = Session(spark)
        try:
            paths = find_inputs(session.storage, str(tmp_path), kind)
            return read_inputs(session, paths, kind, Spelling(time_zone=zone))
        finally:
            session.restore()

    return read


def values(sources, table, *columns):
    return [tuple(row) for row in sources[table.name].rows.select(*columns).collect()]


@pytest.mark.slow
def test_float_ids_rupiah_backslashes_and_a_time_zone(read):
    sources = read(
        zone="America/Los_Angeles",
        billing_events="customerID,kind,value,date,Currency,currency_rate\n"
        '1001.0,Charge,"Rp1.600.650,00",2025-04-01T06:30:00Z,IDR,1\n1002.0,Charge,1,,idr,2\n',
        customer_meta=HEADERS[META.name] + "1001,1970-01-01,,,,5,2025-04-01 08:30:15+02:00\n",
        customer_account_features=HEADERS[ACCOUNT.name] + '1001,PaymentMethod,"Tablet 10\\""\n' * 2,
    )
    charge = values(sources, BILLING, "customerID", "value", "date")[0]
    assert charge == ("1001", 160065000, date(2025, 3, 31))
    assert values(sources, META, "now", "now_instant") == [(charge[2], MOMENT.timestamp())]
    assert values(sources, ACCOUNT, "value") == [('Tablet 10"',)] * 2


@pytest.mark.slow
def test_binary_ids_beside_a_column_that_spark_cannot_read(read):
    huge = pa.array([Decimal(1)], pa.decimal256(76, 38))
    billing = {**TYPED, "customerID": pa.array([KEY.bytes], pa.binary(16)), "unused": huge}
    meta = {name: [None, None] for name in META.columns}
    meta["now"] = [MOMENT, MOMENT + timedelta(hours=1)]
    sources = read("parquet", billing_events=billing, customer_meta=meta)
    assert values(sources, BILLING, "customerID", "original_customerID") == [(str(KEY),) * 2]
    assert [at - MOMENT.timestamp() for (at,) in values(sources, META, "now_instant")] == [0, 3600]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "tables", "message"),
    [
        ("csv", {"billing_events": CHARGE * 2}, "billing_events: .* seems to have no header"),
        (
            "csv",
            {"customer_meta": HEADERS[META.name] + "4.47701E+11,1970-01-01,,,,5,2025-01-01\n"},
            "customer_meta: a spreadsheet has cut 1 of the ids",
        ),
        (
            "csv",
            {"billing_events": "customerID,kind,value,date,currency_code\nA,,,,USD\nB,,,,JPY\n"},
            r"JPY, USD(.|\n)*churn.toml, whose rates",
        ),
        (
            "csv",
            {
                "billing_events": HEADERS[BILLING.name] + "A,Charge,5 €,2025-03-04\n",
                "customer_meta": HEADERS[META.name] + "A,1970-01-01,,,,$5,2025-01-01\n",
            },
            r"€ in billing_events; \$ in customer_meta",
        ),
        (
            "csv",
            {"billing_events": {"a.csv": HEADERS[BILLING.name] + CHARGE, "b.csv": ""}},
            r"billing_events: 1 file\(s\) have no bytes, such as .*b.csv",
        ),
        (
            "parquet",
            {"billing_events": {**TYPED, "value": pa.array([Decimal(1)], pa.decimal256(76, 38))}},
            r"billing_events: .* column value .* decimal\(76,38\)\.\nExport it as",
        ),
        (
            "parquet",
            {"billing_events": {**TYPED, "customerID": pa.array([KEY.bytes], pa.uuid())}},
            r"billing_events: .* column customerID .* UUID\.\nExport it as text",
        ),
    ],
    ids=[
        "no header",
        "scientific ids",
        "two codes",
        "two signs",
        "empty part",
        "76 digits",
        "uuid",
    ],
)
def test_what_is_refused(read, kind, tables, message):
    with pytest.raises(ChurnError, match=message):
        read(kind, **tables)


def test_the_empty_first_part_that_spark_writes_in_json_only_warns(read):
    files = {"part-00000-a.json": "", "part-00001-a.json": '{"customerID":1,"feature":1,"value":1}'}
    source = read("json", customer_account_features={**files, "_SUCCESS": ""})[ACCOUNT.name]
    assert "part-00000-a.json" in source.warnings[0]


@pytest.mark.jvm
def test_a_marker_outranks_the_kind(spark, read, tmp_path):
    (tmp_path / "billing_events.csv" / ".hoodie").mkdir(parents=True)
    with pytest.raises(ChurnError, match="Hudi"):
        read(billing_events={"a.csv": HEADERS[BILLING.name] + CHARGE})
    (tmp_path / "billing_events.csv").rename(tmp_path / "billing_events.delta")
    paths = find_inputs(Session(spark).storage, str(tmp_path), "csv")
    assert paths[BILLING.name].endswith("billing_events.delta")


def test_only_a_folder_without_any_of_them_suggests_init(spark, tmp_path):
    storage = Session(spark).storage
    with pytest.raises(ChurnError, match=f"churn-etl init {tmp_path}$"):
        find_inputs(storage, str(tmp_path), "parquet")
    (tmp_path / "billing_events.csv").touch()
    with pytest.raises(ChurnError, match=r"pass --input-kind csv\.$"):
        find_inputs(storage, str(tmp_path), "parquet")


def test_an_unknown_zone_is_wrong_usage():
    with pytest.raises(UsageError, match="such as America/Los_Angeles"):
        Spelling(time_zone="Los Angeles")


@pytest.mark.slow
def test_a_new_label_takes_its_commonest_spelling(spark, tmp_path):
    tables = Tables()
    for number, contract in enumerate(["3 years", "3 YEARS", "3 years", "5 years", "one YEAR"]):
        tables.add(str(number), Contract=contract)
    data = churn_etl.load(spark, tables.write(tmp_path), accept="all")
    found = [row.Contract for row in data.wide().orderBy("customerID").collect()]
    data.release()
    assert found == ["3 years"] * 3 + ["5 years", "One year"]
