"""Builds Spark SQL expressions that mean the same on every Spark version, setting and engine.

Expressions are text, because a Column costs several calls to the JVM for each operator. So a `str`
argument here is SQL, such as a column's name, unless it is typed `Literal` or is called a pattern.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

EPOCH = date(1970, 1, 1)

_PLAIN_TEXT = re.compile(r"[\w ()./#+|-]*", re.ASCII)

# Sail copies an array for every row. So `pick` uses CASE for a short list, and splits a long one.
_MOST_CASES, _MOST_ITEMS = 10, 250

Literal = str | int | date | None


def literal(value: Literal) -> str:
    """Returns SQL for a Python value.

    Text with unusual characters is written as bytes, so that the parser's settings for escapes
    cannot change it.
    """
    if value is None:
        return "NULL"
    if isinstance(value, date):
        return f"DATE'{value.isoformat()}'"
    if not isinstance(value, str):
        return str(value)
    if _PLAIN_TEXT.fullmatch(value):
        return f"'{value}'"
    return f"CAST(X'{value.encode().hex()}' AS STRING)"


def backticked(name: str) -> str:
    """Returns a column's or a table's name in backticks, so that it may hold any character."""
    return "`" + name.replace("`", "``") + "`"


def array(values: Iterable[Literal]) -> str:
    """Returns SQL for an array of Python values.

    Over three strings, or over three integers, are written as one string to split, such as
    `split('a|b|c|d', '[|]')`. That is because Spark walks each node of a plan hundreds of times,
    and every item would be a node.
    """
    items = list(values)
    joined = "|".join(map(str, items))
    if len(items) > 3 and joined.count("|") == len(items) - 1:
        split = f"split({literal(joined)}, '[|]')"
        if all(type(item) is str for item in items):
            return split
        if all(type(item) is int for item in items):
            is_small = all(abs(int(str(item))) < 2**31 for item in items)
            return f"CAST({split} AS ARRAY<{'INT' if is_small else 'BIGINT'}>)"
    return f"array({', '.join(map(literal, items))})"


def matches(text: str, pattern: str) -> str:
    """Returns SQL for whether the text holds a match of the regular expression."""
    return f"({text} RLIKE {literal(pattern)})"


def replaced(text: str, pattern: str, replacement: str = "") -> str:
    """Returns SQL for the text with every match of the regular expression replaced."""
    return f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)})"


def pick(values: Iterable[Literal], index: str) -> str:
    """Returns SQL for `values[index]`, counted from 0.

    The caller must make sure that `index` is never null, because Spark's ANSI mode mishandles that.
    """
    choices = list(values)
    if 0 < len(choices) <= _MOST_CASES:
        return cases(f"CAST({index} AS INT)", map(literal, choices))
    if len(choices) <= _MOST_ITEMS:
        return item(array(choices), index)
    pieces = (choices[at : at + _MOST_ITEMS] for at in range(0, len(choices), _MOST_ITEMS))
    within = f"({index}) % {_MOST_ITEMS}"
    return cases(f"({index}) DIV {_MOST_ITEMS}", (item(array(p), within) for p in pieces))


def cases(index: str, values: Iterable[str]) -> str:
    """Returns SQL for the expression at `index` among `values`, counted from 0."""
    return f"CASE {index} {' '.join(f'WHEN {at} THEN {v}' for at, v in enumerate(values))} END"


def item(items: str, index: str) -> str:
    """Returns SQL for an array's item, from 0. Sail's `items[index]` takes only a literal."""
    return f"element_at({items}, CAST({index} AS INT) + 1)"


def month_number(day: str) -> str:
    """Returns SQL for the months since the year 0, so that month arithmetic is on integers."""
    return f"(year({day}) * 12 + month({day}) - 1)"


def plus_days(day: str, days: str) -> str:
    """Returns SQL for `date_add`, whose Sail version is twenty times slower on a column of days."""
    return f"({day} + CAST({days} AS INT))"


def next_month_start(day: str) -> str:
    """Returns SQL for the first day of the next month."""
    return f"date_add(last_day({day}), 1)"


def floor(number: str) -> str:
    """Returns SQL for the largest whole number that is not above a double, as a BIGINT.

    It avoids SQL's own `floor`, which must stay off the GPU; see `rapids.SAME_ANSWERS`. The result
    is capped at about 9e18 on either side of 0, since Sail's cast raises an error on overflow.
    """
    towards_zero = f"CAST(least(greatest({number}, -9E18D), 9E18D) AS BIGINT)"
    # The comparison also keeps a null, which `least` and `greatest` skip.
    return f"({towards_zero} - CAST(({number}) < {towards_zero} AS INT))"


def ceil(number: str) -> str:
    """Returns SQL for the smallest whole number that is not below a double, as a BIGINT."""
    return f"(-{floor(f'-({number})')})"


def nearest(number: str) -> str:
    """Returns SQL for the whole number nearest to a double, as a BIGINT. A half is rounded up."""
    return floor(f"{number} + 0.5D")


def money(cents: str) -> str:
    """Returns SQL for whole cents as an exact decimal amount: 1050 becomes 10.50."""
    return f"CAST(CAST({cents} AS DECIMAL(18,0)) * 0.01BD AS DECIMAL(18,2))"


def where(condition: str, value: str) -> str:
    """Returns SQL that gives the value if the condition holds, and otherwise null.

    Aggregates skip null, so this also filters the rows of one aggregate.
    """
    return f"IF({condition}, {value}, NULL)"


def count_where(condition: str) -> str:
    """Returns SQL that counts the rows for which the condition holds."""
    return f"count({where(condition, '1')})"


def sum_where(condition: str, value: str) -> str:
    """Returns SQL that sums the value where the condition holds. With no such row, the sum is 0."""
    return f"coalesce(sum({where(condition, value)}), 0)"


def select(frame: DataFrame, columns: Mapping[str, str], *, keep: Iterable[str] = ()) -> DataFrame:
    """Returns the columns in `keep`, and then `columns`, which maps each new name to its SQL."""
    return frame.selectExpr(
        *keep, *(f"{sql} AS {backticked(name)}" for name, sql in columns.items())
    )


def extend(frame: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    """Returns the frame with more columns. `columns` maps each new name to its SQL."""
    return select(frame, columns, keep=["*"])


def union_all(frames: Iterable[DataFrame]) -> DataFrame:
    """Returns the rows of all the frames, matching their columns by position."""
    # In PySpark 3.5, `DataFrame.union` is the JVM's method, and fails on Spark Connect's frames.
    return reduce(lambda rows, more: rows.union(more), frames)


def numbers_from_one(spark: SparkSession, count: int, partitions: int = 1) -> DataFrame:
    """Returns the numbers 1 to `count`, as `id`. `spark.range` would take a second to load."""
    return spark.sql(f"SELECT id FROM range(1, {count + 1}, 1, {partitions})")


def repeat(frame: DataFrame, times: str, counter: str) -> DataFrame:
    """Returns each row `times` times, numbered from 0 in the column `counter`.

    It avoids Spark's `sequence`, which takes a second to load.
    """
    return frame.selectExpr("*", f"posexplode(array_repeat(true, {times})) AS ({counter}, _filler)")


def with_sides(frame: DataFrame) -> DataFrame:
    """Returns each row twice: with `side` 1, to add something, and -1, to take it away again."""
    return frame.selectExpr("*", "explode(array(1, -1)) AS side")


# The frame of a running total. It follows the ORDER BY list of an OVER clause.
ROWS_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def so_far(partition: str, order: str) -> str:
    """Returns an OVER clause for a running total: this row and those before it in `order`."""
    return f"OVER (PARTITION BY {partition} ORDER BY {order} {ROWS_SO_FAR})"


def aggregate(frame: DataFrame, keys: Sequence[str], measures: Mapping[str, str]) -> DataFrame:
    """Returns a row for each group of `keys`. `measures` maps each new name to its SQL."""
    return frame.groupBy(*keys).agg(*(F.expr(f"{sql} AS `{n}`") for n, sql in measures.items()))


def under_names(frame: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    """Returns what `select` does, for new names that must not pass through the SQL parser.

    `columns` maps each new name to its SQL.
    """
    numbered = {f"column_{at}": sql for at, sql in enumerate(columns.values())}
    return select(frame, numbered).toDF(*columns)
