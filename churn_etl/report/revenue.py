"""The revenue bridge, and billing month by month."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate

from churn_etl.report import charts, formats
from churn_etl.report.markup import Html, figure, note, section, table, tag
from churn_etl.report.monthly import CHARTED_MONTHS, NO_WHOLE_MONTH, month_plot, month_table
from churn_etl.report.overview import Period
from churn_etl.retention.records import Month

# (the column's name after "revenue_", the reader's name for it, its sign)
_MOVEMENTS = (
    ("new", "First bills", 1),
    ("resumed", "Resumed bills", 1),
    ("expansion", "Higher bills", 1),
    ("contraction", "Lower bills", -1),
    ("missed", "Missed bills", -1),
    ("lost", "Lost to leavers", -1),
)
_HEADER = (
    "Month",
    "Opening",
    *(name for _, name, _ in _MOVEMENTS),
    "Closing",
    "Refunds",
    "Gross retention",
    "Net retention",
)


def revenue_section(months: Sequence[Month], recent: Period | None) -> Html:
    title = "Revenue"
    if recent is None:
        return section("revenue", title, NO_WHOLE_MONTH)
    return section(
        "revenue",
        title,
        note(
            "Revenue is what was billed, not contracted recurring revenue. "
            "It reads best with one bill a calendar month: a quarterly or late bill shows "
            "as missed, and then as resumed. Bills that stop before a customer leaves "
            "count as missed, not lost."
        ),
        tag("div", _bridge(recent), _billing_chart(months[-CHARTED_MONTHS:]), class_="pair"),
        month_table("revenue-table", months, _HEADER, _row),
    )


def _row(month: Month) -> tuple[str, ...]:
    columns = ("opening", *(column for column, _, _ in _MOVEMENTS), "closing", "refunds")
    return (
        formats.month(month.month),
        *(formats.money(getattr(month, f"revenue_{column}")) for column in columns),
        formats.percent(month.gross_revenue_retention),
        formats.percent(month.net_revenue_retention),
    )


def _bridge(recent: Period) -> Html:
    first, last = recent.months[0], recent.months[-1]
    changes = [sign * recent.revenue(column) for column, _, sign in _MOVEMENTS]
    levels = list(accumulate(changes, initial=first.revenue_opening))
    highest = max(levels) or Decimal(1)

    def row(name: str, amount: str, ends: Sequence[Decimal], kind: str) -> tuple[str, ...]:
        start, end = sorted(float(100 * level / highest) for level in ends)
        return name, charts.track(f"{name}: {amount}", charts.span(start, end, kind)), amount

    def total(name: str, amount: Decimal) -> tuple[str, ...]:
        return row(name, formats.money(amount), (Decimal(0), amount), "total")

    rows = [total(f"Billed in {formats.month_before(first.month)}", first.revenue_opening)]
    for i, (_, name, sign) in enumerate(_MOVEMENTS):
        amount = formats.change(changes[i])
        rows.append(row(name, amount, levels[i : i + 2], "rise" if sign > 0 else "fall"))
    rows.append(total(f"Billed in {formats.month(last.month)}", last.revenue_closing))
    refunds = recent.revenue("refunds")
    return figure(
        "Revenue bridge",
        f"What changed a month's billing, summed over {recent.name}",
        table("bridge", ("Movement", "", "Amount"), rows, "numbers bars bridge"),
        note(f"Refunds of {formats.money(refunds)} are outside the bridge.") if refunds else "",
    )


def _billing_chart(shown: Sequence[Month]) -> Html:
    billed = [float(month.revenue_closing) for month in shown]
    axis = charts.Axis.reaching(max(billed), least_step=1)
    last = shown[-1]
    kept = (
        f"{formats.month(last.month)} kept {formats.percent(last.gross_revenue_retention)} of "
        f"what was billed in {formats.month_before(last.month)} (gross retention), or "
        f"{formats.percent(last.net_revenue_retention)} with higher bills (net)."
    )
    return figure(
        "Monthly billing",
        "Amount billed, before refunds",
        month_plot(
            f"Monthly billing, {Period(shown).name}",
            shown,
            [charts.columns([axis.position(amount) for amount in billed])],
            axis.ticks(formats.short),
            [
                f"{formats.month(month.month)}: {formats.money(month.revenue_closing)} billed\n"
                f"{formats.money(month.revenue_lost)} lost to leavers"
                for month in shown
            ],
        ),
        "" if last.gross_revenue_retention is None else note(kept),
    )
