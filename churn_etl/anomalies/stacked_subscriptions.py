"""Finds subscription rows that contradict how churn.toml says to read them.

For example, a customer has a row at 19.00 from January and one at 49.00 from June, and neither has
an end. Added up (**stacked**) they give an MRR of 68.00, though the second probably replaces the
first. The `stacked` check asks the user which is meant.

The same counts show renewals that start a day late (reported as `dates`), and monthly snapshots
that have no end (reported as `no_leavers`).

`declared` is the [subscriptions] section of churn.toml. Its **roles**, such as `end` and `id`, say
which column holds what, and its `overlapping` is set if the user has answered that question.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.anomalies.findings import Anomaly
from churn_etl.config.model import SourceConfig
from churn_etl.engine.windows import with_neighbours
from churn_etl.schema import ID
from churn_etl.sql import count_where, literal, select, where

#: [checks] `stacked` | A third of the rows with an end are renewed early: the next row starts in
#: their last third, and at most {_LONGEST_EARLY_DAYS} days before their end
_LONGEST_EARLY_DAYS = 92
#: [checks] `stacked` | {1 / _RENEWALS_PER_EARLY:.0%} of the renewals are that early, at an
#: unchanged amount. They must also be {1 / _ROWS_PER_EARLY:.0%} of the rows with an end, and of
#: those with a next row
_RENEWALS_PER_EARLY, _ROWS_PER_EARLY = 20, 50
#: [checks] `stacked` | Without the role `id`, one paid row in {_ROWS_PER_COPY} repeats another's
#: customer, start and amount. Without the role `end`, any paid row is followed by another
#: [checks] `stacked` | Half of the rows with an end, and at least {_FEWEST_ALIKE}, also appear
#: without one
#: [checks] `stacked` | Half of the rows with a next row overlap it at the same amount. They must be
#: {_FEWEST_ALIKE} or more, and one paid row in {_ROWS_PER_COPY}
_ROWS_PER_COPY, _FEWEST_ALIKE = 5, 3
#: [checks] `dates` | Without `grace_days`, half of the renewals, and at least {_FEWEST_A_DAY_LATE},
#: start one day late
_FEWEST_A_DAY_LATE = 2
#: [checks] `no_leavers` | The rows are monthly snapshots without the role `end`, and a customer's
#: last one starts over {_STOPPED_DAYS} days before the table's last
_STOPPED_DAYS = 45
_MONTH_DAYS = "BETWEEN 28 AND 31"
_OVERLAPPING = (
    'Under [subscriptions], write overlapping = "replace" if each row takes the place of the one'
    ' before, or overlapping = "add" if they add up.'
)


class RowPatterns(NamedTuple):
    """Counts of paid subscription rows, mostly by how the customer's next row relates to them."""

    # All paid rows, those that have an end, and those that have a next row.
    rows: int
    closed: int
    followed: int
    # The next row has the same start and amount.
    twins: int
    # The next row has the same start, and only one of the two has an end.
    half_closed: int
    # The next row starts later, at the same amount, while this one still runs.
    overlapped_at_same_amount: int
    # The next row starts shortly before this one ends, and ends later.
    early: int
    # Those of the `early` rows whose next row has the same amount.
    early_alike: int
    # The next row starts on or after this one's end.
    renewed: int
    # The next row starts exactly one day after this one's end.
    a_day_late: int
    # The next row starts a month after this one starts, at the same amount.
    monthly: int
    # There is no next row, and this one starts over 45 days before the table's latest start. In a
    # table of monthly rows, another was due by then.
    stopped: int
    # The id of one customer whose rows overlap.
    example: str | None


def measure_shape(spans: DataFrame, latest_start: date, within: Sequence[str] = ()) -> RowPatterns:
    """Returns the counts of how each customer's subscription rows follow each other. Runs a job.

    `spans` has the rows' `start`, `end` (the first day without service, or null) and
    `monthly_cents`. Only paid rows are counted. A free row can be a next row, and a discount is
    ignored.

    Rows follow each other only if they agree on the columns in `within`, such as the product.
    `latest_start` is the table's last start up to the as-of date.
    """
    nexts = {f"next_{name}": f"`{name}`" for name in ("start", "end", "monthly_cents")}
    rows = spans.where("monthly_cents >= 0")
    pairs = with_neighbours(rows, [ID, *within], "start, monthly_cents, `end`", after=nexts)
    pairs = pairs.where("monthly_cents > 0")
    alike, ahead = "next_monthly_cents = monthly_cents", "datediff(`end`, next_start)"
    overlaps = "next_start < `end` OR (`end` IS NULL AND next_start IS NOT NULL)"
    early = (
        f"{ahead} BETWEEN 1 AND {_LONGEST_EARLY_DAYS} AND 3 * {ahead} <= datediff(`end`, start)"
        " AND coalesce(next_end > `end`, true)"
    )
    conditions = {
        "rows": "true",
        "closed": "`end` IS NOT NULL",
        "followed": "next_start IS NOT NULL",
        "twins": f"next_start = start AND {alike}",
        "half_closed": "next_start = start AND (`end` IS NULL) != (next_end IS NULL)",
        "overlapped_at_same_amount": f"next_start > start AND {alike} AND ({overlaps})",
        "early": early,
        "early_alike": f"{early} AND {alike}",
        "renewed": f"{ahead} <= 0",
        "a_day_late": f"{ahead} = -1",
        "monthly": f"datediff(next_start, start) {_MONTH_DAYS} AND {alike}",
        "stopped": (
            f"next_start IS NULL AND datediff({literal(latest_start)}, start) > {_STOPPED_DAYS}"
        ),
    }
    measures = {name: count_where(condition) for name, condition in conditions.items()}
    example = {"example": f"min({where(overlaps, ID)})"}
    return RowPatterns(*select(pairs, measures | example).collect()[0])


