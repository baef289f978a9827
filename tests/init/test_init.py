"""What `init` writes."""

import gzip
import re
import subprocess
import sys
from textwrap import dedent

import openpyxl
import pyarrow
import pytest
from pyarrow import orc, parquet

from churn_etl.cli.init import init
from churn_etl.config.parsing import parse_business
from churn_etl.errors import UsageError
from churn_etl.init import find_tables
from churn_etl.init.words import tomllib
from tests.init import billing

pytestmark = pytest.mark.slow

COLUMNS = ("id", "Größe, netto")
TABLE = pyarrow.table({name: [1] for name in COLUMNS})


def listed(folder):
    return {
        t.path: {c.name: c.cells for c in t.columns} for t in find_tables.tables_in(folder, None)
    }


def written(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(dedent(text).strip().replace(" / ", "\n"), "utf-8")
    assert init([str(folder)]) == 0
    return tomllib.loads((folder / "churn.toml").read_text("utf-8"))


def parsed(folder):
    return parse_business((folder / "churn.toml").read_bytes(), str(folder / "churn.toml"))


def refusal(folder):
    with pytest.raises(UsageError) as caught:
        parsed(folder)
    return str(caught.value)


def test_every_kind_of_file_is_read(tmp_path):
    (tmp_path / "excel.CSV").write_bytes("Report;\r\nid;Größe, netto\r\n1;1".encode("cp1252"))
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress('id,"Größe, netto"\n1,1'.encode()))
    (tmp_path / "page.json").write_bytes('{"data": [{"id": 1, "Größe, netto": 1}]}'.encode())
    parquet.write_table(TABLE, tmp_path / "typed.parquet")
    orc.write_table(TABLE, tmp_path / "typed.orc")
    workbook = openpyxl.Workbook()
    workbook.active.append(COLUMNS)
    workbook.active.append((1, 1))
    workbook.save(tmp_path / "book.xlsx")
    tables = {file.name for file in tmp_path.iterdir()}
    for other in ("notes.md", ".hidden.csv", "~$book.xlsx"):
        (tmp_path / other).write_text("a,b\n")

    assert listed(tmp_path) == {name: {column: ["1"] for column in COLUMNS} for name in tables}


def test_a_folder_of_like_files_is_one_table_and_results_are_none(tmp_path):
    for day in (1, 2):
        (tmp_path / "logins" / f"day={day}").mkdir(parents=True)
        parquet.write_table(TABLE, tmp_path / "logins" / f"day={day}" / "part.parquet")
    for name in ("exports/a.csv", "exports/c.csv", "results/manifest.json", "results/b.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name},b\n")

    found = listed(tmp_path)

    assert list(found) == ["exports/a.csv", "exports/c.csv", "logins"]
    assert found["logins"]["day"] == ["1", "2"]


def test_a_file_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    (tmp_path / "b.csv").touch()
    (tmp_path / "c.parquet").write_text("damaged")
    (tmp_path / "d.xlsx").touch()
    monkeypatch.setitem(sys.modules, "openpyxl", None)

    notes = [table.note for table in find_tables.tables_in(tmp_path, None)]

    reasons = ["no header", "could not be read", "pip install openpyxl"]
    assert all(reason in note for reason, note in zip(reasons, notes, strict=True))


@pytest.mark.parametrize(
    "header",
    [
        "customer_id,start_date,end_date,monthly_amount",
        "AccountId,SubscriptionStart,SubscriptionEnd,MRR",
        "Client,Date Joined,Date Left,Fee (USD/month)",
        "Member No.,Valid From,Valid To,Price per month",
        "email,signup_date,cancelled_at,price",
        "Kundennummer,Vertragsbeginn,Vertragsende,Monatsbeitrag",
        "N° client,Date de début,Date de fin,Prix mensuel",
        "ID de cliente,Fecha de alta,Fecha de baja,Cuota mensual",
        "Cliente,Data de início,Data de término,Mensalidade",
        "Codice cliente,Data inizio,Data fine,Canone mensile",
        "Klantnummer,Ingangsdatum,Einddatum,Prijs per maand",
        "顧客ID,開始日,終了日,月額料金",
    ],
)
def test_plain_names_in_many_spellings(tmp_path, header):
    keys = written(tmp_path, s=f"{header} / a,2025-01-10,2025-03-10,30 / b,2025-02-03,,50")

    roles = dict(zip(("customer", "start", "end", "amount"), header.split(","), strict=True))
    assert keys["subscriptions"] == {"path": "s.csv", **roles, "months": 1}
    assert parsed(tmp_path).as_of is None


