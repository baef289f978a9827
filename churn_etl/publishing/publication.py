"""Stage every output, then publish them together, then write the manifest."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from pyspark.sql import DataFrame

from churn_etl.engine.paths import parent, refuse_overlaps, resolve, shown
from churn_etl.engine.session import Session
from churn_etl.engine.storage import local_path
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.publishing import delta
from churn_etl.publishing.appending import append, plan_append
from churn_etl.publishing.journal import Change, Journal, Unfinished
from churn_etl.publishing.manifest import build_manifest
from churn_etl.publishing.staging import Staging
from churn_etl.publishing.tables import StagedTable, without_formulas, write_table
from churn_etl.schema import OUTPUT_KINDS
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
        session: Session,
        destination: Destination,
        *,
        tables: Sequence[str],
        files: Sequence[str] = (),
    ) -> None:
        storage = session.storage

        def own(name: str) -> str:
            return resolve(storage, destination.prefix, destination.family + name)

        self._session, self._storage, self._destination = session, storage, destination
        self.manifest_path = own("manifest.json")
        self.rejects_path = own(f"rejects.{destination.kind}")
        self._failed_rejects = {kind: own(f"failed-rejects.{kind}") for kind in OUTPUT_KINDS}
        self._files = [*files, self.manifest_path]
        self._outputs = [*tables, *self._files, self.rejects_path]
        self._staging = Staging(storage, self._outputs)
        self._journal = Journal(storage, self.manifest_path)
        # None for a file that is no table.
        self._staged: dict[str, StagedTable | None] = {}

    def previous_manifest(self) -> dict[str, Any]:
        """The last one that was published here, even if a killed run withdrew it. Or empty."""
        return self._journal.previous_manifest()

    def should_run(self) -> bool:
        """Applies the save mode, before any work."""
        for path in self._files:
            entry, local = self._storage.entry(path), local_path(path)
            if entry and (entry.is_folder or (local and not os.path.isfile(local))):
                raise ChurnError(f"{shown(path)} is not a plain file. Choose another name.")
        kind, mode = self._destination.kind, self._destination.mode
        existing = self._result_to_keep()
        if existing and mode != "ignore":
            raise ChurnError(
                f"{shown(existing)} already exists, and --output-mode is {mode}.\n"
                "Choose another prefix, or --output-mode overwrite."
            )
        self._session.require_output(kind)
        if kind == "delta" and not existing:
            delta.require_library(self._session, self._staging.path_for(self.rejects_path))
        return not existing

    def _result_to_keep(self) -> str | None:
        """An output that the save mode protects. What a killed run was replacing is none."""
        mode = self._destination.mode
        if mode in ("overwrite", "append"):
            return None
        unfinished = self._journal.unfinished()
        existing = filter(self._storage.exists, self._outputs)
        if not unfinished.is_cut_short:
            return next(existing, None)
        for path in existing:
            change = unfinished.change_of(path)
            if not change or change.action not in ("create", "replace"):
                again = "append or " if change and change.action == "append" else ""
                raise ChurnError(
                    f"A run was stopped while publishing to {shown(parent(self.manifest_path))},"
                    f" so there is no whole result, and --output-mode {mode} may not replace"
                    f" {shown(path)}.\nRun again with --output-mode {again}overwrite."
                )
        return None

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
        most_files: int = 0,
    ) -> int:
        """Returns the number of rows."""
        if for_people and kind == "csv":
            frame = without_formulas(frame)
        place = self._staging.path_for(path)
        table = write_table(self._session, frame, place, kind, partition_by, most_files)
        self._staged[path] = table
        return table.rows

    def stage_text(self, path: str, text: str) -> None:
        self._storage.write(self._staging.path_for(path), text.encode(errors="replace"))
        self._staged[path] = None

    def blank_earlier_rejects(self, columns: Sequence[str]) -> None:
        """For a clean run, lest an earlier run's rejects be taken for its own."""
        if self._storage.exists(self.rejects_path):
            blanks = dict.fromkeys(columns, "CAST(NULL AS STRING)")
            self.stage_rejects(select(numbers_from_one(self._session.spark, 0), blanks))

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
        """`details` joins the manifest. The table at `append_to` keeps its earlier rows."""
        with self._staging.lease():
            if existing := self._result_to_keep():
                raise ChurnError(
                    f"Another run has written {shown(existing)} meanwhile, and --output-mode is"
                    f" {self._destination.mode}. This run's results were dropped."
                )
            unfinished = self._journal.unfinished()
            # Now as well as last, so that a fault in it comes before any change.
            self._stage_manifest(details, unfinished, {})
            changes = {path: self._plan(path, unfinished, append_to) for path in self._staged}
            self._staging.confirm_ownership()
            self._journal.begin(changes, unfinished)
            if versions := self._carry_out(changes):
                self._stage_manifest(details, unfinished, versions)
            for path in self._failed_rejects.values():
                self._storage.delete(path)
            self._replace(self.manifest_path)
            self._journal.finish()
        self._staging.clear_dead_neighbours()

    def _plan(self, path: str, unfinished: Unfinished, append_to: str | None) -> Change:
        killed, table = unfinished.change_of(path), self._staged[path]
        if (killed and killed.action == "create") or not self._storage.exists(path):
            return Change("create")
        if table and path == append_to:
            return plan_append(self._session, path, table, killed)
        return Change("replace")

    def _carry_out(self, changes: Mapping[str, Change]) -> dict[str, int]:
        """Returns the new version of each Delta table."""
        versions = {}
        for path, change in changes.items():
            table = self._staged[path]
            if table and change.action == "append":
                self._staging.confirm_ownership()
                append(self._session, path, table, change, self._staging.run_id)
            else:
                self._replace(path)
            if table and table.kind == "delta":
                versions[path] = delta.DeltaTable(self._session, path).version()
        return versions

    def _replace(self, path: str) -> None:
        self._staging.confirm_ownership()
        table = self._staged.get(path)
        if table and table.kind == "delta":
            rows, run_id = table.read(self._session), self._staging.run_id
            delta.DeltaTable(self._session, path).replace(rows, run_id, table.partition_by)
        else:
            self._storage.delete(path)
            self._storage.move(self._staging.path_for(path), path)

    def _stage_manifest(
        self, details: Mapping[str, object], unfinished: Unfinished, versions: Mapping[str, int]
    ) -> None:
        left = unfinished.apart_from([*self._staged])
        content = build_manifest(
            self._storage,
            self.manifest_path,
            run_id=self._staging.run_id,
            spark_version=self._session.spark.version,
            rows={path: table.rows if table else None for path, table in self._staged.items()},
            table_versions=versions,
            previous=self.previous_manifest(),
            details={**details, "unfinished": left} if left else details,
        )
        self._storage.write(self._staging.path_for(self.manifest_path), content)
