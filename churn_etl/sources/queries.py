"""The user's own SQL."""

import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from churn_etl.sources.labels import is_blank
from churn_etl.sources.parts import quoted
from churn_etl.sql import select

# Text and comments are matched to be passed over.
_PASSED_OVER = r"""'(?:[^'\\]|\\.)*'|"[^"]*"|--.*"""
_TOKEN = re.compile(rf"{_PASSED_OVER}|`((?:[^`]|``)+)`|\b([^\W\d]\w*)")
_WHOLE = r"-?\d{1,15}"
_COMPARED_NUMBER = re.compile(
    rf"{_PASSED_OVER}|`[^`]*`"
    rf"|(?P<comparison>(?<![-<>=])(?:[<>!=]?=|<>|[<>])\s*|\bBETWEEN\s+{_WHOLE}\s+AND\s+)"
    rf"{_WHOLE}(?=\s*(?:$|[),;])|\s+(?!DIV\b)[a-z])",
    re.IGNORECASE,
)
_COMPARED_COLUMN = re.compile(
    rf"{_PASSED_OVER}|(`(?:[^`]|``)+`|\b[^\W\d]\w*)\s*(?:[<>!=]+|\sBETWEEN\s)\s*-?\.?\d",
    re.IGNORECASE,
)
# Cells hold these too, and would pass for a header.
_VALUES = {"true", "false", "null"}
_MOST_CHARACTERS = 400


def words_in(*texts: str | None) -> list[str]:
    """Those that could name a column or a table."""
    found = (match for text in texts for match in _TOKEN.findall(text or ""))
    words = (ticked.replace("``", "`") or bare for ticked, bare in found)
    return [word for word in words if word and word.lower() not in _VALUES]


def with_exact_comparisons(text: str) -> str:
    """Spark compares text with `0` as a whole number, so `price > 0` would be false for 0.50."""

    def as_decimal(match: re.Match[str]) -> str:
        return re.sub(r"\d+", r"\g<0>.0", match[0]) if match["comparison"] else match[0]

    return _COMPARED_NUMBER.sub(as_decimal, text)


def unfit_for_comparison(rows: DataFrame, text: str) -> dict[str, str]:
    """For each text column that is compared with a number, a cell that is none. May run a job."""
    compared = {word.lower() for word in words_in(*_COMPARED_COLUMN.findall(text))}
    names = [name for name, kind in rows.dtypes if kind == "string" and name.lower() in compared]
    samples = {
        f"cell{at}": f"min(IF(try_cast({cell} AS DOUBLE) IS NULL AND NOT {is_blank(cell)},"
        f" substr({cell}, 1, 40), NULL))"
        for at, cell in enumerate(map(quoted, names))
    }
    found = measured(rows, samples) if samples else {}
    return {name: found[key] for name, key in zip(names, samples, strict=True) if found[key]}


def run(spark: SparkSession, query: str, tables: Mapping[str, DataFrame]) -> DataFrame:
    """The names hold within this query alone. As a subquery, it can change nothing."""

    def over(views: Iterable[str], escape: bool = False) -> str:
        def own(text: str) -> str:
            return re.sub("[{}]", r"\g<0>\g<0>", text) if escape else text

        pairs = zip(tables, views, strict=True)
        given = ", ".join(f"{own(quoted(name))} AS (SELECT * FROM {view})" for name, view in pairs)
        body = own(with_exact_comparisons(query).strip().rstrip(";"))
        return f"{'WITH ' * bool(given)}{given} SELECT * FROM ({body}\n) AS query"

    frames: dict[str, Any] = {f"t{at}": frame for at, frame in enumerate(tables.values())}
    try:
        return analysed(spark.sql(over([f"{{{name}}}" for name in frames], bool(frames)), **frames))
    except TypeError:
        # Connect before 4.0 takes no frames, and looks a view up anew at each use.
        views = [f"churn_etl_{uuid.uuid4().hex}" for _ in tables]
        for view, frame in zip(views, tables.values(), strict=True):
            frame.createTempView(view)
        return analysed(spark.sql(over(views)))


def analysed(frame: DataFrame) -> DataFrame:
    """On Connect, a mistake shows only when the server is asked."""
    _ = frame.schema
    return frame


def complaint(error: Exception) -> str:
    """Spark's own words, without its plan and its position in the text that we put around."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^\[[\w.]+\] | ?SQLSTATE.*|;? ?\(?line \d+,? pos \d+.*", "", line)[
        :_MOST_CHARACTERS
    ]


def without_zone(rows: DataFrame, names: Iterable[str], spark_version: str) -> DataFrame:
    """Makes `Part.wall_clock` columns TIMESTAMP_NTZ, or text where Spark has no such type."""
    kind = "STRING" if spark_version.startswith("3.3") else "TIMESTAMP_NTZ"
    local = "CAST(to_utc_timestamp({}, current_timezone()) AS {})"
    changed = {name: F.expr(local.format(quoted(name), kind)) for name in names}
    return rows.withColumns(changed) if changed else rows


def measured(rows: DataFrame, measures: Mapping[str, str]) -> dict[str, Any]:
    """Runs a job."""
    # Spark refuses to read nothing of a JSON file but whether its records parse.
    any_column = {"_any": f"count({quoted(rows.columns[0])})"}
    return select(rows, {**measures, **any_column}).collect()[0].asDict()
