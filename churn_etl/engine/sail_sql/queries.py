"""Translates the user's Spark SQL into Sail's: a query, or an expression over one table.

Each table and subquery gets a new alias, t1, t2 and so on, and columns named by position, c0, c1
and so on. So every name is resolved here, by Spark's rules, and none by Sail.

- A `node` is a part of the tree that sqlglot parsed, and its `this` is its first operand. A `Value`
  is a piece of SQL for Sail, with the type that Spark would give it.
- A `SqlColumn` is a table's name, a column's name and its `Value`. A `Scope` holds the columns that
  a name can mean, and looks for any other name in its `outer` scope. Within an aggregate's
  brackets, it looks in its `aggregated` scope instead, if it has one.
- `with_utc_tag` makes a `Value` of a column, and tags a timestamp as UTC, since Sail reads a date
  in the zone of the tag. `as_key` returns a value in a form that Sail compares as Spark does.
- `unknown` and `left_to_spark` make the error that hands the whole run to Spark.
- A value that `may_stop` fails the query at a cell on which Sail could differ from Spark. A
  **fence** keeps Sail from computing it for rows that a filter leaves out: see `_fenced`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from pyspark.sql import types as T
from sqlglot import exp

from churn_etl.engine.sail_sql import functions
from churn_etl.engine.sail_sql.casts import as_key, cast, common_type
from churn_etl.engine.sail_sql.expressions import (
    Scope,
    SqlColumn,
    compare,
    condition,
    function_name,
    is_aggregate,
    sort_key,
    translate,
)
from churn_etl.engine.sail_sql.syntax import parse, unknown
from churn_etl.engine.sail_sql.values import BOOLEAN, Value, left_to_spark, may_stop, with_utc_tag
from churn_etl.errors import Unsupported
from churn_etl.sql import backticked

# The kind of join to write, for each side and kind that sqlglot can report.
JOINS = {
    **dict.fromkeys(("", "INNER", "CROSS"), "INNER"),
    **{side + kind: side for side in ("LEFT", "RIGHT", "FULL") for kind in ("", " OUTER")},
    **{side + kind: f"LEFT {kind}" for side in ("", "LEFT ") for kind in ("SEMI", "ANTI")},
}


class Relation(NamedTuple):
    """A query whose columns are called c0, c1 and so on."""

    sql: str
    # The user's name for each column, or "" for an expression that has none.
    names: Sequence[str]
    types: Sequence[T.DataType]


def expression_for_sail(text: str, schema: T.StructType) -> str:
    """Returns Sail's SQL for an expression over a table. Raises `Unsupported` if there is none."""
    value = translate(parse(text), Scope(_stored_columns(schema)))
    return _fenced(value.sql) if may_stop(value) else value.sql


def query_for_sail(text: str, schemas: Mapping[str, T.StructType]) -> str:
    """Returns Sail's SQL for a query over named tables. Raises `Unsupported` if there is none."""
    tables = {
        name.lower(): _selecting(_stored_columns(schema), f"FROM {backticked(name)}")
        for name, schema in schemas.items()
    }
    result = _Translator(tables, count(1)).query(parse(text))
    if not all(result.names):
        raise left_to_spark("the name of a column that has no AS")
    columns = (f"c{at} AS {backticked(name)}" for at, name in enumerate(result.names))
    return f"SELECT {', '.join(columns)} FROM ({result.sql}) AS t0"


def _fenced(sql: str) -> str:
    """Returns SQL for the same value, in a form that Sail cannot move a filter past.

    Sail merges filters, and computes all of them for every row. A conversion that can stop the
    query would then stop it at a row that an earlier filter leaves out. `rand(1) < 2` is always
    true, but Sail does not reorder around a random value.
    """
    return f"CASE WHEN rand(1) < 2 THEN {sql} END"


def _behind_fence(relation: Relation, positions: Collection[int]) -> Relation:
    """Returns the relation with `_fenced` around the columns at these positions."""
    if not positions:
        return relation
    columns = range(len(relation.names))
    items = ", ".join(
        f"{_fenced(f'c{at}')} AS c{at}" if at in positions else f"c{at}" for at in columns
    )
    return relation._replace(sql=f"SELECT {items} FROM ({relation.sql}) AS fenced")


