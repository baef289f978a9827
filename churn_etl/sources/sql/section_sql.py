"""Applies a churn.toml section's `sql`, `where` and expressions, in that order.

Before each step, the text columns that it reads become numbers or times where their cells allow.

Terms used here:

- A *place* is a section's settings: where its rows are, and its `sql`, `where` and `types`. `types`
  declares columns as text, number or time. `[tables.NAME]` declares a place that `sql` can read.
- A *role* is a column that we need, such as `amount`. The user fills it with the name of a column,
  or with an *expression* in SQL.
- A `Request` has the settings for reading a place. Its `finder` chooses the columns to read.
- A *part* is a group of a table's files that are read the same way. Its *marks* are boolean columns
  that flag faulty rows and rows of totals. (A `CurrencyMark` is something else: a sign such as $.)
- A `TypedPart` is a part with the conversions that give the user's SQL its numbers and times.
- A `Usage` is one piece of parsed SQL, with what it does with each column.
- A *folded* name has only its letters and digits, in lower case.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from sqlglot import exp

from churn_etl.config.model import Business, TableLocation
from churn_etl.config.section import nearest
from churn_etl.engine.paths import shown
from churn_etl.engine.session import TIME_ZONE
from churn_etl.errors import ChurnError
from churn_etl.schema import Content, Table
from churn_etl.sources.column_names import ColumnFinder, EveryColumn, fold_name
from churn_etl.sources.formats.columnar import require_scalars, typed_part
from churn_etl.sources.malformed_files import fault_expressions, raise_for_faults
from churn_etl.sources.parts import (
    MALFORMED,
    MARKS,
    SAYS_TOTAL,
    Part,
    is_total,
    named,
    total_rows_warning,
)
from churn_etl.sources.reading import OpenedTable
from churn_etl.sources.request import Request
from churn_etl.sources.sql import queries
from churn_etl.sources.sql.checked_conversions import (
    VisibleColumns,
    catalog_tables,
    with_checked_conversions,
)
from churn_etl.sources.sql.column_types import TypedPart, column_names, give_types, proven_options
from churn_etl.sources.sql.column_usage import Usage, Use
from churn_etl.sources.sql.currency_handling import CurrencyHandling, marks_in_result
from churn_etl.sources.types.census import take_census
from churn_etl.sources.types.currencies import CurrencyMark, marks_in_column
from churn_etl.sources.types.infer_types import DATE, NUMBER, ValueKind
from churn_etl.sql import backticked, literal, union_all, where

_ROLE_KINDS = {Content.DATE: DATE, Content.NUMBER: NUMBER}
_ROLE_USES = {
    Content.KEY: Use.ID,
    **dict.fromkeys((Content.ATTRIBUTE, Content.LABEL, Content.NAME), Use.LABEL),
}
_RESULT, _IS_DATA = "_result", "_is_data"
_MOST_SELECTS_TO_REPEAT = 5


@dataclass
class SqlSteps:
    """Runs the SQL of one section, with the `[tables]` that its query names.

    It keeps what it learns about that section, so the caller must make a new one for each section.
    """

    business: Business
    # These build a place's request, and open its files or its table.
    request_for: Callable[[TableLocation, ColumnFinder], Request]
    open: Callable[[Request, TableLocation], OpenedTable]
    # The columns from which the section's dates and amounts come: DATE or NUMBER, by folded name.
    _date_and_amount_columns: dict[str, ValueKind] = field(default_factory=dict)
    # The section's `ColumnFinder.watched`, so that `currency=EUR` folders give a column.
    _watched: str | None = None
    # Evidence for the later check against mixed currencies, which the SQL may remove: the signs of
    # amounts that became numbers, and the values of currency columns that a query may drop.
    _amount_currencies: set[CurrencyMark] = field(default_factory=set)
    _dropped_currencies: set[CurrencyMark] = field(default_factory=set)
    _currency: CurrencyHandling = field(default_factory=CurrencyHandling)

    def apply(
        self, place: TableLocation, request: Request, expressions: Mapping[str, str]
    ) -> tuple[Request, OpenedTable]:
        """Runs the section's SQL, and returns an updated request and the resulting table.

        The table has one column for each role, and the request has the settings with which to
        convert those columns to standard types. `expressions` has the SQL of each role that is
        filled by an expression.
        """
        finder = request.finder
        self._watched = finder.watched
        request.session.pin({TIME_ZONE: request.zone})
        usages = {name: Usage(finder.keys[name], text) for name, text in expressions.items()}
        # First collect what the roles need, so that the query and the filter keep ids as text.
        later = Usage()
        for name, content in finder.table.columns.items():
            usage = usages.get(name) or Usage(text=backticked(finder.renames[name]))
            if content in _ROLE_KINDS:
                self._date_and_amount_columns |= dict.fromkeys(
                    map(fold_name, usage.names), _ROLE_KINDS[content]
                )
            elif content in _ROLE_USES:
                for source in usage.handed_on():
                    usage.add(source, _ROLE_USES[content])
            elif name == "quantity":
                self._currency.quantities = set(map(fold_name, usage.handed_on()))
            later.add_later_step(usage)
        own, opened = self._with_every_column(place, later, ())
        for name, usage in usages.items():
            typed = self._type_parts(opened, own, usage, usage.names)
            if finder.table.columns[name] is Content.NUMBER:
                self._currency.note(usage, self._date_and_amount_columns)
                self._note_signs(place.key, typed)
            opened = replace(opened, parts=[_with_result(own, t, usage, name) for t in typed])
        opened = self._with_declared_types(opened, own)
        if self._currency.converts:
            finder = replace(finder, watched=None)
        local = (finder.called(name) for name, usage in usages.items() if _formatted_times(usage))
        request = replace(
            request,
            finder=finder,
            spelling=own.spelling,
            local_times=frozenset(local),
            types=own.types,
        )
        parts = [_select_roles(part, request, expressions, opened.path) for part in opened.parts]
        # SQL that reads a currency column may have left signs behind, so that column decides.
        is_by_column = self._currency.filters or self._currency.joins or self._currency.converts
        marks = set() if is_by_column else self._amount_currencies
        if finder.watched and not any(map(finder.watches, parts[0].rows.columns)):
            marks |= self._dropped_currencies
        marks = {mark._replace(table=place.key) for mark in marks}
        return request, replace(opened, parts=parts, currencies=marks)

    def _with_every_column(
        self,
        place: TableLocation,
        later: Usage,
        outer: Sequence[str],
        inherited: Collection[str] = (),
    ) -> tuple[Request, OpenedTable]:
        """Returns a place's request, and all its columns after its `sql` and `where`.

        `later` says what the following steps do with the columns. The last two arguments are for a
        `[tables]` entry that a query reads. `outer` names that entry, and any entries whose queries
        led to it. `inherited` are the names in `place.types` that were copied from the query's
        section: they may be columns of another table, so this table need not have them.
        """
        request = self.request_for(place, ColumnFinder(Table(place.key, {})))
        query = Usage(f"{place.key}.sql", place.sql)
        condition = Usage(f"{place.key}.where", place.where)
        names = [*later.names, *query.names, *condition.names, *place.types]
        words = Table(place.key, dict.fromkeys(names, Content.TEXT))
        request = replace(request, finder=EveryColumn(words, watched=self._watched, reserved=MARKS))
        for name in later.names:
            condition.add(name, *later.uses(name) & {Use.LABEL})
        known: dict[str, str] = {}
        if place.sql:
            request, opened = self._run_query(
                place, request, query, [condition, later], outer, known
            )
        else:
            opened = self.open(request, place)
        for part in opened.parts:
            known |= column_names(part.rows)
        _require_columns(place.key, place.types.keys() - inherited, known)
        if place.where:
            # A column that later SQL rewrites as text says nothing about how the result is spelled.
            kinds = self._date_and_amount_columns.items()
            as_written = {name: kind for name, kind in kinds if Use.TEXT not in later.uses(name)}
            parts = [
                replace(
                    _filtered(request, typed, condition),
                    proven_before_where=cache(partial(proven_options, typed, request, as_written)),
                )
                for typed in self._type_parts(opened, request, condition, condition.names)
            ]
            opened = replace(opened, parts=parts)
        return request, opened

    def _with_declared_types(self, opened: OpenedTable, request: Request) -> OpenedTable:
        """Returns the table with each column in the `types` setting converted to its declared type.

        Columns that feed a date or an amount are left as they are, because their roles parse them.
        """
        if not (wanted := request.types.keys() - self._date_and_amount_columns.keys()):
            return opened
        typed = self._type_parts(opened, request, Usage(), wanted)
        parts = []
        for each in typed:
            each.values = {p: sql for p, sql in each.values.items() if fold_name(p[-1]) in wanted}
            parts.append(replace(each.part, rows=each.rows()))
        return replace(opened, parts=parts)

    def _type_parts(
        self, opened: OpenedTable, request: Request, usage: Usage, wanted: Iterable[str]
    ) -> list[TypedPart]:
        """Returns the parts with types for the `wanted` columns, for the SQL in `usage` to read."""
        typed = []
        for part in opened.parts:
            is_other = " OR ".join([*part.fault_marks, self._is_total(part)])
            typed.append(TypedPart(part, f"NOT coalesce({is_other}, false)"))
        give_types(
            typed, request, usage, set(map(fold_name, wanted)), self._date_and_amount_columns
        )
        return typed

    def _is_total(self, part: Part) -> str:
        """Returns SQL for whether a row holds totals: it starts like "Total", and has no date.

        The SQL is `false` if no column of the part feeds a date role.
        """
        days = [
            backticked(n)
            for n in part.rows.columns
            if self._date_and_amount_columns.get(fold_name(n)) is DATE
        ]
        return (days and is_total(part, days)) or "false"

    def _note_signs(self, key: str, typed: Sequence[TypedPart]) -> None:
        """Records the signs that amounts lose, as "$5" becomes 5. `key` is the section's name."""
        for column in (column for each in typed for column in each.columns.values()):
            if self._date_and_amount_columns.get(fold_name(column.called)) is NUMBER:
                self._amount_currencies |= {CurrencyMark(key, mark) for mark in column.currencies}

    def _run_query(
        self,
        place: TableLocation,
        request: Request,
        usage: Usage,
        later: Sequence[Usage],
        outer: Sequence[str],
        known: dict[str, str],
    ) -> tuple[Request, OpenedTable]:
        """Returns the request for the result of a place's `sql`, and that result as one part.

        `usage` is the parsed query, and `later` says what the following steps do with its result.
        Each `[tables]` entry that the query names is opened and typed first, and its columns' names
        are added to `known`, by folded name. `outer` names the entries that are already being
        opened. The query looks for those names in Spark's catalog instead.
        """
        named_here = [*usage.names]
        # In the query of [tables.x], the name x means the catalog's table, and not the entry
        # itself.
        tables = {
            name: own
            for name, own in self.business.tables.items()
            if name.lower() in map(str.lower, named_here) and name not in outer
        }
        # Trace each date and amount back to the columns from which the query computes it.
        for name, kind in [*self._date_and_amount_columns.items()]:
            self._date_and_amount_columns = (
                dict.fromkeys(usage.sources([name]), kind) | self._date_and_amount_columns
            )
        self._currency.note(usage, self._date_and_amount_columns)
        for step in later:
            usage.add_later_step(step)
        inputs, frames = {}, {}
        currencies: dict[tuple[str, str], set[CurrencyMark]] = {}
        texts = {name for name, kind in request.types.items() if kind == "text"}
        for name, table in tables.items():
            inheriting = replace(
                table,
                spelling=table.spelling.with_defaults_from([place.spelling]),
                types={**place.types, **table.types},
            )
            inherited = place.types.keys() - table.types.keys()
            own, opened = self._with_every_column(inheriting, usage, (*outer, name), inherited)
            opened, by_column = self._without_marks(opened, own, usage)
            inputs[name] = opened
            currencies |= {(name, column): marks for column, marks in by_column.items()}
            typed = self._type_parts(
                opened, own, usage, [*named_here, *self._date_and_amount_columns, *own.types]
            )
            self._note_signs(place.key, typed)
            frames[name] = _as_one_frame(typed)
            self._currency.note_table(name, column_names(frames[name]).keys())
            texts |= {name for name, kind in own.types.items() if kind == "text"}
            for part in opened.parts:
                known |= column_names(part.rows)
        self._dropped_currencies.update(marks_in_result(usage, currencies))
        # The tables' columns have been converted, so their declarations are dropped. Only columns
        # declared as text keep theirs, also under the query's aliases for them.
        types = {name: kind for name, kind in request.types.items() if name not in known}
        types |= {alias: "text" for name in texts for alias in usage.aliases(name)}
        size = sum(opened.size for opened in inputs.values())
        request.session.size_shuffles(size)
        remedy = f"{queries.SQL_REMEDY} It may name what [tables.NAME] declares."
        with queries.explaining(usage.key, remedy):
            catalog = catalog_tables(request.session.spark, usage, frames)
            query = with_checked_conversions(usage, VisibleColumns.of(frames.values(), catalog))
            query = request.session.translate_query(usage.key, query, frames)
            rows = queries.run(request.session.spark, query, frames)
            if _is_elaborate(usage):
                rows = _computed_once(request, rows)
        parts = [(name, part) for name, opened in inputs.items() for part in opened.parts]
        described = "; ".join(f"{name}: {part.description}" for name, part in parts)
        part = typed_part(request, rows, usage.key, f"a query over {described or 'the catalog'}")
        versions = [opened.version for opened in inputs.values()]
        # The result takes the tables' date order, decimal mark and time zone, where the tables
        # agree and the section sets none.
        spelling = request.spelling.with_defaults_from(
            [table.spelling for table in tables.values()]
        )
        if any(self._date_and_amount_columns.get(name) is DATE for name in _formatted_times(usage)):
            spelling = replace(spelling, source_zone=None)
        return replace(request, spelling=spelling, types=types), OpenedTable(
            usage.key,
            "sql",
            size,
            [replace(part, is_typed=all(each.is_typed for _, each in parts))],
            versions[0] if len(versions) == 1 else None,
            [warning for opened in inputs.values() for warning in opened.warnings],
        )

    def _without_marks(
        self, opened: OpenedTable, request: Request, usage: Usage
    ) -> tuple[OpenedTable, dict[str, set[CurrencyMark]]]:
        """Returns the table without its marks, ready for the query in `usage` to read.

        The query would discard the marks. So this raises now for a faulty row, and drops rows of
        totals now, with a warning. It also returns the values of each currency column, which the
        query may drop. Runs at most one Spark job for each part.
        """
        parts, total_rows = [], 0
        currencies: dict[str, set[CurrencyMark]] = defaultdict(set)
        for part in opened.parts:
            total, types = self._is_total(part), dict(part.rows.dtypes)
            has_amounts = any(
                self._date_and_amount_columns.get(fold_name(name)) is NUMBER for name in types
            )
            watched = [
                name
                for name in filter(request.finder.watches, types)
                if (has_amounts or self._currency.joins)
                and types[name] == "string"
                and not usage.is_tested(name, in_joins=False)
            ]
            cells = {name: f"substr({backticked(name)}, 1, 40)" for name in watched}
            if MALFORMED in types:
                cells[MALFORMED] = where(MALFORMED, "''")
            if part.marks:
                # Spark refuses a query that reads only a JSON file's column of corrupt records. So
                # read one other column too, and ignore its count.
                cells["_any"] = where(f"{backticked(part.rows.columns[0])} IS NULL", "''")
                cells[SAYS_TOTAL] = where(total, "''")
            faults = fault_expressions(part, request)
            found = take_census(part.rows, {}, cells | faults).values
            raise_for_faults(found, request, opened.path)
            if malformed := found.get(MALFORMED):
                raise ChurnError(
                    f"{request.section}: {malformed.total():,} row(s) of {shown(opened.path)} do"
                    " not fit its header or syntax.\nQuote values that hold the separator, or mend"
                    " the lines."
                )
            for name in watched:
                currencies[name] |= marks_in_column("", found[name])
            total_rows += found[SAYS_TOTAL].total() if part.marks else 0
            parts.append(replace(part, rows=part.rows.where(f"NOT {total}").drop(*part.marks)))
        warnings = [*opened.warnings, *total_rows_warning(request.table.name, total_rows)]
        return replace(opened, parts=parts, warnings=warnings), currencies


