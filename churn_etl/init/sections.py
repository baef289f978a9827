"""Drafts a churn.toml for tables that come from no known billing system.

It decides which table holds the subscriptions, and gives each other table a section: [charges] for
payments, [customers] or [events.NAME]. A `Blank` is a value that the user must choose, and
`answers` are the choices so far, by section and key.

A `ReshapedTable` is a table after any query that it needs to have a row for each subscription
period. Its `files` are the tables that the query reads, and `files["subscriptions"]` is the main
one.

A column's name `means` something if all of it fits words.toml, and `mentions` it if one word does.
A column's `cell_counts` count its distinct non-empty cells.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from churn_etl.init.as_of import as_of_for_tables
from churn_etl.init.billing_terms import term_readings
from churn_etl.init.charges import charge_keys
from churn_etl.init.column_roles import customer_columns, price_columns, start_columns
from churn_etl.init.draft import (
    Answers,
    Blank,
    Draft,
    Keys,
    Option,
    choice,
    currencies,
    shown,
    single_name_or_blank,
    spelling_keys,
)
from churn_etl.init.exchange_rates import add_exchange_rates, holds_rates
from churn_etl.init.reshaping import ReshapedTable, reshape
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.subscriptions import SubscriptionsSection
from churn_etl.init.words import fold, means, mentions

_MOST_CATEGORIES = 30
_PARTS = "If they are parts of one table, put them in a subfolder, and run init again."
_MONTHS = Blank("the months that an amount pays for, as a number or a column")
_SILENCE = Blank(
    "after how many days without a payment has a customer left?",
    [
        Option(45, "They pay every month"),
        Option(105, "Some pay every quarter"),
        Option(380, "Some pay every year"),
    ],
)


def draft_from_columns(samples: Sequence[TableSample], answers: Answers) -> Draft:
    """Returns the draft for these tables, judged by their column names and values.

    The subscriptions are the table with a price and a start. A business with only charges needs no
    such table. If it is unclear which table that is, the draft only asks for it.
    """
    rates = [table for table in samples if holds_rates(table)]
    tables = [table for table in samples if table.columns and table not in rates]
    charges = [table for table in tables if _are_charges(table)]
    chosen = candidates = _candidates([t for t in tables if t not in charges], bool(charges))
    answered = answers.get("subscriptions", {})
    if path := answered.get("path"):
        chosen = [shape for shape in candidates if shape.table.path == path.value]
    draft, subscriptions = Draft(), None
    if len(chosen) == 1:
        subscriptions = SubscriptionsSection(chosen[0], answered)
        _add_subscriptions(draft, subscriptions)
        ids = set(subscriptions.customers)
    elif charges and not candidates:
        draft.top["silence_days"] = _SILENCE
        ids = set(customer_columns(charges[0])[0].cell_counts)
    else:
        return _asking_for_the_table(candidates, samples)
    taken = [shape.files["subscriptions"] for shape in candidates]
    for table in tables:
        if table not in taken:
            _add_section(draft, table, ids, answers, are_charges=table in charges)
    draft.apply(answers)
    by_path = {table.path: table for table in tables}
    used = {
        heading: by_path[keys["path"]]
        for heading, keys in draft.sections.items()
        if heading not in draft.left_out
        and type(keys.get("path")) is str
        and keys["path"] in by_path
    }
    draft.as_of = as_of_for_tables(subscriptions, used, draft.sections)
    used |= {"subscriptions": subscriptions.table} if subscriptions else {}
    draft.top |= currencies(
        column
        for heading, table in used.items()
        if draft.sections[heading].get("currency")
        for column in table.columns_meaning("currency", "text")
    )
    add_exchange_rates(draft, rates)
    if subscriptions and "customers" not in draft.sections:
        _add_names(draft, chosen[0].files["subscriptions"])
    return draft


def _candidates(tables: Sequence[TableSample], has_charges: bool) -> list[ReshapedTable]:
    """Returns the tables that are likeliest to hold the subscriptions, each after its query.

    Best is a table with a price and a start. Next is one with a price, a date and a billing term.
    Failing those, a business that `has_charges` needs none. For any other, the result is the tables
    with a start, or else those with a price and a date, or else all.
    """
    shapes = [reshape(table, tables) for table in tables]
    started = [shape for shape in shapes if shape.period or start_columns(shape.table)]
    priced = [
        shape
        for shape in shapes
        if price_columns(shape.table) and shape.table.columns_of_kind("date")
    ]
    both = [shape for shape in started if shape in priced]
    # Invoice lines, known by their column for proration, keep the history that a table of
    # subscriptions overwrites.
    likeliest = [shape for shape in both if shape.table.columns_meaning("proration")] or both
    return (
        likeliest
        or [shape for shape in priced if term_readings(shape.table)]
        or ([] if has_charges else started or priced or shapes)
    )


def _asking_for_the_table(
    candidates: Sequence[ReshapedTable], samples: Sequence[TableSample]
) -> Draft:
    """Returns a draft that asks which table holds the subscriptions, and knows nothing else."""
    path = Blank(
        "which table has a row for each subscription?",
        [Option(shape.table.path, shown(shape.table.path)) for shape in candidates],
        [
            *(
                f"{shown(table.path)}: {' '.join(table.note.split())}"
                for table in samples
                if table.note
            ),
            "To have the rest filled in, run init in a terminal, or on that table alone.",
        ],
    )
    roles = dict.fromkeys(("customer", "start", "end", "amount"), Blank("one of its columns"))
    return Draft(sections={"subscriptions": {"path": path, **roles, "months": _MONTHS}})


def _add_subscriptions(draft: Draft, section: SubscriptionsSection) -> None:
    """Adds [subscriptions], and a [tables.NAME] section for each table that its query reads."""
    if section.shape.query:
        for name, table in section.shape.files.items():
            draft.sections[f"tables.{name}"] = {"path": table.path}
    attributes = _attribute_columns(section.table, draft)
    draft.sections["subscriptions"] = section.keys | {"attributes": attributes}
    draft.preview, draft.notes = section.first_rows(), section.notes


def _are_charges(table: TableSample) -> bool:
    """Returns whether the table seems to hold customers' payments, not refunds or line items."""
    names = (table.name, *(column.name for column in table.columns_of_kind("date")))
    is_other = re.search("refund|credit|fail|line|item", table.name.lower())
    is_named = any(mentions(name, "charges") for name in names)
    is_priced = price_columns(table) and table.columns_of_kind("date") and not start_columns(table)
    return is_named and not is_other and bool(is_priced and customer_columns(table))


