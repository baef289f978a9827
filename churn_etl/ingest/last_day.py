"""Chooses the default as-of date: the last day that a business's tables are known to cover.

`run` and `init` both use this rule. It starts from the latest day on which something is known to
have happened. Only a table that has **stopped**, by being silent for far longer than it ever was,
moves the date back; one that is merely quiet does not. If that leaves a month in doubt, the user is
asked.

The **records** are the charges and the event logs. A subscription is **open** if it has no end. In
a table of **periods**, each row is one billing period, so an end is only a renewal date. A period
**lapses** if it ends and no new one starts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, pairwise
from statistics import median

from churn_etl.config.model import CHARGES, SUBSCRIPTIONS
from churn_etl.ingest.activity import NEVER, Activity, DailyRows
from churn_etl.months import first_incomplete_month, month_end, month_of

_DAY, _WEEK, _MONTH = timedelta(1), timedelta(7), timedelta(28)
#: [as-of date] The run asks for the date | One table stops over {_ORDINARY_LAG.days} days before
#: another, and a month ends in between
# A table may trail the others by this much, as a weekly upload does.
_ORDINARY_LAG = timedelta(10)
# Cancellations that go on for this long after the latest start are more than a notice period.
_LONG_NOTICE = timedelta(62)
#: [as-of date] A table has stopped | Its final silence is over 1.5 times its longest in
#: {_HISTORY.days} days. An equally long period before had {_MISSED_ROWS} rows, or {_MISSED_CHARGES}
#: charges
_MISSED_ROWS, _MISSED_CHARGES = 10, 4
# A table's earlier silences are taken from this long, so that a yearly one is among them.
_HISTORY = timedelta(400)
#: [as-of date] The run asks for the date | The last activity is over {_WEEK.days} days old. A
#: subscription has ended {_MONTH.days} days or more after it, and no table would count as stopped
#: by that end. With under {_FEWEST_ROWS} rows, fewer days are enough
# Tables with fewer rows than this, all told, have no rhythm to go by.
_FEWEST_ROWS = 30
#: [as-of date] Billing periods have run out | Most running rows have an end, and {_FEWEST_LAPSES}
#: periods have ended since the latest start. Half of those then running is enough, if that is fewer
#: [as-of date] The last day is not over | At least {_FEWEST_LAPSES} of the day's renewals, and half
#: of those due, are missing. Or a billing period ends later that day than any table's last row
_FEWEST_LAPSES = 3
#: [as-of date] The last day is not over | Its last row comes far earlier in the day than on the
#: {_FEWEST_DAYS} to {_MOST_DAYS} days before
_FEWEST_DAYS, _MOST_DAYS = 7, 28
#: [as-of date] A few starts are only planned | They come after charges or events have stopped, at
#: under {1 / _SLOWDOWN:.0%} of the earlier rate
_SLOWDOWN = 2
_HOUR, _FIVE_MINUTES = 3600, 300


@dataclass(frozen=True)
class LastDay:
    """The as-of date that was found, with a warning or a question if it is not certain."""

    # With a question, this is only the likelier answer.
    day: date
    # A warning for the user, such as why the date is not the latest in the tables.
    note: str | None = None
    # Why the user must name the date.
    doubt: str | None = None
    # With a doubt, the latest day that the tables may cover.
    latest: date | None = None

    @property
    def question(self) -> str | None:
        """The message that asks the user for the date, or None if there is no doubt."""
        return self.doubt and (
            f"The tables do not show the last day that they cover: {self.doubt}.\n"
            f"Pass the last whole day before they were exported, as in --as-of {self.day} or, for"
            " a fresh export, --as-of yesterday."
        )


class _TableHistory:
    """One table's rows by day, and how long the table is ordinarily silent."""

    def __init__(self, name: str, daily: DailyRows) -> None:
        self.name, self.daily, self.last_day = name, daily, daily.last_day
        days = sorted(daily.rows)
        totals = [*accumulate(daily.rows[day] for day in days)]
        # The first tenth of the rows is left out, because a young business is quieter.
        silences = [
            later - day - _DAY
            for (day, later), so_far in zip(pairwise(days), totals, strict=False)
            if later > self.last_day - _HISTORY and so_far >= totals[-1] / 10
        ]
        self._longest_silence = max(silences, default=timedelta(30))

    def has_stopped(self, by: date) -> bool:
        """Whether the table would have later rows, if it covered the days through `by`.

        That is so if its silence up to `by` is over 1.5 times its longest earlier one, and an
        equally long period before the silence had several rows.
        """
        silence = by - self.last_day
        # A short burst of rows, such as the tickets after one outage, shows no rhythm to break.
        is_burst = self.last_day - min(self.daily.rows) < min(silence, _MONTH)
        if is_burst or silence <= 1.5 * self._longest_silence:
            return False
        missed = self.daily.count(self.last_day - silence, self.last_day)
        return missed >= (_MISSED_CHARGES if self.name == CHARGES else _MISSED_ROWS)