def table(columns, first, second):
    return (
        f"customer,start,end,{columns} / a,2025-01-10,2025-03-10,{first} / b,2025-02-03,,{second}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (table("annual_fee", 1200, 2400), {"months": 12}),
        (
            table("mrr,arr,seats,billing", "10,120,2,annual", "5,60,1,monthly"),
            {"amount": "mrr", "months": 1},
        ),
        (table("price,rhythm", "10,monthly", "90,Annual"), {"months": "rhythm"}),
        (table("price,billing_months", "10,1", "90,12"), {"months": "billing_months"}),
        (table("amount_cents", 4900, 990), {"amount": {"sql": "`amount_cents` / 100"}}),
        (table("unit_price,qty", "5,2", "5,9"), {"amount": {"sql": "`unit_price` * `qty`"}}),
        (table("price,tax_amount", "5,1", "5,1"), {"amount": "price"}),
        (
            table("price,currency", "4900,JPY", "9900,JPY"),
            {"amount": "price", "currency": "currency"},
        ),
        ("customer,start,price,current_period_start / a,2025-01-10,5,2025-06-10", {"end": None}),
        (table("price,state", "5,deleted", "5,active"), {"end": "end"}),
        (table("price,product,seats", "5,CRM,1", "5,Chat,1"), {"product": "product"}),
        (table("mrr,plan,seats", "5,Team,2", "5,Solo,1"), {"quantity": "seats", "product": None}),
        (table("price,member", "5,M001", "5,M002").replace("customer", "id"), {"months": 1}),
        (
            table("price,status,trial_ends_at", "5,canceled,", "5,trialing,2025-02-17"),
            {"trial_end": "trial_ends_at"},
        ),
        (
            table("price,canceled_at,churn_reason", "5,2025-03-01,Payment failed", "5,,"),
            {"notice": "canceled_at", "reason": "churn_reason"},
        ),
        (
            "customer,from,to,price / a,01/01/2025,31/01/2025,5 / a,01/02/2025,28/02/2025,5",
            {"end_inclusive": True, "date_order": "dmy", "months": 1},
        ),
        ("customer,from,to,price / a,2025-01-01,2025-01-31 23:59:59,5", {"end_inclusive": None}),
        (
            "invoice,customer,start,end,amount,is_prorated / 1,a,2025-01-01,2026-01-01,50,false",
            {"amount_covers": "period", "proration": "is_prorated", "months": None},
        ),
    ],
)
def test_what_names_and_values_settle(tmp_path, text, expected):
    keys = written(tmp_path, s=text)["subscriptions"]

    assert {key: keys.get(key) for key in expected} == expected
    assert parsed(tmp_path).subscriptions


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        (table("list_price,net_price", "9,8", "9,7"), "amount", 'amount = "net_price"'),
        (table("amount", 4900, 999), "amount", "cents"),
        (table("price,seats", "5,2", "5,9"), "amount", "`price` * `seats`"),
        (table("amount_minor_units,quantity", "5000,5", "900,1"), "amount", '` / 100" }'),
        (table("Opportunity Amount,Quantity", "50,5", "9,1"), "amount", '= "Opportunity Amount"'),
        (table("recent_price", 50, 9), "amount", 'amount = "recent_price"'),
        (table("price_per_seat", 5, 5), "amount", "multiply it by the seats"),
        (table("price,discount_pct", "5,0", "5,20"), "amount", "discount_pct"),
        (table("lifetime_revenue", 50, 70), "amount", "not a known name for a price"),
        (table("weekly_fee", 5, 7), "amount", "weekly_fee"),
        (table("price,plan", "10,Pro", "100,Pro (annual)"), "months", "'pro (annual)' THEN 12"),
        (table("price,billing", "10,monthly", "8,annual"), "months", '"billing"'),
        (table("price,Contract Term", "10,12", "90,24"), "months", "Contract Term"),
        (table("price,x", "10,1", "90,12"), "months", '"x"'),
        (table("price,billing,cycle", "10,monthly,3", "90,annual,6"), "months", "cycle"),
        (table("price,kind", "500,One-time", "5,recurring"), "where", "One-time (1 row, 500 a"),
        (table("price,is_trial", "5,Yes", "5,No"), "where", "is_trial: Yes (1 row, 5 a month)"),
        (table("price,paused", "5,no", "5,yes"), "where", "paused: no"),
        (table("price,payment_id", "5,p1", "5,"), "where", "payment_id: p1"),
        (table("total,tax", "12,2", "6,1"), "amount", "less tax"),
        ("customer,start,price,term / a,2025-01-15,5,annual", "end", "add_months"),
        ("customer,start,end,amount / a,2025-01-15,2026-01-15,120", "months", "amount_covers"),
        (table("price,status", "5,active", "5,paused"), "where", "'paused'"),
        (table("price,status", "5,canceled", "5,canceled"), "end", "1 row(s) are marked as ended"),
        (
            "customer,start,price,churned / a,2025-01-15,5,yes",
            "end",
            "1 row(s) are marked as ended",
        ),
        ("customer,start,price,gone / a,2025-01-15,5,2025-02-01", "end", '"gone"'),
        (
            "account_id,user_id,start,price / a,b,2025-01-15,5",
            "customer",
            'customer = "user_id"',
        ),
        ("customer,start,price / a,03/04/2025,5", "date_order", '"dmy" or "mdy"'),
        ("customer;start;price / a;2025-01-15;1.200", "decimal_mark", '"comma" or "point"'),
        (table("price,currency", "5,usd", "5,eur"), "rates", "EUR = ?"),
        ("customer,paid_on,amount / a,2025-01-15,5", "silence_days", "days"),
    ],
)
def test_what_is_in_doubt_is_blank_and_the_run_says_why(tmp_path, capsys, text, key, words):
    keys = written(tmp_path, s=text)

    assert (keys | keys.get("subscriptions", {}))[key] == ""
    question = re.search(rf"{key} is empty.*(\n    .*)*", refusal(tmp_path))
    assert words in question[0]
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("columns", "second", "word", "is_dropped"),
    [
        ("price,is_trial", "5,Yes", "yes", True),
        ("price,is_trial", "0,Yes", "yes", False),
        ("price,status", "5,Trialing", "trialing", True),
        ("price,status", "0,Trialing", "trialing", False),
        ("price,status,trial_end", "5,Trialing,2025-02-17", "trialing", False),
    ],
)
def test_a_trial_is_left_out_only_if_it_would_add_mrr(tmp_path, columns, second, word, is_dropped):
    first = "5,No" if "is_trial" in columns else "5,canceled"

    keys = written(tmp_path, s=table(columns, first, second))["subscriptions"]

    assert parsed(tmp_path).subscriptions
    assert (f"'{word}'" in keys.get("where", "")) == is_dropped


