"""Leaves out the rows that nobody pays for, where a column is known to be their status.

Only a row that never ran is left out: a draft, say, without an end. If a status has a word that is
not known here, or marks a row that ran for a time, `unexplained_columns` asks about its column.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. A flag is a column with only words for yes and no. `means` and `says` look up names and cells
in words.toml, which sorts statuses into kinds such as "running", "paid", "trial" and "void".
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress

from churn_etl.init.draft import Conditions, sql_text
from churn_etl.init.samples import NO, YES, ColumnSample, TableSample
from churn_etl.init.words import fold, means, says, spellings


@dataclass
class KeptRows:
    """The rows that count, and how that was decided."""

    # For each row, whether it counts.
    kept: list[bool]
    # The SQL conditions that keep those rows, for the key `where` in churn.toml.
    where: Conditions = field(default_factory=Conditions)
    # The statuses and flags that need no question, each with the lower-case cells that drop a row.
    explained: dict[ColumnSample, set[str]] = field(default_factory=dict)


def lower_case(column: ColumnSample) -> str:
    """Returns SQL for the column as lower-case text, which is empty for a null."""
    is_text = column.kind == "text" and not column.is_flag
    return f"lower(coalesce({column.sql if is_text else f'CAST({column.sql} AS STRING)'}, ''))"


def is_among(column: ColumnSample, values: Collection[str], *, negated: bool = False) -> str:
    """Returns SQL for whether the column has one of these values, in any case."""
    listed = ", ".join(sorted({sql_text(value.lower()) for value in values}))
    return f"{lower_case(column)} {'NOT IN' if negated else 'IN'} ({listed})"


def involuntary_reasons(columns: Iterable[ColumnSample], own: Sequence[str] = ()) -> list[str]:
    """Returns the key `involuntary`: the reasons for leaving that stand for a failed payment.

    It has every known word, so that it holds for a later export, and any other spelling of one in
    these columns. `own` are a billing system's words.
    """
    known = spellings("involuntary", also=own)
    folded = set(map(fold, known))
    seen = (cell.lower() for column in columns for cell in column.cell_counts)
    return sorted(known | {cell for cell in seen if fold(cell) in folded})


def kept_charges(table: TableSample) -> KeptRows:
    """Returns the rows of a table of payments that count. Void, failed and test ones do not."""
    rows = len(table.rows)
    return kept_rows(table, [True] * rows, [False] * rows, ("running", "paid"), are_bills=True)


def kept_rows(
    table: TableSample,
    priced: Sequence[bool],
    ran: Sequence[bool],
    counting: Sequence[str],
    *,
    are_bills: bool,
) -> KeptRows:
    """Returns the rows that count, going by statuses and by flags such as `is_test` and `livemode`.

    Void, draft and test rows are dropped. So are failed ones if the rows `are_bills`, which are
    payments or invoice lines. Only then is a column such as `payment_status` the row's own status.

    `priced` marks the rows with an amount, and `ran` those that ended some time after their start.
    `counting` are the kinds of status that leave a row in. Unless "trial" is among them, trials are
    dropped too, except where the table has trials and all are free: those stay, to be counted.

    The conditions list every known word, and not only those in the table, so that they also hold
    for a later export.

    A column is ignored, and so left for a question, if a priced row has a status of any other kind,
    or if the column would drop a priced row that ran.
    """
    unpaid = ["void", *["failed"] * are_bills, *["trial"] * ("trial" not in counting)]
    result = KeptRows([True] * len(priced))
    for column in table.columns:
        is_status = means(column.name, "payment_status" if are_bills else "status")
        if column.is_flag and means(column.name, "unreal", *{"trial"} & {*unpaid}):
            dropped = YES
        elif column.is_flag and means(column.name, "real"):
            dropped = NO
        elif is_status and column.kind == "text":
            seen = {cell.lower() for cell in compress(column.cells, priced)}
            if not all(says(cell, *counting, *unpaid) for cell in seen):
                continue
            dropped = spellings(*unpaid) | {cell for cell in seen if says(cell, *unpaid)}
            if _are_free(column.each(lambda cell: says(cell, "trial")), priced):
                dropped -= spellings("trial")
        else:
            continue
        drops = column.each(lambda cell: cell.lower() in dropped)  # noqa: B023
        if any(map(all, zip(drops, priced, ran, strict=True))):
            continue
        if means(column.name, "trial") and _are_free(drops, priced):
            result.explained[column] = set()
            continue
        result.explained[column] = dropped
        result.where = Conditions((*result.where, is_among(column, dropped, negated=True)))
        result.kept = [kept and not drop for kept, drop in zip(result.kept, drops, strict=True)]
    return result


def _are_free(marked: Sequence[bool], priced: Sequence[bool]) -> bool:
    """Returns whether some rows are marked, and none of them has an amount."""
    return any(marked) and not any(compress(priced, marked))
