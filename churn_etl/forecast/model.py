"""Fits the model of churn, from the months before an origin only.

Using no later month is what makes a backtest from an earlier origin fair.

- Months are running numbers. The *origin* is the first month that a forecast covers.
- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *kind* of customer shares a term, a joining month (*cohort*) and renewal months (*phase*).
- A *hazard* is minus the log of the chance of staying for a month. It is about the churn rate.
- A *curve* gives a term's hazard by tenure, and by *slot*: the month within the renewal cycle.
- A *level* multiplies a curve: 1.2 means that churn has lately been 20% above it.
- MRR is monthly recurring revenue, in cents.
- History's arrays are indexed by measure (customers, cents, squared cents), kind and month.
  `history.switched`, by kind and month only, counts monthly customers who took a longer term.
- `shrink_towards_zero(change, variance)` keeps the part of a change that chance does not explain.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import toeplitz

from churn_etl.forecast.curves import HazardCurve, fit_hazard_curve, slot_of
from churn_etl.forecast.history import Array, CustomerKinds, History
from churn_etl.forecast.trends import TREND_MONTHS, fit_trend, shrink_towards_zero

# The recent level of churn is measured over each of these numbers of months.
WINDOWS = (12, 6, 3)
# The curves are fitted to this many months. A month's weight halves with each half-life of age.
_FITTED_MONTHS, _HALF_LIFE = 180, 48
# The usual distance of MRR's hazard from the customers' hazard, as the log of their ratio. A
# measured ratio whose own error is much larger than this is mostly ignored.
_USUAL_MULTIPLE = 0.4
# Seasons that move churn by less than this share add more noise than they explain.
_LEAST_SEASONS = 0.08


def mrr_churn_multiple(left: Array, expected: Array) -> float:
    """Returns MRR's rate of churn as a multiple of the customers' rate.

    If those who `left` paid 120 on average, and the `expected` leavers 100, it is up to 1.2. The
    less certain that ratio is, the nearer the result is to 1. Each argument holds three sums:
    customers, cents and squared cents.
    """
    if not (left[1] and expected[1]):
        return 1.0
    mean = expected[1] / expected[0]
    # One very large customer, whether they left or not, leaves the ratio in doubt.
    spread = max(sums[2] * sums[0] / sums[1] ** 2 for sums in (left, expected)) - 1
    variance = max(spread, 0) / left[0]
    trust = _USUAL_MULTIPLE**2 / (_USUAL_MULTIPLE**2 + variance)
    return float(np.exp(trust * shrink_towards_zero(np.log(left[1] / left[0] / mean), variance)))


@dataclass(frozen=True)
class ChurnModel:
    """Gives any kind of customer's chance of leaving in each month from `origin`."""

    origin: int
    curves: Mapping[int, HazardCurve]
    # By term: the level of the last year, and how many leavers the term's fit is based on.
    levels: Mapping[int, float]
    leavers_seen: Mapping[int, float]
    # By each of `WINDOWS`: a further level, which multiplies those of all terms.
    recent_levels: Mapping[int, float]
    # The hazard that a monthly customer takes a longer term, and the term most taken.
    switching: float
    longer_term: int
    # MRR's hazard as a multiple of the customers' hazard.
    mrr_multiple: float
    # What the season multiplies a hazard by, from January to December.
    seasons: Array

    def hazards(self, kinds: CustomerKinds, months: int) -> Array:
        """Returns the hazards, with a row for each kind and a column for each coming month."""
        ahead = self.origin + np.arange(months)
        hazards = np.zeros((len(kinds.term), months))
        for term in np.unique(kinds.term):
            rows = kinds.term == term
            tenure = ahead - kinds.cohort[rows, None]
            slot = slot_of(term, tenure, ahead - kinds.phase[rows, None])
            hazards[rows] = self.levels[term] * self.curves[term].hazard(tenure, slot)
        return np.asarray(hazards * self.seasons[ahead % 12])

    def newcomers(self, terms: Array) -> CustomerKinds:
        """Returns one imaginary customer on each term, who joins in the origin's month."""
        one = np.ones(len(terms))
        return CustomerKinds(
            terms, np.full(len(terms), self.origin), self.origin % terms, one, one, one
        )

    def survival(self, terms: Array, hazards: Array) -> Array:
        """Returns each kind's chance of still being a customer at the end of each month.

        `terms` has the term of each row of `hazards`. Monthly customers may move to a longer term.
        """
        survival: Array = np.exp(-hazards.cumsum(axis=1))
        if self.switching:
            months = hazards.shape[1]
            # Switchers follow the longer term's curve from the month of their switch. Row i of
            # `after` is the survival of someone who switches in month i.
            later = self.hazards(self.newcomers(np.array([self.longer_term])), months)[0]
            unswitched = survival[terms == 1] * np.exp(-self.switching * np.arange(months))
            share = -np.expm1(-self.switching)
            after = np.triu(toeplitz(np.exp(-later.cumsum())))
            survival[terms == 1] = (1 - share) * unswitched + share * unswitched @ after
        return survival


