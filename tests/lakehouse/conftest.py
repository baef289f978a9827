"""A Spark with the table formats' jars, which the suite's own must not have, and other writers."""

import json
import multiprocessing
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.lakehouse import worker
from tests.platforms.support.installs import python_with
from tests.platforms.support.releases import OUR_PYTHON

WRITERS = (
    "deltalake==1.7.0",
    "pyiceberg==0.12.0",
    "pyiceberg-core==0.10.1",
    "pyarrow",
    "sqlalchemy",
)


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    """lake(function, *arguments) calls function(session, *arguments) beside that Spark."""
    context, folder = multiprocessing.get_context("spawn"), tmp_path_factory.mktemp("spark")
    with ProcessPoolExecutor(1, context, worker.start, (folder,)) as pool:
        yield lambda function, *arguments: pool.submit(worker.call, function, *arguments).result()


@pytest.fixture(scope="session")
def writers():
    """writers(name, *arguments) calls a function of writers.py."""
    command = [python_with(OUR_PYTHON, *WRITERS), Path(__file__).with_name("writers.py")]
    return lambda *arguments: json.loads(subprocess.check_output([*command, *map(str, arguments)]))
