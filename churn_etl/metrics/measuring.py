"""Runs the queries behind the retention tables, and puts their results into one `Retention`.

The engine only sums. Every result is bounded by the number of months and labels, and the rest of
the arithmetic is done on the driver.

The **ledger** is the input in its standard form. Its **customer changes** (`ledger/changes.py`)
have a row for each customer and month in which anything changed. A **label** is one value of an
attribute, such as plan = Pro, and a **segment** is the customers who share it. A **dated**
attribute comes from subscriptions, so its past values are known. The **movers** are the customers
whose monthly recurring revenue (MRR) or bill changed most in the last whole month.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from pyspark.sql import DataFrame, Row

from churn_etl.ledger.daily_mrr import mrr_in_grace
from churn_etl.ledger.model import Ledger, Subscriptions
from churn_etl.limits import MAX_LABELS
from churn_etl.metrics import bridges, customer_counts, mrr, reasons, revenue, tables
from churn_etl.metrics.at_risk import RiskStep, risk_steps
from churn_etl.metrics.churn_changes import churn_changes
from churn_etl.metrics.records import Mover, Reason, Retention
from churn_etl.metrics.tables import as_money
from churn_etl.months import first_day, month_end
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, select

_MOVERS_OF_EACH_KIND = 10

# Runs queries side by side, and returns each one's rows under its name.
Collector = Callable[[Mapping[str, DataFrame]], Mapping[str, list[Row]]]


def measure_retention(
    ledger: Ledger, collect: Collector, changes: DataFrame, *, bill_movers: bool
) -> Retention:
    """Runs the retention queries through `collect`, and returns the tables made from their rows.

    `changes` is the ledger's customer changes. Without subscriptions, the movers come from bills.
    That costs one more pass, so it is done only with `bill_movers`. The result has no products,
    drivers, currencies or renewals yet: `outputs/` adds those.
    """
    segmenting = ledger.segment_attributes
    curves = [a for a in segmenting if ledger.survival_by in (None, a.name)]
    queries = {
        "customer movements": customer_counts.customer_movements(changes),
        "first spells": customer_counts.first_spells(ledger, curves),
        "segments": customer_counts.segment_totals(
            changes, ledger, segmenting, ledger.months[-12:]
        ),
        "at risk": risk_steps(ledger, segmenting, changes),
    }
    if dated := [a for a in segmenting if a in ledger.dated_attributes]:
        queries["former holders"] = customer_counts.former_holders(changes, dated)
    if ledger.bills is not None:
        queries["revenue"] = revenue.revenue_sums(ledger.bills, ledger.customers)
    if ledger.subscriptions:
        queries |= _mrr_queries(ledger, ledger.subscriptions, changes)
    elif ledger.bills is not None and bill_movers:
        movements = revenue.revenue_movements(ledger.bills, ledger.customers, ledger.shown.values())
        queries["movers"] = _largest_movers(movements, ledger)
    return _retention(ledger, defaultdict(list, collect(queries)), [a.name for a in curves])


def _mrr_queries(
    ledger: Ledger, subscriptions: Subscriptions, changes: DataFrame
) -> dict[str, DataFrame]:
    """Returns, by name, the queries that only a business with subscriptions has."""
    year_start = literal(first_day(ledger.months[-12:].start))
    recent_reasons = reasons.churn_reasons(changes, subscriptions).where(f"month >= {year_start}")
    queries = {
        "MRR": mrr.movement_sums(changes, ledger.segment_attributes),
        "retained": mrr.retained_mrr_12m(changes, ledger.segment_attributes),
        "cohorts' MRR": mrr.cohort_steps(changes),
        "trials": reasons.trials(ledger),
        "reasons": _commonest_reasons(recent_reasons),
        "movers": _largest_movers(changes, ledger),
    }
    close = month_end(ledger.months.stop - 1)
    # Finds the attributes of which a customer holds several values at once, such as two plans.
    if labelled := [attribute for attribute in subscriptions.attributes if attribute.label]:
        queries["mixed"] = mrr.mixed_values(subscriptions.paid_lines, labelled, close)
    # MRR is "in grace" if its subscription has ended, but still counts in case it is renewed late.
    if subscriptions.grace_steps is not None:
        in_grace = mrr_in_grace(subscriptions.grace_steps, close)
        in_grace = in_grace.join(ledger.customers.select(ID).hint("shuffle_hash"), ID)
        totals = {"customers": "count(1)", "cents": "coalesce(sum(cents), 0L)"}
        queries["grace"] = aggregate(in_grace, [], totals)
    return queries


def _retention(ledger: Ledger, found: Mapping[str, list[Row]], curves: list[str]) -> Retention:
    """Returns the retention tables, made on the driver from the rows that each query `found`.

    `curves` names the attributes that have survival curves.
    """
    months, year = ledger.months, ledger.months[-12:]
    names = [attribute.name for attribute in ledger.segment_attributes]
    # Everyone's months come first, and the segments' follow.
    every = [*bridges.segment_months(found["MRR"], found["retained"], names, months)]
    monthly_mrr, segments = [*bridges.monthly_mrr(every[: len(months)])], every[len(months) :]
    quarters = [*bridges.quarterly_mrr(monthly_mrr, ledger.fiscal_year_start)]
    recent = [row for row in segments if row.month >= first_day(year.start)]
    monthly = [*tables.monthly_retention(found["customer movements"], found["revenue"], months)]
    if ledger.has_long_terms:
        # A yearly bill would look lost in the month after, so bills say nothing about retention.
        monthly = [
            m._replace(gross_revenue_retention=None, net_revenue_retention=None) for m in monthly
        ]
    # Position 0 marks the row that counts all customers together.
    everyone = [row for row in found["segments"] if not row.position]
    movers = sorted(found["movers"], key=lambda row: (-abs(row.closing - row.opening), row[ID]))
    return Retention(
        ledger.as_of,
        months=monthly,
        cohorts=[
            *tables.cohort_retention(found["customer movements"], found.get("cohorts' MRR"), months)
        ],
        survival=[*tables.survival(found["first spells"], curves)],
        segments=[
            *tables.segment_churn(
                found["segments"],
                found["former holders"],
                names,
                recent,
                has_prices=bool(ledger.price_column),
            )
        ],
        has_bills=ledger.bills is not None,
        mrr=monthly_mrr if ledger.subscriptions else None,
        quarters=quarters if ledger.subscriptions else (),
        segment_months=segments,
        movers=[
            Mover(row[ID], as_money(row.opening), as_money(row.closing), row.movement, row["name"])
            for row in movers
        ],
        reasons=[Reason(*row) for row in found["reasons"]],
        trials=[*tables.trial_conversion(found["trials"])],
        changes=[*churn_changes([RiskStep(*row) for row in found["at risk"]], names, months)],
        customers=sum(row.customers for row in everyone),
        leavers=sum(row.leavers for row in everyone),
        dated_attributes=[a.name for a in ledger.dated_attributes if a.label],
        mixed_attributes=[
            a.name
            for row in found["mixed"]
            for a in ledger.dated_attributes
            if a.label and row[a.column]
        ],
        currency=ledger.currency,
        mrr_in_grace=as_money(sum(row.cents for row in found["grace"])),
        customers_in_grace=sum(row.customers for row in found["grace"]),
    )


def _commonest_reasons(churn_reasons: DataFrame) -> DataFrame:
    """Returns the `customers` and `mrr` lost for each reason, summed over the months.

    Only the `MAX_LABELS` commonest are kept, because free text can give every leaver a different
    reason.
    """
    sums = {name: f"sum({name})" for name in ("customers", "mrr")}
    totals = aggregate(churn_reasons, ["reason", "involuntary"], sums)
    return totals.orderBy(totals["customers"].desc(), "reason").limit(MAX_LABELS)


def _largest_movers(movements: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns the last whole month's ten largest changes of each kind, such as expansion or churn.

    `movements` has a row for each customer and `month`, with the kind in `movement`, and the cents
    of MRR or of the bill in `opening` and `closing`. The result's `name` is the customer's, or
    null.
    """
    latest = select(
        movements.where(f"month = {ledger.months.stop - 1}"),
        {"name": ledger.shown.get("name", "CAST(NULL AS STRING)")},
        keep=[ID, "opening", "closing", "movement"],
    )
    place = f"row_number() OVER (PARTITION BY movement ORDER BY abs(closing - opening) DESC, {ID})"
    ranked = extend(latest.where("opening != closing"), {"place": place})
    return ranked.where(f"place <= {_MOVERS_OF_EACH_KIND}")
