"""When rows come due, what became of each renewal, and committed MRR."""

from datetime import date
from decimal import Decimal
from itertools import count, pairwise, takewhile

import pytest

import churn_etl
from tests.history.runs import assert_same_rows
from tests.ingest.files import write
from tests.ingest.runs import write_business
from tests.reference import business_cases, business_renewals
from tests.reference.account import DAY
from tests.reference.business import Business, Subscription, step_months

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

AS_OF = date(2025, 12, 31)
ROWS = """\
account,product,start,end,price,months,renews,notice
two contracts,A,2025-02-01,2026-02-01,120000,12,,
two contracts,A,2025-10-01,2026-10-01,108000,12,,
ramp,A,2023-06-01,2024-06-01,1200,12,2026-06-01,
ramp,A,2024-06-01,2025-06-01,2400,12,2026-06-01,
ramp,A,2025-06-01,2026-06-01,3600,12,2026-06-01,
upgraded twice,A,2024-03-31,2024-07-10,1200,12,,
upgraded twice,A,2024-07-10,2024-11-20,2400,12,,
upgraded twice,A,2024-11-20,2025-03-31,3600,12,,
upgraded twice,A,2025-03-31,2026-03-31,4800,12,,
term restarted,A,2024-03-01,2024-07-10,1200,12,,
term restarted,A,2024-07-10,2025-07-10,2400,12,,
add-on runs on,A,2024-04-01,2025-04-01,1200,12,,
add-on runs on,A,2024-04-01,2025-04-01,20,1,,
add-on runs on,A,2025-04-01,,20,1,,
other product,A,2024-04-01,2025-04-01,1200,12,,
other product,B,2025-04-01,,500,1,,
90 days late,A,2024-01-01,2025-01-01,1200,12,,
90 days late,A,2025-04-01,,80,1,,
91 days late,A,2024-01-01,2025-01-01,1200,12,,
91 days late,A,2025-04-02,,80,1,,
undecided,A,2024-12-01,2025-12-01,1200,12,,
cancelled,A,2024-12-01,2025-12-01,1200,12,,2025-10-01
leaving,A,2025-03-01,2026-03-01,1200,12,,2025-12-01
leaving,A,2025-04-01,2026-03-01,-10,1,,
leaving,B,2025-03-01,,30,1,,
signed,A,2025-05-01,2026-05-01,1200,12,,
signed,A,2026-05-01,2027-05-01,1800,12,,
discounted,A,2024-08-01,,1200,12,,
discounted,A,2024-08-01,,-240,12,,
last day given,A,2024-02-01,2025-02-01,1200,12,2025-01-31,
yet to start,A,2026-08-31,,300,3,,
every 45 days,A,2025-10-01,2026-01-15,150,1.5,,
"""
# Each customer's renewals: the day, the MRR due, the MRR renewed and the outcome.
RENEWALS = {
    "two contracts": [("2026-02-01", 10_000, 0, "upcoming"), ("2026-10-01", 9_000, 0, "upcoming")],
    "ramp": [("2026-06-01", 300, 0, "upcoming")],
    "upgraded twice": [("2025-03-31", 300, 400, "renewed"), ("2026-03-31", 400, 0, "upcoming")],
    "term restarted": [("2025-07-10", 200, 0, "lost")],
    "add-on runs on": [("2025-04-01", 100, 0, "lost")],
    "other product": [("2025-04-01", 100, 0, "lost")],
    "90 days late": [("2025-01-01", 100, 80, "late")],
    "91 days late": [("2025-01-01", 100, 0, "lost")],
    "undecided": [("2025-12-01", 100, 0, "pending")],
    "cancelled": [("2025-12-01", 100, 0, "lost")],
    "leaving": [("2026-03-01", 90, 0, "notice")],
    "signed": [("2026-05-01", 100, 0, "signed")],
    "discounted": [("2025-08-01", 80, 80, "renewed"), ("2026-08-01", 80, 0, "upcoming")],
    "last day given": [("2025-02-01", 100, 0, "lost")],
    "yet to start": [("2026-11-30", 100, 0, "upcoming")],
    "every 45 days": [("2025-11-16", 100, 100, "renewed"), ("2025-12-31", 100, 100, "renewed")],
}


def loaded(spark, config):
    return churn_etl.load(spark, config=config, as_of=AS_OF, accept="all")


def renewals_by_customer(data):
    found = {}
    for row in sorted(data.renewals().collect(), key=lambda row: row.due_on):
        renewal = str(row.due_on), row.mrr_due, row.mrr_renewed, row.outcome
        found.setdefault(row.customerID, []).append(renewal)
    return found


@pytest.fixture(scope="module")
def stated(spark, tmp_path_factory):
    roles = "\n".join(f'{role} = "{role}"' for role in ("product", "renews", "notice"))
    folder = tmp_path_factory.mktemp("stated")
    data = loaded(spark, write(folder, keys={"subscriptions": roles}, subscriptions=ROWS))
    yield data
    data.release()


