"""The best that any model can do on the built-in populations.

Each function gives the chance of leaving within three months by Bayes' rule, from the generator's
own rates and all that happened before the cutoff. No ranking has a higher expected AUC.
Beside each chance is whether they did leave.
"""

from collections import defaultdict
from datetime import timedelta
from itertools import count, takewhile

import numpy as np
import pyarrow.parquet as pq

from churn_etl.months import add_months, month_of
from churn_etl.sql import numbers_from_one
from data_gen import population
from data_gen import spells as telco
from data_gen.saas import accounts, activity
from data_gen.saas import spells as saas
from tests.reference.business_risk import hidden_spells

HORIZON = 3
_PRIOR_CUSTOMERS = 300_000


def telco_risks(spark, folder, customers, as_of, cutoffs):
    """By (customer, cutoff), from the billing history. `as_of` ends a month."""

    def drawn(number, seed):
        people = population.people(numbers_from_one(spark, number), seed, as_of)
        return telco.with_spells(people, as_of)

    # A price and a date of joining hint at the contract and services, which set the risk.
    kind = ("list_cents div 100 AS price", "start_1 div 13 AS era")
    priors = defaultdict(dict)
    others = drawn(_PRIOR_CUSTOMERS, 1).selectExpr(*kind, "risk")
    for price, era, risk, number in others.groupBy(others.columns).count().collect():
        priors[price, era][risk] = number
    billed = defaultdict(set)
    events = pq.read_table(f"{folder}/billing_events.parquet", filters=[("kind", "=", "Charge")])
    for customer, day in zip(*(events[n].to_pylist() for n in ("customerID", "date")), strict=True):
        billed[customer].add(month_of(as_of) - month_of(day))

    course = ("start_1", "length_1", "start_2", "length_2", "returned")
    people = drawn(customers, 0).selectExpr(
        "customerID", *kind, *course, "rise_percent", "first_rise"
    )
    risks = {}
    for person in people.collect():
        prior = priors[person.price, person.era] or {1.0: 1}
        for cutoff in cutoffs:
            chance = _telco_risk(
                person, prior, billed[person.customerID], month_of(as_of) - month_of(cutoff)
            )
            if chance is not None:
                risks[person.customerID, cutoff] = chance
    return risks


def _telco_risk(person, prior, billed, back):
    is_back = person.returned and person.start_2 > back
    start, length = person[5:7] if is_back else person[3:5]
    age = start - back
    if not 0 < age <= length:
        return None
    rises = [(person.rise_percent, person.first_rise, 1.0)]
    if not person.rise_percent or person.first_rise >= max(age, is_back * person.length_1):
        unseen = range(max(age, is_back * person.length_1, 7), 19)
        chance = telco._RISE_SHARE / 12 / 3
        rises = [(0, 0, 1 - telco._RISE_SHARE)]
        rises += [(percent, first, chance) for percent in (3, 6, 9) for first in unseen]
    # Axes: the risk, the price rises, and whether the customer struggles to pay.
    risk = np.array(list(prior))[:, None, None]
    percent, first, share = np.array(rises).T[:, None, :, None]
    miss = np.array([telco._USUAL_MISS_RATE, telco._STRUGGLING_MISS_RATE])
    weight = np.array(list(prior.values()))[:, None, None] * share
    weight = weight * [1 - telco._STRUGGLING_SHARE, telco._STRUGGLING_SHARE]

    def lasts(months, began, seen):
        """The chance of the first `seen` months' bills, in a spell of at least `months`."""
        missed = [month for month in range(1, seen) if began - month not in billed]
        straw = miss * risk * telco._LAST_STRAWS_PER_MISS
        total = 0
        for acting in (1, 2, 3):
            calm = months - acting
            borne = np.maximum(np.ceil((calm - first) / telco._MONTHS_BETWEEN_RISES), 0)
            no_straw = np.exp(-straw * (max(calm, seen) - 1)) + sum(
                np.exp(-straw * (month - 1)) * -np.expm1(-straw) / miss
                for month in missed
                if month >= calm
            )
            total += no_straw * np.exp(-risk * percent * telco._LEAVING_RATE_PER_PERCENT * borne)
        bills = miss ** len(missed) * (1 - miss) ** (seen - 1 - len(missed))
        drift = risk * telco._DRIFT_RATE * (months - 1) ** telco._DRIFT_SHAPE
        return total * bills * np.exp(-drift)

    if is_back and (ended := person.length_1):
        earlier = person.start_1, ended
        weight = weight * (lasts(ended, *earlier) - lasts(ended + 1, *earlier))
    stays = (weight * lasts(age + HORIZON, start, age)).sum()
    return 1 - stays / (weight * lasts(age, start, age)).sum(), length < age + HORIZON


