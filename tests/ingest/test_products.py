"""Products, quantities, parents and exchange rates, in cases whose answers are stated outright."""

from datetime import date
from decimal import Decimal

import openpyxl
import pytest

import churn_etl
from churn_etl.cli import etl
from tests.ingest.files import write
from tests.ingest.runs import run_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark", "interpreted")]

TOP = 'as_of = "2025-04-30"\ncurrency = "USD"\nrates = { EUR = 1.08, JPY = 0.0067 }'
ROLES = 'product = "product"\nquantity = "seats"\ncurrency = "currency"'
RATES = '[exchange_rates]\npath = "rates.csv"\ncurrency = "code"\ndate = "day"\nrate = "worth"'
PARENT = {"customers": 'parent = "parent"\nname = "title"'}
JANUARY, FEBRUARY, MARCH, APRIL = (date(2025, month, 1) for month in (1, 2, 3, 4))
DRIVERS = ("from_quantity", "from_price", "from_products")


def picked(rows, *columns):
    return sorted(tuple(row[column] for column in columns) for row in rows)


def run(config, *flags):
    outputs = "--outputs=wide,retention,movements"
    outcome = run_config(config, config.parent / "out", outputs, *flags)
    assert outcome.status == 0, outcome.text
    return outcome


@pytest.fixture(scope="module")
def group(spark, tmp_path_factory):
    """Each row replaces the one before. `old` merged into `uk`, whose top parent is `cedar`."""
    subscriptions = """account,product,plan,seats,start,end,price,currency
        grows,Core,Pro,10,2025-01-01,,100,USD
        grows,Core,Pro,15,2025-03-01,,180,USD
        grows,<b>Reports,Extra,,2025-03-01,,40,USD
        coupon,Core,Pro,3,2025-01-01,,300,USD
        coupon,<b>Reports,Extra,1,2025-01-01,,100,USD
        coupon,,,,2025-01-01,2025-03-01,-40,USD
        swaps,Core,Basic,1,2025-01-01,2025-02-10,50,USD
        swaps,<b>Reports,Basic,1,2025-02-10,,50,USD
        old,Core,Pro,5,2025-01-01,2025-02-01,500,EUR
        uk,Core,Pro,5,2025-02-01,,500,EUR
        twin,Core,Pro,5,2025-01-15,,500,EUR""".replace("  ", "")
    customers = """account,parent,title
        old,uk,Old Ltd
        uk,europe,Cedar UK
        twin,europe,Cedar DE
        europe,cedar,Cedar Europe
        cedar,cedar,Cedar
        swaps,holding,Swaps
        grows,,Grows""".replace("  ", "")
    folder = tmp_path_factory.mktemp("group")
    keys = {
        "subscriptions": f'{ROLES}\noverlapping = "replace"\nattributes = ["plan"]',
        "customers": f"{PARENT['customers']}\n{RATES}",
    }
    rates = "code;day;worth\neur;31.12.2024;1,05\nEUR;31.03.2025;1,1\nEUR;01.05.2025;2\nCHF;n/a;\n"
    (folder / "rates.csv").write_text(rates)
    top = f"{TOP}\nfiscal_year_start = 2"
    return run(write(folder, top, keys, subscriptions=subscriptions, customers=customers))


def test_an_expansion_is_divided_among_quantity_price_and_products(group):
    moved = [row for row in group.table("mrr_movements") if row["movement"] != "new"]
    assert picked(moved, "customerID", "month", *DRIVERS) == [
        ("coupon", MARCH, 0, 40, 0),
        ("grows", MARCH, 50, 30, 40),
    ]


def test_a_swap_and_a_discount_of_no_product_show_in_the_products(group):
    rows = [row for row in group.table("product_mrr") if row["month"] == FEBRUARY]
    assert picked(rows, "product", "mrr_opening", "mrr_cross_sell", "mrr_dropped") == [
        ("<b>Reports", 90, 50, 0),
        ("Core", 100 + 270 + 50 + 1080, 0, 50),
    ]


def test_a_merger_is_neither_churn_nor_new_business_and_siblings_add_up(group):
    cedar = [row for row in group.table("mrr_movements") if row["customerID"] == "cedar"]
    assert picked(cedar, "name", "month", "mrr_closing") == [("Cedar", JANUARY, 1080)]
    names = {row["customerID"]: row["name"] for row in group.table("customers")}
    assert names == {"cedar": "Cedar", "coupon": None, "grows": "Grows", "holding": None}
    assert "1 parent(s) have no row of their own" in group.text
    assert "the one customer 'holding'" in group.text


