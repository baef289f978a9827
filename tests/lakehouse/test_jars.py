"""Which jars `churn-etl` gives its Spark."""

import subprocess
from pathlib import Path

import pytest

from churn_etl import ChurnError
from churn_etl.launch import jars

CHARGES = 'silence_days = 30\n[charges]\ncustomer = "c"\ndate = "d"\namount = "a"\n'


@pytest.fixture
def added(monkeypatch, tmp_path):
    """The arguments, with a jar named after each library's group in the place of its download."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jars, "fetch", lambda package: [Path("/", package.partition(":")[0])])
    return lambda flags, theirs="": " ".join(jars.with_table_jars(flags.split(), theirs.split()))


def test_a_plain_run_gets_none(added):
    assert added("--input-prefix in --output-kind csv", "--conf a=b") == "--conf a=b"
    assert added("--config absent.toml --input-kind") == ""


def test_flags_and_markers_ask_for_them(added):
    assert "io.delta.sql" in added("--output-kind=DELTA")
    Path("in[1]/billing_events.parquet/metadata").mkdir(parents=True)
    Path("in[1]/billing_events.parquet/metadata/v1.metadata.json").touch()
    assert added("--input-prefix in[1]") == "--conf spark.jars=file:///org.apache.iceberg"


@pytest.mark.parametrize(
    ("place", "group"),
    [
        ('path = "payments"', "io.delta"),
        ('table = "lake.payments"\nformat = "iceberg"', "org.apache.iceberg"),
        ('format = "jdbc"\noptions = { url = "jdbc:postgresql:shop" }', "org.postgresql"),
    ],
)
def test_a_churn_toml_asks_for_them(added, place, group):
    Path("shop/payments/_delta_log").mkdir(parents=True)
    Path("shop/churn.toml").write_text(CHARGES + place)
    assert f"spark.jars=file:///{group} " in added("--config shop/churn.toml") + " "


def test_the_users_own_jars_and_extensions_stay(added):
    theirs = "--jars=a.jar --conf spark.sql.extensions=Mine"
    assert added("--input-kind delta", theirs).endswith(
        "--jars a.jar,file:///io.delta"
        " --conf spark.sql.extensions=Mine,io.delta.sql.DeltaSparkSessionExtension"
    )
    own_release = "--packages org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.9.0"
    assert added("--input-kind iceberg", own_release) == own_release


@pytest.mark.parametrize("theirs", ["--properties-file=spark-defaults.conf", ""])
def test_those_of_a_properties_file_stay_too(added, monkeypatch, tmp_path, theirs):
    monkeypatch.setenv("SPARK_CONF_DIR", "absent" if theirs else str(tmp_path))
    Path("spark-defaults.conf").write_text(
        "# spark.jars old.jar\nspark.jars  a.jar,\\\n    file\\:/b.jar\n"
        "spark.sql.extensions = Mine \nspark.sql.catalog.spark_catalog:Own\nspark.key hunter2\n"
    )
    assert added("--input-kind delta", theirs).split()[2 * bool(theirs) :] == [
        *("--conf", "spark.jars=a.jar,file:/b.jar,file:///io.delta"),
        *("--conf", "spark.sql.extensions=Mine,io.delta.sql.DeltaSparkSessionExtension"),
    ]
    Path("spark-defaults.conf").write_text("spark.jars.packages io.delta:delta-spark_2.12:3.1.0")
    assert "spark.jars" not in added("--input-kind delta", theirs)


def test_a_password_in_a_properties_file_stays_off_the_command_line(added):
    Path("own.conf").write_text("spark.jars https://me:hunter2@repo.example/a.jar")
    with pytest.raises(ChurnError, match="Add this to it, after a comma: file:") as refusal:
        added("--input-kind delta", "--properties-file=own.conf")
    assert "hunter2" not in str(refusal.value)


def test_a_failed_download_names_the_remedy_and_leaves_nothing(monkeypatch, tmp_path):
    def offline(command, **options):
        raise subprocess.CalledProcessError(1, command)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", offline)
    with pytest.raises(ChurnError, match="--packages a:b:1 --repositories"):
        jars.fetch("a:b:1")
    assert not list(tmp_path.glob("churn-etl/packages/*"))
