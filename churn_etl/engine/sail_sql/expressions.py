"""Translates an expression: its columns, literals, operators, calls and windows.

The input is a `node` of the tree that sqlglot parsed from the user's Spark SQL. In that tree,
`this` is a node's first operand and `expression` its second. A call of a function is an `Anonymous`
node, whose name has the prefix `CALL`. The result is a `Value`: SQL for Sail, with the type that
Spark would give it.

- `unknown` and `left_to_spark` make the error that hands the whole run to Spark. A value that
  `may_stop` can do the same later, by failing the query at a cell on which Sail could differ.
- `call` translates a call of one of Spark's functions. `cast` converts a value as Spark would, and
  `typed` only states the type of some SQL with a CAST. `as_key` returns a value in a form that Sail
  compares as Spark does.
- `with_utc_tag` makes a `Value` of SQL that reads a column or calls one of Sail's own functions.
  It tags a timestamp as UTC, since Sail reads a date or an hour in the zone of the tag.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pyspark.sql import types as T
from sqlglot import exp

from churn_etl.engine.sail_sql import arithmetic, casts, functions, times
from churn_etl.engine.sail_sql.casts import as_key, cast, comparable, kind_of
from churn_etl.engine.sail_sql.functions import AGGREGATES, FUNCTIONS, WINDOW_FUNCTIONS, call
from churn_etl.engine.sail_sql.syntax import CALL, unknown
from churn_etl.engine.sail_sql.values import (
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    LONG,
    TEXT,
    TIMESTAMP,
    VOID,
    Value,
    left_to_spark,
    literal_text,
    may_stop,
    text_literal,
    typed,
    with_utc_tag,
)
from churn_etl.errors import Unsupported
from churn_etl.sql import backticked

_ARITHMETIC: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "DIV",
}
_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_PREDICATES = (*_COMPARISONS, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.RegexpLike)
# The types, besides DECIMAL, to which a CAST is translated, by sqlglot's names for them.
TYPES = {
    "TEXT": TEXT,
    "BOOLEAN": BOOLEAN,
    "INT": INT,
    "BIGINT": LONG,
    "DOUBLE": DOUBLE,
    "DATE": DATE,
    "TIMESTAMPTZ": TIMESTAMP,
}
# With three arguments, these functions take a unit such as DAY first, which sqlglot parses as a
# column. Each maps to its name in `FUNCTIONS`.
WITH_UNIT = {
    "timestampadd": "timestampadd",
    "dateadd": "timestampadd",
    "timestampdiff": "timestampdiff",
    "datediff": "timestampdiff",
}
# Some translations repeat their argument, so nesting them multiplies the length.
_MOST_CHARACTERS = 200_000
_NULL = Value("NULL", VOID)


class SqlColumn(NamedTuple):
    """A column that the user's SQL can name, with Sail's SQL for it."""

    # The name or alias of its table, in lower case, or "" if it has none.
    table: str
    name: str
    value: Value
    # True for a side's own key that a join with USING has replaced. Only a name such as `a.id`
    # finds it, and * omits it.
    is_hidden: bool = False


@dataclass(frozen=True)
class Scope:
    """What the names in an expression can mean."""

    columns: Sequence[SqlColumn]
    # Where to look for a name that `columns` lacks.
    outer: "Scope | None" = None
    # The columns within an aggregate's brackets, if they differ, as they do in HAVING.
    aggregated: "Scope | None" = None
    # The windows that the query's WINDOW clause defines, by their names in lower case.
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    # Translates a subquery, or IN or EXISTS with one.
    subquery: "Callable[[exp.Expr, Scope], Value] | None" = None

    def find(self, path: Sequence[str]) -> Value:
        """Returns the value of a name such as `plan`, `t.plan` or `plan.price`, split at its dots.

        A table's column comes before a struct's field. Raises `Unsupported` if the name means no
        column, or several.
        """
        first, *rest = (name.lower() for name in path)
        found = [c for c in self.columns if c.table == first and [c.name.lower()] == rest[:1]]
        fields = path[2:]
        if not found:
            found = [c for c in self.columns if c.name.lower() == first and not c.is_hidden]
            fields = path[1:]
        if not found and self.outer:
            return self.outer.find(path)
        if len(found) != 1:
            names = ", ".join(dict.fromkeys(column.name for column in self.columns[:30]))
            problem = "could mean several columns" if found else f"is not a column of: {names}"
            raise Unsupported(f"`{'.'.join(path)}` {problem}")
        value = found[0].value
        for name in fields:
            value = _field_of(value, name)
        return value


def translate(node: exp.Expr, scope: Scope) -> Value:
    """Returns Sail's SQL for an expression, and its type on Spark."""
    value = _translate(node, scope)
    if len(value.sql) > _MOST_CHARACTERS:
        raise left_to_spark("a very deeply nested expression")
    return value


