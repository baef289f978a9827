"""Makes one question of the columns that `init` cannot explain, and that might change the figures.

Such a date, flag, short list of labels or number might say which rows are paid, when they stop, or
what the amount pays for. So a word that `init` lacks costs a question, and not a wrong figure. The
question is a `Blank` under the key `where` in churn.toml, and each answer is an `Option`.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. A flag is a column with only words for yes and no. `means`, `mentions`, `ends_with` and
`says` look up names and cells in words.toml.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress, pairwise

from churn_etl.init.draft import Blank, Conditions, Option, shown
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.statuses import KeptRows, is_among
from churn_etl.init.words import ends_with, fold, means, mentions, says, words_of

# A text column with more values than this is free text or an id, and not a list of labels.
_MOST_LABELS = 20
_MOST_LABELS_SHOWN = 8
_CONTACT = re.compile(r"\S+@\S+\.\w+|https?://\S+")


@dataclass(frozen=True)
class Stakes:
    """The money that each row of a table stands for, to show how much a question matters."""

    table: TableSample
    # For each row, whether its status lets it count and it has an amount. Nothing is at stake in
    # the other rows.
    paid: Sequence[bool]
    amounts: Sequence[Decimal]
    # The text after the first sum of money in a message: " a month", or "" for payments.
    unit: str

    def by_value(self, name: str, labels: Iterable[str]) -> str:
        """Returns a line such as "Stage: Won (3 rows, 1,600 a month), Lost (1 row, 2,000)".

        `name` is the column's, and `labels` has a label for each row. Only paid rows are counted.
        """
        rows: Counter[str] = Counter()
        money: dict[str, Decimal] = {}
        for label, amount in compress(zip(labels, self.amounts, strict=True), self.paid):
            rows[label] += 1
            money[label] = money.get(label, Decimal(0)) + amount
        parts = [
            f"{shown(label) or 'blank'} ({rows_and_money(count, money[label])}"
            f"{'' if at else self.unit})"
            for at, (label, count) in enumerate(rows.most_common(_MOST_LABELS_SHOWN))
        ]
        more = [f"and {len(rows) - len(parts):,} more"] * (len(rows) > len(parts))
        return f"{shown(name)}: {', '.join(parts + more)}"

    def values(self, column: ColumnSample) -> Counter[str]:
        """Returns how often each cell, blank ones too, occurs in the paid rows."""
        return Counter(compress(column.cells, self.paid))

    def left_out(self, rows: KeptRows) -> Iterator[str]:
        """Yields a note for each status column that drops rows, with their number and money."""
        for column, dropped in rows.explained.items():
            if values := [cell for cell in column.cell_counts if cell.lower() in dropped]:
                amounts = [*compress(self.amounts, column.each(values.__contains__))]
                stake = rows_and_money(len(amounts), sum(amounts, Decimal(0)))
                yield (
                    f"{self.table.path}: left out where {shown(column.name)} is"
                    f" {' or '.join(map(shown, values))} ({stake}{self.unit})."
                )


def rows_and_money(rows: int, money: Decimal) -> str:
    """Returns text such as "3 rows, 1,600"."""
    return f"{rows:,} row{'s' * (rows != 1)}, {f'{money:,.2f}'.removesuffix('.00')}"


def unexplained_columns(stakes: Stakes, explained: Collection[ColumnSample]) -> list[ColumnSample]:
    """Returns the columns to ask about, which are neither `explained` nor plainly descriptive.

    `explained` are the columns whose effect on the figures the caller already knows.
    """
    return [
        column
        for column in stakes.table.columns
        if column not in explained and not _is_descriptive(column, stakes)
    ]


def _is_descriptive(column: ColumnSample, stakes: Stakes) -> bool:
    """Returns whether the column is a constant, an id, a name, a contact, a place or a note.

    A column is a constant if all paid rows have the same cell. A category, such as the plan, is
    descriptive too, unless it has a label such as "Lifetime".
    """
    name, values, table = column.name, stakes.values(column), stakes.table
    if len({cell.lower() for cell in values}) < 2 or column.is_nested:
        return True
    if column.kind == "date":
        return means(name, "created", "version", "descriptive")
    if column.is_flag and not means(name, "row_id", "category"):
        return False
    if means(name, "category") or fold(name).endswith("description"):
        return not any(map(_may_not_recur, values))
    if means(name, "name", "owner", "email", "customer", "descriptive"):
        return True
    if means(name, "row_id") and "" not in values:
        return True
    if ends_with(name, "descriptive") or all(
        _CONTACT.fullmatch(cell) for cell in column.cell_counts
    ):
        return True
    if fold(name).endswith("state") and any(mentions(c.name, "address") for c in table.columns):
        # Beside an address, a state is a place, unless it has a word that a status has.
        return not any(says(cell, "running", "paid", "ended", "void") for cell in values)
    is_varied = len(values) > _MOST_LABELS or (
        len(values) > _MOST_LABELS_SHOWN and column.is_unique
    )
    if "" in values:
        # Whether the cell is filled may matter, as with a refund's id.
        return is_varied and column.kind == "text" and not mentions(name, "no_price")
    if mentions(name, "id") or fold(name).endswith("name"):
        return is_varied or len(values) == values.total()
    is_index = [*column.cells[:3]] in (["0", "1", "2"], ["1", "2", "3"]) and column.is_unique
    return is_index or (is_varied and column.kind == "text")


def _may_not_recur(label: str) -> bool:
    """Returns whether a label such as "Lifetime" or "Pro (free)" casts doubt on its amount."""
    words = words_of(label)
    pairs = map("".join, pairwise(words))
    return any(says(word, "not_recurring") for word in (*words, *pairs))


def question_about(
    columns: Sequence[ColumnSample], stakes: Stakes, where: Conditions, others: Iterable[Option]
) -> Blank:
    """Returns the question for the key `where` about these columns.

    The first answer is that none of them matters. The next ones each filter the rows by one column,
    and the last are `others`, which set other keys. `where` has the conditions that are already
    settled. The filters add to them, and `others` must keep them too.
    """
    options = [Option(where, "None of this matters: every row counts as it is")]
    details = []
    for column in columns:
        name, values = shown(column.name), stakes.values(column)
        if column.kind == "date":
            labels = ["a date" if time else "" for time in stakes.table.times(column)]
            tests = {"a date": f"{column.sql} IS NOT NULL", "blank": f"{column.sql} IS NULL"}
            conditions = {f"Only rows where {name} is {label}": t for label, t in tests.items()}
        elif column.kind == "number" and len(values) > _MOST_LABELS_SHOWN:
            labels = ["not 0" if number else "0" for number in stakes.table.numbers(column)]
            conditions = {
                f"Only rows where {name} is {label}": f"coalesce({column.sql}, 0) {sign} 0"
                for label, sign in (("not 0", "<>"), ("0", "="))
            }
        else:
            labels, conditions = [*column.cells], _conditions_on_labels(column, values)
        details.append(stakes.by_value(column.name, labels))
        if len(set(compress(labels, stakes.paid))) > 1:
            options += (Option(Conditions((*where, c)), label) for label, c in conditions.items())
    names = ", ".join(shown(column.name) for column in columns)
    return Blank(
        f"does any of these say which rows are paid, when they stop, or what is paid for? {names}",
        [*options, *others],
        [
            *details,
            "For anything else, find the shape of your table in docs/getting-started/recipes.md.",
        ],
    )


def _conditions_on_labels(column: ColumnSample, values: Counter[str]) -> dict[str, str]:
    """Returns SQL conditions that keep or drop the rows of one label, by a description of each.

    `values` counts each label in the paid rows. If a category has labels such as "Lifetime", the
    only conditions are those that drop them.
    """

    def has(label: str, *, negated: bool) -> str:
        """Returns SQL for whether a row has this label or, if `negated`, another."""
        # The file may spell an empty cell as N/A, so "" is whatever the other labels are not.
        return is_among(
            column, [label] if label else column.cell_counts, negated=negated == bool(label)
        )

    name, labels = shown(column.name), [label for label, _ in values.most_common(_MOST_LABELS)]
    alarming = [*filter(_may_not_recur, values)] if means(column.name, "category") else []
    conditions = {}
    if len(labels) <= _MOST_LABELS_SHOWN and not alarming:
        for label in labels:
            conditions[f"Only rows where {name} is {shown(label) or 'blank'}"] = has(
                label, negated=False
            )
    if len(labels) > 2 or alarming:
        for label in alarming or labels:
            conditions[f"Leave out rows where {name} is {shown(label) or 'blank'}"] = has(
                label, negated=True
            )
    return conditions
