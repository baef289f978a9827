"""The cohort heat map."""

from collections.abc import Sequence
from datetime import date

from churn_etl.report import formats
from churn_etl.report.markup import Html, figure, note, scrolling, section, tag
from churn_etl.report.monthly import NO_WHOLE_MONTH
from churn_etl.retention.records import CohortMonth

MOST_COHORTS = 24
MOST_MONTHS_SINCE = 24
# Keeps a loss of a point or two from being painted as the worst there could be.
_LEAST_FULL_SHADE = 0.2


def cohort_section(cells: Sequence[CohortMonth]) -> Html:
    title = "Cohorts"
    if not cells:
        return section("cohorts", title, NO_WHOLE_MONTH)
    cohorts = sorted({cell.cohort for cell in cells})
    rows: dict[date, list[CohortMonth]] = {cohort: [] for cohort in cohorts[-MOST_COHORTS:]}
    for cell in cells:
        if cell.months_since < MOST_MONTHS_SINCE and cell.cohort in rows:
            rows[cell.cohort].append(cell)
    width = max(map(len, rows.values()))
    full_shade = max(_LEAST_FULL_SHADE, *(1 - c.retention for row in rows.values() for c in row))
    header = ("Started", "Customers", *map(str, range(width)))
    heat_map = tag(
        "table",
        tag("thead", tag("tr", *(tag("th", name, scope="col") for name in header))),
        tag("tbody", *(_row(row, full_shade) for row in rows.values())),
        id="cohort-table",
        class_="heat",
    )
    shown = sum(map(len, rows.values()))
    return section(
        "cohorts",
        title,
        figure(
            "Customers still active, by the month they started",
            "Percent active at the end of each month since the start, which is month 0. A "
            "stronger shade is a greater loss. Customers who return count again.",
            scrolling(heat_map),
        ),
        note(
            f"These are the latest {len(rows)} of {len(cohorts):,} cohorts, for up to "
            f"{MOST_MONTHS_SINCE} months; cohort_retention has all."
        )
        if shown < len(cells)
        else "",
    )


def _row(cells: Sequence[CohortMonth], full_shade: float) -> Html:
    name = formats.month(cells[0].cohort)
    return tag(
        "tr",
        tag("th", name, scope="row"),
        tag("td", formats.count(cells[0].customers)),
        *(
            tag(
                "td",
                f"{100 * cell.retention:.0f}",
                style=f"--loss:{(1 - cell.retention) / full_shade:.2f}",
                title=f"{name}, month {cell.months_since}: {cell.active:,} of "
                f"{cell.customers:,} active ({formats.percent(cell.retention, 2)})",
            )
            for cell in cells
        ),
    )
