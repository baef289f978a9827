"""As much of `make gpu-check` as a machine without a GPU can run."""

import re

import pytest

from deploy.gpu.audit import audit_settings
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
    explain_only = audit_settings(tmp_path / "verdicts.log")
    return Check(tmp_path, {"CPU": local_settings("cpu") | QUICK_SPARK, "GPU": explain_only})


def test_each_input_gets_its_verdict(check, tmp_path):
    flags = write_awkward_inputs(tmp_path / "awkward")["half-cents"]
    cases = {"cents": [*flags, "--outputs=wide"], "absent": ["--input-prefix=nowhere/"]}

    *_, same, failed = check.results(cases)

    assert same == "| cents | same |"
    assert re.fullmatch(r"\| absent \| failed on the GPU: .*nowhere.* \|", failed)
    assert check.faults == ["absent"]


def test_runs_that_agree_get_a_time_for_each_step(check, reference, tmp_path):
    (tmp_path / "input-400").symlink_to(reference.input)

    table = "\n".join(check.times(400))

    assert check.faults == []
    for step in ("reading the inputs", "the whole process"):
        assert re.search(rf"\| {step}( \| [\d.]+){{3}} \|", table)
