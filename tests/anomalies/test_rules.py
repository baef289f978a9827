"""The rules, on simulated deliveries. A false alarm is a fault as much as a miss."""

from dataclasses import replace
from functools import cache

import pytest

from churn_etl.anomalies import is_accepted
from churn_etl.anomalies.delivery_summary import Accounts, Kind, Log
from churn_etl.anomalies.missing_rows import missing_row_findings
from churn_etl.anomalies.repeated_rows import repeats
from churn_etl.config.acceptance import Acceptance
from tests.anomalies.businesses import SOUND, SOUND_ACTIVITY, Business, cells, day


@cache
def export(name, customers=400, seed=0):
    return replace(SOUND[name], customers=customers).simulate(seed)


@cache
def activity(name):
    return Business(customers=150, first="2024-01-01").simulate().activity(SOUND_ACTIVITY[name])


def found(delivery, **facts):
    return [(suspect.check, *suspect.months) for suspect in delivery.suspects(**facts)]


@pytest.mark.slow
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_business_raises_nothing(name):
    assert found(export(name)) == []
    small = export(name, 25)
    assert found(replace(small, by_silence=True, as_of=max(row[1] for row in small.rows))) == []


@pytest.mark.parametrize("name", SOUND_ACTIVITY)
def test_a_sound_event_log_raises_nothing(name):
    assert found(activity(name)) == []


def test_a_day_of_refunds_and_a_long_decline_are_sound():
    assert found(export("migrated", 900, seed=907)) == []
    dwindling = export("collapsing", 900, seed=914)
    assert found(replace(dwindling, by_silence=True, as_of=max(r[1] for r in dwindling.rows))) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["migrated", "inflation", "weekdays", "closed at year end"])
def test_chance_beside_a_habit_or_a_holiday_is_sound(name):
    for seed in range(1, 13):
        assert found(export(name, 900, seed=7 * seed + 900)) == []


@pytest.mark.parametrize("name", ["half years", "closed at year end"])
def test_refunds_after_a_billing_run_are_sound(name):
    assert found(export(name, seed=2)) == []


DAILY = ("plain", "weekdays", "mixed terms", "weekly")
ANY_RHYTHM = (*DAILY, "on the 1st", "month ends", "Mondays", "quarter days", "annual")
ANY_RHYTHM += ("first working day", "mid-month, on the 15th", "1st and 15th")


def test_a_log_that_ends_on_the_last_sunday_warns_and_stops_only_when_the_week_is_over():
    def log(as_of):
        customers = Business(300, "2025-01-01", as_of).simulate()
        return customers.activity(SOUND_ACTIVITY["steady"]).without("2025-12-08", as_of)

    saturday, tuesday = log("2025-12-13"), log("2025-12-16")
    assert saturday.suspects(False) == []
    assert [(w.check, str(w.period)) for w in saturday.warnings()] == [
        ("stale", "from 2025-12-08 to 2025-12-13")
    ]
    assert [finding.check for finding in tuesday.suspects(False)] == ["stale"]


def test_month_end_invoices_that_are_not_in_yet_warn_and_stop_only_after_a_week():
    def whole(as_of):
        return replace(SOUND["month ends"], as_of=as_of).simulate()

    assert whole("2026-01-03").warnings() == []
    early, late = (whole(d).without("2025-12-31", d) for d in ("2026-01-03", "2026-01-09"))
    assert early.suspects(False) == []
    assert ["amount billed for it is too low" in w.message for w in early.warnings()] == [True]
    assert [finding.check for finding in late.suspects(False)] == ["stale"]


@pytest.mark.parametrize("name", DAILY)
def test_a_missing_week(name):
    assert found(export(name).without("2025-06-09", "2025-06-15")) == [("gap", "2025-06")]


@pytest.mark.slow
@pytest.mark.parametrize("name", ANY_RHYTHM)
def test_a_missing_month_passes_when_that_month_is_accepted(name):
    (suspect,) = export(name, 900).without("2025-04-01", "2025-04-30").suspects()
    assert is_accepted(suspect, [Acceptance("gap", "2025-04")])


def test_other_gaps():
    plain, large = export("plain"), export("plain", 3000)
    long = plain.without("2025-02-01", "2025-05-31")
    assert found(long) == [("gap", "2025-02", "2025-03", "2025-04", "2025-05")]
    assert found(large.without("2025-08-12", "2025-08-12")) == [("gap", "2025-08")]
    assert found(large.without("2025-08-04", "2025-08-10", share=0.85)) == [("gap", "2025-08")]
    assert found(large.without("2025-12-22", "2025-12-28")) == [("gap", "2025-12")]
    two = plain.without("2025-03-01", "2025-03-31").without("2025-05-01", "2025-05-31")
    assert found(two) == [("gap", "2025-03"), ("gap", "2025-05")]


