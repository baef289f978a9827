"""Looks up column names and cell values in words.toml, a vocabulary in several languages.

A meaning is a key of its [names] table, such as "customer" or "start". Its entry lists the words
for that meaning and, after a "|", other words that may stand beside them. Fillers such as "date"
and "of" may stand in any name.

- `means` is strict: the whole name must be known. "customer_id" means "customer".
- `mentions` is loose: one word is enough. "lifetime_price" mentions "amount", but does not mean it.
- `ends_with` goes by the last word, which in English is what the column holds.
- `says` is for cells: "trialing" says "trial".
"""

import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import resources
from itertools import pairwise
from typing import Any

from churn_etl.ingest.money import TERM_UNITS
from churn_etl.sources.column_names import fold_name

if sys.version_info >= (3, 11):
    import tomllib as tomllib
else:
    import tomli as tomllib

DAYS_A_MONTH = 365.25 / 12
# Meanings whose words may also stand in the name of an amount, as in "monthly_price_cents".
_IN_AN_AMOUNT = ("monthly", "yearly", "cents", "per_seat", "whole_units")


@cache
def package_data(name: str) -> dict[str, Any]:
    """Returns the content of a TOML file that ships in this package."""
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))


def fold(text: str) -> str:
    """Returns the text without case, accents, spaces or punctuation, for comparing."""
    return fold_name(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))


def _alternation(words: str) -> str:
    """Returns a regular expression for any of these space-separated words, longest first."""
    return "|".join(sorted(map(fold, words.split()), key=len, reverse=True))


@cache
def _patterns(meaning: str) -> tuple[str, str]:
    """Returns two regular expressions: for the meaning's own words, and for any word it allows.

    "start" owns "begin". Beside that it allows "first", fillers such as "date", and the subjects in
    words.toml, such as "contract".
    """
    words = package_data("words.toml")
    own, _, others = words["names"][meaning].partition("|")
    if meaning == "amount":
        others += " " + " ".join(words["names"][each] for each in _IN_AN_AMOUNT)
    if meaning != "name":
        others += f" {words['subjects']}"
    return _alternation(own), _alternation(f"{own} {others} {words['fillers']}")


@lru_cache(100_000)
def means(name: str, *meanings: str) -> bool:
    """Returns whether the name has a word for one of these meanings, and no unrelated word."""
    return any(
        re.fullmatch(f"(?:{around})*(?:{own})(?:{around})*", fold(name)[:60])
        for own, around in map(_patterns, meanings)
    )


@lru_cache(10_000)
def mentions(name: str, meaning: str) -> bool:
    """Returns whether the name holds a word for this meaning, whatever else it holds.

    The word may be part of another, as "jaar" is of "Jaarlidmaatschap", or be made of two, as in
    "last_day". But two kinds are often inside other words by chance:

    - An ASCII word of up to three letters must stand alone: "amount" has no "mo".
    - One that words.toml lists in `by_chance` may be run together only with other known words:
      "unitprice" has "unit", and "opportunity" has not.
    """
    own, words = set(_patterns(meaning)[0].split("|")), words_of(name)
    parts = (part for word in words for part in _known_parts(word) if len(part) > 3)
    if not own.isdisjoint((*words, *parts, *map("".join, pairwise(words)))):
        return True
    distinct = own.difference(package_data("words.toml")["by_chance"].split())
    return any(
        each in word for each in distinct if len(each) > 3 or not each.isascii() for word in words
    )


def _known_parts(word: str) -> list[str]:
    """Returns the known words that a folded word is made of, or none if any letter is left over.

    The longest fit is taken, so "percent" is one word, and not "per" and "cent".
    """
    parts = _any_known_word().findall(word)
    return parts if "".join(parts) == word else []


@cache
def _any_known_word() -> re.Pattern[str]:
    """Returns a regular expression for any word that words.toml allows in a name."""
    words = package_data("words.toml")
    listed = " ".join((*words["names"].values(), words["subjects"], words["fillers"]))
    return re.compile(_alternation(listed.replace("|", " ")))


def words_of(text: str) -> list[str]:
    """Returns the folded words of a name or a cell: "PickupTown2" has pickup and town."""
    # An accent that is a character of its own would split its word.
    composed = unicodedata.normalize("NFC", text)
    return [fold(word) for word in re.split(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", composed) if word]


def ends_with(name: str, meaning: str) -> bool:
    """Returns whether the name's last word has this meaning: "Sales Region" is "descriptive".

    The words "code", "name", "number" and "line" are skipped, so "Region Code" is too.
    """
    words = [word for word in words_of(name) if word not in ("code", "name", "number", "line")]
    return bool(words) and means(words[-1], meaning)


def says(cell: str, *kinds: str) -> bool:
    """Returns whether the cell is a word of one of these kinds, such as "trial" or "void".

    A kind is a key of the [cells] table in words.toml.
    """
    return any(fold(cell) in _cells(kind) for kind in kinds)


def spellings(*kinds: str, also: Sequence[str] = ()) -> set[str]:
    """Returns the lower-case cells that say one of these kinds, as "in_trial" and "in trial" do.

    `also` are further words, which are spelled in the same ways.
    """
    words = (word for kind in kinds for word in package_data("words.toml")["cells"][kind].split())
    return {word.replace("_", space) for word in (*words, *also) for space in "_ "}


@cache
def _cells(kind: str) -> set[str]:
    """Returns the folded words of one kind in the [cells] table of words.toml."""
    return set(map(fold, spellings(kind)))


def term(cell: str, *, foreign: bool = True) -> float | None:
    """Returns the months in a billing term such as "annual" or "3 months", or None for other text.

    With `foreign`, it also knows terms that a run does not, such as "jährlich" and "30 days".
    """
    # The parts are an optional "every" or ISO 8601's P, a count and a unit. The count must come
    # before the unit, so a member's number such as M001 is no term.
    parts = re.fullmatch(r"(?:every|(p)(?=\d))?(\d{0,3})(\D+)", fold(cell))
    if not parts or re.search(r"\d[.,]\d", cell):
        return None
    count, unit = int(parts[2] or 1), parts[3]
    if foreign and says(unit, "day"):
        return months_in_days(count)
    others = package_data("words.toml")["terms"] if foreign else {}
    for months, words in (*TERM_UNITS.items(), *others.items()):
        if unit in words.split():
            return float(months) * count
    return None


def months_in_days(days: float) -> float:
    """Returns a term of so many days in months: 30 days are 1, 365 are 12, and 14 are two weeks."""
    months = round(days / DAYS_A_MONTH)
    if days > 28 and abs(days - months * DAYS_A_MONTH) <= max(3, days / 60):
        return months
    return days / 7 * 12 / 52 if days % 7 == 0 else days / DAYS_A_MONTH
