"""Finds the columns that could fill a role, by their names and their cells.

A role is a key of churn.toml that names a column, such as `customer` or `start`.

A column's name `means` something if all of it fits words.toml, and `mentions` it if one word does.
`columns_meaning("start", "date")` gives the columns whose name means "start" and whose cells are
dates. A column's `cells` are its text in each row, and its `cell_counts` count the distinct
non-empty cells.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.words import means, mentions


def customer_columns(table: TableSample) -> list[ColumnSample]:
    """Returns the columns that could identify the customer: ids, else emails, else names."""
    named = [
        column
        for column in table.columns_meaning("customer", "text", "number")
        if not means(column.name, "quantity")
    ]
    # A membership_id is that of a subscription or of a plan, and not of the member.
    ids = [
        column
        for column in table.columns
        if mentions(column.name, "customer")
        and mentions(column.name, "id")
        and column.cell_counts
        and not means(column.name, "row_id", "parent", "owner")
    ]
    return (
        [column for column in named if column in ids]
        or [column for column in named if not means(column.name, "name")]
        or ids
        or table.columns_meaning("email", "text")
        or table.columns_meaning("name", "text")
    )


def price_columns(table: TableSample) -> list[ColumnSample]:
    """Returns the numeric columns that could be the price, leaving out tax, discounts and ids."""
    return [
        column
        for column in table.columns_of_kind("number")
        if (mentions(column.name, "amount") or means(column.name, "amount"))
        and not (mentions(column.name, "no_price") or mentions(column.name, "id"))
    ]


def start_columns(table: TableSample) -> list[ColumnSample]:
    """Returns the date columns that could be the subscription's start.

    Those are the columns named like a start. Failing that, a column named like a creation date will
    do, but only if the table also has a column for the end, or for the day on which a customer gave
    notice. Any table may have a creation date, so alone it does not show that the rows are
    subscriptions.
    """
    return table.columns_meaning("start", "date") or (
        table.columns_meaning("created", "date") if end_columns(table) else []
    )


def end_columns(table: TableSample) -> list[ColumnSample]:
    """Returns the date columns that could be the first day without service.

    Those are the columns named like an end. Failing that, they are the columns for the day of
    notice, on which a customer cancelled. The columns for the next renewal then count too, because
    service may run on until it. An empty column stands in where none of that name has dates.
    """
    ends, notices, renewals = (
        table.columns_meaning(role, "date") or table.columns_meaning(role, "empty")[:1]
        for role in ("end", "notice", "renews")
    )
    return ends or (notices + renewals if notices else [])


def subscription_ids(table: TableSample, customers: Sequence[str]) -> list[ColumnSample]:
    """Returns the columns that could identify a subscription: no two customers share a value.

    `customers` has each row's customer. The column must be named like an id, and have no empty
    cell.
    """
    return [
        column
        for column in table.columns_meaning("row_id", "text", "number")
        if not means(column.name, "category")
        and all(column.cells)
        and determines(column.cells, customers)
    ]


def determines(keys: Sequence[object], values: Sequence[object]) -> bool:
    """Returns whether rows with the same key always have the same value."""
    return len(set(zip(keys, values, strict=True))) == len(set(keys))


def rows_by_key(keys: Sequence[object], times: Sequence[datetime | None]) -> list[list[int]]:
    """Returns the positions of each key's rows, oldest first. Rows without a time are left out.

    `keys` and `times` have an item for each row, such as its customer and its start.
    """
    dated = sorted((time, row) for row, time in enumerate(times) if time)
    groups = defaultdict(list)
    for _, row in dated:
        groups[keys[row]].append(row)
    return [*groups.values()]


def successive_rows(
    keys: Sequence[object], times: Sequence[datetime | None]
) -> Iterator[tuple[int, int]]:
    """Yields pairs of positions: a row, and the next row in time that has the same key."""
    return (pair for rows in rows_by_key(keys, times) for pair in pairwise(rows))