def condition(node: exp.Expr, scope: Scope) -> str:
    """Returns the SQL of an expression that must be true, false or null."""
    return functions.PARAMETERS["boolean"](translate(node, scope)).sql


def compare(left: Value, operator: str, right: Value) -> Value:
    """Returns the comparison, with both sides cast as Spark would cast them."""
    left, right = comparable(left, right)
    return Value(f"({left.sql} {operator} {right.sql})", BOOLEAN)


def sort_key(node: exp.Expr, sql: str) -> str:
    """Returns `sql` with the direction of an item of ORDER BY."""
    direction = "DESC" if node.args.get("desc") else "ASC"
    return f"{sql} {direction} NULLS {'FIRST' if node.args.get('nulls_first') else 'LAST'}"


def function_name(node: exp.Expr) -> str:
    """Returns the usual name of the function that a node calls, or "" if it calls none."""
    name = node.name.removeprefix(CALL) if isinstance(node, exp.Anonymous) else ""
    return functions.ALIASES.get(name, name)


def is_aggregate(node: exp.Expr) -> bool:
    """Whether a node is a call such as sum(x), without a window."""
    around = node.parent if isinstance(node.parent, exp.Filter) else node
    is_over_window = isinstance(around.parent, exp.Window) and around.arg_key == "this"
    return function_name(node) in functions.names_in(AGGREGATES) and not is_over_window


def _translate(node: exp.Expr, scope: Scope) -> Value:
    """Returns the translation of one node, by its kind. `translate` adds the limit on length."""

    def part(name: str = "this") -> Value:
        return translate(node.args[name], scope)

    _require_sparks_precedence(node)
    if type(node) in _COMPARISONS:
        return compare(part(), _COMPARISONS[type(node)], part("expression"))
    if type(node) in _ARITHMETIC:
        return _arithmetic(node, scope)
    if (isinstance(node, exp.Subquery | exp.Exists) or node.args.get("query")) and scope.subquery:
        return scope.subquery(node, scope)
    match node:
        case exp.Paren():
            return part()
        case exp.Column() if not node.is_star:
            return scope.find([name.name for name in node.parts])
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            return _field_of(part(), node.expression.name)
        case exp.Bracket() if len(node.expressions) == 1:
            return _item_of(part(), translate(node.expressions[0], scope))
        case exp.Literal():
            return text_literal(node.name) if node.is_string else _number(node.name)
        case exp.Neg() if isinstance(node.this, exp.Literal) and not node.this.is_string:
            return _number(f"-{node.this.name}")
        case exp.Neg():
            return arithmetic.negative(part())
        case exp.Boolean():
            return Value(str(node.this).lower(), BOOLEAN)
        case exp.Null():
            return _NULL
        case exp.CurrentDate():
            return call("current_date", [])
        case exp.Not():
            return Value(f"(NOT {condition(node.this, scope)})", BOOLEAN)
        case exp.And() | exp.Or():
            return _connected(node, scope)
        case exp.Is() if isinstance(node.expression, exp.Null):
            return call("isnull", [part()])
        case exp.Is() if isinstance(node.expression, exp.Boolean):
            return Value(f"({condition(node.this, scope)} IS {part('expression').sql})", BOOLEAN)
        case exp.Between():
            low, high = compare(part(), ">=", part("low")), compare(part(), "<=", part("high"))
            return Value(f"({low.sql} AND {high.sql})", BOOLEAN)
        case exp.In() if node.expressions:
            return _is_in(node, scope)
        case exp.Like() | exp.ILike():
            return _like(node, part(), part("expression"))
        case exp.RegexpLike():
            return call("rlike", [part(), part("expression")])
        case exp.DPipe():
            return call("concat", [part(), part("expression")])
        case exp.Case():
            return _case(node, scope)
        case exp.Cast():
            return _cast(node, scope)
        case exp.Anonymous() | exp.Filter() | exp.Window():
            return _call(node, scope)
    raise unknown(node)


