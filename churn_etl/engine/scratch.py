"""A run's temporary folder. It may hold customers' data, so later runs delete abandoned ones."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK, _LOCKED_MARK = "churn-etl-", "in-use.lock", "was-locked"


@contextmanager
def scratch_folder() -> Iterator[str]:
    """Yields a new folder that only this user can read, and deletes it afterwards.

    First it deletes the folders that killed runs left behind. A run locks a file in its folder, and
    then creates the file `_LOCKED_MARK`. A lock ends with its process, so a folder that has the
    mark and a free lock is a killed run's.
    """
    # Imported here, because a job under spark-submit needs no such folder.
    from filelock import FileLock

    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCKED_MARK}"):
        with suppress(OSError, NotImplementedError):
            with FileLock(mark.with_name(_LOCK), blocking=False):
                pass
            shutil.rmtree(mark.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        ExitStack() as held,
    ):
        # Some network disks have no locks. Without the mark, no other run deletes the folder.
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(Path(folder, _LOCK), thread_local=False))
            Path(folder, _LOCKED_MARK).touch()
        yield folder
