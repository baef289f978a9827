"""A setting is declared once, and its flag or key, its checks and its reference follow."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import jsonschema
import numpy as np
import pytest

from churn_etl.cli.etl import build_parser
from churn_etl.cli.flags import ETL_FLAGS
from churn_etl.config.model import PLACE_KEYS, ROLES, Business, SourceConfig
from churn_etl.config.options import Options
from churn_etl.config.parsing import tomllib
from churn_etl.config.section import Section
from churn_etl.config.settings import settings_of
from churn_etl.config.values import SWITCH
from churn_etl.errors import UsageError
from tests.manual.reader import fenced
from tests.support.processes import ROOT
from tools.reference.pages import generated_files
from tools.reference.settings import json_schema

KEYS = [
    setting
    for group in (settings_of(Business), ROLES, settings_of(SourceConfig), PLACE_KEYS)
    for setting in group.values()
]

NEW_FIELD = """
    NAME: Annotated[int, Setting("Seats on a plan.", whole_number(1, 9), example=4)] = 2
"""
USE_THE_NEW_SETTINGS = """
from churn_etl.cli import etl
from churn_etl.config.options import Options
from churn_etl.config.parsing import parse_business
from churn_etl.errors import UsageError

def from_flags(*flags):
    return etl.options_from(etl.build_parser().parse_args(flags)).flag_seats

def from_file(line):
    plans = "[subscriptions]\\npath='p'\\ncustomer='c'\\nstart='s'\\namount='a'"
    return parse_business(f"{line}\\n{plans}".encode(), "/churn.toml").key_seats

print(from_flags(), from_flags("--flag-seats=7"), from_file(""), from_file("key_seats = 8"))
print("status", etl.main(["--flag-seats=10"]))
for refused in (lambda: Options(flag_seats=10), lambda: from_file("key_seats = 10")):
    try:
        refused()
    except UsageError as error:
        print(error)
etl.main(["--help"])
"""


@pytest.mark.slow
def test_adding_a_setting_touches_one_declaration(tmp_path):
    for folder in ("benchmarks", "churn_etl", "conf", "data_gen", "deploy", "docs", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("Makefile", "engines.mk"):
        shutil.copy(ROOT / name, tmp_path)
    for module, after, name in [
        ("options.py", "    business: Business | None = None\n", "flag_seats"),
        ("model.py", "    customers: SourceConfig | None = None\n", "key_seats"),
    ]:
        file = tmp_path / "churn_etl" / "config" / module
        file.write_text(file.read_text().replace(after, after + NEW_FIELD.replace("NAME", name)))

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    printed = " ".join(python("-c", USE_THE_NEW_SETTINGS).split())
    assert printed.startswith("2 7 2 8 status 2 flag_seats: 10 is not a whole number from 1 to 9.")
    assert "key_seats is not a whole number from 1 to 9. Write it as key_seats = 4" in printed
    assert "--flag-seats FLAG_SEATS Seats on a plan. From 1 to 9. Default: 2." in printed

    python("-m", "tools.reference")
    docs, row = tmp_path / "docs", " | `2` | Seats on a plan. From 1 to 9. |"
    assert f"| `--flag-seats`{row}" in (docs / "reference/flags.md").read_text()
    assert f"| `key_seats = 4`{row}" in (docs / "reference/own-tables.md").read_text()
    schema = json.loads((docs / "churn.schema.json").read_text())
    assert schema["properties"]["key_seats"]["maximum"] == 9


def test_the_reference_is_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "Run python -m tools.reference"


@pytest.mark.parametrize("setting", KEYS, ids=lambda setting: setting.name)
def test_a_keys_example_is_valid(setting):
    section = Section("churn.toml", "", tomllib.loads(setting.toml_example, parse_float=Decimal))
    assert section.read({"value": replace(setting, needs="")})["value"]


@pytest.mark.parametrize("name", ETL_FLAGS)
def test_a_flags_example_is_valid(name):
    setting = ETL_FLAGS[name]
    flag = setting.flag if setting.type is SWITCH else f"{setting.flag}={setting.example}"
    assert vars(build_parser().parse_args([flag]))[name] not in (None, setting.default)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("device", "CPU"),
        ("device", None),
        ("label_horizon", 0),
        ("label_horizon", "3"),
        ("list_size", 100.5),
        ("list_size", True),
        ("list_size", Decimal("NaN")),
        ("holdout", 1),
        ("holdout", Decimal("NaN")),
        ("max_reject_rate", float("nan")),
    ],
)
def test_a_wrong_argument_of_the_api_is_named(name, value):
    with pytest.raises(UsageError, match=f"^{name}: "):
        Options(**{name: value})


@pytest.mark.parametrize(
    ("name", "value", "plain"),
    [
        ("forecast_months", 12.0, 12),
        ("label_horizon", np.int8(6), 6),
        ("list_size", Decimal(50), 50),
        ("holdout", Decimal("0.2"), 0.2),
    ],
)
def test_a_number_of_any_type_becomes_a_plain_one(name, value, plain):
    taken = getattr(Options(**{name: value}), name)
    assert (taken, type(taken)) == (plain, type(plain))


def test_the_schema_takes_the_docs_examples_and_refuses_mistakes():
    validator = jsonschema.Draft7Validator(json_schema())
    validator.check_schema(validator.schema)
    [first] = fenced("getting-started/your-tables.md", "toml")
    others = fenced("getting-started/recipes.md", "toml")
    for example in (first, *others):
        validator.validate(tomllib.loads(example))
    for mistake in [
        f"grace_days = -1\n{first}",
        first.replace("measures", "mesures"),
        first.replace('start = "starts"', ""),
        first.replace('path = "usage.csv"', "path = 1"),
    ]:
        assert not validator.is_valid(tomllib.loads(mistake))