def _stored_columns(schema: T.StructType) -> list[SqlColumn]:
    """Returns the columns of an input table, under their own names."""
    return [
        SqlColumn("", each.name, with_utc_tag(backticked(each.name), each.dataType))
        for each in schema
    ]


def _selecting(columns: Sequence[SqlColumn], clauses: str, *, distinct: bool = False) -> Relation:
    """Returns a SELECT of these columns as c0, c1 and so on. `clauses` is the SQL from FROM on."""
    items = ", ".join(f"{column.value.sql} AS c{at}" for at, column in enumerate(columns))
    return Relation(
        f"SELECT {'DISTINCT ' * distinct}{items} {clauses}",
        [column.name for column in columns],
        [column.value.type for column in columns],
    )


@dataclass(frozen=True)
class _Translator:
    """Translates queries over `tables`. `aliases` gives the numbers for t1, t2 and so on."""

    # The tables by their names in lower case, including those that WITH defines.
    tables: Mapping[str, Relation]
    aliases: Iterator[int]

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        """Returns the translation of a SELECT or a set operation, with any WITH before it.

        `outer` has the columns of an enclosing query that this one may use.
        """
        translator = self
        for named in node.args["with_"].expressions if node.args.get("with_") else ():
            relation = _renamed(translator.query(named.this), named)
            translator = replace(self, tables={**translator.tables, named.alias.lower(): relation})
        match node:
            case exp.Select():
                return translator._select(node, outer)
            case exp.Subquery():
                return translator.query(node.this, outer)
            case exp.Union():
                operator = "UNION" if node.args["distinct"] else "UNION ALL"
            case exp.Except() | exp.Intersect() if node.args["distinct"]:
                operator = node.key.upper()
            case _:
                raise unknown(node)
        return translator._combined(
            operator, [*map(translator.query, (node.this, node.expression))]
        )

    def _aliased(self, relation: Relation, name: str = "") -> tuple[str, list[SqlColumn]]:
        """Returns SQL such as `(SELECT ...) AS t3` for a relation within FROM, and its columns.

        `name` is what the user's SQL calls the relation, if anything.
        """
        alias = f"t{next(self.aliases)}"
        columns = [
            SqlColumn(name.lower(), column, Value(f"{alias}.c{at}", spark_type))
            for at, (column, spark_type) in enumerate(zip(*relation[1:], strict=True))
        ]
        return f"({relation.sql}) AS {alias}", columns

    def _combined(self, operator: str, relations: Sequence[Relation]) -> Relation:
        """Returns a UNION, EXCEPT or INTERSECT, with each column cast to the sides' common type."""
        sides = [self._aliased(relation) for relation in relations]
        if len({len(columns) for _, columns in sides}) > 1:
            raise Unsupported(f"The sides of {operator} differ in their number of columns")
        by_position = zip(*(columns for _, columns in sides), strict=True)
        types = [common_type([column.value for column in columns]) for columns in by_position]
        queries = []
        for source, columns in sides:
            values = [cast(column.value, to) for column, to in zip(columns, types, strict=True)]
            values = values if operator == "UNION ALL" else [*map(as_key, values)]
            queries.append(_selecting([SqlColumn("", "", v) for v in values], f"FROM {source}").sql)
        return Relation(f" {operator} ".join(queries), relations[0].names, types)

    def _source(self, node: exp.Expr, fenced: bool) -> tuple[str, list[SqlColumn]]:
        """Returns the SQL and the columns of one item of FROM: a table, VALUES or a subquery.

        If `fenced`, every column is put behind a fence.
        """
        if isinstance(node, exp.Table):
            if not isinstance(node.this, exp.Identifier) or node.name.lower() not in self.tables:
                raise Unsupported(f"{unknown(node).reason}, which is not in [tables]")
            relation = self.tables[node.name.lower()]
        elif isinstance(node, exp.Values):
            rows = [
                [translate(cell, Scope([])) for cell in row.expressions] for row in node.expressions
            ]
            # Called only to refuse a column of VALUES that mixes text with other types.
            for cells in zip(*rows, strict=False):
                common_type(cells, promotes_to_text=False)
            named = [[SqlColumn("", f"col{at}", v) for at, v in enumerate(row, 1)] for row in rows]
            relation = self._combined("UNION ALL", [_selecting(row, "") for row in named])
        else:
            relation = self.query(node)
        relation = _behind_fence(relation, range(len(relation.names)) if fenced else ())
        return self._aliased(_renamed(relation, node), node.alias_or_name)

    def _from(self, node: exp.Expr, fenced: bool) -> tuple[str, list[SqlColumn]]:
        """Returns the FROM clause of a SELECT, with its joins, and the columns that it gives."""
        if not node.args.get("from_"):
            return "", []
        sql, columns = self._source(node.args["from_"].this, fenced)
        for join in node.args.get("joins") or ():
            kind = JOINS.get(f"{join.side} {join.kind}".strip())
            if not kind:
                raise unknown(join)
            source, right = self._source(join.this, fenced)
            if join.args.get("using"):
                on, joined = _using([key.name for key in join.args["using"]], kind, columns, right)
            else:
                joined = [*columns, *right]
                on = condition(join.args.get("on") or exp.true(), Scope(joined))
            sql += f" {kind} JOIN {source} ON {on}"
            dropped = [c.value for c in right] if kind.endswith(("SEMI", "ANTI")) else []
            columns = [c for c in joined if c.value not in dropped]
        sql = f"FROM {sql}"
        for view in node.args.get("laterals") or ():
            if node.args.get("joins") or len(view.alias_column_names) != 1:
                raise unknown(view)
            sql, columns = self._exploded(
                sql, columns, view.this, view.alias, *view.alias_column_names
            )
        return sql, columns

    def _exploded(
        self, clauses: str, columns: Sequence[SqlColumn], call: exp.Expr, table: str, name: str
    ) -> tuple[str, list[SqlColumn]]:
        """Returns a FROM clause with a row for each item of an array, and its columns.

        `clauses` is the SQL so far, from FROM on, and gives the `columns`. `call` is the node of
        `explode(array)`. The item is a new last column, which the user's SQL calls `table`.`name`.
        """
        arrays = [translate(each, Scope(columns)) for each in call.expressions]
        array_type = arrays[0].type if len(arrays) == 1 else None
        if function_name(call) != "explode" or not isinstance(array_type, T.ArrayType):
            raise unknown(call)
        item = Value(f"explode({arrays[0].sql})", array_type.elementType)
        widened = [*columns, SqlColumn(table.lower(), name, item)]
        source, found = self._aliased(_selecting(widened, clauses))
        values = (with_utc_tag(*column.value[:2]) for column in found)
        return f"FROM {source}", [c._replace(value=v) for c, v in zip(widened, values, strict=True)]

    def _select(self, node: exp.Expr, outer: Scope | None, *, fenced: bool = False) -> Relation:
        """Returns the translation of one SELECT.

        If its WHERE can stop the query, it is translated again with `fenced`. That keeps Sail from
        merging the WHERE with the filters inside the tables that it reads.
        """
        clauses, columns = self._from(node, fenced)
        windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        scope = Scope(columns, outer, windows=windows, subquery=self._subquery)
        if where := node.args.get("where"):
            test = condition(where.this, scope)
            if may_stop(Value(test, BOOLEAN)) and not fenced:
                return self._select(node, outer, fenced=True)
            clauses += f" WHERE {test}"
        clauses, scope, outputs = self._select_list(node, clauses, scope)
        results = [column for column, _ in outputs]
        clauses += _grouping(node, scope, outputs)
        if limit := node.args.get("limit"):
            clauses += _first_rows(node.args.get("order"), limit, scope, results)
        is_distinct = bool(node.args.get("distinct"))
        if is_distinct:
            results = [column._replace(value=as_key(column.value)) for column in results]
        relation = _selecting(results, clauses, distinct=is_distinct)
        return _behind_fence(relation, [at for at, c in enumerate(results) if may_stop(c.value)])

    def _select_list(
        self, node: exp.Expr, clauses: str, scope: Scope
    ) -> tuple[str, Scope, list[tuple[SqlColumn, exp.Expr]]]:
        """Returns the SQL from FROM on, the scope, and a SELECT's columns, each with its node.

        The first two are `clauses` and `scope` as given, unless an item is an `explode`, which
        wraps the SQL so far in a subquery.
        """
        exploding = [i for i in node.expressions if function_name(i.unalias()) == "explode"]
        exploded = []
        if exploding:
            if len(exploding) > 1 or node.args.get("group") or node.find(exp.Window):
                raise unknown(exploding[0])
            call, name = exploding[0].unalias(), exploding[0].alias or "col"
            clauses, columns = self._exploded(clauses, scope.columns, call, "", name)
            scope, exploded = replace(scope, columns=columns[:-1]), columns[-1:]
        outputs = [
            (column, item)
            for item in node.expressions
            for column in (exploded if item in exploding else _outputs(item, scope))
        ]
        return clauses, scope, outputs

    def _subquery(self, node: exp.Expr, scope: Scope) -> Value:
        """Translates the subqueries that Sail runs as Spark does.

        These are an aggregate that gives one value, and IN and EXISTS as conditions of WHERE.
        """
        if isinstance(node, exp.Subquery):
            relation, select = self.query(node), node.unnest()
            has_aggregate = any(
                map(is_aggregate, select.walk(prune=lambda n: n.arg_key == "from_"))
            )
            if len(relation.types) != 1 or select.args.get("group") or not has_aggregate:
                raise unknown(node)
            return Value(f"({relation.sql})", relation.types[0])
        around = node.parent.parent if isinstance(node.parent, exp.Not) else node.parent
        while isinstance(around, exp.And | exp.Paren):
            around = around.parent
        if not isinstance(around, exp.Where):
            raise unknown(node)
        if isinstance(node, exp.Exists):
            if any(map(is_aggregate, node.walk())) or node.find(exp.Limit, exp.Window):
                raise unknown(node)
            return Value(f"EXISTS ({self.query(node.this, scope).sql})", BOOLEAN)
        source, columns = self._aliased(self.query(node.args["query"]))
        values = [translate(node.this, scope), *(column.value for column in columns)]
        if len(values) != 2:
            raise unknown(node)
        value, item = (as_key(cast(each, common_type(values))).sql for each in values)
        return Value(f"({value} IN (SELECT {item} AS c0 FROM {source}))", BOOLEAN)


