"""The options of one run, and the declaration of the flag for each.

A run reads either the user's own tables, which a churn.toml describes (`config`), or "the five
tables", the fixed layout of the telco lab (`input_prefix`). A prefix is a folder or a URI. The
as-of date is the last day that the tables cover. A cutoff is a day from which features look back
and labels look ahead.

To add a flag, add a field with a `Setting` (see settings.py).
"""

from dataclasses import dataclass, field
from datetime import date
from typing import Annotated

from churn_etl.config.acceptance import Acceptance, parse_acceptance
from churn_etl.config.addresses import ADDRESS, Address
from churn_etl.config.as_of import AS_OF, AsOf, to_date
from churn_etl.config.model import Business
from churn_etl.config.settings import LOCATIONS, RESULTS, Setting, check_settings
from churn_etl.config.spelling import Spelling
from churn_etl.config.values import (
    SWITCH,
    TEXT,
    ValueType,
    in_lower_case,
    one_of,
    share,
    whole_number,
)
from churn_etl.errors import UsageError
from churn_etl.limits import MAX_LABEL_MONTHS
from churn_etl.months import day_after
from churn_etl.schema import INPUT_KINDS, OUTPUT_KINDS

# Outputs are asked for by group, and a group such as "retention" has several tables.
DEFAULT_GROUPS = ("wide", "eda", "features", "retention")
GROUPS = (*DEFAULT_GROUPS, "movements", "scores", "forecast")
DEFAULT_SCHEMA = "churn"
LEAK_WARNING = (
    "The current_ columns are today's values, not those at the cutoff: they can leak the label."
)


def _output_groups(text: str) -> tuple[str, ...]:
    """Returns the groups in a list such as "scores,wide", in the order of GROUPS."""
    names = set(map(in_lower_case, text.split(",")))
    if unknown := names - set(GROUPS):
        raise ValueError(f"{min(unknown)!r} is not one of {', '.join(GROUPS)}")
    return tuple(group for group in GROUPS if group in names)


