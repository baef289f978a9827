"""A billing system's export, `init`, no edit, and a run."""

import os
import re
from dataclasses import replace
from decimal import Decimal

import pytest

from churn_etl.cli.init import init
from churn_etl.init.words import tomllib
from tests.ingest.runs import run_config
from tests.init import billing
from tests.init.billed_business import MODES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark", "interpreted")]

ON_SPARK_TOO = (billing.stripe_airbyte, billing.stripe_dashboard, billing.chargebee_tables)
# Set it to try other businesses.
SEED = int(os.environ.get("BILLING_SEED", "1"))


def pytest_generate_tests(metafunc):
    """Sail is several times quicker, so it takes every layout."""
    if "export" in metafunc.fixturenames:
        on_spark = metafunc.config.option.engine == "spark"
        metafunc.parametrize("export", ON_SPARK_TOO if on_spark else billing.EXPORTS)


def run(folder, outputs="wide,retention,movements", zone="UTC"):
    assert init([str(folder)]) == 0
    config = folder / "churn.toml"
    config.write_text(f'time_zone = "{zone}"\n{config.read_text()}')
    return run_config(config, folder / "out", f"--outputs={outputs}", f"--as-of={billing.AS_OF}")


def true_movements(everyone):
    """The kind and the closing MRR of each customer's movement in each month."""
    moves, before = {}, {}
    for month, paying in billing.true_mrr(everyone).items():
        for number, now in paying.items():
            if (then := before.get(number, 0)) != now:
                kind = "expansion" if now > then else "contraction"
                arrival = "reactivation" if number in before else "new"
                moves[f"cus_{number}", month] = (
                    arrival if not then else kind if now else "churn",
                    now,
                )
                before[number] = now
    return moves


def test_a_billing_systems_export_gives_the_true_history(tmp_path, export):
    everyone = billing.business(SEED, 96, billing.EXPORTS[export])
    export(tmp_path, everyone)

    # The true days are those of the files' clocks, so times in UTC need a zone with no offset.
    is_in_utc = export.__name__.startswith(("stripe_a", "stripe_d"))
    outcome = run(tmp_path, zone="Africa/Abidjan" if is_in_utc else "Asia/Kolkata")

    assert outcome.status == 0, outcome.text
    truth = true_movements(everyone)
    found = {
        (row["customerID"], row["month"]): (row["movement"], row["mrr_closing"])
        for row in outcome.table("mrr_movements")
    }
    wrong = {}
    for key in truth.keys() | found.keys():
        (kind, mrr), (true_kind, true_mrr) = (each.get(key, ("", 0)) for each in (found, truth))
        if kind != true_kind or abs(mrr - true_mrr) > true_mrr * Decimal("0.005"):
            modes = everyone[int(key[0][4:])].modes
            wrong[key] = f"{kind} {mrr}, not {true_kind} {true_mrr}, with {modes}"
    assert not wrong, "\n".join(f"{key}: {wrong[key]}" for key in sorted(wrong))
    closing = {row["month"]: row["mrr_closing"] for row in outcome.table("monthly_mrr")}
    for month, paying in billing.true_mrr(everyone).items():
        total = sum(paying.values())
        assert abs(closing.get(month, 0) - total) <= total * Decimal("0.0001"), month
    if export in (billing.chargebee_tables, billing.chargebee_export):
        assert all(
            abs(row["mrr_ours"] - row["mrr_theirs"]) <= row["mrr_theirs"] * Decimal("0.005")
            for row in outcome.table("mrr_differences")
        )
    if export is not billing.recurly_history:
        names = {row["customerID"]: row["name"] for row in outcome.table("customers")}
        assert names == {f"cus_{own.number}": f"Firm {own.number}" for own in everyone}
        churned = {customer for (customer, _), (kind, _) in truth.items() if kind == "churn"}
        failures = sum(own.failed and f"cus_{own.number}" in churned for own in everyone)
        reasons = outcome.table("churn_reasons")
        assert sum(row["customers"] for row in reasons if row["involuntary"]) == failures > 0


