from datetime import date
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn_etl.errors import ChurnError
from churn_etl.months import add_months
from churn_etl.scoring import ScoringOptions
from churn_etl.scoring.sampling import sampling_rates
from churn_etl.scoring.split import Cohort, choose_split, cutoff_dates

TODAY = date(2026, 1, 1)


def steady(months, leavers=100, since=None):
    """Customers since `months` ago, of whom as many left in each of the last `since` months."""
    gone = [Cohort(months, back, True, leavers) for back in range(since or months)]
    return [Cohort(months, None, False, 10_000), *gone]


@given(
    st.dates(date(2024, 1, 1), date(2025, 12, 31)),
    st.integers(1, 12),
    st.integers(0, 3),
    st.integers(0, 60),
    st.integers(0, 100),
)
def test_every_label_closes_before_the_next_part_begins(cutoff, horizon, lead, spare, leavers):
    months = 3 * (horizon + lead) + spare
    split = choose_split(steady(months, leavers), ScoringOptions(cutoff, horizon, lead, False))
    parts = [*(cutoff_dates(part, cutoff) for part in split), [cutoff]]
    for earlier, later in pairwise(parts):
        assert add_months(max(earlier), horizon + lead) <= min(later)
    assert max(split.cutoffs) <= months
    assert split.test[0] == horizon + lead


def test_cutoffs_keep_the_day_of_the_month_where_it_exists():
    days = cutoff_dates(range(1, 4), date(2025, 3, 31))
    assert days == [date(2024, 12, 31), date(2025, 1, 31), date(2025, 2, 28)]


def test_a_short_history_is_told_how_much_is_needed():
    with pytest.raises(ChurnError, match=r"must start before 2025-01-01, to leave 4 month"):
        choose_split(steady(11), ScoringOptions(TODAY, 3, 1, False))


def test_the_years_before_leavers_were_recorded_are_not_trained_on():
    split = choose_split(steady(72, since=24), ScoringOptions(TODAY, 3, 0, False))
    assert max(split.cutoffs) == 24


def test_a_business_with_few_leavers_holds_out_more_months():
    options = ScoringOptions(TODAY, 3, 0, False)
    assert len(choose_split(steady(60, 100), options).test) == 4
    assert len(choose_split(steady(60, 4), options).test) == 8


def test_the_sample_fills_its_cap_and_keeps_scarce_leavers():
    cohorts = steady(60, 10)
    split = choose_split(cohorts, ScoringOptions(TODAY, 3, 0, False))
    assert sampling_rates(cohorts, split, 10**6) == (1, 1)
    leavers, stayers = sampling_rates(cohorts, split, 50_000)
    rows = [cohort.most_rows(split.cutoffs) for cohort in cohorts]
    assert leavers == 1
    assert rows[0] * stayers + sum(rows[1:]) == pytest.approx(50_000, abs=2)
