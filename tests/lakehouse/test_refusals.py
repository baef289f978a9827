"""What a Spark without the libraries says, and what needs no library to decide."""

import json
import re
import uuid

import pytest

from churn_etl import ChurnError, load
from churn_etl.engine.session import Session
from churn_etl.lab.schema import INPUT_TABLES
from churn_etl.sources.formats.folders import data_files
from churn_etl.sources.formats.format_jars import package, remedy
from churn_etl.sources.formats.iceberg import current_metadata
from churn_etl.sources.formats.table_formats import load_table, table_format
from tests.support.runs import run_etl
from tests.support.tables import Tables

MARKERS = {
    "delta": "_delta_log/00000000000000000000.json",
    "iceberg": "metadata/v1.metadata.json",
    "hudi": ".hoodie/hoodie.properties",
}


@pytest.fixture
def storage(spark):
    return Session(spark).storage


def write(path, text="{}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("format", MARKERS)
def test_a_marked_folder_is_never_read_as_plain_files(spark, tmp_path, format):
    inputs = Tables().add("a").write(tmp_path / "in")
    table = inputs / "billing_events.parquet"
    file = table.rename(tmp_path / "part-0.parquet")
    write(table / MARKERS[format])
    file.rename(table / file.name)
    run = run_etl(inputs, tmp_path / "out")
    assert run.status == 1 and not list(tmp_path.glob("out/*"))
    assert str(table) in run.text and remedy(format, spark.version) in run.text


@pytest.mark.parametrize("format", MARKERS)
def test_in_a_churn_toml_the_marker_needs_no_format_or_extension(spark, tmp_path, format):
    write(tmp_path / "payments" / MARKERS[format])
    roles = 'path = "payments"\ncustomer = "id"\nstart = "day"\namount = "price"'
    config = write(tmp_path / "churn.toml", f"[subscriptions]\n{roles}\n")
    with pytest.raises(ChurnError, match=re.escape(remedy(format, spark.version))):
        load(spark, config=str(config))


def test_delta_output_is_refused_before_the_inputs_are_read(spark, tmp_path):
    for table in INPUT_TABLES:
        write(tmp_path / "in" / f"{table.name}.parquet", "not Parquet")
    run = run_etl(tmp_path / "in", tmp_path / "out", "--output-kind=delta")
    assert run.status == 1 and not (tmp_path / "out").exists()
    assert "--output-kind delta" in run.text and remedy("delta", spark.version) in run.text


def test_the_remedy_fits_the_spark():
    assert "--packages io.delta:delta-spark_2.12:" in remedy("delta", "3.5.3-amzn-0")
    assert "pip install '.[iceberg]'" in remedy("iceberg", "9.9.0")
    assert package("iceberg", "9.9.0") is None
    releases = [package("delta", spark)[-5:] for spark in ("3.5.2-amzn-1", "3.5.3", "3.5.10")]
    assert releases == ["3.2.0", "3.3.2", "3.3.2"]
    assert ["Scala 2.13" in remedy("delta", spark) for spark in ("3.5.3", "4.0.1")] == [True, False]


@pytest.mark.parametrize("format", MARKERS)
def test_neither_is_a_part_of_such_a_table_nor_a_folder_around_it(storage, tmp_path, format):
    table = tmp_path / "table"
    write(table / MARKERS[format])
    file = write(table / "data/month=1" / f"part-00000-{uuid.uuid4()}.snappy.parquet")
    assert table_format(storage, f"file:{table}") == format
    for part in (file, file.parent, table / "data", table / "*/*/*.parquet"):
        with pytest.raises(ChurnError, match=f"is a part of the .* table {table}"):
            table_format(storage, f"file:{part}")
    with pytest.raises(ChurnError, match=f"cannot be read as plain files: {table} is"):
        data_files(storage, f"file:{tmp_path}")


def test_an_export_with_notes_of_its_own_is_plain(storage, tmp_path):
    write(tmp_path / "metadata/orders.metadata.json")
    write(tmp_path / "data/month=1/orders.csv")
    for folder in (tmp_path, tmp_path / "data/month=1"):
        assert table_format(storage, f"file:{folder}") is None


@pytest.mark.parametrize(
    ("numbers", "current"),
    [
        ([0, 1, 2], 2),
        ([0, 1, 1, 2], 3),  # A commit failed, and later ones did not.
        ([0, 1, 1], None),
        ([0, 1, 2, 0, 1], None),  # The table was made anew in its folder.
    ],
)
def test_icebergs_current_metadata_is_never_guessed(storage, tmp_path, numbers, current):
    for time, number in enumerate(numbers):
        name = f"{number:05}-{uuid.uuid4()}.metadata.json"
        write(tmp_path / "metadata" / name, json.dumps({"last-updated-ms": time}))
    if current is None:
        with pytest.raises(ChurnError, match="Cannot tell whether"):
            current_metadata(storage, f"file:{tmp_path}")
    else:
        assert current_metadata(storage, f"file:{tmp_path}")[1] == {"last-updated-ms": current}


def test_v10_comes_after_v9(storage, tmp_path):
    for number in (9, 10):
        write(tmp_path / f"metadata/v{number}.metadata.json")
    assert current_metadata(storage, f"file:{tmp_path}")[0].endswith("v10.metadata.json")


def test_a_database_without_its_driver_is_refused(spark):
    options = {"url": "jdbc:unheard-of:shop", "dbtable": "payments"}
    with pytest.raises(ChurnError, match="no JDBC driver"):
        load_table(Session(spark), format="jdbc", options=options)