def _require_sparks_precedence(node: exp.Expr) -> None:
    """Refuses `a || b + 1` and `a = NOT b`, which sqlglot may group otherwise than Spark."""
    rivals: tuple[type, ...] = ()
    if isinstance(node, _PREDICATES):
        rivals = (*_PREDICATES, exp.Not)
    elif isinstance(node, exp.DPipe):
        rivals = (exp.Add, exp.Sub)
    for name in ("this", "expression", "low", "high"):
        if isinstance(node.args.get(name), rivals):
            raise Unsupported(f"{unknown(node).reason} (add brackets)")


def _connected(node: exp.Connector, scope: Scope) -> Value:
    """Returns the translation of a chain of ANDs or of ORs.

    Spark computes a side only if those before it leave the answer open. So a side that can stop the
    query is put in a CASE, which makes Sail skip it too.
    """
    # One false side decides an AND, and one true side decides an OR.
    word, deciding = (" AND ", "false") if isinstance(node, exp.And) else (" OR ", "true")
    sides: list[str] = []
    for part in node.flatten(unnest=False):
        side = Value(condition(part, scope), BOOLEAN)
        if sides and may_stop(side):
            is_decided = Value(f"(({word.join(sides)}) IS {deciding})", BOOLEAN)
            side = functions.case([is_decided], [Value(deciding, BOOLEAN), side])
        sides.append(side.sql)
    return Value(f"({word.join(sides)})", BOOLEAN)


def _number(digits: str) -> Value:
    """Returns a number literal with Spark's type: 12 is an int, 1.5 a decimal and 1e3 a double."""
    if re.fullmatch(r"-?\d{1,18}", digits):
        number = int(digits)
        sql = f"({number})" if number < 0 else str(number)
        return Value(sql, INT if abs(number) < 2**31 else LONG, number)
    if "e" in digits.lower():
        return typed(f"'{float(digits)!r}'", DOUBLE)
    whole, _, decimals = digits.lstrip("-0").partition(".")
    if "." not in digits or len(whole + decimals) > casts.MOST_DIGITS:
        raise left_to_spark(f"the number {digits}")
    return typed(f"'{digits}'", T.DecimalType(max(len(whole + decimals), 1), len(decimals)))


def _field_of(value: Value, name: str) -> Value:
    """Returns a struct's field, whose name may be in any case."""
    fields = value.type.fields if isinstance(value.type, T.StructType) else []
    found = [each for each in fields if each.name.lower() == name.lower()]
    if len(found) != 1:
        raise left_to_spark(f"the field {name} of {value.type.typeName()}")
    # Sail would give a value for the field of a null.
    sql = f"IF({value.sql} IS NULL, NULL, {value.sql}.{backticked(found[0].name)})"
    return with_utc_tag(f"({sql})", found[0].dataType)


def _item_of(value: Value, key: Value) -> Value:
    """Returns `value[key]`: a struct's field, a map's value, or an array's item counted from 0."""
    if isinstance(value.type, T.StructType):
        return _field_of(value, literal_text(key, "a field"))
    if isinstance(value.type, T.MapType) and value.type.keyType == key.type == TEXT:
        return with_utc_tag(f"try_element_at({value.sql}, {key.sql})", value.type.valueType)
    if isinstance(value.type, T.ArrayType) and isinstance(key.literal, int) and key.literal >= 0:
        return functions.element_at(value, _number(str(key.literal + 1)))
    raise left_to_spark(f"square brackets on {value.type.typeName()} with this key")


def _arithmetic(node: exp.Expr, scope: Scope) -> Value:
    """Returns an arithmetic operation on numbers, or a date or time plus days or an interval."""
    operator, left = _ARITHMETIC[type(node)], translate(node.this, scope)
    if operator in "+-" and isinstance(node.expression, exp.Interval):
        return _plus_interval(left, operator, node.expression)
    if operator == "+" and function_name(node.expression) == "make_interval":
        return _plus_made_interval(left, [translate(n, scope) for n in node.expression.expressions])
    right = translate(node.expression, scope)
    if operator in "+-" and left.type == DATE and kind_of(right.type) == "whole":
        return call("date_add" if operator == "+" else "date_sub", [left, right])
    return arithmetic.calculate(left, operator, right)


