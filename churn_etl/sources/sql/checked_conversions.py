"""Edits the user's SQL where it reads text, and leaves the rest as it was written.

- A conversion such as `to_date(x, 'd/M/yyyy')` stops the run at a filled cell that it cannot read.
  Spark would return null, and a null end means that the customer never left.
- `plan = 'pro'` also matches `Pro`. Only the comparison changes, never the column.

`usage` is the parsed SQL, with what it does with each column. A `node` is a node of SQLGlot's
syntax tree, and its *span* is the slice of the SQL's text that it covers. A *folded* name has only
its letters and digits, in lower case.

A *word* is quoted text that is neither a number nor a date, such as 'paid'. A *catalog table* is
one that the query reads by itself, from Spark's catalog or from a path.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import sqlglot
from pyspark.sql import DataFrame, SparkSession
from sqlglot import TokenType, exp

from churn_etl.sources.column_names import fold_name
from churn_etl.sources.sql.column_types import column_types
from churn_etl.sources.sql.column_usage import (
    MAKES_TEXT,
    Usage,
    Use,
    direct_uses,
    equated_with,
    is_column,
    is_word,
    ordered_against,
    pass_through_chain,
)
from churn_etl.sources.sql.queries import analysed, stop_with
from churn_etl.sources.types import dates, labels
from churn_etl.sql import literal, matches

# SQLGlot's nodes for to_date, to_timestamp and unix_timestamp. It has none for `_OTHER_PARSERS`.
_PARSERS = (exp.TsOrDsToDate, exp.StrToTime, exp.StrToUnix)
_OTHER_PARSERS = ("to_timestamp_ntz", "to_timestamp_ltz", "to_unix_timestamp")
_FALLIBLE_TYPES = (
    *exp.DataType.NUMERIC_TYPES,
    *exp.DataType.TEMPORAL_TYPES,
    exp.DataType.Type.BOOLEAN,
)
# A cast of a number or a time to one of these types needs no check: the value always fits.
_WIDE_TYPES = (*exp.DataType.TEMPORAL_TYPES, exp.DataType.Type.DOUBLE)
_YEAR_FIRST = "^[0-9]{4}-[0-9]"


class _Edit(NamedTuple):
    """A replacement for one span of the SQL. `operand` is the span of the value that it reads."""

    span: slice
    # Takes the SQL in `span` and the SQL in `operand`, each with the edits inside it made.
    rewrite: Callable[[str, str], str]
    operand: slice


class VisibleColumns(NamedTuple):
    """The folded names of the columns that SQL can read."""

    texts: Collection[str]
    # Numbers and times.
    typed: Collection[str]
    # Text in a catalog table. Its comparisons with words are not edited, so that the engine can
    # still use them to skip files.
    catalog_texts: Collection[str] = ()

    @classmethod
    def of(cls, frames: Iterable[DataFrame], catalog: Iterable[DataFrame] = ()) -> "VisibleColumns":
        """Returns the folded names of the tables' columns, grouped by whether they are text.

        `frames` are the tables that churn.toml declares, which we have read and typed. `catalog`
        are those that the user's query reads by itself.
        """
        own = [column for frame in frames for column in column_types(frame)]
        theirs = [column for frame in catalog for column in column_types(frame)]
        others = ("string", "boolean", "binary")
        return cls(
            texts={name for name, kind in own if kind == "string"},
            typed={name for name, kind in own + theirs if kind not in others},
            catalog_texts={name for name, kind in theirs if kind == "string"},
        )


def catalog_tables(spark: SparkSession, usage: Usage, declared: Iterable[str]) -> list[DataFrame]:
    """Returns the tables that a query reads straight from the catalog or from a path.

    `declared` names the tables that churn.toml declares, which are left out. So are JSON and XML
    paths. A table that cannot be opened is skipped, because running the query will report it.
    """
    ctes = (node.alias for node in usage.nodes if isinstance(node, exp.CTE))
    own = {name.lower() for name in (*declared, *ctes)}
    found = []
    for node in usage.nodes:
        # To learn the columns of json.`path`, Spark would read all of it once more.
        if not isinstance(node, exp.Table) or node.db.lower() in ("json", "xml"):
            continue
        if node.db or node.name.lower() not in own:
            name = ".".join(part.sql("spark") for part in node.parts)
            with suppress(Exception):
                found.append(analysed(spark.sql(f"SELECT * FROM {name}")))
    return found


def with_checked_conversions(usage: Usage, columns: VisibleColumns) -> str:
    """Returns the user's SQL with its conversions checked, and its comparisons ignoring case.

    Where one edited expression holds another, the inner one is edited first.
    """
    # One piece for each character, so that positions stay valid while the SQL grows.
    pieces = list(usage.text)
    edits = _Editor(usage, columns).edits()
    for span, rewrite, operand in sorted(edits, key=lambda e: e.span.stop - e.span.start):
        new = rewrite("".join(pieces[span]), "".join(pieces[operand]))
        pieces[span] = [new, *[""] * (span.stop - span.start - 1)]
    return "".join(pieces)


class _Editor:
    """Finds the edits that one query or expression needs."""

    def __init__(self, usage: Usage, columns: VisibleColumns) -> None:
        self._usage, self._typed = usage, columns.typed
        self._spans = _Spans(usage.text if usage.nodes else "")
        # The aliases of text that the SQL makes itself, such as code in `upper(x) AS code`.
        made = [
            outer.parent.alias
            for node in usage.nodes
            if _makes_text(node)
            for outer in pass_through_chain(node)
            if isinstance(outer.parent, exp.Alias)
        ]
        self._texts = {alias for name in (*columns.texts, *made) for alias in usage.aliases(name)}
        self._catalog = {alias for name in columns.catalog_texts for alias in usage.aliases(name)}

    def edits(self) -> Iterator[_Edit]:
        """Yields an edit for each conversion that could fail, and each comparison with words."""
        # Text that SQL may convert without a cast. Keyed by id(), so that `coalesce(a, b)` is
        # checked once and not for each of its columns.
        implicit = {}
        for node in self._usage.nodes:
            if _is_conversion(node):
                yield from self._check_explicit(node)
            elif isinstance(node, exp.Anonymous) and node.name.lower() == "raise_error":
                yield from self._report_stop(node)
            elif self._is_text(node):
                yield from self._ignore_case(node)
                *_, outer = pass_through_chain(node)
                implicit[id(outer)] = outer
            elif is_column(node) and fold_name(node.name) in self._catalog:
                *_, outer = pass_through_chain(node)
                if Use.NUMBER in direct_uses(outer):
                    implicit[id(outer)] = outer
            elif is_column(node) and fold_name(node.name) in self._typed:
                yield from self._compare_as_text(node)
        for node in implicit.values():
            yield from self._check_implicit(node)

    def _is_text(self, node: exp.Expr) -> bool:
        """Returns whether the node is a text column, or an expression that makes text."""
        return fold_name(node.name) in self._texts if is_column(node) else _makes_text(node)

    def _report_stop(self, node: exp.Expr) -> Iterator[_Edit]:
        """Yields an edit so that the user's raise_error('...') stops the run with a plain message.

        The message starts with the churn.toml key that holds the SQL.
        """
        if span := self._spans.of(node):
            key = literal(f"{self._usage.key}: ")
            yield _Edit(span, lambda _, text: stop_with(key, text), self._spans.operand(span))

    def _check_explicit(self, node: exp.Expr) -> Iterator[_Edit]:
        """Yields an edit that checks a cast, or a call such as to_date, if it could fail.

        There is no edit for a conversion of a constant, of a number or time to a type that always
        holds it, or with a fallback in a coalesce. Nor is there one if its span cannot be found.
        """
        columns = [fold_name(column.name) for column in node.find_all(exp.Column)]
        is_typed = self._usage.origins(columns) <= set(self._typed)
        is_typed = is_typed and not any(map(self._is_text, node.walk()))
        is_wide = not isinstance(node, exp.Cast) or node.to.is_type(*_WIDE_TYPES)
        if not columns or (is_typed and is_wide) or _has_fallback(node):
            return
        if not (span := self._spans.of(node)):
            return
        written = " ".join(self._usage.text[span].split())
        # Spark gives an unaliased CAST(price AS INT) the name price. The edit must keep that name.
        is_named = isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
        is_named = is_named and isinstance(node, exp.Cast) and is_column(node.this)
        alias = f" AS {node.this.this.sql('spark')}" if is_named else ""

        def rewrite(call: str, cell: str) -> str:
            """Returns the conversion `call`, checked. `cell` is SQL for the value that it reads."""
            is_time = not isinstance(node, exp.Cast) or node.is_type(*exp.DataType.TEMPORAL_TYPES)
            return self._checked(written, cell, f"{call} IS NULL", call, is_time=is_time) + alias

        yield _Edit(span, rewrite, self._spans.operand(span))

    def _check_implicit(self, node: exp.Expr) -> Iterator[_Edit]:
        """Yields an edit that checks text which the engine converts without a cast in the SQL.

        An example is `replace(price, '$', '') > 0`. Text that is compared by size with a date such
        as '2025-01-01' must start with its year, or the comparison would mean nothing.
        """
        parent, uses, ordered = node.parent, direct_uses(node), ordered_against(node)
        is_by_date = any(o.is_string and re.match(_YEAR_FIRST, o.name) for o in ordered)
        if not (parent and (is_by_date or uses & {Use.NUMBER, Use.TIME})):
            return
        # SQLGlot adds casts that are not in the text, as for the argument of year().
        is_explicit = _is_conversion(parent) and self._spans.of(parent)
        if is_explicit or not (span := self._spans.of(node)):
            return
        written = " ".join(self._usage.text[span].split())

        def rewrite(cell: str, _: str) -> str:
            """Returns SQL for the text `cell`, checked as a number or as a date."""
            if Use.NUMBER in uses:
                # Beside a whole number, Spark would cut the text 0.50 to 0.
                number = f"CAST({cell} AS DOUBLE)"
                return self._checked(f"{written} as a number", cell, f"{number} IS NULL", number)
            is_unfit = f"NOT {matches(f'CAST({cell} AS STRING)', _YEAR_FIRST)}"
            fails = is_unfit if is_by_date else f"CAST({cell} AS DATE) IS NULL"
            return self._checked(f"{written} as a date", cell, fails, cell, is_time=True)

        yield _Edit(span, rewrite, span)

    def _checked(
        self, written: str, cell: str, fails: str, value: str, *, is_time: bool = False
    ) -> str:
        """Returns SQL for `value`, which stops the run if `fails` holds for a filled cell.

        `cell`, `fails` and `value` are SQL for the input, for whether its conversion failed, and
        for the result. `written` is the user's own SQL, which the message quotes. `is_time` says
        that the cell is converted to a date or a time. Then a placeholder such as 0000-00-00 counts
        as empty too.
        """
        text = f"CAST({cell} AS STRING)"
        words = ", ".join(literal(word.lower()) for word in labels.NULL_WORDS)
        is_empty = f"{text} IS NULL OR lower(trim({text})) IN ({words})"
        if is_time:
            is_empty += f" OR {dates.is_no_date(text)}"
        remedy = (
            "Correct the cell or the SQL, or leave the row out with an earlier where. If such a"
            " cell should be null, use try_cast or try_to_timestamp."
        )
        stop = stop_with(
            literal(f"{self._usage.key}: {written[:200]} fails on the cell '"),
            f"substr({text}, 1, 100)",
            literal(f"'.\n{remedy}"),
        )
        return f"CASE WHEN {fails} AND NOT ({is_empty}) THEN {stop} ELSE {value} END"

    def _ignore_case(self, node: exp.Expr) -> Iterator[_Edit]:
        """Yields an edit that lets a column match the words it is compared with, in any case."""
        if not is_column(node):
            return
        chain = list(pass_through_chain(node))
        words = {o.name for outer in chain for o in equated_with(outer) if is_word(o)}
        if self._usage.is_id(node.name):
            # Only e-mail addresses and UUIDs have no case. Other ids may differ by case alone.
            words = {word for word in words if "@" in word or word.count("-") == 4}
        if words and (span := self._spans.of(node)):
            yield _Edit(span, lambda column, _: labels.spelled_as(column, words), span)

    def _compare_as_text(self, node: exp.Expr) -> Iterator[_Edit]:
        """Yields an edit that casts a number or a time to text where it is compared with words.

        Otherwise `price <> ''` would be null for every row.
        """
        others = [] if isinstance(node.parent, exp.Nullif) else equated_with(node)
        if others and all(map(is_word, others)) and (span := self._spans.of(node)):
            yield _Edit(span, lambda column, _: f"CAST({column} AS STRING)", span)


def _makes_text(node: exp.Expr) -> bool:
    """Returns whether the node is a cast to text, or a function whose result is text."""
    is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
    is_item = isinstance(node, exp.Bracket) and isinstance(node.this, exp.RegexpSplit)
    return (
        is_cast or is_item or isinstance(node, (*MAKES_TEXT, exp.Concat, exp.DPipe, exp.TimeToStr))
    )


def _is_conversion(node: exp.Expr) -> bool:
    """Returns whether the node silently gives null for a value that it cannot read.

    try_cast does not count, because there the user has asked for null.
    """
    if isinstance(node, exp.Cast):
        return not node.args.get("safe") and node.to.is_type(*_FALLIBLE_TYPES)
    is_other = isinstance(node, exp.Anonymous) and node.name.lower() in _OTHER_PARSERS
    return is_other or isinstance(node, _PARSERS)


def _has_fallback(node: exp.Expr) -> bool:
    """Returns whether another conversion of the same value follows this one in a coalesce.

    An example is the first call in `coalesce(to_date(x, 'd/M/y'), to_date(x, 'y-M-d'))`.
    """
    if not isinstance(node.parent, exp.Coalesce):
        return False
    tries = list(node.parent.iter_expressions())
    later = tries[[each is node for each in tries].index(True) + 1 :]
    return any(_is_conversion(other) and other.this == node.this for other in later)


class _Spans:
    """Finds where an expression stands in the SQL. SQLGlot records that only for names."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, sqlglot.tokenize(text, read="spark")
        # From the position of each opening bracket among the tokens, to that of its partner.
        self._closing: dict[int, int] = {}
        opened = []
        for at, token in enumerate(self._tokens):
            if token.token_type == TokenType.L_PAREN:
                opened.append(at)
            elif token.token_type == TokenType.R_PAREN and opened:
                self._closing[opened.pop()] = at

    def of(self, node: exp.Expr) -> slice | None:
        """Returns the span of a column, a call, a bracketed expression or `x::type`, or else None.

        It starts from the names in the node, and tries ever wider spans until one parses to the
        node.
        """
        names = [name.meta for name in node.find_all(exp.Identifier) if "start" in name.meta]
        if not names:
            return None
        start, stop = min(n["start"] for n in names), max(n["end"] for n in names) + 1
        if is_column(node):
            return slice(start, stop)
        for span in self._candidates(node, start, stop):
            with suppress(sqlglot.errors.SqlglotError):
                if sqlglot.parse_one(self._text[span], read="spark") == node:
                    return span
        return None

    def operand(self, span: slice) -> slice:
        """Returns the span of the value that the conversion in `span` reads.

        That is x in `CAST(x AS INT)`, in `to_date(x, 'd/M/y')` and in `x::int`.
        """
        inside = [at for at, t in enumerate(self._tokens) if span.start <= t.start < span.stop]
        if colons := self._outermost(inside[0], inside[-1], TokenType.DCOLON):
            return self._between(inside[0], colons[-1] - 1)
        # Skip the function's name and its opening bracket. SQLGlot calls the token AS an ALIAS.
        first, last = inside[2], inside[-1]
        ends = self._outermost(first, last, TokenType.COMMA, TokenType.ALIAS)
        return self._between(first, min(ends, default=last) - 1)

    def _candidates(self, node: exp.Expr, start: int, stop: int) -> Iterator[slice]:
        """Yields spans that could be the node's, given that its names lie in `start:stop`."""
        tokens = self._tokens
        if isinstance(node, exp.Cast) and (operand := self.of(node.this)):
            after = sum(token.start < operand.stop for token in tokens)
            if after < len(tokens) and tokens[after].token_type == TokenType.DCOLON:
                last = self._closing.get(after + 2, after + 1)
                yield slice(operand.start, tokens[last].end + 1)
        # Inner brackets close first, and so come first.
        for first, last in self._closing.items():
            if tokens[first].start < start and stop <= tokens[last].start:
                has_name = first > 0 and not isinstance(node, exp.Paren)
                yield self._between(first - has_name, last)

    def _outermost(self, first: int, last: int, *types: TokenType) -> list[int]:
        """Returns the positions of tokens of these types in a range, skipping any in brackets."""
        found = []
        while first < last:
            if self._tokens[first].token_type in types:
                found.append(first)
            first = self._closing.get(first, first) + 1
        return found

    def _between(self, first: int, last: int) -> slice:
        """Returns the span from the token at `first` to the token at `last`, inclusive."""
        return slice(self._tokens[first].start, self._tokens[last].end + 1)
