"""The outputs `restatements` and `reported_mrr`: today's MRR against what was reported before.

A month is *closed* once `churn-etl close` has recorded it as reported, and *open* until then. A
closed month is compared with that record, and an open one with the previous run. The terminal, the
page and the workbook all read this one comparison, and the check `restated` takes from it the
customers whom its message names. The queries are in `audit/restated_customers.py`.

Histories are compared as *steps*: the `cents` by which a customer's MRR moved in a `month`. A month
is a number, as in `months.py`. Where the earlier side has no steps, only the months' totals are
compared. The previous run keeps its totals in its manifest, under the key `FIGURES`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from pyspark.sql import DataFrame

from churn_etl.anomalies.restated_figures import FIGURES, Months, read_figures
from churn_etl.audit import restated_customers
from churn_etl.audit.closed_records import Closed
from churn_etl.audit.published_results import PublishedTable, Results
from churn_etl.engine.failures import root_cause
from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError
from churn_etl.ledger.days import month_start
from churn_etl.metrics.audit_records import MovedMonth, ReportedMonth, Restatement
from churn_etl.metrics.records import Retention
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day, first_incomplete_month, month_of
from churn_etl.outputs.columns import CUSTOMER, MONTH, Column
from churn_etl.outputs.customers import customer_changes_of, largest_changes
from churn_etl.outputs.output import (
    SUBSCRIPTIONS,
    EarlierRuns,
    Output,
    RunContext,
    described_output,
)
from churn_etl.outputs.retention import retention_of
from churn_etl.publishing.tables import read_back
from churn_etl.schema import ID, Content, Table
from churn_etl.sql import aggregate, money, month_number, numbers_from_one, select

_AMOUNTS = dict.fromkeys(("mrr_opening", "mrr_closing"), Content.NUMBER)
_MOVEMENTS = Table(
    "the previous mrr_movements", {ID: Content.KEY, "month": Content.DATE, **_AMOUNTS}
)
_NO_ROWS = {ID: "CAST(NULL AS STRING)", "month": "0", "was": "0L", "now": "0L"}


@dataclass(frozen=True)
class Comparison:
    """The customers and the months whose closing MRR is not what was closed or last published."""

    # `customerID`, `month`, and the cents that the MRR `was` and is `now`.
    rows: DataFrame
    # The months that differ, and a capped list of `rows` for people to read.
    moved: Sequence[MovedMonth] = ()
    largest: Sequence[Restatement] = ()
    # Why the previous run's customers were not compared, although it listed them.
    warning: str | None = None


def with_history(context: RunContext, results: Results, closed: Closed) -> RunContext:
    """Returns the context with its `history`: the last manifest, closed months and earlier steps.

    `results` is what the output prefix holds. The steps come from the latest `mrr_movements` there,
    unless a later run published `monthly_mrr` without it. If they cannot be read, `history.warning`
    says why.

    Call this before any outputs are built, because opening a table changes the session's settings.
    """
    history = EarlierRuns(results.manifest, closed)
    if not (context.options.needs_ledger and SUBSCRIPTIONS.holds(context.options)):
        return replace(context, history=history)
    movements, totals = results.table("mrr_movements"), results.table("monthly_mrr")
    # `beside` is `movements` if one run wrote both tables. A lower `position` is a later run.
    beside = results.table_beside("mrr_movements", totals)
    if (
        movements
        and movements.as_of
        and (beside or not totals or movements.position < totals.position)
    ):
        end = first_incomplete_month(movements.as_of)
    elif beside and (figures := read_figures(results.manifest.get(FIGURES))):
        # The manifest gives no as-of date for the table, so its months end with the stored totals.
        movements, end = beside, max(figures) + 1
    else:
        return replace(context, history=history)
    try:
        history = replace(
            history, steps=_previous_steps(context, results, movements), steps_end=end
        )
    except Exception as error:
        history = replace(history, warning=_not_compared(error))
    context.restore_shuffle_size()
    return replace(context, history=history)


def comparison_of(context: RunContext) -> Comparison:
    """Returns the run's comparison, which is computed on first use."""
    return context.once(_compare_what_can_be_read, context.history)


def reported_months(context: RunContext) -> list[ReportedMonth]:
    """Returns the rows of `reported_mrr`."""
    return context.history.closed.reported(retention_of(context).mrr or ())


def _previous_steps(context: RunContext, results: Results, table: PublishedTable) -> DataFrame:
    """Returns the steps in a published `mrr_movements`. Raises if its files have been changed."""
    if not results.is_intact(table):
        raise ChurnError(f"{shown(table.path)} is not as that run published it")
    rows = read_back(context.session, _MOVEMENTS, table.path, table.kind, table.version)
    columns = {"month": month_number("month"), "cents": "mrr_closing - mrr_opening"}
    return select(rows, columns, keep=[ID])


def _not_compared(error: Exception) -> str:
    """Returns the warning for a previous `mrr_movements` that this error kept from being read."""
    cause = root_cause(error).removeprefix("ChurnError: ").rstrip(".")
    return (
        f"The previous run's mrr_movements could not be read ({cause}). So open months were"
        " compared by their totals, and restatements lists no customer for them."
    )


def _compare_what_can_be_read(context: RunContext) -> Comparison:
    """Returns `_compare`. If that fails, tries again without the previous run's steps, and warns.

    Those steps are read lazily, so another run may have replaced their files by now.
    """
    history = context.history
    try:
        return _compare(context, history)
    except Exception as error:
        if history.steps is None:
            raise
        return _compare(context, replace(history, steps=None, warning=_not_compared(error)))


