"""Trains and tests a model on a labelled sample, on the driver. This module does not use Spark.

A row of the sample is a customer at a past cutoff date, labelled by whether they then left. The
cutoffs are split by time into three parts: training, validation and test. A first model is fitted
on the two earlier parts and measured on the test. The model that scores is then fitted again on all
three.

A model has skill if it ranked the test's leavers above its stayers clearly better than chance. The
recent rate is about the share of all customers who left in the latest period of the length that the
model predicts. `latest` has the counts for it. A model's `inputs` are its features, each with the
text values that it knows.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_etl.errors import ChurnError
from churn_etl.schema import ID
from churn_etl.scoring.boosting import Examples, fit, refit, shift_to_rate, with_flat_rate
from churn_etl.scoring.model import Model, ModelInput, learn_input, to_matrix
from churn_etl.scoring.quality import measure
from churn_etl.scoring.recent_rate import LatestWindow
from churn_etl.scoring.records import Quality
from churn_etl.scoring.split import FEWEST_LEAVERS

# The model is compared with a baseline model that sees only this feature.
_BASELINE = "account_age_months"


class SplitSummary(NamedTuple):
    """The size of one part of the sample: training, validation or test."""

    cutoffs: Sequence[date]
    rows: int
    # Distinct customers, although one may be labelled a leaver at several cutoffs.
    leavers: int


class TrainedModel(NamedTuple):
    """The model that scores, and what its training and test showed."""

    model: Model
    # Measured on the first model, which had not seen the test cutoffs.
    quality: Quality
    parts: Mapping[str, SplitSummary]
    # Each input's share of all inputs' effect, up or down, on the test rows' log-odds of leaving.
    importance: Sequence[float]
    # The rate of leaving that `model` is set to expect. The earliest cards have none.
    recent_rate: float | None = None


def train_model(
    sample: pa.Table,
    names: Sequence[str],
    cutoffs: Mapping[str, Sequence[date]],
    latest: LatestWindow,
    device: str,
) -> TrainedModel:
    """Returns a tested model, set to expect the recent rate of leaving in `latest`.

    `sample` must have the customer's id, `cutoff`, `churned`, `weight` and the features in `names`,
    under the column names that `model.feature_column` gives. `cutoffs` has the dates of each part.

    If the test shows no skill, the model gives every customer the recent rate. Raises a
    `ChurnError` if a part has too few leavers or stayers.
    """
    # Sorted, so that Spark's partitioning cannot change the model.
    sample = sample.sort_by([(ID, "ascending"), ("cutoff", "ascending")])
    tables = {part: _rows_at(sample, days) for part, days in cutoffs.items()}
    first_inputs = [learn_input(name, tables["training"]) for name in names]
    examples = {part: _examples(table, first_inputs) for part, table in tables.items()}
    _require_leavers(examples, cutoffs)

    inputs = [learn_input(name, sample) for name in names]
    # Each fit has a single thread, so the first model and the final one are fitted side by side.
    with ThreadPoolExecutor(1) as other_thread:
        fitting = other_thread.submit(
            fit, examples["training"], examples["validation"], first_inputs, device
        )
        testing = other_thread.submit(lambda: _test(fitting.result(), examples, device))
        model = refit(fitting, _examples(sample, inputs), inputs, device)
    quality = testing.result()
    parts = {
        part: SplitSummary(sorted(cutoffs[part]), len(rows.churned), rows.leavers)
        for part, rows in examples.items()
    }
    test = _examples(tables["test"], inputs)
    mean_contributions = np.average(
        np.abs(model.contributions(test.matrix)), axis=0, weights=test.weights
    )
    trained = TrainedModel(
        model, quality, parts, (mean_contributions / (mean_contributions.sum() or 1)).tolist()
    )
    if not quality.has_skill:
        return with_flat_recent_rate(trained, latest)
    rate = latest.rate(quality.observed_rate)
    newest = _examples(_rows_at(sample, [max(cutoffs["test"])]), inputs)
    return trained._replace(model=shift_to_rate(model, newest, rate), recent_rate=rate)


def with_flat_recent_rate(trained: TrainedModel, latest: LatestWindow) -> TrainedModel:
    """Returns a model that gives everyone the recent rate. It replaces a model without skill."""
    rate = latest.rate(trained.quality.observed_rate)
    return trained._replace(model=with_flat_rate(trained.model, rate), recent_rate=rate)


def _test(model: Model, examples: Mapping[str, Examples], device: str) -> Quality:
    """Returns the model's quality on the test part, which it must not have seen.

    For comparison, it also fits and tests a baseline model that sees only the account's age.
    `examples` has the rows of each part.
    """
    age_column = [[name for name, _ in model.inputs].index(_BASELINE)]
    by_age = {
        part: rows._replace(matrix=rows.matrix[:, age_column]) for part, rows in examples.items()
    }
    baseline = fit(by_age["training"], by_age["validation"], [ModelInput(_BASELINE)], device)
    test = examples["test"]
    return measure(
        test, model.probabilities(test.matrix), baseline.probabilities(by_age["test"].matrix)
    )


def _rows_at(sample: pa.Table, cutoffs: Sequence[date]) -> pa.Table:
    """Returns the sample's rows at these cutoffs."""
    return sample.filter(pc.is_in(sample["cutoff"], pa.array(cutoffs, pa.date32())))


def _examples(rows: pa.Table, inputs: Sequence[ModelInput]) -> Examples:
    """Returns the rows as NumPy arrays, with the customers numbered from 0."""
    return Examples(
        to_matrix(rows, inputs),
        rows["churned"].to_numpy().astype(bool),
        rows["weight"].to_numpy(),
        pc.index_in(rows[ID], rows[ID].unique()).to_numpy().astype(np.int64),
    )


def _require_leavers(
    examples: Mapping[str, Examples], cutoffs: Mapping[str, Sequence[date]]
) -> None:
    """Raises a `ChurnError` unless each part has enough leavers and enough stayers.

    `FEWEST_LEAVERS` maps each part's name to the number of distinct customers needed of each.
    """
    lacks_leavers = any(examples[part].leavers < fewest for part, fewest in FEWEST_LEAVERS.items())
    lacks_stayers = any(examples[part].stayers < fewest for part, fewest in FEWEST_LEAVERS.items())
    if not (lacks_leavers or lacks_stayers):
        return
    lines = (
        f"  {part}, cutoffs {min(cutoffs[part])} to {max(cutoffs[part])}:"
        f" {examples[part].leavers:,} left and {examples[part].stayers:,} stayed;"
        f" at least {fewest} of each are needed\n"
        for part, fewest in FEWEST_LEAVERS.items()
    )
    scarce = "left" if lacks_leavers else "stayed"
    raise ChurnError(
        f"Too few customers {scarce} for scores: a model needs both leavers and stayers, and"
        f" with so few it would show noise.\n{''.join(lines)}"
        "Give more history or more customers, or leave scores out of --outputs."
    )
