"""The retention tables' rows and descriptions, and the other results that the page is made from.

`description.py` explains `described`, `Shown` and the fields' docstrings.

MRR is monthly recurring revenue, and ARR is twelve times that. A *bridge* leads from an opening
amount to a closing one through its gains and losses. A *segment* is the customers who share one
value of an attribute, such as the plan "Pro". A *cohort* is the customers who started in one month.
The *as-of date* is the last day that the input covers, and a month is *whole* if it has ended by
then. A customer's *bill* is the sum of their positive charges in a month.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Annotated, NamedTuple

from churn_etl.metrics.audit_records import Audit
from churn_etl.metrics.description import CalendarMonth, CustomerId, Shown, described
from churn_etl.metrics.renewal_records import RenewalSummary
from churn_etl.months import add_months

# Each of these functions returns how many customers a ratio in `row` is based on. The report hides
# a ratio of too few. `retention` holds all of the run's tables, for a count that the row lacks.


def _at_start(row: "MrrMonth", retention: "Retention") -> int:
    """Returns the customers who were active as the row's month began."""
    return retention.active_at_start.get(row.month, 0)


def _year_before_month_end(row: "MrrMonth", retention: "Retention") -> int:
    """Returns the customers who were active twelve months before the row's month ended."""
    return retention.active_at_start.get(add_months(row.month, -11), 0)


def _year_before_quarter_end(row: "MrrQuarter", retention: "Retention") -> int:
    """Returns the customers who were active twelve months before the row's quarter ended."""
    return retention.active_at_start.get(add_months(row.quarter, -9), 0)


def _in_segment_year_before(row: "SegmentMonth", retention: "Retention") -> int:
    """Returns the customers who were in the segment twelve months before the row's month ended."""
    return retention.segment_sizes.get((row.attribute, row.value, add_months(row.month, -12)), 0)


def _in_segment_now_or_lately(row: "Segment", retention: "Retention") -> float:
    """Returns how many customers the segment's churn rate over the last year is based on.

    That is `customers` or, if it is larger, the average number who were active in the year, as for
    a plan that most have moved off. But `customers` includes people who left long ago. So the
    result is capped at `months_at_risk`, the sum of the segment's active customers over the year's
    months, and at the most customers that the whole business had at the start of one of those
    months.
    """
    everyone = max((month.active_start for month in retention.months[-12:]), default=0)
    return min(max(row.customers, row.months_at_risk / 12), row.months_at_risk, everyone)


def _decided_trials(row: "TrialMonth", _: "Retention") -> int:
    """Returns the month's trials that have ended, with or without converting."""
    return row.trials - row.undecided


# Columns that several tables have.
_Opening = Annotated[Decimal, Shown("Opening MRR")]
_New = Annotated[Decimal, Shown("New")]
_Reactivation = Annotated[Decimal, Shown("Reactivation")]
_Expansion = Annotated[Decimal, Shown("Expansion")]
_Contraction = Annotated[Decimal, Shown("Contraction")]
_Churn = Annotated[Decimal, Shown("Churn")]
_Closing = Annotated[Decimal, Shown("Closing MRR")]
_AverageMrr = Annotated[float | None, Shown("Average MRR", "money")]
_Ratio = float | None


