"""Holds the frames that several queries read."""

import secrets
from collections.abc import Callable

from pyspark.sql import DataFrame


class Cache:
    """Keeps frames in Spark's cache. Read the frame that is returned, not the one given."""

    # Whether a caller holds the frames, and may change the inputs meanwhile.
    lends_frames = False

    def __init__(self) -> None:
        self._releases: list[Callable[[], object]] = []

    def persist(self, frame: DataFrame) -> DataFrame:
        # Spark finds a cache by its plan, in which a folder is only a path. Without a mark of its
        # own, this frame would get an earlier one's rows, and share its release.
        own = frame.where(f"{secrets.randbits(62)}L >= 0").persist()
        # It waits, since a release that is still under way when Spark stops prints stack traces.
        self._releases.append(lambda: own.unpersist(blocking=True))
        return own

    def checkpoint(self, frame: DataFrame, *, read_side_by_side: bool = False) -> DataFrame:
        """Like `persist`, but it may forget the plan, and how the rows are partitioned."""
        return self.persist(frame)

    def release(self) -> None:
        while self._releases:
            self._releases.pop()()
