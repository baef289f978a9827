"""Recognises how dates and times are spelled, and builds SQL that parses them.

The work is done on *shapes*. A shape is a cell's text with each digit replaced by 9, such as
99/99/9999, plus *traits*: facts about the digits, such as that the first number is over 12. Python
finds where each field stands in a shape, and the SQL cuts the fields out by position.

An argument called `cell` is SQL for a column's text. An *order* is dmy or mdy.
"""

import re
from collections.abc import Sequence

from churn_etl.config.spelling import DATE_ORDERS
from churn_etl.sources.types.census import (
    DAY_FIRST,
    DAY_SECOND,
    LEADING_ZERO,
    SAME_TWICE,
    CellShape,
    sql_by_shape,
)
from churn_etl.sql import EPOCH, floor, literal, plus_days, where

_YEAR, _SHORT_YEAR = "(?P<year>9999)", "(?P<year>9999|99)"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th|\.)?"
_MONTH = (
    "(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_TIME = (
    r"(?:(?:t|,?\s+)(?P<hour>99?):(?P<minute>99)(?::(?P<second>99)(?:[.,](?P<fraction>9+))?)?"
    r"(?:\s*(?P<half>[ap]m))?(?:\s*(?P<utc>z|utc|gmt))?"
    r"(?:\s*(?P<sign>[+-])(?P<hours>99?):?(?P<minutes>99)?)?)?"
)
# Patterns for shapes. `left` and `right` are the day and the month, in either order.
_DAYS = (
    rf"{_YEAR}[-/.](?P<month>99?)[-/.](?P<day>99?)",
    rf"{_YEAR}(?P<month>99)(?P<day>99)(?:\.9)?",
    rf"(?P<left>99?)[-/.\s]\s*(?P<right>99?)[-/.\s]\s*{_SHORT_YEAR}",
    rf"{_DAY}[-/\s]*{_MONTH}[-/,\s]*{_SHORT_YEAR}",
    rf"{_MONTH}[-/\s]*{_DAY}[-/,\s]+{_YEAR}",
    rf"{_YEAR}[-/\s]{_MONTH}[-/\s]{_DAY}",
)
_SINCE_1970 = (
    r"(?P<epoch>9{10})(?:\.(?P<fraction>9+))?",
    r"(?P<epoch>9{10})(?P<fraction>999)(?:\.9)?",
)
_FORMATS = [
    re.compile(rf"\s*{form}\s*", re.IGNORECASE)
    for form in (*(_WEEKDAY + day + _TIME for day in _DAYS), *_SINCE_1970)
]
# Padded so that a name's position, divided by 3, is the month's number.
_MONTH_NAMES = "  janfebmaraprmayjunjulaugsepoctnovdec"
_SECONDS_A_DAY = 86_400

# The start and end of each field in a cell, such as {"year": (0, 4), ...}. The fields are the
# patterns' groups: `name` is a month's name, `half` is am or pm, `epoch` is seconds since 1970,
# `utc` is Z, UTC or GMT, and `sign`, `hours` and `minutes` are the offset from UTC.
Spans = dict[str, tuple[int, int]]


def parse(shape: CellShape) -> Spans | None:
    """Returns where each field stands in cells of this shape, or None if they are not dates."""
    match = next(filter(None, (form.fullmatch(shape.text) for form in _FORMATS)), None)
    fields = {name: text for name, text in match.groupdict().items() if text} if match else {}
    # Ten digits with a leading zero are a code, and not seconds since 1970.
    is_code = "epoch" in fields and LEADING_ZERO in shape.traits
    if not match or is_code:
        return None
    return {name: match.span(name) for name in fields}


def has_short_year(shape: CellShape) -> bool:
    """Returns whether the shape is a date with a two-digit year."""
    start, end = (parse(shape) or {}).get("year", (0, 0))
    return end - start == 2


def options(shape: CellShape) -> tuple[str, ...]:
    """Returns the orders that fit the shape, or none if the order makes no difference.

    25/04/2025 gives dmy, 03/04/2025 gives both, and 2025-04-03 and 03/03/2025 give none.
    """
    if "left" not in (parse(shape) or ()) or SAME_TWICE in shape.traits:
        return ()
    ruled_out = {"dmy": DAY_SECOND, "mdy": DAY_FIRST}
    return tuple(order for order in DATE_ORDERS if ruled_out[order] not in shape.traits)


def read(
    cell: str,
    shapes: Sequence[CellShape],
    unfit: Sequence[CellShape],
    order: str,
    zones: tuple[str, str],
    *,
    days_only: bool,
) -> tuple[str, str]:
    """Returns SQL that parses the cells, and its type: timestamp if some have a time, else date.

    `shapes` are the column's shapes that are dates. `unfit` are its other shapes, whose cells
    become null. `order` decides where both orders fit. `zones` has the business's time zone, in
    which a date without a time is taken, and then the zone of times that have no offset. With
    `days_only`, times are read only if they could move a cell to another day.
    """
    zone, clock_zone = zones
    fields = {shape: spans for shape in shapes if (spans := parse(shape))}
    days: dict[CellShape, str | None] = dict.fromkeys(unfit)
    clocks: dict[CellShape, str | None] = {}
    written_in: dict[CellShape, str] = {}
    for shape, spans in fields.items():
        fits = options(shape)
        days[shape] = _day(cell, shape, spans, fits[0] if len(fits) == 1 else order)
        clocks[shape] = _microseconds(cell, shape, spans)
        is_instant = spans.keys() & {"epoch", "utc", "sign"}
        written_in[shape] = "UTC" if is_instant else clock_zone if "hour" in spans else zone
    day = f"CAST({sql_by_shape(cell, days)} AS DATE)"
    is_local = set(written_in.values()) <= {zone}
    has_offset = any(spans.keys() & {"epoch", "sign"} for spans in fields.values())
    if set(clocks.values()) <= {"0"} or (days_only and is_local and not has_offset):
        return day, "date"
    written = f"timestamp_micros({midnight(day)} * 1000000 + {sql_by_shape(cell, clocks)})"
    instants = {shape: from_clock(written, own) for shape, own in written_in.items()}
    return sql_by_shape(cell, instants), "timestamp"


