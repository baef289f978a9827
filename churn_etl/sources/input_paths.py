"""Lists every path that a churn.toml makes a run read, so that no output overwrites an input."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from churn_etl.config.model import Business
from churn_etl.engine.session import Session

# Matches a path in SQL, as in parquet.`/data/t`. We search the text because `DataFrame.inputFiles`
# misses the subqueries in a query's expressions.
_FILES_IN_SQL = re.compile(
    r"(?i)\b(?:csv|json|parquet|orc|text|xml|avro|binaryFile|delta|iceberg|hudi)`?\s*\.\s*"
    r"`((?:[^`]|``)+)`"
)
_WORD = r"(?:`(?:[^`]|``)+`|[^\W\d]\w*)"
_COMMENTS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*"
_START_OF_TABLES = re.compile(r"(?i)\b(?:FROM|TABLE)\b")
# Captures the name after FROM, JOIN, TABLE or a comma. Some of these names are columns.
_MAY_BE_TABLE = re.compile(
    rf"(?is)(?:\b(?:FROM|JOIN|TABLE)\b|,){_COMMENTS}(?=[( ]*({_WORD}(?:\.{_WORD})*))"
)


def input_paths_of(session: Session, business: Business) -> list[str]:
    """Returns the URI of each path or pattern that the run reads, the churn.toml included.

    `business` is the parsed churn.toml. The paths come from its tables' settings, from its SQL, and
    from the catalog's tables and views that it names.
    """
    paths, texts = [business.path], business.sql_texts
    for place in business.places:
        paths += [place.path] if place.path else []
        paths += [value for name, value in place.options.items() if name.lower() == "path"]
        if place.database:
            paths += [] if place.database.is_postgresql else [place.database.target]
        elif place.table:
            texts.append(f"TABLE {place.table}")
    seen: set[str] = set()
    paths += [path for text in texts for path in _paths_read_by(session, text, seen)]
    return [*dict.fromkeys(map(session.storage.qualify, paths))]


def _paths_read_by(session: Session, sql: str, seen: set[str]) -> Iterator[str]:
    """Yields the paths that SQL reads, directly or through a catalog's tables and views.

    `seen` collects the names that were looked up, so that each is looked up once.
    """
    yield from (path.replace("``", "`") for path in _FILES_IN_SQL.findall(sql))
    start = _START_OF_TABLES.search(sql)
    for name in _MAY_BE_TABLE.findall(sql, start.start()) if start else ():
        if name in seen or _FILES_IN_SQL.search(name):
            continue
        seen.add(name)
        # Most such names are columns. A table that is out of reach will fail when it is read.
        with suppress(Exception):
            rows = session.spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
            details = {row[0]: row[1] for row in rows if not row[2]}
            if ":/" in (location := details.get("Location", "")):
                yield from (location, unquote(location))
            else:
                yield from _paths_read_by(session, details.get("View Text", ""), seen)
                yield from map(unquote, session.spark.table(name).inputFiles())
