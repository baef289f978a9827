"""Puts ranked customers in groups, and collects the call list that the report shows.

- `notice`: the customer has already said that they will leave, or has cancelled at least half of
  their MRR.
- `call`: one of the highest-ranked other customers, whom the retention team should call.
- `holdout`: ranked as high, but left uncalled as a control group.

The rows have these columns:

- `rank` is 1 for the largest `revenue_at_risk`: the probability of leaving times monthly revenue.
- `gave_notice` marks the group `notice`, and `mrr_with_notice` is the MRR that is cancelled.
- `owner` is the employee who looks after the customer, or null.

An argument called `grouped` is the result of `with_group`. Months are month numbers, as in
`churn_etl.months`. MRR is monthly recurring revenue.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

from pyspark.sql import DataFrame

from churn_etl.ledger.model import Ledger
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_incomplete_month
from churn_etl.schema import ID
from churn_etl.scoring.records import CALL, HOLDOUT, NOTICE, OwnerTotals, ScoredCustomer
from churn_etl.scoring.sampling import is_drawn
from churn_etl.sql import (
    aggregate,
    count_where,
    extend,
    literal,
    month_number,
    select,
    sum_where,
    union_all,
)

# Do not change this seed: customers would switch groups in experiments that are under way.
_HOLDOUT_SEED = 6_410_023
#: [report] Workbook: calls, and notices | {_MOST_LISTED:,} customers each
_MOST_LISTED = 1000
# If a group has more than `_MOST_LISTED` customers, each owner's first 10 are listed before any
# others, so that the owners of small accounts get a list too.
_FIRST_OF_AN_OWNER = 10
# Notices are sorted by the MRR that is cancelled, not by rank. A notice that takes effect after the
# period that the model predicts has a low rank, however large it is.
_SORT_KEYS = {CALL: "rank", NOTICE: "-CAST(mrr_with_notice AS DOUBLE)"}
# The fields of `ScoredCustomer` between `customer` and `revenue`. Each is a column of the scores.
_COPIED_COLUMNS = ScoredCustomer._fields[2:-2]


def with_group(
    ranked: DataFrame, list_size: int, holdout: float, list_by: str | None = None
) -> DataFrame:
    """Returns the rows with a `group` column, which is null for customers in no group.

    The call list is the `list_size` highest-ranked customers who gave no notice. If `list_by` names
    a column, such as `owner`, each of its values gets a list of that size. A hash of the id puts
    about the share `holdout` of the listed customers in the control group.
    """
    others, last = ranked.where("NOT gave_notice"), {"last_rank": "coalesce(max(rank), 0)"}
    if list_by:
        # Customers without an owner share one list.
        key = {"list": f"coalesce({list_by}, '')"}
        place = {"place": "row_number() OVER (PARTITION BY list ORDER BY rank)"}
        listed = extend(extend(others, key), place).where(f"place <= {list_size}")
        last_ranks = aggregate(listed, ["list"], last).hint("broadcast")
        ranked = extend(ranked, key).join(last_ranks, "list", "left").orderBy("rank")
        last_rank = "last_rank"
    else:
        [(last_rank,)] = aggregate(others.orderBy("rank").limit(list_size), [], last).collect()
    call_or_holdout = f"IF({is_drawn(holdout, _HOLDOUT_SEED)}, '{HOLDOUT}', '{CALL}')"
    group = (
        f"CASE WHEN gave_notice THEN '{NOTICE}' WHEN rank <= {last_rank} THEN {call_or_holdout} END"
    )
    return extend(ranked, {"group": group})


def recent_months(ledger: Ledger) -> range:
    """Returns the last twelve whole months, for which the report charts each listed customer."""
    return range(first_incomplete_month(ledger.as_of) - 12, first_incomplete_month(ledger.as_of))


def listed_customers(grouped: DataFrame, group: str, ledger: Ledger) -> list[ScoredCustomer]:
    """Returns up to `_MOST_LISTED` customers of a group, in the order that the report shows.

    `group` must be `CALL` or `NOTICE`. For each of the `recent_months`, a customer has their
    revenue and their number of events in each event log, such as logins.
    """
    members = grouped.where(f"`group` = '{group}'").select("rank", ID, *_COPIED_COLUMNS)
    place = f"row_number() OVER (PARTITION BY owner ORDER BY {_SORT_KEYS[group]}, rank)"
    order = {"is_later": f"{place} > {_FIRST_OF_AN_OWNER}", "sort_key": _SORT_KEYS[group]}
    first = extend(members, order).orderBy("is_later", "sort_key", "rank").limit(_MOST_LISTED)
    rows = sorted(first.collect(), key=lambda row: (row.sort_key, row.rank))
    totals = _monthly_totals(ledger, [row[ID] for row in rows]) if rows else {}

    def series(customer: str, number: int) -> list[int]:
        """Returns a customer's totals by month. Series 0 is revenue, and the rest count events."""
        return [totals[customer][number, month] for month in recent_months(ledger)]

    customers = []
    for row in rows:
        # For subscriptions, series 0 holds changes of MRR, so its running total is the MRR.
        cents = accumulate(series(row[ID], 0)) if ledger.subscriptions else series(row[ID], 0)
        revenue = [*map(as_money, cents)]
        events = {name: series(row[ID], number) for number, name in enumerate(ledger.events, 1)}
        # A row's last two values, `is_later` and `sort_key`, were only for sorting.
        customers.append(ScoredCustomer(*row[:-2])._replace(revenue=revenue, events=events))
    return customers


