"""The keys of manifest.json, for the reference.

`publishing/manifest.py` writes those about the outputs, and `run_metadata.py` the others.
"""

from churn_etl.outputs.columns import Column

MANIFEST_KEYS = (
    Column("format_version", "integer", "1. Keys may be added under the same version."),
    Column("run_id", "string", "This run's id."),
    Column("published_at", "string", "When the run published, in UTC."),
    Column("versions", "object", "The versions of churn-etl, Spark and Python."),
    Column(
        "outputs",
        "list",
        "Each output's `name`, `path`, `rows` and `fingerprints`, and a Delta table's"
        " `version`. A path inside the manifest's folder is relative to it. `rows` is null for a"
        " file that is no table.",
    ),
    Column(
        "stale",
        "list",
        "Outputs that only an earlier run wrote, with that run's `run_id`, `money_type` and"
        " `as_of`. They are left in place.",
    ),
    Column(
        "unfinished",
        "object",
        "Outputs that a killed run was changing, and that no run has written since. Do not read"
        " them. The key is absent if there are none.",
    ),
    Column(
        "inputs",
        "list",
        "Each table's `name`, `path`, `rows` and `bytes`, and the `version` of a Delta table or"
        " an Iceberg snapshot. A database's `bytes` are those of its temporary copy or, with"
        " JDBC, an estimate.",
    ),
    Column("options", "object", "The flags. Its `as_of` is the date that the run used."),
    Column(
        "checks",
        "object",
        "The counts `customers`, `customers_left_out`, `rejected_rows`, `listed_rows` (by table"
        " and reason), `unknown_values`, `events_after_as_of`, `leavers` and"
        " `leavers_charged_late`. It also has the `suspect` and the `accepted`"
        " [findings](../concepts/checks.md).",
    ),
    Column("warnings", "list", "The warnings, as they were printed."),
    Column(
        "features",
        "list",
        "Each feature's `name`, `type`, and how it `reads` in an explanation. Empty without the"
        " group `features` or `scores`.",
    ),
    Column(
        "closed_figures",
        "object",
        "Each whole month's totals and counts of rows. The next run's [check"
        " `restated`](../concepts/checks.md#restated) compares its own with them.",
    ),
    Column(
        "closed_figures_rules",
        "object",
        "A digest of each rule for money behind those figures: the roles, `sql` and `where` of"
        " `[subscriptions]` and `[charges]`, and `rates`, `grace_days` and `time_zone`. Results"
        " of an earlier release lack it, and are always compared.",
    ),
    Column(
        "remembered_findings",
        "list",
        "The [findings that were accepted](../guides/nightly.md#accepting-a-finding) at this"
        " prefix. They do not stop later runs. `churn-etl check` reads them, but adds none.",
    ),
    Column(
        "stage_seconds",
        "object",
        "The wall time of each step. Steps that run side by side overlap.",
    ),
)
