"""The last year's headline numbers, which the page, the workbook and the terminal share.

MRR is monthly recurring revenue. For a business without it, the numbers come from *bills*: each
customer's charges in a month. A bill that stops is *lost* if its customer is gone by that month's
end, and *missed* if they still count as active. It is *resumed* if it starts again.

A ratio needs `FEWEST_CUSTOMERS` customers to be shown.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from churn_etl.ledger.changes import PAUSED
from churn_etl.metrics.description import FEWEST_CUSTOMERS
from churn_etl.metrics.records import (
    Month,
    Mover,
    MrrMonth,
    ProductMonth,
    Reason,
    Retention,
    SegmentMonth,
    TrialMonth,
)
from churn_etl.months import add_months
from churn_etl.report import formats

# A whole year, so that no season counts twice.
RECENT_MONTHS = 12
#: [report] Charts | {CHARTED_MONTHS} months
CHARTED_MONTHS = 60
#: [report] Movers | The {MOST_MOVERS} largest falls, and the {MOST_MOVERS} largest rises
MOST_MOVERS = 10
# If leavers' last bills were over this many times the average, they were probably one-off payments.
_UNUSUAL_BILL_RATIO = 3


@dataclass(frozen=True)
class MonthSpan:
    """Consecutive months of one table, for adding up. It may be empty."""

    months: Sequence[Month | MrrMonth | ProductMonth | SegmentMonth | TrialMonth]

    @property
    def name(self) -> str:
        """Returns the span in words: "Jan to Dec 2025"."""
        return formats.period(self.months[0].month, self.months[-1].month)

    @property
    def churn_rate(self) -> float | None:
        """Returns the share of active customers who left per month, or None with none active."""
        return self.rate("churned", "active_start")

    @property
    def has_enough_customers(self) -> bool:
        """Returns whether any of the months began with enough customers to show a ratio."""
        return any(
            isinstance(month, Month) and month.active_start >= FEWEST_CUSTOMERS
            for month in self.months
        )

    def total(self, column: str) -> Decimal:
        """Returns the sum of a column over the months."""
        return sum((getattr(month, column) for month in self.months), Decimal(0))

    def rate(self, part: str, whole: str) -> float | None:
        """Returns one column's total divided by another's, or None if that is zero.

        Unlike a mean of monthly rates, this gives a month of ten customers little weight.
        """
        return float(self.total(part) / self.total(whole)) if self.total(whole) else None


@dataclass(frozen=True)
class Overview:
    """The months and the customers that the headline numbers are taken from."""

    # The last twelve whole months, or all that there are.
    recent: MonthSpan
    # The year before `recent`, when the data holds all of it.
    previous: MonthSpan
    # The rows of MRR for the months of `recent`. Empty without subscriptions.
    recent_mrr: MonthSpan
    # The months that the charts show and, for each, the churn rate of the year up to it.
    charted: Sequence[Month]
    trailing_churn: Sequence[float | None]
    # The customers whose MRR or bill changed most in the last month, the largest change first.
    falls: Sequence[Mover]
    rises: Sequence[Mover]
    # The trials of twelve months, up to the one that holds the input's last day, whole or not.
    trials: MonthSpan

    @classmethod
    def of(cls, retention: Retention) -> "Overview":
        """Returns the overview of a run's retention tables."""
        months, mrr, movers = retention.months, retention.mrr or (), retention.movers
        earlier = months[-2 * RECENT_MONTHS : -RECENT_MONTHS]
        year_before = add_months(retention.as_of.replace(day=1), -RECENT_MONTHS)
        return cls(
            recent=MonthSpan(months[-RECENT_MONTHS:]),
            previous=MonthSpan(earlier if len(earlier) == RECENT_MONTHS else ()),
            recent_mrr=MonthSpan(mrr[-RECENT_MONTHS:]),
            charted=months[-CHARTED_MONTHS:],
            trailing_churn=[
                year.churn_rate if end >= RECENT_MONTHS and year.has_enough_customers else None
                for end in range(1, len(months) + 1)[-CHARTED_MONTHS:]
                for year in [MonthSpan(months[end - RECENT_MONTHS : end])]
            ],
            falls=[mover for mover in movers if mover.closing < mover.opening][:MOST_MOVERS],
            rises=[mover for mover in movers if mover.closing > mover.opening][:MOST_MOVERS],
            trials=MonthSpan([row for row in retention.trials if row.month > year_before]),
        )

    @property
    def unresumed_bills(self) -> Decimal:
        """Returns the year's missed bills less its resumed ones, or 0 if that is negligible.

        Such bills probably belong to leavers, so the lost bills understate the loss by about this
        much. Up to a tenth of the lost bills is negligible.
        """
        stopped = self.recent.total("revenue_missed") - self.recent.total("revenue_resumed")
        return stopped if stopped > self.recent.total("revenue_lost") / 10 else Decimal(0)

    @property
    def lost_bills(self) -> Decimal | None:
        """Returns the bills that were lost to leavers in the year, or None if that would mislead.

        It misleads where most leavers stop paying before they count as gone, because their bills
        are then missed, not lost. The signs are that `unresumed_bills` is the larger amount, or
        that customers left and no bill was lost.
        """
        lost = self.recent.total("revenue_lost")
        if self.unresumed_bills > lost or (self.recent.churn_rate and not lost):
            return None
        return lost

    @property
    def revenue_churn(self) -> float | None:
        """Returns the share of billing that was lost per month, or None if it would mislead.

        It misleads with too few customers, or if `lost_bills` is None. It also misleads if it is
        over three times the customers' churn rate, which suggests large one-off payments.
        """
        rate = self.recent.rate("revenue_lost", "revenue_opening")
        is_usual = (rate or 0) <= _UNUSUAL_BILL_RATIO * (self.recent.churn_rate or 0)
        is_known = self.recent.has_enough_customers and self.lost_bills is not None
        return rate if is_usual and is_known else None

    @property
    def customer_churn(self) -> float | None:
        """Returns the share of customers who left per month, or None with too few customers."""
        return self.recent.churn_rate if self.recent.has_enough_customers else None

    @property
    def mrr_churn(self) -> float | None:
        """Returns the share of MRR lost to leavers per month, or None with too few customers."""
        rate = self.recent_mrr.rate("mrr_churn", "mrr_opening")
        return rate if self.recent.has_enough_customers else None

    @property
    def trial_conversion(self) -> float | None:
        """Returns the share of ended trials that converted, or None if too few have ended."""
        decided = self.trials.total("trials") - self.trials.total("undecided")
        converted = self.trials.total("converted")
        return float(converted / decided) if decided >= FEWEST_CUSTOMERS else None


def kinds_of_leaving(reasons: Sequence[Reason]) -> dict[str, list[Reason]]:
    """Returns the reasons for leaving in three groups, each of which has its own remedy.

    Failed payments are the reasons that churn.toml lists as `involuntary`. Pauses are customers who
    stopped paying, but kept a free subscription. The rest are cancellations. An empty group is left
    out.
    """
    kinds: dict[str, list[Reason]] = {"Cancellations": [], "Failed payments": [], "Pauses": []}
    for row in reasons:
        voluntary = "Pauses" if row.reason == PAUSED else "Cancellations"
        kinds["Failed payments" if row.involuntary else voluntary].append(row)
    return {kind: rows for kind, rows in kinds.items() if rows}
