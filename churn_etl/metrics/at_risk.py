"""Counts who could have left in each month, and who did, for `churn_changes.py`.

A customer is **at risk** in a month if they are active at its opening. A row for every customer and
month would be large. So the engine returns only **steps**: by how much the number of active
customers of one kind changed in a month. The driver adds these up.

- A **label** is one value of an attribute, such as plan = Pro.
- A **term** is a billing period, in months. A customer has the term of their largest subscription.
- A customer's **kind** is their cohort, term and phase, which `RiskStep` defines. A kind does not
  name the current month. A `RiskGroup` is what a kind amounts to in one given month.

Months are numbered as in `sql.month_number`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from churn_etl.ledger.changes import at_opening, mrr_months
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.metrics.segmenting import summed_by_label
from churn_etl.sql import aggregate, extend, month_number, select, where, with_sides

# A customer who starts in January is new in February, March and April.
NEW_MONTHS = 3
# Reasons for leaving may be free text, so every leaver could have a different one.
_MOST_REASONS = 200
_REASON = Attribute("reason", "reason", "string", value_sql="reason", label="reason")

# The cohort, term and phase of a `RiskStep`.
_Kind = tuple[int | None, int, int | None]


class RiskStep(NamedTuple):
    """The net `change` in a month in the number of active customers of one kind."""

    # Which attribute `label` belongs to. 0 is everyone, the attributes count from 1, and the
    # position after them is the reason for leaving.
    position: int
    label: str
    month: int
    # The month in which they started. Except at position 0, it is None once they are no longer new,
    # which keeps the rows few.
    cohort: int | None
    # The billing term, in whole months.
    term: int
    # A renewal is due in the months whose number is `phase` modulo the term. Where all terms are
    # monthly, it is the month of their anniversary, modulo 12, and only position 0 has it. Where
    # some terms are longer, it is None for the others.
    phase: int | None
    change: int
    # How many of this kind left the business in the month. `change` already counts them.
    leavers: int


class RiskGroup(NamedTuple):
    """Customers who are equally likely to leave in a month."""

    term: int
    # Whether a renewal or, on a monthly term, an anniversary falls in this month.
    is_due: bool
    # True if no renewal is due by the current plan's start, but the tenure is a whole number of
    # terms. A customer who changed plan may have kept their original renewal date.
    may_be_due: bool
    # Months since the month in which they started. It is 0 if we know only that they are not new.
    tenure: int


class RiskCount(NamedTuple):
    """One month's customers at risk, and those of them who have left by its close."""

    at_risk: Mapping[RiskGroup, float]
    left: Mapping[RiskGroup, float]

    def coarse(self) -> "RiskCount":
        """Returns these counts in fewer groups, so that everyone can be compared with one label.

        A label's steps hold no anniversaries, and hold the tenure only of new customers. So the
        groups that differ only in those, or in `may_be_due`, are merged.
        """
        sums: list[dict[RiskGroup, float]] = [defaultdict(float), defaultdict(float)]
        for summed, fine in zip(sums, self, strict=True):
            for (term, is_due, _, tenure), count in fine.items():
                newness = tenure if tenure <= NEW_MONTHS else 0
                summed[RiskGroup(term, is_due and term > 1, False, newness)] += count
        return RiskCount(*sums)

    def rates(self) -> dict[RiskGroup, float]:
        """Returns the share of each group who left."""
        return {group: left / self.at_risk[group] for group, left in self.left.items()}


def monthly_counts(steps: Sequence[RiskStep], months: range) -> Iterator[RiskCount]:
    """Yields each month's customers at risk and leavers, by adding up the steps of one label."""
    by_month = defaultdict(list)
    for step in steps:
        by_month[step.month].append(step)
    active: Counter[_Kind] = Counter()
    for month in months:
        kinds = [((step.cohort, step.term, step.phase), step) for step in by_month[month]]
        left = {kind: step.leavers for kind, step in kinds}
        yield RiskCount(_grouped(active, month), _grouped(left, month))
        active.update({kind: step.change for kind, step in kinds})
        if steps and steps[0].position:
            # A label's later steps have no cohort for customers who are no longer new.
            for kind in [kind for kind in active if kind[0] == month - NEW_MONTHS]:
                active[None, kind[1], kind[2]] += active.pop(kind)


