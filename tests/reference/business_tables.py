"""The customer, cube, retention and MRR tables of a business's own tables."""

from collections import defaultdict
from datetime import date
from itertools import product
from types import SimpleNamespace

from tests.reference import retention
from tests.reference.account import DAY, ZERO, add_months
from tests.reference.business import PLAN_ATTRIBUTES, TEXT_ATTRIBUTES
from tests.reference.retention import _month, _ratio, _starts, _whole_months, _wilson
from tests.reference.survival import survival as survival_by_contract

UNKNOWN = "Unknown"
_MRR_MOVEMENTS = ("new", "reactivation", "expansion", "contraction", "churn")
_REVENUE_MOVEMENTS = ("new", "resumed", "expansion", "lost", "contraction", "missed")


def customers(business, everyone, as_of):
    return [
        {
            "customerID": customer.id,
            **customer.attributes_on(as_of),
            "start": start,
            "Churn": not customer.on(as_of).is_active,
            **({"mrr": customer.on(as_of).mrr} if business.subscriptions else {}),
        }
        for customer, start in _starts(everyone, as_of)
    ]


def cube(business, everyone, as_of):
    names = ("Churn", *text_attributes(business))
    cells = defaultdict(list)
    for row in customers(business, everyone, as_of):
        for cell in product(*((_label(row[name]), None) for name in names)):
            cells[cell].append(row)
    return [
        {
            **dict(zip(names, cell, strict=True)),
            "count": len(rows),
            **({"mrr": sum(row["mrr"] for row in rows)} if business.subscriptions else {}),
        }
        for cell, rows in cells.items()
    ]


def monthly_retention(business, everyone, as_of):
    terms = [p.months for c in everyone for p in c.periods if p.row.start <= as_of]
    ratios = ("gross_revenue_retention", "net_revenue_retention")
    unknown = dict.fromkeys(ratios if max(terms, default=1) > 1 else ())
    return [
        {
            name: value
            for name, value in (row | unknown).items()
            if business.charges or "revenue" not in name
        }
        for row in retention.monthly_retention(everyone, as_of)
    ]


def cohort_retention(business, everyone, as_of):
    rows = retention.cohort_retention(everyone, as_of)
    starts = _starts(everyone, as_of) if business.subscriptions else []
    for row in rows if business.subscriptions else ():
        members = [c for c, start in starts if start.replace(day=1) == row["cohort"]]
        row["mrr"] = _mrr(members, _last_day(add_months(row["cohort"], row["months_since"])))
        row["mrr_retention"] = _ratio(row["mrr"], _mrr(members, _last_day(row["cohort"])))
    return rows


def survival(business, everyone, as_of):
    def curves(label_of):
        labelled = [
            SimpleNamespace(before=c.before, attributes={"Contract": label_of(c, start)})
            for c, start in _starts(everyone, as_of)
        ]
        return [(row.pop("Contract"), row) for row in survival_by_contract(labelled, as_of)]

    rows = [
        {"attribute": None, "value": None, **row}
        for value, row in curves(lambda customer, start: UNKNOWN)
        if value is None
    ]
    for name in text_attributes(business):
        by_value = curves(lambda c, start, name=name: _label(c.attributes_on(start)[name]))
        rows += [{"attribute": name, "value": value, **row} for value, row in by_value if value]
    return rows


def segment_churn(business, everyone, as_of):
    members, stayed = defaultdict(list), defaultdict(list)
    last_twelve = _months(everyone, as_of)[-12:]
    for (customer, _), name in product(_starts(everyone, as_of), text_attributes(business)):
        members[name, _label(customer.attributes_on(as_of)[name])].append(customer.on(as_of))
        for month in last_twelve:
            if customer.on(month - DAY).is_active:
                segment = name, _label(customer.attributes_on(month - DAY)[name])
                stayed[segment].append(customer.on(_last_day(month)).is_active)
    rows = []
    for segment, days in members.items():
        lost = [day.last_mrr for day in days if not day.is_active]
        lower, upper = _wilson(len(lost), len(days))
        rows.append(
            {
                "attribute": segment[0],
                "value": segment[1],
                "customers": len(days),
                "churned": len(lost),
                "churned_share": len(lost) / len(days),
                "lower": lower,
                "upper": upper,
                **({"monthly_revenue_lost": sum(lost, ZERO)} if business.subscriptions else {}),
                "monthly_churn_rate": _ratio(stayed[segment].count(False), len(stayed[segment])),
            }
        )
    return rows


