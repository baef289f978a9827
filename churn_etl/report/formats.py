"""Numbers, dates and labels as a reader wants them, the same in every locale."""

import calendar
import re
from datetime import date, timedelta
from decimal import Decimal

NO_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
LABEL_CHARACTERS = 80

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def count(number: int) -> str:
    return f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(amount: Decimal) -> str:
    return f"{amount:,.2f}"


def change(amount: Decimal) -> str:
    return ("+" if amount > 0 else MINUS if amount < 0 else "") + money(abs(amount))


def rounded(average: float | Decimal) -> str:
    """Whole units, but a small average keeps enough digits not to read as zero."""
    if average >= 100 or average == int(average):
        return f"{average:,.0f}"
    return f"{average:.1f}" if average >= 1 else f"{average:.2f}"


def short(number: float) -> str:
    """An axis label: 2.5M for 2,500,000."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def percent(share: float | None, digits: int = 1) -> str:
    return NO_VALUE if share is None else f"{share:.{digits}%}"


def percent_tick(share: float) -> str:
    return f"{share * 100:g}%"


def interval(lower: float, upper: float) -> str:
    return f"{lower * 100:.1f}\N{EN DASH}{upper:.1%}"


def month(first_day: date) -> str:
    return f"{_MONTHS[first_day.month - 1]} {first_day.year}"


def month_before(first_day: date) -> str:
    return month(first_day - timedelta(days=1))


def day(when: date) -> str:
    return f"{when.day} {month(when)}"


def month_end(first_day: date) -> str:
    return day(first_day.replace(day=calendar.monthrange(first_day.year, first_day.month)[1]))


def period(first: date, last: date) -> str:
    if first == last:
        return month(first)
    return (
        f"{_MONTHS[first.month - 1] if first.year == last.year else month(first)} to {month(last)}"
    )


def clipped(text: str, limit: int = LABEL_CHARACTERS) -> str:
    """Text from the data, at a length that keeps the page small."""
    kept = text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", kept)


def attribute_name(column: str) -> str:
    """PaymentMethod is "Payment method", and StreamingTV is "Streaming TV"."""
    first, *rest = re.sub("(?<=[a-z])(?=[A-Z])", " ", column).split(" ")
    return " ".join([first.capitalize(), *(w if w.isupper() else w.lower() for w in rest)])


def segment_value(attribute: str, value: str) -> str:
    if attribute == "SeniorCitizen":
        return {"true": "Yes", "false": "No"}.get(value, value)
    return clipped(value)


def segment_name(attribute: str, value: str) -> str:
    return f"{attribute_name(attribute)}: {segment_value(attribute, value)}"
