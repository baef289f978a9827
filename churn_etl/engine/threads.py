"""What a thread of ours lacks in classic Spark."""

from typing import Any, cast

from churn_etl.engine.session import Session


def make_active(session: Session) -> None:
    """Spark looks a catalog up in the thread's active session, and a new thread has none."""
    if session.engine.name == "spark":
        java_session = cast(Any, session.spark._jsparkSession)
        java_session.setActiveSession(java_session)