def _add_section(
    draft: Draft, table: TableSample, ids: set[str], answers: Answers, *, are_charges: bool
) -> None:
    """Adds the table to the draft as charges, customers or an event log, if it is one of them.

    `ids` are the known customers. One of the table's columns must match them: at least half of the
    smaller set must be in the other. A list of customers has each id once, and an event log has a
    date. If several tables fit one section, its `path` becomes a choice between them.
    """
    stem = table.stem
    is_customer_list = mentions(stem, "customers") and not are_charges
    named = customer_columns(table) + (table.columns_meaning("row_id") if is_customer_list else [])
    id_columns = [
        candidate
        for candidate in named
        if 2 * len(ids & set(candidate.cell_counts))
        >= min(len(ids), len(candidate.cell_counts))
        > 0
    ]
    if not id_columns:
        return
    keys: Keys = {"path": table.path, "customer": single_name_or_blank(id_columns)}
    dates = table.columns_meaning("date", "date") or table.columns_of_kind("date")
    if are_charges:
        amounts, notes = charge_keys(table)
        heading, keys = "charges", keys | {"date": single_name_or_blank(dates)} | amounts
        draft.notes += notes
    elif max(id_columns[0].cell_counts.values()) == 1 and (
        is_customer_list or not dates or _customer_roles(table, id_columns)
    ):
        heading = "customers"
        keys |= _customer_roles(table, id_columns) | {
            "attributes": _attribute_columns(table, draft)
        }
    elif dates and not (is_customer_list or (start_columns(table) and price_columns(table))):
        # Another list of subscriptions is no log. Its ends would tell a model who leaves.
        heading = f"events.{stem or 'log'}"
        numbers = (
            column.name for column in table.columns_of_kind("number") if column not in id_columns
        )
        measures = [name for name in numbers if not mentions(name, "id")]
        keys |= {"date": single_name_or_blank(dates), "measures": measures} | spelling_keys(table)
    else:
        return
    if chosen := answers.get(heading, {}).get("path"):
        if chosen.value != table.path:
            return
    elif existing := draft.sections.get(heading):
        path = existing["path"]
        rivals = [option.value for option in path.options] if isinstance(path, Blank) else [path]
        keys["path"] = replace(choice([*rivals, table.path]), details=[_PARTS], is_closed=True)
    draft.sections[heading] = keys


