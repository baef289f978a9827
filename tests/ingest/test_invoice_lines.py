"""Invoice lines give what the true periods give."""

import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from tests.ingest.files import write
from tests.ingest.runs import run_config
from tests.reference.business import step_months

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark", "interpreted")]

AS_OF, NOW = 'as_of = "2025-12-31"', datetime(2025, 12, 31, 23, 59)
LINES = {"subscriptions": 'amount_covers = "period"\nproration = "prorated"'}


def later(moment, months):
    return datetime.combine(step_months(moment.date(), months), moment.time())


def simulate(seed, customers=150):
    """Prices are a month's. Changes come at any second, and some leave at once, with a credit."""
    dice = random.Random(seed)
    periods = [("account", "start", "end", "price")]
    lines = [("account", "start", "end", "price", "prorated")]
    for name in range(1, customers + 1):
        anchor = datetime(2024, 1, 1) + timedelta(seconds=dice.randrange(600 * 86_400))
        term, price = dice.choice((1, 1, 12)), dice.choice((19, 49, 99))
        coupon, since = dice.choice((0, 0, 5)), anchor
        if dice.random() < 0.2 and anchor.day <= 28:
            # They join before the billing day, and pay for the days until then.
            since = anchor - timedelta(seconds=dice.randrange(86_400, 25 * 86_400))
            share = (anchor - since) / (anchor - later(anchor, -term))
            lines.append((name, since, anchor, round(price * term * share, 2), True))
        for count in range(100):
            start, end = later(anchor, count * term), later(anchor, (count + 1) * term)
            if start > NOW or (count and dice.random() < 0.04 * term):
                end = start
                break
            lines.append((name, start, end, price * term, False))
            if coupon and not count:
                lines.append((name, start, end, -coupon * term, False))
                periods.append((name, start.date(), end.date(), -coupon))
            elif dice.random() < 0.15:
                share = dice.uniform(0.02, 0.95)
                moment = (end - (end - start) * share).replace(microsecond=0)
                new = dice.choice([other for other in (0, 19, 49, 99, 249) if other != price])
                if moment <= NOW:
                    share = (end - moment) / (end - start)
                    for amount in filter(None, (-price, new)):
                        lines.append((name, moment, end, round(amount * term * share, 2), True))
                    periods.append((name, since.date(), moment.date(), price))
                    since, price = moment, new
            if not price:
                break
        periods += [(name, since.date(), end.date(), price)] * bool(price)
    return periods, lines


@pytest.fixture(scope="module")
def runs(spark, tmp_path_factory):
    periods, lines = simulate(seed=1)
    outcomes = []
    for keys, rows in (({"subscriptions": 'overlapping = "add"'}, periods), (LINES, lines)):
        folder = tmp_path_factory.mktemp("lines")
        config = write(folder, AS_OF, keys, subscriptions=rows)
        outcomes.append(run_config(config, folder / "out", "--outputs=wide,retention,movements"))
        assert outcomes[-1].status == 0, outcomes[-1].text
    return outcomes


def test_the_same_customers_and_movements(runs):
    def picked(name, *columns):
        return [{tuple(row[c] for c in columns) for row in run.table(name)} for run in runs]

    truth, found = picked("customers", "customerID", "start", "Churn")
    assert found == truth
    truth, found = picked("mrr_movements", "customerID", "month", "movement")
    assert found == truth
    assert {movement for *_, movement in truth} == {"new", "expansion", "contraction", "churn"}


def test_each_months_mrr_is_within_a_ten_thousandth(runs):
    truth, found = (
        {r["month"]: r["mrr_closing"] for r in run.table("monthly_mrr")} for run in runs
    )
    assert found == pytest.approx(truth, rel=Decimal("0.0001"))


def test_a_period_that_is_not_whole_months_and_a_line_without_one(tmp_path):
    rows = """account,start,end,price,prorated
short,2025-12-22,2026-01-05,14,no
near,2025-10-01,2025-12-30,300,no
near,2025-12-30,2026-04-02,330,no
fee,2025-12-01,2025-12-01,50,no
endless,2025-12-01,,50,no"""
    config = write(tmp_path, AS_OF, LINES, subscriptions=rows)
    outcome = run_config(config, tmp_path / "out", "--outputs=wide", "--max-reject-rate=0.2")
    assert "end is missing in 1 row(s)" in outcome.text
    found = {row["customerID"]: row["mrr"] for row in outcome.table("customers")}
    assert found == {"short": Decimal("30.44"), "near": 110}


def mrr_of_lines(folder, lines, keys=LINES):
    config = write(folder, AS_OF, keys, subscriptions=f"account,start,end,price,prorated\n{lines}")
    outcome = run_config(config, folder / "out", "--outputs=wide")
    assert outcome.status == 0, outcome.text
    return {row["customerID"]: row["mrr"] for row in outcome.table("customers")}, outcome.text


def test_a_line_of_under_a_week_among_longer_ones_is_a_one_off_charge(tmp_path):
    lines = """fee,2025-12-01,2026-01-01,100,no
fee,2025-12-31,2026-01-01,500,no
only a fee,2025-12-27,2026-01-02,500,no
weekly,2025-12-26,2026-01-02,7,no
late upgrade,2025-12-01,2026-01-01,31,no
late upgrade,2025-12-31,2026-01-01,2,yes
late upgrade,2025-12-31,2026-01-01,500,no"""
    found, said = mrr_of_lines(tmp_path, lines)
    assert found == {"fee": 100, "weekly": Decimal("30.44"), "late upgrade": 93}
    assert "3 line(s) cover less than a week" in said


