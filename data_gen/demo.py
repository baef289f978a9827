"""`churn-etl demo`: generates a synthetic business, and runs the ETL on it."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path

from churn_etl.cli import etl
from churn_etl.cli.flags import Parser, whole_number
from churn_etl.cli.program import quiet_libraries
from churn_etl.config.options import GROUPS
from churn_etl.engine.progress import say
from churn_etl.errors import ChurnError
from churn_etl.launch.local import local_session
from churn_etl.months import add_months, day_after, first_day, first_incomplete_month
from data_gen import cli as generator
from data_gen.options import SAAS, add_business_flag
from data_gen.saas.pipeline import CONFIG_NAME

# The demo scores customers only if there are this many. Fewer may have too few leavers to train on.
_FEWEST_TO_SCORE = 2000


def build_parser() -> Parser:
    """Returns the parser of the command's flags."""
    parser = Parser(
        prog="churn-etl demo",
        description="Generates made-up tables, and runs on them. With --business saas, the extra"
        f" model and {_FEWEST_TO_SCORE:,} customers or more, it adds the forecast, the scores, and"
        " a review of last quarter's scores.",
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("demo"),
        help="It gets input/, output/ and, for last quarter's scores, earlier/. Default: demo.",
    )
    parser.add_argument(
        "--customers",
        type=whole_number(1),
        default=7043,
        metavar="N",
        help="How many customers to make up. Default: %(default)s.",
    )
    add_business_flag(parser)
    return parser


def demo(argv: Sequence[str]) -> int:
    """Generates a business in a folder, runs the ETL on it, and returns the exit status."""
    flags = build_parser().parse_args(argv)
    tables, results, today = f"{flags.folder}/input", f"{flags.folder}/output", date.today()
    # Ask for training rows at the last twelve month starts (cutoffs) that lie at least three months
    # back, so that it is known who left in the three months after each.
    last = first_incomplete_month(today) - 3
    cutoffs = f"{first_day(last - 11):%Y-%m}:{first_day(last):%Y-%m}"
    wanted = [f"--business={flags.business}", f"--customers={flags.customers}", f"--as-of={today}"]
    is_saas = flags.business == SAAS
    inputs = f"--config={tables}/{CONFIG_NAME}" if is_saas else f"--input-prefix={tables}"
    # Each demo draws its tables anew, so their past differs from the previous demo's. Accept that.
    asked = [f"--as-of={today}", f"--cutoffs={cutoffs}", "--accept=restated"]
    has_model = is_saas and flags.customers >= _FEWEST_TO_SCORE and find_spec("xgboost")
    quiet_libraries()
    with ExitStack() as engine:
        try:
            # One engine serves all the steps, each of which finds it running.
            engine.enter_context(local_session(etl.APP_NAME, argv))
        except ChurnError as error:
            say(f"Error: {error}")
            return error.exit_status
        status = generator.main([*wanted, f"--output-prefix={tables}"])
        if has_model and not status:
            # Last quarter's call list, for today's run to review.
            then, earlier = (
                add_months(day_after(today), -3) - timedelta(1),
                flags.folder / "earlier",
            )
            scoring = [inputs, "--holdout=0.2", "--outputs=scores", "--accept=restated"]
            status = etl.main([*scoring, f"--as-of={then}", f"--output-prefix={earlier}"])
            asked += ["--holdout=0.2", f"--outputs={','.join(GROUPS)}", f"--review={earlier}"]
        return status or etl.main([inputs, f"--output-prefix={results}", *asked])
