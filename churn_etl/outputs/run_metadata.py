"""What a run reports about itself, for the terminal, the page, manifest.json and report.txt.

A *cutoff* is a day on which the training set describes each customer, and a *label* says whether
they left afterwards. A *finding* is a sign that the input may be wrong, which the user may accept.

`results` is the outcome of the checks: the accepted findings, and the *notices*, or *suspects*,
which only warn. `data.findings` is something else: the rules that single rows broke.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from churn_etl.config.options import LEAK_WARNING
from churn_etl.engine.paths import parent, resolve, shown
from churn_etl.features.cutoffs import spelled
from churn_etl.features.rows import declared_features
from churn_etl.metrics.records import RunFacts
from churn_etl.outputs.audit import audit_of
from churn_etl.outputs.check_results import CheckResults, for_next_run
from churn_etl.outputs.output import RunContext
from churn_etl.outputs.scores import scores_of
from churn_etl.publishing.manifest import read_manifest
from churn_etl.redaction import redact_all, redact_setting, redact_values
from churn_etl.version import VERSION


def label_warnings(context: RunContext) -> list[str]:
    """Returns warnings about the training data: a possible leak, and cutoffs that have no rows."""
    options, first_start = context.options, context.data.totals.first_start
    warnings = [LEAK_WARNING] * (options.makes_labels and options.current_attributes)
    if early := [day for day in options.cutoffs if not first_start or day <= first_start]:
        warnings.append(
            f"{len(early)} of {len(options.cutoffs)} cutoff(s), up to {spelled(early[-1])}, have no"
            f" rows in the training set: the first customer starts on {first_start}."
        )
    return warnings


def input_warnings(context: RunContext) -> list[str]:
    """Returns all the warnings that are known once the input has been read."""
    return [*context.data.warnings(), *label_warnings(context)]


def _options(context: RunContext) -> dict[str, Any]:
    """Returns the run's options as a flat dictionary, with the as-of date that was really used."""
    options = context.options
    hidden = ("spelling", "business")
    return {
        **{name: value for name, value in vars(options).items() if name not in hidden},
        **asdict(options.spelling),
        "as_of": context.data.as_of or options.stated_as_of(),
        "cutoffs": [*map(spelled, options.cutoffs)],
        "accept": [*map(str, options.acceptances)],
    }


def _feature_descriptions(context: RunContext) -> list[dict[str, str]]:
    """Returns each feature's name, its type, and its wording in the explanation of a score.

    In that wording, N stands for the customer's value.
    """
    features = declared_features(
        context.data.ledger, current_attributes=context.options.current_attributes
    )
    return [{"name": f.name, "type": f.type, "reads": f.phrase.format("N")} for f in features]


def _accepted(results: CheckResults) -> list[tuple[str, str]]:
    """Returns the check's name and the message of each finding that the user accepted."""
    return [(finding.check, finding.text) for finding in results.accepted]


def manifest_details(
    context: RunContext, results: CheckResults, previous: Mapping[str, Any]
) -> dict[str, object]:
    """Returns what manifest.json says besides its list of outputs. `previous` is the last one."""
    data, totals, groups = context.data, context.data.totals, context.options.outputs
    return {
        "inputs": [
            {
                "name": name,
                "path": source.path,
                "rows": totals.table_rows[name],
                "bytes": source.size,
                "version": source.version,
            }
            for name, source in data.sources.items()
        ],
        "options": _options(context),
        "checks": {
            "customers": totals.customers,
            "customers_left_out": totals.left_out,
            "rejected_rows": sum(f.rows for f in data.findings if not f.rule.only_warns),
            "listed_rows": [finding.as_json() for finding in data.findings],
            "unknown_values": dict(data.unknown_counts),
            "events_after_as_of": totals.late_events if data.as_of else None,
            "leavers": totals.leavers,
            "leavers_charged_late": totals.leavers_charged_late,
            "suspect": [{"check": s.check, "message": s.message} for s in results.notices],
            "accepted": [{"check": check, "message": said} for check, said in _accepted(results)],
        },
        "warnings": [
            *input_warnings(context),
            *results.warnings,
            *(scores_of(context).warnings if "scores" in groups else ()),
        ],
        "features": _feature_descriptions(context) if {"features", "scores"} & set(groups) else [],
        **for_next_run(context, results, previous),
        "stage_seconds": context.progress.seconds,
    }


def run_facts(context: RunContext, results: CheckResults) -> RunFacts:
    """Returns what the page and the workbook say about the run, with secrets hidden.

    If the data generator made the input, its manifest says whether the data or dates are made up.
    """
    data, options, storage = context.data, context.options, context.session.storage
    prefix = f"{parent(options.business.path)}/" if options.business else options.input_prefix
    origin = read_manifest(storage, resolve(storage, prefix, "generator-manifest.json"))
    return RunFacts(
        version=VERSION,
        customers=data.totals.customers,
        customers_left_out=data.totals.left_out,
        input_rows=data.totals.table_rows,
        input_paths=redact_all({name: shown(source.path) for name, source in data.sources.items()}),
        options=redact_all(_options(context)),
        stage_seconds=context.progress.seconds,
        warnings=[*input_warnings(context), *filter(None, [results.skipped])],
        rejects=[(f.table, f.rule.reason, f.rows) for f in data.findings if not f.rule.only_warns],
        synthetic=bool(origin.get("synthetic")),
        dates_made_up=bool(origin.get("dates_made_up")),
        late_charges=data.totals.dates_give_label_away,
        suspects=[(suspect.check, suspect.message) for suspect in results.notices],
        accepted=_accepted(results),
        share_left_out=data.totals.share_left_out,
        audit=audit_of(context),
    )


def timing_lines(records: int, federation: float, analytics: float) -> str:
    """Returns the lines of timings, given the number of customers and each phase's seconds.

    They keep the wording of the original telco churn lab, whose instructions tell users to read
    them. There, *federation* is reading and joining the inputs, and *analytics* is all the rest.
    """
    # Casting always takes no time, because the wide table is written once, in its final types.
    return (
        f"Completed analytics pipeline (version {VERSION})\n"
        f"Total time was {federation + analytics:.2f} to generate and process {records} records\n"
        f"Analytics and reporting took {analytics:.2f} seconds\n"
        "Coalescing and casting data for reporting and ML took 0.00 seconds\n"
        f"Federation took {federation:.2f} seconds; configuration follows:"
    )


def timing_report(lines: str, settings: Mapping[str, str]) -> str:
    """Returns the text of report.txt: the timings, and then the settings without secrets."""
    listed = (repr((name, redact_setting(name, value))) for name, value in sorted(settings.items()))
    return f"{lines}\n\n" + redact_values("".join(f"{line}\n" for line in listed), settings)
