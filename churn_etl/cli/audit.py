"""The commands `explain` and `close`. They read published results, and start no engine."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from importlib.util import find_spec

from churn_etl.cli.flags import Parser, whole_number
from churn_etl.engine import failures
from churn_etl.engine.progress import say
from churn_etl.errors import INTERRUPTED, ChurnError, UsageError

_PREFIX = (
    "The --output-prefix of an earlier run. It is read with pyarrow, which reaches s3://, gs://,"
    " abfss:// and hdfs:// with the environment's credentials, and not with Spark's settings."
)


def explain(argv: Sequence[str] | None = None) -> int:
    """Runs `churn-etl explain`, and returns the exit status."""
    return _run(explain_parser(), argv, _explain)


def close(argv: Sequence[str] | None = None) -> int:
    """Runs `churn-etl close`, and returns the exit status."""
    return _run(close_parser(), argv, _close)


def explain_parser() -> Parser:
    """Returns the parser of the arguments of `explain`."""
    parser = Parser(
        prog="churn-etl explain",
        description="Traces a figure of MRR to the customers and the rows behind it.",
    )
    parser.add_argument("prefix", metavar="PREFIX", help=_PREFIX)
    parser.add_argument(
        "--customer",
        metavar="ID",
        help="Show this customer's movements, rows, renewals and score. A name will do too.",
    )
    parser.add_argument(
        "--month",
        type=_month,
        metavar="YYYY-MM",
        help="Show this month's bridge, and the customers behind each line. With --customer, show"
        " only their rows in it.",
    )
    parser.add_argument(
        "--top",
        type=whole_number(1),
        default=20,
        metavar="N",
        help="How many customers to list under each line of the bridge. Default: 20.",
    )
    return parser


def close_parser() -> Parser:
    """Returns the parser of the arguments of `close`."""
    parser = Parser(
        prog="churn-etl close",
        description="Records a month, and those before it, as reported. Later runs keep those"
        " figures in reported_mrr, and list any change to them in restatements.",
    )
    parser.add_argument("prefix", metavar="PREFIX", help=_PREFIX)
    parser.add_argument("month", type=_month, metavar="YYYY-MM", help="The last month to close.")
    parser.add_argument(
        "--reopen", action="store_true", help="Withdraw this closed month and all later ones."
    )
    return parser


def _explain(flags: argparse.Namespace) -> list[str]:
    """Returns the lines that explain a customer, a month, or a customer's rows in one month.

    It raises if the month was not over at the results' as-of date, or if a run replaced the results
    while they were being read.
    """
    from churn_etl.audit.arrow_tables import ArrowStorage
    from churn_etl.audit.customer_lookup import find_customer
    from churn_etl.audit.explain_customer import explain_customer
    from churn_etl.audit.explain_month import explain_month, require_month_ended
    from churn_etl.audit.published_results import Results

    if flags.customer is None and flags.month is None:
        raise UsageError("Say what to explain: --customer ID, --month YYYY-MM, or both.")
    storage = ArrowStorage()
    results = Results.read(storage, flags.prefix)
    if flags.customer is None:
        lines = [*explain_month(storage, results, flags.month, flags.top)]
    else:
        if flags.month:
            require_month_ended(results, flags.month)
        customer = find_customer(storage, results, flags.customer)
        lines = [*explain_customer(storage, results, customer, flags.month)]
    if results.are_replaced():
        raise ChurnError("A run published new results while these were being read.\nTry again.")
    return lines


def _close(flags: argparse.Namespace) -> list[str]:
    """Closes the month or, with --reopen, reopens it. Returns the lines to print."""
    from churn_etl.audit import close_months
    from churn_etl.audit.arrow_tables import ArrowStorage

    action = close_months.reopen if flags.reopen else close_months.close
    return action(ArrowStorage(), flags.prefix, flags.month)


def _run(
    parser: Parser, argv: Sequence[str] | None, work: Callable[[argparse.Namespace], list[str]]
) -> int:
    """Parses the flags, and prints what `work` returns, or its error. Returns the exit status."""
    try:
        flags = parser.parse_args(argv)
        # `work` imports what needs pyarrow, so that --help works without it.
        if not find_spec("pyarrow"):
            raise ChurnError(f"{parser.prog} needs pyarrow.\nRun: pip install pyarrow")
        say(_printable(work(flags)), result=True)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        return 0
    except ChurnError as error:
        say(_printable(f"Error: {error}".split("\n")))
        return error.exit_status
    except (OSError, ValueError) as error:
        remedy = failures.remedy_for(error) or "Check the prefix, and this user's access to it."
        say(f"Error: {failures.root_cause(error)}\n{remedy}")
        return 1
    return 0


def _printable(lines: Iterable[str]) -> str:
    """Returns the lines as one text, with a space for each character that is not printable.

    A customer's name could otherwise send control codes to the terminal.
    """
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _month(text: str) -> date:
    """An argparse type. Returns the first day of the month that is written as YYYY-MM."""
    if not (match := re.fullmatch(r"([12][0-9]{3})-(0?[1-9]|1[0-2])", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a month such as 2026-11")
    return date(int(match[1]), int(match[2]), 1)
