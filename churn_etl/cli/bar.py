"""One bar over the whole run, on a terminal. A log gets a line for each step instead."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from churn_etl.engine.progress import ERASE_LINE, Progress, on_terminal
from churn_etl.engine.session import Session

_WIDTH = 20
_REDRAW_SECONDS = 0.25


def bar_line(progress: Progress, columns: int) -> str:
    done, total = progress.steps_done, len(progress.planned)
    filled = _WIDTH * done // max(total, 1)
    count = f"[{'#' * filled}{'.' * (_WIDTH - filled)}] {done}/{total}  " if total else ""
    running = progress.running[:]
    # A stage that only holds others says nothing beside them.
    names = [name for name in running if name in progress.planned] or running
    # A line that wraps could not be erased.
    return f"{count}{progress.elapsed:.0f} s  {', '.join(names)}"[: columns - 1]


@contextmanager
def shown_progress(session: Session) -> Iterator[Progress]:
    if not on_terminal():
        yield Progress(session)
        return
    progress, finished = Progress(session, quiet=True), threading.Event()

    def draw() -> None:
        while not finished.wait(_REDRAW_SECONDS):
            _overwrite(bar_line(progress, shutil.get_terminal_size().columns))
        _overwrite("")

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield progress
    finally:
        finished.set()
        drawing.join()


def _overwrite(line: str) -> None:
    sys.stderr.write(ERASE_LINE + line)
    sys.stderr.flush()
