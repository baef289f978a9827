"""The commands `run` and `check`: from their flags to `Options`, and on to the pipeline."""

import argparse
from collections.abc import Callable, Sequence
from datetime import date

from churn_etl.cli.flags import ETL_FLAGS, Parser, add_flag, add_version_flag, spelling_from
from churn_etl.cli.program import Run, run_program
from churn_etl.config.options import DEFAULT_GROUPS, Options
from churn_etl.config.settings import FLAG_HEADINGS, settings_of
from churn_etl.engine.progress import Progress
from churn_etl.engine.session import Session
from churn_etl.errors import UsageError
from churn_etl.features.cutoffs import parse_cutoffs, refuse_future_cutoffs
from churn_etl.pipeline import check_inputs, run_etl

# The name of the Spark application and, without --config, of the wide table, which has a row for
# each customer. It is the name in Google's Telco lab, for which this program is a drop-in.
APP_NAME = "churn_utils.etl"


def build_parser(prog: str | None = None) -> Parser:
    """Returns the parser of the ETL's flags. `prog` is the command's name in the help."""
    parser = Parser(
        prog=prog,
        usage="%(prog)s [--config FILE | --input-prefix PREFIX] [--output-prefix PREFIX] [FLAGS]",
        description="Turns a subscription business's tables into retention reports, features,"
        " a forecast and a call list.",
    )
    add_version_flag(parser)
    groups = {heading: parser.add_argument_group(heading) for heading in FLAG_HEADINGS}
    for setting in ETL_FLAGS.values():
        add_flag(groups[setting.heading], setting)
    # These two defaults depend on other flags, so `options_from` must see if the flag was given.
    parser.set_defaults(outputs=None, output_file=None)
    return parser


def options_from(flags: argparse.Namespace) -> Options:
    """Returns the options that the parsed flags ask for. Raises a UsageError if they conflict."""
    cutoffs = () if flags.cutoffs == () else parse_cutoffs(flags.cutoffs)
    if isinstance(flags.as_of, date):
        refuse_future_cutoffs(cutoffs, flags.as_of)
    if flags.output_file is not None and not flags.output_file.strip("/"):
        raise UsageError("--output-file needs a name.")
    values = {name: getattr(flags, name) for name in settings_of(Options)}
    # These options are not simply their flag's value.
    values |= {
        "outputs": _output_groups(flags),
        "output_file": flags.output_file or (APP_NAME if flags.config is None else "customers"),
        "cutoffs": cutoffs,
        "accept": tuple(flags.accept),
        "summary_prefix": flags.summary_prefix or flags.output_prefix,
    }
    return Options(**values, spelling=spelling_from(flags))


def _output_groups(flags: argparse.Namespace) -> tuple[str, ...]:
    """Returns the groups of outputs to make, such as "retention" and "scores".

    It raises a UsageError if a flag was changed that only affects a group that is not among them.
    """
    if flags.skip_eda and flags.outputs not in (None, ("wide",)):
        raise UsageError("--skip-eda means --outputs wide. Give one of the two.")
    usual = DEFAULT_GROUPS if flags.config is None else (*DEFAULT_GROUPS, "movements")
    groups: tuple[str, ...] = flags.outputs or (("wide",) if flags.skip_eda else usual)
    for name, setting in ETL_FLAGS.items():
        if setting.needs not in ("", *groups) and getattr(flags, name) != setting.default:
            raise UsageError(
                f"{setting.flag} affects only the {setting.needs}, so --outputs must include"
                f" {setting.needs}."
            )
    return groups if flags.review is None else (*groups, "review")


def _run_command(
    command: Callable[[Options, Session, Progress], None],
    argv: Sequence[str] | None,
    prog: str | None,
) -> int:
    """Checks the flags, starts an engine (Spark or Sail), and calls `command`.

    Returns the exit status. `prog` is the command's name in the help.
    """

    def prepare(flags: argparse.Namespace) -> Callable[[Run], None]:
        options = options_from(flags)
        return lambda run: command(options, run.session, run.progress)

    return run_program(build_parser(prog), argv, APP_NAME, prepare)


def main(argv: Sequence[str] | None = None, prog: str | None = None) -> int:
    """Runs the ETL, and returns the exit status."""
    return _run_command(run_etl, argv, prog)


def check(argv: Sequence[str] | None = None, prog: str | None = None) -> int:
    """Checks the inputs as a run would, but writes nothing. Returns the exit status."""
    return _run_command(check_inputs, argv, prog)
