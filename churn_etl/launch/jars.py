"""Adds to the Spark that `churn-etl` starts the jars for Delta, Iceberg or PostgreSQL, if needed.

Jars must be named before the JVM starts, so this looks ahead at the flags and the churn.toml.
A coordinate is a jar's name in Maven: "group:artifact:version".
"""

import glob
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pyspark

from churn_etl.config.parsing import parse_business
from churn_etl.engine.paths import under
from churn_etl.engine.progress import say
from churn_etl.errors import ChurnError
from churn_etl.lab.schema import INPUT_TABLES
from churn_etl.launch.properties import parse
from churn_etl.redaction import redact
from churn_etl.sources.formats.database import is_postgresql
from churn_etl.sources.formats.format_jars import DELTA_SETTINGS, package
from churn_etl.sources.formats.iceberg import is_metadata_file

# For each library, the texts to look for in the user's arguments for spark-submit: first those that
# show that the user gave its jar, and then one that shows that the user's settings need it.
_LIBRARY_NAMES = {
    "delta": (("delta-spark", "delta-core"), "DeltaCatalog"),
    "iceberg": (("iceberg-spark",), "org.apache.iceberg."),
    "postgresql": (("org.postgresql:", "postgresql-"), "jdbc:postgresql:"),
}


def with_table_jars(flags: Sequence[str], submit_args: Sequence[str]) -> list[str]:
    """Returns the user's arguments for spark-submit, plus the jars and settings that they lack.

    `flags` are churn-etl's own, which show the formats that the run reads and writes.
    """
    result = _split_flags(submit_args)
    in_file = properties(result, default=_defaults_file())
    given, needed = " ".join(result), set(_formats(flags))
    listed = (value for name, value in in_file.items() if re.search("jars|Path|extensions", name))
    everything = " ".join([given, *listed])
    for library, (jar_names, class_name) in _LIBRARY_NAMES.items():
        coordinate = package(library, pyspark.__version__)
        if not coordinate or not (library in needed or class_name in given):
            continue
        if not any(name in everything for name in jar_names):
            jars = ",".join(jar.as_uri() for jar in fetch(coordinate))
            _append_to_setting(result, "spark.jars", jars, in_file)
        if library == "delta":
            (extensions, extension), (catalog, delta_catalog) = DELTA_SETTINGS.items()
            if extension not in everything:
                _append_to_setting(result, extensions, extension, in_file)
            if catalog not in in_file:
                # This goes first, so that a catalog which the user sets comes later, and wins.
                result[:0] = ["--conf", f"{catalog}={delta_catalog}"]
    return result


def properties(submit_args: Sequence[str], default: str = "") -> dict[str, str]:
    """Returns the settings in the arguments' --properties-file, or else in the file `default`.

    Any --conf overrides them. A file that cannot be read has none, and is left to Spark to report.
    """
    path = dict(pairwise(_split_flags(submit_args))).get("--properties-file", default)
    try:
        text = Path(path).read_text("utf-8", errors="replace")
    except OSError:
        return {}
    return parse(text)


def _defaults_file() -> str:
    """Returns the path of the file that Spark reads if it is given no --properties-file."""
    home = os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent
    return os.path.join(os.environ.get("SPARK_CONF_DIR") or f"{home}/conf", "spark-defaults.conf")


def _append_to_setting(
    args: list[str], setting: str, value: str, in_file: Mapping[str, str]
) -> None:
    """Adds `value` to a comma-separated Spark setting in `args`, or adds the setting if it is new.

    Giving the setting a second time would replace the user's value, in `args` or `in_file`.
    """
    for index in reversed(range(len(args))):
        if args[index].startswith(f"{setting}="):
            args[index] += f",{value}"
            return
        if setting == "spark.jars" and args[index] == "--jars" and index + 1 < len(args):
            args[index + 1] += f",{value}"
            return
    from_file = in_file.get(setting, "")
    if redact(from_file) != from_file:
        # Other users of this machine can read a process's arguments.
        raise ChurnError(
            f"{setting} in your Spark properties file holds a secret, so churn-etl does not copy it"
            f" to Spark's command line.\nAdd this to it, after a comma: {value}"
        )
    args += ["--conf", f"{setting}={','.join(filter(None, [from_file, value]))}"]


def _formats(flags: Sequence[str]) -> Iterator[str | None]:
    """Yields the formats that the run uses, as the flags, churn.toml and local folders show them.

    It ignores mistakes in these, because the run itself reports them.
    """
    # Each word maps to the next, so a flag maps to its value.
    values = dict(pairwise(_split_flags(flags)))
    yield from (values.get(flag, "").lower() for flag in ("--input-kind", "--output-kind"))
    # These are the five Telco tables of Google's Dataproc GPU lab, found under --input-prefix.
    for table in INPUT_TABLES:
        start = _local(under(values.get("--input-prefix", ""), table.name))
        yield from map(_table_format, glob.glob(f"{glob.escape(start)}*"))
    if "--config" not in values:
        return
    with suppress(OSError, ChurnError):
        config = Path(_local(values["--config"])).absolute()
        business = parse_business(config.read_bytes(), str(config))
        # `business` is the parsed churn.toml, and each place says where one of its tables is.
        for place in business.places:
            yield place.format
            if place.path:
                yield _table_format(_local(place.path))
            if is_postgresql(place.options):
                yield "postgresql"


def _split_flags(args: Sequence[str]) -> list[str]:
    """Returns the arguments with each `--flag=value` split into `--flag` and `value`."""
    return [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]


def _local(path: str) -> str:
    return path.removeprefix("file:")


def _table_format(path: str) -> str | None:
    """Returns "delta" or "iceberg" if the local path has that format's metadata, or else None."""
    if os.path.isdir(f"{path}/_delta_log"):
        return "delta"
    files = [path, *glob.glob(f"{glob.escape(path)}/metadata/*")]
    return "iceberg" if any(map(is_metadata_file, files)) else None


def fetch(coordinate: str) -> list[Path]:
    """Returns the jar and its dependencies. They are fetched from Maven Central once, and cached.

    Spark's --packages would do, but it goes online at every start, and fails with a stack trace.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "churn-etl" / "packages" / coordinate.replace(":", "-")
    if not folder.exists():
        say(f"Fetching {coordinate} into {folder.parent}, once.")
        try:
            _download(coordinate, folder)
        except (OSError, subprocess.CalledProcessError) as error:
            # Another run may have fetched it meanwhile.
            if not folder.exists():
                raise ChurnError(
                    f"Could not fetch {coordinate} from Maven Central into {folder}.\n"
                    "Put its jars there, or name a mirror: PYSPARK_SUBMIT_ARGS="
                    f'"--packages {coordinate} --repositories URL".'
                ) from error
    return sorted(folder.glob("*.jar"))


def _download(coordinate: str, folder: Path) -> None:
    """Downloads the jar and its dependencies to a new `folder`, with the Ivy that PySpark ships."""
    home = os.environ.get("JAVA_HOME")
    ivy = next(Path(pyspark.__file__).with_name("jars").glob("ivy-*.jar"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Download beside the folder and then rename, so that the folder is whole or absent.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        command = [f"{home}/bin/java" if home else "java", "-jar", str(ivy), "-cache", scratch]
        command += ["-dependency", *coordinate.split(":"), "-confs", "default"]
        command += ["-retrieve", "jars/[organisation]-[artifact]-[revision](-[classifier]).[ext]"]
        subprocess.run(command, cwd=scratch, capture_output=True, check=True)
        Path(scratch, "jars").rename(folder)
