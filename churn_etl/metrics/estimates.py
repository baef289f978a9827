"""Two standard estimates, both with 95% confidence: Wilson intervals and Kaplan-Meier curves."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

from churn_etl.metrics.records import SurvivalStep

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Returns the lower and upper bound of the true share, given the successes among the trials."""
    centre = successes + _Z**2 / 2
    half_width = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    lower = (centre - half_width) / (trials + _Z**2) if successes else 0.0
    upper = (centre + half_width) / (trials + _Z**2) if successes < trials else 1.0
    return lower, upper


def kaplan_meier(
    attribute: str | None, value: str | None, spells: Mapping[int, tuple[int, int]]
) -> Iterator[SurvivalStep]:
    """Yields a segment's survival curve: the share still customers after each number of days.

    `spells` maps a length in days to two counts: the customers who left after that long, and those
    who have stayed that long so far (the censored). `attribute` and `value` only name the curve,
    such as plan and Pro. The 95% interval is from Greenwood's variance.
    """
    at_risk = sum(map(sum, spells.values()))
    survival, greenwood = 1.0, 0.0
    for days, (events, censored) in sorted(spells.items()):
        survival *= (at_risk - events) / at_risk
        if events < at_risk:
            greenwood += events / (at_risk * (at_risk - events))
        lower = upper = survival
        if 0 < survival < 1:
            # On the log-log scale, which keeps the band between 0 and 1.
            exponent = math.exp(_Z * math.sqrt(greenwood) / -math.log(survival))
            lower, upper = survival**exponent, survival ** (1 / exponent)
        yield SurvivalStep(
            attribute, value, days, at_risk, events, censored, survival, lower, upper
        )
        at_risk -= events + censored
