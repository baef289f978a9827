import pytest

from data_gen import cli as generator
from tests.history.runs import NOW, Run

pytestmark = [pytest.mark.slow, pytest.mark.spark_in_ci]


def test_the_telco_file_gives_its_well_known_shares(spark, shared_data, tmp_path):
    telco = shared_data / "telco-customer-churn.csv"
    flags = ["--input-file", telco, "--dup-times", 1, "--as-of", NOW, "--output-prefix", tmp_path]
    assert generator.main([str(flag) for flag in flags]) == 0
    run = Run(NOW, [], tmp_path / "out").execute(tmp_path, "--outputs", "retention")

    contracts = [row for row in run.rows("segment_churn") if row["attribute"] == "Contract"]
    assert {row["value"]: f"{row['churned_share']:.1%}" for row in contracts} == {
        "Month-to-month": "42.7%",
        "One year": "11.3%",
        "Two year": "2.8%",
    }
    page = (run.output / "report.html").read_text(encoding="utf-8")
    assert "1,869 of 7,043 customers (26.5%)" in page
    assert "The dates are made up" in page
