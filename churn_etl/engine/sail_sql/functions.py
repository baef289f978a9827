"""The functions that Sail may run for the user, by the types of their arguments.

An entry such as `"datediff(date, date)": (INT, ...)` says that Spark casts both arguments to dates
and returns an int. The words in brackets are keys of `PARAMETERS`. The entry's text is Sail's SQL,
in which {0} is the first argument after that cast, and {all} is all of them. An entry may also be a
Python function, which gets the arguments after the same casts.

- A `Value` is a piece of SQL for Sail, with the type that Spark would give it and, for a literal,
  its Python value. `VOID` is the type of a bare NULL. `kind_of` gives a type's name without its
  size, and "whole" for every integer type.
- `cast` converts a value as Spark would, and `typed` only states the type of some SQL with a CAST.
  `as_key` returns a value in a form that Sail compares as Spark does.
- `with_utc_tag` makes a `Value` of SQL that reads a column or calls one of Sail's own functions.
  It tags a timestamp as UTC, since Sail reads a date or an hour in the zone of the tag.
- A **clock** is a timestamp shifted so that, read in UTC, it shows the session's local time.
- Where Sail could answer differently, the whole run is handed to Spark. `left_to_spark` is the
  error that does so at once. `stop_sql` is SQL that does so by stopping the query at such a cell,
  and `may_stop` says whether a value holds any.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from zoneinfo import available_timezones

from pyspark.sql import types as T

from churn_etl.engine.sail_sql import arithmetic, patterns, times
from churn_etl.engine.sail_sql.casts import (
    MOST_DIGITS,
    as_key,
    cast,
    comparable,
    in_common_type,
    kind_of,
)
from churn_etl.engine.sail_sql.values import (
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    LONG,
    TEXT,
    TIMESTAMP,
    VOID,
    Value,
    left_to_spark,
    literal_text,
    may_stop,
    sail_literal,
    stop_sql,
    text_literal,
    typed,
    with_utc_tag,
)
from churn_etl.errors import Unsupported

# A result's type and its SQL, or a function that returns the result. The type None stands for that
# of the first argument.
Entry = tuple[T.DataType | None, str] | Callable[..., Value]

_TEXTS = T.ArrayType(TEXT)
_ISO_PATTERN = text_literal("yyyy-MM-dd HH:mm:ss")
# The names that Spark has for each unit to which it truncates.
TRUNCATIONS = {
    **dict.fromkeys(("year", "yyyy", "yy"), "year"),
    **dict.fromkeys(("month", "mon", "mm"), "month"),
    **{unit: unit for unit in ("quarter", "week", "day", "hour", "minute", "second")},
}
# The fields of `extract` and `date_part`, each with the function that gives it.
FIELDS = {
    **{name: name for name in ("year", "quarter", "month", "day", "hour", "minute", "dayofweek")},
    "week": "weekofyear",
    "dow": "dayofweek",
    "doy": "dayofyear",
}


def _taking(kinds: str, convert: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """Returns a function that applies `convert` to a null, or to a value of one of these `kinds`.

    `kinds` holds names from `kind_of`, between spaces. Any other type is left to Spark.
    """

    def converted(value: Value) -> Value:
        if kind_of(value.type) not in (*kinds.split(), "void"):
            raise left_to_spark(f"an argument of type {value.type.simpleString()}")
        return convert(value)

    return converted


def _clock(value: Value) -> Value:
    """Returns the value as a clock, from which Sail reads the session's local date and time."""
    return Value(times.clock(cast(value, TIMESTAMP).sql), TIMESTAMP)


def _literal(value: Value) -> Value:
    """Returns an argument that must be a text literal."""
    literal_text(value, "an argument")
    return value


def _count(value: Value) -> Value:
    """Returns an argument that must be a literal whole number, 0 or more."""
    if not isinstance(value.literal, int) or value.literal < 0:
        raise left_to_spark("an argument that is not a whole number in digits")
    return value


