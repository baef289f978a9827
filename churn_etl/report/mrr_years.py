"""The monthly recurring revenue (MRR) of each product and each segment over the last year.

A *segment* is the customers who share one value of an attribute, such as the plan "Pro". A
customer's MRR is divided among their products, but counts whole in one segment of each attribute.
The *year* is the last twelve whole months, or all that there are.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from churn_etl.metrics.records import ProductMonth, Retention, SegmentMonth
from churn_etl.report import formats
from churn_etl.report.overview import MonthSpan


@dataclass(frozen=True)
class MrrYear:
    """One product's or one segment's MRR over the last year."""

    name: str
    # The year's months, and its rows by month. A month without MRR may have no row.
    months: Sequence[date]
    rows: Mapping[date, ProductMonth | SegmentMonth]

    @property
    def year(self) -> MonthSpan:
        """Returns its rows within the year, for adding up."""
        return MonthSpan([self.rows[month] for month in self.months if month in self.rows])

    @property
    def opening(self) -> Decimal:
        """Returns its MRR at the start of the year."""
        first = self.rows.get(self.months[0])
        return first.mrr_opening if first else Decimal(0)

    @property
    def closings(self) -> list[Decimal]:
        """Returns its MRR at the end of each month, with 0 where it has no row."""
        return [self.rows[m].mrr_closing if m in self.rows else Decimal(0) for m in self.months]

    @property
    def customers(self) -> int:
        """Returns its customers at the end of the year."""
        last = self.rows.get(self.months[-1])
        return last.customers_closing if last else 0

    @property
    def retention(self) -> tuple[float | None, float | None]:
        """Returns a segment's net and gross retention of MRR over the year, if they are known."""
        if isinstance(last := self.rows.get(self.months[-1]), SegmentMonth):
            return last.net_mrr_retention_12m, last.gross_mrr_retention_12m
        return None, None


def product_years(rows: Sequence[ProductMonth], months: Sequence[date]) -> list[MrrYear]:
    """Returns the products that had MRR in these months, by closing MRR from the highest down.

    The closing MRR is that of the last of `months`, which are the months' first days, in order.
    """
    by_product: dict[str, dict[date, ProductMonth]] = defaultdict(dict)
    for row in rows:
        if row.month in months:
            by_product[row.product][row.month] = row
    years = (MrrYear(name, months, by_month) for name, by_month in by_product.items())
    return sorted(years, key=lambda year: -year.closings[-1])


def segment_years(
    rows: Sequence[SegmentMonth], year: MonthSpan, order: Sequence[str]
) -> dict[str, list[MrrYear]]:
    """Returns each attribute's segments that had MRR in `year`, by closing MRR, highest first.

    The attributes named in `order` come first. An attribute with fewer than two such segments is
    left out.
    """
    months = [month.month for month in year.months]
    found: dict[str, dict[str, dict[date, SegmentMonth]]] = {name: {} for name in order}
    for row in rows if months else ():
        found.setdefault(row.attribute, {}).setdefault(row.value, {})[row.month] = row
    years = {}
    for attribute, values in found.items():
        segments = (
            MrrYear(formats.value_name(value, values), months, by_month)
            for value, by_month in values.items()
        )
        paying = [segment for segment in segments if segment.opening or any(segment.closings)]
        if len(paying) > 1:
            years[attribute] = sorted(paying, key=lambda segment: -segment.closings[-1])
    return years


def main_value_note(retention: Retention) -> str:
    """Returns a note for the reader on customers who hold several values of an attribute at once.

    Take a customer with two subscriptions: the plan Pro at 100, and the plan Basic at 20. A
    customer counts in only one segment, so all 120 go to Pro, the plan of their largest
    subscription. The report then calls the attribute "main plan", and this note says why.

    `retention` holds the run's result tables. Its `mixed_attributes` names such attributes, and if
    there are none the note is "". The note ends by pointing to the output product_mrr, which does
    divide the 120. If the run lacks that output, the note asks for the key `product`, which names
    the column that says what is sold.
    """
    if not retention.mixed_attributes:
        return ""
    names = " or ".join(map(formats.attribute_words, retention.mixed_attributes[:3]))
    remedy = (
        "see product_mrr"
        if retention.products
        else "set `product` under [subscriptions] in churn.toml"
    )
    return (
        f"Some customers hold more than one {names} at once. They count with all their MRR under"
        f" the main one, that of their largest subscription. For the MRR of each product,"
        f" {remedy}."
    )
