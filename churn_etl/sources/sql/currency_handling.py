"""Works out whether the user's SQL deals with currencies itself, so that a mix need not be refused.

A *currency column* is one with a name like "Currency". A *folded* name has only its letters and
digits, in lower case.
"""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from sqlglot import exp

from churn_etl.sources.column_names import fold_name, is_for_currency
from churn_etl.sources.sql.column_usage import Usage
from churn_etl.sources.types.infer_types import DATE, NUMBER, ValueKind

# Matches the folded name of a column for which an exchange rate may be quoted, such as rate_date.
_PERIOD = re.compile(".*(?:date|day|week|month|quarter|year)")


@dataclass
class CurrencyHandling:
    """What the pieces of one section's SQL, taken together, do with currency columns."""

    # Whether SQL tests one against a fixed value, and whether it matches one with another column.
    filters: bool = False
    joins: bool = False
    # The folded names of the columns of each stored table that a query reads.
    tables: list[Set[str]] = field(default_factory=list)
    # Whether the amount depends on such a test, as in a CASE, or on a map of currencies.
    _branches: bool = False
    # Whether a join needs only the currency and perhaps a date, as one with a table of rates does.
    # A price list also needs a plan.
    _joins_rates: bool = False
    # The columns in each product or quotient from which the amount comes.
    _factors: list[Set[str]] = field(default_factory=list)

    @property
    def converts(self) -> bool:
        """Returns whether the amount is computed by currency, or scaled by a joined rate.

        A rate comes from another table than the amount, unlike the seats in `price * seats`.
        """
        is_scaled = any(not any(f <= table for table in self.tables) for f in self._factors)
        return self._branches or (self._joins_rates and is_scaled)

    def note(self, usage: Usage, kinds: Mapping[str, ValueKind]) -> None:
        """Records what a query, or the amount's expression, does.

        `kinds` has the columns from which the section's dates and amounts come, by folded name.
        """
        currencies = set(map(fold_name, filter(is_for_currency, usage.names)))
        amounts = {name for name, kind in kinds.items() if kind is NUMBER}
        tested = {name for name in currencies if usage.is_tested(name, in_joins=False)}
        self.filters |= bool(tested)
        self._branches |= bool(amounts & currencies & (tested | usage.columns_in(exp.Bracket)))
        self._factors += [names for names in usage.factors() if names & amounts and len(names) > 1]
        for join in usage.joins():
            keys = [*map(usage.sources, join)]
            others = [key for key in keys if not key & currencies]
            if len(others) < len(keys):
                self.joins = True
                self._joins_rates |= all(
                    any(kinds.get(name) is DATE or _PERIOD.fullmatch(name) for name in key)
                    for key in others
                )