def _renamed(relation: Relation, node: exp.Expr) -> Relation:
    """Returns the relation with the column names of any alias such as `AS t (a, b)`."""
    names = node.alias_column_names or relation.names
    if len(names) != len(relation.names):
        raise unknown(node)
    return relation._replace(names=names)


def _using(
    names: Sequence[str], kind: str, left: Sequence[SqlColumn], right: Sequence[SqlColumn]
) -> tuple[str, list[SqlColumn]]:
    """Returns the condition of a join with USING, and its columns, of which the keys come first.

    `names` are the keys, and `kind` is a value of `JOINS`. A key is the left side's column, but the
    right's in a RIGHT join, and whichever is not null in a FULL join. The other side's is hidden:
    * omits it, and only `a.id` or `a.*` finds it. In `a.*`, Spark puts hidden columns first.
    """
    conditions, keys, hidden = [], [], []
    for name in names:
        one, other = Scope(left).find([name]), Scope(right).find([name])
        conditions.append(compare(one, "=", other).sql)
        pair = [c for c in (*left, *right) if c.value in (one, other)]
        key = pair[-1] if kind == "RIGHT" else pair[0]
        if kind == "FULL":
            key = SqlColumn("", key.name, functions.call("coalesce", [one, other]))
        keys.append(key)
        hidden += [c for c in pair if c != key]
    others = [c for c in (*left, *right) if c not in (*keys, *hidden)]
    columns = [*(c._replace(is_hidden=True) for c in hidden), *keys, *others]
    return " AND ".join(conditions), sorted(columns, key=lambda column: not column.is_hidden)


