"""The churn model: how it reads features as numbers, and how it turns them into probabilities.

XGBoost's trees give each customer a margin, which is a raw score. The calibrated log-odds of
leaving are `slope * margin + intercept`. A matrix has one row for each customer and one column for
each model input. A label is a value of a text feature, such as the plan "Basic".

This code also runs on Spark's executors, where churn_etl may not be installed. It must use no other
module of churn_etl, unless `executors.py` sends that module too.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xgboost as xgb
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]

#: [scores] A text feature | The model knows its {MOST_LABELS} commonest labels, if each has
#: {_FEWEST_ROWS_OF_A_LABEL} rows. All other labels count as one
MOST_LABELS = 50
_FEWEST_ROWS_OF_A_LABEL = 20
# Values are clipped to this size, because XGBoost rejects what overflows a 32-bit float.
_LARGEST = 1e30
# Probabilities are rounded to this many decimal places.
_DIGITS = 6
# The prefix of a column that holds a feature's value as corrected by the contract (`contracts.py`).
ON_RECORD = "on_record_"


class ModelInput(NamedTuple):
    """A feature as the model reads it."""

    name: str
    # The known labels of a text feature, or None for a number. All other labels share one code.
    labels: tuple[str, ...] | None = None


def feature_column(name: str) -> str:
    """Returns the name of the column that carries this feature to the model.

    The name is hex-encoded, because a user's name for a feature may hold any character, or clash
    with another column such as `weight`.
    """
    return f"f{name.encode().hex()}"


def learn_input(name: str, rows: pa.Table) -> ModelInput:
    """Returns the model input for a feature. For text, it lists the commonest labels in `rows`.

    `rows` must hold the feature as doubles or as text, in the column that `feature_column` names.
    """
    values = rows[feature_column(name)]
    if pa.types.is_floating(values.type):
        return ModelInput(name)
    counts = pc.value_counts(values.drop_null()).to_pylist()
    commonest = sorted(counts, key=lambda item: (-item["counts"], item["values"]))[:MOST_LABELS]
    labels = (item["values"] for item in commonest if item["counts"] >= _FEWEST_ROWS_OF_A_LABEL)
    return ModelInput(name, tuple(labels))


def to_matrix(rows: pa.Table, inputs: Sequence[ModelInput]) -> Matrix:
    """Returns the features of `rows` as numbers, in the order of `inputs`.

    A label becomes its position among the known labels, and an unknown label the next position. A
    null becomes NaN, which XGBoost reads as missing.
    """
    matrix = np.empty((rows.num_rows, len(inputs)), np.float32)
    for index, (name, labels) in enumerate(inputs):
        values = rows[feature_column(name)]
        if labels is not None:
            codes = pc.index_in(values.cast(pa.string()), pa.array(labels, pa.string()))
            values = pc.if_else(values.is_valid(), codes.fill_null(len(labels)), None)
        matrix[:, index] = np.clip(values.cast(pa.float64()).to_numpy(), -_LARGEST, _LARGEST)
    return matrix


def to_dmatrix(matrix: Matrix, inputs: Sequence[ModelInput]) -> xgb.DMatrix:
    """Returns the matrix in XGBoost's own container, with text features marked as categories."""
    return xgb.DMatrix(
        matrix,
        # XGBoost refuses some characters in a name.
        feature_names=[
            name if name.isascii() and name.isidentifier() else f"feature {index}"
            for index, (name, _) in enumerate(inputs)
        ],
        feature_types=["float" if labels is None else "c" for _, labels in inputs],
        enable_categorical=True,
        nthread=1,
    )


def load_trees(model_json: bytes) -> xgb.Booster:
    """Returns the trees in a model.json. Raises `ValueError` if a newer XGBoost wrote it."""
    # An older XGBoost can misread a newer model without any error.
    major, minor, _ = json.loads(model_json)["version"]
    if [major, minor] > [int(number) for number in xgb.__version__.split(".")[:2]]:
        raise ValueError(f"xgboost {major}.{minor} must be installed, not {xgb.__version__}")
    # One thread, because Spark gives each task one core.
    return xgb.Booster({"nthread": 1}, model_file=bytearray(model_json))


class Model(NamedTuple):
    """The trees, the inputs that they read, and the calibration of their margin."""

    trees: xgb.Booster
    inputs: Sequence[ModelInput]
    slope: float = 1.0
    intercept: float = 0.0

    def log_odds(self, matrix: Matrix) -> Floats:
        """Returns each row's calibrated log-odds of leaving."""
        margins = self.trees.predict(to_dmatrix(matrix, self.inputs), output_margin=True)
        return self.slope * margins.astype(np.float64) + self.intercept

    def probabilities(self, matrix: Matrix) -> Floats:
        """Returns each row's probability of leaving, rounded, and never exactly 0 or 1."""
        least = 10.0**-_DIGITS
        rounded: Floats = np.clip(expit(self.log_odds(matrix)), least, 1 - least).round(_DIGITS)
        return rounded

    def contributions(self, matrix: Matrix) -> Floats:
        """Returns what each feature adds to each row's log-odds, in the shape of `matrix`.

        This is XGBoost's approximation, which follows the row's path through each tree. Exact
        Shapley values would cost many times the rest of the run.
        """
        rows = to_dmatrix(matrix, self.inputs)
        margins = self.trees.predict(rows, pred_contribs=True, approx_contribs=True)
        # The last column is the bias, which belongs to no feature.
        return self.slope * margins[:, :-1].astype(np.float64)
