"""Features as the numbers that the model reads. This also runs on the executors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]

MOST_LABELS = 50
_FEWEST_ROWS_OF_A_LABEL = 20
# XGBoost refuses what overflows a float.
_LARGEST = 1e30


class Input(NamedTuple):
    name: str
    # Only text has them. Any other label, seen in training or not, counts as one more.
    labels: tuple[str, ...] | None = None


def column_of(name: str) -> str:
    """Features travel under names of ours: a user's may hold anything, or be one that we use."""
    return f"f{name.encode().hex()}"


def learn_input(name: str, rows: pa.Table) -> Input:
    values = rows[column_of(name)]
    if pa.types.is_floating(values.type):
        return Input(name)
    counts = pc.value_counts(values.drop_null()).to_pylist()
    commonest = sorted(counts, key=lambda item: (-item["counts"], item["values"]))[:MOST_LABELS]
    labels = (item["values"] for item in commonest if item["counts"] >= _FEWEST_ROWS_OF_A_LABEL)
    return Input(name, tuple(labels))


def to_matrix(rows: pa.Table, inputs: Sequence[Input]) -> Matrix:
    """A null is NaN, which XGBoost reads as missing."""
    matrix = np.empty((rows.num_rows, len(inputs)), np.float32)
    for at, (name, labels) in enumerate(inputs):
        values = rows[column_of(name)]
        if labels is not None:
            codes = pc.index_in(values.cast(pa.string()), pa.array(labels, pa.string()))
            values = pc.if_else(values.is_valid(), codes.fill_null(len(labels)), None)
        matrix[:, at] = np.clip(values.cast(pa.float64()).to_numpy(), -_LARGEST, _LARGEST)
    return matrix
