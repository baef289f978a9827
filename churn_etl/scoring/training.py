"""Fits and calibrates a model on the driver."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from churn_etl.errors import ChurnError
from churn_etl.scoring.inputs import MOST_LABELS, Floats, Input, Matrix
from churn_etl.scoring.model import Model, load_trees, to_dmatrix

_MOST_TREES, _PATIENCE = 400, 25
# Nothing is drawn at random, and one thread adds in one order: every machine fits the same trees.
_SETTINGS = {
    "objective": "binary:logistic",
    "eval_metric": "logloss",
    "tree_method": "hist",
    "max_depth": 4,
    "learning_rate": 0.1,
    "max_bin": 128,
    "min_child_weight": 5,
    "reg_lambda": 20,
    "max_cat_to_onehot": MOST_LABELS + 2,
    "nthread": 1,
}
# Calibration may flatten a poor model, but never turns it round.
_LEAST_SLOPE = 0.1
# How firmly the slope and the level stay as trained: the level as by this many leavers' rows.
_PRIOR = np.array([2.0, 50.0])


class Examples(NamedTuple):
    matrix: Matrix
    churned: NDArray[np.bool_]
    weights: Floats
    # A number for each customer, who may have a row at several cutoffs.
    customers: NDArray[np.int64]

    @property
    def rate(self) -> float:
        return float(np.average(self.churned, weights=self.weights))

    @property
    def leavers(self) -> int:
        return len(np.unique(self.customers[self.churned]))

    @property
    def stayers(self) -> int:
        return len(np.unique(self.customers[~self.churned]))


def fit(training: Examples, validation: Examples, inputs: Sequence[Input], device: str) -> Model:
    def labelled(examples: Examples) -> xgb.DMatrix:
        rows = to_dmatrix(examples.matrix, inputs)
        rows.set_info(label=examples.churned, weight=examples.weights)
        return rows

    # The best of many useless features gains about this much by chance, and would become a reason.
    least_gain = 2.5 * math.log(len(inputs))
    trees = xgb.train(
        {**_SETTINGS, "device": device, "base_score": training.rate, "gamma": least_gain},
        labelled(training),
        _MOST_TREES,
        evals=[(labelled(validation), "validation")],
        early_stopping_rounds=_PATIENCE,
        verbose_eval=False,
    )
    used = json.loads(trees.save_config())["learner"]["generic_param"]["device"]
    if not used.startswith(device):
        raise ChurnError(f"XGBoost finds no GPU on the driver.\nRun without --device {device}.")
    # What is tested is what the executors will load.
    best = bytes(trees[: trees.best_iteration + 1].save_raw("json"))
    return _calibrated(Model(load_trees(best), inputs), validation)


def _calibrated(model: Model, examples: Examples) -> Model:
    """Platt's scaling, with a prior that keeps a few leavers from undoing what many taught."""
    margins = model.log_odds(examples.matrix)
    centre = float(np.average(margins, weights=examples.weights * expit(margins)))
    centred, weights = margins - centre, examples.weights

    def loss_and_gradient(change: Floats) -> tuple[float, Floats]:
        log_odds = margins + change[0] * centred + change[1]
        losses = weights * (np.logaddexp(0, log_odds) - examples.churned * log_odds)
        errors = weights * (expit(log_odds) - examples.churned)
        gradient = np.array([(errors * centred).sum(), errors.sum()]) + _PRIOR * change
        return losses.sum() + (_PRIOR * change**2).sum() / 2, gradient

    bounds = [(_LEAST_SLOPE - 1, None), (None, None)]
    tilt, shift = map(float, minimize(loss_and_gradient, [0, 0], jac=True, bounds=bounds).x)
    return model._replace(slope=round(1 + tilt, 4), intercept=round(shift - tilt * centre, 4))
