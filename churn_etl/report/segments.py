"""Chooses which segments the report shows, and finds those with unusually high churn.

A *segment* is the customers who share one value of an attribute, such as the plan "Pro". Its
*excess* is how many more of them left in the last year than the overall churn rate predicts. It
*stands out* if the excess is more than chance explains. `months_at_risk` adds up the segment's
active customers over the months of that year.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from statistics import NormalDist

from churn_etl.metrics.estimates import wilson_interval
from churn_etl.metrics.records import Segment, SegmentMonth
from churn_etl.report import formats
from churn_etl.report.overview import MonthSpan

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
    # Each attribute's largest segments. The attributes with the most excess come first.
    attributes: Mapping[str, Sequence[ComparedSegment]]
    # How many values there are in all, for each attribute that has several.
    sizes: Mapping[str, int]
    # Sorted by excess. Sorting by rate would favour small segments, and by count large ones.
    standing_out: Sequence[ComparedSegment]
    least_departures = LEAST_DEPARTURES

    @property
    def worst(self) -> Sequence[ComparedSegment]:
        """Returns the first that stand out, naming the same customers only once.

        Two attributes may divide customers alike, such as a plan and its price band. Their
        segments then have exactly the same departures and months at risk.
        """
        attributes: dict[tuple[int, int], str] = {}
        distinct = [
            row
            for row in self.standing_out
            for s in [row.segment]
            if attributes.setdefault((s.departures, s.months_at_risk), s.attribute) == s.attribute
        ]
        return distinct[:WORST_SEGMENTS]


@dataclass(frozen=True)
class SegmentYear:
    """One segment's monthly recurring revenue (MRR) over the last year."""

    name: str
    # The year's months, and the segment's rows of segments month in which it has one.
    months: Sequence[date]
    rows: Mapping[date, SegmentMonth]

    @property
    def year(self) -> MonthSpan:
        """Returns the segment's rows within the year, for adding up."""
        return MonthSpan([self.rows[month] for month in self.months if month in self.rows])

    @property
    def opening(self) -> Decimal:
        """Returns the segment's MRR at the start of the year."""
        first = self.rows.get(self.months[0])
        return first.mrr_opening if first else Decimal(0)

    @property
    def closings(self) -> list[Decimal]:
        """Returns the segment's MRR at the end of each month, with 0 where it has no row."""
        return [self.rows[m].mrr_closing if m in self.rows else Decimal(0) for m in self.months]

    @property
    def customers(self) -> int:
        """Returns the segment's customers at the end of the year."""
        last = self.rows.get(self.months[-1])
        return last.customers_closing if last else 0

    @property
    def retention(self) -> tuple[float | None, float | None]:
        """Returns the net and the gross retention of MRR over the year, where they are known."""
        last = self.rows.get(self.months[-1])
        return (last.net_mrr_retention_12m, last.gross_mrr_retention_12m) if last else (None, None)


def segment_years(
    rows: Sequence[SegmentMonth], year: MonthSpan, order: Sequence[str]
) -> dict[str, list[SegmentYear]]:
    """Returns each attribute's segments that had MRR in `year`, the largest first.

    The attributes in `order` come first. An attribute with only one such segment is left out.
    """
    months = [month.month for month in year.months]
    found: dict[str, dict[str, dict[date, SegmentMonth]]] = {name: {} for name in order}
    for row in rows if months else ():
        found.setdefault(row.attribute, {}).setdefault(row.value, {})[row.month] = row
    years = {}
    for attribute, values in found.items():
        segments = (
            SegmentYear(formats.value_name(value, values), months, by_month)
            for value, by_month in values.items()
        )
        paying = [segment for segment in segments if segment.opening or any(segment.closings)]
        if len(paying) > 1:
            years[attribute] = sorted(paying, key=lambda segment: -segment.closings[-1])
    return years


def compare_segments(segments: Sequence[Segment], overall_rate: float | None) -> SegmentComparison:
    """Returns the segments to show, and those whose churn is clearly above `overall_rate`."""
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
    """Returns an attribute's largest segments by falling churn rate, with hidden rates last."""
    largest = sorted(group, key=lambda row: (-row.segment.months_at_risk, -row.segment.customers))
    return sorted(
        largest[:MOST_VALUES],
        key=lambda row: (
            row.segment.monthly_churn_rate is None,
            -row.segment.departures / (row.segment.months_at_risk or 1),
        ),
    )
