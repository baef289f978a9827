"""Lifetime value: what a new customer is expected to pay, overall and in each segment.

- A *segment* is the customers who began with one value of an attribute. In `Joiners`, `position`
  numbers the attributes from 1, with 0 for all customers, and `label` is the value.
- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *hazard* is minus the log of the chance of staying for a month. It is about the churn rate.
- MRR is monthly recurring revenue, in cents.
- The *valued months* are a customer's first `VALUED_MONTHS`. Later payments do not count.
- An *offer* is an introductory price. All offers have ended by the tenure `offers.months`, and
  `offers.progress_at` is the share of the rise to the *full price* that has happened by a tenure.

A `Joiners` row sums the `customers` of one segment and term who have stayed for `months`, and says
whether they then left (`has_left`). `cents` is their MRR once any offer had ended, or their last
MRR before then, and `squares` is its sum of squares. The `recent_` fields give more weight to
customers who joined lately: `recent_customers` sums the weights, and `recent_squares` their
squares. `recent_cents` is the weighted `cents`, and `recent_first_cents` is the weighted MRR of
their first month.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby

import numpy as np

from churn_etl.forecast.backtests import Z_80
from churn_etl.forecast.history import Array
from churn_etl.forecast.model import ChurnModel, mrr_churn_multiple
from churn_etl.forecast.offers import Offers
from churn_etl.forecast.records import VALUED_MONTHS, Counts, Joiners, LifetimeValue, rounded_money
from churn_etl.forecast.trends import shrink_towards_zero

#: [forecast] Lifetime value | A segment needs {_LEAST_CUSTOMERS} customers and {_LEAST_LEAVERS}
#: leavers
_LEAST_CUSTOMERS, _LEAST_LEAVERS = 50, 20
#: [forecast] Lifetime value | The mean price leaves out a customer who pays over {_LARGE_MULTIPLE}
#: times the usual price, and would make up over {_LARGE_SHARE:.0%} of the mean
_LARGE_MULTIPLE, _LARGE_SHARE = 10, 0.15
# The band that each month of tenure is in. The first three end with months 4, 15 and 27. Segments
# differ most among new customers, so each band gets its own ratio of churn.
_TENURE_BAND = np.searchsorted([4, 15, 27], np.arange(VALUED_MONTHS))


def discount_factors(rate: float, first_month: int) -> Array:
    """Returns today's worth of 1 paid in each of `VALUED_MONTHS` months, at a yearly `rate`.

    The first payment is `first_month` months from now.
    """
    return (1 + rate) ** (-(first_month + np.arange(VALUED_MONTHS)) / 12)


def lifetime_values(
    counts: Counts, model: ChurnModel, offers: Offers, error: float, rate: float
) -> Iterator[LifetimeValue]:
    """Yields the lifetime value of all customers and of each large segment, with an 80% interval.

    A segment's hazards are the model's, scaled by how its past churn compares with that of all
    customers of the same term and tenure. `error` is the model's squared relative error in the
    backtests, and `rate` is the yearly discount rate.
    """
    joiners = counts.joiners(offers.months)
    progress = offers.progress_at(np.arange(VALUED_MONTHS))
    terms = np.array(sorted({row.term for row in joiners}))
    hazards = model.hazards(model.newcomers(terms), VALUED_MONTHS)
    # The squared relative error of the hazards: the backtests', plus chance in the leavers counted.
    level_variance = error + 1 / sum(model.leavers_seen.values())
    at_risk, left = _at_risk_and_left([row for row in joiners if not row.position], terms)
    overall_churn = left[0] / at_risk[0].clip(1)
    for (position, label), members in groupby(sorted(joiners), lambda row: row[:2]):
        rows = list(members)
        if position and not _can_be_valued(rows):
            continue
        at_risk, left = _at_risk_and_left(rows, terms)
        expected = at_risk * overall_churn
        own = hazards * _churn_ratios(left[0].sum(axis=0), expected[0].sum(axis=0))
        # Measure how much faster MRR is lost than customers are. Skip the months of an introductory
        # offer, in which every leaver pays less than the stayers will.
        mrr_multiple = mrr_churn_multiple(
            *(sums[..., offers.months + 1 :].sum(axis=(1, 2)) for sums in (left, expected))
        )
        # New customers are assumed to take the terms and prices of those who joined recently.
        usual = _without_very_large(rows)
        # The customers who stayed until any offer had ended, and so show the full price.
        settled = [row for row in usual if row.months - row.has_left >= offers.months] or usual
        mix = _sums_by_term(rows, terms, "recent_customers")
        mix /= mix.sum()
        first = _mean_price(usual, terms, "recent_first_cents")
        full = _mean_price(settled, terms, "recent_cents")
        # By term and tenure: the term's share of new customers, times the price that they then pay.
        paying = mix[:, None] * (first[:, None] + np.outer(full - first, progress))
        # The interval combines two uncertainties: in the level of churn, and in the mean price.
        spread = Z_80 * np.sqrt(level_variance + bool(position) / (left[0].sum() + 1))
        ltv, low, high = (
            (paying * model.survival(terms, scale * mrr_multiple * own)).sum(axis=0)
            @ discount_factors(rate, 0)
            for scale in np.exp([0, spread, -spread])
        )
        customers, cents, squares, weight, weight_squares = (
            sum(getattr(row, field) for row in settled)
            for field in ("customers", "cents", "squares", "recent_customers", "recent_squares")
        )
        price_variance = max(squares * customers / cents**2 - 1, 0) if cents else 0
        price_margin = Z_80 * ltv * np.sqrt(price_variance * weight_squares) / weight
        yield LifetimeValue(
            counts.attributes[position - 1] if position else None,
            label if position else None,
            float(mix @ model.survival(terms, own).sum(axis=1)),
            rounded_money(ltv),
            rounded_money(max(ltv - np.hypot(ltv - low, price_margin), 0)),
            rounded_money(ltv + np.hypot(high - ltv, price_margin)),
        )


def _can_be_valued(rows: Sequence[Joiners]) -> bool:
    """Returns whether a segment's past says enough about a new customer of it.

    It needs enough customers and leavers, and someone who has not left. If all have left, then
    either nobody joins the segment any more, or its label is one that customers get on leaving.
    """
    customers = sum(row.customers for row in rows)
    leavers = sum(row.customers for row in rows if row.has_left)
    return customers >= _LEAST_CUSTOMERS and _LEAST_LEAVERS <= leavers < customers


def _without_very_large(rows: Sequence[Joiners]) -> list[Joiners]:
    """Returns the rows, less any that has a customer large enough to set the mean price alone."""
    customers, cents, squares, weights, weighted = np.array(
        [(r.customers, r.cents, r.squares, r.recent_customers, r.recent_cents) for r in rows]
    ).T
    # Where one customer dominates a row, this is about what they pay.
    largest = squares / cents.clip(1)
    is_large = largest > _LARGE_MULTIPLE * np.median(largest)
    is_large &= largest * weights / customers > _LARGE_SHARE * weighted.sum()
    return [*compress(rows, ~is_large)]


def _sums_by_term(rows: Sequence[Joiners], terms: Array, field: str) -> Array:
    """Returns the sum of one of the rows' fields, for each of the `terms`."""
    places = np.searchsorted(terms, [row.term for row in rows])
    return np.bincount(places, [getattr(row, field) for row in rows], len(terms))