def test_each_row_comes_due_on_its_own_dates_with_its_own_mrr(stated):
    assert renewals_by_customer(stated) == RENEWALS


def test_an_add_on_that_ends_takes_nothing_from_a_plan_that_renews(spark, tmp_path):
    """Each has a yearly plan of 100 a month that is due on 1 January 2025, and an add-on."""
    cases = {
        # The plan's end, the add-on's price and months, the rows that follow, and the result.
        "goes on": (None, 150, 1, [], (100, "renewed")),
        "goes on without a yearly add-on": (None, 1800, 12, [], (100, "renewed")),
        "signs again": ("2025-01-01", 150, 1, [(1200, 12)], (100, "renewed")),
        "signs for less": ("2025-01-01", 240, 12, [(720, 12)], (40, "renewed")),
        "turns monthly": ("2025-01-01", 20, 1, [(130, 1)], (110, "renewed")),
        "keeps only a monthly add-on": ("2025-01-01", 20, 1, [(20, 1)], (0, "lost")),
        "loses a monthly discount": ("2025-01-01", -20, 1, [], (0, "lost")),
        "keeps only a yearly add-on": ("2025-01-01", 240, 12, [(240, 12)], (0, "lost")),
    }
    rows = [("account", "start", "end", "price", "months")]
    for name, (end, price, months, later, _) in cases.items():
        rows.append((name, "2024-01-01", end, 1200, 12))
        rows.append((name, "2024-06-15", "2025-01-01", price, months))
        rows += [(name, "2025-01-01", None, *terms) for terms in later]
    # The add-on's price rose in its last month, which left a credit that ends with it.
    rows += [("credited", "2024-01-01", "2025-01-01", 1200, 12)]
    rows += [("credited", "2024-12-01", "2025-01-01", price, 1) for price in (50, -50, 80)]
    rows += [("credited", "2025-01-01", None, 80, 1)]
    expected = {name: case[-1] for name, case in cases.items()} | {"credited": (0, "lost")}
    data = loaded(spark, write(tmp_path, subscriptions=rows))
    found = {name: first[2:] for name, (first, *_) in renewals_by_customer(data).items()}
    assert found == expected
    data.release()


def test_rates_count_late_renewals_and_leave_out_pending_ones(stated):
    rates = {row.month.month: tuple(row)[1:] for row in stated.renewal_rates().collect()}
    assert rates[1] == (2, 1, 0, 200, 80, 0.5, 0.4, 0.4)
    assert rates[3] == (1, 1, 0, 300, 400, 1, pytest.approx(4 / 3), 1)
    assert rates[12] == (3, 1, 1, 300, 100, 0.5, 0.5, 0.5)


def test_committed_mrr_moves_only_by_notices_and_signed_rows(stated):
    today = stated.monthly_mrr().collect()[-1].mrr_closing
    moves = [(row.month, row.mrr_closing - today) for row in stated.committed_mrr().collect()]
    # "leaving" takes 90 in March, "signed" adds 50 in May, and "yet to start" 100 in August.
    expected = [0, 0, -90, -90, -40, -40, -40, 60, 60, 60, 60, 60]
    assert moves == [(date(2026, month, 1), move) for month, move in enumerate(expected, 1)]


def test_an_invoice_line_is_due_when_its_period_ends_less_its_credits(spark, tmp_path):
    lines = """\
    account,start,end,price,prorated
    upgraded,2024-01-01,2025-01-01,1200,false
    upgraded,2024-07-01,2025-01-01,-600,true
    upgraded,2024-07-01,2025-01-01,1200,true
    upgraded,2025-01-01,2026-01-01,2400,false
    365 days,2024-01-01,2024-12-31,1200,false
    """
    keys = {"subscriptions": 'amount_covers = "period"\nproration = "prorated"'}
    data = loaded(spark, write(tmp_path, keys=keys, subscriptions=lines.rstrip()))
    assert renewals_by_customer(data) == {
        "upgraded": [("2025-01-01", 200, 200, "renewed"), ("2026-01-01", 200, 0, "upcoming")],
        "365 days": [("2024-12-31", 100, 0, "lost")],
    }
    data.release()


@pytest.mark.parametrize("contract_months", [12, 36])
def test_an_overwritten_renews_keeps_the_past_renewals(spark, tmp_path, contract_months):
    """All are billed yearly. A yearly contract's `renews` is thus its next billing date."""
    rows, expected = [("account", "start", "price", "months", "renews")], {}
    for number in range(36):
        start = step_months(date(2023, 1, 15), number)
        dates = (step_months(start, terms * contract_months) for terms in count(1))
        past = [*takewhile(lambda day: day <= AS_OF, dates)]
        renews = step_months(start, (len(past) + 1) * contract_months)
        rows.append((f"c{number}", start, 1200, 12, renews))
        if renews.year == 2026:
            expected[f"c{number}"] = [(str(day), 100, 100, "renewed") for day in past]
            expected[f"c{number}"].append((str(renews), 100, 0, "upcoming"))
    keys = {"subscriptions": 'renews = "renews"'}
    config = write(tmp_path, keys=keys, subscriptions=rows)
    data = loaded(spark, config)
    assert renewals_by_customer(data) == expected
    data.release()
    if contract_months == 12:
        # Seen from an earlier day, the later dates do not tell who will renew.
        data = churn_etl.load(spark, config=config, as_of="2024-12-31", accept="all")
        assert renewals_by_customer(data)["c0"][1] == ("2025-01-15", 100, 0, "upcoming")
        data.release()


