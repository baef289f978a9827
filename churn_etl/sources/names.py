"""Finds a table's columns among a file's, whatever their case, spacing or order."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError
from churn_etl.schema import Table


def fold_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


@dataclass(frozen=True)
class ColumnFinder:
    table: Table
    # Our name to theirs, as the user gave it.
    renames: Mapping[str, str] = field(default_factory=dict)

    def matches(self, names: Sequence[str]) -> dict[str, list[int]]:
        """For each of our columns that is there, the positions of the names that spell it."""
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            positions.setdefault(fold_name(name), []).append(position)
        found = {}
        for column in self.table.columns:
            for spelling in map(fold_name, self._spellings(column)):
                if spelling in positions:
                    found[column] = positions[spelling]
                    break
        return found

    def require_all(self, names: Sequence[str], path: str) -> dict[str, list[int]]:
        found = self.matches(names)
        missing = [column for column in self.table.columns if column not in found]
        if missing:
            used = {position for positions in found.values() for position in positions}
            others = [name for position, name in enumerate(names) if position not in used]
            raise ChurnError(
                f"{self.table.name}: {len(missing)} column(s) not found in {shown(path)}:\n"
                + "".join(f"  {self._with_nearest(column, others)}\n" for column in missing)
                + self.table.missing_column_remedy
            )
        return found

    def positions(self, names: Sequence[str], path: str) -> dict[str, int]:
        """One position for each column."""
        chosen = {}
        for column, positions in self.require_all(names, path).items():
            exact = [p for p in positions if names[p].strip() == self._spellings(column)[0]]
            if len(positions) > 1 and len(exact) != 1:
                rivals = ", ".join(repr(names[position]) for position in positions)
                raise ChurnError(
                    f"{self.table.name}: {shown(path)} has more than one column that could be"
                    f" {column}: {rivals}.\nRemove or rename all but one."
                )
            chosen[column] = (exact or positions)[0]
        return chosen

    def _spellings(self, column: str) -> tuple[str, ...]:
        if column in self.renames:
            return (self.renames[column],)
        return (column, *self.table.aliases.get(column, ()))

    def _with_nearest(self, column: str, others: Sequence[str]) -> str:
        wanted = self._spellings(column)[0]
        by_fold = {fold_name(name): name.strip() for name in others if len(name) < 100}
        holding = [name for name in by_fold if fold_name(wanted) in name]
        close = difflib.get_close_matches(fold_name(wanted), by_fold, n=2)
        nearest = [by_fold[name] for name in dict.fromkeys([*close, *holding])][:3]
        return f"{wanted} (nearest: {', '.join(nearest)})" if nearest else wanted