def test_a_rate_holds_from_its_date_and_moves_no_other_figure(group):
    euros = [row for row in group.table("currency_mrr") if row["currency"] == "EUR"]
    assert picked(euros, "month", "mrr_local", "rate", "mrr_at_rate", "fx_effect") == [
        (JANUARY, 1000, 1.05, 1050, 0),
        (FEBRUARY, 1000, 1.05, 1050, 0),
        (MARCH, 1000, 1.1, 1100, 50),
        (APRIL, 1000, 1.1, 1100, 0),
    ]
    assert picked(group.table("monthly_mrr"), "month", "mrr_expansion")[2] == (MARCH, 160)


def test_quarters_follow_the_fiscal_year(group):
    assert picked(group.table("quarterly_mrr"), "quarter", "label") == [
        (date(2024, 11, 1), "FY2025 Q4"),
        (FEBRUARY, "FY2026 Q1"),
    ]


def test_the_page_and_the_workbook_show_them(group):
    page = " ".join((group.folder / "report.html").read_text("utf-8").split())
    assert "&lt;b&gt;Reports" in page
    assert "<b>Reports" not in page
    for words in (
        "The largest of 2 products is Core",
        "+50.00 from quantity, +70.00 from price and +40.00 from products",
        "changed the worth of MRR by +50.00",
        "FY2026 Q1",
        "Main plan",
    ):
        assert words in page
    book = openpyxl.load_workbook(group.folder / "report.xlsx")
    assert [cell.value for cell in book["Drivers"][5]][1:] == ["expansion", 50, 70, 40]
    assert book["Products"]["A5"].value == "<b>Reports"
    assert book["Currencies"]["D5"].value == 1.05
    assert book["Segments"]["A5"].value == "main plan"
    assert "product_mrr" in book["Segments"]["A2"].value


def test_invoice_lines_keep_their_product_and_a_credit_gives_its_seats_back(tmp_path):
    """Seats go from 10 to 15 on 10 February. Reports, paid for a year, is credited on 20 March."""
    lines = """account,product,seats,start,end,price,prorated,currency
        a,Core,10,2025-01-01,2026-01-01,1200,false,EUR
        a,Reports,1,2025-01-01,2026-01-01,840,false,EUR
        a,Core,10,2025-02-10,2026-01-01,-1068.49,true,EUR
        a,Core,15,2025-02-10,2026-01-01,1602.74,true,EUR
        a,Reports,1,2025-03-20,2026-01-01,-660.49,true,EUR""".replace("  ", "")
    keys = {"subscriptions": f'{ROLES}\namount_covers = "period"\nproration = "prorated"\n{RATES}'}
    (tmp_path / "rates.csv").write_text("code,day,worth\nEUR,2025-01-01,1.1\n")
    outcome = run(write(tmp_path, TOP, keys, subscriptions=lines))
    assert picked(outcome.table("mrr_movements"), "month", *DRIVERS)[1:] == [
        (FEBRUARY, 54, 0, 0),
        (MARCH, 0, 0, Decimal("-75.60")),
    ]
    april = [row for row in outcome.table("product_mrr") if row["month"] == APRIL]
    assert picked(april, "product", "mrr_closing") == [("Core", 162)]
    local = [amount for _, amount in picked(outcome.table("currency_mrr"), "month", "mrr_local")]
    assert local == [170, 220, 150, 150]


def test_the_api_has_the_same_tables(spark, group):
    with pytest.warns(UserWarning, match="no row of their own"):
        data = churn_etl.load(spark, config=group.folder.parent / "churn.toml")
    for name in ("product_mrr", "currency_mrr", "committed_mrr"):
        rows = [row.asDict() for row in getattr(data, name)().collect()]
        assert picked(rows, *rows[0]) == picked(group.table(name), *rows[0])
    data.release()


def test_the_api_gives_drivers_from_a_quantity_alone_but_no_products(spark, tmp_path):
    rows = "account,seats,start,end,price\na,3,2025-01-01,2025-02-01,100\na,2,2025-02-01,,70"
    config = write(
        tmp_path, TOP.split("\n")[0], {"subscriptions": 'quantity = "seats"'}, subscriptions=rows
    )
    data = churn_etl.load(spark, config=config)
    [fall] = data.mrr_movements().where("movement = 'contraction'").select(*DRIVERS).collect()
    assert tuple(fall) == (Decimal("-33.33"), Decimal("3.33"), 0)
    assert "label" not in data.quarterly_mrr().columns
    with pytest.raises(churn_etl.ChurnError, match="needs the role product"):
        data.product_mrr()
    data.release()


