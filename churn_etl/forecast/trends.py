"""Separates a monthly series into one-off events, a trend and seasons.

Take the MRR that joined in each month. An acquisition is a one-off: one month far above its
neighbours. A January that is high every year is a season. What remains drifts, and may have a
slope. Only the drift, the slope and the seasons are carried forward.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from churn_etl.forecast.history import Array

#: [forecast] Trends and seasons | A trend is fitted to the last {TREND_MONTHS} months, and its
#: slope shrinks by {1 - _DAMPING:.0%} a month. A season needs {_SEASONAL_MONTHS} months of history
TREND_MONTHS, _SEASONAL_MONTHS = 48, 24
#: [forecast] An acquisition or a large deal | New customers or their mean price double,
#: {_ONE_OFF_DEVIATIONS} standard deviations above the months around. A jump that lasts
#: {_NEIGHBOURS // 2 + 1} months is a new level
# A month is compared with the median of this many months around it.
_NEIGHBOURS = 7
# A one-off is at least this many robust standard deviations from that median.
_ONE_OFF_DEVIATIONS = 3.5
# Each month, a trend keeps this much of its slope.
_DAMPING = 0.99
# The standard deviations that are tried for each part of a series of logs: a month's noise, the
# level's monthly step, the slope, and the seasons.
_NOISES, _STEPS = (0.02, 0.1, 0.2, 0.4), (0.005, 0.015, 0.04, 0.12)
_SLOPES = (0.005, 0.015, 0.04)
# The pairs of standard deviations that are tried for the seasons: of a smooth yearly wave, and of
# peaks in single months. The first pair is no seasons at all.
_SEASONS = ((0.0, 0.0), (0.1, 0.05), (0.3, 0.12), (0.2, 0.45))


def shrink_towards_zero(change: float, variance: float) -> float:
    """Returns the part of an estimated `change` that chance does not explain.

    A change within one standard deviation becomes 0, and a much larger one is kept almost whole.
    This is the positive-part James-Stein estimator.
    """
    return change * max(1 - variance / change**2, 0) if change else 0.0


def running_median(values: Array) -> Array:
    """Returns, for each month, the median of the `_NEIGHBOURS` months that are centred on it.

    The first and last few months have no such window, so they take the nearest one.
    """
    width = min(_NEIGHBOURS, len(values))
    medians = np.median(sliding_window_view(values, width), axis=1)
    return np.pad(medians, ((width - 1) // 2, width // 2), mode="edge")


def one_offs(values: Array, least: float | Array) -> Array:
    """Returns how far each one-off month is above (+) or below (-) its neighbours, or else 0.

    A one-off differs by more than `least`, and by far more than months usually do. A month that
    differed in the same way a year before or after is a season, and so is no one-off.
    """
    excess = values - running_median(values)
    # Estimate the standard deviation from the 80th percentile, which is 1.28 of them in a normal
    # distribution. A large deal every few months raises that percentile, and so is no one-off.
    deviation = np.quantile(np.abs(excess), 0.8, method="lower") / 1.28
    # An excess is repeated if the month a year before or after had over half of it, with its sign.
    padded = np.pad(excess, 12)
    repeated = np.maximum(padded[:-24] * excess, padded[24:] * excess) > excess**2 / 2
    is_far = np.abs(excess) > np.maximum(least, _ONE_OFF_DEVIATIONS * deviation)
    return np.where(is_far & ~repeated, excess, 0.0)


class Trend(NamedTuple):
    """A series of logs, smoothed and carried forward."""

    # Without its seasons: in each past month, and then in each coming one.
    level: Array
    # What the season adds, in each of the twelve months from the first of the series.
    seasons: Array
    # Of the coming months' values, noise included.
    covariance: Array


def fit_trend(logs: Array, noise: Array, months: int = 0, volatility: float = 1) -> Trend:
    """Returns the trend and the seasons of `logs`, and their course for `months` more months.

    This is Gaussian process regression: the series is a sum of noise, a random walk, a fading slope
    and seasons. A *mix* gives each of those parts a size. Many mixes are tried, and each counts by
    how likely it makes the series.

    `logs` has a logarithm for each past month, oldest first, and `noise` has the variance that
    chance alone gives it. `volatility` scales all the sizes, so below 1 it expects a steady series.
    """
    known = len(logs)
    month = np.arange(known + months)
    apart = np.abs(month[:, None] - month)
    # Each part's covariance between any two months, for a standard deviation of 1.
    wave, peaks = np.exp(-2 * np.sin(np.pi * apart / 12) ** 2), apart % 12 == 0
    walk, slope = np.minimum.outer(month, month), (_DAMPING**apart).cumsum(axis=0).cumsum(axis=1)
    parts = np.array([apart == 0, walk, slope, wave, peaks])
    tried_seasons = _SEASONS if known >= _SEASONAL_MONTHS else _SEASONS[:1]
    mixes = np.array(
        [
            (*others, *seasons)
            for *others, seasons in product(_NOISES, _STEPS, _SLOPES, tried_seasons)
        ]
    )
    mixes = (mixes * volatility) ** 2
    # Adding a large constant to a covariance leaves the overall level free.
    fixed = np.diag(np.append(noise, np.full(months, noise[-12:].mean()))) + 100
    centred = logs - logs.mean()

    # `misfit` is each mix's -2 log likelihood. The mix that is used is their mean, by likelihood.
    tried = np.tensordot(mixes, parts[:, :known, :known], 1) + fixed[:known, :known]
    misfit = np.linalg.solve(tried, centred[None, :, None])[..., 0] @ centred
    misfit += np.linalg.slogdet(tried)[1]
    mix = np.average(mixes, axis=0, weights=np.exp((misfit.min() - misfit) / 2))

    total = np.tensordot(mix, parts, 1) + fixed
    past, cross = total[:known, :known], total[known:, :known]
    weights = np.linalg.solve(past, centred)
    smooth = logs.mean() + (mix[1] * walk + mix[2] * slope + 100)[:, :known] @ weights
    seasons = (mix[3] * wave + mix[4] * peaks)[:12, :known] @ weights
    covariance = total[known:, known:] - cross @ np.linalg.solve(past, cross.T)
    return Trend(smooth, np.resize(seasons, 12), covariance)
