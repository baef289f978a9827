"""The shortcut for a clean file must never disagree with the full checks."""

import json
import random

import pytest

from benchmarks.compare import differences
from churn_etl.lab.schema import INPUT_TABLES, KNOWN_LABELS, WIDE_COLUMNS, WIDE_NUMBERS
from churn_etl.publishing.publication import Publication
from churn_etl.schema import ID
from data_gen import cli, telco_checks
from data_gen.telco_clean import clean_rows
from tests.data_gen.telco_files import PLAIN_ROW, write_telco

NUMBERS = ["0", "0.0", "1", "007", "600", "601", "1.5", "0.07", "9999999999.99", "10000000000"]
ODD = ["", " ", "-1", "1.005", "1e2", "NA", "yes", "Maybe", "\u0663"]
WORDS = ["Yes", "No", "0", "1", "No phone service", "No internet service"]
HEADER = ",".join(WIDE_COLUMNS)


def line(**changes):
    return ",".join(map(str, {**PLAIN_ROW, ID: "a", **changes}.values()))


def random_rows():
    draw = random.Random(11)
    for number in range(6000):
        row = {ID: f"c{number}"}
        for name in draw.sample([*WIDE_COLUMNS[1:], *WIDE_NUMBERS * 3], 3):
            usual = NUMBERS if name in WIDE_NUMBERS else KNOWN_LABELS.get(name, WORDS)
            row[name] = draw.choice(ODD if draw.random() < 0.2 else usual)
        yield row
    yield from ({ID: text} for text in (*ODD, "nan", "None", "_"))
    yield {ID: "new", "tenure": 0, "TotalCharges": " "}


@pytest.fixture
def unpartitioned(monkeypatch):
    """The longest tenure has 600 months, and a folder for each takes most of a run."""
    stage_table = Publication.stage_table

    def in_one_folder(*arguments, partition_by=(), **options):
        return stage_table(*arguments, **options)

    monkeypatch.setattr(Publication, "stage_table", in_one_folder)


@pytest.mark.slow
@pytest.mark.jvm
@pytest.mark.usefixtures("unpartitioned")
def test_what_it_accepts_gives_the_tables_that_the_full_checks_give(spark, tmp_path, monkeypatch):
    accepted = [row for row in random_rows() if clean_rows(f"{HEADER}\n{line(**row)}")]
    assert 300 < len(accepted) < 3000

    def generate(name):
        file, out = write_telco(tmp_path / f"t.{name}", accepted), tmp_path / name
        backwards = (",".join(row.split(",")[::-1]) for row in file.read_text().splitlines())
        file.write_text("\r\n".join(backwards) + "\r\n\r\n", encoding="utf-8-sig")
        flags = [f"--input-file={file}", f"--output-prefix={out}", "--as-of=2025-12-31"]
        assert cli.main([*flags, "--dup-times=2"]) == 0
        manifest = json.loads((out / "generator-manifest.json").read_text())
        return {**manifest["inputs"][0], "path": None}, manifest["checks"], manifest["amount_type"]

    checked = generate("txt")
    monkeypatch.delattr(telco_checks, "checked_rows")
    assert generate("csv") == checked
    assert checked[1] == []
    assert differences(tmp_path / "csv", tmp_path / "txt", [t.name for t in INPUT_TABLES]) == []


@pytest.mark.parametrize(
    "text",
    [
        HEADER,
        f"{HEADER}\n{line()}\n{line()}",
        f"{HEADER}\n{line()},",
        f"{HEADER}\r{line()}",
        f"{HEADER},Churn\n{line()},No",
        f"A title\n{HEADER}\n{line()}",
        f"{HEADER}\n{line(customerID=chr(34) + 'a' + chr(34))}",
    ],
)
def test_any_other_shape_goes_to_the_full_checks(text):
    assert len(clean_rows(f"{HEADER}\r\n{line()}\r\n\r\n")) == 1
    assert clean_rows(text) == []
