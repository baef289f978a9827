"""Decides what each sheet of report.xlsx holds. `workbook.py` writes the sheets.

Most sheets show one *described table*. Its rows are of one class, the *record*, whose description
(see `metrics/description.py`) supplies the sheet's name, note, titles and formats. The other sheets
summarise or pivot a table.

- `retention` has the run's tables of customers and revenue. `for_readers` returns them with None
  for each ratio of too few customers.
- `scores` has the *call list*: the customers who are most worth contacting before they leave. A
  random part of it may be *held out*, uncalled, as a control group.
- `review` says what became of the customers whom an earlier run scored.
- A *bridge* leads from an opening amount to a closing one through gains and losses. MRR is monthly
  recurring revenue.
- A *segment* is the customers who share one value of an attribute, such as the plan "Pro".
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from churn_etl.forecast.records import (
    Backtest,
    Forecast,
    ForecastMonth,
    LifetimeValue,
)
from churn_etl.limits import MAX_LISTED_ROWS
from churn_etl.metrics.audit_records import (
    BRIDGE_AMOUNTS,
    Audit,
    CustomerMovement,
    Difference,
    ReportedMonth,
    Restatement,
)
from churn_etl.metrics.churn_changes import sentences
from churn_etl.metrics.description import (
    DESCRIPTIONS,
    FEWEST_CUSTOMERS,
    Shown,
    ValueFormat,
    hide_small_ratios,
)
from churn_etl.metrics.records import (
    CUSTOMER_COLUMNS,
    ChurnChange,
    CohortMonth,
    CurrencyMonth,
    DriverMonth,
    Month,
    Mover,
    MrrMonth,
    MrrQuarter,
    ProductMonth,
    Reason,
    Retention,
    RunFacts,
    Segment,
    SegmentMonth,
    SurvivalStep,
    TrialMonth,
)
from churn_etl.metrics.renewal_records import (
    CommittedMonth,
    Renewal,
    RenewalMonth,
    RenewalRate,
    RenewalSummary,
)
from churn_etl.report import formats
from churn_etl.report.experiment import review_lines
from churn_etl.report.mrr_years import main_value_note, segment_years
from churn_etl.report.notices import notices
from churn_etl.report.overview import Overview, kinds_of_leaving
from churn_etl.report.small_ratios import cohorts_have_shares, for_readers
from churn_etl.report.survival import MILESTONES, SurvivalCurve
from churn_etl.scoring.records import OwnerTotals, Review, ScoredCustomer, ScoreSummary

#: [report] Workbook: cohorts | {_MOST_COHORT_MONTHS} months of each
_MOST_COHORT_MONTHS = 60

_Rows = list[Sequence[object]]


class FormattedValue(NamedTuple):
    """A cell that has another format than its column's."""

    value: object
    format: ValueFormat | None


class Sheet(NamedTuple):
    """One sheet's content: a name and a note, above a table."""

    name: str
    note: str
    columns: Sequence[Shown]
    rows: Sequence[Sequence[object]]
    # The output that has every row.
    source: str = ""
    # How many rows there are in all, if `rows` holds only the first of them.
    total_rows: int = 0
    # Whether the sheet gets a filter, and a first column that stays in view.
    is_table: bool = True


def sheets(
    retention: Retention | None,
    run: RunFacts,
    scores: ScoreSummary | None,
    forecast: Forecast | None,
    review: Review | None,
    tables: Sequence[Sequence[Any]],
) -> list[Sheet]:
    """Returns the sheets that have any rows, in the workbook's order.

    `tables` holds the records of the run's described outputs. One that this module does not lay out
    gets a plain sheet near the end, so a new table needs no code here.
    """
    shown = retention and for_readers(retention)
    laid_out = [_summary(shown, run, scores, forecast, review)]
    if shown:
        laid_out += [*_monthly_sheets(shown), *_segment_sheets(shown), *_cohort_sheets(shown)]
        laid_out.append(_survival_sheet(shown))
    laid_out += _audit_sheets(run.audit)
    laid_out += _call_lists(scores) if scores else []
    laid_out += _renewal_sheets(retention.renewals) if retention and retention.renewals else []
    laid_out += _forecast_sheets(forecast) if forecast else []
    laid_out += [_review_sheet(review)] if review else []
    names = {sheet.name for sheet in laid_out}
    others = [
        _table_sheet(type(records[0]), hide_small_ratios(records, retention))
        for records in tables
        if records and DESCRIPTIONS[type(records[0])].sheet not in names
    ]
    return [sheet for sheet in (*laid_out, *others, _data_quality(run)) if sheet.rows]


