"""Data quality, and the run that made the page."""

from collections.abc import Sequence

from churn_etl.report import formats
from churn_etl.report.markup import Html, note, section, table, tag
from churn_etl.retention.records import RunFacts

MOST_ENTRIES = 50
_TEXT_CHARACTERS = 1_000


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return "none" if value in (None, "") else formats.clipped(str(value), _TEXT_CHARACTERS)


def _remainder(entries: Sequence[object]) -> str:
    hidden = len(entries) - MOST_ENTRIES
    return note(f"And {hidden:,} more.") if hidden > 0 else ""


def quality_section(run: RunFacts) -> Html:
    rejected = sum(rows for _, _, rows in run.rejects)
    parts: list[str] = [
        tag(
            "p",
            f"{formats.counted(run.customers, 'customer')} in the results, "
            f"{run.customers_left_out:,} omitted. {formats.counted(rejected, 'row')} in the "
            f"rejects. {formats.counted(len(run.warnings), 'warning')}.",
        )
    ]
    if run.warnings:
        warnings = (tag("li", _text(warning)) for warning in run.warnings[:MOST_ENTRIES])
        parts += [tag("h3", "Warnings"), tag("ul", *warnings), _remainder(run.warnings)]
    if run.rejects:
        commonest = sorted(run.rejects, key=lambda reject: -reject[2])[:MOST_ENTRIES]
        rows = ((name, formats.count(n), _text(reason)) for name, reason, n in commonest)
        parts += [
            tag("h3", "Rejects"),
            table("reject-table", ("Table", "Rows", "Reason"), rows, "words"),
            _remainder(run.rejects),
        ]
    return section("quality", "Data quality", *parts)


def run_section(run: RunFacts) -> Html:
    inputs = (
        (name, formats.count(rows), _text(run.input_paths.get(name)))
        for name, rows in run.input_rows.items()
    )
    options = ((name, _text(value)) for name, value in run.options.items())
    timings = ((stage, f"{seconds:,.2f}") for stage, seconds in run.stage_seconds.items())
    return section(
        "run",
        "This run",
        note(f"Made by churn-etl {run.version}. manifest.json has the full record."),
        table("input-table", ("Input", "Rows", "Read from"), inputs, "words"),
        tag(
            "div",
            table("option-table", ("Option", "Value"), options, "words"),
            table("timing-table", ("Stage", "Seconds"), timings),
            class_="pair",
        ),
    )