def _outputs(item: exp.Expr, scope: Scope) -> list[SqlColumn]:
    """Returns the columns that one item of a SELECT gives."""
    star = item.this if isinstance(item, exp.Column) else item
    if isinstance(star, exp.Star):
        table = item.text("table").lower()
        columns = [c for c in scope.columns if (c.table == table if table else not c.is_hidden)]
        if not columns or item.args.get("db"):
            raise unknown(item)
        left_out = [translate(name, scope) for name in star.args.get("except_") or ()]
        if not all(value in [column.value for column in columns] for value in left_out):
            raise unknown(item)
        return [SqlColumn("", c.name, c.value) for c in columns if c.value not in left_out]
    named = item
    # Spark names a column in brackets or in a cast after that column.
    while isinstance(named, exp.Paren | exp.Cast):
        named = named.this
    name = item.alias or (named.name if isinstance(named, exp.Column) else "")
    return [SqlColumn("", name, translate(item.unalias(), scope)._replace(literal=None))]


def _by_position(node: exp.Expr, results: Sequence[SqlColumn]) -> Value | None:
    """Returns the column that `GROUP BY 2` or `ORDER BY 2` means, or None if it is no number."""
    if not node.is_int:
        return None
    if not 1 <= node.to_py() <= len(results):
        raise unknown(node)
    return results[int(node.to_py()) - 1].value


