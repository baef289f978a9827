"""Gives a doubled quote one meaning on every Spark.

So 'Founder''s Gift' keeps its quote, which Spark 3 alone would drop.
"""

import re

# Matches a comment, a name in backticks, a raw string such as r'a', or an ordinary string. Only the
# last is captured: group 1 is its quote character, and group 2 is what the quotes enclose.
_QUOTED = re.compile(
    r"""--[^\n]*|/\*.*?\*/|`[^`]*`|\b[rR](?:'[^']*'|"[^"]*")|(['"])((?:\\.|\1\1|(?!\1)[^\\])*)\1""",
    re.DOTALL,
)


def with_escaped_quotes(sql: str) -> str:
    """Returns the SQL with 'Founder''s Gift' written as 'Founder\\'s Gift'.

    Spark 3 reads the first as two texts side by side, and so as "Founders Gift".
    """

    def escaped(found: re.Match[str]) -> str:
        if not (quote := found[1]):
            return found[0]
        body = re.sub(rf"(\\.)|{quote * 2}", lambda pair: pair[1] or f"\\{quote}", found[2])
        return f"{quote}{body}{quote}"

    return _QUOTED.sub(escaped, sql)
