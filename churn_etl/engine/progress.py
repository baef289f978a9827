"""Named stages: their progress on the terminal, their names in Spark's UI, and their times."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from pyspark.sql import SparkSession

from churn_etl.redaction import redact

_REPORT_EVERY_SECONDS = 15.0

_Result = TypeVar("_Result")


def say(text: str, *, result: bool = False) -> None:
    """Results go to standard output; all else to standard error."""
    stream = sys.stdout if result else sys.stderr
    encoding = stream.encoding or "utf-8"
    # One write, so that the lines of two threads do not mix.
    stream.write(f"{redact(text)}\n".encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


class Progress:
    def __init__(self, spark: SparkSession) -> None:
        self.seconds: dict[str, float] = {}
        self._context = spark.sparkContext
        self._started = time.monotonic()
        self._group = f"churn-etl-{id(self):x}"

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started, finished = self.elapsed, threading.Event()
        say(f"[{started:5.0f} s] {name}")
        threading.Thread(target=self._report, args=(name, finished), daemon=True).start()
        try:
            with self._described(name):
                yield
        finally:
            finished.set()
            self.seconds[name] = round(self.elapsed - started, 2)

    def side_by_side(
        self, steps: Mapping[str, Callable[[], _Result]], *, timed: bool = True
    ) -> list[_Result]:
        """Runs independent steps so that one's planning overlaps another's tasks."""

        def run(name: str) -> _Result:
            started = self.elapsed
            with self._described(name):
                result = steps[name]()
            if timed:
                self.seconds[name] = round(self.elapsed - started, 2)
            return result

        with ThreadPoolExecutor(len(steps)) as pool:
            futures = [pool.submit(run, name) for name in steps]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                while not all(future.done() for future in futures):
                    self._context.cancelJobGroup(self._group)
                    time.sleep(0.2)
                raise
        return [future.result() for future in futures]

    @contextmanager
    def _described(self, name: str) -> Iterator[None]:
        properties = {"spark.jobGroup.id": self._group, "spark.job.description": name}
        before = {key: self._context.getLocalProperty(key) for key in properties}
        for key, value in properties.items():
            self._context.setLocalProperty(key, value)
        try:
            yield
        finally:
            for key, earlier in before.items():
                self._context.setLocalProperty(key, earlier)  # type: ignore[arg-type]

    def _report(self, name: str, finished: threading.Event) -> None:
        while not finished.wait(_REPORT_EVERY_SECONDS):
            tracker = self._context.statusTracker()
            stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
            done = sum(stage.numCompletedTasks for stage in stages)
            total = sum(stage.numTasks for stage in stages)
            state = f"{done} of {total} current tasks done" if total else "planning"
            say(f"[{self.elapsed:5.0f} s] {name}: {state}")
