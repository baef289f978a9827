"""Adapts the spark-submit scripts, of the ETL and of the generator, to managed Spark services.

AWS Glue adds arguments of its own to a script's, and Databricks takes any exit for a failure.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from itertools import pairwise

# AWS Glue passes these to every job, so they show that the script runs on Glue.
_GLUE_IDS = frozenset({"--JOB_NAME", "--JOB_ID", "--JOB_RUN_ID"})
_GLUE_ARGUMENTS = _GLUE_IDS | {
    # Those that its own getResolvedOptions knows.
    "--RedshiftTempDir",
    "--SECURITY_CONFIGURATION",
    "--TempDir",
    "--continuation-option",
    "--encryption-type",
    # Those that its launcher and its workflows add.
    "--WORKFLOW_NAME",
    "--WORKFLOW_RUN_ID",
    "--glue-di-packages-correlation-ids",
    "--internal-lib-urls",
    "--tenant-internal",
    # Its job parameters, some of which reach the script too.
    "--additional-python-modules",
    "--auto-scale-within-microbatch",
    "--class",
    "--conf",
    "--datalake-formats",
    "--disable-proxy-v2",
    "--executor-cores",
    "--job-language",
    "--python-modules-installer-option",
    "--scriptLocation",
    "--spark-event-logs-path",
    "--use-postgres-driver",
    "--user-jars-first",
}
# Glue has many arguments that begin like these, and none of our flags does.
_GLUE_PREFIXES = (
    "--continuous-log-",
    "--custom-log",
    "--customer-driver-",
    "--customer-executor-",
    "--enable-",
    "--extra-",
    "--job-bookmark-",
    "--python-virtual-env",
)


def run_script(main: Callable[[Sequence[str]], int], parser: ArgumentParser) -> None:
    """Calls `main` with the script's own arguments, and exits with its status if it failed."""
    # Databricks takes any SystemExit for a failure, even one with status 0.
    if status := main(without_glue_arguments(sys.argv[1:], parser)):
        sys.exit(status)


def without_glue_arguments(argv: Sequence[str], parser: ArgumentParser) -> list[str]:
    """Returns `argv` without what AWS Glue added to it. `parser` has the script's own flags."""
    if not _GLUE_IDS & {word.partition("=")[0] for word in argv}:
        return list(argv)
    flags_with_value = {
        name for flag in parser._actions if flag.nargs != 0 for name in flag.option_strings
    }
    ours = []
    for before, word in pairwise(["", *argv]):
        is_glue_value = (
            _is_glue_argument(before) and "=" not in before and not word.startswith("--")
        )
        # Glue gives every parameter a value, so `--strict` arrives as `--strict true`.
        is_filler = word in ("", "true") and before not in flags_with_value
        if not (_is_glue_argument(word) or is_glue_value or is_filler):
            ours.append(word)
    return ours


def _is_glue_argument(word: str) -> bool:
    """Returns whether the word is one of Glue's flags, with or without "=value"."""
    return word.partition("=")[0] in _GLUE_ARGUMENTS or word.startswith(_GLUE_PREFIXES)
