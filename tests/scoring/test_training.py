"""From a labelled sample to scores, reasons and a card, without Spark."""

import json
import subprocess
import sys
from dataclasses import replace
from datetime import date
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import xgboost as xgb
from pyspark import cloudpickle

from churn_etl import scoring
from churn_etl.errors import ChurnError
from churn_etl.features.account import attribute_feature
from churn_etl.features.billing import billing_features
from churn_etl.features.model import Feature
from churn_etl.features.subscriptions import subscription_features
from churn_etl.ledger.model import Attribute, Ledger, Subscriptions
from churn_etl.scoring import drift, executors, model_checks, reasons
from churn_etl.scoring.boosting import Examples, fit, refit
from churn_etl.scoring.model import ModelInput, feature_column, to_matrix
from churn_etl.scoring.model_card import ModelCard, read_card, require_compatible, to_document
from churn_etl.scoring.reasons import NO_REASON, phrase, top_reasons
from churn_etl.scoring.recent_rate import LatestWindow
from churn_etl.scoring.training import train_model

PLAN = 'plan [`é`] <"x">.{0}'
ODD_LABEL = '=HYPERLINK("{0}")\n月'
FEATURES = [
    Feature("account_age_months", "integer", "", "age", "a customer for {} month(s)"),
    Feature("tickets_7d", "integer", "", "tickets", "{} ticket(s) this week"),
    Feature("tickets_30d", "integer", "", "tickets", "{} ticket(s) this month"),
    Feature(PLAN, "string", "", "plan", "on {}", if_null="on no plan"),
    Feature("usage", "double", "", "usage", "used {}"),
]
NAMES = [feature.name for feature in FEATURES]
CUTOFFS = {
    "training": [date(2025, 1, 1), date(2025, 2, 1)],
    "validation": [date(2025, 5, 1)],
    "test": [date(2025, 8, 1)],
}
OPTIONS = scoring.ScoringOptions(date(2025, 11, 1), 3, 0, False)
LEDGER = Ledger(date(2025, 10, 31), None, [], currency="USD")


def with_attributes(dated=(), undated=()):
    """A ledger whose subscriptions have the `dated` attributes, and its customers the others."""
    of_lines, own = ([Attribute(n, "", "string", "") for n in names] for names in (dated, undated))
    subscriptions = Subscriptions(None, None, of_lines, None, 0)
    return replace(LEDGER, attributes=own, subscriptions=subscriptions)


