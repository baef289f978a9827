"""Gathers what the page and the workbook show, for the command and for the Python API."""

from typing import NamedTuple

from churn_etl.forecast.records import Forecast
from churn_etl.metrics.records import Retention, RunFacts
from churn_etl.outputs.check_results import CheckResults
from churn_etl.outputs.forecast import forecast_of
from churn_etl.outputs.output import RunContext
from churn_etl.outputs.renewals import retention_with_renewals
from churn_etl.outputs.review import review_of
from churn_etl.outputs.run_metadata import run_facts
from churn_etl.outputs.scores import scores_of
from churn_etl.scoring.records import Review, ScoreSummary


class PageContents(NamedTuple):
    """The arguments of `report.render`. A part is None if its group was not asked for."""

    retention: Retention | None
    run: RunFacts
    scores: ScoreSummary | None
    forecast: Forecast | None
    review: Review | None


def page_contents(context: RunContext, checked: CheckResults) -> PageContents:
    """Returns the results of the groups in the context's options, computing any that are new.

    A group is a value of --outputs, such as "retention". `checked` has the warnings and the
    accepted findings of the checks on the data, which the page lists.
    """
    groups = context.options.outputs
    return PageContents(
        retention_with_renewals(context) if "retention" in groups else None,
        run_facts(context, checked),
        scores_of(context).summary if "scores" in groups else None,
        forecast_of(context) if "forecast" in groups else None,
        review_of(context) if "review" in groups else None,
    )
