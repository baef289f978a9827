"""Changes to storage that are all taken back if one fails, or if the run is told to stop.

A run first *stages* its outputs, by writing them to a folder of its own. A transaction then moves
each old output aside, and the staged one into its place.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType

from churn_etl.engine.paths import base_name, child, parent
from churn_etl.engine.progress import say
from churn_etl.engine.storage import Storage
from churn_etl.publishing.staging import Staging

# Old outputs wait outside the staging folder, which is deleted even if a rollback fails.
OLD_PREFIX = "_churn-etl-old-"


class Transaction:
    """The changes made so far, each with a way to undo it. `signals` lists interrupts received."""

    def __init__(self, storage: Storage, staging: Staging, signals: list[int]) -> None:
        self._storage, self._staging, self._signals = storage, staging, signals
        self._undo: list[Callable[[], None]] = []

    def before_change(self, undo: Callable[[], None] | None = None) -> None:
        """Stops here if the run was interrupted. Otherwise records how to undo the next change.

        The caller must pass an `undo` that also works if the change was only half made, or never
        begun. This also raises if another run has taken this one for dead and cleared its files.
        """
        if self._signals:
            raise KeyboardInterrupt
        self._staging.confirm_ownership()
        self._undo += [undo] if undo else []

    def vacate(self, path: str) -> None:
        """Moves the old output away from the path, so that a rollback can put it back.

        A rollback first deletes whatever has been put at the path since.
        """
        if self._storage.exists(path):
            aside = child(parent(path), f"{OLD_PREFIX}{base_name(path)}.{self._staging.run_id}")
            self.before_change(partial(self._put_back, aside, path))
            self._storage.move(path, aside)
        self.before_change(partial(self._storage.delete, path))

    def replace(self, path: str) -> None:
        """Moves the staged output to the path, in place of the old one."""
        self.vacate(path)
        self._storage.move(self._staging.path_for(path), path)

    def _put_back(self, aside: str, path: str) -> None:
        """Moves an old output from `aside` back to `path`.

        An object store moves a folder file by file, so a failed move may leave a part in each
        place.
        """
        if not self._storage.exists(aside):
            return
        if not self._storage.exists(path):
            self._storage.move(aside, path)
            return
        if (entry := self._storage.entry(aside)) and entry.is_folder:
            for inner in self._storage.children(aside):
                self._put_back(inner.path, child(path, inner.name))
        self._storage.delete(aside)

    def commit(self) -> None:
        """Keeps the changes made so far, even if a later step fails."""
        self._undo.clear()

    def roll_back(self) -> None:
        """Undoes the changes, the latest first.

        It stops at the first failure, and prints a message instead of raising. The manifest, which
        tells readers that the outputs are whole, is moved away first. So it returns only if all the
        old outputs did.
        """
        try:
            for undo in reversed(self._undo):
                self._staging.confirm_ownership()
                undo()
        except Exception:
            say(f"Could not undo the publishing. The previous outputs are kept as {OLD_PREFIX}*.")


def set_aside(storage: Storage, paths: Iterable[str]) -> Iterator[str]:
    """Yields the old outputs that this run, or a killed one, has moved away from these paths."""
    old = {child(parent(path), OLD_PREFIX + base_name(path)) for path in paths}
    for folder in sorted({*map(parent, old)}):
        for entry in storage.children(folder):
            if entry.path.rpartition(".")[0] in old:
                yield entry.path


@contextmanager
def transaction(storage: Storage, staging: Staging, paths: Iterable[str]) -> Iterator[Transaction]:
    """Yields a `Transaction` for changing these paths, and rolls it back if the block raises.

    On success, the old outputs are deleted. The caller must hold the publishing lease, which keeps
    other runs out.
    """
    with _signals_held() as signals:
        changes = Transaction(storage, staging, signals)
        try:
            yield changes
        except BaseException:
            changes.roll_back()
            raise
        # The results are already published. If this tidying fails, the next run does it.
        with suppress(Exception):
            for old in set_aside(storage, paths):
                storage.delete(old)


@contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Delays Ctrl-C and SIGTERM until the block ends, and yields the list of those received.

    A call that Python interrupted would go on in the JVM, and race with its own rollback.
    """
    held: list[int] = []
    try:
        with handling_stop_signals(lambda number, _: held.append(number)):
            yield held
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def handling_stop_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Calls `handler` on Ctrl-C and SIGTERM within the block. Only the main thread can set one."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier_handler in before.items():
            signal.signal(number, earlier_handler)