def _table_sheet(
    record: type, records: Sequence[Any], fields: Sequence[str] = (), note: str = ""
) -> Sheet:
    """Returns the sheet of a described table, with the `fields` that are named, or else with all.

    A column that is empty in every row is left out. `note` replaces the description's own.
    """
    table = DESCRIPTIONS[record]
    filled = [
        name
        for name in fields or table.columns
        if any(getattr(row, name) is not None for row in records)
    ]
    return Sheet(
        table.sheet,
        (note or table.about) + _note_on_ratios(record, fields),
        _columns(record, *filled),
        [[getattr(row, name) for name in filled] for row in records],
        table.output,
    )


def _columns(record: type, *fields: str) -> list[Shown]:
    """Returns the title and format that the record's description gives each of these fields."""
    return [DESCRIPTIONS[record].columns[name] for name in fields]


def _note_on_ratios(record: type, fields: Sequence[str]) -> str:
    """Returns a sentence on why some ratios are blank, or "" if none of `fields` can be hidden.

    With no `fields`, it looks at all of the record's. The sentence begins with a space.
    """
    table = DESCRIPTIONS[record]
    columns = _columns(record, *(fields or table.columns))
    fewest = max((column.fewest_customers for column in columns if column.customers), default=0)
    note = f" Ratios based on fewer than {fewest} customers are left out; {table.output} has them."
    return note if fewest else ""


def _summary(
    shown: Retention | None,
    run: RunFacts,
    scores: ScoreSummary | None,
    forecast: Forecast | None,
    review: Review | None,
) -> Sheet:
    """Returns the first sheet: any warnings, and then the headline figures of each result.

    `shown` is the result of `for_readers`.
    """
    rows: _Rows = [(notice.lead, None, notice.text) for notice in notices(run)]
    if shown:
        rows += _retention_figures(shown)
        rows += [("Unusual month", None, text) for text in reversed(sentences(shown).values())]
    rows += _score_figures(scores) if scores else []
    rows += _forecast_figures(forecast) if forecast else []
    rows += [("Review", None, line) for line in review_lines(review)] if review else []
    results = shown or scores or forecast or review
    currency = (results.currency if results else None) or "the currency of the data"
    note = f"Amounts are in {currency}. Made by churn-etl {run.version}."
    columns = [Shown("Figure", "text"), Shown("Value", "count"), Shown("Note", "text")]
    return Sheet("Summary", note, columns, rows, is_table=False)


def _retention_figures(retention: Retention) -> _Rows:
    """Returns the summary's rows about MRR, churn and trials: a name, a value and a note."""
    rows: list[tuple[str, object, ValueFormat, str]] = [("As of", retention.as_of, "day", "")]
    overview = Overview.of(retention)
    if retention.mrr and retention.months:
        mrr, year = retention.mrr[-1], overview.recent_mrr
        on = f"On {formats.month_end(mrr.month)}"
        rows += [
            ("MRR", mrr.mrr_closing, "money", on),
            ("ARR", 12 * mrr.mrr_closing, "money", on),
            ("Average MRR", mrr.arpa, "money", on),
            ("Net MRR retention", mrr.net_mrr_retention_12m, "share", "Over twelve months"),
            ("Gross MRR retention", mrr.gross_mrr_retention_12m, "share", "Over twelve months"),
            ("MRR lost to leavers", year.total("mrr_churn"), "money", year.name),
            ("MRR churn", overview.mrr_churn, "rate", f"A month, {year.name}"),
        ]
    if retention.months:
        last, year = retention.months[-1], overview.recent
        rows += [
            ("Active customers", last.active_end, "count", f"On {formats.month_end(last.month)}"),
            ("Customers who left", year.total("churned"), "count", year.name),
            ("Customer churn", overview.customer_churn, "rate", f"A month, {year.name}"),
        ]
        if retention.has_bills:
            rows.append(("Amount billed", year.total("revenue_closing"), "money", year.name))
        if retention.has_bills and not retention.mrr:
            # If some bills stopped while their customers still counted as active, the true loss is
            # probably higher than the rate.
            unit = "At least this much a month" if overview.unresumed_bills else "A month"
            rows.append(("Revenue churn", overview.revenue_churn, "rate", f"{unit}, {year.name}"))
    if overview.trials.months:
        rows.append(("Trial conversion", overview.trial_conversion, "share", overview.trials.name))
    return [
        (name, FormattedValue(value, value_format), note)
        for name, value, value_format, note in rows
        if value is not None
    ]


