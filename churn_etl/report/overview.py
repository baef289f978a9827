"""The headline numbers, which the page's first screen and the terminal share."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from churn_etl.report import formats
from churn_etl.retention.records import Month, Retention, Segment

# A whole year, so that no season counts twice.
RECENT_MONTHS = 12
WORST_SEGMENTS = 5


@dataclass(frozen=True)
class Period:
    """One or more consecutive months, taken together."""

    months: Sequence[Month]

    @property
    def name(self) -> str:
        return formats.period(self.months[0].month, self.months[-1].month)

    @property
    def churned(self) -> int:
        return sum(month.churned for month in self.months)

    @property
    def churned_a_month(self) -> float:
        return self.churned / len(self.months)

    @property
    def churn_rate(self) -> float | None:
        """Pooled, so that a month of ten customers weighs less than a month of ten thousand."""
        exposed = sum(month.active_start for month in self.months)
        return self.churned / exposed if exposed else None

    @property
    def lost_a_month(self) -> Decimal:
        return self.revenue("lost") / len(self.months)

    def revenue(self, movement: str) -> Decimal:
        return sum((getattr(month, f"revenue_{movement}") for month in self.months), Decimal(0))


def year_before(months: Sequence[Month], end: int) -> Period:
    return Period(months[max(0, end - RECENT_MONTHS) : end])


@dataclass(frozen=True)
class Overview:
    # None until a whole month has passed.
    recent: Period | None
    # The year before `recent`, when the data holds all of it.
    previous: Period | None
    customers: int
    left: int
    worst_segments: Sequence[Segment]

    @property
    def left_share(self) -> float:
        return self.left / self.customers if self.customers else 0.0


def summarise(retention: Retention) -> Overview:
    months, segments = retention.months, retention.segments
    # Every attribute divides the same customers, so any one gives the totals.
    everyone = [segment for segment in segments if segment.attribute == segments[0].attribute]
    customers = sum(segment.customers for segment in everyone)
    left = sum(segment.churned for segment in everyone)
    has_two_years = len(months) >= 2 * RECENT_MONTHS
    return Overview(
        recent=year_before(months, len(months)) if months else None,
        previous=year_before(months, len(months) - RECENT_MONTHS) if has_two_years else None,
        customers=customers,
        left=left,
        worst_segments=_worst(segments, left / customers) if left else [],
    )


def stands_out(segment: Segment, overall_share: float) -> bool:
    """Whether chance is an unlikely reason for its share being above everyone's."""
    return segment.churned_share > overall_share and segment.lower > overall_share


def _worst(segments: Sequence[Segment], overall_share: float) -> list[Segment]:
    """By leavers beyond the overall share: by share small segments win, by count large ones."""
    ranked = sorted(
        (segment for segment in segments if stands_out(segment, overall_share)),
        key=lambda segment: segment.customers * overall_share - segment.churned,
    )
    return ranked[:WORST_SEGMENTS]


def headline(retention: Retention) -> list[str]:
    """Two or three lines for the terminal."""
    overview = summarise(retention)
    recent = overview.recent
    ever = f"{overview.left:,} of {formats.counted(overview.customers, 'customer')} left"
    if recent is None:
        lines = [
            f"As of {formats.day(retention.as_of)}: {ever}.",
            "No whole month has passed, so there is no monthly churn yet.",
        ]
    else:
        last = recent.months[-1]
        rate = "" if recent.churn_rate is None else f" ({formats.percent(recent.churn_rate, 2)})"
        lines = [
            f"{formats.counted(last.active_end, 'customer')} active on "
            f"{formats.month_end(last.month)}.",
            f"{recent.name}: {formats.rounded(recent.churned_a_month)} left a month{rate}, "
            f"taking {formats.rounded(recent.lost_a_month)} of monthly billing."
            if recent.churned or recent.lost_a_month
            else f"{recent.name}: no churn.",
        ]
    for worst in overview.worst_segments[:1]:
        name = " ".join(formats.segment_name(worst.attribute, worst.value).split())
        lines.append(
            f"Losing the most: {name} ({formats.percent(worst.churned_share)} have left, "
            f"against {formats.percent(overview.left_share)} of all)."
        )
    return lines
