"""The `gap` and `stale` checks: a table has far fewer rows than on the same days of other months.

For example, March has no charges while February and April have 400 each. That is a `gap`. If the
missing days are the last ones before the as-of date, the finding is `stale`.

- A **hole** is a period with too few rows. It is either a **silence** (a run of nearly empty days)
  or **thin months** (whole months that lost a part of their rows).
- A `Log` summarises one table by day, and `accounts` counts the customers who start and leave on
  each day. A day is a `date.toordinal()`.
- `DRIFT` is the few days by which a weekend or a holiday can move a billing day.
- A `Baseline` holds the table's count for each day, and estimates a period's count from its
  **counterparts**: the same days of other months, `BEFORE` or `AFTER` it.
- `term` is the number of months between a period and its counterparts: 1, 3 or 12.
- `shortfall` scores how unlikely a low count is by chance. `BEYOND_CHANCE` is the score that chance
  reaches once in a million tries.

The module `quiet_days` knows the innocent reasons for a silence, such as holidays.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from math import log as ln
from statistics import median
from typing import NamedTuple

from churn_etl.anomalies import quiet_days
from churn_etl.anomalies.delivery_summary import Accounts, Kind, Log
from churn_etl.anomalies.expected_counts import AFTER, BEFORE, YEAR, Baseline
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import DRIFT, Period, Series
from churn_etl.anomalies.significance import BEYOND_CHANCE, shortfall

#: [checks] `gap` | A run of days has at most {_GAP_SHARES[Kind.CHARGES]:.0%} of the expected
#: charges, {_GAP_SHARES[Kind.EVENTS]:.0%} of the expected events, or
#: {_GAP_SHARES[Kind.SUBSCRIPTIONS]:.0%} of the expected renewals
_GAP_SHARES = {Kind.CHARGES: 0.25, Kind.SUBSCRIPTIONS: 0.1, Kind.EVENTS: 0.1}
# The limit for a silence near the end of the data, where a fall may be only the end of a peak.
_FINAL_SHARE = 0.1
#: [checks] `gap`, `stale` | One to three whole months have at most
#: {_MONTH_SHARES[Kind.CHARGES]:.0%} of the expected charges, {_MONTH_SHARES[Kind.EVENTS]:.0%} of
#: the events, or {_MONTH_SHARES[Kind.SUBSCRIPTIONS]:.0%} of the renewals. Months must usually vary
#: by under 28%, and the fall must be six times that variation
_MONTH_SHARES = {Kind.CHARGES: 0.65, Kind.SUBSCRIPTIONS: 0.25, Kind.EVENTS: 0.35}
# Those shares are multiplied by this (`slack`) for a sampled event log, whose counts are rough. A
# false alarm is harmless there, since all rows are then checked.
_SLACK_FOR_A_SAMPLE = 1.25
#: [checks] `stale` | The last {_FEWEST_STALE_DAYS} days or more have at most {_FINAL_SHARE:.0%} of
#: the expected rows
_FEWEST_STALE_DAYS = 5
# The latest month is judged once it has so many days.
_FEWEST_MONTH_DAYS = 14
#: [exceptions] Late month-end invoices | They arrive within {_CLOSING_DAYS} days. Until then the
#: run warns, or stops if it is `--strict`
#: [exceptions] A weekly upload | An event log is at most {_WEEK} days behind, and is complete up to
#: the last Sunday. The run warns, or stops if it is `--strict`, until you accept that once
_CLOSING_DAYS, _WEEK = 7, 7
# The score that a silence needs. It is below `BEYOND_CHANCE` because the expected count is already
# the lowest of several periods.
_BEYOND_LEAST = BEYOND_CHANCE - 3
#: [exceptions] A pause in sign-ups | The subscriptions have under {_RENEWALS} rows for each
#: customer, so they are mostly sign-ups and not renewals. Such a table is `stale` only if nobody
#: has joined or left for unusually long
# With more rows they are mostly renewals, and are as regular as charges.
_RENEWALS = 4


class _Hole(NamedTuple):
    """A period with too few rows. `term` is the months between the periods it was compared with."""

    period: Period
    # The least count that the period should have had.
    expected: float
    term: int = 1
    # Whether it was found by whole months, so that the days after it may not have been judged yet.
    is_by_month: bool = False


def missing_row_findings(log: Log, accounts: Accounts, last_day: int) -> Iterator[Anomaly]:
    """Yields a finding for each hole in the table up to `last_day`, in order of date.

    The finding is `stale` if the hole reaches the end of the data, and otherwise `gap`. `last_day`
    is the last day that the input should cover, and the log must have no later rows.
    """
    # Count customers a day, not rows: one customer's rows come in clumps, and may be duplicated.
    counts = log.counts(lambda cell: cell.customers)
    span = Period(log.span.first, _last_day_due(log, last_day))
    are_sign_ups = log.kind is Kind.SUBSCRIPTIONS and (
        sum(counts.values()) < _RENEWALS * sum(accounts.starts.values())
    )
    if are_sign_ups:
        counts.update(accounts.terminations)
    baseline = Baseline(Series(counts, span), log.kind, accounts)
    slack = _SLACK_FOR_A_SAMPLE if log.kind is Kind.EVENTS and log.sampled else 1
    if are_sign_ups:
        # Sign-ups come and go with campaigns, so a pause in them proves nothing. But among enough
        # customers somebody always leaves, so look only for a final silence with no start and no
        # end.
        last = max(day for day in counts if day <= last_day)
        # The silence proves something only if enough customers were there to leave.
        can_leave = last < last_day and baseline.active.on(last) >= _BEYOND_LEAST
        holes = (
            [_silence(baseline, log.kind, Period(last + 1, last_day), slack)] if can_leave else []
        )
    else:
        holes = [
            _silence(baseline, log.kind, run, slack)
            for run in quiet_days.quiet_runs(baseline.counts)
        ]
        share = slack * _MONTH_SHARES[log.kind]
        holes += [_thin_months(baseline, log.kind, months, share) for months in _month_runs(span)]

    def strength(hole: _Hole) -> float:
        """Returns how unlikely the hole is by chance."""
        return shortfall(baseline.counts.over(hole.period), hole.expected)

    def awaits_upload(hole: _Hole) -> bool:
        """Returns whether the hole may be only an event log's wait for its weekly upload."""
        return log.kind is Kind.EVENTS and quiet_days.awaits_upload(baseline.counts, hole.period)

    reported: list[_Hole] = []
    # Of holes that overlap, report one that would stop the run, and then the strongest.
    for hole in sorted(filter(None, holes), key=lambda h: (awaits_upload(h), -strength(h))):
        if not any(hole.period.meets(other.period) for other in reported):
            reported.append(hole)
    for hole in sorted(reported):
        yield replace(_finding(log, baseline, hole), only_warns=awaits_upload(hole))
    if span.last < last_day:
        yield from _awaited_invoices(log, Period(span.last + 1, last_day))