@described(
    "monthly_retention",
    sheet="Customers",
    about="Customers by month. The churn rate is of those active at the month's start.",
)
class Month(NamedTuple):
    """There is a row for each whole month from the earliest start. Amounts are never negative.

    The columns about revenue need charges, and count bills even outside a subscription. A customer
    who is billed on 10 July and leaves on 20 July is `churned` in July, and in `revenue_lost` in
    August. A quarterly or late bill shows as missed, and then as resumed.
    """

    month: CalendarMonth
    """The month's first day."""
    active_start: Annotated[int, Shown("At start")]
    """Customers who are active as the month begins."""
    active_end: Annotated[int, Shown("At end")]
    """Customers who are active as the next month begins."""
    churned: Annotated[int, Shown("Left")]
    """Customers who are active at the month's start, and not at its end."""
    new: int
    """Customers who started in the month, and are active at its end."""
    reactivated: Annotated[int, Shown("Returned")]
    """Customers who started in an earlier month, and are active at the end but not at the start."""
    joined_and_left: int
    """Customers who started and left within the month. They are in neither `new` nor `churned`."""
    churn_rate: Annotated[_Ratio, Shown(format="rate", customers="active_start")]
    """`churned` ÷ `active_start`. Null if nobody was active."""
    revenue_opening: Annotated[Decimal, Shown("Opening")]
    """All bills of the month before."""
    revenue_closing: Annotated[Decimal, Shown("Billed")]
    """All bills of the month."""
    revenue_new: Annotated[Decimal, Shown("First bills")]
    """Bills that are a customer's first."""
    revenue_resumed: Annotated[Decimal, Shown("Resumed bills")]
    """Bills of customers who were billed earlier, but not in the month before."""
    revenue_expansion: Annotated[Decimal, Shown("Higher bills")]
    """Rises in the bills of customers who were billed in both months."""
    revenue_lost: Annotated[Decimal, Shown("Lost to leavers")]
    """Falls in the bills of customers who are not active at the month's end."""
    revenue_contraction: Annotated[Decimal, Shown("Lower bills")]
    """Falls in the bills of customers who are active at the end, and were billed in the month."""
    revenue_missed: Annotated[Decimal, Shown("Missed bills")]
    """The previous bills of customers who are active at the end, but were not billed in the month.
    """
    revenue_refunds: Annotated[Decimal, Shown("Refunds")]
    """The month's refunds, as a positive sum. They are outside the bridge and the ratios."""
    gross_revenue_retention: Annotated[_Ratio, Shown("Gross retention", "share", "active_start")]
    """(opening - contraction - lost - missed) ÷ opening, for this one month. Null if the opening is
    0, if any paid term is longer than a month, or if `silence_days` is over 92.
    """
    net_revenue_retention: Annotated[_Ratio, Shown("Net retention", "share", "active_start")]
    """`gross_revenue_retention`, with expansion added to the numerator."""


# Readers see `Month` as two tables: one of customers, and one of billing.
CUSTOMER_COLUMNS = (
    *("month", "active_start", "new", "reactivated", "churned", "active_end"),
    *("churn_rate", "joined_and_left"),
)
_BILLED_COLUMNS = ("month", "revenue_closing", "revenue_refunds")
_BILLING_BRIDGE_COLUMNS = (
    *("month", "revenue_opening", "revenue_new", "revenue_resumed", "revenue_expansion"),
    *("revenue_contraction", "revenue_missed", "revenue_lost", "revenue_closing"),
    *("revenue_refunds", "gross_revenue_retention", "net_revenue_retention"),
)


@described(
    "monthly_mrr",
    sheet="MRR",
    about="The bridge of MRR by month. Contraction and churn are subtracted.",
)
class MrrMonth(NamedTuple):
    """There is a row for each whole month from the earliest start."""

    month: CalendarMonth
    """The month's first day."""
    mrr_opening: _Opening
    """MRR at the close of the month before."""
    mrr_new: _New
    """MRR of the customers who started in the month."""
    mrr_reactivation: _Reactivation
    """MRR of the customers who had none at the opening, and had started in an earlier month."""
    mrr_expansion: _Expansion
    """Rises in the MRR of customers who had some at the opening."""
    mrr_contraction: _Contraction
    """Falls in the MRR of customers who still have some at the close, as a positive sum."""
    mrr_churn: _Churn
    """Opening MRR of the customers who have none at the close, as a positive sum."""
    mrr_closing: _Closing
    """MRR on the month's last day."""
    gross_mrr_retention: Annotated[_Ratio, Shown("Gross retention", "share", _at_start)]
    """(opening - contraction - churn) ÷ opening. Null if the opening is 0."""
    net_mrr_retention: Annotated[_Ratio, Shown("Net retention", "share", _at_start)]
    """(opening + expansion - contraction - churn) ÷ opening. Null if the opening is 0."""
    net_mrr_retention_12m: Annotated[
        _Ratio, Shown("Net, 12 months", "share", _year_before_month_end)
    ]
    """For the customers who had MRR at the close a year before: their MRR now ÷ their MRR then."""
    arpa: _AverageMrr = None
    """Average revenue per account: `mrr_closing` ÷ the customers at the close."""
    gross_mrr_retention_12m: Annotated[
        _Ratio, Shown("Gross, 12 months", "share", _year_before_month_end)
    ] = None
    """`net_mrr_retention_12m`, with each customer counted for at most what they paid then."""


