"""Features of a customer's age, their earlier departures and their attributes.

A feature sees only what happened before `cutoff`, a date column. `start` is the customer's first
active day, and `terminations` are the days on which they left.

An attribute is a column of the user's that describes a customer or a subscription, such as a plan.
A `Feature` takes its name, type and SQL, then the group of related features that count as one
reason for a score, and then the sentence that explains it. Its SQL reads the rows of `with_spell`.
"""

from pyspark.sql import DataFrame

from churn_etl.features.model import Feature
from churn_etl.ledger import life
from churn_etl.ledger.days import anniversary
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.sql import extend, floor, month_number


def with_spell(rows: DataFrame) -> DataFrame:
    """Adds the columns that describe a customer's current spell, or unbroken time as a customer.

    `ends` lists the days before the cutoff on which they left, and `last_end` is the latest of
    those. `spell_start` is the day on which they last became active.
    """
    rows = extend(rows, {"ends": life.before("terminations", "cutoff")})
    rows = extend(rows, {"last_end": "array_max(ends)"})
    return extend(rows, {"spell_start": life.spell_start("last_end")})


def account_features(ledger: Ledger) -> list[Feature]:
    """Returns the features that every business has, and the customer's age if births are known."""
    features = [
        Feature(
            "account_age_months",
            "integer",
            f"{month_number('cutoff')} - {month_number('start')}",
            "account age",
            "a customer for {} month(s)",
            if_zero="joined this month",
            meaning="Calendar months from the month of the customer's start to that of the cutoff.",
        ),
        Feature(
            "prior_terminations",
            "integer",
            "size(ends)",
            "returns",
            "has left {} time(s) before",
            if_zero="has never left before",
            meaning="The number of days before the cutoff on which the customer left.",
        ),
    ]
    if not (birth := ledger.birth_column):
        return features
    is_before_birthday = f"dayofmonth(cutoff) < {anniversary(birth, 'cutoff')}"
    months_lived = (
        f"{month_number('cutoff')} - {month_number(birth)} - IF({is_before_birthday}, 1, 0)"
    )
    return [
        Feature(
            "age_years",
            "integer",
            floor(f"({months_lived}) / 12"),
            "age",
            "aged {}",
            meaning="Completed years of age on the cutoff. Only the lab's five tables have it.",
        ),
        *features,
    ]


def attribute_feature(attribute: Attribute, prefix: str = "") -> Feature:
    """Returns the feature that shows an attribute's value, with `prefix` before its name."""
    # The sentence is a format string, so braces in the name are escaped.
    name = attribute.name.replace("{", "{{").replace("}", "}}")
    return Feature(
        prefix + attribute.name,
        attribute.type,
        attribute.value_sql,
        attribute.name,
        f"{name} is {{}}",
        is_attribute=True,
    )


def current_attribute_features(ledger: Ledger) -> list[Feature]:
    """Returns what --current-attributes adds: the attributes that hold only today's value."""
    return [attribute_feature(attribute, "current_") for attribute in ledger.attributes]
