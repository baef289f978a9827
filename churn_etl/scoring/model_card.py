"""Writes and reads model_card.json, and checks that a saved model suits this run.

model.json holds only XGBoost's trees. The card holds everything else that is needed to score again,
and the model's results on its test. A cutoff is the date at which features are computed. The model
predicts who leaves within `horizon` months, starting `lead` months after the cutoff.

`docs/reference/outputs.md` lists the card's keys. These are the least obvious:

- `margin_slope` and `margin_intercept` calibrate the margin, which is the trees' raw score. The
  log-odds of leaving are `margin_slope * margin + margin_intercept`.
- `cutoffs`, `rows` and `leavers` describe the three *parts* into which history was split by time:
  training, validation and test.
- `recent_rate` is the share of customers whom the model is set to expect to leave.
- A feature's `labels` are the text values that the model knows, such as the plans "Basic" and
  "Pro". They are null for a number. Its `importance` is its share of all features' effect on the
  scores. Its `profile` is how its values were distributed among the customers.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import fields
from datetime import date
from typing import Any, NamedTuple

import xgboost as xgb

from churn_etl.errors import ChurnError
from churn_etl.features.account import current_attribute_features
from churn_etl.features.model import Feature
from churn_etl.ledger.model import Ledger
from churn_etl.months import day_after
from churn_etl.scoring.drift import Profile
from churn_etl.scoring.model import Model, ModelInput, load_trees
from churn_etl.scoring.records import CalibrationBin, Gain, Quality, SavedModel, ScoringOptions
from churn_etl.scoring.split import FEWEST_LEAVERS
from churn_etl.scoring.training import SplitSummary, TrainedModel
from churn_etl.version import VERSION

_FORMAT_VERSION = 1
_TRAIN_AGAIN = "Run without --model to train a new one."
# The fields of `Quality` that are lists, and the type of their items.
_TABLES = {"calibration": CalibrationBin, "gains": Gain}


class ModelCard(NamedTuple):
    """A trained model, with the circumstances of its training."""

    trained: TrainedModel
    # The content of model.json.
    model_json: bytes
    # The scoring cutoff of the run that trained the model.
    cutoff: date
    # How each feature was distributed on that day. Later runs measure drift against these.
    profiles: Sequence[Profile]
    horizon: int
    lead: int
    currency: str | None = None
    trained_by: str = f"churn-etl {VERSION}, XGBoost {xgb.__version__}"


def to_document(card: ModelCard) -> dict[str, Any]:
    """Returns the content of model_card.json."""
    model, quality, parts, importance, recent_rate = card.trained
    figures = vars(quality).copy()
    tables = {name: [row._asdict() for row in figures.pop(name)] for name in _TABLES}
    return {
        "format_version": _FORMAT_VERSION,
        **figures,
        "recent_rate": recent_rate,
        "currency": card.currency,
        "label_horizon": card.horizon,
        "label_lead": card.lead,
        "scoring_cutoff": str(card.cutoff),
        "cutoffs": {name: list(map(str, part.cutoffs)) for name, part in parts.items()},
        "rows": {name: part.rows for name, part in parts.items()},
        "leavers": {name: part.leavers for name, part in parts.items()},
        "features": [
            {"name": name, "importance": share, "labels": labels, "profile": profile}
            for (name, labels), share, profile in zip(
                model.inputs, importance, card.profiles, strict=True
            )
        ],
        **tables,
        "margin_slope": model.slope,
        "margin_intercept": model.intercept,
        "model_sha256": hashlib.sha256(card.model_json).hexdigest(),
        "trained_by": card.trained_by,
    }


def read_card(saved: SavedModel) -> ModelCard:
    """Returns the card of a saved model. Raises a `ChurnError` if either file is damaged."""
    try:
        return _from_document(_upgrade(json.loads(saved.card_json)), saved)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ChurnError(
            f"The model at {saved.place} cannot be used: {cause.splitlines()[0]}.\n"
            f"Give model.json and model_card.json as one run wrote them. {_TRAIN_AGAIN}"
        ) from error


def _upgrade(document: dict[str, Any]) -> dict[str, Any]:
    """Returns a card of any release in today's format. Raises `ValueError` for an unknown format.

    The first cards recorded neither the recent rate of leaving nor the currency.
    """
    if document["format_version"] != _FORMAT_VERSION:
        raise ValueError(f"its card has format {document['format_version']}, not {_FORMAT_VERSION}")
    return {"recent_rate": None, "currency": None} | document


def _from_document(document: dict[str, Any], saved: SavedModel) -> ModelCard:
    """Returns the card that `to_document` wrote as `document`, with the trees in `saved`.

    Raises `ValueError` if the card's hash shows that it was written for other trees.
    """
    if document["model_sha256"] != hashlib.sha256(saved.model_json).hexdigest():
        raise ValueError("model.json is not the one that model_card.json describes")
    features = document["features"]
    inputs = [
        ModelInput(item["name"], None if item["labels"] is None else tuple(item["labels"]))
        for item in features
    ]
    calibration = float(document["margin_slope"]), float(document["margin_intercept"])
    figures = {field.name: document[field.name] for field in fields(Quality)}
    figures |= {name: [row(**item) for item in document[name]] for name, row in _TABLES.items()}
    # Only the keys of `FEWEST_LEAVERS` matter here. They are the names of the three parts.
    parts = {
        name: SplitSummary(
            list(map(date.fromisoformat, document["cutoffs"][name])),
            document["rows"][name],
            document["leavers"][name],
        )
        for name in FEWEST_LEAVERS
    }
    model = Model(load_trees(saved.model_json), inputs, *calibration)
    importance = [item["importance"] for item in features]
    return ModelCard(
        TrainedModel(model, Quality(**figures), parts, importance, document["recent_rate"]),
        saved.model_json,
        date.fromisoformat(document["scoring_cutoff"]),
        [item["profile"] for item in features],
        document["label_horizon"],
        document["label_lead"],
        document["currency"],
        document["trained_by"],
    )


def require_compatible(
    card: ModelCard, features: Sequence[Feature], options: ScoringOptions, ledger: Ledger
) -> None:
    """Raises a `ChurnError` that lists every reason why the saved model cannot score this run.

    `features` are those that today's data provides. `options.model` must be set. The as-of date is
    the last day that today's data covers.
    """
    assert options.model
    is_text = {feature.name: feature.type == "string" for feature in features}
    inputs = card.trained.model.inputs
    missing = [name for name, _ in inputs if name not in is_text]
    changed = [
        f"{name} (now {'text' if is_text[name] else 'a number'})"
        for name, labels in inputs
        if name in is_text and is_text[name] != (labels is not None)
    ]
    faults = []
    if missing:
        faults.append(f"The data lacks these features: {', '.join(missing)}.")
    if any(feature.name in missing for feature in current_attribute_features(ledger)):
        faults.append("It was trained with --current-attributes.")
    if changed:
        faults.append(f"These features have changed type: {', '.join(changed)}.")
    if (card.horizon, card.lead) != (options.horizon, options.lead):
        faults.append(
            f"It was trained with --label-horizon {card.horizon} --label-lead {card.lead},"
            f" not {options.horizon} and {options.lead}."
        )
    if card.currency and ledger.currency and card.currency != ledger.currency:
        faults.append(f"It was trained on amounts in {card.currency}, not {ledger.currency}.")
    if card.cutoff > day_after(ledger.as_of):
        faults.append(
            f"It was trained at {card.cutoff}, on data later than the as-of date, {ledger.as_of}."
        )
    if faults:
        heading = f"The model at {options.model.place} does not fit this run."
        raise ChurnError("\n".join([heading, *faults, _TRAIN_AGAIN]))
