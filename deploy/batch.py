"""Run by `spark-submit`: runs several jobs in one JVM, since a start costs more than a small job.

Its argument is a file that `deploy.local.write_batch` wrote. It has only pyspark and the archive.
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession


def run(job: dict[str, Any]) -> object:
    """The exit status."""
    print(f"== {job['name']}", flush=True)
    sys.argv = [job["script"], *job["flags"]]
    try:
        runpy.run_path(job["script"], run_name="__main__")
    except SystemExit as stop:
        return stop.code
    return 0


def run_in(spark: SparkSession, job: dict[str, Any]) -> object:
    for key, value in job["settings"].items():
        spark.conf.set(key, value)
    status = run(job)
    for key in job["settings"]:
        spark.conf.unset(key)
    return status


def main(file: Path) -> None:
    batch = json.loads(file.read_bytes())
    # A session puts its own copy of the archive second on the path, and deletes it when it stops.
    sys.path.sort(key=lambda entry: not entry.endswith("aux_etl_code_archive.zip"))
    spark = SparkSession.builder.getOrCreate() if batch["one_session"] else None
    statuses = {}
    for job in batch["jobs"]:
        statuses[job["name"]] = run_in(spark, job) if spark else run(job)
        if batch["log"]:
            log = Path(batch["log"])
            log.with_stem(job["name"]).write_bytes(log.read_bytes())
            log.write_bytes(b"")
    file.with_suffix(".statuses").write_text(json.dumps(statuses), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
