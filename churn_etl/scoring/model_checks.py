"""Describes a model's quality in plain words, and finds reasons not to trust its scores.

A warning is only shown. A finding stops the run, unless the user accepts it. There are two:

- `drift`: features that matter to a saved model have moved far since it was trained.
- `leak`: an attribute, which is a column of the user's such as a plan, gives away who left.

The AUC is the chance that a random leaver scores above a random stayer. A model has skill if its
AUC is clearly above 0.5, and by enough to act on.

A feature's importance is its share of all features' effect on the scores, so the shares sum to 1.
The test cutoffs are the past dates on which the model was tested. The recent rate is about the
share of customers who left in the latest period of the length that the model predicts. `drifted`
names the features that have moved. A `card` holds a saved model, and its `cutoff` is the day on
which the run that trained it scored its customers.
"""

from collections.abc import Iterator, Sequence

from churn_etl.features.account import current_attribute_features
from churn_etl.ledger.model import Ledger
from churn_etl.scoring.model_card import ModelCard
from churn_etl.scoring.records import Finding
from churn_etl.scoring.training import TrainedModel

# Warn if expected and observed leavers differ by more than this ratio, and by more than chance.
_MISCALIBRATED = 1.25
# A message names at most this many features.
_MOST_NAMES = 8
#: [checks] `drift` | The features that have drifted hold {_DRIFT_THAT_MATTERS:.0%} of a saved
#: model's importance
_DRIFT_THAT_MATTERS = 0.25
# Once the user has accepted a drift, another drifted feature makes a new finding if it holds this
# share of the importance.
_FEATURE_THAT_MATTERS = 0.05
#: [checks] `leak` | The most important feature is an attribute, and the AUC is {_PERFECT_AUC}. An
#: AUC of {_HIGH_AUC} is enough if the model expects under {_VANISHED_RISK:.0%} of the recent rate
#: of leaving
# So low an expectation suggests that only past leavers have the telltale value.
_PERFECT_AUC, _HIGH_AUC, _VANISHED_RISK = 0.98, 0.85, 0.5


def quality_sentence(trained: TrainedModel) -> str:
    """Returns one sentence for the report on how well the model did in its test."""
    quality = trained.quality
    if not quality.has_skill:
        # `auc_lower` is the low end of the AUC's 95% interval.
        margin = "barely" if quality.auc_lower > 0.5 else "no"
        return (
            f"On later months that it had not seen, the model told leavers from stayers {margin}"
            " better than chance, so there is no call list."
        )
    return (
        "On later months that the model had not seen, the riskiest tenth of customers held"
        f" {quality.top_decile_lift / 10:.0%} of those who left."
    )


def quality_warnings(trained: TrainedModel) -> Iterator[str]:
    """Yields warnings: no skill, a simpler model that does better, or a rate that was far off."""
    quality = trained.quality
    if not quality.has_skill:
        yield (
            f"The model shows no skill to act on: its AUC on the test cutoffs is {quality.auc:.2f}"
            f" ({quality.auc_lower:.2f} to {quality.auc_upper:.2f}), and chance gives 0.50."
            f" The riskiest tenth of customers held {quality.top_decile_lift / 10:.0%} of those who"
            f" left. So everyone gets the recent rate of leaving, {trained.recent_rate:.1%}, and"
            " there is no call list."
        )
        return
    if quality.baseline_auc > quality.auc:
        yield (
            f"The baseline, account age alone, does better than the model: its AUC is"
            f" {quality.baseline_auc:.3f}, against {quality.auc:.3f}."
        )
    expected, observed = quality.mean_probability, quality.observed_rate
    # Three standard errors of the number of leavers, as a ratio.
    by_chance = 1 + 3 / trained.parts["test"].leavers ** 0.5
    if max(expected / observed, observed / expected) > max(_MISCALIBRATED, by_chance):
        yield (
            f"On the test cutoffs the model expected {expected:.1%} to leave, and {observed:.1%}"
            " did. The rate of churn has been changing, so the probabilities may be off."
        )


def saved_model_warnings(
    card: ModelCard, drifted: Sequence[str], unused: Sequence[str]
) -> Iterator[str]:
    """Yields a warning about the `drifted` features, and one about the `unused`, if there are any.

    An unused feature is one that today's data has, and the saved model was trained without.
    """
    if drifted:
        yield _drift_sentence(card, drifted)
    if unused:
        names = _short_list(unused)
        yield f"The saved model does not use these features: {names}. A new one would."


def find_drift(card: ModelCard, drifted: Sequence[str]) -> Iterator[Finding]:
    """Yields a finding if the drifted features hold `_DRIFT_THAT_MATTERS` of the importance.

    A model without skill gives no finding, because its scores ignore the features.
    """
    importance = _importance(card.trained)
    weight = sum(importance[name] for name in drifted)
    if card.trained.quality.has_skill and weight >= _DRIFT_THAT_MATTERS:
        message = (
            f"{_drift_sentence(card, drifted)} They hold {weight:.0%} of its importance."
            " Run without --model to train a new one."
        )
        important = sorted(name for name in drifted if importance[name] >= _FEATURE_THAT_MATTERS)
        # If the user accepts it, later runs recognise the same finding by its subject and size.
        subject = (f"model of {card.cutoff}", *important)
        yield Finding("drift", message, subject=subject, size=weight)


def find_leak(trained: TrainedModel, ledger: Ledger, mean_today: float) -> Iterator[Finding]:
    """Yields a finding if the most important feature is an attribute that predicts too well.

    For example, a status that is set to "closed" when a customer leaves predicts the past
    perfectly, and says nothing about the future. No current customer has that status, so the model
    also expects hardly any of them to leave.

    `mean_today` is the mean probability of today's customers.
    """
    importance, auc = _importance(trained), trained.quality.auc
    strongest = max(importance, key=lambda name: importance[name])
    rate = trained.recent_rate or trained.quality.observed_rate
    has_vanished = auc >= _HIGH_AUC and mean_today < _VANISHED_RISK * rate
    remedies = {
        **{a.name: "take it out of `attributes` in churn.toml" for a in ledger.dated_attributes},
        **{f.name: "run without --current-attributes" for f in current_attribute_features(ledger)},
    }
    if (remedy := remedies.get(strongest)) and (auc >= _PERFECT_AUC or has_vanished):
        yield Finding(
            "leak",
            f"The attribute {strongest} predicts who left unusually well. The model rests on it,"
            f" with an AUC of {auc:.2f}, and expects {mean_today:.1%} of today's customers to"
            f" leave, although the recent rate is {rate:.1%}. If its value is set when a customer"
            f" leaves, it tells the model the answer: {remedy}.",
            (strongest,),
        )


def _drift_sentence(card: ModelCard, drifted: Sequence[str]) -> str:
    """Returns the sentence that names the drifted features."""
    return (
        f"These features have moved far since the model was trained, at {card.cutoff}:"
        f" {_short_list(drifted)}."
    )


def _importance(trained: TrainedModel) -> dict[str, float]:
    """Returns each feature's importance, by name."""
    return dict(zip((name for name, _ in trained.model.inputs), trained.importance, strict=True))


def _short_list(names: Sequence[str]) -> str:
    """Returns the first few names, followed by "and 3 more" if there are others."""
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
