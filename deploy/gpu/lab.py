"""The application of Google's lab, from a folder that the user names."""

import argparse
from pathlib import Path

from deploy.local import submit
from deploy.locations import ARCHIVE, ETL
from deploy.profiles import Settings

CUSTOMERS = 70_320
_FILES = f"{ETL.name} and {ARCHIVE.name}"


def add_lab_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lab", type=_folder, help=f"a folder with the lab's {_FILES}")


def _folder(name: str) -> Path:
    if not all(Path(name, file.name).is_file() for file in (ETL, ARCHIVE)):
        raise argparse.ArgumentTypeError(f"{name} does not hold {_FILES}")
    return Path(name).resolve()


def lab_flags(source: Path, target: Path) -> list[str]:
    return ["--coalesce-output=8", f"--input-prefix={source}/", f"--output-prefix={target}/"]


def submit_lab(lab: Path, source: Path, target: Path, settings: Settings) -> float:
    # It writes its cubes where it runs.
    target.mkdir(parents=True)
    return submit(lab / ETL.name, lab_flags(source, target), settings, target, lab / ARCHIVE.name)
