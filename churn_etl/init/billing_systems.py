"""Recognises the export of a known billing system, such as Stripe, and drafts its churn.toml.

A layout describes one kind of export: its files, their columns, and Jinja templates of the SQL that
turns them into subscriptions. Each is a TOML file in layouts/, and layouts/shared.toml explains the
keys. A `Blank` is a value that the user must choose.

A table's columns hold the text of its first rows: `cells` has one for each row, and `cell_counts`
counts the distinct non-empty ones. `fold` drops case, accents and punctuation, for comparing names.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

import jinja2

from churn_etl.init.as_of import as_of_for_layout
from churn_etl.init.draft import (
    NO_CENTS,
    Answers,
    Blank,
    Draft,
    Keys,
    Option,
    choice,
    currencies,
    format_day,
    spelling_keys,
)
from churn_etl.init.nested_fields import Field, fields_of, flattening, listed_rows
from churn_etl.init.samples import ZONE_LETTERS, ColumnSample, TableSample
from churn_etl.init.sections import draft_from_columns
from churn_etl.init.statuses import involuntary_reasons
from churn_etl.init.words import fold, package_data
from churn_etl.sql import literal

Layout = Mapping[str, Any]

# A usual price of under so many cents a month could as well be in whole units.
_FEW_CENTS = 2000
# A loader is a tool that copies a billing system's tables, and leaves the amounts as they are.
# These are the starts of the column names that loaders add.
_LOADERS = ("_airbyte", "_dlt", "_fivetran")


class MatchedFile(NamedTuple):
    """The table that fits one of a layout's files."""

    table: TableSample
    # Keyed by the layout's name for each column.
    fields: dict[str, Field]
    # The paths of all the tables that fit equally well, including this one.
    rivals: list[str]
    # If the rows are a list nested in another file, as lines are in Stripe's invoices, this is the
    # subquery that takes them out.
    subquery: str = ""

    @property
    def columns(self) -> dict[str, ColumnSample]:
        """Each field as a column of cells, by the layout's name for it."""
        return {name: field.sample for name, field in self.fields.items()}

    @property
    def money(self) -> list[ColumnSample]:
        """The columns of money. A system that counts in cents has only whole numbers in them."""
        names = ("amount", "total", "tax", "discount")
        return [column for name, column in self.columns.items() if name in names]

    @property
    def has_decimals(self) -> bool:
        """Whether any money is written like 49.00 or 49.5."""
        cells = (cell for column in self.money for cell in column.cell_counts)
        return any(re.search(r"[.,](\d\d|[1-9])\b", cell) for cell in cells)

    @property
    def has_fraction(self) -> bool:
        """Whether any money is a number such as 49.50. An ambiguous 4,950 does not count."""
        clear = (column for column in self.money if len(self.table.decimal_marks(column)) < 2)
        # Rounding hides a float's error, as in 4949.9999999.
        return any(round(float(n), 2) % 1 for column in clear for n in self.table.numbers(column))


def draft_for(tables: Sequence[TableSample], answers: Answers) -> Draft:
    """Returns the draft of a churn.toml for these tables, with the user's `answers` applied.

    The first layout whose required files are all there gives the draft. Without one, the draft is
    worked out from the names and cells of the columns.
    """
    layouts = [*map(_load_layout, package_data("layouts/shared.toml")["layouts"])]
    for layout in layouts:
        files = _match_files(layout, tables)
        if all(name in files for name in layout["needs"]):
            draft = _from_layout(layout, files)
            break
    else:
        draft = draft_from_columns(tables, answers)
        _ask_for_history(draft, layouts, tables)
    draft.apply(answers)
    return draft


