"""A laptop with no Java: the generator, the demo, and the API with or without a session."""

import inspect
import json
import subprocess
import sys
from collections import Counter
from html import unescape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

import churn_etl
from benchmarks.compare import table_names
from churn_etl.engine import sail
from tests.manual.reader import fenced
from tests.support.processes import QUICK_LOADING, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

WITH_NO_SESSION = """
import json, sys
import churn_etl, pytest
from pyspark.sql import SparkSession

with churn_etl.load(config=sys.argv[1]) as first:
    with churn_etl.load(config=sys.argv[1]) as second:
        shown = second._repr_html_()
    months, page = len(first.monthly_mrr().toPandas()), first.page()
with pytest.raises(churn_etl.ChurnError, match="has been closed"):
    first.survival()
stopped = SparkSession.getActiveSession() is None
again = churn_etl.load(config=sys.argv[1]).wide().count()
print(json.dumps([shown, months, page, page._repr_html_(), stopped, again]))
"""
FEW_ROWS = {
    "plans.csv": "id,start,end,price\na,2025-05-01,,10\nb,2025-06-01,,20\n",
    "paid.csv": "id,day,price\na,2025-05-01,10\na,2025-06-01,10\nb,2025-06-01,20\n",
    "churn.toml": """
charges = { path = "paid.csv", customer = "id", date = "day", amount = "price" }
[subscriptions]
path = "plans.csv"
customer = "id"
start = "start"
end = "end"
amount = "price"
""",
}
WITHOUT_POSIX = """
import importlib, os, pkgutil, sys
import filelock, psutil, pyspark.sql, pysail.spark, pyspark.sql.connect.session

for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[name] = None
for name in ("sysconf", "getuid", "geteuid", "fork", "uname", "chown", "killpg"):
    delattr(os, name)
for package in map(importlib.import_module, ("churn_etl", "data_gen")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
from churn_etl.engine.auto import memory_bytes
from churn_etl.engine.scratch import scratch_folder
with scratch_folder():
    print(memory_bytes())
"""


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=ROOT, env=environment or None, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def demo(run_without_java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    [command] = (text for text in fenced("getting-started/demo.md", "sh") if " demo " in text)
    done = run_without_java(*command.split()[1:], "--customers=600", f"--folder={folder}")
    assert done.returncode == 0, done.stderr
    assert f"Page:   {folder}/output/report.html" in done.stdout
    return folder


def rows_of(path):
    """Spark stores a time as INT96, which pyarrow reads without its zone."""
    table = pq.read_table(path)
    plain = [
        f.with_type(pa.timestamp("us")) if pa.types.is_timestamp(f.type) else f
        for f in table.schema
    ]
    return Counter(tuple(row.items()) for row in table.cast(pa.schema(plain)).to_pylist())


def customers_in(demo):
    return pq.read_table(demo / "output" / "customers.parquet").num_rows


@pytest.mark.parametrize("business", ["saas", "telco"])
def test_the_generator_gives_sparks_rows(run_without_java, tmp_path, monkeypatch, business):
    # The tests' own Sail sets this, and classic Spark cannot start with it.
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    monkeypatch.setenv("SPARK_SUBMIT_OPTS", QUICK_LOADING)
    flags = [
        "generate",
        "--customers=300",
        "--seed=5",
        "--as-of=2025-03-31",
        f"--business={business}",
    ]
    done = run_without_java(*flags, f"--output-prefix={tmp_path}/sail")
    assert done.returncode == 0, done.stderr
    python("-m", "churn_etl", *flags, "--engine=spark", f"--output-prefix={tmp_path}/spark")
    tables = table_names(tmp_path / "spark")
    assert len(tables) >= 5
    for table in tables:
        on_sail, on_spark = (rows_of(tmp_path / e / f"{table}.parquet") for e in ("sail", "spark"))
        assert on_sail == on_spark, table


def test_load_starts_an_engine_that_lasts_until_its_last_user_is_done(demo):
    said = python("-c", WITH_NO_SESSION, demo / "input" / "churn.toml", PATH="")
    shown, months, page, framed, stopped, customers = json.loads(said)
    headline = unescape(shown).removeprefix("<p>MRR is USD ").partition(", with")[0]
    assert headline in page
    assert headline in (demo / "output" / "report.html").read_text()
    assert page in unescape(framed)
    assert (months >= 35, stopped, customers) == (True, True, customers_in(demo))


@pytest.fixture
def users_session(spark, monkeypatch):
    monkeypatch.setenv("RUST_LOG", "off")
    server = SparkConnectServer()
    server.start()
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").create()
    yield session
    session.stop()
    server.stop()


def tables_of(data, results):
    """Yields every table that a method of the API gives for a churn.toml."""
    arguments = {"cutoffs": [data.as_of.replace(day=1)], "prefix": results}
    for name, method in inspect.getmembers(data, inspect.ismethod):
        signature = inspect.signature(method)
        gives_table = not name.startswith("_") and "DataFrame" in str(signature.return_annotation)
        if gives_table and name not in ("rollup", "mrr_differences"):
            yield name, method(**{k: v for k, v in arguments.items() if k in signature.parameters})


def test_every_table_survives_to_pandas_on_the_users_own_sail(users_session, demo):
    with churn_etl.load(users_session, config=demo / "input" / "churn.toml") as data:
        frames = {name: table.toPandas() for name, table in tables_of(data, demo / "output")}
    assert len(frames) > 25
    assert len(frames["wide"]) == customers_in(demo)
    assert users_session.range(3).count() == 3


def test_so_do_they_on_a_sail_that_cannot_see_our_disk(users_session, tmp_path, monkeypatch):
    monkeypatch.setattr(sail, "started_elsewhere", sail.Sail)
    for name, text in FEW_ROWS.items():
        (tmp_path / name).write_text(text)
    with churn_etl.load(users_session, config=tmp_path / "churn.toml", as_of="2025-06-30") as data:
        assert data.monthly_mrr().toPandas().mrr_closing.iloc[-1] == 30
        assert len(data.revenue_movements().toPandas()) == 2
        assert len(data.features().toPandas()) == 2


def test_the_package_needs_nothing_that_windows_lacks():
    assert int(python("-c", WITHOUT_POSIX)) > 0
