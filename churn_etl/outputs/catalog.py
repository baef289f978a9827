"""The list of all outputs, and the path to which a run writes each one.

A *prefix* is a folder, or a folder and the start of a file name, such as `results/may-`.
"""

from churn_etl.audit.closed_records import read_closed
from churn_etl.config.options import Options
from churn_etl.engine.paths import refuse_overlaps, resolve
from churn_etl.engine.storage import Storage
from churn_etl.errors import UsageError
from churn_etl.outputs.audit import MRR_DIFFERENCES, MRR_LINES
from churn_etl.outputs.customers import CUBE, CUSTOMER_FEATURES, TRAINING_SET, WIDE
from churn_etl.outputs.forecast import FORECAST
from churn_etl.outputs.lab import CUBES, SUMMARY
from churn_etl.outputs.output import Output
from churn_etl.outputs.renewals import RENEWALS
from churn_etl.outputs.restatements import REPORTED_MRR, RESTATEMENTS
from churn_etl.outputs.retention import MOVEMENTS, RETENTION
from churn_etl.outputs.review import REVIEW
from churn_etl.outputs.scores import SCORES

# Outputs are built in parallel, so the slowest are listed first.
OUTPUTS = (
    *SCORES,
    *FORECAST,
    *CUBES,
    CUBE,
    TRAINING_SET,
    *RETENTION,
    *RENEWALS,
    CUSTOMER_FEATURES,
    *MOVEMENTS,
    MRR_LINES,
    RESTATEMENTS,
    REPORTED_MRR,
    MRR_DIFFERENCES,
    WIDE,
    *SUMMARY,
    REVIEW,
)


def output_named(name: str) -> Output:
    """Returns the output of that name. Raises `UsageError` if there is none."""
    for output in OUTPUTS:
        if output.name == name:
            return output
    raise UsageError(f"There is no table {name}.")


def small_tables() -> list[str]:
    """Returns the names of the tables whose rows are computed on the driver, by `records`.

    The Python API has a method of the same name for each.
    """
    return [output.name for output in OUTPUTS if output.records]


def path_of(output: Output, storage: Storage, options: Options) -> str:
    """Returns where an output is written. The group "eda" goes under --summary-prefix."""
    prefix = options.summary_prefix if output.group == "eda" else options.output_prefix
    name = options.output_file if output is WIDE else output.name
    return resolve(storage, prefix, f"{name}.{output.ending or options.output_kind}")


def wanted_outputs(storage: Storage, options: Options) -> dict[str, Output]:
    """Returns, by path, the outputs that the user asked for and that their input allows.

    `reported_mrr` is made only once `churn-etl close` has recorded a month under the output prefix.
    This raises if two outputs' paths overlap.
    """
    wanted = [
        output
        for output in OUTPUTS
        if output.group in options.outputs and output.needs.holds(options)
    ]
    if REPORTED_MRR in wanted and not read_closed(storage, options.output_prefix).number:
        wanted.remove(REPORTED_MRR)
    paths = [path_of(output, storage, options) for output in wanted]
    refuse_overlaps(paths, ())
    # If --model is also the output prefix, do not overwrite the model that is being read.
    kept = saved_model_paths(storage, options)
    return {
        path: output
        for path, output in zip(paths, wanted, strict=True)
        if not (path in kept and output in SCORES)
    }


def saved_model_paths(storage: Storage, options: Options) -> list[str]:
    """Returns the paths of the two files that --model reads, or none without that flag."""
    if options.model is None:
        return []
    return [resolve(storage, options.model, name) for name in ("model.json", "model_card.json")]


def timing_path(storage: Storage, options: Options) -> str:
    """Returns the path of report.txt, which has the run's timings and Spark settings."""
    if options.report_file:
        return storage.qualify(options.report_file)
    return resolve(storage, options.summary_prefix, "report.txt")


def page_paths(storage: Storage, options: Options) -> list[str]:
    """Returns the paths of report.html and report.xlsx, or none if they would be empty."""
    has_page = bool({"retention", "scores", "forecast", "review"} & set(options.outputs))
    names = ["report.html", "report.xlsx"] * has_page
    return [resolve(storage, options.output_prefix, name) for name in names]
