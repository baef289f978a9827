"""Labels, yes and no, and null, however they are spelled. SQL over a named column."""

from collections.abc import Mapping, Sequence

from churn_etl.schema import NO, UNKNOWN, YES
from churn_etl.sql import array, literal, pick
from churn_etl.telco.schema import KNOWN_LABELS, NO_INTERNET, NO_PHONE

NULL_WORDS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "NULL", "(null)", "None", "nil", "\\N")
YES_WORDS = (YES, "y", "true", "t", "1", "1.0", "1.00")
NO_WORDS = (NO, "n", "false", "f", "0", "0.0", "0.00", NO_PHONE, NO_INTERNET)

# What `yes_no` gives, beside null for a blank.
MEANS_NO, MEANS_YES, UNREADABLE = 0, 1, 2

_IGNORED = " _-\t\r\n\u00a0"
_PADDING = " \t\r\n\u00a0\ufeff"
_OTHER_SPELLINGS = {
    "gender": {"F": "Female", "M": "Male"},
    "InternetService": {"Fibre optic": "Fiber optic", **dict.fromkeys(NO_WORDS, NO)},
}


def _fold(word: str) -> str:
    return word.lower().translate(dict.fromkeys(map(ord, _IGNORED)))


def _folded(name: str) -> str:
    return f"translate(lower({name}), {literal(_IGNORED)}, '')"


def trimmed(name: str) -> str:
    return f"btrim({name}, {literal(_PADDING)})"


def _is_among(name: str, words: Sequence[str]) -> str:
    return f"array_contains({array(dict.fromkeys(map(_fold, words)))}, {_folded(name)})"


def is_blank(name: str) -> str:
    return f"coalesce({_is_among(name, NULL_WORDS)}, true)"


def code(
    name: str,
    codes: Mapping[str, int],
    *,
    otherwise: str = "NULL",
    also: Mapping[str, int | None] | None = None,
) -> str:
    """The code of a label in any case or spacing, or `otherwise`; null for null.

    Clean data matches one of `codes` exactly, and pays for no folding.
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
    return code(name, {label: position for position, label in enumerate(labels)})


def yes_no(name: str, *, may_be_unknown: bool = False) -> str:
    """Where it may be unknown, the word for that counts as a blank."""
    also = {
        **dict.fromkeys([*NULL_WORDS, *[UNKNOWN] * may_be_unknown]),
        **dict.fromkeys(YES_WORDS, MEANS_YES),
        **dict.fromkeys(NO_WORDS, MEANS_NO),
    }
    return code(name, {YES: MEANS_YES, NO: MEANS_NO}, otherwise=str(UNREADABLE), also=also)


def open_label(name: str, attribute: str) -> str:
    """A known label's position, or a negative hash of any other; null for a blank.

    Numbers aggregate by hash where strings would force a sort.
    """
    codes = {label: position for position, label in enumerate(KNOWN_LABELS[attribute])}
    others = {word: codes[label] for word, label in _OTHER_SPELLINGS.get(attribute, {}).items()}
    hashed = f"-1 - shiftrightunsigned(xxhash64({trimmed(name)}), 2)"
    return code(name, codes, otherwise=hashed, also={**dict.fromkeys(NULL_WORDS), **others})


def canonical(name: str, attribute: str, coded: str) -> str:
    """A known label in our spelling, any other as it is. `coded` is its `open_label`."""
    known = pick(KNOWN_LABELS[attribute], coded)
    return f"CASE WHEN {coded} >= 0 THEN {known} WHEN {coded} < 0 THEN {trimmed(name)} END"
