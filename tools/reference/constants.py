"""Makes the tables of thresholds and limits from the constants that the code uses.

A comment that begins with `#: [NAME]` documents the constants below it, as a row of the table NAME:

    #: [checks] `no_leavers` | None of {_FEWEST_CUSTOMERS} or more customers
    #: has left.
    _FEWEST_CUSTOMERS = 200

The row is read as an f-string in that module, so it always shows the values in force.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import churn_etl
from tools.reference.settings import markdown_table

_HEADERS = {
    "checks": ("Check", "Reports when"),
    "exceptions": ("Event", "Passes when"),
    "as-of date": ("Rule", "Limit"),
    "figures": ("Rule", "Limit"),
    "scores": ("Rule", "Limit"),
    "forecast": ("Rule", "Limit"),
    "report": ("Part", "Shows at most"),
    "spellings": ("Value", "Accepted"),
    "row limits": ("Beyond this, the row is rejected", "Limit"),
    "run limits": ("Beyond this, the run fails", "Limit"),
}
_PACKAGE = Path(churn_etl.__file__).parent
_COMMENT = re.compile(r"(?m)^#: \[(.+?)\] (.+(?:\n#: (?!\[).+)*)")


def blocks() -> dict[str, str]:
    """Returns each Markdown table, by the NAME in its marker."""
    rows: dict[str, list[list[str]]] = {name: [] for name in _HEADERS}
    for file in sorted(_PACKAGE.rglob("*.py")):
        for name, row in _rows_in(file):
            rows[name].append(row.split(" | "))
    return {
        name: markdown_table(header, sorted(rows[name], key=lambda row: row[0]))
        for name, header in _HEADERS.items()
    }


def _rows_in(file: Path) -> Iterator[tuple[str, str]]:
    """Yields the table's name and the row for each such comment, with the values filled in."""
    module = ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts)
    for name, comment in _COMMENT.findall(file.read_text("utf-8")):
        template = comment.replace("\n#: ", " ")
        if "{" not in template:
            raise ValueError(f"{module}: this row shows no constant: {template}")
        yield name, eval(f'f"""{template} """', {**vars(import_module(module)), "code": _code})[:-1]


def _code(words: tuple[str, ...]) -> str:
    """Returns the words as a list in code style. A row may call it as `code(WORDS)`."""
    return ", ".join(f"`{word}`" for word in words if word)