def _grouped(customers: Mapping[_Kind, int], month: int) -> dict[RiskGroup, float]:
    """Returns the numbers of customers of each kind, summed by their group in that month."""
    groups: dict[RiskGroup, float] = defaultdict(float)
    for (cohort, term, phase), count in customers.items():
        if count:
            is_due = month % (term if term > 1 else 12) == phase
            tenure = 0 if cohort is None else month - cohort
            may_be_due = term > 1 and not is_due and tenure % term == 0
            groups[RiskGroup(term, is_due, may_be_due, tenure)] += count
    # Sorted, so that later sums of floats do not depend on the order of the engine's rows.
    return dict(sorted(groups.items()))


def risk_steps(ledger: Ledger, attributes: Sequence[Attribute], changes: DataFrame) -> DataFrame:
    """Returns a row with a `RiskStep`'s columns for each label, month and kind of customer.

    `changes` is the ledger's table of customer changes (`ledger/changes.py`). It has a row for each
    customer and month in which anything changed. `was_active` and `is_active` say whether they were
    a customer at that month's opening and at its close.
    """
    columns = [attribute.column for attribute in attributes]
    if ledger.subscriptions:
        rows = _exits_and_entries(mrr_months(changes), columns)
        columns, attributes = [*columns, _REASON.column], [*attributes, _REASON]
    else:
        moved = changes.where("is_whole_month AND was_active != is_active")
        rows = extend(moved, {"side": "IF(is_active, 1, -1)"})
    # Where every term is a month, the rows have no `term`. Do not group by a constant in its place,
    # because that makes Sail far slower.
    term, term_keys = ("term", ["term"]) if "term" in rows.columns else ("1", [])
    if not term_keys:
        # Someone who stops paying on their anniversary counts as gone only `lag` days later: after
        # the grace for late renewals, or after the days without a charge that the business allows.
        lag = ledger.subscriptions.grace_days if ledger.subscriptions else ledger.silence_days
        anniversary = month_number(f"date_add(start, {lag})")
        rows = extend(rows, {"phase": f"{anniversary} % 12"})
    # Customers are first counted by their combination of labels, so that few rows are multiplied.
    combinations = aggregate(
        rows,
        ["month", "cohort", *term_keys, "phase", *columns],
        {"change": "sum(side)", "leavers": "sum(IF(is_active, 0, 1))"},
    ).where("change != 0 OR leavers > 0")
    keys = {
        **{name: name for name in ("month", *term_keys)},
        "cohort": where(f"position = 0 OR month - cohort <= {NEW_MONTHS}", "cohort"),
        "phase": where(f"position = 0 OR {term} > 1", "phase"),
    }
    steps = summed_by_label(combinations, attributes, keys, ["change", "leavers"])
    return select(steps, {name: name for name in RiskStep._fields} | {"term": term})


def _exits_and_entries(changes: DataFrame, columns: Sequence[str]) -> DataFrame:
    """Returns up to two rows for each change, with the attributes in `columns` and the term.

    A move from Basic to Pro gives a row for Basic with `side` -1, and a row for Pro with `side` 1.
    The first row has what the customer held at the month's opening, and the second what they hold
    at its close. A leaver has only the first, and a joiner only the second.

    `reason` is null unless it is one of the commonest reasons for leaving.
    """
    given = aggregate(changes.where("reason IS NOT NULL"), ["reason"], {"given": "count(1)"})
    commonest = given.orderBy(given["given"].desc(), "reason").limit(_MOST_REASONS)
    sides = with_sides(changes.join(commonest.hint("broadcast"), "reason", "left"))
    # The ledger's `leading_` columns describe the customer's largest subscription. They exist only
    # if some terms are longer than a month.
    sources = {name: name for name in columns} | {"term": "leading_term", "phase": "leading_phase"}
    present = set(changes.columns)
    held = {
        name: f"IF(side = 1, {c}, {at_opening(c)})" if at_opening(c) in present else c
        for name, c in sources.items()
        if c in present
    }
    return select(
        sides.where("IF(side = 1, is_active, was_active)"),
        {**held, "reason": where("given > 0", "reason")},
        keep=["month", "cohort", "start", "side", "is_active"],
    )
