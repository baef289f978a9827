"""What a scoring run is given, and what it tells the page. None of it needs XGBoost."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class SavedModel:
    """The two files of an earlier run, and where they were, for messages."""

    model_json: bytes
    card_json: bytes
    place: str


@dataclass(frozen=True)
class ScoringOptions:
    cutoff: date
    horizon: int
    lead: int
    current_attributes: bool
    device: str = "cpu"
    model: SavedModel | None = None


class ScoredCustomer(NamedTuple):
    """A row of the list. `customer` and `explanation` hold the user's own text."""

    rank: int
    customer: str
    probability: float
    monthly_revenue: Decimal
    revenue_at_risk: Decimal
    known_end: date | None
    explanation: str | None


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
    """How the model did on the test cutoffs."""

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
    cutoff: date
    # Months: a probability is of leaving from `lead` months after the cutoff, within `horizon`.
    horizon: int
    lead: int
    customers: int
    # Sums over all who were scored: of probabilities, and of monthly revenue at risk.
    expected_leavers: float
    revenue_at_risk: Decimal
    top: Sequence[ScoredCustomer]
    quality: Quality
    test_cutoffs: Sequence[date]
    test_rows: int
    test_leavers: int
    # How good the model is, in plain words.
    sentence: str
    # These belong above the list: no skill, a better baseline, features that have moved.
    warnings: Sequence[str]
    # Where a saved model came from. None if this run trained it.
    model_place: str | None = None
    currency: str | None = None


@dataclass(frozen=True)
class Scores:
    # churn_scores, in the order of its ranks.
    rows: DataFrame
    model_json: str
    model_card: dict[str, object]
    summary: ScoreSummary

    @property
    def warnings(self) -> Sequence[str]:
        return self.summary.warnings
