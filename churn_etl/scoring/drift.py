"""Detects drift: features whose values no longer look as they did when a model was trained.

A profile summarises one feature across the customers, and is stored in the model card. It has the
number of `rows`, the share that is `missing`, and either the `shares` of a text feature's labels or
the `quantiles` of a number. A label is a value of a text feature, such as the plan "Basic".

A matrix has a row for each customer, and a column for each of `inputs`, the model's features. It
holds a label as its position in the input's `labels`, and a missing value as NaN.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from churn_etl.scoring.model import Floats, Matrix, ModelInput

Profile = dict[str, Any]

# Profiles and drift are measured on a sample of about this many customers at most.
MOST_ROWS = 20_000

#: [scores] Drift | A feature has drifted if over {_DRIFTED_SHARE:.0%} of the customers look
#: different. A number looks different if it has moved by over {_TOLERANCE:.0%}
_DRIFTED_SHARE = 0.2
# A number may move by this share without counting as different: accounts age, and months vary.
_TOLERANCE = 0.2
# 5%, 10% and so on, up to 95%.
_QUANTILE_LEVELS = np.arange(1, 20) / 20


def profiles(matrix: Matrix, inputs: Sequence[ModelInput]) -> list[Profile]:
    """Returns the profile of each input."""
    return [
        _profile(matrix[:, index].astype(np.float64), item) for index, item in enumerate(inputs)
    ]


def _profile(values: Floats, item: ModelInput) -> Profile:
    """Returns the profile of one column of a matrix, whose feature `item` describes.

    `shares` has an entry for each of `item.labels`, and a last one for all other labels together.
    """
    known, rows = values[~np.isnan(values)], max(len(values), 1)
    profile: Profile = {"rows": len(values), "missing": 1 - len(known) / rows}
    if item.labels is not None:
        counts = np.bincount(known.astype(int), minlength=len(item.labels) + 1)
        profile["shares"] = (counts / rows).tolist()
    elif len(known):
        profile["quantiles"] = np.quantile(known, _QUANTILE_LEVELS, method="inverted_cdf").tolist()
    return profile


def drifted_features(
    matrix: Matrix, inputs: Sequence[ModelInput], before: Sequence[Profile]
) -> list[str]:
    """Returns the names of the features that differ from their profiles in `before`, worst first.

    In small samples, the difference must also be larger than chance would explain.
    """
    drifted = {}
    for index, (item, old_profile) in enumerate(zip(inputs, before, strict=True)):
        if len(matrix) and old_profile["rows"]:
            share = _changed_share(matrix[:, index].astype(np.float64), item, old_profile)
            # Two samples of one distribution very seldom differ by more (Kolmogorov-Smirnov).
            by_chance = 2 * math.sqrt(1 / len(matrix) + 1 / old_profile["rows"])
            if share > max(_DRIFTED_SHARE, by_chance):
                drifted[item.name] = share
    return sorted(drifted, key=lambda name: -drifted[name])


def _changed_share(values: Floats, item: ModelInput, old_profile: Mapping[str, Any]) -> float:
    """Returns the least share of customers who must change for `values` to match the old profile.

    For text, that is the total variation distance between the labels' shares. For a number, it is
    the largest gap between the two cumulative distributions, allowing for `_TOLERANCE`.
    """
    new_profile = _profile(values, item)
    change_in_missing = abs(new_profile["missing"] - old_profile["missing"])
    if item.labels is not None:
        return (
            float(
                np.abs(np.subtract(new_profile["shares"], old_profile["shares"])).sum()
                + change_in_missing
            )
            / 2
        )
    if "quantiles" not in new_profile or "quantiles" not in old_profile:
        return float(change_in_missing)
    known, old_quantiles = np.sort(values[~np.isnan(values)]), np.array(old_profile["quantiles"])
    tolerance = _TOLERANCE * np.abs(old_quantiles)
    # If 30% of the values are now clearly below the old 10% quantile, then 20% `fell`. If only 70%
    # are below or near the old 90% quantile, then 20% `rose`.
    fell = np.searchsorted(known, old_quantiles - tolerance, "left") / len(known) - _QUANTILE_LEVELS
    rose = _QUANTILE_LEVELS - np.searchsorted(known, old_quantiles + tolerance, "right") / len(
        known
    )
    return float(max(change_in_missing, max(fell.max(), rose.max()) * (1 - new_profile["missing"])))
