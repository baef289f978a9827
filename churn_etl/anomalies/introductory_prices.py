"""Recognises an introductory price, so that the `scale` check does not report it.

The `scale` check reports amounts that seem to be in another unit, such as cents. An **offer**, such
as a first month at 1.00 beside plans at 49.00, looks like that but is right.

A `Log` summarises one table as cells. A **cell** sums one day's rows of about the same amount. Its
`sets` is the number of distinct rows, and `cents` is their mean amount. `accounts` counts the
customers who start and who return on each day.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from churn_etl.anomalies.delivery_summary import Accounts, Cell, Log, quantile
from churn_etl.anomalies.periods import Period, Series

# An offer is one flat price: at least this share of the cheap rows has the same amount.
_ONE_PRICE = 0.9
#: [exceptions] An introductory price | It is one flat amount, paid only in customers' first
#: {_LONGEST_OFFER_MONTHS} months, and is not a hundredth of the main price
_LONGEST_OFFER_MONTHS = 3
# If one price has at least 75% of the other rows, an amount over 120 times below it may be that
# price in another currency.
_DEEPEST_CUT, _MAIN_PRICE = 120, 0.75
# The factors between units of money, such as 100 cents to the dollar.
_UNITS = (100, 1000)
# A few cheap rows may all be of one plan by chance. That is ruled out below this probability.
_BY_CHANCE = 0.001


def without_offer(log: Log, accounts: Accounts, jump: float) -> Log:
    """Returns the log without the cells of its offer, or the log itself if it has no offer.

    An amount is **cheap** if it is over `jump` times below the table's higher amounts. Cheap rows
    are an offer if nearly all have one flat amount, and enough customers had just joined to have
    paid it. A change of unit would keep the differences between the plans, and would reach old
    customers too.
    """
    paid = [cell for cell in log.cells if cell.cents > 0]
    # Measure "cheap" from the 75th percentile. If that finds nothing, try the 95th, because during
    # a large sale most rows may be at the introductory price.
    for share in (0.75, 0.95) if paid else ():
        limit = quantile(paid, share) / jump
        if cheap := [cell for cell in paid if cell.cents < limit]:
            price, share_at_price = max(_shares(cheap).items(), key=lambda item: item[1])
            # The cells within 5% of the commonest cheap amount.
            at_price = {cell for cell in cheap if abs(cell.cents - price) <= price / 20}
            offer = Log(log.table, log.kind, [*at_price])
            dear = [cell for cell in paid if cell.cents >= limit]
            is_offer = (
                at_price
                and share_at_price >= _ONE_PRICE
                and not _may_be_converted(price, sum(cell.sets for cell in at_price), dear)
                and _is_for_newcomers(offer, accounts)
            )
            others = [cell for cell in log.cells if cell not in at_price]
            return Log(log.table, log.kind, others) if is_offer else log
    return log


def _may_be_converted(price: int, rows: int, dear: Sequence[Cell]) -> bool:
    """Returns whether the `rows` at this `price` could all be one plan in another unit or currency.

    `dear` are the cells that are not cheap. For example, rows at 0.49 may be the 49.00 plan divided
    by 100. The ratio must be within 0.5% of a unit's factor.
    """
    for other, share in _shares(dear).items():
        is_other_unit = any(abs(other / price - unit) < unit / 200 for unit in _UNITS)
        # `share**rows` is the chance that so many rows would all be of this plan.
        if is_other_unit and share**rows >= _BY_CHANCE:
            return True
        if share >= _MAIN_PRICE and (is_other_unit or other > _DEEPEST_CUT * price):
            return True
    return False


def _shares(cells: Iterable[Cell]) -> dict[int, float]:
    """Returns the share of the distinct rows at each amount in cents."""
    rows: Counter[int] = Counter()
    for cell in cells:
        rows[max(round(cell.cents), 1)] += cell.sets
    total = sum(rows.values())
    return {cents: count / total for cents, count in rows.items()}


def _is_for_newcomers(cheap: Log, accounts: Accounts) -> bool:
    """Returns whether enough customers had just joined to account for each month's cheap rows.

    Those customers started or returned in that month, or in the `_LONGEST_OFFER_MONTHS` before it.
    """
    rows = cheap.series(lambda cell: cell.sets)
    lookback = 31 * _LONGEST_OFFER_MONTHS
    joined = Series(
        Counter(accounts.starts) + Counter(accounts.returns), rows.span.widened(lookback)
    )
    return all(
        rows.over(month) <= joined.over(Period(month.first - lookback, month.last))
        for month in rows.span.by_month()
    )
