"""The business's past as NumPy arrays, with a row for each kind of customer and a column a month.

- Months are running numbers. The *origin* is the first month that a forecast covers.
- A *term* is the months between renewals, and *tenure* is the months since a customer joined.
- A *kind* of customer shares a term, a joining month (*cohort*) and renewal months (*phase*).
- MRR is monthly recurring revenue, in cents.
- There are three *measures*: 0 is customers, 1 is their MRR, and 2 is the sum of its squares.
- A *move* is the customers of one kind who changed alike in a month. It has their `term` and MRR
  (`opening`) before, and their `next_term` and MRR (`closing`) after. A term of 0 means not being a
  customer, so joiners have `term` 0 and leavers `next_term` 0.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn_etl.forecast.records import Move

Array = NDArray[Any]
# An introductory offer has ended by this tenure. A year's offer can run into a thirteenth month.
LONGEST_OFFER = 13


class CustomerKinds(NamedTuple):
    """Customers by kind. Each array has one entry for each kind."""

    term: Array
    cohort: Array
    phase: Array
    customers: Array
    # The sum of their MRR, and of its squares.
    cents: Array
    squares: Array


class Outcome(NamedTuple):
    """What really happened after an origin. Each array has a value for the end of each month."""

    # How many of the origin's customers had left by then.
    leavers: Array
    # The MRR of all customers, new ones included.
    mrr: Array


class History:
    """Who was active at the start of each month, and who left, joined or changed during it."""

    def __init__(self, moves: Sequence[Move], months: range) -> None:
        """Adds up the `moves`, each of which counts customers who changed alike in a month."""
        # The month of column 0.
        self.first = months.start
        moves = sorted(move for move in moves if move.month < months.stop)
        kinds = sorted(
            {kind for move in moves for kind in _kinds_before_and_after(move) if kind[0]}
        )
        row = {kind: index for index, kind in enumerate(kinds)}
        self.term, self.cohort, self.phase = np.array(kinds, dtype=int).reshape(-1, 3).T
        # One column more than there are months holds the customers at the start of the next.
        shape = len(kinds), len(months) + 1
        # These three arrays, and `active_at_start`, are indexed by measure, kind and month.
        # `joined` counts those who returned too.
        changes, self.left, self.joined = np.zeros((3, 3, *shape))
        # By tenure and month, those who stayed at another price: their number, their MRR before,
        # and its net change.
        self.early_changes = np.zeros((3, LONGEST_OFFER + 1, shape[1]))
        # Monthly customers who took a longer term, by their new kind.
        self.switched = np.zeros(shape)
        # The net change in the MRR of those who stayed, by month.
        self.expansion = np.zeros(shape[1])
        for move in moves:
            (before, after), column = _kinds_before_and_after(move), move.month - self.first
            opening = move.customers, move.opening, move.opening_squares
            closing = move.customers, move.closing, move.closing_squares
            if move.term:
                changes[:, row[before], column + 1] -= opening
            if move.next_term:
                changes[:, row[after], column + 1] += closing
            if not move.next_term:
                self.left[:, row[before], column] += opening
            elif not move.term:
                self.joined[:, row[after], column] += closing
            else:
                change, tenure = move.closing - move.opening, move.month - move.cohort
                self.expansion[column] += change
                if change and tenure <= LONGEST_OFFER:
                    self.early_changes[:, tenure, column] += move.customers, move.opening, change
                self.switched[row[after], column] += move.customers * (
                    move.term == 1 < move.next_term
                )
        self.active_at_start = np.maximum(changes.cumsum(axis=2), 0)
        # By tenure and month, all the customers who stayed.
        stayers = self.active_at_start[0] - self.left[0]
        tenures = self.first + np.arange(shape[1]) - self.cohort[:, None]
        self.early_stayers = np.array(
            [stayers.sum(axis=0, where=tenures == tenure) for tenure in range(LONGEST_OFFER + 1)]
        )

    def before(self, origin: int, months: int) -> slice:
        """Returns the columns of the last `months` months before `origin`, or of all there are."""
        return slice(max(origin - self.first - months, 0), origin - self.first)

    def active(self, origin: int) -> CustomerKinds:
        """Returns the customers who were active at the start of the month `origin`."""
        active_at_start = self.active_at_start[:, :, origin - self.first]
        has_customers = active_at_start[0] > 0
        return CustomerKinds(
            self.term[has_customers],
            self.cohort[has_customers],
            self.phase[has_customers],
            *active_at_start[:, has_customers],
        )

    def has_seen_renewal(self, origin: int) -> bool:
        """Returns whether anyone began a month before `origin` with a tenure of a whole term."""
        tenure = np.arange(self.first, origin) - self.cohort[:, None]
        return bool(
            self.active_at_start[0, :, : origin - self.first][tenure >= self.term[:, None]].any()
        )

    def outcome(self, origin: int, months: int) -> Outcome:
        """Returns what really happened in the `months` months from `origin`."""
        column = origin - self.first
        # Someone who leaves and returns is in a later cohort, so nobody is counted twice.
        leavers = self.left[0, self.cohort < origin, column : column + months].sum(axis=0).cumsum()
        mrr = self.active_at_start[1, :, column + 1 : column + months + 1].sum(axis=0)
        return Outcome(leavers, mrr)


def _kinds_before_and_after(move: Move) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """Returns (term, cohort, phase) before and after a move. A new term starts a new phase."""
    phase = move.phase if move.next_term == move.term else move.month % max(move.next_term, 1)
    return (move.term, move.cohort, move.phase), (move.next_term, move.cohort, phase)
