"""Runs the checks for missing, repeated or misread input data, and returns their findings.

A **delivery** is the set of input tables that one run reads. `Delivery` summarises it as counts by
day, with one `Log` for each dated table, and a day is a `date.toordinal()`. A **finding**
(`Anomaly`) is a sign that the delivery is wrong, and its `text` is for the user.

`data` is the validated input, and its `ledger` holds the customers, subscriptions, charges and
events in a standard form. `as_of_is_default` says that the as-of date was taken from the data,
because the user gave none.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

from churn_etl.anomalies.accepted_findings import AcceptedFindings
from churn_etl.anomalies.amount_scale import scale
from churn_etl.anomalies.billed_against_mrr import compare_bills_with_mrr
from churn_etl.anomalies.delivery_summary import Delivery, Kind, Log
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.missing_rows import missing_row_findings
from churn_etl.anomalies.outlying_dates import far_dates, main_span, open_ends, stray_as_of
from churn_etl.anomalies.periods import Period
from churn_etl.anomalies.repeated_rows import repeats
from churn_etl.anomalies.sampling import Sample
from churn_etl.anomalies.stacked_subscriptions import measure_shape, misread_rows
from churn_etl.anomalies.summary_queries import tally_accounts, tally_logs
from churn_etl.anomalies.terminations import no_leavers, overlap
from churn_etl.anomalies.unmatched_ids import unmatched
from churn_etl.config.acceptance import CHECKS
from churn_etl.dataset import Dataset


class Inspection(NamedTuple):
    """The findings, in the order of `CHECKS`, and the counts by day that the checks read."""

    findings: list[Anomaly]
    delivery: Delivery


def inspect(data: Dataset, memory: AcceptedFindings, *, as_of_is_default: bool) -> Inspection:
    """Returns the findings of every check that needs no figures from an earlier run.

    Large tables are first checked on a sample of customers. That is enough if the sample shows
    nothing, or only findings that were accepted before (`memory`). Otherwise the checks run again
    on all rows, so that a sample alone never fails a run.
    """
    sample = Sample.sized_for(data.totals)
    found = _inspect(data, sample, as_of_is_default)
    if not sample.one_in:
        return found
    findings = []
    for finding in found.findings:
        if finding.check == "overlap":
            # This check, for leavers who are still billed, counts every customer even in the first
            # pass. The Telco lab's own data always raises it, and a second pass would add nothing.
            findings.append(finding)
        elif known := memory.recall(finding):
            # Keep the accepted text, whose figures were counted on all rows and not on a sample.
            findings.append(replace(finding, text=known.text))
        else:
            return _inspect(data, Sample(), as_of_is_default)
    return Inspection(findings, found.delivery)


def _inspect(data: Dataset, sample: Sample, as_of_is_default: bool) -> Inspection:
    """Returns the findings of one pass of the checks. An empty `Sample()` means all rows."""
    ledger = data.ledger
    observed = {day.toordinal(): rows for day, rows in data.observed_days.items()}
    logs = tally_logs(ledger, data.charges_table, sample)
    accounts = tally_accounts(ledger, data.main_table)
    as_of = ledger.as_of.toordinal()
    delivery = Delivery(
        as_of,
        as_of_is_default,
        logs,
        accounts,
        observed,
        data.observed_table,
        _cancellations(data, logs),
    )
    found = [*review(delivery), *unmatched(data)]
    # For each kind of table: the period from its first row to its last one up to the as-of date.
    spans = {log.kind: past.span for log in logs if (past := log.during(Period(0, as_of))).cells}
    if ledger.subscriptions and data.declared_subscriptions and Kind.SUBSCRIPTIONS in spans:
        latest_start = date.fromordinal(spans[Kind.SUBSCRIPTIONS].last)
        # If churn.toml names no `end` column, a single row that follows another is a finding. A
        # sample could miss that row, so all rows are read.
        has_ends = "end" in data.declared_subscriptions.roles
        rows = (sample if has_ends else Sample()).of(ledger.subscriptions.lines, data.main_table)
        # Count how each customer's rows overlap or renew, and compare that with churn.toml.
        shape = measure_shape(rows, latest_start, ledger.line_keys)
        found += misread_rows(shape, data.declared_subscriptions, ledger.subscriptions.grace_days)
        # Compare what customers were billed with their MRR.
        if Kind.CHARGES in spans:
            found += compare_bills_with_mrr(
                ledger, spans[Kind.CHARGES], partial(sample.of, table=data.charges_table)
            )
    return Inspection(sorted(found, key=lambda finding: CHECKS.index(finding.check)), delivery)


def _cancellations(data: Dataset, logs: Sequence[Log]) -> int:
    """Returns the number of subscription rows that count as cancellations.

    If churn.toml says `overlapping = "replace"`, each row ends the customer's previous one, so a
    row without a price cancels it. The count is then the table's rows less the paid ones. Under any
    other setting it is 0.
    """
    declared = data.declared_subscriptions
    if not declared or declared.overlapping != "replace":
        return 0
    paid = (cell.rows for log in logs if log.kind is Kind.SUBSCRIPTIONS for cell in log.cells)
    return data.totals.table_rows[data.main_table] - sum(paid)


def review(delivery: Delivery) -> list[Anomaly]:
    """Returns the findings of the checks that need only counts by day, and so run no query.

    They look for stray dates, implausible terminations, missing rows, repeated rows, and amounts in
    another unit.
    """
    # Stray dates are reported once, and their rows are then hidden from the other checks.
    stray = stray_as_of(delivery)
    last_day = stray.period.first - 1 if stray and stray.period else delivery.as_of
    main = main_span(delivery)
    span = Period(main.first, last_day)
    found = [
        *([stray] if stray else []),
        *far_dates(delivery, main),
        *open_ends(delivery, last_day),
        *no_leavers(delivery.accounts, span),
        *overlap(delivery.accounts),
    ]
    for whole in delivery.logs:
        log = whole.during(span)
        if log.cells:
            found += missing_row_findings(log, delivery.accounts, last_day)
            found += repeats(log)
            found += scale(log, delivery.accounts) if log.kind is not Kind.EVENTS else ()
    return found
