"""The share that has left, for each value of each attribute."""

from collections.abc import Sequence

from churn_etl.report import charts, formats
from churn_etl.report.markup import Html, note, scrolling, section, tag
from churn_etl.report.overview import Overview, stands_out
from churn_etl.retention.records import Segment

MOST_VALUES = 12
_HEADER = ("Segment", "", "Have left", "95% interval", "Customers lost", "Monthly charges lost")
_ABOVE = "\N{BLACK UP-POINTING TRIANGLE}"


def share_axis(segments: Sequence[Segment]) -> charts.Axis:
    return charts.Axis.reaching(max(segment.upper for segment in segments), least_step=0.01)


def share_bar(segment: Segment, axis: charts.Axis, overall_share: float) -> Html:
    overall = min(100, axis.position(overall_share))
    return charts.track(
        f"{segment.churned:,} of {segment.customers:,} have left: "
        f"{formats.percent(segment.churned_share, 2)} "
        f"(95% interval {formats.interval(segment.lower, segment.upper)})",
        charts.span(0, axis.position(segment.churned_share), "bar"),
        charts.span(axis.position(segment.lower), axis.position(segment.upper), "whisker"),
        charts.span(overall, overall, "mark"),
    )


def segment_section(segments: Sequence[Segment], overview: Overview) -> Html:
    title = "Who has left"
    if not segments:
        return section("segments", title, note("There is no customer as of this date."))
    by_attribute: dict[str, list[Segment]] = {}
    for segment in segments:
        by_attribute.setdefault(segment.attribute, []).append(segment)
    overall = overview.left_share
    groups = sorted(by_attribute.values(), key=lambda group: -_excess_leavers(group, overall))
    axis = share_axis([segment for group in groups for segment in _largest(group)])
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in _HEADER)))
    bodies = (_rows(group, axis, overall) for group in groups)
    return section(
        "segments",
        title,
        note(
            "The share of each segment's customers who have left, over the whole history. The "
            f"dashed line is everyone's, {formats.percent(overall)}. The whisker is the 95% "
            f"interval: a wide one means too few customers to tell. {_ABOVE} marks a segment "
            "whose whole interval is above the line. Attributes that divide leavers from stayers "
            "most come first. All are today's, since the inputs do not date them, and a "
            "difference need not be a cause."
        ),
        scrolling(tag("table", head, *bodies, id="segment-table", class_="numbers bars")),
    )


def _excess_leavers(group: Sequence[Segment], overall_share: float) -> float:
    return sum(max(0, segment.churned - segment.customers * overall_share) for segment in group)


def _largest(group: Sequence[Segment]) -> list[Segment]:
    largest = sorted(group, key=lambda segment: -segment.customers)[:MOST_VALUES]
    return sorted(largest, key=lambda segment: -segment.churned_share)


def _rows(group: Sequence[Segment], axis: charts.Axis, overall_share: float) -> Html:
    name = formats.attribute_name(group[0].attribute)
    if len(group) > MOST_VALUES:
        name += f" (the {MOST_VALUES} largest of {len(group):,}; segment_churn has all)"
    rows = [tag("tr", tag("th", name, colspan=str(len(_HEADER)), scope="rowgroup"), class_="group")]
    for segment in _largest(group):
        flag = f"{_ABOVE} " if stands_out(segment, overall_share) else ""
        cells = (
            share_bar(segment, axis, overall_share),
            flag + formats.percent(segment.churned_share),
            formats.interval(segment.lower, segment.upper),
            f"{segment.churned:,} of {segment.customers:,}",
            formats.money(segment.monthly_revenue_lost),
        )
        value = formats.segment_value(segment.attribute, segment.value)
        rows.append(tag("tr", tag("th", value, scope="row"), *(tag("td", c) for c in cells)))
    return tag("tbody", *rows)
