"""Runs a program on this machine, under `spark-submit` and with the code archive."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from deploy.failure import DeployError
from deploy.locations import ARCHIVE, BATCH, GENERATOR, SPARK_HOME
from deploy.profiles import Settings, for_one_machine, load

AS_OF = "2025-12-31"
# With cutoffs, the default output groups write every table there is.
EVERY_OUTPUT = ("--cutoffs", "2025-01:2025-03")
# A plugin that cannot start logs why and ends the JVM, which a quiet run would hide.
_LOG_ERRORS = ("--log-level", "ERROR")


@dataclass(frozen=True)
class Job:
    name: str
    script: Path
    flags: Sequence[str | Path]
    # SQL settings, for jobs that share a session.
    settings: Settings = field(default_factory=dict)


def local_settings(*profiles: str, jars: Sequence[Path] = ()) -> Settings:
    settings = for_one_machine(load(*profiles, "local"))
    if jars:
        # Plugins and shuffle managers load before `--jars` is read.
        settings["spark.driver.extraClassPath"] = os.pathsep.join(map(str, jars))
    return settings


def conf_options(settings: Settings) -> list[str]:
    return [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]


def submit(
    script: Path, flags: Sequence[str], settings: Settings, folder: Path, archive: Path = ARCHIVE
) -> float:
    """Runs in `folder` and returns the whole process's seconds; its output shows if it fails."""
    started = time.monotonic()
    _spark_submit(script, [*flags, *_LOG_ERRORS], settings, folder, archive)
    return time.monotonic() - started


def submit_batch(
    jobs: Sequence[Job], settings: Settings, folder: Path, log: Path | None = None
) -> dict[str, str]:
    """Runs the jobs in one session, and returns the error of each that failed.

    What a job adds to `log` is moved to a file beside it, named after the job.
    """
    file = write_batch(jobs, folder, one_session=True, log=log)
    # A copy, since the modules beside the original would hide others of their names.
    output = _spark_submit(Path(shutil.copy(BATCH, folder)), [str(file)], settings, folder, ARCHIVE)
    said = dict(part.partition("\n")[::2] for part in f"\n{output}".split("\n== "))
    return {name: _error_in(said.get(name, "")) for name in failed_jobs(file)}


def _error_in(output: str) -> str:
    """Returns the start of a job's error, which Spark's log may surround, or the last lines."""
    _, found, error = f"\n{output}".rpartition("\nError: ")
    return "\n".join(error.splitlines()[:3]) if found else _ending(output, 6)


def write_batch(
    jobs: Sequence[Job], folder: Path, *, one_session: bool, log: Path | None = None
) -> Path:
    batch = {"jobs": list(map(asdict, jobs)), "one_session": one_session, "log": log}
    file = folder / "batch.json"
    file.write_text(json.dumps(batch, default=str), encoding="utf-8")
    return file


def failed_jobs(batch: Path) -> list[str]:
    statuses = json.loads(batch.with_suffix(".statuses").read_bytes())
    return [name for name, status in statuses.items() if status]


def _spark_submit(
    script: Path, flags: Sequence[str], settings: Settings, folder: Path, archive: Path
) -> str:
    if not archive.exists():
        raise DeployError(f"{archive} is missing; `make archive` builds ours")
    command = [str(SPARK_HOME / "bin" / "spark-submit"), *conf_options(settings)]
    environment = {"SPARK_HOME": str(SPARK_HOME), "PYSPARK_PYTHON": sys.executable}
    result = subprocess.run(
        [*command, "--py-files", str(archive), str(script), *flags],
        cwd=folder,
        env=os.environ | environment | {"SPARK_LOCAL_IP": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode:
        ending = _ending(result.stdout, 40)
        raise DeployError(f"{script.name} ended with status {result.returncode}:\n{ending}")
    return result.stdout


def _ending(output: str, lines: int) -> str:
    return "\n".join(output.splitlines()[-lines:])


def generate(customers: int, target: Path, settings: Settings, business: str = "telco") -> None:
    flags = [f"--business={business}", *generator_flags(customers, target)]
    submit(GENERATOR, flags, settings, target.parent)


def generator_flags(customers: int, target: Path) -> list[str]:
    """For the built-in population, the same one every time."""
    return ["--customers", str(customers), "--as-of", AS_OF, "--output-prefix", f"{target}/"]


def etl_flags(source: Path | str, target: Path | str) -> list[str]:
    """`source` is the folder of the five tables, or a churn.toml."""
    is_config = str(source).endswith(".toml")
    inputs = ["--config", str(source)] if is_config else ["--input-prefix", f"{source}/"]
    return [*inputs, "--output-prefix", f"{target}/", *EVERY_OUTPUT]
