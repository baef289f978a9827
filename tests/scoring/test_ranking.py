import random

import pytest
from pyspark.sql import functions as F

from churn_etl.scoring.ranking import with_rank


@pytest.mark.parametrize("rows_per_band", [200, 10_000])
def test_ranks_follow_the_product_then_the_probability_then_the_id(spark, rows_per_band):
    draw = random.Random(0)
    # Most rows tie on both numbers, so only their ids can part them.
    pairs = [(0.5, 0.1)] * 8 + [(0.5, 0.2), (3e-07, 1e-06), (1e22, 0.1), (0.0, 0.3)]
    prefixes = ["a", "Z", "it's", "\\", "é", "～", "😀"]  # noqa: RUF001
    rows = [(*draw.choice(pairs), f"{draw.choice(prefixes)}{n}") for n in range(1000)]
    frame = spark.createDataFrame(rows, "at_risk double, probability double, customerID string")
    ranked = with_rank(frame.withColumn("cutoff", F.lit(1)), len(rows), rows_per_band)

    expected = sorted(rows, key=lambda row: (-row[0], -row[1], row[2].encode()))
    assert [(row["rank"], row.customerID) for row in ranked.collect()] == [
        (rank, row[2]) for rank, row in enumerate(expected, 1)
    ]
    if rows_per_band < len(rows):
        assert max(row["count"] for row in ranked.groupBy("band").count().collect()) < 400
    else:
        assert ranked.rdd.getNumPartitions() == 1
