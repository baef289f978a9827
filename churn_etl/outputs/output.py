"""How an output is declared, and the context from which it is built.

An output is one table or file that a run can write, such as monthly_mrr or model.json. Users ask
for outputs by *group*, with --outputs. To add a small table, describe its row as
`metrics/description.py` shows, and add a `described_output` to its group's list.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from threading import Lock
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from churn_etl.audit.closed_records import Closed
from churn_etl.config.options import Options
from churn_etl.dataset import Dataset
from churn_etl.engine.frames import frame_of
from churn_etl.engine.progress import Progress
from churn_etl.engine.session import Session
from churn_etl.metrics.description import DESCRIPTIONS
from churn_etl.outputs.columns import Column

_CUSTOMERS_PER_FILE = 250_000

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class EarlierRuns:
    """What the output prefix holds from earlier runs, and from `churn-etl close`."""

    # The previous run's manifest.json, which is empty on a first run.
    manifest: Mapping[str, Any] = field(default_factory=dict)
    # The months that `churn-etl close` has recorded as reported.
    closed: Closed = field(default_factory=Closed)
    # The previous run's MRR, as the `cents` by which each customer's MRR moved in each `month`.
    # `steps_end` is the number of the first month that those rows do not cover. If the rows were
    # published but cannot be read, `warning` says why.
    steps: DataFrame | None = None
    steps_end: int = 0
    warning: str | None = None


@dataclass(frozen=True)
class RunContext:
    """What all of a run's outputs share: the session, the options and the checked data.

    Outputs are built in parallel threads, and share intermediate results through `once`,
    usually by way of the decorator `computed_once`.
    """

    session: Session
    progress: Progress
    options: Options
    data: Dataset
    history: EarlierRuns = field(default_factory=EarlierRuns)
    _results: dict[Hashable, Any] = field(default_factory=dict)
    # A lock for each result, and one that protects the dictionary of locks.
    _locks: dict[Hashable, Lock] = field(default_factory=lambda: defaultdict(Lock))
    _locks_guard: Lock = field(default_factory=Lock)

    def once(self, compute: Callable[["RunContext"], _Result], variant: Hashable = None) -> _Result:
        """Returns `compute(self)`. The first caller computes it, and the others wait and reuse it.

        `variant` tells apart results of one function that depend on an option.
        """
        key = (compute, variant)
        with self._locks_guard:
            lock = self._locks[key]
        with lock:
            if key not in self._results:
                try:
                    self._results[key] = compute(self)
                except Exception as error:
                    # Remember the error too, so that each waiting thread does not fail slowly anew.
                    self._results[key] = error
            result: _Result = self._results[key]
        if isinstance(result, Exception):
            raise result
        return result

    def forget_failures(self) -> None:
        """Drops the errors that `once` remembered, so that the next call tries again."""
        for key in [key for key, result in self._results.items() if isinstance(result, Exception)]:
            del self._results[key]

    def close(self) -> None:
        """Frees the DataFrames that the run cached."""
        self.data.cache.release()

    def restore_shuffle_size(self) -> None:
        """Sets the number of shuffle partitions to suit the size of the run's inputs again.

        Call it after opening any other table, because that sets the number to suit that table.
        """
        self.session.size_shuffles(sum(source.size for source in self.data.sources.values()))

    def files_by_size(self) -> int:
        """Returns how many files a large table should have: enough to write it in parallel."""
        return math.ceil(self.data.totals.customers / _CUSTOMERS_PER_FILE)


def computed_once(compute: Callable[[RunContext], _Result]) -> Callable[[RunContext], _Result]:
    """Decorates a function of the context, so that a run computes it once and shares the result.

    For a result that depends on an option which the API can change, call `RunContext.once`.
    """
    return wraps(compute)(lambda context: context.once(compute))


@dataclass(frozen=True)
class Need:
    """A condition without which an output cannot be made. `words` completes "It needs ..."."""

    words: str
    holds: Callable[[Options], bool]


# `options.business` is the parsed churn.toml. It is None for the telco lab's five fixed tables.
NOTHING = Need("nothing", lambda options: True)
CUTOFFS = Need("cutoffs", lambda options: bool(options.cutoffs))
FIVE_TABLES = Need("the five tables", lambda options: not options.business)
OWN_TABLES = Need("a churn.toml", lambda options: bool(options.business))
SUBSCRIPTIONS = Need(
    "a churn.toml with [subscriptions]",
    lambda options: bool(options.business and options.business.subscriptions),
)
CHARGES = Need(
    "[charges] in churn.toml",
    lambda options: not options.business or bool(options.business.charges),
)


@dataclass(frozen=True)
class Output:
    """The declaration of one table or file that a run can write."""

    name: str
    group: str
    # Returns a table's rows, or a file's text.
    build: Callable[[RunContext], DataFrame | str]
    needs: Need = NOTHING
    # A fixed file extension, such as "json". Without one, a table's format is --output-kind.
    ending: str | None = None
    is_table: bool = True
    # Returns the most files that the table may be written as, or 0 to leave that to Spark.
    most_files: Callable[[RunContext], int] = lambda context: 0
    # What the table holds. It becomes the docstring of the API's method, and opens its reference.
    about: str = ""
    # The columns, for the reference. A table made by `described_output` has its `record` instead.
    columns: Sequence[Column] = ()
    # Set by `described_output`: the class of a row, and a function that returns the rows.
    record: type | None = None
    records: Callable[[RunContext], Sequence[Any]] | None = None


def described_output(
    record: type,
    group: str,
    records: Callable[[RunContext], Sequence[Any]],
    needs: Need = NOTHING,
    adapt: Callable[[RunContext, DataFrame], DataFrame] = lambda context, table: table,
) -> Output:
    """Returns the output of a small table, which also gets a sheet and a method in the API.

    `record` is the table's `described` row class, and `records` computes its rows on the driver.
    `adapt` may drop or rename columns that do not apply to this business.
    """
    description = DESCRIPTIONS[record]
    written = [name for name, column in description.columns.items() if column.in_output]

    def build(context: RunContext) -> DataFrame:
        table = frame_of(context.session.spark, record, records(context))
        return adapt(context, table.select(*written))

    name, about = description.output, description.about
    return Output(name, group, build, needs, about=about, record=record, records=records)
