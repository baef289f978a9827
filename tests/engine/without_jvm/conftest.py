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
    # As a file: the thin client takes `python -c` for its own doctests, and looks for Spark.
    program = folder / "command.py"
    program.write_text("from churn_etl.cli.commands import main; raise SystemExit(main())")

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, program, *map(str, arguments)],
            env={"PATH": "", "PYTHONPATH": f"{folder}:{ROOT}", **environment},
            capture_output=True,
            text=True,
            timeout=900,
        )

    return run