def _ask_for_history(
    draft: Draft, layouts: Sequence[Layout], tables: Sequence[TableSample]
) -> None:
    """Makes `amount` a question if the tables are an incomplete export of a known billing system.

    For example, Stripe's list of subscriptions has only today's prices, and the earlier ones are in
    its invoices. A layout's `signs` are sets of headers that identify its system, and its `export`
    is the message that says which files to export.
    """
    keys = draft.sections.get("subscriptions", {})
    suspects = [table for table in tables if table.path == keys.get("path")] or tables
    for layout in layouts:
        signs = ({"columns": {header: header for header in sign}} for sign in layout["signs"])
        if any(_match_file(sign, suspects) for sign in signs):
            price = keys.get("amount", Blank("no column of prices was found"))
            price = price if isinstance(price, Blank) else choice([price])
            question = f"{layout['export']} If no price ever changed: {price.question}"
            draft.sections["subscriptions"] = keys | {"amount": replace(price, question=question)}
            draft.notes.append(layout["export"])
            draft.preview = []
            return


def _load_layout(name: str) -> dict[str, Any]:
    """Returns the layout of this name, with the keys that it inherits filled in.

    It inherits from the layout that its key `like` names, or else from shared.toml. Of that
    layout's files, it takes only those that its key `borrows` lists.
    """
    own = package_data(f"layouts/{name}.toml")
    base = _load_layout(own["like"]) if "like" in own else package_data("layouts/shared.toml")
    files = {name: base["files"][name] for name in own.get("borrows", ())} | own["files"]
    merged = {key: base[key] | own.get(key, {}) for key in ("queries", "sections")}
    return base | own | merged | {"files": files}


def _match_files(layout: Layout, tables: Sequence[TableSample]) -> dict[str, MatchedFile]:
    """Returns the tables that fit the layout's files, by the layout's name for each.

    A table fills only the first file that it fits. A missing file may be a list that is nested in
    the invoices, under the path that its key `within` gives.
    """
    files: dict[str, MatchedFile] = {}
    # dlt makes tables of the objects inside events too, with the same columns as the real ones.
    free = [table for table in tables if "event__" not in table.name]
    for name, spec in layout["files"].items():
        if file := _match_file(spec, free):
            files[name] = file
            free = [table for table in free if table.path not in file.rivals]
    for name, spec in layout["files"].items():
        if name not in files and "within" in spec and "invoices" in files:
            listed = listed_rows(files["invoices"].table, spec["within"])
            if listed and (file := _match_file(spec, [listed[0]])):
                files[name] = file._replace(subquery=listed[1])
    return files


def _match_file(spec: Layout, tables: Sequence[TableSample]) -> MatchedFile | None:
    """Returns the table that best fits `spec`, a layout's description of one file, or None.

    The table's name must match the pattern `named`. The table must have all of `columns` and none
    of `without`, and the one with the most of `optional` wins. Each column has several spellings,
    and the first that holds data is taken. An empty column will do, unless `filled` lists it.
    """
    spellings = {
        name: [*map(fold, spelled.split())]
        for name, spelled in (spec["columns"] | spec.get("optional", {})).items()
    }
    unwanted = [*map(fold, spec.get("without", ()))]
    wanted = {*unwanted, *(each for spelled in spellings.values() for each in spelled)}
    fits = []
    for table in tables:
        if not re.search(spec.get("named", ""), table.name, re.IGNORECASE):
            continue
        fields, found = fields_of(table, wanted), {}
        for name, spelled in spellings.items():
            there = [fields[each] for each in spelled if each in fields]
            filled = [field for field in there if any(field.sample.cells)]
            if filled or (there and name not in spec.get("filled", ())):
                found[name] = (filled or there)[0]
        if spec["columns"].keys() <= found.keys() and fields.keys().isdisjoint(unwanted):
            fits.append((table, found))
    best = [fit for fit in fits if len(fit[1]) == max(len(found) for _, found in fits)]
    return MatchedFile(*best[0], [table.path for table, _ in best]) if best else None


