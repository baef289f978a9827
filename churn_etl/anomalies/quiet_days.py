"""Finds quiet runs of days in a table, and recognises the innocent reasons for them.

A table may be empty for a week because rows are missing from the export, or because the firm closed
for Christmas. `missing_rows` reports a quiet run only if no function here explains it.

- A **run** is a `Period` of consecutive days. A day is a `date.toordinal()`.
- `counts` is a `Series` of the table's activity on each day. `counts.over(run)` sums it.
- A `Baseline` holds those counts, and compares a period with the same days of other months,
  `BEFORE` or `AFTER` it.
- `term` is the number of months between a customer's bills, and `YEAR` is 12.
- `expected` is the count that the run would have had if it were normal.
- `shortfall` scores how unlikely a low count is by chance: the higher, the less likely.
- `DRIFT` is the few days by which a weekend or a holiday can move a billing day, and `drifted`
  gives a period with its shifts by up to that many days.
"""

from collections.abc import Iterator
from datetime import date
from itertools import groupby

from churn_etl.anomalies.delivery_summary import Kind
from churn_etl.anomalies.expected_counts import AFTER, BEFORE, YEAR, Baseline
from churn_etl.anomalies.periods import DRIFT, Period, Series
from churn_etl.anomalies.significance import shortfall

#: [exceptions] A short holiday | It lies between 24 December and 2 January. Or it lasts up to
#: {_HOLIDAY_WORKING_DAYS} working days in a table that rests at weekends, or {_HOLIDAY_WORKING_DAYS
#: - 1} days in one that does not. Charges that come on all seven days of the week get no holiday
#: [exceptions] Postponed billing | It is up to {_LONGEST_CLOSURE} days late, and half of the
#: missing rows are on one day within a week of the gap
_LONGEST_CLOSURE, _HOLIDAY_WORKING_DAYS = 28, 3
#: [exceptions] A moving holiday, such as Easter | An event log is quiet for up to
#: {_LONGEST_CLOSURE} days. Within {_HOLIDAY_MOVES_DAYS} days of those dates, a neighbouring year
#: fell to {_HOLIDAY_SHARE:.0%} of its usual rows
_HOLIDAY_MOVES_DAYS, _HOLIDAY_SHARE = 35, 0.25
# The `shortfall` score that chance reaches about once in 150 tries.
_UNLIKELY = 5


def quiet_runs(counts: Series) -> Iterator[Period]:
    """Yields each run of days that all have fewer rows than the day before and the day after it.

    Runs can nest: the counts 9, 2, 0, 2, 9 give the day with 0, then the three middle days, and
    then all five, because a run needs no busier day beyond either end of the table.
    """
    # A stack of the runs that are still open, as (highest count, first day). A busier day closes
    # them, and the infinite count at the end closes all that are left.
    begun: list[tuple[float, int]] = []
    for day, count in enumerate([*counts.daily, float("inf")], counts.span.first):
        first = day
        while begun and begun[-1][0] <= count:
            level, first = begun.pop()
            if level < count:
                yield Period(first, day - 1)
        begun.append((count, first))


def is_ordinary(baseline: Baseline, kind: Kind, run: Period, expected: float, term: int) -> bool:
    """Returns whether a quiet run has an innocent reason, and so should not be reported.

    The reasons are a short holiday, a pause that the table often has, billing that was put off, no
    yearly plan being due, a slow season and, in an event log, a holiday such as Easter.
    """
    counts = baseline.counts
    return (
        _is_holiday(counts, kind, run)
        or _is_usual_pause(counts, run)
        or _was_put_off(baseline, run, expected - counts.over(run))
        # A season explains the run if the same days of another year fell by half or more.
        or (
            term < YEAR and (_no_renewal_was_due(baseline, run) or recurs(baseline, run, term, 0.5))
        )
        or (kind is Kind.EVENTS and is_moving_holiday(baseline, run, expected))
    )


