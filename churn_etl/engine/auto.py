"""Decides when `--engine auto` gives up on Sail, and starts the run again on Spark.

Raising `Unsupported` is what hands a run to Spark.
"""

from pathlib import Path
from threading import Lock

from churn_etl.engine.failures import explain, is_damage, remedy_for
from churn_etl.errors import Unsupported

# The memory to allow for each row of input. On large inputs, Sail has needed under 100 bytes a row.
# The rest is a margin for less regular data.
_BYTES_PER_ROW = 350
# The files that hold a Linux container's limit, under cgroups v2 and v1.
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
    """Returns why a run that failed on Sail should be tried on Spark, or None if it should not.

    It follows the error's chain of causes to the first that is `Unsupported` or one of PySpark's.
    The first kind carries its reason. The second is Sail's own failure, which is worth a try on
    Spark unless a file or the storage is at fault. With neither, as for a fault in the data, Spark
    would fail too.
    """
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, Unsupported):
            return cause.reason
        if type(cause).__module__.startswith("pyspark."):
            # True for a corrupt file (`is_damage`), and for a well-known failure that the user must
            # mend, such as a full disk or a missing permission (`remedy_for`).
            is_files_fault = is_damage(cause) or remedy_for(cause)
            said = explain(error).splitlines()[0].rstrip(".")
            return None if is_files_fault else f"Sail failed with: {said}"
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
        """Counts one more input, and raises `Unsupported` once the total exceeds the memory.

        `rows` may be an estimate. `held_bytes` is any further memory that reading the input takes,
        as when a JSON file is parsed.
        """
        with self._counting:
            self._bytes += held_bytes + rows * _BYTES_PER_ROW
        if self._bytes > memory_bytes():
            raise Unsupported("Sail could run out of this machine's memory with this much input")
