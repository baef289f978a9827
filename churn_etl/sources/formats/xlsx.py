"""Reads an Excel workbook on the driver, into columns of text that are then parsed like a CSV's.

The request's `finder` knows which columns are wanted. A *part* is the rows of one workbook.
"""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple
from xml.etree import ElementTree

from churn_etl.engine.failures import root_cause, unreadable_file
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_XLSX_BYTES, MAX_XLSX_UNPACKED_BYTES
from churn_etl.sources.formats.dialect import (
    MAX_TITLE_ROWS,
    find_footer,
    find_header,
    header_position,
)
from churn_etl.sources.parts import SAYS_TOTAL, TOTAL_LABEL, Part
from churn_etl.sources.request import Request
from churn_etl.sql import backticked

# Matches a date that ends in its year, such as 25/04/2025, and captures its first two numbers.
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


class _Worksheet(NamedTuple):
    """A worksheet's cells. Rows and columns are counted from 0."""

    title: str
    rows: list[list[object]]
    # The column, and the first and last row, of each merged cell.
    merged: list[tuple[int, int, int]]
    # The row and column of each formula that has no stored value, and the cell's name.
    uncalculated: dict[tuple[int, int], str]


def _cell_text(cell: object) -> str:
    """Returns a cell's value as text, or "" for an empty cell.

    A number or a date cell is written so that it can be parsed in only one way.
    """
    if isinstance(cell, float):
        # 1.234 could be read as 1,234, so it is written 1.2340.
        return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell))
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell).strip()


def xlsx_part(request: Request, file: Entry) -> Part:
    """Returns the wanted columns of one sheet of a workbook, as text.

    The sheet is the one that the `sheet` option names, or else the one with most of the wanted
    columns. Titles above the header and notes below the data are dropped. A merged cell fills all
    its rows. The added column SAYS_TOTAL flags each row that begins with a word such as "Total".
    """
    try:
        sheet, rivals = _best_sheet(_read_workbook(request.session.storage, file), request)
    except ChurnError:
        raise
    except Exception as error:
        raise ChurnError(unreadable_file(file.path, root_cause(error))) from error
    texts = [tuple(map(_cell_text, row)) for row in sheet.rows]
    filled = [at for at, row in enumerate(texts) if any(row)]
    header = filled[header_position(texts, request.finder, file.path)] if filled else 0
    positions = request.finder.positions(texts[header] if filled else [], file.path)
    if rivals:
        by_option = ', or choose with options = { sheet = "NAME" }' if request.section else ""
        raise ChurnError(
            f"More than one sheet of {shown(file.path)} holds the table:"
            f" {', '.join([sheet.title, *rivals])}.\n"
            f"Put the rows on one sheet and remove the others{by_option}."
        )
    used = {at: texts[header][at] for name, at in positions.items() if request.finder.uses(name)}
    if fault := _uncalculated_formula_problem(sheet, header, used) or _swapped_dates_problem(
        sheet.rows[header + 1 :], used
    ):
        raise ChurnError(f"{request.table.name}: in {shown(file.path)}, {fault}")
    footer = find_footer(texts[header:]) if len(texts[header]) > 1 else []
    data = [at for at in filled[: len(filled) - len(footer)] if at > header]
    cells = {at: dict(enumerate(texts[at])) for at in data}
    for column, first, last in sheet.merged:
        for at in cells.keys() & range(first + 1, last + 1) if first in cells else ():
            cells[at][column] = cells[first].get(column, "")
    columns: dict[str, list[Any]] = {
        name: [cells[at].get(column) or None for at in data] for name, column in positions.items()
    }
    totals = [bool(re.match(TOTAL_LABEL, next(filter(None, texts[at])))) for at in data]
    description = f"xlsx sheet {sheet.title!r}" + f", {len(footer)} row(s) of footer" * bool(footer)
    if request.session.engine.reads_in_process:
        from churn_etl.sources.formats.in_process import from_columns

        return Part(from_columns(request, columns, totals), description)
    schema = "".join(f"{backticked(name)} string, " for name in positions) + f"{SAYS_TOTAL} boolean"
    records = [*zip(*columns.values(), totals, strict=True)]
    return Part(request.session.spark.createDataFrame(records, schema), description)


def _uncalculated_formula_problem(
    sheet: _Worksheet, header: int, used: Mapping[int, str]
) -> str | None:
    """Returns a message if a needed cell has a formula without a stored value, or else None.

    `header` is the header's row, and `used` has the name of each needed column, by its position.
    """
    for (row, column), cell in sheet.uncalculated.items():
        if row > header and column in used:
            return (
                f"{used[column]} has a formula with no stored value, in {cell}.\n"
                "Open the workbook in a spreadsheet program, have it calculate, and save it."
            )
    return None


