"""Proposes the key `months`: how many months a subscription's amount pays for, which is its term.

A `Reading` is one way to find the terms. Its `values` are each row's months, or None where the cell
is not understood. Its `sql` gives the months as a number, even where churn.toml only names a column
of words. A `Proposal` holds the possible readings, and any doubts, which are sentences for the
user. With several readings or a doubt, `init` asks the user.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. Its name `means` something if all of it fits words.toml, and `mentions` it if one word does.
`term` gives the months in a word such as "annual", or None.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from statistics import median

from churn_etl.init.draft import Proposal, Reading, shown, sql_text
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.statuses import lower_case
from churn_etl.init.words import (
    DAYS_A_MONTH,
    ends_with,
    means,
    mentions,
    months_in_days,
    says,
    term,
    words_of,
)

_USUAL_TERMS = {"1", "3", "6", "12", "24", "36"}
_TERM_NAMES = {
    round(12 / 52, 9): "a week",
    1: "a month",
    3: "a quarter",
    6: "six months",
    12: "a year",
    24: "two years",
}
_MOST_LABELS = 200


def constant_term(table: TableSample, months: float) -> Reading:
    """Returns the reading in which every row has this term, which is one of `_TERM_NAMES`."""
    label = f"Each amount pays for {_TERM_NAMES[months]}"
    return Reading(months, str(months), [months] * len(table.rows), label)


def term_readings(table: TableSample, taken: Collection[ColumnSample] = ()) -> list[Reading]:
    """Returns the ways to read each row's term from the columns that are not `taken`.

    The term may be a word ("annual"), a number of months or days, or a unit and a count in two
    columns ("month" and 3).
    """
    free = [column for column in table.columns if column not in taken]
    units = [*filter(_holds_words_for_terms, free)]
    # A plan may be called "Year", so prefer a column with a name such as `interval`.
    units = [column for column in units if means(column.name, "months")] or units
    numbers = [column for column in free if column.kind == "number"]
    counts = [column for column in numbers if means(column.name, "term_count")]
    if len(units) == 1 and counts:
        # "monthly" is a whole term, so a number beside it may count something else.
        are_units = not any(
            cell.lower().endswith(("ly", "annual")) for cell in units[0].cell_counts
        )
        if are_units or all(set(count.cell_counts) == {"1"} for count in counts):
            return [_unit_times_count(table, units[0], count) for count in counts]
    found = [_from_words(unit, {cell: term(cell) for cell in unit.cell_counts}) for unit in units]
    return found + [each for column in numbers for each in _from_numbers(table, column)]


def _holds_words_for_terms(column: ColumnSample) -> bool:
    """Returns whether a text column is named like `interval`, or half of its values are terms."""
    if column.kind != "text" or column.is_flag or len(column.cell_counts) > _MOST_LABELS:
        return False
    known = sum(len(cell) > 2 and bool(term(cell)) for cell in column.cell_counts)
    return means(column.name, "months") or 2 * known >= len(column.cell_counts)


def _cases(subject: str, months: Mapping[str, float | None], otherwise: str = "") -> str:
    """Returns a SQL CASE that turns the expression `subject` into months.

    `months` maps SQL literals, such as `'annual'`, to their months. `otherwise` is an ELSE clause.
    """
    whens = (f"WHEN {value} THEN {size:.9g}" for value, size in months.items() if size)
    return f"CASE {subject} {' '.join(whens) or 'WHEN NULL THEN 1'}{otherwise} END"


def _from_words(column: ColumnSample, months: Mapping[str, float | None]) -> Reading:
    """Returns the reading of a column of words such as "annual". `months` has each word's term.

    If a run knows all the words, churn.toml only names the column. If not, as with "jährlich", it
    gets SQL that translates them.
    """
    by_text = {sql_text(cell.lower()): size for cell, size in months.items()}
    sql, values = _cases(lower_case(column), by_text), column.each(months.get)
    label = f"{shown(column.name)} says what each amount pays for"
    if all(size == term(cell, foreign=False) for cell, size in months.items()):
        return Reading(column.name, sql, values, label)
    return Reading.computed(sql, values, label)


def _from_days(column: ColumnSample, days: Sequence[Decimal]) -> Reading:
    """Returns the reading of a term in days. 30 days are a month, and 365 a year."""
    months = {count: months_in_days(float(count)) for count in sorted(set(days)) if count > 0}
    by_number = {f"{count:f}": size for count, size in months.items()}
    sql = _cases(column.sql, by_number, f" ELSE {column.sql} / {DAYS_A_MONTH}")
    return Reading.computed(sql, [*map(months.get, days)], f"{shown(column.name)} is in days")


def _from_numbers(table: TableSample, column: ColumnSample) -> list[Reading]:
    """Returns the readings of a numeric column: in months, in days, or both if it could be either.

    The list is empty unless the column is named for a term, as `interval` and `contract_days` are.
    """
    name = column.name
    is_days = mentions(name, "days")
    bare = " ".join(word for word in words_of(name) if not means(word, "days"))
    is_term = means(bare, "months") or mentions(name, "commitment")
    if not is_term or any(mentions(name, other) for other in ("id", "amount", "trial")):
        return []
    counts = table.numbers(column)
    in_days = _from_days(column, counts)
    in_months = Reading.of(
        column, [float(n) or None for n in counts], f"{shown(name)} is in months"
    )
    if is_days:
        return [in_days]
    if mentions(name, "in_months") or set(column.cell_counts) <= _USUAL_TERMS:
        return [in_months]
    return [in_days, in_months]


def _unit_times_count(table: TableSample, unit: ColumnSample, count: ColumnSample) -> Reading:
    """Returns the reading of a term such as "month" in one column and 3 in another."""
    counts, is_in_days = table.numbers(count), unit.each(lambda cell: says(cell, "day"))
    sizes = {cell.lower(): term(cell) for cell in ("week", "month", "year", *unit.cell_counts)}
    per_unit = _cases(lower_case(unit), {sql_text(cell): size for cell, size in sizes.items()})
    sql = f"{count.sql} * {per_unit}"
    days = _from_days(count, [n * is_day for n, is_day in zip(counts, is_in_days, strict=True)])
    if words := [sql_text(cell) for cell in sizes if says(cell, "day")]:
        sql = f"IF({lower_case(unit)} IN ({', '.join(words)}), {days.sql}, {sql})"
    rows = zip(days.values, counts, unit.cells, strict=True)
    values = [own or float(n) * (sizes.get(cell.lower()) or 0) or None for own, n, cell in rows]
    return Reading.computed(sql, values, f"Every {shown(count.name)} {shown(unit.name)}")


def hinted_terms(table: TableSample, taken: Collection[ColumnSample]) -> list[Reading]:
    """Returns readings of the columns, outside `taken`, that only suggest terms of over a month.

    Examples are a plan called "Pro annual", and the numbers 1 and 12 under an unknown name. Each
    reading's label answers the question "how many months does an amount pay for?".
    """
    found = []
    for column in table.columns:
        name, cells = column.name, set(column.cell_counts)
        if column in taken or len(cells) > _MOST_LABELS:
            continue
        if column.kind == "number" and {"12"} <= cells <= _USUAL_TERMS:
            if not means(name, "amount", "quantity", "customer", "row_id", "trial_days"):
                label = f"{shown(name)} holds the number of months"
                found.append(Reading.of(column, [*map(float, table.numbers(column))], label))
        elif column.kind == "text" and not (means(name, "name") or ends_with(name, "email")):
            months = {cell: _term_within(cell) for cell in sorted(cells)}
            if any(size != 1 for size in months.values()):
                longer = {sql_text(cell.lower()): n for cell, n in months.items() if n != 1}
                sql = _cases(lower_case(column), longer, " ELSE 1")
                values = column.each(lambda cell: months.get(cell, 1))  # noqa: B023
                label = f"Take the term from words such as 'annual' in {shown(name)}"
                found.append(Reading.computed(sql, values, label))
    return found


def _term_within(label: str) -> float:
    """Returns the months that a label such as "Pro (annual)" or "Team 6 months" names, or 1."""
    words = label.replace("_", " ").replace("-", " ").replace("(", " ").split()
    pairs = map(" ".join, pairwise(words))
    named = (term(part) for part in (*pairs, *words) if len(part) > 2)
    return next(filter(None, named), 12 if mentions(label, "yearly") else 1)


def propose_months(
    table: TableSample,
    name: str,
    amounts: Sequence[Decimal],
    terms: Sequence[Reading],
    hints: Sequence[Reading],
) -> Proposal:
    """Returns the readings of `months` for the `amounts` of the price column called `name`.

    A name such as `monthly_fee` or `annual_price` gives the term. Otherwise `terms` do, which come
    from `term_readings`. Without either, the term is a month.

    The user is asked if there are several `terms`, if there are only `hints` (from `hinted_terms`),
    or if the amounts contradict the term. For example, a `monthly_fee` may be ten times as high on
    the annual plans. The user is also asked about a name such as `quarterly_fee`.
    """
    if _names_another_term(name):
        every_term = (constant_term(table, months) for months in _TERM_NAMES)
        doubt = f"{shown(name)} may be the price of neither a month nor a year."
        return Proposal([*terms, *every_term], [doubt])
    monthly = constant_term(table, 1)
    if mentions(name, "monthly") != mentions(name, "yearly"):
        stated = constant_term(table, 12) if mentions(name, "yearly") else monthly
        for reading in (*terms, *hints) if stated is monthly else ():
            prices = _Prices(amounts, reading)
            if prices.are_for_whole_terms:
                return Proposal([reading, stated], [f"{shown(name)} sounds monthly, but {prices}"])
        return Proposal([stated])
    if len(terms) != 1:
        return Proposal([*(terms or hints), monthly])
    prices = _Prices(amounts, terms[0])
    if prices.are_monthly:
        return Proposal([terms[0], monthly], [f"{shown(name)} may be a month's price: {prices}"])
    # A commitment, such as `contract_length`, says how long a customer is bound. The amount may
    # still be a month's.
    columns = [column for column in table.columns if column.sql in terms[0].sql]
    is_binding = all(mentions(column.name, "commitment") for column in columns)
    return Proposal([terms[0], monthly] if is_binding and not prices.are_for_whole_terms else terms)


def _names_another_term(name: str) -> bool:
    """Returns whether a price's name is like `quarterly_fee`, `semiannual` or `price_6_months`."""
    has_unit = mentions(name, "monthly") or mentions(name, "yearly")
    has_count = mentions(name, "term_multiple") or re.search(r"(?<!\d)(?!1\D)\d\d?(?!\d)", name)
    return mentions(name, "other_term") or bool(has_unit and has_count)