def _customer_roles(table: TableSample, taken: Sequence[ColumnSample]) -> Keys:
    """Returns the keys `name`, `owner` and `parent`, each if just one column fits it.

    `taken` are the columns of customer ids. The owner is the account's manager, and the parent is
    the customer that an account belongs to.
    """
    labels: Keys = {}
    for role in ("name", "owner"):
        found = [column for column in table.columns_meaning(role, "text") if column not in taken]
        labels |= {role: found[0].name} if len(found) == 1 else {}
    # A parent is another customer's id, and not a holding company's name.
    ids = {cell for column in taken for cell in column.cell_counts}
    parents = [c for c in table.columns_meaning("parent") if not ids.isdisjoint(c.cell_counts)]
    labels |= {"parent": parents[0].name} if len(parents) == 1 else {}
    return labels


def _add_names(draft: Draft, table: TableSample) -> None:
    """Adds a [customers] section that takes names, owners and parents from the subscriptions table.

    That table repeats them on each of a customer's rows, so a query keeps one for each customer.
    """
    id_columns = customer_columns(table)
    if len(id_columns) == 1 and (labels := _customer_roles(table, id_columns)):
        sql = {column.name: column.sql for column in table.columns}
        picks = ", ".join(f"max({sql[str(name)]}) AS {role}" for role, name in labels.items())
        draft.sections["tables.subscriptions"] = {"path": table.path}
        draft.sections["customers"] = {
            "sql": f"SELECT {id_columns[0].sql} AS customer, {picks} FROM subscriptions GROUP BY 1",
            "where": "customer IS NOT NULL",
            **{role: role for role in ("customer", *labels)},
        }


def _attribute_columns(table: TableSample, draft: Draft) -> list[str]:
    """Returns the names of the text columns to segment customers by, such as plan or country.

    A column is taken if it has a name such as those, or a few values that repeat. Few values are
    not enough for a column such as a status, which would tell a churn model who has left. A column
    that [subscriptions] already lists is left out.
    """
    earlier = draft.sections.get("subscriptions", {}).get("attributes", ())
    found = []
    for column in table.columns_of_kind("text"):
        name, most_values = column.name, min(_MOST_CATEGORIES, column.cell_counts.total() / 4)
        has_role = means(
            name, "customer", "name", "owner", "parent", "email", "currency", "reserved"
        )
        is_revealing = any(
            mentions(name, word) for word in ("id", "end", "notice", "status", "reason")
        )
        looks_like_category = 1 < len(column.cell_counts) <= most_values and not (
            has_role or is_revealing or column.is_flag
        )
        is_category = looks_like_category or means(name, "category")
        if is_category and fold(name) not in map(fold, earlier):
            found.append(name)
    return found
