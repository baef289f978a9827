"""Proposes the key `amount`, allowing for cents, a price for one seat, a discount and tax.

A `Reading` is one way to compute the amount, such as `price * seats`: its SQL, a label for the
user, and its result for each row in `values`. A `Proposal` holds the possible readings, and any
doubts, which are sentences for the user. With several readings or a doubt, `init` asks the user.

A `Step`, such as "times the seats", turns one reading into another. If a step may not apply, the
old readings are kept too, so each answer to the question is a whole expression.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. Its name `means` something if all of it fits words.toml, and `mentions` it if one word does.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from statistics import median

from churn_etl.init.draft import NO_CENTS, Proposal, Reading, shown
from churn_etl.init.samples import ColumnSample, TableSample
from churn_etl.init.words import means, mentions

# Currencies in which a thousand is little money, so a large price does not suggest cents.
_SMALL_UNITS = f"{NO_CENTS} ARS COP CZK HUF IDR INR ISK KES NGN PHP PKR RUB THB TWD UAH"
_STRIPE_ID = re.compile(r"(cus|sub|si|price|in|ch|pi)_\w*[A-Z]\w*")
_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?) ?%?")

Step = Callable[[Reading], Reading]


def in_whole_units(table: TableSample, column: ColumnSample, months: Sequence[float]) -> Proposal:
    """Returns the column's amounts, divided by 100 if they are cents, or both if they may be.

    `months` has the number of months that each row's amount pays for. A name such as `price_cents`
    settles the unit, unless some rows are in a currency without cents, such as JPY.
    """
    name = column.name
    plain = Reading.of(column, table.numbers(column))
    hundredths = [value / 100 for value in plain.values]
    cents = Reading.computed(f"{column.sql} / 100", hundredths, f"{shown(name)} in cents")
    codes = {
        cell.upper() for each in table.columns_meaning("currency") for cell in each.cell_counts
    }
    doubts = [] if means(name, "amount") else [f"{shown(name)} is not a known name for a price."]
    if mentions(name, "cents"):
        return Proposal([cents, plain] if codes & set(NO_CENTS.split()) else [cents], doubts)
    has_small_units = codes and codes <= set(_SMALL_UNITS.split())
    if has_small_units or mentions(name, "whole_units") or not _may_be_cents(table, column, months):
        return Proposal([plain], doubts)
    return Proposal([plain, cents], doubts)


def _may_be_cents(table: TableSample, column: ColumnSample, months: Sequence[float]) -> bool:
    """Returns whether the amounts are plain whole numbers, and large enough to be cents.

    Each positive amount is divided by its row's `months` first. So 4900 for a month may be cents,
    but 588 for a year is not.
    """
    if not all(cell.removesuffix(".0").lstrip("-").isdigit() for cell in column.cell_counts):
        return False
    rows = zip(table.numbers(column), months, strict=True)
    monthly = [float(amount) / (size or 1) for amount, size in rows if amount > 0] or [0]
    # Stripe counts in cents, so beside its ids a smaller number is enough.
    first_cells = (cell for each in table.columns for cell in islice(each.cell_counts, 1))
    if any(map(_STRIPE_ID.fullmatch, first_cells)):
        return median(monthly) >= 99
    return min(monthly) >= 99 and median(monthly) >= 499


def quantity_columns(table: TableSample) -> list[ColumnSample]:
    """Returns the columns of seats or units, unless they hold only 0 and 1."""
    found = table.columns_meaning("quantity", "number")
    return [column for column in found if set(table.numbers(column)) - {0, 1}]


def propose_amount(table: TableSample, column: ColumnSample, months: Sequence[float]) -> Proposal:
    """Returns the readings of a subscription's `amount`, if this column is its price.

    `months` has the number of months that each row's amount pays for. The column's name decides the
    steps: `unit_price` is multiplied by the seats, `mrr` is not, and `price` is offered both ways.
    """
    name, (readings, doubts) = column.name, in_whole_units(table, column, months)
    is_per_seat = mentions(name, "per_seat")
    if is_per_seat or not mentions(name, "all_seats"):
        steps = [_times(table, quantity) for quantity in quantity_columns(table)]
        readings = _apply_steps(readings, steps, is_certain=is_per_seat)
    if is_per_seat and not table.columns_meaning("quantity"):
        doubts = [*doubts, f"{shown(name)} sounds like one seat's price: multiply it by the seats."]
    if not mentions(name, "after_discount"):
        for discount in table.columns:
            if mentions(discount.name, "discount"):
                steps = [*_less_discount(table, discount, column)]
                # A price for one seat is a list price, so no discount has been taken off it yet.
                readings = _apply_steps(readings, steps, is_certain=is_per_seat)
    if mentions(name, "with_tax"):
        taxes = (c for c in table.columns_of_kind("number") if mentions(c.name, "tax"))
        steps = [step for tax in taxes for step in _less_money(table, tax, column)]
        readings = _apply_steps(readings, steps, is_certain=False)
    if mentions(name, "cumulative") and not (mentions(name, "monthly") or mentions(name, "yearly")):
        doubts = [*doubts, f"{shown(name)} may be a sum over time, and not the price of one term."]
    return Proposal(readings, doubts)


def _apply_steps(
    readings: Sequence[Reading], steps: Sequence[Step], *, is_certain: bool
) -> list[Reading]:
    """Returns a new reading for each pair of a reading and a step.

    The steps are alternatives, and are not chained. The old readings are returned too, unless it
    `is_certain` that one of the steps applies.
    """
    changed = [step(reading) for reading in readings for step in steps]
    return changed if changed and is_certain else [*readings, *changed]


def _times(table: TableSample, quantity: ColumnSample) -> Step:
    """Returns the step that multiplies by a quantity. An empty cell counts as 1."""
    sql = quantity.sql if all(quantity.cells) else f"coalesce({quantity.sql}, 1)"
    rows = zip(table.numbers(quantity), quantity.cells, strict=True)
    return _scaled(sql, [n if cell else 1 for n, cell in rows], f"times {shown(quantity.name)}")


def _scaled(factor: str, factors: Sequence[Decimal | int], words: str) -> Step:
    """Returns the step that multiplies each row's amount by a factor.

    `factor` is its SQL, and `factors` its value in each row. `words` are added to the label.
    """

    def step(price: Reading) -> Reading:
        values = [value * times for value, times in zip(price.values, factors, strict=True)]
        return Reading.computed(f"{price.sql} * {factor}", values, f"{price.label}, {words}")

    return step


def _less_money(table: TableSample, column: ColumnSample, price: ColumnSample) -> list[Step]:
    """Returns a step that subtracts a sum of money, for each unit that the sum could be in.

    A name such as `discount_cents` or `tax_usd` gives the unit. Otherwise it is the price's unit,
    but a plain `discount` beside `price_cents` could be in either. A column of zeros needs no step.
    """
    if not any(table.numbers(column)):
        return []
    price_says_cents = mentions(price.name, "cents")
    if mentions(column.name, "cents"):
        return [_minus(table, column, None if price_says_cents else 100)]
    undivided = _minus(table, column, 1)
    if mentions(column.name, "whole_units"):
        return [undivided]
    return [_minus(table, column, None), *[undivided] * price_says_cents]


def _minus(table: TableSample, column: ColumnSample, own_divisor: int | None) -> Step:
    """Returns the step that subtracts a sum of money.

    `own_divisor` is 100 for cents, 1 for whole units, or None for the unit of the price's reading.
    """

    def step(price: Reading) -> Reading:
        divisor = own_divisor or (100 if "` / 100" in price.sql else 1)
        rows = zip(price.values, table.numbers(column), strict=True)
        return Reading.computed(
            f"({price.sql} - abs(coalesce({column.sql}, 0)){' / 100' * (divisor > 1)})",
            [value - abs(less) / divisor for value, less in rows],
            f"{price.label}, less {shown(column.name)}{' in cents' * (divisor > 1)}",
        )

    return step


def _less_discount(table: TableSample, column: ColumnSample, price: ColumnSample) -> Iterator[Step]:
    """Yields a step for each thing that a discount could be: a percentage, a share or money.

    A `discount` of 0.2 could be any of the three, and one of 20 a percentage or money. "20%" can
    only be a percentage. A column that holds no sizes, such as a coupon's code, yields nothing.
    """
    name, sql = column.name, column.sql
    has_signs = any("%" in cell for cell in column.cell_counts)
    if has_signs and all(map(_PERCENTAGE.fullmatch, column.cell_counts)):
        sql = f"CAST(trim(replace({sql}, '%', '')) AS DECIMAL(9, 4))"
        sizes = column.each(lambda cell: Decimal(cell.rstrip(" %") or 0))
    elif column.kind == "number" and not column.is_flag and _is_size_of_discount(name):
        sizes = table.numbers(column)
    else:
        return
    is_percent = has_signs or "%" in name or mentions(name, "percent")
    says_money = any(mentions(name, meaning) for meaning in ("amount", "cents", "whole_units"))
    is_money = says_money and not is_percent and "rate" not in name.lower()
    if any(sizes) and not is_money and 0 <= min(sizes) <= max(sizes) <= 100:
        wholes = [100] if has_signs or max(sizes) > 1 else [1, 100]
        for whole in wholes:
            factor = f"(1 - coalesce({sql}, 0){' / 100' * (whole > 1)})"
            words = f"less {shown(name)} as a {'percentage' if whole > 1 else 'share of 1'}"
            yield _scaled(factor, [1 - size / whole for size in sizes], words)
    if not is_percent:
        yield from _less_money(table, column, price)


def _is_size_of_discount(name: str) -> bool:
    """Returns False for a name such as coupon_id or discount_months."""
    return not any(mentions(name, other) for other in ("id", "commitment", "in_months", "days"))
