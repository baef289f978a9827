"""The outputs `mrr_lines` and `mrr_differences`, and what readers are shown of the audit tables.

`mrr_lines` traces monthly recurring revenue (MRR) to the rows of [subscriptions], and
`mrr_differences` compares it with the other system's figures in [reconcile].

In the queries, `ours` is churn-etl's MRR and `theirs` the other system's, both in cents at a
month's close. `month` is a number, as in `months.py`. The *ledger* is each customer's history, and
one of its *lines* is what a customer bought and for which days.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from churn_etl.audit.mrr_differences import differences, their_figures
from churn_etl.ledger.days import month_start
from churn_etl.metrics.audit_records import (
    Audit,
    Cause,
    ComparedMonth,
    CustomerMovement,
    Difference,
)
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day, month_of
from churn_etl.outputs.columns import CUSTOMER, MONTH, Column
from churn_etl.outputs.customers import customer_changes_of, largest_changes
from churn_etl.outputs.output import SUBSCRIPTIONS, Need, Output, RunContext, computed_once
from churn_etl.outputs.restatements import comparison_of, reported_months
from churn_etl.schema import ID
from churn_etl.sql import aggregate, count_where, money, select

RECONCILE = Need(
    "[reconcile] in churn.toml",
    lambda options: bool(options.business and options.business.reconcile),
)
_OVER_A_CENT = "abs(theirs - ours) > 1"


@dataclass(frozen=True)
class Reconciliation:
    """The comparison of churn-etl's MRR with that in [reconcile]."""

    # `customerID`, `month`, `ours`, `theirs` and `likely_cause`, where they differ by over a cent.
    rows: DataFrame
    # Both totals for each month that is compared, and the customers' differences for the workbook.
    months: Sequence[ComparedMonth]
    largest: Sequence[Difference]
    # False if the other system's figures are of the as-of date alone.
    is_by_month: bool


def audit_of(context: RunContext) -> Audit:
    """Returns the `Audit` that the terminal, the page and the workbook show, computed once."""
    return context.once(_audit, context.history)


def _audit(context: RunContext) -> Audit:
    """Returns how MRR moved, how it was restated, and how it differs from [reconcile].

    A restatement is a change to a month that was already reported or published. The result is empty
    without [subscriptions], and in a run that needs no ledger.
    """
    options = context.options
    if not (options.needs_ledger and SUBSCRIPTIONS.holds(options)):
        return Audit()
    has_sheets = "retention" in options.outputs
    movements = _recent_movements(context) if has_sheets else []
    comparison = comparison_of(context)
    other = reconciliation_of(context) if RECONCILE.holds(options) else None
    return Audit(
        moved=comparison.moved,
        restatements=comparison.largest,
        reported=reported_months(context) if context.history.closed.months else (),
        movements=movements,
        compared=other.months if other else None,
        differences=other.largest if other else (),
        warning=comparison.warning,
    )


def _recent_movements(context: RunContext) -> list[CustomerMovement]:
    """Returns the customers' changes of MRR in the last twelve whole months, for the workbook.

    The latest month comes first, and in it the largest change. The list is capped.
    """
    year = context.data.ledger.months[-12:]
    rows = customer_changes_of(context).where(
        f"movement IS NOT NULL AND month >= {year.start} AND month < {year.stop}"
    )
    listed = largest_changes(context, rows, "opening", "closing", "movement")
    return [CustomerMovement(*row) for row in listed]


@computed_once
def reconciliation_of(context: RunContext) -> Reconciliation:
    """Returns the customers whose MRR differs, and the totals of each month that is compared.

    Call it only if churn.toml has [reconcile]. A month's totals include the differences of one
    cent, but the lists of customers do not.
    """
    ledger, figures = context.data.ledger, context.data.other_mrr
    assert ledger.subscriptions and figures is not None
    theirs = their_figures(figures, ledger.as_of)
    by_month = aggregate(theirs, ["month"], {"cents": "sum(cents)"})
    totals = {row.month: row.cents for row in by_month.collect()}
    if not (is_by_month := "month" in figures.columns):
        totals.setdefault(month_of(ledger.as_of), 0)
    # With no month to compare, any month gives the columns.
    months = sorted(totals) or [month_of(ledger.as_of)]
    changes, lines = customer_changes_of(context), ledger.subscriptions.lines
    rows = differences(changes, lines, theirs, months, ledger.as_of)
    rows = context.data.cache.checkpoint(rows if totals else rows.limit(0))

    measures = {"customers": count_where(_OVER_A_CENT), "cents": "sum(theirs - ours)"}
    sums = aggregate(rows, ["month", "likely_cause"], measures).collect()
    causes: dict[int, list[Cause]] = defaultdict(list)
    for row in sorted(sums, key=lambda row: (-abs(row.cents), row.likely_cause or "")):
        causes[row.month].append(Cause(row.likely_cause, row.customers, as_money(row.cents)))
    compared = [
        ComparedMonth(
            first_day(month),
            # Our total is theirs, less all the differences.
            as_money(cents) - sum(cause.amount for cause in causes[month]),
            as_money(cents),
            [cause for cause in causes[month] if cause.customers],
        )
        for month, cents in sorted(totals.items())
    ]
    rows = rows.where(_OVER_A_CENT)
    listed = largest_changes(context, rows, "ours", "theirs", "likely_cause")
    return Reconciliation(rows, compared, [Difference(*row) for row in listed], is_by_month)