def _mean_price(rows: Sequence[Joiners], terms: Array, field: str) -> Array:
    """Returns the mean price for each of the `terms`, with more weight on recent customers.

    `field` is `recent_cents` or `recent_first_cents`. A term without customers gets the mean over
    all terms.
    """
    cents, weights = (_sums_by_term(rows, terms, name) for name in (field, "recent_customers"))
    overall = np.full(len(terms), cents.sum() / weights.sum())
    return np.asarray(np.divide(cents, weights, out=overall, where=weights > 0))


def _at_risk_and_left(rows: Sequence[Joiners], terms: Array) -> tuple[Array, Array]:
    """Returns those who reached each month of tenure, and those who left in it.

    Each array is indexed by measure (customers, cents, squared cents), term and tenure.
    """
    # Customers by the last tenure at which they were seen: index 0 if they stayed, and 1 if they
    # left. Summing back from the longest tenure gives all who got at least that far.
    ended = np.zeros((2, 3, len(terms), VALUED_MONTHS))
    for row in rows:
        term_index = np.searchsorted(terms, row.term)
        ended[int(row.has_left), :, term_index, row.months] += row.customers, row.cents, row.squares
    return ended.sum(axis=0)[..., ::-1].cumsum(axis=2)[..., ::-1], ended[1]


def _churn_ratios(left: Array, expected: Array) -> Array:
    """Returns a segment's ratio of actual to expected leavers, for each month of tenure.

    `left` and `expected` count leavers by tenure. The months of one `_TENURE_BAND` share a ratio.
    It departs from the segment's overall ratio only by what chance does not explain.
    """
    overall = (left.sum() + 1) / (expected.sum() + 1)
    bands = zip(
        np.bincount(_TENURE_BAND, left), np.bincount(_TENURE_BAND, overall * expected), strict=True
    )
    own = [
        1 + shrink_towards_zero((actual + 1) / (due + 1) - 1, 1 / (due + 1))
        for actual, due in bands
    ]
    ratios: Array = overall * np.array(own)[_TENURE_BAND]
    return ratios
