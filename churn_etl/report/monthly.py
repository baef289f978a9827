"""What the two month-by-month sections share: how far back they go, and their chart."""

from collections.abc import Callable, Sequence

from churn_etl.report import charts
from churn_etl.report.markup import Html, folded, note, table
from churn_etl.retention.records import Month

CHARTED_MONTHS = 60
LISTED_MONTHS = 240

NO_WHOLE_MONTH = note("No whole month lies between the first customer's start and the as-of date.")


def month_plot(
    description: str,
    months: Sequence[Month],
    shapes: Sequence[Html],
    y_ticks: Sequence[tuple[float, str]],
    tips: Sequence[str],
) -> Html:
    x_ticks = charts.month_ticks([month.month for month in months])
    return charts.plot(description, shapes, x_ticks, y_ticks, tips)


def month_table(
    anchor: str,
    months: Sequence[Month],
    header: Sequence[str],
    row: Callable[[Month], Sequence[str]],
) -> Html:
    summary = "Every month, as a table"
    if len(months) > LISTED_MONTHS:
        summary = f"The last {LISTED_MONTHS} months, as a table (monthly_retention has all)"
    return folded(summary, table(anchor, header, map(row, reversed(months[-LISTED_MONTHS:]))))
