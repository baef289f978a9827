"""Backtests: forecasts made from earlier months, and compared with what then happened.

They decide how much weight each method gets, and how wide the forecast's intervals are.

- Months are running numbers. An *origin* is the first month that a forecast covers.
- A *method* is one way to estimate next year's leavers. The baseline method, or *usual formula*,
  compounds the last six months' churn rate.
- A projected series has a mean, a variance due to chance, and an *exposure*: the amount that the
  method's relative error applies to.
- MRR is monthly recurring revenue, in cents.
- A *term* is the months between renewals. A *kind* of customer shares a term, a joining month and
  renewal months. `history.active(origin)` counts each kind's customers at the start of a month.
- `history.outcome(origin, months)` is what really happened, by month: how many of the origin's
  customers had left so far, and total MRR.
- In a `Projection`, `closing` is total MRR at each month's end, and `kept` is how many of the
  origin's customers remain.
"""

from collections.abc import Iterable
from functools import cache
from statistics import NormalDist, fmean
from typing import SupportsFloat

import numpy as np

from churn_etl.forecast.history import Array, History
from churn_etl.forecast.model import ChurnModel, fit_model
from churn_etl.forecast.projection import (
    BASELINE,
    BASELINE_MONTHS,
    ProjectedSeries,
    Projection,
    blend_methods,
    leavers_by_method,
    project,
)
from churn_etl.forecast.records import BACKTEST_MONTHS, Backtest, TrackRecord, rounded_money
from churn_etl.months import month_end

# An 80% interval reaches this many standard deviations to each side.
Z_80 = NormalDist().inv_cdf(0.9)
#: [forecast] Backtests | There are up to {_MOST_BACKTESTS}, {_MONTHS_APART} months apart. The first
#: needs 18 months of history, and {_LEAST_LEAVERS} customers who left over a year ago. A backtest's
#: weight halves every {_HALF_LIFE} months
_MONTHS_APART, _MOST_BACKTESTS, _LEAST_LEAVERS = 3, 16, 10
# Assumed relative errors in leavers: one that counts as an extra backtest, and one for when there
# is no backtest at all.
_USUAL_ERROR, _UNTRIED_ERROR = 0.02, 0.2
# A *miss* is how far a backtest's MRR was off, in its own standard deviations. The interval of MRR
# reaches 1.5 mean misses to each side. That mean includes 3 imaginary backtests with a miss of 0.6,
# which steady a short record. With no backtest at all, the mean is taken to be 1.15.
_BAND_IN_MISSES, _IMAGINARY_BACKTESTS, _ORDINARY_MISS, _UNTRIED_MISS = 1.5, 3.0, 0.6, 1.15
# A backtest's weight in that mean halves with every so many months of age. A miss is capped, so
# that one acquisition does not set the width for years.
_HALF_LIFE, _WORST_MISS = 24, 2.2
# Each method starts as if it had made this many backtests with ordinary errors, so that one lucky
# year does not give it most of the weight.
_EVEN_START = 4


