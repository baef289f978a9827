"""Writes the query that turns a table of another shape into one with a row for each period.

A period is a time for which a customer pays one amount. The shapes are those of
docs/getting-started/recipes.md: a table of plans beside it, versions of a row, a pause, and a row
or a column for each month. Each `_with_` function returns the `ReshapedTable` unchanged if it does
not apply. It also works out the query's result for the rows that `init` has read, so that later
steps see what a run would.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. `means`, `mentions` and `columns_meaning` look up names in words.toml. A term is the number
of months that an amount pays for.
"""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime

from churn_etl.init.billing_terms import term_readings
from churn_etl.init.column_roles import (
    customer_columns,
    end_columns,
    price_columns,
    rows_by_key,
    start_columns,
    subscription_ids,
    successive_rows,
)
from churn_etl.init.draft import Reading, shown
from churn_etl.init.end_dates import DAY, are_last_days, dates_of
from churn_etl.init.find_tables import column_of
from churn_etl.init.samples import YES, ColumnSample, TableSample
from churn_etl.init.words import fold, means, mentions
from churn_etl.months import first_day, month_of

# The columns that a query adds: the first day of a row's period, and the first day after it.
FROM, UNTIL = "paid_from", "paid_until"
# Spellings of a month, for Python and for Spark.
_MONTH_PATTERNS = {
    "%Y-%m": "yyyy-M",
    "%Y/%m": "yyyy/M",
    "%m/%Y": "M/yyyy",
    "%m.%Y": "M.yyyy",
    "%b %Y": "MMM yyyy",
    "%B %Y": "MMMM yyyy",
    "%b-%Y": "MMM-yyyy",
    "%b-%y": "MMM-yy",
}
_MOST_PLANS, _MOST_MONTHS = 10_000, 1_200


@dataclass(frozen=True)
class ReshapedTable:
    """A table's rows after the query so far, if there is one."""

    table: TableSample
    # The tables that the query reads, by their names in it. One is "subscriptions".
    files: Mapping[str, TableSample]
    query: str = ""
    # The names of the columns that the query has used up, so that `init` need not ask about them.
    explained: frozenset[str] = frozenset()
    # Sentences that tell the user what the query does.
    notes: Sequence[str] = ()
    # Whether each row is a subscription's state at some time, and not the whole subscription.
    is_history: bool = False
    # Whether each row is that state for one calendar month.
    is_monthly: bool = False

    @property
    def period(self) -> list[ColumnSample]:
        """The columns `FROM` and `UNTIL`, if the query has added them."""
        return [c for c in self.table.columns if self.query and c.name in (FROM, UNTIL)]

    @property
    def source(self) -> str:
        """What the next query selects from."""
        inner = textwrap.indent(self.query, "  ")
        return f"(\n{inner}\n) AS subscriptions" if self.query else "subscriptions"

    def then(
        self, query: str, columns: Sequence[ColumnSample], note: str, *used: ColumnSample
    ) -> "ReshapedTable":
        """Returns the shape after this query, whose result has `columns`.

        `query` replaces the query so far, so it must select from `source`. `note` is added to
        `notes`, and the `used` columns to `explained`.
        """
        return replace(
            self,
            table=replace(self.table, columns=columns),
            query=query,
            explained=self.explained | {column.name for column in used},
            notes=(*self.notes, f"{self.table.path}: {note}"),
        )

    def with_periods(
        self, query: str, rows: Sequence[tuple[int, object, object]], note: str, *used: ColumnSample
    ) -> "ReshapedTable":
        """Returns the shape after a query that adds the columns `FROM` and `UNTIL`.

        `rows` has an item for each row of the query's result: the position of the row that it
        copies, its `FROM` and its `UNTIL`. The other arguments are those of `then`.
        """
        copies = [replace(c, cells=[c.cells[row[0]] for row in rows]) for c in self.table.columns]
        added = [column_of(name, [r[at] for r in rows]) for at, name in ((1, FROM), (2, UNTIL))]
        return self.then(query, [*copies, *added], note, *used)