def owner_totals(grouped: DataFrame) -> list[OwnerTotals]:
    """Returns each owner's number of calls and of notices, and the revenue of each.

    The totals include the customers whom `listed_customers` has no room for. Owners are sorted by
    their calls' revenue at risk plus their cancelled MRR, largest first, up to `_MOST_LISTED`.
    """
    is_call, is_notice = (f"`group` = '{group}'" for group in (CALL, NOTICE))
    measures = {
        "called": count_where(is_call),
        "at_risk": sum_where(is_call, "revenue_at_risk"),
        "notices": count_where(is_notice),
        "with_notice": sum_where(is_notice, "mrr_with_notice"),
    }
    totals = aggregate(grouped.where(f"{is_call} OR {is_notice}"), ["owner"], measures)
    largest = totals.orderBy((totals.at_risk + totals.with_notice).desc(), "owner")
    return [OwnerTotals(*row) for row in largest.limit(_MOST_LISTED).collect()]


def _monthly_totals(ledger: Ledger, ids: Sequence[str]) -> dict[str, Counter[tuple[int, int]]]:
    """Returns these customers' totals in the recent months, as `totals[id][series, month]`.

    Series 0 is in cents: the change of MRR or, without subscriptions, the amount billed. Series 1
    and up count the events in each of the ledger's event logs. One query reads them all.
    """
    months = recent_months(ledger)
    if ledger.subscriptions:
        # Earlier changes count in the first month, which then holds the whole MRR up to there.
        month = f"greatest({month_number('day')}, {months[0]})"
        revenue = ledger.subscriptions.changes, month, "mrr_after - mrr_before"
    else:
        assert ledger.bills is not None
        revenue = ledger.bills.charges, month_number("date"), "greatest(cents, 0)"
    logs = ((log.rows, month_number("date"), "1L") for log in ledger.events.values())
    parts = (
        select(rows, {"series": str(number), "month": month, "amount": amount}, keep=[ID])
        for number, (rows, month, amount) in enumerate([revenue, *logs])
    )
    wanted = union_all(parts).where(
        f"{ID} IN ({', '.join(map(literal, ids))}) AND month BETWEEN {months[0]} AND {months[-1]}"
    )
    totals: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    for row in aggregate(wanted, [ID, "series", "month"], {"total": "sum(amount)"}).collect():
        totals[row[ID]][row.series, row.month] = row.total
    return totals
