"""Shapes of subscription rows. Each is (start, end, amount) in days, for each of six customers."""

from datetime import date, timedelta

import pytest

from churn_etl.anomalies.stacked_subscriptions import measure_shape, misread_rows
from churn_etl.config.model import SourceConfig, TableLocation
from churn_etl.sql import literal

pytestmark = pytest.mark.usefixtures("interpreted")

FIRST = date(2025, 1, 1)
MONTHS = [0, 31, 59, 90]


def found(spark, rows, roles="end", **keys):
    def day(number):
        return f"CAST({literal(None if number is None else FIRST + timedelta(number))} AS DATE)"

    values = ", ".join(f"('c{n}', {day(s)}, {day(e)}, {c}L)" for n in range(6) for s, e, c in rows)
    spans = spark.sql(f"SELECT * FROM VALUES {values}").toDF(
        "customerID", "start", "end", "monthly_cents"
    )
    declared = SourceConfig(
        TableLocation("subscriptions"), dict.fromkeys(roles.split(), ""), **keys
    )
    shape = measure_shape(spans, FIRST + timedelta(200))
    return [suspect.check for suspect in misread_rows(shape, declared, 0)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param([(0, 31, 9), (31, 59, 9), (59, None, 12)], [], id="periods"),
        pytest.param([(0, None, 90), (0, None, 5), (40, 100, 7)], [], id="add-ons"),
        pytest.param([(0, 365, 90), (350, 365, 5), (365, 730, 90)], [], id="a late add-on"),
        pytest.param([(0, 30, 0), (14, None, 9)], [], id="paid during the trial"),
        pytest.param([(0, None, 9), (0, None, 5)] * 2, ["stacked"], id="sent twice"),
        pytest.param([(0, 31, 9), (0, 59, 9), (0, 90, 9)], ["stacked"], id="extended"),
        pytest.param([(0, None, 9), (0, 90, 12)], ["stacked"], id="a row for the cancellation"),
        pytest.param([(0, None, 9), (40, None, 9), (70, None, 9)], ["stacked"], id="updates"),
        pytest.param([(0, 30, 9), (26, 60, 9), (60, 90, 9)], ["stacked"], id="paid early"),
        pytest.param([(0, 365, 9), (320, 730, 11)], ["stacked"], id="renewed early, dearer"),
        pytest.param([(0, 30, 9), (31, 58, 9), (59, 89, 9)], ["dates"], id="inclusive ends"),
    ],
)
def test_rows_with_an_end(spark, rows, expected):
    assert found(spark, rows) == expected


def test_rows_without_an_end(spark):
    assert found(spark, [(0, None, 0), (14, None, 9)], roles="") == []
    assert found(spark, [(0, None, 9), (40, None, 0)], roles="") == ["stacked"]
    snapshots = [(start, None, 9) for start in MONTHS]
    assert found(spark, snapshots, roles="", overlapping="replace") == ["no_leavers"]
    assert found(spark, [*snapshots, (120, None, 0)], roles="", overlapping="replace") == []


def test_one_early_row_among_many_that_run_side_by_side_is_chance(spark):
    early = [(0, 30, 9), (26, 60, 9), (60, 90, 9), (90, 120, 9)]
    assert found(spark, early) == ["stacked"]
    assert found(spark, early + [(120 + n, None, 10 + n) for n in range(60)]) == []


def test_rows_of_different_products_are_no_twins(spark):
    rows = spark.sql(
        "SELECT 'c' AS customerID, product, DATE'2025-01-01' AS start,"
        " CAST(NULL AS DATE) AS `end`, 9L AS monthly_cents FROM VALUES ('a'), ('b') AS t(product)"
    )
    assert [measure_shape(rows, FIRST, within).twins for within in ([], ["product"])] == [1, 0]


def test_twins_with_ids_of_their_own_add_up(spark):
    assert found(spark, [(0, None, 9)] * 2, roles="end id") == []
