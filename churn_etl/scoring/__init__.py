"""Churn scores: who is about to leave, what it would cost, and why. docs/scores.md has the method.

Only this module and `records` can be imported without the extra `model`.
"""

from importlib import import_module

from churn_etl.engine.keeping import Keeper
from churn_etl.errors import ChurnError
from churn_etl.ledger.model import Ledger
from churn_etl.scoring.records import SavedModel, Scores, ScoreSummary, ScoringOptions

__all__ = ["SavedModel", "ScoreSummary", "Scores", "ScoringOptions", "require_library", "score"]

_LIBRARIES = ("xgboost", "pyarrow", "pandas")


def require_library() -> None:
    for name in _LIBRARIES:
        try:
            import_module(name)
        except (ImportError, OSError, ValueError) as error:
            raise ChurnError(
                f"Scores need {name}, which did not load: {error}\n"
                "Run: pip install 'churn-etl[model]'. On a cluster, the driver and the executors"
                f" need {', '.join(_LIBRARIES)}."
            ) from error


def score(ledger: Ledger, keeper: Keeper, options: ScoringOptions) -> Scores:
    """Trains and tests a model, or takes the saved one, and scores today's customers."""
    require_library()
    from churn_etl.scoring.steps import score_customers

    return score_customers(ledger, keeper, options)