def last_day(activity: Activity, today: date) -> LastDay:
    """Returns the default as-of date, with a warning or a question for the user if it is uncertain.

    It starts from the last day of the table that goes furthest. It moves back to the earliest day
    on which another table stopped or the periods ran out, and one day more if the export was taken
    before that day was over. With no rows at all, the date is `today`.
    """
    records = [_TableHistory(name, daily) for name, daily in activity.records.items() if daily.rows]
    starts = _TableHistory(SUBSCRIPTIONS, activity.starts) if activity.starts.rows else None
    tables = [*records, *filter(None, [starts])]
    if not tables:
        return LastDay(today)
    leader = _furthest_table(records, starts)
    furthest = leader.last_day

    stops = {
        t.last_day: f"{t.name} ends on {t.last_day}" for t in records if t.has_stopped(furthest)
    }
    # After a longer silence, sales may have stopped. The checks for missing data judge that.
    if starts and furthest - starts.last_day <= _ORDINARY_LAG and starts.has_stopped(furthest):
        stops[starts.last_day] = f"{SUBSCRIPTIONS} ends on {starts.last_day}"
    if covered := _periods_run_out(activity, furthest):
        stops[covered] = f"{SUBSCRIPTIONS} runs out after {covered}"
    day, why = min(stops.items(), default=(furthest, ""))
    why += f", and {leader.name} goes on to {furthest}"
    if furthest - day > _ORDINARY_LAG and _closes_a_month(day, furthest):
        return LastDay(day, doubt=why, latest=furthest)

    if not stops and (doubt := _doubt_about_later_ends(activity, tables, day, today)):
        return doubt
    if _is_part_day(activity, tables, day):
        why = why if stops else f"the export seems to have been taken part-way through {day}"
        day -= _DAY
    if furthest - day > _WEEK or _closes_a_month(day, furthest):
        return LastDay(day, f"The as-of date is {day}: {why}.")
    return LastDay(day, _note_on_long_silences(tables, day, today))


def day_reached_after(found: LastDay, stated: date) -> date | None:
    """Returns the day that the tables reach if that is well after the `stated` one, or else None.

    `found` is the result of `last_day`. Well after is over a week later, or late enough to complete
    another month.
    """
    reached = found.latest or found.day
    return reached if reached - stated > _WEEK or _closes_a_month(stated, reached) else None


def _closes_a_month(earlier: date, later: date) -> bool:
    """Whether the later day completes a month that the earlier does not, as 31 May after 30 May."""
    return first_incomplete_month(later) > first_incomplete_month(earlier)


def _is_tiny(tables: list[_TableHistory]) -> bool:
    """Whether the tables have too few rows to show how often rows usually come."""
    return sum(sum(table.daily.rows.values()) for table in tables) < _FEWEST_ROWS


def _furthest_table(records: list[_TableHistory], starts: _TableHistory | None) -> _TableHistory:
    """Returns the table with the latest row that is known to have happened.

    `starts` is the table of the subscriptions' starts and notices. Charges and events record the
    past, but a start may be only planned. Starts after the last record are taken for planned if a
    record table has stopped by the last of them, and they come at under half the earlier rate. The
    caller must pass at least one table.
    """
    if not records:
        assert starts
        return starts
    leader = max(records, key=lambda table: table.last_day)
    if not starts or starts.last_day <= leader.last_day:
        return leader
    recorded, ahead = leader.last_day, starts.last_day - leader.last_day
    later = starts.daily.count(recorded, starts.last_day)
    earlier = starts.daily.count(recorded - ahead, recorded)
    have_stopped = any(table.has_stopped(starts.last_day) for table in records)
    return leader if have_stopped and _SLOWDOWN * later < earlier else starts


def _ends_after(activity: Activity, day: date) -> Mapping[date, int]:
    """Returns how many paid subscriptions end on each day after `day`, in order of that end.

    The open ones come last, under the date `NEVER`.
    """
    return {end: rows for end, rows in sorted(activity.ends.rows.items()) if end > day}


def _are_periods(ends: Mapping[date, int], now: date) -> bool:
    """Whether an end in this table is a renewal date, and not a cancellation.

    `ends` is a result of `_ends_after`. The answer is yes if under a tenth of its rows are open, or
    if most of those that run on after `now` have an end.
    """
    open_rows = ends.get(NEVER, 0)
    running_on = sum(rows for end, rows in ends.items() if end > now)
    return 10 * open_rows < sum(ends.values()) or 2 * open_rows < running_on


