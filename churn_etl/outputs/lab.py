"""Declares the outputs that only the lab's five tables have: cubes, rollups and the summary.

*The lab* is Google's Telco churn lab, whose input is five fixed tables. A *cube* counts customers
by every combination of some columns, and a *rollup* sums their charges. There is one of each for
each *span*, the width in months of the bands of tenure.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from pyspark.sql import DataFrame

from churn_etl.lab import cubes
from churn_etl.lab.dataset import FiveTableDataset
from churn_etl.lab.schema import INTERNET_ADD_ONS, SPANS
from churn_etl.lab.summary import count_columns, summary
from churn_etl.outputs.columns import CUSTOMER, Column
from churn_etl.outputs.output import FIVE_TABLES, Output, RunContext, computed_once

_MOST_CUBE_FILES = 16


@computed_once
def _cells(context: RunContext) -> DataFrame:
    """Returns the one stored aggregation from which the cubes and the rollups are read."""
    cells = cubes.cube_cells(context.data.customers, min(context.session.cores, _MOST_CUBE_FILES))
    return context.data.cache.checkpoint(cells, read_side_by_side=True)


@computed_once
def _cubes(context: RunContext) -> DataFrame:
    """Returns the rows of all five cubes."""
    return cubes.cubes(_cells(context), cast(FiveTableDataset, context.data).categories)


@computed_once
def _rollups(context: RunContext) -> DataFrame:
    """Returns the rows of all five rollups. They are few, and slower to plan than to store."""
    rows = cubes.rollups(_cells(context), cast(FiveTableDataset, context.data).categories)
    return context.data.cache.checkpoint(rows, read_side_by_side=True)


def _for_span(
    all_spans: Callable[[RunContext], DataFrame], span: int, context: RunContext
) -> DataFrame:
    """Returns one span's table, out of `_cubes` or `_rollups`."""
    return cubes.for_span(all_spans(context), span)


@computed_once
def _summary(context: RunContext) -> dict[str, Any]:
    """Returns the content of summary.json."""
    data = cast(FiveTableDataset, context.data)
    counts = count_columns(data.customers, data.totals.customers)
    return summary(counts, data.categories, data.wide(context.options.money_type).schema)


# The columns of the output `wide`, on the five tables.
WIDE_TABLE_COLUMNS = (
    CUSTOMER,
    Column("gender", "string", "`Unknown` if it is missing, with a warning."),
    Column(
        "SeniorCitizen",
        "boolean",
        "Whether the 65th birthday is on or before `now`. A birthday on 29 February falls on"
        " the 28th.",
    ),
    *(
        Column(name, "string", "`Yes`, `No` or, with a warning, `Unknown`.")
        for name in ("Partner", "Dependents")
    ),
    Column("tenure", "integer", "The number of charges."),
    Column("PhoneService", "string", "`Yes` or `No`."),
    Column("MultipleLines", "string", "`Yes`, `No` or `No phone service`."),
    Column("InternetService", "string", "Its label, or `No`."),
    *(Column(name, "string", "`Yes`, `No` or `No internet service`.") for name in INTERNET_ADD_ONS),
    Column("Contract", "string", "Its label."),
    Column("PaperlessBilling", "string", "`Yes` or `No`."),
    Column("PaymentMethod", "string", "Its label."),
    Column(
        "MonthlyCharges",
        "decimal",
        "From `customer_meta`. A float, unless you pass `--money-type decimal`.",
    ),
    Column(
        "TotalCharges",
        "decimal",
        "The exact sum of charges and refunds. Its type is that of `MonthlyCharges`.",
    ),
    Column("Churn", "boolean", "Whether the customer has left."),
)

_table = partial(Output, group="eda", needs=FIVE_TABLES, ending="parquet")
_file = partial(Output, group="eda", needs=FIVE_TABLES, ending="json", is_table=False)

_cube = partial(
    _table,
    about="`count`, for the full cube over `Churn`, `<span>_month_spans`, `gender`, `Partner`,"
    " `SeniorCitizen`, `Contract`, `PaperlessBilling`, `PaymentMethod` and `log_charges`. Null"
    " means all.",
)
_rollup = partial(
    _table,
    most_files=lambda _: 1,
    about="`sum_charges`, for the rollup over the cube's columns without `gender` and `Partner`.",
)

CUBES = (
    *(_cube(f"cube-{span}", build=partial(_for_span, _cubes, span)) for span in SPANS),
    *(_rollup(f"rollup-{span}", build=partial(_for_span, _rollups, span)) for span in SPANS),
)
SUMMARY = (
    _file(
        "summary",
        build=lambda context: json.dumps(_summary(context)),
        about="`schema`, `ecdfs` (exact quantiles, by nearest rank), `true_percentage`, `encoding`,"
        " `distinct_customers` and `losses_by_month`. The last is JSON inside a string, and sums"
        " leavers' lifetime charges by the month of their last termination.",
    ),
    _file(
        "encodings",
        build=lambda context: json.dumps(_summary(context)["encoding"]),
        about="The values of each `categorical` column, and the names of the `numeric` and `unique`"
        " ones.",
    ),
)
