"""From options to validated customers: the steps that `run`, `check` and the API all begin with.

The input is either the tables that a churn.toml describes, or *the five tables*: the fixed layout
of Google's Telco churn lab.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from churn_etl.config.as_of import is_written_by_init
from churn_etl.config.options import Options
from churn_etl.config.parsing import parse_business
from churn_etl.dataset import CountedRows, Inputs, incomplete_customers, require_usable
from churn_etl.engine.paths import shown
from churn_etl.engine.progress import Progress, say
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError, UsageError
from churn_etl.ingest.dataset import own_inputs
from churn_etl.lab.dataset import five_table_inputs
from churn_etl.outputs.output import RunContext

STAGES = READING, CHECKING = "reading the inputs", "joining and validating rows"
_SMALL_BYTES = 64 << 20


def configure(session: Session, options: Options) -> tuple[Options, Inputs]:
    """Reads churn.toml, or finds the five tables.

    Returns the options, now with the business that churn.toml describes, and the inputs to read.
    """
    if options.config is None:
        return options, five_table_inputs(session, options)
    path = session.storage.qualify(options.config)
    content = session.storage.read_if_present(path)
    if content is None:
        raise UsageError(
            f"There is no file {shown(path)} to read.\n`churn-etl init FOLDER` writes one."
        )
    business = parse_business(content, path)
    session.hide(business.secrets)
    options = replace(options, business=business)
    return options, own_inputs(session, options, as_of_is_from_init=is_written_by_init(content))


def prepare(
    session: Session,
    progress: Progress,
    options: Options,
    inputs: Inputs,
    *,
    validating: Callable[[CountedRows], AbstractContextManager[None]] = lambda rows: nullcontext(),
    lends_frames: bool = False,
) -> RunContext:
    """Reads and validates the inputs. Returns the `RunContext`, which the caller must close.

    `validating` takes the counted rows, and returns a context manager that is wrapped around their
    validation. With it, `check` prints the counts first, and `run` saves the rejected rows if there
    are too many. `lends_frames` says that the DataFrames go to a caller of the API, who may keep
    them.
    """
    with progress.stage(READING), inputs.explaining():
        sources = inputs.read()
    size = sum(source.size for source in sources.values())
    # A table whose format records no size may be of any size.
    if not lends_frames and size < _SMALL_BYTES and all(s.size for s in sources.values()):
        session.engine.expect_short_run()
    cache = session.new_cache(size, lends_frames=lends_frames)

    with ExitStack() as on_failure, ExitStack() as checking_stage:

        def validate(rows: CountedRows) -> None:
            """Prints the lines of --debug-nulls, and raises unless the run may go on."""
            # The stage ends here, so that its line is printed before anything about the rows.
            checking_stage.close()
            with validating(rows):
                for line in incomplete_customers(rows) if options.debug_nulls else ():
                    say(line, result=True)
                require_usable(rows, options.max_reject_rate)

        on_failure.callback(cache.release)
        checking_stage.enter_context(progress.stage(CHECKING))
        checking_stage.enter_context(inputs.explaining())
        context = RunContext(session, progress, options, inputs.main_pass(sources, cache, validate))
        guard_labels(context)
        on_failure.pop_all()
    return context


def guard_labels(context: RunContext) -> None:
    """Raises if the run makes churn labels, and charges after leaving would give them away.

    That is so when many customers have charges dated long after they left: a model could tell from
    those dates who left. --allow-late-charges turns this guard off.
    """
    options, data = context.options, context.data
    if (
        options.makes_labels
        and not options.allow_late_charges
        and data.totals.dates_give_label_away
    ):
        raise ChurnError(
            f"{data.late_charge_warning()}\nSo no training set is made. Correct the"
            " dates, or pass --allow-late-charges if they are true."
        )
