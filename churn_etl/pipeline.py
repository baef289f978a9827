"""The commands `run` and `check`, from reading the input to publishing the outputs.

Outputs are first *staged*, which writes them to a temporary place. They are *published*, replacing
the last run's, only if no check has an unaccepted *finding*: a sign that the input may be wrong.

The *manifest* is the file in which a run lists what it published. A month is *closed* once
`churn-etl close` has recorded its figures as reported. The *audit* compares this run's MRR with the
closed months, with the last run's, and with another system's. `options.business` is the parsed
churn.toml. It is None when the input is the five fixed tables of Google's Telco churn lab.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial

from churn_etl import report, scoring
from churn_etl.audit.closed_records import closed_folder, read_closed
from churn_etl.audit.published_results import Results
from churn_etl.config.options import Options
from churn_etl.dataset import CountedRows, Inputs
from churn_etl.engine.paths import parent, shown
from churn_etl.engine.progress import Progress, say
from churn_etl.engine.session import Session
from churn_etl.outputs import run_metadata
from churn_etl.outputs.audit import audit_of
from churn_etl.outputs.catalog import (
    page_paths,
    path_of,
    saved_model_paths,
    timing_path,
    wanted_outputs,
)
from churn_etl.outputs.check_results import CheckResults, judge, judge_input
from churn_etl.outputs.customers import WIDE
from churn_etl.outputs.forecast import forecast_lines, require_forecast_inputs
from churn_etl.outputs.output import Output, RunContext
from churn_etl.outputs.page import page_contents
from churn_etl.outputs.products import currency_months_of
from churn_etl.outputs.restatements import with_history
from churn_etl.outputs.review import review_of
from churn_etl.outputs.run_metadata import timing_lines, timing_report
from churn_etl.outputs.scores import saved_model, scores_of
from churn_etl.preparation import STAGES, configure, prepare
from churn_etl.publishing.existing import Destination
from churn_etl.publishing.publication import Publication
from churn_etl.report.audit import comparison_lines, restatement_lines
from churn_etl.report.experiment import detectable_effect_lines, review_lines
from churn_etl.report.terminal import score_lines

_CHECKING, _PUBLISHING = "checking for missing or repeated data", "publishing"
_LOADING = "loading the database"


class _ClosedMeanwhile(Exception):
    """A month was closed or reopened during the run, so its outputs are already out of date."""


def run_etl(options: Options, session: Session, progress: Progress) -> None:
    """Reads and checks the input, builds the outputs, publishes them, and prints a summary."""
    while True:
        try:
            return _run(options, session, progress)
        except _ClosedMeanwhile:
            say("A month was closed or reopened during this run, so it starts again.")
            progress.seconds.clear()


def _run(options: Options, session: Session, progress: Progress) -> None:
    """Makes one attempt at `run_etl`.

    If a month is closed or reopened while it works, it publishes nothing and raises
    `_ClosedMeanwhile`.
    """
    (options, inputs), storage = _configure(session, options), session.storage
    closed = read_closed(storage, options.output_prefix)
    outputs = wanted_outputs(storage, options)
    timing_file, page = timing_path(storage, options), page_paths(storage, options)
    if not (publication := _publication(session, options, inputs, outputs)):
        return
    groups = dict.fromkeys(output.group for output in outputs.values())
    last_stages = [_PUBLISHING, _LOADING] if options.output_database else [_PUBLISHING]
    progress.plan([*STAGES, *[_CHECKING] * options.needs_ledger, *groups, *last_stages])

    def keeping_rejects(rows: CountedRows) -> AbstractContextManager[None]:
        return publication.keeping_failed_rejects(rows.rejects)

    def confirm_closed() -> None:
        if read_closed(storage, options.output_prefix).number != closed.number:
            raise _ClosedMeanwhile

    with (
        publication,
        closing(prepare(session, progress, options, inputs, validating=keeping_rejects)) as context,
    ):
        _report_rows(context)
        # "Federation" is the lab's word for reading and joining the inputs.
        federation = progress.elapsed
        previous = publication.previous_manifest()
        context = with_history(context, Results(storage, options.output_prefix, previous), closed)
        # Review first: it fails if the scores' window has not ended, and training takes long.
        review = None if options.review is None else review_of(context)
        _stage_outputs(context, publication, outputs, previous)
        checked, audit = _judge(context, previous), audit_of(context)
        contents = page_contents(context, checked)
        retention, scores = contents.retention, contents.scores
        ahead = forecast_lines(context) if "forecast" in options.outputs else []
        if page:
            publication.stage_text(page[0], report.render(*contents))
            tables = [output.records(context) for output in outputs.values() if output.records]
            publication.stage_bytes(page[1], report.workbook(*contents, tables))
        timing = timing_lines(
            context.data.totals.customers, federation, progress.elapsed - federation
        )
        publication.stage_text(timing_file, timing_report(timing, session.settings()))
        with progress.stage(_PUBLISHING):
            details = run_metadata.manifest_details(context, checked, previous)
            publication.publish(details, confirm_closed)
        with progress.stage(_LOADING) if options.output_database else nullcontext():
            loaded = publication.load_database()

    # The telco lab's instructions tell its users to read the timings, so print them.
    lines = [] if options.business else [timing, f"  in {shown(timing_file)}", ""]
    lines += (
        report.headline(retention) if retention else [f"Made {_extent(context)}."] * (not lines)
    )
    lines += score_lines(scores) + detectable_effect_lines(scores) if scores else []
    lines += review_lines(review) if review else []
    lines = [*restatement_lines(audit), *lines, *ahead, *comparison_lines(audit.compared)]
    lines += publication.stale_lines()
    lines += [f"Page:   {shown(page[0])}", f"Sheets: {shown(page[1])}"] if page else []
    say(
        "\n".join([*lines, f"Tables: {shown(parent(publication.manifest_path))}", *loaded]),
        result=True,
    )


def check_inputs(options: Options, session: Session, progress: Progress) -> None:
    """Reads and checks the input as a run would, and reports on it. Writes nothing."""
    options, inputs = _configure(session, options)
    outputs = wanted_outputs(session.storage, options)
    if not (publication := _publication(session, options, inputs, outputs)):
        return
    progress.plan([*STAGES, _CHECKING])
    with closing(prepare(session, progress, options, inputs, validating=_describing)) as context:
        _report_rows(context)
        storage, prefix = session.storage, options.output_prefix
        results = Results(storage, prefix, publication.previous_manifest())
        context = with_history(context, results, read_closed(storage, prefix))
        with progress.stage(_CHECKING):
            _judge(context, results.manifest)
            audit = audit_of(context)
            if "retention" in options.outputs:
                # This raises if a month lacks an exchange rate, as the run would.
                currency_months_of(context)
    lines = [*restatement_lines(audit), *comparison_lines(audit.compared)]
    say("\n".join([*lines, f"A run would make {_extent(context)}."]), result=True)


def _configure(session: Session, options: Options) -> tuple[Options, Inputs]:
    """Returns the completed options and the inputs. Fails early on a missing library or model."""
    if "scores" in options.outputs:
        scoring.require_library(options.device if options.model is None else "cpu")
    if options.model is not None:
        saved_model(session.storage, options.model)
    options, inputs = configure(session, options)
    if "forecast" in options.outputs:
        require_forecast_inputs(options)
    return options, inputs


def _extent(context: RunContext) -> str:
    """Returns the size of the result in words: "2,126 customer(s), as of 2025-12-31"."""
    as_of = f", as of {context.data.as_of}" if context.data.as_of else ""
    return f"{context.data.totals.customers:,} customer(s){as_of}"


@contextmanager
def _describing(rows: CountedRows) -> Iterator[None]:
    """Prints each table's rows and how it was read, before validation can stop the check."""
    for name, source in rows.sources.items():
        lines = [f"{name}: {rows.totals.table_rows[name]:,} row(s) in {shown(source.path)}"]
        say("\n  ".join([*lines, *source.notes]), result=True)
    yield


