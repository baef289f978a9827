"""Runs the named steps of a job: prints progress, names them in Spark's UI, and times them."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from churn_etl.redaction import redact

if TYPE_CHECKING:
    from churn_etl.engine.session import Session

ERASE_LINE = "\r\x1b[K"

_Result = TypeVar("_Result")
# The errors of `side_by_side`'s steps, in the order in which they happened. Nested calls share one
# list. The first error is the cause, and later ones may be mere effects of the cancelling.
_failures: ContextVar[list[Exception]] = ContextVar("failures")


def on_terminal() -> bool:
    """Whether standard error is a terminal that can show a progress bar."""
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def say(text: str, *, result: bool = False) -> None:
    """Prints a line without secrets: a result to standard output, all else to standard error."""
    stream = sys.stdout if result else sys.stderr
    encoding = stream.encoding or "utf-8"
    # The progress bar may be on this line. It is drawn again below.
    erase = ERASE_LINE if stream.isatty() and on_terminal() else ""
    # One write, so that the lines of two threads do not mix.
    stream.write(f"{erase}{redact(text)}\n".encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


class Progress:
    """Tracks a run's steps. Unless it is `quiet`, it prints a line as each step ends."""

    def __init__(self, session: "Session", *, quiet: bool = False) -> None:
        # The duration of each step that has succeeded, by its name.
        self.seconds: dict[str, float] = {}
        self.planned: list[str] = []
        self.running: list[str] = []
        # A line to print when the next step ends, even if `quiet`. It says which engine was chosen.
        self.preface = ""
        self._engine, self._quiet = session.engine, quiet
        self._started = time.monotonic()
        # The label on all of this run's queries, by which the engine can cancel them.
        self._group = f"churn-etl-{id(self):x}"

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def steps_done(self) -> int:
        """How many of the steps that `plan` announced have succeeded."""
        return sum(name in self.seconds for name in self.planned)

    def plan(self, names: Iterable[str]) -> None:
        """Announces steps that the run will take, so that each line can say "3 of 8"."""
        self.planned = list(dict.fromkeys([*self.planned, *names]))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Times the block as the step `name`, and labels its queries with that name."""
        started = self.elapsed
        self.running.append(name)
        try:
            with self._engine.labelled(self._group, name):
                yield
        finally:
            self.running.remove(name)
        self.seconds[name] = round(self.elapsed - started, 2)
        if self.preface:
            preface, self.preface = self.preface, ""
            say(preface)
        if not self._quiet:
            count = f" ({self.steps_done} of {len(self.planned)})" if name in self.planned else ""
            say(f"[{self.elapsed:5.0f} s] {name}: done in {self.seconds[name]:.1f} s{count}")

    def side_by_side(
        self, steps: Mapping[str, Callable[[], _Result]], *, timed: bool = True
    ) -> list[_Result]:
        """Runs independent steps in threads, and returns their results in order.

        `steps` maps each step's name to its function. One step's planning then overlaps another's
        tasks. The first failure cancels the run's queries, and is raised once every step has ended.
        Steps that are not `timed` print no line.
        """

        def run(name: str) -> _Result:
            token = _failures.set(failures)
            try:
                with self.stage(name) if timed else self._engine.labelled(self._group, name):
                    return steps[name]()
            except Exception as error:
                failures.append(error)
                raise
            finally:
                _failures.reset(token)

        failures = _failures.get([])
        with ThreadPoolExecutor(max(len(steps), 1)) as pool:
            futures = [pool.submit(run, name) for name in steps]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    if error := future.exception():
                        raise failures[0] if failures else error
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                # Cancel again and again, because a step that is still running may start another
                # query.
                while not all(future.done() for future in futures):
                    self._engine.cancel(self._group)
                    time.sleep(0.2)
                raise
        return [future.result() for future in futures]
