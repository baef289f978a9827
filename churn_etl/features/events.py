"""Features of an event log, such as logins: counts, sums, means and the days since the last event.

A **cutoff** is a day from which features look back, and `cutoff_index` its position in the sorted
list of cutoffs. A **window** is the last so many days before it. A **measure** is a number that
each event has, such as a login's minutes. `tag` is a prefix that keeps one log's columns apart from
another's.

A log's `rows` have the customer, the event's `date` and a column for each measure. `cutoffs` must
be sorted. A `Feature` takes its name, type and SQL, then the group of related features that count
as one reason for a score, and then the sentence that explains it.
"""

import re
from collections.abc import Sequence
from datetime import date, timedelta

from pyspark.sql import DataFrame

from churn_etl.engine.windows import with_neighbours
from churn_etl.features.model import Feature
from churn_etl.ledger.days import at_each_cutoff, count_days_reached
from churn_etl.ledger.model import EventLog
from churn_etl.schema import ID
from churn_etl.sql import aggregate, count_where, extend, literal, pick, repeat, select, where


def event_totals(log: EventLog, tag: str, cutoffs: Sequence[date]) -> DataFrame:
    """Returns each customer's totals of the log's events, for each `cutoff_index`.

    With the tag `log0` and a window of 30 days, `log0_count_30` counts the events. Each measure has
    its sum, in a column that ends `_sum_30`, and its number of non-null values, in `_known_30`.
    `log0_last` is the date of the latest event before the cutoff.

    A customer has no row until the cutoff after their first event. Where the longest window holds
    no event, the totals are null or 0.
    """
    measures = {}
    for days in log.windows:
        inside = f"age <= {days}"
        measures[f"{tag}_count_{days}"] = count_where(inside)
        for column in log.measures.values():
            measures[f"{tag}_{column}_sum_{days}"] = f"sum({where(inside, column)})"
            measures[f"{tag}_{column}_known_{days}"] = f"count({where(inside, column)})"
    cutoff, last = pick(cutoffs, "cutoff_index"), f"{tag}_last"
    aged = extend(_at_near_cutoffs(log, cutoffs), {"age": f"datediff({cutoff}, date)"})
    totals = aggregate(aged, [ID, "cutoff_index"], {**measures, last: "max(date)"})
    if len(cutoffs) == 1:
        return totals
    # A cutoff with no recent event has no row yet, but needs the last event's date. So repeat each
    # row for the cutoffs before the customer's next row. Only the original keeps its totals.
    totals = with_neighbours(totals, [ID], "cutoff_index", after={"next_index": "cutoff_index"})
    carried = repeat(totals, f"coalesce(next_index, {len(cutoffs)}) - cutoff_index", "later")
    own = {name: where("later = 0", name) for name in measures}
    return select(carried, {"cutoff_index": "cutoff_index + later", **own}, keep=[ID, last])


def _at_near_cutoffs(log: EventLog, cutoffs: Sequence[date]) -> DataFrame:
    """Returns each event once for each `cutoff_index` whose longest window holds it.

    An event always goes to the first cutoff after it too, since it may be the customer's last.
    """
    earlier = log.rows.where(f"date < {literal(cutoffs[-1])}")
    if len(cutoffs) == 1:
        return at_each_cutoff(earlier, cutoffs)
    window_starts = [cutoff - timedelta(days=max(log.windows)) for cutoff in cutoffs]
    rows = extend(earlier, {"first_index": count_days_reached(cutoffs[:-1], "date")})
    count = f"greatest({count_days_reached(window_starts, 'date')} - first_index, 1)"
    return extend(repeat(rows, count, "nth"), {"cutoff_index": "first_index + nth"})


def event_features(name: str, log: EventLog, tag: str) -> list[Feature]:
    """Returns the features of the log called `name`, as SQL over `event_totals`."""
    events = _in_words(name)
    # "logins" gives "login", but "status" and "activities" stay as they are.
    one = re.sub(r"(?<=[^seiu])s$", "", events)
    many = events if one == events else f"{one}(s)"
    features = []
    for days in log.windows:
        lately = f"in the last {days} days"
        features.append(
            Feature(
                f"{name}_count_{days}d",
                "integer",
                f"coalesce({tag}_count_{days}, 0)",
                name,
                f"{{}} {many} {lately}",
                if_zero=f"no {events} {lately}",
                meaning=f"The number of events {lately}.",
            )
        )
        for measure, column in log.measures.items():
            total, known = (f"{tag}_{column}_{part}_{days}" for part in ("sum", "known"))
            subject, group = f"{_in_words(measure)} of {events}", f"{name}.{measure}"
            features += [
                Feature(
                    f"{name}_{measure}_sum_{days}d",
                    "double",
                    f"coalesce({total}, 0D)",
                    name,
                    f"{subject} came to {{}} {lately}",
                    meaning=f"The sum of the measure {lately}. 0 without events.",
                ),
                Feature(
                    f"{name}_{measure}_avg_{days}d",
                    "double",
                    f"{total} / nullif({known}, 0)",
                    group,
                    f"{subject} averaged {{}} {lately}",
                    meaning=f"The mean of the measure's known values {lately}. Null without one.",
                ),
            ]
    since = Feature(
        f"{name}_days_since_last",
        "integer",
        f"datediff(cutoff, {tag}_last)",
        name,
        f"last {one} {{}} day(s) ago",
        if_null=f"no {events} so far",
        meaning="Days from the latest event to the cutoff. Null without an event.",
    )
    return [*features, since]


def _in_words(name: str) -> str:
    """Returns a name as it reads in a feature's sentence, where braces would be placeholders."""
    return name.replace("_", " ").replace("{", "(").replace("}", ")")
