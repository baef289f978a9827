"""Whether a run's results are right. A time counts only if they are.

- The wide table, cubes and rollups must equal DuckDB's. The lab's application is not compared on
  the built-in population, whose returning customers it mishandles.
- A run that makes no wide table must give the right number of cutoffs, or of customers.
- On the software business, Spark's count of each customer's logins must equal the floor's, and
  every table of Sail's must equal Spark's.
- Each other way in must give Sail's tables, and each other way out its monthly MRR.
- `init`, `explain` and the run with products need only succeed.
"""

from pathlib import Path

import duckdb

from benchmarks.compare import DEFAULT_TOLERANCE, differences, table_names
from benchmarks.duckdb_peer import TABLES

# The lab's application adds floats.
_LAB_TOLERANCE = 1e-6


def unlike_duckdb(output: Path, reference: Path, *, from_lab: bool) -> str | None:
    found = differences(
        output, reference, TABLES, _LAB_TOLERANCE if from_lab else DEFAULT_TOLERANCE
    )
    return f"{len(found)} table(s) differ from DuckDB's; {found[0]}" if found else None


def unlike_default_job(output: Path, reference: Path) -> str | None:
    found = differences(output, reference, table_names(reference))
    return f"{len(found)} table(s) differ from the default job's; {found[0]}" if found else None


def unlike_floor(output: Path, reference: Path) -> str | None:
    """Each active customer's logins, which both count alike."""
    query = f"""
        SELECT count(*), count_if(ours.logins_count_90d != coalesce(theirs.logins_count_90d, 0))
        FROM '{output}/customer_features.parquet/*.parquet' AS ours
        LEFT JOIN '{reference}/features.parquet' AS theirs ON customerID = account_id
    """
    with duckdb.connect() as db:
        customers, wrong = db.sql(query).fetchall()[0]
    if customers and not wrong:
        return None
    return f"the logins of {wrong or 0:,} of {customers:,} customers differ from DuckDB's"


def other_logins(output: Path, reference: Path) -> str | None:
    """Compares two floors' totals of recent logins."""
    ours = _rows("sum(logins_count_90d)", output / "features.parquet")
    return (
        None
        if ours == _rows("sum(logins_count_90d)", reference / "features.parquet")
        else "the logins differ from DuckDB's"
    )


def other_mrr(output: Path, reference: Path) -> str | None:
    """Compares each month's closing MRR, in whatever format it was written."""
    columns = "CAST(month AS DATE), CAST(mrr_closing AS DECIMAL(18, 2))"
    ours, theirs = (_rows(columns, next(f.glob("monthly_mrr.*"))) for f in (output, reference))
    return None if ours and ours == theirs else "monthly_mrr differs from the default job's"


def _rows(columns: str, table: Path) -> list[tuple[object, ...]]:
    files = table / f"*{table.suffix}" if table.is_dir() else table
    with duckdb.connect() as db:
        return sorted(db.sql(f"SELECT {columns} FROM '{files}'").fetchall())


def wrong_cutoffs(output: Path, expected: int) -> str | None:
    found = _distinct(output / "training_set.parquet", "cutoff")
    return None if found == expected else f"the training set has {found} of {expected} cutoffs"


def wrong_scores(output: Path) -> str | None:
    scores = output / "churn_scores.parquet"
    customers, ranks, reasons = (_distinct(scores, c) for c in ("customerID", "rank", "reason_1"))
    if reasons and customers == ranks:
        return None
    return f"{customers:,} customers have {ranks:,} ranks and {reasons} first reasons"


def wrong_customers(output: Path, expected: int | None, *, is_saas: bool) -> str | None:
    """Every customer has events, and there are `expected` of them, if that is known."""
    names = ("accounts", "charges") if is_saas else ("customer_meta", "billing_events")
    key = "account_id" if is_saas else "customerID"
    described, billed = (_distinct(output / f"{name}.parquet", key) for name in names)
    if described and described == billed == (expected or described):
        return None
    return f"{described:,} customers are described and {billed:,} are billed"


def _distinct(table: Path, column: str) -> int:
    files = [str(file) for file in table.rglob("*.parquet")]
    if not files:
        return 0
    with duckdb.connect() as db:
        return int(db.read_parquet(files).aggregate(f"count(DISTINCT {column})").fetchall()[0][0])