def reshape(table: TableSample, others: Sequence[TableSample]) -> ReshapedTable:
    """Returns the table's shape, after every query that it needs.

    `others` are searched for a table of plans and a list of test accounts, to join to it.
    """
    shape = _with_months_as_rows(ReshapedTable(table, {"subscriptions": table}))
    for other in others:
        shape = _with_test_accounts(_with_plans(shape, other), other)
    for step in (_with_versions, _with_monthly_rows, _with_pauses):
        if not shape.period and len(customer_columns(shape.table)) == 1:
            shape = step(shape)
    return shape


def _with_plans(shape: ReshapedTable, plans: TableSample) -> ReshapedTable:
    """Joins `plans`, if it has a row for each plan and the price or term that the table lacks."""
    table = shape.table
    if plans is table or len(plans.rows) > _MOST_PLANS or not table.columns_of_kind("date"):
        return shape
    # Pairs of a column such as plan_id in the subscriptions, and the column that it refers to.
    links = [
        (own, key)
        for own in table.columns
        if means(own.name, "category") or (mentions(own.name, "id") and _is_named_after(own, plans))
        for key in plans.columns
        if key.is_unique and own.cell_counts and _is_key_for(key, own, table)
    ]
    if not links or start_columns(plans) or plans.columns_meaning("customer"):
        return shape
    prices = [] if price_columns(table) else price_columns(plans)
    if not (prices or (term_readings(plans) and not term_readings(table))):
        return shape
    own, key = links[0]
    # A plan's own dates and status say whether it is on sale, and not who pays for it.
    wanted = [
        column
        for column in plans.columns
        if column is not key
        and column.kind != "date"
        and not means(column.name, "status", "running", "row_id")
        and (prices or not (column in price_columns(plans) or means(column.name, "currency")))
    ]
    note = f"the {'price' if prices else 'term'} of each {shown(own.name)} is in {plans.path}."
    return _joined(shape, own, "plan", plans, key, wanted, note)


def _with_test_accounts(shape: ReshapedTable, customers: TableSample) -> ReshapedTable:
    """Joins `customers`, if it lists customers and marks some with a flag such as `is_test`.

    Only the flags are added. A later step leaves out the rows that they mark.
    """
    flags = [
        flag
        for flag in customers.columns_meaning("unreal")
        if flag.is_flag and any(cell.lower() in YES for cell in flag.cell_counts)
    ]
    if not flags or customers is shape.files["subscriptions"] or start_columns(customers):
        return shape
    for own in customer_columns(shape.table):
        for key in customer_columns(customers) + customers.columns_meaning("row_id"):
            is_list = key.is_unique and mentions(customers.stem, "customers")
            if is_list and not own.cell_counts.keys().isdisjoint(key.cell_counts):
                note = f"{customers.path} marks some customers by {shown(flags[0].name)}."
                return _joined(shape, own, "account", customers, key, flags, note)
    return shape


def _joined(
    shape: ReshapedTable,
    own: ColumnSample,
    noun: str,
    other: TableSample,
    key: ColumnSample,
    wanted: Sequence[ColumnSample],
    note: str,
) -> ReshapedTable:
    """Returns the shape after a left join that adds the `wanted` columns of the table `other`.

    The join is on `own`, a column of the shape's table, and `key`, a unique column of `other`.
    `noun` says what a row of `other` is, such as "plan". It is put before the name of a column that
    both tables have, and before `name`, which would pass for the customer's.
    """
    taken = {"name", *(fold(column.name) for column in shape.table.columns)}
    alias = f"{noun}s" if f"{noun}s" not in shape.files else f"{noun}s_{len(shape.files)}"
    positions = [*map({cell: at for at, cell in enumerate(key.cells)}.get, own.cells)]
    added, picks = [], ["subscriptions.*"]
    for column in wanted:
        name = f"{noun}_{column.name}" if fold(column.name) in taken else column.name
        if fold(name) not in taken:
            cells = ["" if at is None else column.cells[at] for at in positions]
            added.append(ColumnSample(name, cells))
            picks.append(f"{alias}.{column.sql} AS {added[-1].sql}")
    query = (
        f"SELECT {', '.join(picks)}\nFROM {shape.source}\n"
        f"LEFT JOIN {alias} ON {alias}.{key.sql} = subscriptions.{own.sql}"
    )
    used = [own] if mentions(own.name, "id") else []
    shape = shape.then(query, [*shape.table.columns, *added], note, *used)
    return replace(shape, files={**shape.files, alias: other})


