"""The output groups `retention` and `movements`.

`retention` has small tables by month, cohort and segment. `movements` has the large tables behind
them, by customer and month. A *movement* is the way in which a customer's monthly recurring revenue
(MRR) or bill changed, such as "new", "expansion" or "churn".

The *ledger* is each customer's history, and its *customer changes* have a row for each customer and
month in which anything changed. In the queries, `opening` and `closing` are cents at a month's
start and end. A *bill* is the sum of a customer's positive charges in a month.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, Row

from churn_etl.ledger.days import month_start
from churn_etl.metrics import mrr, reasons, revenue
from churn_etl.metrics.measuring import measure_retention
from churn_etl.metrics.products import DRIVERS
from churn_etl.metrics.records import (
    ChurnChange,
    CohortMonth,
    Month,
    MrrMonth,
    MrrQuarter,
    Retention,
    Segment,
    SegmentMonth,
    SurvivalStep,
    TrialMonth,
)
from churn_etl.outputs import products
from churn_etl.outputs.columns import CUSTOMER, MONTH, NAME_AND_OWNER_IF_GIVEN, Column
from churn_etl.outputs.customers import customer_changes_of
from churn_etl.outputs.output import (
    CHARGES,
    SUBSCRIPTIONS,
    Output,
    RunContext,
    computed_once,
    described_output,
)
from churn_etl.schema import ID
from churn_etl.sql import money, select


@computed_once
def retention_of(context: RunContext) -> Retention:
    """Runs the retention queries in parallel, and returns the tables that they add up to."""

    def collect(queries: Mapping[str, DataFrame]) -> dict[str, list[Row]]:
        steps = {name: query.collect for name, query in queries.items()}
        return dict(zip(steps, context.progress.side_by_side(steps, timed=False), strict=True))

    # Movers are the customers who changed most in the last whole month. Finding them from bills
    # costs one more pass, so it is done only if `movements` is asked for.
    wants_movers = "movements" in context.options.outputs
    ledger = context.data.ledger
    retention = measure_retention(
        ledger, collect, customer_changes_of(context), bill_movers=wants_movers
    )
    business = context.options.business
    return replace(
        retention,
        silence_days=business.silence_days if business else None,
        products=products.product_months_of(context),
        drivers=products.driver_months(context),
        currencies=products.currency_months_of(context),
    )


def _drop_without_input(context: RunContext, table: DataFrame) -> DataFrame:
    """Returns the table without those of its columns for which this business has no input."""
    ledger = context.data.ledger
    of_bills = [name for name in Month._fields if "revenue" in name]
    inputs = {
        **dict.fromkeys(of_bills, retention_of(context).has_bills),
        "mrr": ledger.subscriptions,
        "mrr_retention": ledger.subscriptions,
        "monthly_revenue_lost": ledger.price_column,
        "label": ledger.fiscal_year_start,
    }
    lacking = [name for name, given in inputs.items() if not given]
    return table.drop(*lacking) if lacking else table


def _name_the_only_attribute(context: RunContext, table: DataFrame) -> DataFrame:
    """Returns `survival`, with a column named after the attribute if only one may have curves.

    The curves of Google's Telco churn lab are by Contract alone, so there a column `Contract`
    replaces `attribute` and `value`.
    """
    only = context.data.ledger.survival_by
    return table.drop("attribute").withColumnRenamed("value", only) if only else table


def _measured(record: type, field: str, **settings: Any) -> Output:
    """Returns the output that writes one `field` of `Retention`, whose rows are `record`s."""
    return described_output(
        record, "retention", lambda context: getattr(retention_of(context), field), **settings
    )


def _churn_reasons(context: RunContext) -> DataFrame:
    """Returns the customers and the MRR that were lost, by month and reason."""
    assert context.data.ledger.subscriptions
    rows = reasons.churn_reasons(customer_changes_of(context), context.data.ledger.subscriptions)
    return rows.orderBy("month", "reason")


def _customer_months(context: RunContext) -> DataFrame:
    return mrr.customer_months(customer_changes_of(context), context.data.ledger)


def _movement_table(
    context: RunContext, rows: DataFrame, measure: str, more_amounts: Sequence[str] = ()
) -> DataFrame:
    """Returns the movements of whole months, with dates for month numbers and amounts for cents.

    `rows` must have `month`, `opening`, `closing` and `movement`. `measure` is "mrr" or "revenue",
    and begins the names of the two amounts. `more_amounts` are further columns of cents. The
    customer's name and owner (`ledger.shown`) are kept, if the input has them.
    """
    ledger = context.data.ledger
    months = ledger.months
    columns = {
        **ledger.shown,
        "month": month_start("month"),
        f"{measure}_opening": money("opening"),
        f"{measure}_closing": money("closing"),
        "movement": "movement",
        **{name: money(name) for name in more_amounts},
    }
    whole_months = rows.where(f"month >= {months.start} AND month < {months.stop}")
    return select(whole_months, columns, keep=[ID])


def _mrr_movements(context: RunContext) -> DataFrame:
    """Returns a row for each customer and whole month in which their MRR changed.

    If the input has products or quantities, the `DRIVERS` columns say how much of an expansion or a
    contraction came from quantity, from price and from products.
    """
    rows = customer_changes_of(context).where("movement IS NOT NULL")
    if (drivers := products.drivers_of(context)) is None:
        return _movement_table(context, rows, "mrr")
    rows = rows.join(drivers.hint("shuffle_hash"), [ID, "month"], "left")
    return _movement_table(context, rows, "mrr", DRIVERS)


def _revenue_movements(context: RunContext) -> DataFrame:
    """Returns a row for each customer and whole month in which their bill changed."""
    ledger = context.data.ledger
    assert ledger.bills is not None
    rows = revenue.revenue_movements(ledger.bills, ledger.customers, ledger.shown.values())
    return _movement_table(context, rows, "revenue")


_REASON_COLUMNS = (
    MONTH,
    Column(
        "reason",
        "string",
        "`Paused or free` if a row of amount 0 covers the day after the last paid day."
        " Otherwise it is the `reason` of the [leading"
        " row](features.md#subscriptions-and-events) on the last covered day, or `Unknown`.",
    ),
    Column(
        "involuntary",
        "boolean",
        "Whether the key `involuntary` lists the reason, in upper or lower case.",
    ),
    Column("customers", "integer", "How many customers have the movement `churn` for that reason."),
    Column("mrr", "decimal", "Their MRR at the month's opening."),
)
RETENTION = (
    products.PRODUCT_MRR,
    products.CURRENCY_MRR,
    _measured(Month, "months", adapt=_drop_without_input),
    _measured(CohortMonth, "cohorts", adapt=_drop_without_input),
    _measured(SurvivalStep, "survival", adapt=_name_the_only_attribute),
    _measured(Segment, "segments", adapt=_drop_without_input),
    _measured(ChurnChange, "changes"),
    _measured(MrrMonth, "mrr", needs=SUBSCRIPTIONS),
    _measured(MrrQuarter, "quarters", needs=SUBSCRIPTIONS, adapt=_drop_without_input),
    _measured(SegmentMonth, "segment_months", needs=SUBSCRIPTIONS),
    _measured(TrialMonth, "trials", needs=SUBSCRIPTIONS),
    Output(
        "churn_reasons",
        "retention",
        _churn_reasons,
        SUBSCRIPTIONS,
        most_files=lambda context: 1,
        about="The customers and the MRR that were lost, by month and reason.",
        columns=_REASON_COLUMNS,
    ),
)

_MRR_ENDS = (
    Column("mrr_opening", "decimal", "The customer's MRR at the close of the month before."),
    Column("mrr_closing", "decimal", "Their MRR on the month's last day."),
)
_CUSTOMER_MONTH_COLUMNS = (
    CUSTOMER,
    *NAME_AND_OWNER_IF_GIVEN,
    Column(
        "month",
        "date",
        "The first day of a whole month in which they have MRR at the opening or the close.",
    ),
    Column("cohort", "date", "The first day of the month in which they started."),
    *_MRR_ENDS,
    Column("movement", "string", "As in `mrr_movements`. Null if their MRR did not change."),
    Column("reason", "string", "Why they left, as in `churn_reasons`. Null in other months."),
    Column(
        "<attribute>",
        "any",
        "Each attribute at the close, or as a leaver last held it. If its name is taken,"
        " `_value` is added to it.",
    ),
    Column(
        "opening_<attribute>",
        "any",
        "Each attribute of `[subscriptions]` at the opening. Null without MRR then.",
    ),
)
_MRR_MOVEMENT_COLUMNS = (
    CUSTOMER,
    *NAME_AND_OWNER_IF_GIVEN,
    MONTH,
    *_MRR_ENDS,
    Column(
        "movement",
        "string",
        "The column of `monthly_mrr` to which the change adds: `new`, `reactivation`,"
        " `expansion`, `contraction` or `churn`.",
    ),
    Column(
        "from_quantity",
        "decimal",
        "For each product held at the opening and the close: the change in quantity, times the"
        " opening MRR per unit, rounded to cents. It is 0 if the opening quantity was 0.",
    ),
    Column(
        "from_price",
        "decimal",
        "The rest of the change in those products, such as a change of tier or a discount that"
        " expires.",
    ),
    Column(
        "from_products",
        "decimal",
        "Products taken up, less products given up. The three `from_` columns are signed, add"
        " up to an expansion or a contraction, and are null for other movements. They are"
        " written only with the role `product` or `quantity`.",
    ),
)
_REVENUE_MOVEMENT_COLUMNS = (
    CUSTOMER,
    *NAME_AND_OWNER_IF_GIVEN,
    MONTH,
    Column("revenue_opening", "decimal", "The customer's bill in the month before."),
    Column("revenue_closing", "decimal", "Their bill in the month."),
    Column(
        "movement",
        "string",
        "The column of `monthly_retention` to which the change adds: `new`, `resumed`,"
        " `expansion`, `contraction`, `missed` or `lost`.",
    ),
)
_large_table = partial(Output, group="movements", most_files=RunContext.files_by_size)
MOVEMENTS = (
    _large_table(
        "customer_months",
        build=_customer_months,
        needs=SUBSCRIPTIONS,
        about="Each customer's MRR in each month, for BI tools.",
        columns=_CUSTOMER_MONTH_COLUMNS,
    ),
    _large_table(
        "mrr_movements",
        build=_mrr_movements,
        needs=SUBSCRIPTIONS,
        about="A row for each customer and month in which their MRR changed.",
        columns=_MRR_MOVEMENT_COLUMNS,
    ),
    _large_table(
        "revenue_movements",
        build=_revenue_movements,
        needs=CHARGES,
        about="A row for each customer and month in which their bill changed.",
        columns=_REVENUE_MOVEMENT_COLUMNS,
    ),
)
