import shutil
import subprocess
import sys
import zipfile
from datetime import date, timedelta

import pyarrow as pa
import pytest

from churn_etl.audit.customer_lookup import _nearest
from tests.audit.books import command
from tests.ingest.runs import run_config
from tests.released.record import FIXTURES
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

TIMES, OVER = "\N{MULTIPLICATION SIGN}", "\N{DIVISION SIGN}"
SUBSCRIPTIONS = """id,account,start,end,price,months,currency,product,seats
s1,cedar,2025-01-01,,1200,12,EUR,Pro,5
s2,birch,2025-02-01,,50,1,USD,Pro,1
s3,birch,2025-06-01,,80,1,USD,Pro,1
s4,alder,2025-03-01,2025-07-25,100,1,USD,Pro,1
s5,maple,2025-03-01,,30,1,USD,Pro,1
s6,maple,2025-05-01,2025-07-01,-40,1,USD,Pro,1
s7,twig,2025-06-05,,20,1,USD,Pro,1
s8,oak,2026-01-01,,10,1,USD,Pro,1
"""
CUSTOMERS = """account,name,parent
cedar,Cedar GmbH,
birch,Trees,
alder,Trees,
maple,Maple\x1b[2J,
twig,Twig,cedar
"""
CONFIG = """currency = "USD"
rates = { EUR = 1.08 }
grace_days = 10

[subscriptions]
path = "subscriptions.csv"
id = "id"
customer = "account"
start = "start"
end = "end"
amount = "price"
months = "months"
currency = "currency"
product = "product"
quantity = "seats"
overlapping = "replace"

[customers]
path = "customers.csv"
customer = "account"
name = "name"
parent = "parent"
"""


def results_of(folder, files, *flags):
    for name, content in files.items():
        (folder / name).write_text(content)
    flags = ("--as-of=2025-11-10", "--outputs=wide,retention,movements", *flags)
    outcome = run_config(folder / "churn.toml", folder / "results", *flags)
    assert outcome.status == 0, outcome.text
    return outcome


@pytest.fixture(scope="module")
def outcome(spark, tmp_path_factory):
    files = {"subscriptions.csv": SUBSCRIPTIONS, "customers.csv": CUSTOMERS, "churn.toml": CONFIG}
    return results_of(tmp_path_factory.mktemp("explain"), files)


def test_the_lines_that_cover_a_day_add_up_to_its_mrr_but_for_grace_and_the_floor(outcome):
    lines, apart = outcome.table("mrr_lines"), {}
    for row in outcome.table("monthly_mrr"):
        day = (row["month"] + timedelta(31)).replace(day=1) - timedelta(1)
        held = (each["mrr"] for each in lines if each["start"] <= day < (each["end"] or date.max))
        apart[day.month] = row["mrr_closing"] - sum(held)
    assert {month: amount for month, amount in apart.items() if amount} == {5: 10, 6: 10, 7: 100}


@pytest.mark.parametrize(
    ("customer", "words"),
    [
        (
            "cedar",
            f"row s1, Pro, quantity 5, from 2025-01-01: EUR 1,200 {OVER} 12 {TIMES} 1.08 = 108.00",
        ),
        ("cedar", "2026-01-01  Pro, 108.00 due: upcoming"),
        (" CEDAR gmbh", "Cedar GmbH (cedar), as of 2025-11-10"),
        ("twig", "= 20.00 (from the account twig, under this parent)"),
        ("birch", "2025-06  expansion: 50.00 to 80.00 (+30.00)"),
        ("birch", "(replaced by the next row on 2025-06-01)"),
        ("alder", "On 2025-07-31 nothing is paid for, but MRR stays at 100.00"),
        ("alder", "during the grace period, after row s4"),
        ("maple", "On 2025-05-31 the rows add up to -10.00, but MRR is never below 0."),
        ("maple", "Maple [2J (maple)"),
        ("oak", "Rows that start after 2025-10-31\n  row s8"),
    ],
)
def test_a_customers_story_shows_the_working(outcome, customer, words):
    status, said = command("explain", outcome.folder, f"--customer={customer}")
    assert status == 0 and words in said, said


