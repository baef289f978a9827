import csv
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import pytest

from churn_etl.audit.arrow_tables import ArrowStorage
from churn_etl.engine.frames import frame_of
from churn_etl.engine.session import Session
from churn_etl.publishing.tables import read_back, write_table
from churn_etl.schema import ID, Content, Table
from churn_etl.sources.formats.folders import data_files

TEXTS = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    " =1",
    "+15550100",
    "\t7",
    "-3.50",
    "a=b",
    ' "x",\ny\\',
]


class Line(NamedTuple):
    text: str
    amount: Decimal
    day: date
    share: float | None


def lines():
    return [Line(text, Decimal("-1.05"), date(1969, 1, 2), None) for text in TEXTS]


def written_csv(spark, frame, folder):
    assert write_table(Session(spark), frame, f"file:{folder}", "csv").rows == len(TEXTS)
    with next(folder.glob("*.csv")).open(newline="") as file:
        return list(csv.DictReader(file))


def test_csv_holds_no_formula(spark, tmp_path):
    rows = written_csv(spark, frame_of(spark, Line, lines()), tmp_path / "t")
    assert [row["text"] for row in rows] == [f"'{text}" for text in TEXTS[:7]] + TEXTS[7:]
    assert {row["amount"] for row in rows} == {"-1.05"}


def test_nor_does_its_header(spark, tmp_path):
    frame = spark.sql("SELECT 1, '=1', 'x', 2").toDF("=cmd()", "plan.tier", "a`b", "-")
    write_table(Session(spark), frame, f"file:{tmp_path}/t", "csv")
    assert next(tmp_path.glob("t/*.csv")).read_text() == "'=cmd(),plan.tier,a`b,'-\n1,'=1,x,2\n"


class Payment(NamedTuple):
    customerID: str
    amount: Decimal


IDS = [
    *("+15550100", "'+15550100", "''+15550100", "'kept", "'", "-5", "'-5", "\t7", "'\t7"),
    *("a", "a\t", "a\xa0", "\xa0a", "\xa0=a", "\v=a", "\ufeffa", "a\n", "a\r", "a\r\nb", "NA\t"),
    *("007", "7", "1E+15", "#1", 'a "b", c', '"a"', 'a\\"b', "a\\", "customerID", "Total", "é"),
]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
@pytest.mark.parametrize("ids", [IDS, ["007", "7"], []], ids=["odd", "digits", "none"])
def test_ids_are_read_back_exactly(spark, tmp_path, kind, ids):
    rows = [Payment(id, Decimal(at) / 100) for at, id in enumerate(ids)]
    session, path = Session(spark), f"file:{tmp_path}/t [1]"
    write_table(session, frame_of(spark, Payment, rows), path, kind)

    table = Table("payments", {ID: Content.KEY, "amount": Content.NUMBER})
    by_engine = read_back(session, table, path, kind).select("amount", ID).collect()
    assert sorted(map(tuple, by_engine)) == [*enumerate(ids)]
    files = [file.path for file in data_files(session.storage, path) if file.size]
    by_arrow = ArrowStorage().read_files(files, kind, [ID])
    assert sorted(by_arrow[ID].to_pylist()) == sorted(ids)


@pytest.mark.jvm
@pytest.mark.parametrize(("kind", "rows"), [("parquet", []), ("orc", lines()), ("json", lines())])
def test_rows_from_the_driver_come_back_as_they_were(spark, tmp_path, kind, rows):
    frame, path = frame_of(spark, Line, rows), f"file:{tmp_path}/t"
    assert write_table(Session(spark), frame, path, kind).rows == len(rows)
    assert spark.read.schema(frame.schema).format(kind).load(path).collect() == rows