def _from_layout(layout: Layout, files: Mapping[str, MatchedFile]) -> Draft:
    """Returns the draft for an export whose `files` fit this layout.

    The main file, with the amounts and their periods, is the first that the layout `needs`.
    `amount` becomes a question in two cases: the unit of the amounts is in doubt, or plans were
    changed and the file of credit notes is missing.
    """
    main = files[layout["needs"][0]]
    table, columns = main.table, main.columns
    amounts = table.numbers(columns["amount"])
    starts, ends = table.times(columns["start_at"]), table.times(columns["end_at"])
    # Nested fields are read for fewer rows than plain columns are.
    rows = [*zip(starts, ends, amounts, strict=False)]
    # A system that counts in cents may still export whole units, which then have decimals.
    has_decimals = any(file.has_decimals for file in files.values())
    # A fraction proves whole units, also for the main file if that has decimals too.
    witnesses = files.values() if main.has_decimals else [main]
    counts_cents = layout.get("cents", False) and not any(file.has_fraction for file in witnesses)
    in_cents = counts_cents and (_is_from_loader(table) or not has_decimals)
    codes = [file.columns["currency"] for file in files.values() if "currency" in file.columns]
    top = currencies(codes[:1])
    notes = [f"These are {layout['name']}.", *filter(None, [layout.get("note")])]
    draft = Draft(top, _sections(layout, files, in_cents), notes=notes)
    keys = draft.sections["subscriptions"]
    if table.is_whole and len(rows) == len(table.rows):
        draft.as_of = as_of_for_layout(rows, keys)
    if "reason" in keys:
        reasons = (file.columns["reason"] for file in files.values() if "reason" in file.columns)
        keys["involuntary"] = involuntary_reasons(reasons, layout["involuntary"])
    has_cents = counts_cents and top.get("currency") not in NO_CENTS.split()
    divisor = 100 if in_cents and has_cents else 1
    if has_cents and _is_unit_in_doubt(main, rows, has_decimals=has_decimals):
        # The query is written for the likelier unit, and the other answer corrects its result.
        per_unit = _cents_per_unit("currency")
        cents = "amount" if in_cents else {"sql": f"amount / {per_unit}"}
        whole_units = {"sql": f"amount * {per_unit}"} if in_cents else "amount"
        keys["amount"] = Blank(
            f"Is an amount of {max(amounts):f} in cents, or in whole units?",
            (Option(cents, "cents"), Option(whole_units, "whole units")),
        )
        draft.sections.pop("reconcile", None)
    if "credits" in layout["files"] and "credits" not in files:
        lines = zip(columns["subscription"].cells, starts, ends, strict=True)
        periods = {(subscription, end, start) for subscription, start, end in lines if start != end}
        # Lines that end together and start apart are changes, whose other half is a credit.
        if len(periods) > len({period[:2] for period in periods}) and min(amounts) >= 0:
            keys["amount"] = _asking_for_credits(layout, keys["amount"])
    customer = columns.get("customer") or columns["invoice"]
    read = (
        (name, format_day(start), format_day(end), f"{amount / divisor:,.2f}")
        for name, (start, end, amount) in zip(customer.cells, rows, strict=False)
    )
    # The preview skips one-off charges, which have no end or end on their first day.
    shown = islice((row for row in read if row[2] not in ("", row[1])), 3)
    draft.preview = [
        (customer.name, "first day", "first day without service", columns["amount"].name),
        *shown,
    ]
    return draft


def _asking_for_credits(layout: Layout, amount: str | Blank) -> Blank:
    """Returns the question that asks for the credit notes. It keeps any question about the unit."""
    if isinstance(amount, Blank):
        question = f"{layout['export']} If no change was credited: {amount.question}"
        return replace(amount, question=question)
    return Blank(layout["export"], [Option(amount, "no change was credited")])


def _cents_per_unit(currency: str) -> str:
    """Returns SQL for how many of a currency's smallest units make a whole one: 1 for the yen.

    `currency` is SQL for its code.
    """
    no_cents = ", ".join(map(literal, NO_CENTS.split()))
    return (
        f"CASE WHEN upper({currency}) IN ({no_cents}) THEN 1"
        f" WHEN upper({currency}) IN ('BHD', 'JOD', 'KWD', 'OMR', 'TND') THEN 1000 ELSE 100 END"
    )


