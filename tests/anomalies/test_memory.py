"""An accepted finding does not stop later runs, and a new one does."""

import json
from dataclasses import replace

import pytest

from churn_etl.anomalies import AcceptedFindings
from tests.anomalies.businesses import Business, day

SOUND = Business(700, "2024-06-01").simulate()
LOGINS = Business(200, "2025-01-01").simulate().activity(lambda _: 0.2)


class Nights:
    def __init__(self):
        self.memory = AcceptedFindings()

    def run(self, export, as_of="2025-12-31", accept=False):
        """The checks that stop the run. If none does, the memory goes through a manifest."""
        rows = [row for row in export.rows if row[1] <= day(as_of)]
        found = replace(export, rows=rows, as_of=day(as_of)).suspects(as_of_is_default=False)
        assert found or not accept
        stops = [finding.check for finding in found if not (accept or self.memory.covers(finding))]
        if not stops:
            stored = json.dumps(self.memory.after(found).as_json())
            self.memory = AcceptedFindings.from_json(json.loads(stored))
        return stops


@pytest.fixture
def nights():
    return Nights()


def test_a_gap_stays_accepted_and_another_in_its_month_stops(nights):
    closed = SOUND.without("2025-06-02", "2025-06-08")
    nights.run(closed, "2025-11-30", accept=True)
    assert nights.run(closed) == []
    assert nights.run(closed.without("2025-06-18", "2025-06-25")) == ["gap"]
    assert nights.run(closed.without("2025-06-09", "2025-06-20")) == ["gap"]
    assert nights.run(closed) == []


def test_a_silence_stays_accepted_while_it_lasts_and_after_it_ends(nights):
    paused = LOGINS.without("2025-09-03", "2025-10-20")
    nights.run(paused, "2025-09-15", accept=True)
    for as_of in ("2025-09-16", "2025-10-10", "2025-10-24", "2025-12-31"):
        assert nights.run(paused, as_of) == []
    assert len(nights.memory.accepted) == 1
    assert nights.run(paused.without("2025-10-21", "2025-12-31")) == ["stale"]


def test_a_silence_that_was_filled_does_not_excuse_a_longer_one(nights):
    stopped = LOGINS.without("2025-09-03", "2025-12-31")
    nights.run(stopped, "2025-09-15", accept=True)
    assert nights.run(LOGINS, "2025-09-16") == []
    assert nights.run(stopped) == ["stale"]


def test_an_upload_on_wednesdays_is_asked_about_once(nights):
    nights.run(LOGINS.without("2025-11-05", "2025-12-31"), "2025-11-10", accept=True)
    assert nights.run(LOGINS, "2025-11-12") == []
    next_week = LOGINS.without("2025-11-12", "2025-12-31")
    assert nights.run(next_week, "2025-11-18") == []
    assert nights.run(next_week, "2025-11-21") == ["stale"]


@pytest.mark.parametrize(
    ("first", "last", "factor"),
    [
        ("2025-11-20", "2025-11-30", 100),
        ("2025-11-01", "2025-11-30", 100),
        ("2025-12-01", "2025-12-31", 100),
        ("2025-11-03", "2025-11-12", 0.01),
    ],
)
def test_a_cheap_week_does_not_let_another_unit_through(nights, first, last, factor):
    sale = SOUND.scaled("2025-11-03", "2025-11-12", 1 / 50)
    nights.run(sale, accept=True)
    assert nights.run(sale) == []
    assert "scale" in nights.run(sale.scaled(first, last, factor))


def test_a_thin_month_may_go_on_but_not_become_empty(nights):
    thin = Business(700, "2024-01-01").simulate(3).without("2025-10-01", "2025-12-31", share=0.55)
    nights.run(thin, "2025-11-14", accept=True)
    assert nights.run(thin, "2025-11-17") == nights.run(thin, "2025-12-04") == []
    assert "gap" in nights.run(thin.without("2025-10-01", "2025-10-31"), "2025-12-05")


def test_some_twins_do_not_let_the_whole_month_come_twice(nights):
    twins = SOUND.repeated("2025-04-01", "2025-04-30", share=0.4)
    nights.run(twins, accept=True)
    assert nights.run(twins) == []
    assert nights.run(twins.repeated("2025-04-01", "2025-04-30")) == ["repeat"]


@pytest.mark.parametrize("stored", [None, 3, [None], [{"check": "gap"}], [{"period": ["soon"]}]])
def test_a_damaged_entry_accepts_nothing(stored):
    assert AcceptedFindings.from_json(stored).accepted == []
