"""Failures that a user can act on. Their messages are printed as they are."""

from collections.abc import Mapping, Sequence

# The shell's usual exit status after Ctrl-C.
INTERRUPTED = 130


class ChurnError(Exception):
    """The data or the storage stopped the run."""

    exit_status = 1


class UsageError(ChurnError):
    """A flag or an argument is wrong."""

    exit_status = 2


class StorageError(ChurnError):
    """A disk, a store or a database failed. The same run may well succeed later."""


class FindingsError(ChurnError):
    """The checks found signs that the input or the scores are wrong."""

    def __init__(self, message: str, findings: Sequence[Mapping[str, str]] = ()) -> None:
        super().__init__(message)
        # Each has its `check`, its `message`, and the value for `--accept` as `accept`.
        self.findings = findings


class TooManyRejects(ChurnError):
    """More of a table's rows were rejected than the user allows."""


class Unsupported(ChurnError):
    """Sail cannot serve the run, which Spark may. `--engine auto` then starts again on Spark."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}.\nRun on Spark (--engine spark).")
        self.reason = reason
