"""Writes SQL for Sail that does arithmetic as Spark does.

Sail gives results other types than Spark, and so rounds them differently. A `Value` is a piece of
SQL for Sail, with the type that Spark would give it. `typed` wraps SQL in a cast to such a type.
`VOID` is the type of a bare NULL, and `kind_of` calls every integer type "whole". `left_to_spark`
is the error that hands the whole run to Spark.

A decimal's **precision** is its number of digits, and its **scale** is those after the point.
"""

from pyspark.sql import types as T

from churn_etl.engine.sail_sql.casts import (
    MOST_DIGITS,
    as_decimal,
    as_key,
    beside_decimal,
    cast,
    in_common_type,
    kind_of,
)
from churn_etl.engine.sail_sql.values import DOUBLE, LONG, TEXT, VOID, Value, left_to_spark, typed

# Spark keeps at least this many decimals of a quotient, and of a result with too many digits.
_FEWEST_DECIMALS = 6
# Sail gives a quotient this many more decimals than its dividend has, and cuts off the rest.
_SAILS_EXTRA_DECIMALS = 4


def as_number(value: Value) -> Value:
    """Returns a number as it is, and text or null as a double."""
    if value.type in (TEXT, VOID):
        return cast(value, DOUBLE)
    if not isinstance(value.type, T.NumericType):
        raise left_to_spark(f"{value.type.simpleString()} used as a number")
    return value


def calculate(left: Value, operator: str, right: Value) -> Value:
    """Returns the result of +, -, *, /, % or DIV."""
    # A null takes the type of the other side, except in a division.
    if operator == "/":
        left, right = as_number(left), as_number(right)
    if left.type == VOID:
        left = cast(left, as_number(right).type)
    if right.type == VOID:
        right = cast(right, as_number(left).type)
    # Beside a decimal, Spark takes a literal such as 12 for a decimal of just those digits.
    left, right = beside_decimal(as_number(left), as_number(right))
    kinds = {kind_of(left.type), kind_of(right.type)}
    if operator == "DIV":
        if kinds != {"whole"}:
            raise left_to_spark("DIV of anything but whole numbers")
        return typed(f"({cast(left, LONG).sql} DIV {_divisor(cast(right, LONG))})", LONG)
    if "decimal" in kinds and kinds <= {"decimal", "whole"}:
        return _of_decimals(left, operator, right)
    if operator == "/":
        left, right = cast(left, DOUBLE), cast(right, DOUBLE)
    left, right = in_common_type([left, right])
    operand = _divisor(right) if operator in "/%" else right.sql
    sql = f"({left.sql} {operator} {operand})"
    return Value(sql, DOUBLE) if left.type == DOUBLE else typed(sql, left.type)


def negative(value: Value) -> Value:
    """Returns the value with its sign changed."""
    number = as_number(value)
    # Sail's minus sign gives a decimal the wrong type.
    if kind_of(number.type) == "decimal":
        return typed(f"({typed('0', number.type).sql} - {number.sql})", number.type)
    return typed(f"({number.sql} * {typed('-1', number.type).sql})", number.type)


def quotient(dividend: Value, divisor: Value, to: T.DecimalType) -> Value:
    """Returns a quotient of decimals as the type `to`, rounded half up, or null for x / 0."""
    own = as_decimal(dividend.type)
    # Widen the dividend until Sail's quotient has one more decimal than `to`, enough to round it.
    scale = max(own.scale, to.scale + 1 - _SAILS_EXTRA_DECIMALS)
    widened = typed(dividend.sql, T.DecimalType(MOST_DIGITS, scale))
    return typed(f"round({widened.sql} / {_divisor(divisor)}, {to.scale})", to)


def rounded(value: Value, decimals: int) -> Value:
    """Returns `round(value, decimals)`, in which a half goes away from zero."""
    if kind_of(value.type) == "whole":
        return value
    if isinstance(own := value.type, T.DecimalType):
        scale = min(own.scale, decimals)
        digits = min(own.precision - own.scale + 1 + scale, MOST_DIGITS)
        return typed(f"round({value.sql}, {scale})", T.DecimalType(digits, scale))
    if value.type != DOUBLE or decimals > 15:
        raise left_to_spark(f"{value.type.simpleString()} rounded to {decimals} decimals")
    # Spark rounds a double's shortest decimal text, so 1.005 gives 1.01 although the double is
    # slightly less. Comparing with the double nearest to the half does the same. If the result
    # would have over 15 digits, the double is left as it is.
    size, factor = f"abs({value.sql})", f"1e{decimals}"
    below = f"floor({size} * {factor})"
    steps = f"{below} + IF({size} >= ({below} + 5e-1) / {factor}, 1, 0)"
    exact = f"signum({value.sql}) * ({steps}) / {factor}"
    return Value(f"IF({size} * {factor} < 1e15, {exact}, {value.sql})", DOUBLE)


def _divisor(value: Value) -> str:
    """Returns SQL for a divisor, with 0 turned into null, since Spark gives null for x / 0."""
    # A literal other than 0 needs no guard. For the rest, `as_key` turns a double's -0.0 into 0.0.
    if value.literal:
        return value.sql
    return f"nullif({as_key(value).sql}, {typed('0', value.type).sql})"


def _of_decimals(left: Value, operator: str, right: Value) -> Value:
    """Returns +, -, *, / or % of decimals or whole numbers, with Spark's precision and scale."""
    one, other = as_decimal(left.type), as_decimal(right.type)
    left, right = cast(left, one), cast(right, other)
    whole_digits = one.precision - one.scale, other.precision - other.scale
    scale = max(one.scale, other.scale)
    if operator == "/":
        scale = max(_FEWEST_DECIMALS, one.scale + other.precision + 1)
        return quotient(left, right, _fitted(whole_digits[0] + other.scale, scale))
    if operator == "%":
        to = _fitted(min(whole_digits), scale)
        return typed(f"({left.sql} % {_divisor(right)})", to)
    if operator == "*":
        scale = one.scale + other.scale
    to = _fitted((sum(whole_digits) if operator == "*" else max(whole_digits)) + 1, scale)
    exact = f"({left.sql} {operator} {right.sql})"
    return typed(f"round({exact}, {to.scale})" if to.scale < scale else exact, to)


def _fitted(whole_digits: int, scale: int) -> T.DecimalType:
    """Returns the decimal type for a result with so many digits before and after the point.

    If that is more than 38 digits, Spark gives up decimals, but keeps at least six.
    """
    if whole_digits + scale <= MOST_DIGITS:
        return T.DecimalType(whole_digits + scale, scale)
    return T.DecimalType(MOST_DIGITS, max(MOST_DIGITS - whole_digits, min(scale, _FEWEST_DECIMALS)))