def sample(seed=0, rows=12_000):
    """Tickets and one plan raise the risk."""
    random = np.random.default_rng(seed)
    week = random.poisson(0.2, rows)
    month = week + random.poisson(0.4, rows)
    plans = random.choice(np.array(["Basic", "basic", "", ODD_LABEL, None]), rows)
    usage = random.choice([1.0, 2.5, 40.0, np.inf, 1e300, np.nan], rows)
    values = [random.integers(1, 60, rows) * 1.0, week * 1.0, month * 1.0, plans, usage]
    log_odds = -3.5 + 0.6 * week + 0.6 * month + 1.5 * (plans == ODD_LABEL)
    return pa.table(
        {
            "customerID": [f"c{row // 4}" for row in range(rows)],
            "cutoff": [day for days in CUTOFFS.values() for day in days] * (rows // 4),
            "churned": random.random(rows) < 1 / (1 + np.exp(-log_odds)),
            "weight": np.ones(rows),
            **dict(zip(map(feature_column, NAMES), values, strict=True)),
        }
    )


def with_column(rows, name, values):
    return rows.set_column(rows.column_names.index(name), name, pa.array(values))


def is_test(rows):
    return np.array(rows["cutoff"].to_pylist()) == CUTOFFS["test"][0]


def card_of(rows):
    weights, churned = (np.array(rows[name])[is_test(rows)] for name in ("weight", "churned"))
    latest = LatestWindow(weights.sum(), weights[churned].sum())
    trained = train_model(rows, NAMES, CUTOFFS, latest, "cpu")
    profiles = drift.profiles(to_matrix(rows, trained.model.inputs), trained.model.inputs)
    model_json = bytes(trained.model.trees.save_raw("json"))
    return ModelCard(trained, model_json, OPTIONS.cutoff, profiles, 3, 0, "USD")


def saved(card):
    document = json.dumps(to_document(card), allow_nan=False)
    return scoring.SavedModel(card.model_json, document.encode(), "models/")


def scored(card, rows):
    task = executors.scoring_task(card, FEATURES, ["customerID"])
    return pa.Table.from_batches(task(rows.to_batches(1000))).to_pylist()


def customers(*rows):
    columns = zip(map(feature_column, NAMES), zip(*rows, strict=True), strict=True)
    return pa.table({"customerID": ["x"] * len(rows), **dict(columns)})


@pytest.fixture(scope="module")
def card():
    return card_of(sample())


def test_the_order_of_the_rows_changes_nothing(card):
    shuffled = sample().take(np.random.default_rng(1).permutation(12_000))
    assert saved(card_of(shuffled)) == saved(card)


def test_the_cards_figures_are_of_a_model_that_had_not_seen_the_test(card):
    rows = sample()
    other = card_of(with_column(rows, "churned", np.array(rows["churned"]) ^ is_test(rows)))
    assert other.trained.quality.mean_probability == card.trained.quality.mean_probability
    assert other.trained.quality.auc == pytest.approx(1 - card.trained.quality.auc)


def test_the_model_that_scores_knows_the_latest_level_and_the_latest_causes():
    rows, random = sample(), np.random.default_rng(1)
    is_new = is_test(rows) & (random.random(len(rows)) < 0.2)
    plans = np.where(
        is_new, "Launched lately", np.array(rows[feature_column(PLAN)].to_pylist(), object)
    )
    churned = np.array(rows["churned"]) | (is_new & (random.random(len(rows)) < 0.6))
    rows = with_column(with_column(rows, feature_column(PLAN), plans), "churned", churned)
    card, rate = card_of(rows), churned[is_test(rows)].mean()
    assert card.trained.quality.has_skill
    assert card.trained.quality.mean_probability < 0.6 * rate
    risks = np.array([row["model_probability"] for row in scored(card, rows)])
    assert risks[is_test(rows)].mean() == pytest.approx(rate, rel=0.001)
    assert risks[is_new].mean() == pytest.approx(churned[is_new].mean(), rel=0.15)
    assert to_document(card)["recent_rate"] == pytest.approx(rate)


def test_a_window_with_few_leavers_leans_on_the_longer_run():
    assert LatestWindow(20_000, 2000).rate(0.05) == pytest.approx(0.1, rel=0.01)
    assert LatestWindow(50, 0).rate(0.05) == pytest.approx(0.04)
    assert LatestWindow(0, 0).rate(0.05) == pytest.approx(0.05)


def test_weights_undo_a_thinning_of_the_stayers():
    rows = sample(rows=40_000)
    churned = np.array(rows["churned"])
    thinned = with_column(rows, "weight", np.where(churned, 1.0, 5.0))
    quality = card_of(thinned.filter(churned | (np.arange(40_000) % 5 == 0))).trained.quality
    assert quality.mean_probability == pytest.approx(churned.mean(), rel=0.1)


def test_related_features_are_one_reason_in_the_customers_own_values(card):
    rows = customers((30.0, 2.0, 3.0, ODD_LABEL, 1.0), (30.0, 0.0, 0.0, "Basic", 1.0))
    risky, safe = scored(card, rows)
    assert (risky["reason_1"], risky["reason_2"]) == ("tickets_30d", PLAN)
    assert risky["reason_3"] != "tickets_7d"
    assert risky["explanation"].startswith('3 tickets this month; on =HYPERLINK("{0}") 月')
    assert (safe["reason_1"], safe["explanation"]) == (None, None)
    assert risky["model_probability"] > 5 * safe["model_probability"]


def test_what_is_slight_beside_the_first_reason_is_none():
    assert top_reasons(np.array([[0.2, 4, 0, 0.5, 0]]), FEATURES).tolist() == [[1, 3, NO_REASON]]


def test_a_reason_gives_the_renewal_on_record_and_no_arrears_that_are_not_due():
    plans = Subscriptions(None, None, (), None, 0)
    declared = {f.name: f for f in [*billing_features([]), *subscription_features(plans)]}
    features = [declared["avg_charge_3m"], declared["days_to_renewal"]]
    values = {
        feature_column("avg_charge_3m"): [None] * 3,
        feature_column("days_to_renewal"): [274] * 3,
    }
    rows = pa.table(values | {"pays_ahead": [False, True, True], "renews_in": [5, 45, None]})
    kept = reasons.drop_misleading_contributions(np.array([[2.0, 1.0]] * 3), rows, features)
    assert reasons.explanations(rows, top_reasons(kept, features), features) == [
        "No charge in the last 3 months; renews in 5 days",
        "Renews in 45 days",
        None,
    ]


def test_no_reason_is_a_yearly_payers_last_charge_or_an_unknown_value_and_a_year_is_a_year():
    declared = {f.name: f for f in billing_features([])}
    year = attribute_feature(Attribute("year", "a0", "integer", "a0"))
    features = [declared["days_since_last_charge"], declared["last_bill_change"], year]
    columns = [[241.0] * 4, pa.nulls(4, pa.float64()), [1999.0, None, None, None]]
    values = {feature_column(f.name): column for f, column in zip(features, columns, strict=True)}
    rows = pa.table(
        values | {"pays_ahead": [True, False, True, True], "next_bill_in": [None, None, 124, -59]}
    )
    kept = reasons.drop_misleading_contributions(np.ones((4, 3)), rows, features)
    assert reasons.explanations(rows, top_reasons(kept, features), features) == [
        "Year is 1999",
        "Last charged 241 days ago",
        "The next payment is due in about 124 days",
        "The next payment is about 59 days late",
    ]


def test_a_group_counts_by_its_sum_and_is_named_by_its_strongest():
    contributions = np.array([[0.5, 0.3, 0.4, -1, 0.01], [0.2, 0.9, -0.9, 0.3, 0.4]])
    assert top_reasons(contributions, FEATURES).tolist() == [[2, 0, NO_REASON], [4, 3, 0]]


@pytest.mark.parametrize(
    ("declared", "value", "words"),
    [
        ({"type": "integer"}, 1.0, "1 unit"),
        ({"type": "integer"}, 1200.0, "1,200 units"),
        ({"type": "integer", "if_zero": "none"}, 0.0, "none"),
        ({"type": "decimal"}, 1234.5, "1,234.50 units"),
        ({"type": "double"}, 7 / 3, "2.33 units"),
        ({"type": "double"}, 0.004, "0.004 units"),
        ({"type": "double", "is_share": True}, -0.2667, "-27% units"),
        ({"type": "double", "is_share": True}, 0.004, "+0.4% units"),
        ({"type": "boolean", "phrase": "senior: {}"}, 1.0, "senior: yes"),
        ({"type": "string", "phrase": "plan(s) {{1}}: {}"}, "{x}", "plan(s) {1}: {x}"),
        ({"type": "double", "if_null": "unknown"}, None, "unknown"),
    ],
)
def test_values_are_put_in_words(declared, value, words):
    assert phrase(replace(Feature("x", "", "", "", "{} unit(s)"), **declared), value) == words


def test_an_unseen_label_is_not_taken_for_a_known_one(card):
    plans = ("Basic", "New", "Newer", ODD_LABEL)
    rows = scored(card, customers(*((30.0, 0.0, 0.0, plan, 1.0) for plan in plans)))
    basic, new, newer, odd = (row["model_probability"] for row in rows)
    assert new == newer == pytest.approx(basic, rel=0.5)
    assert odd > 2 * new


def test_without_skill_everyone_gets_the_recent_rate_and_no_reason():
    rows, random = sample(), np.random.default_rng(0)
    for _ in range(3):
        churned = random.random(len(rows)) < np.where(is_test(rows), 0.2, 0.1)
        card = card_of(with_column(rows, "churned", churned))
        assert to_document(card)["has_skill"] is False
        assert "no skill" in next(model_checks.quality_warnings(card.trained))
        assert "no better than chance" in model_checks.quality_sentence(card.trained)
        shown = ("model_probability", "reason_1", "explanation")
        [everyone] = {tuple(map(row.get, shown)) for row in scored(card, rows)}
        assert everyone == (pytest.approx(churned[is_test(rows)].mean(), rel=0.001), None, None)


def test_a_better_baseline_and_a_changed_rate_are_each_a_warning(card):
    def warned(**figures):
        quality = replace(card.trained.quality, **figures)
        return " ".join(model_checks.quality_warnings(card.trained._replace(quality=quality)))

    assert warned() == ""
    assert "account age alone, does better" in warned(baseline_auc=0.99)
    assert "expected 5.0% to leave, and 9.0% did" in warned(
        mean_probability=0.05, observed_rate=0.09
    )


@pytest.mark.parametrize(("rows", "scarce"), [(12_000, "left"), (12_000, "stayed"), (0, "left")])
def test_too_few_of_either_kind_is_told_how_many_are_needed(rows, scarce):
    few = np.arange(12_000) < 40
    table = with_column(sample(), "churned", few if scarce == "left" else ~few).slice(0, rows)
    with pytest.raises(ChurnError, match=rf"(?s)Too few customers {scarce}.*at least 50 of each"):
        train_model(table, NAMES, CUTOFFS, LatestWindow(0, 0), "cpu")


def test_a_saved_model_scores_alike_and_keeps_its_card(card):
    again = read_card(saved(card))
    assert saved(again) == saved(card)
    assert scored(again, sample(1, 400)) == scored(card, sample(1, 400))
    assert xgb.Booster(model_file=bytearray(card.model_json)).feature_names[:3] == NAMES[:3]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"model_json": b"{}"}, "model.json is not the one"),
        ({"card_json": b'{"format_version": 1'}, "Expecting"),
        ({"card_json": b'{"format_version": 1}'}, "'model_sha256' is missing"),
        ({"card_json": b'{"format_version": 2}'}, "format 2"),
        ({"card_json": b"[]"}, "cannot be used"),
    ],
)
def test_a_damaged_model_is_refused(card, damage, cause):
    with pytest.raises(ChurnError, match=f"models/.*{cause}"):
        read_card(replace(saved(card), **damage))


