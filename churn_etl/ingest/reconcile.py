"""Reads the cells of [reconcile], which holds another system's MRR for each customer.

A row's `amount` is that MRR in hundredths, and `month` is a date. Either is null if it could not be
read. `original(name)` is the column that keeps a cell's text.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from churn_etl.sources.types.conform import original
from churn_etl.sources.types.labels import is_blank
from churn_etl.sql import literal, matches, replaced

_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _NUMBER = "((?:19|20)[0-9][0-9])", "(0?[1-9]|1[0-2])"


def with_amount_and_month(rows: DataFrame) -> DataFrame:
    """Returns the rows with 0 for a blank amount, and a date for a month that is written alone.

    Billing systems leave the MRR of a cancelled subscription blank. A month may be written as
    2026-11, 202611, 11/2026 or Nov 2026, none of which is a date.
    """
    columns = {"amount": f"IF({is_blank(original('amount'))}, 0L, amount)"}
    if "month" in rows.columns:
        columns["month"] = f"coalesce(month, {_first_day(original('month'))})"
    return rows.withColumns({name: F.expr(sql) for name, sql in columns.items()})


def _first_day(cell: str) -> str:
    """Returns SQL for the first day of the month that the text names, or null if it names none."""
    text = f"lower(trim({cell}))"
    for number, name in enumerate(_NAMES, 1):
        text = replaced(text, f"{name}[a-z]*", str(number))
    # Each pattern, with the groups that hold its year and its month.
    forms = {f"^{_YEAR}[-/ ]?{_NUMBER}$": (1, 2), f"^{_NUMBER}[-/., ]+{_YEAR}$": (2, 1)}
    cases = " ".join(
        f"WHEN {matches(text, form)} THEN concat(regexp_extract({text}, {literal(form)}, {year}),"
        f" '-', lpad(regexp_extract({text}, {literal(form)}, {month}), 2, '0'), '-01')"
        for form, (year, month) in forms.items()
    )
    return f"CAST(CASE {cases} END AS DATE)"
