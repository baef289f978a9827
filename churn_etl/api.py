"""The Python API: the ETL's tables as DataFrames, with no file written.

The input is either the tables that a churn.toml describes, or *the five tables*: the fixed layout
of Google's Telco churn lab. A *prefix* is the folder or URI that holds those five, or a run's
outputs. A *finding* is a sign that the input or the scores may be wrong, which raises unless the
user accepts it. "The command" is `churn-etl run`.
"""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike, fspath
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pyspark.sql import DataFrame, SparkSession

from churn_etl import report
from churn_etl.audit.closed_records import read_closed
from churn_etl.audit.published_results import Results
from churn_etl.config.acceptance import parse_acceptance
from churn_etl.config.as_of import parse_as_of
from churn_etl.config.options import Options
from churn_etl.config.spelling import Spelling
from churn_etl.engine.auto import why_sail_stopped
from churn_etl.engine.progress import Progress
from churn_etl.engine.session import DEFAULTS, PINNED, TIME_ZONE, Session
from churn_etl.errors import ChurnError, Unsupported, UsageError
from churn_etl.features.cutoffs import parse_cutoffs, refuse_future_cutoffs
from churn_etl.launch.local import SharedEngine, on_sail_or_spark
from churn_etl.notebook import Page, as_paragraphs
from churn_etl.outputs.catalog import output_named, small_tables
from churn_etl.outputs.check_results import judge, judge_input, judge_scoring
from churn_etl.outputs.output import RunContext
from churn_etl.outputs.page import page_contents
from churn_etl.outputs.restatements import comparison_of, with_history
from churn_etl.outputs.retention import retention_of
from churn_etl.outputs.review import read_review, review_document
from churn_etl.outputs.run_metadata import label_warnings
from churn_etl.outputs.scores import scores_of
from churn_etl.preparation import configure, guard_labels, prepare
from churn_etl.redaction import redact_values

Place = str | PathLike[str]
_Value = TypeVar("_Value")
_OWN_ENGINE = SharedEngine("churn-etl")


def _table_method(name: str) -> Callable[["ChurnData"], DataFrame]:
    """Returns a method of `ChurnData` that builds the output `name`, with its docstring."""

    def method(self: "ChurnData") -> DataFrame:
        return self._table(name)

    method.__name__, method.__qualname__ = name, f"ChurnData.{name}"
    method.__doc__ = output_named(name).about
    return method