@dataclass(frozen=True)
class Options:
    """What a run was asked to do, by flags or through the Python API. It checks its own values."""

    config: Annotated[
        str | None,
        Setting(
            "The churn.toml that describes [your own tables](own-tables.md). It takes the place of"
            " `--input-prefix`, `--input-kind`, `--time-zone`, `--date-order`, `--decimal-mark`"
            " and `--encoding`.",
            TEXT,
            example="churn.toml",
            heading=LOCATIONS,
            metavar="FILE",
        ),
    ] = None
    # What the file `config` says. It is None until the file has been read, and without `config`.
    business: Business | None = None
    input_prefix: Annotated[
        str,
        Setting(
            "The folder or URI that holds [the five tables](../clusters/tables.md) of the telco"
            " lab.",
            TEXT,
            example="data/",
            default_text="the current folder",
            heading=LOCATIONS,
            metavar="PREFIX",
        ),
    ] = ""
    input_kind: Annotated[
        str,
        Setting(
            "The format of the five tables.",
            one_of(*INPUT_KINDS),
            example="csv",
            heading=LOCATIONS,
            metavar="FORMAT",
        ),
    ] = "parquet"
    output_prefix: Annotated[
        str,
        Setting(
            "The folder or URI to write to. It may be the input's.",
            TEXT,
            example="results/",
            default_text="the current folder",
            heading=LOCATIONS,
            metavar="PREFIX",
        ),
    ] = ""
    output_kind: Annotated[
        str,
        Setting(
            "The format of the tables to write. Cubes and rollups are always Parquet. In CSV, a"
            " text, id or column name that starts with `=`, `+`, `-`, `@`, a tab or a carriage"
            " return gets an apostrophe before it, so that a spreadsheet does not run it. `'=A1`"
            " gets one more. Negative numbers and the other formats are exact. In Spark, read the"
            " CSV with `escape='\"'` and `multiLine=True`.",
            one_of(*OUTPUT_KINDS),
            example="csv",
            heading=LOCATIONS,
            metavar="FORMAT",
        ),
    ] = "parquet"
    output_file: Annotated[
        str,
        Setting(
            "The name of the wide table, which has one row for each customer.",
            TEXT,
            example="accounts",
            default_text="`customers` with `--config`, otherwise `churn_utils.etl`",
            heading=LOCATIONS,
            metavar="NAME",
        ),
    ] = ""
    output_mode: Annotated[
        str | None,
        Setting(
            "[What to do if an output already exists](publishing.md#what-a-run-may-replace), even"
            " the manifest. `overwrite` replaces it, whoever wrote it. `append` [adds"
            " rows](publishing.md#appending) to the wide table, and replaces churn-etl's other"
            " outputs. `ignore` writes nothing and exits 0, or 1 if the output appeared during the"
            " run. `error` and `errorifexists` write nothing and exit 1.",
            one_of("overwrite", "append", "ignore", "error", "errorifexists"),
            example="overwrite",
            default_text="replace only what churn-etl wrote",
            heading=LOCATIONS,
            metavar="MODE",
        ),
    ] = None
    output_database: Annotated[
        Address | None,
        Setting(
            "After publishing, [load every table](../guides/warehouse.md#writing) into this"
            " PostgreSQL database or DuckDB file, in one transaction. `${NAME}` is read from the"
            " environment. PostgreSQL cannot hold the character NUL, so it gets U+FFFD. Do not call"
            " a DuckDB file `churn.duckdb`, or your queries must say `churn.churn.monthly_mrr`. On"
            " a cluster, the driver needs the extra `databases`.",
            ADDRESS,
            example="results.duckdb",
            heading=LOCATIONS,
            metavar="DATABASE",
        ),
    ] = None
    output_schema: Annotated[
        str,
        Setting(
            "The schema in `--output-database` that gets the tables. It is created if need be.",
            TEXT,
            example="retention",
            heading=LOCATIONS,
            metavar="NAME",
        ),
    ] = DEFAULT_SCHEMA
    summary_prefix: Annotated[
        str,
        Setting(
            "The folder or URI for the `eda` outputs (the summary, cubes and rollups) and"
            " `report.txt`.",
            TEXT,
            example="summaries/",
            default_text="the output prefix",
            heading=LOCATIONS,
            metavar="PREFIX",
        ),
    ] = ""
    report_file: Annotated[
        str | None,
        Setting(
            "Where to write [the timing report](outputs.md#reporttxt).",
            TEXT,
            example="timing.txt",
            default_text="`report.txt` under the summary prefix",
            heading=LOCATIONS,
            metavar="FILE",
        ),
    ] = None
    outputs: Annotated[
        tuple[str, ...],
        Setting(
            "[The groups of outputs](outputs.md) to make, with commas between them.",
            ValueType(convert=_output_groups, limits=f"Any of `{'`, `'.join(GROUPS)}`."),
            example="retention,scores",
            default_text=f"`{','.join(DEFAULT_GROUPS)}`, and `movements` with `--config`",
            heading=RESULTS,
            metavar="GROUPS",
        ),
    ] = DEFAULT_GROUPS
    coalesce_output: Annotated[
        int,
        Setting(
            "Write the wide table as at most N files. The work before the write keeps its"
            " parallelism. Sail writes a table as four files at most, and as one if N is below 4 or"
            " the table is text or sorted.",
            whole_number(0),
            example=8,
            default_text="chosen by size",
            heading=RESULTS,
            metavar="N",
        ),
    ] = 0
    money_type: Annotated[
        str,
        Setting(
            "The type of the two amounts in the five tables' wide table. `decimal` keeps them"
            " exact.",
            one_of("float", "decimal"),
            example="decimal",
            heading=RESULTS,
            metavar="TYPE",
        ),
    ] = "float"
    as_of: Annotated[
        AsOf | None,
        Setting(
            "The last day that the tables cover: `yesterday`, `today` or a date up to tomorrow.",
            AS_OF,
            example="2025-12-31",
            default_text="[from the data](../concepts/as-of.md)",
            heading=RESULTS,
            metavar="DATE",
        ),
    ] = None
    # The flag is text. cli/etl.py turns it into days, with the parser in features/cutoffs.py.
    cutoffs: Annotated[
        tuple[date, ...],
        Setting(
            "Make a [training set](features.md), with each customer's features as they were on"
            " these days or months. Give a list, `2025-03-17,2025-04`, or a range,"
            " `2025-01:2025-12`."
            " A month stands for its first day. The latest cutoff is the day after the as-of date.",
            TEXT,
            example="2025-01:2025-12",
            needs="features",
            heading=RESULTS,
            metavar="DATES",
        ),
    ] = ()
    scoring_cutoff: Annotated[
        str | None,
        Setting(
            "When `customer_features` and the scores are computed: on the `day` after the as-of"
            " date, or on the first of that day's `month`.",
            one_of("day", "month"),
            example="month",
            default_text="`day` with `--config`, otherwise `month`",
            heading=RESULTS,
            metavar="UNIT",
        ),
    ] = None
    label_horizon: Annotated[
        int,
        Setting(
            "A customer who leaves within this many months [is labelled as"
            " churned](features.md#labels).",
            whole_number(1, MAX_LABEL_MONTHS),
            example=6,
            heading=RESULTS,
            metavar="MONTHS",
        ),
    ] = 3
    label_lead: Annotated[
        int,
        Setting(
            "The months between a cutoff and the start of the label's horizon, to leave time to"
            " act.",
            whole_number(0, MAX_LABEL_MONTHS),
            example=1,
            heading=RESULTS,
            metavar="MONTHS",
        ),
    ] = 0
    current_attributes: Annotated[
        bool,
        Setting(
            "Add [today's attributes](features.md#todays-attributes) to the features, as"
            " `current_<name>`. They can give away who left. For the lab's tables, they are the"
            " wide table's columns except `customerID`, `tenure`, `TotalCharges` and `Churn`.",
            SWITCH,
            heading=RESULTS,
        ),
    ] = False
    allow_late_charges: Annotated[
        bool,
        Setting(
            "Make labels even if [the leak guard](features.md#the-leak-guard) finds charges dated"
            " after customers left. In the lab's tables, it also counts charges after the as-of"
            " date.",
            SWITCH,
            heading=RESULTS,
        ),
    ] = False
    model: Annotated[
        str | None,
        Setting(
            "[Score](../concepts/scores.md) with the model that an earlier run wrote under this"
            " prefix, and train no new one. The run refuses the model if a feature is missing or"
            " has another type, or if the horizon, lead or currency differs. It also refuses a"
            " model that has seen days after the as-of date, or that a newer XGBoost trained.",
            TEXT,
            example="january/",
            needs="scores",
            heading=RESULTS,
            metavar="PREFIX",
        ),
    ] = None
    device: Annotated[
        str,
        Setting(
            "Where to train the model. `cuda` is the driver's GPU: it needs `xgboost` in place of"
            " `xgboost-cpu`, and has not been run on one.",
            one_of("cpu", "cuda"),
            example="cuda",
            heading=RESULTS,
            metavar="DEVICE",
        ),
    ] = "cpu"
    list_size: Annotated[
        int,
        Setting(
            "The number of customers on [the call list](../guides/call-list.md#whom-to-call).",
            whole_number(1),
            example=500,
            needs="scores",
            heading=RESULTS,
            metavar="N",
        ),
    ] = 100
    list_by: Annotated[
        str | None,
        Setting(
            "Give each owner a call list of `--list-size`. Customers without an owner share one"
            " more list. It needs the role `owner`.",
            one_of("owner"),
            example="owner",
            needs="scores",
            heading=RESULTS,
        ),
    ] = None
    holdout: Annotated[
        float,
        Setting(
            "The share of the call list to keep as a control group, which nobody calls. A hash of"
            " the id decides who is held out, so a customer stays on one side from week to week.",
            share(below_one=True),
            example=0.2,
            needs="scores",
            heading=RESULTS,
            metavar="SHARE",
        ),
    ] = 0.0
    review: Annotated[
        str | None,
        Setting(
            "[Compare](../guides/call-list.md#whether-it-worked) the scores that an earlier run"
            " wrote under this prefix with who has left since. If a scored customer is no longer"
            " in your tables, the run stops until you accept that finding.",
            TEXT,
            example="january/",
            heading=RESULTS,
            metavar="PREFIX",
        ),
    ] = None
    forecast_months: Annotated[
        int,
        Setting(
            "How many months [the forecast](../concepts/forecast.md) looks ahead.",
            whole_number(1, MAX_LABEL_MONTHS),
            example=24,
            heading=RESULTS,
            metavar="MONTHS",
        ),
    ] = 12
    max_reject_rate: Annotated[
        float,
        Setting(
            "The share of a table's rows that may be [rejected](bad-input.md) before the run"
            " fails.",
            share(),
            example=0.01,
            metavar="SHARE",
        ),
    ] = 0.0
    strict: Annotated[
        bool,
        Setting(
            "[Check for missing or repeated data](../concepts/checks.md) even when making only"
            " `wide` and `eda`, and stop at the findings that would only warn.",
            SWITCH,
        ),
    ] = False
    accept: Annotated[
        tuple[Acceptance, ...],
        Setting(
            "[Let a finding about the data pass](../guides/nightly.md#accepting-a-finding). Copy"
            " the value from its message. Later runs remember it. Repeat the flag for several"
            " findings. `all` lets every finding pass, and `gap` every finding of that check."
            " `gap:2025-06` lets that month's pass, but if a finding has over 14 days in other"
            " months, name those too. A month works for `gap`, `stale`, `repeat`, `scale`, `dates`"
            " and `restated`.",
            ValueType(convert=parse_acceptance),
            example="gap:2025-06:f3a9c1",
            metavar="FINDING",
            repeatable=True,
        ),
    ] = ()
    debug_nulls: Annotated[
        bool,
        Setting(
            "Print, as JSON, the first 100 customers who lack a value, and what they lack.",
            SWITCH,
        ),
    ] = False
    # How the five tables write dates, numbers and text. Its fields are flags too.
    spelling: Spelling = field(default_factory=Spelling)

    def __post_init__(self) -> None:
        """Raises a UsageError for a value that is not allowed, or for options that conflict."""
        check_settings(self)
        for_five_tables = (self.input_prefix, self.input_kind, self.spelling)
        defaults = (Options.input_prefix, Options.input_kind, Spelling())
        if self.config is not None and for_five_tables != defaults:
            raise UsageError(
                "A churn.toml says where its tables are and how they are written, so it cannot go"
                " with an input prefix or kind, date order, decimal mark, encoding or time zone.\n"
                "Leave that option out, and put its value in the churn.toml."
            )
        if not self.output_schema.strip():
            raise UsageError("--output-schema needs a name.")
        if self.output_schema != DEFAULT_SCHEMA and not self.output_database:
            raise UsageError("--output-schema needs --output-database.")
        # These checks need churn.toml, if there is one: the first for its time zone.
        if self.config is None or self.business:
            self.stated_as_of()
            customers = self.business.customers if self.business else None
            if self.list_by and not (customers and self.list_by in customers.roles):
                raise UsageError(
                    f"--list-by {self.list_by} needs the role `{self.list_by}`.\n"
                    f'Name its column under [customers] in churn.toml: {self.list_by} = "manager"'
                )

    @property
    def as_of_rule(self) -> AsOf | None:
        """The as-of date from the flag, or else from churn.toml: a date, "today" or "yesterday".

        It is None if neither gives one. The run then finds the date in the data.
        """
        return self.as_of or (self.business.as_of if self.business else None)

    def stated_as_of(self) -> date | None:
        """Returns the day that `as_of_rule` means in the business's time zone, or None.

        It raises a UsageError if that day is after tomorrow.
        """
        zone = self.business.time_zone if self.business else self.spelling.time_zone
        return to_date(self.as_of_rule, zone or "UTC") if self.as_of_rule else None

    @property
    def acceptances(self) -> tuple[Acceptance, ...]:
        """The values of `--accept`, and of `accept` in churn.toml.

        Each names findings, the signs of wrong data that checks report, which may pass.
        """
        return (*self.accept, *(self.business.accept if self.business else ()))

    @property
    def needs_ledger(self) -> bool:
        """Whether the run needs the ledger, which is each customer's history.

        The groups wide and eda do without it, unless --strict asks for the checks, which read it.
        """
        return self.strict or bool(set(self.outputs) - {"wide", "eda"})

    @property
    def makes_labels(self) -> bool:
        """Whether the run labels customers as churned or not, for a training set or for scores."""
        return bool(self.cutoffs) or "scores" in self.outputs

    def cutoff_for_scoring(self, as_of: date) -> date:
        """Returns the cutoff of the scores: the day after `as_of`, or the first of its month."""
        unit = self.scoring_cutoff or ("day" if self.config else "month")
        return day_after(as_of) if unit == "day" else day_after(as_of).replace(day=1)
