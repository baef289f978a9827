"""What the page is made from, without Spark."""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import cycle

from churn_etl import limits
from churn_etl.forecast import records as ahead
from churn_etl.metrics.records import (
    ChurnChange,
    CohortMonth,
    Month,
    Mover,
    MrrMonth,
    MrrQuarter,
    Reason,
    Retention,
    RunFacts,
    Segment,
    SegmentMonth,
    SurvivalStep,
    TrialMonth,
)
from churn_etl.metrics.renewal_records import (
    CommittedMonth,
    Renewal,
    RenewalMonth,
    RenewalRate,
    RenewalSummary,
)
from churn_etl.scoring.records import (
    CalibrationBin,
    Gain,
    Outcome,
    OwnerTotals,
    Quality,
    Review,
    ScoredCustomer,
    ScoreSummary,
)
from tests.reference import retention as reference
from tests.reference.account import DAY, add_months, months_between
from tests.reference.survival import survival
from tests.reference.wide import categories

AS_OF = date(2025, 12, 31)
NOTHING = Retention(AS_OF, [], [], [], [])


def retention_of(customers, as_of=AS_OF):
    """As the five tables give it."""
    months = [Month(**row) for row in reference.monthly_retention(customers, as_of)]
    accounts = [customer.before(as_of + DAY) for customer in customers]
    return Retention(
        as_of,
        months,
        [CohortMonth(**row) for row in reference.cohort_retention(customers, as_of)],
        [
            SurvivalStep(contract and "Contract", contract, **row)
            for row in survival(customers, as_of)
            for contract in [row.pop("Contract")]
        ],
        list(_segments(customers, as_of, [month.month for month in months[-12:]])),
        customers=sum(bool(account.events) for account in accounts),
        leavers=sum(account.has_left for account in accounts),
    )


def _segments(customers, as_of, months):
    at_risk, departed = Counter(), Counter()
    for customer in customers:
        opened = [month for month in months if customer.before(month).is_active]
        left = sum(not customer.before(add_months(month, 1)).is_active for month in opened)
        for attribute, value in categories(customer, as_of).items():
            key = attribute, str(value).lower() if isinstance(value, bool) else value
            at_risk[key] += len(opened)
            departed[key] += left
    for row in reference.segment_churn(customers, as_of, as_of):
        key = row["attribute"], row["value"]
        yield with_rate(Segment(**row), departed[key], at_risk[key])


def with_rate(segment, departures, months_at_risk):
    return segment._replace(
        monthly_churn_rate=departures / months_at_risk if months_at_risk else None,
        departures=departures,
        months_at_risk=months_at_risk,
    )


def with_mrr(retention):
    """A business with subscriptions and no charges, a dated attribute and an undated one."""
    names = {"Contract": "plan_tier", "PaymentMethod": "industry", "SeniorCitizen": "is_agency"}
    mrr = [
        MrrMonth(
            m.month,
            *(10 * m.revenue_opening, 10 * m.revenue_new, 10 * m.revenue_resumed),
            *(10 * m.revenue_expansion, 10 * (m.revenue_contraction + m.revenue_missed)),
            *(10 * m.revenue_lost, 10 * m.revenue_closing),
            *(m.gross_revenue_retention, m.net_revenue_retention),
            0.9 + i / 200 if i > 12 else None,
            *(81.25, 0.7 + i / 500 if i > 12 else None),
        )
        for i, m in enumerate(retention.months)
    ]
    curves = [
        step._replace(attribute=name)
        for name in ("plan_tier", "industry")
        for step in retention.survival
        if step.attribute
    ]
    return replace(
        retention,
        has_bills=False,
        mrr=mrr,
        quarters=[
            _quarter(mrr[i - 2 : i + 1])
            for i, m in enumerate(mrr)
            if i > 1 and m.month.month % 3 == 0
        ],
        segment_months=[row for m in mrr for row in _plans(m)],
        cohorts=[
            c._replace(
                customers=20 * c.customers,
                active=20 * c.active,
                mrr=Decimal(990),
                mrr_retention=1.1 * c.retention,
            )
            for c in retention.cohorts
        ],
        reasons=[
            Reason("Too dear", False, 30, Decimal("3000.00")),
            Reason("Card declined", True, 10, Decimal("800.50")),
            Reason("Paused or free", False, 6, Decimal("600.00")),
            Reason("Unknown", False, 4, Decimal("100.00")),
        ],
        trials=[
            TrialMonth(date(2025, 11, 1), 80, 20, 0, 0.25),
            TrialMonth(date(2025, 12, 1), 50, 10, 40, 1.0),
        ],
        changes=[
            ChurnChange(m.month, 119, 48.2, 1, "industry", "Barter", 66.0)
            for m in retention.months[-7:-6]
            if m.churn_rate
        ],
        movers=[
            Mover("Bolt", Decimal("1200.00"), Decimal("0.00"), "churn", "Bolt Ltd"),
            Mover("Cog", Decimal("0.00"), Decimal("99.50"), "new"),
            Mover("Acme", Decimal("500.00"), Decimal("450.00"), "contraction"),
        ],
        survival=[step for step in retention.survival if not step.attribute] + curves,
        segments=[
            segment._replace(attribute=names[segment.attribute])
            for segment in retention.segments
            if segment.attribute in names
        ],
        dated_attributes=["plan_tier"],
        currency="EUR",
    )


