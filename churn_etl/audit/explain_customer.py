"""The text of `churn-etl explain --customer`: each movement, and the rows behind it.

It reads the tables that a run has published (`Results`).

- A **movement** is a row of `mrr_movements`: a month in which the customer's MRR changed, with its
  kind (such as "expansion"), `mrr_opening` and `mrr_closing`.
- A **line** is a row of `mrr_lines`: one thing that the customer bought. The printed text calls it
  a row. It covers the days from `start` up to, but not including, `end`, which is null if it is
  open. Its `mrr` is its `amount`, divided by the `months` that it pays for, times the exchange
  `rate`.
- **Grace** is the days for which a customer keeps their MRR while nothing is paid for, in case a
  renewal is only late.

A month is either the date of its first day, or a number from `months.month_of`.
"""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from types import SimpleNamespace as Row

from churn_etl.audit.arrow_tables import ArrowStorage
from churn_etl.audit.customer_lookup import Customer
from churn_etl.audit.published_results import PublishedTable, Results
from churn_etl.months import first_day, first_incomplete_month, month_end, month_of
from churn_etl.schema import ID

_LINE_COLUMNS = (
    *(ID, "account", "id", "product", "quantity", "start", "end", "amount", "currency"),
    *("rate", "months", "mrr", "prorated", "replaced"),
)


def explain_customer(
    storage: ArrowStorage, results: Results, customer: Customer, month: date | None
) -> Iterator[str]:
    """Yields the text about a customer, line by line: about one month, or all if `month` is None.

    The history of their MRR comes first or, without `mrr_movements`, the changes of their bill.
    Then come their restatements, their differences from another system, their renewals and, without
    `month`, their churn score. A section with nothing to show is left out. `table_beside` gives a
    table only if the same run wrote `mrr_movements`.
    """

    def read(table: PublishedTable | None, *columns: str) -> list[Row]:
        """Returns the customer's rows of that table, or no rows if `table` is None."""
        return storage.read_rows(table, columns, (ID, customer.id))

    def dated(table: PublishedTable | None, *columns: str) -> list[Row]:
        """Returns the customer's rows in the order of the first column, which must be a date.

        If the user named a `month`, only the rows dated in that month are returned.
        """
        days = ((getattr(row, columns[0]), row) for row in read(table, *columns))
        chosen = (pair for pair in days if month in (None, pair[0].replace(day=1)))
        return [row for _, row in sorted(chosen, key=lambda pair: pair[0])]

    columns: tuple[str, ...]
    movements = results.table("mrr_movements")
    lines = results.table_beside("mrr_lines", movements)
    as_of = movements.as_of if movements else results.manifest.get("options", {}).get("as_of")
    yield f"{customer}, as of {as_of}" if as_of else str(customer)
    if movements:
        moved = read(movements, "month", "movement", "mrr_opening", "mrr_closing")
        held = sorted(read(lines, *_LINE_COLUMNS), key=lambda line: (line.start, -line.mrr))
        yield from _history(moved, held if lines else None, movements.as_of, month)
    elif bills := results.table("revenue_movements"):
        columns = ("month", "movement", "revenue_opening", "revenue_closing")
        changes = (
            _heading(row.month, row.movement, row.revenue_opening, row.revenue_closing)
            for row in dated(bills, *columns)
        )
        yield from _section("Changes of their bill", changes)

    restated = dated(results.table("restatements"), "month", "closed", "mrr_was", "mrr_now")
    yield from _section("Restated", map(_restatement, restated))
    columns = ("month", "mrr_ours", "mrr_theirs", "likely_cause")
    differences = dated(results.table_beside("mrr_differences", movements), *columns)
    yield from _section("In the other system", map(_difference, differences))
    columns = ("due_on", "product", "mrr_due", "mrr_renewed", "outcome")
    renewals, title = results.table("renewals"), "Renewals"
    if renewals and movements and renewals.run_id != movements.run_id:
        title += f", from another run, as of {renewals.as_of}"
    yield from _section(title, map(_renewal, dated(renewals, *columns)))
    if not month:
        columns = ("cutoff", "probability", "rank", "group", "explanation")
        yield from _section("Score", map(_score, read(results.table("churn_scores"), *columns)))
    if not lines:
        lacking = "the rows behind their MRR" if movements else "their MRR's movements or its rows"
        yield ""
        yield (
            f"Cannot show {lacking}: these results have no"
            f" {'mrr_lines' if movements else 'mrr_movements or mrr_lines'}. To get that, run this"
            " release on a churn.toml with [subscriptions], and with movements in --outputs."
        )


