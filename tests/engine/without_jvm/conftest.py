import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.processes import ROOT


@pytest.fixture(scope="session")
def run_without_java(tmp_path_factory):
    """Runs `churn-etl` with Spark's thin client, no py4j, and nothing at all on the path."""
    folder = tmp_path_factory.mktemp("client")
    install = ["install", "--quiet", "--no-deps", "--no-compile", f"--target={folder}"]
    client = f"pyspark-client=={version('pyspark')}"
    subprocess.run([sys.executable, "-m", "pip", *install, client], check=True)
    (folder / "py4j.py").write_text("raise ImportError('No module named py4j')")
    program = "import sys; from churn_etl.cli.commands import main; sys.exit(main())"

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-c", program, *map(str, arguments)],
            env={"PATH": "", "PYTHONPATH": f"{folder}:{ROOT}", **environment},
            capture_output=True,
            text=True,
            timeout=900,
        )

    return run