def _quarter(months):
    first, _, last = months
    steps = [sum(column) for column in zip(*(month[2:7] for month in months), strict=True)]
    ratios = last.gross_mrr_retention_12m, last.net_mrr_retention_12m
    return MrrQuarter(*first[:2], *steps, last.mrr_closing, 12 * last.mrr_closing, *ratios)


def _plans(month):
    """Each has a share of every amount. The smallest has too few customers for a ratio."""
    for plan, tenths, customers in (("Pro", 3, 45), ("Basic", 6, 90), ("Legacy", 1, 19)):
        *steps, closing = (amount * tenths / 10 for amount in month[1:8])
        moved = Decimal(tenths), Decimal(tenths)
        counts = customers, 1, customers
        yield SegmentMonth(
            "plan_tier",
            plan,
            month.month,
            *steps,
            *moved,
            closing,
            *counts,
            9.5,
            tenths / 10,
            tenths / 5,
        )


def renewals_of(name="Elm"):
    rate = RenewalRate(date(2025, 1, 1), 42, 30, 2, Decimal(4200), Decimal(3300), 0.75, 0.825, 0.7)
    amounts = Decimal("700.25"), Decimal(100), Decimal(50)
    return RenewalSummary(
        rates=[rate],
        last_year=rate,
        soon=[RenewalMonth(date(2026, month, 1), 7, *amounts) for month in (1, 2)],
        customers_due=13,
        largest=[Renewal("E-1", name, name, name, date(2026, 2, 3), Decimal("310.00"))],
        committed=[CommittedMonth(date(2026, m, 1), Decimal(50_000 + m)) for m in range(1, 13)],
    )


def forecast_of(name="Elm", **changes):
    months = [
        ahead.ForecastMonth(
            date(2026, i, 1),
            100.0 - i,
            *map(Decimal, (50_000 - 900 * i, 2000 * i, 50_000 + 1100 * i)),
            *(100.0 - 2 * i, 100.0 - i / 2),
            *map(Decimal, (50_000 + 400 * i, 50_000 + 1800 * i)),
        )
        for i in range(1, 13)
    ]
    values = [
        ahead.LifetimeValue(attribute, value, 29.25, *map(Decimal, ("4500.10", "4000", "5000")))
        for attribute, value in ((None, None), ("plan_tier", name))
    ]
    amounts = map(Decimal, (52_000, 48_000, 56_000, 50_000, 55_000))
    record = ahead.TrackRecord(
        [ahead.Backtest(date(2024, 12, 31), 90, 21.0, 26.0, 20, *amounts)], 0.05, 0.3, 0.04, 0.1, {}
    )
    forecast = ahead.Forecast(AS_OF, 100, Decimal(50_000), months, values, 0.1, record)
    return replace(forecast, **changes)


def review_of(**changes):
    review = Review(
        *(date(2025, 10, 1), AS_OF + DAY, 1400, 110.2, 118, 0.79, 4.1),
        *(Outcome(200, 40, Decimal("4000.00")), Outcome(100, 35, Decimal("3600.00"))),
        *(0.15, 0.04, 0.26, 3200.0, 700.0, 5700.0),
    )
    return replace(review, **changes)


def everything(retention, text):
    """Every section and every notice, with that text wherever a user's can be."""

    def relabelled(rows):
        rows = [row._replace(value=text) if row.value in ("Weekly", "Pro") else row for row in rows]
        return [r._replace(attribute=text) if r.attribute == "plan_tier" else r for r in rows]

    segments = [
        with_rate(s._replace(value=text), 90, 100) if s.value == "Barter" else s
        for s in retention.segments
    ]
    retention = replace(
        retention,
        has_bills=True,
        segments=relabelled(segments),
        survival=relabelled(retention.survival),
        segment_months=relabelled(retention.segment_months),
        movers=[mover._replace(name=text) for mover in retention.movers],
        reasons=[reason._replace(reason=text) for reason in retention.reasons],
        changes=[change._replace(value=text) for change in retention.changes],
        currency=text,
        renewals=renewals_of(text),
    )
    run = run_facts(
        warnings=[text],
        suspects=[(text, text)],
        accepted=[(text, text)],
        rejects=[(text, text, 1)],
        options={text: text},
        input_paths={"billing_events": text},
        **dict.fromkeys(["late_charges", "dates_made_up", "customers_left_out"], 1),
    )
    scores = scores_of(text, text, [text], text, warnings=[text], sentence=text, model_place=text)
    scores = replace(scores, notices=scores.top, gave_notice=25, held_out=5)
    return retention, run, scores, forecast_of(text), review_of()


