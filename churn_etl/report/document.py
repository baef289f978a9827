"""The page, section by section."""

from churn_etl.report import formats
from churn_etl.report.churn import churn_section
from churn_etl.report.cohorts import cohort_section
from churn_etl.report.first_screen import answers, cautions
from churn_etl.report.markup import Html, note, tag
from churn_etl.report.overview import summarise
from churn_etl.report.provenance import quality_section, run_section
from churn_etl.report.revenue import revenue_section
from churn_etl.report.segments import segment_section
from churn_etl.report.style import STYLE
from churn_etl.report.survival import survival_section
from churn_etl.retention.records import Retention, RunFacts

# The policy forbids scripts and requests, should a label ever get through unescaped.
# The empty icon stops a browser from asking a server for one.
_META = Html(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)
_CONTENTS = (
    ("churn", "Churn"),
    ("revenue", "Revenue"),
    ("cohorts", "Cohorts"),
    ("survival", "Survival"),
    ("segments", "Segments"),
    ("quality", "Data quality"),
    ("run", "Run"),
)


def render(retention: Retention, run: RunFacts) -> str:
    """The whole of report.html, to be written as UTF-8."""
    overview = summarise(retention)
    as_of = formats.day(retention.as_of)
    head = tag(
        "head", _META, tag("title", f"Customer retention, {as_of}"), tag("style", Html(STYLE))
    )
    header = tag(
        "header",
        tag(
            "div",
            tag("h1", "Customer retention"),
            note(f"As of {as_of}. Amounts are in the billing data's currency."),
        ),
        tag("nav", *(tag("a", name, href=f"#{anchor}") for anchor, name in _CONTENTS)),
    )
    main = tag(
        "main",
        cautions(run),
        answers(overview),
        churn_section(retention.months),
        revenue_section(retention.months, overview.recent),
        cohort_section(retention.cohorts),
        survival_section(retention.survival),
        segment_section(retention.segments, overview),
        quality_section(run),
        run_section(run),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', header, main), lang='en')}\n"
