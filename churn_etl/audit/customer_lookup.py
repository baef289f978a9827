"""Finds the customer whom the user means, by an id, an account's id or a name.

It serves `churn-etl explain`, and reads the tables that a run has published (`Results`). An
**account** is an id as the subscriptions table has it. If the account has a parent, such as a head
office, the results count it under that parent's id, and only the table `mrr_lines` shows it.

`everyone` is an Arrow table of all customers' ids and names, from `_everyone`.
"""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from churn_etl.audit.arrow_tables import ArrowStorage, as_rows, equals
from churn_etl.audit.published_results import Results
from churn_etl.errors import ChurnError
from churn_etl.schema import ID

# When nobody matches: the most customers to suggest, the most rows to choose them from, and the
# most characters of the typed text to compare.
_MOST_SUGGESTED, _MOST_RANKED, _MOST_CHARACTERS = 5, 2_000, 60


class Customer(NamedTuple):
    """A customer's id and, if it is known, their name. It prints as "Cedar GmbH (cedar)"."""

    id: str
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id


def find_customer(storage: ArrowStorage, results: Results, typed: str) -> Customer:
    """Returns the one customer that the user's text, `typed`, names.

    An exact id comes first, then an exact account, and then an id or a name in any case. Raises
    `ChurnError` if several customers match or none does. The message lists them, or the nearest.
    """
    typed, everyone = typed.strip(), _everyone(storage, results)
    if found := _customers(everyone.filter(equals(everyone[ID], typed))):
        return found[0]
    lowered = (pc.utf8_lower(everyone[column]) for column in (ID, "name"))
    found = _customers(everyone.filter(pc.or_kleene(*(equals(c, typed.lower()) for c in lowered))))
    # Only `mrr_lines` has an account with a parent, or a customer who starts after the as-of date.
    for line in storage.read_rows(results.table("mrr_lines"), [ID], ("account", typed))[:1]:
        found = _customers(everyone.filter(equals(everyone[ID], getattr(line, ID))))
        return found[0] if found else Customer(getattr(line, ID))
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(map(str, found[: 4 * _MOST_SUGGESTED]))
        raise ChurnError(f"{len(found):,} customers are called {typed!r}: {listed}.\nGive the id.")
    nearest = ", ".join(map(str, _nearest(everyone, typed)))
    raise ChurnError(f"No customer has the id or name {typed!r}.\nThe nearest are: {nearest}.")


def with_names(storage: ArrowStorage, results: Results, rows: Any) -> Any:
    """Returns `rows`, an Arrow table with customers' ids, with a column `name` added.

    The name is null where none is known.
    """
    everyone = _everyone(storage, results)
    known = everyone.filter(pc.is_in(everyone[ID], rows[ID]))
    return rows.append_column("name", known["name"].take(pc.index_in(rows[ID], known[ID])))


def _everyone(storage: ArrowStorage, results: Results) -> Any:
    """Returns the customers' ids and names, as an Arrow table in which a customer may repeat.

    They come from the first published table that has any ids, and the latest run's tables are tried
    first. `wide` is the table with a row for each customer, whose name `--output-file` sets.
    """
    wide = results.manifest.get("options", {}).get("output_file") or "customers"
    tables = map(results.table, (wide, "mrr_movements", "revenue_movements", "churn_scores"))
    latest = results.manifest["run_id"]
    for table in sorted(filter(None, tables), key=lambda table: table.run_id != latest):
        rows = storage.read_table(table, (ID, "name"))
        if rows[ID].null_count < len(rows):
            return rows
    raise ChurnError("These results list no customers.\nRun with movements in --outputs.")


def _customers(rows: Any) -> list[Customer]:
    """Returns the distinct customers in an Arrow table of ids and names, sorted as they print."""
    return sorted({Customer(getattr(row, ID), row.name) for row in as_rows(rows)}, key=str)


def _nearest(everyone: Any, typed: str) -> list[Customer]:
    """Returns the few customers whose id or name is most like the typed text, the best first.

    Ranking a million would take a minute, so only `_MOST_RANKED` rows are ranked. Those that
    contain the text with at most one slip go first, and other rows fill the rest. A **slip** is two
    adjacent characters of the text that stand for any three or fewer. That covers a wrong
    character, a missing one, an extra one, and two that are swapped.
    """
    text = typed[:_MOST_CHARACTERS]
    slips = (
        f"{re.escape(text[:at])}.{{0,3}}{re.escape(text[at + 2 :])}" for at in range(len(text))
    )
    pattern = "|".join(slips)
    are_close = (
        pc.match_substring_regex(everyone[c], pattern, ignore_case=True) for c in (ID, "name")
    )
    close = everyone.filter(pc.or_kleene(*are_close))
    candidates = _customers(pa.concat_tables([close, everyone]).slice(0, _MOST_RANKED))

    def likeness(customer: Customer) -> float:
        """Returns how like the text the customer's id or name is, whichever is more: 0 to 1."""
        words = filter(None, customer)
        return max(SequenceMatcher(None, word.lower(), text.lower()).ratio() for word in words)

    return sorted(candidates, key=likeness, reverse=True)[:_MOST_SUGGESTED]