@pytest.mark.parametrize("nobody", ["000000000000000AAA", "none"])
def test_a_placeholder_for_no_parent_does_not_make_one_customer_of_all(tmp_path, nobody):
    customers = [("account", "parent", "title"), *((account, nobody, "N") for account in "abc")]
    rows = [("account", "start", "price"), *((account, "2025-01-01", 5) for account in "abc")]
    config = write(tmp_path, TOP.split("\n")[0], PARENT, subscriptions=rows, customers=customers)
    outcome = run_config(config, tmp_path / "out", "--outputs=retention")
    assert outcome.status == 1 and "would count as one customer" in outcome.text
    assert "If that value means no parent, make it blank" in outcome.text


def test_a_customer_with_rejected_rows_is_no_parent_without_a_row(tmp_path):
    customers = "account,parent,title\na,,A\na,,Other\nb,a,B\nc,d,C"
    rows = "account,start,price\na,2025-01-01,5\nc,2025-01-01,5"
    config = write(tmp_path, TOP.split("\n")[0], PARENT, subscriptions=rows, customers=customers)
    outcome = run_config(config, tmp_path / "out", "--outputs=wide", "--max-reject-rate=1")
    assert "1 parent(s) have no row of their own" in outcome.text
    assert "the one customer 'd'" in outcome.text


def test_a_cycle_of_parents_is_shown(tmp_path):
    customers = "account,parent,title\na,b,A\nb,c,B\nc,d,C\nd,b,D\ne,f,E\nf,g,F"
    rows = "account,start,price\na,2025-01-01,5"
    config = write(tmp_path, TOP.split("\n")[0], PARENT, subscriptions=rows, customers=customers)
    outcome = run_config(config, tmp_path / "out")
    assert outcome.status == 1
    assert "the parents form a cycle: 'b' -> 'c' -> 'd' -> 'b'" in outcome.text


def test_a_cancellation_that_names_no_product_is_not_ignored(tmp_path):
    rows = "account,product,start,price\na,Core,2025-01-01,5\na,,2025-02-01,0"
    keys = {"subscriptions": 'product = "product"\noverlapping = "replace"'}
    config = write(tmp_path, TOP.split("\n")[0], keys, subscriptions=rows)
    outcome = run_config(config, tmp_path / "out")
    assert outcome.status == 1
    assert "product is missing on a free row" in outcome.text


def billed_in_yen(folder, rates):
    (folder / "rates.csv").write_text(f"code,day,worth\n{rates}\n")
    rows = "account,start,price,currency\na,2025-01-01,5000,JPY"
    keys = {"subscriptions": f'currency = "currency"\n{RATES}'}
    return write(folder, TOP, keys, subscriptions=rows)


@pytest.mark.parametrize("command", [etl.main, etl.check])
def test_a_month_without_a_rate_is_an_error(tmp_path, capsys, command):
    config = billed_in_yen(tmp_path, "JPY,2025-02-01,0.0066")
    assert command([f"--config={config}", f"--output-prefix={tmp_path}/out/"]) == 1
    assert "no rate for JPY in or before 2025-01" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*.parquet"))


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ("JPY,2025-01-01,0.0066\nJPY,2025-01-01,0.0068", "JPY has different rates for 2025-01-01"),
        ("JPY,2025-01-01,0.0066\nJPY,2025-02-01,", "the rate of JPY on 2025-02-01 is no"),
        ("JPY,2025-01-01,0.0066\nJPY,soon,0.0068", 'JPY has the unreadable date "soon"'),
        ("JPY,2025-01-01,0.0061\nUSD,2025-01-01,0.92", "it is the currency of the results"),
        ("JPY,2025-01-01,0.0066\nJPY.,2025-02-01,0.0068", '"JPY." is not a code'),
        ("JPY,2025-01-01,151.2", "seem to say what one USD is worth in JPY"),
    ],
)
def test_rates_that_are_wrong_stop_the_run(tmp_path, rates, message):
    config = billed_in_yen(tmp_path, rates)
    outcome = run_config(config, tmp_path / "out", "--outputs=retention", "--max-reject-rate=0.9")
    assert outcome.status == 1
    assert message in outcome.text
    assert not list(outcome.folder.glob("*.parquet"))
