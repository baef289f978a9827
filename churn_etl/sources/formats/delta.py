"""The Delta Lake settings and names that both reading and publishing need."""

from churn_etl.engine.session import Session
from churn_etl.sql import backticked

_REFUSES_OLD_VERSIONS = (
    "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration"
)


def sql_name(path: str) -> str:
    """Returns the name by which SQL refers to the Delta table at a path: delta.`/data/t`."""
    return f"delta.{backticked(path)}"


def configure(session: Session) -> None:
    """Sets our defaults for Delta on the session, unless the user has set their own."""
    # Delta reads its log in 50 tasks, however small the table or the machine.
    session.suggest({"spark.databricks.delta.snapshotPartitions": str(min(session.cores, 50))})
    # Delta 4.1 refuses to read a version older than a week, even if its files are there. Recovering
    # from a killed monthly append needs such a version. A version whose files are gone still fails.
    session.suggest({_REFUSES_OLD_VERSIONS: "false"})
