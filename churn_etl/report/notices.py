"""The warnings that head the page and the workbook, because they affect every number."""

from collections.abc import Iterator
from typing import NamedTuple

from churn_etl.metrics.records import RunFacts
from churn_etl.report import formats
from churn_etl.report.audit import restatement_sentences


class Notice(NamedTuple):
    """One warning to the reader. It has nothing to do with a customer's notice to cancel."""

    css_classes: str
    # The opening words, which the page shows in bold, and the rest.
    lead: str
    text: str


def notices(run: RunFacts) -> Iterator[Notice]:
    """Yields a notice for each reason to doubt this run's results, the most serious first."""
    # An earlier month's revenue differs from what was reported or published before.
    if run.audit.moved:
        yield Notice("alarm restated", "Restated.", " ".join(restatement_sentences(run.audit)))
    # These are the checks of the input that only warn. "overlap" finds leavers who are still
    # billed. The others find that the latest rows of a table have not arrived.
    for check, message in run.suspects:
        is_overlap = check == "overlap"
        lead = "Some leavers may still be customers." if is_overlap else "Some rows are not in yet."
        yield Notice("alarm suspect", lead, message)
    if run.late_charges:
        yield Notice(
            "alarm",
            "These dates cannot be trusted.",
            "Many customers are billed more than two months after they left, so revenue is lost in"
            " the wrong months, and a model trained on this data would see the answer.",
        )
    if run.synthetic:
        yield Notice(
            "", "Synthetic data.", "These customers are simulated, and describe no business."
        )
    elif run.dates_made_up:
        yield Notice(
            "",
            "The dates are made up.",
            "The source file has none. Trust the share of each segment that has left, but no"
            " monthly rate and nothing shown over time.",
        )
    if run.customers_left_out:
        yield Notice(
            "",
            f"{formats.counted(run.customers_left_out, 'customer')} omitted",
            "from every number, because of rejected rows. They hold"
            f" {formats.percent(run.share_left_out)} of the money. See Data quality.",
        )
