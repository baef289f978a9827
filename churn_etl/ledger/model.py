"""The ledger's records.

Code before the ledger knows the user's tables. Code after it knows only these records.

`schemas.py` lists the columns of the frames. MRR is monthly recurring revenue. Only
`Ledger.customers` is sure to hold just the customers who are in the results. The other frames may
hold rejected ones too, so readers join them to it.

A **line** is something that a customer bought, for a span of days. An **account** is an id as the
input has it. Several accounts count as one customer if they have the same parent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from pyspark.sql import DataFrame

from churn_etl.months import first_incomplete_month, month_of

# By currency and then by a month's number: the last exchange rate that is dated in that month.
ExchangeRates = Mapping[str, Mapping[int, Decimal]]


@dataclass(frozen=True)
class Attribute:
    """Something known of a customer or of a subscription."""

    # The name that outputs show.
    name: str
    # The column that holds it.
    column: str
    # string, boolean, integer, decimal or double.
    type: str
    # SQL over that column for the value that outputs show.
    value_sql: str
    # SQL for the label that puts a customer in a segment. That SQL never gives null. For a numeric
    # attribute, this is None.
    label: str | None = None
    # All its labels, if the column holds an index into them and not the text.
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class EventLog:
    """A table of things that customers did, such as logins or tickets."""

    rows: DataFrame
    # Each measure's name, and its column.
    measures: Mapping[str, str]
    # The lengths, in days, of the periods over which features count the events.
    windows: Sequence[int]


@dataclass(frozen=True)
class Subscriptions:
    """What customers bought, and the MRR that it adds up to."""

    # Everything that customers bought, with free lines and discounts: see `lines.py`.
    lines: DataFrame
    # The lines with a positive amount.
    paid_lines: DataFrame
    # The attributes that lines have, such as the plan.
    attributes: Sequence[Attribute]
    # The lines' sum, on each day on which it changes: see `daily_mrr.py`.
    changes: DataFrame
    # A customer keeps their MRR for this many unpaid days, in case a renewal is only late.
    grace_days: int
    # Whether the input records notices: the days on which customers cancelled. If so, a null notice
    # means that none was given.
    has_notice: bool = False
    # The reasons that mean a failed payment.
    involuntary: Sequence[str] = ()
    # With grace: `changes`, and also the days on which a grace begins or a return ends it.
    grace_steps: DataFrame | None = None
    # Whether the input says what each line sells, and how many of it.
    has_products: bool = False
    has_quantities: bool = False


@dataclass(frozen=True)
class Bills:
    """What customers were charged. A month's bill is the sum of its positive charges."""

    # Every single charge. Reading them may mean reading the input again.
    charges: DataFrame
    # Their totals by customer and year: `bills.by_year`.
    years: DataFrame
    # The months in which a customer's bill changed: `bills.bill_changes`.
    changes: DataFrame


@dataclass(frozen=True)
class Ledger:
    """One business's customers and their history. `changes.customer_changes` sums it by month."""

    # The last day that the input covers.
    as_of: date
    customers: DataFrame
    # The customers' own attributes. They have no history: only today's values are known.
    attributes: Sequence[Attribute]
    bills: Bills | None = None
    subscriptions: Subscriptions | None = None
    events: Mapping[str, EventLog] = field(default_factory=dict)
    # "name" and "owner", if they are known, and the column of `customers` that holds each.
    shown: Mapping[str, str] = field(default_factory=dict)
    birth_column: str | None = None
    # The column of `customers` with the cents that each pays a month, or paid last.
    price_column: str | None = None
    # Whether customers count as gone after `silence_days` without a payment. Then no departure is
    # known in advance.
    leaves_by_silence: bool = False
    silence_days: int = 0
    # Whether a bill may pay for more than a month.
    has_long_terms: bool = False
    # The only attribute that gets survival curves. If this is None, all attributes get them.
    survival_by: str | None = None
    currency: str | None = None
    # The day on which the first customer started; None if nobody has.
    first_start: date | None = None
    # With the role `parent`: each `account` that has one, and the customer at its chain's `top`.
    # Charges and events then have an `account`, as lines always do.
    parents: DataFrame | None = None
    exchange_rates: ExchangeRates | None = None
    # The number of the fiscal year's first month, if the business names one.
    fiscal_year_start: int | None = None

    @property
    def months(self) -> range:
        """The numbers of the months from the first customer's start to the last that is over.

        If the as-of date is 20 March, the last is February. If it is 31 March, the last is March.
        """
        end = first_incomplete_month(self.as_of)
        return range(min(month_of(self.first_start), end) if self.first_start else end, end)

    @property
    def line_keys(self) -> list[str]:
        """The columns that keep a customer's lines apart: `account` and `product`, if given."""
        has_products = bool(self.subscriptions and self.subscriptions.has_products)
        return ["account"] * (self.parents is not None) + ["product"] * has_products

    @property
    def dated_attributes(self) -> Sequence[Attribute]:
        """The attributes whose history is known, because they come from subscription lines."""
        return self.subscriptions.attributes if self.subscriptions else ()

    @property
    def segment_attributes(self) -> list[Attribute]:
        """The attributes that divide customers into segments: those with labels, not numbers."""
        return [a for a in (*self.dated_attributes, *self.attributes) if a.label]
