"""The built-in populations and the public data sets raise nothing."""

import pytest

from churn_etl.cli import etl
from data_gen import cli as generator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark")]


@pytest.mark.parametrize(
    ("made", "read"),
    [
        pytest.param([], "--input-prefix={}", marks=pytest.mark.spark_in_ci),
        (["--business=saas"], "--config={}/churn.toml"),
    ],
    ids=["telco", "saas"],
)
def test_a_small_built_in_population(made, read, tmp_path):
    out = f"--output-prefix={tmp_path}"
    assert generator.main([*made, "--customers=50", "--as-of=2025-12-31", out]) == 0
    assert etl.check([read.format(tmp_path), out, "--strict"]) == 0


@pytest.mark.parametrize(
    ("name", "as_of"),
    [("playbook", "2020-02-29"), ("ravenstack", "2024-12-31"), ("policies", "2008-12-31")],
)
def test_public_data(name, as_of, shared_data, tmp_path):
    config = shared_data / "businesses" / name / "churn.toml"
    flags = [f"--config={config}", f"--output-prefix={tmp_path}", f"--as-of={as_of}"]
    assert etl.check([*flags, "--strict"]) == 0