class ChurnData:
    """Checked customers and their history, kept in the engine. Made by `load`."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        # Holds this object's use of the engine, if `load` started one.
        self._engine: ExitStack | None = None
        self._has_lost_engine = False

    def __enter__(self) -> "ChurnData":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<ChurnData: {self._context.data.totals.customers:,} customer(s), as of {self.as_of}>"
        )

    def _repr_html_(self) -> str:
        """Returns the headline figures, which a notebook shows for this object."""
        with self._building(("retention",)) as context:
            return as_paragraphs(report.headline(retention_of(context)))

    @property
    def as_of(self) -> date:
        """The last observed day."""
        return self._context.data.ledger.as_of

    # The tables that take no argument. Naming them here lets type checkers and editors see them.
    customer_outlook = _table_method("customer_outlook")
    lifetime_value = _table_method("lifetime_value")
    monthly_retention = _table_method("monthly_retention")
    cohort_retention = _table_method("cohort_retention")
    survival = _table_method("survival")
    segment_churn = _table_method("segment_churn")
    churn_changes = _table_method("churn_changes")
    monthly_mrr = _table_method("monthly_mrr")
    quarterly_mrr = _table_method("quarterly_mrr")
    segment_mrr = _table_method("segment_mrr")
    customer_months = _table_method("customer_months")
    churn_reasons = _table_method("churn_reasons")
    trial_conversion = _table_method("trial_conversion")
    renewals = _table_method("renewals")
    renewal_rates = _table_method("renewal_rates")
    committed_mrr = _table_method("committed_mrr")
    mrr_movements = _table_method("mrr_movements")
    revenue_movements = _table_method("revenue_movements")
    mrr_lines = _table_method("mrr_lines")
    mrr_differences = _table_method("mrr_differences")

    def wide(self, *, money_type: str = Options.money_type) -> DataFrame:
        """One row for each customer."""
        return self._table("wide", money_type=money_type)

    def features(
        self,
        *,
        label_horizon: int = Options.label_horizon,
        label_lead: int = Options.label_lead,
        current_attributes: bool = Options.current_attributes,
        scoring_cutoff: str | None = None,
    ) -> DataFrame:
        """The customers to score, at the latest cutoff. Give the training set's label window."""
        return self._table(
            "customer_features",
            label_horizon=label_horizon,
            label_lead=label_lead,
            current_attributes=current_attributes,
            scoring_cutoff=scoring_cutoff,
        )

    def training_set(
        self,
        cutoffs: str | Iterable[str | date],
        *,
        label_horizon: int = Options.label_horizon,
        label_lead: int = Options.label_lead,
        current_attributes: bool = Options.current_attributes,
        allow_late_charges: bool = Options.allow_late_charges,
    ) -> DataFrame:
        """Features and labels at `cutoffs`: "2025-01:2025-12", "2025-03-17,2025-04" or a list."""
        days = parse_cutoffs(cutoffs)
        refuse_future_cutoffs(days, self.as_of)
        return self._table(
            "training_set",
            cutoffs=days,
            label_horizon=label_horizon,
            label_lead=label_lead,
            current_attributes=current_attributes,
            allow_late_charges=allow_late_charges,
        )

    def scores(
        self,
        *,
        label_horizon: int = Options.label_horizon,
        label_lead: int = Options.label_lead,
        current_attributes: bool = Options.current_attributes,
        allow_late_charges: bool = Options.allow_late_charges,
        scoring_cutoff: str | None = None,
        model: Place | None = None,
        device: str = Options.device,
        list_size: int = Options.list_size,
        list_by: str | None = None,
        holdout: float = Options.holdout,
    ) -> DataFrame:
        """Who is about to leave. Trains a model now, unless `model` is an earlier run's prefix."""
        return self._table(
            "churn_scores",
            label_horizon=label_horizon,
            label_lead=label_lead,
            current_attributes=current_attributes,
            allow_late_charges=allow_late_charges,
            scoring_cutoff=scoring_cutoff,
            model=None if model is None else fspath(model),
            device=device,
            list_size=list_size,
            list_by=list_by,
            holdout=holdout,
        )

    def mrr_forecast(self, *, forecast_months: int = Options.forecast_months) -> DataFrame:
        """Each month from the close of the last whole one. Fits and backtests the model now."""
        return self._table("mrr_forecast", forecast_months=forecast_months)

    def review(self, prefix: Place) -> dict[str, Any]:
        """How the scores of the run at `prefix` have fared, as in score_review.json."""
        context = replace(
            self._context, options=replace(self._context.options, review=fspath(prefix))
        )
        with self._settings():
            # Read afresh, since the caller may have scored again.
            review, findings = read_review(context)
            judge_scoring(findings, context.options)
        return review_document(review)

    def restatements(self, prefix: Place) -> DataFrame:
        """Each customer and month whose MRR is not what was closed or published at `prefix`."""
        data = self._with_history_at(prefix)
        table = data._table("restatements")
        if warning := comparison_of(data._context).warning:
            warnings.warn(warning, stacklevel=2)
        return table

    def reported_mrr(self, prefix: Place) -> DataFrame:
        """The bridge with the months that are closed at `prefix` as they were reported."""
        return self._with_history_at(prefix)._table("reported_mrr")

    def cube(self, span: int | None = None) -> DataFrame:
        """The cube of a churn.toml or, given a span of months, one of the five tables'."""
        return self._table("cube" if span is None else f"cube-{span}")

    def rollup(self, span: int) -> DataFrame:
        """One of the five tables' rollups, for a span of months."""
        return self._table(f"rollup-{span}")

    def rejects(self) -> DataFrame:
        """The rows that were rejected or ignored, with the reasons."""
        with self._settings():
            return self._context.data.rejects()

    def page(self, *, scores: bool = False, forecast: bool = False) -> Page:
        """The text of report.html, which a notebook shows. The two options fit their models now."""
        groups = ("retention", *["scores"] * scores, *["forecast"] * forecast)
        with self._building(groups) as context:
            return Page(report.render(*page_contents(context, judge(context, {}))))

    def close(self) -> None:
        """Frees the cache, and stops the engine if `load` started it. Its DataFrames then fail."""
        self._has_lost_engine = self._engine is not None
        with self._engine or nullcontext():
            self.release()

    def release(self) -> None:
        """Frees the cache. The DataFrames still work, by reading the inputs again."""
        self._context.close()

    # Hidden from type checkers, which would otherwise accept any misspelt method.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[[], DataFrame]:
            """Returns the method of a described table, so that a new one needs no code here."""
            if name not in small_tables():
                raise AttributeError(f"'ChurnData' object has no attribute {name!r}")
            return MethodType(_table_method(name), self)

    def _settings(self) -> AbstractContextManager[None]:
        """Returns a context manager that applies the Spark settings on which results depend.

        It raises if `close` has given up the engine that `load` started.
        """
        if self._has_lost_engine:
            raise UsageError(
                "This data has been closed, and with it the engine that load started.\n"
                "Take the tables inside the with block, or call load again."
            )
        return _with_command_settings(self._context.session)

    def _with_history_at(self, prefix: Place) -> "ChurnData":
        """Returns a `ChurnData` of the same tables, to be compared with the results at `prefix`.

        It reads what the last run published there, and the months that `churn-etl close` has
        recorded there as reported. It raises if no whole result is there.
        """
        session = self._context.session
        with self._settings():
            results = Results.read(session.storage, fspath(prefix))
            closed = read_closed(session.storage, results.prefix)
            return ChurnData(with_history(self._context, results, closed))

    @contextmanager
    def _building(self, groups: tuple[str, ...], **choices: Any) -> Iterator[RunContext]:
        """Yields the context of a run with `--outputs` set to `groups`, under `_settings`.

        `choices` replace fields of `Options`. What earlier calls computed is reused, and what
        failed is tried again. It raises if the run would make churn labels that late charges give
        away.
        """
        options = replace(self._context.options, outputs=groups, **choices)
        context = replace(self._context, options=options)
        context.forget_failures()
        with self._settings():
            guard_labels(context)
            yield context

    def _table(self, name: str, **choices: Any) -> DataFrame:
        """Returns the output `name`, built with `choices` in place of the default options.

        It makes the same checks as the command, and passes on their warnings.
        """
        output = output_named(name)
        with self._building((output.group,), **choices) as context:
            options = context.options
            if not output.needs.holds(options):
                raise UsageError(f"There is no {name} here: it needs {output.needs.words}.")
            table = cast(DataFrame, output.build(context))
            scores = scores_of(context) if output.group == "scores" else None
            judge_scoring(scores.findings if scores else (), options)
        for warning in [*label_warnings(context), *(scores.warnings if scores else ())]:
            warnings.warn(warning, stacklevel=3)
        return table


