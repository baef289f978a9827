"""Finds the months in which more customers left than chance allows, and who the extra leavers were.

First, `_unusual_months` goes through the months in order. It learns the usual rate of leaving for
each group of customers, and flags a month with far more leavers than those rates predict. A month
is judged only by earlier months, so later data never changes a verdict.

Then, for a flagged month, each segment, reason, term and span of tenure is a possible **cause**.
`_leading_causes` names up to three that explain the excess.

- Customers are **at risk** in a month if they are active at its opening. A `RiskCount` holds one
  month's customers at risk and its leavers, by group.
- A **group** (`RiskGroup`) is the customers who share a billing term, a tenure, and whether a
  renewal is due. A **term** is the billing period, and **tenure** is the months since they joined.
- A **segment** is the customers who share a label of one attribute, such as plan = Pro.
- A month's **excess** is its actual leavers less its expected ones.
- The **norm** (`_Norm`) is what the earlier months have shown to be usual.
- A **spread** is a variance divided by the squared mean. A count that varies by 10% has a spread of
  0.01.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from datetime import date
from functools import cache
from itertools import groupby
from typing import NamedTuple

from churn_etl.metrics.at_risk import NEW_MONTHS, RiskCount, RiskGroup, RiskStep, monthly_counts
from churn_etl.metrics.records import ChurnChange, Retention
from churn_etl.months import add_months, first_day

# A month is unusual if it is this many standard deviations above what was expected. With the extra
# spread that `_extra_spread` allows, chance alone does that about once in eight years.
_Z = 2
# A month this many standard deviations above what was expected is a spike on its own.
_Z_SPIKE = 3.5
#: [figures] An unusual month | It has {_FEWEST_LEAVERS} leavers, follows {_FEWEST_MONTHS} earlier
#: months, and lies {_Z} standard deviations above what was expected. The bar is higher where churn
#: varies more, or history is short
_FEWEST_MONTHS, _FEWEST_LEAVERS = 3, 5
# When 6 to 9 months have been seen, the norm is learnt again without any spike among those months.
_FIRST_MONTHS_REVIEWED = range(6, 10)
# Older months count for less. With each month that passes, a month keeps 95% of its weight in the
# groups' rates, and 70% of its weight in the level, which `_Norm` defines.
_MEMORY, _LEVEL_MEMORY = 0.95, 0.7
# Until its own months show otherwise, a business's churn varies by 8% beyond chance.
_USUAL_SPREAD = 0.08**2
# The last month of each band of tenure.
_BANDS = (1, 2, NEW_MONTHS, 6, 12, 24, 48)
# The spans of tenure that can be named as a cause: their first and last month.
_TENURES = ((1, 1), (1, 2), (1, 3), (1, 6), (1, 12), (4, 12), (13, 24), (13, None), (25, None))
# A cause may hold at most 80% of the expected leavers. Of the excess leavers, it must hold its own
# share and a quarter of the rest: a cause with 20% of the expected leavers needs 40% of the excess.
_MOST_EXPECTED, _LEAST_EXCESS = 0.8, 0.25
# `_FAR_OUT` is a log likelihood ratio that chance gives once in 2,000 times. A second or third
# cause is named only if it has `_LEAST_SHARE_OF_TOP_SCORE`.
_FAR_OUT, _LEAST_SHARE_OF_TOP_SCORE = 5.4, 0.6
# How a sentence names the causes that are not segments. {1} is the cause's value.
_PHRASES = {
    "reason": "for the reason {1}",
    "tenure": "in {1} after joining",
    "billing_months": "on terms of {1} month(s)",
}


class _Cause(NamedTuple):
    """Customers who might explain an unusual month, with their actual and expected leavers."""

    attribute: str
    value: str
    left: float
    expected: float
    # A segment's attribute may have the name of another cause, such as tenure.
    is_segment: bool = False


class _Rates:
    """The monthly rate of leaving of each group of customers, learnt from the months so far.

    A group belongs to several nested **pools**, from everyone with its term down to its band of
    tenure. Where a pool has had few leavers, its rate is drawn towards that of the next wider pool.
    """

    def __init__(self) -> None:
        self._at_risk: dict[tuple[int, ...], float] = defaultdict(float)
        self._left: dict[tuple[int, ...], float] = defaultdict(float)

    @staticmethod
    def _pools(group: RiskGroup) -> list[tuple[tuple[int, ...], float]]:
        """Returns the group's pools, widest first, each with the weight of its prior.

        A pool's prior is the rate of the next wider pool, and its weight is a number of imaginary
        leavers. With a weight of 30, a pool needs about 30 leavers before its own rate counts as
        much.

        The widest pool is everyone with the same term and renewal flags, and the narrowest is those
        of them in one band of tenure (`_BANDS`). Between them, band -1 pools all whose tenure is
        over `NEW_MONTHS`.
        """
        kind, band = group[:3], bisect_left(_BANDS, group.tenure)
        if group.tenure <= NEW_MONTHS:
            return [(kind, 0.5), ((*kind, band), 2)]
        return [(kind, 0.5), ((*kind, -1), 2), ((*kind, band), 30)]

    def learn(self, count: RiskCount, scale: float) -> None:
        """Adds a month, with its leavers multiplied by `scale`, and fades the earlier months."""
        for sums in (self._at_risk, self._left):
            for pool in sums:
                sums[pool] *= _MEMORY
        for group, customers in count.at_risk.items():
            for pool, _ in self._pools(group):
                self._at_risk[pool] += customers
                self._left[pool] += scale * count.left.get(group, 0)

    def expect(self, at_risk: Mapping[RiskGroup, float]) -> tuple[dict[RiskGroup, float], float]:
        """Returns each group's expected leavers, and the variance of their total.

        The variance has two parts: chance, and the uncertainty of the rates themselves.
        """
        expected, variance = {}, 0.0
        pool_errors: dict[tuple[int, ...], float] = defaultdict(float)
        for group, customers in at_risk.items():
            # The widest pool starts from a guess: 20% leave at a renewal, and 3% in another month.
            # The guess has so little weight that the first renewals are never unusual.
            rate = 0.2 if group.is_due or group.may_be_due else 0.03
            # The relative error that each pool's estimate passes on to this group's rate.
            errors: dict[tuple[int, ...], float] = {}
            for pool, prior in self._pools(group):
                exposure, leavers = self._at_risk[pool] + prior / rate, self._left[pool] + prior
                errors = {wider: e * prior / rate / exposure for wider, e in errors.items()}
                errors[pool], rate = leavers**-0.5, leavers / exposure
            expected[group] = customers * rate
            variance += customers * rate * (1 - rate)
            for pool, error in errors.items():
                pool_errors[pool] += customers * rate * error
        return expected, variance + sum(pool_error**2 for pool_error in pool_errors.values())


def _upper_limit(expected: float, spread: float, z: float) -> float:
    """Returns the number of leavers that is `z` standard deviations above the expected number.

    It takes the count to have a gamma distribution with this spread, and uses the Wilson-Hilferty
    approximation to its quantile. The spread is capped at 4, because the approximation fails for
    large ones, and the 0.5 allows for counts being whole numbers.
    """
    spread = min(spread, 4)
    return expected * (1 - spread / 9 + z * math.sqrt(spread) / 3) ** 3 + 0.5


class _Norm:
    """What is usual for a business, learnt one month at a time.

    It holds each group's rate of leaving, the **level** (one factor on all those rates, which
    follows recent months), and how far earlier months missed their expectations.
    """

    def __init__(self, counts: Iterable[RiskCount] = ()) -> None:
        self._rates = _Rates()
        self._level_sum = self._level_weight = 0.0
        # For each month so far: its squared relative error, and the spread that chance explains.
        self._errors: list[tuple[float, float]] = []
        self.unusual_in_a_row = 0
        # Whether the latest month was unusual by a wide margin, or was not the first in a row.
        self.is_in_spike = False
        for count in counts:
            self.judge(count)

    def judge(self, count: RiskCount) -> dict[RiskGroup, float] | None:
        """Learns from the next month, and says whether that month had unusually many leavers.

        It returns each group's expected leavers if the month is unusual, and otherwise None.
        `count` must have some customers at risk.
        """
        usual, variance = self._rates.expect(count.at_risk)
        left, total = sum(count.left.values()), sum(usual.values())
        # The level is the recent months' mean ratio of actual to usual leavers, drawn towards 1.
        level = 1 + self._level_sum / (self._level_weight + 1 / _USUAL_SPREAD)
        expected, chance = level * total, variance / total**2
        spread = chance + _extra_spread(self._errors)
        can_tell = len(self._errors) >= _FEWEST_MONTHS and left >= _FEWEST_LEAVERS
        is_unusual = can_tell and left > _upper_limit(expected, spread, _Z)
        self.unusual_in_a_row = self.unusual_in_a_row + 1 if is_unusual else 0
        # An unusual month is learnt only in part, so that it does not hide the next. The cap rises
        # with each such month in a row, so a lasting rise becomes the norm.
        cap = _upper_limit(expected, spread, self.unusual_in_a_row) if is_unusual else left
        learnt = min(left, cap)
        self._rates.learn(count, learnt / left if left else 1)
        self._level_sum = _LEVEL_MEMORY * self._level_sum + (learnt / total - 1) / spread
        self._level_weight = _LEVEL_MEMORY * self._level_weight + 1 / spread
        capped = min(left, _upper_limit(expected, spread, _Z_SPIKE))
        self.is_in_spike = self.unusual_in_a_row > 1 or (is_unusual and left > capped)
        self._errors.append(((capped / expected - 1) ** 2, chance))
        return {group: level * leavers for group, leavers in usual.items()} if is_unusual else None


def _unusual_months(counts: Sequence[RiskCount]) -> Iterator[tuple[int, dict[RiskGroup, float]]]:
    """Yields the index of each month with too many leavers, and each group's expected leavers.

    A **spike** is a very unusual month, or several unusual ones in a row, after which churn is as
    it was. The norm forgets a spike once it is over. Otherwise a bad February and March would hide
    a doubling in September.
    """
    months = [(index, count) for index, count in enumerate(counts) if count.at_risk]
    # During a run of unusual months, `before_rise` is the norm as it was before the first of them.
    norm, before_rise = _Norm(), None
    for seen, (index, count) in enumerate(months):
        if seen in _FIRST_MONTHS_REVIEWED and not before_rise:
            norm = _Norm(_without_early_spikes([count for _, count in months[:seen]]))
        before = deepcopy(norm)
        if expected := norm.judge(count):
            yield index, expected
            before_rise = before_rise or before
        elif before_rise:
            # The run is over. Go back to the old norm if the run was a spike, and this month is
            # ordinary by that norm too.
            if before.is_in_spike and not before_rise.judge(count):
                norm = before_rise
            before_rise = None


def _without_early_spikes(counts: Sequence[RiskCount]) -> list[RiskCount]:
    """Returns a business's first months without those that were spikes.

    The very first months have no past to be judged by, so a spike there would be learnt as the
    norm. This judges them in reverse order, each by the months after it.
    """
    norm, spikes = _Norm(), set[int]()
    for index in reversed(range(len(counts))):
        norm.judge(counts[index])
        if norm.is_in_spike:
            spikes.update(range(index, index + norm.unusual_in_a_row))
    return [count for index, count in enumerate(counts) if index not in spikes]


def _extra_spread(past_errors: Sequence[tuple[float, float]]) -> float:
    """Returns how much this business's churn varies from month to month beyond chance, as a spread.

    `past_errors` has each earlier month's squared relative error, and the part of it that chance
    would give. The estimate is a weighted mean of their differences over the last 36 months, in
    which `_USUAL_SPREAD` counts as two more months. The weights depend on the estimate, so it is
    worked out three times.
    """
    spread, prior_months = _USUAL_SPREAD, 2
    for _ in range(3):
        # A month with few leavers is mostly chance, so it gets little weight.
        weighted = [((spread / (spread + c)) ** 2, error - c) for error, c in past_errors[-36:]]
        months = prior_months + sum(weight for weight, _ in weighted)
        total = prior_months * _USUAL_SPREAD + sum(weight * extra for weight, extra in weighted)
        spread = max(total / months, _USUAL_SPREAD / 4)
    # Add a margin, because such variation has a long tail. It is wider while there are few months.
    return spread * (1.3 + 4 / months)


def _segment_expected(
    own: Sequence[RiskCount],
    rates: Sequence[Mapping[RiskGroup, float]],
    weights: Sequence[float],
    prior: tuple[float, float],
) -> float:
    """Returns the leavers that one segment should have had in the month that is being explained.

    Say that everyone's expected rates give 10 leavers among the segment's customers, and that the
    segment has long lost twice as many as everyone's rates gave. The result is then about 20.

    - `own` has the segment's counts for every month.
    - `weights` has one weight for each earlier month, so its length is the explained month's index.
    - `rates` has everyone's actual rates in the earlier months, and last their expected rates in
      the explained one.
    - `prior` is imaginary leavers, actual and expected, that are added to the segment's past. They
      keep a short past from giving an extreme ratio.
    """
    left: dict[RiskGroup, float] = defaultdict(float)
    at_common_rates: dict[RiskGroup, float] = defaultdict(float)
    for count, rate, weight in zip(own, rates, weights, strict=False):
        for group, customers in count.at_risk.items():
            left[group] += weight * count.left.get(group, 0)
            at_common_rates[group] += weight * customers * rate.get(group, 0)
    overall = (sum(left.values()) + prior[0]) / (sum(at_common_rates.values()) + prior[1])
    # Each group has its own ratio to everyone's rate. It is drawn towards the segment's overall
    # ratio, which counts as 20 more expected leavers.
    return sum(
        customers
        * rates[-1].get(group, 0)
        * (left[group] + 20 * overall)
        / (at_common_rates[group] + 20)
        for group, customers in own[len(weights)].at_risk.items()
    )


def _term_and_tenure_causes(count: RiskCount, expected: dict[RiskGroup, float]) -> Iterator[_Cause]:
    """Yields a possible cause for each billing term, and for each span of tenure in `_TENURES`."""
    chosen = {
        ("billing_months", str(term or "under 1")): [g for g in expected if g.term == term]
        for term in sorted({group.term for group in expected})
    }
    for low, high in _TENURES:
        name = (
            "month 1"
            if high == 1
            else f"months {low} to {high}"
            if high
            else f"month {low} or later"
        )
        chosen["tenure", name] = [g for g in expected if low <= g.tenure <= (high or math.inf)]
    for key, groups in chosen.items():
        yield _Cause(
            *key, sum(count.left.get(g, 0) for g in groups), sum(expected[g] for g in groups)
        )


def _evidence(left: float, expected: float) -> float:
    """Returns how far a count is from the expected one, as a Poisson log likelihood ratio."""
    return (left * math.log(left / expected) if left else 0) - left + expected


def _leading_causes(causes: Sequence[_Cause], left: int, expected: float) -> list[_Cause]:
    """Returns up to three causes that explain a month's excess of leavers, the strongest first.

    `left` and `expected` are the whole month's. The list is empty if the rise is spread evenly.
    """
    everywhere, scored = _evidence(left, expected), []
    for cause in causes:
        # The cause's share of the expected leavers, and its share of the excess.
        share, held = cause.expected / expected, (cause.left - cause.expected) / (left - expected)
        if 0 < share <= _MOST_EXPECTED and held >= share + (1 - share) * _LEAST_EXCESS:
            own = _evidence(cause.left, cause.expected)
            rest = _evidence(left - cause.left, expected - cause.expected)
            # Keep a cause if it alone explains the month better than a rise everywhere does, or if
            # its rise is far greater than that of the other customers.
            if own > everywhere + 1 or own + rest > everywhere + _FAR_OUT:
                # Halve the score of monthly terms. Any rise shows most there, because customers on
                # longer terms can seldom leave.
                is_monthly = cause[:2] == ("billing_months", "1") and not cause.is_segment
                scored.append((own / 2 if is_monthly else own, cause))
    scored.sort(key=lambda pair: (-pair[0], pair[1]))
    # A far weaker cause is usually the same customers again. The spans of tenure overlap, so only
    # the strongest of them is named.
    strong = [cause for score, cause in scored if score >= _LEAST_SHARE_OF_TOP_SCORE * scored[0][0]]
    repeats = [c for c in strong if c.attribute == "tenure" and not c.is_segment][1:]
    return [cause for cause in strong if cause not in repeats][:3]


def churn_changes(
    steps: Sequence[RiskStep], attributes: Sequence[str], months: range
) -> Iterator[ChurnChange]:
    """Yields the rows of `churn_changes`: one for each cause of each unusual month.

    A month without a clear cause gets one row. `steps` are the monthly changes in the number of
    active customers, from `at_risk.risk_steps`. A step's `position` says what its `label` is a
    value of: 0 is everyone, 1 is the first of the names in `attributes`, and the position after the
    last of them is the reason for leaving.
    """
    segments = defaultdict(list)
    for step in steps:
        segments[step.position, step.label].append(step)
    everyone = [*monthly_counts(segments.pop((0, ""), []), months)]
    unusual, pooled = dict(_unusual_months(everyone)), [count.coarse() for count in everyone]

    @cache
    def history(position: int, label: str) -> list[RiskCount]:
        """Returns the monthly counts of one segment, or of one reason for leaving."""
        own = [count.coarse() for count in monthly_counts(segments[position, label], months)]
        if position <= len(attributes):
            return own
        # A reason has no customers of its own: everyone is at risk of leaving for it.
        return [
            RiskCount(all_.at_risk, count.left) for all_, count in zip(pooled, own, strict=True)
        ]

    for index, by_group in unusual.items():
        count = everyone[index]
        left, expected = int(sum(count.left.values())), sum(by_group.values())
        rates = [c.rates() for c in (*pooled[:index], RiskCount(count.at_risk, by_group).coarse())]
        weights = [0 if past in unusual else _MEMORY ** (index - past) for past in range(index)]
        causes = [*_term_and_tenure_causes(count, by_group)]
        for (position, label), own in segments.items():
            own_left = sum(step.leavers for step in own if step.month == months[index])
            if own_left >= _LEAST_EXCESS * (left - expected):
                # Until it shows otherwise, a segment is like everyone, and a reason is rare.
                is_segment = position <= len(attributes)
                prior = (3, 3) if is_segment else (0.5, 1)
                usual = _segment_expected(history(position, label), rates, weights, prior)
                name = attributes[position - 1] if is_segment else "reason"
                causes.append(_Cause(name, label, own_left, usual, is_segment))
        named = [
            (c.attribute, c.value, c.left - c.expected)
            for c in _leading_causes(causes, left, expected)
        ]
        for rank, cause in enumerate(named or [(None, None, left - expected)], 1):
            yield ChurnChange(first_day(months[index]), left, expected, rank, *cause)


def sentences(retention: Retention) -> dict[date, str]:
    """Returns a sentence for each unusual month that says what happened, and among whom.

    For example: "Churn rose to 4.1% in May 2025: 41 left where 20 were expected, mostly where plan
    is Pro (15 more than usual)."

    `retention` holds the run's result tables, and its `changes` are the rows of `churn_changes`. If
    a month's `churn_rate` is None, its sentence gives no rate. The sentences hold the user's
    labels, so the caller must escape them.
    """
    rates = {month.month: month.churn_rate for month in retention.months}
    segments = {(segment.attribute, segment.value) for segment in retention.segments}
    told: dict[date, str] = {}
    for month, causes in groupby(retention.changes, lambda change: change.month):
        first, *others = causes
        previous = add_months(month, -1)
        rate, rate_before = rates[month], rates.get(previous)
        verb = "stayed high" if previous in told else "was high"
        if rate is None:
            opening = f"Churn {verb}"
        elif rate_before is not None and round(rate, 3) > round(rate_before, 3):
            opening = f"Churn rose to {rate:.1%}"
        else:
            opening = f"Churn {verb}, at {rate:.1%},"
        told[month] = (
            f"{opening} in {month:%B %Y}: {first.churned:,} left where {first.expected:,.0f}"
            f" {'was' if round(first.expected) == 1 else 'were'} expected,"
            f" {_among(first, others, segments)}."
        )
    return told


def _among(first: ChurnChange, others: Sequence[ChurnChange], segments: Container[object]) -> str:
    """Returns a month's causes in words, and says so if they count the same leavers twice.

    `first` is the strongest cause. The words begin with "mostly" if it holds over half of the
    month's excess, and otherwise with "partly". `segments` has each segment's attribute and value.
    """
    if not first.attribute:
        return "across all kinds of customer"
    excess, causes = first.churned - first.expected, (first, *others)
    extent = "mostly" if 2 * first.excess > excess else "partly"
    overlap = sum(cause.excess for cause in causes) > excess + first.excess / 2
    caveat = ". These are largely the same customers" if others and overlap else ""
    return f"{extent} {' and '.join(_cause_in_words(c, segments) for c in causes)}{caveat}"


def _cause_in_words(cause: ChurnChange, segments: Container[object]) -> str:
    """Returns a phrase such as "where plan is Pro (12 more than usual)"."""
    phrases = {} if (cause.attribute, cause.value) in segments else _PHRASES
    phrase = phrases.get(str(cause.attribute), "where {0} is {1}")
    return f"{phrase.format(cause.attribute, cause.value)} ({cause.excess:,.0f} more than usual)"
