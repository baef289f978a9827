"""Features of a customer's subscriptions and their monthly recurring revenue (MRR).

A **cutoff** is a day from which features look back, and `cutoff_index` its position in the list of
cutoffs. A **line** is something that a customer bought. The **leading** line is the largest that
they held on the day before the cutoff. A line's **term**, `term_months`, is its billing period, and
`monthly_cents` is its MRR.

The **label window** is the period in which a model predicts departures. A `Feature` takes its name,
type and SQL, then the group of related features that count as one reason for a score, and then the
sentence that explains it.
"""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.features.account import attribute_feature
from churn_etl.features.model import Feature
from churn_etl.ledger.daily_mrr import changes_as_known
from churn_etl.ledger.days import at_each_cutoff
from churn_etl.ledger.due_dates import HAS_LONG_TERM, with_next_term
from churn_etl.ledger.lines import leading_lines
from churn_etl.ledger.model import Subscriptions
from churn_etl.months import add_months
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    ceil,
    count_where,
    extend,
    money,
    pick,
    select,
    sum_where,
    where,
)

DAYS_TO_RENEWAL, MRR_DUE_PERCENT = "days_to_renewal", "mrr_due_percent"


def subscription_totals(
    subscriptions: Subscriptions, cutoffs: Sequence[date], horizon: int, lead: int
) -> list[DataFrame]:
    """Returns three frames by customer and `cutoff_index`.

    1. The leading line's term and attributes, such as its plan, and the date of its next `renewal`.
    2. The MRR, `mrr_cents`, and its change in the last three months, `moved_cents`.
    3. The result of `_held_totals`.

    The label window opens `lead` months after the cutoff, and lasts `horizon` months.
    """
    attributes = subscriptions.attributes
    lines = at_each_cutoff(subscriptions.paid_lines, cutoffs)
    leading = leading_lines(lines, attributes, keys=["cutoff_index"])
    kept = [ID, "cutoff_index", "term_months", *(a.column for a in attributes)]
    held = lines.where("start < cutoff AND coalesce(`end` >= cutoff, true)")
    quarter_before = pick((add_months(cutoff, -3) for cutoff in cutoffs), "cutoff_index")
    step = "mrr_after - mrr_before"
    sums = {"mrr_cents": f"sum({step})", "moved_cents": sum_where(f"day >= {quarter_before}", step)}
    return [
        select(with_next_term(leading, "cutoff"), {"renewal": "due_on"}, keep=kept),
        aggregate(
            at_each_cutoff(changes_as_known(subscriptions), cutoffs).where("day < cutoff"),
            [ID, "cutoff_index"],
            sums,
        ),
        _held_totals(held, [add_months(cutoff, lead) for cutoff in cutoffs], horizon),
    ]


def _held_totals(held: DataFrame, opens: Sequence[date], horizon: int) -> DataFrame:
    """Returns each customer's number of lines, `covering`, and `percent_due`, at each cutoff.

    `held` has the lines that cover the day before each cutoff. `percent_due` is the percentage of
    their MRR that is due for renewal in the label window, rounded up. It is null for a customer who
    is only billed monthly, and so can leave at any time. `opens` has the window's first day for
    each cutoff.
    """
    window = {
        "opens": pick(opens, "cutoff_index"),
        "closes": pick((add_months(day, horizon) for day in opens), "cutoff_index"),
    }
    lines = with_next_term(extend(held, window), "opens")
    # `due_on` is only a guess, from the line's start and term. An invoice line has its real date,
    # `period_end`. That is no leak, because it was known when the line was billed.
    due_on = "coalesce(period_end, due_on)"
    is_due = f"{HAS_LONG_TERM} AND {due_on} >= opens AND {due_on} < closes"
    percent = ceil(f"100D * {sum_where(is_due, 'monthly_cents')} / sum(monthly_cents)")
    measures = {
        "covering": "count(1)",
        "percent_due": where(f"{count_where(HAS_LONG_TERM)} > 0", percent),
    }
    return aggregate(lines, [ID, "cutoff_index"], measures)


def subscription_features(subscriptions: Subscriptions) -> list[Feature]:
    """Returns the features of subscriptions, as SQL over `subscription_totals`."""
    return [
        Feature(
            "mrr",
            "decimal",
            money("mrr_cents"),
            "price",
            "pays {} a month",
            meaning="MRR on the day before the cutoff. With prorated invoice lines it can differ"
            " from the reports by a few cents, since only the reports use later lines to correct"
            " the rounding.",
        ),
        Feature(
            "mrr_change_3m",
            "decimal",
            money("moved_cents"),
            "price change",
            "MRR changed by {} in the last 3 months",
            if_zero="MRR has not changed in 3 months",
            meaning="`mrr`, minus the MRR three months earlier.",
        ),
        Feature(
            "subscriptions",
            "integer",
            "coalesce(covering, 0)",
            "subscriptions",
            "holds {} subscription(s)",
            if_zero="the last subscription has ended",
            meaning="The number of paid rows that cover the day before the cutoff. 0 during grace.",
        ),
        *map(attribute_feature, subscriptions.attributes),
        Feature(
            "billing_months",
            "double",
            "term_months",
            "term",
            "billed every {} month(s)",
            meaning="The leading row's `months`.",
        ),
        _renewal_feature(
            DAYS_TO_RENEWAL,
            "datediff(renewal, cutoff)",
            meaning="Days from the cutoff to the first date, not before it, that is a whole"
            " number of terms after the leading row's start. Null if the term is not"
            " whole months. It ignores the roles `renews` and `end`, which may have been written"
            " after the cutoff.",
        ),
        _renewal_feature(
            MRR_DUE_PERCENT,
            "percent_due",
            meaning="The percentage of the customer's monthly amounts that comes due in the"
            " label window, rounded up. It counts the paid rows that cover the day"
            " before the cutoff. Null if all are billed monthly. Rows come due as in"
            " `days_to_renewal`, except that an invoice line comes due at its end.",
        ),
    ]


def _renewal_feature(name: str, sql: str, meaning: str) -> Feature:
    """Returns a feature whose sentence in a score is "renews in 5 days", whatever its own value.

    The days in that sentence are those until the renewal on record.
    """
    return Feature(
        name,
        "integer",
        sql,
        "term",
        "renews in {} day(s)",
        if_zero="renews today",
        is_renewal=True,
        meaning=meaning,
    )