def _history(
    movements: Sequence[Row], lines: Sequence[Row] | None, as_of: date | None, only: date | None
) -> Iterator[str]:
    """Yields the text of the customer's MRR by month: a heading, and the lines behind it.

    If `only` names a month, that month alone is shown. Otherwise a month is shown if it has a
    movement, or if its closing MRR is not the sum of its lines. The last complete month is always
    shown, and the lines that start after it follow. That month, or `only`, lists every line.

    `lines` is None if the results have no `mrr_lines`, and then only the headings are shown.
    """
    moved = {month_of(row.month): row for row in movements}
    last = (
        month_of(only)
        if only
        else first_incomplete_month(as_of) - 1
        if as_of
        else max(moved, default=0)
    )
    closing = Decimal(0)
    for month in range(min([*moved, last]), last + 1):
        opening, row = closing, moved.get(month)
        closing = row.mrr_closing if row else opening
        has_note = lines and _why_lines_differ(lines, month_end(month), closing)
        if month == last or (not only and (row or has_note)):
            yield ""
            yield _heading(first_day(month), row.movement if row else None, opening, closing)
            if lines:
                working = _lines_behind_month(lines, month, opening, closing, in_full=month == last)
                yield from (f"  {text}" for text in working)
    if lines and not only:
        day = month_end(last)
        later = (_described(line) for line in lines if line.start > day)
        yield from _section(f"Rows that start after {day}", later)


def _heading(month: date, movement: str | None, opening: Decimal, closing: Decimal) -> str:
    """Returns a month's heading, such as "2025-03  expansion: 80.00 to 100.00 (+20.00)"."""
    if not movement:
        return f"{month:%Y-%m}  no change: {closing:,.2f}"
    return (
        f"{month:%Y-%m}  {movement}: {opening:,.2f} to {closing:,.2f} ({closing - opening:+,.2f})"
    )


def _lines_behind_month(
    lines: Sequence[Row], month: int, opening: Decimal, closing: Decimal, *, in_full: bool
) -> Iterator[str]:
    """Yields the text that shows which lines took the month's opening MRR to its closing MRR.

    A line "started", "ended" or "continues", by whether it covers the last day of this month and of
    the month before. The continuing lines are summed in one sentence, unless `in_full` is set. With
    `in_full`, a line that began and ended inside the month is listed too, as "came and went". A
    note is added if the opening or the closing MRR is not the sum of its lines.
    """
    opens, closes = month_end(month - 1), month_end(month)
    if note := _why_lines_differ(lines, opens, opening):
        yield note
    staying = []
    for line in lines:
        was_held, is_held = _covers(line, opens), _covers(line, closes)
        if was_held and is_held and not in_full:
            staying.append(line.mrr)
        elif was_held or is_held:
            state = "ended" if not is_held else "continues" if was_held else "started"
            yield f"{state:<10} {_described(line)}"
        elif in_full and opens < line.start <= closes:
            yield f"came and went {_described(line)}"
    if staying:
        yield f"{'continues':<10} {len(staying):,} other row(s), of {sum(staying):,.2f} in all"
    if note := _why_lines_differ(lines, closes, closing):
        yield note


def _why_lines_differ(lines: Sequence[Row], day: date, mrr: Decimal) -> str | None:
    """Returns why the day's MRR is not the sum of the lines that cover it, or None if it is.

    The reason is one of three: MRR is never below 0, grace keeps the last MRR, or the amount of a
    prorated line (one that pays for part of a term) was rounded.
    """
    total = sum(line.mrr for line in lines if _covers(line, day))
    if total == mrr:
        return None
    if total < 0 and not mrr:
        return f"On {day} the rows add up to {total:,.2f}, but MRR is never below 0."
    # Rounding moves the sum only slightly, so a sum below half of the MRR must be due to grace.
    if 2 * total < mrr:
        ended = [line for line in lines if line.mrr > 0 and line.end and line.end <= day]
        paid = [max(ended, key=lambda line: line.end)] if ended else []
        after = "".join(f", after {_described(line)}" for line in paid)
        kept = f"MRR stays at {mrr:,.2f} during the grace period"
        return f"On {day} nothing is paid for, but {kept}{after}"
    return (
        f"On {day} the rows add up to {total:,.2f}. A prorated amount was rounded when it was"
        f" billed, so MRR is taken to be {mrr:,.2f}."
    )


