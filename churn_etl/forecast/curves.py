"""Fits a curve of the risk of leaving against tenure, for the customers of one billing term.

The curve is the beta-discrete-Weibull of Fader, Hardie and others (2018). In it customers differ in
loyalty, so the disloyal go first, and those who remain leave less and less.

- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *hazard* is minus the log of the chance of staying for a month. It is about the churn rate.
- A *cycle* is the term or, for monthly customers, a year. A *slot* is a month within the cycle.
  Each slot has its own share of the hazard, because annual customers mostly leave at renewal.
  Newcomers, who are in the first half of their first cycle, have one more slot, which comes last.
- A *step* is the curve's unit of time: a month or, if most leave in one slot, a whole cycle.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import betaln, xlogy

from churn_etl.forecast.history import Array

# A curve's three parameters are the logs of the odds of leaving in the first step, of the spread in
# loyalty, and of the Weibull shape. These weak priors are for monthly steps, and matter only when
# there is little data.
_PRIOR, _PRIOR_SPREAD = np.array([-3.0, -3.5, 0.0]), np.array([10.0, 2.0, 1.0])
_BOUNDS = ([-16.0, -10.0, -1.5], [6.0, 4.0, 1.5])
_LEAST_HAZARD = 1e-12


def slot_of(term: int, tenure: Array, since_phase: Array) -> Array:
    """Returns the slot of each customer on this `term`, given their `tenure`.

    A slot is the months since the last renewal or, for a monthly term, since the last anniversary.
    On a yearly term, tenures of 12 and 14 months are usually slots 0 and 2, and a tenure of 3 is
    the newcomers' slot, 12. `since_phase` counts the months from any one of a customer's renewals.
    """
    cycle = _cycle_months(term)
    return np.where(2 * tenure < cycle, cycle, (since_phase if term > 1 else tenure) % cycle)


def _cycle_months(term: int) -> int:
    """Returns the months in a cycle: the term or, for a monthly term, a year."""
    return term if term > 1 else 12


@dataclass(frozen=True)
class HazardCurve:
    """The hazard of one term's customers, by tenure and slot."""

    # Three logs: see `_PRIOR`.
    parameters: Array
    # The months in one of the curve's steps, and each slot's share of its step's hazard.
    period: int
    shares: Array
    # The longest tenure in the data that the curve was fitted to.
    oldest_tenure: int

    def hazard(self, tenure: Array, slot: Array) -> Array:
        """Returns the hazard of each pair of tenure and slot. It is 0 in the month of joining."""
        step = np.maximum((tenure + self.period // 2) // self.period, 1)
        odds, spread, shape = np.exp(self.parameters)
        # Customers' chances of leaving follow a beta distribution. The share who survive t steps is
        # B(alpha, beta + t**shape) / B(alpha, beta), and a step's hazard is the fall in its log.
        alpha, beta = odds / (1 + odds) / spread, 1 / (1 + odds) / spread
        by_step = -np.diff(betaln(alpha, beta + np.arange(step.max(initial=1) + 1) ** shape))
        # Beyond the tenures in the data, the hazard may fall but not rise. `unseen` is a view, so
        # writing to it changes `by_step`.
        unseen = by_step[max((self.oldest_tenure + self.period // 2) // self.period - 1, 0) :]
        unseen[:] = np.minimum.accumulate(unseen)
        hazard: Array = np.maximum(by_step[step - 1] * self.shares[slot], _LEAST_HAZARD)
        return hazard * (tenure > 0)


def fit_hazard_curve(term: int, at_risk: Array, left: Array, guess: float) -> HazardCurve:
    """Returns the curve that best fits the customers `at_risk` and those who `left`.

    Both have a row for each tenure and a column for each slot. `at_risk` counts the customers who
    began a month there, and `left` those of them who left in it. `guess` is a monthly hazard to
    assume where data is scarce.
    """
    cycle, at_risk, left = _cycle_months(term), at_risk.copy(), left.copy()
    # Add half an imaginary leaver at the first renewal, so that a term without leavers still fits.
    first_renewal = term, 0 if term > 1 else cycle
    left[first_renewal] += 0.5
    at_risk[first_renewal] += 0.5 / -np.expm1(-guess * term)
    tenure, slot = np.nonzero(at_risk)
    at_risk, left = at_risk[tenure, slot], left[tenure, slot]
    stayed = np.maximum(at_risk - left, 0)

    def fitted(curve: HazardCurve) -> HazardCurve:
        """Returns the curve with the most likely parameters, keeping its slots' shares."""
        prior = _PRIOR + np.log([curve.period, curve.period, 1])

        def residuals(parameters: Array) -> Array:
            """Returns each count's binomial deviance residual, and then those of the priors."""
            hazard = replace(curve, parameters=parameters).hazard(tenure, slot)
            expected = at_risk * -np.expm1(-hazard)
            deviance = (
                xlogy(left, left / expected) + xlogy(stayed, stayed / at_risk) + stayed * hazard
            )
            misses = np.sign(left - expected) * np.sqrt(2 * np.maximum(deviance, 0))
            return np.concatenate([misses, (parameters - prior) / _PRIOR_SPREAD])

        # The likelihood has a long flat valley. Gauss-Newton steps on the deviance follow it to
        # the end, where a gradient method stops early.
        return replace(
            curve, parameters=least_squares(residuals, curve.parameters, bounds=_BOUNDS).x
        )

    def shares(expected: Array) -> Array:
        """Returns each slot's ratio of actual to `expected` leavers, scaled to a mean of 1.

        `expected` has an entry for each pair of `tenure` and `slot`. The mean leaves out the
        newcomers' slot.
        """
        ratios = _slot_ratios(term, *(np.bincount(slot, n, cycle + 1) for n in (left, expected)))
        scaled: Array = ratios / ratios[:cycle].sum() * cycle
        return scaled

    # If most leave in one slot, whatever their stated term, one step of the curve is a whole cycle.
    # Otherwise it is a month. Fit once with rough shares, and again with shares from that fit.
    rough = shares(at_risk * left.sum() / at_risk.sum())
    period = cycle if rough[:cycle].max() > cycle / 2 else 1
    even = np.ones(cycle + 1)
    curve = fitted(
        HazardCurve(_PRIOR, period, rough / period if period > 1 else even, tenure.max())
    )
    expected = at_risk * replace(curve, shares=even / period).hazard(tenure, slot)
    return fitted(replace(curve, shares=shares(expected) / period))


def _slot_ratios(term: int, left: Array, expected: Array) -> Array:
    """Returns each slot's ratio of actual to expected leavers.

    The ratios are pulled towards their common mean, as far as chance explains their differences.
    """
    seen = expected > 0
    unpooled = left / np.where(seen, expected, 1)
    # Slot 0 of a longer term is its renewal, which is known to differ, so it is not pooled.
    pooled = seen & (np.arange(len(left)) >= (term > 1))
    usual = max(left[pooled].sum() / expected[pooled].sum(), 1e-6) if pooled.any() else 1e-6
    expected_if_equal = usual * expected[pooled]
    excess = ((left[pooled] - expected_if_equal) ** 2 / expected_if_equal).sum() - 2 * pooled.sum()
    # `excess` is the slots' chi-squared, less twice their number to allow for chance. The common
    # ratio counts as `prior` leavers in each slot, so with no excess all slots get that ratio.
    prior = expected_if_equal.sum() / excess if excess > 0 else 1e9
    ratios: Array = (left + prior) / (expected + prior / usual)
    if term > 1:
        ratios[0] = unpooled[0]
    return ratios