# Hidden states: engaged, each day of a fade until use has sunk, and recovered.
_FADE = slice(1, activity._DAYS_TO_FADE + 1)
_USE = np.array(
    [1, *np.maximum(1 - np.arange(0.5, activity._DAYS_TO_FADE) / activity._DAYS_TO_FADE, 0.1), 1]
)
_IS_FADING = _USE < 1
_TICKETS = activity._FADING_TICKET_RATE * np.where(_IS_FADING, 1, activity._USUAL_TICKET_SHARE)
_CHANNEL_SHARES = (0.3, 0.45, 0.25)


def saas_risks(spark, folder, customers, as_of, cutoffs):
    """By (customer, cutoff): a forward filter over each day's logins and tickets.

    It is also told each customer's usual rate of logins, which can only raise the bound.
    """
    days = {(cutoff - as_of).days: cutoff for cutoff in cutoffs}
    spells = [
        spell
        for spell in hidden_spells(spark, customers, 0, as_of)
        if any(_is_active(spell, day) for day in days)
    ]
    spells.sort(key=lambda spell: spell.starts)
    starts = np.array([spell.starts for spell in spells])
    logins = _daily(folder, "logins", "logged_in_at", "minutes", spells, as_of)
    tickets = _daily(folder, "tickets", "closed_at", "satisfaction", spells, as_of)
    usual = np.array([spell.login_rate for spell in spells])
    risk = np.outer(
        list(accounts._CHANNEL_RISK.values()), [accounts._PLAN_RISK[s.tier] for s in spells]
    )
    renewals = defaultdict(list)
    for at, spell in enumerate(spells):
        start = as_of + timedelta(spell.starts)
        due = ((add_months(start, n * spell.term_months) - as_of).days for n in count(1))
        for day in takewhile(lambda day: day <= 1, due):
            renewals[day].append(at)

    # Axes: whether notice is given, the state, the channel, the spell.
    belief = np.zeros((2, len(_USE), 3, len(spells)))
    belief[0, 0] = np.array(_CHANNEL_SHARES)[:, None]
    risks = {}
    for day in range(starts[0], max(days) + 1):
        begun = np.searchsorted(starts, day, "right")
        if day in days:
            until = (add_months(days[day], HORIZON) - as_of).days
            chances = _notice_by_last_renewal(belief.copy(), risk, renewals, range(day, until))
            risks |= {
                (spell.account_id, days[day]): (chance, not _is_active(spell, until))
                for spell, chance in zip(spells, chances, strict=True)
                if _is_active(spell, day)
            }
        belief[1][..., renewals[day]] = 0
        is_weekend = (as_of + timedelta(day)).weekday() >= 5
        expected = np.outer(_USE, usual[:begun]) + _TICKETS[:, None]
        seen = np.exp(-expected * (activity._WEEKEND_USE if is_weekend else 1))
        for at, _ in logins[day]:
            seen[:, at] *= _USE
        for at, score in tickets[day]:
            fits = 1 if score in (None, 3) else (score < 3) == _IS_FADING
            seen[:, at] *= _TICKETS * (fits + 1e-3)
        live = belief[..., :begun]
        _pass_day(live, risk[:, :begun])
        live *= (seen / live.sum(axis=(0, 1, 2)))[:, None]
    return risks


def _is_active(spell, day):
    return spell.starts < day and (spell.ends is None or spell.ends >= day)


def _daily(folder, table, when, value, spells, as_of):
    """For each day, its events as (the spell's place, the value)."""
    places = defaultdict(list)
    for at, spell in enumerate(spells):
        places[spell.account_id].append(at)
    rows = pq.read_table(f"{folder}/{table}.parquet")
    days = (rows[when].to_numpy().astype("datetime64[D]") - np.datetime64(as_of)).astype(int)
    events = defaultdict(list)
    for customer, day, amount in zip(
        rows["account_id"].to_pylist(), days.tolist(), rows[value].to_pylist(), strict=True
    ):
        events[day] += [(at, amount) for at in places[customer] if _is_active(spells[at], day + 1)]
    return events


def _pass_day(belief, risk):
    ended = belief[:, _FADE] * saas.FADE_END_RATE
    belief[:, _FADE] -= ended
    belief[:, -1] += ended.sum(axis=1) * saas.RECOVERY_SHARE
    belief[1, _FADE] += ended.sum(axis=0) * (1 - saas.RECOVERY_SHARE)
    belief[:, -2] += belief[:, -3]
    belief[:, 2:-2] = belief[:, 1:-3].copy()
    belief[:, 1] = belief[:, 0] * risk * saas.FADING_RATE
    belief[:, 0] -= belief[:, 1]
    sudden = belief[0] * (risk * saas.SUDDEN_NOTICE_RATE)
    belief[0] -= sudden
    belief[1] += sudden


def _notice_by_last_renewal(belief, risk, renewals, days):
    belief /= belief.sum(axis=(0, 1, 2))
    chances = np.zeros(belief.shape[-1])
    for day in days:
        chances[renewals[day]] = belief[1][..., renewals[day]].sum(axis=(0, 1))
        _pass_day(belief, risk)
    return chances