def scores_of(
    customer="A-{}",
    explanation="No login for 41 days",
    owners=(None,),
    log="logins",
    size=25,
    **changes,
):
    top = [
        ScoredCustomer(
            rank,
            customer.replace("{}", str(rank)),
            0.5 / rank,
            Decimal("1200.00"),
            round(Decimal(600) / rank, 2),
            date(2026, 1, 20) if rank == 2 else None,
            None if rank == 3 else explanation,
            owner=owners[rank % len(owners)],
            renews_on=date(2026, 1, 20),
            revenue=[Decimal(100 * month) for month in range(1, 13)],
            events={log: range(rank + 12, rank, -1)},
        )
        for rank in range(1, size + 1)
    ]
    gains = [Gain(i / 20, (i / 20) ** 0.35) for i in range(21)]
    bins = [CalibrationBin(900, p, 1.1 * p, 0.8 * p, 1.3 * p) for p in (0.01, 0.03, 0.08, 0.2)]
    summary = ScoreSummary(
        cutoff=AS_OF + DAY,
        horizon=3,
        lead=0,
        window_end=date(2026, 4, 1),
        customers=1500,
        expected_leavers=120.4,
        revenue_at_risk=Decimal("23456.78"),
        certain_leavers=0,
        certain_revenue=Decimal(0),
        model_leavers=119.6,
        notices=[],
        top=top,
        quality=Quality(0.81, 0.78, 0.84, 0.6, 4.5, 0.05, True, 0.08, 0.088, gains, bins),
        test_cutoffs=[date(2025, 8, 1), date(2025, 10, 1)],
        test_rows=3600,
        recent_rate=0.091,
        sentence="The riskiest tenth held 45% of those who left.",
        warnings=[],
        called=size,
        owners=[
            OwnerTotals(owner, len(own), sum(c.revenue_at_risk for c in own), 0, Decimal(0))
            for owner in dict.fromkeys(customer.owner for customer in top)
            if owner and (own := [customer for customer in top if customer.owner == owner])
        ],
        months=[date(2025, month, 1) for month in range(1, 13)],
    )
    return replace(summary, **changes)


def run_facts(**changes):
    facts = {
        "version": "1.2.3",
        "customers": 200,
        "customers_left_out": 0,
        "input_rows": {"billing_events": 4321},
        "input_paths": {"billing_events": "data/billing_events.parquet"},
        "options": {"outputs": ("wide", "retention"), "as_of": None, "max_reject_rate": 0},
        "stage_seconds": {"retention": 1.5},
        "warnings": [],
        "rejects": [],
        "synthetic": False,
        "dates_made_up": False,
        "late_charges": False,
    }
    return RunFacts(**facts | changes)


def long_label(number):
    """A quotation mark takes six bytes once escaped, the most that any character does."""
    return str(number).ljust(limits.MAX_KEY_CHARACTERS, '"')


def retention_at_the_limits():
    first, last = limits.FIRST_DATE, limits.LAST_DATE
    months = [add_months(first, i) for i in range(months_between(first, last) + 1)]
    labels = [long_label(number) for number in range(limits.MAX_LABELS)]
    many, much = 10**9, Decimal(limits.MAX_TURNOVER) - Decimal("0.01")
    days = (last + timedelta(days=1) - first).days
    curve = [
        (day, many - day, 1, 0, share, share * 0.9, share**0.9)
        for day in range(days)
        for share in [1 - day / days]
    ]
    return Retention(
        last,
        [Month(month, *[many] * 6, 0.5, *[much] * 9, 0.5, 0.5) for month in months],
        [
            CohortMonth(cohort, since, many, many // 2, 0.5, much, 0.5)
            for i, cohort in enumerate(months)
            # The page reads only a cohort's first months, so one cohort at full length is enough.
            for since in range(min(len(months) - i, 36) if i else len(months))
        ],
        [SurvivalStep(None, None, *step) for step in curve]
        + [
            SurvivalStep(attribute, label, *step)
            for attribute in labels[:10]
            for number, label in enumerate(labels[: None if attribute == labels[0] else 6])
            for step in (curve[::100] if number < 6 else curve[:1])
        ],
        [
            with_rate(Segment(attribute, label, many, many, 1, 1, 1, much), many // share, many)
            for number, attribute in enumerate(labels[:40])
            for label, share in zip(labels[: 20 if number else None], cycle([2, 4]))
        ],
        mrr=[MrrMonth(month, *[much] * 7, 0.5, 0.5, 0.5) for month in months],
        quarters=[MrrQuarter(month, *[much] * 8, 0.5, 0.5) for month in months[::3]],
        segment_months=[
            SegmentMonth(attribute, label, month, *[much] * 9, *[many] * 3, 1.0, 0.5, 0.5)
            for attribute in labels[:40]
            for label in labels[:20]
            for month in months[-13:]
        ],
        reasons=[Reason(label, i % 2 == 0, many, much) for i, label in enumerate(labels)],
        trials=[TrialMonth(month, many, many, 0, 1.0) for month in months],
        changes=[ChurnChange(month, many, 1.0, 1, *labels[:2], 1.0) for month in months],
        movers=[Mover(label, much, much * (i % 2) * 2, "churn") for i, label in enumerate(labels)],
        customers=many,
        leavers=many,
    )
