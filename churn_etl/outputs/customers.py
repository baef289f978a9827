"""The outputs with a row for each customer (the wide table and the features), and the cube.

*Features* describe a customer as they were on a day called the *cutoff*. The training set adds a
label: whether they left soon afterwards. This module also stores the *customer changes*, which
several groups of outputs read: a row for each customer and month in which anything changed.

The *ledger* is each customer's history, from which these are built. The *cube* counts customers for
every combination of their attributes.
"""

from typing import Any

from pyspark.sql import DataFrame

from churn_etl.features import rows
from churn_etl.ingest.cube import cube
from churn_etl.ledger.changes import customer_changes
from churn_etl.limits import MAX_LISTED_ROWS
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day
from churn_etl.outputs.columns import CUSTOMER, NAME_AND_OWNER_IF_GIVEN, Column
from churn_etl.outputs.output import CUTOFFS, OWN_TABLES, Output, RunContext, computed_once
from churn_etl.schema import ID
from churn_etl.sql import select


@computed_once
def customer_changes_of(context: RunContext) -> DataFrame:
    """Returns the ledger's customer changes, checkpointed if they are costly to compute."""
    ledger = context.data.ledger
    changes = customer_changes(ledger)
    if not ledger.subscriptions:
        # They are then only a projection of the customers, which are stored already.
        return changes
    return context.data.cache.checkpoint(changes, read_side_by_side=True)


def largest_changes(
    context: RunContext, changes: DataFrame, before: str, after: str, detail: str
) -> list[tuple[Any, ...]]:
    """Returns rows for a sheet: the latest `month` first, and in it the largest change first.

    `changes` must have the customer's id and a month number, `month`. `before`, `after` and
    `detail` are SQL over it, and the first two give cents. Each of the at most `MAX_LISTED_ROWS`
    rows is (month's first day, id, name, detail, before, after, after - before), with amounts as
    Decimals.
    """
    ledger = context.data.ledger
    # The column of `ledger.customers` that holds their names, if the input has any.
    name = ledger.shown.get("name")
    if name and name not in changes.columns:
        changes = changes.join(ledger.customers.select(ID, name).hint("shuffle_hash"), ID, "left")
    columns = {
        "name": name or "CAST(NULL AS STRING)",
        "detail": detail,
        "old": before,
        "new": after,
        "place": f"-abs({after} - {before})",
    }
    listed = select(changes, columns, keep=["month", ID])
    first = listed.orderBy(listed.month.desc(), "place", ID).limit(MAX_LISTED_ROWS)
    return [
        (first_day(month), *described, as_money(old), as_money(new), as_money(new - old))
        for month, *described, old, new, _ in first.collect()
    ]


def _customer_features(context: RunContext) -> DataFrame:
    """Returns the features of the customers to score, at the latest cutoff."""
    ledger, options = context.data.ledger, context.options
    cutoff = options.cutoff_for_scoring(ledger.as_of)
    return rows.customer_features(
        ledger,
        cutoff,
        horizon=options.label_horizon,
        lead=options.label_lead,
        current_attributes=options.current_attributes,
    )


def _training_set(context: RunContext) -> DataFrame:
    """Returns the features and the label of each customer at each of --cutoffs."""
    options = context.options
    return rows.training_set(
        context.data.ledger,
        options.cutoffs,
        horizon=options.label_horizon,
        lead=options.label_lead,
        current_attributes=options.current_attributes,
    )


_CUSTOMER_COLUMNS = (
    CUSTOMER,
    *NAME_AND_OWNER_IF_GIVEN,
    Column(
        "<attribute>",
        "any",
        "Each attribute. A leaver has the attributes of `[subscriptions]` from their last"
        " covered day.",
    ),
    Column("start", "date", "The customer's first active day."),
    Column("Churn", "boolean", "Whether they have left."),
    Column(
        "mrr", "decimal", "Their MRR, which is 0 for a leaver. Written only with `[subscriptions]`."
    ),
)
_CUBE_COLUMNS = (
    Column("Churn", "boolean", "Whether the customers have left. Null means all customers."),
    Column(
        "<attribute>",
        "any",
        "Each of the first eight text attributes. Null means all values, and a missing value is"
        " `Unknown`.",
    ),
    Column("count", "integer", "How many customers have this combination."),
    Column("mrr", "decimal", "Their MRR. Written only with `[subscriptions]`."),
)
# The columns that `training_set` has after its features.
LABEL_COLUMNS = (
    Column(
        "churned",
        "boolean",
        "Whether that departure is in the label window. Null if the window's last day is after the"
        " as-of date, even for a known leaver, since labelling only leavers would overstate churn.",
    ),
    Column("event_observed", "boolean", "Whether there is such a departure, for survival models."),
    Column(
        "duration_days",
        "integer",
        "Days from the cutoff to that departure or, without one, to the day after the as-of date.",
    ),
)
WIDE = Output(
    "wide",
    "wide",
    lambda context: context.data.wide(context.options.money_type),
    # The customers are already checkpointed, so writing few files does not slow their computation.
    most_files=lambda context: context.options.coalesce_output or context.files_by_size(),
    about="Each customer who has started by the as-of date, as they are on that date.",
    columns=_CUSTOMER_COLUMNS,
)
CUBE = Output(
    "cube",
    "eda",
    lambda context: cube(context.data.customers, context.data.ledger),
    needs=OWN_TABLES,
    ending="parquet",
    about="Customers and MRR for every combination of attributes. It is always Parquet.",
    columns=_CUBE_COLUMNS,
)
CUSTOMER_FEATURES = Output(
    "customer_features",
    "features",
    _customer_features,
    about="The features of each customer who is active at the scoring cutoff, and has not"
    " left since.",
)
TRAINING_SET = Output(
    "training_set",
    "features",
    _training_set,
    needs=CUTOFFS,
    about="The features and labels of each customer who is active at each cutoff.",
)
