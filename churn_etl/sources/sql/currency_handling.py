"""Works out whether the user's SQL deals with currencies itself, so that a mix need not be refused.

A *currency column* is one with a name like "Currency". A *folded* name has only its letters and
digits, in lower case.
"""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field

from sqlglot import exp

from churn_etl.sources.column_names import fold_name, is_for_currency
from churn_etl.sources.sql.column_usage import Usage
from churn_etl.sources.types.currencies import CODES, CurrencyMark
from churn_etl.sources.types.infer_types import NUMBER, ValueKind

# Matches the folded name of an exchange rate or of a table of them, such as rate, fx or to_usd, and
# not tax_rate. Only names tell `price * rate` from `seats * price`: both multiply across a join.
_RATE = re.compile(
    ".*(?:fx|forex|exch|conversion|currencyrate|currencies|kurs|cambio).*"
    "|(?:rates?|spot|mid|closing|avg|average|daily|ecb|to|in|per|unitsper|perunit"
    f"|{'|'.join(CODES)})+",
    re.IGNORECASE,
)
# Matches the folded name of a count or a share. A "rate" that multiplies only those is a price.
_COUNT = re.compile(
    ".*(?:seats?|quantity|qty|licen[cs]es|users|hours|days|months|pct|percent|(?<!dis)count)"
    "|units|term|(?:discount|tax|vat)(?:rate)?"
)
_CONJUNCTIONS = (exp.Join, exp.Where, exp.And, exp.Paren)


@dataclass
class CurrencyHandling:
    """What the pieces of one section's SQL, taken together, do with currency columns."""

    # Whether SQL tests one against a fixed value, and whether it matches one with another column.
    filters: bool = False
    joins: bool = False
    # The folded names of the columns that fill the role `quantity`.
    quantities: set[str] = field(default_factory=set)
    # Whether the amount depends on such a test, as in a CASE, or on a map of currencies.
    _branches: bool = False
    # The columns of the tables that are named for exchange rates.
    _in_rate_tables: set[str] = field(default_factory=set)
    # For each side of a product or quotient in the amount: its columns, and the other side's.
    _factors: list[tuple[Set[str], Set[str]]] = field(default_factory=list)

    @property
    def converts(self) -> bool:
        """Returns whether the amount is computed by currency, or is money times a joined rate."""
        is_scaled = any(
            any(map(self._is_rate, one)) and not all(map(self._is_count, other))
            for one, other in self._factors
        )
        return self._branches or (self.joins and is_scaled)

    def _is_rate(self, name: str) -> bool:
        """Returns whether the column, or its table, is named for an exchange rate."""
        is_named = name in self._in_rate_tables or bool(_RATE.fullmatch(name))
        return is_named and not self._is_count(name)

    def _is_count(self, name: str) -> bool:
        """Returns whether the column holds a count or a share, and so no money."""
        return name in self.quantities or bool(_COUNT.fullmatch(name))

    def note_table(self, name: str, columns: Set[str]) -> None:
        """Records a table that a query reads, with the folded names of its columns."""
        if _RATE.fullmatch(fold_name(name)):
            self._in_rate_tables |= columns

    def note(self, usage: Usage, kinds: Mapping[str, ValueKind]) -> None:
        """Records what a query, or the amount's expression, does.

        `kinds` has the columns from which the section's dates and amounts come, by folded name.
        """
        currencies = set(map(fold_name, filter(is_for_currency, usage.names)))
        amounts = {name for name, kind in kinds.items() if kind is NUMBER}
        tested = {name for name in currencies if usage.is_tested(name, in_joins=False)}
        self.filters |= bool(tested)
        self.joins |= bool(currencies & usage.sources(usage.join_keys()))
        self._branches |= bool(amounts & currencies & (tested | usage.columns_in(exp.Bracket)))
        for left, right in usage.factors():
            if left & amounts and right & amounts:
                self._factors += [(usage.sources(left), right), (usage.sources(right), left)]


def marks_in_result(
    query: Usage, marks: Mapping[tuple[str, str], Set[CurrencyMark]]
) -> Iterator[CurrencyMark]:
    """Yields the currencies that can reach a query's result. `marks` has them by table and column.

    A table that is joined on its currency brings only those that another table has too, so a price
    list may have more. If it shares none, the other side is unknown, and all of its own count.
    """
    tables = [node for node in query.nodes if isinstance(node, exp.Table)]
    for (name, column), own in marks.items():
        mentions = [table for table in tables if table.name.lower() == name.lower()]
        shared = {mark for (other, _), its in marks.items() if other != name for mark in own & its}
        is_matched = len(mentions) == 1 and _needs_match(mentions[0], fold_name(column))
        yield from shared if shared and is_matched else own


def _needs_match(table: exp.Table, column: str) -> bool:
    """Returns whether a SELECT keeps only the table's rows whose currency another table has.

    `column` is the folded name of the table's currency column.
    """
    parts = table.parent_select.args if table.parent_select else {}
    for clause in filter(None, [*(parts.get("joins") or ()), parts.get("where")]):
        is_own, side = table.parent is clause, clause.text("side").upper()
        # An outer join keeps the unmatched rows of one side, or of both.
        if clause.text("kind").upper() == "ANTI" or (side and not (is_own and side == "LEFT")):
            continue
        using = {fold_name(key.name) for key in clause.args.get("using") or ()}
        if column in using and (is_own or isinstance(table.parent, exp.From)):
            return True
        # The tests that every row must pass, unlike those under an OR.
        tests = clause.walk(prune=lambda node: not isinstance(node, _CONJUNCTIONS))
        for test in (node for node in tests if _is_plain_match(node)):
            keys = {
                key.table.lower(): fold_name(key.name)
                for key in test.find_all(exp.Column)
                if is_for_currency(key.name)
            }
            if len(keys) == 2 and keys.get(table.alias_or_name.lower()) == column:
                return True
    return False


def _is_plain_match(node: exp.Expr) -> bool:
    """Returns whether the node equates two columns, and changes at most their case or padding."""
    plain = exp.EQ, exp.Column, exp.Identifier, exp.Upper, exp.Lower, exp.Trim
    return isinstance(node, exp.EQ) and all(isinstance(each, plain) for each in node.walk())
