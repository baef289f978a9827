"""Which tests run on which engine. Files are given by the start of their paths below tests/.

A test that uses the `spark` fixture runs on Sail, unless it has the mark `jvm` or is listed here
as needing a JVM. A test that uses no engine runs beside those of classic Spark.

`make test` also runs the oracles, the readers and the writers on Spark. CI runs the other tests
there too, except the slow ones. A test with the mark `spark_in_ci` meets Spark only in CI, even if
it is slow or an oracle.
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


def is_collected(engine, path):
    """Whether any test of this file can run on the engine."""
    if engine == "spark":
        return not path.startswith((_WITHOUT_JVM, *_OF_THE_MANUAL))
    if engine == "connect":
        return path.startswith((*_ORACLES, *_OF_SEAMS, _OF_CONNECT))
    return not path.startswith((*_NEEDING_A_JVM, *_NEEDING_DEVELOPMENT_TOOLS, _OF_CONNECT))


def is_of_seams(path):
    return path.startswith(_OF_SEAMS)


def runs_on_sail(path, test):
    needs_engine = "spark" in test.fixturenames or path.startswith(_WITHOUT_JVM)
    return needs_engine and is_collected("sail", path) and not test.get_closest_marker("jvm")


def sail_is_enough(path, test):
    """Whether `make test` leaves this test out on Spark."""
    needs_both = path.startswith((*_ORACLES, *_OF_READERS_AND_WRITERS))
    can_wait_for_ci = not needs_both or test.get_closest_marker("spark_in_ci") is not None
    return runs_on_sail(path, test) and can_wait_for_ci