@described(
    "quarterly_mrr",
    sheet="Quarters",
    about="The bridge of MRR, by each quarter's first month. Contraction and churn are subtracted.",
)
class MrrQuarter(NamedTuple):
    """There is a row for each calendar or fiscal quarter whose last month is whole."""

    quarter: Annotated[date, Shown(format="quarter")]
    """The quarter's first day."""
    mrr_opening: _Opening
    """The opening MRR of its first month."""
    mrr_new: _New
    """The sum of its months in `monthly_mrr`."""
    mrr_reactivation: _Reactivation
    """The sum of its months in `monthly_mrr`."""
    mrr_expansion: _Expansion
    """The sum of its months in `monthly_mrr`."""
    mrr_contraction: _Contraction
    """The sum of its months in `monthly_mrr`."""
    mrr_churn: _Churn
    """The sum of its months in `monthly_mrr`."""
    mrr_closing: _Closing
    """The closing MRR of its last month."""
    arr_closing: Annotated[Decimal, Shown("Closing ARR")]
    """Annual recurring revenue: 12 times `mrr_closing`."""
    gross_mrr_retention_12m: Annotated[
        _Ratio, Shown("Gross, 12 months", "share", _year_before_quarter_end)
    ]
    """That of its last month in `monthly_mrr`."""
    net_mrr_retention_12m: Annotated[
        _Ratio, Shown("Net, 12 months", "share", _year_before_quarter_end)
    ]
    """That of its last month in `monthly_mrr`."""
    label: Annotated[str | None, Shown("Fiscal quarter")] = None
    """The fiscal quarter, such as `FY2027 Q3`. It is written only with `fiscal_year_start`."""


@described(
    "product_mrr",
    sheet="Products",
    about="Each product's bridge of MRR, by month. Contraction, dropped and churn are subtracted.",
)
class ProductMonth(NamedTuple):
    """There is a row for each product and whole month in which it has MRR at the opening or the
    close. The products add up to `monthly_mrr` to the cent, and no amount is negative.
    """

    product: str
    """The product. A blank one is `Unknown`."""
    month: CalendarMonth
    """The month's first day."""
    mrr_opening: _Opening
    """The product's MRR at the close of the month before."""
    mrr_new: _New
    """From customers who took it up, and had no MRR at the opening. Returning customers count here.
    """
    mrr_cross_sell: Annotated[Decimal, Shown("Cross-sell")]
    """From customers who took it up, and had other MRR at the opening."""
    mrr_expansion: _Expansion
    """From customers who hold it at the opening and the close, and now pay more for it."""
    mrr_contraction: _Contraction
    """From customers who hold it at the opening and the close, and now pay less for it."""
    mrr_dropped: Annotated[Decimal, Shown("Dropped")]
    """From customers who gave it up, and have other MRR at the close."""
    mrr_churn: _Churn
    """From customers who gave it up, and have no MRR at the close."""
    mrr_closing: _Closing
    """The product's MRR on the month's last day."""
    customers_closing: Annotated[int, Shown("Customers")]
    """Customers who hold the product at the close."""


@described(
    "mrr_movements",
    sheet="Drivers",
    about="What made up each month's expansion and contraction. The amounts have their signs.",
)
class DriverMonth(NamedTuple):
    month: CalendarMonth
    movement: str
    from_quantity: Annotated[Decimal, Shown("Quantity")]
    from_price: Annotated[Decimal, Shown("Price")]
    from_products: Annotated[Decimal, Shown("Products")]


@described(
    "currency_mrr",
    sheet="Currencies",
    about="MRR in each currency, and its worth at each month's closing exchange rate. Every other"
    " table converts at the fixed rates in churn.toml.",
)
class CurrencyMonth(NamedTuple):
    """There is a row for each currency and whole month with MRR at its opening or its close."""

    currency: str
    """The currency's code."""
    month: CalendarMonth
    """The month's first day."""
    mrr_local: Annotated[Decimal, Shown("MRR in that currency")]
    """MRR at the close, in that currency. Discounts and grace count as they do for products."""
    rate: Annotated[float, Shown(format="exchange rate")]
    """The latest exchange rate dated on or before the close. It is 1 for the results' currency."""
    mrr_at_rate: Annotated[Decimal, Shown("MRR at that rate")]
    """`mrr_local` times `rate`, rounded to cents."""
    fx_effect: Annotated[Decimal, Shown("Effect of the rate")]
    """The opening `mrr_local` times the month's change of rate, rounded to cents."""


