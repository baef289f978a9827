"""Finds the fields of nested columns, such as `period.start` in Stripe's invoice lines.

JSON and Parquet files hold such a column as an object. A warehouse's CSV export holds it as JSON
text. Airbyte may also wrap each whole record in `_airbyte_data`.

A folded name has no case, accents or punctuation. A column's `cells` are its text in each row.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.words import fold
from churn_etl.sql import backticked

# Only so many rows of a nested column are parsed.
MAX_ROWS = 20_000
# Columns that hold a whole record, and so add nothing to their fields' names. `listed_rows` makes
# `_line`.
_WRAPPERS = ("_airbyte_data", "_line")


class Field(NamedTuple):
    """A column, or a field within one."""

    sample: ColumnSample
    # The column's name, and then the keys that lead to the field.
    path: tuple[str, ...]
    # Whether the column is text that holds JSON, and not an object that SQL can reach into.
    is_json_text: bool = False

    @property
    def flat_name(self) -> str:
        """The quoted name that the field has once `flattening` has made it a column."""
        return backticked("_".join(name for name in self.path if name not in _WRAPPERS))

    @property
    def sql(self) -> str:
        """SQL that takes the field out of its column."""
        column, *keys = map(backticked, self.path)
        if keys and self.is_json_text:
            # Sail has no JSON functions. Each key is looked for after the one above it.
            above = "".join(f'"{key}": *[{{].*?' for key in self.path[1:-1])
            pattern = f'{above}"{self.path[-1]}": *(?:null|"?([^",}}]*))'
            return f"nullif(regexp_extract({column}, '{pattern}', 1), '')"
        # The translation of SQL for Sail takes names of up to three parts, so a longer one is put
        # in brackets.
        return f"({column}).{'.'.join(keys)}" if keys[2:] else ".".join([column, *keys])


def flattening(fields: Iterable[Field], source: str) -> str:
    """Returns a query that gives each field a column. `source` is a table's name or a subquery."""
    items = dict.fromkeys(f"  {field.sql} AS {field.flat_name}" for field in fields)
    return "SELECT\n" + ",\n".join(items) + f"\nFROM {source}"


def fields_of(table: TableSample, wanted: Collection[str]) -> dict[str, Field]:
    """Returns the table's plain columns, and the nested fields that are `wanted`, by folded name.

    A field's name is its path, so `period.start` folds as a flat `period_start` does. An object is
    not returned itself, and a list is returned only if some row has an item in it.
    """
    found = {}
    for column in table.columns:
        name = "" if column.name in _WRAPPERS else fold(column.name)
        if not _holds_objects(column):
            found[name.removesuffix("utc")] = Field(column, (column.name,))
        elif any(each.startswith(name) for each in wanted):
            values = [*map(_parsed, column.cells[:MAX_ROWS])]
            found |= dict(_within(name, (column.name,), values, wanted, not column.is_nested))
    return found


def listed_rows(table: TableSample, path: str) -> tuple[TableSample, str] | None:
    """Returns a table with a row for each line of the invoices in `table`, and SQL that gives it.

    `path` names the list of lines within an invoice, such as "lines.data". The result is None if
    the invoices lack that list or an `id`.

    The new table has each line as `_line`, with its `invoice_id` and any of Airbyte's own columns.
    The SQL is a subquery that reads the invoices from the table `invoices_export`.
    """
    fields = fields_of(table, ["id", fold(path)])
    if not fields.keys() >= {"id", fold(path)}:
        return None
    kept = {"invoice_id": fields["id"]} | {
        field.sample.name: field for key, field in fields.items() if key.startswith("airbyte")
    }
    lists = [json.loads(cell or "[]") for cell in fields[fold(path)].sample.cells]
    columns = [
        ColumnSample(
            key, [c for c, items in zip(f.sample.cells, lists, strict=False) for _ in items]
        )
        for key, f in kept.items()
    ]
    lines = [json.dumps(item) for items in lists for item in items]
    columns.append(ColumnSample("_line", lines, is_nested=True))
    selected = ", ".join(f"{field.sql} AS {backticked(key)}" for key, field in kept.items())
    exploded = f"explode({fields[fold(path)].sql}) AS _line"
    query = f"(SELECT {selected}, {exploded} FROM invoices_export) AS listed"
    is_whole = table.is_whole and len(lists) == len(table.rows)
    return replace(table, columns=columns, is_whole=is_whole), query


def _holds_objects(column: ColumnSample) -> bool:
    """Returns whether the column is nested, or its first filled cell looks like JSON."""
    first = next(filter(None, column.cells), "")
    return column.is_nested or bool(re.match(r'\{\s*["}]|\[\s*[{\]]', first))


def _parsed(cell: str) -> Any:
    """Returns the value of a cell of JSON, or None."""
    try:
        return json.loads(cell)
    except ValueError:
        return None


def _within(
    name: str, path: tuple[str, ...], values: Sequence[Any], wanted: Collection[str], is_text: bool
) -> Iterator[tuple[str, Field]]:
    """Yields the wanted fields at or under `path`, with their folded names.

    `name` is the folded name of `path`, and `values` has each row's parsed JSON there. `is_text`
    says that the file holds the column as JSON text.
    """
    objects = [value if isinstance(value, dict) else {} for value in values]
    if keys := dict.fromkeys(key for each in objects for key in each):
        for key in keys:
            inner = name + fold(key)
            if key.isidentifier() and any(each.startswith(inner) for each in wanted):
                below = [each.get(key) for each in objects]
                yield from _within(inner, (*path, key), below, wanted, is_text)
    elif name in wanted:
        is_list = any(isinstance(value, list) for value in values)
        # SQL cannot take a list out of text, nor rely on a field that is never filled.
        if any(value not in (None, []) for value in values) and not (is_list and is_text):
            write = json.dumps if is_list else str
            cells = ["" if value is None else write(value) for value in values]
            yield name, Field(ColumnSample(".".join(path), cells), path, is_text)
