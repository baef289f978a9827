"""The output group `scores`: each customer's risk of leaving, the model, and the model's card.

The card is a JSON file that records how the model was trained and how well it tested.
"""

import json

from pyspark.sql import DataFrame

from churn_etl import scoring
from churn_etl.engine.paths import resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.outputs.columns import CUSTOMER, KNOWN_END, NAME_AND_OWNER, RENEWS_ON, Column
from churn_etl.outputs.output import Output, RunContext
from churn_etl.schema import ID
from churn_etl.scoring.records import HOLDOUT


def saved_model(storage: Storage, prefix: str) -> scoring.SavedModel:
    """Returns the model and card that an earlier run wrote under `prefix`, for --model."""

    def content(name: str) -> bytes:
        path = resolve(storage, prefix, name)
        if (found := storage.read_if_present(path)) is None:
            raise ChurnError(
                f"There is no {shown(path)}.\n"
                "Give --model the output prefix of an earlier run with --outputs scores."
            )
        return found

    return scoring.SavedModel(content("model.json"), content("model_card.json"), prefix)


def _score(context: RunContext) -> scoring.Scores:
    """Returns today's scores, from the saved model if there is one, or else from a new one."""
    ledger, options = context.data.ledger, context.options
    model = None if options.model is None else saved_model(context.session.storage, options.model)
    wanted = scoring.ScoringOptions(
        cutoff=options.cutoff_for_scoring(ledger.as_of),
        horizon=options.label_horizon,
        lead=options.label_lead,
        current_attributes=options.current_attributes,
        device=options.device,
        model=model,
        list_size=options.list_size,
        holdout=options.holdout,
        list_by=options.list_by,
    )
    return scoring.score(ledger, context.data.cache, wanted)


def scores_of(context: RunContext) -> scoring.Scores:
    """Returns the run's scores, which are computed on first use."""
    # The API may ask again with other options, so the options are part of the key.
    return context.once(_score, repr(context.options))


def without_holdout(context: RunContext, rows: DataFrame) -> DataFrame:
    """Returns `rows` without the customers in the call list's control group.

    Contacting one of them would spoil the experiment. So every list that offers customers to
    contact passes through here, before it is cut to its length.

    There is a control group only in a run that makes scores with --holdout.
    """
    if "scores" not in context.options.outputs or not context.options.holdout:
        return rows
    held_out = scores_of(context).rows.where(f"`group` = '{HOLDOUT}'").select(ID)
    return rows.join(held_out.hint("broadcast"), ID, "left_anti")


def _model_card(context: RunContext) -> str:
    return json.dumps(scores_of(context).model_card, indent=2) + "\n"


_SCORE_COLUMNS = (
    CUSTOMER,
    Column("cutoff", "date", "The day from which the score looks ahead."),
    Column(
        "probability",
        "double",
        "The probability of leaving in the [label window](features.md#labels). It is 1 for a"
        " notice that takes effect before the window closes. Otherwise it is"
        " `model_probability`, corrected for the renewal dates on record."
        " The column's sum leans high, because a notice raises one customer's"
        " figure without lowering the others'.",
    ),
    Column(
        "monthly_revenue",
        "decimal",
        "MRR at the cutoff. With `[charges]` alone, it is the sum of each bill that still runs"
        " ÷ the months that it pays for.",
    ),
    Column("revenue_at_risk", "decimal", "`probability` times `monthly_revenue`, to the cent."),
    Column(
        "rank",
        "integer",
        "1 for the most revenue at risk. Ties go to the higher probability, and then by id.",
    ),
    KNOWN_END,
    Column("reason_1", "string", "The feature that raises this customer's risk most, or null."),
    Column("reason_2", "string", "The feature that raises it second most, or null."),
    Column("reason_3", "string", "The feature that raises it third most, or null."),
    Column(
        "explanation",
        "string",
        'The reasons in words: "Last login 73 days ago; renews in 5 days". For a notice: "Has'
        ' given notice, and leaves on 2026-01-07".',
    ),
    Column(
        "model_probability",
        "double",
        "The model's own probability. It sees no notice, no known end, and nothing dated on or"
        " after the cutoff.",
    ),
    *NAME_AND_OWNER,
    RENEWS_ON,
    Column(
        "group",
        "string",
        "`notice`, `call`, `holdout` or null. See"
        " [whom to call](../guides/call-list.md#whom-to-call).",
    ),
    Column("mrr_with_notice", "decimal", "The MRR that the customer has cancelled."),
)
_CARD_KEYS = (
    Column("format_version", "integer", "The version of this file's format: 1."),
    Column(
        "auc",
        "double",
        "The area under the ROC curve: the chance that a leaver is ranked above a customer who"
        " stayed.",
    ),
    Column(
        "auc_lower",
        "double",
        "The low end of its 95% interval, which takes each customer's rows together.",
    ),
    Column("auc_upper", "double", "The high end of that interval."),
    Column(
        "baseline_auc", "double", "The AUC of the same kind of model, trained on account age alone."
    ),
    Column(
        "top_decile_lift",
        "double",
        "How many times as often the riskiest tenth left, compared with everyone.",
    ),
    Column("brier", "double", "The mean squared error of the probabilities."),
    Column(
        "has_skill",
        "boolean",
        "Whether `auc_lower` is above 0.5, together with an `auc` of at least 0.65 or a"
        " `top_decile_lift` of at least 1.5.",
    ),
    Column("mean_probability", "double", "The mean of the probabilities."),
    Column("observed_rate", "double", "The share of the rows whose customer left."),
    Column("recent_rate", "double", "The rate of leaving that the model is set to expect."),
    Column("currency", "string", "The currency of the model's amounts."),
    Column("label_horizon", "integer", "The `--label-horizon` with which it was trained."),
    Column("label_lead", "integer", "The `--label-lead` with which it was trained."),
    Column("scoring_cutoff", "date", "The scoring cutoff of the run that trained it."),
    Column("cutoffs", "object", "The cutoffs used for training, for validation and for the test."),
    Column("rows", "object", "The sample's rows in each of those three parts."),
    Column("leavers", "object", "The leavers in each of those three parts."),
    Column(
        "features",
        "list",
        "Each feature's `name`, its `importance` (its share of all contributions), its `labels`"
        " if it is text, and its `profile` among the customers scored that day.",
    ),
    Column(
        "calibration", "list", "The predicted and the observed rate of leaving, by tenths of risk."
    ),
    Column(
        "gains", "list", "The share of all leavers who are among the riskiest share of the rows."
    ),
    Column(
        "margin_slope",
        "double",
        "A probability is the logistic function of the model's margin times `margin_slope`,"
        " plus `margin_intercept`.",
    ),
    Column("margin_intercept", "double", "See `margin_slope`."),
    Column("model_sha256", "string", "The hash of the `model.json` that this card describes."),
    Column("trained_by", "string", "The versions of churn-etl and XGBoost."),
)
SCORES = (
    Output(
        "churn_scores",
        "scores",
        lambda context: scores_of(context).rows,
        about="The risk of each customer in `customer_features`, in the order of `rank`. Up to"
        " 250,000 rows, it is one part file.",
        columns=_SCORE_COLUMNS,
    ),
    Output(
        "model",
        "scores",
        lambda context: scores_of(context).model_json,
        ending="json",
        is_table=False,
        about="The trained model, in XGBoost's own format.",
    ),
    Output(
        "model_card",
        "scores",
        _model_card,
        ending="json",
        is_table=False,
        about="How the model was trained, and how well it did on the test cutoffs before it had"
        " seen them.",
        columns=_CARD_KEYS,
    ),
)
