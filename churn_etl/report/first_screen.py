"""How many customers, how many leave, what that costs, and who leaves most."""

from churn_etl.report import formats
from churn_etl.report.markup import Html, figure, join, note, table, tag
from churn_etl.report.overview import Overview, Period
from churn_etl.report.segments import share_axis, share_bar
from churn_etl.retention.records import RunFacts


def cautions(run: RunFacts) -> Html:
    """What a reader must know before believing any number."""
    found = []
    if run.late_charges:
        found.append(
            _caution(
                "These dates cannot be trusted.",
                "Many customers are billed more than two months after they left, so revenue is "
                "lost in the wrong months, and a model trained on this data would see the answer.",
                "alarm",
            )
        )
    if run.synthetic:
        found.append(
            _caution("Synthetic data.", "These customers are simulated, and describe no business.")
        )
    elif run.dates_made_up:
        found.append(
            _caution(
                "The dates are made up.",
                "The source file has none. Trust the segments, but nothing shown over time.",
            )
        )
    if run.customers_left_out:
        found.append(
            _caution(
                f"{formats.counted(run.customers_left_out, 'customer')} omitted",
                "from every number, because of rejected rows. See Data quality.",
            )
        )
    return join(found)


def _caution(lead: str, text: str, kind: str = "") -> Html:
    return tag("p", tag("strong", lead), " ", text, class_=f"caution {kind}".strip())


def answers(overview: Overview) -> Html:
    return tag("section", _tiles(overview), _worst_segments(overview), id="overview")


def _tile(anchor: str, question: str, number: str, unit: str, detail: str) -> Html:
    return tag(
        "div",
        tag("h2", question),
        tag("p", tag("b", number), " ", unit, class_="answer"),
        note(detail),
        class_="tile",
        id=anchor,
    )


def _tiles(overview: Overview) -> Html:
    recent = overview.recent
    if recent is None:
        detail = f"{overview.left:,} left. No whole month has passed, so there is no monthly churn."
        tiles = [_tile("active", "Customers", formats.count(overview.customers), "so far", detail)]
    else:
        tiles = [_active(recent), _leaving(recent, overview.previous), _cost(recent)]
    return tag("div", *tiles, class_="tiles")


def _active(recent: Period) -> Html:
    first, last = recent.months[0], recent.months[-1]
    change = last.active_end - first.active_start
    movement = f"{'Up' if change > 0 else 'Down'} {abs(change):,}" if change else "Unchanged"
    return _tile(
        "active",
        "Active customers",
        formats.count(last.active_end),
        f"on {formats.month_end(last.month)}",
        f"{movement} from {first.active_start:,} on {formats.day(first.month)}.",
    )


def _leaving(recent: Period, previous: Period | None) -> Html:
    if recent.churn_rate is None:
        detail = f"{recent.name}: no month began with an active customer."
    else:
        detail = f"{formats.percent(recent.churn_rate, 2)} of customers a month, {recent.name}"
        if previous is not None and previous.churn_rate is not None:
            detail += f"; {formats.percent(previous.churn_rate, 2)} the year before"
        detail += "."
    number = formats.rounded(recent.churned_a_month)
    return _tile("leaving", "Customers leaving", number, "a month", detail)


def _cost(recent: Period) -> Html:
    lost = recent.revenue("lost")
    detail = (
        f"Leavers took {formats.percent(float(lost / recent.revenue('opening')), 2)} of billing "
        f"a month, {recent.name}: monthly bills of {formats.rounded(lost)} in all."
        if lost
        else f"No billing was lost to leavers, {recent.name}."
    )
    return _tile("cost", "Billing lost", formats.rounded(recent.lost_a_month), "a month", detail)


def _worst_segments(overview: Overview) -> Html:
    title, worst = "Segments that lose the most", overview.worst_segments
    if not overview.left:
        return figure(title, "None: no customer has left.")
    overall = (
        f"{overview.left:,} of {formats.counted(overview.customers, 'customer')} "
        f"({formats.percent(overview.left_share)})"
    )
    if not worst:
        return figure(title, f"{overall} left, and no segment is clearly above that share.")
    axis = share_axis(worst)
    rows = (
        (
            formats.segment_name(segment.attribute, segment.value),
            share_bar(segment, axis, overview.left_share),
            formats.percent(segment.churned_share),
            f"{segment.churned:,} of {segment.customers:,}",
            formats.money(segment.monthly_revenue_lost),
        )
        for segment in worst
    )
    header = ("Segment", "", "Have left", "Customers lost", "Monthly charges lost")
    return figure(
        title,
        f"The dashed line is all who have left: {overall}. Ranked by leavers beyond that share.",
        table("worst-segments", header, rows, "numbers bars"),
        note(
            "Whiskers are 95% intervals. Segments overlap, so they do not add up. "
            "They use today's attributes, which are undated."
        ),
    )
