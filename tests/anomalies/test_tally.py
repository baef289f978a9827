"""The counts by day, against the same worked out in Python."""

from collections import Counter
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl.anomalies.sampling import Sample
from churn_etl.anomalies.summary_queries import tally_logs
from churn_etl.ledger.model import Bills, Ledger
from tests.anomalies.businesses import Business, cells, day

BUSY, QUIET = day("2026-02-01"), day("2026-02-02")
ROWS = (
    Business(60, "2025-01-01", lines=(1, 1, 2, 3), refund_rate=0.2)
    .simulate()
    .plus([(99, day("2025-06-01"), 0), (99, day("2025-07-01"), 70), (99, day("2025-07-31"), 70)])
    .plus([(customer, BUSY, 500) for customer in range(400)] * 2)
    .plus([(customer, QUIET, 500) for customer in range(40)] * 2)
    .rows
)


@pytest.fixture(scope="module")
def ledger(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("tally") / "charges.parquet"
    rows = [{"customerID": f"C{c}", "date": date.fromordinal(d), "cents": v} for c, d, v in ROWS]
    pq.write_table(pa.Table.from_pylist(rows), path)
    charges = spark.read.parquet(path.as_uri())
    return Ledger(date(2026, 2, 20), None, [], bills=Bills(charges, None, None))


def test_the_counts_by_day_are_those_of_the_single_charges(ledger):
    def rounded(found):
        return sorted(cell._replace(cents=round(cell.cents, 3)) for cell in found)

    (log,) = tally_logs(ledger, "charges", Sample())
    assert rounded(log.cells) == rounded(cells(ROWS))


def test_a_sample_counts_everyones_rows_and_takes_quiet_days_whole(ledger):
    (log,) = tally_logs(ledger, "charges", Sample({"charges": 4}))
    assert log.counts(lambda cell: cell.rows) == Counter(number for _, number, _ in ROWS)
    doubled = {cell.day: cell.doubled for cell in log.sampled}
    assert doubled[QUIET] == 40
    assert 70 < doubled[BUSY] < 130
    paid = sum(cell.cents * cell.rows for cell in log.cells)
    assert paid == pytest.approx(sum(cents for _, _, cents in ROWS))
    assert {cell.cents for cell in log.sampled if cell.day in (BUSY, QUIET)} >= {500}
