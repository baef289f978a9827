"""The habits of the managed services that run the two scripts."""

import sys
from collections.abc import Callable, Sequence

# AWS Glue passes these to every job, so they show that it is Glue that runs us.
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
# No flag of ours begins like one of these.
_GLUE_FAMILIES = (
    "--continuous-log-",
    "--customer-driver-",
    "--customer-executor-",
    "--enable-",
    "--extra-",
    "--job-bookmark-",
)


def run_script(main: Callable[[Sequence[str]], int]) -> None:
    # Databricks takes any SystemExit for a failure, even one with status 0.
    if status := main(without_glue_arguments(sys.argv[1:])):
        sys.exit(status)


def without_glue_arguments(argv: Sequence[str]) -> list[str]:
    if not _GLUE_IDS & {word.partition("=")[0] for word in argv}:
        return list(argv)
    ours = []
    awaits_value = False
    for word in argv:
        name, equals, _ = word.partition("=")
        if name in _GLUE_ARGUMENTS or name.startswith(_GLUE_FAMILIES):
            awaits_value = not equals
            continue
        is_glues_value = awaits_value and not word.startswith("--")
        # Glue gives every parameter a value, our switches too.
        if not is_glues_value and word not in ("", "true"):
            ours.append(word)
        awaits_value = False
    return ours
