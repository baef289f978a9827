"""`init`, no edit, and a run."""

import pytest

from churn_etl.cli.init import init
from tests.ingest.runs import run_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]


def run(folder, *flags):
    assert init([str(folder)]) == 0
    return run_config(
        folder / "churn.toml", folder / "out", "--outputs=wide,retention,movements", *flags
    )


def test_a_german_spreadsheet_with_payments_names_and_logins(tmp_path):
    files = {
        "Verträge.csv": """\
Kundennr.;Firma;Tarif;Vertragsbeginn;Vertragsende;Einzelpreis;Lizenzen;Zahlweise;Status;Kündigungsgrund
007;Müller & Söhne;Team;01.01.2025;31.03.2025;10,50 €;2;monatlich;gekündigt;Zahlungsausfall
008;Ahorn;Team;01.02.2025;;1.200,00 €;3;jährlich;aktiv;
009;Birke;Solo;01.03.2025;;99,00 €;1;monatlich;Entwurf;
""",
        "logins.csv": "Kundennr.;Datum;Minuten\n008;30.04.2025;5\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "cp1252")

    outcome = run(tmp_path)

    assert outcome.status == 0, outcome.text
    assert [row["mrr_closing"] for row in outcome.table("monthly_mrr")] == [21, 321, 321, 300]
    assert {row["name"] for row in outcome.table("customers")} == {"Müller & Söhne", "Ahorn"}
    assert [row["involuntary"] for row in outcome.table("churn_reasons")] == [True]


def test_a_later_export_may_have_the_first_failed_payment(tmp_path):
    export = "customer,start,end,price,reason\na,2025-01-10,2025-02-10,5,Too dear\n"
    (tmp_path / "s.csv").write_text(export)
    assert init([str(tmp_path)]) == 0
    (tmp_path / "s.csv").write_text(f"{export}b,2025-01-10,2025-04-10,5,Payment failed\n")

    flags = ("--outputs=retention", "--as-of=2025-06-30")
    outcome = run_config(tmp_path / "churn.toml", tmp_path / "out", *flags)

    assert outcome.status == 0, outcome.text
    reasons = {row["reason"]: row["involuntary"] for row in outcome.table("churn_reasons")}
    assert reasons == {"Too dear": False, "Payment failed": True}


def test_the_run_names_both_prices(tmp_path):
    (tmp_path / "s.csv").write_text("customer,start,List Price,net_price\na,2025-01-01,10,8\n")

    outcome = run(tmp_path)

    assert outcome.status == 2
    assert "subscriptions.amount is empty" in outcome.text
    assert 'amount = "List Price"' in outcome.text
    assert 'amount = "net_price"' in outcome.text


def test_the_config_leaves_out_what_only_a_later_export_has(tmp_path):
    first = {
        "s.csv": "customer,start,end,price,status,is_test,is_trial\na,2025-01-01,,30,active,0,no\n",
        "payments.csv": "customer,paid_at,amount,status,type\na,2025-01-01,30,succeeded,payment\n",
    }
    later = {
        "s.csv": "b,2025-01-02,,1,trialing,0,no\nc,2025-01-02,,2,In Trial,0,no\n"
        "d,2025-01-02,,4,incomplete,0,no\ne,2025-01-02,,8,active,1,no\n"
        "f,2025-01-02,,16,active,0,yes\n",
        "payments.csv": "a,2025-01-02,30,failed,payment\na,2025-01-03,10,succeeded,refund\n",
    }
    for name, text in first.items():
        (tmp_path / name).write_text(text)
    assert init([str(tmp_path)]) == 0
    for name, text in first.items():
        (tmp_path / name).write_text(text + later[name])

    outcome = run_config(
        tmp_path / "churn.toml", tmp_path / "out", "--outputs=retention", "--as-of=2025-01-31"
    )

    assert outcome.status == 0, outcome.text
    [mrr], [revenue] = outcome.table("monthly_mrr"), outcome.table("monthly_retention")
    found = mrr["mrr_closing"], revenue["revenue_closing"], revenue["revenue_refunds"]
    assert found == (30, 30, 10)