def _judge(context: RunContext, previous_manifest: Mapping[str, object]) -> CheckResults:
    """Runs the checks, prints their warnings and what was accepted, and returns their results."""
    results = judge(context, previous_manifest)
    of_scores = scores_of(context).warnings if "scores" in context.options.outputs else ()
    for warning in [*results.warnings, *of_scores]:
        say(f"Warning: {warning}")
    if results.accepted:
        checks = ", ".join(dict.fromkeys(finding.check for finding in results.accepted))
        say(f"Accepted: {checks}")
    return results


def _publication(
    session: Session, options: Options, inputs: Inputs, outputs: Mapping[str, Output]
) -> Publication | None:
    """Returns the object that stages and publishes this run's outputs.

    It raises if an existing file is in their way. It returns None, and says so, if an output exists
    and --output-mode is ignore.
    """
    storage = session.storage
    is_append = options.output_mode == "append" and "wide" in options.outputs
    destination = Destination(
        options.output_prefix,
        options.output_kind,
        options.output_mode,
        append_to=path_of(WIDE, storage, options) if is_append else None,
        money_type=options.money_type,
        database=options.output_database,
        schema=options.output_schema,
    )
    files = [path for path, output in outputs.items() if not output.is_table]
    publication = Publication(
        session,
        destination,
        tables=[path for path, output in outputs.items() if output.is_table],
        files=[*files, timing_path(storage, options), *page_paths(storage, options)],
        inputs=[
            *inputs.places(),
            *saved_model_paths(storage, options),
            closed_folder(storage, options.output_prefix),
        ],
    )
    if publication.should_run():
        return publication
    say("An output already exists, and --output-mode is ignore: nothing was written.")
    return None


def _report_rows(context: RunContext) -> None:
    """Prints each rule that rejected rows, and the warnings about the input."""
    # These `findings` are rules that single rows break, and not the checks' findings.
    for finding in context.data.findings:
        if not finding.rule.only_warns:
            say(f"Rejected: {finding}")
    for warning in run_metadata.input_warnings(context):
        say(f"Warning: {warning}")


def _stage_outputs(
    context: RunContext,
    publication: Publication,
    outputs: Mapping[str, Output],
    previous_manifest: Mapping[str, object],
) -> None:
    """Builds and stages all the outputs and the rejected rows.

    They run side by side, so that one output's planning overlaps another's tasks.
    """
    options, data = context.options, context.data

    def stage(path: str, output: Output) -> None:
        built = output.build(context)
        if isinstance(built, str):
            publication.stage_text(path, built)
            return
        publication.stage_table(
            path, built, output.ending or options.output_kind, most_files=output.most_files(context)
        )

    groups: dict[str, dict[str, Callable[[], object]]] = defaultdict(dict)
    for path, output in outputs.items():
        groups[output.group][output.name] = partial(stage, path, output)
    if "retention" in groups:
        groups["retention"]["audit"] = partial(audit_of, context)
    steps: dict[str, Callable[[], object]] = {
        group: partial(context.progress.side_by_side, members, timed=False)
        for group, members in groups.items()
    }
    if options.needs_ledger:
        # Check the input while the outputs are built. An unaccepted finding cancels them.
        steps = {_CHECKING: partial(judge_input, context, previous_manifest), **steps}
    if data.findings:
        steps["rejects"] = partial(publication.stage_rejects, data.rejects())
    else:
        publication.blank_earlier_rejects(data.listed_columns())
    context.progress.side_by_side(steps)