def _zone(value: Value) -> Value:
    """Returns an argument that must be the literal 'UTC' or a zone such as 'Europe/Paris'."""
    name = literal_text(value, "a time zone")
    if name != "UTC" and not ("/" in name and name in available_timezones()):
        raise left_to_spark(f"the time zone {name!r}")
    return value


def _not_void(value: Value) -> Value:
    """Returns an argument that must be a single typed value: no bare NULL, array, map or struct."""
    if not isinstance(value.type, T.AtomicType):
        raise left_to_spark(f"an argument of type {value.type.simpleString()}")
    return value


# How an argument of each kind is checked and cast.
PARAMETERS: dict[str, Callable[[Value], Value]] = {
    "any": lambda value: value,
    "scalar": _not_void,
    "text": partial(cast, to=TEXT),
    "boolean": _taking("boolean", partial(cast, to=BOOLEAN)),
    "number": arithmetic.as_number,
    "double": lambda value: cast(arithmetic.as_number(value), DOUBLE),
    "int": _taking("whole", partial(cast, to=INT)),
    "long": _taking("whole", partial(cast, to=LONG)),
    "date": _taking("date timestamp timestamp_ntz string", partial(cast, to=DATE)),
    "timestamp": _taking("date timestamp string", partial(cast, to=TIMESTAMP)),
    "clock": _taking("date timestamp string", _clock),
    "array": _taking("array", lambda value: cast(value, _TEXTS) if value.type == VOID else value),
    # These must be literals.
    "count": _count,
    "zone": _zone,
    **dict.fromkeys(("word", "unit", "regex", "replacement", "pattern"), _literal),
}


def _word(value: Value, known: Mapping[str, object]) -> str:
    """Returns a literal unit, such as 'MONTH', in lower case. It must be a key of `known`."""
    word = str(value.literal).lower()
    if word not in known:
        raise left_to_spark(f"the unit {value.literal}")
    return word


def _of_common_type(name: str, *values: Value, promotes_to_text: bool = True) -> Value:
    """Returns a call of the function `name`, with all its arguments cast to their common type.

    With `promotes_to_text`, a mix such as text and a number becomes text. Without it, such a mix is
    left to Spark.
    """
    alike = in_common_type(values, promotes_to_text=promotes_to_text)
    return Value(f"{name}({', '.join(value.sql for value in alike)})", alike[0].type)


def _coalesce(*values: Value) -> Value:
    """Returns the first of the values that is not null."""
    if any(map(may_stop, values[1:])):
        # Sail's coalesce may compute a later argument that it does not need. A CASE does not.
        return case([call("isnotnull", [value]) for value in values[:-1]], values)
    return _of_common_type("coalesce", *values)


def _extreme(name: str, *values: Value) -> Value:
    """Returns `greatest` or `least` of the values. These never turn a number into text."""
    return _of_common_type(name, *map(as_key, values), promotes_to_text=False)


