"""`--engine auto`: Sail where it can serve the run, and otherwise Spark."""

from pathlib import Path
from threading import Lock

from churn_etl.engine.failures import explain, is_damage, remedy_for
from churn_etl.errors import Unsupported

# On large inputs, Sail has needed under 100 bytes a row. The rest is a margin for less regular
# data.
_BYTES_PER_ROW = 350
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_bytes() -> int:
    """Returns the memory of the machine, or of the container if that has less."""
    # Imported here, because a job under spark-submit never asks, and its cluster may lack psutil.
    import psutil

    sizes = [psutil.virtual_memory().total]
    for path in map(Path, _MEMORY_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            sizes.append(int(limit))
    return min(sizes)


def why_sail_stopped(error: BaseException) -> str | None:
    """Returns why a run that failed on Sail should be tried on Spark.

    Returns None if Spark would fail too, as it would on a fault in the data.
    """
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, Unsupported):
            return cause.reason
        if type(cause).__module__.startswith("pyspark."):
            is_files_fault = is_damage(cause) or remedy_for(cause)
            said = explain(error).splitlines()[0].rstrip(".")
            return None if is_files_fault else f"Sail stopped at this: {said}"
        cause = cause.__cause__
    return None


class Budget:
    """Adds up a run's input as it is opened, and hands the run to Spark if it is too large.

    Sail's joins cannot spill to disk, so its input must fit in memory.
    """

    def __init__(self) -> None:
        self._bytes = 0
        self._counting = Lock()

    def admit(self, rows: int, held_bytes: int) -> None:
        """Counts one more file of a table, and raises `Unsupported` once the memory is used up."""
        with self._counting:
            self._bytes += held_bytes + rows * _BYTES_PER_ROW
        if self._bytes > memory_bytes():
            raise Unsupported("Sail could run out of this machine's memory on so large an input")
