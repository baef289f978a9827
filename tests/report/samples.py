"""What the page is made from, without Spark."""

from datetime import date, timedelta
from decimal import Decimal

from churn_etl import limits
from churn_etl.retention.records import (
    CohortMonth,
    Month,
    Retention,
    RunFacts,
    Segment,
    SurvivalStep,
)
from churn_etl.telco.schema import WIDE_CATEGORIES
from tests.reference import retention as reference
from tests.reference.account import add_months, months_between
from tests.reference.survival import survival

AS_OF = date(2025, 12, 31)
NOTHING = Retention(AS_OF, [], [], [], [])


def retention_of(customers, as_of=AS_OF):
    return Retention(
        as_of,
        [Month(**row) for row in reference.monthly_retention(customers, as_of)],
        [CohortMonth(**row) for row in reference.cohort_retention(customers, as_of)],
        [SurvivalStep(**row) for row in survival(customers, as_of)],
        [Segment(**row) for row in reference.segment_churn(customers, as_of, as_of)],
    )


def run_facts(**changes):
    facts = {
        "version": "1.2.3",
        "customers": 200,
        "customers_left_out": 0,
        "input_rows": {"billing_events": 4321},
        "input_paths": {"billing_events": "data/billing_events.parquet"},
        "options": {"outputs": ("wide", "retention"), "as_of": None, "max_reject_rate": 0},
        "stage_seconds": {"retention": 1.5},
        "warnings": [],
        "rejects": [],
        "synthetic": False,
        "dates_made_up": False,
        "late_charges": False,
    }
    return RunFacts(**facts | changes)


def long_label(number):
    """A quotation mark takes six bytes once escaped, the most that any character does."""
    return str(number).ljust(limits.MAX_KEY_CHARACTERS, '"')


def retention_at_the_limits():
    first, last = limits.FIRST_DATE, limits.LAST_DATE
    months = [add_months(first, i) for i in range(months_between(first, last) + 1)]
    labels = [long_label(number) for number in range(limits.MAX_LABELS)]
    many, much = 10**9, Decimal(limits.MAX_TURNOVER) - Decimal("0.01")
    days = (last + timedelta(days=1) - first).days
    curve = [
        (day, many - day, 1, 0, share, share * 0.9, share**0.9)
        for day in range(days)
        for share in [1 - day / days]
    ]
    return Retention(
        last,
        [Month(month, *[many] * 6, 0.5, *[much] * 9, 0.5, 0.5) for month in months],
        [
            CohortMonth(cohort, since, many, many // 2, 0.5)
            for i, cohort in enumerate(months)
            for since in range(len(months) - i)
        ],
        [SurvivalStep(contract, *step) for contract in (None, *labels[:6]) for step in curve]
        + [SurvivalStep(contract, *curve[0]) for contract in labels[6:]],
        [
            Segment(
                attribute, label, many, many // share, 1 / share, 0.9 / share, 1.1 / share, much
            )
            for attribute in WIDE_CATEGORIES
            for label, share in zip(labels, [2, 4] * len(labels), strict=False)
        ],
    )
