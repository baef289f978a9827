"""Writes SQL for Sail that casts as Spark does with ANSI mode off, including its implicit casts.

A `Value` is a piece of SQL for Sail, with the type that Spark would give it and, for a literal, its
Python value. `typed` wraps SQL in a plain cast. `VOID` is the type of a bare NULL. `with_utc_tag`
makes a `Value` of SQL that reads a column or calls one of Sail's own functions. It tags a timestamp
as UTC, since Sail reads a date or an hour in the zone of the tag.

Where Sail cannot match Spark, the whole run is handed to Spark, which is no failure of the run.
`left_to_spark` is the error that does so while translating. `stop_sql` is SQL that does so later,
by stopping the query when it meets such a cell.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import reduce

from pyspark.sql import types as T

from churn_etl.engine.sail_sql import times
from churn_etl.engine.sail_sql.values import (
    BOOLEAN,
    DATE,
    DOUBLE,
    TEXT,
    TIMESTAMP,
    VOID,
    Value,
    left_to_spark,
    sail_literal,
    stop_sql,
    typed,
    with_utc_tag,
)

# The most digits that a decimal can have on Spark.
MOST_DIGITS = 38
# From the narrowest to the widest, each with the digits that Spark allows it as a decimal.
_WHOLE_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
_WIDENING = [*_WHOLE_DIGITS, "float", "double"]
_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
# A double can hold any decimal number of this many digits without losing one.
_EXACT_DIGITS = 15

# Parts of the regular expressions that recognise numbers and dates in text.
_SPACE = r"[\x00-\x20\x7f]*"
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_EXPONENT = "([eE][+-]?[0-9]+)?"
_DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = r"[0-9]{1,2}:[0-9]{1,2}(:[0-9]{1,2}(\.[0-9]{1,9})?(Z| ?UTC|[+-][01][0-9]:[0-5][0-9])?)?"
_YEAR_FIRST = "[+-]?[0-9]{4,7}(-[0-9]{1,2}(-[0-9]{1,2}([ T].*)?)?)?"


def kind_of(spark_type: T.DataType) -> str:
    """Returns a type's name, without its size or its fields. All whole numbers are "whole"."""
    return "whole" if isinstance(spark_type, T.IntegralType) else spark_type.typeName()


def cast(value: Value, to: T.DataType) -> Value:
    """Returns SQL that gives what Spark's CAST of the value to the type `to` would give.

    As on Spark, text that cannot be converted gives null. If Sail cannot match Spark for this pair
    of types, or later for one cell, the run is handed to Spark. An untyped NULL only needs its type
    stated.
    """
    if value.type == to:
        return value
    if value.type == VOID:
        return with_utc_tag(typed(value.sql, to).sql, to)
    conversion = CASTS.get((kind_of(value.type), kind_of(to)))
    if not conversion:
        raise left_to_spark(f"{value.type.simpleString()} used as {to.simpleString()}")
    if isinstance(value.literal, str) and to in (DATE, TIMESTAMP):
        _require_real_date(value.literal)
    return Value(conversion(value, to), to)


def try_cast(value: Value, to: T.DataType) -> Value:
    """Returns what TRY_CAST gives. Unlike CAST, it does not read '1.5' as the whole number 1."""
    if value.type == TEXT and kind_of(to) == "whole":
        value = Value(f"IF(contains({value.sql}, '.'), NULL, {value.sql})", TEXT)
    return cast(value, to)


def common_type(values: Sequence[Value], *, promotes_to_text: bool = True) -> T.DataType:
    """Returns the type to which Spark casts the branches of a CASE, or the sides of a UNION.

    With `promotes_to_text`, a mix of text and any type but boolean is text. Without it, as for
    `greatest`, such a mix is handed to Spark. Bare NULLs do not count.
    """
    types = [value.type for value in values if value.type != VOID]
    if promotes_to_text and TEXT in types and BOOLEAN not in types:
        return TEXT
    return reduce(_wider, types) if types else VOID


def in_common_type(values: Sequence[Value], *, promotes_to_text: bool = True) -> list[Value]:
    """Returns the values, each cast to their `common_type`."""
    to = common_type(values, promotes_to_text=promotes_to_text)
    return [cast(value, to) for value in values]