def test_the_business_has_every_kind_of_change():
    everyone = billing.business(1, 96, MODES)
    lines = [line for own in everyone for line in own.lines]
    kinds = {kind for kind, _ in true_movements(everyone).values()}
    assert kinds == {"new", "expansion", "contraction", "churn", "reactivation"}
    assert {line.status for line in lines} == {"paid", "void", "deleted", "unpaid", "open"}
    assert {line.kind for line in lines} == {"full", "trial", "rest", "usage"}
    assert {mode for modes in billing.EXPORTS.values() for mode in modes} == MODES.keys()


def test_changes_in_recurlys_adjustments_are_told_apart(tmp_path):
    lines = """\
seats,01-01,2026-01-01,plan,team,10,1200
seats,04-01,2026-01-01,plan,team,1,-271.23
dearer,01-01,2026-01-01,plan,team,4,480
dearer,04-01,2026-01-01,plan,team,4,54.25
extra,01-01,2026-01-01,plan,team,1,120
extra,04-01,2026-01-01,add_on,backup,1,45.21
in full,01-01,2026-01-01,plan,team,1,120
in full,04-01,2026-01-01,plan,team,1,-120
in full,04-01,2026-01-01,plan,scale,1,600
not charged,03-01,2025-04-01,plan,team,1,10
not charged,04-01,2025-05-01,plan,team,1,10
not charged,04-16,2025-05-01,plan,team,1,-5
not charged,04-16,2025-05-01,plan,scale,1,0
not charged,05-01,2025-06-01,plan,scale,1,50"""
    header = "account_code,subscription_id,start_date,end_date,origin,product_code,quantity"
    rows = (re.sub("^(.*?),", r"\1,\1,2025-", line) + ",USD" for line in lines.splitlines())
    (tmp_path / "lines.csv").write_text("\n".join([f"{header},subtotal,currency", *rows]))

    outcome = run(tmp_path)

    assert outcome.status == 0, outcome.text
    causes = ("from_quantity", "from_price", "from_products")
    changes = {
        row["customerID"]: tuple(round(row[cause]) for cause in causes)
        for row in outcome.table("mrr_movements")
        if row["movement"] in ("expansion", "contraction") and row["month"].month == 4
    }
    assert changes == {
        "seats": (-30, 0, 0),
        "dearer": (0, 6, 0),
        "extra": (0, 0, 5),
        "in full": (0, 0, 40),
        "not charged": (0, 0, 40),
    }
    due = [row for row in outcome.table("renewals") if row["customerID"] == "in full"]
    assert [(str(row["due_on"]), row["mrr_due"]) for row in due] == [("2026-01-01", 50)]


def with_many_items():
    """One customer, whose invoices have twelve lines."""
    [own] = billing.business(size=1)
    own.lines = [replace(own.lines[1], plan=f"item{n}") for n in range(11)]
    return [own]


@pytest.mark.parametrize("saved", [billing.stripe_dlt, billing.stripe_api])
def test_an_invoice_whose_lines_were_cut_off_stops_the_run(tmp_path, saved):
    saved(tmp_path, with_many_items())

    outcome = run(tmp_path, "wide")

    assert outcome.status == 1
    assert "Invoice in_0_0 has more lines than the 10 that were exported" in outcome.text


def test_airbytes_table_of_lines_has_those_beyond_the_tenth(tmp_path):
    [own] = everyone = with_many_items()
    own.lines = [replace(line, end=line.start.replace(year=2026)) for line in own.lines]
    months = 12 * (2026 - own.lines[0].start.year)
    billing.stripe_airbyte(tmp_path, everyone)

    outcome = run(tmp_path, "wide")

    assert outcome.status == 0, outcome.text
    [row] = outcome.table("customers")
    assert row["mrr"] == 11 * round(Decimal(own.lines[0].net) / months / 100, 2)


