"""The SQL that churn-etl writes itself, or shows in its docs, needs no Java in any time zone."""

import pytest

from churn_etl.cli.init import init
from churn_etl.engine.session import Session
from tests.ingest.runs import run_config
from tests.manual.reader import Reader
from tests.manual.test_recipes import RECIPES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark")]

ZONE = 'time_zone = "America/New_York"\n'


@pytest.fixture
def translated(monkeypatch):
    """The keys of churn.toml whose SQL the run has given to Sail."""
    keys = []

    def watched(translate):
        def noting_key(session, key, *rest):
            keys.append(key)
            return translate(session, key, *rest)

        return noting_key

    for name in ("translate_query", "translate_expression"):
        monkeypatch.setattr(Session, name, watched(getattr(Session, name)))
    return keys


def init_and_run_in_a_zone(folder, as_of):
    assert init([str(folder)]) == 0
    config = folder / "churn.toml"
    config.write_text(ZONE + config.read_text())
    outcome = run_config(config, folder / "out", "--outputs=wide", f"--as-of={as_of}")
    assert outcome.status == 0, outcome.text
    return outcome


def test_what_init_proposes_for_a_plain_table(translated, tmp_path):
    (tmp_path / "subscriptions.csv").write_text(
        "customer,company,start,end,unit_price_cents,seats,interval,status,is_test\n"
        "a,Acme,2025-01-10 09:00:00,,1050,2,mensuel,active,false\n"
        "b,Birch,2025-02-01 23:30:00,,120000,3,annuel,active,false\n"
        "c,Cedar,2025-02-01 10:00:00,,990,1,mensuel,draft,false\n"
        "d,Dogwood,2025-02-01 10:00:00,,990,1,mensuel,active,true\n"
    )
    outcome = init_and_run_in_a_zone(tmp_path, "2025-03-31")
    assert {"subscriptions.where", "subscriptions.amount", "subscriptions.months"} <= {*translated}
    assert {row["customerID"]: row["mrr"] for row in outcome.table("customers")} == {
        "a": 21,
        "b": 300,
    }


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe(recipe, tmp_path):
    assert "```toml\n" in recipe
    Reader(tmp_path).write_files(recipe.replace("```toml\n", f"```toml\n{ZONE}"))
    # A recipe's SQL runs as its tables are read, so one group of outputs is enough.
    flags = ["--outputs=wide", "--as-of=2025-04-30"]
    outcome = run_config(tmp_path / "churn.toml", tmp_path / "results", *flags)
    assert outcome.status == 0, outcome.text
