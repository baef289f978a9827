"""Projects customers and their MRR forward from an origin, and adds the new business.

- Months are running numbers. The *origin* is the first month that a forecast covers.
- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *kind* of customer shares a term, a joining month (*cohort*) and renewal months (*phase*).
- A *hazard* is minus the log of the chance of staying for a month. It is about the churn rate.
- MRR is monthly recurring revenue, in cents.
- A *method* is one way to estimate next year's leavers: the model at the churn level of a recent
  window, or the *usual formula*, which compounds the last six months' churn rate.
- *Survival* is the chance of still being a customer. It and the hazards have a row for each kind,
  and a column for each coming month.
- *Expansion* is the upgrades less the downgrades of customers who stay.
- An *offer* is an introductory price. `offers.progress_at` is the share of the rise to the full
  price that has happened by a tenure.
- `model.mrr_multiple` scales the hazards for MRR. It is over 1 if large customers leave faster.
- History's arrays are indexed by measure (customers, cents, squared cents), kind and month.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.optimize import brentq

from churn_etl.forecast.growth import expansion, new_business
from churn_etl.forecast.history import Array, CustomerKinds, History
from churn_etl.forecast.model import ChurnModel
from churn_etl.forecast.offers import Offers, find_offers
from churn_etl.forecast.records import BACKTEST_MONTHS

BASELINE, BASELINE_MONTHS = "usual_formula", 6
# The least and the greatest factor by which blending may scale the hazards.
_SCALES = 0.02, 50.0
# Within a year, churn is assumed to drift by about 10% of itself, and expansion by about 20%.
_CHURN_DRIFT, _EXPANSION_DRIFT = 0.1, 0.2


class ProjectedSeries(NamedTuple):
    """A forecast figure, at the end of each coming month."""

    mean: Array
    # Due to chance, both in the future and in the counts that the model was fitted to.
    variance: Array
    # How much of the figure depends on the method. If the method is 10% off, the figure is off by
    # 10% of this.
    exposure: Array


class OnRecord(NamedTuple):
    """What is already known of each kind of customer's future. Backtests use none of it."""

    # The last month in which they cannot leave, and the month in which they will; or 0.
    bound_until: Array
    ends: Array
    # By coming month, the change of their MRR and of the sum of its squares.
    cents: Array
    squares: Array


@dataclass(frozen=True)
class Projection:
    """The forecast from one origin. Each array has a value for the end of each coming month."""

    # Each kind's chance of still being a customer.
    survival: Array
    # How many of the starting customers remain, and their MRR.
    kept: ProjectedSeries
    cents_kept: Array
    # All MRR, with that of new customers.
    closing: Array
    closing_variance: Array
    # The MRR that is expected to be lost to departures that are not known yet.
    cents_lost: Array
    # The part of `closing_variance` that comes from expansion and new business, and not from churn.
    non_churn_variance: Array


def _expected_leavers(model: ChurnModel, kinds: CustomerKinds, hazards: Array) -> float:
    """Returns how many of the customers are expected to leave over all the months of `hazards`."""
    return float(kinds.customers @ (1 - model.survival(kinds.term, hazards)[:, -1]))


def leavers_by_method(history: History, model: ChurnModel) -> dict[str, float]:
    """Returns how many of the origin's customers each method expects to leave within a year.

    The keys are the methods' names. `model.recent_levels` gives one method for each window: the
    hazards, multiplied so that they match the churn of that many recent months.
    """
    kinds, recent = history.active(model.origin), history.before(model.origin, BASELINE_MONTHS)
    hazards = model.hazards(kinds, BACKTEST_MONTHS)
    rate = history.left[0, :, recent].sum() / max(history.active_at_start[0, :, recent].sum(), 1)
    by_tenure = {
        f"tenure_at_{window}_month_level": _expected_leavers(model, kinds, level * hazards)
        for window, level in model.recent_levels.items()
    }
    return {**by_tenure, BASELINE: kinds.customers.sum() * (1 - (1 - rate) ** BACKTEST_MONTHS)}


