"""`init` writes no date, and prints `--as-of` exactly where a run would ask for it."""

import re
from datetime import timedelta

import pytest

from churn_etl.cli.init import init
from churn_etl.config.as_of import today
from churn_etl.init import find_tables
from churn_etl.init.words import tomllib
from tests.ingest.runs import run_config
from tests.init import billing

pytestmark = pytest.mark.slow

FOUR_ROWS = """customer,start,end,price
Acme,2025-01-10,2025-04-01,100
Acme,2025-04-01,,250
Birch,2025-02-03,2025-05-15,100
Cedar,2025-03-20,,200"""


def daily(ends):
    """Three customers join on each of the first twenty days of January 2025."""
    days = [(n, 1 + n // 3) for n in range(60)]
    rows = (f"c{n},2025-01-{day:02},{ends.get(n, '')},5" for n, day in days)
    return "\n".join(["customer,start,end,price", *rows])


def printed_flags(folder, capsys):
    assert init([str(folder)]) == 0
    assert "as_of" not in tomllib.loads((folder / "churn.toml").read_text())
    return re.search("churn-etl run .* results/(.*)", capsys.readouterr().out)[1].split()


def as_of_used(folder, *flags):
    """None if the run asks."""
    outcome = run_config(folder / "churn.toml", folder / "out", "--outputs=wide", *flags)
    if outcome.status:
        assert "do not show the last day" in outcome.text
        return None
    return outcome.json()["options"]["as_of"]


@pytest.mark.parametrize(
    ("text", "asks", "day"),
    [
        pytest.param(FOUR_ROWS, True, "2025-05-31", id="a leaver after the latest start"),
        pytest.param(daily({3: "2025-11-03"}), True, "2025-11-03", id="an end long after"),
        pytest.param(daily({3: "2025-02-10"}), False, "2025-01-20", id="a notice period"),
        pytest.param(daily({3: today("UTC") + timedelta(9)}), False, "2025-01-20", id="to come"),
        pytest.param(
            daily({n: f"2025-02-{1 + n // 3:02}" for n in range(60)}),
            False,
            "2025-01-20",
            id="periods that are yet to be renewed",
        ),
    ],
)
def test_init_and_the_run_agree(spark, tmp_path, capsys, text, asks, day):
    (tmp_path / "s.csv").write_text(text)
    flags = printed_flags(tmp_path, capsys)
    assert flags == (["--as-of", day] if asks else [])
    assert as_of_used(tmp_path) == (None if asks else day)
    if asks:
        assert as_of_used(tmp_path, *flags) == day


@pytest.mark.parametrize(
    "export", [billing.stripe_tables, billing.recurly_export, billing.recurly_versions]
)
def test_a_billing_systems_export_stands_at_its_last_record(spark, tmp_path, capsys, export):
    export(tmp_path, billing.business())
    assert printed_flags(tmp_path, capsys) == []
    assert "2025-06-26" <= as_of_used(tmp_path) <= str(billing.AS_OF)


def test_a_table_that_is_read_only_in_part_gets_no_date(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(find_tables, "_MAX_BYTES", 200)
    (tmp_path / "s.csv").write_text(daily({3: "2025-11-03"}))
    assert printed_flags(tmp_path, capsys) == []
