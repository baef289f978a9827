"""Ranks customers by revenue at risk, without moving them all to one partition.

A plain `row_number()` over all rows would run in a single task. So the order is cut into bands, at
boundaries taken from a sample, and the bands are numbered in parallel.
"""

import math
from itertools import accumulate

from pyspark.sql import DataFrame

from churn_etl.schema import ID
from churn_etl.scoring.sampling import is_drawn
from churn_etl.sql import aggregate, extend, literal, pick

# `at_risk` is the revenue at risk. Ties go to the higher probability, and then to the lower id.
_ORDER = f"at_risk DESC, probability DESC, {ID}"
# A band has about 250,000 rows, up to 100 bands. About 50 rows a band are drawn to place
# boundaries.
_ROWS_PER_BAND, _MOST_BANDS, _DRAWN_PER_BAND = 250_000, 100, 50


def with_rank(rows: DataFrame, count: int, rows_per_band: int = _ROWS_PER_BAND) -> DataFrame:
    """Returns the rows with a `rank` from 1, sorted by it.

    A rank is the row's place in its band, plus the number of rows in all earlier bands.

    `rows` must have the columns of `_ORDER`, and a `cutoff` that is the same in every row. The
    caller must checkpoint it, since it is read several times, and give its size as `count`.
    """
    boundaries = _band_boundaries(rows, count, min(math.ceil(count / rows_per_band), _MOST_BANDS))
    if not boundaries:
        # Few enough for one task, and for one file that a spreadsheet can open.
        place = f"row_number() OVER (PARTITION BY cutoff ORDER BY {_ORDER})"
        return extend(rows.repartition(1), {"rank": f"CAST({place} AS BIGINT)"}).orderBy("rank")
    cases = " ".join(
        f"WHEN {_is_before(*boundary)} THEN {index}" for index, boundary in enumerate(boundaries)
    )
    banded = extend(rows, {"band": f"CASE {cases} ELSE {len(boundaries)} END"})
    sizes = {row.band: row.n for row in aggregate(banded, ["band"], {"n": "count(1)"}).collect()}
    rows_before_band = accumulate(
        (sizes.get(band, 0) for band in range(len(boundaries))), initial=0
    )
    place = f"row_number() OVER (PARTITION BY band ORDER BY {_ORDER})"
    rank = f"CAST({place} AS BIGINT) + {pick(rows_before_band, 'band')}"
    return extend(banded, {"rank": rank}).orderBy("rank")


def _band_boundaries(rows: DataFrame, count: int, bands: int) -> list[tuple[float, float, str]]:
    """Returns the sort keys at which the second and later bands start, estimated from a sample.

    A key is (`at_risk`, `probability`, id). `count` is the number of `rows`.
    """
    if bands < 2:
        return []
    drawn = rows.where(is_drawn(bands * _DRAWN_PER_BAND / count))
    keys = drawn.select("at_risk", "probability", ID).collect()
    # This matches `_ORDER`: Python sorts text by code point, which is the order of its UTF-8 bytes.
    keys.sort(key=lambda key: (-key[0], -key[1], key[2]))
    return [tuple(keys[len(keys) * band // bands]) for band in range(1, bands)]


def _is_before(at_risk: float, probability: float, customer: str) -> str:
    """Returns SQL for whether a row comes before this sort key in `_ORDER`."""
    by_id = f"{ID} < {literal(customer)}"
    tie = f"probability > {probability}D OR probability = {probability}D AND {by_id}"
    return f"at_risk > {at_risk}D OR at_risk = {at_risk}D AND ({tie})"
