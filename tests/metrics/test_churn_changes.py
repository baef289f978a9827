"""Which months are unusual, and why, on seeded counts."""

import random
from datetime import date
from types import SimpleNamespace

import pytest

from churn_etl.metrics.at_risk import RiskStep, monthly_counts
from churn_etl.metrics.churn_changes import churn_changes, sentences
from churn_etl.months import month_of
from tests.metrics import simulated

START = month_of(date(2020, 1, 1))


def changes(attribute="region", **leavers):
    """Each region has 10,000 customers of long standing, and replaces its leavers at once."""
    steps = []
    for region, monthly in leavers.items():
        steps.append(RiskStep(1, region, START, None, 1, None, 10_000, 0))
        steps += [
            RiskStep(1, region, START + n, None, 1, None, 0, x) for n, x in enumerate(monthly, 1)
        ]
    totals = [*map(sum, zip(*leavers.values(), strict=True))]
    old = START - 100
    steps.append(RiskStep(0, "", START, old, 1, None, 10_000 * len(leavers), 0))
    steps += [RiskStep(0, "", START + n, old, 1, None, 0, x) for n, x in enumerate(totals, 1)]
    return [*churn_changes(steps, [attribute], range(START, START + len(totals) + 1))]


def unusual(leavers):
    return [month_of(change.month) - START - 1 for change in changes(everywhere=leavers)]


def test_planted_rises_are_found_with_their_cause_and_steady_months_are_not():
    tally = simulated.sweep(range(10))
    assert tally["false alarms"] <= 0.02 * tally["steady months"]
    for outcome, share in (("unusual", 0.9), ("first", 0.9)):
        found, planted = (sum(tally[p, o] for p in simulated.PLANTS) for o in (outcome, "planted"))
        assert found >= share * planted


def test_groups_come_in_one_order_whatever_the_order_of_the_engines_rows():
    steps = [RiskStep(0, "", START, START - age, 1, None, 100, 0) for age in range(5)]
    orders = [
        list([*monthly_counts(rows, range(START, START + 2))][-1].at_risk)
        for rows in (steps, steps[::-1])
    ]
    assert len(orders[0]) == 5
    assert orders[0] == orders[1]


def test_a_rise_everywhere_has_no_cause():
    (change,) = changes(north=[100] * 12 + [200], south=[50] * 12 + [100])
    rounded = change._replace(expected=round(change.expected), excess=round(change.excess))
    assert rounded == (date(2021, 2, 1), 300, 150, 1, None, None, 150)


def test_two_causes_are_ranked_and_the_worst_region_is_not_one():
    found = changes(a=[200] * 13, b=[30] * 12 + [130], c=[30] * 12 + [150])
    assert [(c.rank, c.value, round(c.excess)) for c in found] == [(1, "c", 120), (2, "b", 100)]


@pytest.mark.parametrize("name", ["tenure", "reason", "billing_months"])
def test_an_attribute_may_have_the_name_of_another_cause(name):
    found = changes(name, a=[200] * 13, b=[30] * 12 + [130], c=[30] * 12 + [150])
    retention = SimpleNamespace(
        months=[SimpleNamespace(month=found[0].month, churn_rate=None)],
        segments=[SimpleNamespace(attribute=name, value=value) for value in "abc"],
        changes=found,
    )
    (sentence,) = sentences(retention).values()
    assert f"where {name} is c (120 more than usual) and where {name} is b" in sentence


def test_a_bad_month_does_not_hide_the_next():
    assert unusual([100] * 12 + [1000, 200, 100, 200]) == [12, 13, 15]


@pytest.mark.parametrize("quiet_months", [1, 4, 13])
def test_a_bad_february_and_march_do_not_hide_a_doubling_in_september(quiet_months):
    usual = [100] * quiet_months
    found = changes(
        north=[*usual, 300, 270, *[100] * 5, 300], south=[*usual, 300, 270, *[100] * 5, 100]
    )
    assert (month_of(found[-1].month) - START - 1, found[-1].value) == (quiet_months + 7, "north")


def test_a_rise_that_lasts_becomes_the_norm():
    found = unusual([100] * 12 + [200] * 12)
    assert found[0] == 12 and found[-1] <= 15


def test_too_few_months_or_leavers_say_nothing():
    assert unusual([100, 100, 1000]) == unusual([0] * 12 + [4]) == []
    assert unusual([0] * 12 + [5]) == [12]
    assert [*churn_changes([], [], range(START, START))] == []


@pytest.mark.parametrize(("spread", "trend"), [(0.1, 1), (0.2, 1), (0.3, 1), (0.05, 1.02)])
def test_a_business_that_varies_more_than_chance_is_still_steady(spread, trend):
    dice = random.Random(1)
    histories = [
        [round(300 * trend**month * dice.lognormvariate(0, spread)) for month in range(48)]
        for _ in range(40)
    ]
    assert sum(len(unusual(history)) for history in histories) <= 0.02 * 40 * 48