def mrr_movements(business, everyone, as_of):
    rows = []
    for (customer, start), month in product(_starts(everyone, as_of), _months(everyone, as_of)):
        opening, closing = customer.on(month - DAY).mrr, customer.on(_last_day(month)).mrr
        if opening == closing:
            continue
        if not opening:
            movement = "new" if start >= month else "reactivation"
        elif not closing:
            movement = "churn"
        else:
            movement = "expansion" if closing > opening else "contraction"
        amounts = {"mrr_opening": opening, "mrr_closing": closing}
        rows.append({"customerID": customer.id, "month": month, **amounts, "movement": movement})
    return rows


def monthly_mrr(business, everyone, as_of):
    moved = defaultdict(lambda: ZERO)
    for row in mrr_movements(business, everyone, as_of):
        moved[row["month"], row["movement"]] += abs(row["mrr_closing"] - row["mrr_opening"])
    rows = []
    for month in _months(everyone, as_of):
        opening = _mrr(everyone, month - DAY)
        kept = opening - moved[month, "contraction"] - moved[month, "churn"]
        year_ago = _last_day(add_months(month, -12))
        held = [customer for customer in everyone if customer.on(year_ago).mrr]
        rows.append(
            {
                "month": month,
                "mrr_opening": opening,
                **{f"mrr_{movement}": moved[month, movement] for movement in _MRR_MOVEMENTS},
                "mrr_closing": _mrr(everyone, _last_day(month)),
                "gross_mrr_retention": _ratio(kept, opening),
                "net_mrr_retention": _ratio(kept + moved[month, "expansion"], opening),
                **_closing_ratios(everyone, held, month),
            }
        )
    return rows


def _closing_ratios(present, a_year_before, month):
    close, year_ago = _last_day(month), _last_day(add_months(month, -12))
    capped = sum(min(c.on(close).mrr, c.on(year_ago).mrr) for c in a_year_before)
    return {
        "arpa": _ratio(_mrr(present, close), sum(c.on(close).is_active for c in present)),
        "gross_mrr_retention_12m": _ratio(capped, _mrr(a_year_before, year_ago)),
        "net_mrr_retention_12m": _ratio(_mrr(a_year_before, close), _mrr(a_year_before, year_ago)),
    }


def quarterly_mrr(business, everyone, as_of):
    def label(quarter):
        year = next(m for n in range(12) if (m := add_months(quarter, -n)).month == first)
        number = [add_months(year, n) for n in (0, 3, 6, 9)].index(quarter) + 1
        return {"label": f"FY{add_months(year, 11).year} Q{number}"}

    quarters, first = defaultdict(list), business.fiscal_year_start or 1
    for row in monthly_mrr(business, everyone, as_of):
        quarters[add_months(row["month"], -((row["month"].month - first) % 3))].append(row)
    return [
        {
            "quarter": quarter,
            "mrr_opening": rows[0]["mrr_opening"],
            **{f"mrr_{name}": sum(row[f"mrr_{name}"] for row in rows) for name in _MRR_MOVEMENTS},
            "mrr_closing": rows[-1]["mrr_closing"],
            "arr_closing": 12 * rows[-1]["mrr_closing"],
            **{name: value for name, value in rows[-1].items() if name.endswith("12m")},
            **(label(quarter) if business.fiscal_year_start else {}),
        }
        for quarter, rows in quarters.items()
        if rows[-1]["month"] == add_months(quarter, 2)
    ]


def customer_months(business, everyone, as_of):
    rows = []
    moved = {(r["customerID"], r["month"]): r for r in mrr_movements(business, everyone, as_of)}
    for (customer, start), month in product(_starts(everyone, as_of), _months(everyone, as_of)):
        opening, closing = customer.on(month - DAY).mrr, customer.on(_last_day(month)).mrr
        if opening or closing:
            before = customer.attributes_on(month - DAY) if opening else {}
            rows.append(
                {
                    "customerID": customer.id,
                    "month": month,
                    "cohort": start.replace(day=1),
                    "mrr_opening": opening,
                    "mrr_closing": closing,
                    "movement": moved.get((customer.id, month), {}).get("movement"),
                    "reason": None if closing else departure_reason(customer, _last_day(month)),
                    **customer.attributes_on(_last_day(month)),
                    **{f"opening_{name}": before.get(name) for name in PLAN_ATTRIBUTES},
                }
            )
    return rows


