"""Recognises currencies in the input, and refuses to add up amounts in different ones.

A *mark* is whatever shows a currency: a sign ($), letters (kr) or a code (USD). One mark may stand
for several codes. The `currency` *role* is the column that a churn.toml names as holding each row's
code; with it, amounts are converted by the user's rates.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from churn_etl.errors import ChurnError
from churn_etl.sources.types.labels import NO_WORDS, NULL_WORDS, YES_WORDS

# SQL for a row's code in the `currency` role, such as EUR.
CURRENCY_CODE = "upper(trim(currency))"

# Each mark, followed by the codes that it can stand for. Only listed letters count as a mark,
# because 5k and 5 CR must not be read as 5.
_MARKS = """
    $ USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD BRL UYU DOP JMD TTD BSD BBD BZD FJD NAD XCD,
    US$ USD, U$ USD, C$ CAD, CA$ CAD, A$ AUD, AU$ AUD, NZ$ NZD, S$ SGD, SG$ SGD, HK$ HKD, MX$ MXN,
    AR$ ARS, NT$ TWD, R$ BRL, S/ PEN, Bs BOB VES,
    € EUR, £ GBP EGP, E£ EGP, kr SEK NOK DKK ISK, Kr SEK NOK DKK ISK, Fr CHF, Ft HUF, zł PLN,
    Kč CZK, lei RON MDL, Lei RON MDL, лв BGN, ₽ RUB, руб RUB BYN, ₴ UAH, грн UAH, ₺ TRY, TL TRY,
    ¥ JPY CNY, ￥ JPY CNY, JP¥ JPY, CN¥ CNY, 円 JPY, 元 CNY TWD, ₩ KRW, ￦ KRW, 원 KRW,
    ₹ INR, Rs INR PKR LKR NPR MUR, ₨ INR PKR LKR NPR MUR, ₱ PHP, ฿ THB, ₫ VND, đ VND, Rp IDR,
    RM MYR, ₪ ILS, ﷼ SAR QAR OMR IRR, ₦ NGN, R ZAR, KSh KES, Ksh KES
"""  # noqa: RUF001
_MEANINGS = {mark: codes for mark, *codes in map(str.split, _MARKS.split(","))}
CODES = {"AED", *(code for codes in _MEANINGS.values() for code in codes)}
_WORDS = sorted(word for word in {*_MEANINGS, *CODES} if word.strip("/").isalpha())[::-1]
_SIGNS = "$¢-¥֏؋৳฿៛\u20a0-\u20cf﷼\uff04\uffe0-\uffe6"
# Matches a mark in a cell: a sign after up to three capitals (US$), or a listed word or code.
MARK = re.compile(rf"[A-Z]{{0,3}}[{_SIGNS}]|(?:{'|'.join(_WORDS)})(?![^\W\d])\.?")
_NO_CURRENCY = {word.upper() for word in (*NULL_WORDS, *YES_WORDS, *NO_WORDS)}
_MOST_SHOWN = 20


class CurrencyMark(NamedTuple):
    """A mark that was seen in a table, beside its amounts or in a column of its own."""

    table: str
    mark: str
    is_column: bool = False


def may_be(mark: str, code: str) -> bool:
    """Returns whether the mark can stand for the currency code, as $ can for CAD."""
    mark = mark.rstrip(".")
    if mark in _MEANINGS:
        return code in _MEANINGS[mark]
    # An unlisted sign can only stand for an unlisted code.
    is_sign = re.search(f"[{_SIGNS}]", mark)
    return mark == code or bool(is_sign and re.fullmatch("[A-Z]+", code) and code not in CODES)


def marks_in_column(table: str, values: Iterable[str]) -> set[CurrencyMark]:
    """Returns the marks among the values of a column whose name contains "currency".

    Such a column may also hold exchange rates, or yes and no. Those values are ignored.
    """
    words = {word if word in _MEANINGS else word.upper() for word in map(str.strip, values)}
    words = {word for word in words - _NO_CURRENCY if not re.search(r"\d|^-+$", word)}
    # A long value such as "US Dollar" cannot be compared with a code, so it is ignored if it is the
    # only value. Two different values always count.
    marks = (word for word in words if len(words) > 1 or len(word) <= 3)
    return {CurrencyMark(table, mark, is_column=True) for mark in marks}


def require_one(found: Collection[CurrencyMark], stated: str | None, *, has_config: bool) -> None:
    """Raises unless all the marks can stand for one currency.

    `stated` is the results' currency, if the user named one; the marks must then fit it.
    `has_config` says whether the run has a churn.toml, which decides the remedy to suggest.
    """
    marks = {each.mark.rstrip(".") for each in found}
    candidates = {stated} if stated else {c for mark in marks for c in _MEANINGS.get(mark, [mark])}
    if "$" in marks and not (stated or any(each.is_column for each in found)):
        # Whoever writes A$ or CAD beside $ means two currencies.
        candidates = {"USD"}
    if not found or any(all(may_be(mark, code) for mark in marks) for code in candidates):
        return
    tables = sorted({each.table for each in found})
    listed = "; ".join(
        ", ".join(sorted({each.mark for each in found if each.table == table})[:_MOST_SHOWN])
        + f" in {table}"
        for table in tables
    )
    but = f"the results' currency is {stated}" if stated else "cannot be added up"
    said = f"The amounts are in {'another currency' if stated else 'different currencies'}"
    said += f" ({listed}), and {but}.\n"
    if not has_config:
        raise ChurnError(
            f"{said}Convert them to one, or describe the tables in a churn.toml, whose rates"
            " convert them."
        )
    code = stated or "USD"
    odd = min((each.table for each in found if not may_be(each.mark, code)), default=tables[0])
    other = min(
        {c for mark in marks for c in _MEANINGS.get(mark, [mark])[:1]} - {code}, default="EUR"
    )
    raise ChurnError(
        f'{said}Under [{odd}], give each row\'s code with currency = "COLUMN", or the code of'
        f' all with currency = {{ sql = "\'CODE\'" }}. At the top, put currency = "{code}" and'
        f" an exchange rate for each other currency: rates = {{ {other} = ... }}."
    )


def require_agreement(table: str, marks: Iterable[str], codes: Collection[str]) -> None:
    """Raises if a mark beside an amount, such as €, can stand for none of the `codes`.

    `codes` are the values of the `currency` role in the rows that have those `marks`. If there are
    no codes, nothing is checked. `table` is the table's section in churn.toml, for the message.
    """
    for mark in sorted(marks):
        if codes and not any(may_be(mark, code) for code in codes):
            raise ChurnError(
                f"{table}: an amount is marked {mark}, but {table}.currency says that it is in"
                f" {' or '.join(sorted(codes))}.\nCorrect the row, or name the column that holds"
                f' the amount\'s own currency: currency = "COLUMN" under [{table}].'
            )
