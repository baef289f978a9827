"""Parses a Java properties file, such as spark-defaults.conf."""

import re

# A line that is no comment: a name, then = or : or a space, and a value.
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:]+)[ \t]*[=:]?(.*)", re.MULTILINE)


def parse(text: str) -> dict[str, str]:
    """Returns the file's values by name. If a name occurs twice, the later value wins."""
    # A backslash continues a line, or escapes the next character.
    text = re.sub(r"\\(?:\n[ \t]*|(.))", r"\1", text)
    return {name: value.strip() for name, value in _PROPERTY.findall(text)}