def misread_rows(shape: RowPatterns, declared: SourceConfig, grace_days: int) -> Iterator[Anomaly]:
    """Yields a finding for each way in which the rows contradict how churn.toml reads them.

    `grace_days` is the number of unpaid days that a customer may have without counting as a leaver.
    With any such days, a renewal that starts a day late does no harm.
    """
    signs = {} if declared.overlapping else dict(_signs_of_stacking(shape, declared))
    if signs:
        yield Anomaly(
            "stacked",
            f"subscriptions: {next(iter(signs.values()))}. They overlap, as for customer"
            f" {shape.example!r}, and would be added up. {_OVERLAPPING}",
            ("subscriptions", *signs),
        )
    # At least two renewals, and at least half of all, start a day late.
    if not grace_days and shape.a_day_late >= max(_FEWEST_A_DAY_LATE, shape.renewed / 2):
        yield Anomaly(
            "dates",
            f"subscriptions: {shape.a_day_late:,} of {shape.renewed:,} renewals start one day after"
            " the last row's end, so each would count as leaving for a day. If end is the last day"
            " with service, write end_inclusive = true under [subscriptions].",
            ("subscriptions", "renewals a day late"),
        )
    # The rows are monthly snapshots if at least three, and half of those with a next row, look so.
    are_snapshots = shape.monthly >= max(3, shape.followed / 2)
    if "end" not in declared.roles and are_snapshots and shape.stopped:
        yield Anomaly(
            "no_leavers",
            f"subscriptions: customers have a row for each month, and the rows of {shape.stopped:,}"
            " simply stop. With no end they would pay for ever. Under [subscriptions], write"
            ' end = { sql = "add_months(START, 1)" }, with the column of the month for START.',
            ("subscriptions", "monthly rows stop"),
        )


def _signs_of_stacking(shape: RowPatterns, declared: SourceConfig) -> Iterator[tuple[str, str]]:
    """Yields a name and a description for each sign that rows replace each other, surest first."""
    of_all = f"of the {shape.rows:,} paid rows"
    if "end" not in declared.roles and shape.followed:
        yield "no end", f"there is no end, and {shape.followed:,} {of_all} are followed by another"
    # A fifth of the rows are twins. If rows have ids of their own, twins are different
    # subscriptions.
    if "id" not in declared.roles and _ROWS_PER_COPY * shape.twins >= shape.rows > 0:
        words = (
            f"{shape.twins:,} {of_all} repeat another's customer, start and amount (if the export"
            " is there twice, remove the second)"
        )
        yield "twins", words
    # At least three rows, and half of those with an end, are also there without an end.
    if shape.half_closed >= max(_FEWEST_ALIKE, shape.closed / 2):
        words = f"{shape.half_closed:,} {of_all} are there with an end and also without one"
        yield "open and closed", words
    # Among many rows that run side by side, a few start just before another's end by chance. So
    # early renewals at the same amount must be 5% of all renewals, and 2% of the rows with an end
    # or with a next row. At any amount, they must be a third of the rows with an end.
    is_often_early = (
        _RENEWALS_PER_EARLY * shape.early_alike >= shape.renewed + shape.early > 0
        and _ROWS_PER_EARLY * shape.early_alike >= max(shape.closed, shape.followed)
    )
    if is_often_early or 3 * shape.early >= shape.closed > 0:
        yield "early", f"{shape.early:,} {of_all} are followed by another shortly before they end"
    # The rows that a later one of the same amount overlaps are at least three, a fifth of all rows,
    # and half of those with a next row.
    fewest = max(_FEWEST_ALIKE, shape.rows / _ROWS_PER_COPY)
    if (alike := shape.overlapped_at_same_amount) >= max(fewest, shape.followed / 2):
        yield "same amount", f"{alike:,} {of_all} are joined by a later row of the same amount"
