"""Lists make targets, packages, Spark profiles and the SQL that Sail cannot run, from the code."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tools.reference.settings import markdown_table

_ROOT = Path(__file__).parents[2]
_MAKEFILES = ("Makefile", "engines.mk", "deploy/platforms.mk")
# As `make help` finds them.
_TARGET = re.compile(r"(?m)^([a-z][a-z0-9-]*):.*## (.+)")


def blocks() -> dict[str, str]:
    """Returns each Markdown table, by the NAME in its marker."""
    makefiles = "\n".join((_ROOT / name).read_text("utf-8") for name in _MAKEFILES)
    targets = [(f"`make {name}`", about) for name, about in _TARGET.findall(makefiles)]
    return {
        "make targets": markdown_table(("Command", "Does"), targets),
        "packages": markdown_table(("Folder in `churn_etl/`", "Its job"), list(_packages())),
        "profiles": markdown_table(("Profile", "What it sets up"), list(_profiles())),
        "sql left to spark": _sql_left_to_spark(),
    }


def _sql_left_to_spark() -> str:
    """Returns the list in the docstring of the package that translates SQL for Sail."""
    source = (_ROOT / "churn_etl/engine/sail_sql/__init__.py").read_text("utf-8")
    paragraphs = (ast.get_docstring(ast.parse(source)) or "").split("\n\n")
    return next(text for text in paragraphs if text.startswith("- ")) + "\n"


def _packages() -> Iterator[tuple[str, str]]:
    """Yields each folder with the first paragraph of its docstring."""
    for file in sorted(_ROOT.glob("churn_etl/*/__init__.py")):
        docstring = ast.get_docstring(ast.parse(file.read_text("utf-8"))) or ""
        yield f"`{file.parent.name}/`", " ".join(docstring.partition("\n\n")[0].split())


def _profiles() -> Iterator[tuple[str, str]]:
    """Yields each profile with the comment at the top of its file."""
    for file in sorted(_ROOT.glob("conf/*.properties"), key=lambda file: file.stem):
        lines = file.read_text("utf-8").splitlines()
        comment = takewhile(lambda line: line.startswith("# "), lines)
        yield f"`{file.stem}`", " ".join(line.removeprefix("# ") for line in comment)
