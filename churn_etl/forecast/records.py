"""The forecast's inputs, which Spark counts, and its results. All are plain Python values.

- MRR is monthly recurring revenue. In the counts it is in cents, and a month is a running number.
- A *term* is the months between a customer's renewals: 12 for an annual plan.
- A *spell* is an unbroken time as a customer, and its *cohort* is the month in which it began.
- A *phase* says in which months renewals fall: the month of taking the term, modulo the term.
- A *backtest* is a forecast made from an earlier month, and compared with what happened.
- The *usual formula*, or baseline, compounds the last six months' churn rate.
- A *kind* of customer shares the first five fields of `Standing`. The forecast treats them alike.
- A *segment* is the customers who began with one value of an attribute, such as the plan "Basic".
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

from churn_etl.metrics.description import CalendarMonth, Shown, described
from churn_etl.metrics.tables import as_money

# How far ahead a backtest looks.
BACKTEST_MONTHS = 12
# How many months of a customer's payments count towards their value.
VALUED_MONTHS = 60


def rounded_money(cents: float) -> Decimal:
    """Returns an estimate in cents as an amount, rounded to a whole cent."""
    return as_money(round(float(cents)))


class Move(NamedTuple):
    """The customers whose term or MRR changed in the same way in one month.

    A term of 0 means not being a customer, so joiners have `term` 0 and leavers `next_term` 0.
    `opening` and `closing` sum their MRR before and after. The sums of squares give its variance.
    """

    month: int
    cohort: int
    term: int
    phase: int
    next_term: int
    customers: int
    opening: int
    closing: int
    opening_squares: float
    closing_squares: float


class Standing(NamedTuple):
    """Current customers of one kind, with their number and MRR after the last whole month."""

    term: int
    cohort: int
    phase: int
    # The last month in which they cannot leave, having renewed or signed for a later term; or 0.
    bound_until: int
    # The month in which they are known to leave, or 0.
    ends: int
    customers: int
    cents: int
    squares: float


class Scheduled(NamedTuple):
    """The net change of MRR that is on record for one kind of customer, in a month to come.

    The kind is a `Standing`'s, or that of customers who are signed to join.
    """

    term: int
    cohort: int
    phase: int
    bound_until: int
    ends: int
    month: int
    cents: int
    # The squares of the customers' rises, less those of their falls.
    squares: float


class Joiners(NamedTuple):
    """The customers of one segment and term whose first spell has lasted `months`.

    `position` numbers the attributes from 1, with 0 for all customers, and `label` is the
    attribute's value. `cents` sums their MRR once any introductory offer had ended, or their last
    MRR if they did not get that far. `squares` sums its squares.
    """

    position: int
    label: str
    term: int
    months: int
    has_left: bool
    customers: int
    cents: int
    squares: float
    # Customers and cents again, with more weight on those who joined recently.
    recent_customers: float
    recent_cents: float
    # The sum of the squares of those weights.
    recent_squares: float
    # Their MRR in their first month, with the same weights.
    recent_first_cents: float


@dataclass(frozen=True)
class Counts:
    """All that the forecast is fitted to. Spark counts it, and it is small enough to collect."""

    # The whole months of the history.
    months: range
    moves: Sequence[Move]
    standings: Sequence[Standing]
    # Runs the query for `Joiners`, given the months that an introductory offer lasts. It is a
    # function because that length is known only after the moves have been examined.
    joiners: Callable[[int], Sequence[Joiners]]
    # The attributes' names. The first is that of `Joiners.position` 1.
    attributes: Sequence[str]
    scheduled: Sequence[Scheduled] = ()


class ExpectedStay(NamedTuple):
    """How many more months a customer of a `Standing`'s kind is expected to stay."""

    term: int
    cohort: int
    phase: int
    bound_until: int
    ends: int
    # Within the next `VALUED_MONTHS`.
    expected_months: float
    # Those months, each discounted to today. Multiplied by a customer's MRR, this is their value.
    discounted_months: float


@described(
    "mrr_forecast",
    sheet="Forecast",
    about="The forecast of MRR, and of how many of today's customers remain, at each month's end.",
)
class ForecastMonth(NamedTuple):
    """Today's customers are those who are active at the close of the last whole month."""

    month: CalendarMonth
    """The month's first day. The figures are those of its close."""
    customers_kept: float
    """How many of today's customers are expected not to have left."""
    mrr_kept: Annotated[Decimal, Shown("From today's customers")]
    """What they are expected to pay, with upgrades and downgrades."""
    mrr_added: Annotated[Decimal, Shown("From new ones")]
    """What new and returning customers are expected to pay."""
    mrr_closing: Annotated[Decimal, Shown("MRR")]
    """`mrr_kept` + `mrr_added`."""
    customers_kept_lower: Annotated[float, Shown("Customers kept, low (80%)")]
    """The low end of the 80% interval of `customers_kept`."""
    customers_kept_upper: Annotated[float, Shown("Customers kept, high (80%)")]
    """The high end of that interval."""
    mrr_closing_lower: Annotated[Decimal, Shown("MRR, low (80%)")]
    """The low end of the 80% interval of `mrr_closing`."""
    mrr_closing_upper: Annotated[Decimal, Shown("MRR, high (80%)")]
    """The high end of that interval."""


