import json
from datetime import date, timedelta
from decimal import Decimal

import pytest

from churn_etl.anomalies import monthly_figures, read_figures, restatements
from churn_etl.anomalies.delivery_summary import Accounts, Cell, Delivery, Kind, Log
from churn_etl.metrics.records import Month, MrrMonth, Retention
from tests.anomalies.businesses import day


def retention(months=range(1, 7), customers=1000, month=3, **changed):
    usual = {"active_end": customers, "churned": customers // 50}
    usual |= dict.fromkeys(("revenue_closing", "mrr_closing"), Decimal(50 * customers))

    def rows(record):
        figures = [
            {**usual, **(changed if m == month else {}), "month": date(2025, m, 1)} for m in months
        ]
        return [record(*(row.get(name, 0) for name in record._fields)) for row in figures]

    as_of = date(2025, months[-1] + 1, 1) - timedelta(days=1)
    return Retention(as_of, rows(Month), [], [], [], mrr=rows(MrrMonth))


def delivery(in_june=1000, copies=0, cents=5000):
    """Each month has 1,000 charges and subscription rows of 50.00. June may differ."""
    cells = [Cell(day(f"2025-0{m}-10"), 5000, 1000, 1000, 1000, 0, 0, 0) for m in range(1, 6)]
    cells.append(Cell(day("2025-06-10"), cents, in_june + copies, in_june, in_june, copies, 0, 0))
    logs = [Log(kind.value, kind, cells) for kind in (Kind.CHARGES, Kind.SUBSCRIPTIONS)]
    return Delivery(day("2025-06-30"), False, logs, Accounts("subscriptions", {}, {}, {}))


def restated(before, now, rows_before=None, rows_now=None):
    stored = json.loads(json.dumps(monthly_figures(before, rows_before or delivery())))
    return restatements(read_figures(stored), now, rows_now or delivery())


def june(customers, churned=20, price=50):
    amounts = dict.fromkeys(("revenue_closing", "mrr_closing"), Decimal(price * customers))
    return retention(month=6, active_end=customers, churned=churned, **amounts)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"revenue_closing": Decimal(40_000)}, "revenue_closing was 50,000.00 and is 40,000.00"),
        ({"mrr_closing": Decimal(56_000)}, "mrr_closing was 50,000.00 and is 56,000.00"),
        ({"active_end": 900}, "active_end was 1,000 and is 900"),
        ({"churned": 40}, "churned was 20 and is 40"),
    ],
)
def test_a_marked_change_names_the_month_and_both_figures(change, words):
    (suspect,) = restated(retention(), retention(**change))
    assert (suspect.check, suspect.months) == ("restated", ["2025-03"])
    assert words in suspect.message


def test_late_rows_new_months_and_an_earlier_as_of_date_are_no_news():
    assert not restated(retention(), retention(revenue_closing=Decimal(51_000), churned=23))
    assert not restated(retention(), retention(range(1, 9)))
    assert not restated(retention(), retention(range(1, 4)))
    small = retention(customers=12, revenue_closing=Decimal(650), active_end=13, churned=1)
    assert not restated(retention(customers=12), small)


def test_history_that_was_cut_off_is_restated():
    (suspect,) = restated(retention(), retention(range(3, 7)))
    assert suspect.months == ["2025-01", "2025-02"]


def test_a_whole_months_rows_may_come_late():
    assert not restated(june(0, churned=1000), retention(), delivery(in_june=0), delivery())


def test_cancellations_may_come_late():
    left = retention(month=6, active_end=850, churned=170, mrr_closing=Decimal(42_500))
    assert not restated(retention(), left)


@pytest.mark.parametrize(
    ("now", "rows"),
    [
        pytest.param(june(850, churned=170), delivery(in_june=850), id="renewals lost"),
        pytest.param(june(500, churned=520), delivery(), id="half given an end"),
        pytest.param(june(500), delivery(in_june=500), id="half missing"),
        pytest.param(june(1000, price=56), delivery(copies=120), id="some sent twice"),
        pytest.param(june(1010, price=60), delivery(1010, cents=6000), id="dearer, and some late"),
    ],
)
def test_what_late_rows_cannot_explain_stops_in_the_latest_month_too(now, rows):
    assert [finding.months for finding in restated(retention(), now, None, rows)] == [["2025-06"]]


def test_figures_without_counts_of_rows_are_compared():
    figures = {"active_end": 1000, "churned": 20, "revenue_closing": 50_000}
    before = read_figures({f"2025-0{month}": figures for month in range(1, 7)})
    assert not restatements(before, june(1400), delivery(in_june=1400))
    assert restatements(before, june(500), delivery(in_june=500))


@pytest.mark.parametrize("figures", [None, [1], {"soon": {}}, {"2025-01": {"churned": "x"}}])
def test_damaged_figures_cannot_be_read(figures):
    assert read_figures(figures) is None
