"""Measures how well a model's probabilities fit what happened in the test rows.

A row is a customer at a past date, who then left or stayed. One customer's rows are not
independent, so confidence intervals treat them as a cluster. The AUC is the chance that a random
leaver scores above a random stayer: 0.5 is no skill, and 1 is perfect.

The top-decile lift is how many times as often the riskiest tenth of the rows left as all rows did.
The test rows are a sample, so every figure uses their `weights`. `probabilities` and `scores` have
one value for each test row.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit, stdtrit

from churn_etl.metrics.estimates import wilson_interval
from churn_etl.scoring.boosting import Examples
from churn_etl.scoring.model import Floats
from churn_etl.scoring.records import CalibrationBin, Gain, Quality

# The number of bins in the calibration table, and of steps in the gains curve.
_BINS, _GAIN_STEPS = 10, 50
#: [scores] Skill | The AUC's 95% interval lies above 0.5. Also, the AUC is {_USEFUL_AUC} or the
#: top-decile lift is {_USEFUL_LIFT}
_USEFUL_AUC, _USEFUL_LIFT = 0.65, 1.5


def measure(test: Examples, probabilities: Floats, baseline: Floats) -> Quality:
    """Returns the quality of `probabilities`. `baseline` has a simpler model's, for comparison."""
    auc, lower, upper = auc_with_interval(test, probabilities)
    gains = _gains(test, probabilities)
    tenth = gains[_GAIN_STEPS // 10]
    lift = tenth.leavers_share / tenth.rows_share
    return Quality(
        auc=auc,
        auc_lower=lower,
        auc_upper=upper,
        baseline_auc=auc_with_interval(test, baseline)[0],
        top_decile_lift=lift,
        brier=float(np.average((probabilities - test.churned) ** 2, weights=test.weights)),
        has_skill=has_skill(auc, lower, lift),
        mean_probability=float(np.average(probabilities, weights=test.weights)),
        observed_rate=test.rate,
        gains=gains,
        calibration=list(_calibration(test, probabilities)),
    )


def has_skill(auc: float, auc_lower: float, top_decile_lift: float) -> bool:
    """Returns whether a model is surely better than chance, and by enough to act on.

    With many customers, an AUC of 0.55 is surely above chance. But its riskiest tenth leave hardly
    more often than everyone, and calling them would be calling at random.
    """
    return auc_lower > 0.5 and (auc >= _USEFUL_AUC or top_decile_lift >= _USEFUL_LIFT)


def auc_with_interval(test: Examples, scores: Floats) -> tuple[float, float, float]:
    """Returns the AUC, and the lower and upper ends of its 95% interval.

    The variance is DeLong's, clustered by customer as Obuchowski describes. A row's influence is
    how far it pulls the AUC. The interval is built on the logit scale, so it stays within 0 to 1.
    """
    position, leavers, stayers = _weights_by_score(test, scores)
    stayers_below = (np.cumsum(stayers) - stayers / 2) / stayers.sum()
    leavers_above = 1 - (np.cumsum(leavers) - leavers / 2) / leavers.sum()
    # Rounded, so that floating-point error cannot lift an all-tied model above 0.5.
    auc = round(float((leavers * stayers_below).sum() / leavers.sum()), 12)
    # A perfect order has no variance, so treat each leaver as one trial of a proportion instead.
    if auc in (0, 1):
        return auc, *wilson_interval(round(auc * test.leavers), test.leavers)
    influences = test.weights * np.where(
        test.churned,
        (stayers_below[position] - auc) / leavers.sum(),
        (leavers_above[position] - auc) / stayers.sum(),
    )
    error = math.sqrt(_clustered_variance(test, influences))
    half_width = stdtrit(min(test.leavers, test.stayers) - 1, 0.975) * error / (auc * (1 - auc))
    return auc, float(expit(logit(auc) - half_width)), float(expit(logit(auc) + half_width))


def _weights_by_score(test: Examples, scores: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Returns three arrays about the distinct scores, in ascending order of score.

    They are each row's position among those scores, the leavers' total weight at each score, and
    the stayers'.
    """
    _, position = np.unique(scores, return_inverse=True)
    leavers, stayers = (
        np.bincount(position, test.weights * is_included).astype(np.float64)
        for is_included in (test.churned, ~test.churned)
    )
    return position, leavers, stayers


def _clustered_variance(examples: Examples, influences: Floats) -> float:
    """Returns an estimate's variance from each row's influence on it, summed by customer first."""
    return float((np.bincount(examples.customers, influences) ** 2).sum())


def _gains(test: Examples, probabilities: Floats) -> list[Gain]:
    """Returns the cumulative gains curve: the share of leavers among the riskiest 0%, 2%, ... 100%.

    The curve is interpolated across rows with equal probabilities.
    """
    _, leavers, stayers = _weights_by_score(test, -probabilities)
    rows, caught = (np.cumsum(np.append(0, weights)) for weights in (leavers + stayers, leavers))
    shares = [step / _GAIN_STEPS for step in range(_GAIN_STEPS + 1)]
    return list(map(Gain, shares, np.interp(shares, rows / rows[-1], caught / caught[-1]).tolist()))


def _calibration(test: Examples, probabilities: Floats) -> Iterator[CalibrationBin]:
    """Yields the predicted and the observed rate of leaving for each tenth of the rows, by risk.

    Rows with equal probabilities stay in one bin, so there may be fewer than ten.
    """
    position, leavers, stayers = _weights_by_score(test, probabilities)
    weights = leavers + stayers
    bins = ((np.cumsum(weights) - weights / 2) / weights.sum() * _BINS).astype(int)[position]
    for number in np.unique(bins):
        inside = bins == number
        part = Examples(*(column[inside] for column in test))
        rate = part.rate
        variance = _clustered_variance(part, part.weights * (part.churned - rate))
        # The effective sample size: how many independent rows would give this variance.
        trials = len(np.unique(part.customers))
        if variance > 1e-9:
            trials = math.ceil(rate * (1 - rate) * part.weights.sum() ** 2 / variance)
        lower, upper = wilson_interval(round(rate * trials), trials)
        predicted = float(np.average(probabilities[inside], weights=part.weights))
        yield CalibrationBin(int(inside.sum()), predicted, rate, min(lower, rate), max(upper, rate))
