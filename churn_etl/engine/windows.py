"""Window functions over each customer's rows, in the form that is quickest on the engine.

A **group** is the rows with the same values in the columns `keys`, usually one customer's rows.
`order` is the SQL of an ORDER BY, such as "day DESC".

Spark gets an ordinary window with one partition for each group. Sail pays a fixed cost for each
partition, and a customer has few rows, so its engine `wants_few_windows`. There a partition is a
**bucket** of many whole groups, and a row's neighbour counts only if it has the same keys.

From `churn_etl.sql`, `extend` adds columns by their SQL, and `where(condition, value)` is SQL for
the value if the condition holds, and otherwise null.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from pyspark.sql import DataFrame

from churn_etl.engine.choosing import engine_of
from churn_etl.sql import ROWS_SO_FAR, aggregate, extend, literal, where

_BUCKETS = 256
# Sail's time to plan a window grows with the square of its number of functions. So if
# `with_neighbours` is asked for more values than this, it fetches them together, as a struct.
_MOST_FUNCTIONS = 10
_NONE: Mapping[str, str] = MappingProxyType({})


def _by_group(keys: Sequence[str], order: str) -> str:
    """Returns the OVER clause for a window with one partition for each group."""
    # The hash changes no group. It is there because Spark sorts fastest when the first eight bytes
    # differ. Those of ids are often the same, and those of their hashes are not.
    return f"OVER (PARTITION BY xxhash64({keys[0]}), {', '.join(keys)} ORDER BY {order})"


def _by_bucket(keys: Sequence[str], order: str) -> str:
    """Returns the OVER clause for a window with one partition for each `_bucket` of groups."""
    return f"OVER (PARTITION BY _bucket ORDER BY {', '.join(keys)}, {order})"


def with_neighbours(
    rows: DataFrame,
    keys: Sequence[str],
    order: str,
    *,
    before: Mapping[str, str] = _NONE,
    after: Mapping[str, str] = _NONE,
) -> DataFrame:
    """Returns the rows with values of the previous and the next row of their group, by `order`.

    `before={"last_mrr": "mrr"}` adds `lag(mrr)` as `last_mrr`, and `after` does the same with
    `lead`. The value is null where the group has no such row. The caller must ensure that no key is
    null.
    """
    sides = {side: names for side, names in (("lag", before), ("lead", after)) if names}
    values = {n: (side, sql) for side, names in sides.items() for n, sql in names.items()}
    if not engine_of(rows.sparkSession).wants_few_windows:
        over = _by_group(keys, order)
        return extend(rows, {n: f"{side}({sql}) {over}" for n, (side, sql) in values.items()})
    rows, over = _in_buckets(rows, keys, order)
    if len(values) > _MOST_FUNCTIONS:
        packed = {f"_{side}": f"{side}({_as_struct(sides[side])}) {over}" for side in sides}
        rows = extend(rows, packed)
        neighbours = {name: f"_{side}.`{name}`" for name, (side, _) in values.items()}
    else:
        neighbours = {name: f"{side}({sql}) {over}" for name, (side, sql) in values.items()}
    rows = extend(rows, {f"_has_{side}": _is_same_group(side, keys, over) for side in sides})
    columns = {n: where(f"_has_{side}", neighbours[n]) for n, (side, _) in values.items()}
    return extend(rows, columns).drop("_bucket", "_lag", "_lead", "_has_lag", "_has_lead")


def _as_struct(columns: Mapping[str, str]) -> str:
    """Returns SQL for one struct that holds the `columns`, which map each name to its SQL."""
    fields = ", ".join(f"{literal(name)}, {sql}" for name, sql in columns.items())
    return f"named_struct({fields})"


def with_running_totals(
    rows: DataFrame, keys: Sequence[str], order: str, totals: Mapping[str, str]
) -> DataFrame:
    """Returns the rows with sums over their group so far, by `order`, the row itself included.

    `totals={"level": "step"}` adds the running sum of the column `step`, as `level`. On Sail that
    is the bucket's running sum, less the part that belongs to earlier groups.

    The caller must ensure that a summed column holds only whole numbers and no null, that no key is
    null, and that no two rows of a group tie in `order`.
    """
    so_far = f"{order} {ROWS_SO_FAR}"
    if not engine_of(rows.sparkSession).wants_few_windows:
        over = _by_group(keys, so_far)
        return extend(rows, {name: f"sum({column}) {over}" for name, column in totals.items()})
    rows, over = _in_buckets(rows, keys, order)
    running = _by_bucket(keys, so_far)
    in_bucket = {f"_{name}": f"sum({column}) {running}" for name, column in totals.items()}
    rows = extend(rows, {**in_bucket, "_follows": _is_same_group("lag", keys, over)})
    columns = {}
    for name, column in totals.items():
        # `_follows` is false only in a group's first row. There, the bucket's sum before the row
        # belongs to earlier groups. `lag ... IGNORE NULLS` carries it to the group's later rows.
        of_others = f"lag({where('NOT _follows', f'_{name} - {column}')}) IGNORE NULLS {over}"
        columns[name] = f"IF(_follows, _{name} - {of_others}, {column})"
    return extend(rows, columns).drop("_bucket", "_follows", *in_bucket)


def first_rows(rows: DataFrame, keys: Sequence[str], order: str) -> DataFrame:
    """Returns the first row of each group of `keys`, by `order`.

    The caller must ensure that no key is null.
    """
    if engine_of(rows.sparkSession).wants_few_windows:
        rows, over = _in_buckets(rows, keys, order)
        follows = extend(rows, {"_follows": _is_same_group("lag", keys, over)})
        return follows.where("NOT _follows").drop("_bucket", "_follows")
    place = f"row_number() {_by_group(keys, order)}"
    return extend(rows, {"_place": place}).where("_place = 1").drop("_place")


def with_group_totals(
    rows: DataFrame, keys: Sequence[str], measures: Mapping[str, str]
) -> DataFrame:
    """Returns the rows with each of the `measures`, an aggregate function over their group.

    `measures={"latest": "max(day)"}` adds the group's last day to each of its rows, as `latest`. On
    Sail the totals are joined back, which computes `rows` twice. That pays where most groups have
    only a row or two. A row with a null key gets null totals on Sail, but not on Spark.
    """
    if engine_of(rows.sparkSession).wants_few_windows:
        joined = rows.join(aggregate(rows, keys, measures), [*keys], "left")
        return joined.select(*rows.columns, *measures)
    over = f"OVER (PARTITION BY {', '.join(keys)})"
    return extend(rows, {name: f"{measure} {over}" for name, measure in measures.items()})


def with_repeats(rows: DataFrame, key: str, value: str) -> DataFrame:
    """Returns the rows with two flags, `is_repeat` and `conflicts`, about rows that share a `key`.

    `key` and `value` name columns. Rows whose key is null count as sharing it. Of the rows with one
    key, `is_repeat` marks all but the first in the order of `value`. `conflicts` marks them all if
    their values are not all the same.
    """
    if not engine_of(rows.sparkSession).wants_few_windows:
        same_key = f"PARTITION BY {key} ORDER BY {value}"
        every = f"OVER ({same_key} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
        is_repeat = f"row_number() OVER ({same_key}) > 1"
        conflicts = f"min({value}) {every} != max({value}) {every}"
        return extend(rows, {"is_repeat": is_repeat, "conflicts": conflicts})
    rows, by_value = _in_buckets(rows, [key], value)
    by_key = f"OVER (PARTITION BY _bucket ORDER BY {key})"
    # `rank` says where a row's ties begin, and `cume_dist` where they end. If a key has only one
    # value, its rows tie in the same way in both orders.
    differ = (f"{place} {by_key} != {place} {by_value}" for place in ("rank()", "cume_dist()"))
    is_repeat = f"row_number() {by_value} != rank() {by_key}"
    return extend(rows, {"is_repeat": is_repeat, "conflicts": " OR ".join(differ)}).drop("_bucket")


def _in_buckets(rows: DataFrame, keys: Sequence[str], order: str) -> tuple[DataFrame, str]:
    """Returns the rows with a `_bucket` column, and the OVER clause for a window on each bucket."""
    over = _by_bucket(keys, order)
    return extend(rows, {"_bucket": f"xxhash64({keys[0]}) & {_BUCKETS - 1}"}), over


def _is_same_group(side: str, keys: Sequence[str], over: str) -> str:
    """Returns SQL that is true if the neighbour on `side`, lag or lead, has the same keys."""
    return " AND ".join(f"({side}({key}) {over} <=> {key})" for key in keys)
