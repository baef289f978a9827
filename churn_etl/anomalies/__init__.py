"""Checks of a delivery as a whole: every row can be valid while rows are missing or repeated.

A **delivery** is the set of input tables that one run reads. A **finding** (`Anomaly`) is one
suspicious thing about it, such as "no charges in March". Start at `run_checks.inspect`, which
counts the rows by day (`summary_queries`) and hands those counts to each check.

docs/reference/thresholds.md states each rule.
"""

from churn_etl.anomalies.accepted_findings import AcceptedFindings
from churn_etl.anomalies.findings import Anomaly, is_accepted
from churn_etl.anomalies.restated_figures import monthly_figures, read_figures, restatements
from churn_etl.anomalies.run_checks import Inspection, inspect

__all__ = [
    "AcceptedFindings",
    "Anomaly",
    "Inspection",
    "inspect",
    "is_accepted",
    "monthly_figures",
    "read_figures",
    "restatements",
]