def load(
    spark: SparkSession | None = None,
    prefix: Place | None = None,
    *,
    config: Place | None = None,
    kind: str = Options.input_kind,
    as_of: date | str | None = None,
    max_reject_rate: float = Options.max_reject_rate,
    accept: str | Iterable[str] = (),
    date_order: str | None = None,
    decimal_mark: str | None = None,
    encoding: str | None = None,
    time_zone: str | None = None,
) -> ChurnData:
    """Reads, checks and caches the tables now, and returns a `ChurnData`.

    Give `config` for a churn.toml, or `prefix` and `kind` for the lab's five tables. The arguments
    mean what the flags of the same names mean, and `prefix` and `kind` are `--input-prefix` and
    `--input-kind`. The last four arguments are only for the lab's tables.

    `spark` may be a session of Spark, Spark Connect or Sail, and it stays running. Without one,
    `load` takes the running session, or else starts an engine as the command does. Later calls
    share that engine, which stops once all their results are closed.

    It raises `ChurnError` where the command would fail. That includes a finding, unless you accept
    it, as in `accept=["gap:2025-06:f3a9c1"]`. It reads no manifest, so it remembers no acceptance,
    and skips the check `restated`.
    """
    if isinstance(spark, str | PathLike):
        raise UsageError(
            "The first argument is a session. Write load(config=...) or load(prefix=...)."
        )
    if (prefix is None) == (config is None):
        raise UsageError("Give either the prefix of the five tables, or config='churn.toml'.")
    words = [accept] if isinstance(accept, str) else accept
    options = Options(
        config=None if config is None else fspath(config),
        input_prefix=fspath(prefix or ""),
        input_kind=kind,
        as_of=None if as_of is None else _parsed("as_of", parse_as_of, as_of),
        accept=tuple(_parsed("accept", parse_acceptance, word) for word in words),
        max_reject_rate=max_reject_rate,
        spelling=Spelling(date_order, decimal_mark, encoding, time_zone),
    )
    if spark is None and not _OWN_ENGINE.spark:
        spark = SparkSession.getActiveSession()
    flags = [f"--config={options.config}" if config else f"--input-prefix={options.input_prefix}"]
    if spark is not None:
        data, notices = _loaded(Session(spark), options)
    else:
        data, notices = on_sail_or_spark(
            partial(_on_own_engine, options), [*flags, f"--input-kind={kind}"]
        )
    for warning in notices:
        warnings.warn(warning, stacklevel=2)
    return data


