"""Parses the user's SQL with SQLGlot, and records what it does with each column.

A text column's cells decide its type (`column_types`). The *uses* recorded here say which columns
must stay text, and which are computed with, so that a cell of another type must stop the run.

A *role* is a column that we need, such as the customer's id. A *folded* name has only its letters
and digits, in lower case. SQL *hands on* a value when it returns it unchanged, as an alias or
coalesce does. A `node` is a node of SQLGlot's syntax tree.

A *word* is quoted text that is neither a number nor a date, such as 'paid'. A *label* is a
category's text, such as a plan's name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto

import sqlglot
from sqlglot import exp

from churn_etl.engine.quotes import with_escaped_quotes
from churn_etl.errors import ChurnError
from churn_etl.sources.column_names import fold_name


class Use(Enum):
    """What is done with a value. A column that is only selected has no use."""

    # Passed to a text function, or compared with a word.
    TEXT = auto()
    # Concatenated, or parsed with a pattern. This prefers text, but also works on typed values.
    SPELLING = auto()
    # Tested to equal a number in quotes, such as '1.10', which may be meant as a label.
    QUOTED_NUMBER = auto()
    # Used as a number, as in `x * 2` or `x > 0`.
    NUMBER = auto()
    # Used as a date or a time, as in `last_day(x)`.
    TIME = auto()
    # + and -, which take a number or a time.
    SUM = auto()
    # Sorted, or compared by size with a value of unknown type.
    ORDER = auto()
    # Handed on to a role that holds an id, or to one that holds a label.
    ID = auto()
    LABEL = auto()


COMPUTING = {Use.NUMBER, Use.TIME, Use.SUM}
# The text functions that also return text.
MAKES_TEXT = (
    *(exp.Replace, exp.RegexpReplace, exp.Translate, exp.RegexpExtract, exp.SplitPart, exp.Pad),
    *(exp.SubstringIndex, exp.Substring, exp.Left, exp.Right, exp.Lower, exp.Upper, exp.Initcap),
    *(exp.Overlay, exp.JSONExtractScalar),
)
_TEXT_FUNCTIONS = (
    *(*MAKES_TEXT, exp.RegexpSplit, exp.Length, exp.StrPosition, exp.ToNumber, exp.Like, exp.ILike),
    *(exp.RegexpLike, exp.StartsWith, exp.EndsWith, exp.Contains),
)
_USES: dict[Use, tuple[type[exp.Expr], ...]] = {
    Use.SPELLING: (exp.Concat, exp.DPipe, exp.MD5, exp.SHA2),
    Use.NUMBER: (
        *(exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Sum, exp.Avg, exp.Round, exp.Abs),
        *(exp.Floor, exp.Ceil, exp.Pow, exp.Sqrt, exp.Ln, exp.Sign, exp.Median, exp.UnixToStr),
    ),
    Use.TIME: (
        *(exp.TsOrDsToDate, exp.TimeStrToTime, exp.StrToUnix, exp.StrToTime, exp.LastDay),
        *(exp.MonthsBetween, exp.TimestampTrunc, exp.DateTrunc, exp.Extract, exp.DateDiff),
        exp.TimestampDiff,
    ),
    Use.SUM: (exp.Add, exp.Sub),
    Use.ORDER: (exp.Ordered, exp.Min, exp.Max, exp.Greatest, exp.Least, exp.ArgMax, exp.ArgMin),
}
# Expressions whose result is one of their arguments.
_PASSING = (
    *(exp.Paren, exp.Coalesce, exp.Nullif, exp.If, exp.Case, exp.Trim, exp.Window, exp.Distinct),
    *(exp.Lead, exp.Lag, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.AnyValue),
    *(exp.IgnoreNulls, exp.Min, exp.Max, exp.Greatest, exp.Least, exp.ArgMax, exp.ArgMin),
)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Nullif, exp.Case)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d?-\d\d?(?:[ T].*)?|9999-.*")
_OTHER_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.*|\d{4}[/.]\d\d?[/.]\d\d?\b.*")


class Usage:
    """What one query or expression does with each column.

    Columns go by their folded names, whichever table they are in. `key` is the churn.toml key that
    holds the SQL, for error messages.
    """

    def __init__(self, key: str = "", text: str | None = None) -> None:
        """Parses `text`, and records its uses. Without text, the usage starts empty.

        Raises if the SQL compares by size with a date such as '31/12/2025', which SQL cannot read.
        """
        self.key, self.text = key, with_escaped_quotes(text or "")
        # The names of columns, tables and aliases, as the SQL spells them.
        self.names: list[str] = []
        self.nodes: list[exp.Expr] = []
        self._uses: dict[str, set[Use]] = defaultdict(set)
        # For each name: the aliases that hand it on, the columns that it is computed from, and
        # the columns that it is matched with.
        self._aliases: dict[str, set[str]] = defaultdict(set)
        self._sources: dict[str, set[str]] = defaultdict(set)
        self._partners: dict[str, set[str]] = defaultdict(set)
        try:
            trees = sqlglot.parse(self.text, read="spark")
        except sqlglot.errors.SqlglotError:
            # Leave it to the engine to report bad syntax. Assume that any word may be a sorted
            # column.
            with suppress(sqlglot.errors.SqlglotError):
                self.names = [token.text for token in sqlglot.tokenize(self.text, read="spark")]
            self._uses.update({fold_name(name): {Use.ORDER} for name in self.names})
            return
        self.nodes = [node for tree in trees if tree for node in tree.walk()]
        for node in self.nodes:
            if isinstance(node, exp.Identifier):
                self.names.append(node.name)
                if node.arg_key == "using":
                    self._partners[fold_name(node.name)].add(fold_name(node.name))
            elif is_column(node):
                self._follow(node)
            elif isinstance(node, exp.Select):
                self._follow_positions(node)
            elif isinstance(node.parent, _ORDERINGS) and _OTHER_DATE.fullmatch(node.name):
                raise ChurnError(
                    f"{key} compares with {node.name!r}, which SQL does not read as a date.\n"
                    "Write it as '2025-12-31', however the file spells its dates."
                )

    def add(self, name: str, *uses: Use) -> None:
        """Records these uses of a column."""
        self._uses[fold_name(name)].update(uses)

    def add_later_step(self, later: "Usage") -> None:
        """Adds the names and uses of `later`, which is SQL that runs on this SQL's result.

        So a column that the later step needs as text is not converted for this one. Computing and
        sorting are left out, because the later step converts its own input for those.
        """
        self.names += later.names
        for name in later.names:
            self.add(name, *later.uses(name) - COMPUTING - {Use.ORDER})

    def aliases(self, name: str) -> set[str]:
        """Returns the name, and every alias under which the SQL hands its values on."""
        return _reachable(self._aliases, [name])

    def sources(self, names: Iterable[str]) -> set[str]:
        """Returns the names, and those of the columns that they are computed from."""
        return _reachable(self._sources, names)

    def origins(self, names: Iterable[str]) -> set[str]:
        """Returns the tables' own columns behind these columns and aliases.

        After `price * seats AS total`, the origins of total are price and seats.
        """
        return {name for name in self.sources(names) if not self._sources.get(name, set()) - {name}}

    def handed_on(self) -> set[str]:
        """Returns the columns whose values this SQL, an expression, can return unchanged.

        `coalesce(a, b)` gives a and b, and `a + b` gives none. These names are not folded.
        """
        columns = filter(is_column, self.nodes)
        return {c.name for c in columns if any(not outer.parent for outer in pass_through_chain(c))}

    def uses(self, name: str) -> set[Use]:
        """Returns the uses of a column, under its own name and under its aliases."""
        return {use for alias in self.aliases(name) for use in self._uses[alias]}

    def partners(self, name: str) -> set[str]:
        """Returns the columns that this one is joined on, or otherwise tested to equal."""
        return {other for alias in self.aliases(name) for other in self._partners[alias]}

    def is_id(self, name: str) -> bool:
        """Returns whether the column fills an id's role, or joins tables without being a label."""
        partners = self.partners(name)
        uses = {use for each in (name, *partners) for use in self.uses(each)}
        return Use.ID in uses or bool(partners and Use.LABEL not in uses)

    def is_tested(self, name: str, *, in_joins: bool = True) -> bool:
        """Returns whether the column, or a value computed from it, is compared with something.

        That includes LIKE, IN, BETWEEN, nullif and `CASE x WHEN`, but not IS NULL.

        `column_types` asks because a comparison needs the value and not its spelling: as text,
        '04/03/2025' is before '05/01/2024'. So a tested column may have to be converted where an
        untested one could stay text.

        The check for mixed currencies asks with `in_joins=False`, which ignores a match with
        another column in ON or WHERE. `currency = 'USD'` picks a currency, so the check trusts the
        SQL. `a.currency = b.currency` keeps them all.
        """
        # The slice leaves out CASE, because only the x in `CASE x WHEN` is compared, and not the
        # results.
        kinds = exp.Like, exp.ILike, *_ORDERINGS, *_EQUALITIES[:-1]
        tested = {
            fold_name(column.name)
            for column in filter(is_column, self.nodes)
            if (test := column.find_ancestor(*kinds)) and (in_joins or not _is_join_key(test))
        }
        operands = (node.this for node in self.nodes if isinstance(node, exp.Case) and node.this)
        tested |= {column for each in operands for column in _columns_of(each)}
        return fold_name(name) in self.sources(tested)

    def is_only_selected(self, name: str) -> bool:
        """Returns whether the column is passed to no function, and is in no comparison."""
        return not (self.is_tested(name) or self.aliases(name) & self.columns_in(exp.Func))

    def columns_in(self, *kinds: type[exp.Expr]) -> set[str]:
        """Returns the columns that stand anywhere inside an expression of these kinds."""
        inside = (node for node in self.nodes if is_column(node) and node.find_ancestor(*kinds))
        return {fold_name(node.name) for node in inside}

    def join_keys(self) -> set[str]:
        """Returns the columns that an ON, a USING or a WHERE matches with another column."""
        keys = (node for node in self.nodes if _is_join_key(node))
        using = {fold_name(node.name) for node in self.nodes if node.arg_key == "using"}
        return using.union(*map(_columns_of, keys))

    def factors(self) -> Iterator[tuple[set[str], set[str]]]:
        """Yields the columns to the left, and those to the right, of each * or /."""
        for node in self.nodes:
            if isinstance(node, exp.Mul | exp.Div | exp.SafeMultiply | exp.SafeDivide):
                yield _columns_of(node.this), _columns_of(node.expression)

    def _follow(self, column: exp.Expr) -> None:
        """Records the uses, aliases and join partners of one mention of a column.

        It also records the column as a source of each alias around it, unless the column only
        partitions or orders the rows.
        """
        name = fold_name(column.name)
        for node in pass_through_chain(column):
            self.add(name, *direct_uses(node))
            if isinstance(node.parent, exp.Alias):
                self._aliases[name].add(fold_name(node.parent.alias))
            for other in equated_with(node):
                self._partners[name] |= _columns_of(other)
        node = column
        while node.parent and node.arg_key not in ("partition_by", "order"):
            node = node.parent
            if isinstance(node, exp.Alias):
                self._sources[fold_name(node.alias)].add(name)

    def _follow_positions(self, query: exp.Select) -> None:
        """Records the uses and aliases of columns that SQL refers to by position.

        `ORDER BY 2` sorts by the second column. A UNION renames columns to those of its first
        SELECT, and `WITH t(a, b)` renames them to a and b.
        """
        own = [fold_name(column.output_name) for column in query.selects]
        for key in query.args["order"].expressions if query.args.get("order") else ():
            if key.this.is_int and 0 < int(key.this.name) <= len(own):
                self.add(own[int(key.this.name) - 1], Use.ORDER)
        outer = query.parent
        if isinstance(outer, exp.SetOperation | exp.CTE | exp.Subquery):
            aliases = outer.alias_column_names
            if isinstance(outer, exp.SetOperation):
                aliases = outer.named_selects
            for name, alias in zip(own, map(fold_name, aliases), strict=False):
                self._aliases[name].add(alias)
                self._sources[alias].add(name)


