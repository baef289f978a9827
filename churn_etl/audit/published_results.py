"""Finds the tables that earlier runs have published under an output prefix.

The **manifest** is the prefix's `manifest.json`. It lists the latest run's outputs, and then those
that earlier runs wrote and the latest did not replace. So two tables under one prefix may come from
different runs. A table is a folder such as `monthly_mrr.parquet`, whose ending is its format, or
`kind`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from churn_etl.engine.paths import parent, resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.publishing import ownership
from churn_etl.publishing.journal import Journal
from churn_etl.publishing.manifest import listed_outputs, listed_path, read_manifest
from churn_etl.schema import OUTPUT_KINDS


@dataclass(frozen=True)
class PublishedTable:
    """A table as the manifest lists it."""

    path: str
    kind: str
    # The run that wrote it, and that run's as-of date if it is on record.
    run_id: str
    as_of: date | None
    # Its place in the manifest's list, where the tables of later runs come first.
    position: int
    # "name/size/checksum" for each of its files. An older manifest has no file names here, or None.
    fingerprints: Sequence[str] | None
    # The version that the run committed, if it is a Delta table.
    version: int | None


@dataclass(frozen=True)
class Results:
    """What a manifest says is published under a prefix. Without a manifest, nothing is."""

    storage: Storage
    prefix: str
    manifest: Mapping[str, Any]

    @classmethod
    def read(cls, storage: Storage, prefix: str) -> "Results":
        """Returns the results under a prefix. Raises `ChurnError` if there is no manifest.

        A run takes the manifest away while it replaces the tables, so results that have one are not
        in the middle of being published. The error says whether a run is doing that, or none has
        published here.
        """
        path = resolve(storage, prefix, "manifest.json")
        if manifest := read_manifest(storage, path):
            return cls(storage, prefix, manifest)
        if Journal(storage, path).unfinished().is_cut_short:
            raise ChurnError(
                f"A run is publishing to {shown(parent(path))}, or was stopped while it did.\n"
                "Try again when it has finished. If none is going, start one."
            )
        raise ChurnError(
            f"There are no results here: {shown(path)} is missing, or another program wrote it.\n"
            "Give an earlier run's --output-prefix."
        )

    @property
    def manifest_path(self) -> str:
        return resolve(self.storage, self.prefix, "manifest.json")

    def are_replaced(self) -> bool:
        """Returns whether another run has published here since the manifest was read."""
        now = read_manifest(self.storage, self.manifest_path)
        return now.get("run_id") != self.manifest.get("run_id")

    def table(self, name: str) -> PublishedTable | None:
        """Returns the latest table of that name, in whichever format, or None if there is none.

        A table that a killed run was changing is skipped. The manifest lists those as "unfinished".
        """
        paths = (resolve(self.storage, self.prefix, f"{name}.{kind}") for kind in OUTPUT_KINDS)
        wanted = {listed_path(self.manifest_path, path): path for path in paths}
        for position, (listed, output) in enumerate(listed_outputs(self.manifest).items()):
            if listed in wanted and listed not in self.manifest.get("unfinished", {}):
                as_of = output.get("as_of")
                return PublishedTable(
                    wanted[listed],
                    listed.rpartition(".")[2],
                    output["run_id"],
                    date.fromisoformat(as_of) if as_of else None,
                    position,
                    output["fingerprints"],
                    output.get("version"),
                )
        return None

    def table_beside(self, name: str, other: PublishedTable | None) -> PublishedTable | None:
        """Returns the latest table of that name if the same run wrote `other`, or else None.

        The figures of two tables are sure to agree only if one run wrote both.
        """
        table = self.table(name)
        return table if table and other and table.run_id == other.run_id else None

    def is_intact(self, table: PublishedTable) -> bool:
        """Returns whether the table's files are all there, and as they were published.

        `foreign_in_table` finds the files that someone else has added or edited.
        """
        entry = self.storage.entry(table.path)
        if not entry or ownership.foreign_in_table(self.storage, entry, table.fingerprints):
            return False
        # Now look for deleted files. That is skipped for a Delta table, whose own log names its
        # files, and for an older manifest, which names none.
        names = {each.partition("/")[0] for each in table.fingerprints or () if "/" in each}
        present = {file.name for file in self.storage.children(table.path)}
        return table.kind == "delta" or names <= present
