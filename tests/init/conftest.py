import pytest

from churn_etl.init import trial_run


@pytest.fixture
def trial():
    """Lets `init` try its proposal, which takes about as long as a run."""


@pytest.fixture(autouse=True)
def engine_for_init(spark, request, monkeypatch):
    """`init` reads dates and numbers with the engine that is running."""
    if "trial" not in request.fixturenames:
        monkeypatch.setattr(trial_run, "try_draft", lambda *given: [])
