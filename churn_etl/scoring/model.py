"""Trees, and the line that turns their margin into a probability. This also runs on executors."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost as xgb
from scipy.special import expit

from churn_etl.scoring.inputs import Floats, Input, Matrix

_DIGITS = 6


def to_dmatrix(matrix: Matrix, inputs: Sequence[Input]) -> xgb.DMatrix:
    return xgb.DMatrix(
        matrix,
        # XGBoost refuses some characters in a name.
        feature_names=[
            name if name.isascii() and name.isidentifier() else f"feature {at}"
            for at, (name, _) in enumerate(inputs)
        ],
        feature_types=["float" if labels is None else "c" for _, labels in inputs],
        enable_categorical=True,
        nthread=1,
    )


def load_trees(model_json: bytes) -> xgb.Booster:
    # An older XGBoost can misread a newer model in silence.
    major, minor, _ = json.loads(model_json)["version"]
    if [major, minor] > [int(number) for number in xgb.__version__.split(".")[:2]]:
        raise ValueError(f"xgboost {major}.{minor} must be installed, not {xgb.__version__}")
    # A task has one core.
    return xgb.Booster({"nthread": 1}, model_file=bytearray(model_json))


class Model(NamedTuple):
    trees: xgb.Booster
    inputs: Sequence[Input]
    slope: float = 1.0
    intercept: float = 0.0

    def log_odds(self, matrix: Matrix) -> Floats:
        margins = self.trees.predict(to_dmatrix(matrix, self.inputs), output_margin=True)
        return self.slope * margins.astype(np.float64) + self.intercept

    def probabilities(self, matrix: Matrix) -> Floats:
        least = 10.0**-_DIGITS
        rounded: Floats = np.clip(expit(self.log_odds(matrix)), least, 1 - least).round(_DIGITS)
        return rounded

    def contributions(self, matrix: Matrix) -> Floats:
        """What each feature adds to a row's log-odds, along its paths through the trees.

        Shapley values would cost many times the rest of the run.
        """
        rows = to_dmatrix(matrix, self.inputs)
        margins = self.trees.predict(rows, pred_contribs=True, approx_contribs=True)
        return self.slope * margins[:, :-1].astype(np.float64)
