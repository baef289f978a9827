"""Excel workbooks, read on the driver."""

import io
import zipfile
from datetime import datetime
from itertools import islice

from pyspark.sql import SparkSession

from churn_etl.engine.failures import root_cause, unreadable_file
from churn_etl.engine.paths import shown
from churn_etl.engine.storage import Entry, Storage
from churn_etl.errors import ChurnError
from churn_etl.limits import MAX_XLSX_BYTES, MAX_XLSX_UNPACKED_BYTES
from churn_etl.sources.dialect import MAX_TITLE_ROWS, find_header
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.parts import Part


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # An exponent marks the point as a decimal point, which 1.234 alone would not.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15e}"
    if isinstance(cell, datetime):
        return cell.isoformat()
    return "" if cell is None else str(cell).strip()


def xlsx_part(spark: SparkSession, storage: Storage, file: Entry, finder: ColumnFinder) -> Part:
    """The sheet whose header names the most of our columns."""
    try:
        title, rows = _best_sheet(_content(storage, file), finder)
    except ChurnError:
        raise
    except Exception as error:
        raise ChurnError(unreadable_file(file.path, root_cause(error))) from error
    header_at = find_header(rows, finder)[1]
    positions = finder.positions(rows[header_at] if rows else [], file.path)
    records = [
        [row[at] or None if at < len(row) else None for at in positions.values()]
        for row in rows[header_at + 1 :]
    ]
    schema = ", ".join(f"{column} string" for column in positions)
    return Part(spark.createDataFrame(records, schema), f"xlsx sheet {title!r}")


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


def _best_sheet(content: io.BytesIO, finder: ColumnFinder) -> tuple[str, list[list[str]]]:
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

    scores = {
        sheet.title: find_header(rows_of(sheet.title, MAX_TITLE_ROWS + 1), finder)[0]
        for sheet in workbook.worksheets
    }
    title = max(scores, key=lambda name: scores[name])
    complete = [name for name, score in scores.items() if score == len(finder.table.columns)]
    if len(complete) > 1:
        raise ChurnError(
            f"More than one sheet holds the table: {', '.join(complete)}.\n"
            "Put the rows on one sheet, or remove the others."
        )
    return title, rows_of(title)
