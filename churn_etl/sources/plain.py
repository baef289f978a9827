"""Recognises a small CSV file in which nothing can be read in two ways.

Such a file needs no pass for evidence and no search through spellings, which would take Spark
longer to plan than to run.
"""

import re

from churn_etl.schema import Content
from churn_etl.sources import dates, keys, numbers
from churn_etl.sources.dialect import TRIMMED_BY_SPARK, CsvDialect, Head
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.parts import TOTAL_LABEL

# In the place of a date order or a decimal mark.
PLAIN = "plain"

_NUMBER = re.compile(f"(?:{numbers.PLAIN})?", re.ASCII)
_FORMS = {
    Content.KEY: re.compile(f"(?!{keys.SCIENTIFIC}).*", re.DOTALL),
    Content.DATE: re.compile(f"(?:{dates.ISO})?", re.ASCII),
    Content.NUMBER: _NUMBER,
    Content.MEASURE: _NUMBER,
}
_TOTAL = re.compile(TOTAL_LABEL)


def is_plain(head: Head, dialect: CsvDialect, finder: ColumnFinder) -> bool:
    """Whether it is whole, has no quotes, and its dates and numbers are as programs write them."""
    if not head.decodes or '"' in head.text:
        return False
    found = finder.matches(dialect.names)
    typed = {name: _FORMS[kind] for name, kind in finder.table.columns.items() if kind in _FORMS}
    lines = head.text.split(dialect.line_end)
    if typed.keys() - found.keys() or any(re.search("[\r\n]", line[:-1]) for line in lines):
        return False
    filled = [line for line in lines if line.strip(TRIMMED_BY_SPARK + dialect.separator)]
    rows = [line.split(dialect.separator) for line in filled[len(dialect.top_rows) :]]
    firsts = (next((cell for cell in map(str.strip, row) if cell), "") for row in rows)
    if any(map(_TOTAL.match, firsts)):
        return False
    return all(
        form.fullmatch(row[at].strip(TRIMMED_BY_SPARK))
        for name, form in typed.items()
        for at in found[name]
        for row in rows
        if at < len(row)
    )
