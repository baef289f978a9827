"""Wires scoring: a model, today's customers, their scores and ranks."""

from collections.abc import Sequence
from decimal import Decimal

from pyspark.sql import DataFrame

from churn_etl.engine.keeping import Keeper
from churn_etl.features.model import Feature
from churn_etl.features.rows import customer_features, declared_features
from churn_etl.ledger.model import Ledger
from churn_etl.schema import ID
from churn_etl.scoring import drift, sampling, verdict
from churn_etl.scoring.card import Card, read_card, require_fit, to_document
from churn_etl.scoring.executors import (
    apply_model,
    collect_table,
    model_columns,
    naming_missing_library,
)
from churn_etl.scoring.inputs import Input, Matrix, to_matrix
from churn_etl.scoring.learning import Learned, learn
from churn_etl.scoring.ranking import with_rank
from churn_etl.scoring.reasons import REASONS
from churn_etl.scoring.records import ScoredCustomer, Scores, ScoreSummary, ScoringOptions
from churn_etl.scoring.revenue import CENTS, KNOWN_END, with_stakes
from churn_etl.scoring.split import choose_split, dates_of
from churn_etl.sql import extend, literal, money

_TOP = 25
_COLUMNS = (
    *(ID, "cutoff", "probability", "monthly_revenue", "revenue_at_risk", "rank", "known_end"),
    *(*REASONS, "explanation"),
)


@naming_missing_library()
def score_customers(ledger: Ledger, keeper: Keeper, options: ScoringOptions) -> Scores:
    declared = declared_features(ledger, current_attributes=options.current_attributes)
    if options.model:
        card = read_card(options.model)
        require_fit(card, declared, options, options.model.place)
        learned = card.learned
    else:
        learned = _train(ledger, keeper, options, declared)
    inputs, by_name = learned.model.inputs, {feature.name: feature for feature in declared}
    features = [by_name[name] for name, _ in inputs]

    today = keeper.keep(_customers_today(ledger, keeper, options, features))
    count = today.count()
    some = _some_of(today, count, inputs)
    warnings = list(verdict.quality_warnings(learned))
    if options.model:
        moved = drift.moved_features(some, inputs, card.profiles)
        unused = [feature.name for feature in declared if feature not in features]
        warnings += verdict.saved_model_warnings(card, options.cutoff, moved, unused)
    else:
        model_json = bytes(learned.model.trees.save_raw("json"))
        profiles = drift.profiles(some, inputs)
        card = Card(learned, model_json, options.cutoff, profiles, options.horizon, options.lead)

    scored = apply_model(today, card, features, [ID, "cents", "known_end"])
    scored = _with_amounts(keeper.keep(scored), options)
    [(leavers, at_risk)] = scored.selectExpr("sum(probability)", "sum(revenue_at_risk)").collect()
    rows = with_rank(scored, count).select(*_COLUMNS)
    top = rows.select("rank", ID, *ScoredCustomer._fields[2:]).limit(_TOP).collect()
    test = learned.parts["test"]
    summary = ScoreSummary(
        cutoff=options.cutoff,
        horizon=options.horizon,
        lead=options.lead,
        customers=count,
        expected_leavers=round(leavers or 0.0, 3),
        revenue_at_risk=at_risk or Decimal(0),
        top=[ScoredCustomer(*row) for row in top],
        quality=learned.quality,
        test_cutoffs=test.cutoffs,
        test_rows=test.rows,
        test_leavers=test.leavers,
        sentence=verdict.sentence(learned),
        warnings=warnings,
        model_place=options.model.place if options.model else None,
        currency=ledger.currency,
    )
    return Scores(rows, card.model_json.decode(), to_document(card), summary)


def _train(
    ledger: Ledger, keeper: Keeper, options: ScoringOptions, features: Sequence[Feature]
) -> Learned:
    # Kept, also because Sail cannot filter on a column that a lambda has yet to compute.
    members = keeper.keep(sampling.customer_cohorts(ledger, options.cutoff))
    cohorts = sampling.count_cohorts(members)
    split = choose_split(cohorts, options)
    most_rows = min(sampling.MOST_ROWS, sampling.MOST_VALUES // len(features))
    rates = sampling.sampling_rates(cohorts, split, most_rows)
    rows = sampling.labelled_sample(ledger, members, options, split, rates)
    labels = {ID: ID, "cutoff": "cutoff", "churned": "churned", "weight": sampling.WEIGHT}
    cutoffs = {part: dates_of(backs, options.cutoff) for part, backs in split._asdict().items()}
    sample = collect_table(model_columns(rows, features, labels))
    return learn(sample, [feature.name for feature in features], cutoffs, options.device)


def _customers_today(
    ledger: Ledger, keeper: Keeper, options: ScoringOptions, features: Sequence[Feature]
) -> DataFrame:
    rows = customer_features(ledger, options.cutoff, current_attributes=options.current_attributes)
    stakes = {ID: ID, "cents": f"coalesce({CENTS}, 0L)", "known_end": KNOWN_END}
    return model_columns(with_stakes(rows, ledger, keeper, options.cutoff), features, stakes)


def _some_of(today: DataFrame, count: int, inputs: Sequence[Input]) -> Matrix:
    drawn = today.where(sampling.is_drawn(drift.MOST_ROWS / max(count, drift.MOST_ROWS)))
    return to_matrix(collect_table(drawn), inputs)


def _with_amounts(scored: DataFrame, options: ScoringOptions) -> DataFrame:
    at_risk = "probability * cents"
    amounts = {
        "cutoff": literal(options.cutoff),
        "at_risk": at_risk,
        "monthly_revenue": money("cents"),
        "revenue_at_risk": money(f"floor({at_risk} + 0.5D)"),
    }
    return extend(scored, amounts)
