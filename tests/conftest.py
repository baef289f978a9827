import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from churn_etl.engine.session import Session
from tests.engine.sessions import ENGINES
from tests.engine.suite import is_collected, is_long, is_of_seams, runs_on_sail, sail_is_enough
from tests.support.processes import spark_environment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARING_RUNS = ("history", "ingest")


def pytest_addoption(parser):
    parser.addoption("--engine", choices=ENGINES, default="spark", help="behind the spark fixture")
    parser.addoption("--only-folder", help="run only this folder of tests/, whatever paths follow")
    parser.addoption("--except-folder", action="append", default=[], help="leave this folder out")
    parser.addoption("--remote", help="with --engine connect: use this server, and start none")


def below_tests(path):
    return os.path.relpath(path, Path(__file__).parent)


def is_in_chosen_folder(options, path):
    folder = Path(below_tests(path)).parts[0]
    return options.only_folder in (None, folder) and folder not in options.except_folder


def pytest_ignore_collect(collection_path, config):
    if collection_path.name.startswith("test_") and collection_path.suffix == ".py":
        suits_engine = is_collected(config.option.engine, below_tests(collection_path))
        return not (suits_engine and is_in_chosen_folder(config.option, collection_path)) or None
    return None


def group_of(test):
    """Tests that share runs go to one process: those of a file, and all of some folders."""
    return test.path.parent.name if test.path.parent.name in SHARING_RUNS else test.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.option.engine == "sail":
        items[:] = [item for item in items if runs_on_sail(below_tests(item.path), item)]
    # A file that the command line names is collected without asking `pytest_ignore_collect`.
    items[:] = [item for item in items if is_in_chosen_folder(config.option, item.path)]
    for item in items:
        if sail_is_enough(below_tests(item.path), item):
            item.add_marker("sail_is_enough")
        if is_of_seams(below_tests(item.path)):
            item.add_marker("spark_in_ci")
        if is_long(below_tests(item.path), item):
            item.add_marker("long")
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_collection_finish():
    """Spares the garbage collector from walking every imported library again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """One Spark for all tests, set up as an unfriendly notebook: ANSI on, and not in UTC."""
    os.environ.update(spark_environment())
    options = request.config.option
    with ENGINES[options.engine](tmp_path_factory.mktemp("spark"), options.remote) as session:
        session.conf.set("spark.sql.ansi.enabled", "true")
        session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
        yield session


@pytest.fixture(scope="module")
def interpreted(spark):
    """For modules that run many large plans on a handful of rows: compiles nothing at all."""
    session = Session(spark)
    session.pin(
        {
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.subexpressionElimination.enabled": "false",
        }
    )
    yield
    session.restore()


@pytest.fixture(scope="session")
def shared_data():
    """Real files that lie beside the checkout, where there are any."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder
