import json
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from churn_etl import ChurnError
from churn_etl.engine.storage import Storage
from churn_etl.publishing import staging
from tests.publishing.publisher import NAMES, publish, publish_until_killed
from tests.support.runs import snapshot

TIDY = {*NAMES, "manifest.json"}


@pytest.fixture
def storage(spark):
    return Storage(spark)


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def texts(folder):
    return {(folder / name).read_text() for name in NAMES}


def test_outputs_of_an_earlier_run_stay_listed_as_stale(spark, storage, tmp_path):
    publish(spark, storage, tmp_path, "first")
    first = manifest(tmp_path)["run_id"]
    publish(spark, storage, tmp_path, "second", NAMES[:1])
    (tmp_path / "c.txt").unlink()
    publish(spark, storage, tmp_path, "third", NAMES[:1])
    assert [output["path"] for output in manifest(tmp_path)["outputs"]] == ["a.txt"]
    assert [(old["path"], old["run_id"]) for old in manifest(tmp_path)["stale"]] == [
        ("b.txt", first)
    ]


def test_modes_that_keep_what_exists(spark, storage, tmp_path):
    publish(spark, storage, tmp_path, "first", mode="error")
    before = snapshot(tmp_path)
    publish(spark, storage, tmp_path, "second", mode="ignore")
    for mode in ("error", "errorifexists"):
        with pytest.raises(ChurnError, match="already exists"):
            publish(spark, storage, tmp_path, "second", mode=mode)
    assert snapshot(tmp_path) == before


def test_a_file_never_replaces_a_folder_or_a_pipe(spark, storage, tmp_path):
    (tmp_path / "a.txt").mkdir()
    os.mkfifo(tmp_path / "b.txt")
    for name in NAMES[:2]:
        with pytest.raises(ChurnError, match="not a plain file"):
            publish(spark, storage, tmp_path, "text", [name])


@pytest.mark.slow
def test_a_kill_after_each_change_leaves_whole_results_or_no_manifest(spark, storage, tmp_path):
    gateway = spark.sparkContext._gateway.gateway_parameters
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["pyspark", "pytest", "churn_etl"])
    (tmp_path / "theirs.txt").write_text("a stranger's")
    publish(spark, storage, tmp_path, "stale", ["old.txt"])
    seen = set()
    for changes in count(1):
        publish(spark, storage, tmp_path, "good")
        assert set(snapshot(tmp_path)) == {*TIDY, "theirs.txt", "old.txt"}
        assert [old["path"] for old in manifest(tmp_path)["stale"]] == ["old.txt"]
        arguments = (tmp_path, changes, gateway.port, gateway.auth_token)
        doomed = processes.Process(target=publish_until_killed, args=arguments)
        doomed.start()
        doomed.join(60)
        status = doomed.exitcode
        if status == 0:
            break
        assert status == -9
        claimed = manifest(tmp_path)["text"] if (tmp_path / "manifest.json").exists() else None
        assert claimed is None or texts(tmp_path) == {claimed}
        seen.add(claimed)
    assert seen == {"good", None, "killed"}


@pytest.fixture
def quick_hearts(monkeypatch):
    monkeypatch.setattr(staging, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(staging, "SILENCE_SECONDS", 2)


@pytest.mark.slow
@pytest.mark.usefixtures("quick_hearts")
def test_two_runs_never_publish_at_once(spark, tmp_path):
    movers = []

    class SlowStorage(Storage):
        def move(self, source, destination):
            movers.append(self)
            time.sleep(0.2)
            super().move(source, destination)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda text: publish(spark, SlowStorage(spark), tmp_path, text), "xy"))
    assert movers == sorted(movers, key=movers.index)
    assert texts(tmp_path) == {manifest(tmp_path)["text"]}
    assert set(snapshot(tmp_path)) == TIDY


@pytest.mark.usefixtures("quick_hearts")
def test_the_lease_of_a_dead_run_on_another_machine_lapses(spark, storage, tmp_path):
    dead = tmp_path / f"{staging.FOLDER_PREFIX}dead"
    dead.mkdir()
    for name, content in {"owner": "elsewhere 1", "heartbeat": "x", "publishing": ""}.items():
        (dead / name).write_text(content)
    publish(spark, storage, tmp_path, "good")
    assert set(snapshot(tmp_path)) == TIDY


def test_a_run_that_was_taken_for_dead_publishes_nothing(spark, storage, tmp_path):
    class SweptStorage(Storage):
        def write(self, path, content):
            super().write(path, content)
            if path.endswith("c.txt"):
                next(tmp_path.glob("*/owner")).unlink()

    publish(spark, storage, tmp_path, "good")
    before = snapshot(tmp_path)
    with pytest.raises(ChurnError, match="took this one for dead"):
        publish(spark, SweptStorage(spark), tmp_path, "late")
    assert snapshot(tmp_path) == before
