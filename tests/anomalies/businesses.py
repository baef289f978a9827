"""Simulated businesses, the ways their deliveries go wrong, and a tally without Spark."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from churn_etl.anomalies.delivery_summary import Accounts, Cell, Delivery, Kind, Log
from churn_etl.anomalies.periods import months_later
from churn_etl.anomalies.run_checks import review


def day(text):
    return date.fromisoformat(text).toordinal()


EASTERS = [
    *map(date.fromisoformat, ("2022-04-17", "2023-04-09", "2024-03-31", "2025-04-20", "2026-04-05"))
]


def is_day_off(number):
    """Weekends, Easter's four days, Thanksgiving's two, the year's end and some single days."""
    when = date.fromordinal(number)
    thursday = when - timedelta(days=when.weekday() - 3)
    return (
        when.weekday() > 4
        or (when.month, when.day) in ((1, 1), (5, 1), (7, 4), (12, 24), (12, 25), (12, 26))
        or any(-2 <= (when - easter).days <= 1 for easter in EASTERS)
        or (when >= thursday and thursday.month == 11 and 22 <= thursday.day <= 28)
    )


def on_working_days(number, step=1):
    while is_day_off(number):
        number += step
    return number


def on_the(day_of_month):
    def billing_day(number):
        first = date.fromordinal(number).replace(day=1).toordinal()
        return min(first + day_of_month, months_later(first, 1)) - 1

    return billing_day


@dataclass(frozen=True)
class Business:
    customers: int = 600
    first: str = "2023-01-01"
    as_of: str = "2025-12-31"
    # How many sign up, by the share of the history that has passed and by the date.
    sign_ups: Callable = lambda passed, when: 1
    churn: float = 0.03
    terms: tuple = (1,)
    # Moves a renewal from its anniversary to the day on which it is billed.
    billing_day: Callable = lambda number: number
    bills_sign_up_at_once: bool = False
    every_days: int = 0
    prices: tuple = (1900, 4900, 4900, 9900, 29900)
    price_factor: Callable = lambda when: 1
    lines: tuple = (1,)
    refund_rate: float = 0.01
    mass_exit: str | None = None
    # The cents of the first bill of those who sign up on a date, or None for the full price.
    offer: Callable = lambda when: None
    # Whether the table has only a row for each price that a customer takes up, and no renewals.
    as_subscriptions: bool = False

    def simulate(self, seed=0):
        chance = random.Random(seed)
        first, as_of = day(self.first), day(self.as_of)
        days = range(first, as_of + 1)
        weights = [self.sign_ups((d - first) / len(days), date.fromordinal(d)) for d in days]
        rows, lives, terms = [], [], []
        for customer, start in enumerate(chance.choices(days, weights, k=self.customers)):
            term, price, lines = map(chance.choice, (self.terms, self.prices, self.lines))
            terms.append(term)
            months = term * math.ceil((chance.expovariate(self.churn) + 0.01) / term)
            end = months_later(start, min(months, 600))
            if self.mass_exit and start < day(self.mass_exit) < end and chance.random() < 0.93:
                end = day(self.mass_exit)
            lives.append((start, end if end <= as_of else None))
            due, count = start, 0
            while due < end and due <= as_of + 31:
                at_once = count == 0 and self.bills_sign_up_at_once
                billed = due if at_once else self.billing_day(due)
                cents = round(price * term * self.price_factor(date.fromordinal(billed)))
                offer = self.offer(date.fromordinal(start))
                cents = offer if offer and count == 0 else cents
                if self.as_subscriptions and count > bool(offer):
                    break
                if start <= billed <= as_of:
                    rows += [(customer, billed, cents)] * lines
                    if chance.random() < self.refund_rate and billed + 4 <= as_of:
                        rows.append((customer, self.billing_day(billed + 4), -cents))
                count += 1
                by_days = start + count * self.every_days
                due = by_days if self.every_days else months_later(start, count * term)
        kind = Kind.SUBSCRIPTIONS if self.as_subscriptions else Kind.CHARGES
        return Export([row for row in rows if row[1] <= as_of], lives, as_of, kind, terms=terms)


