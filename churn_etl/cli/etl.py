"""The ETL's flags."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial

from churn_etl.cli.flags import Parser, add_common_flags, iso_date, spelling_from, whole_number
from churn_etl.cli.program import Run, run_program
from churn_etl.errors import UsageError
from churn_etl.features.cutoffs import parse_cutoffs, refuse_future_cutoffs
from churn_etl.limits import MAX_LABEL_MONTHS
from churn_etl.options import GROUPS, Options
from churn_etl.pipeline import check_inputs, run_etl
from churn_etl.schema import INPUT_KINDS
from churn_etl.telco.wide import MONEY_TYPES

APP_NAME = "churn_utils.etl"


def _groups(text: str) -> tuple[str, ...]:
    names = {name.strip().lower() for name in text.split(",")}
    if unknown := names - set(GROUPS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(GROUPS)}")
    return tuple(group for group in GROUPS if group in names)


def build_parser(prog: str | None = None) -> Parser:
    parser = Parser(prog=prog, description="Billing events and customer tables to churn analytics.")
    add = parser.add_argument
    add("--input-prefix", default="", help="folder or URI of the tables (default: current folder)")
    add("--input-kind", type=str.lower, choices=INPUT_KINDS, default="parquet")
    add_common_flags(parser)
    add("--output-file", default=APP_NAME, help="the wide table's name (default: %(default)s)")
    add("--summary-prefix", help="for the eda outputs and report.txt (default: the output prefix)")
    add("--report-file", help="the timing report (default: report.txt under the summary prefix)")
    add("--outputs", type=_groups, help=f"groups to make (default: {','.join(GROUPS)})")
    add("--skip-eda", action="store_true", help="the same as --outputs wide")
    add(
        "--coalesce-output",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="at most N files in the wide table (default: chosen by size)",
    )
    add("--money-type", type=str.lower, choices=MONEY_TYPES, default="float")
    add("--as-of", type=iso_date, metavar="DATE", help="last observed day (default: latest now)")
    add("--cutoffs", help="months of the training set: 2025-01,2025-04 or 2025-01:2025-12")
    add("--label-horizon", type=whole_number(1, MAX_LABEL_MONTHS), default=3, metavar="MONTHS")
    add("--label-lead", type=whole_number(0, MAX_LABEL_MONTHS), default=0, metavar="MONTHS")
    add("--current-attributes", action="store_true", help="add today's attributes to features")
    add("--allow-late-charges", action="store_true", help="override the leak guard")
    add("--debug-nulls", action="store_true", help="print incomplete customers as JSON")
    add("--use-calendar-arithmetic", action="store_true", help="accepted; always in force")
    add("--time-zone", metavar="NAME", help="where a timestamp gives its date (default: UTC)")
    add("--engine", type=str.lower, choices=("spark", "sail"), default="spark")
    add("--remote", metavar="sc://HOST:PORT", help="use this Spark Connect server")
    return parser


def options_from(flags: argparse.Namespace) -> Options:
    if flags.skip_eda and flags.outputs not in (None, ("wide",)):
        raise UsageError("--skip-eda means --outputs wide. Give one of the two.")
    outputs = flags.outputs or (("wide",) if flags.skip_eda else GROUPS)
    cutoffs = () if flags.cutoffs is None else parse_cutoffs(flags.cutoffs)
    if cutoffs and "features" not in outputs:
        raise UsageError("--cutoffs makes the training set, so --outputs must include features.")
    if flags.as_of:
        refuse_future_cutoffs(cutoffs, flags.as_of)
    if not flags.output_file.strip("/"):
        raise UsageError("--output-file needs a name.")
    values = {
        **vars(flags),
        "outputs": outputs,
        "cutoffs": cutoffs,
        "summary_prefix": flags.summary_prefix or flags.output_prefix,
        "spelling": replace(spelling_from(flags), time_zone=flags.time_zone),
    }
    return Options(**{field.name: values[field.name] for field in fields(Options)})


def _run(work: Callable[[Options, Run], None], argv: Sequence[str] | None, prog: str | None) -> int:
    return run_program(
        build_parser(prog), argv, APP_NAME, lambda flags: partial(work, options_from(flags))
    )


def main(argv: Sequence[str] | None = None, prog: str | None = None) -> int:
    return _run(run_etl, argv, prog)


def check(argv: Sequence[str] | None = None, prog: str | None = None) -> int:
    return _run(check_inputs, argv, prog)
