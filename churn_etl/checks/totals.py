"""Counts customers, rows and money in one query, over the joined input tables.

An id is **kept** if the results are made from it, and **rejected**, or left out, if a bad row
disqualifies it. An id that has no subscription or billing row may be neither. A **leaver** is a
customer who has left. **Turnover** is the sum of the amounts without their signs, in units of money
and not in cents.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame

from churn_etl.schema import ID
from churn_etl.sql import count_where, select, sum_where, where

# A charge is late if it comes more than this many days after its customer left.
LATE_CHARGE_DAYS = 62
# `dates_give_label_away` ignores up to this many leavers with a late charge, in any business.
_LATE_CHARGE_FLOOR = 10


@dataclass(frozen=True)
class Totals:
    """The counts that describe a run's input."""

    table_rows: dict[str, int]
    # By table, the number of ids that have a row in it.
    table_customers: dict[str, int]
    # By name, the counts that only one kind of input asks for.
    others: dict[str, int]
    customers: int
    left_out: int
    # The ids that have a row to list as rejected, or with a warning.
    with_listed_rows: int
    # The charges and events that are dated after the as-of date.
    late_events: int
    leavers: int
    leavers_charged_late: int
    turnover: float
    turnover_left_out: float
    first_start: date | None

    @property
    def share_left_out(self) -> float:
        """The rejected customers' share of the turnover."""
        return self.turnover_left_out / (self.turnover + self.turnover_left_out or 1)

    @property
    def dates_give_label_away(self) -> bool:
        """Whether over 1% of leavers, and over ten, were charged long after they left.

        A model could then tell from the charges' dates who left.
        """
        late = self.leavers_charged_late
        return late > _LATE_CHARGE_FLOOR and late * 100 > self.leavers


def count_totals(
    everyone: DataFrame,
    *,
    table_rows: Mapping[str, str],
    others: Mapping[str, str],
    is_customer: str,
    cents: str,
) -> Totals:
    """Returns the totals of `everyone`, which has a row for each id in any table. Runs one query.

    `everyone` must have the booleans `kept`, `rejected`, `has_warning` and `Churn` (has left), the
    count `late_events`, and the dates `start`, `last_payment` and `last_termination`. The other
    arguments are SQL over that frame:

    - `table_rows` gives, for each table, an id's number of rows in it.
    - Each of `others` is a condition, and the kept ids that meet it are counted.
    - `is_customer` says which kept ids count as customers.
    - `cents` is an id's turnover, in cents.
    """
    charged_late = f"datediff(last_payment, last_termination) > {LATE_CHARGE_DAYS}"
    counts = {
        "customers": count_where(f"kept AND {is_customer}"),
        "left_out": count_where(f"rejected AND {ID} IS NOT NULL"),
        "with_listed_rows": count_where("NOT kept OR has_warning"),
        "late_events": sum_where("kept", "late_events"),
        "leavers": count_where("kept AND Churn"),
        "leavers_charged_late": count_where(f"kept AND Churn AND {charged_late}"),
        "turnover": sum_where("kept", f"({cents}) / 100"),
        "turnover_left_out": sum_where("rejected", f"({cents}) / 100"),
        "first_start": f"min({where('kept', 'start')})",
    }
    rows = {f"rows_{at}": f"coalesce(sum({sql}), 0)" for at, sql in enumerate(table_rows.values())}
    ids = {f"ids_{at}": count_where(f"{sql} > 0") for at, sql in enumerate(table_rows.values())}
    met = {f"met_{at}": count_where(f"kept AND {sql}") for at, sql in enumerate(others.values())}
    found = select(everyone, {**counts, **rows, **ids, **met}).collect()[0]
    return Totals(
        table_rows={name: found[column] for name, column in zip(table_rows, rows, strict=True)},
        table_customers={name: found[column] for name, column in zip(table_rows, ids, strict=True)},
        others={name: found[column] for name, column in zip(others, met, strict=True)},
        **{name: found[name] for name in counts},
    )
