"""Whether today's customers still look like those for whom a saved model was trained."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from churn_etl.scoring.inputs import Floats, Input, Matrix

Profile = dict[str, Any]

MOST_ROWS = 20_000

_FAR = 0.2
# A number within this share of its old size has not moved: accounts age, and months differ.
_SLACK = 0.2
_STEPS = np.arange(1, 20) / 20


def profiles(matrix: Matrix, inputs: Sequence[Input]) -> list[Profile]:
    return [_profile(matrix[:, at].astype(np.float64), item) for at, item in enumerate(inputs)]


def _profile(values: Floats, item: Input) -> Profile:
    known, rows = values[~np.isnan(values)], max(len(values), 1)
    profile: Profile = {"rows": len(values), "missing": 1 - len(known) / rows}
    if item.labels is not None:
        counts = np.bincount(known.astype(int), minlength=len(item.labels) + 1)
        profile["shares"] = (counts / rows).tolist()
    elif len(known):
        profile["quantiles"] = np.quantile(known, _STEPS, method="inverted_cdf").tolist()
    return profile


def moved_features(matrix: Matrix, inputs: Sequence[Input], before: Sequence[Profile]) -> list[str]:
    """The furthest first."""
    moved = {}
    for at, (item, then) in enumerate(zip(inputs, before, strict=True)):
        if len(matrix) and then["rows"]:
            share = _moved_share(matrix[:, at].astype(np.float64), item, then)
            by_chance = 2 * math.sqrt(1 / len(matrix) + 1 / then["rows"])
            if share > max(_FAR, by_chance):
                moved[item.name] = share
    return sorted(moved, key=lambda name: -moved[name])


def _moved_share(values: Floats, item: Input, then: Mapping[str, Any]) -> float:
    """The least share of customers who would have to change for today to look as it did then."""
    now = _profile(values, item)
    missing = abs(now["missing"] - then["missing"])
    if item.labels is not None:
        return float(np.abs(np.subtract(now["shares"], then["shares"])).sum() + missing) / 2
    if "quantiles" not in now or "quantiles" not in then:
        return float(missing)
    known, edges = np.sort(values[~np.isnan(values)]), np.array(then["quantiles"])
    slack = _SLACK * np.abs(edges)
    fell = np.searchsorted(known, edges - slack, "left") / len(known) - _STEPS
    rose = _STEPS - np.searchsorted(known, edges + slack, "right") / len(known)
    return float(max(missing, max(fell.max(), rose.max()) * (1 - now["missing"])))
