"""The workbook's sheet Charts. They are native charts, so they can be edited, or pasted in a deck.

One shows closing monthly recurring revenue (MRR), straight from the sheet MRR. The other shows the
*bridge* from the year's opening MRR to its close, from a small table under the charts.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from churn_etl.metrics.audit_records import MOVEMENT_SIGNS
from churn_etl.metrics.records import MrrMonth
from churn_etl.report import formats
from churn_etl.report.overview import CHARTED_MONTHS

# The header row of the bridge's table, below the charts. Rows count from 0.
_TABLE_ROW = 24
_SIZE = {"width": 640, "height": 400}
_AMOUNTS = {
    "num_format": "#,##0",
    "major_gridlines": {"visible": True, "line": {"color": "#E0E4EA"}},
}
# The bridge chart's series and their colours. Its columns are stacked: each gain or loss floats on
# an invisible column, "Stands on".
_SERIES = {"Stands on": None, "Total": "#8DB4E2", "Gain": "#8FD0B9", "Loss": "#F0B48C"}


def write_charts(
    book: Any, months: Sequence[MrrMonth], first_row: int, style: Callable[..., object]
) -> None:
    """Adds the sheet Charts to an XlsxWriter workbook.

    The workbook must also get the sheet MRR, with one row for each of `months` from `first_row` on.
    `style` returns the XlsxWriter format that has the given properties.
    """
    sheet = book.add_worksheet("Charts")
    sheet.write_string(0, 0, "Charts", style(bold=True, font_size=14))
    note = "MRR is drawn from the sheet MRR, and the bridge from the table below."
    sheet.write_string(1, 0, note, style(font_color="#566173"))
    sheet.set_column(0, len(_SERIES) + 1, 16)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 1)
    sheet.insert_chart(3, 0, _mrr_chart(book, len(months), first_row))
    bridge = _bridge_chart(book, sheet, months[-12:], style)
    sheet.insert_chart(3, 0, bridge, {"x_offset": _SIZE["width"] + 20})


def _mrr_chart(book: Any, count: int, first_row: int) -> Any:
    """Returns a chart of closing MRR, from the last 60 of the `count` months on the sheet MRR."""
    first, last = first_row + max(count - CHARTED_MONTHS, 0), first_row + count - 1
    column = MrrMonth._fields.index("mrr_closing")
    chart = _column_chart(book, "MRR at each month's close")
    chart.add_series(
        {
            "name": "Closing MRR",
            "categories": ["MRR", first, 0, last, 0],
            "values": ["MRR", first, column, last, column],
            "fill": {"color": _SERIES["Total"]},
            "gap": 30,
        }
    )
    chart.set_x_axis({"num_format": "mmm yyyy", "text_axis": True})
    return chart


def _bridge_chart(
    book: Any, sheet: Any, year: Sequence[MrrMonth], style: Callable[..., object]
) -> Any:
    """Writes the bridge's table, and returns its chart."""
    rows = _bridge_rows(year)
    for column, title in enumerate(["Movement", "Amount", *_SERIES]):
        header = style(bold=True, bg_color="#DFE8F5", align="right" if column else "left")
        sheet.write_string(_TABLE_ROW, column, title, header)
    for number, (name, *amounts) in enumerate(rows, _TABLE_ROW + 1):
        sheet.write_string(number, 0, name)
        sheet.write_row(number, 1, amounts, style(num_format="#,##0.00"))
    first, last = _TABLE_ROW + 1, _TABLE_ROW + len(rows)
    chart = _column_chart(book, f"MRR bridge, {formats.period(year[0].month, year[-1].month)}")
    for column, (name, color) in enumerate(_SERIES.items(), 2):
        # The empty sections after ";" hide the label of a column whose height is 0.
        label = f"{ {'Gain': '+', 'Loss': '-'}.get(name, '') }#,##0;;"
        chart.add_series(
            {
                "name": name,
                "categories": ["Charts", first, 0, last, 0],
                "values": ["Charts", first, column, last, column],
                "fill": {"color": color} if color else {"none": True},
                "data_labels": {"value": True, "num_format": label} if color else None,
                "gap": 30,
            }
        )
    return chart


def _bridge_rows(year: Sequence[MrrMonth]) -> list[tuple[Any, ...]]:
    """Returns the bridge's table: a row for the opening MRR, each movement, and the closing MRR.

    A row has a name and a signed amount, and then its height in each of `_SERIES`.
    """
    level = year[0].mrr_opening
    rows: list[tuple[Any, ...]] = [(formats.day_before(year[0].month), level, None, level)]
    for movement, sign in MOVEMENT_SIGNS.items():
        size = sum((getattr(month, f"mrr_{movement}") for month in year), Decimal(0))
        before, level = level, level + sign * size
        gain_and_loss = (size, None) if sign > 0 else (None, size)
        rows.append(
            (movement.capitalize(), level - before, min(before, level), None, *gain_and_loss)
        )
    return [*rows, (formats.month_end(year[-1].month), level, None, level)]


def _column_chart(book: Any, title: str) -> Any:
    """Returns an empty chart of stacked columns, in the style that both charts share."""
    chart = book.add_chart({"type": "column", "subtype": "stacked"})
    chart.set_title({"name": title, "name_font": {"size": 12}})
    chart.set_legend({"none": True})
    chart.set_y_axis({**_AMOUNTS, "min": 0})
    chart.set_size(_SIZE)
    return chart