def test_the_other_tables_find_their_sections(tmp_path, capsys):
    keys = written(
        tmp_path,
        subscriptions=table("price,plan", "5,Team", "7,Solo"),
        accounts="id,Company Name,CSM,country,created / a,Acme,Jo,DE,2025-01-01 / b,Bo,Al,US,",
        payments="customer,paid_at,amount,status / a,2025-03-12,5,paid / b,2025-03-13,7,failed",
        logins="customer,at,minutes / a,2025-03-14,5 / a,2025-03-15,9",
        tickets="customer,opened,closed / a,2025-03-01,2025-03-02",
        others="customer,day / z,2025-03-01",
    )

    assert keys["customers"] == {
        "path": "accounts.csv",
        "customer": "id",
        "name": "Company Name",
        "owner": "CSM",
        "attributes": ["country"],
    }
    assert "'failed'" in keys["charges"]["where"]
    assert keys["events"] == {
        "logins": {
            "path": "logins.csv",
            "customer": "customer",
            "date": "at",
            "measures": ["minutes"],
        }
    }
    assert keys["subscriptions"]["attributes"] == ["plan"]
    assert parsed(tmp_path).charges
    said = capsys.readouterr().out
    assert '"opened" or "closed"' in said
    assert "a 10 Jan 2025 10 Mar 2025 5.00" in " ".join(said.split())
    assert "payments.csv: left out where status is failed (1 row, 7)." in said
    assert "Not used: others.csv" in said


