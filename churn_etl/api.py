"""The Python API: the ETL's tables as DataFrames, with no file written."""

import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date
from os import PathLike, fspath

from pyspark.sql import DataFrame, SparkSession

from churn_etl.engine.session import DEFAULTS, Session
from churn_etl.engine.storage import Storage
from churn_etl.errors import UsageError
from churn_etl.features import rows as features
from churn_etl.features.cutoffs import parse_cutoffs, refuse_future_cutoffs
from churn_etl.limits import FIRST_DATE, LAST_DATE, MAX_LABEL_MONTHS
from churn_etl.options import LEAK_WARNING
from churn_etl.schema import FILE_KINDS
from churn_etl.sources.damage import naming_damaged_file
from churn_etl.sources.spelling import Spelling
from churn_etl.telco.dataset import Dataset, latest_observation
from churn_etl.telco.tables import find_inputs, read_inputs
from churn_etl.telco.wide import MONEY_TYPES, wide_table


class ChurnData:
    """Checked customers and their history, cached in Spark. Made by `load`."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @property
    def as_of(self) -> date:
        """The last observed day."""
        return self._data.history.as_of

    def wide(self, *, money_type: str = "float") -> DataFrame:
        """One row for each customer, in the Telco schema."""
        _require(money_type in MONEY_TYPES, f"money_type must be one of {MONEY_TYPES}.")
        return wide_table(self._data.customers, self._data.categories, money_type)

    def features(self, *, current_attributes: bool = False) -> DataFrame:
        """The customers to score, at the latest cutoff."""
        return features.customer_features(self._data.history, current_attributes=current_attributes)

    def training_set(
        self,
        cutoffs: str | Iterable[str | date],
        *,
        label_horizon: int = 3,
        label_lead: int = 0,
        current_attributes: bool = False,
        allow_late_charges: bool = False,
    ) -> DataFrame:
        """Features and labels at `cutoffs`: "2025-01:2025-12", "2025-01,2025-04" or a list."""
        months = parse_cutoffs(cutoffs)
        refuse_future_cutoffs(months, self.as_of)
        most = MAX_LABEL_MONTHS
        _require(label_horizon in range(1, most + 1), f"label_horizon must be from 1 to {most}.")
        _require(label_lead in range(most + 1), f"label_lead must be from 0 to {most}.")
        if not allow_late_charges:
            self._data.refuse_leaky_dates()
        if current_attributes:
            warnings.warn(LEAK_WARNING, stacklevel=2)
        return features.training_set(
            self._data.history,
            months,
            horizon=label_horizon,
            lead=label_lead,
            current_attributes=current_attributes,
        )

    def rejects(self) -> DataFrame:
        """The rows that were rejected or ignored, with the reasons."""
        return self._data.listing.rows

    def release(self) -> None:
        """Frees the cache. The DataFrames still work, by reading the inputs again."""
        self._data.release()


def load(
    spark: SparkSession,
    prefix: str | PathLike[str],
    *,
    kind: str = "parquet",
    as_of: date | str | None = None,
    max_reject_rate: float = 0.0,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    encoding: str | None = None,
) -> ChurnData:
    """Reads and checks the five tables now. Raises `ChurnError` where the ETL would fail."""
    _require(kind in FILE_KINDS, f"kind must be one of {FILE_KINDS}.")
    _require(0 <= max_reject_rate <= 1, "max_reject_rate must be from 0 to 1.")
    day = None if as_of is None else _day(as_of)
    spelling = Spelling(date_order, decimal_mark, encoding)
    storage, session = Storage(spark), Session(spark)
    paths = find_inputs(storage, fspath(prefix), kind)
    with ExitStack() as always, ExitStack() as on_failure:
        always.callback(session.restore)
        always.enter_context(naming_damaged_file(spark, storage, paths.values(), kind))
        session.suggest(DEFAULTS)
        sources = read_inputs(session, storage, paths, kind, spelling)
        data = Dataset(sources, day or latest_observation(sources))
        on_failure.callback(data.release)
        data.validate(max_reject_rate)
        on_failure.pop_all()
    for warning in data.warnings():
        warnings.warn(warning, stacklevel=2)
    return ChurnData(data)


def _day(value: date | str) -> date:
    try:
        day = date.fromisoformat(str(value)[:10])
    except ValueError:
        raise UsageError(f"as_of must be a date such as 2025-12-31, not {value!r}.") from None
    _require(FIRST_DATE <= day <= LAST_DATE, f"as_of must be from {FIRST_DATE} to {LAST_DATE}.")
    return day


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(message)
