"""Drafts [exchange_rates] from a table with a currency, a date and a rate, and offers its rates."""

from collections.abc import Sequence
from dataclasses import replace

from churn_etl.init.column_roles import customer_columns, rows_by_key
from churn_etl.init.draft import Blank, Draft, Option, Proposal, Reading, shown, spelling_keys
from churn_etl.init.samples import TableSample
from churn_etl.init.words import fold


def holds_rates(table: TableSample) -> bool:
    """Returns whether the table has one currency, one date and one rate, and no customer."""
    found = (
        table.columns_meaning("currency", "text"),
        table.columns_of_kind("date"),
        table.columns_meaning("exchange_rate", "number"),
    )
    return all(len(columns) == 1 for columns in found) and not customer_columns(table)


def add_exchange_rates(draft: Draft, tables: Sequence[TableSample]) -> None:
    """Adds [exchange_rates] to the draft, if the subscriptions are in several currencies.

    `tables` must be those for which `holds_rates` is true. Nothing is added unless there is just
    one, and it has a rate for one of the other currencies.

    With several currencies, the top-level key `rates` is a question (a `Blank`) that asks for a
    fixed rate for each, as in "{ EUR = ? }". The table's latest rates become answers to it. A rate
    may be quoted either way round, so that is a question too, unless the column's name says, as
    `rate_to_usd` does.
    """
    fixed, own = draft.top.get("rates"), draft.top.get("currency", "")
    if len(tables) != 1 or not isinstance(fixed, Blank) or "subscriptions" not in draft.sections:
        return
    [table] = tables
    [code], [day] = table.columns_meaning("currency", "text"), table.columns_of_kind("date")
    [rate] = table.columns_meaning("exchange_rate", "number")
    numbers, codes = table.numbers(rate), code.each(str.upper)
    last_rows = (rows[-1] for rows in rows_by_key(codes, table.times(day)))
    latest = {codes[row]: float(numbers[row]) for row in last_rows if numbers[row] > 0}
    latest = {name: worth for name, worth in latest.items() if f" {name} = ?" in fixed.question}
    if not latest:
        return
    inverse = {name: round(1 / worth, 8) for name, worth in latest.items()}
    first = min(latest)
    # Each way round has a `Reading`, which is the value for the key `rate`, and its fixed rates.
    ways = [
        (Reading.of(rate, (), f"1 {first} is now {latest[first]:g} {own}"), latest),
        (
            Reading.computed(
                f"1 / CAST({rate.sql} AS DOUBLE)", (), f"1 {own} is now {latest[first]:g} {first}"
            ),
            inverse,
        ),
    ]
    if fold(rate.name).endswith((f"to{own.lower()}", f"in{own.lower()}")):
        del ways[1]
    options = [
        Option(rates, f"The latest in {shown(table.path)}: {way.label}") for way, rates in ways
    ]
    draft.top["rates"] = replace(fixed, options=options)
    draft.sections["exchange_rates"] = {
        "path": table.path,
        "currency": code.name,
        "date": day.name,
        "rate": Proposal([way for way, _ in ways]).value("which way round is the rate?"),
        **spelling_keys(table, rate),
    }