def blend_methods(history: History, model: ChurnModel, weights: Mapping[str, float]) -> ChurnModel:
    """Returns the model, scaled so that its leavers in a year are the methods' weighted mean.

    Only the total changes. The model's curves still say who leaves, and when.
    """
    kinds = history.active(model.origin)
    hazards = model.hazards(kinds, BACKTEST_MONTHS)
    wanted = sum(
        weights[name] * leavers for name, leavers in leavers_by_method(history, model).items()
    )
    least, most = (_expected_leavers(model, kinds, scale * hazards) for scale in _SCALES)
    if least == most:
        return model
    wanted = min(max(wanted, least), most)
    scale = brentq(
        lambda scale: _expected_leavers(model, kinds, scale * hazards) - wanted, *_SCALES
    )
    return replace(model, levels={term: scale * level for term, level in model.levels.items()})


def project(
    history: History,
    model: ChurnModel,
    kinds: CustomerKinds,
    months: int,
    known: OnRecord | None = None,
) -> Projection:
    """Returns the forecast of `kinds` and of total MRR, for `months` months from the origin.

    Total MRR has three parts: what today's customers still pay, with their expansion; what those
    who are signed to join will pay; and what other new customers are expected to add. `known` is
    what is already on record about the coming months.
    """
    size = len(kinds.term)
    known = known or OnRecord(*np.zeros((2, size), int), *np.zeros((2, size, months)))
    ends, is_joining = known.ends, kinds.cohort >= model.origin
    hazards = _hazards_without_known_ends(model, kinds, model.hazards(kinds, months), known)
    not_ended = (ends[:, None] == 0) | (model.origin + np.arange(months) < ends[:, None])

    def staying(scale: float) -> Array:
        """Returns each kind's survival with hazards times `scale`. A known end is certain."""
        survival = model.survival(kinds.term, scale * hazards)
        return np.where(ends[:, None] == 0, survival, not_ended)

    def series(amounts: Array, squares: Array, scale: float) -> ProjectedSeries:
        """Returns how much of the `amounts` survives, summed over the kinds, with its uncertainty.

        `amounts` has each kind's customers or MRR. `squares` sums the square of each customer's
        amount, and `scale` multiplies the hazards.
        """
        survival = staying(scale)
        # How much the figure falls when the hazards rise by 1%, scaled to a rise of 100%.
        exposures = amounts * (survival - staying(scale * 1.01)) * 100
        variance = (squares * survival * (1 - survival)).clip(0).sum(axis=0)
        # A term's hazards were fitted to so many `leavers`, so their relative variance is 1 / that.
        for term, leavers in model.leavers_seen.items():
            variance += exposures[kinds.term == term].sum(axis=0) ** 2 / leavers
        return ProjectedSeries((amounts * survival).sum(axis=0), variance, exposures.sum(axis=0))

    offers = find_offers(history, model.origin)
    growth, growth_variance = expansion(history, offers, model.origin, months)
    rises = _rises_after_offers(history, model, offers, kinds, months)
    # What each kind would pay in each month if nobody left, before expansion.
    paying = (kinds.cents[:, None] + rises + known.cents.cumsum(axis=1)).clip(0)
    # The expected expansion is learnt from the past, which included scheduled changes too. So a
    # change on record counts towards its month's expected expansion, and is not added on top.
    usual = np.diff(rises.sum(axis=0) + kinds.cents.sum() * (growth - 1), prepend=0)
    counted_twice = known.cents[~is_joining].sum(axis=0).clip(usual.clip(max=0), usual.clip(0))
    share_twice = counted_twice.cumsum() / paying[~is_joining].sum(axis=0).clip(1)
    paying[~is_joining] *= (1 - share_twice).clip(0)
    squares = kinds.squares[:, None] + known.squares.cumsum(axis=1)
    existing = series(paying, squares, model.mrr_multiple)
    # `existing` includes those who are signed to join. Their MRR is new, so it is taken out below.
    signed = (paying * staying(model.mrr_multiple))[is_joining].sum(axis=0) * growth
    added, added_variance = _mrr_of_new_customers(
        history, model, offers, growth, known.cents[is_joining].sum(axis=0)
    )
    # The rest adds up the variance of total MRR: chance in who leaves, a drift in churn, errors in
    # expansion, and errors in new business. Errors in churn and expansion apply to today's
    # customers, and to half of the new MRR, which is there for about half of the time.
    cents_kept, exposed = existing.mean * growth - signed, existing.mean + added / 2
    lost = existing.exposure * (1 + added / 2 / max(kinds.cents.sum(), 1))
    years = (np.arange(1, months + 1) / BACKTEST_MONTHS).clip(1)
    growth_variance += (_EXPANSION_DRIFT * (growth - 1)) ** 2 * years
    others = growth_variance * exposed**2 + added_variance
    variance = existing.variance * growth**2 + (_CHURN_DRIFT * lost) ** 2 * years + others
    cents_lost = (paying * not_ended).sum(axis=0) * growth - cents_kept - signed
    kept = series(kinds.customers[:, None], kinds.customers[:, None], 1)
    return Projection(
        staying(1), kept, cents_kept, cents_kept + signed + added, variance, cents_lost, others
    )


