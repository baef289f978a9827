"""Who could have left in each month, and who did, without a row for every customer and month."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.metrics.people import eventful_months
from churn_etl.metrics.segmenting import summed_by_label
from churn_etl.sql import aggregate, extend, month_number, select, where

# Customers are new for this many months after that of their start.
NEW_MONTHS = 3
# Reasons may be free text, and so as many as the leavers.
_MOST_REASONS = 200
_REASON = Attribute("reason", "reason", "string", shown="reason", label="reason")

# cohort, term, phase
_Kind = tuple[int | None, int, int | None]


class Step(NamedTuple):
    """The net `change` in a month in the number of active customers of one kind."""

    # 0 is everyone; the attributes follow, and then the reason.
    position: int
    label: str
    month: int
    # To keep a label's rows few, only its new customers have a cohort, and none an anniversary.
    cohort: int | None
    # In whole months. A renewal is due in the months that are `phase` modulo a longer term.
    # Where the ledger has no such terms, anniversaries stand in.
    term: int
    phase: int | None
    change: int
    leavers: int


class Group(NamedTuple):
    """Customers who are alike in a month."""

    term: int
    is_due: bool
    # Not due, but whole terms after joining: a change of plan may have kept the renewal's date.
    may_be_due: bool
    # Months since that of their start; 0 if only known not to be new.
    tenure: int


class Count(NamedTuple):
    """Those active at a month's opening, and those of them who are not at its close."""

    at_risk: Mapping[Group, float]
    left: Mapping[Group, float]

    def coarse(self) -> "Count":
        """In the groups that a label's steps tell apart."""
        sums: list[dict[Group, float]] = [defaultdict(float), defaultdict(float)]
        for summed, fine in zip(sums, self, strict=True):
            for (term, is_due, _, tenure), count in fine.items():
                newness = tenure if tenure <= NEW_MONTHS else 0
                summed[Group(term, is_due and term > 1, False, newness)] += count
        return Count(*sums)

    def rates(self) -> dict[Group, float]:
        return {group: left / self.at_risk[group] for group, left in self.left.items()}


def counts(steps: Sequence[Step], months: range) -> Iterator[Count]:
    """Of each month, from the steps of one label."""
    by_month = defaultdict(list)
    for step in steps:
        by_month[step.month].append(step)
    active: Counter[_Kind] = Counter()
    for month in months:
        kinds = [((step.cohort, step.term, step.phase), step) for step in by_month[month]]
        left = {kind: step.leavers for kind, step in kinds}
        yield Count(_grouped(active, month), _grouped(left, month))
        active.update({kind: step.change for kind, step in kinds})
        if steps and steps[0].position:
            for kind in [kind for kind in active if kind[0] == month - NEW_MONTHS]:
                active[None, kind[1], kind[2]] += active.pop(kind)


def _grouped(customers: Mapping[_Kind, int], month: int) -> dict[Group, float]:
    groups: dict[Group, float] = defaultdict(float)
    for (cohort, term, phase), count in customers.items():
        if count:
            is_due = month % (term if term > 1 else 12) == phase
            tenure = 0 if cohort is None else month - cohort
            may_be_due = term > 1 and not is_due and tenure % term == 0
            groups[Group(term, is_due, may_be_due, tenure)] += count
    return groups


def risk_steps(
    ledger: Ledger, attributes: Sequence[Attribute], stretches: DataFrame | None
) -> DataFrame:
    """The columns are a `Step`'s."""
    columns = [attribute.column for attribute in attributes]
    if stretches is None:
        rows = eventful_months(ledger.customers).where("arrives OR departs")
        rows = extend(rows, {"side": "IF(arrives, 1, -1)", "cohort": month_number("start")})
    else:
        rows = _sides(stretches, columns)
        columns, attributes = [*columns, _REASON.column], [*attributes, _REASON]
    # Where every term is a month, it is no key: Sail is far slower with a constant one.
    term, terms = ("term", ["term"]) if "term" in rows.columns else ("1", [])
    if not terms:
        lag = ledger.subscriptions.grace_days if ledger.subscriptions else ledger.silence_days
        anniversary = month_number(f"date_add(start, {lag})")
        rows = extend(rows, {"phase": f"{anniversary} % 12"})
    # Customers are counted by their combination first, so that few rows are multiplied.
    cells = aggregate(
        rows.where(f"month < {ledger.months.stop}"),
        ["month", "cohort", *terms, "phase", *columns],
        {"change": "sum(side)", "leavers": "sum(IF(departs, 1, 0))"},
    ).where("change != 0 OR leavers > 0")
    coarse = {
        **{name: name for name in ("month", *terms)},
        "cohort": where(f"position = 0 OR month - cohort <= {NEW_MONTHS}", "cohort"),
        "phase": where(f"position = 0 OR {term} > 1", "phase"),
    }
    steps = summed_by_label(cells, attributes, coarse, ["change", "leavers"])
    return select(steps, {name: name for name in Step._fields} | {"term": term})


def _sides(stretches: DataFrame, columns: Sequence[str]) -> DataFrame:
    """A customer goes out of what they held at the opening, and into what they close with."""
    given = aggregate(stretches.where("reason IS NOT NULL"), ["reason"], {"given": "count(1)"})
    commonest = given.orderBy(given["given"].desc(), "reason").limit(_MOST_REASONS)
    rows = stretches.join(commonest.hint("broadcast"), "reason", "left")
    sides = rows.selectExpr("*", "explode(array(1, -1)) AS side")
    held = {
        name: f"IF(side = 1, {name}, opening_{name})" if f"opening_{name}" in rows.columns else name
        for name in (*columns, "term", "phase")
        if name in rows.columns
    }
    return select(
        sides.where("IF(side = 1, closing, opening) > 0"),
        {**held, "departs": "closing = 0", "reason": where("given > 0", "reason")},
        keep=["month", "cohort", "start", "side"],
    )
