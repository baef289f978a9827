"""Fills in the keys of [charges] that say how to read the amounts, and which rows count.

A charge is a payment. A column's `cells` are its text in each row, and its `cell_counts` count the
distinct non-empty cells. `means`, `mentions` and `says` look up names and cells in words.toml.
"""

from decimal import Decimal

from churn_etl.init.amounts import in_whole_units
from churn_etl.init.column_roles import price_columns
from churn_etl.init.draft import (
    Keys,
    Proposal,
    Reading,
    shown,
    single_name_or_blank,
    spelling_keys,
)
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.statuses import is_among, kept_charges
from churn_etl.init.unexplained_columns import Stakes, question_about, unexplained_columns
from churn_etl.init.words import means, mentions, says, spellings, term


def charge_keys(table: TableSample) -> tuple[Keys, list[str]]:
    """Returns the keys of [charges] for this table, and notes on the rows that `where` leaves out.

    Each column of prices gives one or two readings. A `Reading` is a way to compute the amount,
    with its result for each row in `values`. With several, `amount` becomes a question for the
    user.

    A column is explained if `init` knows what it does to the figures. Any other column might say
    which rows were paid, so `where` becomes a question, unless the column is plainly descriptive.
    """
    prices, rows = price_columns(table), kept_charges(table)
    # A charge has no term, so each amount is taken as it stands.
    months = [1] * len(table.rows)
    readings, doubts = Proposal.either(in_whole_units(table, price, months) for price in prices)
    explained = {*prices, *rows.explained, *filter(_is_harmless, table.columns)}
    for column in table.columns_meaning("kind", "text"):
        if any(says(cell, "payment", "refund") for cell in column.cell_counts):
            readings = [_with_refunds(reading, column) for reading in readings]
        if all(says(cell, "payment", "refund") for cell in column.cell_counts):
            explained.add(column)
    keys: Keys = {"amount": Proposal(readings, doubts).value("what did the customer pay?")}
    if codes := table.columns_meaning("currency", "text"):
        keys["currency"] = single_name_or_blank(codes)
    amounts = readings[0].values
    paid = [kept and amount != 0 for kept, amount in zip(rows.kept, amounts, strict=True)]
    # A question shows the money that is at stake, which here is not "a month".
    stakes = Stakes(table, paid, amounts, unit="")
    columns = unexplained_columns(stakes, explained)
    keys["where"] = question_about(columns, stakes, rows.where, ()) if columns else rows.where
    return keys | spelling_keys(table, prices[0]), [*stakes.left_out(rows)]


def _is_harmless(column: ColumnSample) -> bool:
    """Returns whether the column is known not to change what was paid."""
    name = column.name
    if column.kind == "date":
        # These are the candidates for the key `date`. "no_price" is words such as refund and tax.
        return means(name, "date") or (all(column.cells) and not mentions(name, "no_price"))
    is_term = means(name, "months") and all(map(term, column.cell_counts))
    return is_term or means(name, "currency", "quantity") or mentions(name, "tax")


def _with_refunds(amount: Reading, kind: ColumnSample) -> Reading:
    """Returns the reading in which refunds are negative, whatever their sign in the file.

    A row is a refund if its cell in the column `kind` is a word such as "chargeback". The SQL lists
    every such word, because a later export may have the first refund.
    """
    refunds = {cell for cell in kind.cell_counts if says(cell, "refund")} | spellings("refund")
    rows = zip(amount.values, kind.cells, strict=True)
    values: list[Decimal] = [-abs(value) if cell in refunds else value for value, cell in rows]
    sql = f"IF({is_among(kind, refunds)}, -abs({amount.sql}), {amount.sql})"
    return Reading.computed(sql, values, f"{amount.label}, less refunds by {shown(kind.name)}")
