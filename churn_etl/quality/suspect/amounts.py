"""`scale`: amounts in another unit, or with the other sign."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from churn_etl.quality.suspect.bursts import FEWEST_ROWS, bursts
from churn_etl.quality.suspect.chance import BEYOND_CHANCE, excess
from churn_etl.quality.suspect.delivery import Cell, Log
from churn_etl.quality.suspect.findings import Suspect
from churn_etl.quality.suspect.periods import Period, Series

# A year's bill is 12 times a month's, and cents are 100 times the unit.
_JUMP = 40
_FAR = 8
_LEAST_USUAL = 0.02
_NEARBY_DAYS = 92
_REMEDY = "Look for amounts in another unit, such as cents, or with the other sign."


def scale(log: Log) -> Iterator[Suspect]:
    sets = log.series(lambda cell: cell.sets)
    paid = [cell for cell in log.cells if cell.cents > 0]
    negative = sum(cell.sets for cell in log.cells if cell.cents < 0)
    if negative >= max(FEWEST_ROWS, 9 * sum(cell.sets for cell in paid)):
        account = (
            f"{log.table}: {negative:,} of the {sets.over(log.span):,} {log.kind.value} {log.span}"
            f" are negative, and so count as refunds. {_REMEDY}"
        )
        yield Suspect("scale", account, log.span)
    elif paid:
        usual = _typical(paid)
        yield from _jumps(log, sets, lambda cents: cents > usual * _FAR)
        yield from _jumps(log, sets, lambda cents: 0 < cents < usual / _FAR)
        yield from _jumps(log, sets, lambda cents: cents < 0)
        yield from _jumps(log, sets, lambda cents: cents == 0)


def _jumps(log: Log, sets: Series, is_odd: Callable[[float], bool]) -> Iterator[Suspect]:
    odd = log.series(lambda cell: cell.sets * is_odd(cell.cents))
    for period in bursts(odd, sets, 0.5):
        others = sets.over(log.span) - sets.over(period)
        share = max((odd.over(log.span) - odd.over(period)) / max(others, 1), _LEAST_USUAL)
        if excess(odd.over(period), sets.over(period), share) < BEYOND_CHANCE:
            continue
        for side in (-1, 1):
            edge = period.edge(side, _NEARBY_DAYS)
            like = _like_days(odd, sets, period, side)
            if not like:
                continue
            now, usual = _typical(log.during(edge).cells), _typical(log.during(like).cells)
            if usual > 0 and not 1 / _JUMP < now / usual < _JUMP:
                account = (
                    f"{log.table}: the typical amount of the {sets.over(period):,}"
                    f" {log.kind.value} {period} is about {now / 100:,.2f}, against"
                    f" {usual / 100:,.2f} {like}. {_REMEDY}"
                )
                yield Suspect("scale", account, period)
                break


def _like_days(odd: Series, sets: Series, period: Period, side: int) -> Period | None:
    """The same days of a nearby month, if the odd amounts took the place of its ordinary ones.

    A batch of refunds, a cheap new plan or the large yearly invoices come on top of those.
    """
    edge = period.edge(side, _NEARBY_DAYS)
    near = -(-edge.days // 31)
    for months in (near, 3, 12):
        like = edge.moved(months=side * months)
        ordinary = sets.over(like) - odd.over(like)
        has_gone = sets.over(edge) - odd.over(edge) <= ordinary / 2
        is_as_many = 1 / 3 <= ordinary / max(odd.over(edge), 1) <= 5
        if has_gone and is_as_many and ordinary > 2 * odd.over(like):
            return like.within(sets.span)
    return None


def _typical(cells: Sequence[Cell]) -> float:
    """The median, to within a power of two."""
    ordered = sorted(cells, key=lambda cell: cell.cents)
    passed = [*accumulate(cell.sets for cell in ordered)]
    return next(c.cents for c, n in zip(ordered, passed, strict=True) if 2 * n >= passed[-1])