@dataclass(frozen=True)
class Export:
    # (customer, day, cents)
    rows: list
    # Each customer's (start, end or None).
    lives: list
    as_of: int
    kind: Kind = Kind.CHARGES
    # Without terminations, as with `silence_days`.
    by_silence: bool = False
    observed: dict = field(default_factory=dict)
    # Each customer's, in months.
    terms: list = field(default_factory=list)

    def changed(self, first, last, change):
        """`change` gives the rows that take the place of one dated in that period."""
        low, high = day(first), day(last)
        rows = [new for r in self.rows for new in (change(r) if low <= r[1] <= high else [r])]
        return replace(self, rows=rows)

    def without(self, first, last, share=1):
        chance = random.Random(1)
        return self.changed(first, last, lambda row: [row] * (chance.random() >= share))

    def repeated(self, first="1950-01-01", last="2099-12-31", times=2, share=1):
        chance = random.Random(2)
        return self.changed(first, last, lambda r: [r] * (times if chance.random() < share else 1))

    def scaled(self, first, last, factor):
        return self.changed(first, last, lambda row: [(*row[:2], round(row[2] * factor))])

    def plus(self, rows):
        return replace(self, rows=[*self.rows, *rows])

    def activity(self, rate, seed=0, burst=1):
        """An event log: `rate` gives a customer's visits on a date."""
        chance, rows = random.Random(seed), []
        for number in range(min(start for start, _ in self.lives), self.as_of + 1):
            mean = rate(date.fromordinal(number)) * len(self.lives)
            for _ in range(max(round(chance.gauss(mean, mean**0.5)), 0) if mean else 0):
                customer = chance.randrange(len(self.lives))
                start, end = self.lives[customer]
                if start <= number < (end or number + 1):
                    rows += [(customer, number, 0)] * chance.randint(1, burst)
        return replace(self, rows=rows, kind=Kind.EVENTS)

    def delivery(self, as_of_is_default=True):
        accounts = Accounts(
            "charges",
            Counter(start for start, _ in self.lives),
            {},
            Counter(end for _, end in self.lives if end),
            are_events=bool(self.observed),
            leave_by_silence=self.by_silence,
        )
        logs = [Log("charges", self.kind, cells(self.rows))]
        return Delivery(self.as_of, as_of_is_default, logs, accounts, self.observed, "meta")

    def suspects(self, as_of_is_default=True):
        """The findings that would stop a run."""
        return [found for found in review(self.delivery(as_of_is_default)) if not found.only_warns]

    def warnings(self):
        return [found for found in review(self.delivery(False)) if found.only_warns]


def cells(rows):
    sets = defaultdict(list)
    for (customer, number, cents), copies in Counter(rows).items():
        size = math.copysign(int(math.log2(2 * abs(cents) + 1)), cents)
        sets[number, size].append((customer, cents, copies))
    return [
        Cell(
            number,
            sum(cents for _, cents, _ in found) / len(found),
            sum(copies for *_, copies in found),
            len({customer for customer, *_ in found}),
            len(found),
            sum(copies > 1 for *_, copies in found),
            sum(copies % 2 == 0 for *_, copies in found),
            sum(copies % 3 == 0 for *_, copies in found),
        )
        for (number, _), found in sets.items()
    ]


def _closed_at_year_end(number):
    while (when := date.fromordinal(number)).strftime("%m%d") >= "1220" or when.timetuple()[7] < 4:
        number += 1
    return on_working_days(number)


def _is_sale(when):
    return date(2025, 9, 20) <= when <= date(2025, 9, 30)


_SIGN_UPS = Business(as_subscriptions=True, refund_rate=0)
_SALE = {"sign_ups": lambda _, w: 60 if _is_sale(w) else 1, "offer": lambda w: 100 * _is_sale(w)}

