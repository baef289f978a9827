"""Runs one command, and measures it from outside. Memory is sampled five times a second."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    # None if it ran past its time limit.
    exit_status: int | None


def measure(
    command: Sequence[str], cwd: Path, log: Path, environment: Mapping[str, str], limit: float
) -> Measurement:
    """Wall time, and the peak of the resident memory summed over the process tree."""
    peak, status = 0, None
    with log.open("wb") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            seen = {process.pid}
            while status is None and time.monotonic() - started < limit:
                resident = _resident_bytes(process.pid)
                # A child that has not yet called exec shows its parent's memory as its own,
                # so a process counts from its second sample.
                peak = max(peak, sum(size for pid, size in resident.items() if pid in seen))
                seen = set(resident)
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(_SAMPLE_SECONDS)
            seconds = time.monotonic() - started
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return Measurement(seconds, peak, status)


def _resident_bytes(root: int) -> dict[int, int]:
    sizes = {}
    with suppress(psutil.Error):
        parent = psutil.Process(root)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                sizes[process.pid] = process.memory_info().rss
    return sizes