def _is_unit_in_doubt(
    file: MatchedFile,
    rows: Sequence[tuple[datetime | None, datetime | None, Decimal]],
    *,
    has_decimals: bool,
) -> bool:
    """Returns whether the amounts of a system that counts in cents could be in either unit.

    It is for a file without a fraction such as 49.50. A loader such as Fivetran writes cents, so
    only decimals cast doubt on its file. In any other file, decimals alone prove nothing, since
    4900.00 may be cents. They must come with a header such as "Period Start", which suggests a file
    made for people. Without decimals, such a header casts doubt on cents, as do very low prices.

    Each row is a start, an end and an amount.
    """
    if _is_from_loader(file.table):
        return has_decimals
    is_titled = " " in file.columns["start_at"].name
    if has_decimals:
        return not is_titled
    monthly = [
        amount / max(1, round((end - start).days / 30))
        for start, end, amount in rows
        if start and end and amount > 0
    ]
    return bool(monthly) and (is_titled or median(monthly) < _FEW_CENTS)


def _is_from_loader(table: TableSample) -> bool:
    return any(column.name.startswith(_LOADERS) for column in table.columns)


def _sections(layout: Layout, files: Mapping[str, MatchedFile], in_cents: bool) -> dict[str, Keys]:
    """Returns the sections of churn.toml, by heading.

    Each file gets a [tables.NAME] section. A nested file gets two: [tables.NAME_export] reads it,
    and [tables.NAME] flattens it. The layout's own sections, such as [subscriptions], follow with
    their templates rendered. One whose query renders as empty, because its file is missing, is left
    out.
    """
    sections: dict[str, Keys] = {}
    templates = jinja2.Environment(loader=jinja2.DictLoader(layout["queries"]), trim_blocks=True)
    templates.globals.update(
        in_cents=in_cents,
        cents_per_unit=_cents_per_unit,
        says_prorated=layout.get("says_prorated", False),
    )
    has_listed_rows = any(file.subquery for file in files.values())
    for name, file in files.items():
        is_nested = has_listed_rows or any(field.path[1:] for field in file.fields.values())
        templates.globals[name] = {
            key: _column_sql(name, key, field) for key, field in file.fields.items()
        }
        several = choice(file.rivals)
        several = replace(several, question=f"{several.question}, or a pattern for all")
        place = {"path": file.table.path if len(file.rivals) == 1 else several}
        place |= spelling_keys(file.table, file.columns.get("amount"))
        if not is_nested:
            sections[f"tables.{name}"] = place
            continue
        if not file.subquery:
            sections[f"tables.{name}_export"] = place
        query = flattening(file.fields.values(), file.subquery or f"{name}_export")
        sections[f"tables.{name}"] = {"sql": query}
    known = {key for file in files.values() for key in file.fields}
    for heading, keys in layout["sections"].items():
        texts = {key: text for key, text in keys.items() if isinstance(text, str)}
        filled = keys | {
            key: templates.from_string(source).render().strip() for key, source in texts.items()
        }
        filled["attributes"] = [name for name in keys["attributes"] if name in known]
        if filled["sql"]:
            sections[heading] = {key: value for key, value in filled.items() if value}
    return sections


def _column_sql(table: str, name: str, field: Field) -> str:
    """Returns SQL for a column that the layout calls `name`.

    A name that ends in _at is a time. It is cast, after dropping any zone letters such as PST. In a
    nested field, a whole number is a time in seconds since 1970.
    """
    sql, cells = f"{table}.{field.flat_name}", field.sample.cell_counts
    if not name.endswith("_at"):
        return sql
    if field.path[1:] and cells and all(cell.removesuffix(".0").isdecimal() for cell in cells):
        return f"timestamp_seconds(CAST({sql} AS BIGINT))"
    if any(re.search(ZONE_LETTERS, cell) for cell in cells):
        sql = f"left({sql}, 19)"
    return f"CAST({sql} AS TIMESTAMP)"