@pytest.mark.parametrize("name", ["plain", "on the 1st"])
def test_half_a_month_of_rows_lost(name):
    assert found(export(name).without("2025-04-01", "2025-04-30", 0.55)) == [("gap", "2025-04")]


@pytest.mark.parametrize("name", DAILY)
def test_two_silent_weeks_are_stale(name):
    assert found(export(name).without("2025-12-18", "2025-12-31")) == [("stale", "2025-12")]


@pytest.mark.parametrize("name", ["plain", "on the 1st", "Mondays", "annual", "young"])
def test_billing_that_stops_is_stale_despite_a_straggler(name):
    stopped = export(name).without("2025-10-21", "2025-12-31").plus([(1, day("2025-11-20"), 500)])
    assert [check for check, *_ in found(stopped, as_of_is_default=False)] == ["stale"]


def test_a_few_days_of_lag_are_not_stale():
    assert found(export("plain", 3000).without("2025-12-29", "2025-12-31")) == []


@pytest.mark.parametrize("name", ["steady", "office", "quiet weekends"])
def test_faults_of_an_event_log(name):
    log = activity(name)
    assert found(log.without("2025-06-09", "2025-06-15")) == [("gap", "2025-06")]
    assert found(log.without("2025-12-15", "2025-12-31")) == [("stale", "2025-12")]
    assert found(log.repeated("2025-03-01", "2025-03-31")) == [("repeat", "2025-03")]


@pytest.mark.parametrize("name", ["plain", "on the 1st", "some twins", "a charge a seat"])
def test_repeats(name):
    sound = export(name)
    for whole in (sound.repeated(), sound.repeated(times=3), sound.repeated(last="2025-08-31")):
        assert [check for check, *_ in found(whole)] == ["repeat"]
    (month,) = sound.repeated("2025-04-01", "2025-04-30").suspects()
    assert is_accepted(month, [Acceptance("repeat", "2025-04")])


def test_a_sample_raises_a_thin_week_of_events_that_all_rows_would_pass():
    days = range(day("2025-01-01"), day("2025-07-01"))
    week = range(day("2025-04-07"), day("2025-04-14"))
    accounts = Accounts("customers", {days[0]: 100}, {}, {})

    def months(left, is_sample):
        counted = cells((c, d, 0) for d in days for c in range(left if d in week else 100))
        log = Log("logins", Kind.EVENTS, counted, counted if is_sample else ())
        return [
            month for gap in missing_row_findings(log, accounts, days[-1]) for month in gap.months
        ]

    assert months(12, is_sample=True) == months(9, is_sample=False) == ["2025-04"]
    assert months(12, is_sample=False) == months(100, is_sample=True) == []


def test_a_sample_raises_a_share_of_twins_that_all_rows_would_pass():
    days = range(day("2025-01-01"), day("2025-07-01"))
    sound = [(customer, number, 500) for number in days for customer in range(80)]
    twins = [(customer, day("2025-04-15"), 500) for customer in range(10)]

    def months(rows, is_sample):
        log = Log("charges", Kind.CHARGES, cells(rows), cells(rows) if is_sample else ())
        return [month for suspect in repeats(log) for month in suspect.months]

    assert months(sound + twins, is_sample=True) == ["2025-04"]
    assert months(sound + twins, is_sample=False) == months(sound, is_sample=True) == []


def test_a_repeated_day_and_a_partly_repeated_month():
    plain = export("plain")
    assert "on 2025-11-12 (50%)" in plain.repeated("2025-11-12", "2025-11-12").suspects()[0].message
    assert found(plain.repeated("2025-04-01", "2025-04-30", share=0.4)) == [("repeat", "2025-04")]


def test_customers_with_twin_charges_who_are_all_billed_on_one_day():
    firsts = [day(f"{year}-{month:02}-01") for year in (2024, 2025) for month in range(1, 13)]
    twins = [(1000 + customer, first, 700) for customer in range(90) for first in firsts] * 2
    assert found(export("plain").plus(twins)) == []


@pytest.mark.slow
@pytest.mark.parametrize("factor", [100, 0.01, -1, 0])
@pytest.mark.parametrize("name", ["plain", "first working day", "mixed terms"])
def test_amounts_that_jump(name, factor):
    sound = export(name)
    assert found(sound.scaled("2025-03-01", "2025-04-30", factor)) == [
        ("scale", "2025-03", "2025-04")
    ]
    assert found(sound.scaled("2025-12-01", "2025-12-31", factor)) == [("scale", "2025-12")]


