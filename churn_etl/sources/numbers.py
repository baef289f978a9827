"""Numbers, however they are typed or spelled, as whole hundredths. SQL over a named column."""

import re

from churn_etl.limits import MAX_AMOUNT
from churn_etl.sql import literal, matches, replaced, where

_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN"
    "|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
# Currency signs that are letters. A list, since 5k and 5 CR are no plain amounts.
_LETTERS = r"(?:Rp|Rs|RM|[Kk]r|Fr|Ft|KSh|Ksh|lei|Lei|TL|zł|Kč|лв|руб|грн|S/|Bs|元|円|원|đ)\.?"  # noqa: RUF001
_CURRENCY = rf"(?:[A-Z]{{0,3}}\p{{Sc}}|{_CODES}|{_LETTERS})"
# No pattern here looks ahead or behind, which Sail and the GPU cannot.
_DECORATION = rf"^([(+-]?)(?:{_CURRENCY}|R)|[.,]-+$|{_CURRENCY}([)-]?)$"
_SIGN_OR_CODE = rf"\p{{Sc}}|{_CODES}"
_SPACE = r"[\s\p{Zs}'’]"  # noqa: RUF001
_NO_GROUPING = rf"\d{_SPACE}+(?:\d\d?(?:\D|$)|\d{{4}})"
_OTHER_FORMS, _ASCII_FORMS = "−–０１２３４５６７８９．，", "--0123456789.,"  # noqa: RUF001
_SIGN = r"^[+(-]|[)-]$"
_NEGATIVE = r"^-[^-()]*(?:[eE]-\d+)?$|^[^-+()]*-$|^\([^-+()]*\)$"
_POSITIVE = r"^[^-()]*$|^[^-()]*[eE]-\d+$"
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"

# The last group has three digits; Indian grouping has two in the others.
_POINT = rf"^(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}$"
_COMMA = rf"^(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}$"
PLAIN = r"-?\d{1,10}(?:\.\d\d?)?"
_PLAIN = rf"\A{PLAIN}\z"


def from_plain(name: str) -> str:
    return where(matches(name, _PLAIN), name)


def tidy(name: str) -> str:
    """The text without currency signs and spaces. The other functions take this."""
    in_ascii = f"translate({name}, {literal(_OTHER_FORMS)}, {literal(_ASCII_FORMS)})"
    cleaned = replaced(replaced(in_ascii, _SPACE), _DECORATION, "$1$2")
    return f"IF({matches(name, f'{_PLAIN}|{_NO_GROUPING}')}, {name}, {cleaned})"


def currency_sign(name: str) -> str:
    """The symbol or code in an amount's text, if it has one."""
    sign = f"regexp_extract({name}, {literal(_SIGN_OR_CODE)}, 0)"
    return f"IF({matches(name, _PLAIN)}, NULL, nullif({sign}, ''))"


def readings(tidied: str) -> dict[str, str]:
    """For each decimal mark, whether the text is a number by it."""
    digits = replaced(tidied, _SIGN)
    return {"point": matches(digits, _POINT), "comma": matches(digits, _COMMA)}


def has_choice(tidied: str) -> str:
    return matches(tidied, "[.,]")


def is_quantity(tidied: str) -> str:
    """Whether it is a number by either mark, and no code such as 007 or +4930123."""
    is_code = matches(tidied, r"^0\d|^\+\d{7}|^[+(-]?\d{16}")
    is_signed_well = matches(tidied, f"{_NEGATIVE}|{_POSITIVE}")
    return f"(({' OR '.join(readings(tidied).values())}) AND {is_signed_well} AND NOT {is_code})"


def is_whole(tidied: str) -> str:
    """By either mark."""
    return matches(tidied, r"^[^.,eE]*(?:[.,]0{0,2})?$")


def as_double(name: str) -> str:
    """From a number, or what `from_text` gives; null unless it is finite."""
    return where(f"abs(CAST({name} AS DOUBLE)) < CAST('inf' AS DOUBLE)", f"CAST({name} AS DOUBLE)")


def from_text(tidied: str, mark: str) -> str:
    """`mark` decides only where both would fit, as in 1,234."""
    digits, fits = replaced(tidied, _SIGN), readings(tidied)
    spelled = {
        "point": f"replace({digits}, ',', '')",
        "comma": f"replace(replace({digits}, '.', ''), ',', '.')",
    }
    marks = sorted(spelled, key=lambda candidate: candidate != mark)
    size = " ".join(f"WHEN {fits[candidate]} THEN {spelled[candidate]}" for candidate in marks)
    negative = matches(tidied, _NEGATIVE)
    sign = f"CASE WHEN {negative} THEN '-' WHEN {matches(tidied, _POSITIVE)} THEN '' END"
    return f"IF({matches(tidied, _PLAIN)}, {tidied}, concat({sign}, CASE {size} END))"


def hundredths(name: str, spark_type: str) -> str:
    """Rounded half up. Beyond the limit it gives the limit, for the quality rules to see."""
    limit = MAX_AMOUNT * 100
    decimal = re.fullmatch(r"decimal\((\d+),(\d+)\)", spark_type)
    if decimal and int(decimal[2]) == 2 and int(decimal[1]) <= 18:
        # Decimal arithmetic is slow, and below the limit a double is far nearer than half a cent.
        exact = f"CAST(rint(CAST({name} AS DOUBLE) * 100) AS BIGINT)"
        if 10 ** (int(decimal[1]) - 2) <= MAX_AMOUNT:
            return exact
        return f"IF({name} IS NULL, NULL, least(greatest({exact}, -{limit}), {limit}))"
    size = f"CAST({name} AS DOUBLE)"
    exact = f"CAST(CAST({name} AS DECIMAL(18,2)) * 100 AS BIGINT)"
    if spark_type in ("float", "double"):
        # The shortest text is what the writer meant: 1.005, not 1.00499999999999989. Engines
        # differ in their casts to decimal, but not in which double is nearest to a half cent.
        size = f"CAST(CAST({name} AS STRING) AS DOUBLE)" if spark_type == "float" else name
        below = f"floor(abs({size}) * 100)"
        rounded = f"{below} + IF(abs({size}) >= ({below} + 0.5D) / 100, 1, 0)"
        exact = f"CAST(signum({size}) * ({rounded}) AS BIGINT)"
    return (
        f"CASE WHEN isnan({size}) THEN NULL"
        f" WHEN abs({size}) >= {MAX_AMOUNT} THEN CAST(signum({size}) AS BIGINT) * {limit}"
        f" ELSE {exact} END"
    )
