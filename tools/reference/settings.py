"""Makes the reference of flags and keys, and the JSON Schema, from their declarations."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from churn_etl.cli.flags import ETL_FLAGS, flag_description
from churn_etl.config.model import (
    NAME_PATTERNS,
    PLACE_KEYS,
    ROLES,
    SOURCE_KINDS,
    Business,
    SourceConfig,
    keys_for,
)
from churn_etl.config.settings import FLAG_HEADINGS, Setting, settings_of, without_markdown
from churn_etl.engine.session import DEFAULTS, PINNED

# The keys that say what a source's columns mean.
_SOURCE_KEYS = ROLES | settings_of(SourceConfig)


def blocks() -> dict[str, str]:
    """Returns each Markdown table, by the NAME in its marker."""
    return {heading: _flag_table(heading) for heading in FLAG_HEADINGS} | {
        "top keys": _key_table(settings_of(Business)),
        "sections": _section_table(),
        "source keys": _key_table(_SOURCE_KEYS),
        "place keys": _key_table(PLACE_KEYS),
        "spark settings": _spark_table(),
    }


def _spark_table() -> str:
    rows = [
        (f"`{name}`", f"`{value}`", "Fixed" if name in PINNED else "Default")
        for name, value in (PINNED | DEFAULTS).items()
    ]
    return markdown_table(("Setting", "Value", "Kind"), rows)


def _flag_table(heading: str) -> str:
    rows = []
    for setting in ETL_FLAGS.values():
        if setting.heading == heading:
            usage = f"{setting.flag} {setting.metavar or ''}".strip()
            rows.append((f"`{usage}`", setting.shown_default, flag_description(setting)))
    return markdown_table(("Flag", "Default", "Meaning"), rows)


def _key_table(settings: Mapping[str, Setting]) -> str:
    rows = []
    for setting in settings.values():
        needs = f" It needs `{setting.needs}`." if setting.needs else ""
        meaning = setting.description + needs
        rows.append((f"`{setting.toml_example}`", setting.shown_default, meaning))
    return markdown_table(("Key, with an example", "Default", "Meaning"), rows)


def _section_table() -> str:
    """Returns the table of which keys each kind of source takes."""
    rows = []
    for kind, row_meaning in SOURCE_KINDS.items():
        roles = keys_for(kind, ROLES).values()
        columns = (
            [role for role in roles if role.required],
            [role for role in roles if not role.required],
            keys_for(kind, settings_of(SourceConfig)).values(),
        )
        heading = f"`[{kind}.NAME]`, any number" if kind in NAME_PATTERNS else f"`[{kind}]`"
        names = (", ".join(f"`{setting.name}`" for setting in column) for column in columns)
        rows.append((heading, row_meaning, *names))
    header = ("Section", "A row is", "Required roles", "Optional roles", "Other keys")
    return markdown_table(header, rows)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def json_schema() -> dict[str, Any]:
    """Returns the JSON Schema of churn.toml, with which an editor completes and checks keys.

    It describes each key alone. Only the parser checks the rules that involve several.
    """
    sections = {kind: keys_for(kind, _SOURCE_KEYS) for kind in (*SOURCE_KINDS, "tables")}
    place_keys = {key.name: {"$ref": f"#/definitions/{key.name}"} for key in PLACE_KEYS.values()}
    top = _object_schema(settings_of(Business))
    for kind, keys in sections.items():
        schema = _object_schema(keys)
        schema["properties"] |= place_keys
        if kind in NAME_PATTERNS:
            schema = {"type": "object", "additionalProperties": schema}
        top["properties"][kind] = schema
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "churn.toml",
        **top,
        "definitions": _object_schema(PLACE_KEYS)["properties"],
    }


def _object_schema(settings: Mapping[str, Setting]) -> dict[str, Any]:
    """Returns the schema of a TOML table that has these keys and no others."""
    properties = {}
    for setting in settings.values():
        properties[setting.name] = {
            "description": without_markdown(setting.description),
            **setting.type.json_schema,
            "examples": [setting.example],
        }
    return {
        "type": "object",
        "properties": properties,
        "required": [setting.name for setting in settings.values() if setting.required],
        "additionalProperties": False,
    }
