"""Features of MRR and of the leading subscription."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.features.account import attribute_feature
from churn_etl.features.model import Feature
from churn_etl.ledger.coverage import leading_rows
from churn_etl.ledger.days import anniversary, at_each, month_start
from churn_etl.ledger.model import Subscriptions
from churn_etl.months import add_months
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, money, month_number, where


def subscription_totals(subscriptions: Subscriptions, cutoffs: Sequence[date]) -> list[DataFrame]:
    """By customer and `turn`. The first has a row wherever a subscription precedes the cutoff."""
    leading = leading_rows(subscriptions.rows, subscriptions.attributes, cutoffs)
    quarter_before = [add_months(cutoff, -3) for cutoff in cutoffs]
    earlier = at_each(subscriptions.changes, quarter_before).where("day < cutoff")
    return [
        _with_renewal(leading).drop("cutoff"),
        aggregate(earlier, [ID, "turn"], {"earlier_cents": "sum(mrr_after - mrr_before)"}),
    ]


def _with_renewal(rows: DataFrame) -> DataFrame:
    """Adds `renewal`, which is null for a term that is not a whole number of months."""
    has_passed = f"{anniversary('term_start', 'cutoff')} < dayofmonth(cutoff)"
    began = month_number("term_start")
    months = {
        "term": where("term_months = floor(term_months)", "CAST(term_months AS INT)"),
        "least_months": f"{month_number('cutoff')} - {began} + IF({has_passed}, 1, 0)",
    }
    due = {"due_month": f"{began} + (least_months + term - 1) DIV term * term"}
    rows = extend(extend(extend(rows, months), due), {"due": month_start("due_month")})
    return extend(rows, {"renewal": f"date_add(due, {anniversary('term_start', 'due')} - 1)"})


def subscription_features(subscriptions: Subscriptions) -> list[Feature]:
    return [
        Feature("mrr", "decimal", money("covered_cents"), "price", "pays {} a month"),
        Feature(
            "mrr_change_3m",
            "decimal",
            money("covered_cents - coalesce(earlier_cents, 0)"),
            "price change",
            "MRR changed by {} in the last 3 months",
            if_zero="MRR has not changed in 3 months",
        ),
        Feature(
            "subscriptions",
            "integer",
            "covering",
            "subscriptions",
            "holds {} subscription(s)",
            if_zero="the last subscription has ended",
        ),
        *map(attribute_feature, subscriptions.attributes),
        Feature("billing_months", "double", "term_months", "term", "billed every {} month(s)"),
        Feature(
            "days_to_renewal",
            "integer",
            "datediff(renewal, cutoff)",
            "term",
            "renews in {} day(s)",
            if_zero="renews today",
        ),
    ]
