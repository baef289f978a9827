"""The harness's flags."""

import argparse
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.scenarios import LAB_DATA, LARGE_DATA, POPULATIONS, PROGRAMS, SCENARIOS, Job
from tools.archive import ROOT


@dataclass(frozen=True)
class Settings:
    scenarios: Sequence[str]
    skip: Sequence[str]
    work: Path
    lab: Path | None
    telco: Path | None
    data: Mapping[str, Path]
    runs: int
    large_runs: int
    lab_runs: int
    cores: int
    memory_gb: int
    scale: float
    time_limit: float
    sail_python: Path | None
    postgresql: str | None
    remote: str | None
    extra_profile: Path | None
    extra_python: Path
    extra_options: Sequence[str]
    fresh: bool
    report_only: bool

    def runs_of(self, job: Job) -> int:
        if job.program.startswith("lab"):
            return self.lab_runs
        return self.large_runs if job.data in LARGE_DATA else self.runs

    def customers(self, data: str) -> int:
        return max(round(POPULATIONS[data] * self.scale), 1)


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of the benchmark's arguments."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Times whole processes. Runs are kept, so a second call adds what is missing.",
        epilog="scenarios:\n" + "\n".join(f"  {n:18}{s.about}" for n, s in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="the scenarios to run (default: all)")
    add(
        "--skip",
        type=_names,
        default=[],
        metavar="A,B",
        help=f"programs to leave out: {', '.join(PROGRAMS)}",
    )
    add(
        "--work",
        type=_path,
        default=ROOT / "build" / "benchmark",
        help="the folder for inputs, logs and results",
    )
    add("--lab", type=_existing, help="the folder of the lab's main_analytics_app.py and its zip")
    add("--telco", type=_existing, help="IBM's Telco sample, from which the lab's data is made")
    add(
        "--data",
        type=_named_folder,
        action="append",
        default=[],
        metavar="NAME=FOLDER",
        help=f"an input made earlier: {', '.join([*LAB_DATA, *POPULATIONS])}; repeatable",
    )
    add("--runs", type=int, default=5, help="runs of each short job (default: 5)")
    add(
        "--large-runs",
        type=int,
        default=1,
        help="runs of each job from 700,000 customers up (default: 1)",
    )
    add("--lab-runs", type=int, default=1, help="runs of the lab's programs (default: 1)")
    add(
        "--cores",
        type=int,
        default=2,
        help="cores for each program but Sail, which takes all (default: 2)",
    )
    add("--memory-gb", type=int, default=8, help="memory for each program (default: 8)")
    add("--scale", type=float, default=1.0, help="multiplies the built-in populations, for a trial")
    add(
        "--time-limit",
        type=float,
        default=3600,
        help="seconds after which a run is stopped (default: 3600)",
    )
    add("--sail-python", type=_existing, help="an interpreter that has the extra `sail`")
    add("--postgresql", metavar="URL", help="a database whose tables the benchmark may replace")
    add(
        "--remote",
        metavar="sc://HOST:PORT",
        help="a Spark Connect server on this machine, whose memory is not counted",
    )
    add("--extra-profile", type=_existing, help="Spark properties of one more peer, such as Comet")
    add(
        "--extra-python",
        type=_existing,
        default=Path(sys.executable),
        help="an interpreter with that peer's pyspark",
    )
    add(
        "--extra-options",
        type=shlex.split,
        default=[],
        help="that peer's further spark-submit options",
    )
    add("--fresh", action="store_true", help="forget the earlier runs, but keep the inputs")
    add("--report-only", action="store_true", help="print the results so far, and run nothing")
    return parser


def parse(argv: Sequence[str] | None) -> Settings:
    parser = build_parser()
    flags = parser.parse_args(argv)
    for given, known in ((flags.scenarios, SCENARIOS), (flags.skip, PROGRAMS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    chosen = {"scenarios": flags.scenarios or list(SCENARIOS), "data": dict(flags.data)}
    return Settings(**{**vars(flags), **chosen})


def _names(text: str) -> list[str]:
    return text.split(",")


def _path(text: str) -> Path:
    # Not resolved: a virtual environment's interpreter is a link.
    return Path(text).expanduser().absolute()


def _existing(text: str) -> Path:
    if not _path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return _path(text)


def _named_folder(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if name not in (*LAB_DATA, *POPULATIONS) or not folder:
        raise argparse.ArgumentTypeError(f"{text} is not NAME=FOLDER with a known name")
    return name, _existing(folder)
