import socket
import sqlite3
import tempfile
from contextlib import closing

import pytest
from pyspark.errors import AnalysisException

import churn_etl
from churn_etl.cli import etl
from churn_etl.engine import connect
from churn_etl.engine.session import DEFAULTS, PINNED, Session
from tests.support.tables import Tables, read_rows


def test_a_client_without_java_runs_the_command(spark, run_without_java, tmp_path):
    inputs = Tables().add("a").add("b").write(tmp_path / "in")
    done = run_without_java(
        *("run", f"--remote=sc://{spark.client._builder.endpoint}", "--outputs=wide,retention"),
        *(f"--input-prefix={inputs}", f"--output-prefix={tmp_path}/out"),
    )
    assert done.returncode == 0, done.stderr
    rows = read_rows(tmp_path / "out" / "churn_utils.etl.parquet")
    assert sorted((row["customerID"], row["TotalCharges"]) for row in rows) == [
        ("a", 50),
        ("b", 50),
    ]


def test_a_platform_may_forbid_settings_and_caching(spark, tmp_path, monkeypatch):
    def forbid(*_, **__):
        raise AnalysisException("[CONFIG_NOT_AVAILABLE]")

    # The client reads a few settings for itself.
    hidden, get = {*PINNED, *DEFAULTS} - {"spark.sql.session.timeZone"}, type(spark.conf).get
    monkeypatch.setattr(
        type(spark.conf), "get", lambda *args: (forbid if args[1] in hidden else get)(*args)
    )
    for name in ("set", "unset"):
        monkeypatch.setattr(type(spark.conf), name, forbid)
    monkeypatch.setattr(type(spark.range(1)), "persist", forbid)
    session = Session(spark)
    session.pin(PINNED)
    session.restore()
    data = churn_etl.load(spark, Tables().add("a").write(tmp_path))
    assert data.wide().select("customerID", "tenure").collect() == [("a", 1)]
    data.release()


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_database_needs_a_server_that_sees_our_temporary_folder(
    spark, tmp_path, monkeypatch, is_shared
):
    monkeypatch.chdir(tmp_path)
    if not is_shared:
        # This path means another folder to the server, as any path does on another machine.
        monkeypatch.setattr(tempfile, "tempdir", "/proc/self/cwd")
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute("CREATE TABLE plans AS SELECT 'a' AS id, '2025-01-01' AS starts, 10 AS price")
    (tmp_path / "churn.toml").write_text(
        'as_of = 2025-03-31\n[subscriptions]\ndatabase = "shop.db"\ntable = "plans"\n'
        'customer = "id"\nstart = "starts"\namount = "price"\n'
    )
    if is_shared:
        with churn_etl.load(spark, config="churn.toml") as data:
            assert data.wide().count() == 1
    else:
        with pytest.raises(churn_etl.ChurnError, match='format = "jdbc"'):
            churn_etl.load(spark, config="churn.toml")


def test_the_servers_cores_are_counted(spark):
    assert Session(spark).cores == 2


def test_a_server_that_does_not_answer_is_named(monkeypatch, capsys):
    monkeypatch.setattr(connect, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"sc://127.0.0.1:{deaf.getsockname()[1]}"
        assert etl.main([f"--remote={address}/;user_id=hunter2"]) == 1
    printed = capsys.readouterr().err
    assert f"No Spark Connect server answers at {address}." in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize("flags", [["--remote=nowhere"], ["--remote=sc://x:1", "--engine=sail"]])
def test_wrong_flags_are_usage_errors(flags):
    assert etl.main(flags) == 2