class _Prices:
    """Compares the median amounts of the shortest and the longest term, to see what they pay for.

    Say that monthly plans cost 50. If annual plans cost 45, the amounts `are_monthly`. If they cost
    500, the amounts `are_for_whole_terms`. In between, or if the longest term is under three times
    the shortest, neither is true.
    """

    def __init__(self, amounts: Sequence[Decimal], terms: Reading) -> None:
        by_term = defaultdict(list)
        for amount, months in zip(amounts, terms.values, strict=True):
            if amount > 0 and months:
                by_term[months].append(float(amount))
        self._terms = min(by_term, default=1), max(by_term, default=1)
        self._usual = [median(by_term[months] or [1]) for months in self._terms]
        longer, dearer = self._terms[1] / self._terms[0], self._usual[1] / self._usual[0]
        # A year costs about ten times a month. So under twice is a month's price, and six times or
        # more is a year's.
        self.are_monthly = longer >= 3 and dearer < 1 + (longer - 1) / 11
        self.are_for_whole_terms = longer >= 3 and dearer >= min(0.75 * longer, 6)

    def __str__(self) -> str:
        (short, long), (low, high) = self._terms, self._usual
        return f"it is usually {low:,.2f} for {short:.2g} month(s), and {high:,.2f} for {long:.3g}."