def _day(cell: str, shape: CellShape, spans: Spans, order: str) -> str:
    """Returns SQL for a cell's date without its time.

    For seconds since 1970 that is 1970-01-01, and `_microseconds` adds the rest.
    """
    if "epoch" in spans:
        return literal(EPOCH)
    if re.match("9999-99-99", shape.text):
        return f"try_cast(substr({cell}, 1, 10) AS DATE)"
    field = {name: f"substr({cell}, {at + 1}, {end - at})" for name, (at, end) in spans.items()}
    if "left" in field:
        day, month = ("left", "right") if order == "dmy" else ("right", "left")
        field["day"], field["month"] = field[day], field[month]
    if "name" in field:
        letters = f"lower(substr({cell}, {spans['name'][0] + 1}, 3))"
        field["month"] = f"CAST(instr('{_MONTH_NAMES}', {letters}) DIV 3 AS STRING)"
    year = field["year"]
    if has_short_year(shape):
        # 00 to 69 mean 2000 to 2069. A later year could be in either century, so it is null.
        year = where(f"{year} < '70'", f"concat('20', {year})")
    return f"try_cast(concat({year}, '-', {field['month']}, '-', {field['day']}) AS DATE)"


def _microseconds(cell: str, shape: CellShape, spans: Spans) -> str:
    """Returns SQL for the microseconds from midnight to a cell's time, minus any UTC offset.

    Fields are located from the cell's end, so that 1/2/2025 10:00 and 11/12/2025 10:00 share one
    expression.
    """

    def text(name: str) -> str:
        at, end = spans[name]
        return f"substr({cell}, {at - len(shape.text)}, {end - at})"

    def number(name: str) -> str:
        return f"try_cast({text(name)} AS BIGINT)" if name in spans else "0"

    if "epoch" in spans:
        seconds = number("epoch")
    elif "hour" in spans:
        hour = number("hour")
        if "half" in spans:
            hour = f"{hour} % 12 + {12 if shape.text[spans['half'][0]] in 'pP' else 0}"
        minutes = f"({hour}) * 60 + {number('minute')}"
        # A spreadsheet shows 23:59:59 as 23:59, so that minute without seconds means the end of the
        # day.
        second = number("second") if "second" in spans else f"IF({minutes} = 1439, 59, 0)"
        if "sign" in spans:
            undone = "+" if shape.text[spans["sign"][0]] == "-" else "-"
            minutes += f" {undone} ({number('hours')} * 60 + {number('minutes')})"
        seconds = f"({minutes}) * 60 + {second}"
    else:
        return "0"
    fraction = f"try_cast(rpad({text('fraction')}, 6, '0') AS INT)" if "fraction" in spans else "0"
    return f"({seconds}) * 1000000 + {fraction}"


def midnight(day: str) -> str:
    """Returns SQL for the seconds from 1970 to the start of the day in UTC."""
    return f"CAST(datediff({day}, {literal(EPOCH)}) AS BIGINT) * {_SECONDS_A_DAY}"


def from_clock(timestamp: str, zone: str) -> str:
    """Returns SQL for the instant at which clocks in `zone` show this time.

    `timestamp` holds the time shown as if it were in UTC.
    """
    return timestamp if zone == "UTC" else f"to_utc_timestamp({timestamp}, {literal(zone)})"


def as_instant(name: str, spark_type: str, clock_zone: str) -> str:
    """Returns SQL for the instant of a timestamp that was stored without a time zone.

    `name` is the column, and `clock_zone` is the zone in which its times were written. The column
    is a timestamp_ntz, or a timestamp that holds the written time as if it were in UTC.
    """
    if spark_type == "timestamp_ntz":
        clock = f"hour({name}) * 3600 + minute({name}) * 60 + second({name})"
        name = f"timestamp_seconds({midnight(f'CAST({name} AS DATE)')} + {clock})"
    return from_clock(name, clock_zone)


def day_in(zone: str, instant: str) -> str:
    """Returns SQL for the date of an instant in `zone`.

    It uses arithmetic, so that the session's time zone plays no part.
    """
    local = instant if zone == "UTC" else f"from_utc_timestamp({instant}, {literal(zone)})"
    # In a day's last second either cast may round up: Sail's BIGINT long before 1970, and the
    # DOUBLE in the year 9999. The smaller one is right.
    seconds = f"least(CAST({local} AS BIGINT), CAST({local} AS DOUBLE))"
    return plus_days(literal(EPOCH), floor(f"{seconds} / {_SECONDS_A_DAY}"))


def is_no_date(text: str) -> str:
    """Returns SQL for whether text stands for "no date": infinity, 0000-00-00 or 0001-01-01."""
    is_infinite = f"lower(trim({text})) = 'infinity'"
    is_zero = f"contains({text}, '0') AND translate({text}, '0-+/.: TZ', '') = ''"
    is_first = f"contains({text}, '0001-01-01') OR contains({text}, '1/0001')"
    return f"({is_infinite} OR {is_zero} OR {is_first})"