def comparable(left: Value, right: Value) -> list[Value]:
    """Returns both values in the type in which Spark compares them. Text takes the other's type."""
    types = {left.type, right.type}
    if TEXT in types and len(types - {TEXT, VOID}) == 1:
        [other] = types - {TEXT}
        if isinstance(other, T.DecimalType) and other.scale == 0:
            # Spark 4.2 rounds the text, so that '0.1' equals 0.
            raise left_to_spark(f"text compared with {other.simpleString()}")
        to = DOUBLE if isinstance(other, T.DecimalType) else other
        return [as_key(cast(left, to)), as_key(cast(right, to))]
    return [*map(as_key, in_common_type(beside_decimal(left, right)))]


def as_key(value: Value) -> Value:
    """Returns the value in a form that Sail compares, sorts and groups as Spark does."""
    if not isinstance(value.type, T.AtomicType | T.NullType):
        raise left_to_spark(f"a comparison of {value.type.typeName()}s")
    if kind_of(value.type) in ("float", "double"):
        # Sail may tell -0.0 from 0.0. Adding zero turns the first into the second.
        return Value(f"({value.sql} + {'0D' if value.type == DOUBLE else '0F'})", value.type)
    return value


def beside_decimal(left: Value, right: Value) -> list[Value]:
    """Returns both operands, with a whole-number literal beside a decimal turned into a decimal.

    Spark gives it just the digits that it needs: 12 becomes a decimal(2,0).
    """
    has_decimal = "decimal" in (kind_of(left.type), kind_of(right.type))
    return [
        typed(value.sql, T.DecimalType(len(str(abs(value.literal))), 0))
        if has_decimal and isinstance(value.literal, int)
        else value
        for value in (left, right)
    ]


def as_decimal(spark_type: T.DataType) -> T.DecimalType:
    """Returns the decimal type that holds a whole number or a decimal."""
    if isinstance(spark_type, T.DecimalType):
        return spark_type
    return T.DecimalType(_WHOLE_DIGITS[spark_type.simpleString()], 0)


def _wider(one: T.DataType, other: T.DataType) -> T.DataType:
    """Returns the type that Spark uses for a mix of these two, or hands the run to Spark."""
    kinds = {kind_of(one), kind_of(other)}
    if one == other:
        return one
    if kinds == {"date", "timestamp"}:
        return TIMESTAMP
    if kinds <= {"whole", "float", "double"}:
        return max(one, other, key=lambda each: _WIDENING.index(each.simpleString()))
    if kinds <= {"whole", "decimal"}:
        both = as_decimal(one), as_decimal(other)
        scale = max(each.scale for each in both)
        digits = max(each.precision - each.scale for each in both) + scale
        # Beyond this, Spark 3 drops whole digits and Spark 4 drops decimals.
        if digits <= MOST_DIGITS:
            return T.DecimalType(digits, scale)
    elif kinds <= {"decimal", "float", "double"}:
        return DOUBLE
    raise left_to_spark(f"a mix of {one.simpleString()} and {other.simpleString()}")


def _require_real_date(text: str) -> None:
    """Hands the run to Spark unless this literal is empty or starts with a real date.

    Spark treats other literals specially: it reads 'today' as a date, and refuses DATE'2025-02-30'.
    """
    with suppress(ValueError):
        if not text or date(*map(int, [*re.split("[- T]", text), "1", "1"][:3])):
            return
    raise left_to_spark(f"{text!r} as a date")


def _parsed(value: Value, plain: str, parsed: str, rare: str, to: T.DataType) -> str:
    """Returns SQL that converts the text `value` to the type `to`, where the two engines agree.

    `parsed` is the SQL that converts it, and `plain` and `rare` are regular expressions. Text that
    matches `plain`, such as '1.5' for a decimal, is read by `parsed` as Spark would read it. Other
    text that matches `rare`, such as '1e3', is a spelling that Spark might accept, so it stops the
    query. Any other text gives null.
    """
    stop = stop_sql(f"an unusual spelling of a {to.simpleString()} in text")
    return (
        f"CASE WHEN {value.sql} RLIKE {sail_literal(f'^ *({plain}) *$')} THEN {parsed}"
        f" WHEN {value.sql} RLIKE {sail_literal(f'(?is)^{_SPACE}({rare}){_SPACE}$')}"
        f" THEN {stop} END"
    )


def _try_cast(sql: str, to: T.DataType) -> str:
    """Returns SQL for Sail's own cast that gives null where it fails."""
    return f"try_cast({sql} AS {to.simpleString()})"