def _periods_run_out(activity: Activity, day: date) -> date | None:
    """Returns the last day that a table of periods covers if they run out by `day`, or else None.

    If many periods end after the latest start, none of them was renewed, so the export probably
    stops there. The result is the day before the earliest of those ends.
    """
    latest_start = max((start for start in activity.starts.rows if start <= day), default=day)
    running = _ends_after(activity, latest_start)
    lapses = {end: rows for end, rows in running.items() if end <= day}
    enough = min(_FEWEST_LAPSES, sum(running.values()) / 2)
    have_run_out = _are_periods(running, day) and sum(lapses.values()) >= enough
    return min(lapses) - _DAY if have_run_out else None


def _doubt_about_later_ends(
    activity: Activity, tables: list[_TableHistory], day: date, today: date
) -> LastDay | None:
    """Returns a question if subscriptions end after `day`, and the export may be as late as that.

    The last start is on 20 March, and one subscription ends on 1 June. In an export from March that
    end is only planned, but in one from July it has happened. An end raises no doubt if it is after
    `today`, or if some table would have had more rows by then. The result is None if no doubt is
    left.
    """
    running, is_tiny = _ends_after(activity, day), _is_tiny(tables)
    are_periods = _are_periods(running, today)
    ends = [end for end in running if end <= today]
    if not ends or today - day <= _WEEK:
        return None
    if are_periods and not is_tiny:
        # The export is older than the day by which half of all customers would have lapsed.
        lapsed = zip(ends, accumulate(running.values()), strict=False)
        ends = [end for end, rows in lapsed if 2 * rows < sum(running.values())]
    elif not are_periods and ends[-1] - day > _LONG_NOTICE:
        # The business may have stopped selling, so the lack of new starts shows nothing.
        tables = [table for table in tables if table.name != SUBSCRIPTIONS]
    ends = [end for end in ends if not any(table.has_stopped(end) for table in tables)]
    if not (ends and (is_tiny or ends[-1] - day >= _MONTH)):
        return None
    doubt = (
        f"nothing starts or is recorded after {day}, but {sum(running[end] for end in ends):,}"
        f" subscription(s) end later, the last on {ends[-1]}. Those ends may have happened, or have"
        " been only planned"
    )
    if are_periods:
        return LastDay(day, doubt=doubt)
    # In a tiny table, the rest of the month is unlikely to hold another row.
    likely = min(month_end(month_of(ends[-1])), today - _DAY) if is_tiny else ends[-1]
    return LastDay(max(likely, ends[-1]), doubt=doubt, latest=ends[-1])


def _is_part_day(activity: Activity, tables: list[_TableHistory], day: date) -> bool:
    """Whether the export was taken before that day was over.

    There are three signs: at least half of that day's renewals are missing, a period ends later in
    the day than any table's last row, or a table's rows stop far earlier in the day than usual.
    """
    running = _ends_after(activity, day - _DAY)
    due = running.get(day, 0) if _are_periods(running, day) else 0
    if due - activity.starts.rows.get(day, 0) >= max(_FEWEST_LAPSES, due / 2):
        # Most of the day's renewals are not in yet.
        return True
    ending = [t.daily for t in tables if t.last_day == day and day in t.daily.latest_time]
    if not ending:
        return False
    exported = max(daily.latest_time[day] for daily in ending)
    if due and activity.ends.latest_time.get(day, 0) > exported:
        # A period ends later that day, and could not have been renewed yet.
        return True
    return any(_ends_early(daily, day, exported) for daily in ending)


def _ends_early(daily: DailyRows, day: date, exported: int) -> bool:
    """Whether the table's last row of that day is far earlier than on the days before.

    Say that a tenth of those days end by 22:00, and half of them by 22:30. The spread between the
    two is 30 minutes, and a day ends early if its last row is over two spreads before 22:00. The
    spread counts as at least five minutes.

    Times are seconds after midnight. `exported` is the time of that day's last row in any table.
    """
    earlier_days = sorted(other for other in daily.latest_time if other < day)[-_MOST_DAYS:]
    if len(earlier_days) < _FEWEST_DAYS:
        return False
    usual = sorted(daily.latest_time[other] for other in earlier_days)
    early = usual[len(usual) // 10]
    spread = max(median(usual) - early, _FIVE_MINUTES)
    # A table with few rows a day may end early by chance, so the other tables must agree.
    last_time = daily.latest_time[day] if spread < _HOUR else exported
    return last_time < early - 2 * spread


def _note_on_long_silences(tables: list[_TableHistory], day: date, today: date) -> str | None:
    """Returns a warning if the tables would look the same in an export of a month later."""
    later = month_end(month_of(day + _MONTH))
    if later >= today or _is_tiny(tables) or any(table.has_stopped(later) for table in tables):
        return None
    return (
        f"The as-of date is {day}, the last day with a row. These tables are often silent for over"
        " a month, so if they were exported later, pass that day as --as-of."
    )
