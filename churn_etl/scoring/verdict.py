"""What people should be told of a model, in plain words."""

from collections.abc import Iterator, Sequence
from datetime import date

from churn_etl.scoring.card import Card
from churn_etl.scoring.learning import Learned

# The ratio of expected to observed leavers, either way, beyond which chance is checked for.
_MISCALIBRATED = 1.25
_MOST_NAMES = 8


def sentence(learned: Learned) -> str:
    quality = learned.quality
    if not quality.has_skill:
        return (
            "On later months that it had not seen, the model told leavers from stayers no better"
            " than chance."
        )
    return (
        "On later months that the model had not seen, the riskiest tenth of customers held"
        f" {quality.top_decile_lift / 10:.0%} of those who left."
    )


def quality_warnings(learned: Learned) -> Iterator[str]:
    quality = learned.quality
    if not quality.has_skill:
        yield (
            f"The model shows no skill: its AUC on the test cutoffs is {quality.auc:.2f}"
            f" ({quality.auc_lower:.2f} to {quality.auc_upper:.2f}), and chance gives 0.50."
            " Do not act on its probabilities. No reasons are given, since they would be noise."
        )
    if quality.baseline_auc > quality.auc:
        yield (
            f"The baseline, account age alone, does better than the model: its AUC is"
            f" {quality.baseline_auc:.3f}, against {quality.auc:.3f}."
        )
    expected, observed = quality.mean_probability, quality.observed_rate
    by_chance = 1 + 3 / learned.parts["test"].leavers ** 0.5
    if max(expected / observed, observed / expected) > max(_MISCALIBRATED, by_chance):
        yield (
            f"On the test cutoffs the model expected {expected:.1%} to leave, and {observed:.1%}"
            " did. The rate of churn has been changing, so the probabilities may be off."
        )


def saved_model_warnings(
    card: Card, cutoff: date, moved: Sequence[str], unused: Sequence[str]
) -> Iterator[str]:
    if moved:
        yield (
            f"These features have moved far since the model was trained, at {card.cutoff}:"
            f" {_some(moved)}. Check the data for drift, or train a new model."
        )
    if unused:
        yield f"The saved model does not use these features: {_some(unused)}. A new one would."
    if card.cutoff > cutoff:
        yield (
            f"The saved model has seen who left up to {card.cutoff}, which is after the scoring"
            f" cutoff, {cutoff}. These scores are no fair test of it."
        )


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
