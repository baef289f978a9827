"""Reads the properties files in conf/, the one source of every launcher's Spark settings.

`python -m deploy.profiles gpu event-log` prints several as one, for `--properties-file`.
"""

import argparse
import re

from churn_etl.launch.properties import parse
from deploy.failure import DeployError, exit_with
from deploy.locations import CONF

Settings = dict[str, str]

BUILDS_ON = {"gpu-tuned": "gpu", "gpu-audit": "gpu"}


def profile_names() -> list[str]:
    return sorted(path.stem for path in CONF.glob("*.properties"))


def load(*names: str) -> Settings:
    """The named profiles as one; a later profile wins."""
    settings: Settings = {}
    for name in names:
        if name not in profile_names():
            raise DeployError(f"no profile {name!r}; there are {', '.join(profile_names())}")
        if name in BUILDS_ON:
            settings |= load(BUILDS_ON[name])
        settings |= parse((CONF / f"{name}.properties").read_text(encoding="utf-8"))
    return settings


def for_spark_release(settings: Settings, release: str) -> Settings:
    """Names the RAPIDS shuffle manager of that release, since another's refuses to start."""
    shim = f".rapids.spark{release.replace('.', '')}."
    return {key: re.sub(r"\.rapids\.spark\d+\.", shim, value) for key, value in settings.items()}


def without(settings: Settings, *prefixes: str) -> Settings:
    return {key: value for key, value in settings.items() if not key.startswith(prefixes)}


def for_one_machine(settings: Settings) -> Settings:
    """Local mode has no executors to size, and would wait for ever for a GPU to be assigned."""
    return without(settings, "spark.executor.", "spark.task.resource.", "spark.dataproc.")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m deploy.profiles", description=__doc__)
    parser.add_argument("profiles", nargs="+", choices=profile_names())
    parser.add_argument("--spark", metavar="RELEASE", help="the cluster's Spark, such as 3.5.5")
    options = parser.parse_args(argv)
    settings = load(*options.profiles)
    if options.spark:
        settings = for_spark_release(settings, options.spark)
    for key, value in settings.items():
        print(key, value)
    return 0


if __name__ == "__main__":
    exit_with(main)
