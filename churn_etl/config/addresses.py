"""Reads the address of a database, and fills in `${NAME}` from the environment.

An address is a PostgreSQL URL, or the path of a DuckDB or SQLite file.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from churn_etl.config.values import InvalidValue, ValueType
from churn_etl.redaction import HIDDEN

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
# SQLAlchemy writes postgresql+psycopg2://. People type a password as it is, so it runs up to the
# last @. But in host:5432/shop?user=a@b, the colon starts a port.
_POSTGRESQL = re.compile(
    r"(?is)postgres(?:ql)?(?:\+\w+)?://"
    r"(?:(?P<user>[^:/?]*)(?::(?!\d+/\w*\?)(?P<password>.*))?@)?"
    r"(?P<server>[^?]*)(?:\?(?P<parameters>.*))?"
)
# Another kind of URL, or PostgreSQL's "host=db password=secret".
_NOT_A_PATH = re.compile(r"(?i)^[a-z][a-z\d+]+:|\b(?:host|dbname|password)\s*=")
_FORMS = (
    "Write postgresql://user:${PASSWORD}@host/name, or the path of a DuckDB or SQLite file on this"
    ' machine. Any other database is read with format = "jdbc".'
)


@dataclass(frozen=True)
class Address:
    """Where a database is. As text, it shows no secret."""

    # The URL or the path that the driver gets.
    target: str = field(repr=False)
    shown: str
    is_postgresql: bool = False
    # The password and the environment's values, which a driver's error may quote.
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.shown


def fill_variables(text: str, secrets: list[str], escape: Callable[[str], str] = str) -> str:
    """Returns the text with each `${NAME}` replaced, and adds the values to `secrets`.

    `escape` is applied to each value as it goes into the text. An unset variable raises
    `InvalidValue`.
    """

    def from_environment(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            remedy = f"Set {match[1]} in the environment of churn-etl, or of Spark's driver."
            raise InvalidValue(f"uses {match[0]}, which is not set", remedy)
        if value := os.environ[match[1]]:
            secrets.append(value)
        return escape(value)

    return _VARIABLE.sub(from_environment, text)


def parse_address(text: str) -> Address:
    """Returns the `Address` for a PostgreSQL URL or a file's path, with `${NAME}` filled in.

    For postgresql://ann:${PASSWORD}@db/shop, the driver gets the whole URL with a limit on the time
    to connect, and messages show postgresql://db/shop. A relative path stays relative. Another kind
    of URL raises `InvalidValue`.
    """
    written = text.strip()
    secrets: list[str] = []
    if url := _POSTGRESQL.fullmatch(written):
        shown = f"postgresql://{url['server']}"
        # A variable in the login or the parameters may hold any character, so it is URL-encoded.
        url = _POSTGRESQL.fullmatch(
            fill_variables(written[: url.start("server")], secrets, _escaped)
            + fill_variables(url["server"], secrets)
            + fill_variables(written[url.end("server") :], secrets, _escaped)
        )
    else:
        shown, path = written, fill_variables(written, secrets).strip()
        if not (url := _POSTGRESQL.fullmatch(path)):
            if not path or _NOT_A_PATH.search(path):
                raise InvalidValue("is neither a PostgreSQL URL nor a file's path", _FORMS)
            return Address(os.path.expanduser(path), shown, secrets=tuple(secrets))
    assert url
    user, password = (unquote(url[part] or "") for part in ("user", "password"))
    login = f"{_escaped(user)}:{_escaped(password)}@" if user or password else ""
    secrets += [password, _escaped(password)] if password else []
    secrets += re.findall(r"password=([^&]+)", url["parameters"] or "")
    # Without a limit, the driver would wait for a silent server for ever. A later value wins.
    parameters = "&".join(filter(None, ["connect_timeout=30", url["parameters"]]))
    target = f"postgresql://{login}{url['server']}?{parameters}"
    # In a mistyped URL without its @, the password is where the port should be.
    if mistyped := re.match(r"[^:/\[]*:(?!\d*(?:[/,]|$))(.+)", url["server"]):
        secrets.append(mistyped[1])
        shown = shown.replace(mistyped[1], HIDDEN)
    return Address(target, shown, is_postgresql=True, secrets=tuple(secrets))


def without_password(text: str) -> str:
    """Returns the address with `${PASSWORD}` in place of a password that is written out."""
    url = _POSTGRESQL.fullmatch(text)
    if url and url["password"] and not _VARIABLE.fullmatch(url["password"]):
        text = f"{text[: url.start('password')]}${{PASSWORD}}{text[url.end('password') :]}"
    return re.sub(r"(?<=[?&]password=)(?!\$\{)[^&]+", "${PASSWORD}", text)


def _escaped(text: str) -> str:
    return quote(text, safe="")


ADDRESS = ValueType(convert=parse_address)
