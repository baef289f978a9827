"""The `repeat` check: finds rows that were delivered more than once.

For example, March's file was loaded twice, so each of March's charges has an identical copy.
Identical rows can also be real (**twins**), as when a customer buys two equal seats. So a period is
reported only if it has far more of them than the rest of the table.

- Identical rows make one **set**. Below, `sets` counts each day's sets, that is, its distinct rows.
- A `Log` summarises one table as cells, each of one day. A cell counts the sets that are `repeated`
  (more than one row), `doubled` (an even number of rows) and `tripled` (a multiple of three).
- `hits` counts each day's sets of one of those three kinds. `bursts` finds the runs of days in
  which the hits exceed a given share of the sets.
- `excess` scores how unlikely a high share is by chance. Chance reaches the score `BEYOND_CHANCE`
  about once in a million tries.
- `DRIFT` is the few days by which a weekend or a holiday can move a billing day.
"""

from collections.abc import Iterator
from statistics import median

from churn_etl.anomalies.delivery_summary import Kind, Log
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import DRIFT, Period, Series
from churn_etl.anomalies.significance import BEYOND_CHANCE, excess
from churn_etl.anomalies.unusual_days import FEWEST_ROWS, bursts

#: [checks] `repeat` | On a run of days, {_NEARLY_ALL:.0%} of the distinct rows, and at least
#: {FEWEST_ROWS}, occur a multiple of two or three times
# Loading a file twice gives at least this share of the sets an even number of rows. Twins do not.
_NEARLY_ALL = 0.9
#: [checks] `repeat` | For up to {_LONGEST_PARTIAL_DAYS} days, the share of charges or subscriptions
#: that have an identical copy is twice the usual share plus {_MORE_THAN_USUAL:.0%}
_MORE_THAN_USUAL = 0.15
# Assume that at least this share of the sets are real twins.
_LEAST_USUAL = 0.02
# A partly repeated period that is longer than this is taken for a new way of billing.
_LONGEST_PARTIAL_DAYS = 92
# The thresholds for a partly repeated period are scaled by this in a sample. A sample's shares are
# rough, and whatever it finds is then checked on all rows.
_BAR_FOR_A_SAMPLE = 1 / 3
# For the message: the fields in which two rows must agree to be identical.
_ALIKE = {
    Kind.CHARGES: "customer, date and amount",
    Kind.EVENTS: "customer, date and measures",
    Kind.SUBSCRIPTIONS: "customer, dates, amount and attributes",
}


def repeats(log: Log) -> Iterator[Anomaly]:
    """Yields a finding for each run of days on which unusually many rows are identical.

    If the log has the cells of a sample of customers (`sampled`), only those are checked.
    """
    bar = _BAR_FOR_A_SAMPLE if log.sampled else 1
    log = Log(log.table, log.kind, log.sampled or log.cells)
    sets, rows = log.series(lambda cell: cell.sets), log.series(lambda cell: cell.rows)
    periods = [
        *_multiplied(log.series(lambda cell: cell.doubled), sets),
        *_multiplied(log.series(lambda cell: cell.tripled), sets),
    ]
    # A busy customer's events often look alike, so events count only if nearly all are repeated.
    if log.kind is not Kind.EVENTS:
        periods += _partly_repeated(log.series(lambda cell: cell.repeated), sets, bar)
    reported: list[Period] = []
    for period in periods:
        if any(period.meets(other) for other in reported):
            continue
        reported.append(period)
        count, copies = rows.over(period), rows.over(period) - sets.over(period)
        others = rows.over(log.span) - count
        other_copies = others - (sets.over(log.span) - sets.over(period))
        usual = f", against {other_copies / others:.0%} on other days" if others else ""
        yield Anomaly(
            "repeat",
            f"{log.table}: {copies:,} of the {count:,} {log.kind.value} {period}"
            f" ({copies / count:.0%}) repeat another in {_ALIKE[log.kind]}{usual}."
            " Check whether these rows were delivered twice, or are separate ones that look alike.",
            (log.table,),
            period,
            size=count / (count - copies),
            is_ongoing=period.last >= log.span.last - DRIFT,
        )


def _multiplied(hits: Series, sets: Series) -> Iterator[Period]:
    """Yields the periods in which nearly every set is a hit, as when a file was loaded twice."""
    whole = sets.span
    if hits.over(whole) >= _NEARLY_ALL * sets.over(whole) and hits.over(whole) >= FEWEST_ROWS:
        yield whole
        return
    for period in bursts(hits, sets, _NEARLY_ALL):
        # One early customer with twin charges makes a long run, but of one row a month. So a run of
        # over a month needs several hits in some month.
        if max(map(hits.over, period.by_month())) >= FEWEST_ROWS or period.days <= 31:
            others = sets.over(whole) - sets.over(period)
            usual = (hits.over(whole) - hits.over(period)) / max(others, 1)
            if _surprise(hits, sets, period, usual) >= BEYOND_CHANCE:
                yield period


def _partly_repeated(hits: Series, sets: Series, bar: float) -> Iterator[Period]:
    """Yields the periods in which many sets, though not nearly all, have more than one row.

    `bar` scales the thresholds: it is 1 for a whole table, and lower for a sample.
    """
    months = [month for month in sets.span.by_month() if sets.over(month)]
    usual = median(hits.over(month) / sets.over(month) for month in months)
    for period in bursts(hits, sets, min(2 * usual + bar * _MORE_THAN_USUAL, _NEARLY_ALL)):
        # Twins that last for months, or build up slowly, come from a new way of billing. So the
        # period must also have over twice the share of the month on each side of it.
        around = period.widened(31)
        others = sets.over(around) - sets.over(period)
        nearby = (hits.over(around) - hits.over(period)) / max(others, 1)
        surprise = _surprise(hits, sets, period, 2 * max(usual, nearby))
        if period.days <= _LONGEST_PARTIAL_DAYS and surprise >= bar * BEYOND_CHANCE:
            yield period


def _surprise(hits: Series, sets: Series, period: Period, usual: float) -> float:
    """Returns the `excess` score of the period's hits: the higher, the less likely by chance.

    The expected share of hits is `usual`, or that of the same days in other months if it is higher.
    """
    usual = max(usual, _LEAST_USUAL, _share_on_like_days(hits, sets, period))
    return excess(hits.over(period), sets.over(period), usual)


def _share_on_like_days(hits: Series, sets: Series, period: Period) -> float:
    """Returns the share of sets that are hits on the same days of other months, quarters or years.

    Customers with twin charges may all be billed on one day of the month, quarter or year. For each
    of those steps, this takes the median of two periods on each side, and it returns the highest
    median. A period of four weeks or more is no billing day, and gives 0.
    """

    def share(other: Period) -> float:
        """Returns the highest share of hits in `other`, when shifted by up to `DRIFT` days.

        A shift counts only if it has at least a third as many sets as the period.
        """
        alike = [p for p in other.drifted() if 3 * sets.over(p) >= sets.over(period)]
        return max((hits.over(p) / sets.over(p) for p in alike), default=0)

    shares = [0.0]
    for step in (1, 3, 12) if period.days < 28 else ():
        others = [period.moved(months=step * times) for times in (-2, -1, 1, 2)]
        known = [share(other) for other in others if sets.span.meets(other)]
        if known:
            shares.append(median(known))
    return max(shares)