def test_a_model_from_a_newer_xgboost_is_refused(card, monkeypatch):
    monkeypatch.setattr(xgb, "__version__", "1.7.6")
    with pytest.raises(ChurnError, match=r"must be installed, not 1\.7\.6"):
        read_card(saved(card))


def test_a_model_that_does_not_fit_is_refused_by_name(card):
    options = replace(OPTIONS, model=saved(card))
    require_compatible(card, [*FEATURES, replace(FEATURES[0], name="more")], options, LEDGER)
    features = [FEATURES[0], FEATURES[3], replace(FEATURES[4], type="string")]
    ledger = replace(LEDGER, as_of=date(2025, 10, 30), currency="JPY")
    with pytest.raises(ChurnError) as refusal:
        require_compatible(card, features, replace(options, horizon=6), ledger)
    assert "lacks these features: tickets_7d, tickets_30d." in str(refusal.value)
    assert "usage (now text)" in str(refusal.value)
    assert "--label-horizon 3 --label-lead 0, not 6 and 0" in str(refusal.value)
    assert "in USD, not JPY" in str(refusal.value)
    assert "trained at 2025-11-01, on data later than" in str(refusal.value)


def test_a_card_without_a_currency_or_a_recent_rate_still_scores(card):
    document = to_document(card)
    del document["currency"], document["recent_rate"]
    model = replace(saved(card), card_json=json.dumps(document).encode())
    old = read_card(model)
    require_compatible(old, FEATURES, replace(OPTIONS, model=model), LEDGER)
    assert scored(old, sample(1, 400)) == scored(card, sample(1, 400))


