"""Sizes a local Spark for this machine, for the `churn-etl` command."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from glob import escape, glob
from itertools import chain, islice
from pathlib import Path

import pyspark

from churn_etl.engine.auto import memory_bytes
from churn_etl.engine.jvm import options_in_environment
from churn_etl.engine.paths import under
from churn_etl.errors import ChurnError
from churn_etl.lab.schema import INPUT_TABLES
from churn_etl.launch.jars import properties, with_table_jars

# conf/local.properties has these three too, but an installed package does not have that file.
_COLLECTOR, _QUICK_COMPILER = "-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"
_CODE_CACHE = "-XX:ReservedCodeCacheSize=256m"

# A smaller run ends before the JVM's optimising compiler has paid for itself.
_OPTIMISER_PAYS_FROM_BYTES = 128 << 20
# Roughly the size of the sample data that `--customers N` generates, for each customer.
_BYTES_PER_CUSTOMER = 300
_MOST_FILES_COUNTED = 20_000
_LOGGING = Path(__file__).with_name("log4j2.properties")


def _usable_java() -> tuple[int, ...]:
    """Returns the major versions of Java on which the installed PySpark runs."""
    major, minor = map(int, pyspark.__version__.split(".")[:2])
    return (8, 11, 17) if major < 4 else (17, 21) if (major, minor) < (4, 2) else (17, 21, 25)


def _java_version(java: str) -> int | None:
    """Returns the major version of the program at the path `java`, or None if it is not known.

    Java 8 calls itself 1.8. The `release` file of its installation is quicker than running it.
    """
    if not os.path.exists(java):
        return None
    release = Path(java).resolve().parents[1] / "release"
    if release.exists():
        text = release.read_text().partition("JAVA_VERSION=")[2]
    else:
        text = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'"(?:1\.)?(\d+)', text)
    return int(version[1]) if version else None


def _choose_java() -> None:
    """Sets or clears JAVA_HOME so that Spark finds a Java that suits it, or raises if none does.

    It tries JAVA_HOME, then the java on PATH, and then the JDK that `make` installed in the virtual
    environment.
    """
    usable, own = _usable_java(), f"{sys.prefix}/jdk/lib/jvm"
    for home in (os.environ.get("JAVA_HOME"), None, own):
        java = f"{home}/bin/java" if home else shutil.which("java")
        if java and _java_version(java) in usable:
            if home:
                os.environ["JAVA_HOME"] = home
            else:
                os.environ.pop("JAVA_HOME", None)
            return
    raise ChurnError(
        f"Spark {pyspark.__version__} needs Java {' or '.join(map(str, usable))}, and none was"
        " found.\nInstall one, or point JAVA_HOME at it."
    )


def _input_bytes(flags: argparse.Namespace) -> int:
    """Returns roughly the size of the run's data, by which the JVM's compiler is chosen.

    With `--customers`, that is the sample data to be generated. With `--config`, it is all files in
    and below the folder of the churn.toml. Otherwise it is the five Telco tables under
    `--input-prefix`. Remote files count for nothing, as do those after `_MOST_FILES_COUNTED`.
    """
    if flags.customers:
        return int(flags.customers) * _BYTES_PER_CUSTOMER if flags.customers.isdigit() else 0
    if flags.config:
        places = [os.path.dirname(flags.config.removeprefix("file:")) or "."]
    else:
        prefix = flags.input_prefix.removeprefix("file:")
        places = [path for t in INPUT_TABLES for path in glob(f"{escape(under(prefix, t.name))}*")]
    below = (
        os.path.join(folder, name)
        for place in places
        for folder, _, names in os.walk(place)
        for name in names
    )
    files = filter(os.path.isfile, islice(chain(places, below), _MOST_FILES_COUNTED))
    return sum(map(os.path.getsize, files))


def java_options(user_options: str, input_bytes: int) -> list[str]:
    """Returns our JVM options, without those for which the user has made a choice.

    A small input also gets `_QUICK_COMPILER`, which turns the optimising compiler off.
    """
    # Each key is a regular expression that finds the user's choice in the same matter.
    ours = {
        r"-XX:\+Use\w+GC\b": _COLLECTOR,
        "ReservedCodeCacheSize": _CODE_CACHE,
        r"log4j2?\.configuration": f"-Dlog4j.configurationFile={_LOGGING.as_uri()}",
    }
    if input_bytes < _OPTIMISER_PAYS_FROM_BYTES:
        ours["Tiered|-Xint|-Xcomp"] = _QUICK_COMPILER
    return [option for sign, option in ours.items() if not re.search(sign, user_options)]


def _own_flags(flags: Sequence[str]) -> argparse.Namespace | None:
    """Returns those of churn-etl's flags that size the JVM, or None if no JVM is to start yet.

    None is for help, `--version`, `--remote`, and the engines sail and auto. If auto later hands
    the run to Spark, this is called again with `--engine=spark`. The command's own parser reports
    mistakes.
    """
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    for name in ("--engine", "--remote", "--input-prefix", "--config", "--customers"):
        parser.add_argument(name, default="", nargs="?", const="")
    found, others = parser.parse_known_args(flags)
    is_question = {"-h", "--help", "--version"} & set(others)
    return (
        None if is_question or found.remote or found.engine.lower() in ("sail", "auto") else found
    )


def prepare_local_spark(flags: Sequence[str] = ()) -> None:
    """Sets the environment from which PySpark starts its JVM: Java, memory, options and jars.

    `flags` are churn-etl's own command line. It does nothing if they show that no local JVM is
    needed yet. The user's own PYSPARK_SUBMIT_ARGS win over ours, as does their properties file.
    """
    own = _own_flags(flags)
    if not own:
        return
    _choose_java()
    theirs = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", "").removesuffix("pyspark-shell"))
    theirs = with_table_jars(flags, theirs)
    in_file = properties(theirs)
    user_options = " ".join([*theirs, *in_file.values(), options_in_environment()])
    defaults = {
        "spark.master": "local[*]",
        # Half of the memory, in megabytes, and at least 1 GB.
        "spark.driver.memory": f"{max(memory_bytes() >> 21, 1024)}m",
        "spark.driver.defaultJavaOptions": shlex.join(
            java_options(user_options, _input_bytes(own))
        ),
        "spark.ui.showConsoleProgress": "false",
    }
    ours = [f"--conf={name}={value}" for name, value in defaults.items() if name not in in_file]
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join([*ours, *theirs, "pyspark-shell"])
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # For Spark's Python workers, whose warnings would reach the terminal.
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
