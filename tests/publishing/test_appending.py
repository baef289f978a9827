import pytest

from churn_etl import ChurnError
from churn_etl.engine.session import Session
from tests.publishing.publisher import publish_tables
from tests.support.runs import snapshot

COLUMNS = "'a' AS id, 1 AS seats"


def append(spark, folder, columns, kind, **options):
    frames = {"wide": spark.sql(f"SELECT {columns}")}
    publish_tables(Session(spark), folder, frames, "append", kind, **options)


@pytest.mark.parametrize(
    ("kind", "columns", "cause"),
    [
        (
            "parquet",
            "'a' AS id, '1' AS seats",
            r"it has seats \(int\); .* run has seats \(string\)",
        ),
        pytest.param(
            "orc",
            f"{COLUMNS}, 2 AS users",
            r"only this run has users \(int\)\.",
            marks=pytest.mark.jvm,
        ),
        ("json", "'a' AS id", r"only it has seats\."),
        ("csv", "1 AS seats, 'a' AS id", "in another order"),
    ],
)
def test_rows_are_added_only_to_a_table_of_the_same_columns(spark, tmp_path, kind, columns, cause):
    for _ in range(2):
        append(spark, tmp_path, COLUMNS, kind)
    before = snapshot(tmp_path)
    with pytest.raises(ChurnError, match=cause):
        append(spark, tmp_path, columns, kind)
    assert snapshot(tmp_path) == before
    table = spark.read.format(kind).option("header", True).load(f"{tmp_path}/wide.{kind}")
    assert [(row["id"], int(row["seats"])) for row in table.collect()] == [("a", 1)] * 2


@pytest.mark.jvm
def test_nor_to_one_that_is_laid_out_otherwise(spark, tmp_path):
    append(spark, tmp_path, COLUMNS, "parquet", partition_by=["seats"])
    (tmp_path / "wide.csv").write_text("id,seats\n")
    for kind in ("parquet", "csv"):
        with pytest.raises(ChurnError, match="single file, or has its files in further folders"):
            append(spark, tmp_path, COLUMNS, kind)


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_rows_are_added_in_a_folder_whose_name_looks_like_a_pattern(spark, tmp_path, kind):
    folder = tmp_path / "results [eu]"
    for _ in range(2):
        append(spark, folder, COLUMNS, kind)
    assert len([*(folder / f"wide.{kind}").glob("part-*")]) == 2
