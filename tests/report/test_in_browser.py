"""The page as a reader meets it. `open_page` also fails a test on a console error or a request."""

import re
from dataclasses import replace
from decimal import Decimal

import pytest

from churn_etl.report import headline, render
from tests.reference.timelines import WORKED_EXAMPLE
from tests.report.samples import NOTHING, long_label, retention_of, run_facts

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
BREAKOUT = '"><img src=picture.png onerror=alert(2)>'


def rows(page, table):
    return page.locator(f"#{table} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def numbers(*texts):
    text = " ".join(texts).replace(",", "").replace("\N{MINUS SIGN}", "-")
    return [Decimal(found) for found in re.findall(r"-?\d+(?:\.\d+)?", text)]


def percents(*shares, digits=1):
    return [Decimal(f"{100 * share:.{digits}f}") for share in shares if share is not None]


def labelled(retention, label):
    """With a contract and a payment method of that name, which loses the most customers."""
    segments = [
        s._replace(value=label, churned=s.customers, churned_share=1, lower=0.9, upper=1)
        if s.value == "Barter"
        else s
        for s in retention.segments
    ]
    steps = [
        s._replace(Contract=label) if s.Contract == "Weekly" else s for s in retention.survival
    ]
    return replace(retention, segments=segments, survival=steps)


@pytest.fixture
def page(open_page, retention):
    return open_page(render(retention, run_facts()))


def test_the_first_screen_gives_the_terminals_numbers_and_the_tables(page, retention):
    year = retention.months[-12:]
    shown = page.locator(".answer b").all_text_contents()
    assert numbers(*shown) == [
        year[-1].active_end,
        round(Decimal(sum(month.churned for month in year)) / 12, 1),
        round(sum(month.revenue_lost for month in year) / 12),
    ]
    lost = sum(m.revenue_lost for m in year) / sum(m.revenue_opening for m in year)
    churned = sum(m.churned for m in year) / sum(m.active_start for m in year)
    assert f"{lost:.2%} of billing" in page.locator("#cost").inner_text()
    assert f"{churned:.2%} of customers" in page.locator("#leaving").inner_text()
    assert set(shown) <= set(" ".join(headline(retention)).split())


def test_the_monthly_tables_equal_monthly_retention(page, retention):
    months = retention.months[::-1]
    customers, revenue = rows(page, "customer-table"), rows(page, "revenue-table")
    assert [row[0] for row in customers] == [f"{m.month:%b %Y}" for m in months]
    assert [numbers(*row[1:]) for row in customers] == [
        [
            *(m.active_start, m.new, m.reactivated, m.churned, m.active_end),
            *percents(m.churn_rate, digits=2),
            m.joined_and_left,
        ]
        for m in months
    ]
    assert [numbers(*row[1:]) for row in revenue] == [
        [
            *(m.revenue_opening, m.revenue_new, m.revenue_resumed, m.revenue_expansion),
            *(m.revenue_contraction, m.revenue_missed, m.revenue_lost),
            *(m.revenue_closing, m.revenue_refunds),
            *percents(m.gross_revenue_retention, m.net_revenue_retention),
        ]
        for m in months
    ]


def test_the_bridge_adds_up_to_the_cent(page, retention):
    year = retention.months[-12:]
    amounts = {row[0]: numbers(row[2])[0] for row in rows(page, "bridge")}
    *steps, closing = amounts.values()
    assert sum(steps) == closing == year[-1].revenue_closing
    assert amounts["Billed in Dec 2024"] == year[0].revenue_opening
    assert amounts["Lost to leavers"] == -sum(month.revenue_lost for month in year)


def test_the_heat_map_equals_cohort_retention(page, retention):
    expected = {}
    for cell in retention.cohorts:
        row = expected.setdefault(f"{cell.cohort:%b %Y}", [cell.customers])
        row += percents(cell.retention, digits=0)
    shown = [(row[0], numbers(*row[1:])) for row in rows(page, "cohort-table")]
    assert shown == [(name, row[:25]) for name, row in expected.items()][-24:]


def test_the_survival_table_equals_survival(page, retention):
    shown = {row[0]: row[1:] for row in rows(page, "survival-table")}
    for contract in (None, "Month-to-month", "One year", "Two year"):
        steps = [step for step in retention.survival if step.Contract == contract]
        year = [step for step in steps if step.days <= 365][-1]
        customers, _, after_a_year, _, after_five, median = shown[contract or "All customers"]
        assert numbers(customers) == [steps[0].at_risk]
        assert numbers(after_a_year) == percents(year.survival, year.lower, year.upper)
        assert numbers(after_five) == ([0] if steps[-1].survival == 0 else [])
        assert numbers(median) == [step.days for step in steps if step.survival <= 0.5][:1]


def test_the_segments_equal_segment_churn(page, retention):
    shown = []
    for row in rows(page, "segment-table"):
        if len(row) == 1:
            attribute = row[0].replace(" ", "").lower()
        else:
            shown.append((attribute, row[0], numbers(*row[2:])))
    assert sorted(shown) == sorted(
        (
            s.attribute.lower(),
            {"true": "Yes", "false": "No"}.get(s.value, s.value),
            [
                *percents(s.churned_share, s.lower, s.upper),
                *(s.churned, s.customers, s.monthly_revenue_lost),
            ],
        )
        for s in retention.segments
    )


def test_a_column_is_as_tall_as_its_axis_says(page, retention):
    plot = page.get_by_role("img", name="Active customers")
    top_line = plot.locator(".y").last
    floor, ceiling = plot.locator(".y").first.bounding_box(), top_line.bounding_box()
    share = plot.locator(".columns").bounding_box()["height"] / (floor["y"] - ceiling["y"])
    drawn = share * int(top_line.text_content())
    assert drawn == pytest.approx(max(month.active_end for month in retention.months), rel=0.01)


def test_pointing_at_a_month_shows_its_exact_values(page, retention):
    target = page.get_by_role("img", name="Monthly churn rate").locator(".tips i").last
    tip, last = "target => getComputedStyle(target, '::after').content", retention.months[-1]
    assert target.evaluate(tip) == "none"
    target.hover()
    assert f"Dec 2025: {last.churn_rate:.2%}" in target.evaluate(tip)
    assert f"{last.churned} of {last.active_start} left" in target.evaluate(tip)


@pytest.mark.parametrize("text", [SCRIPT, BREAKOUT])
def test_markup_in_the_data_shows_as_text(open_page, retention, text):
    run = run_facts(
        warnings=[text],
        rejects=[(text, text, 1)],
        options={text: text},
        input_paths={"billing_events": text},
    )
    page = open_page(render(labelled(retention, text), run))
    for anchor in ("worst-segments", "segment-table", "survival-table", "quality", "run"):
        assert text in page.locator(f"#{anchor}").inner_text()
    assert page.locator("script, img").count() == 0


def test_the_answers_fit_a_laptops_first_screen(open_page, retention):
    page = open_page(render(labelled(retention, "Barter"), run_facts(synthetic=True)))
    box = page.locator("#overview").bounding_box()
    assert page.locator("#worst-segments").is_visible()
    assert box["y"] + box["height"] <= page.viewport_size["height"]


def test_a_phone_never_scrolls_the_page_sideways(open_page, retention):
    wordy = run_facts(warnings=["x" * 900], input_paths={"billing_events": "y" * 900})
    for data in (labelled(retention, long_label(1)), retention_of([WORKED_EXAMPLE]), NOTHING):
        page = open_page(render(data, wordy), width=360)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_dark_mode_is_dark_but_prints_black_on_white(open_page, retention):
    page = open_page(render(retention, run_facts()), color_scheme="dark")

    def brightness(style):
        return sum(numbers(page.evaluate(f"getComputedStyle(document.body).{style}"))) / 3

    assert brightness("backgroundColor") < 50 < 200 < brightness("color")
    page.emulate_media(media="print")
    assert brightness("color") < 50
