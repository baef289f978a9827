"""Draws one progress bar for the whole run on a terminal. A log gets a line for each step."""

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
    """Returns a line such as `[#####.....] 3/6  12 s  step`, cut to the terminal's `columns`."""
    done, total = progress.steps_done, len(progress.planned)
    filled = _WIDTH * done // max(total, 1)
    count = f"[{'#' * filled}{'.' * (_WIDTH - filled)}] {done}/{total}  " if total else ""
    running = progress.running[:]
    # The planned steps are those that the bar counts. Name other steps only if none of those runs.
    names = [name for name in running if name in progress.planned] or running
    # Cut the line, because one that wraps could not be erased.
    return f"{count}{progress.elapsed:.0f} s  {', '.join(names)}"[: columns - 1]


@contextmanager
def shown_progress(session: Session) -> Iterator[Progress]:
    """Yields the run's `Progress`. On a terminal, a thread redraws its bar until the block ends."""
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
    """Replaces the terminal's current line."""
    sys.stderr.write(ERASE_LINE + line)
    sys.stderr.flush()
