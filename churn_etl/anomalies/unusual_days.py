"""Finds the runs of days on which an unusual share of the rows has some property.

The caller counts each day's rows (`totals`) and those of them with the property (`hits`), such as
being a duplicate. A **burst** is a run of days whose hits exceed a given share of its rows.
"""

from churn_etl.anomalies.periods import Period, Series

# The smallest burst is this many rows, all of them hits.
FEWEST_ROWS = 5


def bursts(hits: Series, totals: Series, share: float) -> list[Period]:
    """Returns the runs of days in which hits are well over `share` of the rows, by date.

    It finds the strongest burst, and then searches the days on each side of it in the same way.
    A day's **gain** is its hits minus `share` of its rows. The strongest burst is the run of days
    with the largest sum of gains, which Kadane's maximum-subarray algorithm finds. `hits` and
    `totals` must cover the same days.
    """
    days = zip(totals.span.each_day(), hits.daily, totals.daily, strict=True)
    waiting = [[(day, hit - share * total) for day, hit, total in days if total]]
    found = []
    while waiting:
        gains = waiting.pop()
        best, first, last, running, start = 0.0, 0, 0, 0.0, 0
        for at, (_, gain) in enumerate(gains):
            if running <= 0:
                running, start = 0, at
            running += gain
            if running > best:
                best, first, last = running, start, at
        # `FEWEST_ROWS` rows that are all hits gain exactly this much. 1e-9 allows for rounding.
        if best >= FEWEST_ROWS * (1 - share) - 1e-9:
            found.append(Period(gains[first][0], gains[last][0]))
            waiting += [gains[:first], gains[last + 1 :]]
    return sorted(found)
