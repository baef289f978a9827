from dataclasses import replace
from datetime import date
from decimal import Decimal

from churn_etl.report import headline
from churn_etl.report.overview import summarise
from churn_etl.retention.records import Month, Segment
from tests.reference.account import add_months
from tests.report.samples import NOTHING


def month(number, active, churned, lost):
    first_day = add_months(date(2024, 1, 1), number)
    blank = Month(
        first_day, active, active - churned, churned, 0, 0, 0, None, *[Decimal(0)] * 9, None, None
    )
    return blank._replace(revenue_lost=Decimal(lost))


def segment(value, customers, churned, lower):
    return Segment("Contract", value, customers, churned, churned / customers, lower, 1, Decimal(0))


SEGMENTS = [
    segment("Tiny and terrible", 10, 9, lower=0.6),
    segment("Large and bad", 1000, 400, lower=0.37),
    segment("Huge and good", 8987, 1589, lower=0.17),
    segment("Too few to tell", 3, 2, lower=0.19),
]


def test_the_headline_pools_the_last_twelve_months():
    months = [month(0, 9999, 999, "9999"), month(1, 100, 50, "1200")]
    months += [month(number, 1000, 10, "240") for number in range(2, 13)]
    assert headline(replace(NOTHING, months=months, segments=SEGMENTS)) == [
        "990 customers active on 31 Jan 2025.",
        "Feb 2024 to Jan 2025: 13.3 left a month (1.44%), taking 320 of monthly billing.",
        "Losing the most: Contract: Large and bad (40.0% have left, against 20.0% of all).",
    ]


def test_segments_rank_by_excess_leavers_and_only_when_their_interval_is_clear():
    worst = summarise(replace(NOTHING, segments=SEGMENTS)).worst_segments
    assert [segment.value for segment in worst] == ["Large and bad", "Tiny and terrible"]


def test_the_year_before_is_given_only_when_it_is_whole():
    months = [month(number, 100, 1 if number < 12 else 3, "0") for number in range(24)]
    assert summarise(replace(NOTHING, months=months)).previous.churn_rate == 0.01
    assert summarise(replace(NOTHING, months=months[1:])).previous is None


def test_the_headline_before_a_whole_month_has_passed():
    assert headline(replace(NOTHING, segments=[segment("One year", 1, 0, lower=0)])) == [
        "As of 31 Dec 2025: 0 of 1 customer left.",
        "No whole month has passed, so there is no monthly churn yet.",
    ]


def test_the_headline_when_nobody_leaves():
    assert headline(replace(NOTHING, months=[month(0, 1, 0, "0"), month(1, 1, 0, "0")])) == [
        "1 customer active on 29 Feb 2024.",
        "Jan to Feb 2024: no churn.",
    ]


def test_a_label_cannot_break_a_line_or_steer_the_terminal():
    segments = [segment("a\nb\x1b[2J", 100, 50, lower=0.4), segment("c", 100, 0, lower=0)]
    assert (
        "Contract: a b\N{REPLACEMENT CHARACTER}[2J ("
        in headline(replace(NOTHING, segments=segments))[-1]
    )