def _is_named_after(own: ColumnSample, plans: TableSample) -> bool:
    """Returns whether a column such as offer_id is named after a table such as offers.csv.

    A column of the same name in that table will do too, unless the name is just "id".
    """
    is_shared = any(fold(column.name) == fold(own.name) != "id" for column in plans.columns)
    return is_shared or fold(plans.stem).rstrip("s") in fold(own.name)


def _is_key_for(key: ColumnSample, own: ColumnSample, table: TableSample) -> bool:
    """Returns whether `key`, a column of the plans, is what the column `own` of `table` refers to.

    `key` must have the same name, or be named like an id, a plan or a name. Over half of the rows
    must find their plan in it. A run rejects those that do not.
    """
    is_named = fold(key.name) == fold(own.name) or means(key.name, "id", "category", "name")
    found = sum(rows for cell, rows in own.cell_counts.items() if cell in key.cell_counts)
    return is_named and 2 * found > len(table.rows)


def _first_days_without(table: TableSample, start: ColumnSample, end: ColumnSample) -> Reading:
    """Returns each row's first day without service: its `end`, or the next day if that is its last.

    The key `end_inclusive` cannot say this of `UNTIL`, which also holds other dates, such as that
    of a pause. The table must have just one customer column.
    """
    ends, [customer] = dates_of(table, end), customer_columns(table)
    if not are_last_days(customer.cells, dates_of(table, start).values, ends):
        return ends
    days_after = [time and time + DAY for time in ends.values]
    return Reading.computed(f"date_add({end.sql}, 1)", days_after, ends.label)


def _with_versions(shape: ReshapedTable) -> ReshapedTable:
    """Makes periods of a history table, in which each version of a row holds until the next.

    The versions of one subscription share an id or, without one, a customer. Each is dated by a
    column such as `valid_from`. A column such as `valid_to`, called a closing here, must agree to
    within a day with the date of the next version. Without a closing, the table must have a name
    such as "history".

    The first version holds from the subscription's start. No version holds beyond the end or the
    closing of the newest one. The table must have just one customer column.
    """
    table = shape.table
    versions, closings = (table.columns_meaning(m, "date") for m in ("version", "version_end"))
    # A time of update alone does not show that the table keeps earlier versions.
    if not (versions and (closings or mentions(table.stem, "history"))):
        return shape
    rest = replace(table, columns=[c for c in table.columns if c not in (*versions, *closings)])
    starts, ends, [customer] = start_columns(rest), end_columns(rest), customer_columns(table)
    version = next((c for c in versions if "from" in fold(c.name)), versions[0])
    ids = subscription_ids(table, customer.cells)
    key = min(ids, key=lambda column: len(column.cell_counts), default=customer)
    times, closed = table.times(version), [dates_of(table, c).values for c in closings[:1]]
    pairs = [*successive_rows(key.cells, times)]
    follow_on = all(
        times[row] != times[later]
        and all(own[row] and abs(times[later] - own[row]) <= DAY for own in closed)
        for row, later in pairs
    )
    if not (len(starts) == 1 and len(ends) < 2 and pairs and follow_on and all(times)):
        return shape
    first_days = table.times(starts[0])
    limits = [_first_days_without(table, starts[0], end) for end in ends]
    limits += (_first_days_without(table, version, closing) for closing in closings[:1])
    rows = []
    for own in rows_by_key(key.cells, times):
        final = [limit.values[own[-1]] for limit in limits]
        for row, later in zip(own, [*own[1:], None], strict=True):
            begins = max(
                filter(None, (first_days[row], row != own[0] and times[row])), default=None
            )
            until = min(filter(None, (later is not None and times[later], *final)), default=None)
            rows += [(row, begins, until)] * (not (begins and until) or until > begins)
    stops = [f"lead({version.sql}) OVER oldest_first"]
    stops += (f"first_value({limit.sql}) OVER newest_first" for limit in limits)
    start, until_sql = starts[0].sql, ",\n      ".join(stops)
    query = f"""SELECT * FROM (
  SELECT *,
    IF(lag({version.sql}) OVER oldest_first IS NULL, {start}, greatest({start}, {version.sql})) AS {FROM},
    {f"least({until_sql})" if len(stops) > 1 else until_sql} AS {UNTIL}
  FROM {shape.source}
  WINDOW oldest_first AS (PARTITION BY {key.sql} ORDER BY {version.sql}),
    newest_first AS (PARTITION BY {key.sql} ORDER BY {version.sql} DESC)
) AS versions
WHERE coalesce({UNTIL} > {FROM}, true)"""  # noqa: E501
    note = f"each row is a version of its {shown(key.name)}, and holds until the next."
    used = (*versions, *closings, *starts, *ends)
    return replace(shape.with_periods(query, rows, note, *used), is_history=True)


