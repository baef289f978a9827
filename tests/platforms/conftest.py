import hashlib
import shutil
import venv

import pyspark
import pytest

from deploy.local import etl_flags
from deploy.locations import ARCHIVE, ETL, GENERATOR, SPARK_HOME
from tests.platforms.support.event_logs import logging_to
from tests.platforms.support.runs import COMPILED, POPULATION, Installation, Reference, saas_jobs
from tools.archive import build


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    venv.create(folder / "bare", symlinks=True)
    return Installation(
        SPARK_HOME, folder / "bare" / "bin" / "python", build(folder / ARCHIVE.name)
    )


@pytest.fixture(scope="session")
def cached(installation, request):
    """A folder that is kept in pytest's cache until the code, Spark or the flags change."""
    recipe = repr((pyspark.__version__, POPULATION, etl_flags("", ""))).encode()
    digest = hashlib.sha256(installation.archive.read_bytes() + recipe).hexdigest()

    def folder_for(name, fill):
        folder = request.config.cache.mkdir(name) / digest[:16]
        if not (folder / "finished").exists():
            shutil.rmtree(folder.parent)
            folder.mkdir(parents=True)
            fill(folder)
            (folder / "finished").touch()
        return folder

    return folder_for


@pytest.fixture(scope="session")
def reference(installation, cached):
    def fill(folder):
        run = Reference.at(folder)
        installation.run(GENERATOR, [*POPULATION, "--output-prefix", run.input], folder)
        settings = COMPILED | logging_to(run.event_logs)
        installation.run(ETL, etl_flags(run.input, run.output), folder, settings)

    return Reference.at(cached("reference", fill))


@pytest.fixture(scope="session")
def saas_reference(installation, cached):
    """The results of a churn.toml on plain local Spark."""
    folder = cached("saas", lambda folder: installation.run_batch(saas_jobs(folder), folder))
    return folder / "saas-output"