def _is_elaborate(query: Usage) -> bool:
    """Returns whether a query is too costly to repeat: it has a window, or many SELECTs."""
    selects = sum(isinstance(node, exp.Select) for node in query.nodes)
    return selects > _MOST_SELECTS_TO_REPEAT or bool(query.columns_in(exp.Window))


def _computed_once(request: Request, rows: DataFrame) -> DataFrame:
    """Returns a query's rows, computed once if the engine can do that.

    Otherwise every later step would carry the query's long plan, and work through it again.
    """
    # A join may give two columns the same name.
    numbered = rows.toDF(*(f"_c{at}" for at in range(len(rows.columns))))
    return request.session.engine.detached(numbered).toDF(*rows.columns)


def _require_columns(key: str, declared: Iterable[str], known: Mapping[str, str]) -> None:
    """Raises if the `types` setting of the section `key` declares a column that does not exist.

    `known` has the name of each column that does exist, by its folded name.
    """
    for name in sorted(declared):
        if fold_name(name) not in known:
            close = nearest(name, known.values())
            hint = f"Did you mean {close}?" if close else "Correct the name, or remove it."
            raise ChurnError(f"{key}.types names {name!r}, and there is no such column.\n{hint}")


def _formatted_times(usage: Usage) -> set[str]:
    """Returns the folded names of the columns that SQL passes to from_unixtime or date_format.

    The SQL runs in the business's time zone, so the text that those functions write is in that
    zone.
    """
    return usage.columns_in(exp.UnixToStr, exp.TimeToStr)