def test_other_changes_of_scale():
    plain = export("plain")
    assert found(plain.scaled("2025-12-29", "2025-12-31", 100)) == [("scale", "2025-12")]
    for first, factor in (("2025-01-01", 100), ("2023-07-01", 100), ("2020-01-01", -1)):
        assert [check for check, *_ in found(plain.scaled(first, "2025-12-31", factor))] == [
            "scale"
        ]


@pytest.mark.parametrize("cents", [-4900, -90_000_000, 30, 5_000_000])
def test_odd_amounts_on_top_of_the_usual_ones_are_no_change_of_scale(cents):
    extra = [(customer, day("2025-05-06"), cents) for customer in range(150)]
    assert found(export("plain").plus(extra)) == []


@pytest.mark.parametrize("stray", ["1970-01-01", "2005-06-01", "2052-03-04"])
def test_a_date_decades_from_the_rest(stray):
    assert found(export("plain").plus([(1, day(stray), 4900)])) == [("dates", stray[:7])]


@pytest.mark.parametrize("customers", [12, 400])
@pytest.mark.parametrize("stray", ["2052-12-31", "2026-12-31"])
def test_an_as_of_date_that_one_row_sets(stray, customers):
    sound = replace(export("plain", customers), as_of=day(stray))
    observed = replace(sound, observed={day("2025-12-31"): customers - 1, day(stray): 1})
    for delivery in (observed, sound.plus([(1, day(stray), 4900)])):
        stale, *others = delivery.suspects()
        assert f"the as-of date, {stray}, rests on 1 of" in stale.message
        assert {suspect.check for suspect in others} <= {"dates"}


def test_rows_that_were_observed_on_many_days_set_no_stray_as_of_date():
    plain = export("plain")
    assert found(replace(plain, observed={plain.as_of - 30 * n: 1 for n in range(30)})) == []


def test_future_terminations():
    def ending(ends):
        plain = export("plain")
        lives = [(s, e or ends(at)) for at, (s, e) in enumerate(plain.lives)]
        return found(replace(plain, lives=lives, observed={plain.as_of: 400}))

    assert ending(lambda _: day("2099-12-31")) == [("dates", "2099-12")]
    assert ending(lambda _: day("2029-12-31")) == [("dates", "2029-12")]
    assert ending(lambda at: day("2026-01-01") + 2 * at) == []


@pytest.mark.parametrize(
    ("customers", "first", "expected"),
    [(200, "2024-06-01", [("no_leavers",)]), (199, "2024-06-01", []), (400, "2025-02-01", [])],
)
def test_nobody_leaves(customers, first, expected):
    assert found(Business(customers, first, churn=1e-9).simulate()) == expected


@pytest.mark.parametrize("name", ["sale", "sign-ups, sale", "first month for 1", "one price"])
@pytest.mark.parametrize("factor", [100, 0.01])
def test_an_introductory_price_hides_no_change_of_unit(name, factor):
    wrong = export(name, 1500).scaled("2025-11-01", "2025-12-31", factor)
    assert "scale" in [check for check, *_ in found(wrong)]


def test_one_low_price_for_old_customers_too_is_no_offer():
    flat = export("plain").changed("2025-04-01", "2025-04-30", lambda row: [(*row[:2], 100)])
    assert found(flat) == [("scale", "2025-04")]


def test_a_lost_fortnight_is_not_taken_for_the_holiday_near_it():
    lost = activity("moving holiday").without("2025-02-24", "2025-03-09")
    assert ("gap", "2025-02", "2025-03") in found(lost)


def test_a_log_that_is_loaded_each_monday_may_lag_by_a_week():
    def loaded_until(last_row, as_of):
        rows = [row for row in activity("steady").rows if row[1] <= day(last_row)]
        return found(replace(activity("steady"), rows=rows, as_of=day(as_of)))

    assert loaded_until("2025-11-09", "2025-11-16") == []
    assert loaded_until("2025-11-09", "2025-11-17") == [("stale", "2025-11")]
    assert loaded_until("2025-11-06", "2025-11-13") == [("stale", "2025-11")]


def test_invoices_of_a_months_last_day_may_come_a_week_later():
    waiting = export("month ends").without("2025-12-01", "2025-12-31")
    assert found(replace(waiting, as_of=day("2026-01-07"))) == []
    assert [check for check, *_ in found(replace(waiting, as_of=day("2026-01-08")))] == ["stale"]