def _awaited_invoices(log: Log, period: Period) -> Iterator[Anomaly]:
    """Yields a warning if the invoices of the month that has just closed are not in yet.

    `period` holds the days after `_last_day_due`, which the other rules do not judge.
    """
    rows = log.series(lambda cell: cell.rows)
    count, usual = rows.over(period), rows.over(period.moved(months=-1))
    if count <= _FINAL_SHARE * usual and shortfall(count, usual) >= _BEYOND_LEAST:
        text = (
            f"{log.table}: {count:,} {log.kind.value} {period}, against {usual:,} a month before."
            " Until that month's invoices arrive, the amount billed for it is too low."
        )
        yield Anomaly("stale", text, (log.table, "month end"), period, only_warns=True)


def _last_day_due(log: Log, last_day: int) -> int:
    """Returns the last day whose rows should have arrived by `last_day`.

    That is `last_day` itself, unless the firm dates most of its charges in a month's last `DRIFT`
    days. It raises those invoices in the days after, so for `_CLOSING_DAYS` into the next month
    they are not yet due.
    """
    month = Period(last_day, last_day).month_numbers()[0]
    # The last day of the month before that of `last_day`.
    month_end = Period.of_months(month, month).first - 1
    if log.kind is not Kind.CHARGES or last_day > month_end + _CLOSING_DAYS:
        return last_day
    rows = log.series(lambda cell: cell.rows)
    at_month_ends = sum(rows.over(part.edge(AFTER, DRIFT)) for part in rows.span.by_month())
    is_awaited = 2 * at_month_ends > rows.over(rows.span) and rows.span.first < month_end - 31
    return month_end - DRIFT if is_awaited else last_day


