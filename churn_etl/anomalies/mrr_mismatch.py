"""The `mismatch` check: the total MRR in the [reconcile] table is far from this run's.

That table holds MRR from another source, such as the billing system's own report. Its figures are
"theirs", and those that this run computed are "ours".
"""

from collections.abc import Sequence

from churn_etl.anomalies.findings import Anomaly
from churn_etl.metrics.audit_records import ComparedMonth, Difference

#: [checks] `mismatch` | In any month, the other system's total differs from ours by over
#: {_SHARE:.0%}
_SHARE = 0.05
# The message names at most this many causes, and this many customers.
_MOST_NAMED = 3


def mismatch(
    months: Sequence[ComparedMonth], differences: Sequence[Difference], *, is_by_month: bool
) -> list[Anomaly]:
    """Returns a list of one finding if any month's totals are over 5% apart, or else an empty one.

    The finding stops the run before it publishes `mrr_differences`, so the message itself gives the
    causes and some customers of the last such month.

    `months` has each month's two totals, in order of date. `differences` has the customers who
    differ, the largest difference of a month first. `is_by_month` is False if the table has no
    column for the month, and so holds only the MRR on the as-of date.
    """

    def share(row: ComparedMonth) -> float:
        """Returns the totals' difference as a share of ours, or of 1.00 if ours is 0."""
        return float(abs(row.theirs - row.ours) / (row.ours or 1))

    apart = [row for row in months if share(row) > _SHARE]
    if not apart:
        return []
    last = apart[-1]
    when = f"in {last.month:%Y-%m}" if is_by_month else "on the as-of date"
    others = f", as do {len(apart) - 1:,} earlier month(s)" if len(apart) > 1 else ""
    causes = "; ".join(
        f"{cause.name or 'no known pattern'}, {cause.customers:,} customer(s), {cause.amount:+,.2f}"
        for cause in last.causes[:_MOST_NAMED]
    )
    largest = [row for row in differences if row.month == last.month][:_MOST_NAMED]
    examples = "".join(
        f" For {row.customer!r} theirs is {row.theirs:,.2f} and ours {row.ours:,.2f}."
        for row in largest
    )
    text = (
        f"reconcile: their MRR {when} is {last.theirs:,.2f}, and ours is {last.ours:,.2f}. That"
        f" differs by over {_SHARE:.0%}{others}. Likely causes: {causes or 'rounding'}.{examples}"
        " Once this is accepted, mrr_differences lists every customer."
    )
    # An accepted finding stays accepted only while its subject gains nothing. So the subject names
    # months only if the table has them. Otherwise the one month compared moves on with the as-of
    # date, and the same difference should stay accepted.
    subject = {
        f"{row.month:%Y-%m} " * is_by_month + ("higher" if row.theirs > row.ours else "lower")
        for row in apart
    }
    return [Anomaly("mismatch", text, tuple(sorted(subject)), size=100 * max(map(share, apart)))]