def is_column(node: exp.Expr) -> bool:
    """Returns whether the node is a column or a nested field."""
    return isinstance(node, exp.Column | exp.Dot)


def _columns_of(node: exp.Expr) -> set[str]:
    """Returns the folded names of the columns in an expression."""
    return {fold_name(column.name) for column in node.find_all(exp.Column)}


def _is_join_key(node: exp.Expr) -> bool:
    """Returns whether the node is a test such as `a.id = upper(b.id)`, in an ON or a WHERE."""
    if not isinstance(node.find_ancestor(exp.Join, exp.Where, exp.Select), exp.Join | exp.Where):
        return False
    sides = node.iter_expressions() if isinstance(node, exp.EQ | exp.NullSafeEQ | exp.In) else ()
    return sum(bool(side.find(exp.Column)) for side in sides) > 1


def pass_through_chain(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yields the node, then each expression around it that hands its value on, as coalesce does."""
    yield node
    while isinstance(parent := node.parent, _PASSING):
        is_test = isinstance(parent, exp.If | exp.Case) and node.arg_key == "this"
        is_rank = isinstance(parent, exp.ArgMax | exp.ArgMin) and node.arg_key != "this"
        if is_test or is_rank or node.arg_key == "partition_by":
            return
        yield (node := parent)


def equated_with(node: exp.Expr) -> list[exp.Expr]:
    """Returns the values that SQL tests this one to equal, with =, <>, IN, nullif or CASE."""
    parent = node.parent
    if isinstance(parent, exp.Case):
        return [case.this for case in parent.args["ifs"]] if node.arg_key == "this" else []
    others = parent.iter_expressions() if isinstance(parent, _EQUALITIES) else ()
    return [other.unnest() for other in others if other is not node]


def ordered_against(node: exp.Expr) -> list[exp.Expr]:
    """Returns the values that SQL compares this one with, by <, >, <=, >= or BETWEEN."""
    others = node.parent.iter_expressions() if isinstance(node.parent, _ORDERINGS) else ()
    return [other.unnest() for other in others if other is not node]


def is_word(value: exp.Expr) -> bool:
    """Returns whether it is quoted text that is neither a number nor a date, such as 'paid'.

    The empty text '' is a word too.
    """
    is_number = re.fullmatch(r"-?\d+(?:\.\d+)?", value.name)
    return value.is_string and not (is_number or _ISO_DATE.fullmatch(value.name))


def direct_uses(node: exp.Expr) -> set[Use]:
    """Returns what the expression directly around a value does with it.

    For x, `x * 2` gives NUMBER, `x = 'paid'` gives TEXT, and `x > y` gives ORDER.
    """
    parent = node.parent
    if ordered := ordered_against(node):
        return {_type_of(other) or Use.ORDER for other in ordered}
    if equated := equated_with(node):
        is_text = any(is_word(other) or isinstance(other, exp.Boolean) for other in equated)
        if is_text:
            return {Use.TEXT}
        # What is left in quotes is a date, which has a type, or a number.
        uses = (_type_of(other) or (other.is_string and Use.QUOTED_NUMBER) for other in equated)
        return {use for use in uses if use}
    if parent is None:
        return set()
    if isinstance(parent, exp.Cast):
        if parent.to.is_type(*exp.DataType.TEXT_TYPES):
            return {Use.SPELLING}
        # try_cast takes cells of any kind.
        return set() if parent.args.get("safe") else set(filter(None, [_type_of(parent)]))
    if isinstance(parent, _TEXT_FUNCTIONS):
        return {Use.TEXT} if node.arg_key == "this" else set()
    if isinstance(parent, exp.TsOrDsAdd | exp.AddMonths):
        return {Use.TIME if node.arg_key == "this" else Use.NUMBER}
    if isinstance(parent, exp.Anonymous):
        function, has_pattern = parent.name.lower(), len(parent.expressions) > 1
        if "to_timestamp" in function or "to_date" in function:
            return {Use.SPELLING} if has_pattern else set()
        return {Use.NUMBER} if function.startswith("timestamp_") else set()
    # A pattern that does not start with yyyy-MM needs the file's own text. SQLGlot holds patterns
    # in strftime's notation.
    pattern = parent.text("format") if isinstance(parent, _USES[Use.TIME]) else ""
    if pattern and not pattern.startswith("%Y-%m"):
        return {Use.SPELLING}
    return {use for use, kinds in _USES.items() if isinstance(parent, kinds)}


def _type_of(value: exp.Expr) -> Use | None:
    """Returns NUMBER or TIME for a literal, a cast or a call that is plainly one of them."""
    to = value.to if isinstance(value, exp.Cast) else None
    if value.is_number or (to and to.is_type(*exp.DataType.NUMERIC_TYPES)):
        return Use.NUMBER
    is_time = (
        isinstance(value, exp.CurrentDate | exp.CurrentTimestamp | exp.TsOrDsToDate)
        or (to and to.is_type(*exp.DataType.TEMPORAL_TYPES))
        or (value.is_string and _ISO_DATE.fullmatch(value.name))
    )
    return Use.TIME if is_time else None


def _reachable(edges: dict[str, set[str]], names: Iterable[str]) -> set[str]:
    """Returns the folded names, and every name that a chain of `edges` leads to from them."""
    found = set(map(fold_name, names))
    while more := {other for name in found for other in edges.get(name, ())} - found:
        found |= more
    return found
