"""The outputs about contracts: `renewals`, `renewal_rates` and `committed_mrr`.

They belong to the group `retention`. MRR is monthly recurring revenue. A *renewal* is one
customer's product coming due on one day, and `_COLUMNS` lists its possible outcomes. *Committed*
MRR is that of a coming month, given only the changes that are already on record.
"""

from dataclasses import replace

from pyspark.sql import DataFrame

from churn_etl.ledger.committed import committed_cents
from churn_etl.metrics import renewals
from churn_etl.metrics.description import hide_small_ratios
from churn_etl.metrics.records import Retention
from churn_etl.metrics.renewal_records import CommittedMonth, Renewal, RenewalRate, RenewalSummary
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day
from churn_etl.outputs.columns import CUSTOMER, NAME_AND_OWNER, Column
from churn_etl.outputs.output import (
    SUBSCRIPTIONS,
    Output,
    RunContext,
    computed_once,
    described_output,
)
from churn_etl.outputs.retention import retention_of
from churn_etl.outputs.scores import without_holdout
from churn_etl.schema import ID
from churn_etl.sql import money, select

#: [report] Workbook: renewals | The {_MOST_LISTED} largest that are neither signed nor cancelled
_MOST_LISTED = 100


@computed_once
def _stored_renewals(context: RunContext) -> DataFrame:
    """Returns a row for each renewal, with the MRR that was `due` and `renewed`, in cents."""
    cache = context.data.cache
    return cache.checkpoint(renewals.renewals(context.data.ledger, cache), read_side_by_side=True)


def _renewals(context: RunContext) -> DataFrame:
    """Returns the output `renewals`, whose columns `_COLUMNS` describes."""
    columns = {"mrr_due": money("due"), "mrr_renewed": money("renewed"), "outcome": "outcome"}
    kept = [ID, "product", "due_on", "name", "owner"]
    return select(_stored_renewals(context), columns, keep=kept)


@computed_once
def _totals(context: RunContext) -> list[renewals.OutcomeTotal]:
    """Returns the renewals' counts and cents, summed by month and outcome."""
    return renewals.outcome_totals(_stored_renewals(context), context.data.ledger.as_of)


def _renewal_rates(context: RunContext) -> list[RenewalRate]:
    return renewals.renewal_rates(_totals(context), context.data.ledger)


@computed_once
def committed_months(context: RunContext) -> list[CommittedMonth]:
    """Returns the rows of `committed_mrr`."""
    closes = committed_cents(context.data.ledger).items()
    return [CommittedMonth(first_day(month), as_money(cents)) for month, cents in closes]


def retention_with_renewals(context: RunContext) -> Retention:
    """Returns the retention tables, with what the page and the workbook show of renewals."""
    summary = _summary(context) if context.data.ledger.subscriptions else None
    return replace(retention_of(context), renewals=summary)


def _summary(context: RunContext) -> RenewalSummary:
    """Returns what the page and the workbook show of renewals.

    That is the rates by month and for the last twelve whole months, what is due in the next 90
    days, and committed MRR. A rate that rests on too few renewals is None. The largest undecided
    renewals are listed, except those of the call list's control group, whom nobody may contact.
    """
    ledger = context.data.ledger
    totals, year = _totals(context), range(ledger.months.stop - 12, ledger.months.stop)
    last_year = renewals.combined_rate(year.start, [t for t in totals if t.month in year])
    soon, customers_due, largest = renewals.months_due_soon(totals), 0, []
    if soon:
        due = _renewals(context).where(renewals.is_due_soon(ledger.as_of))
        customers_due = due.select(ID).distinct().count()
        undecided = without_holdout(context, due.where("outcome = 'upcoming'"))
        listed = undecided.select(ID, *Renewal._fields[1:])
        listed = listed.orderBy(listed.mrr_due.desc(), ID, "due_on", "product")
        largest = [Renewal(*row) for row in listed.limit(_MOST_LISTED).collect()]
    *rates, last_year = hide_small_ratios([*_renewal_rates(context), last_year], None)
    return RenewalSummary(rates, last_year, soon, customers_due, largest, committed_months(context))


_COLUMNS = (
    CUSTOMER,
    Column("product", "string", "The product that is due. Null without the role `product`."),
    Column(
        "due_on",
        "date",
        "The day on which it is due. A customer has one row for each product and day.",
    ),
    *NAME_AND_OWNER,
    Column(
        "mrr_due",
        "decimal",
        "The monthly amounts of the rows that are due, less the discounts and credits that are"
        " due with them. It is never more than the customer paid for the product the day before.",
    ),
    Column(
        "mrr_renewed",
        "decimal",
        "What the customer pays for the product on the day of renewal, less what was not due."
        " It is 0 unless the outcome is `renewed` or `late`.",
    ),
    Column(
        "outcome",
        "string",
        "Up to the as-of date, one of these. `renewed`: the customer went on paying on that day."
        " `late`: they resumed within 90 days, whatever `grace_days` says. `lost`: they cancelled,"
        " or 90 days have passed. `pending`: they may still renew. After the as-of date, one of"
        " these. `notice`: at least half of the amount is cancelled. `signed`: a paid row of that"
        " product starts on that day. `upcoming`: nothing is decided.",
    ),
)
RENEWALS = (
    Output(
        "renewals",
        "retention",
        _renewals,
        SUBSCRIPTIONS,
        most_files=RunContext.files_by_size,
        about="Each renewal, past or due within twelve months, with its MRR and its outcome.",
        columns=_COLUMNS,
    ),
    described_output(RenewalRate, "retention", _renewal_rates, SUBSCRIPTIONS),
    described_output(CommittedMonth, "retention", committed_months, SUBSCRIPTIONS),
)
