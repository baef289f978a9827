"""Writes `--failure-file`: why a run failed, as JSON for a scheduler.

See docs/guides/airflow.md.
"""

import json
import re
from datetime import datetime, timezone
from pathlib import Path

from churn_etl.engine.failures import is_damage, is_storage_failure, root_cause
from churn_etl.engine.progress import say
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError, FindingsError, UsageError
from churn_etl.redaction import redact, redact_all

# How every failure file begins, by which it is told from a user's own file.
_START = b'{\n  "failed_at"'
# A scheme has two letters or more. C:/runs is a local folder.
_URI = re.compile(r"[A-Za-z][A-Za-z\d+.-]+:/")
_WORTH_A_RETRY = ("storage", "interrupted", "unexpected")


def kind_of(error: BaseException) -> str:
    """Returns the word by which a scheduler tells this failure from others.

    "finding" means that the checks found signs of wrong input or scores. "input" is any other error
    of ours, or a file that could not be decoded.
    """
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, UsageError):
        return "usage"
    if isinstance(error, FindingsError):
        return "finding"
    if is_storage_failure(error):
        return "storage"
    return "input" if isinstance(error, ChurnError) or is_damage(error) else "unexpected"


class FailureFile:
    """The file that the flag names. Without the flag, the methods do nothing.

    A local file needs no engine. A URI is reached only through a running engine's `storage`.
    """

    def __init__(self, path: str | None) -> None:
        self._uri = path if path and _URI.match(path) else None
        self._local = Path(path).expanduser() if path and not self._uri else None

    def clear(self, storage: Storage | None = None) -> None:
        """Deletes an earlier run's file. Raises if anything else is in its place."""
        if self._local and self._local.exists():
            self._require_ours(self._local.read_bytes() if self._local.is_file() else None)
            self._local.unlink()
        elif self._uri and storage and storage.exists(uri := storage.qualify(self._uri)):
            self._require_ours(storage.read_if_present(uri))
            storage.delete(uri)

    def _require_ours(self, content: bytes | None) -> None:
        """Raises unless the content begins as a failure file does, or is an empty or cut-off one.

        None stands for something that could not be read as a file, such as a folder.
        """
        if content is None or not _START.startswith(content[: len(_START)]):
            raise UsageError(
                f"--failure-file: {self._local or self._uri} is there, and records no failure.\n"
                "Name a new file, such as failure.json."
            )

    def write(
        self, error: BaseException, message: str, status: int, storage: Storage | None = None
    ) -> None:
        """Records the error, and only warns if the file cannot be written.

        `message` is what the terminal shows. The caller must already have hidden its secrets.
        """
        kind = kind_of(error)
        record = {
            "failed_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "exit_status": status,
            "kind": kind,
            "retry": kind in _WORTH_A_RETRY,
            "message": message,
            "findings": redact_all(error.findings) if isinstance(error, FindingsError) else [],
        }
        content = f"{json.dumps(record, indent=2)}\n".encode()
        try:
            self.clear(storage)
            if self._local:
                self._local.parent.mkdir(parents=True, exist_ok=True)
                self._local.write_bytes(content)
            elif self._uri and storage:
                storage.write(storage.qualify(self._uri), content)
        except UsageError:
            # The file is someone else's. The run has stopped at that already, and said so.
            pass
        except Exception as own_error:
            # The run's own error and exit status matter more.
            say(redact(f"Warning: could not write --failure-file: {root_cause(own_error)}"))
