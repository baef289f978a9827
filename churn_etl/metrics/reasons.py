"""Why customers left, and how many trials became paying customers.

MRR is monthly recurring revenue. A line is something that a customer bought, or got for free. It
adds `monthly_cents` to their MRR from its `start` up to, but not including, its `end`. The as-of
date is the last day that the input covers.
"""

from pyspark.sql import DataFrame

from churn_etl.ledger.changes import mrr_months
from churn_etl.ledger.days import month_start
from churn_etl.ledger.model import Ledger, Subscriptions
from churn_etl.limits import LAST_DATE
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    array,
    count_where,
    extend,
    literal,
    money,
    month_number,
    select,
    where,
)


def churn_reasons(changes: DataFrame, subscriptions: Subscriptions) -> DataFrame:
    """Returns the output `churn_reasons`: the customers and MRR lost, by month and reason.

    `changes` has a row for each customer and month in which anything changed (`ledger/changes.py`).
    A reason is `involuntary`, such as a failed payment, if the key of that name in churn.toml lists
    it.
    """
    rows = mrr_months(changes).where("movement = 'churn'")
    sums = aggregate(rows, ["month", "reason"], {"customers": "count(1)", "cents": "sum(opening)"})
    failures = array(reason.strip().lower() for reason in subscriptions.involuntary)
    columns = {
        "month": month_start("month"),
        "reason": "reason",
        "involuntary": f"array_contains({failures}, lower(reason))"
        if subscriptions.involuntary
        else "false",
        "customers": "customers",
        "mrr": money("cents"),
    }
    return select(sums, columns)


def trials(ledger: Ledger) -> DataFrame:
    """Returns the counts `trials`, `converted` and `undecided`, by the `month` the trials began.

    A customer had a trial if they held a line, other than a discount, before their first paid day,
    which is their `start` in `ledger.customers`, or if they never pay. The trial converted if that
    day has come by the as-of date. It is undecided if they have not paid yet, and their free lines
    run on to a known end after the as-of date. So it is if discounts make a running line free, and
    one of them has such an end. The ledger must have subscriptions.
    """
    assert ledger.subscriptions
    as_of, never = literal(ledger.as_of), literal(LAST_DATE)
    end = f"coalesce(`end`, {never})"
    of_customer = {
        "began": f"min({where('monthly_cents >= 0', 'start')})",
        "free_end": f"max({where('monthly_cents = 0', end)})",
        "discount_end": f"min({where(f'monthly_cents < 0 AND {end} > {as_of}', end)})",
        "has_price": f"bool_or(monthly_cents > 0 AND {end} > {as_of})",
    }
    firsts = aggregate(ledger.subscriptions.lines.where(f"start <= {as_of}"), [ID], of_customer)
    free_until = f"greatest(free_end, {where('has_price', 'discount_end')})"
    firsts = extend(firsts.where("began IS NOT NULL"), {"free_until": free_until})
    rows = firsts.join(ledger.customers.select(ID, "start").hint("shuffle_hash"), ID).where(
        "coalesce(start > began, true)"
    )
    has_started = f"coalesce(start <= {as_of}, false)"
    measures = {
        "trials": "count(1)",
        "converted": count_where(has_started),
        "undecided": count_where(
            f"NOT {has_started} AND free_until > {as_of} AND free_until < {never}"
        ),
    }
    return aggregate(extend(rows, {"month": month_number("began")}), ["month"], measures)
