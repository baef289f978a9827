"""What the ETL was asked to do."""

from dataclasses import dataclass
from datetime import date

from churn_etl.sources.spelling import Spelling

GROUPS = ("wide", "eda", "features", "retention")
LEAK_WARNING = (
    "The current_ columns are today's values, not those at the cutoff: they can leak the label."
)


@dataclass(frozen=True)
class Options:
    input_prefix: str
    input_kind: str
    output_prefix: str
    output_kind: str
    output_file: str
    output_mode: str
    summary_prefix: str
    report_file: str | None
    outputs: tuple[str, ...]
    coalesce_output: int
    money_type: str
    as_of: date | None
    cutoffs: tuple[int, ...]
    label_horizon: int
    label_lead: int
    current_attributes: bool
    allow_late_charges: bool
    max_reject_rate: float
    debug_nulls: bool
    spelling: Spelling

    @property
    def needs_history(self) -> bool:
        return "features" in self.outputs or "retention" in self.outputs