def save_dashboard(folder, *invoices):
    """Each invoice is its date, the first and last dates of its lines, and its total."""
    header = (
        "id,Currency,Customer,Subscription,Status,Date (UTC),Minimum Line Item Period Start (UTC),"
        "Maximum Line Item Period End (UTC),Total"
    )
    dated = (re.sub("(..-..)", r"2025-\1 09:00", invoice) for invoice in invoices)
    rows = (f"in_{n},usd,a,sub_a,paid,{invoice}" for n, invoice in enumerate(dated))
    (folder / "invoices.csv").write_text("\n".join([header, *rows]))


@pytest.mark.parametrize(
    "later",
    [
        ["05-10,04-10,06-10,500.00"],
        ["05-10,04-20,06-10,500.00", "06-10,06-10,07-10,150.00"],
    ],
    ids=["usage", "several changes"],
)
def test_totals_that_do_not_show_the_price_stop_the_run(tmp_path, later):
    save_dashboard(tmp_path, "04-10,04-10,05-10,100.00", *later)

    outcome = run(tmp_path, "wide")

    assert outcome.status == 1
    assert "The total of invoice in_1 does not show its recurring price" in outcome.text
    assert "invoice line items" in outcome.text


def test_a_history_whose_prices_include_tax_stops_the_run(tmp_path):
    billing.recurly_history(tmp_path, billing.business(size=2))
    history = tmp_path / "history.csv"
    history.write_text(history.read_text().replace(",false", ",true"))

    outcome = run(tmp_path, "wide")

    assert outcome.status == 1
    assert "includes tax, and this export does not say how much" in outcome.text


@pytest.mark.parametrize(
    ("separator", "amount", "is_asked"), [("_", 250, True), (" ", 5000, True), ("_", 5000, False)]
)
def test_amounts_that_could_be_whole_units_are_asked_about(tmp_path, separator, amount, is_asked):
    files = {
        "lines": "invoice_id,subscription_id,date_from,date_to,entity_type,amount\n"
        f"1,s,2025-06-13,2025-07-13,plan,{amount}",
        "invoices": f"id,customer_id,status,currency_code,total\n1,a,paid,USD,{amount}",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text.replace("_", separator))

    assert init([str(tmp_path)]) == 0

    keys = tomllib.loads((tmp_path / "churn.toml").read_text())["subscriptions"]
    assert keys["amount"] == ("" if is_asked else "amount")


def run_with_answer(folder, answer):
    """`answer` is the label of the answer about `amount`, or None if `init` must not ask."""
    assert init([str(folder)]) == 0
    config = folder / "churn.toml"
    text = config.read_text()
    assert ('\namount = ""' in text) == bool(answer)
    if answer:
        config.write_text(text.replace('amount = ""', re.search(f"{answer}:  (.*)", text)[1]))
    outcome = run_config(config, folder / "out", "--outputs=wide", "--as-of=2025-06-30")
    assert outcome.status == 0, outcome.text
    return outcome


@pytest.mark.parametrize(
    ("last_column", "amount", "total", "answer"),
    [
        ("_fivetran_synced", "4900", "4900", None),
        ("_fivetran_synced", "4900.00", "4900", "cents"),
        ("_fivetran_synced", "49.00", "49.00", "whole units"),
        ("note", "4900", "4900.00", "cents"),
        ("note", "49.00", "49.00", "whole units"),
        ("note", "49.25", "49.25", None),
        ("_fivetran_synced", "49.25", "49.25", None),
        ("_fivetran_synced", "49.2500", "49.2500", None),
    ],
)
def test_decimals_alone_do_not_prove_whole_units(tmp_path, last_column, amount, total, answer):
    (tmp_path / "lines.csv").write_text(
        f"invoice_id,amount,period_start,period_end,proration,{last_column}\n"
        f"in_1,{amount},2025-06-13,2025-07-13,false,2025-06-30"
    )
    (tmp_path / "invoices.csv").write_text(
        "id,customer_id,subscription_id,date,status,currency,amount_due,total\n"
        f"in_1,a,s,2025-06-13,paid,usd,{total},{total}"
    )

    outcome = run_with_answer(tmp_path, answer)

    assert [round(row["mrr"]) for row in outcome.table("customers")] == [49]


