from dataclasses import replace
from datetime import date
from decimal import Decimal

from churn_etl.metrics.records import Month, MrrMonth, Segment
from churn_etl.report import headline
from churn_etl.report.formats import attribute_name, value_name
from churn_etl.report.overview import Overview
from churn_etl.report.segments import compare_segments
from tests.reference.account import add_months
from tests.report.samples import NOTHING, with_rate


def month(number, active, churned, lost):
    first_day = add_months(date(2024, 1, 1), number)
    blank = Month(
        first_day, active, active - churned, churned, 0, 0, 0, None, *[Decimal(0)] * 9, None, None
    )
    return blank._replace(revenue_lost=Decimal(lost))


def segment(value, months_at_risk, departures, attribute="plan_tier"):
    return with_rate(Segment(attribute, value, 1, 0, 0, 0, 1, None), departures, months_at_risk)


YEAR = [month(0, 9999, 999, "9999"), month(1, 100, 50, "1200")]
YEAR += [month(number, 1000, 10, "240") for number in range(2, 13)]
SEGMENTS = [
    segment("Tiny and terrible", 20, 9),
    segment("Large and bad", 2000, 80),
    segment("Huge and good", 9077, 69),
    segment("Too few to tell", 3, 2),
]


def test_the_headline_pools_the_last_twelve_months():
    assert headline(replace(NOTHING, months=YEAR, segments=SEGMENTS)) == [
        "990 customers active on 31 Jan 2025.",
        "Feb 2024 to Jan 2025: 160 customers left (1.44% a month), taking 3,840 of monthly bills.",
        "The segment with the most excess churn is plan tier = Large and bad: 4.00% a month,"
        " against 1.44% for all customers.",
    ]


def test_mrr_leads_the_headline_where_there_is_any():
    amounts = [Decimal(amount) for amount in ("0", "0", "0", "0", "0", "10.05", "51234.40")]
    mrr = [MrrMonth(m.month, *amounts, None, None, 1.042) for m in YEAR]
    assert headline(replace(NOTHING, months=YEAR, mrr=mrr, currency="EUR")) == [
        "MRR is EUR 51,234, with 990 customers active on 31 Jan 2025.",
        "Twelve-month net retention is 104.2%.",
        "Feb 2024 to Jan 2025: 160 customers left (1.44% a month), taking EUR 120.60 of MRR.",
    ]


def test_segments_rank_by_excess_leavers_and_only_when_chance_does_not_explain_them():
    worst = compare_segments(SEGMENTS, 160 / 11100).worst
    assert [row.name for row in worst] == ["Large and bad", "Tiny and terrible"]


def test_two_segments_that_are_the_same_customers_are_named_once():
    bands = [row._replace(attribute="price_band", value=row.value.upper()) for row in SEGMENTS]
    worst = compare_segments(SEGMENTS + bands, 160 / 11100).worst
    assert [row.name for row in worst] == ["Large and bad", "Tiny and terrible"]


def test_the_more_segments_there_are_the_more_it_takes_to_stand_out():
    pair = [segment("a", 10_000, 125), segment("b", 10_000, 75)]
    others = [segment(str(number), 200, 2, "country") for number in range(100)]
    assert [row.name for row in compare_segments(pair, 0.01).worst] == ["a"]
    assert compare_segments(pair + others, 0.01).worst == []


def test_the_year_before_is_given_only_when_it_is_whole():
    months = [month(number, 100, 1 if number < 12 else 3, "0") for number in range(24)]
    assert Overview.of(replace(NOTHING, months=months)).previous.churn_rate == 0.01
    assert Overview.of(replace(NOTHING, months=months[1:])).previous.churn_rate is None


def test_names_are_written_for_a_reader():
    columns = ["plan_tier", "PaymentMethod", "StreamingTV", "MRR_band", "_"]
    names = ["Plan tier", "Payment method", "Streaming TV", "MRR band", "_"]
    assert list(map(attribute_name, columns)) == names
    assert value_name("true", ["true", "false"]) == "Yes"
    with_blanks = ["true", "false", "Unknown"]
    assert [value_name(value, with_blanks) for value in with_blanks] == ["Yes", "No", "Unknown"]
    assert value_name("true", ["true", "Yes"]) == "true"


def test_the_headline_before_a_whole_month_has_passed():
    assert headline(replace(NOTHING, customers=1)) == [
        "As of 31 Dec 2025: 0 of 1 customer left.",
        "No whole month has passed, so there is no monthly churn yet.",
    ]


def test_the_headline_when_nobody_leaves():
    assert headline(replace(NOTHING, months=[month(0, 1, 0, "0"), month(1, 1, 0, "0")])) == [
        "1 customer active on 29 Feb 2024.",
        "Jan to Feb 2024: no churn.",
    ]


def test_a_label_cannot_break_a_line_or_steer_the_terminal():
    segments = [segment("a\nb\x1b[2J", 100, 50), segment("c", 100, 0)]
    assert (
        "plan tier = a b\N{REPLACEMENT CHARACTER}[2J: "
        in headline(replace(NOTHING, months=YEAR, segments=segments))[-1]
    )
