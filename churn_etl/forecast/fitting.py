"""Turns Spark's counts into the forecast. This and all that it calls run on the driver.

- Months are running numbers. The *origin* is the first month that a forecast covers.
- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *kind* of customer shares a term, a joining month (*cohort*) and renewal months (*phase*).
- MRR is monthly recurring revenue, in cents.
- A `Standing` is today's customers of one kind. Its first five fields, `row[:5]`, identify the
  kind. Besides the three above, they are the last month in which the customers cannot leave
  (`bound_until`) and the month in which they are known to leave (`ends`). Either may be 0 for none.
- `counts.scheduled` has the changes of MRR that are on record for coming months, such as a signed
  upgrade. Its rows begin with the same five fields.
- The *valued months* are the next `VALUED_MONTHS`, whose payments make up a customer's value.
"""

import numpy as np

from churn_etl.errors import ChurnError
from churn_etl.forecast.backtests import Backtests, band
from churn_etl.forecast.history import Array, CustomerKinds, History
from churn_etl.forecast.lifetime import discount_factors, lifetime_values
from churn_etl.forecast.offers import find_offers
from churn_etl.forecast.projection import OnRecord, project
from churn_etl.forecast.records import (
    VALUED_MONTHS,
    Counts,
    ExpectedStay,
    Forecast,
    ForecastMonth,
    Standing,
    rounded_money,
)
from churn_etl.months import first_day, month_end


def fit_forecast(
    counts: Counts, months: int, discount_rate: float
) -> tuple[Forecast, list[ExpectedStay]]:
    """Returns the forecast for `months` months, and how long each kind of customer should stay.

    It fits and backtests the model, projects today's customers with it, and adds 80% intervals.
    `discount_rate` is the yearly rate by which lifetime value discounts future payments. Raises
    `ChurnError` if no customer has reached a renewal yet.
    """
    origin, horizon = counts.months.stop, max(months, VALUED_MONTHS)
    # Customers who have signed but not started are only in `scheduled`. Give their kinds an empty
    # standing, so that their MRR is projected too.
    by_kind = {row[:5]: Standing(*row[:5], 0, 0, 0.0) for row in counts.scheduled}
    standings = sorted((by_kind | {row[:5]: row for row in counts.standings}).values())
    history = History(counts.moves, counts.months)
    if not history.has_seen_renewal(origin):
        raise ChurnError(
            f"There is nothing to forecast from: by {month_end(origin - 1)}, the end of the"
            " last whole month, no customer had reached a renewal.\nLeave forecast out of"
            " --outputs until some have."
        )
    # One array for each field of `Standing`. The first five define a kind, and three count it.
    table = np.array(standings, dtype=float).reshape(-1, 8).T
    term, cohort, phase, bound_until, ends = table[:5].astype(int)
    kinds = CustomerKinds(term, cohort, phase, *table[5:])
    backtests = Backtests(history, np.union1d(history.term, term), origin)
    model = backtests.model(origin)
    changes = _scheduled_changes(counts, standings, horizon)
    ahead = project(history, model, kinds, horizon, OnRecord(bound_until, ends, *changes))
    kept_error = backtests.leaver_errors(horizon)

    kept_lower, kept_upper = band(ahead.kept, kept_error)
    # The customers kept can only fall, and cannot include anyone whose known end has passed.
    most_kept = kinds.customers @ (ahead.survival > 0)
    kept_lower, kept_upper = (
        np.minimum.accumulate(kept.clip(max=most_kept)) for kept in (kept_lower, kept_upper)
    )
    lower, upper = backtests.mrr_band(origin, ahead)
    rows = []
    for index in range(months):
        kept, closing = (
            rounded_money(ahead.cents_kept[index]),
            rounded_money(ahead.closing[index]),
        )
        rows.append(
            ForecastMonth(
                month=first_day(origin + index),
                customers_kept=float(ahead.kept.mean[index]),
                mrr_kept=kept,
                mrr_added=closing - kept,
                mrr_closing=closing,
                customers_kept_lower=float(kept_lower[index]),
                customers_kept_upper=float(kept_upper[index]),
                mrr_closing_lower=rounded_money(lower[index]),
                mrr_closing_upper=rounded_money(upper[index]),
            )
        )
    # For lifetime value, take the error at the middle of the valued months, by which most is paid.
    error = kept_error[VALUED_MONTHS // 2]
    forecast = Forecast(
        month_end(origin - 1),
        int(kinds.customers.sum()),
        rounded_money(kinds.cents.sum()),
        rows,
        [*lifetime_values(counts, model, find_offers(history, origin), error, discount_rate)],
        discount_rate,
        backtests.track_record(),
    )
    # `survival` is each kind's chance of remaining at each month's end. Its sum over the valued
    # months is the expected stay, which an `ExpectedStay` has both plain and discounted.
    valued = ahead.survival[:, :VALUED_MONTHS]
    worth = zip(
        standings, valued.sum(axis=1), valued @ discount_factors(discount_rate, 1), strict=True
    )
    return forecast, [
        ExpectedStay(*kind[:5], float(stay), float(value)) for kind, stay, value in worth
    ]


def _scheduled_changes(counts: Counts, standings: list[Standing], months: int) -> Array:
    """Returns `counts.scheduled` as two matrices: the changes of MRR, and of its sum of squares.

    Each has a row for each of the `standings`, and a column for each of the next `months` months.
    `standings` must include every kind that has a scheduled change.
    """
    place = {row[:5]: index for index, row in enumerate(standings)}
    changes = np.zeros((2, len(standings), months))
    for row in counts.scheduled:
        if (ahead := row.month - counts.months.stop) < months:
            changes[:, place[row[:5]], ahead] = row.cents, row.squares
    return changes
