"""Reads the keys of a churn.toml section that say where a table's rows are: its `TableLocation`.

The code calls a `TableLocation` a *place*.
"""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace

from churn_etl.config.addresses import Address, fill_variables
from churn_etl.config.model import TableLocation
from churn_etl.config.section import Section
from churn_etl.config.settings import settings_of
from churn_etl.config.spelling import SPELLING_KEYS, Spelling
from churn_etl.config.values import InvalidValue
from churn_etl.engine.files import local_path

# The start of "/data", "gs://bucket" or "C:/exports".
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
# What comes before the path in a URI, such as "gs://bucket" or "file:". A plain path has nothing.
_SCHEME_AND_HOST = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*:(?://[^/]*)?)?")


@dataclass
class PlaceReader:
    """Reads the places of one churn.toml, and notes the values that it took from the environment.

    Those may be passwords, so messages must hide them.
    """

    config_path: str
    # The business's time zone, from the top of the file.
    time_zone: str
    secrets: list[str] = field(default_factory=list)

    def read(self, section: Section) -> TableLocation:
        """Returns the section's place, with an absolute path and with `${NAME}` filled in."""
        _require_one_origin(section)
        spelling = Spelling(time_zone=self.time_zone, **section.read(SPELLING_KEYS))
        place = TableLocation(
            section.key, spelling=spelling, **section.read(settings_of(TableLocation))
        )
        options = {name: self._expand(section, name, text) for name, text in place.options.items()}
        path = place.path and self._absolute(place.path)
        database = place.database and self._located(section, place.database)
        return replace(place, path=path, database=database, options=options)

    def _located(self, section: Section, database: Address) -> Address:
        """Returns the address with a file's path made absolute, and notes its secrets.

        A relative path starts at the folder of churn.toml. It is refused if that file is not local.
        """
        self.secrets += database.secrets
        if database.is_postgresql or os.path.isabs(database.target):
            return database
        if not os.path.isabs(config := local_path(self.config_path) or self.config_path):
            remedy = "Give its absolute path: only a file on this machine can be opened."
            problem = "is a relative path, but churn.toml is not on this machine"
            raise section.error("database", problem, remedy)
        return replace(database, target=os.path.join(os.path.dirname(config), database.target))

    def _absolute(self, path: str) -> str:
        """Returns the path as an absolute path or a URI. A relative one starts at churn.toml."""
        if path.startswith("~/"):
            return os.path.expanduser(path)
        if _ABSOLUTE.match(path):
            return path
        # Set the scheme and host aside, because normpath would make "gs://" into "gs:/".
        config = _SCHEME_AND_HOST.sub("", self.config_path, count=1)
        root = self.config_path.removesuffix(config)
        return root + posixpath.normpath(posixpath.join(posixpath.dirname(config), path))

    def _expand(self, section: Section, option: str, text: str) -> str:
        """Returns an option's text with each `${NAME}` replaced by that environment variable."""
        try:
            return fill_variables(text, self.secrets)
        except InvalidValue as error:
            raise section.error(f"options.{option}", error.problem, error.remedy) from None


def _require_one_origin(section: Section) -> None:
    """Raises unless the section names exactly one origin for its rows, with keys that suit it.

    The origins are `path`, `table`, `sql`, `database`, and `format` with `options`, as for JDBC.
    """
    if "database" in section:
        _require_table_or_query(section)
        return
    if "query" in section:
        remedy = "Add database, or write sql for a query over [tables.NAME] sections."
        raise section.error("query", "is set, but database is not", remedy)
    given = [key for key in ("path", "table", "sql") if key in section]
    if len(given) > 1:
        remedy = "Keep one. For sql over a file, name the file in a [tables.NAME] section."
        raise section.error("", f"has both {given[0]} and {given[1]}", remedy)
    if not given and not ("format" in section and "options" in section):
        remedy = 'Add path = "a file or folder", database with table, or sql.'
        raise section.error("", "does not say where its rows are", remedy)
    for key in ("format", "options", "encoding"):
        if key in section and "sql" in section:
            remedy = "Move it to the [tables.NAME] section of the file that it describes."
            raise section.error(key, "does not apply to sql", remedy)


def _require_table_or_query(section: Section) -> None:
    """Raises unless a section with `database` has either `table` or `query`, but not both.

    It also refuses `sql`, and the keys that describe files.
    """
    if "sql" in section:
        remedy = "Write query for SQL that the database runs, or move database to a [tables.NAME]."
        raise section.error("", "has both database and sql", remedy)
    for key in ("path", "format", "options", "encoding"):
        if key in section:
            raise section.error(key, "does not apply to a database", "Remove it.")
    if ("table" in section) == ("query" in section):
        remedy = 'Give exactly one of table = "NAME" and query = "SELECT ...".'
        raise section.error("database", "needs either table or query", remedy)
