"""Whether two runs of the ETL gave the same results."""

import json
import math
from pathlib import Path

from benchmarks import compare

JSON_FILES = ("summary.json", "encodings.json")


def differences(one: Path, other: Path) -> list[str]:
    """A line for each table or JSON file that differs."""
    unequal = [
        f"{name}: the contents differ"
        for name in JSON_FILES
        if not same_json(_content(one / name), _content(other / name))
    ]
    return [*compare.differences(one, other), *unequal]


def _content(file: Path) -> object:
    """Only the five tables give these files."""
    return json.loads(file.read_bytes()) if file.exists() else None


def same_json(one: object, other: object) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=compare.DEFAULT_TOLERANCE)
    return one == other
