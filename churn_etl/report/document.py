"""Makes report.html, by filling the Jinja templates in `templates/` with a run's results."""

import inspect
import re
from functools import cache
from typing import TYPE_CHECKING

from churn_etl.forecast.records import Forecast
from churn_etl.metrics.churn_changes import sentences
from churn_etl.metrics.description import FEWEST_CUSTOMERS
from churn_etl.metrics.records import CUSTOMER_COLUMNS, Retention, RunFacts
from churn_etl.report import charts, formats
from churn_etl.report.experiment import detectable_effect_lines, review_lines
from churn_etl.report.mrr_years import main_value_note, product_years, segment_years
from churn_etl.report.notices import notices
from churn_etl.report.overview import Overview, kinds_of_leaving
from churn_etl.report.segments import compare_segments
from churn_etl.report.small_ratios import cohorts_have_shares, for_readers
from churn_etl.report.survival import survival_charts
from churn_etl.scoring.records import Review, ScoreSummary

if TYPE_CHECKING:
    from jinja2 import Template

MOST_BYTES = 2_000_000
#: [report] The page's call list and other lists | {_MOST_ROWS[0]} rows, or {_MOST_ROWS[0] // 2}
#: notices or owners. They get fewer if the page would exceed {MOST_BYTES // 10**6} MB
# Limits on the rows of a list, tried in turn until the page fits. Only very long labels need the
# lower ones.
_MOST_ROWS = (100, 50, 25, 10)


def render(
    retention: Retention | None,
    run: RunFacts,
    scores: ScoreSummary | None = None,
    forecast: Forecast | None = None,
    review: Review | None = None,
) -> str:
    """Returns the text of report.html, to be written as UTF-8.

    `retention` has the tables of customers and revenue, and `run` the facts about the run itself.
    `scores` is about who may leave next, and `review` about how earlier scores turned out. The
    caller must give at least one of `retention`, `scores`, `forecast` and `review`.
    """
    variables: dict[str, object] = {"run": run, "notices": list(notices(run)), "retention": None}
    variables |= {"scores": scores, "forecast": forecast, "review": review}
    if retention:
        # Hides the ratios that are based on too few customers.
        retention = for_readers(retention)
        overview = Overview.of(retention)
        segments = compare_segments(retention.segments, overview.customer_churn)
        order = list(segments.attributes)
        variables |= {
            "retention": retention,
            "overview": overview,
            "unusual": sentences(retention),
            "kinds": kinds_of_leaving(retention.reasons),
            "cohorts_have_losses": any(cell.active < cell.customers for cell in retention.cohorts),
            "segments": segments,
            "segment_years": segment_years(retention.segment_months, overview.recent, order),
            "survival": survival_charts(retention.survival, order),
        }
    for most_rows in _MOST_ROWS:
        filled = _page_template().render(variables, most_rows=most_rows)
        # Drop the templates' indentation and blank lines.
        page = formats.printable(re.sub(r"\n\s+", "\n", filled.lstrip()))
        if len(page.encode()) < MOST_BYTES:
            break
    return page


@cache
def _page_template() -> "Template":
    """Returns the compiled page.html, with the filters and helpers that the templates use."""
    # Imported here, so that a run without a page does not spend time loading it.
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("churn_etl.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # The page is rendered once, so optimising its template costs more time than it saves.
        optimized=False,
    )
    templates.filters.update(inspect.getmembers(formats, inspect.isfunction))
    templates.globals.update(charts=charts, formats=formats, least_customers=FEWEST_CUSTOMERS)
    templates.globals.update(
        cohorts_have_shares=cohorts_have_shares,
        customer_columns=CUSTOMER_COLUMNS,
        detectable_effect_lines=detectable_effect_lines,
        review_lines=review_lines,
        main_value_note=main_value_note,
        product_years=product_years,
    )
    return templates.get_template("page.html")
