"""Gives a doubled quote one meaning on every Spark.

So 'Founder''s Gift' keeps its quote, which Spark 3 alone would drop.
"""

import re

# A comment, a name in backticks, a raw text, or a text, which is captured with its quote.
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
