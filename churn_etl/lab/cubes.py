"""Builds the lab's five cubes and five rollups from one aggregation.

"The lab" is Google's Telco example for Dataproc, whose outputs these match. A **cube** counts
customers by every combination of nine dimensions, where null means "all". A **rollup** sums their
charges by the prefixes of seven of them. There is one of each for each **span**, the width in
months of the bands of tenure. The column `spans` is a customer's band: with a `span` of 3, a tenure
of 4 to 6 months has `spans` 2. Rows with a `span` of 0 cover all tenures, and belong to every cube.

Spark's own cube would expand every customer into 512 grouping sets, five times over. Here customers
are counted first, and the dimensions are rolled up in two cheaper ways:

- Five dimensions are packed as bit fields into one long, the **cell**. A field of all ones means
  "all", so OR-ing a cell with each of 32 **masks** rolls them up.
- The three yes/no dimensions have 8 combinations, the **corners**, and a cell keeps a count for
  each. With "all" as a third value there are 27 **faces**, and each is a sum of corners.

The dimension `log_charges` is the monthly charge's **step**: 10 x log2 of it, rounded up. So 2.00
has the step 10, and 2.01 has 11.
"""

from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise, product

from pyspark.sql import DataFrame

from churn_etl.lab.categories import Categories
from churn_etl.lab.schema import SPANS, WIDE_BOOLEANS
from churn_etl.limits import MAX_AMOUNT, MAX_LABELS
from churn_etl.sql import aggregate, array, extend, item, nearest, pick, select, where

_SPAN = "spans"
_CUBE = (
    "Churn",
    _SPAN,
    "gender",
    "Partner",
    "SeniorCitizen",
    "Contract",
    "PaperlessBilling",
    "PaymentMethod",
    "log_charges",
)
_ROLLUP = tuple(name for name in _CUBE if name not in ("gender", "Partner"))
_ALL_SPANS = 0

_TWO_VALUED = ("Churn", "SeniorCitizen", "PaperlessBilling")
_CORNERS = tuple(product((0, 1), repeat=len(_TWO_VALUED)))
# None means "all".
_FACES = tuple(product((0, 1, None), repeat=len(_TWO_VALUED)))


def _largest_cents(step: int) -> int:
    """Returns the greatest amount, in cents, whose step is at most this one.

    That is 100 * 2 ** (step / 10), rounded down. Floating point gives a guess just above it, which
    is then lowered by comparing tenth powers as exact integers.
    """
    cents = int(100 * 2 ** (step / 10)) + 2
    while cents**10 > 100**10 << step:
        cents -= 1
    return cents


# Every possible step, from that of one cent (-66) to that of `MAX_AMOUNT`.
_STEPS = range(-66, (MAX_AMOUNT**10).bit_length() + 1)
# The width of each dimension's bit field in a cell. `_SHIFTS` has the position of each field.
_BITS = {
    "Partner": 2,
    **dict.fromkeys(("gender", "Contract", "PaymentMethod"), MAX_LABELS.bit_length()),
    "log_charges": (len(_STEPS) + 1).bit_length(),
}
_SHIFTS = dict(zip(_BITS, accumulate(_BITS.values(), initial=0), strict=False))


def _mask(names: Sequence[str]) -> int:
    """Returns the long that has all ones in the bit fields of these dimensions."""
    return sum(((1 << _BITS[name]) - 1) << _SHIFTS[name] for name in names)


def _nearest_step(cents: str) -> str:
    """Returns SQL for 10 x log2 of an amount, rounded to the nearest, as an index into `_STEPS`."""
    step = nearest(f"10 * log2(greatest({cents}, 1) / 100D)")
    return f"{step} - {_STEPS[0]}"


def _log_step(cents: str, nearest_step: str) -> str:
    """Returns SQL for an amount's exact step, as an index into `_STEPS`.

    A floating-point logarithm can fall on the wrong side of a boundary between steps. So the column
    `nearest_step`, from `_nearest_step`, only says which boundary is nearest. Comparing the cents
    with that boundary, as integers, decides the side.
    """
    # Ten steps down halve a boundary, so the ten highest give them all.
    below = f"CAST({len(_STEPS) - 1} - {nearest_step} AS INT)"
    highest = pick(map(_largest_cents, _STEPS[:-11:-1]), f"{below} % 10")
    boundary = f"shiftright({highest}, CAST({below} DIV 10 AS INT))"
    return f"{nearest_step} + IF(greatest({cents}, 1) > {boundary}, 1, 0)"


