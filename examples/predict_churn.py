"""Bring your own model: train it on `training_set`, and list the most revenue at risk today.

Copy this file and make it yours; docs/example.md explains it. For a ready call list, with
calibrated probabilities and reasons, run `churn-etl run --outputs scores`.
"""

import argparse
from collections.abc import Sequence
from datetime import date

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from xgboost.spark import SparkXGBClassifier

import churn_etl

HORIZON_MONTHS = 3
TRAINING_CUTOFFS = 12


def split_by_time(today: date) -> tuple[list[date], date]:
    """Training labels are settled by the test cutoff, and its labels by today."""

    def months_ago(months: int) -> date:
        year, month = divmod(today.year * 12 + today.month - 1 - months, 12)
        return date(year, month + 1, 1)

    train = [months_ago(2 * HORIZON_MONTHS + back) for back in range(TRAINING_CUTOFFS)]
    return train, months_ago(HORIZON_MONTHS)


def fit(rows: DataFrame, features: list[str], flags: argparse.Namespace) -> PipelineModel:
    """Your model goes here: anything that adds a `probability` vector."""
    # "keep" turns a null into NaN, which XGBoost reads as missing.
    assembler = VectorAssembler(inputCols=features, outputCol="features", handleInvalid="keep")
    classifier = SparkXGBClassifier(
        device=flags.device,
        num_workers=flags.workers,
        max_depth=4,
        learning_rate=0.1,
        min_child_weight=20,
        verbose=False,
    )
    return Pipeline(stages=[assembler, classifier]).fit(rows)


def run(spark: SparkSession, flags: argparse.Namespace) -> None:
    data = churn_etl.load(spark, flags.input_prefix, kind=flags.input_kind)
    today = data.features().cache()
    anyone = today.first()
    if anyone is None:
        raise SystemExit("No customer is active, so there is nobody to score.")
    # Taken from the scoring table, which has no label to let slip in.
    features = today.drop("customerID", "cutoff").columns

    train_cutoffs, test_cutoff = split_by_time(anyone["cutoff"])
    labelled = data.training_set([*train_cutoffs, test_cutoff], label_horizon=HORIZON_MONTHS)
    labelled = labelled.withColumn("label", F.col("churned").cast("int")).cache()
    is_test = F.col("cutoff") == test_cutoff
    if labelled.select(is_test, "label").distinct().count() < 4:
        raise SystemExit("Training and testing each need leavers and stayers. Use more history.")
    train, test = labelled.where(~is_test), labelled.where(is_test)

    auc = BinaryClassificationEvaluator(rawPredictionCol="probability", numBins=0).evaluate
    baseline = auc(fit(train, ["account_age_months"], flags).transform(test))
    model = fit(train, features, flags)
    quality = auc(model.transform(test))
    print(f"Account age alone  AUC {baseline:.3f}\nAll features       AUC {quality:.3f}")
    if quality <= max(baseline, 0.5):
        print("Warning: the model does no better than its baseline. Do not act on this list.")

    # The monthly price, and not last_bill, which for an annual plan is a whole year's.
    prices = data.wide(money_type="decimal").select(
        "customerID", F.col("MonthlyCharges").alias("monthly_revenue")
    )
    risk = vector_to_array(F.col("probability"))[1]
    at_risk = risk * F.col("monthly_revenue")
    print(f"Most revenue at risk in the {HORIZON_MONTHS} months from {anyone['cutoff']}:")
    model.transform(today).join(prices, "customerID").orderBy(at_risk.desc(), "customerID").select(
        "customerID",
        F.round(risk, 3).alias("risk"),
        "monthly_revenue",
        F.round(at_risk, 2).alias("monthly_revenue_at_risk"),
    ).show(flags.top, truncate=False)
    labelled.unpersist()
    today.unpersist()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input-prefix", required=True, help="where the five tables are")
    parser.add_argument("--input-kind", default="parquet")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--workers", type=int, default=1, help="Spark tasks that train together")
    parser.add_argument("--top", type=int, default=10, help="customers to list")
    flags = parser.parse_args(argv)
    spark = SparkSession.builder.appName("predict-churn").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    if str(spark.sparkContext.master).startswith("local"):
        # On one machine, Spark's 200 partitions cost far more than the rows in them.
        spark.conf.set("spark.sql.shuffle.partitions", str(spark.sparkContext.defaultParallelism))
    run(spark, flags)


if __name__ == "__main__":
    main()
