"""Finds dates that lie far from the rest of the data.

- The `dates` check reports rows such as a charge in 1970 or a termination in 2099.
- The `stale` check reports a few stray rows that push the default as-of date, which is taken from
  the latest row, well past the end of the real data.

A `Delivery` holds the input tables' counts by day, and a day is a `date.toordinal()`. "The five
tables" is the input layout of the Telco application of Google's Dataproc lab. There a termination
is a row of its own (`Accounts.are_events`), and `Delivery.observed` counts the rows of
`customer_meta` by the day on which they were exported.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import pairwise

from churn_etl.anomalies.delivery_summary import Delivery, Kind
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import Period

_YEAR = 365
#: [checks] `dates` | {_APART_DAYS // _YEAR} years without a row lie between some rows and the rest
_APART_DAYS = 10 * _YEAR
#: [checks] `dates` | In the lab's tables, a termination is over {_FAR_AHEAD_DAYS // _YEAR} years
#: ahead. One year is enough for a date that has {_FEWEST_ON_PLACEHOLDER} terminations, and half of
#: all that are so far ahead
_FAR_AHEAD_DAYS = 5 * _YEAR
# A nearer date is taken for a placeholder only if at least this many terminations share it.
_FEWEST_ON_PLACEHOLDER = 10
# The least size of a finding. Among fewer rows than this, one more row must not turn an accepted
# finding into a new one.
_A_FEW = 10
#: [checks] `stale` | Up to {_STRAY_ROWS} stray rows set the default as-of date. They follow a
#: silence of over {_STRAY_DAYS} days, which is three times the longest in two years. In the lab's
#: `customer_meta`, up to {_STRAY_SHARE:.0%} of the rows can be strays
_STRAY_DAYS, _STRAY_ROWS, _STRAY_SHARE = 14, 3, 0.01

# Maps a table and the word for its rows, such as ("charges", "charges"), to the rows on each day.
Dated = dict[tuple[str, str], Mapping[int, int]]


def main_span(delivery: Delivery) -> Period:
    """Returns the period from the first to the last day of the main body of the data.

    The dates are split into groups wherever ten years pass without a row. The main group is the one
    with the most days of data, among those that start by the as-of date if there are any.
    """
    days = sorted({day for counts in _dated(delivery).values() for day in counts})
    stretches = _stretches(days or [delivery.as_of], _APART_DAYS)
    main = max(stretches, key=lambda s: (s[0] <= delivery.as_of, len(s), s[0]))
    return Period(main[0], main[-1])


def far_dates(delivery: Delivery, span: Period) -> Iterator[Anomaly]:
    """Yields a finding for each group of rows dated outside `span`, which is from `main_span`."""
    for (table, noun), counts in _dated(delivery).items():
        apart = sorted(day for day in counts if not span.first <= day <= span.last)
        for days in _stretches(apart, _APART_DAYS):
            period = Period(days[0], days[-1])
            years = max(span.first - period.last, period.first - span.last) // _YEAR
            yield Anomaly(
                "dates",
                f"{table}: {sum(counts[day] for day in days):,} of {sum(counts.values()):,} {noun}"
                f" are dated {period}, {years} years from the rest, which run {span}."
                " Check whether a year is mistyped, or the date is a placeholder for a missing"
                " one.",
                (table, "far from the rest"),
                period,
                size=max(sum(counts[day] for day in days), _A_FEW),
            )


def open_ends(delivery: Delivery, last_day: int) -> Iterator[Anomaly]:
    """Yields a finding if terminations in the five tables lie far ahead, as in 2099.

    Exports often write such a date for "still open". A date is reported if it is over five years
    ahead, or if it is over one year ahead and has at least ten, and at least half, of the
    terminations that are that far ahead. `last_day` is the last day that the input covers.
    """
    accounts = delivery.accounts
    if not accounts.are_events:
        return
    # `known` is the latest day that has certainly come. The user's --as-of may be in the past, so
    # the tables' export dates count too.
    known = last_day if delivery.as_of_is_default else max([last_day, *delivery.observed])
    ahead = {day: n for day, n in accounts.terminations.items() if day > known + _YEAR}
    crowd = max(_FEWEST_ON_PLACEHOLDER, sum(ahead.values()) / 2)
    days = sorted(day for day, n in ahead.items() if day > known + _FAR_AHEAD_DAYS or n >= crowd)
    if days:
        period = Period(days[0], days[-1])
        yield Anomaly(
            "dates",
            f"{accounts.table}: {sum(ahead[day] for day in days):,} of"
            f" {sum(accounts.terminations.values()):,} terminations are dated {period}, long after"
            f' {date.fromordinal(known)}. If that stands for "still open", leave those rows out:'
            " otherwise those customers count as having left.",
            (accounts.table, "far ahead"),
            period,
            size=sum(ahead[day] for day in days),
        )


def stray_as_of(delivery: Delivery) -> Anomaly | None:
    """Returns a finding if a few late rows set the default as-of date, or else None.

    For example, the data ends on 30 June but for one row mistyped as 30 December. Every customer
    would then look silent for six months. The finding's period runs from the day after the rest of
    the data ends to the as-of date.
    """
    if not delivery.as_of_is_default:
        return None
    dated = _dated(delivery)
    if delivery.observed:
        dated = {(delivery.observed_table, "rows"): delivery.observed, **dated}
    rows: Counter[int] = Counter()
    for counts in dated.values():
        rows.update({day: count for day, count in counts.items() if day <= delivery.as_of})
    # The tables that have a row on the as-of date itself. The message names the first.
    setters = [(name, counts) for name, counts in dated.items() if delivery.as_of in counts]
    if not setters:
        return None
    (table, noun), counts = setters[0]
    total = sum((delivery.observed or rows).values())
    # The most rows that can be strays, which is never more than a third of all rows.
    few = min(max(_STRAY_ROWS, _STRAY_SHARE * total if delivery.observed else 0), total / 3)

    # Walk back from the last day while the rows passed are still few, and keep the earliest silence
    # that is over three times the longest one of the two years before it.
    days, strays, found = sorted(rows), 0, None
    for at in range(len(days) - 1, 0, -1):
        strays += rows[days[at]]
        if strays > few:
            break
        silence = Period(days[at - 1] + 1, days[at])
        recent = [day for day in days[:at] if day > silence.first - 2 * _YEAR]
        longest = max((later - day for day, later in pairwise(recent)), default=_YEAR)
        if silence.days > max(_STRAY_DAYS, 3 * longest):
            found = Period(silence.first, delivery.as_of)
    if not found:
        return None
    rest = date.fromordinal(found.first - 1)
    late = sum(count for day, count in counts.items() if found.first <= day <= found.last)
    return Anomaly(
        "stale",
        f"{table}: the as-of date, {date.fromordinal(delivery.as_of)}, rests on {late:,} of"
        f" {sum(counts.values()):,} {noun}; the rest of the data ends on {rest},"
        f" {found.days:,} days earlier. If that date is wrong, correct it, or pass"
        f" --as-of {rest}.",
        (table, "as-of date"),
        found,
    )


def _dated(delivery: Delivery) -> Dated:
    """Returns each table's rows by day, for the dates that should lie near the rest of the data.

    Ends of subscriptions are left out, since they may lie anywhere. So are future terminations,
    which `open_ends` checks. In the five tables, charges, starts, returns and terminations all come
    from one table, so they are merged into one entry.
    """
    dated: Dated = {}
    for log in delivery.logs:
        noun = "starts" if log.kind is Kind.SUBSCRIPTIONS else log.kind.value
        dated[log.table, noun] = log.counts(lambda cell: cell.rows)
    accounts = delivery.accounts
    if accounts.are_events:
        charged = dated.get((accounts.table, Kind.CHARGES.value), {})
        changes = Counter({day: n for day, n in accounts.starts.items() if day not in charged})
        changes.update(accounts.returns)
        changes.update({d: n for d, n in accounts.terminations.items() if d <= delivery.as_of})
        events = Counter(charged) + changes
        dated = {(accounts.table, "events"): events}
    return dated


def _stretches(days: list[int], apart: int) -> list[list[int]]:
    """Returns the sorted `days` in groups, split wherever two are more than `apart` days apart."""
    stretches: list[list[int]] = []
    for day in days:
        if not stretches or day - stretches[-1][-1] > apart:
            stretches.append([])
        stretches[-1].append(day)
    return stretches