def _mrr_differences(context: RunContext) -> DataFrame:
    """Returns the output `mrr_differences`: `Reconciliation.rows` with dates and amounts."""
    columns = {
        "month": month_start("month"),
        "mrr_ours": money("ours"),
        "mrr_theirs": money("theirs"),
        "likely_cause": "likely_cause",
    }
    return select(reconciliation_of(context).rows, columns, keep=[ID])


def _mrr_lines(context: RunContext) -> DataFrame:
    """Returns the output `mrr_lines`: the ledger's lines, as `_LINE_COLUMNS` describes them.

    A line's `term_months` is its billing period, and `paid_months` is how much of that its amount
    pays for. The two differ only if the line is prorated.
    """
    ledger = context.data.ledger
    assert ledger.subscriptions
    lines = ledger.subscriptions.lines
    if context.data.totals.left_out:
        # The lines still hold the customers who were left out for having a rejected row.
        lines = lines.join(ledger.customers.select(ID).hint("shuffle_hash"), ID)
    columns = {
        "id": "row_id",
        **{name: f"`{name}`" for name in ("product", "quantity", "start", "end")},
        "amount": money("amount"),
        "currency": "currency",
        "rate": "rate",
        "months": "paid_months",
        "mrr": money("monthly_cents"),
        "prorated": "coalesce(paid_months != term_months, false)",
        "replaced": "is_replaced",
    }
    return select(lines, columns, keep=[ID, "account"])


_LINE_COLUMNS = (
    Column("customerID", "string", "The customer under whom the row counts."),
    Column(
        "account",
        "string",
        "The id in the source. It differs from `customerID` only under a `parent`.",
    ),
    Column("id", "string", "The role `id`. Null without that role."),
    Column("product", "string", "The role `product`. Null without that role."),
    Column("quantity", "double", "The role `quantity`. 1 without that role."),
    Column("start", "date", "The first day that the row covers."),
    Column("end", "date", "The first day that it does not cover. Null if the row is open."),
    Column("amount", "decimal", "What the row charges, in its own currency."),
    Column("currency", "string", "The code of that currency."),
    Column("rate", "double", "That currency's fixed rate."),
    Column("months", "double", "How many months `amount` pays for."),
    Column(
        "mrr",
        "decimal",
        "`amount` ÷ `months`, times `rate`, to the cent. Its sum over the rows that cover a day"
        " is that day's MRR, apart from grace, the floor at 0 and a few cents' rounding of"
        " prorated rows.",
    ),
    Column("prorated", "boolean", "Whether the row pays for only part of a term."),
    Column(
        "replaced", "boolean", 'Whether the next row cut it short, under `overlapping = "replace"`.'
    ),
)
_DIFFERENCE_COLUMNS = (
    CUSTOMER,
    MONTH,
    Column("mrr_ours", "decimal", "The customer's MRR at the month's close, as this run has it."),
    Column("mrr_theirs", "decimal", "Their MRR in `[reconcile]`. The two differ by over a cent."),
    Column(
        "likely_cause",
        "string",
        "The first of these that fits, or null. `a month's delay`: their figure is ours of the"
        " month before or after, unless they never caught up. `discount`: theirs is ours without"
        " the customer's negative rows. `only ours`, `only theirs`: the other figure is 0. `factor"
        " of 12`, `factor of 100`: one side has a year's price, or cents. `tax of 20%`: one side"
        " adds a common tax rate, from 5% to 27%. `discount of 15%`: one side takes off a multiple"
        " of 5% up to 40%, or 50%.",
    ),
)
MRR_LINES = Output(
    "mrr_lines",
    "movements",
    _mrr_lines,
    SUBSCRIPTIONS,
    most_files=RunContext.files_by_size,
    about="Each subscription row that was used, with the arithmetic that gives its MRR."
    " A row that begins with a trial gives two, of which the first is free.",
    columns=_LINE_COLUMNS,
)
MRR_DIFFERENCES = Output(
    "mrr_differences",
    "movements",
    _mrr_differences,
    RECONCILE,
    most_files=lambda context: 1,
    about="Each customer and month on which [reconcile] differs from ours, and the likely cause.",
    columns=_DIFFERENCE_COLUMNS,
)
