"""Adds a run's rows to a published table, for `--output-mode append`.

The rows come from a **staged** table, which the run has written to its own staging folder. They are
added only if the columns are the same. If an earlier run was **killed** while appending, its rows
are taken out, so that running again does not add them twice.
"""

from functools import partial
from textwrap import shorten

from pyspark.sql.types import StructType

from churn_etl.engine.paths import child, parent, shown
from churn_etl.engine.session import Session
from churn_etl.errors import ChurnError
from churn_etl.publishing.delta import DeltaTable
from churn_etl.publishing.journal import Change
from churn_etl.publishing.tables import StagedTable, written_columns
from churn_etl.publishing.transaction import Transaction
from churn_etl.sources.formats.folders import data_files

# A message shortens a list of columns to this length.
_MOST_CHARACTERS = 200
_TEXT_KINDS = ("csv", "json")


def plan_append(session: Session, path: str, staged: StagedTable, killed: Change | None) -> Change:
    """Returns the plan of an append: the files to add, or the Delta version to add to.

    It raises if the rows cannot be added. `killed` is what a killed run was doing to this table, if
    anything. The files that such a run had added are deleted here.
    """
    storage = session.storage
    if killed and killed.action != "append":
        raise _refusal(path, "a run was stopped while replacing it, so it may not be whole")
    if staged.kind == "delta":
        table = DeltaTable(session, path)
        if not table.exists():
            raise _refusal(path, "it is no Delta table")
        _require_same_columns(path, staged, table.read().schema)
        return Change("append", version=table.base_for_append(killed.version if killed else None))
    files = data_files(storage, path)
    if any(parent(file.path) != path for file in files):
        raise _refusal(path, "it is a single file, or has its files in further folders")
    of_killed_run = set(killed.files if killed else ())
    if sample := next(
        (file for file in files if file.size and file.name not in of_killed_run), None
    ):
        _require_same_columns(path, staged, written_columns(session, sample, staged.kind))
    for file in files:
        if file.name in of_killed_run:
            storage.delete(file.path)
    return Change("append", [file.name for file in data_files(storage, staged.path)])


def append(
    session: Session,
    path: str,
    staged: StagedTable,
    plan: Change,
    changes: Transaction,
    run_id: str,
) -> None:
    """Carries out `plan_append`'s plan: one Delta commit, or a move of each staged file.

    `changes` can undo the moves, by deleting the added files. It cannot undo a Delta commit.
    """
    if plan.version is not None:
        changes.before_change()
        DeltaTable(session, path).append(staged.read(session), run_id, plan.version)
    for name in plan.files:
        changes.before_change(partial(session.storage.delete, child(path, name)))
        session.storage.move(child(staged.path, name), child(path, name))


def require_same_money(path: str, kind: str, recorded: str | None, wanted: str | None) -> None:
    """Raises unless the table's amounts can be taken to have this run's --money-type, `wanted`.

    `recorded` is the type that the manifest gives for the table, or None. Without one, a table
    whose format (`kind`) is CSV or JSON is refused, because its files do not show their types.
    """
    if recorded and recorded != wanted:
        raise ChurnError(
            f"Cannot append to {shown(path)}: its amounts are of another type.\n"
            f"Pass --money-type {recorded}."
        )
    if kind in _TEXT_KINDS and recorded != wanted:
        reason = "CSV and JSON files do not record their --money-type, and no manifest gives it"
        raise _refusal(path, reason)


def _require_same_columns(path: str, staged: StagedTable, published: StructType) -> None:
    """Raises unless both tables have the same columns. In CSV and JSON, only names are compared."""
    is_text = staged.kind in _TEXT_KINDS
    ours, theirs = (
        [f.name if is_text else f"{f.name} ({f.dataType.simpleString()})" for f in schema]
        for schema in (staged.schema, published)
    )
    differences = [
        f"{whose} has {shorten(', '.join(only), _MOST_CHARACTERS)}"
        for whose, one, other in (("only it", theirs, ours), ("only this run", ours, theirs))
        if (only := [column for column in one if column not in other])
    ]
    if differences:
        raise _refusal(path, f"its columns are not this run's: {'; '.join(differences)}")
    # Spark reads every CSV file by the header of the first.
    if staged.kind == "csv" and ours != theirs:
        raise _refusal(path, "its columns are in another order")


def _refusal(path: str, reason: str) -> ChurnError:
    """Returns the error that says why the rows cannot be appended, and what to do instead."""
    return ChurnError(
        f"Cannot append to {shown(path)}: {reason}.\n"
        "Choose another --output-file or prefix, or --output-mode overwrite."
    )
