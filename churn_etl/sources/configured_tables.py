"""Reads a table that a churn.toml declares.

A *place* says where the rows are: a path, a catalog table, a database or a query. A *role* is a
column that we need, such as `start` or `amount`. The user fills each role with the name of a column
or with a SQL expression.

A `Business` is the whole churn.toml, parsed. A `Request` tells a reader which columns to read, and
holds the user's settings for the table.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from churn_etl.config.model import Business, Role, Sql, TableLocation
from churn_etl.engine.paths import base_name, shown
from churn_etl.engine.session import Session
from churn_etl.engine.storage import Storage
from churn_etl.schema import ID, Content, Table
from churn_etl.sources.column_names import ColumnFinder, fold_name
from churn_etl.sources.formats.database_snapshots import Snapshots, refuse_database_file
from churn_etl.sources.formats.folders import Folder
from churn_etl.sources.formats.table_formats import load_table, table_format
from churn_etl.sources.reading import (
    OpenedTable,
    Source,
    conform_table,
    detect_kind,
    open_loaded,
    open_path,
)
from churn_etl.sources.request import Request
from churn_etl.sources.sql import queries

_FORMATS = {
    **{name: name for name in ("csv", "json", "parquet", "orc", "xlsx", "avro")},
    "tsv": "csv",
    "jsonl": "json",
    "ndjson": "json",
    "xlsm": "xlsx",
}
_LIST_KEYS = {Content.ATTRIBUTE: "attributes", Content.MEASURE: "measures"}


def read_declared(
    session: Session,
    business: Business,
    place: TableLocation,
    table: Table,
    roles: Mapping[str, Role],
    instants: Sequence[str] = (),
    *,
    snapshots: Snapshots,
) -> Source:
    """Returns the table at `place`, with one column of a standard type for each role.

    `roles` has an entry for each of the table's columns. The date columns in `instants` also keep
    their time of day. `snapshots` has the run's connections to databases.
    """
    called = {**table.shown_as, ID: "customer"}
    # The churn.toml key behind each column, for error messages.
    keys = {
        name: f"{place.key}.{_LIST_KEYS.get(content, called.get(name, name))}"
        for name, content in table.columns.items()
    }
    names = {name: role for name, role in roles.items() if isinstance(role, str)}
    expressions = {name: role.text for name, role in roles.items() if isinstance(role, Sql)}
    described = replace(table, missing_column_remedy=f"Correct the name in {shown(business.path)}.")
    # Without a currency role, look at any currency column, to refuse mixed currencies.
    watched = "currency" if "amount" in roles and "currency" not in roles else None

    finder = ColumnFinder(described, names, keys, watched)
    request = _request(session, business, place, finder)
    if expressions or place.where or place.sql or place.types:
        # Imported here because SQLGlot is slow to load, and runs without SQL do not need it.
        from churn_etl.sources.sql.section_sql import SqlSteps

        steps = SqlSteps(business, partial(_request, session, business), partial(_open, snapshots))
        request, opened = steps.apply(place, request, expressions)
    else:
        opened = _open(snapshots, request, place)
    return replace(conform_table(request, opened, instants), table=table)


def _request(
    session: Session, business: Business, place: TableLocation, finder: ColumnFinder
) -> Request:
    """Returns the request for reading a place, with the settings from its section of churn.toml.

    `finder` picks the wanted columns from a file's header. For a path, an `encoding` or `charset`
    among the reader's options is used if the section has no `encoding` of its own.
    """
    options = {name.lower(): value for name, value in place.options.items()}
    given = options.get("encoding", options.get("charset")) if place.path else None
    encoding = place.spelling.encoding or given
    spelling = replace(place.spelling, time_zone=business.time_zone, encoding=encoding)
    types = {fold_name(name): kind for name, kind in place.types.items()}
    return Request(session, finder, spelling, options, place.key, business.currency, types=types)


def _open(snapshots: Snapshots, request: Request, place: TableLocation) -> OpenedTable:
    """Returns the rows at a place's database, path, catalog table or Spark connector.

    The columns still have the types in which they were stored. `snapshots` has the run's
    connections to databases.
    """
    session = request.session
    if place.database:
        return snapshots.open(request, place)
    if place.path:
        path = session.storage.qualify(place.path)
        refuse_database_file(session.storage, path, place.key)
        given = (place.format or "").lower()
        return open_path(
            request, path, _FORMATS.get(given, given) or _detect_format(session.storage, path)
        )
    session.require_input(place.key, place.format or "a catalog's tables")
    with queries.explaining(
        f"{place.key}.{'table' if place.table else 'format'}", "Check its name."
    ):
        loaded = load_table(session, table=place.table, format=place.format, options=place.options)
    return open_loaded(request, loaded, place.table or str(place.format))


def _detect_format(storage: Storage, path: str) -> str:
    """Returns the format of a path for which the user gave none, such as csv or delta.

    The metadata of a Delta, Iceberg or Hudi table decides first, then the path's extension, and
    then the first file's content and name.
    """
    if marked := table_format(storage, path):
        return marked
    extension = re.sub(r"\.(gz|bz2)$", "", base_name(path).lower()).rpartition(".")[2]
    if extension in _FORMATS and "." in base_name(path):
        return _FORMATS[extension]
    folder = Folder.at(storage, path)
    return detect_kind(storage, folder.files[0].path if folder and folder.files else path)
