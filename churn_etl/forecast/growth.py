"""Forecasts the two sources of growth: new business, and the expansion of customers who stay.

Both use only the months before the *origin*, the first month that a forecast covers. Both leave out
one-offs, such as an acquisition, one very large deal or a rise in all prices. MRR is monthly
recurring revenue, in cents.

- A *term* is the months between renewals. A *kind* of customer shares a term, a joining month and
  renewal months.
- The history's `joined`, `left` and `active_at_start` are indexed by measure (0 is customers, 1 is
  cents, 2 is squared cents), kind and month. `history.before` gives a slice of those months.
- `offers` describes introductory prices, by month. `offers.joined` is the MRR that joined, at the
  *full price* that follows the offer. `offers.rises` is the MRR that the ends of offers added.
"""

from typing import NamedTuple

import numpy as np

from churn_etl.forecast.history import Array, History
from churn_etl.forecast.offers import Offers
from churn_etl.forecast.trends import TREND_MONTHS, fit_trend, one_offs, running_median

#: [forecast] A rise in all prices | A month's expansion is {_LEAST_REPRICING:.0%} of MRR above its
#: neighbours', and far outside the usual spread
_LEAST_REPRICING = 0.02
# The mean price of new customers is assumed to move only a fifth as much as their number.
_PRICE_VOLATILITY = 0.2


class NewBusiness(NamedTuple):
    """The forecast of what new and returning customers bring."""

    # The MRR, at full prices, that joins in each coming month, and its covariance.
    cents: Array
    covariance: Array
    # The share of it on each of the history's terms, from the shortest.
    term_shares: Array


def new_business(history: History, offers: Offers, origin: int, months: int) -> NewBusiness:
    """Returns what new and returning customers are expected to bring in each of `months` months.

    It fits one trend with seasons to the number of joiners, and another to their mean price, and
    multiplies the two. A one-off in the number is a `surge`, and one in the price a `windfall`.
    Both are removed before the fit.
    """
    terms = np.unique(history.term)
    # Skip the first month, in which everyone who predates the records may seem to have joined.
    span = history.before(origin, min(TREND_MONTHS, origin - history.first - 1))
    past, joined = offers.joined[span], history.joined[:, :, span]
    if not past.any():
        return NewBusiness(np.zeros(months), np.zeros((months, months)), np.zeros(len(terms)))
    # Forecast the number of joiners and their mean price separately, because a few large deals hide
    # the trend and the seasons of their product. Both are fitted as logarithms, so one customer is
    # added to every month in case it has no sales.
    customers, cents, squares = joined.sum(axis=1)
    counted, sold = np.log(customers + 1), past > 0
    count_noise = np.exp(-running_median(counted))
    surge = _surges(counted, count_noise)
    count = fit_trend(counted - surge, count_noise, months)

    mean_prices = np.log(past[sold] / customers[sold])
    priced = np.interp(np.arange(len(past)), np.flatnonzero(sold), mean_prices)
    # Estimate the variance that chance gives the log of one customer's price, both from prices
    # within a month and from changes between months. A month's mean has that over its customers.
    within = np.median(squares[sold] * customers[sold] / cents[sold] ** 2 - 1)
    between = np.median(np.diff(priced, prepend=priced[0]) ** 2 * customers)
    price_noise = max(within, between) / customers.clip(1)
    windfall = _surges(priced, price_noise)
    price = fit_trend(priced - windfall, price_noise, months, _PRICE_VOLATILITY)

    trend = count.level + price.level
    latest = trend[len(past) - 1]
    trend[len(past) :] = latest + _without_compounding(trend[len(past) :] - latest)
    level = np.exp(trend + np.resize(count.seasons + price.seasons, len(trend)))
    # Take the added customer away again. The mean of a logarithm understates the mean, so also
    # scale the trend to the last two years' total.
    level *= -np.expm1(-count.level - np.resize(count.seasons, len(trend))).clip(max=0)
    ordinary = np.expm1(counted - surge) * np.exp(priced - windfall)
    expected = level[len(past) :] * ordinary[-24:].sum() / max(level[: len(past)][-24:].sum(), 1)

    # New customers take terms in the recent mix. A month's weight halves every three months, and a
    # month with a one-off gets less.
    weights = 0.5 ** (np.arange(len(past))[::-1] / 3) * np.exp(-2 * (surge + windfall))
    by_kind = joined[1] / cents.clip(1) @ (past * weights)
    by_term = np.bincount(np.searchsorted(terms, history.term), by_kind)
    covariance = (count.covariance + price.covariance) * np.outer(expected, expected)
    return NewBusiness(expected, covariance, by_term / by_term.sum())


def _surges(logs: Array, noise: Array) -> Array:
    """Returns how far each one-off month of a series of logs lies above its neighbours, or else 0.

    A one-off must be at least double its neighbours, and two standard deviations of `noise` above
    them. `noise` is the variance that chance gives each month.
    """
    return one_offs(logs, np.maximum(np.log(2), 2 * np.sqrt(noise))).clip(0)


def expansion(history: History, offers: Offers, origin: int, months: int) -> tuple[Array, Array]:
    """Returns the factor by which staying customers' MRR has grown, and its variance, by month.

    At 1% a month, the factors are about 1.01, 1.02 and so on. The monthly rate is the last year's
    upgrades less its downgrades, over the MRR that stayed. The end of an offer is no upgrade.
    """
    span, ahead = history.before(origin, TREND_MONTHS), np.arange(1, months + 1)
    stayed = (history.active_at_start[1, :, span] - history.left[1, :, span]).sum(axis=0)
    rates = (history.expansion[span] - offers.rises[span]) / stayed.clip(1)
    rates, stayed = (rates - one_offs(rates, _LEAST_REPRICING))[-12:], stayed[-12:]
    if not stayed.any():
        return np.ones(months), np.zeros(months)
    rate = np.average(rates, weights=stayed)
    rate_variance = (((rates - rate) * stayed) ** 2).sum() / stayed.sum() ** 2
    # An error in the rate grows with `ahead` squared. Each coming month adds its own noise too,
    # whose variance is 12 times that of a year's mean rate.
    return np.exp(_without_compounding(rate * ahead)), rate_variance * (ahead**2 + 12 * ahead)


def _without_compounding(change: Array) -> Array:
    """Returns a `change` in a logarithm, damped so that growth beyond 50% is linear.

    Compound growth would give absurd figures within a few years.
    """
    start = np.log(1.5)
    return np.asarray(change.clip(max=start) + np.log1p((change - start).clip(0)))
