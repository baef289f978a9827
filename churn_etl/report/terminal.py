"""The lines that a run prints at its end, which repeat the page's main figures.

MRR is monthly recurring revenue. "The year" is the last twelve whole months, or all that there are.
`Retention` holds the run's result tables. A segment is the customers who share one value of an
attribute, such as the plan "Pro". The *worst* segment has the most leavers beyond everyone's rate,
and more than chance explains.
"""

from collections.abc import Iterator

from churn_etl.metrics.churn_changes import sentences
from churn_etl.metrics.records import Retention
from churn_etl.report import formats
from churn_etl.report.overview import Overview
from churn_etl.report.segments import compare_segments
from churn_etl.report.small_ratios import for_readers
from churn_etl.scoring.records import ScoreSummary


def headline(retention: Retention) -> list[str]:
    """Returns a few lines about MRR, churn and the worst segment, which are safe to print."""
    return [formats.one_line(line) for line in _headline_sentences(retention)]


def _headline_sentences(retention: Retention) -> Iterator[str]:
    """Yields the business's size, the year's churn, an unusual month and the worst segment."""
    if not retention.months:
        ever = f"{retention.leavers:,} of {formats.counted(retention.customers, 'customer')}"
        yield f"As of {formats.day(retention.as_of)}: {ever} left."
        yield "No whole month has passed, so there is no monthly churn yet."
        return
    # Hides the ratios that are based on too few customers.
    retention = for_readers(retention)
    unusual_months = sentences(retention)
    overview, last = Overview.of(retention), retention.months[-1]
    year = overview.recent
    active = f"{formats.counted(last.active_end, 'customer')} active"
    active += f" on {formats.month_end(last.month)}."
    if retention.mrr:
        mrr = retention.mrr[-1]
        yield f"MRR is {formats.priced(mrr.mrr_closing, retention.currency)}, with {active}"
        if retention.mrr_in_grace:
            in_grace = formats.priced(retention.mrr_in_grace, retention.currency)
            unrenewed = formats.counted(retention.customers_in_grace, "customer")
            yield (
                f"Of this MRR, {in_grace} has expired but is within grace_days:"
                f" {unrenewed} had not renewed by then."
            )
        if mrr.net_mrr_retention_12m is not None:
            yield f"Twelve-month net retention is {formats.cell(mrr, 'net_mrr_retention_12m')}."
    else:
        yield active
    yield f"{year.name}: {_churn_clause(retention, overview)}."
    this_year = [text for month, text in unusual_months.items() if month >= year.months[0].month]
    yield from this_year[-1:]
    for worst in compare_segments(retention.segments, overview.customer_churn).worst[:1]:
        yield (
            "The segment with the most excess churn is"
            f" {formats.attribute_words(worst.segment.attribute)} = {worst.name}:"
            f" {formats.cell(worst.segment, 'monthly_churn_rate')} a month,"
            f" against {formats.percent(year.churn_rate, 2)} for all customers."
        )


def _churn_clause(retention: Retention, overview: Overview) -> str:
    """Returns the year's losses: "160 customers left (1.44% a month), taking 3,840 of MRR"."""
    if not overview.recent.churn_rate:
        return "no churn"
    left = f"{formats.counted(overview.recent.total('churned'), 'customer')} left"
    if overview.customer_churn is not None:
        left += f" ({formats.percent(overview.customer_churn, 2)} a month)"
    if retention.mrr:
        lost = formats.priced(overview.recent_mrr.total("mrr_churn"), retention.currency)
        return f"{left}, taking {lost} of MRR"
    # Without MRR, the loss is the leavers' last monthly bills. It is a lower bound if other bills
    # stopped while their customers still counted as active (`unresumed_bills`).
    if not overview.lost_bills:
        return left
    lost = formats.priced(overview.lost_bills, retention.currency)
    at_least = "at least " if overview.unresumed_bills else ""
    return f"{left}, taking {at_least}{lost} of monthly bills"


def score_lines(scores: ScoreSummary) -> list[str]:
    """Returns lines on how many customers are expected to leave, and on how good the model is."""
    # Customers who gave notice to leave count as certain, and the others' risks are not lowered to
    # make up for that. So with any notices, the sum is likely to be too high.
    about = "up to about" if scores.certain_leavers else "about"
    lines = [
        f"Of {formats.counted(scores.customers, 'customer')}, {about}"
        f" {formats.rounded(scores.expected_leavers)} are expected to leave by"
        f" {formats.day_before(scores.window_end)}, taking"
        f" {formats.priced(scores.revenue_at_risk, scores.currency)} of monthly revenue."
    ]
    if scores.certain_leavers:
        lines.append(
            f"That includes {scores.certain_leavers:,} who gave notice, with"
            f" {formats.priced(scores.certain_revenue, scores.currency)}. The model alone, which"
            f" sees no notice, expects {formats.rounded(scores.model_leavers)}."
        )
    return [formats.one_line(line) for line in (*lines, scores.sentence)]