def _described(line: Row) -> str:
    """Returns "row s1, Pro, from 2025-01-01: EUR 1,200 ÷ 12 × 1.08 = 108.00", with any remarks."""  # noqa: RUF002
    days = f"{line.start} to {line.end - timedelta(1)}" if line.end else f"from {line.start}"
    quantity = f"quantity {_number(line.quantity)}" if line.quantity != 1 else None
    what = ", ".join(filter(None, (line.id and f"row {line.id}", line.product, quantity, days)))
    remarks = {
        "free": not line.amount,
        "a discount or credit": line.amount < 0,
        "prorated: it pays for part of a term": line.prorated,
        f"replaced by the next row on {line.end}": line.replaced,
        f"from the account {line.account}, under this parent": line.account != getattr(line, ID),
    }
    said = "; ".join(remark for remark, holds in remarks.items() if holds)
    return f"{what}: {_arithmetic(line)}" + (f" ({said})" if said else "")


def _arithmetic(line: Row) -> str:
    """Returns how a line's amount becomes its MRR. Dividing or multiplying by 1 is left out."""
    amount = f"{line.amount:,.2f}".removesuffix(".00")
    steps = [f"{line.currency} {amount}" if line.currency else amount]
    for sign, factor in (
        ("\N{DIVISION SIGN}", line.months),
        ("\N{MULTIPLICATION SIGN}", line.rate),
    ):
        if line.amount and factor != 1:
            steps.append(f"{sign} {_number(factor)}")
    return f"{' '.join(steps)} = {line.mrr:,.2f}"


def _number(value: float) -> str:
    """Returns a factor with enough digits to check the arithmetic by hand: 12, or 0.51612903."""
    return f"{Decimal(f'{value:.8g}'):,f}"


def _covers(line: Row, day: date) -> bool:
    """Returns whether the line is in force on that day."""
    return bool(line.start <= day and (line.end is None or day < line.end))


def _section(title: str, texts: Iterator[str]) -> list[str]:
    """Returns the texts under a title, or nothing if there are none."""
    indented = [f"  {text}" for text in texts]
    return ["", title, *indented] if indented else []


def _restatement(row: Row) -> str:
    """Returns the text for a row of `restatements`: a past month whose closing MRR has changed.

    `mrr_was` is the figure that `churn-etl close` recorded if the month is `closed`, and otherwise
    the previous run's.
    """
    was = "was reported as" if row.closed else "in the previous run was"
    return f"{row.month:%Y-%m} {was} {row.mrr_was:,.2f}, and is now {row.mrr_now:,.2f}"


def _difference(row: Row) -> str:
    """Returns the text for a row of `mrr_differences`: another system's MRR against this run's."""
    cause = f" (likely cause: {row.likely_cause})" if row.likely_cause else ""
    return (
        f"{row.month:%Y-%m}: theirs is {row.mrr_theirs:,.2f}, and ours {row.mrr_ours:,.2f}{cause}"
    )


def _renewal(row: Row) -> str:
    """Returns the text for a row of `renewals`: the MRR that was due to renew, and the outcome."""
    product = f"{row.product}, " if row.product else ""
    renewed = f", at {row.mrr_renewed:,.2f}" if row.mrr_renewed else ""
    return f"{row.due_on}  {product}{row.mrr_due:,.2f} due: {row.outcome}{renewed}"


def _score(row: Row) -> str:
    """Returns the text for a row of `churn_scores`. Its `cutoff` is the day of the score.

    The `group` "holdout" is left off the call list, so that the effect of the calls can be
    measured.
    """
    groups = {
        "call": " On the call list.",
        "holdout": " In the control group: do not contact them.",
    }
    return (
        f"{row.probability:.1%} risk of leaving, scored on {row.cutoff}; rank {row.rank:,} by"
        f" revenue at risk.{groups.get(row.group, '')} {row.explanation or ''}"
    ).rstrip()
