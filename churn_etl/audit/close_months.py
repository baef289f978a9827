"""The command `churn-etl close`, which fixes a month's MRR as reported, or reopens the month.

Closing November copies the published figures of November and of all earlier open months into
`closed/` under the output prefix. Later runs keep those figures in `reported_mrr`, whatever their
input says.

- A **record** is a numbered JSON file in `closed/` that lists every closed month's totals. Each
  close or reopening adds one. `Closed` is a record in memory (see `closed_records.py`).
- The **changes file** beside it has a row for each customer and closed month in which their MRR
  changed. A customer's closing MRR is the sum of their `mrr_change` up to that month.
- The totals come from the published table `monthly_mrr`, and the changes from `mrr_movements`.

A `date` that stands for a month is its first day. The command holds the publishing lock, so the
results cannot change while it reads them. A record appears by one rename, after its changes file,
so a killed command leaves either a complete record or none.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime, timezone
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_etl.audit.arrow_tables import MONEY, ArrowStorage
from churn_etl.audit.closed_records import Closed, closed_folder, read_closed
from churn_etl.audit.published_results import PublishedTable, Results
from churn_etl.engine.paths import child, shown
from churn_etl.errors import ChurnError
from churn_etl.metrics.audit_records import BRIDGE_AMOUNTS
from churn_etl.months import first_day, month_of
from churn_etl.publishing.permissions import inherit_permissions
from churn_etl.publishing.staging import Staging
from churn_etl.schema import ID
from churn_etl.version import VERSION

_CHANGES = (ID, "month", "mrr_change")


def close(storage: ArrowStorage, prefix: str, month: date) -> list[str]:
    """Closes the month and the open months before it. Returns the lines to show the user.

    If the run that wrote `monthly_mrr` wrote no `mrr_movements`, only the totals are recorded.
    Raises `ChurnError` if the month is closed already or is not complete in the results, or if the
    results are missing, edited or just replaced.
    """
    results = Results.read(storage, prefix)
    with _publishing_lock(results):
        if results.are_replaced():
            raise ChurnError(
                "A run has just published new figures, so nothing was closed.\n"
                "Look at them, and then close the month."
            )
        before = read_closed(storage, prefix)
        if month_of(month) < before.first_open:
            raise ChurnError(
                f"{month:%Y-%m} is closed already: so is every month up to"
                f" {before.months[-1].month:%Y-%m}.\nTo replace its figures, pass --reopen first."
            )
        totals = results.table("monthly_mrr")
        if not totals:
            raise ChurnError(
                "These results have no monthly_mrr, so there is nothing to close.\n"
                "It needs a churn.toml with [subscriptions], and retention in --outputs."
            )
        movements = results.table_beside("mrr_movements", totals)
        for table in filter(None, (totals, movements)):
            if not results.is_intact(table):
                raise ChurnError(
                    f"{shown(table.path)} has been changed since it was published, so nothing was"
                    " closed.\nRestore it, or make the results again."
                )
        reported = before.reported(storage.read_rows(totals, ("month", *BRIDGE_AMOUNTS)))
        _require_whole(month, [row.month for row in reported], totals)
        months = [row._replace(closed=True) for row in reported if row.month <= month]
        added = [row.month for row in months[len(before.months) :]]
        after = replace(before, number=before.number + 1, months=months)
        if movements:
            path = child(closed_folder(storage, prefix), f"{after.number:04}-changes.parquet")
            _write_changes(storage, path, _changes(storage, before, movements, month), movements)
            after = replace(after, changes_path=path)
        else:
            after = replace(after, totals_only=before.totals_only | {*added})
        _add_record(results, after, {"closed": f"{month:%Y-%m}", "run_id": totals.run_id})
    earlier = f" and the {len(added) - 1:,} month(s) before it" if len(added) > 1 else ""
    lines = [f"Closed {month:%Y-%m}{earlier}. Its closing MRR is {months[-1].mrr_closing:,.2f}."]
    if not movements:
        lines.append(
            "Only the totals are recorded, because that run did not make mrr_movements. If these"
            " months move, a run will say by how much, but not for which customers."
        )
    return [*lines, "From the next run on, reported_mrr keeps these figures."]


def reopen(storage: ArrowStorage, prefix: str, month: date) -> list[str]:
    """Reopens the month and the closed months after it. Returns the lines to show the user.

    The new record lists only the earlier months. No record or changes file is deleted.
    """
    results = Results.read(storage, prefix)
    with _publishing_lock(results):
        before = read_closed(storage, prefix)
        if month_of(month) >= before.first_open:
            raise ChurnError(f"{month:%Y-%m} is not closed, so there is nothing to reopen.")
        months = [row for row in before.months if row.month < month]
        changes_path = before.changes_path if months else None
        after = Closed(before.number + 1, months, changes_path, before.totals_only)
        _add_record(results, after, {"reopened": f"{month:%Y-%m}"})
    left = (
        f"Months up to {months[-1].month:%Y-%m} stay closed." if months else "None is closed now."
    )
    return [f"Reopened {month:%Y-%m} and every later month. {left}"]


@contextmanager
def _publishing_lock(results: Results) -> Iterator[None]:
    """Holds the publishing lock during the block, so that no run or other `close` can write."""
    with closing(Staging(results.storage, [results.manifest_path])) as staging:
        staging.open()
        with staging.lease():
            yield


def _require_whole(month: date, whole: list[date], totals: PublishedTable) -> None:
    """Raises unless the month is in `whole`, the sorted months that are closed or complete.

    `totals` is the table `monthly_mrr`, and only supplies the as-of date for the message.
    """
    if whole and month < whole[0]:
        raise ChurnError(f"{month:%Y-%m} is before the first month with MRR, {whole[0]:%Y-%m}.")
    if month not in whole:
        as_of = f", which are as of {totals.as_of}" if totals.as_of else ""
        raise ChurnError(
            f"{month:%Y-%m} is not a whole month in these results{as_of}.\n"
            "Run on an export that covers its last day, and then close it."
        )


def _changes(storage: ArrowStorage, before: Closed, movements: PublishedTable, last: date) -> Any:
    """Returns the rows of the new changes file, which covers the months up to `last`.

    For example, a customer was closed at 100 in November. Today's data says 115 for November and
    for December. Closing December keeps the rows up to November, and adds +15 in December.

    `before` is the latest record, and `movements` is today's `mrr_movements`. The months that were
    closed before keep their rows. The first newly closed month takes each customer from what was
    closed to today's figure, and later months take today's rows. If `before` has no changes file,
    all rows are today's.
    """
    rows = storage.read_table(movements, (ID, "month", "mrr_opening", "mrr_closing"))
    steps = pc.subtract(rows["mrr_closing"], rows["mrr_opening"]).cast(MONEY)
    today = pa.table([rows[ID], rows["month"], steps], _CHANGES)
    today = today.filter(pc.less_equal(today["month"], last))
    if not before.changes_path:
        return today
    first = first_day(before.first_open)
    kept = storage.read_files([before.changes_path], "parquet", _CHANGES)
    kept = kept.filter(pc.less(kept["month"], first))
    # The change in the month `first` is the sum of today's changes up to it, less the closed ones.
    undone = kept.set_column(2, "mrr_change", pc.negate(kept["mrr_change"]))
    both = pa.concat_tables([today.filter(pc.less_equal(today["month"], first)), undone])
    sums = both.group_by(ID).aggregate([("mrr_change", "sum")])
    sums = sums.filter(pc.not_equal(sums["mrr_change_sum"], 0))
    columns = [sums[ID], pa.repeat(first, len(sums)), sums["mrr_change_sum"].cast(MONEY)]
    later = today.filter(pc.greater(today["month"], first))
    return pa.concat_tables([kept, pa.table(columns, _CHANGES), later])


def _write_changes(storage: ArrowStorage, path: str, rows: Any, source: PublishedTable) -> None:
    """Writes the changes file, with the permissions of the files of the table `source`.

    The file takes effect only once the caller adds a record that names it.
    """
    content = pa.BufferOutputStream()
    pq.write_table(rows, content, store_schema=False)
    # A killed `close` may have left a file at this path.
    storage.delete(path)
    storage.write(path, content.getvalue().to_pybytes())
    parts = storage.children(source.path)
    inherit_permissions(path, [part.path for part in parts if part.name[0] not in "._"])


def _add_record(results: Results, closed: Closed, about: Mapping[str, object]) -> None:
    """Writes `closed` as a new record. The caller must hold the publishing lock.

    `about` holds the keys that say what was done, such as {"reopened": "2025-11"}. The record gets
    the manifest's permissions, and is written under a temporary name and then renamed.
    """
    storage = results.storage
    path = child(closed_folder(storage, results.prefix), f"{closed.number:04}.json")
    draft, now = f"{path}.unfinished", datetime.now(timezone.utc).isoformat(timespec="seconds")
    storage.delete(draft)
    storage.write(draft, closed.as_json({**about, "at": now, "churn_etl": VERSION}))
    inherit_permissions(draft, [results.manifest_path])
    storage.move(draft, path)