def _with_pauses(shape: ReshapedTable) -> ReshapedTable:
    """Splits a row that was paused and resumed in two: before the pause, and after it."""
    table = shape.table
    pauses, returns = (table.columns_meaning(meaning, "date") for meaning in ("paused", "resumed"))
    starts, ends = start_columns(table), end_columns(table)
    if not (len(pauses) == len(returns) == len(starts) == 1 and len(ends) < 2):
        return shape
    (pause,), (resume,), (start,) = pauses, returns, starts
    never = Reading(None, "CAST(NULL AS DATE)", [None] * len(table.rows))
    until = _first_days_without(table, start, ends[0]) if ends else never
    rows: list[tuple[int, object, object]] = []
    dates = (dates_of(table, column).values for column in (start, pause, resume))
    for row, (begins, paused, resumed, end) in enumerate(zip(*dates, until.values, strict=True)):
        rows.append((row, begins, min(filter(None, (paused, end)), default=None)))
        if paused and resumed and resumed >= paused and not (end and end <= resumed):
            rows.append((row, resumed, end))
    query = f"""SELECT *, {start.sql} AS {FROM}, least({until.sql}, {pause.sql}) AS {UNTIL}
FROM {shape.source}
UNION ALL
SELECT *, {resume.sql} AS {FROM}, {until.sql} AS {UNTIL}
FROM {shape.source}
WHERE {resume.sql} >= {pause.sql} AND coalesce({until.sql} > {resume.sql}, true)"""
    note = f"a row has no MRR from {shown(pause.name)} to {shown(resume.name)}."
    return shape.with_periods(query, rows, note, pause, resume, start, *ends)


def _month_named(text: str, pattern: str) -> datetime | None:
    """Returns the first day of the month that the text names in this spelling, or None."""
    with suppress(ValueError):
        return datetime.strptime(text, pattern)
    return None


def _months_in(table: TableSample, column: ColumnSample) -> tuple[list[datetime | None], str]:
    """Returns a time in each cell's month, and SQL for it, if all cells name whole months.

    A cell names a month as in "2025-04" or "Apr 2025", or by the month's first or last day. For any
    other column, the result is an empty list and "".
    """
    if len(column.cell_counts) > _MOST_MONTHS:
        return [], ""
    if column.kind == "date":
        times = table.times(column)
        if all(time and 1 in (time.day, (time + DAY).day) for time in set(times)):
            return times, f"CAST({column.sql} AS DATE)"
    for pattern, for_spark in _MONTH_PATTERNS.items():
        if column.cell_counts and all(_month_named(cell, pattern) for cell in column.cell_counts):
            times = column.each(lambda cell: _month_named(cell, pattern))  # noqa: B023
            return times, f"to_date({column.sql}, '{for_spark}')"
    return [], ""


