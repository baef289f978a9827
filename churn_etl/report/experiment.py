"""Sentences about the call list as an experiment, for the page, the workbook and the terminal.

The *call list* is the customers whom the churn scores single out to be contacted. With --holdout, a
random part of the list is *held out*: it is not called, and serves as a control group. A later
*review* compares how many of each group left. The *effect* is the control group's share of leavers
less the called group's. A customer who had *given notice* had already said that they would leave.
"""

from decimal import Decimal

from churn_etl.metrics.description import FEWEST_CUSTOMERS
from churn_etl.report import formats
from churn_etl.scoring.records import Outcome, Review, ScoreSummary


def detectable_effect_lines(scores: ScoreSummary) -> list[str]:
    """Returns a sentence on the least effect that a review could detect, if anyone is held out."""
    if not scores.held_out:
        return []
    opening = f"With {scores.called:,} to call and {scores.held_out:,} held out, a review"
    if scores.detectable_effect is None:
        return [
            f"{opening} is unlikely to detect an effect, even if the calls kept everyone."
            " Raise --list-size, or bring --holdout nearer to 0.5."
        ]
    return [
        f"{opening} could detect a fall of {scores.detectable_effect * 100:.1f} percentage points"
        " in the share who leave, with a chance of 80%."
    ]


def review_lines(review: Review) -> list[str]:
    """Returns sentences on how accurate the scores were, and on whether the calls worked."""
    auc = "" if review.auc is None else f" AUC was {review.auc:.2f}."
    accuracy = (
        f"Of {formats.counted(review.scored, 'customer')} scored on {formats.day(review.cutoff)}"
        f" who had given no notice, about {formats.rounded(review.expected_leavers)} were expected"
        f" to leave by {formats.day_before(review.window_end)}, and {review.leavers:,} did.{auc}"
    )
    if not review.had_list:
        return [accuracy, "No call list was issued, so there are no calls to review."]
    if review.effect_lower is None or review.effect_upper is None:
        return [accuracy, "Measuring the calls' effect takes a called group and a control group."]
    lower, upper = 100 * review.effect_lower, 100 * review.effect_upper
    comparison = (
        f"Of the called, {_leavers(review.call)} left, and of the control group"
        f" {_leavers(review.holdout)}"
    )
    if lower > 0:
        verdict = f"The calls kept customers. {comparison}."
        change = f"lowered the share who left by {lower:.1f} to {upper:.1f} percentage points"
    elif upper < 0:
        verdict = f"The calls did harm. {comparison}."
        change = f"raised the share who left by {-upper:.1f} to {-lower:.1f} percentage points"
    else:
        verdict = f"No clear effect. {comparison}, but with groups this size that could be chance."
        change = (
            f"lowered the share who left by at most {upper:.1f} percentage points, or raised it by"
            f" at most {abs(lower):.1f}"
        )
    return [accuracy, verdict, f"With 95% confidence, the calls {change}. {_money_saved(review)}"]


def _leavers(group: Outcome) -> str:
    """Returns "20.0% (40 of 200)", or only "4 of 18" for a group too small for a ratio."""
    counts = f"{group.leavers:,} of {group.customers:,}"
    if group.customers < FEWEST_CUSTOMERS:
        return counts
    return f"{group.leavers / group.customers:.1%} ({counts})"


def _money_saved(review: Review) -> str:
    """Returns a sentence on the MRR that the calls saved or cost. No amount in it is negative.

    The review must have an estimate of the MRR saved, with its interval.
    """
    saved, least, most = (
        Decimal(str(amount))
        for amount in (review.mrr_saved, review.mrr_saved_lower, review.mrr_saved_upper)
    )
    best, low, high = (formats.priced(abs(x), review.currency) for x in (saved, least, most))
    if least > 0:
        return f"They saved about {best} of MRR ({low} to {high})."
    if most < 0:
        return f"They cost about {best} of MRR ({high} to {low})."
    return f"They may have saved up to {high} of MRR, or cost up to {low}."
