"""`make gpu-check` can compare an input only if the job accepts it."""

import pytest

from churn_etl.cli import etl
from deploy.gpu.awkward import write_awkward_inputs
from deploy.local import EVERY_OUTPUT
from tests.support.runs import run_etl


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "months"), [("csv", 36), ("churn-toml-csv", 36), ("churn-toml-trials", 35)]
)
def test_the_input_passes_every_check(spark, tmp_path, name, months):
    flags = write_awkward_inputs(tmp_path / "in")[name]
    flags += [f"--output-prefix={tmp_path}/out/", *EVERY_OUTPUT]

    outcome = run_etl(None, tmp_path / "out", command=lambda _: etl.main(flags))

    assert outcome.status == 0, outcome.text
    assert len(outcome.table("monthly_retention")) == months
