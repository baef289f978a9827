"""Holds the frames that several queries read."""

from collections.abc import Callable, Mapping
from functools import partial

from pyspark.sql import DataFrame

from churn_etl.engine.storage import drop_checkpoint

# Beyond this, planning no longer matters, and a cache's columns are smaller than rows.
_MOST_INPUT_BYTES = 256 << 20


def suits_checkpoints(settings: Mapping[str, str], input_bytes: int) -> bool:
    """A local checkpoint does not survive its executor, and plugins cannot run one."""
    is_one_process = settings.get("spark.master", "").partition("[")[0] == "local"
    is_plain = not (settings.get("spark.plugins") or settings.get("spark.sql.extensions"))
    return is_one_process and is_plain and input_bytes <= _MOST_INPUT_BYTES


class Keeper:
    """Every query on a cached frame walks, prints and ships its plan. A checkpoint has none."""

    def __init__(self, *, checkpoints: bool = False) -> None:
        self._checkpoints = checkpoints
        self._releases: list[Callable[[], object]] = []

    def cache(self, frame: DataFrame) -> DataFrame:
        self._releases.append(frame.unpersist)
        return frame.persist()

    def keep(self, frame: DataFrame, *, read_side_by_side: bool = False) -> DataFrame:
        """Queries that run side by side need their checkpoint finished first."""
        if not self._checkpoints:
            return self.cache(frame)
        kept = frame.localCheckpoint(eager=read_side_by_side)
        self._releases.append(partial(drop_checkpoint, kept))
        return kept

    def release(self) -> None:
        while self._releases:
            self._releases.pop()()