@described(
    "lifetime_value",
    sheet="Lifetime value",
    about="What a new customer is expected to pay in five years, discounted.",
)
class LifetimeValue(NamedTuple):
    """There is a row for all customers, and one for each segment that can be valued."""

    attribute: str | None
    """The attribute's name. Null in the row of all customers."""
    value: str | None
    """The value with which the segment's customers began."""
    expected_months: float
    """At how many of their first 60 month-ends a new customer is expected to be a customer still.
    """
    ltv: Annotated[Decimal, Shown("Lifetime value")]
    """What they pay in those months, discounted by `discount_rate`, at the terms and prices of
    those who joined lately. It is revenue, with no margin applied and no upgrade.
    """
    ltv_lower: Annotated[Decimal, Shown("Low (80%)")]
    """The low end of the 80% interval of that mean."""
    ltv_upper: Annotated[Decimal, Shown("High (80%)")]
    """The high end of that interval."""


@described(
    "forecast_card.json",
    sheet="Backtests",
    about="A year's leavers and the MRR at its end: as forecast earlier, and as they turned out.",
)
class Backtest(NamedTuple):
    origin: Annotated[date, Shown("Made on")]
    # Those active at the end of that day. The three fields below count leavers among them.
    customers: int
    forecast: Annotated[float, Shown("Forecast leavers")]
    baseline: Annotated[float, Shown("Usual formula")]
    outcome: Annotated[int, Shown("Left in a year")]
    # All MRR, a year after that day.
    mrr_forecast: Annotated[Decimal, Shown("Forecast MRR")]
    mrr_lower: Annotated[Decimal, Shown("MRR, low (80%)")]
    mrr_upper: Annotated[Decimal, Shown("MRR, high (80%)")]
    mrr_outcome: Annotated[Decimal, Shown("Actual MRR")]
    mrr_baseline: Annotated[Decimal, Shown("Straight line")]

    @property
    def month(self) -> date:
        """The month at whose close the outcome was measured."""
        return date(self.origin.year + 1, self.origin.month, 1)


@dataclass(frozen=True)
class TrackRecord:
    """How accurate the backtests were. An error is a mean share, or None with no backtest."""

    backtests: Sequence[Backtest]
    # The errors in the number of leavers: the forecast's, and the usual formula's.
    error: float | None
    baseline_error: float | None
    # The errors in MRR: the forecast's, and that of a straight line through the last twelve months.
    mrr_error: float | None
    mrr_baseline_error: float | None
    # Today's weight of each way to estimate the leavers, such as the usual formula. They sum to 1.
    weights: Mapping[str, float]

    @property
    def is_untried(self) -> bool:
        """Whether no backtest has measured the errors, in leavers or in MRR."""
        return self.error is None or self.mrr_error is None

    @property
    def sentence(self) -> str:
        """Returns a few sentences for users on how far the forecast can be trusted."""
        if self.is_untried:
            return (
                "The history is too short to backtest the forecast, so the method is untried here."
                " A backtest needs 18 whole months, and ten customers who left over a year ago."
            )
        tests = self.backtests
        held = sum(test.mrr_lower <= test.mrr_outcome <= test.mrr_upper for test in tests)
        return (
            f"In backtests from {len(tests)} earlier month{'s' * (len(tests) > 1)}, the forecast"
            f" missed MRR a year later by {self.mrr_error:.1%} on average, and a straight line by"
            f" {self.mrr_baseline_error:.1%}. The 80% interval held in {held} of {len(tests)}."
            f" The forecast missed the number who left by {self.error:.1%} on average, and the"
            f" usual formula by {self.baseline_error:.1%}."
        )


@dataclass(frozen=True)
class Forecast:
    """The forecast's results, which its outputs and the report show."""

    # The last day of the last whole month, and the customers and MRR at its end.
    origin: date
    customers: int
    mrr: Decimal
    months: Sequence[ForecastMonth]
    lifetime_values: Sequence[LifetimeValue]
    discount_rate: float
    track_record: TrackRecord
    currency: str | None = None

    @property
    def caveat(self) -> str:
        """Returns the words that go beside the forecast's figures, or "" if backtests cover all."""
        if self.track_record.is_untried:
            return "Untried: the history is too short for a backtest."
        is_further = len(self.months) > BACKTEST_MONTHS
        return f"Untried beyond {BACKTEST_MONTHS} months ahead." if is_further else ""
