"""Puts the generated blocks into their pages."""

import json
import re
from pathlib import Path

from tools.reference import api, commands, constants, outputs, project, settings

DOCS = Path(__file__).parents[2] / "docs"
_GENERATED_BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated_files() -> dict[Path, str]:
    """Returns the text that each file should have, given the declarations as they are now."""
    makers = (settings, commands, outputs, api, constants, project)
    blocks = {name: block for maker in makers for name, block in maker.blocks().items()}
    schema = json.dumps(settings.json_schema(), indent=2)
    files = {DOCS / "churn.schema.json": f"{schema}\n"}
    for page in DOCS.rglob("*.md"):
        text = _GENERATED_BLOCK.sub(
            lambda block: f"{block[1]}\n{blocks.pop(block[2])}\n{block[3]}", page.read_text("utf-8")
        )
        # A link within a page needs no file name.
        files[page] = text.replace(f"]({page.name}#", "](#")
    if blocks:
        raise LookupError(f"No page has a marker for: {', '.join(blocks)}")
    return files
