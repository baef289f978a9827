"""Explains why a customer's risk is high, as in "Last login 73 days ago; renews in 5 days".

A contribution is what one feature adds to one customer's log-odds of leaving. An array of them has
a row for each customer and a column for each feature. A reason is a feature that raises the risk,
given by its index in `features`.

`rows` is an Arrow table of the same customers. It has each feature's value, in the column that
`feature_column` names, and the columns `PAYS_AHEAD`, `NEXT_BILL_IN` and `RENEWS_IN`.

This code runs on Spark's executors, where churn_etl may not be installed. It must use only the
modules that `executors.py` sends there.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn_etl.features.model import Feature
from churn_etl.scoring.model import Floats, feature_column

REASONS = ("reason_1", "reason_2", "reason_3")
NO_REASON = -1
# Columns that the reasons read and the model does not: whether the customer's bill covers several
# months, the days until such a bill runs out, and the days until their renewal.
PAYS_AHEAD, NEXT_BILL_IN, RENEWS_IN = "pays_ahead", "next_bill_in", "renews_in"
# For someone who pays yearly, "last charged 241 days ago" is reworded as when the next bill is due.
_LAST_CHARGE = "days_since_last_charge"

#: [scores] A reason | It raises the odds of leaving by about {_LEAST_RISE:.0%}, and by
#: {_LEAST_SHARE_OF_FIRST:.0%} as much as the customer's first reason does
# Both limits apply to what the reason adds to the log-odds.
_LEAST_RISE = 0.05
_LEAST_SHARE_OF_FIRST = 0.1
# A sentence shows at most this many characters of a text value.
_LONGEST_LABEL = 80


def drop_misleading_contributions(
    contributions: Floats, rows: pa.Table, features: Sequence[Feature]
) -> Floats:
    """Returns the contributions, with 0 for those that would make a misleading reason.

    "No charge in the last 3 months" would suggest arrears for a customer who pays yearly. And a
    renewal is no reason for a customer who has no renewal date, nor is a value that is unknown.
    """
    kept = contributions.copy()
    for index, feature in enumerate(features):
        if feature.assumes_monthly_bills:
            misleads = rows[PAYS_AHEAD].to_numpy()
            if feature.name == _LAST_CHARGE:
                misleads = misleads & rows[NEXT_BILL_IN].is_null().to_numpy()
            kept[misleads, index] = 0
        # `if_null` is the feature's wording for a missing value, such as "never charged".
        if not feature.if_null:
            kept[_values(rows, feature).is_null().to_numpy(), index] = 0
    return kept


def _values(rows: pa.Table, feature: Feature) -> pa.ChunkedArray:
    """Returns the value to show in the feature's sentence, for each row.

    A feature about renewals only guesses their dates, so it shows the days to the one on record.
    """
    return rows[RENEWS_IN if feature.is_renewal else feature_column(feature.name)]


def top_reasons(contributions: Floats, features: Sequence[Feature]) -> NDArray[np.int64]:
    """Returns three reasons for each row, strongest first, padded with `NO_REASON`.

    Related features, such as tickets this week and tickets this month, share a `group` and give one
    reason. The group is ranked by their sum, and named by its strongest feature.
    """
    groups: dict[str, list[int]] = {}
    for index, feature in enumerate(features):
        groups.setdefault(feature.group, []).append(index)
    shape = len(contributions), max(len(groups), len(REASONS))
    # By row and group: what the group adds to the log-odds, and the index of its strongest feature.
    rises, strongest_members = np.zeros(shape), np.zeros(shape, np.int64)
    for index, members in enumerate(groups.values()):
        of_group = contributions[:, members]
        rises[:, index], strongest_members[:, index] = (
            of_group.sum(axis=1),
            np.take(members, of_group.argmax(axis=1)),
        )
    order = np.argsort(-rises, axis=1, kind="stable")[:, : len(REASONS)]
    least = np.maximum(_LEAST_RISE, _LEAST_SHARE_OF_FIRST * rises.max(axis=1, keepdims=True))
    return np.take_along_axis(np.where(rises > least, strongest_members, NO_REASON), order, axis=1)


def explanations(
    rows: pa.Table, reasons: NDArray[np.int64], features: Sequence[Feature]
) -> list[str | None]:
    """Returns each row's reasons as one sentence with the customer's values, or None if none.

    `reasons` is the result of `top_reasons`.
    """
    phrases = np.full(reasons.shape, None, object)
    for index, feature in enumerate(features):
        row, place = np.nonzero(reasons == index)
        values = _values(rows, feature).take(row).to_pylist()
        phrase_by_value = {value: phrase(feature, value) for value in set(values)}
        phrases[row, place] = [phrase_by_value[value] for value in values]
        if feature.name == _LAST_CHARGE:
            for at, days in enumerate(rows[NEXT_BILL_IN].take(row).to_pylist()):
                if days is not None:
                    phrases[row[at], place[at]] = _next_bill(days)
    joined = ("; ".join(filter(None, parts)) for parts in phrases.tolist())
    return [text[:1].upper() + text[1:] or None for text in joined]


def _next_bill(days: int) -> str:
    """Returns when the next payment is due, in words. `days` is negative if it is late."""
    if abs(days) < 2:
        return "the next payment is due about now"
    if days < 0:
        return f"the next payment is about {-days} days late"
    return f"the next payment is due in about {days} days"


def phrase(feature: Feature, value: float | str | None) -> str:
    """Returns the feature's wording for a value: "{} ticket(s)" and 3 give "3 tickets"."""
    if value is None:
        return feature.if_null or ""
    if value == 0 and feature.if_zero:
        return feature.if_zero
    wording = feature.phrase
    if not isinstance(value, str):
        wording = wording.replace("(s)", "" if value == 1 else "s")
    return wording.format(_format_value(feature, value))


def _format_value(feature: Feature, value: float | str) -> str:
    """Returns a value as people write it: short text, yes or no, a percentage or a number."""
    if isinstance(value, str):
        words = " ".join(value.split())
        return words if len(words) <= _LONGEST_LABEL else f"{words[:_LONGEST_LABEL]}..."
    if feature.type == "boolean":
        return "yes" if value else "no"
    if feature.is_share:
        return f"{value:+,.0%}" if abs(value) >= 0.01 else f"{value:+.1%}"
    # An attribute is a column of the user's, and may be a year or a code: 1999, and not 1,999.
    if feature.is_attribute and value % 1 == 0:
        return f"{value:.0f}"
    if feature.type == "decimal":
        return f"{value:,.2f}"
    return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 0.1 else f"{value:.2g}"
