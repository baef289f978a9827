"""The rows of the tables that trace a figure, keep it as reported, or compare it with another's.

A month is *closed* once `churn-etl close` has recorded it as reported, and *open* until then. A
*restatement* is a change to the monthly recurring revenue (MRR) of a month that was already closed
or published. *The other system* is one whose MRR the user gives in the section [reconcile] of
churn.toml. Its figures are *theirs*, and churn-etl's are *ours*.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

from churn_etl.metrics.description import CalendarMonth, CustomerId, Shown, described

# The lines of the bridge between opening and closing MRR, and whether each adds or subtracts.
MOVEMENT_SIGNS = {"new": 1, "reactivation": 1, "expansion": 1, "contraction": -1, "churn": -1}


@described(
    "reported_mrr",
    sheet="Reported MRR",
    about="The bridge as reported: closed months never change. Later corrections to them are"
    " summed in the first open month's adjustment. Contraction and churn are positive amounts, to"
    " be subtracted.",
)
class ReportedMonth(NamedTuple):
    """A run writes it once a month has been closed. The first open month opens with the last close
    that was reported.
    """

    month: CalendarMonth
    """The month's first day."""
    closed: bool
    """Whether `churn-etl close` has recorded the month."""
    mrr_adjustment: Annotated[Decimal, Shown("Adjustment")]
    """The signed amount that takes `mrr_opening` to the opening by today's data."""
    mrr_opening: Annotated[Decimal, Shown("Opening MRR")]
    """The `mrr_closing` that was reported for the month before."""
    mrr_new: Annotated[Decimal, Shown("New")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""
    mrr_reactivation: Annotated[Decimal, Shown("Reactivation")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""
    mrr_expansion: Annotated[Decimal, Shown("Expansion")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""
    mrr_contraction: Annotated[Decimal, Shown("Contraction")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""
    mrr_churn: Annotated[Decimal, Shown("Churn")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""
    mrr_closing: Annotated[Decimal, Shown("Closing MRR")]
    """As in `monthly_mrr`. A closed month keeps the amount that was closed."""


# The fields that a reported month shares with `monthly_mrr`.
BRIDGE_AMOUNTS = ("mrr_opening", *(f"mrr_{name}" for name in MOVEMENT_SIGNS), "mrr_closing")


@described(
    "mrr_movements",
    sheet="Movements",
    about="Each change of a customer's MRR in the last twelve months, the latest month first.",
)
class CustomerMovement(NamedTuple):
    month: CalendarMonth
    customer: CustomerId
    name: str | None
    movement: str
    opening: Annotated[Decimal, Shown("Opening MRR")]
    closing: Annotated[Decimal, Shown("Closing MRR")]
    change: Decimal


@described(
    "restatements",
    sheet="Restatements",
    about="Closing MRR that differs from what was closed or, in an open month, from the previous"
    " run's.",
)
class Restatement(NamedTuple):
    month: CalendarMonth
    customer: CustomerId
    name: str | None
    closed: bool
    was: Annotated[Decimal, Shown("MRR was")]
    now: Annotated[Decimal, Shown("MRR now")]
    change: Decimal


@described(
    "mrr_differences",
    sheet="Differences",
    about="Where the other system's MRR differs from ours by over a cent.",
)
class Difference(NamedTuple):
    month: CalendarMonth
    customer: CustomerId
    name: str | None
    likely_cause: str | None
    ours: Decimal
    theirs: Decimal
    change: Annotated[Decimal, Shown("Theirs less ours")]


class MovedMonth(NamedTuple):
    """A restated month: its total closing MRR, or some customer's, has changed."""

    month: date
    closed: bool
    # The closing MRR as it was closed or, in an open month, as the previous run published it.
    was: Decimal
    now: Decimal
    # How many customers changed. None if only the month's total was recorded.
    customers: int | None


class Cause(NamedTuple):
    """The differences of one month that have the same likely cause, which is None if unknown."""

    name: str | None
    customers: int
    # Theirs less ours.
    amount: Decimal


class ComparedMonth(NamedTuple):
    """One month's MRR, as churn-etl and the other system have it."""

    month: date
    ours: Decimal
    theirs: Decimal
    # The largest comes first.
    causes: Sequence[Cause]


@dataclass(frozen=True)
class Audit:
    """What the terminal, the page and the workbook show of these tables.

    Months are in order. A list of customers has the latest month first, and in it the largest
    change first. It holds at most `limits.MAX_LISTED_ROWS` rows.
    """

    moved: Sequence[MovedMonth] = ()
    restatements: Sequence[Restatement] = ()
    reported: Sequence[ReportedMonth] = ()
    movements: Sequence[CustomerMovement] = ()
    # None if churn.toml has no [reconcile].
    compared: Sequence[ComparedMonth] | None = None
    differences: Sequence[Difference] = ()
    # Set if the previous run's table of customers could not be read, so that open months were
    # compared only by their totals.
    warning: str | None = None
