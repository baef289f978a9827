"""Builds SQL that turns an id of any type into text, so that one customer has one spelling.

For example, 1001, 1001.0 and " 1001 " all become "1001". `name` is the name of the id's column.
"""

from string import hexdigits

from churn_etl.sources.types.labels import NULL_IDS
from churn_etl.sql import array, replaced

# Above these, a float cannot hold every whole number, so an id may have been rounded.
_LARGEST_EXACT = {"float": 2**24, "double": 2**53}
_UUID_GROUPS = ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12))
# Patterns for UTF-8 in hex: a byte that continues a character, and then any one character that is
# not a control character.
_TAIL = "[89AB]."
_PRINTABLE = (
    f"[2-6].|7[0-9A-E]|C2[AB].|(?:C[3-F]|D.){_TAIL}"
    f"|(?:E0[AB].|E[1-9ABCEF]{_TAIL}|ED[89].|(?:F0[9AB].|F[1-3]{_TAIL}|F48.){_TAIL}){_TAIL}"
)


def from_binary(name: str) -> str:
    """Returns SQL for bytes as text.

    Printable UTF-8 stays as it is. Otherwise 16 bytes become a UUID, and any other length hex.
    """
    digits = f"lower(hex({name}))"
    groups = (f"substr({digits}, {at}, {size})" for at, size in _UUID_GROUPS)
    return (
        f"CASE WHEN {replaced(f'hex({name})', _PRINTABLE)} = '' THEN CAST({name} AS STRING)"
        f" WHEN length({digits}) = 32 THEN concat_ws('-', {', '.join(groups)})"
        f" WHEN {name} IS NOT NULL THEN {digits} END"
    )


def from_typed(name: str, spark_type: str) -> str:
    """Returns SQL for the id as text, or null if it is missing or cannot be trusted.

    A number gives null if it has a fraction, or is a float so large that it may have been rounded.
    Text loses a final .0 after digits, because pandas writes 1001 as 1001.0 when any id in the
    column is missing. E-mail addresses and UUIDs are put in lower case.
    """
    if spark_type in _LARGEST_EXACT:
        whole = f"abs({name}) <= {_LARGEST_EXACT[spark_type]} AND {name} % 1 = 0"
        return f"IF({whole}, CAST(CAST({name} AS BIGINT) AS STRING), NULL)"
    if spark_type.startswith("decimal"):
        return f"IF({name} % 1 = 0, CAST(CAST({name} AS DECIMAL(38,0)) AS STRING), NULL)"
    if spark_type.endswith("int"):
        return f"CAST({name} AS STRING)"
    text = f"trim(CAST({name} AS STRING))"
    # Each condition starts with a cheap test, because this SQL runs on every row.
    short = f"octet_length({text}) <= {max(map(len, NULL_IDS))}"
    # Spark runs a LIKE with any other wildcard as a regular expression.
    is_float = f"{text} LIKE '%.0' AND {text} != '.0' AND translate({text}, '0123456789', '') = '.'"
    return (
        f"CASE WHEN {short} AND array_contains({array(NULL_IDS)}, {text}) THEN NULL"
        f" WHEN {is_float} THEN substring_index({text}, '.', 1)"
        f" WHEN {has_no_case(text)} THEN lower({text}) ELSE {text} END"
    )


def has_no_case(text: str) -> str:
    """Returns SQL for whether an id's case is irrelevant, as in an e-mail address or a UUID.

    Other ids may differ by case alone, as Salesforce's do.
    """
    is_address = f"contains({text}, '@') AND contains(substring_index({text}, '@', -1), '.')"
    is_uuid = f"octet_length({text}) = 36 AND translate({text}, '{hexdigits}', '') = '----'"
    return f"({is_address} OR {is_uuid})"
