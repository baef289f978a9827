"""One pass over text columns, to learn what their ambiguous spellings mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from churn_etl.errors import ChurnError
from churn_etl.schema import Content, Table
from churn_etl.sources import dates, labels, numbers
from churn_etl.sources.conform import NUMERIC
from churn_etl.sources.faults import fault_measures, refuse_faults
from churn_etl.sources.parts import Part
from churn_etl.sources.plain import PLAIN
from churn_etl.sources.request import Request
from churn_etl.sources.spelling import DATE_ORDERS, DECIMAL_MARKS
from churn_etl.sources.totals import is_total
from churn_etl.sql import count_where, extend, select

_ROWS_PEEKED = 100
# What an attribute can be, from narrow to wide.
_TYPES = ("bigint", "double", "string")


@dataclass(frozen=True)
class Choice:
    """A way in which text can mean two things."""

    reader: ModuleType
    options: Sequence[str]
    setting: str
    question: str


_MARK = Choice(
    numbers, DECIMAL_MARKS, "decimal_mark", "hold a decimal mark or a thousands separator"
)
CHOICES = {
    Content.DATE: Choice(dates, DATE_ORDERS, "date_order", "have the day or the month first"),
    **dict.fromkeys((Content.NUMBER, Content.MEASURE, Content.ATTRIBUTE), _MARK),
}


@dataclass(frozen=True)
class ColumnEvidence:
    # The options that some value allows alone.
    proven: frozenset[str] = frozenset()
    ambiguous_rows: int = 0
    ambiguous_sample: str | None = None


@dataclass(frozen=True)
class Evidence:
    # The dates and numbers that the part holds as text.
    columns: Mapping[str, ColumnEvidence]
    # The narrowest type of each attribute that has a value.
    attributes: Mapping[str, str] = field(default_factory=dict)
    total_rows: int = 0
    # Some of the currency signs and codes that stand beside its amounts.
    signs: frozenset[str] = frozenset()


def gather_evidence(part: Part, request: Request, path: str) -> Evidence:
    """Typed and plain parts need no pass."""
    table, types = request.table, dict(part.rows.dtypes)
    attributes = {name: _own_type(types[name]) for name in _attributes(table)}
    spelled = [
        name
        for name, content in table.columns.items()
        if content in CHOICES and types[name] in ("string", "binary")
    ]
    if part.is_typed:
        worded = _with_words_early_on(part, [name for name in spelled if name in attributes])
        spelled = [name for name in spelled if name not in worded]
    plain = [name for name in spelled if name in part.plain and name not in attributes]
    doubtful = {name: CHOICES[table.columns[name]] for name in spelled if name not in plain}
    measures = fault_measures(part, request)
    if total := is_total(part, table):
        measures["total_rows"] = count_where(total)
    tidied, fits = {}, {}
    for name, choice in doubtful.items():
        tidy, fit, text = f"tidy_{name}", f"fit_{name}", f"CAST({name} AS STRING)"
        tidied[tidy] = choice.reader.tidy(text)
        first, second = (choice.reader.readings(tidy)[option] for option in choice.options)
        # Bit 1: the first option fits. Bit 2: the second does.
        fits[fit] = (
            f"IF({choice.reader.has_choice(tidy)}, IF({first}, 1, 0) + IF({second}, 2, 0), 0)"
        )
        measures |= {f"{name}_{bit}": count_where(f"{fit} = {bit}") for bit in (1, 2, 3)}
        measures[f"{name}_sample"] = f"min(IF({fit} = 3, {text}, NULL))"
        if table.columns[name] is Content.NUMBER:
            sign = numbers.currency_sign(text)
            measures |= {f"{name}_{end}_sign": f"{end}({sign})" for end in ("min", "max")}
        if name in attributes:
            measures[f"{name}_type"] = f"max(IF({total or 'false'}, NULL, {_width(text, tidy)}))"
    found = {}
    if measures:
        found = select(extend(extend(part.rows, tidied), fits), measures).collect()[0].asDict()
    refuse_faults(found, request, path)
    columns = dict.fromkeys(plain, ColumnEvidence())
    for name, choice in doubtful.items():
        if name in attributes:
            del attributes[name]
            if (width := found[f"{name}_type"]) is not None:
                attributes[name] = _TYPES[width]
        proven = (option for bit, option in enumerate(choice.options, 1) if found[f"{name}_{bit}"])
        columns[name] = ColumnEvidence(
            frozenset(proven), found[f"{name}_3"], found[f"{name}_sample"]
        )
    signs = frozenset(sign for key, sign in found.items() if key.endswith("_sign") and sign)
    return Evidence(columns, attributes, found.get("total_rows", 0), signs)


def _attributes(table: Table) -> list[str]:
    return [name for name, content in table.columns.items() if content is Content.ATTRIBUTE]


def _own_type(spark_type: str) -> str:
    if re.fullmatch(r"\w*int|decimal\((?:\d|1[0-8]),0\)", spark_type):
        return "bigint"
    return "double" if NUMERIC.fullmatch(spark_type) else "string"


def _width(text: str, tidied: str) -> str:
    """The position in `_TYPES` of the narrowest that holds a value; null for a blank."""
    return (
        f"CASE WHEN {numbers.is_quantity(tidied)} THEN IF({numbers.is_whole(tidied)}, 0, 1)"
        f" WHEN NOT {labels.is_blank(text)} THEN 2 END"
    )


def _with_words_early_on(part: Part, names: Sequence[str]) -> list[str]:
    """The first rows show most attributes to be text, which spares a typed table the pass."""
    if not names:
        return []
    texts = {name: f"CAST({name} AS STRING)" for name in names}
    filled = {name: f"IF({labels.is_blank(text)}, NULL, {text})" for name, text in texts.items()}
    first = select(part.rows, filled).limit(_ROWS_PEEKED).collect()
    return [n for n in names if any(row[n] and not re.search(r"\d", row[n]) for row in first)]


def attribute_types(table: Table, parts: Sequence[Evidence]) -> dict[str, str]:
    """What holds the values of all parts; text if there are none."""
    return {
        name: max(
            (part.attributes[name] for part in parts if name in part.attributes),
            key=_TYPES.index,
            default="string",
        )
        for name in _attributes(table)
    }


def settle(
    request: Request, name: str, part: Part, own: Evidence, parts: Sequence[Evidence]
) -> str:
    """By the user's word, else the column's other rows, else the other such columns and parts."""
    table = request.table
    if name in part.plain and table.columns[name] is not Content.ATTRIBUTE:
        return PLAIN
    choice, column = CHOICES[table.columns[name]], own.columns[name]
    given: str | None = getattr(request.spelling, choice.setting)
    if given or not column.ambiguous_rows:
        return given or choice.options[0]

    def proven(evidence: Sequence[Evidence]) -> frozenset[str]:
        return frozenset().union(
            *(
                other.proven
                for each in evidence
                for other_name, other in each.columns.items()
                if CHOICES[table.columns[other_name]] is choice
                and each.attributes.get(other_name) != "string"
            )
        )

    options = column.proven or proven([own]) or proven(parts)
    if not options and choice is _MARK and part.machine_numbers:
        return "point"
    if len(options) == 1:
        return next(iter(options))
    raise ChurnError(
        f"{table.name}: {column.ambiguous_rows:,} value(s) of {request.finder.called(name)},"
        f" such as {column.ambiguous_sample!r}, could {choice.question}, and"
        f" {'other rows use both' if options else 'no row settles it'}.\n"
        f"Say which with {request.how_to_set(choice.setting, *choice.options)}."
    )