def recurs(baseline: Baseline, period: Period, term: int, share: float) -> bool:
    """Returns whether the same days were quiet a year earlier or later too, as in a slow season.

    Those days are quiet if they had at most `share` of the rows expected of them, and at least 5
    rows were expected. Only the period's first two terms are compared.
    """
    for years in (-1, 1):
        for other in period.edge(BEFORE, 2 * 31 * term).moved(months=years * YEAR).drifted():
            if baseline.span.holds(other):
                before = baseline.compare(other, term, BEFORE)
                if before.expected >= 5 and before.share <= share:
                    return True
    return False


def awaits_upload(counts: Series, run: Period) -> bool:
    """Returns whether the run may be only the wait for the next weekly upload of an event log.

    That is so if the run reaches the end of the data, and the log is complete up to the last
    Sunday. Its rows may stop on the Friday or Saturday if the last four weekends were about as
    quiet.
    """
    if run.last < counts.span.last:
        return False
    sunday = run.last - date.fromordinal(run.last).isoweekday()
    if not sunday - 2 <= run.first - 1 <= sunday:
        return False
    # The silence may have begun on a weekend that is always quiet.
    weekend = Period(run.first, sunday)
    usual = sum(counts.over(weekend.moved(days=-7 * weeks)) for weeks in range(1, 5)) / 4
    return shortfall(counts.over(weekend), usual) < _UNLIKELY


def is_moving_holiday(baseline: Baseline, run: Period, expected: float) -> bool:
    """Returns whether the run is a holiday such as Easter: other years have it on nearby dates."""
    if run.days > 31:
        return False
    counts, usual_day = baseline.counts, expected / run.days
    # Find the holiday's own days: those with under half the usual rows. They must cover at least
    # two thirds of the run.
    holiday = _quietest(counts, run, usual_day / 2)
    if holiday.days > _LONGEST_CLOSURE or 3 * holiday.within(run).days < 2 * run.days:
        return False

    # Then look for an equally long quiet period near the same date in the year before or after.
    same_year = _quiet_periods(baseline, holiday, 2 * _HOLIDAY_MOVES_DAYS)
    elsewhere = [days for days in same_year if not days.meets(holiday)]
    shares = []
    for months in (-YEAR, YEAR):
        others = _quiet_periods(baseline, holiday.moved(months=months), _HOLIDAY_MOVES_DAYS)
        for other, share in others.items():
            # If this year has that holiday on other days, then the run is something else.
            first = other.moved(months=-months).first
            if all(abs(days.first - first) > _HOLIDAY_MOVES_DAYS for days in elsewhere):
                shares.append(share)
    if not shares:
        return False
    # A few people are active during a holiday, while a lost part of the export has no row at all.
    # So empty days pass only if the other year's holiday suggests very few rows anyway.
    return counts.over(holiday) > 0 or min(shares) * usual_day * holiday.days < _UNLIKELY


def _quiet_periods(baseline: Baseline, like: Period, reach: int) -> dict[Period, float]:
    """Returns the quiet periods among the shifts of `like` by up to `reach` days either way.

    Each maps to its count as a share of what the neighbouring months suggest. A period is quiet if
    that share is at most `_HOLIDAY_SHARE`, and is unlikely by chance.
    """
    shares = {}
    for shift in range(-reach, reach + 1):
        if baseline.span.holds(days := like.moved(days=shift)):
            usual = max(baseline.compare(days, 1, side).expected for side in (BEFORE, AFTER))
            found = baseline.counts.over(days)
            if found <= _HOLIDAY_SHARE * usual and shortfall(found, usual) >= _UNLIKELY:
                shares[days] = found / usual
    return shares


def _quietest(counts: Series, near: Period, level: float) -> Period:
    """Returns the period overlapping `near` whose total falls furthest below `level` rows a day."""
    around = near.widened(_LONGEST_CLOSURE).within(counts.span)
    periods = (
        Period(first, last)
        for first in range(around.first, near.last + 1)
        for last in range(max(first, near.first), around.last + 1)
    )
    return max(periods, key=lambda period: level * period.days - counts.over(period))


def _no_renewal_was_due(baseline: Baseline, run: Period) -> bool:
    """Returns whether plans are yearly, and the same days of other years had few rows too.

    "Few" is at most twice the run's own count, in both the year before and the year after.
    """
    if not baseline.is_yearly or run.days > 365:
        return False
    others = [run.moved(months=years * YEAR) for years in (-1, 1)]
    count = baseline.counts.over(run)
    return all(min(map(baseline.counts.over, other.drifted())) <= 2 * count for other in others)