def _grouping(node: exp.Expr, scope: Scope, outputs: Sequence[tuple[SqlColumn, exp.Expr]]) -> str:
    """Returns the SQL of a SELECT's GROUP BY and HAVING, or "" if it has neither.

    `outputs` has each column of the result, with its node in the SELECT list. Both clauses may name
    those columns as well as the columns in `scope`.
    """
    results, keys, sql = [column for column, _ in outputs], [], ""
    if group := node.args.get("group"):
        by_name = replace(scope, outer=Scope(results))
        keys = [_by_position(key, results) or translate(key, by_name) for key in group.expressions]
        if group.args.get("all"):
            keys = [c.value for c, item in outputs if not any(map(is_aggregate, item.walk()))]
        # `as_key` is called only to refuse a key that is an array, a map or a struct.
        for key in keys:
            as_key(key)
        sql += f" GROUP BY {', '.join(_not_a_position(key) for key in keys)}" if keys else ""
    if having := node.args.get("having"):
        # In HAVING, a name means a grouped column, else a column of the result, else any other.
        grouped = [column for column in scope.columns if column.value in keys]
        names = replace(scope, columns=grouped, outer=Scope(results, scope), aggregated=scope)
        sql += f" HAVING {condition(having.this, names)}"
    return sql


def _not_a_position(key: Value) -> str:
    """Returns SQL for a key of GROUP BY. A constant 2 is cast, or it would mean column 2."""
    return f"CAST({key.sql} AS BIGINT)" if key.sql.isdigit() else key.sql


def _first_rows(
    order: exp.Expr | None, limit: exp.Expr, scope: Scope, results: Sequence[SqlColumn]
) -> str:
    """Returns the SQL of ORDER BY and LIMIT. A LIMIT without an ORDER BY is left to Spark.

    Only a query with a LIMIT is sorted, since otherwise the order of its rows has no effect.
    """
    if not order or not limit.expression.is_int:
        raise left_to_spark("a LIMIT without an ORDER BY")
    values, keys = [column.value for column in results], []
    for item in order.expressions:
        names = replace(scope, columns=results, outer=scope, aggregated=scope)
        key = _by_position(item.this, results) or translate(item.this, names)
        as_key(key)
        if key not in values and any(map(is_aggregate, item.walk())):
            raise unknown(order)
        keys.append(sort_key(item, str(values.index(key) + 1) if key in values else key.sql))
    return f" ORDER BY {', '.join(keys)} LIMIT {limit.expression.to_py()}"
