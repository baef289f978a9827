"""Translates regular expressions and date patterns from Spark's dialect to Sail's.

Spark's regular expressions are Java's, and Sail's are Rust's. A pattern is cut into parts, and is
translated only if every part is of a kind listed here. Otherwise `left_to_spark` hands the whole
run to Spark.
"""

import re

from churn_etl.engine.sail_sql.values import left_to_spark, sail_literal, stop_sql

_LINE_ENDS = r"\n\r\x85\u2028\u2029"
# Java keeps these classes to ASCII, and Rust does not. So Sail gets the characters spelled out.
CLASSES = {r"\d": "0-9", r"\w": "A-Za-z0-9_", r"\s": r" \t\n\x0b\f\r"}
_ESCAPED_SIGN = r"\\[-.^$*+?()\[\]{}|\\/]"
# One character, or a range, within square brackets. Both languages give && a meaning, and Rust ~~.
_MEMBER = re.compile(rf"\\[dws]|{_ESCAPED_SIGN}|\w-\w|[^\\\[\]&~-]|(?<=\[)-(?!-)|-(?=\])")
# The kinds of part that can be translated, each with a regular expression that recognises it.
REGEX_PARTS = {
    "set": rf"\[\^?(?:{_MEMBER.pattern})+\]",
    "class": r"\\[dwsDWS]",
    "sign": _ESCAPED_SIGN,
    "any": r"\.",
    "group": r"\((?:\?:|(?!\?))|\|",
    # What a repeated group captures differs, so only a character or a set may repeat.
    "close": r"\)\??(?![*+?{])",
    "repeat": r"(?:[*+?]|\{\d{1,2}(?:,\d{0,2})?\})\??(?![*+?{])",
    "start": r"\^",
    "end": r"\$",
    "character": r"[^\\\[\]{}()*+?]",
}
_REGEX_PART = re.compile("|".join(f"(?P<{name}>{part})" for name, part in REGEX_PARTS.items()))

# Each field of a date pattern, with the text that Spark accepts for it.
DATE_FIELDS = {
    "yyyy": "[0-9]{4}",
    "yy": "[0-9]{2}",
    "MMMM": "[A-Za-z]{3,9}",
    "MMM": "[A-Za-z]{3}",
    "MM": "[0-9]{2}",
    "M": "[0-9]{1,2}",
    "dd": "[0-9]{2}",
    "d": "[0-9]{1,2}",
    "HH": "([01][0-9]|2[0-3])",
    "H": "([01]?[0-9]|2[0-3])",
    "hh": "(0[1-9]|1[0-2])",
    "h": "(0?[1-9]|1[0-2])",
    "mm": "[0-5][0-9]",
    "ss": "[0-5][0-9]",
    "SSS": "[0-9]{1,3}",
    "a": "[AaPp][Mm]",
    "'T'": "T",
    "'Z'": "Z",
}
# Wider expressions for the fields in which Java may accept a sign or extra digits.
_RARE_SPELLINGS = {"yyyy": "[+-]?[0-9]{4,}", **dict.fromkeys("MdHh", "[0-9]+")}
_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)
_DATE_SEPARATORS = "-/.,: "


def parts_of_regex(java: str) -> list[re.Match[str]]:
    """Returns the known parts of a regular expression. Each `lastgroup` is a key of REGEX_PARTS."""
    return [*_REGEX_PART.finditer(java)]


def parts_of_date_pattern(pattern: str) -> list[str]:
    """Returns the fields and the separators: 'd/MM' has d, / and MM."""
    return [part[0] for part in _DATE_PART.finditer(pattern)]


def rust_regex(java: str, *, must_consume: bool = False) -> str:
    """Returns a Java regular expression as a quoted literal for Sail, or hands the run to Spark.

    Pass `must_consume` for a replace or a split. It refuses an expression that can match empty
    text, such as `a*`, because the two languages replace and split differently at such a match.
    """
    parts = parts_of_regex(java)
    try:
        is_known = "".join(part[0] for part in parts) == java and re.compile(java)
    except re.error:
        is_known = False
    if not is_known or (must_consume and re.fullmatch(java, "")):
        raise left_to_spark(f"the pattern {java!r}")
    return sail_literal("".join(map(_in_rust, parts)))


def _in_rust(part: re.Match[str]) -> str:
    """Returns one part of a Java regular expression, spelt so that Rust matches the same text."""
    text = part[0]
    if part.lastgroup == "set":
        return re.sub(r"\\.", lambda escape: CLASSES.get(escape[0], escape[0]), text)
    if part.lastgroup == "class":
        return f"[{'^' * text.isupper()}{CLASSES[text.lower()]}]"
    return f"[^{_LINE_ENDS}]" if part.lastgroup == "any" else text


def searchable(text: str, java: str) -> str:
    """Returns SQL for the text in which the regular expression `java` is to be searched.

    Java's $ also matches before a final line break, and Rust's does not. So if the pattern has a $,
    text that ends in a line break stops the query, and the run is handed to Spark.
    """
    # Sail's regular expressions refuse Arrow's string views, so cast to a plain string.
    text = f"CAST({text} AS STRING)"
    if not any(part.lastgroup == "end" for part in parts_of_regex(java)):
        return text
    stop = stop_sql("a pattern with $ on text that ends in a line break")
    return f"CASE WHEN {text} RLIKE {sail_literal(f'[{_LINE_ENDS}]$')} THEN {stop} ELSE {text} END"


def rust_replacement(java: str, regex: str) -> str:
    """Returns a Java replacement text for the expression `regex` as a quoted literal for Sail.

    $1 becomes ${1}, since Rust would read $1x as a group called 1x. A backslash, or a $ that is not
    followed by the single digit of one of the groups, hands the run to Spark.
    """
    groups = re.compile(regex).groups
    if re.search(rf"\\|\$(?![0-{min(groups, 9)}](?!\d))", java):
        raise left_to_spark(f"the replacement {java!r}")
    return sail_literal(re.sub(r"\$(\d)", r"${\1}", java))


def date_regex(pattern: str, *, with_rare_spellings: bool = False) -> str:
    """Returns a regular expression for the texts that plainly fit a date pattern.

    `with_rare_spellings` adds the others that Java may accept, such as 001 for d or +12025
    for yyyy. A pattern with an unknown field or separator hands the run to Spark.
    """
    parts = parts_of_date_pattern(pattern)
    if not parts or not all(part in DATE_FIELDS or part in _DATE_SEPARATORS for part in parts):
        raise left_to_spark(f"the date pattern {pattern!r}")
    fields = DATE_FIELDS | _RARE_SPELLINGS if with_rare_spellings else DATE_FIELDS
    return "".join(fields.get(part, f"[{part}]") for part in parts)
