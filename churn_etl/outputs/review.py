"""The output score_review.json, for --review: how an earlier run's scores and calls turned out.

It compares the earlier scores with who has left since, and the called customers with the *holdout*,
a random control group that was not called.
"""

import json
from dataclasses import replace
from typing import Any

from churn_etl.engine.paths import resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.outputs.columns import Column
from churn_etl.outputs.output import Output, RunContext
from churn_etl.publishing.manifest import listed_outputs, read_manifest
from churn_etl.publishing.tables import read_back
from churn_etl.schema import OUTPUT_KINDS
from churn_etl.scoring.records import Finding, Review
from churn_etl.scoring.review import EARLIER_SCORES, review_scores

_REMEDY = "Give --review the output prefix of an earlier run with --outputs scores."


def _find_scores(storage: Storage, prefix: str) -> str:
    """Returns the path of the scores under `prefix`.

    Several runs may have left them in different formats. The manifest lists the latest first.
    """
    listed = listed_outputs(read_manifest(storage, resolve(storage, prefix, "manifest.json")))
    names = [f"{EARLIER_SCORES.name}.{kind}" for kind in OUTPUT_KINDS]
    for name in [name for path in listed for name in names if path.endswith(name)] + names:
        if storage.exists(path := resolve(storage, prefix, name)):
            return path
    raise ChurnError(f"There is no {shown(resolve(storage, prefix, names[0]))}.\n{_REMEDY}")


def read_review(context: RunContext) -> tuple[Review, list[Finding]]:
    """Returns the review of the scores under --review, and the findings about it.

    There is a finding, which stops the run unless the user accepts it, if scored customers have to
    be left out. The earlier run's model_card.json gives the period in which leaving counts: it
    starts `lead` months after the scoring day, and lasts `horizon` months.
    """
    session, ledger, prefix = context.session, context.data.ledger, context.options.review or ""
    path = _find_scores(session.storage, prefix)
    card_path = resolve(session.storage, prefix, "model_card.json")
    try:
        card = json.loads(session.storage.read_if_present(card_path) or b"")
        horizon, lead = int(card["label_horizon"]), int(card["label_lead"])
    except (ValueError, KeyError, TypeError):
        raise ChurnError(f"{shown(card_path)} is missing or damaged.\n{_REMEDY}") from None
    scores = read_back(session, EARLIER_SCORES, path, kind=path.rpartition(".")[2])
    context.restore_shuffle_size()
    review, findings = review_scores(
        scores,
        ledger,
        context.data.cache,
        horizon=horizon,
        lead=lead,
        # A model without skill, one that tested too poorly, gives no call list. Scores of an
        # earlier release may still put customers in the groups `call` and `holdout`.
        had_list=card.get("has_skill", True),
    )
    return replace(review, currency=card.get("currency")), findings


def review_of(context: RunContext) -> Review:
    """Returns the run's review, which is computed on first use."""
    return context.once(read_review)[0]


def review_findings(context: RunContext) -> list[Finding]:
    """Returns the doubts about the review, which stop the run unless the user accepts them."""
    return context.once(read_review)[1]


def review_document(review: Review) -> dict[str, Any]:
    """Returns the content of score_review.json."""
    groups = {
        name: group._asdict() | {"mrr_lost": float(group.mrr_lost)}
        for name, group in (("call", review.call), ("holdout", review.holdout))
    }
    return (
        vars(review) | {"cutoff": str(review.cutoff), "window_end": str(review.window_end)} | groups
    )


def _review_json(context: RunContext) -> str:
    return json.dumps(review_document(review_of(context)), indent=2) + "\n"


_KEYS = (
    Column("cutoff", "date", "The earlier run's scoring cutoff."),
    Column("window_end", "date", "The day after that run's label window."),
    Column(
        "scored",
        "integer",
        "The scored customers who had given no notice and, with `--label-lead`, were still"
        " there when the window opened.",
    ),
    Column("expected_leavers", "double", "How many of them the scores expected to leave."),
    Column("leavers", "integer", "How many of them left."),
    Column("auc", "double", "The area under the ROC curve of their scores."),
    Column(
        "top_decile_lift",
        "double",
        "How many times as often the riskiest tenth of them left, compared with all of them.",
    ),
    Column(
        "call",
        "object",
        "The group `call`: its `customers`, its `leavers` before `window_end`, and `mrr_lost`,"
        " which is those leavers' `monthly_revenue` when they were scored.",
    ),
    Column("holdout", "object", "The same three figures for the group `holdout`."),
    Column(
        "effect",
        "double",
        "The holdout's share of leavers, minus the called group's. Null without a holdout.",
    ),
    Column("effect_lower", "double", "The low end of its 95% interval, by Newcombe's method."),
    Column("effect_upper", "double", "The high end of that interval."),
    Column(
        "mrr_saved",
        "double",
        "What the called customers would have lost at the holdout's loss per customer, minus"
        " what they did lose.",
    ),
    Column(
        "mrr_saved_lower",
        "double",
        "The low end of its interval, which is the effect's, widened for unequal prices.",
    ),
    Column("mrr_saved_upper", "double", "The high end of that interval."),
    Column("currency", "string", "The currency of the earlier run's amounts."),
)
REVIEW = Output(
    "score_review",
    "review",
    _review_json,
    ending="json",
    is_table=False,
    about="How an earlier run's scores and calls turned out.",
    columns=_KEYS,
)
