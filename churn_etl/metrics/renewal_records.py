"""The rows of the tables about renewals and committed MRR.

MRR is monthly recurring revenue. A *renewal* is one customer's product coming due on one day. It is
*pending* while it is unpaid but may still be paid late. A future one is *signed* if the next
subscription is already on record, and *with notice* if the customer has cancelled. The as-of date
is the last day that the input covers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

from churn_etl.metrics.description import CalendarMonth, CustomerId, Shown, described

#: [report] Renewals, on the page and in the workbook | The next {SOON_DAYS} days
SOON_DAYS = 90


def _decided(row: "RenewalRate", retention: object) -> int:
    """Returns how many of the month's renewals its rates are based on."""
    return row.due - row.pending


@described(
    "renewal_rates",
    sheet="Renewal rates",
    about="The renewals that were due in each month. The rates leave out those still pending.",
)
class RenewalRate(NamedTuple):
    """There is a row for each whole month in which a renewal was due."""

    month: CalendarMonth
    """The month's first day."""
    due: int
    """How many renewals were due."""
    renewed: int
    """How many of them renewed, on time or late."""
    pending: int
    """How many may still renew late."""
    mrr_due: Annotated[Decimal, Shown("MRR due")]
    """The sum of `mrr_due` in `renewals`."""
    mrr_renewed: Annotated[Decimal, Shown("MRR renewed")]
    """The sum of `mrr_renewed` in `renewals`."""
    renewal_rate: Annotated[float | None, Shown("Rate by count", "share", _decided)]
    """`renewed` ÷ (`due` - `pending`)."""
    net_renewal_rate: Annotated[float | None, Shown("Net rate by MRR", "share", _decided)]
    """`mrr_renewed` ÷ the MRR due of those that are not pending. Upgrades can take it over 100%."""
    gross_renewal_rate: Annotated[float | None, Shown("Gross rate by MRR", "share", _decided)]
    """`net_renewal_rate`, with each renewal counted for at most what was due."""


@described(
    "committed_mrr",
    sheet="Committed MRR",
    about="MRR at each month's end, if every scheduled start, change and cancellation happens, and"
    " everything else renews.",
)
class CommittedMonth(NamedTuple):
    """There is a row for each of the twelve months after the last whole one."""

    month: CalendarMonth
    """The month's first day."""
    mrr_closing: Annotated[Decimal, Shown("Committed MRR")]
    """MRR on the month's last day. No churn or new business is assumed beyond what is on record."""


@described("renewals", sheet="Renewals", about=f"The renewals that are due in {SOON_DAYS} days.")
class RenewalMonth(NamedTuple):
    month: CalendarMonth
    due: int
    mrr_due: Annotated[Decimal, Shown("MRR due")]
    mrr_signed: Annotated[Decimal, Shown("Already signed")]
    mrr_with_notice: Annotated[Decimal, Shown("With notice")]


@described(
    "renewals",
    sheet="Largest renewals",
    about=f"The largest renewals in {SOON_DAYS} days that are neither signed nor cancelled.",
)
class Renewal(NamedTuple):
    customer: CustomerId
    name: str | None
    owner: str | None
    product: str | None
    due_on: date
    mrr_due: Annotated[Decimal, Shown("MRR due")]


@dataclass(frozen=True)
class RenewalSummary:
    """What the page and the workbook show. Ratios of too few renewals are already hidden."""

    rates: Sequence[RenewalRate]
    # The last twelve whole months as one row, whose `month` is the first of them.
    last_year: RenewalRate
    # The next three are about the `SOON_DAYS` after the as-of date.
    soon: Sequence[RenewalMonth]
    customers_due: int
    # Without the control group that --holdout sets aside, since nobody may contact them.
    largest: Sequence[Renewal]
    committed: Sequence[CommittedMonth]