def fit_model(history: History, origin: int, terms: Array) -> ChurnModel:
    """Returns the model of churn for `terms`, fitted to the months before `origin`.

    It fits a curve for each term, then the seasons, and then the levels that scale the curves to
    recent churn. `terms` must include every term in the history.
    """
    span = history.before(origin, _FITTED_MONTHS)
    # The arrays below have one entry for each kind and month that began with customers. An entry's
    # `age` is how many months before the origin it lies.
    kind, column = np.nonzero(history.active_at_start[0, :, span])
    column += span.start
    active_at_start, left = history.active_at_start[:, kind, column], history.left[:, kind, column]
    month, term_of = history.first + column, history.term[kind]
    tenure, age = month - history.cohort[kind], origin - month
    weight = 0.5 ** (age / _HALF_LIFE)
    # The overall churn rate is the first guess for a term that has had no renewals yet.
    guess = (left[0] @ weight + 0.5) / (active_at_start[0] @ weight + 1)
    # Fit each term's curve, and note the chance of leaving that it gives each kind and month.
    curves, chance = {}, np.zeros(len(kind))
    for term in terms:
        rows = term_of == term
        slot = slot_of(term, tenure[rows], month[rows] - history.phase[kind[rows]])
        # Customers and leavers, by tenure and slot. A monthly term's cycle is a year, with one more
        # slot for newcomers, so it needs twelve more slots than it has months.
        counts = np.zeros((2, tenure.max(initial=0) + term + 1, term + 12))
        for total, customers in zip(counts, (active_at_start[0], left[0]), strict=True):
            np.add.at(total, (tenure[rows], slot), (customers * weight)[rows])
        curves[term] = fit_hazard_curve(term, counts[0], counts[1], guess)
        chance[rows] = -np.expm1(-curves[term].hazard(tenure[rows], slot))
    seasons = _seasons(origin, age, left[0], active_at_start[0] * chance)
    chance = 1 - (1 - chance) ** seasons[month % 12]

    def level(rows: Array, expected: Array) -> float:
        """Returns actual over expected leavers, pulled towards 1 if they are few.

        `rows` is a mask that selects the entries to count.
        """
        expected_leavers = expected[rows].sum() + 1
        return max(
            1
            + shrink_towards_zero(
                (left[0, rows].sum() + 1) / expected_leavers - 1, 1 / expected_leavers
            ),
            0.01,
        )

    # Scale the curves to the last year: first all terms together, and then each on its own.
    expected, last_year = active_at_start[0] * chance, age <= 12
    common = level(last_year, expected)
    levels, leavers_seen = {}, {}
    for term in terms:
        rows = term_of == term
        levels[term] = common * level(rows & last_year, common * expected)
        leavers_seen[term] = left[0, rows].sum() + 1
        expected[rows] *= levels[term]
    switched = history.switched[:, history.before(origin, 12)].sum(axis=1)
    return ChurnModel(
        origin,
        curves,
        levels,
        leavers_seen,
        {window: level(age <= window, expected) for window in WINDOWS},
        switching=switched.sum() / max(active_at_start[0, last_year & (term_of == 1)].sum(), 1),
        longer_term=history.term[switched.argmax()],
        # How much faster or slower MRR has left than customers have, over the last two years.
        mrr_multiple=mrr_churn_multiple(
            left[:, age <= 24].sum(axis=1), active_at_start[:, age <= 24] @ chance[age <= 24]
        ),
        seasons=seasons,
    )


def _seasons(origin: int, age: Array, left: Array, expected: Array) -> Array:
    """Returns what each calendar month, from January, multiplies the hazard by.

    `left` and `expected` count leavers, `age` months before the origin. All twelve factors are 1
    unless at least two years of history show seasons larger than `_LEAST_SEASONS`.
    """
    months = min(age.max(), TREND_MONTHS)
    # Sum by month, oldest first. Two more leavers on each side give an empty month a logarithm.
    left, expected = (np.bincount(age, counts)[months:0:-1] + 2 for counts in (left, expected))
    logs = fit_trend(np.log(left / expected), 1 / expected).seasons
    factors = np.exp(np.roll(logs, origin - months))
    return np.asarray(factors / factors.mean()) if logs.std() > _LEAST_SEASONS else np.ones(12)
