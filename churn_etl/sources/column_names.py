"""Finds the columns that we need among a file's columns, whatever their case, spacing or order.

Throughout, a `column` is our name for a column, and `names` are the names in the file's header.
"""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError
from churn_etl.schema import Table

_NAMES_SHOWN = 20
# Words that contain "currency" and mean something else. The second must start a word, because
# storecurrency does hold a currency.
_OTHER_WORDS = re.compile("(?i:concurrency|(?<![a-z])recurrency)|Recurrency")


def fold_name(name: str) -> str:
    """Returns a name in lower case, with only letters and digits: "Start Date" is "startdate"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def is_for_currency(name: str) -> bool:
    """Returns whether a column is named for a currency, as CurrencyIsoCode is. Not concurrency."""
    return "currency" in fold_name(_OTHER_WORDS.sub("", name))


@dataclass(frozen=True)
class ColumnFinder:
    """Matches the columns of one of our tables to the names in a file."""

    table: Table
    # For each of our columns that the user has mapped, its name in the file.
    renames: Mapping[str, str] = field(default_factory=dict)
    # For each of those, the key in churn.toml that maps it, for error messages.
    keys: Mapping[str, str] = field(default_factory=dict)
    # If set, every column with a name like "Currency" is read too, so that mixed currencies can be
    # refused. These *watched* columns are named `<watched>_0`, `<watched>_1` and so on.
    watched: str | None = None

    def matches(self, names: Sequence[str]) -> dict[str, list[int]]:
        """Returns, for each of our columns that is found, the positions of the names that match.

        Case, spaces and punctuation are ignored, so one column may match several names.
        """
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
        """Returns the same as `matches`, but raises if a column is missing."""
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
        """Returns the position of each of our columns, and of each watched currency column.

        If several names match a column, the one that is spelled exactly as expected wins. Raises if
        there is no single such name, or if a column is missing. `path` is for the message.
        """
        chosen = {}
        for column, positions in self.require_all(names, path).items():
            exact = [p for p in positions if names[p].strip() == self._spellings(column)[0]]
            if len(positions) > 1 and len(exact) != 1:
                rivals = ", ".join(repr(names[position]) for position in positions)
                raise ChurnError(
                    f"{self.table.name}: {shown(path)} has more than one column that could be"
                    f" {self.called(column)}: {rivals}.\nRemove or rename all but one."
                )
            chosen[column] = (exact or positions)[0]
        also = [at for at, name in enumerate(names) if self.watches(name)]
        return chosen | {f"{self.watched}_{n}": at for n, at in enumerate(also)}

    def watches(self, name: str) -> bool:
        """Returns whether this column of the file is read only to check for mixed currencies."""
        return bool(self.watched and is_for_currency(name))

    def uses(self, column: str) -> bool:
        """Returns whether a key from `positions` is one of our columns, and not a watched one."""
        return column in self.table.columns

    def called(self, column: str) -> str:
        """Returns the name by which the user knows one of our columns, for messages."""
        return self.renames.get(column) or self.table.shown_as.get(column, column)

    def _spellings(self, column: str) -> tuple[str, ...]:
        """Returns the names that the column may have in a file, the preferred one first."""
        if column in self.renames:
            return (self.renames[column],)
        return (column, *self.table.aliases.get(column, ()))

    def _with_nearest(self, column: str, others: Sequence[str]) -> str:
        """Returns the line of an error message that names a missing column and suggests others.

        `others` are the names in the header that match none of our columns.
        """
        wanted = self._spellings(column)[0]
        by_fold = {fold_name(name): name.strip() for name in others if len(name) < 100}
        holding = [name for name in by_fold if fold_name(wanted) in name]
        close = difflib.get_close_matches(fold_name(wanted), by_fold, n=2)
        nearest = [by_fold[name] for name in dict.fromkeys([*close, *holding])][:3]
        if column in self.keys:
            listed = ", ".join(nearest or [*by_fold.values()][:_NAMES_SHOWN]) or "none"
            which = "nearest" if nearest else "others"
            return f"{self.keys[column]} names {wanted!r} ({which}: {listed})"
        return f"{wanted} (nearest: {', '.join(nearest)})" if nearest else wanted


@dataclass(frozen=True)
class EveryColumn(ColumnFinder):
    """A finder that takes all of a file's columns, because the user's SQL may read any.

    Here the columns of `table` are the words in that SQL which could name a column.
    """

    # Names that the readers use for their own columns. A column of the file cannot have one.
    reserved: Sequence[str] = ()

    def require_all(self, names: Sequence[str], path: str) -> dict[str, list[int]]:
        """Returns the same as `matches`.

        A word in SQL need not be a column, so none is required.
        """
        return self.matches(names)

    def positions(self, names: Sequence[str], path: str) -> dict[str, int]:
        """Returns the position of every column, by its name.

        If the SQL says start_date and the file says "Start Date", the column is named start_date. A
        column with a blank name is left out. So is one whose name is repeated or reserved, unless
        the SQL mentions that name: then this raises.
        """
        exact = {word.lower() for word in self.table.columns}
        respelled = {at[0]: word for word, at in self.matches(names).items() if len(at) == 1}
        chosen: dict[str, int] = {}
        taken = set(self.reserved)
        for at, own in enumerate(name.strip() for name in names):
            name = own if own.lower() in exact else respelled.get(at, own)
            if name.lower() in taken and name.lower() in exact:
                raise ChurnError(
                    f"{self.table.name}: {shown(path)} has more than one column that could be"
                    f" {name}.\nRemove or rename all but one."
                )
            if name and name.lower() not in taken:
                chosen[name] = at
                taken.add(name.lower())
        return chosen

    def uses(self, column: str) -> bool:
        """Returns whether the SQL mentions the column."""
        return bool(self.matches([column]))