@described("segment_mrr", sheet="Segments", about="Each segment's bridge of MRR, by month.")
class SegmentMonth(NamedTuple):
    """There is a row for each value of a text attribute, in each month.

    A movement belongs to the value that the customer held at the opening. If they had no MRR then,
    it belongs to the value at the close. A customer who changed value is then moved at their
    closing MRR, so that each segment's bridge adds up.
    """

    attribute: str
    """The attribute's name, such as `plan`."""
    value: str
    """Its value, such as `Pro`."""
    month: CalendarMonth
    """The month's first day."""
    mrr_opening: _Opening
    """The segment's MRR at the close of the month before."""
    mrr_new: _New
    """As in `monthly_mrr`, for the segment's customers."""
    mrr_reactivation: _Reactivation
    """As in `monthly_mrr`, for the segment's customers."""
    mrr_expansion: _Expansion
    """As in `monthly_mrr`, for the segment's customers."""
    mrr_contraction: _Contraction
    """As in `monthly_mrr`, for the segment's customers."""
    mrr_churn: _Churn
    """As in `monthly_mrr`, for the segment's customers."""
    mrr_moved_in: Annotated[Decimal, Shown("Moved in")]
    """Closing MRR of the customers who changed to this value."""
    mrr_moved_out: Annotated[Decimal, Shown("Moved out")]
    """Closing MRR of the customers who changed to another value."""
    mrr_closing: _Closing
    """The segment's MRR on the month's last day."""
    customers_opening: int
    """The segment's customers at the opening."""
    customers_churned: int
    """Those of them who have no MRR at the close."""
    customers_closing: Annotated[int, Shown("Customers")]
    """The segment's customers at the close."""
    arpa: _AverageMrr
    """`mrr_closing` ÷ `customers_closing`."""
    gross_mrr_retention_12m: Annotated[
        _Ratio, Shown("Gross retention", "share", _in_segment_year_before)
    ]
    """As in `monthly_mrr`, for the customers who held this value a year before."""
    net_mrr_retention_12m: Annotated[
        _Ratio, Shown("Net retention", "share", _in_segment_year_before)
    ]
    """As in `monthly_mrr`, for the customers who held this value a year before."""


@described("", sheet="Movers", about="The customers whose MRR or bill changed most last month.")
class Mover(NamedTuple):
    customer: CustomerId
    opening: Decimal
    closing: Decimal
    movement: str
    name: str | None = None


@described(
    "churn_reasons", sheet="Reasons", about="Why customers left, over the last twelve months."
)
class Reason(NamedTuple):
    reason: str
    involuntary: bool
    customers: int
    mrr: Annotated[Decimal, Shown("MRR lost")]


@described(
    "trial_conversion",
    sheet="Trials",
    about="Trials by the month in which they began. Conversion leaves out the undecided.",
)
class TrialMonth(NamedTuple):
    """A customer is on a trial if their first day of service is free. They convert on their first
    paid day. A customer who leaves on the day that the trial ends has not converted.
    """

    month: CalendarMonth
    """The month's first day."""
    trials: int
    """Trials that began in the month."""
    converted: int
    """Those of them with a paid day by the as-of date."""
    undecided: int
    """Those that have not converted, and are still free until a known later day."""
    conversion: Annotated[_Ratio, Shown(format="share", customers=_decided_trials)]
    """`converted` ÷ (`trials` - `undecided`)."""


@described(
    "cohort_retention",
    sheet="Cohorts",
    about="The share of each cohort that is still active at the end of each month.",
)
class CohortMonth(NamedTuple):
    """A cohort is the customers who started in one month. It has a row for each whole month."""

    cohort: Annotated[date, Shown("Started", "month")]
    """The first day of the month in which they started."""
    months_since: int
    """Months since then. 0 is the starting month itself."""
    customers: int
    """How many started in the cohort's month."""
    active: int
    """How many of them are active at this month's end."""
    retention: Annotated[_Ratio, Shown(format="share", customers="customers")]
    """`active` ÷ `customers`. Customers who return can raise it."""
    mrr: Annotated[Decimal | None, Shown("MRR")] = None
    """Their MRR at this month's close. It is written only with `[subscriptions]`."""
    mrr_retention: Annotated[_Ratio, Shown("MRR kept", "share", customers="customers")] = None
    """`mrr` ÷ the cohort's `mrr` in month 0. It is written only with `[subscriptions]`."""


