"""Finds the customer whom the user means, by an id, an account's id or a name."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from churn_etl.audit.arrow_tables import ArrowStorage, as_rows, equals
from churn_etl.audit.published_results import Results
from churn_etl.errors import ChurnError
from churn_etl.schema import ID

_MOST_SUGGESTED, _MOST_RANKED, _MOST_CHARACTERS = 5, 2_000, 60


class Customer(NamedTuple):
    id: str
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id


def find_customer(storage: ArrowStorage, results: Results, typed: str) -> Customer:
    """Returns the one customer that `typed` names. Otherwise raises, and suggests the nearest."""
    typed, everyone = typed.strip(), _everyone(storage, results)
    if found := _customers(everyone.filter(equals(everyone[ID], typed))):
        return found[0]
    lowered = (pc.utf8_lower(everyone[column]) for column in (ID, "name"))
    found = _customers(everyone.filter(pc.or_kleene(*(equals(c, typed.lower()) for c in lowered))))
    # An account counts under its parent, and a customer who starts later has only lines.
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
    """Returns an Arrow table of ids with a column `name`, which is null where none is known."""
    everyone = _everyone(storage, results)
    known = everyone.filter(pc.is_in(everyone[ID], rows[ID]))
    return rows.append_column("name", known["name"].take(pc.index_in(rows[ID], known[ID])))


def _everyone(storage: ArrowStorage, results: Results) -> Any:
    """Returns the ids and names in the first table that has them. A customer may be repeated."""
    wide = results.manifest.get("options", {}).get("output_file") or "customers"
    tables = map(results.table, (wide, "mrr_movements", "revenue_movements", "churn_scores"))
    latest = results.manifest["run_id"]
    for table in sorted(filter(None, tables), key=lambda table: table.run_id != latest):
        rows = storage.read_table(table, (ID, "name"))
        if rows[ID].null_count < len(rows):
            return rows
    raise ChurnError("These results list no customers.\nRun with movements in --outputs.")


def _customers(rows: Any) -> list[Customer]:
    return sorted({Customer(getattr(row, ID), row.name) for row in as_rows(rows)}, key=str)


def _nearest(everyone: Any, typed: str) -> list[Customer]:
    """Returns the customers whose id or name is most like the text.

    Ranking a million would take a minute. So a pattern first picks those that hold the text with
    at most one slip: a character that is wrong, missing or extra, or two that are swapped.
    """
    text = typed[:_MOST_CHARACTERS]
    slips = (
        f"{re.escape(text[:at])}.{{0,2}}{re.escape(text[at + 2 :])}" for at in range(len(text))
    )
    pattern = "|".join(slips)
    are_close = (
        pc.match_substring_regex(everyone[c], pattern, ignore_case=True) for c in (ID, "name")
    )
    close = everyone.filter(pc.or_kleene(*are_close))
    candidates = _customers(pa.concat_tables([close, everyone]).slice(0, _MOST_RANKED))

    def likeness(customer: Customer) -> float:
        words = filter(None, customer)
        return max(SequenceMatcher(None, word.lower(), text.lower()).ratio() for word in words)

    return sorted(candidates, key=likeness, reverse=True)[:_MOST_SUGGESTED]