def test_drift_stops_a_saved_model_only_where_it_matters(card):
    assert not [*model_checks.find_drift(card, ["usage"])]
    (finding,) = model_checks.find_drift(card, [PLAN])
    assert (finding.check, PLAN in finding.subject) == ("drift", True)
    assert "without --model" in finding.message


@pytest.mark.parametrize(
    ("attributes", "auc", "today", "is_leak"),
    [
        ([PLAN], 0.99, 0.1, True),
        ([PLAN], 0.9, 0.01, True),
        ([PLAN], 0.9, 0.1, False),
        ([PLAN], 0.7, 0.01, False),
        (["usage"], 0.99, 0.01, False),
    ],
)
def test_an_attribute_that_is_too_good_to_be_true_stops(card, attributes, auc, today, is_leak):
    quality = replace(card.trained.quality, auc=auc)
    trained = card.trained._replace(quality=quality, importance=[0, 0, 0.1, 0.9, 0])
    findings = model_checks.find_leak(trained, with_attributes(dated=attributes), today)
    assert [finding.check for finding in findings] == ["leak"] * is_leak


@pytest.mark.parametrize(
    ("attributes", "remedy"),
    [
        ({"dated": ["current_status"]}, "out of `attributes`"),
        ({"undated": ["status"]}, "without --current-attributes"),
    ],
)
def test_the_remedy_follows_an_attributes_table_and_not_its_name(card, attributes, remedy):
    trained = card.trained._replace(
        model=card.trained.model._replace(inputs=[ModelInput("current_status", ("closed",))]),
        quality=replace(card.trained.quality, auc=0.99),
        importance=[1],
    )
    ledger, options = with_attributes(**attributes), replace(OPTIONS, model=saved(card))
    with pytest.raises(ChurnError, match="lacks these features: current_status") as refusal:
        require_compatible(card._replace(trained=trained), FEATURES, options, ledger)
    assert ("--current-attributes" in str(refusal.value)) == ("undated" in attributes)
    (finding,) = model_checks.find_leak(trained, ledger, 0.1)
    assert remedy in finding.message


