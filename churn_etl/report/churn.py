"""Churn and the number of customers, month by month."""

from collections.abc import Sequence

from churn_etl.report import charts, formats
from churn_etl.report.markup import Html, figure, section, tag
from churn_etl.report.monthly import CHARTED_MONTHS, NO_WHOLE_MONTH, month_plot, month_table
from churn_etl.report.overview import RECENT_MONTHS, Period, year_before
from churn_etl.retention.records import Month

_HEADER = (
    "Month",
    "At start",
    "New",
    "Returned",
    "Left",
    "At end",
    "Churn rate",
    "Joined and left",
)


def churn_section(months: Sequence[Month]) -> Html:
    title = "Churn over time"
    if not months:
        return section("churn", title, NO_WHOLE_MONTH)
    return section(
        "churn",
        title,
        tag("div", _rate_chart(months), _customer_chart(months[-CHARTED_MONTHS:]), class_="pair"),
        month_table("customer-table", months, _HEADER, _row),
    )


def _row(month: Month) -> tuple[str, ...]:
    flow = (month.active_start, month.new, month.reactivated, month.churned, month.active_end)
    return (
        formats.month(month.month),
        *map(formats.count, flow),
        formats.percent(month.churn_rate, 2),
        formats.count(month.joined_and_left),
    )


def _rate_chart(months: Sequence[Month]) -> Html:
    shown = months[-CHARTED_MONTHS:]
    ends = range(len(months) - len(shown) + 1, len(months) + 1)
    trend = [year_before(months, end).churn_rate if end >= RECENT_MONTHS else None for end in ends]
    rates = [month.churn_rate or 0 for month in shown]
    axis = charts.Axis.reaching(max(*rates, *(rate or 0 for rate in trend)), least_step=0.005)
    trend_line = [
        (100 * (i + 0.5) / len(shown), axis.position(rate))
        for i, rate in enumerate(trend)
        if rate is not None
    ]
    keys = [(charts.column_key(), "Each month")]
    if trend_line:
        keys.append((charts.line_key(0), f"Trailing {RECENT_MONTHS} months"))
    return figure(
        "Monthly churn rate",
        "Percent of the customers active at a month's start who left in it",
        month_plot(
            f"Monthly churn rate, {Period(shown).name}",
            shown,
            [charts.columns([axis.position(rate) for rate in rates]), charts.line(trend_line, 0)],
            axis.ticks(formats.percent_tick),
            [_rate_tip(month, rate) for month, rate in zip(shown, trend, strict=True)],
        ),
        charts.legend(keys),
    )


def _rate_tip(month: Month, trend: float | None) -> str:
    tip = (
        f"{formats.month(month.month)}: {formats.percent(month.churn_rate, 2)}\n"
        f"{month.churned:,} of {month.active_start:,} left"
    )
    if trend is None:
        return tip
    return f"{tip}\nTrailing {RECENT_MONTHS} months: {formats.percent(trend, 2)}"


def _customer_chart(shown: Sequence[Month]) -> Html:
    axis = charts.Axis.reaching(max(month.active_end for month in shown), least_step=1)
    return figure(
        "Active customers",
        "Number at each month's end",
        month_plot(
            f"Active customers, {Period(shown).name}",
            shown,
            [charts.columns([axis.position(month.active_end) for month in shown])],
            axis.ticks(formats.short),
            [
                f"{formats.month(month.month)}: {month.active_end:,} active\n"
                f"{month.new:,} new, {month.reactivated:,} returned, {month.churned:,} left"
                for month in shown
            ],
        ),
    )
