"""Records what a run is about to change, so that the next run can repair a killed one's work.

The *manifest*, manifest.json, lists the published outputs with their *fingerprints*: hashes, names
and sizes by which a later run recognises its own files. A run *withdraws* the manifest, by renaming
it, before it changes any output, and writes the new one last. A manifest's key `unfinished` holds
the changes of killed runs to outputs that no run has written since.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from churn_etl.engine.storage import Storage
from churn_etl.publishing.manifest import listed_path, read_manifest


@dataclass(frozen=True)
class Change:
    """What a run set out to do to one output. It may have done all, some or none of it."""

    # "unknown" means that the record of the run's plan is lost.
    action: Literal["create", "replace", "append", "unknown"]
    # For an append: the names of the files that it adds, or the Delta version that it adds to.
    files: Sequence[str] = ()
    version: int | None = None
    # The fingerprints of both the old output and the new one. None if the old ones are unknown.
    fingerprints: Sequence[str] | None = None


@dataclass(frozen=True)
class Unfinished:
    """The changes that killed runs began, and that no later run has repaired."""

    manifest_path: str
    # Whether the last run to publish was stopped before it wrote its manifest.
    is_cut_short: bool
    # The keys are the outputs' paths, as the manifest lists them.
    changes: Mapping[str, Change] = field(default_factory=dict)
    # Stands for every path's change when the journal itself is lost.
    otherwise: Change | None = None

    def change_of(self, path: str) -> Change | None:
        """Returns what a killed run was doing to the output at this path, if anything."""
        return self.changes.get(listed_path(self.manifest_path, path), self.otherwise)

    def apart_from(self, paths: Sequence[str]) -> dict[str, Any]:
        """Returns, ready for JSON, the changes that stay unfinished after writing these paths."""
        redone = {listed_path(self.manifest_path, path) for path in paths}
        return {path: asdict(old) for path, old in self.changes.items() if path not in redone}


class Journal:
    """Two files that lie beside the manifest only while a run is publishing.

    `manifest.json.unfinished` holds the planned changes, and `manifest.json.withdrawn` is the
    previous manifest.
    """

    def __init__(self, storage: Storage, manifest_path: str) -> None:
        self._storage, self.manifest = storage, manifest_path
        self.withdrawn_path = f"{manifest_path}.withdrawn"
        self._plan_path = f"{manifest_path}.unfinished"

    def previous_manifest(self) -> dict[str, Any]:
        """Returns the last manifest, even if a killed run withdrew it, or {} if there is none."""
        storage = self._storage
        return read_manifest(storage, self.manifest) or read_manifest(storage, self.withdrawn_path)

    def unfinished(self) -> Unfinished:
        """Returns what killed runs left half done.

        If the manifest is missing but one of the journal's files is there, the last run was cut
        short, and its plan has the changes. Otherwise they are in the manifest's key `unfinished`.
        """
        storage, manifest = self._storage, self.manifest
        if storage.exists(manifest) or not any(
            map(storage.exists, (self._plan_path, self.withdrawn_path))
        ):
            left = read_manifest(storage, manifest).get("unfinished", {})
            return Unfinished(manifest, False, _parsed(left))
        try:
            changes = json.loads(storage.read_if_present(self._plan_path) or b"")
        except ValueError:
            # The run was killed while it wrote the journal, or is of a release that keeps none.
            return Unfinished(manifest, True, otherwise=Change("unknown"))
        return Unfinished(manifest, True, _parsed(changes))

    def begin(self, changes: Mapping[str, Change], earlier: Unfinished) -> None:
        """Records the planned changes. Withdraws the manifest, so that readers know to wait.

        `changes` is by output path. The `earlier` changes of killed runs stay on record for all
        other paths.
        """
        storage = self._storage
        own = {listed_path(self.manifest, path): asdict(new) for path, new in changes.items()}
        storage.write(self._plan_path, json.dumps({**earlier.apart_from([]), **own}).encode())
        if storage.exists(self.manifest):
            # It is moved and not deleted, so that its list of outputs survives a kill.
            storage.delete(self.withdrawn_path)
            storage.move(self.manifest, self.withdrawn_path)

    def prepare_undo(self) -> Callable[[], None]:
        """Returns a function that puts the manifest and the journal back as they are now.

        The caller must call this before `begin`, whose work that function undoes.
        """
        storage = self._storage
        had_manifest, noted = (
            storage.exists(self.manifest),
            storage.read_if_present(self._plan_path),
        )

        def undo() -> None:
            if had_manifest:
                if not storage.exists(self.manifest):
                    storage.move(self.withdrawn_path, self.manifest)
                self.finish()
            elif noted is None:
                storage.delete(self._plan_path)
            else:
                storage.write(self._plan_path, noted)

        return undo

    def finish(self) -> None:
        """Deletes the journal's two files, once the manifest is in place."""
        self._storage.delete(self.withdrawn_path)
        self._storage.delete(self._plan_path)


def _parsed(changes: Mapping[str, Any]) -> dict[str, Change]:
    """Returns the changes that were stored as JSON objects, by path."""
    return {path: Change(**change) for path, change in changes.items()}
