"""Lists the input rows that break a rule, and decides whether there are too many to go on.

A row is **rejected** if it breaks a rule, and gets a **warning** if that rule only warns. Both
kinds are listed, with their cells as the user wrote them, in the `rejects` table.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from pyspark.sql import DataFrame

from churn_etl.checks.rules import Rule
from churn_etl.engine.cache import Cache
from churn_etl.errors import TooManyRejects
from churn_etl.limits import MAX_KEY_CHARACTERS
from churn_etl.schema import ID, Table
from churn_etl.sources.parts import MALFORMED
from churn_etl.sources.types.conform import original
from churn_etl.sql import aggregate, item, literal, pick, union_all

REJECTED, WARNING = "rejected", "warning"

_OWN_COLUMNS = ("table", "outcome", "reason")
_SAMPLE_CHARACTERS = 40
_FINDINGS_SHOWN = 8
# The `rejects` table is written in files of about this many rows, or fewer.
_ROWS_PER_FILE = 1_000_000


@dataclass(frozen=True)
class BrokenRule:
    """A rule that some rows of one table break, with their number and an example or two."""

    table: str
    rule: Rule
    rows: int
    samples: Sequence[str]

    def __str__(self) -> str:
        samples = ", ".join(self.samples)
        return f"{self.table}: {self.rule.reason} in {self.rows:,} row(s), such as {samples}."

    def as_json(self) -> dict[str, object]:
        """Returns the entry for the run's manifest."""
        outcome = WARNING if self.rule.only_warns else REJECTED
        return {
            "table": self.table,
            "outcome": outcome,
            "reason": self.rule.reason,
            "rows": self.rows,
        }


@dataclass(frozen=True)
class CheckedTable:
    """A table with the rules for its rows. `rows` has every column that the rules name."""

    table: Table
    rows: DataFrame
    rules: Sequence[Rule]


class Listing:
    """The rows of some tables that break a rule. Nothing is read until it is asked for."""

    def __init__(self, tables: Sequence[CheckedTable]) -> None:
        self._files = 0
        self._rules = {checked.table.name: checked.rules for checked in tables}
        self._names = listed_columns([checked.table for checked in tables])
        self._listed = union_all(_listed(table, self._names) for table in tables)

    @property
    def rows(self) -> DataFrame:
        """The `rejects` table: each row's table, outcome and reason, and its original cells."""
        rows = self._listed.drop("rule", "sample").toDF(*self._names)
        return rows.coalesce(self._files) if self._files else rows

    def findings(self, cache: Cache) -> list[BrokenRule]:
        """Returns each rule that rows break. Runs a query, and caches the rows for writing.

        A row counts only for the first rule that it breaks.
        """
        self._listed = cache.persist(self._listed)
        measures = {"n": "count(1)", "least": "min(sample)", "most": "max(sample)"}
        groups = aggregate(self._listed, ["source", "rule"], measures)
        findings = [
            BrokenRule(table, self._rules[table][rule], rows, list(dict.fromkeys(samples)))
            for table, rule, rows, *samples in sorted(groups.collect())
        ]
        self._files = math.ceil(sum(finding.rows for finding in findings) / _ROWS_PER_FILE)
        return findings


def _listed_name(table: Table, column: str) -> str:
    """Returns a column's name in the `rejects` table: the name that the user knows it by.

    A name that the `rejects` table itself uses, such as "reason", gets the suffix "_value".
    """
    name = table.shown_as.get(column, column)
    return f"{name}_value" if name.lower() in _OWN_COLUMNS else name


def listed_columns(tables: Sequence[Table]) -> list[str]:
    """Returns the columns of the `rejects` table. Names that differ only in case share one."""
    names = (_listed_name(table, column) for table in tables for column in table.columns)
    return [*_OWN_COLUMNS, *{name.lower(): name for name in names}.values()]


def _listed(checked: CheckedTable, names: Sequence[str]) -> DataFrame:
    """Returns one table's rows that break a rule, with a column for each of `names`.

    `names` is the result of `listed_columns`. The columns follow its order, but have working names,
    which `Listing.rows` replaces. `source` is the table's name, and a column that this table lacks
    is null. Two more columns serve the summary: `rule`, the index of the first rule broken, and
    `sample`, the bad value and its customer in words.
    """
    rules, columns = checked.rules, checked.table.columns
    first = " ".join(f"WHEN {rule.broken} THEN {at}" for at, rule in enumerate(rules))
    values = ", ".join(original(rule.column) for rule in rules)

    def quoted(text: str) -> str:
        return f"concat('\"', substr({text}, 1, {_SAMPLE_CHARACTERS}), '\"')"

    key = f"coalesce(concat('{ID} ', {quoted(original(ID))}), 'a blank {ID}')"
    value = f"coalesce({quoted(item(f'array({values})', 'rule'))}, 'a blank')"
    about_key = f"{pick((rule.column for rule in rules), 'rule')} = '{ID}'"
    # Of a malformed row, list only the id. Any other cell may hold the value of a neighbouring
    # column, and so personal data.
    own = {
        _listed_name(checked.table, name).lower(): f"IF({MALFORMED if name != ID else 'false'},"
        f" NULL, substr({original(name)}, 1, {10 * MAX_KEY_CHARACTERS}))"
        for name in columns
    }
    originals = [
        f"{own.get(name.lower(), 'CAST(NULL AS STRING)')} AS original{at}"
        for at, name in enumerate(names[len(_OWN_COLUMNS) :])
    ]
    outcome = pick((WARNING if rule.only_warns else REJECTED for rule in rules), "rule")
    return (
        checked.rows.selectExpr("*", f"CASE {first} END AS rule")
        .where("rule IS NOT NULL")
        .selectExpr(
            f"{literal(checked.table.name)} AS source",
            f"{outcome} AS outcome",
            f"{pick((rule.reason for rule in rules), 'rule')} AS reason",
            *originals,
            "rule",
            f"IF({about_key}, {key}, concat({value}, ' for ', {key})) AS sample",
        )
    )


def enforce_reject_rate(
    findings: Sequence[BrokenRule], table_rows: Mapping[str, int], max_rate: float
) -> None:
    """Raises `TooManyRejects` if more than `max_rate` of any table's rows are rejected.

    `table_rows` has each table's number of rows. Rules that only warn do not count.
    """
    rejects = [finding for finding in findings if not finding.rule.only_warns]
    counts = {name: sum(f.rows for f in rejects if f.table == name) for name in table_rows}
    over = [
        name for name, rows in table_rows.items() if counts[name] > Fraction(str(max_rate)) * rows
    ]
    if not over:
        return
    lines = [
        f"{counts[name]:,} of {table_rows[name]:,} rows of {name}"
        f" ({counts[name] / table_rows[name]:.2%}) were rejected;"
        f" --max-reject-rate is {max_rate:g}."
        for name in over
    ]
    largest = sorted(rejects, key=lambda finding: (finding.table not in over, -finding.rows))
    lines += [f"  {finding} {finding.rule.remedy}" for finding in largest[:_FINDINGS_SHOWN]]
    if len(largest) > _FINDINGS_SHOWN:
        lines.append(f"  And {len(largest) - _FINDINGS_SHOWN} more reason(s).")
    lines.append("Mend the rows, or raise --max-reject-rate to go on without them.")
    raise TooManyRejects("\n".join(lines))
