"""`init` writes the recipes. Another test runs each recipe, and holds it to the tables it shows."""

import re

import pytest

from churn_etl.init.words import tomllib
from tests.ingest.runs import run_config
from tests.init.test_init import written
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

PAGES = ROOT / "docs" / "getting-started"
RECIPES = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", (PAGES / "recipes.md").read_text()))
LISTED = re.findall(r"(?m)^- \[(.*?)\]\(recipes.md#", (PAGES / "init.md").read_text())
# These two are shown more briefly than init writes them.
SHORTENED = {
    "A history table": "MRR of 65.00 from 1 customer(s) on 2025-04-02, and 1 who",
    "Monthly snapshots": "MRR of 45.00 from 1 customer(s) on 2025-04-30, and 2 who",
}


def files_of(title):
    return dict(re.findall(r"(?ms)^`(\w+)\.csv`\n\n```csv\n(.*?)^```", RECIPES[title]))


@pytest.mark.parametrize("title", [title for title in LISTED if title not in SHORTENED])
def test_init_writes_the_recipe(tmp_path, title):
    recipe = re.search(r"(?ms)^```toml\n(.*?)^```", RECIPES[title])[1]

    assert written(tmp_path, **files_of(title)) == tomllib.loads(recipe)


@pytest.mark.parametrize("title", SHORTENED)
def test_init_writes_sql_with_the_recipes_result(trial, tmp_path, capsys, title):
    written(tmp_path, **files_of(title))

    assert SHORTENED[title] in capsys.readouterr().out


@pytest.mark.parametrize(
    "files",
    [
        {
            "s": "customer,start,last_day,paused,resumed,price / a,2025-01-01,2025-03-31,,,100"
            " / b,2025-01-01,9999-12-31,2025-02-01,2025-03-31,7"
        },
        {
            "history": "customer,start,end,updated_at,price / a,2025-01-01,,2025-01-01,90"
            " / a,2025-01-01,2025-03-31,2025-02-01,100 / b,2025-03-31,,2025-03-31,7"
        },
        {
            "s": "customer,start,valid_from,valid_to,price / a,2025-01-01,2025-01-01,2025-01-31,90"
            " / a,2025-01-01,2025-02-01,2025-03-31,100 / b,2025-03-31,2025-03-31,9999-12-31,7"
        },
    ],
    ids=["a pause", "a history's end", "a history's closing"],
)
def test_a_query_keeps_the_last_day_with_service(tmp_path, capsys, files):
    written(tmp_path, **files)
    assert "1 Apr 2025" in capsys.readouterr().out

    outcome = run_config(
        tmp_path / "churn.toml", tmp_path / "out", "--outputs=retention", "--as-of=2025-04-30"
    )

    assert outcome.status == 0, outcome.text
    assert [row["mrr_closing"] for row in outcome.table("monthly_mrr")][2:] == [107, 7]


def test_a_second_purchase_a_month_later_makes_no_snapshots(tmp_path):
    rows = " / ".join(f"c{n},2025-01-01,5" for n in range(4))
    keys = written(tmp_path, s=f"customer,start,price / {rows} / c0,2025-02-01,9")["subscriptions"]

    assert (keys["start"], keys["overlapping"]) == ("start", "")


def test_a_parent_is_another_customers_id(tmp_path):
    keys = written(
        tmp_path,
        s="customer,start,end,price / a,2025-01-10,,5 / b,2025-02-03,,7",
        accounts="id,parent_id,parent_company / a,,Holding / b,a,Holding",
    )

    assert keys["customers"]["parent"] == "parent_id"


def test_the_customers_list_may_mark_test_accounts(trial, tmp_path, capsys):
    keys = written(
        tmp_path,
        s="customer,start,end,price / a,2025-01-10,,5 / b,2025-02-03,,7 / c,2025-02-04,,1",
        accounts="id,name,is_test / a,Acme,no / b,Us,yes / c,Cedar,no",
    )

    said = capsys.readouterr().out
    assert "left out where is_test is yes (1 row, 7 a month)" in said
    assert "MRR of 6.00 from 2 customer(s)" in said
    assert keys["customers"]["name"] == "name"


def test_a_list_of_subscriptions_beside_invoice_lines_is_no_event_log(tmp_path):
    keys = written(
        tmp_path,
        lines="customer,start,end,amount,proration / a,2025-01-10,2025-02-10,5,false",
        subscriptions="customer,start_date,end_date,price / a,2025-01-10,2025-02-10,5",
    )

    assert [*keys] == ["subscriptions"]
    assert keys["subscriptions"]["path"] == "lines.csv"