def _as_one_frame(typed: Sequence[TypedPart]) -> DataFrame:
    """Returns the union of the parts, with the columns that they all have."""
    frames = [each.rows() for each in typed]
    shared = set.intersection(*({name.lower() for name in frame.columns} for frame in frames))
    columns = [backticked(name) for name in frames[0].columns if name.lower() in shared]
    return union_all(frame.select(*columns) for frame in frames)


def _with_result(request: Request, typed: TypedPart, usage: Usage, name: str = "") -> Part:
    """Returns the part with the value of the SQL in `usage` added, as `_result<name>`.

    `name` is the role that the SQL fills, or empty for `where`. The SQL sees typed columns, but the
    returned part keeps them as the file has them, because the roles parse them later.
    """
    rows = typed.part.rows
    kept = {f"_kept{at}": F.col(backticked(column)) for at, column in enumerate(rows.columns)}
    with queries.explaining(usage.key):
        seen = rows.select(*typed.projection(), *named(kept), F.expr(typed.is_data).alias(_IS_DATA))
        text = with_checked_conversions(usage, VisibleColumns.of([seen]))
        value = F.expr(request.session.translate_expression(usage.key, text, seen))
        if queries.can_stop(text) and typed.part.marks:
            # Skip faulty rows and rows of totals, so that a bad cell in one cannot stop the run.
            # They are rejected or dropped later.
            value = F.when(F.col(_IS_DATA), value)
        # Selected beside the other columns, so that the engine refuses an aggregate.
        both = seen.select(*kept, value)
        return replace(typed.part, rows=queries.analysed(both.toDF(*rows.columns, _RESULT + name)))


