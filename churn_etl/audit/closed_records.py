"""The stored format of `closed/`, which holds the months that have been reported.

Each `churn-etl close`, with or without `--reopen`, adds one numbered **record**, such as
`0003.json`, and changes no earlier file. The record with the highest number says what is closed
now. A month that is not closed is **open**.

- A record has the **bridge** of every closed month: its opening MRR, an adjustment, the new,
  reactivation, expansion, contraction and churn amounts, and its closing MRR.
- It names a **changes file**: Parquet with `customerID`, `month` and `mrr_change`. A customer's
  closing MRR in a closed month is the sum of their changes up to that month.
- It also has its `format_version`, the time and, after a close, the `run_id` of the results.

A month is either the date of its first day, or a number from `months.month_of`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from churn_etl.engine.paths import base_name, child, resolve, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.metrics.audit_records import BRIDGE_AMOUNTS, ReportedMonth
from churn_etl.months import first_day, month_of

FORMAT_VERSION = 1
_RECORD = re.compile(r"(\d+)\.json")
_AMOUNTS = ("mrr_adjustment", *BRIDGE_AMOUNTS)


@dataclass(frozen=True)
class Closed:
    """The months that are closed under an output prefix, as one record lists them."""

    # The record's number, or 0 if nothing was ever closed here.
    number: int = 0
    # Consecutive months. Any month before the first is closed too, with no MRR.
    months: Sequence[ReportedMonth] = ()
    # The path of the changes file, if there is one. After a reopening, that file still has rows of
    # the reopened months, which readers must skip.
    changes_path: str | None = None
    # The months of which only the bridge is recorded, because the results had no `mrr_movements`.
    totals_only: frozenset[date] = frozenset()

    @property
    def first_open(self) -> int:
        """The number of the first month that is not closed. It is 0 if none is closed."""
        return month_of(self.months[-1].month) + 1 if self.months else 0

    @property
    def numbers(self) -> range:
        """The month numbers of the closed months in `months`."""
        return range(self.first_open - len(self.months), self.first_open)

    def reported(self, monthly_mrr: Sequence[Any]) -> list[ReportedMonth]:
        """Returns the rows of the output `reported_mrr`: the closed months, then the open ones.

        `monthly_mrr` has each month's bridge by the latest data, and gives the open months'
        amounts. But each month opens with the closing MRR of the row before it. For example,
        November was closed at 380, and the latest data opens December at 395. December then opens
        at 380, with an `mrr_adjustment` of 15.
        """
        rows, today = [*self.months], {month_of(row.month): row for row in monthly_mrr}
        for month in range(self.first_open or min(today, default=0), max(today, default=-1) + 1):
            # `monthly_mrr` may begin long after the last closed month. The months between are 0.
            amounts = {
                name: getattr(today[month], name) if month in today else Decimal("0.00")
                for name in BRIDGE_AMOUNTS
            }
            opening = rows[-1].mrr_closing if rows else amounts["mrr_opening"]
            amounts |= {"mrr_adjustment": amounts["mrr_opening"] - opening, "mrr_opening": opening}
            rows.append(ReportedMonth(first_day(month), closed=False, **amounts))
        return rows

    def as_json(self, about: Mapping[str, object]) -> bytes:
        """Returns the bytes of the record's file. `about` adds keys for what was done, and when."""
        months = [
            {
                "month": row.month.isoformat()[:7],
                **{name: f"{getattr(row, name):.2f}" for name in _AMOUNTS},
                "has_customers": row.month not in self.totals_only,
            }
            for row in self.months
        ]
        changes = self.changes_path and base_name(self.changes_path)
        record = {"format_version": FORMAT_VERSION, **about, "changes": changes, "months": months}
        return f"{json.dumps(record, indent=2)}\n".encode()


def closed_folder(storage: Storage, prefix: str) -> str:
    """Returns the full URI of `closed/` under the output prefix."""
    return resolve(storage, prefix, "closed")


def read_closed(storage: Storage, prefix: str) -> Closed:
    """Returns the latest record under the output prefix, or an empty `Closed` if there is none.

    Raises `ChurnError` if that record is damaged, has another format version, or names a changes
    file that is missing.
    """
    folder = closed_folder(storage, prefix)
    names = ((_RECORD.fullmatch(entry.name), entry) for entry in storage.children(folder))
    records = {int(match[1]): entry for match, entry in names if match}
    if not records:
        return Closed()
    latest = records[max(records)]
    try:
        record = json.loads(storage.read(latest.path, latest.size))
        if record["format_version"] != FORMAT_VERSION:
            raise ChurnError(f"A later release wrote {shown(latest.path)}.\nUpgrade churn-etl.")
        closed = _parsed(record, max(records), folder)
    except (ValueError, KeyError, TypeError, ArithmeticError) as error:
        raise _lost(latest.path, "is cut short or damaged") from error
    if closed.changes_path and not storage.exists(closed.changes_path):
        raise _lost(closed.changes_path, "is missing")
    return closed


def _parsed(record: Mapping[str, Any], number: int, folder: str) -> Closed:
    """Returns a record's JSON as a `Closed`. Raises `ValueError` if a bridge does not add up.

    It also raises unless each month follows the one before it, and opens with that one's closing
    MRR. `number` is the record's number, and `folder` is `closed/`.
    """
    months: list[ReportedMonth] = []
    for entry in record["months"]:
        amounts = {name: Decimal(entry[name]) for name in _AMOUNTS}
        row = ReportedMonth(date.fromisoformat(f"{entry['month']}-01"), closed=True, **amounts)
        gains = row.mrr_adjustment + row.mrr_new + row.mrr_reactivation + row.mrr_expansion
        adds_up = row.mrr_opening + gains - row.mrr_contraction - row.mrr_churn == row.mrr_closing
        follows = not months or (
            month_of(row.month) == month_of(months[-1].month) + 1
            and row.mrr_opening == months[-1].mrr_closing
        )
        if not (adds_up and follows):
            raise ValueError(entry["month"])
        months.append(row)
    pairs = zip(months, record["months"], strict=True)
    totals_only = frozenset(row.month for row, entry in pairs if not entry["has_customers"])
    return Closed(
        number, months, record["changes"] and child(folder, record["changes"]), totals_only
    )


def _lost(path: str, fault: str) -> ChurnError:
    """Returns the error for a file in `closed/` that cannot be used. `fault` says why not."""
    return ChurnError(
        f"{shown(path)}, which holds the closed months, {fault}.\nRestore it from a backup. To"
        " forget what was closed, move its folder away."
    )
