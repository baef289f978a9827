"""Runs both programs under the real RAPIDS plugin, which needs no GPU to say what it would run on
one. On typed Parquet, a fallback to the CPU fails; elsewhere it is listed."""

import argparse
import shutil
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

import pyspark

from churn_etl.launch.jars import fetch as fetch_with_dependencies
from churn_etl.sources.formats.format_jars import DELTA_SETTINGS, package
from deploy import jars
from deploy.failure import DeployError, exit_with
from deploy.gpu.awkward import write_awkward_inputs
from deploy.gpu.lab import add_lab_flag, submit_lab
from deploy.gpu.verdicts import Fallback, Verdicts, logging_verdicts, read_verdicts
from deploy.local import Job, etl_flags, generator_flags, local_settings, submit_batch
from deploy.locations import ETL, GENERATOR, ROOT
from deploy.profiles import Settings

LOGS = ROOT / "build" / "gpu-audit"
CUSTOMERS = 300


def audit_settings(log: Path, more_jars: Sequence[Path] = ()) -> Settings:
    settings = local_settings("gpu-audit", jars=[jars.fetch(jars.RAPIDS), *more_jars])
    # Newer plugins hide a fallback by handing single expressions to the CPU.
    settings["spark.rapids.sql.expression.cpuBridge.enabled"] = "false"
    return logging_verdicts(settings, log)


def typed_parquet_jobs(folder: Path) -> list[Job]:
    telco, saas = folder / "telco", folder / "saas"
    # As on most clusters. The job must turn it off, or its stages show up here as fallbacks.
    adaptive = {"spark.sql.adaptive.enabled": "true"}
    return [
        Job("generator", GENERATOR, generator_flags(CUSTOMERS, telco)),
        Job("generator-saas", GENERATOR, ["--business=saas", *generator_flags(CUSTOMERS, saas)]),
        Job("five-tables", ETL, etl_flags(telco, folder / "output"), adaptive),
        Job("churn-toml", ETL, etl_flags(saas / "churn.toml", folder / "saas-output"), adaptive),
    ]


def other_jobs(folder: Path) -> list[Job]:
    """They make only the wide table: what follows it is the same for every input."""
    delta = folder / "delta"
    sources = write_awkward_inputs(folder / "awkward")
    sources["delta"] = [f"--input-prefix={delta}/", "--input-kind=delta"]
    return [
        Job("delta-write", GENERATOR, [*generator_flags(CUSTOMERS, delta), "--output-kind=delta"]),
        *(
            Job(name, ETL, [*flags, "--outputs=wide", f"--output-prefix={folder}/{name}-output/"])
            for name, flags in sources.items()
        ),
    ]


def report(case: str, verdicts: Verdicts) -> list[Fallback]:
    """Prints the case's share and fallbacks, and returns the fallbacks."""
    _print_share(case, verdicts)
    for fallback, count in sorted(verdicts.fallbacks.items()):
        print(f"  {count:3} x {fallback.name}: {fallback.reason}")
    return [*verdicts.fallbacks]


def _list_names(case: str) -> None:
    verdicts = _verdicts(case)
    _print_share(case, verdicts)
    if names := sorted({fallback.name for fallback in verdicts.fallbacks}):
        print(textwrap.indent(textwrap.fill(", ".join(names), 100), "      "))


def _print_share(case: str, verdicts: Verdicts) -> None:
    if not verdicts.operators:
        raise DeployError(f"the plugin gave no verdict on {case}, so nothing was audited")
    share = verdicts.on_gpu / verdicts.operators
    print(f"{case}: {verdicts.on_gpu} of {verdicts.operators} operators on the GPU, {share:.1%}")


def _verdicts(case: str) -> Verdicts:
    return read_verdicts((LOGS / f"{case}.log").read_text(encoding="utf-8", errors="replace"))


def _run(jobs: Sequence[Job], folder: Path) -> None:
    log = LOGS / "running.log"
    delta = package("delta", pyspark.__version__)
    settings = audit_settings(log, fetch_with_dependencies(delta) if delta else ())
    failures = submit_batch(jobs, settings | DELTA_SETTINGS, folder, log)
    log.unlink()
    if failures:
        raise DeployError("\n".join(f"{name} failed:\n{said}" for name, said in failures.items()))


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m deploy.gpu.audit", description=__doc__)
    add_lab_flag(parser)
    lab = parser.parse_args(argv).lab
    shutil.rmtree(LOGS, ignore_errors=True)
    LOGS.mkdir(parents=True)
    print(f"Auditing with {jars.RAPIDS}; full plans go to {LOGS}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        strict, listed = typed_parquet_jobs(folder), other_jobs(folder)
        _run([*strict, *listed], folder)
        falling_back = [job.name for job in strict if report(job.name, _verdicts(job.name))]
        print("\nWhat falls back on other inputs (the plans give the reasons):")
        for job in listed:
            _list_names(job.name)
        if lab:
            # Its 200 shuffle partitions would take minutes, and do not change the plans' operators.
            settings = audit_settings(LOGS / "lab.log") | {"spark.sql.shuffle.partitions": "2"}
            submit_lab(lab, folder / "telco", folder / "lab", settings)
            _list_names("lab")
    if falling_back:
        raise DeployError(f"a step falls back to the CPU in {', '.join(falling_back)}")
    return 0


if __name__ == "__main__":
    exit_with(main)
