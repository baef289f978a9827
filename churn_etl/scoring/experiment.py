"""The statistics of the call list as an experiment. This module does not use Spark.

Customers on the list are either called or, at random, held out as a control group. Before the
calls, `detectable_effect` says how large an effect could be seen. Afterwards, `effect` and
`mrr_saved` estimate what the calls achieved. MRR is monthly recurring revenue.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

from churn_etl.metrics.estimates import wilson_interval

# An effect of this many standard errors is detected with 80% power, at 95% confidence.
_DETECTABLE = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)


class GroupTotals(NamedTuple):
    """Sums over the called group or the holdout.

    `paid` sums every customer's monthly revenue, and `lost` only the leavers'. The sums of squares
    give the variances.
    """

    customers: int = 0
    leavers: int = 0
    paid: float = 0
    paid_squares: float = 0
    lost: float = 0
    lost_squares: float = 0


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    lower: float
    upper: float


def detectable_effect(called: int, held_out: int, risk: float) -> float | None:
    """Returns the smallest fall in the share of leavers that groups of these sizes would detect.

    `risk` is the share expected to leave without a call. Returns None if a group is empty, or if
    even a fall to zero would be too small to detect.
    """
    for fall in (step / 1000 for step in range(1, int(risk * 1000) + 1) if called and held_out):
        variance = risk * (1 - risk) / held_out + (risk - fall) * (1 - risk + fall) / called
        if fall >= _DETECTABLE * math.sqrt(variance):
            return fall
    return None


def effect(call: GroupTotals, holdout: GroupTotals) -> Estimate:
    """Returns the holdout's share of leavers minus the called group's. Neither may be empty.

    If 39% of the holdout left and 24% of the called group, the effect is 0.15.
    """
    return _difference(_share(holdout), _share(call))


def mrr_saved(call: GroupTotals, holdout: GroupTotals) -> Estimate:
    """Returns the MRR that the calls kept. Neither group may be empty.

    If the holdout lost 30 a customer, and 100 called customers lost 20 each, the calls kept 1,000.
    """
    everyone = GroupTotals._make(map(sum, zip(call, holdout, strict=True)))
    per_customer = _difference(_mean_loss(holdout, everyone), _mean_loss(call, everyone))
    return Estimate(*(figure * call.customers for figure in per_customer))


def _share(group: GroupTotals) -> Estimate:
    """Returns the share of the group who left, with its Wilson interval."""
    return Estimate(
        group.leavers / group.customers, *wilson_interval(group.leavers, group.customers)
    )


def _mean_loss(group: GroupTotals, everyone: GroupTotals) -> Estimate:
    """Returns the group's lost MRR per customer, with an interval. `everyone` sums both groups.

    The interval is that of the share of leavers, scaled by the ratio of two standard deviations: of
    the loss, and of leaving. A small group may happen to have no large leaver, so the variance of
    the loss is at least what the prices of `everyone` on the list imply.
    """
    mean, share = group.lost / group.customers, _share(group)
    rate = (share.lower + share.upper) / 2
    mean_price, mean_square = (
        everyone.paid / everyone.customers,
        everyone.paid_squares / everyone.customers,
    )
    observed_variance = group.lost_squares / group.customers - mean**2
    scale = math.sqrt(
        max(observed_variance, rate * mean_square - (rate * mean_price) ** 2, 0)
        / (rate * (1 - rate))
    )
    return Estimate(*(mean + (figure - share.value) * scale for figure in share))


def _difference(first: Estimate, second: Estimate) -> Estimate:
    """Returns `first` minus `second`.

    The interval follows Newcombe's method, which holds when a group has few leavers or none.
    """
    value = first.value - second.value
    return Estimate(
        value,
        value - math.hypot(first.value - first.lower, second.upper - second.value),
        value + math.hypot(first.upper - first.value, second.value - second.lower),
    )