def _plus_interval(time: Value, operator: str, interval: exp.Expr) -> Value:
    """Returns a date or a timestamp plus or minus a literal such as INTERVAL 3 MONTHS.

    A date stays a date, unless the unit is shorter than a day.
    """
    count, unit = interval.name, interval.text("unit").lower().removesuffix("s")
    is_known = re.fullmatch(r"-?\d{1,6}", count) and unit in times.MONTHS | times.MICROSECONDS
    if not (is_known and interval.this.is_string and time.type in (DATE, TIMESTAMP)):
        raise unknown(interval.parent or interval)
    signed = -int(count) if operator == "-" else int(count)
    if time.type == DATE and unit in times.MONTHS:
        return call("add_months", [time, _number(str(signed * times.MONTHS[unit]))])
    if time.type == DATE and unit in ("day", "week"):
        return call("date_add", [time, _number(str(signed * (7 if unit == "week" else 1)))])
    return Value(times.plus_interval(cast(time, TIMESTAMP).sql, f"({signed})", unit), TIMESTAMP)


def _plus_made_interval(day: Value, counts: Sequence[Value]) -> Value:
    """Returns `day + make_interval(years, months, weeks, days)`. Later counts may be left out."""
    if day.type != DATE or len(counts) > 4:
        raise left_to_spark("make_interval with hours, or added to anything but a date")
    whole = [functions.PARAMETERS["int"](count).sql for count in counts]
    years, months, weeks, days = [*whole, "0", "0", "0", "0"][:4]
    later = call("add_months", [day, Value(f"({years} * 12 + {months})", INT)])
    return call("date_add", [later, Value(f"({weeks} * 7 + {days})", INT)])


def _is_in(node: exp.Expr, scope: Scope) -> Value:
    """Returns `x IN (a, b)`, with all the values cast to their common type."""
    written = [translate(each, scope) for each in (node.this, *node.expressions)]
    value, *items = map(as_key, casts.in_common_type(written))
    if any(item.find(exp.Column, exp.Window, exp.Star) for item in node.expressions):
        # Sail can mistake an item of IN for a constant, so compare with each item in turn.
        return Value(f"({' OR '.join(f'{value.sql} = {item.sql}' for item in items)})", BOOLEAN)
    return Value(f"({value.sql} IN ({', '.join(item.sql for item in items)}))", BOOLEAN)


def _like(node: exp.Expr, text: Value, pattern: Value) -> Value:
    """Returns LIKE or ILIKE. The pattern must be a literal that escapes nothing but % and _."""
    written = literal_text(pattern, "a LIKE pattern")
    if re.search(r"\\(?![%_])", written):
        raise unknown(node)
    text = cast(text, TEXT)
    if isinstance(node, exp.ILike):
        text, pattern = call("lower", [text]), call("lower", [pattern])
    return Value(
        f"({text.sql} {'NOT ' * bool(node.args.get('negate'))}LIKE {pattern.sql})", BOOLEAN
    )


def _case(node: exp.Expr, scope: Scope) -> Value:
    """Returns a CASE. `CASE x WHEN 1 THEN ...` is written as `CASE WHEN x = 1 THEN ...`."""
    conditions = [translate(branch.this, scope) for branch in node.args["ifs"]]
    if node.this:
        subject = translate(node.this, scope)
        conditions = [compare(subject, "=", each) for each in conditions]
    results = [translate(branch.args["true"], scope) for branch in node.args["ifs"]]
    otherwise = translate(node.args["default"], scope) if node.args.get("default") else _NULL
    return functions.case(conditions, [*results, otherwise])


def _cast(node: exp.Expr, scope: Scope) -> Value:
    """Returns a CAST or a TRY_CAST to DECIMAL or to one of `TYPES`."""
    name, sizes = node.args["to"].this.name, [size.name for size in node.args["to"].expressions]
    to = None if sizes else TYPES.get(name)
    if name == "DECIMAL" and len(sizes) <= 2 and all(size.isdigit() for size in sizes):
        precision, scale = map(int, [*sizes, "0"][:2] if sizes else ("10", "0"))
        to = T.DecimalType(precision, scale) if scale <= precision <= casts.MOST_DIGITS else None
    if to == TEXT and isinstance(node.this, exp.HexString):
        # `sql.literal` writes a text with unusual characters as a cast of its bytes in hexadecimal.
        with suppress(ValueError):
            return text_literal(bytes.fromhex(node.this.name).decode())
    if not to:
        raise unknown(node)
    # sqlglot reads both CAST and TRY_CAST as TryCast, and marks the second as safe.
    return (casts.try_cast if node.args.get("safe") else cast)(translate(node.this, scope), to)


