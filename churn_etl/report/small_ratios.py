"""Hides the ratios that are based on too few customers, before a reader sees them.

The page, the workbook and the terminal all start from `for_readers`, so they hide the same ones.
That function also recasts a few figures that are right in an output, but would mislead a reader.
Each table's description (`metrics/description.py`) says which columns are ratios, and how many
customers each needs.

A *segment* is the customers who share one value of an attribute, such as the plan "Pro". A bill
that stops is *lost* if its customer is gone by that month's end, and *missed* if they still count
as active.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from decimal import Decimal

from churn_etl.metrics.description import DESCRIPTIONS, FEWEST_CUSTOMERS, hide_small_ratios
from churn_etl.metrics.estimates import wilson_interval
from churn_etl.metrics.records import CohortMonth, Month, Retention, Segment, TrialMonth
from churn_etl.months import first_day, month_of
from churn_etl.report.overview import Overview
from churn_etl.report.segments import compare_segments


def for_readers(retention: Retention) -> Retention:
    """Returns the run's result tables as a reader sees them, with None for each small ratio.

    A small ratio is one of too few customers. There is one exception: a segment that loses more
    customers than chance explains keeps its monthly churn rate, however small the segment is.

    Four other things change:

    - If most leavers stop paying before they count as gone, lost bills are counted as missed.
    - A segment's leavers become a share of all who ever held its value.
    - A month without trials, between two that have some, gets a row of zeros.
    - If some customers hold two plans at once, the attribute plan is renamed "main plan", because
      each counts only under the plan of their largest subscription. Other attributes are renamed
      alike.
    """
    overview = Overview.of(retention)
    retention = replace(
        retention,
        months=retention.months
        if overview.lost_bills is not None
        else _as_missed(retention.months),
        segments=[_of_all_holders(segment) for segment in retention.segments],
        trials=_with_empty_months(retention.trials),
    )
    tables = {
        field.name: hide_small_ratios(rows, retention)
        for field in fields(retention)
        if isinstance(rows := getattr(retention, field.name), list | tuple)
        and rows
        and type(rows[0]) in DESCRIPTIONS
    }
    standing_out = compare_segments(retention.segments, overview.customer_churn).standing_out
    exempt = {row.segment for row in standing_out}
    tables["segments"] = [
        shown._replace(monthly_churn_rate=full.monthly_churn_rate) if full in exempt else shown
        for full, shown in zip(retention.segments, tables.get("segments", ()), strict=True)
    ]
    main = {name: f"main {name}" for name in retention.mixed_attributes}
    for name, rows in tables.items():
        if main and rows and "attribute" in rows[0]._fields:
            tables[name] = [r._replace(attribute=main.get(r.attribute, r.attribute)) for r in rows]
    tables["dated_attributes"] = [main.get(name, name) for name in retention.dated_attributes]
    return replace(retention, **tables)  # type: ignore[arg-type]


def cohorts_have_shares(cells: Sequence[CohortMonth]) -> bool:
    """Returns whether a table of these cohorts shows shares, and not customers or amounts.

    All cells of a table have one unit. It is shares if at least a third of the cohorts started with
    `FEWEST_CUSTOMERS` or more.
    """
    sizes = {cell.cohort: cell.customers for cell in cells}.values()
    return 3 * sum(size >= FEWEST_CUSTOMERS for size in sizes) >= len(sizes)


def _as_missed(months: Sequence[Month]) -> list[Month]:
    """Returns the months with `revenue_lost` moved into `revenue_missed`.

    Where most leavers' bills already count as missed, the few that count as lost would be mistaken
    for the whole loss.
    """
    return [
        row._replace(revenue_missed=row.revenue_missed + row.revenue_lost, revenue_lost=Decimal(0))
        for row in months
    ]


def _of_all_holders(segment: Segment) -> Segment:
    """Returns the segment with its leavers as a share of all who ever held its value.

    Say that 115 of a plan's 400 customers left, and the other 285 (`moved_on`) changed to another
    plan. The output counts customers by their latest plan, so it has 115 of 115. This returns 115
    of 400.
    """
    if not segment.moved_on:
        return segment
    holders = segment.customers + segment.moved_on
    lower, upper = wilson_interval(segment.churned, holders)
    share = segment.churned / holders
    return segment._replace(customers=holders, churned_share=share, lower=lower, upper=upper)


def _with_empty_months(trials: Sequence[TrialMonth]) -> list[TrialMonth]:
    """Returns a row for every month from the first trial to the last, so that time runs evenly."""
    rows = {month_of(row.month): row for row in trials}
    months = range(min(rows), max(rows) + 1) if rows else ()
    return [rows.get(month) or TrialMonth(first_day(month), 0, 0, 0, None) for month in months]