def segment_mrr(business, everyone, as_of):
    def holders(name, value, day):
        active = [customer for customer in everyone if customer.on(day).is_active]
        return [c for c in active if _label(c.attributes_on(day)[name]) == value]

    rows, table = [], customer_months(business, everyone, as_of)
    held = {(n, _label(r[n])) for r in table if r["mrr_closing"] for n in text_attributes(business)}
    for (name, value), month in product(held, _months(everyone, as_of)):
        eve, close = month - DAY, _last_day(month)
        before, after = holders(name, value, eve), holders(name, value, close)
        joined = [customer for customer in after if customer not in before]
        own = {c.id for c in [*before, *(c for c in joined if not c.on(eve).is_active)]}
        moved = defaultdict(lambda: ZERO)
        for row in table:
            if row["month"] == month and row["customerID"] in own:
                moved[row["movement"]] += abs(row["mrr_closing"] - row["mrr_opening"])
        a_year_before = holders(name, value, _last_day(add_months(month, -12)))
        rows.append(
            {
                "attribute": name,
                "value": value,
                "month": month,
                "mrr_opening": _mrr(before, eve),
                **{f"mrr_{movement}": moved[movement] for movement in _MRR_MOVEMENTS},
                "mrr_moved_in": _mrr([c for c in joined if c.on(eve).is_active], close),
                "mrr_moved_out": _mrr([c for c in before if c not in after], close),
                "mrr_closing": _mrr(after, close),
                "customers_opening": len(before),
                "customers_churned": sum(not c.on(close).is_active for c in before),
                "customers_closing": len(after),
                **_closing_ratios(after, a_year_before, month),
            }
        )
    return rows


def revenue_movements(business, everyone, as_of):
    rows = []
    for customer, month in product(everyone, _months(everyone, as_of)):
        bridge = _month([customer], month)
        amounts = {name: bridge[name] for name in ("revenue_opening", "revenue_closing")}
        rows += [
            {"customerID": customer.id, "month": month, **amounts, "movement": movement}
            for movement in _REVENUE_MOVEMENTS
            if bridge[f"revenue_{movement}"]
        ]
    return rows


def text_attributes(business):
    return [name for name in business.attributes if name in TEXT_ATTRIBUTES]


def _label(value):
    return UNKNOWN if value is None else value


def _mrr(some, day):
    return sum((customer.on(day).mrr for customer in some), ZERO)


def _months(everyone, as_of):
    return _whole_months(min(start for _, start in _starts(everyone, as_of)), as_of)


def _last_day(month):
    return add_months(month, 1) - DAY


def churn_reasons(business, everyone, as_of):
    by_id, found = {customer.id: customer for customer in everyone}, defaultdict(list)
    for row in mrr_movements(business, everyone, as_of):
        if row["movement"] == "churn":
            reason = departure_reason(by_id[row["customerID"]], _last_day(row["month"]))
            found[row["month"], reason].append(row["mrr_opening"])
    return [
        {
            "month": month,
            "reason": reason,
            "involuntary": reason in business.involuntary,
            "customers": len(amounts),
            "mrr": sum(amounts),
        }
        for (month, reason), amounts in found.items()
    ]


def departure_reason(customer, day):
    """Of the customer's last departure up to that day."""
    while not customer.on(day).covering:
        day -= DAY
    if any(span.monthly == 0 and span.covers(day + DAY) for span in customer.spans):
        return "Paused or free"
    held = [period for period in customer.periods if period.covers(day)]
    leading = min(held, key=lambda p: (p.precedence, p.months, not p.row.reason, p.row.reason))
    return leading.row.reason or UNKNOWN


def trial_conversion(business, everyone, as_of):
    outcomes = defaultdict(list)
    for customer in everyone:
        begun = [span for span in customer.spans if span.row.start <= as_of]
        first = min((span.row.start for span in begun if span.monthly >= 0), default=None)
        if first and not customer.on(first).is_active:
            running = [span for span in begun if span.covers(as_of)]
            ends = [span.row.end or date.max for span in running if span.monthly == 0]
            discounts = [span.row.end or date.max for span in running if span.monthly < 0]
            if discounts and any(span.monthly > 0 for span in running):
                ends.append(min(discounts))
            is_pending = max(ends, default=date.max) < date.max
            has_started = customer.before(as_of + DAY).start is not None
            outcome = "converted" if has_started else "undecided" if is_pending else "lost"
            outcomes[first.replace(day=1)].append(outcome)
    return [
        {
            "month": month,
            "trials": len(all_),
            "converted": all_.count("converted"),
            "undecided": all_.count("undecided"),
            "conversion": _ratio(all_.count("converted"), len(all_) - all_.count("undecided")),
        }
        for month, all_ in outcomes.items()
    ]