def _hazards_without_known_ends(
    model: ChurnModel, kinds: CustomerKinds, hazards: Array, known: OnRecord
) -> Array:
    """Returns the hazards, lowered to allow for the customers who are known to be leaving.

    The model learned from past leavers, some of whom gave notice too. So a month's known ends are
    part of its expected leavers, and only the rest are spread over the other customers.

    The hazard is 0 for a kind that has a known end, and in the months in which it cannot leave.
    """
    leaving = -np.diff(model.survival(kinds.term, hazards), prepend=1) * kinds.customers[:, None]
    ahead, ends = model.origin + np.arange(hazards.shape[1]), known.ends[:, None]
    is_open, is_ending = (ends == 0) & (ahead > known.bound_until[:, None]), ends == ahead
    hazards = np.where(is_open, hazards, 0)
    for term in np.unique(kinds.term):
        rows = kinds.term == term
        # For each month: the term's expected leavers who are not known yet, and those whom the
        # model expects among the customers who are free to leave. Their ratio scales the hazards.
        unknown = leaving[rows].sum(axis=0) - kinds.customers[rows] @ is_ending[rows]
        among_open = (leaving * is_open)[rows].sum(axis=0)
        hazards[rows] *= ((unknown + 1e-9) / (among_open + 1e-9)).clip(0, 1)
    return hazards


def _rises_after_offers(
    history: History, model: ChurnModel, offers: Offers, kinds: CustomerKinds, months: int
) -> Array:
    """Returns the MRR that each kind gains as its offers end, from the origin to each month.

    `offers.pending` has, by cohort, the rise that one customer still has to come. `share` is the
    part of that rise which has happened by each coming month.
    """
    cohort = kinds.cohort.clip(max=model.origin - 1)
    progress = offers.progress_at(model.origin + np.arange(-1, months) - cohort[:, None])
    share = (progress[:, 1:] - progress[:, :1]) / (1 - progress[:, :1]).clip(1e-9)
    return np.asarray((kinds.customers * offers.pending[cohort - history.first])[:, None] * share)


def _mrr_of_new_customers(
    history: History, model: ChurnModel, offers: Offers, growth: Array, signed: Array
) -> tuple[Array, Array]:
    """Returns each month's MRR from all who join or return from the origin on, and its variance.

    `growth` is the factor by which a staying customer's MRR has grown after each month. `signed` is
    the MRR on record to join in each month. It is part of what is expected, and is left out here.
    """
    months, terms = len(growth), np.unique(history.term)
    joining = new_business(history, offers, model.origin, months)
    unseasonal = replace(model, seasons=np.ones(12))
    hazards = model.mrr_multiple * unseasonal.hazards(model.newcomers(terms), months)
    # By tenure: the share of new MRR that survives, over the mix of terms and without seasons.
    remaining = (joining.term_shares @ model.survival(terms, hazards)).clip(1e-12)
    # In these matrices, a row is a coming month, and a column is the month of joining.
    leaving = np.tril(toeplitz(-np.diff(np.log(remaining), prepend=0)))
    leaving *= model.seasons[(model.origin + np.arange(months)) % 12, None]
    # By tenure: the share of the full price that a customer pays. It starts at `first_share`.
    price = offers.first_share + (1 - offers.first_share) * offers.progress_at(np.arange(months))
    # What 1 of MRR that joins in the column's month has become by the row's month.
    there = np.exp(-leaving.cumsum(axis=0)) * np.tril(toeplitz(price * np.append(1, growth[:-1])))
    return there @ (joining.cents - signed.clip(0)).clip(0), (
        there @ joining.covariance * there
    ).sum(axis=1)