def _swapped_dates_problem(rows: Sequence[Sequence[object]], used: Mapping[int, str]) -> str | None:
    """Returns a message if a spreadsheet seems to have swapped days and months, or else None.

    A program that expects the month first turns 03/04/2025 into the wrong date, and leaves
    25/04/2025 as text. So the sign is such text beside date cells that are never after the 12th.
    `used` has the name of each needed column, by its position.
    """
    columns = {name: [row[at] for row in rows if at < len(row)] for at, name in used.items()}
    for name, cells in [*columns.items(), ("the table", [*chain(*columns.values())])]:
        days = {cell for cell in cells if isinstance(cell, datetime)}
        texts = (_YEAR_LAST.match(cell.strip()) for cell in cells if isinstance(cell, str))
        refused = next((text for text in texts if text and max(map(int, text.groups())) > 12), None)
        if refused and all(d.day <= 12 for d in days) and any(d.day != d.month for d in days):
            return (
                f"{name} has dates as text, such as {refused.string[:20]!r}, beside date cells that"
                " are all on the 12th or before: a spreadsheet seems to have swapped their day and"
                " month.\nUse the file that it was made from, or make all the dates date cells."
            )
    return None


def _read_workbook(storage: Storage, file: Entry) -> io.BytesIO:
    """Returns the file's bytes, or raises if it is too large for the driver, packed or unpacked."""
    if file.size <= MAX_XLSX_BYTES:
        content = io.BytesIO(storage.read(file.path, file.size))
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        if unpacked <= MAX_XLSX_UNPACKED_BYTES:
            return content
    raise ChurnError(
        f"{shown(file.path)} is over the limit for a workbook: {MAX_XLSX_BYTES >> 20} MiB, or"
        f" {MAX_XLSX_UNPACKED_BYTES >> 20} MiB unpacked.\nSave it as CSV."
    )


def _best_sheet(content: io.BytesIO, request: Request) -> tuple[_Worksheet, list[str]]:
    """Returns the sheet with most of the wanted columns, and the titles of any others that tie.

    If the `sheet` option names a sheet, only that one is considered.
    """
    try:
        import openpyxl
    except ImportError:
        raise ChurnError(
            "Reading xlsx needs openpyxl on the driver: pip install openpyxl"
            " (the `xlsx` extra), or save the sheet as CSV."
        ) from None
    workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)

    def score(title: str) -> int:
        """Returns how many of the wanted columns the sheet's header names."""
        sheet = workbook[title]
        # Some writers state a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows = filter(any, ([*map(_cell_text, row)] for row in sheet.values))
        return find_header([*islice(rows, MAX_TITLE_ROWS + 1)], request.finder)[0]

    titles = [sheet.title for sheet in workbook.worksheets]
    if wanted := request.options.get("sheet"):
        if wanted not in titles:
            raise ChurnError(
                f"{request.section}.options: there is no sheet {wanted!r}.\n"
                f"Choose one of {', '.join(titles)}."
            )
        titles = [wanted]
    scores = {title: score(title) for title in titles}
    best, *rivals = (title for title in titles if scores[title] == max(scores.values()))
    return _read_sheet(workbook[best], zipfile.ZipFile(content)), rivals


def _read_sheet(sheet: Any, archive: zipfile.ZipFile) -> _Worksheet:
    """Returns an openpyxl sheet's values, with its merged cells and uncalculated formulas.

    openpyxl shows neither of those while it streams values, so they are read from the sheet's XML.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    merged, stored = [], {}
    for _, element in ElementTree.iterparse(archive.open(sheet._worksheet_path)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            column, first, _, last = (
                int(n or 1) - 1 for n in range_boundaries(element.attrib["ref"])
            )
            merged.append((column, first, last))
        elif tag == "c" and element.find("{*}f") is not None:
            # The cell has a formula. Record its stored result, which may be empty text (type
            # "str").
            stored[element.attrib["r"]] = element.findtext("{*}v") or element.get("t") == "str"
        elif tag == "row":
            element.clear()
    # XlsxWriter stores 0 for every formula, and asks the next program to calculate them.
    are_zeros = {*stored.values()} == {"0"} and b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
    unknown = {coordinate_to_tuple(c): c for c, value in stored.items() if are_zeros or not value}
    uncalculated = {(row - 1, column - 1): cell for (row, column), cell in unknown.items()}
    return _Worksheet(sheet.title, [*map(list, sheet.values)], merged, uncalculated)
