"""One pass over text columns, to learn what their ambiguous spellings mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

from churn_etl.errors import ChurnError
from churn_etl.schema import ID, Content, Table
from churn_etl.sources import dates, numbers
from churn_etl.sources.parts import RUNAWAY_QUOTE, UNPARSED, Part
from churn_etl.sources.plain import PLAIN
from churn_etl.sources.spelling import DATE_ORDERS, DECIMAL_MARKS, Spelling
from churn_etl.sql import literal, matches

UNDECODABLE = "\ufffd"


@dataclass(frozen=True)
class Choice:
    """A way in which text can mean two things."""

    reader: ModuleType
    options: Sequence[str]
    setting: str
    question: str


CHOICES = {
    Content.DATE: Choice(dates, DATE_ORDERS, "date_order", "have the day or the month first"),
    Content.NUMBER: Choice(
        numbers, DECIMAL_MARKS, "decimal_mark", "hold a decimal mark or a thousands separator"
    ),
}


@dataclass(frozen=True)
class ColumnEvidence:
    # The options that some value allows alone.
    proven: frozenset[str]
    ambiguous_rows: int
    ambiguous_sample: str | None


@dataclass(frozen=True)
class Evidence:
    columns: Mapping[str, ColumnEvidence]
    has_undecodable_text: bool = False


def spelled_columns(part: Part, table: Table) -> list[str]:
    """The dates and numbers that a part holds as text."""
    types = dict(part.rows.dtypes)
    return [
        name
        for name, content in table.columns.items()
        if content in CHOICES and types[name] in ("string", "binary")
    ]


def gather_evidence(part: Part, table: Table) -> Evidence:
    """Typed and plain parts need no pass."""
    if part.is_plain:
        no_doubt = ColumnEvidence(frozenset(), 0, None)
        return Evidence(dict.fromkeys(spelled_columns(part, table), no_doubt))
    spelled = {name: CHOICES[table.columns[name]] for name in spelled_columns(part, table)}
    is_csv = RUNAWAY_QUOTE in part.rows.columns
    if not (spelled or is_csv or part.encoding_guessed):
        return Evidence({})
    tidied = [
        f"{choice.reader.tidy(f'CAST({name} AS STRING)')} AS tidy_{name}"
        for name, choice in spelled.items()
    ]
    fits, measures = [], ["count(1)"]
    for name, choice in spelled.items():
        readings = choice.reader.readings(f"tidy_{name}")
        first, second = (readings[option] for option in choice.options)
        # Bit 1: the first option fits. Bit 2: the second does.
        bits = f"IF({first}, 1, 0) + IF({second}, 2, 0)"
        fits.append(f"IF({choice.reader.has_choice(f'tidy_{name}')}, {bits}, 0) AS fit_{name}")
        measures += [f"count_if(fit_{name} = {bit}) AS {name}_{bit}" for bit in (1, 2, 3)]
        measures.append(f"min(IF(fit_{name} = 3, CAST({name} AS STRING), NULL)) AS {name}_sample")
    if part.encoding_guessed:
        text = f"concat_ws('', {', '.join(table.columns)})"
        undecodable = f"contains({text}, {literal(UNDECODABLE)})"
        if UNPARSED in part.rows.columns:
            # It keeps the file's bytes, which only a pattern decodes.
            undecodable += f" OR {matches(UNPARSED, UNDECODABLE)}"
        measures.append(f"count_if({undecodable}) AS undecodable")
    if is_csv:
        measures += [
            f"count_if({RUNAWAY_QUOTE}) AS runaways",
            f"min(IF({RUNAWAY_QUOTE}, substring_index({ID}, {literal(',')}, 1), NULL)) AS runaway",
        ]
    rows = part.rows.selectExpr("*", *tidied).selectExpr("*", *fits)
    found = rows.selectExpr(*measures).collect()[0]
    if is_csv and found["runaways"]:
        raise ChurnError(
            f"{table.name}: a quote that is never closed swallows the rows after it, in"
            f" {found['runaways']} place(s); one is at {ID} {(found['runaway'] or '')[:20]!r}.\n"
            "Close the quote, or double it if it is part of the text."
        )
    columns = {
        name: ColumnEvidence(
            frozenset(
                option for bit, option in enumerate(choice.options, 1) if found[f"{name}_{bit}"]
            ),
            found[f"{name}_3"],
            found[f"{name}_sample"],
        )
        for name, choice in spelled.items()
    }
    return Evidence(columns, part.encoding_guessed and found["undecodable"] > 0)


def settle(
    table: Table,
    name: str,
    part: Part,
    own: Evidence,
    parts: Sequence[Evidence],
    spelling: Spelling,
) -> str:
    """By the flag, else the column's other rows, else the table's other such columns and parts."""
    if part.is_plain:
        return PLAIN
    content = table.columns[name]
    choice, column = CHOICES[content], own.columns[name]
    flagged: str | None = getattr(spelling, choice.setting)
    if flagged or not column.ambiguous_rows:
        return flagged or choice.options[0]

    def proven(evidence: Sequence[Evidence]) -> frozenset[str]:
        return frozenset().union(
            *(
                other.proven
                for each in evidence
                for other_name, other in each.columns.items()
                if table.columns[other_name] is content
            )
        )

    options = column.proven or proven([own]) or proven(parts)
    if not options and content is Content.NUMBER and part.machine_numbers:
        return "point"
    if len(options) == 1:
        return next(iter(options))
    flag = "--" + choice.setting.replace("_", "-")
    raise ChurnError(
        f"{table.name}: {column.ambiguous_rows:,} value(s) of {name}, such as"
        f" {column.ambiguous_sample!r}, could {choice.question}, and"
        f" {'other rows use both' if options else 'no row settles it'}.\n"
        f"Say which with {' or '.join(f'{flag} {option}' for option in choice.options)}."
    )
