"""Chooses between Sail and Spark on this machine, and shares the engine that it starts."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from threading import Lock
from typing import TypeVar

from pyspark.sql import SparkSession

from churn_etl.engine.session import Session, open_session
from churn_etl.errors import ChurnError, Unsupported
from churn_etl.launch.launcher import prepare_local_spark

_Result = TypeVar("_Result")


def on_sail_or_spark(
    attempt: Callable[[str], _Result],
    flags: Sequence[str] = (),
    announce: Callable[[str], None] = lambda line: None,
) -> _Result:
    """Returns `attempt("auto")`, which is on Sail, or `attempt("spark")` if Sail cannot do it.

    `attempt` does the whole work on the engine that it is given, and raises `Unsupported` where
    Sail cannot. So it may be called twice. Sail is not tried if a session is already active, or
    under spark-submit. The command's `flags` size Spark's JVM, and `announce` gets a line that says
    why Spark was chosen.
    """
    if SparkSession.getActiveSession():
        return attempt("spark")
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        announce("Engine: Spark, since spark-submit has started it.")
        return attempt("spark")
    reason = "Sail is not installed (pip install '.[sail]')"
    if find_spec("pysail"):
        try:
            return attempt("auto")
        except Unsupported as error:
            reason = error.reason
    try:
        prepare_local_spark([*flags, "--engine=spark"])
    except ChurnError as error:
        raise ChurnError(f"{reason}.\nSpark would take over, but: {error}") from None
    announce(f"Engine: Spark, since {reason}.")
    return attempt("spark")


@contextmanager
def local_session(app_name: str, flags: Sequence[str] = ()) -> Iterator[Session]:
    """Yields the running session, or else one on Sail if that starts, or else one on Spark."""
    with ExitStack() as stack:
        yield on_sail_or_spark(
            lambda engine: stack.enter_context(open_session(app_name, "OFF", engine)), flags
        )


class SharedEngine:
    """An engine that starts for its first user, and stops when its last user is done.

    A notebook calls `load` again and again, and a process can run only one engine at a time.
    """

    def __init__(self, app_name: str) -> None:
        self._app_name = app_name
        self._running, self._users, self._changing = ExitStack(), 0, Lock()
        self.spark: SparkSession | None = None

    def acquire(self, engine: str) -> SparkSession:
        """Returns the session, for one more user. `engine` is the one to start, if none runs."""
        with self._changing:
            if not self.spark:
                session = self._running.enter_context(open_session(self._app_name, "OFF", engine))
                atexit.register(self._running.close)
                self.spark = session.spark
            self._users += 1
            return self.spark

    def release(self) -> None:
        """Ends one use that `acquire` began, and stops the engine if that was the last."""
        with self._changing:
            self._users -= 1
            if not self._users:
                self.spark = None
                self._running.close()
