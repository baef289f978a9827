"""Two checks that compare what customers were billed with the MRR of their subscriptions.

- `overwritten`: many customers' bills moved from one steady amount to another, say from 19.00 to
  49.00, while their MRR never changed. The export may hold only today's prices.
- `unreconciled`: over the last 12 months, the bills come to far more or far less than the MRR.

A **bill** is the sum of a customer's positive charges in a month, in cents. Their **term** is the
number of months that a bill pays for, taken from their longest subscription term. A **level** is an
amount that they were billed several times in a row. Months are numbers, as in `sql.month_number`.
"""

from collections.abc import Callable, Iterator

from pyspark.sql import DataFrame

from churn_etl.anomalies.discounts import unexplained_moves
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import Period
from churn_etl.engine.windows import with_neighbours
from churn_etl.ledger.bills import monthly
from churn_etl.ledger.model import Ledger
from churn_etl.schema import ID
from churn_etl.sql import (
    aggregate,
    count_where,
    extend,
    month_number,
    nearest,
    select,
    sum_where,
    where,
)

#: [checks] `overwritten` | A customer's bill moves by {_LEAST_MOVE:.0%} after {_BILLS_BEFORE} equal
#: bills, and stays there for {_BILLS_AFTER}, while their MRR never changes. This must hold for
#: {_FEWEST_MOVED} customers, for {_MOVED_SHARE:.0%} of those with steady bills, and for more
#: customers than had their MRR change too
# An introductory discount ends within three bills, and a new rate of tax changes a bill by less.
_BILLS_BEFORE, _BILLS_AFTER, _LEAST_MOVE = 4, 3, 0.1
_FEWEST_MOVED, _MOVED_SHARE = 3, 0.02
# The least size of an `overwritten` finding. Below this share of the customers, one more customer
# must not turn an accepted finding into a new one.
_SMALL_SHARE = 0.1
#: [checks] `unreconciled` | The last twelve months' bills, spread over their terms, are over twice
#: those months' MRR or under half of it. With under three months, the factor is five. It needs
#: {_FEWEST_BILLS} bills
_FEWEST_BILLS = 5
#: [exceptions] Metered usage | Bills vary from month to month. They exceed MRR by up to
#: {_USAGE_PER_SWING} times that variation, and by up to {_USAGE_PER_FEE} times MRR
# Usage is billed on top of MRR, so it is left out of the comparison. The variation is the `swing`.
# Amounts in cents, at 100 times, lie well beyond the second limit.
_USAGE_PER_SWING, _USAGE_PER_FEE = 5, 30


def compare_bills_with_mrr(
    ledger: Ledger, billed: Period, sampled: Callable[[DataFrame], DataFrame]
) -> Iterator[Anomaly]:
    """Yields the findings of both checks. Runs a job, and another if many bills changed level.

    The `ledger`, which holds the validated input, must have both subscriptions and charges.
    `billed` runs from the first charge to the last one up to the as-of date. `sampled` narrows a
    table to the customers who are checked.
    """
    assert ledger.subscriptions and ledger.bills is not None
    covered = billed.month_numbers()
    # The months to compare: those of the ledger's last 12 that the charges cover.
    year = range(max(ledger.months.stop - 12, covered.start), min(ledger.months.stop, covered.stop))
    terms = sampled(ledger.customers).selectExpr(
        ID,
        f"CAST(greatest({nearest('longest_term')}, 1) AS INT) AS term",
        f"coalesce({month_number('start')} < {covered.start}, false) AS is_older",
    )
    # `since` is the first month compared for each customer. One who started before the charges do
    # may have paid for up to a term with a bill that the data lacks, so those months are skipped.
    since = (
        f"least(greatest({year.start}, IF(is_older, {covered.start} + term - 1, 0)), {year.stop})"
    )
    customers = extend(terms, {"since": since}).hint("shuffle_hash")
    before, after = {"previous_bill": "bill"}, {"next_billed_month": "month"}
    months = monthly(sampled(ledger.bills.charges))
    bills = with_neighbours(months, [ID], "month", before=before, after=after)
    bills = bills.where(f"month < {covered.stop}").join(customers, ID)
    changes = sampled(ledger.subscriptions.changes).join(customers, ID)
    sides = _contracted(changes, year).join(_billed(bills, year), ID, "full_outer")
    # How much of a customer's bills above their MRR can be charges for usage.
    usage = f"least(spread - contracted, {_USAGE_PER_SWING} * swing, {_USAGE_PER_FEE} * contracted)"
    measures = {
        **{name: f"coalesce(sum({name}), 0)" for name in ("contracted", "spread", "bills")},
        "usage": sum_where("is_metered AND spread > contracted", usage),
        "steady": count_where("was_steady"),
        "explained": count_where("has_moved AND NOT is_flat"),
        "unexplained": count_where("has_moved AND is_flat"),
    }
    found = select(sides, measures).collect()[0]
    # Moves that MRR does not show must also outnumber those that it does show.
    too_many = max(_FEWEST_MOVED, _MOVED_SHARE * found.steady, found.explained + 1)
    if found.unexplained >= too_many:
        moved = sides.where("has_moved AND is_flat")
        count, example = unexplained_moves(moved, ledger.subscriptions.changes, covered.start)
        if count >= too_many:
            yield Anomaly(
                "overwritten",
                f"subscriptions: the bills of {count:,} customers, such as {example!r}, moved to a"
                " new steady level while their MRR never did. A discount or a tax can do that. So"
                " can an export that holds only today's prices, which hides every upgrade: then"
                " use a table with a row for each period or change of price.",
                ("subscriptions",),
                size=max(count / found.steady, _SMALL_SHARE),
            )
    # One side may be up to twice the other. With under three months it may be five times, because
    # billing in arrears lags by a month, which is much of so short a history.
    factor = 2 if len(year) >= 3 else 5
    is_above = found.spread > found.contracted
    high = found.spread - found.usage if is_above else found.contracted
    low = found.contracted if is_above else found.spread
    if found.bills >= _FEWEST_BILLS and high > factor * low:
        yield Anomaly(
            "unreconciled",
            f"charges: the bills {Period.of_months(year[0], year[-1])}, spread over their terms,"
            f" come to {found.spread / 100:,.0f}, and the MRR of those months to"
            f" {found.contracted / 100:,.0f}. Check whether one of the two tables has products or"
            " fees that the other lacks, amounts are in cents, a yearly price lacks months, or rows"
            " are missing.",
            ("charges", "above MRR" if is_above else "below MRR"),
            size=high / max(low, 1),
        )