SOUND = {
    "plain": Business(),
    "fast growth": Business(sign_ups=lambda passed, _: 500**passed),
    "late launch": Business(sign_ups=lambda passed, _: 100 if passed > 0.8 else 1),
    "shrinking": Business(sign_ups=lambda passed, _: passed < 0.3, churn=0.1),
    "collapsing": Business(sign_ups=lambda passed, _: passed < 0.7, churn=0.35),
    "mass exit": Business(sign_ups=lambda passed, _: passed < 0.6, mass_exit="2025-09-15"),
    "migrated": Business(sign_ups=lambda passed, _: 1 if passed else 3000),
    "young": Business(first="2025-09-10"),
    "annual": Business(terms=(12,), churn=0.02),
    "annual, closed book": Business(terms=(12,), sign_ups=lambda passed, _: passed < 0.15),
    "annual, first year": Business(
        first="2025-01-15", terms=(12,), sign_ups=lambda passed, _: passed < 0.4
    ),
    "school year": Business(terms=(12,), sign_ups=lambda _, when: 40 if when.month == 9 else 1),
    "quarterly": Business(terms=(3,)),
    "quarter days": Business(
        terms=(3,), sign_ups=lambda _, when: when.day == 1 and when.month % 3 == 1
    ),
    "half years": Business(
        terms=(6,), sign_ups=lambda _, when: when.day < 9 and when.month % 6 == 1
    ),
    "two months": Business(terms=(2,), sign_ups=lambda _, when: when.month % 2),
    "mixed terms": Business(terms=(1, 1, 3, 12)),
    "on the 1st": Business(billing_day=on_the(1)),
    "on the 1st, and at sign-up": Business(billing_day=on_the(1), bills_sign_up_at_once=True),
    "first working day": Business(billing_day=lambda d: on_working_days(on_the(1)(d))),
    "month ends": Business(billing_day=on_the(31)),
    "after month ends": Business(
        billing_day=lambda d: on_working_days(on_the(31)(d)), bills_sign_up_at_once=True
    ),
    "1st and 15th": Business(sign_ups=lambda _, when: when.day in (1, 15)),
    "up to the 28th": Business(sign_ups=lambda _, when: when.day <= 28, refund_rate=0),
    "weekdays": Business(billing_day=on_working_days),
    "weekdays, early": Business(billing_day=lambda d: on_working_days(d, -1)),
    "closed at year end": Business(billing_day=_closed_at_year_end),
    "Mondays": Business(billing_day=lambda d: d + (1 - d) % 7),
    "fortnightly run": Business(billing_day=lambda d: d + (1 - d) % 14),
    "four-weekly run": Business(billing_day=lambda d: d + (1 - d) % 28, every_days=28),
    "weekly": Business(every_days=7),
    "January peak": Business(sign_ups=lambda _, when: 12 if when.month == 1 else 1, churn=0.2),
    "summer peak": Business(sign_ups=lambda _, w: 8 if w.month in (6, 7, 8) else 1, churn=0.5),
    "one peak": Business(
        first="2025-01-01", sign_ups=lambda _, w: 6 if w.month in (9, 10) else 1, churn=0.9
    ),
    "price rise": Business(price_factor=lambda when: 3 if when >= date(2025, 4, 1) else 1),
    "inflation": Business(price_factor=lambda when: 1.006 ** (when - date(2023, 1, 1)).days),
    "wide prices": Business(prices=(99, 499, 499, 2500, 90_000, 2_500_000), terms=(1, 12)),
    "two markets": Business(prices=(500, 200_000)),
    "many refunds": Business(refund_rate=0.3),
    "some twins": Business(lines=(1, 1, 1, 1, 2)),
    "mostly twins": Business(lines=(1, 2, 2)),
    "a charge a seat": Business(lines=(2, 3, 4, 5)),
    "one price": Business(prices=(4900,)),
    "sale": Business(**_SALE),
    "first month for 1": Business(offer=lambda _: 100),
    "launch offer": Business(first="2025-07-01", offer=lambda when: 99 * (when.month < 9)),
    "sign-ups": _SIGN_UPS,
    "sign-ups, one price": replace(_SIGN_UPS, prices=(4900,)),
    "sign-ups, sale": replace(_SIGN_UPS, **_SALE),
    "sign-ups, offer each June": replace(_SIGN_UPS, offer=lambda when: 100 * (when.month == 6)),
    "mid-month": Business(as_of="2025-12-09"),
    "mid-month, on the 15th": Business(as_of="2025-12-14", billing_day=on_the(15)),
    "February": Business(as_of="2025-02-28", billing_day=on_the(30)),
}


def _office(when):
    return 0 if is_day_off(when.toordinal()) else 0.1


def _campaigns(when):
    return 0.5 if random.Random(when.toordinal()).random() < 0.06 else 0


def _spring_holiday(when):
    return 0.004 if any(-6 <= (when - easter).days <= 8 for easter in EASTERS) else 0.15


def _closed_for_new_year(when):
    lunar = (date(2024, 2, 10), date(2025, 1, 29), date(2026, 2, 17))
    return 0 if any(-1 <= (when - first).days <= 7 for first in lunar) else 0.1


SOUND_ACTIVITY = {
    "moving holiday": _spring_holiday,
    "lunar new year": _closed_for_new_year,
    "steady": lambda when: 0.1,
    "rare": lambda when: 0.002,
    "office": _office,
    "quiet weekends": lambda when: _office(when) or 0.01,
    "quiet Christmas": lambda w: 0 if w.month == 12 and w.day > 22 else _office(w),
    "December peak": lambda when: 0.3 if when.month == 12 else 0.04,
    "one peak": lambda when: 0.3 if (when.year, when.month) in ((2025, 9), (2025, 10)) else 0.05,
    "summer break": lambda when: 0.005 if when.month in (7, 8) else 0.1,
    "month-end close": lambda when: 0.2 if when.day > 25 else 0.01,
    "campaigns": _campaigns,
    "moody": lambda w: 0.05 * random.Random(w.toordinal() // 7).lognormvariate(0, 0.5),
}
