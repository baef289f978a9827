"""Draws when the software business's customers lose interest, give notice, leave and return.

A **spell** is an unbroken time as a customer. Days are counted from the as-of date, which is 0. A
customer gives notice for the earliest of three causes:

- a **fade**: their use falls for a while, and they do not recover;
- a **sudden** notice, with no sign before it;
- the **outage**: one month in which many cards fail in one country.

Every waiting time is exponential, so a customer's chance of leaving follows from their state on a
day, whatever came before.
"""

from datetime import date
from functools import reduce

from pyspark.sql import DataFrame

from churn_etl.sql import extend, floor, select
from data_gen.draws import KEY, between, chance, choice, waiting_time
from data_gen.saas.accounts import ACCOUNT
from data_gen.saas.timeline import Timeline

# Chances a day. A customer's `risk` multiplies the first two.
FADING_RATE = 0.0015
SUDDEN_NOTICE_RATE = 0.00015
FADE_END_RATE = 1 / 75
# This share of fades end in recovery, and the others in notice.
RECOVERY_SHARE = 0.25

FAILED = "Payment failed"
# The share of sudden leavers whose reason is a failed payment.
_FAILURE_SHARE = 0.6
# 17 months before the as-of date, 35% of the renewals in Germany fail.
OUTAGE_MONTHS_BACK, OUTAGE_COUNTRY, _OUTAGE_SHARE = 17, "DE", 0.35

# 20% of leavers return after 30 to 300 days. For 40% of those, the absence is recorded as a pause.
_RETURN_SHARE, _DAYS_AWAY, _PAUSE_SHARE = 0.2, (30, 300), 0.4
_TRAITS = (ACCOUNT, "country", "joined", "tier", "seats", "login_rate", "term_months", "risk")


def spells(customers: DataFrame, as_of: date) -> DataFrame:
    """Returns a row for each spell that has begun, with the days on which its state changes.

    Those days may lie in the future. Use falls from `fades` until `recovers`, if ever. The spell
    `ends` at the first renewal after `notice`, and `ends` is null until notice is given. `terms` is
    how many billing periods have been billed. A customer who only pauses `resumes` on a known day.
    """
    timeline = Timeline(as_of)
    keyed = select(customers, {"customer_key": KEY}, keep=_TRAITS)
    first = _with_course(extend(keyed, {"starts": "joined"}), timeline)
    again = f"ends + {between('away', *_DAYS_AWAY)}"
    returns = f"{chance('return', _RETURN_SHARE)} AND {again} <= 0"
    starts = f"explode(IF({returns}, array(joined, {again}), array(joined)))"
    every = select(first, {"starts": starts}, keep=[*_TRAITS, "customer_key"])
    pauses = f"{chance('return', _RETURN_SHARE)} AND {chance('pause', _PAUSE_SHARE)}"
    said = choice("reason", {"Not using it": 0.5, "Too expensive": 0.3}, "Chose a competitor")
    endings = {
        "resumes": f"IF(starts = joined AND ends <= 0 AND {pauses}, {again}, NULL)",
        "reason": f"CASE WHEN notice = outage THEN '{FAILED}'"
        f" WHEN notice != {floor('sudden')} THEN {said}"
        f" WHEN ends <= 0 AND {chance('fails', _FAILURE_SHARE)} THEN '{FAILED}'"
        " ELSE 'Closed down' END",
    }
    steps = ("customer_key", "fade_ends", "faded", "sudden", "outage", "last_day", "months_in")
    return extend(_with_course(every, timeline), endings).drop(*steps)


def renewal(timeline: Timeline, terms: str) -> str:
    """Returns SQL for the day that is so many billing periods after the spell's start."""
    return timeline.day_in(f"first_month + ({terms}) * term_months", "billing_day")


def is_fading(day: str) -> str:
    """Returns SQL for whether the customer is losing interest on that day."""
    return f"({day} >= fades AND (recovers IS NULL OR {day} < recovers))"


def _with_course(started: DataFrame, timeline: Timeline) -> DataFrame:
    """Returns the spells, given their `starts`, with the days of their fade, notice and end.

    The draws are keyed by the customer and the start, so a second spell gets its own.
    """
    sudden = f"starts + {waiting_time('sudden notice', f'risk * {SUDDEN_NOTICE_RATE}D')}"
    bad_month = f"({timeline.month_of('0')} - {OUTAGE_MONTHS_BACK})"
    is_due = f"{bad_month} > first_month AND ({bad_month} - first_month) % term_months = 0"
    is_hit = f"country = '{OUTAGE_COUNTRY}' AND {is_due} AND {chance('outage', _OUTAGE_SHARE)}"
    last_month = timeline.month_of("last_day")
    before_billing_day = f"last_day < {timeline.day_in(last_month, 'billing_day')}"
    steps = (
        {
            KEY: "xxhash64(customer_key, starts)",
            "first_month": timeline.month_of("starts"),
            "billing_day": f"dayofmonth({timeline.date_of('starts')})",
        },
        {"fades": f"starts + {waiting_time('fading', f'risk * {FADING_RATE}D')}"},
        {"fade_ends": f"fades + {waiting_time('fade end', f'{FADE_END_RATE}D')}"},
        {
            "recovers": f"IF({chance('recovery', RECOVERY_SHARE)}, fade_ends, NULL)",
            "sudden": sudden,
            "outage": f"IF({is_hit}, {timeline.day_in(bad_month, 'billing_day')} - 1, NULL)",
        },
        {"faded": "IF(recovers IS NULL, fade_ends, NULL)"},
        {"notice": f"CAST({floor('least(sudden, faded, CAST(outage AS DOUBLE))')} AS INT)"},
        {"last_day": "least(notice, 0)"},
        {"months_in": f"{last_month} - first_month - IF({before_billing_day}, 1, 0)"},
        {"terms": "CAST(months_in div term_months AS INT) + 1"},
        {"ends": f"IF(notice <= 0, {renewal(timeline, 'terms')}, NULL)"},
    )
    return reduce(extend, steps, started)