def _silence(baseline: Baseline, kind: Kind, run: Period, slack: float) -> _Hole | None:
    """Returns the quiet run as a hole, or None if it is not too quiet or has an innocent reason.

    A run at the very start of the table is never a hole, since nothing before it says what to
    expect. `slack` is 1, or more for a sample, and multiplies the share of the expected count that
    a hole may have.
    """
    is_final = run.last == baseline.span.last
    if run.first == baseline.span.first or (is_final and run.days < _FEWEST_STALE_DAYS):
        return None
    for term in baseline.terms:
        expected = _expected_of_silence(baseline, kind, run, term, slack)
        if expected and not quiet_days.is_ordinary(baseline, kind, run, expected, term):
            return _Hole(run, expected, term)
    return None


def _expected_of_silence(
    baseline: Baseline, kind: Kind, run: Period, term: int, slack: float
) -> float | None:
    """Returns the count expected in the run, or None unless the run falls far short of it.

    The run must fall short of the months before it, and of those after it if the table has them.
    "Far short" is at most `slack` times the share in `_GAP_SHARES` or, without later months, times
    `_FINAL_SHARE`. It must also be unlikely by chance.
    """
    # A quick first test, which most runs fail: compare the first two terms with one counterpart.
    edge = run.edge(BEFORE, 2 * 31 * term)
    nearest = baseline.counterparts(edge, term, BEFORE, count=1)[0]
    if shortfall(baseline.counts.over(edge), baseline.counts.over(nearest)) < BEYOND_CHANCE / 2:
        return None
    later = baseline.counterparts(run.edge(AFTER, 2 * 31 * term), term, AFTER, count=1)[0]
    sides = (BEFORE, AFTER) if baseline.has_seen(later) else (BEFORE,)
    comparisons = [baseline.compare(run, term, side) for side in sides]
    expected = min(found.expected / found.days for found in comparisons) * run.days
    count = baseline.counts.over(run)
    share = slack * (_GAP_SHARES[kind] if AFTER in sides else _FINAL_SHARE)
    if count > share * expected or any(found.share > share for found in comparisons):
        return None
    # Only the run's first two terms were compared with earlier months. A longer silence is surer,
    # but a business can also dwindle, so the score counts at most three times that many days.
    weight = min(1, 3 * comparisons[0].days / run.days)
    return expected if weight * shortfall(count, expected) >= _BEYOND_LEAST else None


def _month_runs(span: Period) -> Iterator[Period]:
    """Yields every run of one to three calendar months, leaving out the table's first month.

    A run may end in an unfinished month, if about `_FEWEST_MONTH_DAYS` of that month have passed.
    """
    # Leave out the last days, whose billing may have been put off to the next working day.
    settled = Period(span.first, span.last - DRIFT)
    for month in span.month_numbers()[1:]:
        for length in (1, 2, 3):
            months = Period.of_months(month, month + length - 1).within(settled)
            if months.days >= 31 * (length - 1) + _FEWEST_MONTH_DAYS:
                yield months


def _thin_months(baseline: Baseline, kind: Kind, months: Period, share: float) -> _Hole | None:
    """Returns the months as a hole if they have at most `share` of the expected rows, or else None.

    They are compared with two counterparts on each side or, at the end of the data, with six before
    them. At least three must exist, and the lowest sets the expectation. Yearly plans and unsteady
    tables are not judged, since their months differ anyway.
    """
    count = baseline.counts.over(months)
    nearest = baseline.counterparts(months, 1, BEFORE, count=1)[0]
    if baseline.is_yearly or count > share * baseline.counts.over(nearest):
        return None
    has_after = baseline.has_seen(baseline.counterparts(months, 1, AFTER, count=1)[0])
    around = [
        other
        for side in ((BEFORE, AFTER) if has_after else (BEFORE,))
        for other in baseline.counterparts(months, 1, side, count=2 if has_after else 6)
        if baseline.has_seen(other)
    ]
    if len(around) < 3:
        return None
    expected = min(baseline.least(other, months) for other in around)
    if not has_after:
        # If the business was already shrinking, expect it to go on shrinking at the same rate.
        last, earlier = (baseline.counts.over(other) + 1 for other in around[:2])
        expected *= min(last / earlier, 1) ** len(months.month_numbers())
    if count > share * expected or shortfall(count, expected) < BEYOND_CHANCE:
        return None
    *usual, most = sorted(map(baseline.counts.over, around))
    # The rows were only billed in another month if the busiest counterpart exceeds the second
    # busiest by three quarters of what is missing here.
    is_billed_next_door = most - usual[-1] >= 0.75 * (expected - count)
    # The fall, as a log ratio and capped at 1.5, must be at least 6 times a month's usual wobble.
    # So a table whose months usually vary by over 28% is never reported.
    is_steady = 6 * _wobble(baseline, months) <= min(ln((expected + 1) / (count + 1)), 1.5)
    # The months are a slow season if they fell to 80% or less in another year too.
    if not is_steady or is_billed_next_door or quiet_days.recurs(baseline, months, 1, 0.8):
        return None
    is_holiday = kind is Kind.EVENTS and quiet_days.is_moving_holiday(baseline, months, expected)
    return None if is_holiday else _Hole(months, expected, is_by_month=True)


