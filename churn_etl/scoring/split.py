"""Which past cutoffs train a model, which tune it, and which test it.

Cutoffs are counted in months back from the scoring cutoff, on its day of the month.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from churn_etl.errors import ChurnError
from churn_etl.months import add_months
from churn_etl.scoring.records import ScoringOptions

MOST_TRAINING_CUTOFFS = 24
MOST_HELD_OUT_CUTOFFS = 4
# Customers who left, and as many who stayed.
FEWEST_LEAVERS = {"training": 50, "validation": 20, "test": 20}

# Many exports hold old customers but not old leavers. Before this share of them, nobody "left".
_STRAY_DEPARTURES = 0.01


class Cohort(NamedTuple):
    """Customers by how many cutoffs back they had already joined, and had last left."""

    joined: int
    left: int | None
    is_gone: bool
    customers: int

    def most_rows(self, cutoffs: Sequence[int]) -> int:
        absent_through = self.left if self.is_gone and self.left is not None else 0
        return self.customers * sum(absent_through < back <= self.joined for back in cutoffs)


class Split(NamedTuple):
    """Each part's label windows close by the first cutoff of the next."""

    training: range
    validation: range
    test: range

    @property
    def cutoffs(self) -> list[int]:
        return [back for part in self for back in part]


def dates_of(cutoffs: Iterable[int], scoring_cutoff: date) -> list[date]:
    return sorted(add_months(scoring_cutoff, -back) for back in cutoffs)


def choose_split(cohorts: Sequence[Cohort], options: ScoringOptions) -> Split:
    window = options.lead + options.horizon
    shortest = len(FEWEST_LEAVERS) * window
    history = max((cohort.joined for cohort in cohorts), default=0)
    if history < shortest:
        raise ChurnError(
            f"The history is too short for scores: it has {history} whole month(s) before"
            f" {options.cutoff}, and more than {shortest} are needed, {window} each to train,"
            " tune and test a model.\nGive more history, or score with --model."
            + (" A lower --label-horizon or --label-lead needs less." if window > 1 else "")
        )
    departures: Counter[int] = Counter()
    for cohort in cohorts:
        if cohort.left is not None:
            departures[cohort.left] += cohort.customers
    oldest = min(history, max(shortest, _first_departures(departures) + 1 + options.lead))

    def shortfall(split: Split) -> float:
        """At most 1 where every part should have leavers to spare."""
        shares = (
            2 * fewest / max(1, sum(departures[back] for back in _outcomes(part, options)))
            for part, fewest in zip(split, FEWEST_LEAVERS.values(), strict=True)
        )
        return max(1, *shares)

    spare = oldest - shortest
    usual = min(1 + spare // 5, MOST_HELD_OUT_CUTOFFS)
    sizes = sorted(range(1, spare // 2 + 2), key=lambda size: abs(size - usual))
    return min((_split(size, window, oldest) for size in sizes), key=shortfall)


def _first_departures(departures: Counter[int]) -> int:
    passed = 0
    for back in sorted(departures, reverse=True):
        passed += departures[back]
        if passed > _STRAY_DEPARTURES * departures.total():
            return back
    return 0


def _outcomes(part: range, options: ScoringOptions) -> range:
    """The months back whose departures fall in a label window of these cutoffs."""
    return range(part[0] - options.lead - options.horizon, part[-1] - options.lead)


def _split(held_out: int, window: int, oldest: int) -> Split:
    test = range(window, window + held_out)
    validation = range(test[-1] + window, test[-1] + window + held_out)
    newest = validation[-1] + window
    return Split(range(newest, oldest + 1)[:MOST_TRAINING_CUTOFFS], validation, test)
