"""Dates, however they are typed or spelled, as UTC dates. SQL over a named column."""

from churn_etl.sql import EPOCH, array, literal, matches, replaced, where

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_TIME = (
    r"(?:t|,? +)(\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? *([ap]m)?"
    r" *(?:z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?$"
)
ISO = r"\d{4}-\d\d-\d\d"
_ISO = rf"\A{ISO}\z"
_YEAR_LAST = r"^(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4})$"
# Each pattern, and its groups as year-month-day.
_FORMS = (
    (r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$", "$1-$2-$3"),
    (r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", "$1-$2-$3"),
)
_NAMED_FORMS = (
    (rf"^{_DAY}[-/ ]*{_MONTH}[-/, ]*(\d{{4}})$", "$3-$2-$1"),
    (rf"^{_MONTH}[-/ ]*{_DAY}[-/, ]+(\d{{4}})$", "$3-$1-$2"),
    (rf"^(\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}$", "$1-$2-$3"),
)
_ORDERS = {"dmy": "$3-$2-$1", "mdy": "$3-$1-$2"}
_SECONDS_A_DAY = 86_400


def _days_since_epoch(count: str, per_day: int) -> str:
    days = f"({count} - pmod({count}, {per_day})) DIV {per_day}"
    return f"date_add({literal(EPOCH)}, CAST({days} AS INT))"


def from_timestamp(name: str) -> str:
    """By arithmetic, so that the session's time zone plays no part."""
    return _days_since_epoch(f"CAST({name} AS BIGINT)", _SECONDS_A_DAY)


def from_nanoseconds(name: str) -> str:
    return _days_since_epoch(name, _SECONDS_A_DAY * 10**9)


def from_plain(name: str) -> str:
    return where(matches(name, _ISO), f"try_cast({name} AS DATE)")


def tidy(name: str) -> str:
    """The other functions take this."""
    spaced = "trim(" + replaced(f"lower({name})", r"[\s\h]+", " ") + ")"
    return f"IF({matches(name, _ISO)}, {name}, {replaced(spaced, _WEEKDAY)})"


def _date_part(tidied: str) -> str:
    return replaced(tidied, _TIME)


def _in_order(day: str, order: str) -> str:
    return f"try_cast({replaced(day, _YEAR_LAST, _ORDERS[order])} AS DATE)"


def readings(tidied: str) -> dict[str, str]:
    """For each order of day and month, whether the text is a date by it."""
    return {order: f"({_in_order(_date_part(tidied), order)} IS NOT NULL)" for order in _ORDERS}


def has_choice(tidied: str) -> str:
    same_either_way = r"^0?(\d\d?)\D+0?\1\D"
    return f"({matches(_date_part(tidied), _YEAR_LAST)} AND NOT {matches(tidied, same_either_way)})"


def from_text(tidied: str, order: str) -> str:
    """`order` decides only where both would fit, as in 03/04/2025."""
    day = _date_part(tidied)
    orders = sorted(_ORDERS, key=lambda candidate: candidate != order)
    cases = [
        (_YEAR_LAST, f"coalesce({', '.join(_in_order(day, each) for each in orders)})"),
        *((form, f"try_cast({replaced(day, form, parts)} AS DATE)") for form, parts in _FORMS),
        *((form, _from_named_month(replaced(day, form, parts))) for form, parts in _NAMED_FORMS),
    ]
    local = " ".join(f"WHEN {matches(day, form)} THEN {value}" for form, value in cases)
    return (
        f"CASE WHEN {matches(tidied, _ISO)} THEN try_cast({tidied} AS DATE)"
        f" ELSE date_add(CASE {local} END, {_days_to_utc(tidied)}) END"
    )


def _from_named_month(text: str) -> str:
    """From 2025-march-4."""
    month = f"array_position({array(_MONTHS)}, substr({text}, 6, 3))"
    year, day = f"substr({text}, 1, 4)", f"substring_index({text}, '-', -1)"
    return f"try_cast(concat({year}, '-', CAST({month} AS STRING), '-', {day}) AS DATE)"


def _days_to_utc(tidied: str) -> str:
    """-1, 0 or 1. A time without an offset is taken for UTC."""

    def group(index: int) -> str:
        return f"regexp_extract({tidied}, {literal(_TIME)}, {index})"

    def number(index: int) -> str:
        return f"CAST(concat('0', {group(index)}) AS INT)"

    hour = f"IF({group(3)} = '', {number(1)}, {number(1)} % 12 + IF({group(3)} = 'pm', 12, 0))"
    offset = f"IF({group(4)} = '-', -1, 1) * ({number(5)} * 60 + {number(6)})"
    shift = f"CAST(floor(({hour} * 60 + {number(2)} - {offset}) / 1440) AS INT)"
    return f"IF({group(4)} = '', 0, {shift})"