def test_a_month_lists_the_customers_behind_each_line(outcome):
    said = " ".join(command("explain", outcome.folder, "--month=2025-06", "--top=1")[1].split())
    assert (
        "Opening 258.00 New 0.00 Reactivation 0.00 Expansion +50.00 2 customer(s) +30.00 Trees"
        " (birch): 50.00 to 80.00 +20.00 1 more, which --top 2 lists Contraction 0.00 Churn 0.00"
        " Closing 308.00"
    ) in said
    said = command("explain", outcome.folder, "--month=2025-06", "--customer=cedar")[1]
    assert (
        "continues  row s1" in said and "started    row s7" in said and "2025-01  new" not in said
    )


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--customer=cedra", 1, "The nearest are: Cedar GmbH (cedar),"),
        ("--customer=(.*", 1, "No customer has the id or name '(.*'"),
        ("--customer=trees", 1, "2 customers are called 'trees': Trees (alder), Trees (birch)."),
        ("--month=2025-11", 1, "not a whole month in these results. They have 2025-01 to 2025-10."),
        ("--month=2025-11 --customer=cedar", 1, "not a whole month"),
        ("", 2, "Say what to explain"),
    ],
)
def test_what_cannot_be_explained_is_refused(outcome, flags, status, message):
    found = command("explain", outcome.folder, *flags.split())
    assert found[0] == status and message in found[1], found


@pytest.mark.parametrize("typed", ["Northwnd", "Northwend", "Northwiind", "Northwnid"])
def test_one_slip_finds_a_customer_among_thousands(typed):
    names = [*(f"Firm {n}" for n in range(3000)), "Northwind Traders"]
    everyone = pa.table({"customerID": [f"c{n}" for n in range(len(names))], "name": names})
    assert _nearest(everyone, f"{typed} Traders")[0].name == "Northwind Traders"


def test_renewals_that_an_earlier_run_left_are_dated(outcome, tmp_path):
    results = shutil.copytree(outcome.folder, tmp_path / "results")
    flags = "--as-of=2026-01-10", "--outputs=movements"
    assert run_config(outcome.folder.parent / "churn.toml", results, *flags).status == 0
    said = command("explain", results, "--customer=cedar")[1]
    assert "Renewals, from another run, as of 2025-11-10\n  2026-01-01" in said


def test_a_prorated_line_says_so(spark, tmp_path):
    lines = "account,start,end,price,prorated\na,2025-09-01,2025-10-01,90,no\n"
    lines += "a,2025-09-21,2025-10-01,10,yes\na,2025-10-01,2025-12-01,240,no\n"
    config = '[subscriptions]\npath = "lines.csv"\ncustomer = "account"\nstart = "start"\n'
    config += 'end = "end"\namount = "price"\namount_covers = "period"\nproration = "prorated"\n'
    outcome = results_of(tmp_path, {"lines.csv": lines, "churn.toml": config}, "--output-kind=csv")
    said = command("explain", outcome.folder, "--customer=a")[1]
    assert f"10 {OVER} 0.33333333 = 30.00 (prorated: it pays for part of a term)" in said


def test_on_an_earlier_releases_results_it_says_what_it_cannot_show_and_needs_no_spark(tmp_path):
    with zipfile.ZipFile(FIXTURES / "ec40e3c.zip") as archive:
        archive.extractall(tmp_path)
    rows = (tmp_path / "exports/subscriptions.csv").read_text().splitlines()
    active = next(row for row in rows if ",," in row).partition(",")[0]
    program = f"""import sys
from churn_etl.cli.commands import main
asked = ["--help", "explain . --customer {active}", "explain . --month 2025-11"]
assert [main(each.split()) for each in asked] == [0, 0, 0] and "pandas" not in sys.modules
assert main(["close", ".", "2025-11"]) == 0 and "pyspark" not in sys.modules"""
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{program}"],
        cwd=tmp_path / "results",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "risk of leaving" in done.stdout and "Opening" in done.stdout
    assert "Cannot show their MRR's movements or its rows" in done.stdout
    assert "Cannot show the customers behind each line" in done.stdout