class Backtests:
    """All the backtests that are possible before today's `origin`."""

    def __init__(self, history: History, terms: Array, origin: int) -> None:
        """Finds the backtests' origins. Each is fitted on first use, for all of the `terms`."""
        self._history, self._origin = history, origin
        self._fit = cache(lambda origin: fit_model(history, origin, terms))
        self._leavers_by_method = cache(
            lambda origin: leavers_by_method(history, self._fit(origin))
        )
        self._projection = cache(self._project)
        self._starts = self._testable_origins(origin)

    def model(self, origin: int) -> ChurnModel:
        """Returns the churn model that a run would have used at `origin`.

        It is fitted to the months before `origin`. It is then scaled to the methods' mean number of
        leavers, weighted by the backtests that had ended by then.
        """
        return blend_methods(self._history, self._fit(origin), self._weights(origin))

    def _project(self, origin: int) -> Projection:
        """Returns the year's forecast that a run would have made at `origin`."""
        kinds = self._history.active(origin)
        return project(self._history, self.model(origin), kinds, BACKTEST_MONTHS)

    def _actual_leavers(self, origin: int) -> int:
        """Returns how many of the customers at `origin` left within the next year."""
        # `leavers` is a running total, so its last month has the whole year's.
        return int(self._history.outcome(origin, BACKTEST_MONTHS).leavers[-1])

    def _testable_origins(self, origin: int) -> list[int]:
        """Returns the earlier origins whose next year is over by `origin`, oldest first.

        Each needs enough history to fit a model, and a leaver, so that a relative error exists.
        """
        history = self._history
        earlier = range(
            origin - BACKTEST_MONTHS, history.first + BASELINE_MONTHS - 1, -_MONTHS_APART
        )
        return [
            start
            for start in reversed(earlier[:_MOST_BACKTESTS])
            # All who left before `start`. The axes are measure (0 is customers), kind and month.
            if history.left[0, :, : start - history.first].sum() >= _LEAST_LEAVERS
            and history.has_seen_renewal(start)
            and self._actual_leavers(start)
        ]

    def _weights(self, origin: int) -> dict[str, float]:
        """Returns each method's weight at `origin`, which falls with its past squared errors.

        Without a backtest, the usual formula gets no weight and the others share it equally.
        """
        names, earlier = [*self._leavers_by_method(origin)], self._testable_origins(origin)
        merit = np.array([float(name != BASELINE) for name in names])
        if earlier:
            outcomes = np.array([[self._actual_leavers(start)] for start in earlier])
            forecasts = np.array([[*self._leavers_by_method(start).values()] for start in earlier])
            usual_variance = outcomes + (_USUAL_ERROR * outcomes) ** 2
            # Add to `_EVEN_START` each method's squared errors, in units of the variance that
            # chance and a usual error would give. Twice that sum gives a quarter of the weight.
            merit = (
                _EVEN_START + ((forecasts - outcomes) ** 2 / usual_variance).sum(axis=0)
            ) ** -2.0
        return dict(zip(names, (merit / merit.sum()).tolist(), strict=True))

    def track_record(self) -> TrackRecord:
        """Returns each backtest's forecasts and outcomes, the mean errors, and today's weights."""
        tests = [self._backtest(start) for start in self._starts]
        return TrackRecord(
            tests,
            _mean_relative_error((test.forecast, test.outcome) for test in tests),
            _mean_relative_error((test.baseline, test.outcome) for test in tests),
            _mean_relative_error((test.mrr_forecast, test.mrr_outcome) for test in tests),
            _mean_relative_error((test.mrr_baseline, test.mrr_outcome) for test in tests),
            self._weights(self._origin),
        )

    def _backtest(self, origin: int) -> Backtest:
        """Returns what was forecast for the year from `origin`, and what happened.

        The record has the leavers by the forecast, by the usual formula and in fact. Then it has
        the MRR at the year's end: forecast, with its interval, in fact, and by a straight line.
        """
        history, projection = self._history, self._projection(origin)
        customers = int(history.active(origin).customers.sum())
        lower, upper = self.mrr_band(origin, projection)
        outcome = history.outcome(origin, BACKTEST_MONTHS).mrr
        amounts = [series[-1] for series in (projection.closing, lower, upper, outcome)]
        return Backtest(
            month_end(origin - 1),
            customers,
            float(customers - projection.kept.mean[-1]),
            float(self._leavers_by_method(origin)[BASELINE]),
            self._actual_leavers(origin),
            *map(rounded_money, [*amounts, straight_line(history, origin)]),
        )

    def mrr_band(self, origin: int, projection: Projection) -> tuple[Array, Array]:
        """Returns the lower and upper ends of the 80% interval of `projection`'s MRR, by month.

        The interval is wider if the backtests that had ended by `origin` missed by more. Each miss
        is measured in its own backtest's standard deviations. So the large misses of a young
        business, which were expected to be large, do not widen today's interval.
        """
        misses, weights = [_ORDINARY_MISS], [_IMAGINARY_BACKTESTS]
        for start in self._testable_origins(origin):
            then = self._projection(start)
            miss = self._history.outcome(start, BACKTEST_MONTHS).mrr[-1] - then.closing[-1]
            misses.append(min(abs(miss) / np.sqrt(then.closing_variance[-1] + 1), _WORST_MISS))
            weights.append(0.5 ** ((origin - BACKTEST_MONTHS - start) / _HALF_LIFE))
        mean_miss = np.average(misses, weights=weights) if misses[1:] else _UNTRIED_MISS
        width = _BAND_IN_MISSES * mean_miss
        margin = width * np.sqrt(projection.closing_variance)
        # With one very large customer the outcome is lopsided. At best nobody leaves, which saves
        # `cents_lost`, and all else goes well. `non_churn_variance` is the variance of all else.
        best = projection.cents_lost + width * np.sqrt(projection.non_churn_variance)
        return (projection.closing - margin).clip(0), projection.closing + np.minimum(margin, best)

    def leaver_errors(self, months: int) -> Array:
        """Returns the method's squared relative error in leavers, for each of the next `months`.

        For example, 0.01 means that the backtests were about 10% off, beyond what chance explains.
        """
        history = self._history
        trials = [
            (
                self._projection(start).kept,
                history.active(start).customers.sum()
                - history.outcome(start, BACKTEST_MONTHS).leavers,
            )
            for start in self._starts
        ]
        # Beyond the twelve tested months, the squared error grows with time, as in a random walk.
        ahead = np.arange(months)
        within, further = ahead.clip(max=BACKTEST_MONTHS - 1), (ahead + 1) / BACKTEST_MONTHS
        return np.asarray(_error_beyond_chance(trials)[within] * further.clip(1))


