"""Decides, from the save mode and the last manifest, whether a run may replace what is there.

- The **save mode** is `--output-mode`. Without one, a run replaces only what churn-etl wrote.
- The **manifest** lists each output with its **fingerprints**: hashes, names and sizes of the files
  that churn-etl wrote. A file that matches none is **foreign**: someone else added or edited it.
- The **journal** records what a run was about to change, in case it is killed while publishing.
- **The lab** is the Telco application of Google's Dataproc lab. churn-etl takes its place, and so
  may replace its outputs.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from churn_etl.config.addresses import Address
from churn_etl.engine.paths import parent, shown
from churn_etl.engine.storage import Storage, local_path
from churn_etl.errors import ChurnError
from churn_etl.publishing import ownership
from churn_etl.publishing.appending import require_same_money
from churn_etl.publishing.journal import Journal, Unfinished
from churn_etl.publishing.manifest import listed_outputs, listed_path, read_manifest

# A message names at most this many foreign files.
_MOST_NAMED = 30


@dataclass(frozen=True)
class Destination:
    """Where and how a program publishes."""

    prefix: str
    # The format of its tables, such as parquet.
    kind: str
    # The value of --output-mode. None replaces only what churn-etl wrote.
    mode: str | None
    # Goes before the names of the manifest and the rejects, as in generator-manifest.json.
    family: str = ""
    # For --output-mode append: the path of the table that keeps its earlier rows, and this run's
    # --money-type.
    append_to: str | None = None
    money_type: str | None = None
    # Where the tables are also loaded, after publishing.
    database: Address | None = None
    schema: str = ""


@dataclass
class ExistingOutputs:
    """What is now at the paths that a run will write.

    It reads the manifest and the journal once. Another run may publish at any time, so make a new
    one for each decision.
    """

    storage: Storage
    destination: Destination
    journal: Journal
    # `paths` has every path that the run will write. `files` has those that are single files, such
    # as report.html. The others are tables, which are folders.
    paths: Sequence[str]
    files: Sequence[str]

    @cached_property
    def unfinished(self) -> Unfinished:
        """The changes that killed runs began and did not finish."""
        return self.journal.unfinished()

    @cached_property
    def _listed(self) -> Mapping[str, Mapping[str, Any]]:
        """The outputs that the last manifest lists, by path."""
        return listed_outputs(self.journal.previous_manifest())

    def refuse_odd_files(self) -> None:
        """Raises if a folder or a device stands where the run would write a single file."""
        for path in self.files:
            entry, local = self.storage.entry(path), local_path(path)
            if entry and (entry.is_folder or (local and not os.path.isfile(local))):
                raise ChurnError(f"{shown(path)} is not a plain file. Choose another name.")

    def protected_by_mode(self) -> str | None:
        """Returns an existing output that the mode `ignore` or `error` forbids replacing, or None.

        After a run was killed while publishing, the outputs that it was creating or replacing are
        no whole result, so they are not protected. If any other output exists then, this raises.
        """
        mode = self.destination.mode
        if mode in (None, "overwrite", "append"):
            return None
        existing = filter(self.storage.exists, self.paths)
        if not self.unfinished.is_cut_short:
            return next(existing, None)
        for path in existing:
            change = self.unfinished.change_of(path)
            if not change or change.action not in ("create", "replace"):
                again = "append or " if change and change.action == "append" else ""
                raise ChurnError(
                    f"A run was stopped while publishing to {shown(parent(self.journal.manifest))},"
                    f" so there is no whole result, and --output-mode {mode} may not replace"
                    f" {shown(path)}.\nRun again with --output-mode {again}overwrite."
                )
        return None

    def refuse_losses(self, failed_rejects: str) -> None:
        """Raises if publishing would delete something that someone else wrote or edited.

        `failed_rejects` is the path of the rejected rows that a failed run may have left, which
        publishing clears too. It also raises if the table to append to has another --money-type.
        The mode `overwrite` skips both checks.
        """
        # Even `overwrite` stops at a damaged manifest, and looking up the fingerprints reads it.
        known = {path: self.fingerprints(path) for path in self.paths}
        if self.destination.mode == "overwrite":
            return
        foreign = self.foreign_in_failed_rejects(failed_rejects)
        for path in self.paths:
            if self.is_appended_to(path):
                self._require_same_money(path)
            elif (found := self._foreign(path, known[path])) and not self._is_lab_file(path, known):
                foreign += found
        if foreign:
            more = len(foreign) - _MOST_NAMED
            names = [*map(shown, foreign[:_MOST_NAMED]), *[f"and {more:,} more"] * (more > 0)]
            raise ChurnError(
                "The outputs would replace what churn-etl did not write, or what has been changed"
                f" since: {', '.join(names)}.\nMove that away or choose another --output-prefix;"
                " or pass --output-mode overwrite to have it deleted."
            )

    def is_appended_to(self, path: str) -> bool:
        """Whether the run adds rows to an existing table at this path."""
        return path == self.destination.append_to and not self.is_new(path)

    def is_new(self, path: str) -> bool:
        """Whether no run has published this path yet."""
        killed = self.unfinished.change_of(path)
        if killed and killed.action in ("create", "replace"):
            # The path itself proves nothing: the killed run may have filled it, or emptied it.
            return killed.action == "create"
        return not self.storage.exists(path)

    def fingerprints(self, path: str) -> Sequence[str] | None:
        """Returns the fingerprints of what churn-etl put at the path.

        They are empty if it put nothing there, and None if it did, but recorded no fingerprints.
        """
        name = listed_path(self.journal.manifest, path)
        listed = self._listed[name]["fingerprints"] if name in self._listed else ()
        killed = self.unfinished.changes.get(name)
        return killed.fingerprints if killed else listed

    def foreign_in_failed_rejects(self, path: str) -> list[str]:
        """Returns what someone else has added to the rejects of a failed run, or edited in them."""
        # A failed run writes no manifest, so this table holds its own fingerprints.
        return self._foreign(path, ownership.fingerprints_inside(self.storage, path))

    def _foreign(self, path: str, fingerprints: Sequence[str] | None) -> list[str]:
        """Returns the paths, at or inside this output, that someone else wrote or edited."""
        if not (entry := self.storage.entry(path)):
            return []
        if path not in self.files:
            return ownership.foreign_in_table(self.storage, entry, fingerprints)
        if path == self.journal.manifest:
            return [] if read_manifest(self.storage, path) else [path]
        return [path] if ownership.is_foreign_file(self.storage, entry, fingerprints) else []

    def _is_lab_file(self, path: str, known: Mapping[str, Sequence[str] | None]) -> bool:
        """Whether the lab's application wrote this file, which a run may then replace.

        `known` has the fingerprints of each of this run's outputs, by path. churn-etl's own
        summary.json begins with the same text as the lab's. So a file that has fingerprints is
        taken for an edited one of churn-etl's, unless the lab's application has also replaced a
        table since.
        """
        if path not in self.files or not ownership.starts_like_lab_file(self.storage, path):
            return False
        return not known[path] or any(
            ownership.lab_has_replaced(self.storage, entry, fingerprints)
            for output, fingerprints in known.items()
            if (entry := self.storage.entry(output))
        )

    def _require_same_money(self, path: str) -> None:
        """Raises if the table to append to was written with another --money-type."""
        # No manifest lists the lab's own wide table, whose amounts are floats.
        entry = self.storage.entry(path)
        unlisted = {"money_type": "float"} if entry and ownership.is_lab_table(entry) else {}
        recorded = self._listed.get(listed_path(self.journal.manifest, path), unlisted)
        kind, wanted = self.destination.kind, self.destination.money_type
        require_same_money(path, kind, recorded.get("money_type"), wanted)
