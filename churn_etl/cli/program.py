"""Runs a program, which is the ETL or the data generator.

It parses the flags, starts an engine, reports errors and returns the exit status.

The engine is classic Spark, a Spark Connect server, or Sail, which implements Spark's API without
Java and is quicker on small inputs. `--engine auto` tries Sail first, and falls back to Spark.
"""

import argparse
import logging
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import SparkSession

from churn_etl.cli.failure_file import FailureFile
from churn_etl.cli.progress_bar import shown_progress
from churn_etl.engine.auto import why_sail_stopped
from churn_etl.engine.failures import explain
from churn_etl.engine.progress import Progress, say
from churn_etl.engine.session import Session, open_session
from churn_etl.engine.storage import Storage
from churn_etl.errors import INTERRUPTED, ChurnError, Unsupported
from churn_etl.launch.local import on_sail_or_spark
from churn_etl.publishing.transaction import handling_stop_signals
from churn_etl.redaction import redact_values


@dataclass(frozen=True)
class Run:
    """What a program works with once its engine has started."""

    session: Session
    storage: Storage
    progress: Progress

    @property
    def spark(self) -> SparkSession:
        return self.session.spark


def run_program(
    parser: argparse.ArgumentParser,
    argv: Sequence[str] | None,
    app_name: str,
    prepare: Callable[[argparse.Namespace], Callable[[Run], None]],
) -> int:
    """Runs the program, prints any error, and returns the exit status.

    `prepare` checks the flags before an engine starts, and returns the function that does the work.
    """
    try:
        flags = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if not _is_debugging(flags):
        quiet_libraries()
    try:
        _failure_file(flags).clear()
        attempt = partial(_attempt, flags, app_name, prepare(flags))
        if flags.engine != "auto":
            return attempt(flags.engine)
        if getattr(flags, "remote", None):
            return attempt("spark")
        # Starting again is safe, because nothing is published until Sail has run its last query.
        return on_sail_or_spark(attempt, sys.argv[1:] if argv is None else argv, say)
    except KeyboardInterrupt as stop:
        say("Interrupted.")
        _failure_file(flags).write(stop, "Interrupted.", INTERRUPTED)
        return INTERRUPTED
    except Exception as error:
        return _report(error, flags, {})


def _failure_file(flags: argparse.Namespace) -> FailureFile:
    # The generator has no --failure-file.
    return FailureFile(getattr(flags, "failure_file", None))


def quiet_libraries() -> None:
    """Hides the libraries' own warnings and logs. A user cannot act on them."""
    warnings.filterwarnings("ignore", module=r"(pyspark|pandas|pyarrow|openpyxl)\b")
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "py4j", "sqlglot"):
        logging.getLogger(name).disabled = True
    logging.getLogger("py4j").setLevel(logging.CRITICAL)


def _is_debugging(flags: argparse.Namespace) -> bool:
    return flags.log_level in ("DEBUG", "TRACE", "ALL")


def _attempt(
    flags: argparse.Namespace, app_name: str, work: Callable[[Run], None], engine: str
) -> int:
    """Does the work on one engine, and returns the exit status.

    With the engine "auto", the work is tried on Sail. If Sail cannot do it, this raises
    `Unsupported`, so that the caller can start again on Spark.
    """
    remote = getattr(flags, "remote", None)
    with (
        open_session(app_name, flags.log_level, engine, remote) as session,
        # Ctrl-C and a scheduler's SIGTERM raise KeyboardInterrupt, so the run unwinds as for any
        # error, and deletes its half-written outputs. PySpark's own handler would call the JVM in
        # the middle of another call, and fail.
        handling_stop_signals(signal.default_int_handler),
    ):
        settings = session.settings()
        try:
            _failure_file(flags).clear(session.storage)
            with shown_progress(session) as progress:
                if engine == "auto":
                    # This is printed when the first step ends. Until then, Sail may still refuse.
                    progress.preface = "Engine: Sail, since it is quicker than Spark at this size."
                work(Run(session, session.storage, progress))
        except Exception as error:
            if engine == "auto" and (reason := why_sail_stopped(error)):
                raise Unsupported(redact_values(reason, settings, session.secrets)) from None
            # Report it now, because the JVM's details of an error are gone once the session stops.
            return _report(error, flags, settings, session)
    return 0


def _report(
    error: Exception,
    flags: argparse.Namespace,
    settings: dict[str, str],
    session: Session | None = None,
) -> int:
    """Prints the error, records it for --failure-file, and returns the exit status for it.

    It hides the session's secrets, and any password among Spark's `settings`.
    """
    hide = partial(redact_values, settings=settings, secrets=session.secrets if session else ())
    details = "".join(traceback.format_exception(error)) if _is_debugging(flags) else ""
    message = hide(explain(error))
    status = error.exit_status if isinstance(error, ChurnError) else 1
    say(f"{hide(details)}Error: {message}")
    _failure_file(flags).write(error, message, status, session.storage if session else None)
    return status
