"""Sums rows for everyone and for each segment, in one aggregate.

A segment is the customers who share a `label` of one attribute, such as plan = Pro. In a result,
`position` says which attribute the label belongs to: 0 is everyone, and the attributes count from
1.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from pyspark.sql import DataFrame

from churn_etl.ledger.model import Attribute
from churn_etl.sql import aggregate, pick, select


def by_label(
    rows: DataFrame,
    attributes: Sequence[Attribute],
    keys: Sequence[str],
    measures: Mapping[str, str],
) -> DataFrame:
    """Returns `measures` by `keys`, `position` and `label`.

    Each row counts once for everyone, and once for its label of each attribute. `measures` maps
    each name to its SQL, which must be a sum or a count, because it is summed a second time.
    """
    # Sum by each combination of attributes first, so that few rows are copied for each attribute.
    cells = aggregate(rows, [*keys, *(attribute.column for attribute in attributes)], measures)
    return summed_by_label(cells, attributes, {key: key for key in keys}, [*measures])


def summed_by_label(
    cells: DataFrame, attributes: Sequence[Attribute], keys: Mapping[str, str], sums: Sequence[str]
) -> DataFrame:
    """Returns the columns in `sums` added up by `keys`, `position` and `label`.

    `cells` must have the attributes' columns, and should already be summed by them. `keys` maps
    each name to its SQL, which may use `position`. A row whose label is null does not count for
    that attribute.
    """
    values, label = ["''", *(str(attribute.label) for attribute in attributes)], "label"
    if attributes and all(attribute.labels for attribute in attributes):
        # Each attribute's column holds an index into its `labels`, and numbers are quicker to group
        # than text. So each label gets one number across all attributes, and only the final sums
        # get the text.
        starts = accumulate((len(attribute.labels) for attribute in attributes), initial=1)
        codes = zip(attributes, starts, strict=False)
        values = ["0", *(f"CAST({a.column} AS INT) + {start}" for a, start in codes)]
        label = pick(["", *(text for a in attributes for text in a.labels)], "label")
    entries = cells.selectExpr("*", f"posexplode(array({', '.join(values)})) AS (position, label)")
    entries = select(entries.where("label IS NOT NULL"), keys, keep=["position", "label", *sums])
    totals = aggregate(entries, ["position", "label", *keys], {n: f"sum({n})" for n in sums})
    return totals.selectExpr("position", f"{label} AS label", *keys, *sums)
