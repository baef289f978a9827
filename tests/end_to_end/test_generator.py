import json
from decimal import Decimal

import duckdb
import openpyxl
import pytest

from benchmarks import duckdb_peer
from benchmarks.compare import differences
from churn_etl.cli import etl
from churn_etl.lab.schema import WIDE_COLUMNS
from data_gen import cli as generator
from tests.data_gen.telco_files import PLAIN_ROW, write_telco

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]


def generate_and_run(folder, kind, outputs, *flags):
    made = ["--customers=200", "--as-of=2025-12-31", f"--output-kind={kind}", *flags]
    assert generator.main([*made, f"--output-prefix={folder}/in"]) == 0
    read = [f"--input-prefix={folder}/in", f"--input-kind={kind}", f"--outputs={outputs}"]
    assert etl.main([*read, f"--output-prefix={folder}/out"]) == 0


def manifest_of(folder):
    return json.loads((folder / "generator-manifest.json").read_text())


@pytest.fixture(scope="module")
def from_parquet(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    generate_and_run(folder, "parquet", "wide,eda,features,retention", "--with-contacts")
    return folder


def test_the_etl_and_duckdb_agree_on_the_population(from_parquet, tmp_path):
    duckdb_peer.run(from_parquet / "in", tmp_path)
    assert differences(from_parquet / "out", tmp_path, duckdb_peer.TABLES) == []
    manifest = manifest_of(from_parquet / "in")
    assert (manifest["synthetic"], manifest["dates_made_up"]) == (True, True)


def test_contacts_reach_no_output(from_parquet):
    meta = f"'{from_parquet}/in/customer_meta.parquet/*.parquet'"
    contacts = duckdb.sql(f"SELECT name, email, phone, address FROM {meta}").fetchall()
    assert len(set(contacts)) == 200
    files = [file for file in (from_parquet / "out").rglob("*") if file.is_file()]
    written = "".join(
        str(duckdb.sql(f"SELECT DISTINCT COLUMNS(*) FROM '{file}'").fetchall())
        if file.suffix == ".parquet"
        else file.read_text(errors="replace")
        for file in [*files, from_parquet / "in" / "generator-manifest.json"]
        if not file.parent.name.startswith(("cube-", "rollup-")) or "-12" in file.parent.name
    )
    assert "C0000000001" in written
    assert [text for contact in contacts for text in contact if text in written] == []


@pytest.fixture(scope="module")
def compared_tables(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    generate_and_run(folder, "parquet", "wide,features")
    return folder / "out"


@pytest.mark.jvm
@pytest.mark.parametrize(("kind", "decimals"), [("csv", True), ("json", False), ("orc", True)])
def test_other_kinds_read_back_to_the_same_results(kind, decimals, compared_tables, tmp_path):
    generate_and_run(tmp_path, kind, "wide,features", f"--use-decimal={decimals}")
    tables = ["churn_utils.etl", "customer_features"]
    assert differences(tmp_path / "out", compared_tables, tables) == []


def test_a_failed_run_and_then_a_mended_one(spark, tmp_path, capsys):
    out = tmp_path / "out"
    bad = write_telco(tmp_path / "t.csv", [{"customerID": "=a", "tenure": -1}, {"customerID": "b"}])
    assert generator.main([f"--input-file={bad}", f"--output-prefix={out}"]) == 1
    assert 'tenure is negative in 1 row(s), such as "-1"' in capsys.readouterr().err
    assert [path.name for path in out.iterdir()] == ["generator-failed-rejects.parquet"]

    book = openpyxl.Workbook()
    book.active.append(["Left" if name == "Churn" else name for name in WIDE_COLUMNS])
    book.active.append(list({**PLAIN_ROW, "tenure": 1, "TotalCharges": 1145462}.values()))
    book.save(tmp_path / "t.xlsx")
    flags = [f"--input-file={tmp_path}/t.xlsx", "--column=Churn=Left", f"--output-prefix={out}"]
    assert generator.main([*flags, "--dup-times=3"]) == 0
    assert "1,145,462.00 does not fit --decimal-precision 8" in capsys.readouterr().err
    assert not (out / "generator-failed-rejects.parquet").exists()
    events = f"'{out}/billing_events.parquet/*/*.parquet'"
    totals = duckdb.sql(f"SELECT sum(value) FROM {events} GROUP BY customerID").fetchall()
    assert totals == [(Decimal(1145462),)] * 3

    published = manifest_of(out)
    assert generator.main([*flags, "--output-mode=ignore"]) == 0
    assert generator.main([*flags, "--output-mode=error"]) == 1
    inside = f"--input-file={out}/customer_meta.parquet"
    assert generator.main([inside, f"--output-prefix={out}"]) == 1
    assert "overlaps the input" in capsys.readouterr().err
    assert manifest_of(out) == published