def _call(node: exp.Expr, scope: Scope) -> Value:
    """Translates a call, with any IGNORE NULLS, FILTER and OVER that follow it."""
    window = node if isinstance(node, exp.Window) else None
    inner = node.this if window else node
    modifier = inner if isinstance(inner, exp.Filter | exp.IgnoreNulls) else None
    inner = inner.this if modifier else inner
    name, nodes = function_name(inner), [*inner.expressions]
    over = f" OVER ({_window(window, scope)})" if window else ""
    if name in functions.names_in(AGGREGATES) and not isinstance(modifier, exp.IgnoreNulls):
        within = scope if window else scope.aggregated or scope
        if modifier:
            over = f" FILTER (WHERE {condition(modifier.expression.this, within)}){over}"
        return _aggregate(name, nodes, over, within)
    if name in functions.names_in(WINDOW_FUNCTIONS) and window:
        ignores_nulls = isinstance(modifier, exp.IgnoreNulls)
        if name in ("first", "last") and len(nodes) == 2 and isinstance(nodes[1], exp.Boolean):
            ignores_nulls |= nodes.pop().this
        if modifier is None or (ignores_nulls and name in ("first", "last")):
            arguments = [translate(each, scope) for each in nodes]
            return call(
                name, arguments, WINDOW_FUNCTIONS, over=" IGNORE NULLS" * ignores_nulls + over
            )
    if window or modifier or not name:
        raise unknown(node)
    if name in WITH_UNIT and len(nodes) == 3 and isinstance(nodes[0], exp.Column):
        arguments = [text_literal(nodes[0].name), *(translate(each, scope) for each in nodes[1:])]
        return call(WITH_UNIT[name], arguments)
    if name not in functions.names_in(FUNCTIONS):
        raise left_to_spark(f"{name}()")
    return call(name, [translate(each, scope) for each in nodes])


def _aggregate(name: str, nodes: Sequence[exp.Expr], over: str, scope: Scope) -> Value:
    """Returns a call of the aggregate function `name`, whose arguments are the `nodes`.

    `over` is the SQL of its FILTER and OVER, if any.
    """
    match name, nodes:
        case "count", [exp.Star()]:
            return call(name, [_number("1")], AGGREGATES, over=over)
        case "count", [exp.Distinct(expressions=[only])] if not over:
            return Value(f"count(DISTINCT {as_key(translate(only, scope)).sql})", LONG)
    return call(name, [translate(each, scope) for each in nodes], AGGREGATES, over=over)


def _window(node: exp.Expr, scope: Scope) -> str:
    """Returns the SQL that stands in the brackets after OVER. A window's name is looked up."""
    if node.alias:
        is_only_a_name = not any(map(node.args.get, ("partition_by", "order", "spec")))
        if not is_only_a_name or node.alias.lower() not in scope.windows:
            raise unknown(node)
        return _window(scope.windows[node.alias.lower()], replace(scope, windows={}))
    clauses = []
    if keys := node.args.get("partition_by"):
        clauses.append(f"PARTITION BY {', '.join(as_key(translate(k, scope)).sql for k in keys)}")
    if order := node.args.get("order"):
        items = (sort_key(o, as_key(translate(o.this, scope)).sql) for o in order.expressions)
        clauses.append(f"ORDER BY {', '.join(items)}")
    if spec := node.args.get("spec"):
        start = f"{spec.text('start')} {spec.text('start_side')}"
        end = f"{spec.text('end') or 'CURRENT ROW'} {spec.text('end_side')}"
        frame = " ".join(f"{spec.text('kind')} BETWEEN {start} AND {end}".upper().split())
        # A RANGE of so many days or units would need arithmetic in the type of the key.
        count = r"UNBOUNDED|\d+" if frame.startswith("ROWS") else "UNBOUNDED"
        bound = f"(CURRENT ROW|({count}) (PRECEDING|FOLLOWING))"
        if not re.fullmatch(f"(ROWS|RANGE) BETWEEN {bound} AND {bound}", frame):
            raise unknown(spec)
        clauses.append(frame)
    return " ".join(clauses)
