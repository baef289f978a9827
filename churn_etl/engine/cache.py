"""Keeps the rows of a DataFrame that several queries read, so that it is computed once."""

import secrets
from collections.abc import Callable

from pyspark.sql import DataFrame


class Cache:
    """Keeps frames in Spark's cache until `release`. Engines with a better way subclass it."""

    # Whether the Python API hands the frames to a caller, who may use them after their release.
    lends_frames = False

    def __init__(self) -> None:
        self._releases: list[Callable[[], object]] = []

    def persist(self, frame: DataFrame) -> DataFrame:
        """Returns a cached frame with the same rows. The caller must use it in place of `frame`."""
        # Spark looks a cache up by its plan, so a second read of a folder whose files have changed
        # would get the old rows. A filter that compares a random constant with 0 keeps every row,
        # and makes each plan unique.
        own = frame.where(f"{secrets.randbits(62)}L >= 0").persist()
        # The release blocks, since one that is still under way when Spark stops prints stack
        # traces.
        self._releases.append(lambda: own.unpersist(blocking=True))
        return own

    def checkpoint(self, frame: DataFrame, *, read_side_by_side: bool = False) -> DataFrame:
        """Like `persist`, but the result may lose its plan and its partitioning.

        Pass `read_side_by_side` if several queries will start to read it at once.
        """
        return self.persist(frame)

    def release(self) -> None:
        """Frees everything that was kept."""
        while self._releases:
            self._releases.pop()()