@pytest.mark.parametrize(
    ("name", "change", "has_moved"),
    [
        ("account_age_months", lambda ages: ages + 3, False),
        ("account_age_months", lambda ages: ages * 100, True),
        ("account_age_months", lambda ages: ages * np.nan, True),
        ("tickets_30d", lambda counts: counts * 0, True),
        ("tickets_30d", lambda counts: counts + 1, True),
        (PLAN, lambda plans: np.where(plans == "", plans, "Renamed"), True),
    ],
)
def test_drift_names_what_has_moved_far(card, name, change, has_moved):
    today, inputs = sample(5, 2000), card.trained.model.inputs
    today = with_column(today, feature_column(name), change(today[feature_column(name)].to_numpy()))
    moved = drift.drifted_features(to_matrix(today, inputs), inputs, card.profiles)
    assert moved == ([name] if has_moved else [])


def test_a_few_customers_do_not_drift_by_chance(card):
    inputs = card.trained.model.inputs
    today = (to_matrix(sample(seed, 12), inputs) for seed in range(20))
    assert not any(map(partial(drift.drifted_features, inputs=inputs, before=card.profiles), today))


def test_an_executor_needs_no_churn_etl(card):
    rows = sample(1, 8)
    task = executors.scoring_task(card, FEATURES, ["customerID"])
    program = (
        "import json, pickle, sys; sys.modules['churn_etl'] = None;"
        "task, batches = pickle.load(sys.stdin.buffer);"
        "print(json.dumps(next(task(batches)).to_pylist()))"
    )
    sent = cloudpickle.dumps((task, rows.to_batches()))
    done = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == scored(card, rows)


def test_an_executor_without_the_library_is_named():
    failure = "Traceback\n  File x\nModuleNotFoundError: No module named 'xgboost'\n\tat org.apache"
    with (
        pytest.raises(ChurnError, match=r"executors' Python cannot score: .*'xgboost'\nInstall"),
        executors.explain_missing_library(),
    ):
        raise RuntimeError(failure)


def test_cuda_without_a_build_for_it_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(xgb, "build_info", lambda: {"USE_CUDA": False})
    with pytest.raises(ChurnError, match="pip install xgboost"):
        scoring.require_library("cuda")


@pytest.mark.parametrize("is_first_model_late", [False, True])
def test_the_final_model_has_the_first_ones_size_whichever_thread_ends_first(is_first_model_late):
    random, inputs = np.random.default_rng(0), [ModelInput("x")]
    matrix = random.random((2000, 1), np.float32)
    rows = Examples(matrix, random.random(2000) < matrix[:, 0], np.ones(2000), np.arange(2000))
    held_out = rows._replace(churned=random.random(2000) < matrix[:, 0])
    first = fit(rows, held_out, inputs, "cpu")
    fitting = SimpleNamespace(done=lambda: not is_first_model_late, result=lambda: first)

    final = refit(fitting, rows, inputs, "cpu")

    assert 1 < first.trees.num_boosted_rounds() < 400
    assert final.trees.get_dump() == first.trees.get_dump()
