"""Runs the queries that summarise the ledger as counts by day, for the checks to read.

- The **ledger** is the validated input in a standard form: customers, subscriptions, charges and
  events. A `Sample` says, for each large table, which of its customers to look at closely.
- A `Log` summarises one dated table as cells. A **cell** holds one day's rows whose amounts have
  one sign and lie between two powers of two. So what comes to the driver is bounded by days and
  sizes, never by customers.
- Identical rows make one **set**, and its `copies` is the number of those rows.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame, Row

from churn_etl.anomalies.delivery_summary import Accounts, Cell, Kind, Log
from churn_etl.anomalies.sampling import Sample
from churn_etl.anomalies.terminations import LATE_DAYS
from churn_etl.ledger.model import Ledger
from churn_etl.limits import FIRST_DATE, LAST_DATE
from churn_etl.schema import ID
from churn_etl.sql import aggregate, count_where, extend, literal, select, where

# SQL for an amount's size class: the whole part of its base-2 logarithm, with the amount's sign.
# Doubling and adding 1 gives zero a class of its own.
_SIZE = "IF(cents < 0, -1, 1) * CAST(log2(2D * abs(cents) + 1) AS INT)"


def tally_logs(ledger: Ledger, charges_table: str, sample: Sample) -> list[Log]:
    """Returns a `Log` for the charges, for the paid subscription rows, and for each event log.

    `charges_table` is the name by which messages and `sample` know the table of charges.
    """
    logs = []
    # Several accounts can count as one customer, their parent. Their rows may well be identical in
    # all but the `account`, and are then no copies.
    account = ["account"] * (ledger.parents is not None)
    if ledger.bills is not None:
        rows = _narrow(ledger.bills.charges, "date", "cents", account)
        logs.append(_log(charges_table, Kind.CHARGES, rows, sample))
    if ledger.subscriptions:
        rest = ["end", *(attribute.column for attribute in ledger.subscriptions.attributes)]
        rest += ledger.line_keys
        rows = _narrow(ledger.subscriptions.paid_lines, "start", "monthly_cents", rest)
        logs.append(_log("subscriptions", Kind.SUBSCRIPTIONS, rows, sample))
    for name, log in ledger.events.items():
        rows = _narrow(log.rows, "date", None, [*account, *log.measures.values()])
        logs.append(_log(f"events.{name}", Kind.EVENTS, rows, sample))
    return logs


def _narrow(rows: DataFrame, day: str, cents: str | None, rest: Sequence[str]) -> DataFrame:
    """Returns the rows that have a valid day, with only the columns that tell rows apart.

    Those are the customer, `day`, `cents` if the table has amounts, and the columns in `rest`.
    """
    others = {f"other_{at}": f"`{column}`" for at, column in enumerate(rest)}
    kept = select(rows, {"day": day, **({"cents": cents} if cents else {}), **others}, keep=[ID])
    return kept.where(f"day BETWEEN {literal(FIRST_DATE)} AND {literal(LAST_DATE)}")


def _log(table: str, kind: Kind, rows: DataFrame, sample: Sample) -> Log:
    """Returns the `Log` of one table, given its rows from `_narrow`.

    Finding identical rows needs a shuffle, so a large table does that only for a sample of
    customers, and for everyone on days too quiet to sample. The rows and amounts of each day are
    always counted for everyone.
    """
    if table not in sample.one_in:
        return Log(table, kind, _cells(rows))
    if kind is Kind.EVENTS:
        # An event log's gaps are judged by customers a day, which the sample gives. Only the number
        # of rows is counted for everyone.
        seen = {cell.day: cell for cell in _cells(sample.of(rows, table))}
        unseen = Cell(0, 0, 0, 0, 0, 0, 0, 0)
        counts = aggregate(rows, ["day"], {"rows": "count(1)"}).collect()
        days = ((day.toordinal(), count) for day, count in counts)
        cells = [seen.get(day, unseen)._replace(day=day, rows=count) for day, count in days]
        return Log(table, kind, cells, sampled=[*seen.values()])
    everyone, sampled = _everyone_and_sample(rows, sample.holds(table))
    by_day: Counter[int] = Counter()
    for cell in everyone:
        by_day[cell.day] += cell.rows
    if quiet := sample.too_quiet(table, by_day):
        listed = [literal(date.fromordinal(day)) for day in sorted(quiet)]
        # The range lets a reader pass over whole files.
        on_them = f"day BETWEEN {listed[0]} AND {listed[-1]} AND day IN ({', '.join(listed)})"
        sampled = [cell for cell in sampled if cell.day not in quiet] + _cells(rows.where(on_them))
    return Log(table, kind, everyone, sampled=sampled)


def tally_accounts(ledger: Ledger, table: str) -> Accounts:
    """Returns the number of customers who start, come back and leave on each day. Runs a job.

    In the ledger, a customer has arrays of the days on which they became active (`creations`) and
    left (`terminations`), and `Churn` says whether they are gone now. `table` is the name of the
    table that says who is a customer.
    """
    # This holds for the Telco lab's tables, in which a termination is a row of its own. Only there
    # are leavers counted, with those of them who paid long after they left.
    are_events = not ledger.subscriptions and not ledger.leaves_by_silence
    is_late = f"Churn AND datediff(last_payment, last_termination) > {LATE_DAYS}"
    days = {
        "starts": "array(start)",
        "returns": "filter(creations, day -> day > array_min(terminations))",
        "terminations": "terminations",
    }
    if are_events:
        days["left"] = f"array({where('Churn', 'last_termination')})"
        days["billed_late"] = f"array({where(is_late, 'last_termination')})"
    # Count all the lists of `days` in one query. `at` is a list's position among them.
    lists = ledger.customers.selectExpr(
        f"posexplode(array({', '.join(days.values())})) AS (at, days)"
    )
    entries = lists.selectExpr("at", "explode(days) AS day").where("day IS NOT NULL")
    found: dict[str, dict[int, int]] = defaultdict(dict)
    for at, day, count in aggregate(entries, ["at", "day"], {"customers": "count(1)"}).collect():
        found[list(days)[at]][day.toordinal()] = count
    return Accounts(
        table,
        found["starts"],
        found["returns"],
        found["terminations"],
        are_events=are_events,
        leave_by_silence=ledger.leaves_by_silence,
        leavers=sum(found["left"].values()),
        billed_late=found["billed_late"],
    )


def _by_size(rows: DataFrame) -> tuple[DataFrame, list[str], str]:
    """Returns the rows with their size class, the columns that key a cell, and SQL for the amount.

    A table without amounts is keyed by day alone, because Sail is far slower with a constant key.
    """
    if "cents" not in rows.columns:
        return rows, ["day"], "0D"
    return extend(rows, {"size": _SIZE}), ["day", "size"], "CAST(cents AS DOUBLE)"


def _cells(rows: DataFrame) -> list[Cell]:
    """Returns the cells of rows from `_narrow`, with exact counts of identical rows. Runs a job."""
    sets, keys, cents = _by_size(aggregate(rows, rows.columns, {"copies": "count(1)"}))
    return [_cell(row) for row in _summed(sets, keys, {"total": f"sum({cents})"})]


def _everyone_and_sample(rows: DataFrame, is_sampled: str) -> tuple[list[Cell], list[Cell]]:
    """Returns the cells of all rows and the cells of the sampled rows, from one scan.

    `is_sampled` is SQL for whether a row is in the sample. Identical rows are looked for only in
    the sample, so the first list counts each row as distinct and as a customer of its own. `rows`
    must come from `_narrow`, and have amounts.
    """
    sized, keys, cents = _by_size(extend(rows, {"seen": is_sampled}))
    # Outside the sample, set the id and the other columns to null. Those rows then collapse into
    # one for each day and size before the shuffle.
    own = {name: where("seen", name) for name in rows.columns if name != "day"}
    blanked = select(sized, {**own, "amount": cents}, keep=[*keys, "seen"])
    sets = aggregate(blanked, [*keys, "seen", *own], {"copies": "count(1)", "paid": "sum(amount)"})
    # `total` adds up one amount for each set, and `paid` the amounts of all rows.
    found = _summed(sets, [*keys, "seen"], {"total": "sum(paid / copies)", "paid": "sum(paid)"})
    counts: Counter[tuple[date, int]] = Counter()
    paid: dict[tuple[date, int], float] = defaultdict(float)
    for row in found:
        counts[row.day, row.size] += row.rows
        paid[row.day, row.size] += row.paid
    everyone = [
        Cell(day.toordinal(), paid[day, size] / n, n, n, n, 0, 0, 0)
        for (day, size), n in counts.items()
    ]
    return everyone, [_cell(row) for row in found if row.seen]


def _summed(sets: DataFrame, keys: Sequence[str], amounts: Mapping[str, str]) -> list[Row]:
    """Returns a row for each value of `keys`, with the counts of a `Cell` and the `amounts`.

    `sets` has a row for each set of identical rows, with its `copies`. `amounts` maps the names of
    further columns to SQL for their sums.
    """
    measures = {
        **amounts,
        "rows": "sum(copies)",
        "sets": "count(1)",
        "repeated": count_where("copies > 1"),
        "doubled": count_where("copies % 2 = 0"),
        "tripled": count_where("copies % 3 = 0"),
    }
    # Sum for each customer first, and then count those sums. That gives the number of customers
    # without a distinct count, which would shuffle every row.
    customers = aggregate(sets, [ID, *keys], measures)
    sums = {"customers": "count(1)", **{name: f"sum({name})" for name in measures}}
    return aggregate(customers, keys, sums).collect()


def _cell(row: Row) -> Cell:
    """Returns a row of `_summed` as a `Cell`. Its `total` adds up one amount for each set."""
    return Cell(row.day.toordinal(), row.total / row.sets, *(row[n] for n in Cell._fields[2:]))
