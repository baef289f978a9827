import re
from pathlib import Path

import pytest

import churn_etl
from churn_etl import cli
from churn_etl.cli import commands as console
from churn_etl.features.cutoffs import parse_cutoffs
from churn_etl.months import first_day

DOCS = Path(__file__).parents[1] / "docs"


def options(*flags):
    return cli.etl.options_from(cli.etl.build_parser().parse_args(flags))


def test_the_labs_arguments_work_as_typed():
    chosen = options(
        "--coalesce-output=8",
        "--input-prefix=gs://b/churn/input/10scale/",
        "--output-prefix=gs://b/churn/output/cpu",
        "--use-calendar-arithmetic",
    )
    assert chosen.coalesce_output == 8
    assert chosen.summary_prefix == "gs://b/churn/output/cpu"
    assert chosen.outputs == ("wide", "eda", "features", "retention")
    assert options("--skip-eda").outputs == ("wide",)


def test_cutoffs_are_lists_and_ranges():
    months = parse_cutoffs("2025-04, 2024-11:2025-01,2025-01")
    assert [f"{first_day(m):%y-%m}" for m in months] == ["24-11", "24-12", "25-01", "25-04"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--frobnicate", "unrecognized arguments"),
        ("--input-kind xml", "invalid choice"),
        ("--outputs wide,cubes", "'cubes' is not one of"),
        ("--outputs eda --skip-eda", "Give one of the two"),
        ("--coalesce-output -1", "not a whole number"),
        ("--max-reject-rate 5", "not a share"),
        ("--max-reject-rate nan", "not a share"),
        ("--as-of 31/12/2025", "not a date"),
        ("--as-of 9999-12-31", "not between"),
        ("--cutoffs 2025-13", "not a cutoff"),
        ("--cutoffs 2025-06:2025-01", "ends before it begins"),
        ("--cutoffs 1990-01:2025-01", "from 1 to 240"),
        ("--cutoffs 2026-01 --as-of 2025-12-30", "latest that --cutoffs can name is 2025-12"),
        ("--cutoffs 2025-01 --skip-eda", "must include features"),
        ("--label-horizon 0", "not a whole number"),
    ],
)
def test_wrong_usage_exits_2_in_a_few_lines(flags, message, capsys):
    assert cli.main(flags.split()) == 2
    printed = capsys.readouterr().err
    assert message in printed
    assert len(printed.splitlines()) <= 3


def test_the_command_lists_its_subcommands(capsys):
    assert console.main(["frobnicate"]) == 2
    assert "generate" in capsys.readouterr().err
    assert console.main(["check", "--help"]) == 0


def test_every_flag_and_public_name_is_documented():
    flags = set(re.findall(r"--[a-z-]+", cli.etl.build_parser().format_usage()))
    assert {flag for flag in flags if f"`{flag}" not in (DOCS / "flags.md").read_text()} == set()
    assert [name for name in churn_etl.__all__ if name not in (DOCS / "api.md").read_text()] == []
