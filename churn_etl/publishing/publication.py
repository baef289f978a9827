"""Stages a run's outputs, publishes them together, and then writes the manifest.

- To **stage** an output is to write it to the run's own staging folder. To **publish** it is to
  move it to its real path.
- The **manifest** lists the published outputs, with **fingerprints** by which a later run knows
  that nobody has edited them.
- The **lease** lets only one run publish at a time.
- The **journal** records the planned changes, so that the next run can repair a killed one's work.
- **Rejects** are the input rows that broke a rule. If there are too many, the run fails, and
  publishes them alone as `failed-rejects`.
- The **save mode** is `--output-mode`, and a table's **kind** is its format, such as parquet.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import TracebackType
from typing import Any

from pyspark.sql import DataFrame

from churn_etl.engine.paths import base_name, refuse_overlaps, resolve, shown
from churn_etl.engine.session import Session
from churn_etl.engine.storage import local_path
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.publishing import delta, ownership
from churn_etl.publishing.appending import append, plan_append
from churn_etl.publishing.database import load_copies, require_database
from churn_etl.publishing.existing import Destination, ExistingOutputs
from churn_etl.publishing.journal import Change, Journal
from churn_etl.publishing.manifest import build_manifest
from churn_etl.publishing.permissions import inherit_permissions
from churn_etl.publishing.staging import Staging
from churn_etl.publishing.tables import StagedTable, write_table
from churn_etl.publishing.transaction import Transaction, set_aside, transaction
from churn_etl.schema import OUTPUT_KINDS
from churn_etl.sql import numbers_from_one, select


class Publication:
    """A context in which outputs are staged. Nothing else changes until `publish`.

    `tables` and `files` are the qualified paths of all that the run will write, and `inputs` the
    paths and patterns that it reads.
    """

    def __init__(
        self,
        session: Session,
        destination: Destination,
        *,
        tables: Sequence[str],
        files: Sequence[str] = (),
        inputs: Iterable[str] = (),
    ) -> None:
        storage = session.storage

        def beside_outputs(name: str) -> str:
            return resolve(storage, destination.prefix, destination.family + name)

        self._session, self._storage, self._destination = session, storage, destination
        self.manifest_path = beside_outputs("manifest.json")
        self.rejects_path = beside_outputs(f"rejects.{destination.kind}")
        self._failed_rejects = {
            kind: beside_outputs(f"failed-rejects.{kind}") for kind in OUTPUT_KINDS
        }
        self._files = [*files, self.manifest_path]
        self._outputs = [*tables, *self._files, self.rejects_path]
        refuse_overlaps([*self._outputs, *self._failed_rejects.values()], inputs)
        self._staging = Staging(storage, self._outputs)
        self._journal = Journal(storage, self.manifest_path)
        # By output path. The value is None for a single file, such as the page.
        self._staged: dict[str, StagedTable | None] = {}
        self._fingerprints: dict[str, list[str]] = {}
        self._stale: list[str] = []
        # The Parquet copies that go to the database, by the table's name there.
        self._copies: dict[str, StagedTable] = {}

    def previous_manifest(self) -> dict[str, Any]:
        """Returns the last manifest published here, even one that a killed run withdrew, or {}."""
        return self._journal.previous_manifest()

    def stale_lines(self) -> list[str]:
        """Returns the closing line that names the earlier outputs which this run did not renew."""
        names = ", ".join(map(shown, self._stale))
        return [f"Left by an earlier run, and not renewed: {names}"] if names else []

    def should_run(self) -> bool:
        """Returns False if the save mode says to write nothing, and otherwise True.

        It raises if the run may not replace what is there, or cannot write the format or load the
        database. It changes nothing, so call it before any work, to fail early.
        """
        kind, mode, existing = self._destination.kind, self._destination.mode, self._existing()
        existing.refuse_odd_files()
        protected = existing.protected_by_mode()
        if protected and mode != "ignore":
            raise ChurnError(
                f"{shown(protected)} already exists, and --output-mode is {mode}.\n"
                "Choose another prefix, or --output-mode overwrite."
            )
        self._session.require_output(kind)
        if self._destination.database:
            require_database(self._destination.database)
        if protected:
            return False
        try:
            existing.refuse_losses(self._failed_rejects[kind])
        except (ChurnError, OSError):
            # This run holds no lease yet, so another may have published while we looked. Look
            # once more, and let that error stand.
            self._existing().refuse_losses(self._failed_rejects[kind])
        if kind == "delta":
            delta.require_library(self._session, self._staging.path_for(self.rejects_path))
            for path in self._outputs:
                delta.require_writable(self._session, path)
        return True

    def _existing(self) -> ExistingOutputs:
        """Returns a fresh look at what is at the output paths."""
        return ExistingOutputs(
            self._storage, self._destination, self._journal, self._outputs, self._files
        )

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
        """Deletes the staging folders, with anything in them that was not published."""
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
        partition_by: Sequence[str] = (),
        most_files: int = 0,
    ) -> int:
        """Writes a table to the staging folder, to be published at `path`. Returns its row count.

        `most_files` limits the number of files, and 0 leaves it to the engine. If the run also
        loads a database, this stages a Parquet copy for that.
        """
        if kind == "delta":
            delta.require_writable(self._session, path, frame.columns, partition_by)
        place = self._staging.path_for(path)
        table = write_table(self._session, frame, place, kind, partition_by, most_files)
        self._staged[path] = table
        self._fingerprints[path] = ownership.table_fingerprints(self._storage, place)
        self._keep_permissions(path)
        if self._destination.database:
            rows = frame if kind in ("csv", "json", "orc") else table.read(self._session)
            name = base_name(path).removesuffix(f".{kind}")
            self._copies[name] = write_table(self._session, rows, f"{place}.copy", "parquet")
        return table.rows

    def stage_text(self, path: str, text: str) -> None:
        """Writes a single text file to the staging folder, as UTF-8."""
        self.stage_bytes(path, text.encode(errors="replace"))

    def stage_bytes(self, path: str, content: bytes) -> None:
        """Writes a single file to the staging folder, to be published at `path`."""
        self._storage.write(self._staging.path_for(path), content)
        self._staged[path], self._fingerprints[path] = None, [ownership.file_fingerprint(content)]
        self._keep_permissions(path)

    def _keep_permissions(self, path: str) -> None:
        """On a local disk, gives the staged output the permissions of the one that it replaces.

        That one is at `path`, unless a run has moved it aside while publishing.
        """
        if not local_path(path):
            return
        old = [path, *set_aside(self._storage, [path])]
        old += [self._journal.withdrawn_path] if path == self.manifest_path else []
        inherit_permissions(self._staging.path_for(path), old)

    def blank_earlier_rejects(self, columns: Sequence[str]) -> None:
        """Empties an earlier run's rejects, so that nobody takes them for this clean run's.

        If there are any, it stages a table of these columns with no rows to replace them.
        """
        if self._storage.exists(self.rejects_path):
            blanks = dict.fromkeys(columns, "CAST(NULL AS STRING)")
            self.stage_rejects(select(numbers_from_one(self._session.spark, 0), blanks))

    def stage_rejects(self, rejects: DataFrame) -> None:
        self.stage_table(self.rejects_path, rejects, self._destination.kind)

    @contextmanager
    def keeping_failed_rejects(self, rejects: Callable[[], DataFrame]) -> Iterator[None]:
        """If too many rejected rows stop the run, publishes those rows and nothing else.

        It then raises a ChurnError that also says where the rows are. `rejects` is called only in
        that case.
        """
        try:
            yield
        except TooManyRejects as error:
            path = self._failed_rejects[self._destination.kind]
            self.stage_table(path, rejects(), self._destination.kind)
            ownership.record_fingerprints_inside(self._storage, self._staging.path_for(path))
            with (
                self._staging.lease(),
                transaction(self._storage, self._staging, [path]) as changes,
            ):
                self._existing().refuse_losses(path)
                self._replace(path, changes)
            raise ChurnError(f"{error}\nThe rows are listed in {shown(path)}.") from error

    def publish(
        self, details: Mapping[str, object], confirm: Callable[[], None] = lambda: None
    ) -> None:
        """Replaces all the outputs with the staged ones, or none. `details` go in the manifest.

        `confirm` is called first, once nobody else can publish. It may raise to stop the run. Delta
        commits are the exception to "or none": an error cannot roll them back.
        """
        with self._staging.lease():
            confirm()
            existing = self._existing()
            if protected := existing.protected_by_mode():
                raise ChurnError(
                    f"Another run has written {shown(protected)} meanwhile, and --output-mode is"
                    f" {self._destination.mode}. This run's results were dropped."
                )
            existing.refuse_losses(self._failed_rejects[self._destination.kind])
            self._publish_under_lease(existing, details)
        self._staging.clear_dead_neighbours()

    def load_database(self) -> list[str]:
        """Loads the tables into the destination's database, if any. Returns lines to print."""
        address, schema = self._destination.database, self._destination.schema
        if not address:
            return []
        return load_copies(self._storage, self._copies, address, schema, self._staging.run_id)

    def _publish_under_lease(
        self, existing: ExistingOutputs, details: Mapping[str, object]
    ) -> None:
        """Moves every staged output into place, the manifest last. The caller must hold the lease.

        On an error the changes are rolled back, except for Delta commits, which cannot be.
        """
        # Staging did this too, but someone may have changed the permissions since.
        for path in self._staged:
            self._keep_permissions(path)
        previous = self.previous_manifest()
        plans = {path: self._plan(path, existing) for path in self._staged}
        outputs: dict[str, dict[str, object]] = {
            path: {
                "rows": table.rows if table else None,
                "fingerprints": plans[path].fingerprints
                if plans[path].action == "append"
                else self._fingerprints[path],
            }
            for path, table in self._staged.items()
        }
        if still_unfinished := existing.unfinished.apart_from([*self._staged]):
            details = {**details, "unfinished": still_unfinished}
        # The manifest is staged before any change, so that a failure to build it costs nothing.
        self._stage_manifest(outputs, previous, details)
        deltas = [path for path, table in self._staged.items() if table and table.kind == "delta"]
        paths = [*plans, *self._failed_rejects.values()]
        with transaction(self._storage, self._staging, paths) as changes:
            # A Delta commit cannot be rolled back, so the journal that records it must stay too.
            changes.before_change(None if deltas else self._journal.prepare_undo())
            self._journal.begin(plans, existing.unfinished)
            for path, plan in plans.items():
                if (table := self._staged[path]) and plan.action == "append":
                    append(self._session, path, table, plan, changes, self._staging.run_id)
                else:
                    self._replace(path, changes)
            # A Delta table's version is known only after its commit.
            for path in deltas:
                outputs[path]["version"] = delta.DeltaTable(self._session, path).version()
            if deltas:
                self._stage_manifest(outputs, previous, details)
            for path in self._failed_rejects.values():
                if not existing.foreign_in_failed_rejects(path):
                    changes.vacate(path)
            changes.replace(self.manifest_path)
            changes.commit()
            self._journal.finish()

    def _plan(self, path: str, existing: ExistingOutputs) -> Change:
        """Returns the journal's entry for a path: whether it is created, replaced or appended to.

        The entry has the fingerprints of both the old output and the new one, because a run that is
        killed may leave either. It has none if the old output is from a release that recorded none.
        """
        if (table := self._staged[path]) and existing.is_appended_to(path):
            plan = plan_append(self._session, path, table, existing.unfinished.change_of(path))
        else:
            plan = Change("create" if existing.is_new(path) else "replace")
        old = existing.fingerprints(path)
        return replace(
            plan, fingerprints=None if old is None else [*old, *self._fingerprints[path]]
        )

    def _replace(self, path: str, changes: Transaction) -> None:
        """Publishes one staged output in place of the old one: by a move, or by a Delta commit."""
        table = self._staged[path]
        if not (table and table.kind == "delta"):
            changes.replace(path)
            return
        published = delta.DeltaTable(self._session, path)
        if published.exists():
            changes.before_change()
        else:
            changes.vacate(path)
        published.replace(table.read(self._session), self._staging.run_id, table.partition_by)

    def _stage_manifest(
        self,
        outputs: Mapping[str, Mapping[str, object]],
        previous: Mapping[str, Any],
        details: Mapping[str, object],
    ) -> None:
        """Builds the manifest and writes it to the staging folder, replacing any earlier draft."""
        manifest = build_manifest(
            self._storage,
            self.manifest_path,
            run_id=self._staging.run_id,
            spark_version=self._session.spark.version,
            outputs=outputs,
            previous=previous,
            details=details,
        )
        self._stale = [output["path"] for output in manifest["stale"]]
        content = f"{json.dumps(manifest, indent=2)}\n".encode()
        staged = self._staging.path_for(self.manifest_path)
        # An earlier draft may have inherited a mode that forbids writing.
        self._storage.delete(staged)
        self._storage.write(staged, content)
        self._keep_permissions(self.manifest_path)
