"""Forecasts monthly recurring revenue (MRR) and lifetime value.

docs/concepts/forecast.md outlines the method. In more detail:

- A customer's billing term is that of their largest row, and someone who returns starts anew.
  Monthly customers move to longer terms at last year's rate.
- Four estimates of churn are averaged, weighted by their backtests: the level of the last 12, 6 and
  3 months, and the usual formula, which compounds the last six months' churn rate.

`counting` sums the customers in Spark. All else runs on the driver, starting at `fitting`, and
needs NumPy and SciPy. Only `counting` and `records` can be imported without those.
"""

from importlib import import_module

from churn_etl.errors import ChurnError


def require_library() -> None:
    """Raises a `ChurnError` that says how to install SciPy, unless it can be imported."""
    try:
        import_module("scipy.optimize")
    except (ImportError, OSError, ValueError) as error:
        raise ChurnError(
            f"The forecast needs scipy, which did not load: {error}\n"
            "Run: pip install '.[model]', in a clone of churn-etl. Only the driver needs it."
        ) from error
