"""The zip under spark-submit, from an empty folder, with the package not installed."""

import os
import shutil
import signal
import subprocess
import time
import venv
from datetime import date, datetime, timezone

import pytest

from benchmarks.compare import differences
from tests.support.processes import ETL, spark_environment, submit, submit_command
from tests.support.runs import Outcome, snapshot
from tests.support.tables import Tables
from tools.archive import build

pytestmark = pytest.mark.slow

SECRET = "hunter2-hunter2"
# Compiling a query costs more than running it on two customers.
INTERPRETED = (
    "spark.sql.codegen.wholeStage=false",
    "spark.sql.codegen.factoryMode=NO_CODEGEN",
    "spark.sql.subexpressionElimination.enabled=false",
)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("submit")
    build(place / "code.zip")
    shutil.copy(ETL, place)
    venv.create(place / "bare")
    (place / "empty").mkdir()
    tables = Tables()
    # Each turns 65 within an hour of `now`, on one side of midnight in UTC or the other.
    for name, now in {"before": (2025, 12, 30, 23, 30), "after": (2025, 12, 31, 0, 30)}.items():
        events = [("Charge", "50.00", f"2025-{month:02}-01") for month in range(1, 9)]
        events += [("AccountTermination", None, "2025-08-31")] * (name == "before")
        now = datetime(*now, tzinfo=timezone.utc)
        tables.add(
            name, events, dateOfBirth=date(1960, 12, 31), now=now, InternetService="FIBER OPTIC"
        )
    tables.write(place / "in")
    return place


def arguments(place, output, *settings):
    settings = (f"spark.pyspark.python={place}/bare/bin/python", *settings)
    return {
        "archive": place / "code.zip",
        "script": place / ETL.name,
        "flags": [f"--input-prefix={place}/in", f"--output-prefix={output}", "--cutoffs=2025-06"],
        "spark_options": [part for setting in settings for part in ("--conf", setting)],
    }


def run(place, name, java_options, *settings):
    done = submit(
        **arguments(place, place / name, *settings), cwd=place / "empty", java_options=java_options
    )
    assert done.returncode == 0, done.stdout
    return Outcome(done.returncode, done.stdout, place / name)


@pytest.fixture(scope="module")
def tokyo(place):
    return run(
        place,
        "tokyo",
        "-Duser.timezone=Asia/Tokyo -Duser.language=tr",
        "spark.sql.ansi.enabled=true",
        "spark.sql.adaptive.enabled=true",
        "spark.sql.shuffle.partitions=3",
        f"spark.hadoop.fs.s3a.secret.key={SECRET}",
        f"spark.shop.database=jdbc:postgresql://db/shop?pw={SECRET}",
        f"spark.eventLog.dir=s3a://key:{SECRET}@bucket/logs",
    )


def test_a_run_is_quiet_and_leaves_nothing_in_the_working_folder(place, tokyo):
    assert " INFO " not in tokyo.text
    assert len(tokyo.text.splitlines()) < 30
    assert snapshot(place / "empty") == {}
    assert {r["customerID"]: r["SeniorCitizen"] for r in tokyo.table()} == {
        "before": False,
        "after": True,
    }


def test_the_users_settings_hold_and_their_secrets_stay_out(tokyo):
    report = (tokyo.folder / "report.txt").read_text()
    assert "('spark.sql.shuffle.partitions', '3')" in report
    assert "('spark.app.name', 'churn_utils.etl')" in report
    assert "s3a://***@bucket/logs" in report
    assert SECRET not in tokyo.text
    assert not any(SECRET.encode() in (data or b"") for data in snapshot(tokyo.folder).values())


def test_after_a_kill_a_run_in_another_zone_gives_the_same_results(place, tokyo):
    folder = shutil.copytree(tokyo.folder, place / "angeles")
    (folder / "theirs.txt").write_text("a stranger's")
    before = snapshot(folder)
    with subprocess.Popen(
        submit_command(**arguments(place, folder, *INTERPRETED)),
        cwd=place / "empty",
        env={**os.environ, **spark_environment()},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as doomed:
        while not any(folder.glob("_churn-etl-staging-*/new")):
            assert doomed.poll() is None
            time.sleep(0.05)
        os.killpg(doomed.pid, signal.SIGKILL)
    assert before.items() < snapshot(folder).items()

    zone = "-Duser.timezone=America/Los_Angeles"
    angeles = run(place, "angeles", zone, "spark.sql.ansi.enabled=false", *INTERPRETED)
    assert differences(tokyo.folder, folder) == []
    assert angeles.json("summary") == tokyo.json("summary")
    assert {path.name for path in folder.iterdir()} == {name for name in before if "/" not in name}
