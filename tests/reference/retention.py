"""The retention tables. Survival itself is left to lifelines; this gives it the spells."""

import math
from collections import defaultdict
from fractions import Fraction
from statistics import NormalDist

from tests.reference.account import DAY, ZERO, add_months, months_between
from tests.reference.wide import categories

_COUNTS = ("active_start", "active_end", "churned", "new", "reactivated", "joined_and_left")
_AMOUNTS = (
    "opening",
    "closing",
    "new",
    "resumed",
    "expansion",
    "lost",
    "contraction",
    "missed",
    "refunds",
)


def _starts(customers, as_of):
    starts = ((customer, customer.before(as_of + DAY).start) for customer in customers)
    return [(customer, start) for customer, start in starts if start]


def _whole_months(since, as_of):
    return [add_months(since, i) for i in range(months_between(since, as_of + DAY))]


def monthly_retention(customers, as_of):
    starts = [start for _, start in _starts(customers, as_of)]
    months = _whole_months(min(starts), as_of) if starts else []
    return [_month(customers, month) for month in months]


def _month(customers, month):
    counts, amounts = dict.fromkeys(_COUNTS, 0), dict.fromkeys(_AMOUNTS, ZERO)
    for customer in customers:
        opened, closed = customer.before(month), customer.before(add_months(month, 1))
        was, still = opened.is_active, closed.is_active
        started_now = closed.start is not None and closed.start >= month
        counts["active_start"] += was
        counts["active_end"] += still
        counts["churned"] += was and not still
        counts["new"] += still and not was and started_now
        counts["reactivated"] += still and not was and not started_now
        counts["joined_and_left"] += started_now and not still

        before, bill = closed.bills.get(add_months(month, -1), ZERO), closed.bills.get(month, ZERO)
        amounts["opening"] += before
        amounts["closing"] += bill
        amounts["refunds"] -= sum(min(c.value, ZERO) for c in closed.charges if c.date >= month)
        if not before:
            amounts["resumed" if opened.bills else "new"] += bill
        elif bill > before:
            amounts["expansion"] += bill - before
        elif not still:
            amounts["lost"] += before - bill
        else:
            amounts["contraction" if bill else "missed"] += before - bill
    opening = amounts["opening"]
    kept = opening - amounts["contraction"] - amounts["lost"] - amounts["missed"]
    return {
        "month": month,
        **counts,
        "churn_rate": _ratio(counts["churned"], counts["active_start"]),
        **{f"revenue_{name}": amount for name, amount in amounts.items()},
        "gross_revenue_retention": _ratio(kept, opening),
        "net_revenue_retention": _ratio(kept + amounts["expansion"], opening),
    }


def _ratio(part, whole):
    return float(Fraction(part) / Fraction(whole)) if whole else None


def cohort_retention(customers, as_of):
    cohorts = defaultdict(list)
    for customer, start in _starts(customers, as_of):
        cohorts[start.replace(day=1)].append(customer)
    rows = []
    for cohort, members in sorted(cohorts.items()):
        for months_since, month in enumerate(_whole_months(cohort, as_of)):
            active = sum(member.before(add_months(month, 1)).is_active for member in members)
            rows.append(
                {
                    "cohort": cohort,
                    "months_since": months_since,
                    "customers": len(members),
                    "active": active,
                    "retention": active / len(members),
                }
            )
    return rows


def first_spells(customers, as_of):
    """(days, whether it ended) by contract, and under None for everyone."""
    spells = defaultdict(list)
    for customer, start in _starts(customers, as_of):
        ended = customer.before(as_of + DAY).first_spell_ended
        for contract in (None, customer.attributes["Contract"]):
            spells[contract].append((((ended or as_of + DAY) - start).days, ended is not None))
    return dict(spells)


def segment_churn(customers, as_of, now):
    segments = defaultdict(list)
    for customer in customers:
        if customer.before(as_of + DAY).events:
            for attribute, value in categories(customer, now).items():
                label = str(value).lower() if isinstance(value, bool) else value
                segments[attribute, label].append(customer)
    year = [row["month"] for row in monthly_retention(customers, as_of)[-12:]]
    rows = []
    for (attribute, value), members in sorted(segments.items()):
        leavers = [member for member in members if member.before(as_of + DAY).has_left]
        lower, upper = _wilson(len(leavers), len(members))
        stayed = [
            member.before(add_months(month, 1)).is_active
            for member in members
            for month in year
            if member.before(month).is_active
        ]
        rows.append(
            {
                "attribute": attribute,
                "value": value,
                "customers": len(members),
                "churned": len(leavers),
                "churned_share": len(leavers) / len(members),
                "lower": lower,
                "upper": upper,
                "monthly_revenue_lost": sum((gone.monthly_charges for gone in leavers), ZERO),
                "monthly_churn_rate": _ratio(stayed.count(False), len(stayed)),
            }
        )
    return rows


def _wilson(hits, trials):
    z = NormalDist().inv_cdf(0.975)
    centre = hits + z * z / 2
    reach = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4)
    return (
        (centre - reach) / (trials + z * z) if hits else 0.0,
        (centre + reach) / (trials + z * z) if hits < trials else 1.0,
    )
