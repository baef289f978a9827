"""Excel workbooks, read on the driver."""

import io
import re
import zipfile
from datetime import datetime
from itertools import islice

from churn_etl.engine.failures import root_cause, unreadable_file
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_XLSX_BYTES, MAX_XLSX_UNPACKED_BYTES
from churn_etl.sources.dialect import MAX_TITLE_ROWS, find_header
from churn_etl.sources.parts import SAYS_TOTAL, TOTAL_LABEL, Part, quoted
from churn_etl.sources.request import Request


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # A fourth decimal marks the point as a decimal point, which 1.234 alone would not.
        return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell))
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell).strip()


def xlsx_part(request: Request, file: Entry) -> Part:
    """The sheet that the options name, or else whose header names the most of our columns."""
    try:
        titles, rows = _best_sheets(_content(request.session.storage, file), request)
    except ChurnError:
        raise
    except Exception as error:
        raise ChurnError(unreadable_file(file.path, root_cause(error))) from error
    header_at = find_header(rows, request.finder)[1]
    positions = request.finder.positions(rows[header_at] if rows else [], file.path)
    if len(titles) > 1:
        by_option = ', or choose with options = { sheet = "NAME" }' if request.section else ""
        raise ChurnError(
            f"More than one sheet of {shown(file.path)} holds the table: {', '.join(titles)}.\n"
            f"Put the rows on one sheet and remove the others{by_option}."
        )
    records = [
        [
            *(row[at] or None if at < len(row) else None for at in positions.values()),
            bool(re.match(TOTAL_LABEL, next(filter(None, row)))),
        ]
        for row in rows[header_at + 1 :]
    ]
    schema = "".join(f"{quoted(name)} string, " for name in positions) + f"{SAYS_TOTAL} boolean"
    frame = request.session.spark.createDataFrame(records, schema)
    return Part(frame, f"xlsx sheet {titles[0]!r}")


def _content(storage: Storage, file: Entry) -> io.BytesIO:
    if file.size <= MAX_XLSX_BYTES:
        content = io.BytesIO(storage.read(file.path, file.size))
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        if unpacked <= MAX_XLSX_UNPACKED_BYTES:
            return content
    raise ChurnError(
        f"{shown(file.path)} is over the limit for a workbook: {MAX_XLSX_BYTES >> 20} MiB, or"
        f" {MAX_XLSX_UNPACKED_BYTES >> 20} MiB unpacked.\nSave it as CSV."
    )


def _best_sheets(content: io.BytesIO, request: Request) -> tuple[list[str], list[list[str]]]:
    """Their titles, and the rows of the first."""
    try:
        import openpyxl
    except ImportError:
        raise ChurnError(
            "Reading xlsx needs openpyxl on the driver: pip install openpyxl"
            " (the `xlsx` extra), or save the sheet as CSV."
        ) from None
    workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)

    def rows_of(title: str, most: int | None = None) -> list[list[str]]:
        sheet = workbook[title]
        # Some writers state a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows = ([_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
        return list(islice(filter(any, rows), most))

    titles = [sheet.title for sheet in workbook.worksheets]
    if wanted := request.options.get("sheet"):
        if wanted not in titles:
            raise ChurnError(
                f"{request.section}.options: there is no sheet {wanted!r}.\n"
                f"Choose one of {', '.join(titles)}."
            )
        titles = [wanted]
    scores = [find_header(rows_of(each, MAX_TITLE_ROWS + 1), request.finder)[0] for each in titles]
    best = [title for title, score in zip(titles, scores, strict=True) if score == max(scores)]
    return best, rows_of(best[0])
