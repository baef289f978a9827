"""Builds SQL that reads labels, yes and no, and null, however they are spelled.

A *label* is a category's text, such as a plan's name. To *fold* text is to drop its case, spaces,
hyphens and underscores, so that "Month-to-month" equals "month to month". An argument called `name`
is a column's name, or any SQL for text.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from churn_etl.schema import NO, YES
from churn_etl.sql import array, literal

#: [spellings] Null | Nothing, {code(NULL_WORDS)}
NULL_WORDS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "NULL", "(null)", "None", "nil", "\\N")
#: [spellings] Yes | {code(YES_WORDS)}
YES_WORDS = (YES, "y", "true", "t", "1", "1.0", "1.00")
#: [spellings] No | {code(NO_WORDS)}, `No phone service`, `No internet service`
NO_WORDS = (NO, "n", "false", "f", "0", "0.0", "0.00")

# The numbers that stand for no, for yes, and for any other word in a yes-or-no column.
MEANS_NO, MEANS_YES, UNREADABLE = 0, 1, 2

# What programs write for null, in their exact case. Nat, Nan and Null are names.
_WRITTEN_NULLS = ("", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "\\N")
#: [spellings] A missing id, in exactly this case | Nothing, {code(NULL_IDS)}
# An id is also missing as NA, Python's None or Ruby's nil, though these can be real labels.
NULL_IDS = (*_WRITTEN_NULLS, "None", "nil", "NA", "N/A", "n/a", "#n/a", "<na>", "(NULL)")
_NO_BREAK_SPACE = "\u00a0"
_IGNORED = " _-\t\r\n\u00a0"
_PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"
# Matches 15 or more letters, digits and underscores with at least one digit, like Salesforce's ids.
_LONG_ID = re.compile(r"(?=.*\d)\w{15,}", re.ASCII)


def _fold(word: str) -> str:
    """Returns the word folded, in Python."""
    return word.lower().translate(dict.fromkeys(map(ord, _IGNORED)))


def _folded(name: str) -> str:
    """Returns SQL for the column folded."""
    return f"translate(lower({name}), {literal(_IGNORED)}, '')"


def trimmed(name: str) -> str:
    """Returns SQL for the text without white space at either end, invisible kinds included."""
    return f"btrim({name}, {literal(_PADDING)})"


def _is_among(name: str, words: Sequence[str]) -> str:
    """Returns SQL for whether the text is one of the words, once both are folded."""
    return f"array_contains({array(dict.fromkeys(map(_fold, words)))}, {_folded(name)})"


def free_text(name: str) -> str:
    """Returns SQL for the trimmed text, or null where a program wrote its null.

    NA and None are kept, because they can be real labels.
    """
    text = f"replace({trimmed(name)}, {literal(_NO_BREAK_SPACE)}, ' ')"
    return f"IF(array_contains({array(_WRITTEN_NULLS)}, {text}), NULL, {text})"


def is_blank(name: str) -> str:
    """Returns SQL for whether the cell is null, empty, or one of the `NULL_WORDS` in any case."""
    return f"({name} IS NULL OR {_is_among(name, NULL_WORDS)})"


def is_null_word(text: str) -> bool:
    """Returns whether the text is empty, or one of the `NULL_WORDS` in any case."""
    return _fold(text) in map(_fold, NULL_WORDS)


def _comparison_key(label: str) -> str:
    """Returns a key that is equal for labels that differ only in case, spacing or Unicode form.

    A label that looks like a long id is its own key, because ids may differ by case alone.
    """
    if _LONG_ID.fullmatch(label):
        return label
    return "".join(unicodedata.normalize("NFKC", label).casefold().split())


def commonest(counts: Mapping[str, int]) -> dict[str, str]:
    """Returns a map from each spelling to the commonest spelling of the same label.

    `counts` has each spelling's number of rows. {"Pro": 9, "PRO": 1} maps both to "Pro". In a tie,
    title case wins.
    """
    first: dict[str, str] = {}
    ranked = sorted(counts, key=lambda text: (-counts[text], not text.istitle(), text))
    return {label: first.setdefault(_comparison_key(label), label) for label in ranked}


def respelled(name: str, counts: Mapping[str, int]) -> str:
    """Returns SQL that replaces each label by its commonest spelling: PRO becomes Pro.

    `counts` has each spelling's number of rows.
    """
    changes = ((old, new) for old, new in commonest(counts).items() if old != new)
    whens = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in changes)
    return f"CASE {name} {whens} ELSE {name} END" if whens else name


def spelled_as(name: str, words: Collection[str]) -> str:
    """Returns SQL that respells a cell as the one of `words` that it matches, in any case.

    With the word "pro plan", the cell "ProPlan" becomes "pro plan": white space is ignored too.
    Other cells stay as they are. No cell is respelled as a word that looks like a long id, or as
    one of two words that differ only in case or spacing.
    """
    squeezed = {word: "".join(word.lower().split()) for word in sorted(words)}
    whens = " ".join(
        f"WHEN {literal(key)} THEN {literal(word)}"
        for word, key in squeezed.items()
        if [*squeezed.values()].count(key) == 1 and not _LONG_ID.fullmatch(word)
    )
    key = f"translate(lower({name}), {literal(_PADDING)}, '')"
    return f"CASE {key} {whens} ELSE {name} END" if whens else name


def code(
    name: str,
    codes: Mapping[str, int],
    *,
    otherwise: str = "NULL",
    also: Mapping[str, int | None] | None = None,
) -> str:
    """Returns SQL for a label's number in `codes`, whatever its case or spacing.

    `also` has further, rarer spellings. An unknown label gives the SQL `otherwise`, and null stays
    null. Exact matches are tried first, so that clean data is never folded.
    """
    spellings: dict[int | None, list[str]] = {}
    for word, value in [*codes.items(), *(also or {}).items()]:
        spellings.setdefault(value, []).append(word)
    cases = [
        *((f"{name} = {literal(word)}", value) for word, value in codes.items()),
        (f"{name} IS NULL", None),
        *((_is_among(name, words), value) for value, words in spellings.items()),
    ]
    whens = " ".join(f"WHEN {condition} THEN {literal(value)}" for condition, value in cases)
    return f"CASE {whens} ELSE {otherwise} END"


def position_in(name: str, labels: Sequence[str]) -> str:
    """Returns SQL for the cell's position in `labels`, from 0, or null if it is not among them."""
    return code(name, {label: position for position, label in enumerate(labels)})
