"""A fixed sample of customers, for the checks that would otherwise shuffle every large table.

Customers are chosen by a hash of their id, so a sampled customer keeps all of their rows.

The sample can miss a fault that is just past a limit, or a gap from when a log was still small.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from churn_etl.checks.totals import Totals
from churn_etl.schema import ID

#: [exceptions] A slight fault in a large table | A fixed sample of at least {FEWEST_CUSTOMERS:,}
#: customers and {FEWEST_ROWS:,} rows does not show it. The sample serves `repeat`, `stacked`,
#: `overwritten`, `unreconciled` and silences in event logs. If it shows a new finding, all rows are
#: checked
# That is ample: the checks' miss rates are measured on far smaller businesses.
FEWEST_CUSTOMERS, FEWEST_ROWS = 20_000, 250_000
# A day is too quiet to sample if the sample would hold fewer of its rows than this.
_FEWEST_OF_A_DAY = 50


@dataclass(frozen=True)
class Sample:
    """Which tables are sampled. `one_in={"charges": 8}` keeps one in 8 customers of that table.

    A table that is not listed is taken whole.
    """

    one_in: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def sized_for(cls, totals: Totals) -> "Sample":
        """Returns the thinnest sample that leaves each table enough customers and rows.

        `totals` has each table's number of rows and of ids. "Enough" is `FEWEST_CUSTOMERS` and
        `FEWEST_ROWS`, so a table with under twice as many of either is taken whole.
        """
        steps = {
            table: min(customers // FEWEST_CUSTOMERS, totals.table_rows[table] // FEWEST_ROWS)
            for table, customers in totals.table_customers.items()
        }
        return cls({table: step for table, step in steps.items() if step > 1})

    def holds(self, table: str) -> str:
        """Returns SQL for whether a row's customer is in that table's sample."""
        step = self.one_in.get(table)
        return f"xxhash64({ID}) % {step} = 0" if step else "true"

    def of(self, rows: DataFrame, table: str) -> DataFrame:
        """Returns the rows whose customer is in that table's sample."""
        return rows.where(self.holds(table))

    def too_quiet(self, table: str, rows_by_day: Mapping[int, int]) -> set[int]:
        """Returns the days on which the sample of this table would hold too few rows to judge.

        The table must be one of `one_in`. `rows_by_day` counts all of its rows, sampled or not.
        """
        fewest = self.one_in[table] * _FEWEST_OF_A_DAY
        return {day for day, rows in rows_by_day.items() if rows < fewest}
