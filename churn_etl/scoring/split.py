"""Chooses which past cutoffs train a model, which validate it, and which test it.

A cutoff is a date at which features are computed. Here it is a number of months back from today's
scoring cutoff, so a larger number is earlier. A cutoff's label window, in which departures are
predicted, starts `lead` months after it and lasts `horizon` months. The test has the latest
cutoffs, and training the earliest. Those two and validation are the three *parts*.

A departure is dated by the number of past cutoffs that are later than it: 0 is in the last month.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from churn_etl.errors import ChurnError
from churn_etl.months import add_months
from churn_etl.scoring.records import ScoringOptions

MOST_TRAINING_CUTOFFS = 24
# The usual limit for validation, and for the test. `choose_split` may exceed it to get leavers.
MOST_HELD_OUT_CUTOFFS = 4
#: [scores] History for a model | Over three times as many months as `--label-horizon` plus
#: `--label-lead`. Training needs {FEWEST_LEAVERS['training']} leavers, validation
#: {FEWEST_LEAVERS['validation']} and the test {FEWEST_LEAVERS['test']}, and each needs as many who
#: stayed
FEWEST_LEAVERS = {"training": 50, "validation": 20, "test": 20}

# Many exports hold old customers but not old leavers, so nobody seems to leave in the early years.
# Training starts where more than this share of all departures has happened.
_STRAY_DEPARTURES = 0.01


class Cohort(NamedTuple):
    """The customers who joined, and who last left, the same number of cutoffs ago.

    `left` is None if they never left. `is_gone` is true if they left and have not come back.
    """

    joined: int
    left: int | None
    is_gone: bool
    customers: int

    def most_rows(self, cutoffs: Sequence[int]) -> int:
        """Returns the most training rows that the cohort can give at these cutoffs.

        Each customer gives one row for each cutoff after they joined and, if they are gone, before
        they left.
        """
        absent_through = self.left if self.is_gone and self.left is not None else 0
        return self.customers * sum(absent_through < back <= self.joined for back in cutoffs)


class Split(NamedTuple):
    """The cutoffs of each part. A part's label windows close before the next part starts.

    Each range counts months back, so it runs from the part's latest cutoff to its earliest.
    """

    training: range
    validation: range
    test: range

    @property
    def cutoffs(self) -> list[int]:
        """The cutoffs of all three parts."""
        return [back for part in self for back in part]


def cutoff_dates(cutoffs: Iterable[int], scoring_cutoff: date) -> list[date]:
    """Returns the dates of these cutoffs, earliest first."""
    return sorted(add_months(scoring_cutoff, -back) for back in cutoffs)


def choose_split(cohorts: Sequence[Cohort], options: ScoringOptions) -> Split:
    """Returns the split, or raises a `ChurnError` if the history is too short for one.

    With a label window of 3 months, one cutoff for each part takes 9 months of history. Any more
    months are spare. Validation and test each usually get one more cutoff for every five spare
    months, up to four in all, and training gets the rest. Another size is chosen only if it brings
    the parts closer to having enough leavers.
    """
    window = options.lead + options.horizon
    shortest = len(FEWEST_LEAVERS) * window
    history = max((cohort.joined for cohort in cohorts), default=0)
    if history < shortest:
        raise ChurnError(
            "The history is too short for scores: it must start before"
            f" {add_months(options.cutoff, -shortest)}, to leave {window} month(s) each to train,"
            " tune and test a model.\nGive more history, or score with --model."
            + (" A lower --label-horizon or --label-lead needs less." if window > 1 else "")
        )
    departures: Counter[int] = Counter()
    for cohort in cohorts:
        if cohort.left is not None:
            departures[cohort.left] += cohort.customers
    # The earliest cutoff worth training on is the one whose label window opens as departures begin.
    oldest = min(history, max(shortest, _oldest_departure_month(departures) + 1 + options.lead))

    def shortfall(split: Split) -> float:
        """Returns the largest ratio, among the parts, of the leavers wanted to those it has.

        A part wants twice its `FEWEST_LEAVERS`. So a test that wants 40 and has 10 gives 4. If all
        parts have enough, the result is 1.
        """
        shares = (
            2
            * fewest
            / max(1, sum(departures[back] for back in _months_in_label_windows(part, options)))
            for part, fewest in zip(split, FEWEST_LEAVERS.values(), strict=True)
        )
        return max(1, *shares)

    spare = oldest - shortest
    usual = min(1 + spare // 5, MOST_HELD_OUT_CUTOFFS)
    sizes = sorted(range(1, spare // 2 + 2), key=lambda size: abs(size - usual))
    return min((_split(size, window, oldest) for size in sizes), key=shortfall)


def _oldest_departure_month(departures: Counter[int]) -> int:
    """Returns how many months back departures begin, ignoring a few stray earlier ones.

    `departures` counts the leavers by months back.
    """
    passed = 0
    for back in sorted(departures, reverse=True):
        passed += departures[back]
        if passed > _STRAY_DEPARTURES * departures.total():
            return back
    return 0


def _months_in_label_windows(part: range, options: ScoringOptions) -> range:
    """Returns the months, counted back, that fall in the label window of any of these cutoffs."""
    return range(part[0] - options.lead - options.horizon, part[-1] - options.lead)


def _split(held_out: int, window: int, oldest: int) -> Split:
    """Returns the split with `held_out` cutoffs each for validation and test.

    `window` is the months from a cutoff to the end of its label window. The parts lie that far
    apart, so that no label overlaps a later part. Training goes back no further than `oldest`.
    """
    test = range(window, window + held_out)
    validation = range(test[-1] + window, test[-1] + window + held_out)
    newest = validation[-1] + window
    return Split(range(newest, oldest + 1)[:MOST_TRAINING_CUTOFFS], validation, test)
