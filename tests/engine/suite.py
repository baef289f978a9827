"""Which tests run on which engine. Files are given by the start of their paths below tests/.

A test that uses the `spark` fixture runs on Sail, unless it has the mark `jvm` or is listed here
as needing a JVM. A test that uses no engine runs beside those of classic Spark.

`make test` also runs the oracles, the readers and the writers on Spark. CI runs the other tests
there too, except the slow ones. A test with the mark `spark_in_ci` meets Spark only in CI, even if
it is slow or an oracle.

`make test` leaves the long tests to `make test-long`. CI runs both.
"""

# These compare with an oracle, on every engine.
_ORACLES = (
    "history/test_features_reference.py",
    "history/test_retention_reference.py",
    "ingest/test_own_reference.py",
    "ingest/test_products_reference.py",
    "lab/",
    "metrics/test_churn_changes_counts.py",
)
# The seams between engines. These run on every engine too, but `make test` runs them only on Sail.
_OF_SEAMS = (
    "anomalies/test_stacking.py",
    "anomalies/test_tally.py",
    "engine/test_any_engine.py",
    "engine/test_windows.py",
    "ledger/test_billing_events.py",
    "ledger/test_changes.py",
    "ledger/test_schemas.py",
)
# Sail's files are read and written by our own code, and Spark's by Spark. These run on both.
_OF_READERS_AND_WRITERS = (
    "publishing/test_appending.py",
    "publishing/test_tables.py",
    "sources/test_limits.py",
    "sources/test_reading.py",
)
_NEEDING_A_JVM = (
    "end_to_end/test_plan_shape.py",
    "end_to_end/test_uris.py",
    "engine/test_cache.py",
    "engine/test_explaining.py",
    "engine/test_settings.py",
    "lakehouse/",
    "platforms/",
    "scoring/test_ranking.py",
)
# These import what only the other engines' environment has.
_WITHOUT_JVM = "engine/without_jvm/"
_OF_CONNECT = f"{_WITHOUT_JVM}test_connect.py"
# The manual shows what a run on Sail prints.
_OF_THE_MANUAL = ("manual/test_pages.py", "manual/test_postgresql.py")
# Sail's environment lacks the tools that these import. None of them needs Sail.
_NEEDING_DEVELOPMENT_TOOLS = (
    "benchmarks/",
    "config/test_settings.py",
    "report/test_in_browser.py",
    "tools/",
)
# The long tests. An entry may go on after its file, with the start of a test's name.
_LONG = (
    # These start a JVM of their own. `make test` keeps one real spark-submit.
    "end_to_end/test_submit.py::test_after_a_kill",
    "engine/test_jvm.py",
    "engine/test_launcher.py::test_a_run_shows_its_own_lines",
    "engine/test_private_spark.py::test_shuffle_files",
    f"{_WITHOUT_JVM}test_auto.py::test_spark_takes_over",
    f"{_WITHOUT_JVM}test_laptop.py",
    f"{_WITHOUT_JVM}test_same_answers.py::test_sail_gives_sparks_answer",
    # These run whole jobs on Spark, and are not oracles.
    "data_gen/test_telco_clean.py::test_what_it_accepts",
    "end_to_end/test_generator.py::test_other_kinds",
    "end_to_end/test_plan_shape.py",
    "end_to_end/test_uris.py",
    # These start a browser, or follow the manual.
    "report/test_in_browser.py",
    "report/test_layout.py",
    "manual/",
    # These take whole exports of billing systems through `init` and a run.
    "init/test_as_of.py::test_a_billing_systems_export",
    "init/test_billing_systems.py",
    # These measure a model or the forecast on many customers.
    "forecast/test_fitting.py::test_the_bands_hold",
    "forecast/test_mrr.py::test_misses_half_as_much",
    "scoring/test_populations.py",
    # These run the job night after night.
    "anomalies/test_nights.py",
    "audit/test_restatements.py::test_closed_months_never_move",
    "ingest/test_own_defaults.py::test_a_wrong_night",
)


def is_collected(engine, path):
    """Whether any test of this file can run on the engine."""
    if engine == "spark":
        return not path.startswith((_WITHOUT_JVM, *_OF_THE_MANUAL))
    if engine == "connect":
        return path.startswith((*_ORACLES, *_OF_SEAMS, _OF_CONNECT))
    return not path.startswith((*_NEEDING_A_JVM, *_NEEDING_DEVELOPMENT_TOOLS, _OF_CONNECT))


def is_of_seams(path):
    return path.startswith(_OF_SEAMS)


def is_long(path, test):
    return f"{path}::{test.name}".startswith(_LONG)


def runs_on_sail(path, test):
    needs_engine = "spark" in test.fixturenames or path.startswith(_WITHOUT_JVM)
    return needs_engine and is_collected("sail", path) and not test.get_closest_marker("jvm")


def sail_is_enough(path, test):
    """Whether `make test` leaves this test out on Spark."""
    needs_both = path.startswith((*_ORACLES, *_OF_READERS_AND_WRITERS))
    can_wait_for_ci = not needs_both or test.get_closest_marker("spark_in_ci") is not None
    return runs_on_sail(path, test) and can_wait_for_ci
