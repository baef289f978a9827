"""Turns the lab's labels and yes/no answers into numeric codes, however they are spelled.

Each function returns SQL over the column called `name`. Spark groups numbers by hashing, where text
would force a sort.
"""

from churn_etl.lab.schema import KNOWN_LABELS, NO_INTERNET, NO_PHONE
from churn_etl.schema import NO, UNKNOWN, YES
from churn_etl.sources.types import labels
from churn_etl.sources.types.labels import MEANS_NO, MEANS_YES, NULL_WORDS, UNREADABLE, YES_WORDS
from churn_etl.sql import pick

_NO_WORDS = (*labels.NO_WORDS, NO_PHONE, NO_INTERNET)
_OTHER_LABELS = {
    "gender": {"F": "Female", "M": "Male"},
    "InternetService": {"Fibre optic": "Fiber optic", **dict.fromkeys((*_NO_WORDS, "None"), NO)},
}
# The words of the customer's status in IBM's longer edition.
_OTHER_ANSWERS = {"Churn": {"Churned": MEANS_YES, "Stayed": MEANS_NO, "Joined": MEANS_NO}}


def yes_no(name: str, *, may_be_unknown: bool = False) -> str:
    """Returns SQL for the code of a yes or a no: null for a blank, and `UNREADABLE` for other text.

    With `may_be_unknown`, the word "Unknown" counts as a blank.
    """
    also = {
        **dict.fromkeys([*NULL_WORDS, *[UNKNOWN] * may_be_unknown]),
        **dict.fromkeys(YES_WORDS, MEANS_YES),
        **dict.fromkeys(_NO_WORDS, MEANS_NO),
        **_OTHER_ANSWERS.get(name, {}),
    }
    return labels.code(name, {YES: MEANS_YES, NO: MEANS_NO}, otherwise=str(UNREADABLE), also=also)


def label_code(name: str, attribute: str) -> str:
    """Returns SQL for the code of a label of an attribute that can have any label.

    `attribute` is a key of `KNOWN_LABELS`, such as "Contract". A known label gets its index there,
    any other label gets a negative hash, and a blank gets null.
    """
    codes = {label: position for position, label in enumerate(KNOWN_LABELS[attribute])}
    others = {word: codes[label] for word, label in _OTHER_LABELS.get(attribute, {}).items()}
    hashed = f"-1 - shiftrightunsigned(xxhash64({labels.trimmed(name)}), 2)"
    return labels.code(name, codes, otherwise=hashed, also={**dict.fromkeys(NULL_WORDS), **others})


def canonical(name: str, attribute: str, coded: str) -> str:
    """Returns SQL for a known label in our spelling, or any other as it is.

    `coded` is the column that holds its `label_code` code.
    """
    known = pick(KNOWN_LABELS[attribute], coded)
    return f"CASE WHEN {coded} >= 0 THEN {known} WHEN {coded} < 0 THEN {labels.trimmed(name)} END"