def cube_cells(customers: DataFrame, partitions: int) -> DataFrame:
    """Returns the customers and the charges of each cell, from which cubes and rollups are read.

    There is a row for each `span`, `spans` and `cell`, the rolled-up cells included. `count_<n>` is
    the number of customers in corner n, and `cents_<n>` is what they have paid. In `customers`,
    `charges` is the tenure in months and `spend` is the total paid.
    """
    near = extend(customers, {"nearest": _nearest_step("MonthlyCharges")})
    positions = {name: name for name in _BITS}
    positions["log_charges"] = _log_step("MonthlyCharges", "nearest")
    packed = {
        "cell": " + ".join(
            f"shiftleft(CAST({position} AS BIGINT), {_SHIFTS[name]})"
            for name, position in positions.items()
        ),
        "corner": " + ".join(
            f"shiftleft(CAST({name} AS INT), {bit})" for bit, name in enumerate(_TWO_VALUED[::-1])
        ),
    }
    rows = select(near, packed, keep=["charges", "spend"])
    corners = {
        f"{measure}_{at}": f"sum(IF(corner = {at}, {value}, 0))"
        for measure, value in {"count": "1", "cents": "spend"}.items()
        for at in range(len(_CORNERS))
    }
    finest = aggregate(rows, ["charges", "cell"], corners)
    # The cells for all tenures are the same in each cube, and are made once.
    spanned = finest.selectExpr("*", f"explode({array((_ALL_SPANS, *SPANS))}) AS span")
    spans = where(f"span != {_ALL_SPANS}", "(charges + span - 1) DIV span")
    # No mask changes `span` or `spans`, so the rows are shuffled before they multiply.
    cells = extend(spanned, {_SPAN: spans}).repartition(partitions, "span", _SPAN)
    sums = {name: f"sum({name})" for name in corners}
    cells = aggregate(cells, ["span", _SPAN, "cell"], sums)
    subsets = (some for size in range(len(_BITS) + 1) for some in combinations(_BITS, size))
    masked = cells.selectExpr("*", f"explode({array(map(_mask, subsets))}) AS mask")
    rolled = select(masked, {"cell": "cell | mask"}, keep=["span", _SPAN, *corners])
    return aggregate(rolled, ["span", _SPAN, "cell"], sums)


def _faces(measure: str) -> str:
    """Returns SQL for an array of the 27 faces' sums of one measure: "count" or "cents"."""

    def holds(face: Sequence[int | None], corner: Sequence[int]) -> bool:
        return all(side in (None, value) for side, value in zip(face, corner, strict=True))

    sums = (
        " + ".join(f"{measure}_{at}" for at, corner in enumerate(_CORNERS) if holds(face, corner))
        for face in _FACES
    )
    return f"array({', '.join(sums)})"


def _dimension(name: str, categories: Categories) -> str:
    """Returns SQL that unpacks a dimension from a row's `cell` or `face`; null for "all"."""
    if name == _SPAN:
        return name
    if name in _TWO_VALUED:
        values = (False, True) if name in WIDE_BOOLEANS else categories.labels(name)
        stride = 3 ** _TWO_VALUED[::-1].index(name)
        return pick([*values[:2], None], f"(face DIV {stride}) % 3")
    ones = (1 << _BITS[name]) - 1
    position = f"(shiftright(cell, {_SHIFTS[name]}) & {ones})"
    if name == "log_charges":
        return where(f"{position} != {ones}", f"{position} + {_STEPS[0]}")
    labels = categories.labels(name)
    return pick([*labels, None], f"least({position}, {len(labels)})")


def _rows(
    cells: DataFrame, categories: Categories, names: Sequence[str], measure: str
) -> DataFrame:
    """Returns a row for each face of each cell that has customers.

    `cells` comes from `cube_cells`. The result's columns are `span`, the dimensions in `names`, and
    `measure`. That is SQL with its own alias, and may read the row's `face` and its `count` of
    customers.
    """
    faces = cells.selectExpr("*", f"posexplode({_faces('count')}) AS (face, count)")
    dimensions = {name: _dimension(name, categories) for name in names}
    return faces.where("count > 0").selectExpr(
        "span", *(f"{sql} AS {name}" for name, sql in dimensions.items()), measure
    )


def cubes(cells: DataFrame, categories: Categories) -> DataFrame:
    """Returns the rows of all five cubes together. `for_span` picks out one cube."""
    return _rows(cells, categories, _CUBE, "coalesce(count, 0) AS count")


def rollups(cells: DataFrame, categories: Categories) -> DataFrame:
    """Returns the rows of all five rollups together. `for_span` picks out one rollup.

    They are the cubes' rows in which every dimension after an "all" is "all" too.
    """
    absent = _mask([name for name in _CUBE if name not in _ROLLUP])
    total = f"{item(_faces('cents'), 'face')} / 100D AS sum_charges"
    rows = _rows(cells.where(f"(cell & {absent}) = {absent}"), categories, _ROLLUP, total)
    prefixes = (f"({name} IS NOT NULL OR {after} IS NULL)" for name, after in pairwise(_ROLLUP))
    return rows.where(" AND ".join(prefixes))


def for_span(table: DataFrame, span: int) -> DataFrame:
    """Returns one span's table from `cubes` or `rollups`.

    The column `spans` gets the lab's name for it, such as `3_month_spans`.
    """
    # An array stays out of the generated code, so the five writes compile it once.
    chosen = table.where(f"array_contains({array((_ALL_SPANS, span))}, span)")
    return chosen.drop("span").withColumnRenamed(_SPAN, f"{span}_month_spans")
