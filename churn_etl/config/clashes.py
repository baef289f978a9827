"""Finds names in churn.toml that would give an output two columns with the same name.

For example, `attributes = ["mrr"]` clashes with the customer table's own column mrr. Attributes,
events and measures all become columns, of the customer table or of the feature rows.

An *attribute* is a column of the user's that describes a customer, such as the plan. An *event* is
an [events.NAME] section, such as logins, and a *measure* is one of its numeric columns. A *feature
row* describes a customer on a given day, for machine learning.
"""

from collections.abc import Iterable, Iterator

from churn_etl.config.model import Business
from churn_etl.schema import ID, WINDOWS

# The name of an output's column, and the key of churn.toml that asks for it.
_RequestedColumn = tuple[str, str]

_CUSTOMER_COLUMNS = (ID, "start", "Churn", "mrr", "count")
_LIFE_FEATURES = (ID, "cutoff", "account_age_months", "prior_terminations")
_LABELS = ("churned", "event_observed", "duration_days")
_MRR_FEATURES = (
    "mrr",
    "mrr_change_3m",
    "subscriptions",
    "billing_months",
    "days_to_renewal",
    "mrr_due_percent",
)
_BILL_FEATURES = (
    "charge_count",
    "spend",
    "days_since_last_charge",
    "last_bill",
    "last_bill_change",
    "months_since_bill_change",
    "spend_trend_3m",
    *(f"{name}_{months}m" for name in ("charge_count", "spend") for months in WINDOWS),
    *(f"{name}_charge_{months}m" for name in ("avg", "min", "max", "stddev") for months in WINDOWS),
    *(f"missed_months_{months}m" for months in WINDOWS),
)


def first_clash(business: Business) -> tuple[str, str] | None:
    """Returns the first key whose column clashes, and the problem in words, or else None.

    An example is ("customers.attributes", "would make a column named mrr, which the outputs already
    have").
    """
    attributes = [
        (name, f"{source.place.key}.attributes")
        for source in (business.subscriptions, business.customers)
        if source
        for name in source.attributes
    ]
    roles = business.customers.roles if business.customers else ()
    shown = [(role, f"customers.{role}") for role in ("name", "owner") if role in roles]
    return _clash(_CUSTOMER_COLUMNS, [*shown, *attributes]) or _clash(
        built_in_features(business), _declared_features(business)
    )


def built_in_features(business: Business) -> list[str]:
    """Returns the columns of this business's feature rows, apart from events and attributes."""
    mrr = _MRR_FEATURES if business.subscriptions else ()
    return [*_LIFE_FEATURES, *_LABELS, *mrr, *(_BILL_FEATURES if business.charges else ())]


def _declared_features(business: Business) -> Iterator[_RequestedColumn]:
    """Yields the feature columns that the business's events and attributes add."""
    for name, log in business.events.items():
        yield f"{name}_days_since_last", log.place.key
        for days in log.windows:
            yield f"{name}_count_{days}d", log.place.key
            for measure in log.measures:
                for total in ("sum", "avg"):
                    yield f"{name}_{measure}_{total}_{days}d", f"{log.place.key}.measures"
    for source, prefix in ((business.customers, "current_"), (business.subscriptions, "")):
        if source:
            for name in source.attributes:
                yield prefix + name, f"{source.place.key}.attributes"


def _clash(
    built_in: Iterable[str], requested: Iterable[_RequestedColumn]
) -> tuple[str, str] | None:
    """Returns the key and the problem of the first requested column whose name is taken."""
    # Spark does not tell names apart by case.
    owners = {column.casefold(): "the outputs already have" for column in built_in}
    for column, key in requested:
        if owner := owners.get(column.casefold()):
            return key, f"would make a column named {column}, which {owner}"
        owners[column.casefold()] = f"{key} makes too"
    return None
