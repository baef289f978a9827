"""Tells a spreadsheet's row of totals from the row of a customer called Total."""

from churn_etl.schema import ID, Content, Table
from churn_etl.sources.parts import SAYS_TOTAL, Part
from churn_etl.sql import matches


def is_total(part: Part, table: Table) -> str | None:
    """SQL for: it says so, and has no date or, in a table without dates, no id."""
    if SAYS_TOTAL not in part.marks:
        return None
    days = [name for name, content in table.columns.items() if content is Content.DATE]
    cells = ", ".join(f"CAST({name} AS STRING)" for name in days or [ID])
    is_filled = matches(f"concat_ws('', {cells})", r"\d" if days else r"\S")
    return f"coalesce({SAYS_TOTAL} AND NOT {is_filled}, false)"
