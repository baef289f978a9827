"""Moves training rows to the driver, and applies the model on Spark's executors.

Both use `mapInArrow`, which gives a Python function the rows as Arrow batches. Only
`_serialize_batches` and `_score_batches`, and what they call, run on the executors.

A `card` holds a trained model. A *reason* is a feature that raises a customer's risk, and the
*explanation* puts a customer's reasons in words. Wherever a model is applied, `features` must be
the declarations of the model's inputs, in the same order.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from churn_etl.errors import ChurnError
from churn_etl.features import model as declarations
from churn_etl.features.model import Feature
from churn_etl.scoring import model, reasons
from churn_etl.scoring.model import (
    ON_RECORD,
    Model,
    ModelInput,
    feature_column,
    load_trees,
    to_matrix,
)
from churn_etl.scoring.model_card import ModelCard
from churn_etl.scoring.reasons import (
    NO_REASON,
    REASONS,
    drop_misleading_contributions,
    explanations,
    top_reasons,
)
from churn_etl.sql import backticked

# Send these modules' code with each task, so that executors need not have churn_etl installed. A
# Spark Connect server or a notebook's cluster usually does not.
for _module in (declarations, model, reasons, sys.modules[__name__]):
    cloudpickle.register_pickle_by_value(_module)  # type: ignore[no-untyped-call]

# Parts of the errors that Python, PySpark and `load_trees` give for a missing or old library.
_NOT_INSTALLED = ("No module named", "must be installed")


def model_columns(
    rows: DataFrame, features: Sequence[Feature], others: Mapping[str, str]
) -> DataFrame:
    """Returns the columns in `others`, which maps names to SQL, and then the features.

    Each feature is cast to text or a double. `feature_column` renames it, so that a user's name for
    a feature cannot clash with `others`.
    """
    columns = (
        F.col(backticked(feature.name))
        .cast("string" if feature.type == "string" else "double")
        .alias(feature_column(feature.name))
        for feature in features
    )
    return rows.select(*(F.expr(sql).alias(name) for name, sql in others.items()), *columns)


def collect_table(rows: DataFrame) -> pa.Table:
    """Returns the rows as an Arrow table on the driver.

    `toArrow` needs Spark 4, and a plain `collect` would make a Python object of every value. So the
    executors serialize each batch as one binary value, and the driver collects those.
    """
    schema = pa.schema([(field.name, to_arrow_type(field.dataType)) for field in rows.schema])
    packed = rows.mapInArrow(partial(_serialize_batches, schema=schema), "packed binary").collect()
    batches = [pa.ipc.read_record_batch(pa.py_buffer(content), schema) for (content,) in packed]
    return pa.Table.from_batches(batches, schema)


def apply_model(
    rows: DataFrame, card: ModelCard, features: Sequence[Feature], kept_columns: Sequence[str]
) -> DataFrame:
    """Returns each row's `kept_columns`, with its probabilities, reasons and explanation.

    `rows` must come from `model_columns`, and have the extra columns that `reasons.py` names.
    `_score_batches` explains the two probabilities.
    """
    types = dict(rows.dtypes)
    kept = [f"{name} {types[name]}" for name in kept_columns]
    texts = [f"{name} string" for name in (*REASONS, "explanation")]
    schema = ", ".join([*kept, "model_probability double", "contract_probability double", *texts])
    return rows.mapInArrow(scoring_task(card, features, kept_columns), schema)


def scoring_task(
    card: ModelCard, features: Sequence[Feature], kept_columns: Sequence[str]
) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """Returns the function that an executor runs on its batches, with the model bound to it."""
    trained = card.trained.model
    return partial(
        _score_batches,
        model_json=card.model_json,
        inputs=trained.inputs,
        calibration=(trained.slope, trained.intercept),
        features=features,
        kept_columns=kept_columns,
    )


@contextmanager
def explain_missing_library() -> Iterator[None]:
    """Turns an executor's failure to import a library into a `ChurnError` with a remedy."""
    try:
        yield
    except Exception as error:
        lines = str(error).splitlines()
        causes = [line for line in lines if any(sign in line for sign in _NOT_INSTALLED)]
        if isinstance(error, ChurnError) or not causes:
            raise
        raise ChurnError(
            f"The executors' Python cannot score: {causes[-1].strip()}\n"
            "Install xgboost, pyarrow and pandas there, or name another in PYSPARK_PYTHON."
        ) from error


def _serialize_batches(
    batches: Iterable[pa.RecordBatch], *, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Yields, for each batch, one row that holds the whole batch as bytes.

    Engines use different Arrow types for text, so the columns are first cast to `schema`.
    """
    for batch in batches:
        columns = [batch.column(field.name).cast(field.type) for field in schema]
        content = pa.RecordBatch.from_arrays(columns, schema=schema).serialize().to_pybytes()
        packed = pa.array([content], pa.binary())
        yield pa.RecordBatch.from_arrays([packed], ["packed"])


def _score_batches(
    batches: Iterable[pa.RecordBatch],
    *,
    model_json: bytes,
    inputs: Sequence[ModelInput],
    calibration: tuple[float, float],
    features: Sequence[Feature],
    kept_columns: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    """Yields each batch's `kept_columns`, two probabilities, three reasons and `explanation`.

    `model_probability` uses the features as they were computed. `contract_probability` and the
    reasons use a feature's `ON_RECORD` column instead, if the rows have one: it holds the value
    corrected by the customer's contract.

    `calibration` is the model's slope and intercept. A reason is the name of a feature that raises
    the customer's risk, or null.
    """
    model = Model(load_trees(model_json), inputs, *calibration)
    names = pa.array([feature.name for feature in features], pa.string())
    for batch in filter(len, batches):
        rows = pa.Table.from_batches([batch])
        matrix = to_matrix(rows, inputs)
        by_features = model.probabilities(matrix)
        for index, (name, _) in enumerate(inputs):
            if (column := ON_RECORD + feature_column(name)) in rows.column_names:
                matrix[:, index] = rows[column].to_numpy()
        reasons = top_reasons(
            drop_misleading_contributions(model.contributions(matrix), rows, features), features
        )
        columns = {
            **{name: batch.column(name) for name in kept_columns},
            "model_probability": pa.array(by_features),
            "contract_probability": pa.array(model.probabilities(matrix)),
            **{
                name: names.take(pa.array(chosen, mask=chosen == NO_REASON))
                for name, chosen in zip(REASONS, reasons.T, strict=True)
            },
            "explanation": pa.array(explanations(rows, reasons, features), pa.string()),
        }
        yield pa.RecordBatch.from_pydict(columns)