@described("survival", sheet="Survival", about="The share who have not left, by Kaplan-Meier.")
class SurvivalStep(NamedTuple):
    """It estimates how long a customer's first spell lasts, for everyone and for each segment.

    A spell that has not ended is *censored*: it is counted up to the day after the as-of date. A
    customer who had already left when first charged has a spell of 0 days.
    """

    attribute: str | None
    """The attribute's name. Null in the curve of all customers."""
    value: str | None
    """Its value. For an attribute of `[subscriptions]`, that on the customer's first day."""
    days: int
    """A length, in days, at which a spell ends or is censored."""
    at_risk: int
    """Spells that last at least that long."""
    events: int
    """Spells that ended at exactly that length."""
    censored: int
    """Spells that have reached exactly that length, and have not ended."""
    survival: Annotated[float, Shown(format="share")]
    """The estimated share of spells that last longer."""
    lower: Annotated[float, Shown("Low (95%)", "share")]
    """The low end of its pointwise 95% interval, by the exponential Greenwood formula."""
    upper: Annotated[float, Shown("High (95%)", "share")]
    """The high end of that interval."""


@described(
    "segment_churn",
    sheet="Who leaves",
    about="Churn in each segment. Gone to date are all who have left and not returned.",
)
class Segment(NamedTuple):
    """There is a row for each value of each text attribute.

    Compare segments by `monthly_churn_rate`, since older accounts have had longer to leave. Each
    interval stands alone: among forty segments, expect one or two to differ by chance.

    The page counts "gone to date" out of everyone who was ever in the segment at a month's end. So
    if a plan was retired after 115 of its 400 customers had left, the page says "115 of 400". This
    table counts customers by their latest plan, and has 115 of 115.
    """

    attribute: str
    """The attribute's name."""
    value: str
    """Its value, or `Unknown`. For an attribute of `[subscriptions]`, it is the value on the as-of
    date, or on a leaver's last covered day.
    """
    customers: int
    """The segment's customers, with those who have left."""
    churned: Annotated[int, Shown("Gone to date")]
    """Those who have left by the as-of date."""
    churned_share: Annotated[_Ratio, Shown("Share gone", "share", customers="customers")]
    """`churned` ÷ `customers`."""
    lower: Annotated[_Ratio, Shown("Share, low (95%)", "share", customers="customers")]
    """The low end of that share's 95% Wilson interval."""
    upper: Annotated[_Ratio, Shown("Share, high (95%)", "share", customers="customers")]
    """The high end of that interval."""
    monthly_revenue_lost: Annotated[Decimal | None, Shown("Last monthly revenue of those gone")]
    """The sum of the leavers' last MRR. It is not written for charges alone."""
    monthly_churn_rate: Annotated[
        _Ratio, Shown("Monthly churn", "rate", _in_segment_now_or_lately)
    ] = None
    """Departures ÷ customer-months at risk, over the last twelve months. An attribute of
    `[subscriptions]` counts by its value at each month's opening.
    """
    # That rate's numerator and denominator, over the last twelve months.
    departures: Annotated[int, Shown(in_output=False)] = 0
    months_at_risk: Annotated[int, Shown(in_output=False)] = 0
    # Those who once held this value, and now count under another.
    moved_on: Annotated[int, Shown("Changed to another", in_output=False)] = 0


@described(
    "churn_changes",
    sheet="Unusual months",
    about="Months in which more left than chance explains, and their causes, which may overlap.",
)
class ChurnChange(NamedTuple):
    """There is a row for each unusual month and cause, with up to three causes for a month."""

    month: CalendarMonth
    """The month's first day."""
    churned: Annotated[int, Shown("Left")]
    """All the customers who left in the month, as in `monthly_retention`."""
    expected: float
    """How many would have left at the rates of the months before. Recent months count most."""
    rank: int
    """1 for the cause with the strongest evidence."""
    attribute: str | None
    """A text attribute, or `reason`, `tenure` or `billing_months`. Null if churn rose everywhere.
    """
    value: str | None
    """Its value at the month's opening. Null if churn rose everywhere."""
    excess: Annotated[float, Shown("Leavers beyond expected")]
    """The cause's leavers beyond those expected of it. Two causes can share the same leavers."""