def _is_holiday(counts: Series, kind: Kind, run: Period) -> bool:
    """Returns whether the run closes only a few working days, as a public holiday does.

    Weekdays on which the business is always closed do not count, nor do the days from 24 December
    to 2 January. A business that is open on fewer than four days a week has no such holidays, and
    one that is open on all seven is allowed one day fewer.
    """
    if run.days > _LONGEST_CLOSURE:
        return False
    # Total each weekday over the 8 weeks (56 days) on each side of the run.
    by_weekday = [0] * 7
    for day in (*range(run.first - 56, run.first), *range(run.last + 1, run.last + 57)):
        by_weekday[day % 7] += counts.on(day)
    # A weekday is a working day if it has over a quarter of the mean weekday's rows.
    is_open = [4 * count * 7 > sum(by_weekday) for count in by_weekday]
    # Charges at weekends show that billing is automatic, and so does not stop for holidays.
    if all(is_open) and kind is Kind.CHARGES:
        return False
    working = [day for day in run.each_day() if is_open[day % 7] and not _is_year_end(day)]
    # A working day was closed if it has at most a third of its weekday's mean over those 16 weeks.
    # A day beside a holiday that is merely quiet by chance is not counted.
    closed = [day for day in working if 3 * 16 * counts.on(day) <= by_weekday[day % 7]]
    return sum(is_open) >= 4 and len(closed) <= _HOLIDAY_WORKING_DAYS - all(is_open)


def _is_year_end(day: int) -> bool:
    """Returns whether the day lies between 24 December and 2 January, inclusive."""
    when = date.fromordinal(day)
    return (when.month, when.day) >= (12, 24) or (when.month, when.day) <= (1, 2)


def _is_usual_pause(counts: Series, run: Period) -> bool:
    """Returns whether the table often has pauses that are as quiet as this run and about as long.

    For example, a firm that bills only on the 1st has a pause of about 30 days in every month. A
    **pause** is a run of days none of which is busier than this run's busiest day. At least three
    others must lie within 120 days of the run, or within six times its length if that is more.
    """
    level = max(map(counts.on, run.each_day()))
    around = run.widened(max(120, 6 * run.days)).within(counts.span)
    # If under a quarter of the days are busy, pauses are long, so look two years to each side.
    if 4 * sum(counts.on(day) > level for day in around.each_day()) < around.days:
        around = run.widened(max(730, 6 * run.days)).within(counts.span)
    pauses = []
    for is_quiet, group in groupby(around.each_day(), lambda day: counts.on(day) <= level):
        days = list(group)
        if is_quiet and days[0] not in (run.first, around.first) and days[-1] != around.last:
            pauses.append(len(days))
    if len(pauses) < 3:
        return False
    pauses.sort()
    # The median and the 90th percentile of the pauses' lengths.
    middle, long = pauses[len(pauses) // 2], pauses[(len(pauses) - 1) * 9 // 10]
    # The less regular the pauses, the longer the next one may be. Pauses of over a week lie between
    # billing days, which a weekend or a holiday can move by `DRIFT` days.
    return run.days <= long + 3 * (long - middle) + (DRIFT if middle > 7 else 0)


def _was_put_off(baseline: Baseline, run: Period, lacking: float) -> bool:
    """Returns whether the missing rows were only moved, to one day in the week before or after.

    `lacking` is the number of missing rows. The busiest day near the run must hold at least half of
    them, on top of what the busiest day holds two months earlier and later.
    """

    def busiest(period: Period) -> int:
        """Returns the highest daily count in the period, or in the week on either side of it."""
        return max(map(baseline.counts.on, period.widened(7).each_day()))

    if run.days > _LONGEST_CLOSURE:
        return False
    others = [run.moved(months=side * 2) for side in (BEFORE, AFTER)]
    usual = [busiest(other) for other in others if baseline.has_seen(other)]
    return bool(usual) and busiest(run) - sum(usual) / len(usual) >= lacking / 2
