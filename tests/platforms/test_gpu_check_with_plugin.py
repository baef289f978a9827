"""As much of `make gpu-check` as a machine without a GPU can run."""

import re

import pytest

from deploy import jars
from deploy.gpu.awkward import write_awkward_inputs
from deploy.gpu.check import Check
from deploy.local import local_settings
from deploy.locations import ARCHIVE
from tests.platforms.support.runs import QUICK_SPARK
from tools.archive import build

pytestmark = pytest.mark.platform


@pytest.fixture
def check(tmp_path):
    build(ARCHIVE)
    explain_only = local_settings("gpu-audit", jars=[jars.fetch(jars.RAPIDS)])
    return Check(tmp_path, {"CPU": local_settings("cpu") | QUICK_SPARK, "GPU": explain_only})


def test_each_input_gets_its_verdict(check, tmp_path):
    flags = write_awkward_inputs(tmp_path / "awkward")["half-cents"]
    cases = {"cents": [*flags, "--outputs=wide"], "absent": ["--input-prefix=nowhere/"]}

    *_, same, failed = check.results(cases)

    assert re.fullmatch(r"\| cents \| same \| [1-9][\d,]* of [\d,]+ \|", same)
    assert re.fullmatch(r"\| absent \| failed on the CPU: .*nowhere.* \|", failed)
    assert check.faults == ["absent"]


def test_equal_results_are_no_pass_if_the_plugin_ran_nothing(check, tmp_path):
    flags = write_awkward_inputs(tmp_path / "awkward")["half-cents"]
    check.settings["GPU"]["spark.rapids.sql.enabled"] = "false"

    *_, row = check.results({"cents": [*flags, "--outputs=wide"]})

    assert row == "| cents | nothing ran on the GPU | 0 of 0 |"
    assert check.faults == ["cents"]


def test_runs_that_agree_get_a_time_for_each_step(check, reference, tmp_path):
    (tmp_path / "telco-400").symlink_to(reference.input)

    table = "\n".join(check.times(400))

    assert check.faults == []
    for step in ("reading the inputs", "the whole process"):
        assert re.search(rf"\| {step}( \| [\d.]+){{3}} \|", table)
