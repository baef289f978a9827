"""Stage every output, then publish them together, then write the manifest."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import TracebackType

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.paths import base_name, child, parent, refuse_overlaps, resolve, shown
from churn_etl.engine.storage import Storage, local_path
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.publishing.manifest import build_manifest, read_manifest
from churn_etl.publishing.staging import Staging
from churn_etl.publishing.tables import data_files, without_formulas, write_table
from churn_etl.schema import FILE_KINDS
from churn_etl.sql import numbers_from_one, select

SAVE_MODES = ("overwrite", "append", "ignore", "error", "errorifexists")


@dataclass(frozen=True)
class Destination:
    """Where a program keeps its manifest and rejects; `family` begins their names."""

    prefix: str
    kind: str
    mode: str
    family: str = ""


class Publication:
    """A context in which outputs are staged. Nothing else changes until `publish`.

    `tables` and `files` are the qualified paths of all that the run will write.
    """

    def __init__(
        self,
        spark: SparkSession,
        storage: Storage,
        destination: Destination,
        *,
        tables: Sequence[str],
        files: Sequence[str] = (),
    ) -> None:
        def own(name: str) -> str:
            return resolve(storage, destination.prefix, destination.family + name)

        self._spark, self._storage, self._destination = spark, storage, destination
        self.manifest_path = own("manifest.json")
        self.rejects_path = own(f"rejects.{destination.kind}")
        self._failed_rejects = {kind: own(f"failed-rejects.{kind}") for kind in FILE_KINDS}
        self._files = [*files, self.manifest_path]
        self._outputs = [*tables, *self._files, self.rejects_path]
        self._staging = Staging(storage, self._outputs)
        self._rows: dict[str, int | None] = {}

    def should_run(self) -> bool:
        """Applies the save mode, before any work."""
        for path in self._files:
            entry, local = self._storage.entry(path), local_path(path)
            if entry and (entry.is_folder or (local and not os.path.isfile(local))):
                raise ChurnError(f"{shown(path)} is not a plain file. Choose another name.")
        mode = self._destination.mode
        if mode in ("overwrite", "append"):
            return True
        existing = next(filter(self._storage.exists, self._outputs), None)
        if existing and mode != "ignore":
            raise ChurnError(
                f"{shown(existing)} already exists, and --output-mode is {mode}.\n"
                "Choose another prefix, or --output-mode overwrite."
            )
        return not existing

    def keep_clear_of(self, inputs: Iterable[str]) -> None:
        refuse_overlaps([*self._outputs, *self._failed_rejects.values()], inputs)

    def __enter__(self) -> "Publication":
        try:
            self._staging.open()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self._staging.close()
            return
        # The first failure is the one to report; the next run clears what stays.
        with suppress(Exception):
            self._staging.close()

    def stage_table(
        self,
        path: str,
        frame: DataFrame,
        kind: str,
        *,
        for_people: bool = False,
        partition_by: Sequence[str] = (),
    ) -> int:
        """Returns the number of rows."""
        if for_people and kind == "csv":
            frame = without_formulas(frame)
        rows = write_table(self._storage, frame, self._staging.path_for(path), kind, partition_by)
        self._rows[path] = rows
        return rows

    def stage_text(self, path: str, text: str) -> None:
        self._storage.write(self._staging.path_for(path), text.encode(errors="replace"))
        self._rows[path] = None

    def blank_earlier_rejects(self, columns: Sequence[str]) -> None:
        """For a clean run, lest an earlier run's rejects be taken for its own."""
        if self._storage.exists(self.rejects_path):
            blanks = dict.fromkeys(columns, "CAST(NULL AS STRING)")
            self.stage_rejects(select(numbers_from_one(self._spark, 0), blanks))

    def stage_rejects(self, rejects: DataFrame) -> None:
        self.stage_table(self.rejects_path, rejects, self._destination.kind, for_people=True)

    @contextmanager
    def keeping_failed_rejects(self, rejects: Callable[[], DataFrame]) -> Iterator[None]:
        """Publishes the rejects if they stop the run: the one thing that a failed run leaves."""
        try:
            yield
        except TooManyRejects as error:
            path = self._failed_rejects[self._destination.kind]
            self.stage_table(path, rejects(), self._destination.kind, for_people=True)
            with self._staging.lease():
                self._replace(path)
            raise ChurnError(f"{error}\nThe rows are listed in {shown(path)}.") from error

    def publish(self, details: Mapping[str, object], *, append_to: str | None = None) -> None:
        """`details` joins the manifest. The table at `append_to` keeps its earlier files."""
        storage, manifest = self._storage, self.manifest_path
        # Kept aside, not deleted, so that the list of stale outputs survives a kill.
        withdrawn = child(parent(manifest), f"{base_name(manifest)}.withdrawn")
        with self._staging.lease():
            content = build_manifest(
                storage,
                manifest,
                run_id=self._staging.run_id,
                spark_version=self._spark.version,
                rows=self._rows,
                previous=read_manifest(storage, manifest) or read_manifest(storage, withdrawn),
                details=details,
            )
            storage.write(self._staging.path_for(manifest), content)
            self._staging.confirm_ownership()
            if storage.exists(manifest):
                storage.delete(withdrawn)
                storage.move(manifest, withdrawn)
            for path in self._rows:
                if path == append_to and storage.exists(path):
                    self._append(path)
                else:
                    self._replace(path)
            for path in self._failed_rejects.values():
                storage.delete(path)
            self._replace(manifest)
            storage.delete(withdrawn)
        self._staging.clear_dead_neighbours()

    def _replace(self, path: str) -> None:
        self._staging.confirm_ownership()
        self._storage.delete(path)
        self._storage.move(self._staging.path_for(path), path)

    def _append(self, path: str) -> None:
        for file in data_files(self._storage, self._staging.path_for(path)):
            self._storage.move(file.path, child(path, file.name))