@pytest.mark.parametrize(
    ("last_column", "dollars", "answer"),
    [("_fivetran_synced", "49.00", "whole units"), ("note", "4900.00", "cents")],
)
def test_the_answer_about_cents_leaves_yen_as_they_are(tmp_path, last_column, dollars, answer):
    bills = [("a", "usd", dollars), ("b", "usd", dollars), ("c", "jpy", "5000.00")]
    (tmp_path / "lines.csv").write_text(
        f"invoice_id,amount,period_start,period_end,proration,{last_column}\n"
        + "".join(f"in_{c},{n},2025-06-13,2025-07-13,false,2025-06-30\n" for c, _, n in bills)
    )
    (tmp_path / "invoices.csv").write_text(
        "id,customer_id,subscription_id,date,status,currency,amount_due,total\n"
        + "".join(f"in_{c},{c},s_{c},2025-06-13,paid,{code},{n},{n}\n" for c, code, n in bills)
    )
    assert init([str(tmp_path)]) == 0
    config = tmp_path / "churn.toml"
    text = config.read_text().replace('rates = ""', "rates = { JPY = 0.01 }")
    config.write_text(text.replace('amount = ""', re.search(f"{answer}:  (.*)", text)[1]))

    outcome = run_config(config, tmp_path / "out", "--outputs=wide", "--as-of=2025-06-30")

    assert outcome.status == 0, outcome.text
    assert sorted(round(row["mrr"]) for row in outcome.table("customers")) == [49, 49, 50]


def save_chargebee(folder, last_column, *lines):
    """Each line is its first day in June, its amount, and its cell in the last column."""
    (folder / "lines.csv").write_text(
        f"invoice_id,subscription_id,entity_type,date_to,date_from,amount,{last_column}\n"
        + "".join(f"{n},s,plan,2025-07-01,2025-06-{line}\n" for n, line in enumerate(lines))
    )
    (folder / "invoices.csv").write_text(
        "id,customer_id,status,currency_code,amount_due\n"
        + "".join(f"{n},a,paid,USD,0\n" for n in range(len(lines)))
    )


def test_a_fraction_in_another_file_proves_nothing_for_lines_without_decimals(tmp_path):
    save_chargebee(tmp_path, "_fivetran_synced", "01,4900,x")
    invoices = "id,customer_id,status,currency_code,total\n0,a,paid,USD,58.31"
    (tmp_path / "invoices.csv").write_text(invoices)

    outcome = run_with_answer(tmp_path, "cents")

    assert [row["mrr"] for row in outcome.table("customers")] == [49]


def test_a_fraction_in_the_tax_proves_whole_units(tmp_path):
    save_chargebee(tmp_path, "tax_amount", "01,49.00,9.31")

    outcome = run_with_answer(tmp_path, None)

    assert [row["mrr"] for row in outcome.table("customers")] == [49]


@pytest.mark.parametrize(
    ("last_column", "amount", "answer"),
    [
        ("_fivetran_synced", "49.50", "no change was credited"),
        ("_fivetran_synced", "49.00", "whole units"),
        ("_fivetran_synced", "4900.00", "cents"),
        ("note", "4900.00", "cents"),
    ],
)
def test_missing_credit_notes_leave_the_unit_right(tmp_path, last_column, amount, answer):
    save_chargebee(tmp_path, last_column, f"01,{amount},x", f"16,{amount},x")

    outcome = run_with_answer(tmp_path, answer)

    assert "export Invoices and Credit Notes" in (tmp_path / "churn.toml").read_text()
    # The second line adds to the first, and pays for half a month.
    assert [round(row["mrr"], -1) for row in outcome.table("customers")] == [150]
