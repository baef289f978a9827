"""Runs the steps of scoring: gets a model, scores today's customers, ranks them and sums up.

The cutoff is the date at which customers are scored. A probability is of leaving in the label
window, a period after the cutoff. A customer who gave notice has said that they will leave, on
their `known_end`. Drift is a change in the features since a saved model was trained. The model card
is what model_card.json records about a model.

A model has skill if its test showed it to be clearly better than chance. `cents` is a customer's
monthly revenue, and their revenue at risk is that times their probability. A ranked customer's
`group` is `notice`, `call` (on the call list), `holdout` (on it, but left uncalled as a control) or
null.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.features.model import Feature
from churn_etl.features.rows import customer_features, declared_features
from churn_etl.features.subscriptions import DAYS_TO_RENEWAL, MRR_DUE_PERCENT
from churn_etl.ledger.model import Ledger
from churn_etl.months import first_day
from churn_etl.schema import ID
from churn_etl.scoring import drift, model_checks, sampling
from churn_etl.scoring.call_list import listed_customers, owner_totals, recent_months, with_group
from churn_etl.scoring.contracts import contracts, features_on_record
from churn_etl.scoring.executors import (
    apply_model,
    collect_table,
    explain_missing_library,
    model_columns,
)
from churn_etl.scoring.experiment import detectable_effect
from churn_etl.scoring.model import Matrix, ModelInput, to_matrix
from churn_etl.scoring.model_card import ModelCard, read_card, require_compatible, to_document
from churn_etl.scoring.monthly_revenue import CENTS, next_bill_in, pays_ahead, with_revenue
from churn_etl.scoring.ranking import with_rank
from churn_etl.scoring.reasons import NEXT_BILL_IN, PAYS_AHEAD, REASONS, RENEWS_IN
from churn_etl.scoring.recent_rate import latest_window
from churn_etl.scoring.records import (
    CALL,
    HOLDOUT,
    NOTICE,
    Finding,
    Scores,
    ScoreSummary,
    ScoringOptions,
)
from churn_etl.scoring.split import choose_split, cutoff_dates
from churn_etl.scoring.training import TrainedModel, train_model, with_flat_recent_rate
from churn_etl.sql import aggregate, count_where, extend, literal, money, nearest, select, sum_where

_CONTACT_COLUMNS = ("name", "owner")
# The columns of churn_scores.
_COLUMNS = (
    *(ID, "cutoff", "probability", "monthly_revenue", "revenue_at_risk", "rank", "known_end"),
    *(*REASONS, "explanation", "model_probability", *_CONTACT_COLUMNS, "renews_on", "group"),
    "mrr_with_notice",
)


@explain_missing_library()
def score_customers(ledger: Ledger, cache: Cache, options: ScoringOptions) -> Scores:
    """Returns the ranked scores, the model with its card, a summary, and any findings.

    It uses the saved model in `options.model`, or else trains one. A finding is a reason to doubt
    the scores, such as drift. This function only reports it, and the caller decides whether to
    stop.
    """
    declared = declared_features(ledger, current_attributes=options.current_attributes)
    if options.model:
        card = read_card(options.model)
        require_compatible(card, declared, options, ledger)
        # A saved model that did no better than chance gives everyone today's rate of leaving.
        if not card.trained.quality.has_skill:
            latest = latest_window(ledger, options)
            card = card._replace(trained=with_flat_recent_rate(card.trained, latest))
        trained = card.trained
    else:
        trained = _train(ledger, cache, options, declared)
    inputs, by_name = trained.model.inputs, {feature.name: feature for feature in declared}
    features = [by_name[name] for name, _ in inputs]

    today = cache.checkpoint(_customers_today(ledger, cache, options, features))
    count = today.count()
    sample = _sample_matrix(today, count, inputs)
    warnings = list(model_checks.quality_warnings(trained))
    findings: list[Finding] = []
    if options.model:
        drifted = drift.drifted_features(sample, inputs, card.profiles)
        unused = [feature.name for feature in declared if feature not in features]
        warnings += model_checks.saved_model_warnings(card, drifted, unused)
        findings += model_checks.find_drift(card, drifted)
    else:
        model_json = bytes(trained.model.trees.save_raw("json"))
        profiles = drift.profiles(sample, inputs)
        label_window = options.horizon, options.lead
        card = ModelCard(
            trained, model_json, options.cutoff, profiles, *label_window, ledger.currency
        )
    if len(sample):
        mean_probability = float(trained.model.probabilities(sample).mean())
        findings += model_checks.find_leak(trained, ledger, mean_probability)

    kept_columns = [ID, "cents", "known_end", "gave_notice", "renews_on", *_CONTACT_COLUMNS]
    kept_columns += ["notice_cents", "notice_from"]
    scored = _with_risks(
        cache.checkpoint(apply_model(today, card, features, kept_columns)), options
    )
    list_size = options.list_size if trained.quality.has_skill else 0
    ranked = with_group(with_rank(scored, count), list_size, options.holdout, options.list_by)
    summary = _summarise(ranked, count, trained, warnings, ledger, options)
    rows = ranked.select(*_COLUMNS)
    return Scores(rows, card.model_json.decode(), to_document(card), summary, findings)


def _summarise(
    ranked: DataFrame,
    count: int,
    trained: TrainedModel,
    warnings: Sequence[str],
    ledger: Ledger,
    options: ScoringOptions,
) -> ScoreSummary:
    """Returns the totals and the lists that the report shows of the `count` ranked customers."""
    sums = {
        "leavers": "coalesce(sum(probability), 0)",
        "revenue": "coalesce(sum(revenue_at_risk), 0)",
        "certain_leavers": count_where("is_certain"),
        "certain_revenue": sum_where("is_certain", "revenue_at_risk"),
        "model_leavers": "coalesce(sum(model_probability), 0)",
        **{group: count_where(f"`group` = '{group}'") for group in (NOTICE, CALL, HOLDOUT)},
        "risk": f"coalesce(avg(IF(`group` IN ('{CALL}', '{HOLDOUT}'), probability, NULL)), 0)",
    }
    [totals] = aggregate(ranked, [], sums).collect()
    test = trained.parts["test"]
    return ScoreSummary(
        cutoff=options.cutoff,
        horizon=options.horizon,
        lead=options.lead,
        window_end=options.window_end,
        customers=count,
        expected_leavers=round(totals.leavers, 3),
        revenue_at_risk=totals.revenue,
        certain_leavers=totals.certain_leavers,
        certain_revenue=totals.certain_revenue,
        model_leavers=round(totals.model_leavers, 3),
        notices=listed_customers(ranked, NOTICE, ledger) if totals[NOTICE] else [],
        top=listed_customers(ranked, CALL, ledger) if totals[CALL] else [],
        quality=trained.quality,
        test_cutoffs=test.cutoffs,
        test_rows=test.rows,
        recent_rate=trained.recent_rate,
        sentence=model_checks.quality_sentence(trained),
        warnings=warnings,
        model_place=options.model.place if options.model else None,
        currency=ledger.currency,
        gave_notice=totals[NOTICE],
        called=totals[CALL],
        held_out=totals[HOLDOUT],
        detectable_effect=detectable_effect(totals[CALL], totals[HOLDOUT], totals.risk),
        months=[*map(first_day, recent_months(ledger))],
        revenue_is_mrr=bool(ledger.subscriptions),
        owners=owner_totals(ranked) if "owner" in ledger.shown else (),
    )


def _train(
    ledger: Ledger, cache: Cache, options: ScoringOptions, features: Sequence[Feature]
) -> TrainedModel:
    """Returns a model that is trained and tested on a sample of the ledger's history.

    Customers are first counted in cohorts, by when they joined and left. Those counts decide which
    past cutoffs train, validate and test the model (the `split`), and what share of the leavers and
    of the stayers to draw (the `rates`). The sample is then collected, and fitted on the driver.
    """
    # Checkpointed because it is read twice, and because Sail cannot filter on a column that a
    # lambda has yet to compute.
    members = cache.checkpoint(sampling.customer_cohorts(ledger, options.cutoff))
    cohorts = sampling.count_cohorts(members)
    split = choose_split(cohorts, options)
    most_rows = min(sampling.MOST_ROWS, sampling.MOST_VALUES // len(features))
    rates = sampling.sampling_rates(cohorts, split, most_rows)
    rows = sampling.labelled_sample(ledger, members, options, split, rates)
    labels = {ID: ID, "cutoff": "cutoff", "churned": "churned", "weight": sampling.WEIGHT}
    cutoffs = {
        part: cutoff_dates(months_back, options.cutoff)
        for part, months_back in split._asdict().items()
    }
    sample = collect_table(model_columns(rows, features, labels))
    names = [feature.name for feature in features]
    return train_model(sample, names, cutoffs, latest_window(ledger, options), options.device)


def _customers_today(
    ledger: Ledger, cache: Cache, options: ScoringOptions, features: Sequence[Feature]
) -> DataFrame:
    """Returns a row for each customer to score.

    It has the model's features, the monthly revenue in `cents`, and the columns of `contracts`:
    name, owner, notices and renewals. It also has the features about renewals as the contracts
    correct them, and three columns that only help to word the reasons for a score: `PAYS_AHEAD`,
    `NEXT_BILL_IN` and `RENEWS_IN`.
    """
    rows = customer_features(
        ledger,
        options.cutoff,
        horizon=options.horizon,
        lead=options.lead,
        current_attributes=options.current_attributes,
    )
    rows = with_revenue(rows, ledger, cache, options.cutoff)
    others = {ID: ID, "cents": f"coalesce({CENTS}, 0L)", PAYS_AHEAD: pays_ahead(ledger)}
    others[NEXT_BILL_IN] = next_bill_in(ledger)
    if ledger.subscriptions:
        others |= {name: name for name in (DAYS_TO_RENEWAL, MRR_DUE_PERCENT)}
    ends = contracts(ledger, cache, options)
    ends = extend(ends, {RENEWS_IN: f"datediff(renews_on, {literal(options.cutoff)})"})
    rows = model_columns(rows, features, others).join(ends.hint("shuffle_hash"), ID)
    return extend(rows, features_on_record([feature.name for feature in features], options))


def _sample_matrix(today: DataFrame, count: int, inputs: Sequence[ModelInput]) -> Matrix:
    """Returns the features of a sample of today's `count` customers, for the model's checks."""
    drawn = today.where(sampling.is_drawn(drift.MOST_ROWS / max(count, drift.MOST_ROWS)))
    return to_matrix(collect_table(drawn), inputs)


def _with_risks(scored: DataFrame, options: ScoringOptions) -> DataFrame:
    """Returns the scored rows with their final `probability`, and their revenue at risk.

    A notice that takes effect before the label window ends makes the probability 1. `at_risk` is
    the unrounded revenue at risk in cents, by which customers are ranked. From here on,
    `gave_notice` is also true of a customer who has cancelled at least half of their MRR.

    In `scored`, `contract_probability` is the model's probability given the renewal dates on
    record. `notice_cents` is the MRR that the customer has cancelled, and `notice_from` is the day
    on which the first of it ends.
    """
    # With --label-lead, this includes an end before the window opens, which is just as certain.
    is_certain = f"gave_notice AND known_end < {literal(options.window_end)}"
    leaves = "concat('Has given notice, and leaves on ', CAST(known_end AS STRING))"
    # A customer who is leaving altogether gives notice on all that they pay.
    with_notice = "IF(gave_notice, cents, least(coalesce(notice_cents, 0L), cents))"
    is_mostly_cancelled = f"{with_notice} > 0 AND 2 * {with_notice} >= cents"
    percent = f"CAST(100 * {with_notice} DIV greatest(cents, 1) AS STRING)"
    first_end = "CAST(notice_from AS STRING)"
    cancels = f"concat('Has given notice on ', {percent}, '% of their MRR, from ', {first_end})"
    columns = {
        "is_certain": is_certain,
        "probability": f"IF({is_certain}, 1D, contract_probability)",
        "explanation": f"CASE WHEN gave_notice THEN {leaves}"
        f" WHEN {is_mostly_cancelled} THEN {cancels} ELSE explanation END",
        "mrr_with_notice": money(with_notice),
        "gave_notice": f"gave_notice OR {is_mostly_cancelled}",
    }
    rows = select(scored, columns, keep=[name for name in scored.columns if name not in columns])
    at_risk = "probability * cents"
    amounts = {
        "cutoff": literal(options.cutoff),
        "at_risk": at_risk,
        "monthly_revenue": money("cents"),
        "revenue_at_risk": money(nearest(at_risk)),
    }
    return extend(rows, amounts)
