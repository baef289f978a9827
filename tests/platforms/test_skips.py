import os
import subprocess
import sys

import pytest

from deploy.locations import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("source", "flags", "status"),
    [
        ("def test(): pytest.skip('CELEBORN_HOME is not set')", [], 0),
        ("def test(): pytest.skip('gcloud is not installed')", ["--numprocesses=1"], 1),
        ("pytest.importorskip('not_installed')", ["--numprocesses=1"], 1),
    ],
    ids=["explained", "a-test", "a-module"],
)
def test_only_an_explained_skip_passes(tmp_path, source, flags, status):
    (tmp_path / "test_skipped.py").write_text(f"import pytest\n{source}\n")
    (tmp_path / "test_passed.py").write_text("def test(): pass\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.platforms.support.skips", *flags]

    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert result.returncode == status, result.stdout
    assert ("UNEXPLAINED SKIP test_skipped.py" in result.stdout) == bool(status)
