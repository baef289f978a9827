"""The true chance of leaving in the generator's software business, from its hidden state."""

from datetime import timedelta
from itertools import count, takewhile
from math import exp
from typing import NamedTuple

from churn_etl.sql import numbers_from_one
from data_gen.saas import spells as model
from data_gen.saas.accounts import accounts
from tests.reference.business import step_months

ENGAGED, FADING, RECOVERED, LEAVING = "engaged", "fading", "recovered", "leaving"


class Risk(NamedTuple):
    probability: float
    state: str


def hidden_spells(spark, customers, seed, as_of):
    return model.spells(accounts(numbers_from_one(spark, customers), seed), as_of).collect()


def true_risks(spells, as_of, cutoff, horizon=3):
    """For each customer active at the cutoff: of leaving within `horizon` calendar months."""
    now = (cutoff - as_of).days
    return {
        spell.account_id: _risk(spell, as_of, now, step_months(cutoff, horizon))
        for spell in spells
        if spell.starts < now and (spell.ends is None or spell.ends >= now)
    }


def _risk(spell, as_of, now, until):
    if spell.notice < now:
        return Risk(float(spell.ends < (until - as_of).days), LEAVING)
    start = as_of + timedelta(spell.starts)
    renewals = (step_months(start, terms * spell.term_months) for terms in count())
    # To be gone by `until`, they must give notice before the last renewal that precedes it.
    days = max((max(takewhile(lambda day: day < until, renewals)) - as_of).days - now, 0)
    fading, ending = spell.risk * model.FADING_RATE, model.FADE_END_RATE
    if spell.fades >= now:
        state = ENGAGED
        unsettled = (ending * exp(-fading * days) - fading * exp(-ending * days)) / (
            ending - fading
        )
    elif spell.recovers is None or spell.recovers >= now:
        state, unsettled = FADING, exp(-ending * days)
    else:
        state, unsettled = RECOVERED, 1
    outlasts_fade = 1 - (1 - unsettled) * (1 - model.RECOVERY_SHARE)
    return Risk(1 - outlasts_fade * exp(-spell.risk * model.SUDDEN_NOTICE_RATE * days), state)