def test_every_rival_for_a_section_is_offered(tmp_path, capsys):
    years = {
        f"payments_{year}": f"customer,paid_at,amount / a,{year}-03-12,5"
        for year in (2023, 2024, 2025)
    }

    written(tmp_path, s=table("price", 5, 7), **years)

    said = capsys.readouterr().out
    assert '"payments_2023.csv" or "payments_2024.csv" or "payments_2025.csv"' in said
    assert "put them in a subfolder" in said


@pytest.mark.parametrize(
    ("export", "missing", "words"),
    [
        (billing.stripe_dashboard, "invoices", "export Invoices from the Dashboard"),
        (billing.stripe_tables, "invoice", "invoices and invoice line items"),
        (billing.chargebee_export, "line_items", "export Invoices and Credit Notes"),
        (billing.chargebee_tables, "credit_lines", "export Invoices and Credit Notes"),
        (billing.recurly_export, "adjustments", "export Adjustments"),
    ],
)
def test_todays_prices_are_not_taken_for_history(tmp_path, capsys, export, missing, words):
    export(tmp_path, billing.business())
    (tmp_path / f"{missing}.csv").unlink()

    assert written(tmp_path)["subscriptions"]["amount"] == ""
    assert words in refusal(tmp_path)
    assert words in capsys.readouterr().out


def test_odd_names_stay_text(tmp_path):
    (tmp_path / "odd.json").write_text('{"a\\ngrace_days = 1": 1, "\\u007f": 2}')
    keys = written(tmp_path, s=table('price,"x`\'""",plan', '5,"z\ngrace_days = 1",a', "5,b,it's"))

    assert "grace_days" not in keys | keys["subscriptions"]
    assert "`x``'\\\"`" in refusal(tmp_path)


def test_an_empty_folder_gives_a_file_to_fill_in(tmp_path):
    written(tmp_path)
    assert "subscriptions.path is empty" in refusal(tmp_path)


def test_it_needs_no_java(tmp_path):
    billing.stripe_tables(tmp_path, billing.business())
    command = [sys.executable, "-m", "churn_etl", "init", tmp_path]
    environment = {"PYTHONPATH": ":".join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "Stripe's invoice lines" in done.stdout
    assert "A run finds MRR of" in done.stdout
    assert not done.stderr


def test_a_folder_that_cannot_be_listed_is_no_failure_to_write(tmp_path, capsys, monkeypatch):
    def refuse(folder, spark):
        raise PermissionError(13, "Permission denied", str(folder))

    monkeypatch.setattr(find_tables, "tables_in", refuse)

    assert init([str(tmp_path)]) == 1
    assert "Could not read the tables" in capsys.readouterr().err


def test_it_never_overwrites(tmp_path, capsys):
    (tmp_path / "churn.toml").write_text("mine")

    assert init([str(tmp_path)]) == 1
    assert "already exists" in capsys.readouterr().err
    assert (tmp_path / "churn.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("folder", "status", "words"), [("absent", 1, "not a folder"), ("gs://b/x", 2, "local")]
)
def test_what_is_not_a_local_folder(folder, status, words, capsys):
    assert init([folder]) == status
    assert words in capsys.readouterr().err
