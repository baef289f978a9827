"""The output group `forecast`: future MRR, each customer's outlook, and lifetime value.

MRR is monthly recurring revenue. Spark counts the customers by *kind* (billing term, starting
month, renewal month and known end), and the model is fitted to those counts on the driver. The
model gives each kind a *prospect*: the months that its customers are expected to stay, both as they
are (`expected_months`) and discounted to today (`discounted_months`). In the queries, `closing` is
a customer's latest MRR in cents. The *ledger* is each customer's history.
"""

import json
from dataclasses import replace
from datetime import date
from decimal import Decimal

from pyspark.sql import DataFrame

from churn_etl.config.model import DEFAULT_DISCOUNT_RATE
from churn_etl.config.options import Options
from churn_etl.engine.frames import frame_of
from churn_etl.errors import UsageError
from churn_etl.forecast import counting, records, require_library, scheduled
from churn_etl.forecast.records import Forecast
from churn_etl.outputs.columns import CUSTOMER, KNOWN_END, NAME_AND_OWNER, RENEWS_ON, Column
from churn_etl.outputs.customers import customer_changes_of
from churn_etl.outputs.output import Need, Output, RunContext, computed_once, described_output
from churn_etl.report import formats
from churn_etl.schema import ID
from churn_etl.sql import extend, money, nearest, select

_MRR = Need(
    "[subscriptions] in churn.toml, since charges alone give no MRR",
    lambda options: not options.business or bool(options.business.subscriptions),
)
_METHOD = (
    "A beta-discrete-Weibull curve of leaving by tenure for each billing term, spread over the"
    " months of the term as in the past. Its level is the weighted mean of the methods' levels."
    " New business follows its trend and its seasons, at full prices and without one-offs."
)


def require_forecast_inputs(options: Options) -> None:
    """Raises if the input has no MRR, or if SciPy is missing."""
    if not _MRR.holds(options):
        raise UsageError(f"The forecast needs {_MRR.words}.\nLeave forecast out of --outputs.")
    require_library()


@computed_once
def _count(context: RunContext) -> tuple[records.Counts, DataFrame]:
    """Returns the counts to fit the model to, and a row for each customer who is active today.

    The counts are of past changes of MRR or billing term (`Move`), of current customers by kind
    (`Standing`), of how long new customers have lasted (`Joiners`), and of the changes that are
    already on record for coming months (`Scheduled`).
    """
    require_forecast_inputs(context.options)
    ledger, cache = context.data.ledger, context.data.cache
    states = cache.checkpoint(counting.monthly_states(ledger, customer_changes_of(context)))
    lines = cache.checkpoint(scheduled.changing_lines(ledger)) if ledger.subscriptions else None
    current = cache.checkpoint(counting.current_customers(states, lines, ledger, cache))
    on_record = scheduled.scheduled_changes(current, lines, ledger)
    counts = records.Counts(
        ledger.months,
        [records.Move(*row) for row in counting.moves(states).collect()],
        [records.Standing(*row) for row in counting.standings(current).collect()],
        lambda months: [
            records.Joiners(*row) for row in counting.joiners(states, ledger, months).collect()
        ],
        [attribute.name for attribute in counting.valued_attributes(ledger)],
        [records.Scheduled(*row) for row in on_record.collect()],
    )
    return counts, current.where("is_active")


def _fit(context: RunContext) -> tuple[Forecast, list[records.ExpectedStay]]:
    """Fits the model. Returns the forecast, and each kind of customer's expected future.

    `discount_rate` is the yearly rate by which future revenue is reduced to its present value. It
    comes from churn.toml, so a run without one takes the default.
    """
    counts, options = _count(context)[0], context.options
    # Imported here, because it needs SciPy, which is optional.
    from churn_etl.forecast.fitting import fit_forecast

    rate = options.business.discount_rate if options.business else DEFAULT_DISCOUNT_RATE
    return fit_forecast(counts, options.forecast_months, rate)


def _fitted(context: RunContext) -> tuple[Forecast, list[records.ExpectedStay]]:
    """Returns the result of `_fit`, which is computed on first use."""
    # The API may ask again, for another number of months.
    return context.once(_fit, context.options.forecast_months)


def _with_name_and_owner(context: RunContext, rows: DataFrame) -> DataFrame:
    """Returns `rows` with each customer's name and owner, or nulls if the input has none."""
    ledger = context.data.ledger
    names = {role: ledger.shown.get(role, "CAST(NULL AS STRING)") for role in ("name", "owner")}
    if not ledger.shown:
        return extend(rows, names)
    return rows.join(select(ledger.customers, names, keep=[ID]).hint("shuffle_hash"), ID)


