"""The text of `churn-etl explain --month`: the month's bridge, and the customers behind it.

The **bridge** goes from the month's opening MRR to its closing MRR by five **movements**: new,
reactivation, expansion, contraction and churn. The published table `monthly_mrr` has their totals,
and `mrr_movements` has each customer's. A month is given as the date of its first day.
"""

from collections.abc import Iterator
from datetime import date
from typing import Any

import pyarrow.compute as pc

from churn_etl.audit.arrow_tables import ArrowStorage, as_rows, equals
from churn_etl.audit.closed_records import read_closed
from churn_etl.audit.customer_lookup import Customer, with_names
from churn_etl.audit.published_results import Results
from churn_etl.errors import ChurnError
from churn_etl.metrics.audit_records import BRIDGE_AMOUNTS, MOVEMENT_SIGNS
from churn_etl.months import first_incomplete_month, month_of
from churn_etl.schema import ID


def require_month_ended(results: Results, month: date) -> None:
    """Raises if the month had not ended by the as-of date of the published `mrr_movements`.

    It passes if there is no such table, or if its as-of date is not on record.
    """
    table = results.table("mrr_movements")
    if table and table.as_of and month_of(month) >= first_incomplete_month(table.as_of):
        raise ChurnError(
            f"{month:%Y-%m} is not a whole month in these results, which are as of {table.as_of}."
        )


def explain_month(storage: ArrowStorage, results: Results, month: date, top: int) -> Iterator[str]:
    """Yields the text about a month, line by line, with the `top` customers of each movement.

    If `churn-etl close` has recorded the month, the text gives the closing MRR that was reported.
    It also lists the customers whose closing MRR is **restated**: it differs from that record or,
    in a month that is not closed, from the previous run. Customers are shown only from tables of
    the run that wrote `monthly_mrr`, so that they agree with its totals.
    """
    totals = results.table("monthly_mrr")
    if not totals:
        raise ChurnError(
            "Cannot show a month's bridge: these results have no monthly_mrr.\n"
            "It needs a churn.toml with [subscriptions], and retention in --outputs."
        )
    bridges = {row.month: row for row in storage.read_rows(totals, ("month", *BRIDGE_AMOUNTS))}
    if month not in bridges:
        span = f" They have {min(bridges):%Y-%m} to {max(bridges):%Y-%m}." if bridges else ""
        raise ChurnError(f"{month:%Y-%m} is not a whole month in these results.{span}")
    bridge, where = bridges[month], ("month", month)
    yield f"MRR in {month:%Y-%m}" + (f", as of {totals.as_of}" if totals.as_of else "")
    for row in read_closed(storage, results.prefix).months:
        if row.month == month:
            now = "" if row.mrr_closing == bridge.mrr_closing else " These are today's figures."
            yield f"This month is closed. It was reported as {row.mrr_closing:,.2f}.{now}"

    movements = results.table_beside("mrr_movements", totals)
    columns = (ID, "name", "movement", "mrr_opening", "mrr_closing")
    moved = storage.read_table(movements, columns, where) if movements else None
    yield ""
    yield f"{'Opening':<14}{bridge.mrr_opening:>18,.2f}"
    for movement, sign in MOVEMENT_SIGNS.items():
        amount = getattr(bridge, f"mrr_{movement}")
        line = (
            f"{movement.capitalize():<14}{format(sign * amount, '+,.2f') if amount else '0.00':>18}"
        )
        if moved is None or not amount:
            yield line
            continue
        own = moved.filter(equals(moved["movement"], movement))
        yield f"{line}  {len(own):,} customer(s)"
        yield from _largest(own, "mrr_opening", "mrr_closing", top)
    yield f"{'Closing':<14}{bridge.mrr_closing:>18,.2f}"

    if restatements := results.table_beside("restatements", totals):
        restated = storage.read_table(restatements, (ID, "mrr_was", "mrr_now"), where)
        if len(restated):
            yield ""
            yield f"Restated: the closing MRR of {len(restated):,} customer(s) has changed"
            yield from _largest(with_names(storage, results, restated), "mrr_was", "mrr_now", top)
    if not movements:
        yield ""
        yield (
            "Cannot show the customers behind each line: the run that made these figures made no"
            " mrr_movements. Run with movements in --outputs."
        )


def _largest(rows: Any, before: str, after: str, top: int) -> Iterator[str]:
    """Yields a line for each of the `top` largest changes, up or down, and one for the others.

    `rows` is an Arrow table with each customer's id and `name`. A change is the column `after` less
    the column `before`.
    """
    change = pc.subtract(rows[after], rows[before])
    rows = rows.append_column("change", change).append_column("size", pc.abs(change))
    rows = rows.sort_by([("size", "descending"), (ID, "ascending")])
    for row in as_rows(rows.slice(0, top)):
        who, amounts = (
            Customer(getattr(row, ID), row.name),
            (getattr(row, n) for n in (before, after)),
        )
        yield f"{row.change:>+32,.2f}    {who}: {' to '.join(f'{a:,.2f}' for a in amounts)}"
    if len(others := rows.slice(top)):
        total = pc.sum(others["change"]).as_py()
        yield f"{total:>+32,.2f}    {len(others):,} more, which --top {len(rows)} lists"