def _contracted(changes: DataFrame, year: range) -> DataFrame:
    """Returns a row for each customer, with the MRR that their bills in `year` should match.

    `changes` has a row for each `day` on which a customer's MRR went from `mrr_before` to
    `mrr_after`, and `since`, the first month that is compared for that customer.

    - `contracted` is the sum of their closing MRR over the months from `since` to the end of
      `year`.
    - `is_flat` says whether they only ever had one positive MRR, and `mrr` is their highest.
    """
    months = f"greatest({year.stop} - greatest({month_number('day')}, since), 0)"
    measures = {
        "contracted": f"sum(CAST(mrr_after - mrr_before AS DOUBLE) * {months})",
        "is_flat": f"min({where('mrr_after > 0', 'mrr_after')}) = max(mrr_after)",
        "mrr": "max(mrr_after)",
    }
    return aggregate(changes, [ID], measures)


def _billed(bills: DataFrame, year: range) -> DataFrame:
    """Returns a row for each customer: what their bills pay for in `year`, and how they changed.

    The input has a row for each customer and billed `month`, with its `bill`, the `previous_bill`,
    the `next_billed_month`, their `term`, and `since`, the first month that is compared for them. A
    bill pays for a term, or until the next bill if that comes sooner.

    - `spread` is the part of their bills that pays for the months from `since` to the end of
      `year`. A yearly bill of 1,200 with three months in that range adds 300.
    - `bills` counts the bills that add to `spread`, and `swing` sums the changes from one bill to
      the next, spread in the same way.
    - `is_metered` says whether their bills vary, as those for usage do.
    - `was_steady` says whether they had a level of at least `_BILLS_BEFORE` bills, and `has_moved`
      whether another level, at least `_LEAST_MOVE` away, followed it.
    - In the latest such move, `old_bill` was billed `old_times` times from `old_first_month` on,
      and `new_bill` followed it.
    """
    paid_for = extend(bills, {"months": "least(term, next_billed_month - month)"})
    within = f"greatest(least(month + months, {year.stop}) - greatest(month, since), 0)"
    measures = {
        "spread": f"sum(bill * ({within} / months))",
        "bills": count_where(f"{within} > 0"),
        "swing": f"coalesce(sum(abs(bill - previous_bill) * ({within} / months)), 0)",
        "term": "max(term)",
        "times": "count(1)",
        "runs": count_where("coalesce(previous_bill != bill, true)"),
        "first_month": "min(month)",
        "last_month": "max(month)",
    }
    # One row for each customer and amount. It was billed `times` times, in `runs` unbroken runs.
    amounts = aggregate(paid_for, [ID, "bill"], measures)
    # An amount that was billed over 5 times is still a level if other bills interrupt it once.
    levels = extend(
        amounts, {"is_level": f"times >= {_BILLS_AFTER} AND runs <= IF(times > 5, 2, 1)"}
    )
    order = f"OVER (PARTITION BY {ID}, is_level ORDER BY first_month)"
    levels = extend(levels, {f"next_{n}": f"lead({n}) {order}" for n in ("bill", "first_month")})
    was_steady = f"is_level AND times >= {_BILLS_BEFORE}"
    moves = f"last_month < next_first_month AND abs(next_bill / bill - 1) >= {_LEAST_MOVE}D"
    move = f"{was_steady} AND {moves}"
    measures = {
        **{name: sum_where("true", name) for name in ("spread", "bills", "swing")},
        "term": "max(term)",
        # They have at least 3 different amounts, and over half as many amounts as bills.
        "is_metered": "count(1) >= 3 AND 2 * count(1) > sum(times)",
        **{
            f"old_{name}": f"max_by({name}, {where(move, 'first_month')})"
            for name in ("bill", "times", "first_month")
        },
        "new_bill": f"max_by(next_bill, {where(move, 'first_month')})",
        "was_steady": f"{count_where(was_steady)} > 0",
        "has_moved": f"{count_where(move)} > 0",
    }
    return aggregate(levels, [ID], measures)
