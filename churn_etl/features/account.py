"""Features of an account's life, and its undated attributes."""

from pyspark.sql import DataFrame

from churn_etl.features.model import Feature
from churn_etl.ledger import life
from churn_etl.ledger.days import anniversary
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.sql import extend, month_number


def with_spell(rows: DataFrame) -> DataFrame:
    """Adds the terminations before the cutoff, `ends`, and the current `spell_start`."""
    rows = extend(rows, {"ends": life.before("terminations", "cutoff")})
    rows = extend(rows, {"last_end": "array_max(ends)"})
    return extend(rows, {"spell_start": life.spell_start("last_end")})


def account_features(ledger: Ledger) -> list[Feature]:
    features = [
        Feature(
            "account_age_months",
            "integer",
            f"{month_number('cutoff')} - {month_number('start')}",
            "account age",
            "a customer for {} month(s)",
            if_zero="joined this month",
        ),
        Feature(
            "prior_terminations",
            "integer",
            "size(ends)",
            "returns",
            "has left {} time(s) before",
            if_zero="has never left before",
        ),
    ]
    if not (birth := ledger.birth_column):
        return features
    is_ahead = f"dayofmonth(cutoff) < {anniversary(birth, 'cutoff')}"
    lived = f"{month_number('cutoff')} - {month_number(birth)} - IF({is_ahead}, 1, 0)"
    return [Feature("age_years", "integer", f"floor(({lived}) / 12)", "age", "aged {}"), *features]


def attribute_feature(attribute: Attribute, prefix: str = "") -> Feature:
    name = attribute.name.replace("{", "{{").replace("}", "}}")
    return Feature(
        prefix + attribute.name,
        attribute.type,
        attribute.shown,
        attribute.name,
        f"{name} is {{}}",
        if_null=f"{attribute.name} is unknown",
    )