def case(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """Returns a CASE. `results` has one value for each condition, and then the ELSE."""
    *alike, otherwise = in_common_type(results)
    if otherwise.type == BOOLEAN and any(map(may_stop, [*conditions[1:], *results])):
        # Sail turns a CASE of booleans into AND and OR, and then computes every branch.
        numbers = case(conditions, [cast(result, INT) for result in (*alike, otherwise)])
        return Value(f"({numbers.sql} = 1)", BOOLEAN)
    branches = (
        f"WHEN {PARAMETERS['boolean'](condition).sql} THEN {result.sql}"
        for condition, result in zip(conditions, alike, strict=True)
    )
    return Value(f"CASE {' '.join(branches)} ELSE {otherwise.sql} END", otherwise.type)


def _nullif(value: Value, other: Value) -> Value:
    """Returns null if the two values are equal, and otherwise the first."""
    left, right = comparable(value, other)
    return case([Value(f"({left.sql} = {right.sql})", BOOLEAN)], [Value("NULL", VOID), value])


def _floor_or_ceil(name: str, number: Value) -> Value:
    """Returns `floor` or `ceil`, with Spark's type: a decimal for a decimal, and else a bigint."""
    if isinstance(own := number.type, T.DecimalType):
        digits = own.precision - own.scale + (own.scale > 0)
        return typed(f"{name}({number.sql})", T.DecimalType(digits, 0))
    if kind_of(number.type) == "whole":
        return cast(number, LONG)
    # The cast to a bigint drops the decimals, and stops the query at a number that is too large.
    # `step` then corrects the result by one where that cast went the wrong way.
    whole, exact = cast(cast(number, DOUBLE), LONG).sql, cast(number, DOUBLE).sql
    step = f"IF({exact} < {whole}, -1, 0)" if name == "floor" else f"IF({exact} > {whole}, 1, 0)"
    return typed(f"({whole} + {step})", LONG)


def _pmod(dividend: Value, divisor: Value) -> Value:
    """Returns Spark's `pmod` of whole numbers: pmod(-1, 12) is 11, where -1 % 12 is -1."""
    remainder = arithmetic.calculate(dividend, "%", divisor)
    if kind_of(remainder.type) != "whole":
        raise left_to_spark("pmod of anything but whole numbers")
    shifted = f"({remainder.sql} + {divisor.sql}) % nullif({divisor.sql}, 0)"
    return typed(f"IF({remainder.sql} < 0, {shifted}, {remainder.sql})", remainder.type)


def _substring(text: Value, position: Value, length: Value | None = None) -> Value:
    """Returns Spark's `substr`. Positions count from 1, or from the end if negative; 0 is 1."""
    at = position.sql
    if not (isinstance(position.literal, int) and position.literal > 0):
        at = f"IF({at} < 0, length({text.sql}) + {at} + 1, IF({at} = 0, 1, {at}))"
    start = f"IF({at} < 1, 1, {at})"
    if length is None:
        return typed(f"IF({position.sql} IS NULL, NULL, substr({text.sql}, {start}))", TEXT)
    # A start before the text uses up some of the length.
    count = f"(CAST({length.sql} AS BIGINT) + {at} - {start})"
    return typed(f"substr({text.sql}, {start}, IF({count} < 0, 0, {count}))", TEXT)


# Spark's regular expressions are Java's, and Sail's are Rust's. In the next four functions,
# `rust_regex` rewrites one for Sail. With `must_consume`, it refuses one that can match empty text.
# `searchable` wraps the text so that the query stops where a $ would match differently.
def _split(text: Value, regex: Value) -> Value:
    """Returns the array of the text's parts between matches of a Java regular expression."""
    java = str(regex.literal)
    rust = patterns.rust_regex(java, must_consume=True)
    return Value(f"split({patterns.searchable(text.sql, java)}, {rust})", _TEXTS)


def _rlike(text: Value, regex: Value) -> Value:
    """Returns whether a Java regular expression matches anywhere in the text."""
    java = str(regex.literal)
    found = f"regexp_like({patterns.searchable(text.sql, java)}, {patterns.rust_regex(java)})"
    return Value(found, BOOLEAN)


def _regexp_extract(text: Value, regex: Value, group: Value | None = None) -> Value:
    """Returns what a group of a Java regular expression matched. The default is group 1."""
    java, index = str(regex.literal), int(group.sql) if group else 1
    rust = patterns.rust_regex(java)
    if index > re.compile(java).groups:
        raise left_to_spark(f"the pattern {java!r}, which has no group {index}")
    return Value(f"regexp_extract({patterns.searchable(text.sql, java)}, {rust}, {index})", TEXT)


def _regexp_replace(text: Value, regex: Value, replacement: Value) -> Value:
    """Returns the text with every match of a Java regular expression replaced."""
    java = str(regex.literal)
    rust = patterns.rust_regex(java, must_consume=True)
    new = patterns.rust_replacement(str(replacement.literal), java)
    return Value(f"regexp_replace({patterns.searchable(text.sql, java)}, {rust}, {new})", TEXT)


def _sha2(text: Value, bits: Value) -> Value:
    """Returns the SHA-256 or SHA-512 of a text, in hexadecimal. Any other is left to Spark."""
    if bits.literal not in (256, 512) or text.type != TEXT:
        raise left_to_spark("sha2, unless it hashes text to 256 or 512 bits")
    return Value(f"sha2({text.sql}, {bits.sql})", TEXT)


def _array(*values: Value) -> Value:
    """Returns an array of the values, cast to their common type."""
    alike = in_common_type(values)
    return Value(f"array({', '.join(v.sql for v in alike)})", T.ArrayType(_not_void(alike[0]).type))


def _item_type(array: Value) -> T.DataType:
    """Returns the type of an array's items. The caller must pass a value of an array type."""
    assert isinstance(array.type, T.ArrayType)
    return array.type.elementType


def element_at(array: Value, position: Value) -> Value:
    """Returns an array's item, counted from 1 or, if the position is negative, from the end.

    A position beyond the array gives null.
    """
    if position.literal == 0:
        raise left_to_spark("element_at with the position 0")
    return with_utc_tag(f"try_element_at({array.sql}, {position.sql})", _item_type(array))


def _array_join(array: Value, separator: Value) -> Value:
    """Returns an array's texts joined by the separator. Any other array is left to Spark."""
    if _item_type(array) != TEXT:
        raise left_to_spark("array_join of anything but text")
    return Value(f"array_join({array.sql}, {separator.sql})", TEXT)


def _sequence(first: Value, last: Value) -> Value:
    """Returns the array of the whole numbers from `first` to `last`, both included."""
    first, last = in_common_type([first, last])
    if kind_of(first.type) != "whole":
        raise left_to_spark("a sequence of anything but whole numbers")
    return Value(f"sequence({first.sql}, {last.sql})", T.ArrayType(first.type))


def _formatted(clock: Value, pattern: Value) -> Value:
    """Returns a clock as text, by a date pattern such as 'yyyy-MM'."""
    # Called only to refuse a pattern that Sail may not write as Spark does.
    patterns.date_regex(str(pattern.literal))
    return Value(f"date_format({clock.sql}, {pattern.sql})", TEXT)


def _from_unixtime(seconds: Value, pattern: Value = _ISO_PATTERN) -> Value:
    """Returns seconds since 1970 as text, in the session's time zone."""
    return _formatted(_clock(cast(seconds, LONG)), pattern)


def _to_timestamp(value: Value, pattern: Value) -> Value:
    """Returns text parsed as a timestamp by a date pattern, or null if it does not fit.

    With the pattern 'd/M/yyyy', '1/3/2025' fits plainly, and Sail parses it. '001/3/2025' only
    nearly fits: Spark might accept it, so it stops the query, and the run is handed to Spark.
    'soon' gives null. A value that is already a date or a timestamp is only cast.
    """
    if value.type in (DATE, TIMESTAMP):
        # Spark ignores the pattern.
        return cast(value, TIMESTAMP)
    if value.type not in (TEXT, VOID):
        raise left_to_spark(f"a date pattern for {value.type.simpleString()}")
    text, fits = cast(value, TEXT).sql, patterns.date_regex(str(pattern.literal))
    # Rare spellings are a year with a sign or more digits, and a one-letter field, such as d, with
    # any number of digits.
    loosely = patterns.date_regex(str(pattern.literal), with_rare_spellings=True)
    parsed = with_utc_tag(f"try_to_timestamp({text}, {pattern.sql})", TIMESTAMP).sql
    return Value(
        f"CASE WHEN {text} RLIKE {sail_literal(f'^{fits}$')} THEN {parsed}"
        f" WHEN {text} RLIKE {sail_literal(f'(?i)^{loosely}$')}"
        f" THEN {stop_sql(f'text that nearly fits the pattern {pattern.literal}')} END",
        TIMESTAMP,
    )


def _unix_timestamp(value: Value, pattern: Value = _ISO_PATTERN) -> Value:
    """Returns the whole seconds since 1970 of a time, or of text in this date pattern."""
    return Value(f"({times.microseconds(_to_timestamp(value, pattern).sql)} DIV 1000000)", LONG)


def _trunc(day: Value, unit: Value) -> Value:
    """Returns the first day of the date's week, month, quarter or year."""
    name = TRUNCATIONS[_word(unit, TRUNCATIONS)]
    if name not in (*times.MONTHS, "week"):
        raise left_to_spark(f"trunc to the unit {unit.literal}, which gives null")
    return typed(f"date_trunc('{name}', {times.midnight(day.sql)})", DATE)


def _date_trunc(unit: Value, time: Value) -> Value:
    """Returns the start of the time's hour, day or other unit, in the session's time zone."""
    name = TRUNCATIONS[_word(unit, TRUNCATIONS)]
    clock = f"date_trunc('{name}', {times.clock(time.sql)})"
    # Both branches turn the clock back into a timestamp. If that local time occurs twice, as when
    # daylight saving ends, `instant` takes the earlier, and `with_clock` keeps the offset of
    # `time`.
    is_by_date = name in (*times.MONTHS, "week")
    return Value(
        times.instant(clock) if is_by_date else times.with_clock(time.sql, clock), TIMESTAMP
    )


def _timestampadd(unit: Value, count: Value, time: Value) -> Value:
    """Returns the time plus `count` of a unit, such as 3 months."""
    name = _word(unit, times.MONTHS | times.MICROSECONDS)
    later = times.plus_interval(time.sql, count.sql, name)
    if name in ("hour", "minute", "second"):
        # Spark's releases differ in whether 24 hours are elapsed time or a day on the clock. That
        # matters across a change of daylight saving time, so the query stops there.
        elapsed = times.plus_microseconds(time.sql, times.duration(count.sql, name))
        stop = stop_sql(f"a day or more of {name}s across a change of the clocks")
        later = f"CASE WHEN {later} <> {elapsed} THEN {stop} ELSE {elapsed} END"
    return Value(later, TIMESTAMP)


def _timestampdiff(unit: Value, start: Value, end: Value) -> Value:
    """Returns the number of whole units, such as days, from one clock to another."""
    name = _word(unit, times.MONTHS | times.MICROSECONDS)
    return typed(times.whole_units_between(name, start.sql, end.sql), LONG)


def _make_date(year: Value, month: Value, day: Value) -> Value:
    """Returns the date with these parts, or null if there is none, as for 30 February.

    Sail's own function fails on such a date, so this builds the date's text and parses that.
    """
    dash = text_literal("-")
    written = call("concat", [year, dash, month, dash, day]).sql
    stop = stop_sql("a year before 1000 or after 9999")
    return Value(
        f"CASE WHEN {year.sql} NOT BETWEEN 1000 AND 9999 THEN {stop}"
        f" WHEN {month.sql} BETWEEN 1 AND 12 AND {day.sql} BETWEEN 1 AND 31"
        f" THEN try_cast({written} AS DATE) END",
        DATE,
    )


# The second argument, a length, with a negative one taken for 0, as Spark takes it.
_NOT_BELOW_ZERO = "IF({1} < 0, 0, {1})"

FUNCTIONS: dict[str, Entry] = {
    # Conditions
    "if(boolean, any, any)": lambda condition, *results: case([condition], results),
    "coalesce(any...)": _coalesce,
    "ifnull(any, any)": _coalesce,
    "nullif(scalar, scalar)": _nullif,
    "isnull(any)": (BOOLEAN, "({0} IS NULL)"),
    "isnotnull(any)": (BOOLEAN, "({0} IS NOT NULL)"),
    "greatest(any, any...)": partial(_extreme, "greatest"),
    "least(any, any...)": partial(_extreme, "least"),
    "raise_error(text)": lambda message: Value(f"raise_error({message.sql})", VOID),
    # Casts
    "string(any)": partial(cast, to=TEXT),
    "int(any)": partial(cast, to=INT),
    "bigint(any)": partial(cast, to=LONG),
    "double(any)": partial(cast, to=DOUBLE),
    "date(any)": partial(cast, to=DATE),
    "timestamp(any)": partial(cast, to=TIMESTAMP),
    # Numbers
    "abs(number)": (None, "abs({0})"),
    "sign(double)": (DOUBLE, "signum({0})"),
    "floor(number)": partial(_floor_or_ceil, "floor"),
    "ceil(number)": partial(_floor_or_ceil, "ceil"),
    "round(number)": lambda number: arithmetic.rounded(number, 0),
    "round(number, count)": lambda number, digits: arithmetic.rounded(number, digits.literal),
    "mod(any, any)": lambda dividend, divisor: arithmetic.calculate(dividend, "%", divisor),
    "pmod(scalar, scalar)": _pmod,
    "pow(double, double)": (DOUBLE, "pow({0}, {1})"),
    # Text
    "length(text)": (INT, "length({0})"),
    "lower(text)": (TEXT, "lower({0})"),
    "upper(text)": (TEXT, "upper({0})"),
    "trim(text)": (TEXT, "trim({0})"),
    "ltrim(text)": (TEXT, "ltrim({0})"),
    "rtrim(text)": (TEXT, "rtrim({0})"),
    "left(text, int)": (TEXT, f"left({{0}}, {_NOT_BELOW_ZERO})"),
    "right(text, int)": (TEXT, f"right({{0}}, {_NOT_BELOW_ZERO})"),
    "lpad(text, int, text)": (TEXT, f"lpad({{0}}, {_NOT_BELOW_ZERO}, {{2}})"),
    "rpad(text, int, text)": (TEXT, f"rpad({{0}}, {_NOT_BELOW_ZERO}, {{2}})"),
    "substr(text, int)": _substring,
    "substr(text, int, int)": _substring,
    "substring_index(text, text, int)": (TEXT, "substring_index({0}, {1}, {2})"),
    "split_part(text, text, int)": (TEXT, "split_part({0}, {1}, {2})"),
    "concat(text...)": (TEXT, "concat({all})"),
    "concat_ws(word, text...)": (TEXT, "concat_ws({all})"),
    "contains(text, text)": (BOOLEAN, "contains({0}, {1})"),
    "startswith(text, text)": (BOOLEAN, "startswith({0}, {1})"),
    "endswith(text, text)": (BOOLEAN, "endswith({0}, {1})"),
    "instr(text, text)": (INT, "instr({0}, {1})"),
    "locate(text, text)": (INT, "instr({1}, {0})"),
    "replace(text, text)": (TEXT, "replace({0}, {1}, '')"),
    "replace(text, text, text)": (TEXT, "replace({0}, {1}, {2})"),
    "translate(text, word, word)": (TEXT, "translate({0}, {1}, {2})"),
    "rlike(text, regex)": _rlike,
    "regexp_extract(text, regex)": _regexp_extract,
    "regexp_extract(text, regex, count)": _regexp_extract,
    "regexp_replace(text, regex, replacement)": _regexp_replace,
    "split(text, regex)": _split,
    "md5(scalar)": lambda text: Value(f"md5({_taking('string', _not_void)(text).sql})", TEXT),
    "sha2(scalar, count)": _sha2,
    # Arrays
    "array(any...)": _array,
    "sequence(scalar, scalar)": _sequence,
    "size(array)": (INT, "coalesce(array_size({0}), -1)"),
    "element_at(array, int)": element_at,
    "array_join(array, word)": _array_join,
    # Dates and times
    "current_date()": (DATE, times.clock(times.in_utc("current_timestamp()"))),
    "year(date)": (INT, "year({0})"),
    "quarter(date)": (INT, "quarter({0})"),
    "month(date)": (INT, "month({0})"),
    "day(date)": (INT, "day({0})"),
    "dayofweek(date)": (INT, "dayofweek({0})"),
    "dayofyear(date)": (INT, "dayofyear({0})"),
    "weekofyear(date)": (INT, "weekofyear({0})"),
    "hour(clock)": (INT, "hour({0})"),
    "minute(clock)": (INT, "minute({0})"),
    "date_part(unit, scalar)": lambda field, time: call(FIELDS[_word(field, FIELDS)], [time]),
    "make_date(int, int, int)": _make_date,
    "last_day(date)": (DATE, "last_day({0})"),
    "date_add(date, int)": (DATE, "date_add({0}, {1})"),
    "date_sub(date, int)": (DATE, "date_sub({0}, {1})"),
    "add_months(date, int)": (DATE, "add_months({0}, {1})"),
    "datediff(date, date)": (INT, "datediff({0}, {1})"),
    "months_between(timestamp, timestamp)": (DOUBLE, times.months_between("{0}", "{1}")),
    "timestampadd(unit, int, timestamp)": _timestampadd,
    "timestampdiff(unit, clock, clock)": _timestampdiff,
    "trunc(date, unit)": _trunc,
    "date_trunc(unit, timestamp)": _date_trunc,
    "date_format(clock, pattern)": _formatted,
    "to_date(date)": lambda day: day,
    "to_date(any, pattern)": lambda *given: cast(_to_timestamp(*given), DATE),
    "to_timestamp(any)": partial(cast, to=TIMESTAMP),
    "to_timestamp(any, pattern)": _to_timestamp,
    "try_to_timestamp(any, pattern)": _to_timestamp,
    "from_unixtime(long)": _from_unixtime,
    "from_unixtime(long, pattern)": _from_unixtime,
    "unix_timestamp(any)": _unix_timestamp,
    "unix_timestamp(any, pattern)": _unix_timestamp,
    "unix_seconds(scalar)": lambda time: _taking("timestamp", partial(cast, to=LONG))(time),
    "timestamp_seconds(long)": partial(cast, to=TIMESTAMP),
    "timestamp_millis(long)": (TIMESTAMP, "timestamp_millis({0})"),
    "timestamp_micros(long)": (TIMESTAMP, "timestamp_micros({0})"),
    "from_utc_timestamp(timestamp, zone)": (
        TIMESTAMP,
        times.in_utc("from_utc_timestamp({0}, {1})"),
    ),
    "to_utc_timestamp(timestamp, zone)": (TIMESTAMP, times.in_utc("to_utc_timestamp({0}, {1})")),
}


# In the next three functions, `over` is the SQL that follows the call: FILTER, OVER, both or "".
def _sum(number: Value, over: str) -> Value:
    """Returns a sum with Spark's type: a bigint, a double, or a decimal with 10 more digits."""
    to: T.DataType = LONG if kind_of(number.type) == "whole" else DOUBLE
    if isinstance(own := number.type, T.DecimalType):
        to = T.DecimalType(min(own.precision + 10, MOST_DIGITS), own.scale)
    return typed(f"sum({cast(number, to).sql}){over}", to)


def _average(number: Value, over: str) -> Value:
    """Returns a mean with Spark's type: a double, or a decimal with 4 more decimals."""
    if not isinstance(own := number.type, T.DecimalType):
        return typed(f"avg({cast(number, DOUBLE).sql}){over}", DOUBLE)
    if own.precision + 10 > MOST_DIGITS:
        raise left_to_spark(f"the average of a decimal with over {MOST_DIGITS - 10} digits")
    count = typed(f"count({number.sql}){over}", T.DecimalType(20, 0))
    to = T.DecimalType(own.precision + 4, own.scale + 4)
    return arithmetic.quotient(_sum(number, over), count, to)


def _offset(name: str, value: Value, rows: Value, default: Value, over: str) -> Value:
    """Returns `lag` or `lead`, whichever `name` says, of the value that many `rows` away.

    Where there is no such row it gives `default`, cast to the value's type.
    """
    fill = cast(default, value.type)
    return Value(f"{name}({value.sql}, {rows.sql}, {fill.sql}){over}", value.type)


# {over} stands for FILTER and OVER. A Python function gets that text as its argument `over`.
AGGREGATES: dict[str, Entry] = {
    "count(any)": (LONG, "count({0}){over}"),
    "count_if(boolean)": (LONG, "count(IF({0}, 1, NULL)){over}"),
    "sum(number)": _sum,
    "avg(number)": _average,
    "median(double)": (DOUBLE, "median({0}){over}"),
    "min(scalar)": (None, "min({0}){over}"),
    "max(scalar)": (None, "max({0}){over}"),
    "min_by(scalar, scalar)": (None, "min_by({0}, {1}){over}"),
    "max_by(scalar, scalar)": (None, "max_by({0}, {1}){over}"),
    "bool_and(boolean)": (BOOLEAN, "bool_and({0}){over}"),
    "bool_or(boolean)": (BOOLEAN, "bool_or({0}){over}"),
}
# These need a window. Without one, `first` and `last` depend on the order of the rows.
WINDOW_FUNCTIONS: dict[str, Entry] = {
    "row_number()": (INT, "row_number(){over}"),
    "rank()": (INT, "rank(){over}"),
    "dense_rank()": (INT, "dense_rank(){over}"),
    "ntile(count)": (INT, "ntile({0}){over}"),
    "first(any)": (None, "first_value({0}){over}"),
    "last(any)": (None, "last_value({0}){over}"),
    "lag(any)": (None, "lag({0}){over}"),
    "lead(any)": (None, "lead({0}){over}"),
    "lag(any, count)": (None, "lag({0}, {1}){over}"),
    "lead(any, count)": (None, "lead({0}, {1}){over}"),
    "lag(scalar, count, any)": partial(_offset, "lag"),
    "lead(scalar, count, any)": partial(_offset, "lead"),
}
# Other names of the same functions.
ALIASES = {
    "any": "bool_or",
    "ceiling": "ceil",
    "dayofmonth": "day",
    "first_value": "first",
    "last_value": "last",
    "nvl": "ifnull",
    "power": "pow",
    "substring": "substr",
}


def parse_signature(signature: str) -> tuple[str, list[str]]:
    """Returns an entry's name and parameters: "left(text, int)" gives left, and text and int.

    A last parameter that ends in ... may repeat, and keeps its dots here.
    """
    name, _, parameters = signature.rstrip(")").partition("(")
    return name, parameters.split(", ") if parameters else []


def names_in(entries: Mapping[str, Entry]) -> set[str]:
    """Returns the names of the functions in one of the tables above."""
    return {parse_signature(signature)[0] for signature in entries}


def call(
    name: str,
    arguments: Sequence[Value],
    entries: Mapping[str, Entry] = FUNCTIONS,
    **clauses: str,
) -> Value:
    """Returns the translation of a call of the function `name`, from one of the tables above.

    It takes the entry with that name and that number of arguments, and checks and casts each
    argument by `PARAMETERS`. If no entry fits, the run is handed to Spark. For an aggregate or a
    window function, the caller must also pass `over`: the SQL of its FILTER and OVER, or "".
    """
    for signature, entry in entries.items():
        own_name, kinds = parse_signature(signature)
        if kinds and kinds[-1].endswith("..."):
            kinds += kinds[-1:] * (len(arguments) - len(kinds))
        if own_name == name and len(kinds) == len(arguments):
            try:
                pairs = zip(kinds, arguments, strict=True)
                given = [PARAMETERS[kind.rstrip(".")](value) for kind, value in pairs]
                return entry(*given, **clauses) if callable(entry) else _fill(entry, given, clauses)
            except Unsupported as error:
                raise Unsupported(f"{error.reason} in {name}()") from None
    raise left_to_spark(f"{name}() with these arguments")


def _fill(
    entry: tuple[T.DataType | None, str], arguments: Sequence[Value], clauses: Mapping[str, str]
) -> Value:
    """Returns an entry's SQL with the arguments and any `over` clause filled in."""
    texts = [value.sql for value in arguments]
    sql, to = (
        entry[1].format(*texts, all=", ".join(texts), **clauses),
        entry[0] or arguments[0].type,
    )
    # State these types with a cast. Sail's whole numbers may be wider than Spark's, and its text
    # may be an Arrow string view, which some of its own functions refuse.
    is_uncertain = to in (DATE, TEXT) or isinstance(to, T.NumericType)
    return typed(sql, to) if is_uncertain else Value(sql, to)
