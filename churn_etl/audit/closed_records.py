"""The stored format of `closed/`, which holds the months that have been reported.

Each `close` or reopening adds one numbered *record*, such as `0003.json`, and changes no earlier
file. The record with the highest number says what is closed now. It has the bridge of every closed
month, and names a Parquet file of `customerID`, `month` and `mrr_change`. A customer's closing MRR
in a closed month is the sum of their changes up to that month.
A record also has its `format_version`, the time, and the `run_id` of the results that were closed.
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
    """What one record says."""

    # The record's number, or 0 if nothing was ever closed here.
    number: int = 0
    # Consecutive months. Any month before the first is closed too, with no MRR.
    months: Sequence[ReportedMonth] = ()
    # The path of the customers' changes. After a reopening, it holds later months too.
    changes_path: str | None = None
    # The months that were closed from results that listed no customers.
    totals_only: frozenset[date] = frozenset()

    @property
    def first_open(self) -> int:
        """The number of the first month that is not closed. It is 0 if none is closed."""
        return month_of(self.months[-1].month) + 1 if self.months else 0

    @property
    def numbers(self) -> range:
        """The numbers of `months`."""
        return range(self.first_open - len(self.months), self.first_open)

    def reported(self, monthly_mrr: Sequence[Any]) -> list[ReportedMonth]:
        """Returns the rows of `reported_mrr`: the closed months, then the open ones of today."""
        rows, today = [*self.months], {month_of(row.month): row for row in monthly_mrr}
        for month in range(self.first_open or min(today, default=0), max(today, default=-1) + 1):
            # Today's history may begin after the last closed month.
            amounts = {
                name: getattr(today[month], name) if month in today else Decimal("0.00")
                for name in BRIDGE_AMOUNTS
            }
            opening = rows[-1].mrr_closing if rows else amounts["mrr_opening"]
            amounts |= {"mrr_adjustment": amounts["mrr_opening"] - opening, "mrr_opening": opening}
            rows.append(ReportedMonth(first_day(month), closed=False, **amounts))
        return rows

    def as_json(self, about: Mapping[str, object]) -> bytes:
        """Returns the record's content. `about` says what was done, and when."""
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
    return resolve(storage, prefix, "closed")


def read_closed(storage: Storage, prefix: str) -> Closed:
    """Returns what is closed under a prefix. Raises if its latest record cannot be used."""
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
    """Returns what a record says. Raises `ValueError` if its bridge does not add up."""
    months: list[ReportedMonth] = []
    for entry in record["months"]:
        amounts = {name: Decimal(entry[name]) for name in _AMOUNTS}
        row = ReportedMonth(date.fromisoformat(f"{entry['month']}-01"), closed=True, **amounts)
        gains = row.mrr_adjustment + row.mrr_new + row.mrr_reactivation + row.mrr_expansion
        opening = months[-1].mrr_closing if months else row.mrr_opening
        if opening + gains - row.mrr_contraction - row.mrr_churn != row.mrr_closing:
            raise ValueError(entry["month"])
        months.append(row)
    pairs = zip(months, record["months"], strict=True)
    totals_only = frozenset(row.month for row, entry in pairs if not entry["has_customers"])
    return Closed(
        number, months, record["changes"] and child(folder, record["changes"]), totals_only
    )


def _lost(path: str, fault: str) -> ChurnError:
    return ChurnError(
        f"{shown(path)}, which holds the closed months, {fault}.\nRestore it from a backup. To"
        " forget what was closed, move its folder away."
    )