def _customer_outlook(context: RunContext) -> DataFrame:
    """Returns each active customer's expected months, and what their MRR is worth over them."""
    stays = frame_of(context.session.spark, records.ExpectedStay, _fitted(context)[1])
    rows = _count(context)[1].join(stays.hint("broadcast"), [*counting.KIND])
    columns = {
        "mrr": money("closing"),
        **{name: name for name in ("renews_on", "known_end", "expected_months")},
        "value": money(nearest("closing * discounted_months")),
    }
    return select(_with_name_and_owner(context, rows), columns, keep=[ID, "name", "owner"])


def forecast_of(context: RunContext) -> Forecast:
    """Returns the forecast as the page and the workbook show it."""
    return replace(_fitted(context)[0], currency=context.data.ledger.currency)


def forecast_lines(context: RunContext) -> list[str]:
    """Returns the terminal's lines: MRR at the forecast's end, and how well the backtests did."""
    forecast = _fitted(context)[0]
    last = forecast.months[-1]
    mrr, lower, upper = (
        formats.priced(amount, context.data.ledger.currency)
        for amount in (last.mrr_closing, last.mrr_closing_lower, last.mrr_closing_upper)
    )
    day = formats.month_end(last.month)
    return [
        f"MRR is forecast at {mrr} on {day} (80%: {lower} to {upper}). {forecast.caveat}".strip(),
        forecast.track_record.sentence,
    ]


def _forecast_card(context: RunContext) -> str:
    """Returns the text of forecast_card.json, which records the method and its backtests."""
    forecast = _fitted(context)[0]
    record = forecast.track_record
    card = {
        "method": _METHOD,
        "weights": record.weights,
        "origin": forecast.origin,
        "discount_rate": forecast.discount_rate,
        "backtest_months": records.BACKTEST_MONTHS,
        "backtests": [backtest._asdict() for backtest in record.backtests],
        "error": record.error,
        "baseline_error": record.baseline_error,
        "mrr_error": record.mrr_error,
        "mrr_baseline_error": record.mrr_baseline_error,
        "summary": record.sentence,
    }
    return json.dumps(card, indent=2, default=_as_json) + "\n"


def _as_json(value: date | Decimal) -> str | float:
    """Returns a date as text, and an amount as a number."""
    return float(value) if isinstance(value, Decimal) else str(value)


_OUTLOOK_COLUMNS = (
    CUSTOMER,
    *NAME_AND_OWNER,
    Column("mrr", "decimal", "The customer's MRR on the as-of date."),
    RENEWS_ON,
    KNOWN_END,
    Column(
        "expected_months",
        "double",
        "At how many of the next 60 month-ends they are expected to be a customer still.",
    ),
    Column(
        "value",
        "decimal",
        "Today's `mrr` for those months, discounted by `discount_rate`. It is revenue, with no"
        " margin applied and no upgrade.",
    ),
)
_CARD_KEYS = (
    Column("method", "string", "The method, in words."),
    Column("weights", "object", "The weight of each way of estimating how many will leave."),
    Column("origin", "date", "The day from which the forecast starts."),
    Column("discount_rate", "double", "The yearly rate by which future revenue was discounted."),
    Column("backtest_months", "integer", "How far ahead each backtest looks."),
    Column(
        "backtests",
        "list",
        "Each backtest has its `origin`, and the `customers` who were active then. Their"
        " leavers in the next year are given by the `forecast`, by the `baseline`, and as the"
        " `outcome`. MRR a year later is `mrr_forecast`, with the interval `mrr_lower` to"
        " `mrr_upper`; `mrr_baseline` by a straight line; and `mrr_outcome` in fact.",
    ),
    Column(
        "error",
        "double",
        "The mean absolute share by which the backtests missed the number of leavers. All four"
        " errors are null without a backtest.",
    ),
    Column(
        "baseline_error",
        "double",
        "That error for the baseline, which compounds the last six months' churn rate.",
    ),
    Column("mrr_error", "double", "The mean absolute share by which the backtests missed MRR."),
    Column(
        "mrr_baseline_error",
        "double",
        "That error for a straight line fitted to the last twelve month-ends.",
    ),
    Column("summary", "string", "The backtests' record, in words."),
)
FORECAST = (
    Output(
        "customer_outlook",
        "forecast",
        _customer_outlook,
        _MRR,
        most_files=RunContext.files_by_size,
        about="Each active customer's next renewal, expected months and value.",
        columns=_OUTLOOK_COLUMNS,
    ),
    described_output(
        records.ForecastMonth, "forecast", lambda context: _fitted(context)[0].months, _MRR
    ),
    described_output(
        records.LifetimeValue, "forecast", lambda context: _fitted(context)[0].lifetime_values, _MRR
    ),
    Output(
        "forecast_card",
        "forecast",
        _forecast_card,
        _MRR,
        ending="json",
        is_table=False,
        about="How the forecast was made, and how well its backtests did.",
        columns=_CARD_KEYS,
    ),
)