def _filtered(request: Request, typed: TypedPart, usage: Usage) -> Part:
    """Returns the part with the rows that `where` keeps. `usage` is that condition, parsed.

    Raises if the condition is null for a row, as `status <> 'trial'` is when the status is blank.
    SQL would drop such a row silently. Runs a Spark job.
    """
    part = _with_result(request, typed, usage)
    # A faulty row is kept, to be rejected later: its cells cannot say whether it is wanted.
    with queries.explaining(usage.key):
        wanted = queries.analysed(part.rows.where(" OR ".join([_RESULT, *part.fault_marks])))
    tested = [n for n in typed.part.rows.columns if fold_name(n) in map(fold_name, usage.names)]
    blanks = [
        where(f"{typed.values.get((name,), backticked(name))} IS NULL", literal(name))
        for name in tested
    ]
    undecided = where(
        f"{_RESULT} IS NULL AND {typed.is_data}",
        f"concat_ws(' and ', {', '.join(blanks) or 'NULL'})",
    )
    if found := take_census(part.rows, {}, {"blank": undecided}).values["blank"]:
        blank = found.most_common(1)[0][0]
        cause = f"{blank} is blank" if blank else f"{' or '.join(tested)} cannot be compared"
        raise ChurnError(
            f"{usage.key} is neither true nor false for {found.total():,} row(s), in which {cause}."
            f'\nTo keep them, write where = "coalesce({usage.text.strip()}, true)"; to'
            " leave them out, use false in place of true."
        )
    return replace(part, rows=wanted.drop(_RESULT))


def _select_roles(part: Part, request: Request, expressions: Mapping[str, str], path: str) -> Part:
    """Returns the part with one column for each role, named for that role, and the marks.

    Watched currency columns, which the finder reads to check for mixed currencies, are kept too.
    For each role in `expressions`, the caller must have added its column with `_with_result`.
    """
    finder, results = request.finder, {name: _RESULT + name for name in expressions}
    by_name = {name: kind for name, kind in finder.table.columns.items() if name not in results}
    theirs = [name for name in part.rows.columns if name not in (*MARKS, *results.values())]
    found = replace(finder, table=replace(finder.table, columns=by_name)).positions(theirs, path)
    chosen = {name: theirs[at] for name, at in found.items()} | results
    rows = part.rows.select(
        *named({n: F.col(backticked(own)) for n, own in chosen.items()}), *part.marks
    )
    require_scalars(request, dict(rows.dtypes), path)
    clocks = frozenset(name for name, own in chosen.items() if own in part.wall_clock)
    return replace(part, rows=rows, wall_clock=clocks)
