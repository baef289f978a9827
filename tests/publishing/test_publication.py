import json
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from churn_etl import ChurnError
from churn_etl.engine.session import Session
from churn_etl.engine.storage import Storage
from churn_etl.publishing import staging
from churn_etl.publishing.existing import Destination
from churn_etl.publishing.publication import Publication
from tests.publishing.publisher import NAMES, publish, publish_until_killed
from tests.support.runs import snapshot

pytestmark = pytest.mark.slow

TIDY = {*NAMES, "manifest.json"}


@pytest.fixture
def session(spark):
    return Session(spark)


def with_storage(spark, kind):
    session = Session(spark)
    session.storage = kind(spark)
    return session


def publication(session, folder, mode="overwrite"):
    return Publication(session, Destination(str(folder), "parquet", mode), tables=[])


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def texts(folder):
    return {(folder / name).read_text() for name in NAMES}


def test_outputs_of_an_earlier_run_stay_listed_as_stale(session, tmp_path):
    publish(session, tmp_path, "first")
    first = manifest(tmp_path)["run_id"]
    publish(session, tmp_path, "second", NAMES[:1])
    (tmp_path / "c.txt").unlink()
    publish(session, tmp_path, "third", NAMES[:1])
    assert [output["path"] for output in manifest(tmp_path)["outputs"]] == ["a.txt"]
    assert [(old["path"], old["run_id"]) for old in manifest(tmp_path)["stale"]] == [
        ("b.txt", first)
    ]


def test_modes_that_keep_what_exists(session, tmp_path):
    publish(session, tmp_path, "first", mode="error")
    before = snapshot(tmp_path)
    publish(session, tmp_path, "second", mode="ignore")
    for mode in ("error", "errorifexists"):
        with pytest.raises(ChurnError, match="already exists"):
            publish(session, tmp_path, "second", mode=mode)
    assert snapshot(tmp_path) == before


def test_a_file_never_replaces_a_folder_or_a_pipe(session, tmp_path):
    (tmp_path / "a.txt").mkdir()
    os.mkfifo(tmp_path / "b.txt")
    for name in NAMES[:2]:
        with pytest.raises(ChurnError, match="not a plain file"):
            publish(session, tmp_path, "text", [name])


def test_the_next_run_clears_up_after_a_killed_process(session, tmp_path, monkeypatch):
    # So that only its process id can tell that it is dead.
    monkeypatch.setattr(staging, "SILENCE_SECONDS", float("inf"))
    monkeypatch.setattr(staging, "LEASE_WAIT_SECONDS", 0)
    (tmp_path / "theirs.txt").write_text("a stranger's")
    publish(session, tmp_path, "stale", ["old.txt"])
    publish(session, tmp_path, "good")
    spawn = multiprocessing.get_context("spawn")
    doomed = spawn.Process(target=publish_until_killed, args=(tmp_path,))
    doomed.start()
    doomed.join()
    assert doomed.exitcode == -9 and texts(tmp_path) == {"good", "killed"}
    assert not (tmp_path / "manifest.json").exists()
    assert publication(session, tmp_path).previous_manifest()["text"] == "good"

    publish(session, tmp_path, "next", mode="ignore")
    assert texts(tmp_path) == {manifest(tmp_path)["text"]} == {"next"}
    assert set(snapshot(tmp_path)) == {*TIDY, "theirs.txt", "old.txt"}
    assert [old["path"] for old in manifest(tmp_path)["stale"]] == ["old.txt"]


def test_a_result_that_appears_meanwhile_is_kept_too(session, tmp_path, quick_hearts):
    late = publication(session, tmp_path, "error")
    assert late.should_run() and late.previous_manifest() == {}
    with late, pytest.raises(ChurnError, match="meanwhile"):
        publish(session, tmp_path, "first")
        late.publish({"text": "late"})
    assert manifest(tmp_path)["text"] == "first"


@pytest.fixture
def quick_hearts(monkeypatch):
    monkeypatch.setattr(staging, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(staging, "SILENCE_SECONDS", 2)


@pytest.mark.usefixtures("quick_hearts")
def test_two_runs_never_publish_at_once(spark, tmp_path):
    movers = []

    class SlowStorage(Storage):
        def move(self, source, destination):
            movers.append(self)
            time.sleep(0.2)
            super().move(source, destination)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda text: publish(with_storage(spark, SlowStorage), tmp_path, text), "xy"))
    assert movers == sorted(movers, key=movers.index)
    assert texts(tmp_path) == {manifest(tmp_path)["text"]}
    assert set(snapshot(tmp_path)) == TIDY


@pytest.fixture
def dead(tmp_path, quick_hearts):
    """The staging of a run that died on another machine, holding the lease."""
    dead = tmp_path / f"{staging.FOLDER_PREFIX}dead"
    dead.mkdir()
    for name, content in {"owner": "elsewhere 1", "heartbeat": "x", "publishing": ""}.items():
        (dead / name).write_text(content)
    return dead


def test_the_lease_of_a_dead_run_on_another_machine_lapses(session, dead, tmp_path):
    publish(session, tmp_path, "good")
    assert set(snapshot(tmp_path)) == TIDY


@pytest.mark.parametrize("denied", [["delete"], ["delete", "entry", "read"]])
def test_a_dead_runs_staging_that_is_closed_to_us_blocks_nothing(session, dead, tmp_path, denied):
    def guarded(method):
        def call(path, *rest):
            if dead.name in path:
                raise RuntimeError("org.apache.hadoop.security.AccessControlException")
            return method(path, *rest)

        return call

    for name in denied:
        setattr(session.storage, name, guarded(getattr(session.storage, name)))
    publish(session, tmp_path, "good")
    assert texts(tmp_path) == {"good"} and (dead / "publishing").exists()


def test_a_flag_that_vanishes_as_we_ask_is_asked_for_again(spark, dead, tmp_path):
    class RacedStorage(Storage):
        def entry(self, path):
            if path.endswith("dead/publishing") and super().entry(path):
                (dead / "publishing").unlink()
                raise FileNotFoundError(path)
            return super().entry(path)

    publish(with_storage(spark, RacedStorage), tmp_path, "good")
    assert set(snapshot(tmp_path)) == TIDY


def test_a_run_that_was_taken_for_dead_publishes_nothing(spark, session, tmp_path):
    class SweptStorage(Storage):
        def write(self, path, content):
            super().write(path, content)
            if path.endswith("c.txt"):
                next(tmp_path.glob("*/owner")).unlink()

    publish(session, tmp_path, "good")
    before = snapshot(tmp_path)
    with pytest.raises(ChurnError, match="This run was unresponsive"):
        publish(with_storage(spark, SweptStorage), tmp_path, "late")
    assert snapshot(tmp_path) == before
