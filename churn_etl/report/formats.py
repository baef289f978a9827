"""Turns numbers, dates and labels into text for a reader, the same way in every locale.

Each function is also a filter in the page's templates.
"""

import calendar
import re
from collections.abc import Callable, Collection
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from churn_etl.metrics.description import DESCRIPTIONS, ValueFormat
from churn_etl.schema import UNKNOWN

NO_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
LABEL_CHARACTERS = 80
DETAIL_CHARACTERS = 1_000

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_BOOLEANS = {"true": "Yes", "false": "No", UNKNOWN: UNKNOWN}
# Control characters, characters that reverse the text after them, and undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def number(whole: int | Decimal) -> str:
    return f"{whole:,}"


def counted(whole: int | Decimal, noun: str) -> str:
    """Returns a count with its noun: "1 customer" or "1,200 customers"."""
    return f"{whole:,} {noun}{'' if whole == 1 else 's'}"


def money(amount: Decimal) -> str:
    return f"{amount:,.2f}"


def priced(amount: Decimal, currency: str | None) -> str:
    """Returns an amount for a sentence: "EUR 51,234". It has no cents if whole, or from 1,000."""
    figure = f"{amount:,.0f}" if amount >= 1000 or amount == int(amount) else money(amount)
    if not currency:
        return figure
    # Keep a short currency on the same line as its figure. A long one could force a line break
    # inside the figure.
    space = "\N{NO-BREAK SPACE}" if len(currency) <= 5 else " "
    return f"{clipped(currency)}{space}{figure}"


def amount(value: Decimal, currency: str | None) -> str:
    """Returns an amount with its currency or, if there is none, with cents to mark it as money."""
    return priced(value, currency) if currency else money(value)


def change(amount: Decimal) -> str:
    """Returns an amount with its sign: "+99.50"."""
    return ("+" if amount > 0 else MINUS if amount < 0 else "") + money(abs(amount))


def rounded(average: float | Decimal) -> str:
    """Returns an average as a whole number, or with decimals if it is under 100 and not whole."""
    if average >= 100 or average == int(average):
        return f"{average:,.0f}"
    return f"{average:.1f}" if average >= 1 else f"{average:.2f}"


def short(tick: float) -> str:
    """Returns a short label for an axis: "2.5M" for 2,500,000."""
    sign = MINUS if tick < 0 else ""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(tick) >= size:
            return f"{sign}{abs(tick) / size:g}{suffix}"
    return f"{sign}{abs(tick):g}"


def percent(share: float | None, digits: int = 1) -> str:
    """Returns "12.3%" for 0.123, or a dash for None."""
    return NO_VALUE if share is None else f"{share:,.{digits}%}"


def percent_tick(share: float) -> str:
    """Returns a percentage with only the decimals that it needs: "10%" or "2.5%"."""
    return f"{share * 100:,g}%"


def interval(lower: float, upper: float, digits: int = 1) -> str:
    """Returns two shares as a range of percentages, joined by a dash."""
    return f"{lower * 100:.{digits}f}\N{EN DASH}{upper:.{digits}%}"


def month(first_day: date) -> str:
    return f"{_MONTHS[first_day.month - 1]} {first_day.year}"


def quarter(first_day: date) -> str:
    return f"Q{(first_day.month + 2) // 3} {first_day.year}"


def month_before(first_day: date) -> str:
    """Returns the month before the one that begins on `first_day`: "Nov 2025"."""
    return month(first_day - timedelta(days=1))


def day_before(when: date) -> str:
    return day(when - timedelta(days=1))


def day(when: date) -> str:
    return f"{when.day} {month(when)}"


def month_end(first_day: date) -> str:
    """Returns the last day of the month that begins on `first_day`: "31 Dec 2025"."""
    return day(first_day.replace(day=calendar.monthrange(first_day.year, first_day.month)[1]))


def period(first: date, last: date) -> str:
    """Returns a range of months: "Jan to Dec 2025" or "Feb 2024 to Jan 2025"."""
    if first == last:
        return month(first)
    return (
        f"{_MONTHS[first.month - 1] if first.year == last.year else month(first)} to {month(last)}"
    )


def clipped(text: str, limit: int = LABEL_CHARACTERS) -> str:
    """Returns at most `limit` characters of a user's text, so that the page stays small."""
    return text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"


def printable(text: str) -> str:
    """Returns the text with a placeholder for each character that is unsafe to display."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str) -> str:
    """Returns printable text with no line break, so that a label cannot disturb the terminal."""
    return printable(" ".join(text.split()))


def detail(value: object) -> str:
    """Returns a message, a path or an option's value as text of limited length."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return "none" if value in (None, "") else clipped(str(value), DETAIL_CHARACTERS)


def attribute_words(column: str) -> str:
    """Returns a column's name as words: "plan tier" for plan_tier, and "home TV" for homeTV."""
    words = re.sub("(?<=[a-z])(?=[A-Z])|_", " ", column).split() or [column]
    return clipped(" ".join(word if word.isupper() else word.lower() for word in words))


def attribute_name(column: str) -> str:
    """Returns a column's name as a heading: "Plan tier" for plan_tier."""
    words = attribute_words(column)
    return words[:1].upper() + words[1:]


def yes_or_no(flag: bool) -> str:
    return "Yes" if flag else "No"


def value_name(value: str, among: Collection[str]) -> str:
    """Returns an attribute's value for a reader: "Yes" for "true", and "No" for "false".

    `among` must hold all the values of that attribute, `value` too. If it holds anything but those
    two words and "Unknown", `value` is only cut to length.
    """
    if len(among) <= len(_BOOLEANS) and all(other in _BOOLEANS for other in among):
        return _BOOLEANS[value]
    return clipped(value)


_FORMATTERS: dict[ValueFormat, Callable[[Any], str]] = {
    "text": lambda value: yes_or_no(value) if isinstance(value, bool) else clipped(str(value)),
    "count": number,
    "average": rounded,
    "money": money,
    "exchange rate": lambda rate: f"{rate:,.10f}".rstrip("0").rstrip("."),
    "whole percent": lambda share: percent(share, 0),
    "share": percent,
    "rate": lambda share: percent(share, 2),
    "day": day,
    "month": month,
    "quarter": quarter,
}


def cell(row: object, field: str) -> str:
    """Returns one field of a row as text, or a dash for None.

    The row's class must be marked `@described` (`metrics/description.py`), which gives the format.
    """
    value, column = getattr(row, field), DESCRIPTIONS[type(row)].columns[field]
    return NO_VALUE if value is None else _FORMATTERS[column.format or "text"](value)


def column_titles(row: object, *fields: str) -> list[str]:
    """Returns the titles of these fields. The row's class must be marked `@described`."""
    return [DESCRIPTIONS[type(row)].columns[field].title for field in fields]
