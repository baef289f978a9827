"""Which test files run on which engine, by the start of their names below tests/."""

_ON_ALL = (
    "engine/test_any_engine.py",
    "engine/test_same_answers.py",
    "engine/test_windows.py",
    "anomalies/test_tally.py",
    "history/test_features_reference.py",
    "history/test_retention_reference.py",
    "ledger/",
    "ingest/test_own_reference.py",
    "anomalies/test_stacking.py",
    "lab/",
    "metrics/test_churn_changes_counts.py",
)
_WITHOUT_JVM = "engine/without_jvm/"
# Connect plans and runs as classic Spark does, and as slowly. Sail is another engine altogether.
_ALSO = {
    "connect": (f"{_WITHOUT_JVM}test_connect.py",),
    "sail": (
        f"{_WITHOUT_JVM}test_auto.py",
        f"{_WITHOUT_JVM}test_sail.py",
        "end_to_end/test_bad_rows.py",
        "end_to_end/test_cases.py",
        "end_to_end/test_lab_parity.py",
        "forecast/test_outputs.py",
        "end_to_end/test_start_page.py",
        "history/test_api.py",
        "ingest/test_invoice_lines.py",
        "ingest/test_own_bad_rows.py",
        "init/test_runs.py",
        "scoring/test_notices.py",
        "scoring/test_review.py",
        "scoring/test_scores.py",
        "ingest/test_own_defaults.py",
        "ingest/test_own_no_leak.py",
        "sources/",
    ),
}


def runs_on(engine, name):
    if engine == "spark":
        return not name.startswith(_WITHOUT_JVM)
    return name.startswith((*_ON_ALL, *_ALSO[engine]))