def _score_figures(scores: ScoreSummary) -> _Rows:
    """Returns the summary's rows about the customers whom the model expects to leave."""
    by = f"By {formats.day_before(scores.window_end)}, of {scores.customers:,} customers"
    return [
        *(("Warning about the model", None, warning) for warning in scores.warnings),
        ("Expected to leave", scores.expected_leavers, by),
        ("Monthly revenue at risk", FormattedValue(scores.revenue_at_risk, "money"), by),
        ("How good the model is", None, scores.sentence),
    ]


def _forecast_figures(forecast: Forecast) -> _Rows:
    """Returns the summary's rows about the forecast's last month, and about its accuracy."""
    last = forecast.months[-1]
    band = f"{formats.money(last.mrr_closing_lower)} to {formats.money(last.mrr_closing_upper)}"
    on = f"On {formats.month_end(last.month)} (80%: {band}). {forecast.caveat}".strip()
    return [
        ("Forecast MRR", FormattedValue(last.mrr_closing, "money"), on),
        ("How good the forecast is", None, forecast.track_record.sentence),
    ]


def _monthly_sheets(retention: Retention) -> Iterator[Sheet]:
    """Yields the sheets about the whole business: MRR, customers, billing, reasons and trials."""
    yield _table_sheet(MrrMonth, retention.mrr or ())
    yield _table_sheet(MrrQuarter, retention.quarters)
    yield _table_sheet(ProductMonth, retention.products)
    yield _table_sheet(DriverMonth, retention.drivers)
    yield _table_sheet(CurrencyMonth, retention.currencies)
    yield _table_sheet(Month, retention.months, CUSTOMER_COLUMNS)
    if retention.has_bills:
        note = "What was billed in each month, before refunds."
        billing = _table_sheet(Month, retention.months, retention.billing_columns, note)
        yield billing._replace(name="Billing")
    yield _table_sheet(Reason, ())._replace(
        columns=[Shown("Kind", "text"), *_columns(Reason, "reason", "customers", "mrr")],
        rows=[
            (kind, row.reason, row.customers, row.mrr)
            for kind, reasons in kinds_of_leaving(retention.reasons).items()
            for row in reasons
        ],
    )
    yield _table_sheet(ChurnChange, retention.changes)
    yield _table_sheet(TrialMonth, retention.trials)
    if retention.months:
        overview, measure = Overview.of(retention), "MRR" if retention.mrr else "bills"
        month = formats.month(retention.months[-1].month)
        note = f"The largest falls and rises in {measure} of {month}."
        fields = ("name", "customer", "movement", "opening", "closing")
        yield _table_sheet(Mover, [*overview.falls, *overview.rises], fields, note)


def _segment_sheets(retention: Retention) -> list[Sheet]:
    """Returns two sheets: each segment's bridge of MRR over the last year, and its churn."""
    year = Overview.of(retention).recent
    if not year.months:
        # Before a whole month has passed there is no year, and both sheets stay empty.
        return [_table_sheet(SegmentMonth, ()), _table_sheet(Segment, ())]
    movements = (
        *("mrr_new", "mrr_reactivation", "mrr_expansion", "mrr_contraction", "mrr_churn"),
        *("mrr_moved_in", "mrr_moved_out"),
    )
    # Says where a customer counts who holds, say, two plans at once. It is "" if nobody does.
    main = f" {main_value_note(retention)}".rstrip()
    note = f"Each segment's bridge over {year.name}, with retention over twelve months.{main}"
    bridges = _table_sheet(SegmentMonth, (), note=note)._replace(
        columns=_columns(
            SegmentMonth,
            *("attribute", "value", "mrr_opening", *movements, "mrr_closing"),
            *("customers_closing", "net_mrr_retention_12m", "gross_mrr_retention_12m"),
        ),
        rows=[
            (
                *(attribute, segment.name, segment.opening, *map(segment.year.total, movements)),
                *(segment.closings[-1], segment.customers, *segment.retention),
            )
            for attribute, segments in segment_years(retention.segment_months, year, ()).items()
            for segment in segments
        ],
    )
    note = f"{DESCRIPTIONS[Segment].about} Monthly churn is over {year.name}.{main}"
    return [bridges, _table_sheet(Segment, retention.segments, note=note)]


