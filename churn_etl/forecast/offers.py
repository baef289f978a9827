"""Finds introductory offers, such as a first month at 1 or a first year at half price.

No column marks an offer. It shows as a tenure at which unusually many customers' prices rise, by a
fifth or more. Such a rise is not an upgrade: it belongs to the price at which they joined.

- *Tenure* is the months since a customer joined, and a *cohort* is those who joined in one month.
- MRR is monthly recurring revenue, in cents.
- The *origin* is the first month that a forecast covers. Arrays by month or by cohort start at the
  history's first month.
- `history.joined` has the joiners' number, MRR and sum of squared MRR, each by kind of customer and
  month.
- `history.early_stayers` counts the customers who stayed, by tenure and month. For those of them
  whose price changed, `history.early_changes` has three such matrices: their number, their MRR
  before, and its net change.
"""

from dataclasses import dataclass

import numpy as np

from churn_etl.forecast.history import LONGEST_OFFER, Array, History
from churn_etl.forecast.trends import TREND_MONTHS, shrink_towards_zero

#: [forecast] An introductory offer | At one tenure of up to a year, unusually many prices rise by
#: over {_LEAST_RISE:.0%}. At the first anniversary, most prices must
# The customers whose price changes there must exceed the required share of the stayers by 10.
_LEAST_RISE, _LEAST_CUSTOMERS = 0.2, 10
# New customers are expected to get the offers that this many of the latest cohorts got.
_RECENT_COHORTS = 6


@dataclass(frozen=True)
class Offers:
    """The introductory offers that customers have had, and the rises in price when they ended."""

    # The tenure by which every offer has ended; 0 if there are none.
    months: int
    # By tenure, up to `months`: the share of the rise to the full price that has happened.
    progress: Array
    # By month: the rises that ended offers, and the MRR that joined, at its full price.
    rises: Array
    joined: Array
    # By cohort: the rise that each of its customers still has to come.
    pending: Array
    # A new customer's first price, as a share of their full price.
    first_share: float

    def progress_at(self, tenure: Array) -> Array:
        """Returns the share of the rise to the full price that has happened by each `tenure`."""
        return np.asarray(self.progress[tenure.clip(0, self.months)])


def find_offers(history: History, origin: int) -> Offers:
    """Returns the offers that the months before `origin` show. Usually there are none.

    It finds the tenures at which offers end, and adds each cohort's rises at those tenures to the
    price at which it joined. For a cohort that is still on an offer, it estimates the rise to come.
    """
    known = origin - history.first
    customers, cents, squares = history.joined[:, :, :known].sum(axis=1)
    ends = _tenures_that_end_offers(history, origin)
    rises = history.early_changes[2, :, :known] * ends[:, None]
    if not ends.any():
        return Offers(0, np.ones(1), np.zeros(known), cents, np.zeros(known), 1.0)
    months = int(np.flatnonzero(ends)[-1])
    # Each cohort's mean price: at `first`, and with the rises that it has had so far (`price`).
    # `usual` is the rise that it would still have to come, if it got what recent cohorts got.
    first = cents / customers.clip(1)
    price, usual = first.copy(), np.zeros(known)
    for tenure in np.flatnonzero(ends):
        stayers = history.early_stayers[tenure, tenure:known]
        rise = rises[tenure, tenure:] / stayers.clip(1)
        price[:-tenure] += rise
        usual[-tenure:] += np.median(rise[stayers > 0][-_RECENT_COHORTS:])
    # `full` is the full price: the median of the last 12 cohorts whose offers are over. A younger
    # cohort is expected to get the usual rise, unless its price shows that it did not get the usual
    # offer. `doubt` is the variance of its mean price, allowing 15% for ordinary changes.
    full = np.median(price[:-months][customers[:-months] > 0][-12:])
    doubt = (squares - cents * first) / customers.clip(1) ** 2 + (0.15 * full) ** 2
    pending = np.zeros(known)
    for cohort in range(known - months, known):
        surprise = shrink_towards_zero(full - price[cohort] - usual[cohort], doubt[cohort])
        pending[cohort] = max(usual[cohort] + surprise, 0)
    joined = customers * (price + pending).clip(0)
    by_tenure = rises[: months + 1, history.before(origin, TREND_MONTHS)].sum(axis=1)
    first_share = np.median((cents[joined > 0] / joined[joined > 0])[-_RECENT_COHORTS:])
    progress = by_tenure.cumsum() / by_tenure.sum()
    return Offers(months, progress, rises.sum(axis=0), joined, pending, float(first_share))


def _tenures_that_end_offers(history: History, origin: int) -> Array:
    """Returns, for each tenure up to `LONGEST_OFFER`, whether an offer ends in it.

    One does if unusually many customers' prices change there, and together those prices rise by
    over `_LEAST_RISE`. Only the last `TREND_MONTHS` months before `origin` count.
    """
    span = history.before(origin, TREND_MONTHS)
    stayers = history.early_stayers[:, span].sum(axis=1)
    changed, before, rise = history.early_changes[:, :, span].sum(axis=2)
    if not stayers.any():
        return np.zeros(LONGEST_OFFER + 1, bool)
    usual_share = np.quantile(changed[stayers > 0] / stayers[stayers > 0], 0.5, method="lower")
    # The share of stayers whose price changes must be three times the median tenure's, within 10%
    # to 50%. Many upgrade at their first annual renewal, so from month 11 it must be 50%.
    is_anniversary = np.arange(LONGEST_OFFER + 1) >= 11
    least_share = np.where(is_anniversary, 0.5, np.clip(3 * usual_share, 0.1, 0.5))
    are_many = changed >= least_share * stayers + _LEAST_CUSTOMERS
    return np.asarray(are_many & (rise > _LEAST_RISE * before))
