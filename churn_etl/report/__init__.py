"""report.html, one file with no script, and the same headline numbers for the terminal."""

from churn_etl.report.document import render
from churn_etl.report.terminal import headline

__all__ = ["headline", "render"]