def _text_to_whole(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads text as a whole number. As on Spark, '1.9' gives 1."""
    digits = _try_cast(f"split_part(trim({value.sql}), '.', 1)", to)
    return _parsed(value, r"[+-]?[0-9]+(\.[0-9]*)?", digits, r"[+-]?[0-9]*[0-9.][0-9]*", to)


def _text_to_decimal(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads text as a decimal. An exponent, as in '1e3', stops the query."""
    # Java also reads the digits of other scripts.
    rare = f"[+-]?{_NUMBER}{_EXPONENT}".replace("[0-9]", r"\p{Nd}")
    return _parsed(value, f"[+-]?{_NUMBER}", _try_cast(f"trim({value.sql})", to), rare, to)


def _text_to_double(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads text as a double. Spellings such as 'NaN' or '1d' stop the query."""
    plain = f"[+-]?{_NUMBER}{_EXPONENT}"
    rare = f"{plain}[df]?|[+-]?(nan|inf|infinity|0x.*)"
    return _parsed(value, plain, _try_cast(f"trim({value.sql})", to), rare, to)


def _text_to_date(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads text such as '2025-03-31' as a date."""
    # A year or a month alone means its first day. Spark ignores whatever follows the day.
    day = _try_cast(f"regexp_extract(concat(trim({value.sql}), '-1-1'), '^{_DAY}', 0)", to)
    return _parsed(value, f"[0-9]{{4}}(-[0-9]{{1,2}})?|{_DAY}([ T].*)?", day, _YEAR_FIRST, to)


def _text_to_timestamp(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads text such as '2025-03-31 12:00:00' as a timestamp."""
    time = with_utc_tag(_try_cast(f"trim({value.sql})", to), to).sql
    plain = f"[0-9]{{4}}(-[0-9]{{1,2}})?|{_DAY}([ T]{_CLOCK})?"
    # Spark reads a time of day alone as that time today, so such text stops the query.
    return _parsed(value, plain, time, f"{_YEAR_FIRST}|T[0-9].*|[+-]?[0-9]{{1,2}}:.*", to)


def _text_to_boolean(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads the words that Spark takes for true or false. Others give null."""
    word = f"lower(regexp_replace({value.sql}, {sail_literal(f'^{_SPACE}|{_SPACE}$')}, ''))"
    return (
        f"CASE WHEN {word} IN ('t', 'true', 'y', 'yes', '1') THEN true"
        f" WHEN {word} IN ('f', 'false', 'n', 'no', '0') THEN false END"
    )


def _to_whole(value: Value, to: T.DataType) -> str:
    """Returns SQL that casts a number to a whole type, dropping any decimals.

    A number that is too large for the type stops the query, because Spark would wrap it around.
    """
    bits = _BITS[to.simpleString()]
    # A decimal or a double has no entry in `_BITS`, and counts as wider than any whole type.
    if _BITS.get(value.type.simpleString(), 128) <= bits:
        return typed(value.sql, to).sql
    whole = value.sql
    if kind_of(value.type) == "decimal":
        # Sail removes a cast whose result is compared, so drop the decimals before the cast.
        whole = f"IF({whole} < 0, ceil({whole}), floor({whole}))"
    return (
        f"CASE WHEN abs(CAST({value.sql} AS DOUBLE)) < {2 ** (bits - 1)}D"
        f" THEN {typed(whole, to).sql}"
        f" WHEN {value.sql} IS NOT NULL THEN {stop_sql(f'a number beyond {to.simpleString()}')} END"
    )


def _exact_to_decimal(value: Value, to: T.DataType) -> str:
    """Returns SQL that rounds a whole number or a decimal to a decimal type; null if too large."""
    own, wanted = as_decimal(value.type), as_decimal(to)
    # Rounding can add a digit before the point, as when 9.99 becomes 10.0.
    rounds = own.scale > wanted.scale
    sql = f"round({value.sql}, {wanted.scale})" if rounds else value.sql
    if own.precision - own.scale + rounds <= wanted.precision - wanted.scale:
        return typed(sql, to).sql
    # The CASE keeps Sail from removing the cast, which gives the null for a number too large.
    return f"CASE WHEN {value.sql} IS NOT NULL THEN {_try_cast(sql, to)} END"


def _double_to_decimal(value: Value, to: T.DataType) -> str:
    """Returns SQL that casts a double to a decimal by way of its text, as Spark does.

    So 1.005 gives 1.01 with two decimals, although the double is slightly less than 1.005.
    """
    size = f"abs({value.sql})"
    # Outside these bounds Sail's text has an exponent, which its decimals do not read.
    return (
        f"CASE WHEN {size} < 4e-{as_decimal(to).scale + 1} THEN {typed('0', to).sql}"
        f" WHEN {size} BETWEEN 1e-5 AND 1e15 THEN {_try_cast(f'CAST({value.sql} AS STRING)', to)}"
        f" WHEN {size} IS NOT NULL THEN {stop_sql('a very large or small double as a decimal')} END"
    )


def _decimal_to_double(value: Value, to: T.DataType) -> str:
    """Returns SQL for the double nearest to a decimal."""
    is_short = as_decimal(value.type).precision <= _EXACT_DIGITS
    # Sail's own cast of a longer decimal rounds twice.
    return typed(value.sql if is_short else f"CAST({value.sql} AS STRING)", to).sql


def _decimal_to_text(value: Value, to: T.DataType) -> str:
    """Returns SQL for a decimal's text, if it has at most six decimals."""
    # With more decimals, Spark writes zero as 0E-7.
    if as_decimal(value.type).scale > 6:
        raise left_to_spark("a number with more than six decimals as text")
    return _same_cast(value, to)


def _double_to_text(value: Value, to: T.DataType) -> str:
    """Returns SQL for a double's text. A very large or very small one stops the query."""
    size = f"abs({value.sql})"
    # Outside these bounds Spark writes an exponent.
    return (
        f"CASE WHEN {size} = 0 OR {size} >= 1e-3 AND {size} < 1e7 THEN {_same_cast(value, to)}"
        f" WHEN {size} IS NOT NULL THEN {stop_sql('a very large or small double as text')} END"
    )


def _same_cast(value: Value, to: T.DataType) -> str:
    """Returns SQL for a plain CAST, for the types that Sail already converts as Spark does."""
    return typed(value.sql, to).sql


def _cast_of_clock(value: Value, to: T.DataType) -> str:
    """Returns SQL for a timestamp's date or text, as seen in the session's time zone."""
    return typed(times.clock(value.sql), to).sql


def _seconds_to_timestamp(value: Value, to: T.DataType) -> str:
    """Returns SQL that reads a whole number as the seconds since 1970."""
    seconds = f"CAST({value.sql} AS BIGINT)"
    # Spark fails or saturates where the microseconds would overflow.
    return (
        f"CASE WHEN {seconds} BETWEEN -9000000000000 AND 9000000000000"
        f" THEN timestamp_micros({seconds} * 1000000)"
        f" WHEN {seconds} IS NOT NULL THEN {stop_sql('a number too large for a timestamp')} END"
    )


# By the `kind_of` the source type and of the target type: the function that returns the cast's SQL.
CASTS: dict[tuple[str, str], Callable[[Value, T.DataType], str]] = {
    ("string", "whole"): _text_to_whole,
    ("string", "decimal"): _text_to_decimal,
    ("string", "double"): _text_to_double,
    ("string", "date"): _text_to_date,
    ("string", "timestamp"): _text_to_timestamp,
    ("string", "boolean"): _text_to_boolean,
    ("boolean", "string"): _same_cast,
    ("boolean", "whole"): _same_cast,
    ("whole", "string"): _same_cast,
    ("whole", "boolean"): lambda value, _: f"({value.sql} <> 0)",
    ("whole", "whole"): _to_whole,
    ("whole", "decimal"): _exact_to_decimal,
    ("whole", "float"): _same_cast,
    ("whole", "double"): _same_cast,
    ("whole", "timestamp"): _seconds_to_timestamp,
    ("decimal", "string"): _decimal_to_text,
    ("decimal", "whole"): _to_whole,
    ("decimal", "decimal"): _exact_to_decimal,
    ("decimal", "double"): _decimal_to_double,
    ("float", "double"): _same_cast,
    ("double", "string"): _double_to_text,
    ("double", "whole"): _to_whole,
    ("double", "decimal"): _double_to_decimal,
    ("date", "string"): _same_cast,
    ("date", "timestamp"): lambda value, _: times.instant(times.midnight(value.sql)),
    ("timestamp", "string"): _cast_of_clock,
    ("timestamp", "date"): _cast_of_clock,
    ("timestamp", "whole"): lambda value, to: (
        cast(Value(times.floor_seconds(value.sql), T.LongType()), to).sql
    ),
    ("timestamp", "double"): lambda value, _: f"(CAST(unix_micros({value.sql}) AS DOUBLE) / 1e6)",
    ("timestamp_ntz", "date"): _same_cast,
    ("timestamp_ntz", "timestamp"): lambda value, to: with_utc_tag(_same_cast(value, to), to).sql,
}
