"""Sentences on restatements, and on how another system's figures compare with ours.

A month is *closed* once `churn-etl close` has recorded it as reported, and *open* until then. It is
*restated*, or has *moved*, if its monthly recurring revenue (MRR) now differs from what was closed
or, in an open month, from the previous run's. *The other system* is one whose MRR the user gives in
the section [reconcile] of churn.toml. `Audit` holds the results of both comparisons.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal

from churn_etl.metrics.audit_records import Audit, ComparedMonth, MovedMonth
from churn_etl.report import formats

_MOST_NAMED = 3


def restatement_sentences(audit: Audit) -> Iterator[str]:
    """Yields sentences on the latest closed month that moved, and on the latest open one.

    For example: "May 2025 was reported as 5,678,494 and is now 5,543,779; 16 customers changed."
    Earlier months that moved are only counted. If corrections to closed months were carried into an
    open one, a last sentence gives that month's change from the reported MRR.
    """
    for is_closed in (True, False):
        if moved := [row for row in audit.moved if row.closed == is_closed]:
            yield _moved_sentence(moved[-1])
            if len(moved) > 1:
                kind = "earlier closed month" if is_closed else "earlier open month"
                since = _month(moved[0].month)
                yield f"{formats.counted(len(moved) - 1, kind)} moved too, back to {since}."
    for row in audit.reported:
        if row.mrr_adjustment and not row.closed:
            change = row.mrr_closing - row.mrr_opening
            went = f"{'rose' if change > 0 else 'fell'} by {_exact(abs(change))}"
            yield (
                f"Against the reported figure, MRR {went if change else 'did not change'} in"
                f" {_month(row.month)}, counting corrections of {_exact(row.mrr_adjustment, '+')}."
            )


def restated_customers(audit: Audit) -> str:
    """Returns a sentence that names the customers who were restated most, or "" if none was.

    It names up to three, from the latest month in which any customer was restated.
    """
    rows = [row for row in audit.restatements if row.month == audit.restatements[0].month]
    named = (
        f"{row.name or row.customer!r} ({_exact(row.change, '+')})" for row in rows[:_MOST_NAMED]
    )
    return f"The largest changes: {formats.clipped(', '.join(named), 300)}." if rows else ""


def restatement_lines(audit: Audit) -> list[str]:
    """Returns one line for the terminal on what was restated, or no line if nothing was."""
    words = ["Restated:", *restatement_sentences(audit), restated_customers(audit)]
    return [" ".join(words).rstrip()] if audit.moved else []


def comparison_lines(compared: Sequence[ComparedMonth] | None) -> list[str]:
    """Returns one line on the latest month of the other system, or no line without [reconcile]."""
    if compared is None:
        return []
    if not compared:
        return ["[reconcile] has no month up to the as-of date, so nothing was compared."]
    last = compared[-1]
    count = sum(cause.customers for cause in last.causes)
    differ = f"{formats.counted(count, 'customer')} differ{'s' * (count == 1)}"
    return [
        f"For {_month(last.month)}, the other system has {_exact(last.theirs)} of MRR"
        f" against our {_exact(last.ours)}; {differ if count else 'every customer agrees'}."
    ]


def _moved_sentence(row: MovedMonth) -> str:
    """Returns what one month's MRR was, what it is now, and how many customers changed."""
    was = _exact(row.was)
    before = f"was reported as {was}" if row.closed else f"was {was} in the previous run"
    now = "its total is the same" if row.now == row.was else f"is now {_exact(row.now)}"
    who = "only its total was on record"
    if row.customers is not None:
        who = f"{formats.counted(row.customers, 'customer')} changed"
    return f"{_month(row.month)} {before} and {now}; {who}."


def _month(first_day: date) -> str:
    return f"{first_day:%B %Y}"


def _exact(amount: Decimal, sign: str = "") -> str:
    """Returns an amount with its cents, if it has any: a restatement may be of a few cents."""
    return format(amount, f"{sign},.2f").removesuffix(".00")
