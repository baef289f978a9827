"""The run's account of itself, for the terminal, the page and the manifest."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from churn_etl.engine.paths import shown
from churn_etl.months import first_day
from churn_etl.options import LEAK_WARNING, Options
from churn_etl.redaction import redact_all
from churn_etl.retention.records import RunFacts
from churn_etl.telco.dataset import Dataset
from churn_etl.version import VERSION


def run_warnings(options: Options, data: Dataset) -> list[str]:
    warnings = data.warnings()
    if options.cutoffs and options.current_attributes:
        warnings.append(LEAK_WARNING)
    return warnings


def _options(options: Options, data: Dataset) -> dict[str, Any]:
    values = asdict(options)
    return {
        **{name: value for name, value in values.items() if name != "spelling"},
        **values["spelling"],
        "as_of": data.as_of or options.as_of,
        "cutoffs": [f"{first_day(month):%Y-%m}" for month in options.cutoffs],
    }


def manifest_details(
    options: Options, data: Dataset, seconds: Mapping[str, float]
) -> dict[str, object]:
    checks = data.checks
    return {
        "inputs": [
            {
                "name": name,
                "path": source.path,
                "rows": checks.table_rows[name],
                "bytes": source.size,
            }
            for name, source in data.sources.items()
        ],
        "options": _options(options, data),
        "checks": {
            "customers": checks.customers,
            "customers_left_out": checks.left_out,
            "rejected_rows": sum(f.rows for f in data.findings if not f.rule.only_warns),
            "listed_rows": [finding.as_json() for finding in data.findings],
            "unknown_values": checks.unknown,
            "events_after_as_of": checks.late_events if data.as_of else None,
            "leavers": checks.leavers,
            "leavers_charged_late": checks.leavers_charged_late,
        },
        "warnings": run_warnings(options, data),
        "stage_seconds": seconds,
    }


def run_facts(
    options: Options, data: Dataset, seconds: Mapping[str, float], origin: Mapping[str, Any]
) -> RunFacts:
    """`origin` is the generator's manifest, if one lies beside the inputs."""
    return RunFacts(
        version=VERSION,
        customers=data.checks.customers,
        customers_left_out=data.checks.left_out,
        input_rows=data.checks.table_rows,
        input_paths=redact_all({name: shown(source.path) for name, source in data.sources.items()}),
        options=redact_all(_options(options, data)),
        stage_seconds=seconds,
        warnings=run_warnings(options, data),
        rejects=[(f.table, f.rule.reason, f.rows) for f in data.findings if not f.rule.only_warns],
        synthetic=bool(origin.get("synthetic")),
        dates_made_up=bool(origin.get("dates_made_up")),
        late_charges=data.checks.dates_give_label_away,
    )
