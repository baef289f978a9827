"""A fixed sample of customers, for the rules that would otherwise shuffle every large table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from churn_etl.checks.totals import Totals
from churn_etl.schema import ID

# A sample is far larger than the businesses on which the rules' misses are measured.
FEWEST_CUSTOMERS, FEWEST_ROWS = 20_000, 250_000
_FEWEST_OF_A_DAY = 50


@dataclass(frozen=True)
class Sample:
    """By table, one customer in how many. A table that is not listed is taken whole."""

    one_in: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def sized_for(cls, totals: Totals) -> "Sample":
        steps = {
            table: min(customers // FEWEST_CUSTOMERS, totals.table_rows[table] // FEWEST_ROWS)
            for table, customers in totals.table_customers.items()
        }
        return cls({table: step for table, step in steps.items() if step > 1})

    def holds(self, table: str) -> str:
        """SQL for whether a row's customer is sampled for that table."""
        step = self.one_in.get(table)
        return f"xxhash64({ID}) % {step} = 0" if step else "true"

    def of(self, rows: DataFrame, table: str) -> DataFrame:
        return rows.where(self.holds(table))

    def too_quiet(self, table: str, rows_by_day: Mapping[int, int]) -> set[int]:
        """The days of which a sample would hold too little."""
        fewest = self.one_in[table] * _FEWEST_OF_A_DAY
        return {day for day, rows in rows_by_day.items() if rows < fewest}
