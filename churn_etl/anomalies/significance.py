"""Scores how unlikely it is that a count differs from the expected one by chance alone.

A score is the natural log of a likelihood ratio, so chance reaches a score of s roughly once in
e**s tries. For example, no rows where 14 were expected scores 14, and 90 rows where 100 were
expected scores 0.5.
"""

from math import log

# Chance reaches this score about once in a million tries.
BEYOND_CHANCE = 14


def shortfall(count: float, expected: float) -> float:
    """Returns the score of a Poisson count that is below `expected`, or 0 if it is not below."""
    return expected - count + _weighed(count, expected) if count < expected else 0


def excess(hits: int, total: int, share: float) -> float:
    """Returns the score of `hits` out of `total` (binomial), where `share` of them were expected.

    The score is 0 if there are no more hits than expected.
    """
    if hits <= share * total:
        return 0
    return _weighed(hits, share * total) + _weighed(total - hits, (1 - share) * total)


def _weighed(count: float, expected: float) -> float:
    """Returns one count's term in the log-likelihood ratio. The term's limit at 0 is 0."""
    return count * log(count / expected) if count else 0
