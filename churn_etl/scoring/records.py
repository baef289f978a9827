"""The options and the results of scoring and of its review. Importing them needs no XGBoost.

The cutoff is the date at which customers are scored. A probability is of leaving in the label
window, which starts `lead` months after the cutoff and lasts `horizon` months. A notice is a
customer's word that they will leave. The holdout is the part of the call list that is left
uncalled, as a control group. MRR is monthly recurring revenue.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

from pyspark.sql import DataFrame

from churn_etl.metrics.description import CustomerId, Shown, described
from churn_etl.months import add_months

# The values of the `group` column of churn_scores.
NOTICE, CALL, HOLDOUT = "notice", "call", "holdout"


@dataclass(frozen=True)
class SavedModel:
    """An earlier run's model.json and model_card.json. `place` names their folder in messages."""

    model_json: bytes
    card_json: bytes
    place: str


@dataclass(frozen=True)
class ScoringOptions:
    """The settings that scoring reads. Without a saved `model`, a new one is trained."""

    cutoff: date
    horizon: int
    lead: int
    # Whether the customers table's own columns, which hold only today's values, become features.
    current_attributes: bool
    device: str = "cpu"
    model: SavedModel | None = None
    list_size: int = 100
    # The share of the call list, of `list_size` customers, to leave uncalled.
    holdout: float = 0.0
    # "owner" gives each owner a list of `list_size`.
    list_by: str | None = None

    @property
    def window_end(self) -> date:
        """The day after the label window."""
        return add_months(add_months(self.cutoff, self.lead), self.horizon)


class Finding(NamedTuple):
    """A doubt about scores or their review. It stops the run unless the user accepts it."""

    # "drift", "leak" or "restated".
    check: str
    message: str
    # What the finding is about, such as a feature's name, and how large it is. By these two, a
    # later run recognises a finding that the user has already accepted.
    subject: tuple[str, ...]
    size: float = 1


@described(
    "churn_scores",
    sheet="Call list",
    about="Whom to call, by revenue at risk. Filter by owner for one person's list.",
)
class ScoredCustomer(NamedTuple):
    """A customer in the report's list. Its text is the user's own, so it needs escaping."""

    rank: int
    customer: CustomerId
    probability: Annotated[float, Shown("Risk", "share")]
    monthly_revenue: Decimal
    revenue_at_risk: Annotated[Decimal, Shown("At risk")]
    known_end: Annotated[date | None, Shown("Leaves on")]
    explanation: Annotated[str | None, Shown("Why")]
    name: str | None = None
    owner: str | None = None
    renews_on: date | None = None
    mrr_with_notice: Annotated[Decimal | None, Shown("With notice")] = None
    # For each of the summary's `months`: closing MRR or else the bill, and each log's events.
    revenue: Sequence[Decimal] = ()
    events: Mapping[str, Sequence[int]] = {}


@described(
    "churn_scores",
    sheet="Owners",
    about="Each owner's whole call list, and their customers who have given notice.",
)
class OwnerTotals(NamedTuple):
    owner: str | None
    called: Annotated[int, Shown("To call")]
    revenue_at_risk: Annotated[Decimal, Shown("At risk")]
    gave_notice: int
    revenue_with_notice: Annotated[Decimal, Shown("Monthly revenue with notice")]


class Gain(NamedTuple):
    """The riskiest `rows_share` of the test rows held `leavers_share` of their leavers."""

    rows_share: float
    leavers_share: float


class CalibrationBin(NamedTuple):
    """Test rows of similar risk. `lower` and `upper` are a 95% interval of `observed`."""

    rows: int
    predicted: float
    observed: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Quality:
    """How the model did in its test, on later months than those that it was fitted to.

    `auc` is the chance that a random leaver scores above a random stayer, and `baseline_auc` is
    that of account age alone. `top_decile_lift` is ten times the share of the leavers who are in
    the riskiest tenth. `brier` is the mean squared error of the probabilities.
    """

    auc: float
    auc_lower: float
    auc_upper: float
    baseline_auc: float
    top_decile_lift: float
    brier: float
    has_skill: bool
    mean_probability: float
    observed_rate: float
    # From (0, 0) to (1, 1).
    gains: Sequence[Gain]
    # From the lowest risk up.
    calibration: Sequence[CalibrationBin]


@dataclass(frozen=True)
class ScoreSummary:
    """What the report, the workbook and the terminal show of a scoring run."""

    cutoff: date
    # Months: a probability is of leaving from `lead` months after the cutoff, within `horizon`.
    horizon: int
    lead: int
    window_end: date
    customers: int
    # Sums over all who were scored: of probabilities, and of monthly revenue at risk.
    expected_leavers: float
    revenue_at_risk: Decimal
    # The part of those sums that is certain: notices that take effect before `window_end`.
    certain_leavers: int
    certain_revenue: Decimal
    # The sum of the model's own probabilities, before any notice or contract date corrects them.
    model_leavers: float
    # Those who gave notice, by size, and those to call, by rank: up to 1,000 each. A model without
    # skill gives nobody to call.
    notices: Sequence[ScoredCustomer]
    top: Sequence[ScoredCustomer]
    quality: Quality
    test_cutoffs: Sequence[date]
    test_rows: int
    # The rate of leaving that the model was set to after its test. An old card has none.
    recent_rate: float | None
    # How good the model is, in plain words.
    sentence: str
    # Shown above the list: the model has no skill, a baseline does better, or features drifted.
    warnings: Sequence[str]
    # Where a saved model came from. None if this run trained it.
    model_place: str | None = None
    currency: str | None = None
    # How many are in each group.
    gave_notice: int = 0
    called: int = 0
    held_out: int = 0
    # The smallest fall in the share of leavers that a review would probably detect, if any.
    detectable_effect: float | None = None
    # The first days of the last twelve whole months.
    months: Sequence[date] = ()
    # False without subscriptions. A listed customer's `revenue` is then what they were billed.
    revenue_is_mrr: bool = True
    # The owners with the most at stake come first. Empty if customers have no owners.
    owners: Sequence[OwnerTotals] = ()


class Outcome(NamedTuple):
    """What became of the called group or the holdout. `mrr_lost` is its leavers' scored MRR."""

    customers: int
    leavers: int
    mrr_lost: Decimal


@dataclass(frozen=True)
class Review:
    """The content of score_review.json. A figure is None where there is nobody to compare."""

    cutoff: date
    # The day after the label window.
    window_end: date
    # These five figures cover only the customers who had given no notice.
    scored: int
    expected_leavers: float
    leavers: int
    auc: float | None
    top_decile_lift: float | None
    call: Outcome
    holdout: Outcome
    # The holdout's share of leavers less the called group's, with a 95% interval.
    effect: float | None = None
    effect_lower: float | None = None
    effect_upper: float | None = None
    # What the called group would have lost at the holdout's rate, less what it did lose.
    mrr_saved: float | None = None
    mrr_saved_lower: float | None = None
    mrr_saved_upper: float | None = None
    currency: str | None = None

    @property
    def had_list(self) -> bool:
        """Whether the earlier run issued a call list."""
        return bool(self.call.customers or self.holdout.customers)


@dataclass(frozen=True)
class Scores:
    """Everything that a scoring run produces."""

    # churn_scores, in the order of its ranks.
    rows: DataFrame
    model_json: str
    model_card: dict[str, object]
    summary: ScoreSummary
    findings: Sequence[Finding]

    @property
    def warnings(self) -> Sequence[str]:
        return self.summary.warnings
