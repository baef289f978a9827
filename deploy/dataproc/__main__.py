"""Runs one step of the lab on Dataproc. Flags after `--` go to the generator or the ETL."""

import argparse
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from deploy.dataproc import commands
from deploy.dataproc.commands import Command, Site
from deploy.failure import DeployError, exit_with
from deploy.flags import add_conf_flag, split_program_flags
from deploy.locations import ARCHIVE, ETL, EVENT_LOGS, GENERATOR
from deploy.profiles import load

STEPS = {
    "upload": "copy the code archive and the two programs to the bucket",
    "create-cluster": "create a cluster with GPUs, the RAPIDS plugin and Jupyter",
    "create-history-server": "create a persistent history server",
    "generate": "write the five input tables to the bucket",
    "submit": "run the ETL",
    "download-logs": "copy the event logs to this machine",
}
# Each flag of the site, and the variable that can stand for it.
REQUIRED = {"project": "PROJECT_ID", "region": "REGION", "bucket": "BUCKET"}
OPTIONAL = {
    "history-server": "HISTORY_SERVER",
    "subnet": "SUBNET",
    "service-account": "SERVICE_ACCOUNT",
}


def build_parser() -> argparse.ArgumentParser:
    site = argparse.ArgumentParser(add_help=False)
    for flag, variable in (REQUIRED | OPTIONAL).items():
        default = os.environ.get(variable) or None
        required = flag in REQUIRED and not default
        site.add_argument(f"--{flag}", default=default, required=required, help=f"or ${variable}")
    site.add_argument("--cluster", default=os.environ.get("CLUSTER") or "churn", help="or $CLUSTER")
    site.add_argument("--dry-run", action="store_true", help="print the command and stop")

    parser = argparse.ArgumentParser(prog="python -m deploy.dataproc", description=__doc__)
    subparsers = parser.add_subparsers(dest="step", required=True)
    steps = {
        name: subparsers.add_parser(name, help=text, parents=[site]) for name, text in STEPS.items()
    }
    steps["create-cluster"].add_argument("--workers", type=int, default=4)
    steps["download-logs"].add_argument("--to", type=Path, default=EVENT_LOGS)
    steps["submit"].add_argument("profile", choices=["cpu", "gpu", "gpu-tuned"])
    steps["generate"].set_defaults(profile="cpu")
    for name in ("generate", "submit"):
        steps[name].add_argument("--serverless", action="store_true", help="as a batch")
        add_conf_flag(steps[name])
    return parser


def command_for(options: argparse.Namespace, program_flags: list[str]) -> Command:
    site = Site(
        options.project,
        options.region,
        options.bucket.removeprefix("gs://").strip("/"),
        options.cluster,
        options.history_server,
        options.subnet,
        options.service_account,
    )
    if options.step in ("generate", "submit"):
        return _submission(site, options, program_flags)
    if program_flags:
        raise DeployError(f"{options.step} takes no flags after --")
    if options.step == "upload":
        return commands.upload(site)
    if options.step == "create-cluster":
        return commands.create_gpu_cluster(site, options.workers)
    if options.step == "create-history-server":
        return commands.create_history_server(site)
    return commands.download_event_logs(site, options.to)


def _submission(site: Site, options: argparse.Namespace, program_flags: list[str]) -> Command:
    tables = site.uri("input", "")
    if options.step == "generate":
        script, flags = GENERATOR, [f"--output-prefix={tables}"]
    else:
        results = site.uri("output", options.profile, "")
        has_config = any(flag.partition("=")[0] == "--config" for flag in program_flags)
        source = [] if has_config else [f"--input-prefix={tables}"]
        script, flags = ETL, [*source, f"--output-prefix={results}"]
    settings, submit = load(options.profile), commands.submit_job
    if options.serverless:
        settings, submit = commands.for_serverless(settings), commands.submit_batch
    # The user's flags come last, so that theirs win.
    return submit(site, script, settings | dict(options.conf), [*flags, *program_flags])


def main(argv: list[str]) -> int:
    own_flags, program_flags = split_program_flags(argv)
    options = build_parser().parse_args(own_flags)
    command = command_for(options, program_flags)
    if options.dry_run:
        print(shlex.join(command))
        return 0
    if not shutil.which("gcloud"):
        raise DeployError("gcloud is not installed; --dry-run prints the command")
    if options.step == "upload" and not ARCHIVE.exists():
        raise DeployError(f"{ARCHIVE} is missing; `make archive` builds it")
    if options.step == "download-logs":
        options.to.mkdir(parents=True, exist_ok=True)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    exit_with(main)
