"""Sizes a local Spark for this machine, for the `churn-etl` command."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pyspark

from churn_etl.errors import ChurnError

# The same as conf/local.properties, which an installed package does not have.
JAVA_OPTIONS = "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"

_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _usable_java() -> tuple[int, ...]:
    major, minor = map(int, pyspark.__version__.split(".")[:2])
    return (8, 11, 17) if major < 4 else (17, 21) if (major, minor) < (4, 2) else (17, 21, 25)


def _java_version(java: str | None) -> int | None:
    if not java or not os.path.exists(java):
        return None
    release = Path(java).resolve().parents[1] / "release"
    if release.exists():
        text = release.read_text().partition("JAVA_VERSION=")[2]
    else:
        text = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'"(?:1\.)?(\d+)', text)
    return int(version[1]) if version else None


def _choose_java() -> None:
    """JAVA_HOME, else the java on PATH, else the JDK that `make` put into the environment."""
    usable, own = _usable_java(), f"{sys.prefix}/jdk/lib/jvm"
    for home in (os.environ.get("JAVA_HOME"), None, own):
        if _java_version(f"{home}/bin/java" if home else shutil.which("java")) in usable:
            if home:
                os.environ["JAVA_HOME"] = home
            else:
                os.environ.pop("JAVA_HOME", None)
            return
    raise ChurnError(
        f"Spark {pyspark.__version__} needs Java {' or '.join(map(str, usable))}, and none was"
        " found.\nInstall one, or point JAVA_HOME at it."
    )


def _memory_megabytes() -> int:
    """Half of what the machine or container has."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in map(Path, _MEMORY_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            sizes.append(int(limit))
    return max(min(sizes) >> 21, 1024)


def prepare_local_spark() -> None:
    """The user's own PYSPARK_SUBMIT_ARGS come after ours, and so win."""
    _choose_java()
    logging = Path(__file__).with_name("log4j2.properties").as_uri()
    java_options = f"{JAVA_OPTIONS} -Dlog4j.configurationFile={logging}"
    ours = [
        *("--master", "local[*]"),
        *("--conf", f"spark.driver.memory={_memory_megabytes()}m"),
        *("--conf", f"spark.driver.defaultJavaOptions={java_options}"),
        *("--conf", "spark.ui.enabled=false"),
        *("--conf", "spark.ui.showConsoleProgress=false"),
    ]
    theirs = os.environ.get("PYSPARK_SUBMIT_ARGS", "").removesuffix("pyspark-shell")
    os.environ["PYSPARK_SUBMIT_ARGS"] = f"{shlex.join(ours)} {theirs} pyspark-shell"
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
