"""Draws a sample of past customers that is small enough to train on in the driver's memory.

Customers are drawn by a hash of their id, before any feature is computed. Only what happened before
the scoring cutoff decides who is drawn. Leavers are scarce, so they are drawn at a higher rate than
stayers, and weights correct for that.

A cutoff is a date at which features are computed. Past cutoffs are a month apart, and are numbered
back from today's: 1 is a month ago. A cohort is the customers who joined, and last left, between
the same cutoffs.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.features.rows import training_set
from churn_etl.ledger import life
from churn_etl.ledger.model import Bills, Ledger
from churn_etl.months import month_of
from churn_etl.schema import ID
from churn_etl.scoring.records import ScoringOptions
from churn_etl.scoring.split import Cohort, Split, cutoff_dates
from churn_etl.sql import aggregate, extend, literal, month_number, select

#: [scores] The training sample | At most about {MOST_ROWS:,} rows, or {MOST_VALUES:,} values (rows
#: times features). Everyone is scored
MOST_ROWS = 400_000
MOST_VALUES = 25_000_000
WEIGHT = "_weight"

_SEED = 20_251_231
# A customer's hash is cut down to one of this many values, which is then compared with the rate.
_DRAWS = 1 << 30


def is_drawn(rate: float, seed: int = _SEED) -> str:
    """Returns SQL that is true for about the share `rate` of customers, the same ones every run."""
    return f"((xxhash64({ID}, {seed}L) & {_DRAWS - 1}) < {round(rate * _DRAWS)})"


def customer_cohorts(ledger: Ledger, cutoff: date) -> DataFrame:
    """Returns the cohort of each customer who started before the cutoff.

    `joined` counts the past cutoffs that are later than the customer's start. `last_left` counts
    those later than their last departure, and is null if they never left. For example, it is 0 for
    someone who left last week. `is_gone` is true for a customer who has left and not come back.
    """
    today = literal(cutoff)
    columns = {
        "joined": _cutoffs_after("start", cutoff),
        "last_left": _cutoffs_after("last_end", cutoff),
        "is_gone": life.left_before(today),
    }
    last_end = {"last_end": f"array_max({life.before('terminations', today)})"}
    return select(extend(ledger.customers.where(f"start < {today}"), last_end), columns, keep=[ID])


def count_cohorts(members: DataFrame) -> list[Cohort]:
    """Returns each cohort with its size, from the rows of `customer_cohorts`."""
    counts = aggregate(members, ["joined", "last_left", "is_gone"], {"customers": "count(1)"})
    return [Cohort(*row) for row in counts.collect()]


def sampling_rates(cohorts: Sequence[Cohort], split: Split, most_rows: int) -> tuple[float, float]:
    """Returns the shares of leavers and of stayers to draw, for at most about `most_rows` rows.

    A leaver here is a customer who has left since the oldest cutoff of `split`. Leavers and stayers
    may each fill half of `most_rows`, and also whatever the others leave unused.
    """
    # The rows that leavers and stayers would give if all were drawn. Both are divisors below, so
    # they start at 1.
    cutoffs, rows_by_has_left = split.cutoffs, {True: 1, False: 1}
    for cohort in cohorts:
        rows_by_has_left[cohort.left is not None and cohort.left < max(cutoffs)] += (
            cohort.most_rows(cutoffs)
        )
    leavers, stayers = (
        min(
            1.0, max(most_rows / 2, most_rows - rows_by_has_left[not left]) / rows_by_has_left[left]
        )
        for left in (True, False)
    )
    return leavers, stayers


def labelled_sample(
    ledger: Ledger,
    members: DataFrame,
    options: ScoringOptions,
    split: Split,
    rates: tuple[float, float],
) -> DataFrame:
    """Returns the training set of the drawn customers, with each row's weight in `WEIGHT`.

    It has a row for each cutoff of `split` and each drawn customer who was active then, with their
    features and whether they went on to leave. If leavers are drawn four times as often as stayers,
    a leaver's rows weigh 1 and a stayer's 4.

    `members` is from `customer_cohorts`, and `rates` from `sampling_rates`.
    """

    def labelled(source: Ledger) -> DataFrame:
        return training_set(
            source,
            cutoff_dates(split.cutoffs, options.cutoff),
            horizon=options.horizon,
            lead=options.lead,
            current_attributes=options.current_attributes,
        )

    if min(rates) == 1:
        return extend(labelled(ledger), {WEIGHT: "1D"})
    is_leaver = f"coalesce(last_left < {max(split.cutoffs)}, false)"
    leavers, stayers = rates
    drawn = members.where(
        f"IF({is_leaver}, {is_drawn(leavers)}, {is_drawn(stayers)} AND NOT is_gone)"
        f" AND joined >= {min(split.cutoffs)}"
    )
    weights = select(drawn, {WEIGHT: f"IF({is_leaver}, 1D, {leavers / stayers}D)"}, keep=[ID])
    return labelled(_restrict_ledger(ledger, drawn)).join(weights.hint("broadcast"), ID)


def _cutoffs_after(day: str, cutoff: date) -> str:
    """Returns SQL for how many past cutoffs are later than the date in the column `day`.

    In a month that is too short for the cutoff's day of the month, the cutoff is its last day.
    """
    is_reached = f"dayofmonth({day}) >= least({cutoff.day}, dayofmonth(last_day({day})))"
    return f"({month_of(cutoff)} - {month_number(day)} - IF({is_reached}, 1, 0))"


def _restrict_ledger(ledger: Ledger, customers: DataFrame) -> Ledger:
    """Returns the ledger with only these customers' rows, so that features cost less to compute.

    The subscriptions' `grace_steps` stay whole, since no feature reads them.
    """

    def restrict(rows: DataFrame) -> DataFrame:
        return rows.join(customers.select(ID).toDF(ID).hint("broadcast"), ID, "left_semi")

    subscriptions, bills = ledger.subscriptions, ledger.bills
    return replace(
        ledger,
        customers=restrict(ledger.customers),
        bills=bills
        and Bills(restrict(bills.charges), restrict(bills.years), restrict(bills.changes)),
        subscriptions=subscriptions
        and replace(
            subscriptions,
            lines=restrict(subscriptions.lines),
            paid_lines=restrict(subscriptions.paid_lines),
            changes=restrict(subscriptions.changes),
        ),
        events={name: replace(log, rows=restrict(log.rows)) for name, log in ledger.events.items()},
    )