@dataclass(frozen=True)
class Retention:
    """All of a run's retention results. Each table is sorted by its key, and may be empty."""

    as_of: date
    months: Sequence[Month]
    cohorts: Sequence[CohortMonth]
    survival: Sequence[SurvivalStep]
    segments: Sequence[Segment]
    # Without charges, the revenue columns of `months` are 0 and are not written.
    has_bills: bool = True
    # None without subscriptions.
    mrr: Sequence[MrrMonth] | None = None
    quarters: Sequence[MrrQuarter] = ()
    segment_months: Sequence[SegmentMonth] = ()
    # These three are empty unless churn.toml names what they need: a `product` column, a `product`
    # or `quantity` column, and [exchange_rates], in that order.
    products: Sequence[ProductMonth] = ()
    drivers: Sequence[DriverMonth] = ()
    currencies: Sequence[CurrencyMonth] = ()
    # The most common reason comes first.
    reasons: Sequence[Reason] = ()
    trials: Sequence[TrialMonth] = ()
    # The months with unusually many leavers, and their causes.
    changes: Sequence[ChurnChange] = ()
    # In the last of `months`, the largest changes of each kind of movement, largest first.
    movers: Sequence[Mover] = ()
    # How many customers there have been up to the as-of date, and how many of them have left.
    customers: int = 0
    leavers: int = 0
    # The attributes that come from subscriptions, and so have a history. The others have only
    # today's value.
    dated_attributes: Sequence[str] = ()
    # The dated attributes of which some customer holds several values at once, such as two plans,
    # at the last month's close.
    mixed_attributes: Sequence[str] = ()
    currency: str | None = None
    # Set if a customer counts as gone after this many days without a charge.
    silence_days: int | None = None
    # The part of the last month's closing MRR whose subscription has ended, but which still counts
    # for `grace_days` in case it is renewed late, and how many customers it belongs to.
    mrr_in_grace: Decimal = Decimal(0)
    customers_in_grace: int = 0
    # None without subscriptions.
    renewals: RenewalSummary | None = None

    @cached_property
    def active_at_start(self) -> dict[date, int]:
        """Returns how many customers were active at the start of each month."""
        return {row.month: row.active_start for row in self.months}

    @cached_property
    def segment_sizes(self) -> dict[tuple[str, str, date], int]:
        """Returns the customers at a month's end, by attribute, value and month."""
        return {
            (row.attribute, row.value, row.month): row.customers_closing
            for row in self.segment_months
        }

    @property
    def billing_columns(self) -> Sequence[str]:
        """Returns the fields of `Month` that the table of billing shows.

        A business with MRR gets only what was billed and refunded. A bridge of its bills would call
        every annual plan missed in eleven months of twelve.

        Any other business gets the bridge. `revenue_lost` is left out if it is always 0, as it is
        where bills stop months before a customer counts as gone.
        """
        if self.mrr:
            return _BILLED_COLUMNS
        has_lost = any(month.revenue_lost for month in self.months)
        return [name for name in _BILLING_BRIDGE_COLUMNS if has_lost or name != "revenue_lost"]


@dataclass(frozen=True)
class RunFacts:
    """What the page says about the run itself, and about the quality of its input."""

    version: str
    customers: int
    # Customers who are in no result, because of rejected rows.
    customers_left_out: int
    input_rows: Mapping[str, int]
    input_paths: Mapping[str, str]
    options: Mapping[str, object]
    stage_seconds: Mapping[str, float]
    warnings: Sequence[str]
    # (table, reason, rows)
    rejects: Sequence[tuple[str, str, int]]
    # Whether the input is the generator's simulated customers.
    synthetic: bool
    # Whether the input comes from a Telco file, which has no dates, so the generator invented them.
    dates_made_up: bool
    # Whether many customers are billed long after they left. A churn model could then tell from the
    # dates who left.
    late_charges: bool
    # (check, message) for each finding about the input, such as missing rows. `suspects` only warn.
    # `accepted` are those that the user accepted, in this run or an earlier one.
    suspects: Sequence[tuple[str, str]] = ()
    accepted: Sequence[tuple[str, str]] = ()
    # The share of all money that belongs to the customers who are left out.
    share_left_out: float = 0
    # What has been restated, and how the results compare with another system's.
    audit: Audit = field(default_factory=Audit)
