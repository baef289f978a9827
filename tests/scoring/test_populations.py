"""The model against what is true of the generator's two businesses."""

from collections import Counter
from datetime import date

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from data_gen import cli as generator
from tests.scoring.knowable import saas_risks, telco_risks
from tests.scoring.runs import run_scores
from tests.support.runs import run_etl

pytestmark = pytest.mark.slow

CUSTOMERS = 20_000


def generate(folder, as_of, *flags):
    common = [f"--customers={CUSTOMERS}", f"--as-of={as_of}", f"--output-prefix={folder}"]
    assert generator.main([*common, *flags]) == 0


def assert_near_the_best(run, risks_at):
    assert run.status == 0, run.text
    card = run.json("model_card")
    risks = risks_at([date.fromisoformat(day) for day in card["cutoffs"]["test"]])
    best, churned = (np.array(column) for column in zip(*risks.values(), strict=True))
    wins = mannwhitneyu(best[churned], best[~churned]).statistic
    best_auc = wins / churned.sum() / (~churned).sum()
    figures = ("auc", "auc_lower", "auc_upper", "baseline_auc", "top_decile_lift")
    figures += ("mean_probability", "observed_rate", "rows")
    print(f"The best AUC is {best_auc:.3f}.", {name: card[name] for name in figures})

    # A bound that misstated the generator would miss its rate.
    assert best.mean() == pytest.approx(churned.mean(), rel=0.1)
    assert card["observed_rate"] == pytest.approx(churned.mean(), rel=0.03)
    assert best_auc - 0.03 < card["auc"] < best_auc + 0.005
    assert card["mean_probability"] == pytest.approx(card["observed_rate"], rel=0.15)
    assert "Warning" not in run.text


def first_reasons(run):
    """Of the riskiest tenth, as shares."""
    rows = sorted(run.table("churn_scores"), key=lambda row: -row["model_probability"])
    counts = Counter(row["reason_1"] for row in rows[: len(rows) // 10])
    print(counts)
    return {name: count / counts.total() for name, count in counts.items()}


def share(reasons, *prefixes):
    return sum(part for name, part in reasons.items() if str(name).startswith(prefixes))


@pytest.mark.spark_in_ci
def test_the_five_tables(spark, tmp_path):
    as_of = date(2025, 12, 31)
    generate(tmp_path, as_of)
    run = run_etl(tmp_path, tmp_path / "out", "--outputs=scores")
    assert_near_the_best(run, lambda days: telco_risks(spark, tmp_path, CUSTOMERS, as_of, days))
    reasons = first_reasons(run)
    missed = share(reasons, "missed_months", "days_since_last_charge", "charge_count_")
    rises = share(reasons, "last_bill_change", "months_since_bill_change", "spend_trend", "stddev")
    # The price stands in for the services and the contract, which are not features.
    price = share(reasons, "min_charge", "max_charge", "avg_charge", "spend_3m", "spend_6m")
    assert min(missed, rises) > 0.15
    assert missed + rises > 0.5
    assert price > 0.15
    assert share(reasons, "age_years") < 0.03


def test_the_software_business(spark, tmp_path):
    as_of = date(2026, 12, 25)
    generate(tmp_path, as_of, "--business=saas")
    run = run_scores(tmp_path / "basic.toml", tmp_path / "out", f"--as-of={as_of}")
    assert_near_the_best(run, lambda days: saas_risks(spark, tmp_path, CUSTOMERS, as_of, days))
    reasons = first_reasons(run)
    assert share(reasons, "logins_") > 0.5
    assert (
        share(reasons, "logins_", "tickets_", "days_to_renewal", "mrr_due_", "billing_months") > 0.9
    )
    assert share(reasons, "seats", "prior_terminations", "logins_minutes_avg") < 0.02