def test_a_business_of_day_passes_keeps_them(tmp_path):
    lines = "a,2025-12-30,2025-12-31,1,no\na,2025-12-31,2026-01-01,1,no"
    assert mrr_of_lines(tmp_path, lines)[0] == {"a": Decimal("30.44")}


@pytest.mark.parametrize("others", [0, 3], ids=["alone", "among day passes"])
def test_many_short_lines_do_not_make_a_subscribers_fee_recur(tmp_path, others):
    lines = ["a,2025-12-01,2026-01-01,100,no", "a,2025-12-31,2026-01-01,500,no"]
    lines += [f"a,2025-12-{day:02},2025-12-{day + 3:02},{day},no" for day in range(1, 28)]
    lines += [f"pass{n},2025-12-31,2026-01-01,1,no" for n in range(others)]
    passes = {f"pass{n}": Decimal("30.44") for n in range(others)}
    found, said = mrr_of_lines(tmp_path, "\n".join(lines))
    assert found == {"a": 100, **passes}
    assert "28 line(s) cover less than a week" in said


def test_a_credit_for_the_rest_of_a_term_cancels_it_however_the_rest_was_counted(tmp_path):
    credits = {
        "by days": ("04-01", "904.11"),
        "by days, rounded": ("04-01", "904"),
        "from the next day": ("04-01", "900.82"),
        "by months": ("04-01", "900"),
        "by months of 30 days": ("04-16", "850"),
        "whole months only": ("04-16", "800"),
        "a third of the seats": ("04-01", "300"),
        "half, by days": ("04-01", "452.05"),
    }
    lines = "\n".join(
        f'"{name}",2025-01-01,2026-01-01,1200,no\n"{name}",2025-{day},2026-01-01,-{amount},yes'
        for name, (day, amount) in credits.items()
    )
    lines += """
upgrade,2025-01-01,2026-01-01,1200,no
upgrade,2025-04-01,2026-01-01,-900,yes
upgrade,2025-04-01,2026-01-01,1800,yes"""
    staying = {"a third of the seats": Decimal("66.67"), "half, by days": 50, "upgrade": 200}
    assert mrr_of_lines(tmp_path, lines)[0] == dict.fromkeys(credits, 0) | staying


def test_a_line_that_is_ignored_does_not_price_a_credit(tmp_path):
    rows = """account,line,start,end,price,prorated,stopped
stays,0,2025-01-01,2026-01-01,1200,no,
repeated,1,2025-01-01,2026-01-01,1199.88,no,
repeated,1,2025-01-01,2026-01-01,1199.88,no,
repeated,2,2025-01-01,2026-01-01,-199.99,no,
repeated,3,2025-04-01,2026-01-01,-749.92,yes,
never ran,4,2025-01-01,2026-01-01,1199.88,no,2025-01-01
never ran,5,2025-01-01,2026-01-01,1199.88,no,
never ran,6,2025-01-01,2026-01-01,-199.99,no,
never ran,7,2025-04-01,2026-01-01,-749.92,yes,"""
    keys = {"subscriptions": f'{LINES["subscriptions"]}\nid = "line"\nended = "stopped"'}
    config = write(tmp_path, AS_OF, keys, subscriptions=rows)
    outcome = run_config(config, tmp_path / "out", "--outputs=wide")
    found = {row["customerID"]: row["mrr"] for row in outcome.table("customers")}
    assert found == {"stays": 100, "repeated": 0, "never ran": 0}


def test_a_first_line_that_is_longer_than_a_month_is_part_of_a_year(tmp_path):
    lines = """to March,2025-06-01,2026-03-01,897.53,yes
to February,2025-12-10,2026-02-01,174.25,yes
of two years,2025-06-01,2027-03-01,2097.53,yes
of a month,2025-12-20,2026-01-01,38.71,yes
beside a monthly line,2025-06-01,2026-01-01,703.56,yes
beside a monthly line,2025-12-01,2026-01-01,5,no"""
    found, _ = mrr_of_lines(tmp_path, lines)
    assert found == dict.fromkeys(found, 100) | {"beside a monthly line": 105}
    assert len(found) == 5


def test_the_cents_of_a_prorated_price_do_not_tell_features_who_will_renew(tmp_path):
    """The last two days of March at 49 a month cost 3.16, which gives 48.98 a month."""
    lines = """account,start,end,price,prorated
leaves,2025-03-30,2025-04-01,3.16,yes
renews,2025-03-30,2025-04-01,3.16,yes
renews,2025-04-01,2025-05-01,49,no"""
    config = write(tmp_path, 'as_of = "2025-04-30"', LINES, subscriptions=lines)
    flags = "--outputs=features,movements", "--cutoffs=2025-03-31", "--label-horizon=1"
    outcome = run_config(config, tmp_path / "out", *flags)
    assert outcome.status == 0, outcome.text
    seen = {row["customerID"]: row["mrr"] for row in outcome.table("training_set")}
    assert seen == dict.fromkeys(("leaves", "renews"), Decimal("48.98"))
    # The reports may use hindsight, so that rounding is no expansion.
    moves = [row for row in outcome.table("mrr_movements") if row["customerID"] == "renews"]
    assert [(row["movement"], row["mrr_closing"]) for row in moves] == [("new", 49)]
