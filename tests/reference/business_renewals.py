"""Renewals and committed MRR of a business's own tables, worked out one row at a time."""

from collections import Counter, defaultdict
from datetime import date
from functools import cache
from itertools import count, takewhile

from tests.reference.account import DAY, ZERO, add_months
from tests.reference.business import step_months


def _by_product(customer):
    products = defaultdict(list)
    for period in customer.spans:
        products[period.row.product].append(period)
    return products


def _own_dates(period, until):
    if period.row.renews:
        is_last_day = period.row.renews + DAY == period.row.end
        return [period.row.end if is_last_day else period.row.renews]
    dates = (step_months(period.row.start, terms * period.months) for terms in count(1))
    return [*takewhile(lambda day: day <= until, dates)]


def due_dates(periods, until):
    """Yields each period of one customer's product with each day on which it is due."""
    long = [period for period in periods if period.monthly and period.months > 1]
    off_date = [p for p in long if p.row.end and p.row.end not in _own_dates(p, p.row.end)]
    cut_short = sorted((p for p in off_date if p.monthly > 0), key=lambda p: p.row.end)
    cut_on, off_date = {period.row.end for period in cut_short}, set(off_date)
    for period in long:
        row, source = period.row, period
        if period in off_date and not row.renews and row.start in cut_on:
            for earlier in takewhile(lambda p, start=row.start: p.row.end <= start, cut_short):
                if earlier.row.renews or earlier.row.start.day in (row.end.day, 29, 30, 31):
                    source = earlier if row.end in _own_dates(earlier, row.end) else source
        for day in _own_dates(source, until):
            if period.covers(day - DAY) and day <= until:
                yield period, day


def _notice_rule(business, everyone, as_of):
    """Returns a function of a period, and of whether another follows it."""
    if any(row.notice for row in business.subscriptions):
        return lambda p, _: bool(p.row.end and p.row.notice and p.row.notice <= as_of)
    votes = Counter()
    for customer in everyone:
        for period in customer.periods:
            votes[period.months] += period.covers(as_of) * (-1 if period.row.end else 1)
    return lambda p, is_followed: bool(p.row.end and votes[p.months] > 0 and not is_followed)


def _certainly_renewed(periods, due, mrr_due, day):
    """What is renewed on `day`, whatever else of the product ends then."""

    def total(some, when):
        return sum((p.monthly for p in some if p.covers(when)), ZERO)

    new_discounts = [p for p in periods if p.monthly < 0 and p.row.start == day]
    long = [p for p in periods if p.months > 1 or p in new_discounts]
    long_but_not_due = total(long, day - DAY) - mrr_due
    best = max(total([*due, *new_discounts], day), total(long, day) - long_but_not_due)
    return min(best, mrr_due, total(periods, day))


def renewals(business, everyone, as_of):
    is_notice = _notice_rule(business, everyone, as_of)
    has_role = any(row.notice for row in business.subscriptions)
    rows = []
    for customer in everyone:
        for product, periods in _by_product(customer).items():
            pays = cache(lambda day, all=periods: sum(p.monthly for p in all if p.covers(day)))
            due_on = defaultdict(list)
            for period, day in due_dates(periods, step_months(as_of, 12)):
                due_on[day].append(period)
            for day, due in due_on.items():
                total = sum(period.monthly for period in due)
                if (mrr_due := min(total, pays(day - DAY))) <= 0:
                    continue
                is_signed = any(p.row.start == day and p.monthly > 0 for p in periods)
                cancelled = sum(
                    p.monthly
                    for p in due
                    if is_notice(p, is_signed)
                    and (p.row.end - day).days < p.months * 30.4375 - 4
                    and (has_role or day > as_of)
                )
                not_due = pays(day - DAY) - mrr_due
                days = (day + DAY * wait for wait in range(min(90, (as_of - day).days) + 1))
                paid_on = next((later for later in days if pays(later) > not_due), None)
                renewed = pays(paid_on) - not_due if paid_on else ZERO
                if (certain := _certainly_renewed(periods, due, mrr_due, day)) > 0 and day <= as_of:
                    paid_on, renewed = day, max(certain, pays(day) - not_due)
                if paid_on:
                    outcome = "renewed" if paid_on == day else "late"
                elif 2 * cancelled >= total:
                    outcome = "notice" if day > as_of else "lost"
                elif day > as_of:
                    outcome = "signed" if is_signed else "upcoming"
                else:
                    outcome = "lost" if (as_of - day).days >= 90 else "pending"
                rows.append(
                    {"customerID": customer.id, "product": product, "due_on": day}
                    | {"name": None, "owner": None, "mrr_due": mrr_due}
                    | {"mrr_renewed": renewed}
                    | {"outcome": outcome}
                )
    return rows


def renewal_rates(renewals, as_of):
    by_month = defaultdict(list)
    for row in renewals:
        if add_months(row["due_on"], 1) <= as_of + DAY:
            by_month[add_months(row["due_on"], 0)].append(row)
    rates = []
    for month, rows in by_month.items():
        decided = [row for row in rows if row["outcome"] != "pending"]
        renewed = [row for row in rows if row["outcome"] in ("renewed", "late")]
        at_stake = sum(row["mrr_due"] for row in decided)
        net = sum((row["mrr_renewed"] for row in renewed), ZERO)
        gross = sum(min(row["mrr_renewed"], row["mrr_due"]) for row in renewed)
        rates.append(
            {
                "month": month,
                "due": len(rows),
                "renewed": len(renewed),
                "pending": len(rows) - len(decided),
                "mrr_due": sum(row["mrr_due"] for row in rows),
                "mrr_renewed": net,
                "renewal_rate": len(renewed) / len(decided) if decided else None,
                "net_renewal_rate": float(net / at_stake) if decided else None,
                "gross_renewal_rate": float(gross / at_stake) if decided else None,
            }
        )
    return rates


def committed_mrr(business, everyone, as_of):
    is_notice = _notice_rule(business, everyone, as_of)
    totals = {add_months(as_of + DAY, ahead): ZERO for ahead in range(12)}
    for customer in everyone:
        spans = [*_committed_spans(customer, is_notice)]
        for month in totals:
            close = add_months(month, 1) - DAY
            totals[month] += max(sum(mrr for start, end, mrr in spans if start <= close < end), 0)
    return [{"month": month, "mrr_closing": mrr} for month, mrr in totals.items()]


def _committed_spans(customer, is_notice):
    """Yields the start, the end that counts, and the MRR of each period of today or later."""
    as_of, grace = customer.as_of, customer.business.grace_days
    first_unpaid = as_of + DAY
    while (state := customer.on(first_unpaid - DAY)).is_active and not state.covering:
        first_unpaid -= DAY
    for periods in _by_product(customer).values():
        for period in periods:
            end = period.row.end or date.max
            if end <= as_of and end != first_unpaid:
                continue
            following = [
                p.row.start
                for p in periods
                if p.row.start > as_of
                and 0 <= (p.row.start - end).days <= grace
                and (p.monthly >= 0 or period.monthly < 0)
            ]
            ends_with_plan = period.monthly < 0 and any(
                p.row.end == end and p.row.notice and is_notice(p, False) for p in periods
            )
            if not (ends_with_plan or is_notice(period, bool(following))):
                end = min(following, default=date.max)
            yield period.row.start, end, period.monthly
