"""Chooses which segments the report shows, and finds those with unusually high churn.

A *segment* is the customers who share one value of an attribute, such as the plan "Pro". Its
*excess* is how many more of them left in the last year than the overall churn rate predicts. It
*stands out* if the excess is more than chance explains. `months_at_risk` adds up the segment's
active customers over the months of that year, and `departures` counts those who left in them.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from churn_etl.metrics.estimates import wilson_interval
from churn_etl.metrics.records import Segment
from churn_etl.report import formats

#: [report] Who leaves | {MOST_ATTRIBUTES} attributes, of {MOST_VALUES} values. Up to
#: {WORST_SEGMENTS} segments are marked as standing out
MOST_ATTRIBUTES = 30
MOST_VALUES = 12
WORST_SEGMENTS = 5
#: [figures] A segment that stands out | It has {LEAST_DEPARTURES} departures, and passes a 5% test
#: with Bonferroni's correction
# With fewer departures, the test finds patterns in noise.
LEAST_DEPARTURES = 5


@dataclass(frozen=True)
class ComparedSegment:
    """A segment, its label for a reader, and how its churn compares with everyone's."""

    segment: Segment
    name: str
    # Departures beyond those that everyone's rate would give.
    excess: float
    stands_out: bool

    @property
    def interval(self) -> tuple[float, float]:
        """Returns the 95% interval of the segment's monthly churn rate."""
        return wilson_interval(self.segment.departures, self.segment.months_at_risk)


@dataclass(frozen=True)
class SegmentComparison:
    """The segments that the report shows, and those that stand out."""

    # Each attribute's largest segments. The attributes with the most excess come first.
    attributes: Mapping[str, Sequence[ComparedSegment]]
    # How many values there are in all, for each attribute that has several.
    sizes: Mapping[str, int]
    # Sorted by excess. Sorting by rate would favour small segments, and by count large ones.
    standing_out: Sequence[ComparedSegment]
    least_departures = LEAST_DEPARTURES

    @property
    def worst(self) -> Sequence[ComparedSegment]:
        """Returns the segments that stand out most, without naming the same customers twice.

        Two attributes may divide customers alike, such as a plan and its price band. Their segments
        then have exactly the same departures and months at risk, and only the first is kept.
        """
        attributes: dict[tuple[int, int], str] = {}
        distinct = [
            row
            for row in self.standing_out
            for s in [row.segment]
            if attributes.setdefault((s.departures, s.months_at_risk), s.attribute) == s.attribute
        ]
        return distinct[:WORST_SEGMENTS]


def compare_segments(segments: Sequence[Segment], overall_rate: float | None) -> SegmentComparison:
    """Returns the segments to show, and those whose churn is clearly above `overall_rate`.

    `overall_rate` is everyone's monthly churn rate. If it is None, no segment stands out. An
    attribute with only one value is left out.
    """
    by_attribute: dict[str, dict[str, Segment]] = defaultdict(dict)
    for segment in segments:
        by_attribute[segment.attribute][segment.value] = segment
    with_several_values = {name: values for name, values in by_attribute.items() if len(values) > 1}
    sizes = {name: len(values) for name, values in with_several_values.items()}
    # Raise the threshold with the number of segments (Bonferroni's correction). Otherwise one in
    # forty would stand out by chance alone.
    z_threshold = NormalDist().inv_cdf(1 - 0.025 / max(1, sum(sizes.values())))
    groups = {
        name: [
            _compare_with_everyone(
                segment, formats.value_name(value, values), overall_rate or 0, z_threshold
            )
            for value, segment in values.items()
        ]
        for name, values in with_several_values.items()
    }
    ranked = sorted(groups, key=lambda name: -sum(max(0, row.excess) for row in groups[name]))
    standing_out = (row for group in groups.values() for row in group if row.stands_out)
    return SegmentComparison(
        {name: _largest_by_rate(groups[name]) for name in ranked[:MOST_ATTRIBUTES]},
        sizes,
        sorted(standing_out, key=lambda row: -row.excess),
    )


def _compare_with_everyone(
    segment: Segment, name: str, overall_rate: float, z_threshold: float
) -> ComparedSegment:
    """Returns the segment's excess, and whether it is over `z_threshold` standard deviations."""
    expected = segment.months_at_risk * overall_rate
    excess = segment.departures - expected
    beyond_chance = excess > z_threshold * math.sqrt(expected * (1 - overall_rate)) > 0
    return ComparedSegment(
        segment, name, excess, beyond_chance and segment.departures >= LEAST_DEPARTURES
    )


def _largest_by_rate(group: Sequence[ComparedSegment]) -> list[ComparedSegment]:
    """Returns an attribute's `MOST_VALUES` largest segments, the highest churn rate first.

    Size is by months at risk. A segment whose rate is None, as it is with too few customers, comes
    last.
    """
    largest = sorted(group, key=lambda row: (-row.segment.months_at_risk, -row.segment.customers))
    return sorted(
        largest[:MOST_VALUES],
        key=lambda row: (
            row.segment.monthly_churn_rate is None,
            -row.segment.departures / (row.segment.months_at_risk or 1),
        ),
    )