def _wobble(baseline: Baseline, months: Period) -> float:
    """Returns how much the monthly counts usually vary, in the year on each side of `months`.

    That is the median distance of a month from the mean of its two neighbours, on a log scale, so
    0.1 is about 10%. With no month to measure, the result is 1, which counts as unsteady.
    """
    first = months.month_numbers()[0]
    distances = []
    for month in range(first - YEAR, first + YEAR):
        three = Period.of_months(month - 1, month + 1)
        if baseline.has_seen(three) and not three.meets(months):
            before, own, after = (ln(baseline.counts.over(part) + 1) for part in three.by_month())
            distances.append(abs(own - (before + after) / 2))
    return median(distances) if distances else 1


def _finding(log: Log, baseline: Baseline, hole: _Hole) -> Anomaly:
    """Returns the hole as a finding: `stale` if it reaches the end of the data, or else `gap`."""
    is_final = hole.period.last == baseline.span.last
    period = _where_rows_were_due(baseline, hole, (BEFORE,) if is_final else (BEFORE, AFTER))
    rows = log.series(lambda cell: cell.rows)
    # The expectation counts customers a day, but the message gives rows.
    nearby = hole.period.widened(31 * hole.term)
    rows_each = max(rows.over(nearby) / max(baseline.counts.over(nearby), 1), 1)
    lacking = (hole.expected - baseline.counts.over(hole.period)) * rows_each
    figures = (
        f"{log.table}: {rows.over(period):,} {log.kind.value} {period}, where at least"
        f" {rows.over(period) + lacking:,.0f} were expected."
    )
    # The size is the expected count over the one found, and at most 10.
    size = 1 / max(baseline.counts.over(hole.period) / hole.expected, _FINAL_SHARE)
    if not is_final:
        remedy = "Check whether a part of the export is missing, or those days were quiet."
        # Thin months may go on tomorrow if the month after them is still too short to judge.
        may_go_on = (
            hole.is_by_month and baseline.span.last - period.last < _FEWEST_MONTH_DAYS + DRIFT
        )
        return Anomaly("gap", f"{figures} {remedy}", (log.table,), period, size, may_go_on)
    last = date.fromordinal(hole.period.first - 1)
    remedy = f"If the export stops on {last}, load the rest, or pass --as-of {last}."
    # An event log that is at most a week behind may be loaded weekly. Naming that routine lets the
    # user accept it once for every week.
    may_be_weekly = log.kind is Kind.EVENTS and hole.period.days <= _WEEK
    routine = f"rows stop after weekday {last.isoweekday()}" if may_be_weekly else None
    return Anomaly(
        "stale", f"{figures} {remedy}", (log.table,), period, size, is_ongoing=True, routine=routine
    )


def _where_rows_were_due(baseline: Baseline, hole: _Hole, sides: tuple[int, ...]) -> Period:
    """Returns the hole's period, without the months at its ends that lack hardly any rows.

    If bills go out on the 1st and March's are lost, the silence begins on 2 February. The finding
    should name March. `sides` says which ends to trim: `BEFORE` is the start, and `AFTER` the end.
    """
    parts = hole.period.by_month()
    for side in sides:
        while len(parts) > 1:
            at = 0 if side == BEFORE else -1
            part = parts[at]
            # If the part is most of a month, compare the whole month: its billing day may lie just
            # outside the part.
            month = part.month_numbers()[0]
            days = Period.of_months(month, month) if part.days >= 28 - DRIFT else part
            like = days.moved(months=side * hole.term)
            if side == AFTER and not baseline.has_seen(like):
                like = days.moved(months=-hole.term * len(hole.period.by_month()))
            lacking = baseline.counts.over(like) - baseline.counts.over(days)
            # Stop trimming at a month that lacks over a fifth of the hole's expected daily count.
            if lacking / part.days > 0.2 * hole.expected / hole.period.days:
                break
            parts.pop(at)
    return Period(parts[0].first, parts[-1].last)