@pytest.mark.parametrize("row_for_each_term", [False, True])
def test_an_overwritten_renews_is_recognised_in_a_small_table(spark, tmp_path, row_for_each_term):
    """Four yearly plans: three are renewed to this day, and one is lost at its second renewal."""
    rows = [("account", "start", "end", "price", "months", "renews")]
    for name, first, last in (
        ("a", 2022, 2026),
        ("b", 2023, 2026),
        ("c", 2024, 2026),
        ("d", 2023, 2025),
    ):
        years = range(first, last + 1) if row_for_each_term else (first, last)
        for start, end in pairwise(date(year, 3, 1) for year in years):
            is_open = end > AS_OF and not row_for_each_term
            rows.append((name, start, None if is_open else end, 1200, 12, date(last, 3, 1)))
    keys = {"subscriptions": 'renews = "renews"'}
    data = loaded(spark, write(tmp_path, keys=keys, subscriptions=rows))
    rates = {row.month.year: (row.renewed, row.due) for row in data.renewal_rates().collect()}
    assert rates == {2023: (1, 1), 2024: (3, 3), 2025: (3, 4)}
    data.release()


def test_ramps_and_a_few_long_contracts_in_their_last_year_come_due_once(spark, tmp_path):
    rows = [("account", "start", "end", "price", "months", "renews")]
    steps, last = [date(year, 3, 1) for year in range(2023, 2027)], date(2026, 3, 1)
    for number in range(5):
        for step, (start, end) in enumerate(pairwise(steps), 1):
            rows.append((f"ramp {number}", start, end, 1200 * step, 12, last))
    rows += [(f"flat {number}", steps[0], last, 1200, 12, last) for number in range(2)]
    keys = {"subscriptions": 'renews = "renews"'}
    data = loaded(spark, write(tmp_path, keys=keys, subscriptions=rows))
    assert [row.due_on for row in data.renewals().collect()] == [last] * 7
    data.release()


def contracts(seed, has_notice):
    """Terms are renewed on time or late, upgraded part-way, discounted, cancelled and signed.

    Each customer has two series of terms. With notices there is a grace, and they are two products.
    """
    dice, rows = business_cases.Dice(seed), []
    for number in range(150):
        customer, product = f"c{number // 2}", "AB"[number % 2] if has_notice else None
        start, months = dice.day(last=AS_OF + DAY * 60), dice.choice((1, 3, 3, 12, 12, 24))
        while start < AS_OF + DAY * 200:
            end = step_months(start, months * dice.choice((1, 1, 2)))
            row = Subscription(customer, start, end, dice.money(), str(months), product=product)
            if dice.random() < 0.25:
                upgraded = dice.day(start + DAY, end - DAY)
                rows.append(row._replace(end=upgraded))
                row = row._replace(start=upgraded, amount=2 * row.amount)
            if dice.random() < 0.15:
                rows.append(row._replace(amount=Decimal(-12), end=dice.choice([end, None])))
            if dice.random() < 0.15:
                rows.append(row._replace(amount=Decimal(9), months="1", start=start + DAY))
            if has_notice and dice.random() < 0.25:
                row = row._replace(notice=end - DAY * dice.choice((0, 30, 200)))
            is_open = dice.random() < (0.4 if months == 3 else 0.1)
            rows.append(row._replace(end=None) if is_open else row)
            start = end + DAY * dice.choice((0, 0, 0, 0, 3, 40, 90, 91, 5000))
            start += DAY * 5000 * is_open
    return Business(rows, grace_days=20 * has_notice)


@pytest.mark.parametrize("has_notice", [True, False])
def test_the_reference_agrees(spark, tmp_path, has_notice):
    business = contracts(seed=7, has_notice=has_notice)
    everyone = business.customers(AS_OF)
    renewals = business_renewals.renewals(business, everyone, AS_OF)
    assert len({row["outcome"] for row in renewals}) == 7
    data = loaded(spark, write_business(tmp_path, business))
    for table, expected, key in (
        (data.renewals(), renewals, ("customerID", "due_on", *["product"] * has_notice)),
        (data.renewal_rates(), business_renewals.renewal_rates(renewals, AS_OF), ("month",)),
        (
            data.committed_mrr(),
            business_renewals.committed_mrr(business, everyone, AS_OF),
            ("month",),
        ),
    ):
        assert_same_rows([row.asDict() for row in table.collect()], expected, *key)
    data.release()