def _compare(context: RunContext, history: EarlierRuns) -> Comparison:
    """Returns the customers and the months that changed. A first run needs no query for that."""
    closed, whole = history.closed, context.data.ledger.months
    # The closed months of which only the total is on record, and no customer's MRR.
    unknown = [month for month in closed.numbers if first_day(month) in closed.totals_only]
    first = 0
    if closed.numbers.start in unknown:
        # Start where the customers are on record, or every one of them would differ.
        first = min({*closed.numbers, closed.first_open} - {*unknown})
    end = max(closed.first_open, 0 if history.steps is None else history.steps_end)
    months = range(first, min(end, whole.stop))
    rows = _restated_rows(context, history, months, unknown)

    changes: dict[int, tuple[int, Decimal]] = {}
    largest: list[Restatement] = []
    if rows is not None:
        sums = aggregate(rows, ["month"], {"customers": "count(1)", "cents": "sum(now - was)"})
        changes = {row.month: (row.customers, as_money(row.cents)) for row in sums.collect()}
        # The last argument gives each row's `closed`.
        listed = largest_changes(context, rows, "was", "now", f"month < {closed.first_open}")
        largest = [Restatement(*row) for row in listed]
    else:
        rows = select(numbers_from_one(context.session.spark, 0), _NO_ROWS)

    previous = read_figures(history.manifest.get(FIGURES)) or {}
    if not (changes or previous or closed.months):
        return Comparison(rows, warning=history.warning)
    by_customer = {*months} - {*unknown}
    moved = _moved_months(previous, closed, retention_of(context), changes, by_customer)
    return Comparison(rows, moved, largest, history.warning)


def _moved_months(
    previous: Months,
    closed: Closed,
    retention: Retention,
    changes: Mapping[int, tuple[int, Decimal]],
    by_customer: Collection[int],
) -> list[MovedMonth]:
    """Returns the months whose MRR differs from what was closed or, if open, from `previous`.

    The months in `by_customer` were compared customer by customer, and `changes` has how many
    changed in each, and by how much in all. Any other month is compared by its total.
    """
    now = {month_of(row.month): row.mrr_closing for row in retention.mrr or ()}
    totals = {month_of(row.month): row.mrr_closing for row in closed.months} | {
        month: Decimal(f"{figures['mrr_closing']:.2f}")
        for month, figures in previous.items()
        if month >= closed.first_open and "mrr_closing" in figures
    }
    if not (known := [*totals, *changes]):
        return []
    moved = []
    for month in range(
        min([*known, *now]), min(max(known) + 1, first_incomplete_month(retention.as_of))
    ):
        # A month before the first of either history had no MRR.
        closing, customers, was = now.get(month, Decimal(0)), None, totals.get(month, Decimal(0))
        if month in by_customer:
            customers, change = changes.get(month, (0, Decimal(0)))
            was = closing - change
        if customers or was != closing:
            is_closed = month < closed.first_open
            moved.append(MovedMonth(first_day(month), is_closed, was, closing, customers))
    return moved


def _restated_rows(
    context: RunContext, history: EarlierRuns, months: range, unknown: Sequence[int]
) -> DataFrame | None:
    """Returns `Comparison.rows` for `months`, or None if no customer's MRR is known to differ.

    The `unknown` months get no rows, because only their totals were recorded when they were closed.
    """
    session, cache, closed_steps = context.session, context.data.cache, None
    if path := history.closed.changes_path:
        stored = session.spark.read.parquet(session.storage.for_reader(path))
        columns = {"month": month_number("month"), "cents": "CAST(mrr_change * 100 AS BIGINT)"}
        closed_steps = select(stored, columns, keep=[ID])
    earlier = restated_customers.earlier_steps(
        closed_steps, history.steps, history.closed.first_open
    )
    if not (earlier and months):
        return None
    moving = customer_changes_of(context).where("opening != closing")
    now = select(moving, {"cents": "closing - opening"}, keep=[ID, "month"])
    differences = cache.checkpoint(restated_customers.step_differences(now, earlier, months))
    if not differences.count():
        return None
    return cache.checkpoint(restated_customers.restatements(now, differences, months, unknown))


def _restatements(context: RunContext) -> DataFrame:
    """Returns the output `restatements`, whose columns `_COLUMNS` describes."""
    columns = {
        "month": month_start("month"),
        "mrr_was": money("was"),
        "mrr_now": money("now"),
        "closed": "is_closed",
    }
    is_closed = f"month < {context.history.closed.first_open} AS is_closed"
    return select(comparison_of(context).rows.selectExpr("*", is_closed), columns, keep=[ID])


_COLUMNS = (
    CUSTOMER,
    MONTH,
    Column(
        "mrr_was",
        "decimal",
        "The customer's closing MRR as it was closed or, in an open month, as the previous run"
        " at this prefix had it.",
    ),
    Column("mrr_now", "decimal", "Their closing MRR in this run."),
    Column(
        "closed",
        "boolean",
        "Whether the month is closed. A closed month's row stays for as long as the amounts"
        " differ, and an open month's for one run.",
    ),
)
RESTATEMENTS = Output(
    "restatements",
    "movements",
    _restatements,
    SUBSCRIPTIONS,
    most_files=lambda context: 1,
    about="Each customer and month whose closing MRR differs from what was closed or published."
    " If the earlier run left `movements` out of its `--outputs`, no customer can be named.",
    columns=_COLUMNS,
)
REPORTED_MRR = described_output(ReportedMonth, "retention", reported_months, SUBSCRIPTIONS)
