import re
from datetime import date

import pytest
from pyspark.sql import functions as F

from data_gen import cli as generator
from examples import predict_churn
from tests.reference.account import add_months


def test_no_label_window_reaches_a_later_part_of_the_split():
    today = date(2026, 1, 1)
    train, test = predict_churn.split_by_time(today)
    ends = [add_months(cutoff, predict_churn.HORIZON_MONTHS) for cutoff in (max(train), test)]
    assert ends == [test, today]
    assert len(set(train)) == predict_churn.TRAINING_CUTOFFS


@pytest.mark.slow
def test_the_example_beats_account_age_and_ranks_monthly_revenue_at_risk(spark, tmp_path, capsys):
    flags = ["--customers", "6000", "--as-of", "2025-12-31", "--output-prefix", str(tmp_path)]
    assert generator.main(flags) == 0
    # No bill is this large, so the list can only have it from the monthly price.
    meta = str(tmp_path / "customer_meta.parquet")
    prices = spark.read.parquet(meta).withColumn("MonthlyCharges", F.lit(777.0))
    prices.localCheckpoint().write.mode("overwrite").parquet(meta)

    predict_churn.main(["--input-prefix", str(tmp_path), "--top", "5"])
    spark.sparkContext.setLogLevel("OFF")
    printed = capsys.readouterr().out

    baseline, model = map(float, re.findall(r"AUC (\S+)", printed))
    # Far above this, the label has leaked.
    assert 0.5 < baseline < model < 0.9
    assert "Warning" not in printed
    listed = re.findall(r"^\|[^|]+\|([\d.]+) *\|([\d.]+) *\|([\d.]+) *\|$", printed, re.MULTILINE)
    at_risk = [float(amount) for _, _, amount in listed]
    assert [revenue for _, revenue, _ in listed] == ["777.00"] * 5
    assert at_risk == sorted(at_risk, reverse=True)
    assert at_risk == pytest.approx([float(risk) * 777 for risk, _, _ in listed], abs=0.4)
