"""Measures the recent rate of leaving, to which a model's average probability is set.

A label window is the period in which the model predicts departures: `horizon` months, starting
`lead` months after a cutoff date. The latest closed window is the one that ends at today's scoring
cutoff.
"""

from typing import NamedTuple

from churn_etl.ledger import life
from churn_etl.ledger.model import Ledger
from churn_etl.months import add_months
from churn_etl.scoring.records import ScoringOptions
from churn_etl.sql import aggregate, count_where, literal, select

#: [scores] The recent rate | A label window with few leavers gives a noisy rate, so the test's rate
#: counts as {_PRIOR_LEAVERS} more leavers
_PRIOR_LEAVERS = 10


class LatestWindow(NamedTuple):
    """How many customers could have left in the latest closed label window, and how many did."""

    customers: int
    leavers: int

    def rate(self, long_run_rate: float) -> float:
        """Returns the window's rate of leaving, pulled towards `long_run_rate` if few left.

        It adds imaginary customers who leave at `long_run_rate`, enough to give `_PRIOR_LEAVERS`.
        If 2 of 100 left and `long_run_rate` is 5%, the result is (2 + 10) / (100 + 200), or 4%.
        """
        return (self.leavers + _PRIOR_LEAVERS) / (self.customers + _PRIOR_LEAVERS / long_run_rate)


def latest_window(ledger: Ledger, options: ScoringOptions) -> LatestWindow:
    """Returns how many customers could have left in the latest closed window, and how many did.

    As in the training set, a customer counts if they were active at the window's cutoff, and had
    not left when it opened. The query counts all customers, and not a sample.
    """
    cutoff = add_months(options.cutoff, -options.lead - options.horizon)
    opens = add_months(cutoff, options.lead)
    closes = add_months(opens, options.horizon)
    columns = {
        "is_active": life.active_at(literal(cutoff)),
        # The first day, from the cutoff on, on which the customer left. Null if there is none.
        "leaving": life.first_from("terminations", literal(cutoff)),
    }
    at_risk = f"is_active AND coalesce(leaving >= {literal(opens)}, true)"
    counts = {
        "customers": count_where(at_risk),
        "leavers": count_where(f"{at_risk} AND leaving < {literal(closes)}"),
    }
    return LatestWindow(*aggregate(select(ledger.customers, columns), [], counts).collect()[0])
