"""Runs the ETL on this machine's CPU and on its GPU: awkward inputs, to compare the results, and
then both sample businesses, to compare the times. Writes what it found as Markdown."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyspark

from churn_etl.version import VERSION
from deploy import jars
from deploy.failure import DeployError, exit_with
from deploy.flags import add_conf_flag
from deploy.gpu import lab
from deploy.gpu.awkward import write_awkward_inputs
from deploy.gpu.verdicts import logging_verdicts, read_verdicts
from deploy.local import (
    EVERY_OUTPUT,
    Job,
    etl_flags,
    generate,
    local_settings,
    submit,
    submit_batch,
)
from deploy.locations import ETL, ROOT
from deploy.profiles import Settings, without
from deploy.results import differences

FINDINGS = ROOT / "build" / "gpu-check.md"
SIDES = ("CPU", "GPU")


@dataclass
class Check:
    """Each method yields lines of Markdown. A time is given only for results that agree."""

    folder: Path
    # By side.
    settings: Mapping[str, Settings]
    faults: list[str] = field(default_factory=list)

    def results(self, cases: Mapping[str, Sequence[str]]) -> Iterator[str]:
        failures: dict[str, str] = {}
        log = self.folder / "running.log"
        for side in SIDES:
            jobs = [
                Job(name, ETL, [*flags, f"--output-prefix={self.folder / name / side}/"])
                for name, flags in cases.items()
            ]
            if side == "GPU":
                settings = logging_verdicts(self.settings[side], log)
                failed = submit_batch(jobs, settings, self.folder, log)
            else:
                failed = submit_batch(jobs, self.settings[side], self.folder)
            for name, said in failed.items():
                # What fails on the CPU too is no fault of the GPU's.
                failures.setdefault(name, f"failed on the {side}: {said}")
        rows = []
        for name in cases:
            plans = read_verdicts(log.with_stem(name).read_text("utf-8", errors="replace"))
            fault = failures.get(name) or self._difference(name)
            if not (fault or plans.on_gpu):
                fault = "nothing ran on the GPU"
            self.faults += [name] * bool(fault)
            rows.append((name, fault or "same", f"{plans.on_gpu:,} of {plans.operators:,}"))
        yield from _table(("Input", "Results on the CPU and the GPU", "Operators on the GPU"), rows)

    def times(self, customers: int, business: str = "telco") -> Iterator[str]:
        name, source = f"{customers:,} {business} customers", self._input(customers, business)
        cpu, gpu = (self._step_seconds(source, self.folder / name / side, side) for side in SIDES)
        if difference := self._difference(name):
            self.faults.append(name)
            yield from ("", f"{name}: {difference}")
        else:
            rows = [_timed(step, cpu[step], gpu[step]) for step in cpu if step in gpu]
            yield from _table((name, "CPU, s", "GPU, s", "CPU / GPU"), rows)

    def against_lab(self, application: Path, customers: int = lab.CUSTOMERS) -> Iterator[str]:
        source, theirs, ours = self._input(customers, "telco"), [], []
        for side in SIDES:
            settings = self.settings[side]
            theirs.append(lab.submit_lab(application, source, self.folder / "lab" / side, settings))
            flags = [*lab.lab_flags(source, self.folder / "ours" / side), "--outputs=wide,eda"]
            ours.append(submit(ETL, flags, settings, self.folder))
        if difference := self._difference("ours"):
            self.faults.append("the lab's job")
            yield from ("", f"The lab's job: {difference}")
        else:
            heading = (f"The lab's job, {customers:,} customers", "CPU, s", "GPU, s", "CPU / GPU")
            yield from _table(heading, [_timed("The lab's", *theirs), _timed("Ours", *ours)])

    def _input(self, customers: int, business: str) -> Path:
        """Generates a business once, and returns its churn.toml or the folder of its tables."""
        source = self.folder / f"{business}-{customers}"
        if not source.exists():
            generate(customers, source, self.settings["CPU"], business)
        return source / "churn.toml" if business == "saas" else source

    def _step_seconds(self, source: Path, target: Path, side: str) -> dict[str, float]:
        whole = submit(ETL, etl_flags(source, target), self.settings[side], self.folder)
        steps = json.loads((target / "manifest.json").read_bytes())["stage_seconds"]
        return {**steps, "the whole process": whole}

    def _difference(self, name: str) -> str | None:
        found = differences(*(self.folder / name / side for side in SIDES))
        return f"DIFFERENT: {'; '.join(found)}" if found else None


def _timed(name: str, cpu: float, gpu: float) -> tuple[str, ...]:
    return name, f"{cpu:.1f}", f"{gpu:.1f}", f"{cpu / gpu:.2f}" if gpu else ""


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield ""
    for row in (heading, ["---"] * len(heading), *rows):
        cells = (" ".join(cell.split()).replace("|", r"\|") for cell in row)
        yield f"| {' | '.join(cells)} |"


def _findings(check: Check, options: argparse.Namespace) -> Iterator[str]:
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    gpu = subprocess.run(query, capture_output=True, text=True).stdout.partition("\n")[0]
    yield f"churn-etl {VERSION}, Spark {pyspark.__version__}, RAPIDS {jars.RAPIDS_VERSION}."
    yield f"{os.cpu_count()} cores; {gpu}. One run of each."
    awkward = write_awkward_inputs(check.folder / "awkward")
    yield from check.results({name: [*flags, *EVERY_OUTPUT] for name, flags in awkward.items()})
    for customers in options.customers:
        for business in ("telco", "saas"):
            yield from check.times(customers, business)
    if options.lab:
        yield from check.against_lab(options.lab)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m deploy.gpu.check", description=__doc__)
    parser.add_argument("--customers", type=int, nargs="+", default=[100_000, 1_000_000])
    lab.add_lab_flag(parser)
    add_conf_flag(parser)
    options = parser.parse_args(argv)
    if not shutil.which("nvidia-smi"):
        raise DeployError("no NVIDIA driver here (no nvidia-smi); `make gpu-audit` needs no GPU")
    profiles = local_settings("cpu"), local_settings("gpu", jars=[jars.fetch(jars.RAPIDS)])
    # The local profile turns the optimising compiler off, which would flatter the GPU.
    settings = {
        side: without(profile, "spark.driver.defaultJavaOptions") | dict(options.conf)
        for side, profile in zip(SIDES, profiles, strict=True)
    }
    FINDINGS.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, FINDINGS.open("w", encoding="utf-8") as file:
        check = Check(Path(scratch), settings)
        for line in _findings(check, options):
            print(line, flush=True)
            print(line, file=file)
    print(f"\nThis is also in {FINDINGS}")
    if check.faults:
        raise DeployError(f"the CPU and the GPU do not agree on: {', '.join(check.faults)}")
    return 0


if __name__ == "__main__":
    exit_with(main)
