"""`churn-etl init`: writes a churn.toml, asks what it does not know, and tries the result."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pyspark.sql import SparkSession

from churn_etl.cli.flags import Parser
from churn_etl.cli.program import quiet_libraries
from churn_etl.config.addresses import Address, parse_address
from churn_etl.config.values import InvalidValue
from churn_etl.databases import kind_at
from churn_etl.engine.progress import say
from churn_etl.engine.session import Session, open_session
from churn_etl.errors import INTERRUPTED, ChurnError, UsageError
from churn_etl.launch.launcher import prepare_local_spark

FILE_NAME = "churn.toml"


def build_parser() -> Parser:
    """Returns the parser of the command's arguments."""
    parser = Parser(
        prog="churn-etl init",
        description=f"Writes a {FILE_NAME} that describes the tables in a folder or a database,"
        " and tries it. In a terminal it asks what it does not know. Elsewhere it leaves those keys"
        " blank.",
    )
    parser.add_argument(
        "place",
        nargs="?",
        default=".",
        metavar="PLACE",
        help="A folder of tables, a DuckDB or SQLite file, or postgresql://user@host/name. In a"
        " database, init reads every schema but churn. Default: the current folder.",
    )
    return parser


def init(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns the exit status."""
    try:
        place = build_parser().parse_args(argv).place.strip()
        folder, address = _folder_and_database(place)
        if (file := folder / FILE_NAME).exists():
            raise ChurnError(f"{file} already exists.\nEdit it, or move it away first.")
        with _engine() as session:
            say(_write_config(session, file, place, address), result=True)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except ChurnError as error:
        say(f"Error: {error}")
        return error.exit_status
    return 0


def _folder_and_database(place: str) -> tuple[Path, Address | None]:
    """Returns the folder for the churn.toml, and the database if `place` names one.

    The folder is `place` itself, the one that holds a DuckDB or SQLite file, or the current one for
    PostgreSQL.
    """
    if (path := Path(place).expanduser()).is_dir():
        return path, None
    try:
        address = parse_address(place)
    except InvalidValue as error:
        if place.lower().startswith("postgres"):
            raise UsageError(f"The address {error.problem}.\n{error.remedy}") from None
        raise UsageError(
            "init reads only local folders, PostgreSQL, DuckDB and SQLite.\n"
            f"Run it on a copy of a few files, then put {FILE_NAME} beside the real ones."
        ) from None
    if address.is_postgresql:
        return Path(), address
    if not kind_at(address.target):
        raise ChurnError(f"{path} is not a folder.\nName the folder or database with your tables.")
    return Path(address.target).parent, address


def _engine() -> AbstractContextManager[Session]:
    """Opens the session that is already running, or else Sail if it is installed, or else Spark."""
    quiet_libraries()
    is_running = SparkSession.getActiveSession()
    if find_spec("pysail") and not is_running:
        return open_session("churn-etl init", "ERROR", "sail")
    try:
        if not is_running:
            prepare_local_spark()
    except ChurnError as error:
        raise ChurnError(f"{error}\nOr use Sail, which needs none: pip install '.[sail]'") from None
    return open_session("churn-etl init", "ERROR")


def _write_config(session: Session, file: Path, place: str, address: Address | None) -> str:
    """Writes the churn.toml for the tables at `place`, and returns the summary for the terminal.

    `place` is the command's argument, and `address` is the database that it names, if any. In a
    terminal, the user is asked the open questions first. If none remains that would stop a run, the
    file is tried on the tables, and the summary has the figures.
    """
    # Imported here, so that the other commands start sooner.
    from churn_etl.init.billing_systems import draft_for
    from churn_etl.init.find_tables import database_tables, tables_in
    from churn_etl.init.prompts import interview
    from churn_etl.init.toml_text import config_text, summary
    from churn_etl.init.trial_run import try_draft

    try:
        if address:
            written = place if address.is_postgresql else Path(address.target).name
            tables = [*database_tables(written, address, session.spark)]
        else:
            tables = [*tables_in(file.parent, session.spark)]
    except OSError as error:
        raise ChurnError(f"Could not read the tables: {error}") from None
    is_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    draft = interview(partial(draft_for, tables)) if is_terminal else draft_for(tables, {})
    text = config_text(draft, tables)
    try:
        with file.open("x", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
    except OSError as error:
        raise ChurnError(f"Could not write {file}: {error}") from None
    trial = try_draft(session, draft, tables, file) if draft.is_complete else []
    command = f"churn-etl run --config {shlex.quote(str(file))} --output-prefix results/"
    return "\n".join((f"Wrote {file}.", *summary(draft, tables, trial, command)))
