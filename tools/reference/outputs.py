"""Makes the reference of the outputs and the features from their declarations in the code."""

import ast
import inspect
import re
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, get_args, get_type_hints

from churn_etl.features.account import account_features
from churn_etl.features.billing import billing_features
from churn_etl.features.events import event_features
from churn_etl.features.model import Feature
from churn_etl.features.subscriptions import subscription_features
from churn_etl.lab.schema import FEATURES_BY_TABLE, INPUT_TABLES
from churn_etl.metrics.description import DESCRIPTIONS
from churn_etl.outputs.catalog import OUTPUTS
from churn_etl.outputs.columns import Column
from churn_etl.outputs.customers import LABEL_COLUMNS, WIDE
from churn_etl.outputs.lab import CUBES, SUMMARY, WIDE_TABLE_COLUMNS
from churn_etl.outputs.manifest_keys import MANIFEST_KEYS
from churn_etl.outputs.output import FIVE_TABLES, NOTHING, Output
from tools.reference.settings import markdown_table

# The lab's own outputs are described with its five tables, in docs/clusters/tables.md.
LISTED = [output for output in OUTPUTS if output.needs is not FIVE_TABLES]
_GROUPS = ("retention", "movements", "wide", "eda", "features", "scores", "forecast", "review")
_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    Decimal: "decimal",
    float: "double",
    date: "date",
}


def blocks() -> dict[str, str]:
    """Returns each generated block of Markdown, by the NAME in its marker."""
    in_order = sorted(LISTED, key=lambda output: (_GROUPS.index(output.group), title_of(output)))
    groups = [
        (f"`{group}`", ", ".join(_link(output) for output in in_order if output.group == group))
        for group in _GROUPS
    ]
    return {
        "groups": markdown_table(("Group", "Outputs"), groups),
        "outputs": "\n".join(map(_section, in_order)),
        "manifest": _column_table(MANIFEST_KEYS, "Key"),
        "wide table": _column_table(WIDE_TABLE_COLUMNS),
        "five tables": _five_tables(),
        "lab outputs": _lab_outputs(),
        "labels": _column_table(LABEL_COLUMNS),
        **{name: _column_table(features) for name, features in declared_features().items()},
    }


def declared_features() -> dict[str, list[Feature]]:
    """Returns the features by their source. The events are `tickets`, which have a `score`."""
    # Declaring features reads only these settings, and no rows.
    source: Any = SimpleNamespace(
        birth_column="birth", attributes=[], measures={"score": "score"}, windows=[30]
    )
    return {
        "account features": account_features(source),
        "billing features": billing_features([]),
        "subscription features": subscription_features(source),
        "event features": event_features("tickets", source, "log"),
    }


def title_of(output: Output) -> str:
    """Returns the name under which a run on a churn.toml writes the output."""
    if output is WIDE:
        return "customers"
    return output.name if output.is_table else f"{output.name}.{output.ending}"


def columns_of(output: Output) -> Sequence[Column]:
    """Returns an output's declared columns. A small table's are the fields of its record."""
    if not output.record:
        return output.columns
    shown, meanings = DESCRIPTIONS[output.record].columns, _field_docstrings(output.record)
    return [
        # `int | None` is an integer.
        Column(name, _TYPE_NAMES[(get_args(hint) or [hint])[0]], meanings.get(name, ""))
        for name, hint in get_type_hints(output.record).items()
        if shown[name].in_output
    ]


def _field_docstrings(record: type) -> dict[str, str]:
    """Returns the string that follows each field in the source, since Python does not keep it."""
    definition: Any = ast.parse(inspect.getsource(record)).body[0]
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(following.value).split())
        for field, following in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def _five_tables() -> str:
    rows = [
        (f"`{table.name}`", _names(table.columns), _names(FEATURES_BY_TABLE.get(table.name, ())))
        for table in INPUT_TABLES
    ]
    return markdown_table(("Table", "Columns", "Values of `feature`"), rows)


def _lab_outputs() -> str:
    """Returns a row for each kind of output. The cubes of all spans are one kind."""
    files: dict[str, list[str]] = {}
    for output in (*CUBES, *SUMMARY):
        files.setdefault(output.about, []).append(f"{output.name}.{output.ending}")
    rows = [(_names(names), about) for about, names in files.items()]
    return markdown_table(("Output", "Holds"), rows)


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _link(output: Output) -> str:
    return f"[`{title_of(output)}`](#{title_of(output).replace('.', '')})"


def _section(output: Output) -> str:
    needs = "" if output.needs is NOTHING else f" It needs {output.needs.words}."
    # A section of churn.toml, such as [charges], is shown as code.
    opening = re.sub(r"(\[\w+\])", r"`\1`", output.about + needs)
    parts = [f"### `{title_of(output)}`\n", f"{opening}\n"]
    if output.record:
        parts.append(f"{inspect.getdoc(output.record)}\n")
    if columns := columns_of(output):
        parts.append(_column_table(columns, "Column" if output.is_table else "Key"))
    if output.group == "features":
        parts.append("[Features and labels](features.md) lists its columns.\n")
    return "\n".join(parts)


def _column_table(columns: Iterable[Column | Feature], kind: str = "Column") -> str:
    rows = [(f"`{column.name}`", column.type, column.meaning) for column in columns]
    return markdown_table((kind, "Type", "Meaning"), rows)
