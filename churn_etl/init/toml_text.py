"""Turns a draft into the text of a churn.toml, and into a summary for the terminal.

A `Blank` is a question that the user has not answered yet, and an `Option` is one of its answers.
`Keys` are the keys of one section, with their values. A section is `left_out`, and written as
comments, if it is optional and has a blank.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from churn_etl.config.addresses import without_password
from churn_etl.init.draft import (
    Blank,
    Conditions,
    Draft,
    Keys,
    Option,
    blanks,
    shown,
    toml,
    toml_string,
)
from churn_etl.init.samples import TableSample

_HEADING = """\
# Says where your tables are and what their columns mean. Check it, fill in any "", and run:
#
#   churn-etl run --config churn.toml --output-prefix results/
"""
_OTHER_SETTINGS = """\
# as_of = "yesterday"  # for nightly exports; by default, the last day that the tables cover
# time_zone = "America/Los_Angeles"  # where a timestamp gives its date; default UTC
# grace_days = 0  # a gap of up to so many days is not a departure
"""
_KEY_COMMENTS = {
    "end_inclusive": "end is the last day with service",
    "months": "what the amount pays for",
    "attributes": "columns to segment by",
}


def config_text(draft: Draft, tables: Sequence[TableSample], *, with_password: bool = False) -> str:
    """Returns the text of the churn.toml. A final comment lists each table's columns.

    A database's address keeps its password only `with_password`.
    """
    lines = [_HEADING, *_toml_lines(draft.top), _OTHER_SETTINGS]
    for heading, keys in draft.sections.items():
        comment_mark = "# " if heading in draft.left_out else ""
        own = _toml_lines(_located(keys, tables, with_password))
        lines += [comment_mark + line for line in (f"[{heading}]", *own)] + [""]
    lines.append("# These tables were found:" if tables else "# No table was found.")
    for table in tables:
        # Spaces within names are hidden from `wrap`, so that each name stays on one line.
        names = ", ".join(toml_string(column.name).replace(" ", "\0") for column in table.columns)
        rows = textwrap.wrap(
            names or toml_string(table.note), 92, break_long_words=False, break_on_hyphens=False
        )
        lines += [
            "#",
            f"#   {toml_string(table.path)}",
            *("#     " + row.replace("\0", " ") for row in rows),
        ]
    return "\n".join(lines) + "\n"


def _located(keys: Keys, tables: Sequence[TableSample], with_password: bool = False) -> Keys:
    """Returns a section's keys, with `database` and `table` in place of a database table's path.

    In a draft, `path` names a database's table just as it names a file. If `path` is a choice
    between such tables, `table` becomes that choice.
    """
    path, stored = keys.get("path"), {table.path: table for table in tables if table.database}
    paths = [option.value for option in path.options] if isinstance(path, Blank) else [path]
    if not paths or not all(isinstance(each, str) and each in stored for each in paths):
        return keys
    found = [stored[str(each)] for each in paths]
    address, names = found[0].database, [table.database_table for table in found]
    return {
        "database": address if with_password else without_password(address),
        "table": replace(path, options=[Option(name, shown(name)) for name in names])
        if isinstance(path, Blank)
        else names[0],
        **{key: value for key, value in keys.items() if key != "path"},
    }


def _toml_lines(keys: Keys) -> Iterator[str]:
    """Yields a line for each key that has a value. A blank is "", with its question in comments."""
    for key, value in keys.items():
        if isinstance(value, Blank):
            yield f'{key} = ""  # Choose: {value.question}'
            yield from (f"#   {line}" for line in _explanation(key, value))
        elif value:
            yield f"{key} = {toml(value)}" + (
                f"  # {_KEY_COMMENTS[key]}" if key in _KEY_COMMENTS else ""
            )


def _explanation(key: str, blank: Blank) -> Iterator[str]:
    """Yields a question's details, and each labelled answer with what to write for it."""
    yield from blank.details
    for number, option in enumerate(blank.options, 1):
        if option.label:
            yield f"{number}. {option.label}:  {_as_lines(key, option)}"
    if (
        sum(isinstance(option.value, Conditions) and not option.also for option in blank.options)
        > 3
    ):
        yield "To apply several conditions, join them with AND."


def _as_lines(key: str, option: Option) -> str:
    """Returns what to write in churn.toml for an answer."""
    keys = {key: option.value, **option.also}
    lines = (f"delete {k}" if v is None else f"{k} = {toml(v)}" for k, v in keys.items())
    return "  and  ".join(lines)


def summary(
    draft: Draft, tables: Sequence[TableSample], trial: Sequence[str], command: str
) -> Iterator[str]:
    """Yields the terminal's lines: notes, a preview, the `trial`, questions and the command.

    `trial` are the lines that say what a trial run of the draft found. `command` is the one that
    the user should run next. It gains `--as-of` if the tables do not show the last day that they
    cover.
    """
    yield from draft.notes
    paths = [keys.get("path") for keys in draft.sections.values()]
    yield from (f"{shown(table.path)}: {table.note}" for table in tables if table.note)
    unused = [shown(table.path) for table in tables if table.columns and table.path not in paths]
    if unused and draft.is_complete:
        yield f"Not used: {', '.join(unused)}"
    if any(without_password(table.database) != table.database for table in tables):
        yield "The password is not in the file. Before a run, put it in the variable PASSWORD."
    if draft.preview:
        yield "This is how the first rows are read:"
        rows = [[shown(cell) for cell in row] for row in draft.preview]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield from trial
    for heading in draft.left_out:
        yield f"[{heading}] is commented out, until you choose:"
        yield from _questions(heading, _located(draft.sections[heading], tables))
    if not draft.is_complete:
        yield "A run stops until you answer these in the file. In a terminal, init asks them."
        for heading, keys in draft.parts.items():
            yield from (
                () if heading in draft.left_out else _questions(heading, _located(keys, tables))
            )
    if draft.as_of and draft.as_of.doubt:
        yield f"The tables do not show the last day that they cover: {draft.as_of.doubt}."
        yield "So the command names a date. Make it the last whole day before the export was taken."
        command += f" --as-of {draft.as_of.day}"
    yield "Check it, then run:"
    yield f"  {command}"


def _questions(heading: str, keys: Keys) -> Iterator[str]:
    """Yields the lines of a section's open questions."""
    for key, blank in blanks(keys).items():
        yield f"  {heading}{'.' * bool(heading)}{key}: {blank.question}"
        yield from (f"    {line}" for line in _explanation(key, blank))
