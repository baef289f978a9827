"""Writes report.xlsx. The same results always give the same bytes."""

import io
import textwrap
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from churn_etl.forecast.records import Forecast
from churn_etl.metrics.description import Shown, ValueFormat
from churn_etl.metrics.records import Retention, RunFacts
from churn_etl.report import formats
from churn_etl.report.sheets import FormattedValue, Sheet, sheets
from churn_etl.report.workbook_charts import write_charts
from churn_etl.scoring.records import Review, ScoreSummary

#: [report] Workbook: any sheet | {MOST_ROWS:,} rows
MOST_ROWS = 10_000
# Rows count from 0. The sheet's name, its note and a blank row come above the header.
_HEADER_ROW = 3
_WIDEST_COLUMN = 70
_LINE_POINTS = 15
_MOST_CELL_CHARACTERS = 32_000
# A fixed date of creation, because the real one would make each run's file differ.
_CREATED = datetime(2000, 1, 1)
_NUMBER_FORMATS: dict[ValueFormat, str] = {
    "text": "General",
    "count": "#,##0",
    "average": "#,##0.0",
    "money": "#,##0.00",
    "exchange rate": "#,##0.0000####",
    "whole percent": "0%",
    "share": "0.0%",
    "rate": "0.00%",
    "day": "d mmm yyyy",
    "month": "mmm yyyy",
    # Spreadsheets have no format for a quarter, so its first month stands for it.
    "quarter": "mmm yyyy",
}


def workbook(
    retention: Retention | None,
    run: RunFacts,
    scores: ScoreSummary | None = None,
    forecast: Forecast | None = None,
    review: Review | None = None,
    tables: Sequence[Sequence[Any]] = (),
) -> bytes:
    """Returns the content of report.xlsx.

    `retention` has the tables of customers and revenue, and `run` the facts about the run itself.
    `scores` is about who may leave next, and `review` about how earlier scores turned out. Each
    item of `tables` is the rows of one small output, which gets a plain sheet unless `sheets.py`
    lays it out.
    """
    # Imported here, so that a run without a workbook does not spend time loading it.
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        style = cache(lambda **properties: book.add_format({"valign": "top", **properties}))
        for sheet in sheets(retention, run, scores, forecast, review, tables):
            _write_sheet(book.add_worksheet(sheet.name), sheet, style)
            if sheet.name == "Summary" and retention and retention.mrr:
                write_charts(book, retention.mrr, _HEADER_ROW + 1, style)
    return file.getvalue()


def _write_sheet(worksheet: Any, sheet: Sheet, style: Callable[..., object]) -> None:
    """Writes a sheet's name, note and table into an XlsxWriter worksheet, ready to print.

    `style` returns the XlsxWriter format that has the given properties.
    """
    rows, note = sheet.rows[:MOST_ROWS], sheet.note
    if len(rows) < (total := max(sheet.total_rows, len(sheet.rows))):
        note = f"Cut short: {len(rows):,} of {total:,} rows; {sheet.source} has all. {note}"
    worksheet.write_string(0, 0, sheet.name, style(bold=True, font_size=14))
    worksheet.write_string(1, 0, formats.printable(note), style(font_color="#566173"))
    for index, column in enumerate(sheet.columns):
        _write_column(worksheet, index, column, [row[index] for row in rows], style)
    # Set the heights, because LibreOffice does not make a row taller for wrapped text.
    worksheet.set_row(_HEADER_ROW, 2 * _LINE_POINTS)
    for number, row in enumerate(rows, _HEADER_ROW + 1):
        texts = (cell for cell in row if isinstance(cell, str) and len(cell) > _WIDEST_COLUMN - 2)
        if lines := [len(textwrap.wrap(text, _WIDEST_COLUMN - 2, max_lines=20)) for text in texts]:
            worksheet.set_row(number, max(1, *lines) * _LINE_POINTS)
    if sheet.is_table:
        worksheet.autofilter(_HEADER_ROW, 0, _HEADER_ROW + len(rows), len(sheet.columns) - 1)
    worksheet.freeze_panes(_HEADER_ROW + 1, int(sheet.is_table))
    worksheet.repeat_rows(_HEADER_ROW)
    worksheet.set_landscape()
    worksheet.fit_to_pages(1, 0)


def _write_column(
    worksheet: Any, index: int, column: Shown, cells: Sequence[object], style: Callable[..., object]
) -> None:
    """Writes a column's title and cells, and makes it as wide as its content, up to a limit."""
    is_text, title = column.format == "text", column.title
    align = "left" if is_text or not index else "right"
    text_style = {"text_wrap": True, "indent": int(is_text and index > 0)}
    header = style(bold=True, bg_color="#DFE8F5", align=align, **text_style)
    worksheet.write_string(_HEADER_ROW, index, title, header)
    # A title may wrap onto two lines, but not within a word.
    width = max(8, len(title) // 2 + 5, *(len(word) + 4 for word in title.split()))
    for number, cell in enumerate(cells, _HEADER_ROW + 1):
        value, value_format = cell if isinstance(cell, FormattedValue) else (cell, column.format)
        code = _NUMBER_FORMATS[value_format or "text"]
        value = formats.yes_or_no(value) if isinstance(value, bool) else value
        if isinstance(value, str):
            text = formats.printable(formats.clipped(value, _MOST_CELL_CHARACTERS))
            # `quote_prefix` keeps text such as "=1+1" or "00123" as it is when the cell is edited.
            as_text = style(quote_prefix=True, align="left", **text_style)
            worksheet.write_string(number, index, text, as_text)
            width = max(width, len(text) + 2)
        elif isinstance(value, date):
            worksheet.write_datetime(number, index, value, style(num_format=code, align=align))
            width = max(width, 13)
        elif isinstance(value, int | float | Decimal):
            worksheet.write_number(number, index, value, style(num_format=code))
            width = max(width, len(f"{value:,.2f}") + 2)
    worksheet.set_column(index, index, min(width, _WIDEST_COLUMN))
