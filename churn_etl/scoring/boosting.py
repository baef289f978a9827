"""Fits XGBoost's boosted trees on the driver, and calibrates their probabilities.

The trees give each customer a raw score, the margin. Calibration chooses a slope and an intercept
so that `slope * margin + intercept` is the log-odds of leaving.

A matrix has a column for each feature, and `inputs` describes those columns in order. A cutoff is
a past date at which a customer's features were computed. `device` is "cpu" or "cuda".
"""

import json
import math
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from churn_etl.errors import ChurnError
from churn_etl.scoring.model import (
    MOST_LABELS,
    Floats,
    Matrix,
    Model,
    ModelInput,
    load_trees,
    to_dmatrix,
)

# Boosting stops early after `_PATIENCE` trees that do not improve the validation loss.
_MOST_TREES, _PATIENCE = 400, 25
# With no random sampling and a single thread, every machine fits the same trees.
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
# Calibration may flatten a poor model's scores, but must never reverse their order.
_LEAST_SLOPE = 0.1
# Calibration's penalties for changing the slope and for changing the intercept. The second counts
# for about as much as more validation rows, with 50 leavers, that call for no change.
_PRIOR = np.array([2.0, 50.0])


class Examples(NamedTuple):
    """Labelled rows, each a customer at a past date: features, whether they left, and a weight."""

    matrix: Matrix
    churned: NDArray[np.bool_]
    # Corrects for sampling: a row weighs more if customers like it were drawn less often.
    weights: Floats
    # A number for each customer, who may have a row at several cutoffs.
    customers: NDArray[np.int64]

    @property
    def rate(self) -> float:
        """The weighted share of rows in which the customer left."""
        return float(np.average(self.churned, weights=self.weights))

    @property
    def leavers(self) -> int:
        """The number of distinct customers with a row in which they left."""
        return len(np.unique(self.customers[self.churned]))

    @property
    def stayers(self) -> int:
        """The number of distinct customers with a row in which they stayed."""
        return len(np.unique(self.customers[~self.churned]))


def fit(
    training: Examples, validation: Examples, inputs: Sequence[ModelInput], device: str
) -> Model:
    """Returns a model fitted on `training`. `validation` stops it early and calibrates it."""
    stop = xgb.callback.EarlyStopping(rounds=_PATIENCE)
    trees = _boost(training, inputs, device, stop, validation)
    return _calibrated(Model(_first(trees, trees.best_iteration + 1), inputs), validation)


def refit(
    fitting: Future[Model], examples: Examples, inputs: Sequence[ModelInput], device: str
) -> Model:
    """Returns the final model, which is fitted on all of `examples`. Its intercept is still 0.

    No rows are left for validation, so the final model copies the number of trees and the slope of
    a first model. `fitting` is that first model, which another thread may still be fitting. A tree
    depends only on those before it, so any that were grown past that number are just dropped.
    """
    trees = _boost(examples, inputs, device, _StopAtSizeOf(fitting))
    first = fitting.result()
    return Model(_first(trees, first.trees.num_boosted_rounds()), inputs, first.slope)


class _StopAtSizeOf(xgb.callback.TrainingCallback):
    """Stops boosting when the model in `fitting` is ready, and this one has as many trees."""

    def __init__(self, fitting: Future[Model]) -> None:
        super().__init__()
        self._fitting = fitting

    def after_iteration(self, model: xgb.Booster, epoch: int, evals_log: object) -> bool:
        is_ready = self._fitting.done()
        return is_ready and epoch + 1 >= self._fitting.result().trees.num_boosted_rounds()


def shift_to_rate(model: Model, examples: Examples, rate: float) -> Model:
    """Returns the model with the intercept at which these rows' mean probability is `rate`."""
    log_odds = model.log_odds(examples.matrix)
    # At the search's lower end every probability is below `rate`, and at its upper end above.
    shift = brentq(
        lambda offset: np.average(expit(log_odds + offset), weights=examples.weights) - rate,
        logit(rate) - log_odds.max() - 1,
        logit(rate) - log_odds.min() + 1,
    )
    return model._replace(intercept=round(model.intercept + float(shift), 4))


def with_flat_rate(model: Model, rate: float) -> Model:
    """Returns a model that gives everyone the probability `rate`, whatever their features."""
    return model._replace(slope=0.0, intercept=round(float(logit(rate)), 4))


def _boost(
    training: Examples,
    inputs: Sequence[ModelInput],
    device: str,
    stop: xgb.callback.TrainingCallback,
    validation: Examples | None = None,
) -> xgb.Booster:
    """Returns the trees that are fitted until `stop` ends the boosting.

    Raises a `ChurnError` if a GPU was asked for and XGBoost fell back to the CPU.
    """

    def labelled(examples: Examples) -> xgb.DMatrix:
        rows = to_dmatrix(examples.matrix, inputs)
        rows.set_info(label=examples.churned, weight=examples.weights)
        return rows

    # The best of many useless features gains about this much by chance. A split must gain more, or
    # that feature would be shown to users as a reason for leaving.
    least_gain = 2.5 * math.log(len(inputs))
    trees = xgb.train(
        {**_SETTINGS, "device": device, "base_score": training.rate, "gamma": least_gain},
        labelled(training),
        _MOST_TREES,
        evals=[(labelled(validation), "validation")] if validation else [],
        callbacks=[stop],
        verbose_eval=False,
    )
    device_used = json.loads(trees.save_config())["learner"]["generic_param"]["device"]
    if not device_used.startswith(device):
        raise ChurnError(f"XGBoost finds no GPU on the driver.\nRun without --device {device}.")
    return trees


def _first(trees: xgb.Booster, count: int) -> xgb.Booster:
    """Returns the first `count` trees.

    They pass through JSON, as they will on their way to Spark's executors. So the driver and the
    executors predict with exactly the same trees.
    """
    return load_trees(bytes(trees[:count].save_raw("json")))


def _calibrated(model: Model, examples: Examples) -> Model:
    """Returns the model with the slope and intercept that best fit these held-out rows.

    This is Platt scaling: a logistic regression of the outcome on the margin. It minimises the log
    loss over two changes, to the slope and to the intercept. `_PRIOR` penalises both, so that a few
    validation leavers cannot undo what many training leavers taught.
    """
    margins = model.log_odds(examples.matrix)
    # The slope turns about the mean margin of the expected leavers, so that a change of slope
    # hardly moves their number.
    centre = float(np.average(margins, weights=examples.weights * expit(margins)))
    centred, weights = margins - centre, examples.weights

    def loss_and_gradient(change: Floats) -> tuple[float, Floats]:
        """Returns the penalised loss of a `change` to (slope, intercept), and its gradient."""
        log_odds = margins + change[0] * centred + change[1]
        losses = weights * (np.logaddexp(0, log_odds) - examples.churned * log_odds)
        errors = weights * (expit(log_odds) - examples.churned)
        gradient = np.array([(errors * centred).sum(), errors.sum()]) + _PRIOR * change
        return losses.sum() + (_PRIOR * change**2).sum() / 2, gradient

    bounds = [(_LEAST_SLOPE - 1, None), (None, None)]
    slope_change, shift = map(float, minimize(loss_and_gradient, [0, 0], jac=True, bounds=bounds).x)
    return model._replace(
        slope=round(1 + slope_change, 4), intercept=round(shift - slope_change * centre, 4)
    )
