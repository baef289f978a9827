"""report.html: one file with no script, made from the four retention tables."""

from churn_etl.report.document import render
from churn_etl.report.overview import headline

__all__ = ["headline", "render"]