def _mean_relative_error(pairs: Iterable[tuple[SupportsFloat, SupportsFloat]]) -> float | None:
    """Returns the mean share by which forecasts missed their outcomes, where those were not 0."""
    misses = [abs(float(forecast) / float(outcome) - 1) for forecast, outcome in pairs if outcome]
    return fmean(misses) if misses else None


def straight_line(history: History, origin: int) -> float:
    """Returns MRR a year after `origin`, on the best line through the last twelve month-ends."""
    # The axes are measure (1 is cents), kind of customer and month. A month's close is the next
    # month's start.
    closes = history.active_at_start[1, :, 1:][:, history.before(origin, 12)].sum(axis=0)
    slope, last = np.polyfit(np.arange(1 - len(closes), 1), closes, 1)
    return float(max(last + slope * BACKTEST_MONTHS, 0))


def _error_beyond_chance(trials: list[tuple[ProjectedSeries, Array]]) -> Array:
    """Returns the mean squared relative error that chance does not explain, for each month ahead.

    Each trial is one backtest: the customers that it expected to keep, and those really kept, by
    month. `_USUAL_ERROR` counts as one more trial.
    """
    if not trials:
        return np.full(BACKTEST_MONTHS, _UNTRIED_ERROR**2)
    mean, variance, exposure = np.array([series for series, _ in trials]).transpose(1, 0, 2)
    outcome = np.array([outcome for _, outcome in trials])
    # A month with little exposure, such as one without renewals, says little about relative error.
    squared = exposure**2 + 1
    weight = squared / (variance + 1 + _UNTRIED_ERROR**2 * squared) * _UNTRIED_ERROR**2
    missed = (weight * ((outcome - mean) ** 2 - variance) / squared).sum(axis=0)
    excess: Array = (missed + _USUAL_ERROR**2).clip(0) / (weight.sum(axis=0) + 1)
    return excess


def band(series: ProjectedSeries, error: Array) -> tuple[Array, Array]:
    """Returns the lower and upper ends of the 80% interval of `series`, by month.

    The interval allows for chance and for the method's squared relative `error`, which comes from
    `Backtests.leaver_errors`.
    """
    margin = Z_80 * np.sqrt(series.variance + error * series.exposure**2)
    return (series.mean - margin).clip(0), series.mean + margin
