"""Two checks that the recorded terminations are believable.

`no_leavers` reports an export in which nobody ever leaves, which probably holds only current
customers. `overlap` reports customers who are still billed long after they left.

`Accounts` counts the customers who start and who leave on each day, and a day is a
`date.toordinal()`. "The lab" is the Telco application of Google's Dataproc lab, whose tables a run
reads if it has no churn.toml.
"""

from collections.abc import Iterator

from churn_etl.anomalies.delivery_summary import Accounts
from churn_etl.anomalies.findings import Anomaly
from churn_etl.anomalies.periods import Period

# A bill is late if it comes more than this many days (two months) after the last termination.
LATE_DAYS = 62

#: [checks] `no_leavers` | None of {_FEWEST_CUSTOMERS} or more customers has left in {_FEWEST_DAYS}
#: days or more
_FEWEST_CUSTOMERS, _FEWEST_DAYS = 200, 365
#: [checks] `overlap` | In the lab's tables, {_FEWEST_LATE} leavers, and over {_LATE_SHARE:.0%} of
#: all, pay over {LATE_DAYS} days after leaving
_FEWEST_LATE, _LATE_SHARE = 3, 0.01


def no_leavers(accounts: Accounts, span: Period) -> Iterator[Anomaly]:
    """Yields a finding if the data has many customers and a long history, and nobody has left.

    `span` is the period that the data covers. Starts and terminations after it do not count.
    """
    starts = {day: count for day, count in accounts.starts.items() if day <= span.last}
    customers = sum(starts.values())
    if customers < _FEWEST_CUSTOMERS or any(day <= span.last for day in accounts.terminations):
        return
    period = Period(max(min(starts), span.first), span.last)
    if period.days >= _FEWEST_DAYS:
        yield Anomaly(
            "no_leavers",
            f"{accounts.table}: not one of {customers:,} customers has left {period}."
            " A long minimum term can explain that. Otherwise, check that the export holds past"
            " customers too, with their ends.",
            (accounts.table, "nobody has left"),
        )


def overlap(accounts: Accounts) -> Iterator[Anomaly]:
    """Yields a finding if many leavers are still billed long after they left.

    `billed_late` counts those customers by the day on which they left. It is filled only for the
    lab's tables. The finding is a warning, and stops only a `--strict` run.
    """
    late = sum(accounts.billed_late.values())
    if late >= _FEWEST_LATE and late > _LATE_SHARE * accounts.leavers:
        period = Period(min(accounts.billed_late), max(accounts.billed_late))
        yield Anomaly(
            "overlap",
            f"{accounts.table}: {late:,} of the {accounts.leavers:,} customers who have left are"
            f" billed more than {LATE_DAYS} days after their last termination (they left {period})."
            " If they hold a second subscription they have not left: describe the subscriptions"
            " in a churn.toml, and run with --config.",
            (accounts.table,),
            size=late / accounts.leavers,
            # The lab's own data raises it, and the lab's command must keep working.
            only_warns=True,
        )
