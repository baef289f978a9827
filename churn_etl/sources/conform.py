"""The one step between reading and transforming: any part becomes the same columns.

A key is trimmed text, a number is a long that counts hundredths, a measure is a double, and a date
is the day in the chosen time zone; each is null when it is missing or unreadable. An attribute is a
long, a double or trimmed text. Other text is left to `labels`. `original(name)` keeps what the file
said, and costs nothing unless a row is rejected.
"""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame

from churn_etl.schema import Content, Table
from churn_etl.sources import dates, keys, labels, numbers
from churn_etl.sources.parts import MALFORMED, Part
from churn_etl.sources.plain import PLAIN

NUMERIC = re.compile(r"\w*int|float|double|decimal.*")


def original(name: str) -> str:
    return f"original_{name}"


def instant(name: str) -> str:
    """Seconds since 1970, for putting the values of a date column in order."""
    return f"{name}_instant"


def conform(
    part: Part,
    table: Table,
    settled: Mapping[str, str],
    *,
    attributes: Mapping[str, str] | None = None,
    zone: str = "UTC",
    instants: Sequence[str] = (),
    short_years: bool = False,
) -> DataFrame:
    """`settled` gives the date order or decimal mark of each column that is spelled as text.

    `attributes` gives the type of each attribute.
    """
    types = dict(part.rows.dtypes)
    # Expressions over a column, each applied to the result of the one before.
    steps: dict[str, list[str]] = {}
    kept = []
    for name, content in table.columns.items():
        spark_type, option = types[name], settled.get(name)
        is_bytes = content is Content.KEY and spark_type == "binary"
        text = keys.from_binary(name) if is_bytes else f"CAST({name} AS STRING)"
        kept.append(f"{text} AS {original(name)}")
        if content is Content.KEY:
            # Text may have been pasted from a page, with spaces that do not show.
            value = name if part.is_typed or spark_type != "string" else labels.trimmed(name)
            steps[name] = [*[text] * is_bytes, keys.from_typed(value, spark_type)]
        elif content is Content.DATE:
            own_zone = "UTC" if name in part.wall_clock else zone
            steps[name] = _date_steps(name, spark_type, option, own_zone, short_years)
        elif content is Content.ATTRIBUTE:
            steps[name] = _attribute_steps(name, spark_type, option, (attributes or {})[name])
        elif content is Content.TEXT:
            steps[name] = [_text(name, spark_type)]
        else:
            steps[name] = _number_steps(name, spark_type, option, content)
    kept.append(MALFORMED if MALFORMED in types else f"false AS {MALFORMED}")
    for name in instants:
        steps[instant(name)] = _instant_steps(name, types[name], settled.get(name))
    rows = part.rows
    for at in range(max(map(len, steps.values()))):
        columns = [f"{sql[at]} AS {name}" if at < len(sql) else name for name, sql in steps.items()]
        rows = rows.selectExpr(*columns, *kept)
        kept = [*map(original, table.columns), MALFORMED]
    parsed = [name for name, sql in steps.items() if len(sql) > 1]
    if not parsed:
        return rows
    # A filter stops at a generator. Pushed further, it would copy the parsing hundreds of times.
    others = [name for name in rows.columns if name not in parsed]
    return rows.selectExpr(*others, f"inline(array(struct({', '.join(parsed)})))")


def _text(name: str, spark_type: str) -> str:
    value = f"nanvl({name}, NULL)" if spark_type in ("float", "double") else name
    return f"CAST({value} AS STRING)"


def _number_steps(name: str, spark_type: str, option: str | None, content: Content) -> list[str]:
    text, is_amount = f"CAST({name} AS STRING)", content is Content.NUMBER
    if option:
        last = numbers.hundredths(name, "string") if is_amount else numbers.as_double(name)
        if option == PLAIN:
            return [numbers.from_plain(text), last]
        return [numbers.tidy(text), numbers.from_text(name, option), last]
    if is_amount:
        is_number = NUMERIC.fullmatch(spark_type)
        return [numbers.hundredths(name, spark_type) if is_number else "CAST(NULL AS BIGINT)"]
    if NUMERIC.fullmatch(spark_type) or spark_type == "boolean":
        return [numbers.as_double(text if spark_type == "float" else name)]
    return ["CAST(NULL AS DOUBLE)"]


def _attribute_steps(name: str, spark_type: str, option: str | None, wanted: str) -> list[str]:
    if wanted == "string":
        return [labels.free_text(_text(name, spark_type))]
    if wanted == "bigint" and not option:
        return [f"CAST({name} AS BIGINT)"]
    *first, last = _number_steps(name, spark_type, option, Content.MEASURE)
    return [*first, f"CAST({last} AS {wanted})"]


def _date_steps(
    name: str, spark_type: str, option: str | None, zone: str = "UTC", short_years: bool = False
) -> list[str]:
    if option == PLAIN:
        return [dates.from_plain(f"CAST({name} AS STRING)")]
    if spark_type == "timestamp":
        return [dates.from_timestamp(name, zone)]
    if spark_type in ("date", "timestamp_ntz"):
        return [f"CAST({name} AS DATE)"]
    tidied = dates.tidy(f"CAST({name} AS STRING)" if option else keys.from_typed(name, spark_type))
    return [
        dates.with_century(tidied) if short_years else tidied,
        dates.from_text(name, option or "dmy"),
        dates.in_zone(name, original(name), zone),
    ]


def _instant_steps(name: str, spark_type: str, option: str | None) -> list[str]:
    if spark_type == "timestamp":
        return [f"CAST({name} AS BIGINT)"]
    if spark_type == "date":
        return [dates.midnight(name)]
    # Beside the date's own steps, until `name` holds the day as it is written.
    waits = min(len(_date_steps(name, spark_type, option)), 2)
    if option == PLAIN:
        return [*["NULL"] * waits, dates.midnight(name)]
    return [*["NULL"] * waits, dates.seconds(name, original(name))]
