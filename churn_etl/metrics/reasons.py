"""Why customers left, and how many trials became paying customers.

MRR is monthly recurring revenue. A line is something that a customer bought, or got for free.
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

    `changes` is the ledger's table of customer changes. A reason is `involuntary` if churn.toml
    lists it as a failed payment.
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

    A customer had a trial if they held a line before their first paid day, `start`. The trial is
    undecided if they have not paid yet, and a free line runs on to a known end after the as-of
    date.
    """
    assert ledger.subscriptions
    as_of, never = literal(ledger.as_of), literal(LAST_DATE)
    free_until = f"max({where('monthly_cents <= 0', f'coalesce(`end`, {never})')})"
    begun = ledger.subscriptions.lines.where(f"start <= {as_of}")
    firsts = aggregate(begun, [ID], {"began": "min(start)", "free_until": free_until})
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