def _month_period(row: int, time: date | None) -> tuple[int, date | None, date | None]:
    """Returns a row for `with_periods`: its position, and the start and end of the time's month.

    The end is the first day of the next month.
    """
    return row, time and first_day(month_of(time)), time and first_day(month_of(time) + 1)


def _with_monthly_rows(shape: ReshapedTable) -> ReshapedTable:
    """Makes periods of a table with a row for each customer and month.

    The table needs a price, and a column whose cells name whole months. At least 80% of the steps
    from a customer's month to their next must be one month long, with at least one such step for
    every two customers. The table must have just one customer column.
    """
    table, [customer] = shape.table, customer_columns(shape.table)
    starts, has_ends = start_columns(table), end_columns(table)
    for column in table.columns if price_columns(table) else ():
        is_named = means(column.name, "month") and column not in has_ends
        if not (is_named or (means(column.name, "date", "start") and not has_ends)):
            continue
        times, sql = _months_in(table, column)
        if not times or (column in starts and has_ends):
            continue
        months = [month_of(time) if time else 0 for time in times]
        steps = [months[b] - months[a] for a, b in successive_rows(customer.cells, times)]
        steps = [*filter(None, steps)]
        # A few customers who bought again a month later do not make a table of snapshots.
        if steps.count(1) >= max(0.8 * len(steps), len(customer.cell_counts) / 2):
            query = (
                f"SELECT *, trunc({sql}, 'MM') AS {FROM},\n"
                f"  date_add(last_day({sql}), 1) AS {UNTIL}\nFROM {shape.source}"
            )
            rows = [*map(_month_period, table.rows, times)]
            note = f"each row covers its {shown(column.name)}, so a customer without one has left."
            shape = shape.with_periods(query, rows, note, column, *starts)
            return replace(shape, is_history=True, is_monthly=True)
    return shape


def _with_months_as_rows(shape: ReshapedTable) -> ReshapedTable:
    """Makes periods of a table with a column for each month, such as "2025-04" or "Apr 2025".

    Each filled cell of those columns becomes a row, with its amount in the new column `mrr`.
    """
    table = shape.table
    headers = [c for c in table.columns if c.kind != "text" and any(map(str.isdigit, c.name))]
    others = [column for column in table.columns if column not in headers]
    if len(headers) < 2 or not others:
        return shape
    names = ColumnSample("month", [column.name for column in headers])
    times, _ = _months_in(replace(table, columns=[names]), names)
    if not times:
        return shape
    rows, amounts, selects = [], [], []
    kept = ", ".join(column.sql for column in others)
    for column, time in zip(headers, times, strict=True):
        filled = [row for row, cell in enumerate(column.cells) if cell]
        rows += [_month_period(row, time) for row in filled]
        amounts += [column.cells[row] for row in filled]
        _, begins, until = _month_period(0, time)
        period = f"DATE'{begins}' AS {FROM}, DATE'{until}' AS {UNTIL}"
        if filled:
            selects.append(
                f"SELECT {kept}, {column.sql} AS mrr, {period}"
                f" FROM {shape.source} WHERE {column.sql} IS NOT NULL"
            )
    note = "it has a column for each month. Run init again whenever it gains one."
    narrow = replace(shape, table=replace(table, columns=others))
    shape = narrow.with_periods("\nUNION ALL ".join(selects), rows, note)
    columns = [*shape.table.columns, ColumnSample("mrr", amounts)]
    return replace(shape, table=replace(table, columns=columns), is_history=True, is_monthly=True)
