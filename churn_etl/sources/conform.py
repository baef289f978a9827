"""The one step between reading and transforming: any part becomes the same columns.

A key is trimmed text, a number is a long that counts hundredths, and a date is a UTC date; each is
null when it is missing or unreadable. Other text is left to `labels`. `original(name)` keeps what
the file said, and costs nothing unless a row is rejected.
"""

import re
from collections.abc import Mapping

from pyspark.sql import DataFrame

from churn_etl.schema import Content, Table
from churn_etl.sources import dates, labels, numbers
from churn_etl.sources.parts import MALFORMED, Part
from churn_etl.sources.plain import PLAIN
from churn_etl.sql import array

_NUMERIC = re.compile(r"\w*int|float|double|decimal.*")
_LARGEST_EXACT = {"float": 2**24, "double": 2**53}


def original(name: str) -> str:
    return f"original_{name}"


def conform(part: Part, table: Table, settled: Mapping[str, str]) -> DataFrame:
    """`settled` gives the date order or decimal mark of each column that is spelled as text."""
    types = dict(part.rows.dtypes)
    kept = [f"CAST({name} AS STRING) AS {original(name)}" for name in table.columns]
    kept.append(MALFORMED if MALFORMED in types else f"false AS {MALFORMED}")
    steps = {
        name: _steps(name, content, types[name], settled.get(name), name in part.nanoseconds)
        for name, content in table.columns.items()
    }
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


def _steps(
    name: str, content: Content, spark_type: str, option: str | None, nanoseconds: bool
) -> list[str]:
    """Expressions over `name`, each applied to the result of the one before."""
    text = f"CAST({name} AS STRING)"
    if content is Content.KEY:
        return [_key(name, spark_type)]
    if content is Content.TEXT:
        return [f"nanvl({name}, NULL)", text] if spark_type in _LARGEST_EXACT else [text]
    if content is Content.NUMBER:
        if option == PLAIN:
            return [numbers.from_plain(text), numbers.hundredths(name, "string")]
        if option:
            spelled = [numbers.tidy(text), numbers.from_text(name, option)]
            return [*spelled, numbers.hundredths(name, "string")]
        is_number = _NUMERIC.fullmatch(spark_type) and not nanoseconds
        return [numbers.hundredths(name, spark_type) if is_number else "CAST(NULL AS BIGINT)"]
    if option == PLAIN:
        return [dates.from_plain(text)]
    if nanoseconds:
        return [dates.from_nanoseconds(name)]
    if spark_type == "timestamp":
        return [dates.from_timestamp(name)]
    if spark_type in ("date", "timestamp_ntz"):
        return [f"CAST({name} AS DATE)"]
    return [
        dates.tidy(_key(name, spark_type) if not option else text),
        dates.from_text(name, option or "dmy"),
    ]


def _key(name: str, spark_type: str) -> str:
    if spark_type in _LARGEST_EXACT:
        # pandas turns whole numbers into floats when one is missing.
        whole = f"abs({name}) <= {_LARGEST_EXACT[spark_type]} AND {name} % 1 = 0"
        return f"IF({whole}, CAST(CAST({name} AS BIGINT) AS STRING), NULL)"
    if spark_type.startswith("decimal"):
        return f"IF({name} % 1 = 0, CAST(CAST({name} AS DECIMAL(38,0)) AS STRING), NULL)"
    text = f"trim(CAST({name} AS STRING))"
    # By length first, since this runs for every event.
    short = f"octet_length({text}) <= {max(map(len, labels.NULL_WORDS))}"
    words = array(word.lower() for word in labels.NULL_WORDS)
    return f"IF({short} AND array_contains({words}, lower({text})), NULL, {text})"
