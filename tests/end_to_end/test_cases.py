"""Small inputs in the shapes of public bug reports, each beside the result that it must give."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.ingest.runs import run_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

_CASES = Path(__file__).resolve().parents[3] / "shared" / "data" / "cases"
# Without the folder there is still one case, so that the skip gives its true reason.
_NAMES = sorted(path.parent.name for path in _CASES.glob("*/churn.toml")) or ["absent"]


def _found(outcome, expected):
    """The run's figures, under the keys of `expected`."""

    def by(table, key, column, kind):
        return {str(row[key]): kind(row[column]) for row in outcome.table(table)}

    def labels():
        rows = outcome.table("customers")
        texts = {name: [row[name] for row in rows] for name in expected["labels"]}
        return {name: len({t for t in own if isinstance(t, str)}) for name, own in texts.items()}

    figures = {
        "mrr_closing": lambda: by("monthly_mrr", "month", "mrr_closing", Decimal),
        "revenue_closing": lambda: by("monthly_retention", "month", "revenue_closing", Decimal),
        "active_end": lambda: by("monthly_retention", "month", "active_end", int),
        "mrr": lambda: by("customers", "customerID", "mrr", Decimal),
        "labels": labels,
    }
    return {key: figure() for key, figure in figures.items() if key in expected}


def _groups_for(expected):
    """The groups of outputs that hold the expected figures. Either group may make a run stop."""
    stops = {"stops_naming", "or_stops_naming"}
    keys = {
        "wide": {"mrr", "labels", *stops},
        "retention": {"mrr_closing", "revenue_closing", "active_end", *stops},
    }
    return ",".join(group for group in keys if keys[group] & expected.keys())


@pytest.mark.parametrize("name", _NAMES)
def test_case(spark, shared_data, tmp_path, name):
    folder = shared_data / "cases" / name
    expected = json.loads((folder / "expected.json").read_text(), parse_float=Decimal)
    flags = [f"--as-of={expected['as_of']}"] if "as_of" in expected else []
    outcome = run_config(
        folder / "churn.toml", tmp_path, f"--outputs={_groups_for(expected)}", *flags
    )
    words = expected.get("stops_naming") or expected.get("or_stops_naming")
    if "stops_naming" in expected or (words and outcome.status):
        assert outcome.status == 1, outcome.text
        message = outcome.text.replace(str(folder), "").replace(str(tmp_path), "").lower()
        assert any(word in message for word in words), outcome.text
        return
    assert outcome.status == 0, outcome.text
    found = _found(outcome, expected)
    assert found
    tolerance = Decimal(expected.get("tolerance", 0))
    for key, figures in found.items():
        wanted = {name: Decimal(value) for name, value in expected[key].items()}
        assert figures == pytest.approx(wanted, rel=tolerance, abs=0), key
