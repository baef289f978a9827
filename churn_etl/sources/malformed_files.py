"""Finds the faults that make a whole text file unsafe to read, and stops the run at them.

They are bytes in the wrong encoding, a quote that is never closed, and ids that a spreadsheet has
cut to scientific notation. To save a pass over the file, they are counted in the *census*, the
query that also counts how each column is spelled.

A *part* is a group of a table's files that are read the same way. Its reader flags the first two
faults in the boolean columns UNDECODABLE and RUNAWAY_QUOTE.
"""

from collections import Counter
from collections.abc import Mapping

from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError
from churn_etl.schema import ID, Content
from churn_etl.sources.parts import RUNAWAY_QUOTE, UNDECODABLE, Part
from churn_etl.sources.request import Request
from churn_etl.sql import matches, where

# What a spreadsheet leaves of a long id, such as 1.23457E+15.
_SCIENTIFIC = r"^\d(?:[.,]\d+)?[eE]\+\d\d\s*$"


def undecodable_error(request: Request, path: str, likely: str = "windows-1252") -> ChurnError:
    """Returns the error for a file in another encoding. It suggests the `likely` one."""
    return ChurnError(
        f"{request.table.name}: {shown(path)} has bytes that are not"
        f" {request.spelling.encoding or 'UTF-8'} text.\n"
        f"Say how it was saved, as with {request.how_to_set('encoding', likely)}."
    )


def fault_expressions(part: Part, request: Request) -> dict[str, str]:
    """Returns SQL for each possible fault, by the fault's name, for the census to count.

    The SQL gives null in a sound row. In a faulty row it gives text that helps the user to find the
    row: the start of the customer's id, or the id that was cut. The fault of cut ids is named
    `<column>_cut`, and is looked for only in CSV and xlsx, or in a query over text files.
    """
    start = f"substr(CAST({ID} AS STRING), 1, 20)" if ID in part.rows.columns else "NULL"
    cells = {
        mark: where(mark, f"coalesce({start}, '')")
        for mark in (RUNAWAY_QUOTE, UNDECODABLE)
        if mark in part.marks
    }
    for name, content in request.table.columns.items():
        if content is Content.KEY and not (part.is_typed or part.machine_numbers):
            text = f"CAST({name} AS STRING)"
            is_cut = f"contains({text}, '+') AND {matches(text, _SCIENTIFIC)}"
            cells[f"{name}_cut"] = where(is_cut, text)
    return cells


def raise_for_faults(found: Mapping[str, Counter[str]], request: Request, path: str) -> None:
    """Raises if the census found any of the faults.

    `found` has, for each name in `fault_expressions`, how often its SQL gave each text.
    """
    table = request.table
    if found.get(UNDECODABLE):
        raise undecodable_error(request, path)
    if places := found.get(RUNAWAY_QUOTE):
        start = max(places).partition(",")[0]
        option = f", or set options = {{ escape = '\\' }} under [{request.section}]"
        raise ChurnError(
            f"{table.name}: in {shown(path)}, a quote is never closed, or has a backslash before"
            f" it, in {places.total()} place(s){f'; one is at {ID} {start!r}' if start else ''}.\n"
            "Close the quote. If it is part of the text, double it"
            f"{option if request.section else ''}."
        )
    for name in table.columns:
        if cut := found.get(f"{name}_cut"):
            raise ChurnError(
                f"{table.name}: a spreadsheet has cut {cut.total():,} of the ids in"
                f" {request.finder.called(name)} to scientific notation, such as"
                f" {min(cut)!r}, and their last digits are lost.\n"
                "Export the table again, with the ids as text."
            )