def _on_own_engine(options: Options, engine: str) -> tuple[ChurnData, list[str]]:
    """Loads the tables on an engine that stays up until the result is closed.

    It returns what `_loaded` does. `engine` is a value of `--engine`. "auto" is the first try, on
    Sail. If Sail cannot serve the input, this raises `Unsupported`, so that the caller can try
    Spark.
    """
    with ExitStack() as in_use:
        spark = _OWN_ENGINE.acquire(engine)
        in_use.callback(_OWN_ENGINE.release)
        session = Session(spark, falls_back_to_spark=engine == "auto")
        try:
            data, notices = _loaded(session, options)
        except Exception as error:
            if engine == "auto" and (reason := why_sail_stopped(error)):
                raise Unsupported(redact_values(reason, {}, session.secrets)) from None
            raise
        data._engine = in_use.pop_all()
    return data, notices


def _loaded(session: Session, options: Options) -> tuple[ChurnData, list[str]]:
    """Returns the checked tables, and the warnings about them."""
    # Reading needs the command's time zone too. Later calls leave the caller's zone alone.
    with _with_command_settings(session, but=()), ExitStack() as on_failure:
        session.suggest(DEFAULTS)
        options, inputs = configure(session, options)
        context = prepare(
            session, Progress(session, quiet=True), options, inputs, lends_frames=True
        )
        on_failure.callback(context.close)
        # The checks of the tables as a whole. There is no earlier run to compare them with.
        notices = judge_input(context, previous={}).warnings
        on_failure.pop_all()
        # `configure` has set the business's zone, if churn.toml has SQL.
        zone = session.engine.get(TIME_ZONE)
    if options.business and options.business.has_sql and session.engine.name != "spark":
        # Spark Connect and Sail read the user's SQL anew at each action, in the zone that the
        # session has then. So this one setting has to outlast the call.
        session.engine.set(TIME_ZONE, zone)
    return ChurnData(context), [*context.data.warnings(), *notices]


@contextmanager
def _with_command_settings(session: Session, but: Collection[str] = (TIME_ZONE,)) -> Iterator[None]:
    """Applies the Spark settings that results depend on, except those in `but`, for a while.

    On exit it restores the caller's settings, and hides any secrets in a `ChurnError`.
    """
    try:
        session.pin({name: value for name, value in PINNED.items() if name not in but})
        session.fit_to_gpu()
        yield
    except ChurnError as error:
        if (safe := redact_values(str(error), {}, session.secrets)) == str(error):
            raise
        # Drop the cause, whose message would show the secrets too.
        raise type(error)(safe) from None
    finally:
        session.restore()


def _parsed(name: str, parse: Callable[[Any], _Value], value: object) -> _Value:
    """Returns `parse(value)`. A bad value raises a `UsageError` that names the argument."""
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name}: {error}.") from None
