"""Ranks any number of customers, with no partition holding them all."""

import math
from itertools import accumulate

from pyspark.sql import DataFrame

from churn_etl.schema import ID
from churn_etl.scoring.sampling import is_drawn
from churn_etl.sql import aggregate, extend, literal, pick

# Ties go to the likelier leaver, and then by id.
_ORDER = f"at_risk DESC, probability DESC, {ID}"
_ROWS_PER_BAND, _MOST_BANDS, _DRAWN_PER_BAND = 250_000, 100, 50


def with_rank(rows: DataFrame, count: int, rows_per_band: int = _ROWS_PER_BAND) -> DataFrame:
    """Adds `rank` to `count` kept rows, and sorts by it.

    Some drawn rows cut the order into bands. A rank is a place in a band, after those above it.
    """
    edges = _edges(rows, count, min(math.ceil(count / rows_per_band), _MOST_BANDS))
    if not edges:
        # Few enough for one task, and for one file that a spreadsheet can open.
        place = f"row_number() OVER (PARTITION BY cutoff ORDER BY {_ORDER})"
        return extend(rows.repartition(1), {"rank": f"CAST({place} AS BIGINT)"}).orderBy("rank")
    cases = " ".join(f"WHEN {_is_before(*edge)} THEN {at}" for at, edge in enumerate(edges))
    banded = extend(rows, {"band": f"CASE {cases} ELSE {len(edges)} END"})
    sizes = {row.band: row.n for row in aggregate(banded, ["band"], {"n": "count(1)"}).collect()}
    above = accumulate((sizes.get(band, 0) for band in range(len(edges))), initial=0)
    place = f"row_number() OVER (PARTITION BY band ORDER BY {_ORDER})"
    rank = f"CAST({place} AS BIGINT) + {pick(above, 'band')}"
    return extend(banded, {"rank": rank}).orderBy("rank")


def _edges(rows: DataFrame, count: int, bands: int) -> list[tuple[float, float, str]]:
    if bands < 2:
        return []
    drawn = rows.where(is_drawn(bands * _DRAWN_PER_BAND / count))
    keys = drawn.select("at_risk", "probability", ID).collect()
    # Code points sort as Spark's UTF-8 bytes do.
    keys.sort(key=lambda key: (-key[0], -key[1], key[2]))
    return [tuple(keys[len(keys) * band // bands]) for band in range(1, bands)]


def _is_before(at_risk: float, probability: float, customer: str) -> str:
    by_id = f"{ID} < {literal(customer)}"
    tie = f"probability > {probability}D OR probability = {probability}D AND {by_id}"
    return f"at_risk > {at_risk}D OR at_risk = {at_risk}D AND ({tie})"
