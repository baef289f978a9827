"""flags -> read -> conform and check -> transform -> stage -> publish."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from churn_etl import report as page
from churn_etl.cli.program import Run
from churn_etl.engine.keeping import suits_checkpoints
from churn_etl.engine.paths import parent, resolve, shown
from churn_etl.engine.progress import say
from churn_etl.errors import ChurnError
from churn_etl.features.cutoffs import refuse_future_cutoffs
from churn_etl.options import Options
from churn_etl.outputs.account import manifest_details, run_facts, run_warnings
from churn_etl.outputs.layout import Layout
from churn_etl.outputs.steps import Outputs
from churn_etl.outputs.timing import timing_lines, timing_report
from churn_etl.publishing.manifest import read_manifest
from churn_etl.publishing.publication import Destination, Publication
from churn_etl.quality.rejects import listed_columns
from churn_etl.sources.damage import naming_damaged_file
from churn_etl.telco.checks import incomplete_customers
from churn_etl.telco.dataset import Dataset, latest_observation
from churn_etl.telco.schema import INPUT_TABLES
from churn_etl.telco.tables import find_inputs, read_inputs


def run_etl(options: Options, run: Run) -> None:
    layout = Layout(run.storage, options)
    publication = Publication(
        run.spark,
        run.storage,
        Destination(options.output_prefix, options.output_kind, options.output_mode),
        tables=[*layout.tables.values()],
        files=[*layout.files.values()],
    )
    if not publication.should_run():
        say("An output already exists, and --output-mode is ignore: nothing was written.")
        return
    paths = find_inputs(run.storage, options.input_prefix, options.input_kind)
    publication.keep_clear_of(paths.values())
    append_to = layout.tables.get("wide") if options.output_mode == "append" else None
    if append_to:
        _refuse_unfit_append(options, run, append_to, publication.manifest_path)

    with publication, _main_pass(options, run, paths) as data:
        with publication.keeping_failed_rejects(lambda: data.listing.rows):
            _validate(options, data)
        federation = run.progress.elapsed

        outputs = Outputs(run, options, data, layout, publication)
        steps = outputs.steps()
        if data.findings:
            steps["rejects"] = lambda: publication.stage_rejects(data.listing.rows)
        else:
            publication.blank_earlier_rejects(listed_columns(INPUT_TABLES))
        with run.progress.stage("making the outputs"):
            run.progress.side_by_side(steps)

        if outputs.retention:
            origin = resolve(run.storage, options.input_prefix, "generator-manifest.json")
            facts = run_facts(
                options, data, run.progress.seconds, read_manifest(run.storage, origin)
            )
            publication.stage_text(layout.files["page"], page.render(outputs.retention, facts))
        timing = timing_lines(data.checks.customers, federation, run.progress.elapsed - federation)
        publication.stage_text(
            layout.files["report"], timing_report(timing, run.session.settings())
        )
        with run.progress.stage("publishing"):
            details = manifest_details(options, data, run.progress.seconds)
            publication.publish(details, append_to=append_to)

    closing = [timing, f"  in {shown(layout.files['report'])}", ""]
    if outputs.retention:
        closing += [*page.headline(outputs.retention), f"Page:   {shown(layout.files['page'])}"]
    closing.append(f"Tables: {shown(parent(publication.manifest_path))}")
    say("\n".join(closing), result=True)


def check_inputs(options: Options, run: Run) -> None:
    """Everything up to the transforms. Writes nothing."""
    paths = find_inputs(run.storage, options.input_prefix, options.input_kind)
    with _main_pass(options, run, paths) as data:
        for name, source in data.sources.items():
            lines = [f"{name}: {data.checks.table_rows[name]:,} row(s) in {shown(source.path)}"]
            say("\n  ".join([*lines, *source.notes]), result=True)
        _validate(options, data)
    as_of = f", as of {data.as_of}" if data.as_of else ""
    say(f"A run would make {data.checks.customers:,} customer(s){as_of}.", result=True)


@contextmanager
def _main_pass(options: Options, run: Run, paths: Mapping[str, str]) -> Iterator[Dataset]:
    guard = partial(naming_damaged_file, run.spark, run.storage, paths.values(), options.input_kind)
    with run.progress.stage("reading the inputs"), guard():
        sources = read_inputs(run.session, run.storage, paths, options.input_kind, options.spelling)
        as_of = (options.as_of or latest_observation(sources)) if options.needs_history else None
        if as_of:
            refuse_future_cutoffs(options.cutoffs, as_of)
        size = sum(source.size for source in sources.values())
        data = Dataset(sources, as_of, checkpoints=suits_checkpoints(run.session.settings(), size))
    try:
        with run.progress.stage("federating and checking"), guard():
            _ = data.findings
        yield data
    finally:
        data.release()


def _validate(options: Options, data: Dataset) -> None:
    if options.debug_nulls:
        for line in incomplete_customers(data.everyone):
            say(line, result=True)
    data.validate(options.max_reject_rate)
    if options.cutoffs and not options.allow_late_charges:
        data.refuse_leaky_dates()
    for finding in data.findings:
        if not finding.rule.only_warns:
            say(f"Rejected: {finding}")
    for warning in run_warnings(options, data):
        say(f"Warning: {warning}")


def _refuse_unfit_append(options: Options, run: Run, wide: str, manifest: str) -> None:
    entry = run.storage.entry(wide)
    if entry and not entry.is_folder:
        raise ChurnError(f"Cannot append to {shown(wide)}: it is a single file, not a folder.")
    earlier = read_manifest(run.storage, manifest).get("options", {})
    is_same_table = entry and earlier.get("output_file") == options.output_file
    if is_same_table and earlier.get("money_type") != options.money_type:
        raise ChurnError(
            f"Cannot append to {shown(wide)}: its amounts are of another type.\n"
            f"Pass --money-type {earlier.get('money_type')}."
        )