def _cohort_sheets(retention: Retention) -> Iterator[Sheet]:
    """Yields the customers kept and the MRR kept: a row for each cohort, a column for each age.

    The cells are shares, or counts and amounts if too few cohorts are large enough for shares.
    """
    ages = min(_MOST_COHORT_MONTHS, len(retention.months) or 1)
    cohorts = [list(cells) for _, cells in groupby(retention.cohorts, lambda cell: cell.cohort)]
    cut_short = f" Cut short at {ages} months." if len(retention.months) > ages else ""

    def pivoted(name: str, field: str, value_format: ValueFormat, note: str = "") -> Sheet:
        """Returns a sheet with `field` in its cells, and blanks where a cohort is too young."""
        sheet = _table_sheet(CohortMonth, (), [field], note)
        columns = _columns(CohortMonth, "cohort", "customers")
        columns += [Shown(f"Month {age}", value_format) for age in range(ages)]
        rows = [
            [cells[0].cohort, cells[0].customers, *(getattr(cell, field) for cell in cells)]
            + [None] * ages
            for cells in cohorts
        ]
        return sheet._replace(name=name, note=sheet.note + cut_short, columns=columns, rows=rows)

    if cohorts_have_shares(retention.cohorts):
        note = "Each cohort's MRR, as a share of its MRR at the end of month 0."
        customers = pivoted("Cohorts", "retention", "whole percent")
        revenue = pivoted("Revenue cohorts", "mrr_retention", "whole percent", note)
    else:
        note = "Each cohort's {} at the end of each month. The cohorts are too small for shares."
        customers = pivoted("Cohorts", "active", "count", note.format("active customers"))
        revenue = pivoted("Revenue cohorts", "mrr", "money", note.format("MRR"))
    yield customers
    if any(cell.mrr for cell in retention.cohorts):
        yield revenue


def _survival_sheet(retention: Retention) -> Sheet:
    """Returns a row for each survival curve: the share who remain at a few ages, and the median."""
    rows: _Rows = []
    for (attribute, value), steps in groupby(retention.survival, lambda step: step[:2]):
        curve = SurvivalCurve("", list(steps))
        reached = [curve.at(days) for days in MILESTONES.values()]
        shares = [step.survival if step and curve.is_large_enough else None for step in reached]
        name = attribute or "All customers"
        rows.append((name, value, curve.customers, *shares, curve.median_days))
    columns = [*_columns(SurvivalStep, "attribute", "value"), Shown("Customers", "count")]
    columns += [Shown(f"After {age}", "share") for age in MILESTONES]
    columns.append(Shown("Days until half have left", "count"))
    note = (
        f"{DESCRIPTIONS[SurvivalStep].about} Shares of fewer than {FEWEST_CUSTOMERS} customers are"
        " left out; survival has every curve and day, with intervals."
    )
    return _table_sheet(SurvivalStep, (), note=note)._replace(columns=columns, rows=rows)


def _audit_sheets(audit: Audit) -> Iterator[Sheet]:
    """Yields the bridge as it was reported for closed months, and three lists of customers.

    The lists are of those whose MRR changed in a month, those whose past MRR differs from what was
    reported or published, and those whose MRR differs from another system's.
    """
    opening, *others = BRIDGE_AMOUNTS
    fields = ("month", "closed", opening, "mrr_adjustment", *others)
    yield _table_sheet(ReportedMonth, audit.reported, fields)
    for record, rows in (
        (CustomerMovement, audit.movements),
        (Restatement, audit.restatements),
        (Difference, audit.differences),
    ):
        sheet = _table_sheet(record, rows)
        cut = f"Cut short: the latest and largest {len(rows):,} rows; {sheet.source} has all. "
        yield sheet._replace(note=cut * (len(rows) == MAX_LISTED_ROWS) + sheet.note)


def _call_lists(scores: ScoreSummary) -> Iterator[Sheet]:
    """Yields three sheets: whom to call, who has given notice to leave, and each owner's totals.

    An owner is the person who looks after a customer, such as an account manager.
    """
    who = ("name", "customer", "owner")
    fields = (*who, "probability", "monthly_revenue", "revenue_at_risk", "renews_on", "explanation")
    calls = _table_sheet(ScoredCustomer, scores.top, fields)
    holdout = " The control group is left out." if scores.held_out else ""
    yield calls._replace(note=calls.note + holdout, total_rows=scores.called)
    note = "These customers have given notice. The largest come first."
    leaving = _table_sheet(
        ScoredCustomer,
        scores.notices,
        (*who, "monthly_revenue", "mrr_with_notice", "known_end"),
        note,
    )
    yield leaving._replace(name="Leaving", total_rows=scores.gave_notice)
    owners = [row._replace(owner=row.owner or "No owner") for row in scores.owners]
    yield _table_sheet(OwnerTotals, owners)


def _renewal_sheets(renewals: RenewalSummary) -> Iterator[Sheet]:
    """Yields the coming renewals, the past ones' rates, and the MRR that is already on record."""
    yield _table_sheet(RenewalMonth, renewals.soon)
    yield _table_sheet(Renewal, renewals.largest)
    yield _table_sheet(RenewalRate, renewals.rates)
    yield _table_sheet(CommittedMonth, renewals.committed)


def _forecast_sheets(forecast: Forecast) -> Iterator[Sheet]:
    """Yields the forecast, its backtests and the lifetime values."""
    note = (
        f"Customers kept are those of the {forecast.customers:,} on"
        f" {formats.day(forecast.origin)} who have not left. {forecast.caveat}"
    ).strip()
    yield _table_sheet(ForecastMonth, forecast.months, note=note)
    yield _table_sheet(Backtest, forecast.track_record.backtests)
    rate = formats.percent_tick(forecast.discount_rate)
    note = f"{DESCRIPTIONS[LifetimeValue].about} The discount rate is {rate} a year."
    note += f" {forecast.caveat}" if forecast.track_record.is_untried else ""
    values = [
        row._replace(attribute=row.attribute or "All customers") for row in forecast.lifetime_values
    ]
    yield _table_sheet(LifetimeValue, values, note=note)


def _review_sheet(review: Review) -> Sheet:
    """Returns what became of an earlier call list, against its held-out control group."""
    figures: _Rows = [
        ("Scored, and had given no notice", review.scored),
        ("Expected to leave", FormattedValue(review.expected_leavers, "average")),
        ("Left", review.leavers),
        # The format of money gives it two decimals.
        ("AUC", FormattedValue(review.auc, "money")),
    ]
    for name, group in (("Called", review.call), ("Held out", review.holdout)):
        if group.customers:
            figures += [
                (name, group.customers),
                (f"{name}, and left", group.leavers),
                (f"{name}: MRR lost", FormattedValue(group.mrr_lost, "money")),
            ]
    rows: _Rows = [(*figure, None, None) for figure in figures]
    if review.effect is not None:
        share = review.effect, review.effect_lower, review.effect_upper
        saved = review.mrr_saved, review.mrr_saved_lower, review.mrr_saved_upper
        rows += [
            _estimate("Fall in the share who left", "Rise in the share who left", share, "share"),
            _estimate("MRR saved", "MRR that the calls cost", saved, "money"),
        ]
    columns = [Shown("Figure", "text")]
    columns += [Shown(title, "count") for title in ("Value", "Low (95%)", "High (95%)")]
    until = formats.day_before(review.window_end)
    note = f"The scores of {formats.day(review.cutoff)}, up to {until}."
    return Sheet("Review", note, columns, rows, is_table=False)


def _estimate(
    gain: str, loss: str, figures: Sequence[Any], value_format: ValueFormat
) -> Sequence[object]:
    """Returns a row with a name, a value and the two ends of the value's interval.

    `figures` is (value, lower, upper), and the name is `gain`. If the value is negative, the name
    is `loss` and the signs are reversed: (-5, -8, 1) is shown as a loss of 5, from -1 to 8.
    """
    value, lower, upper = figures
    name, *shown = (loss, -value, -upper, -lower) if value < 0 else (gain, value, lower, upper)
    return (name, *(FormattedValue(figure, value_format) for figure in shown))


def _data_quality(run: RunFacts) -> Sheet:
    """Returns the sheet of warnings, faults in the input that the user accepted, and rejects."""
    rows: _Rows = [("Warning", None, text) for text in run.warnings]
    rows += [(f"Accepted: {check}", None, text) for check, text in run.accepted]
    rows += [(f"Rejected from {table}", count, why) for table, why, count in run.rejects]
    columns = [Shown("Kind", "text"), Shown("Rows", "count"), Shown("Finding", "text")]
    return Sheet("Data quality", "", columns, rows, "manifest.json")
