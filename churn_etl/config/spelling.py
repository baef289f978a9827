"""A file's spelling: how it writes dates, numbers and text.

The readers detect the spelling from the data. The settings here decide what the data leaves open,
such as whether 03/04/2025 is in March or in April.
"""

import codecs
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

from churn_etl.config.section import nearest
from churn_etl.config.settings import Setting, check_settings, settings_of
from churn_etl.config.values import InvalidValue, ValueType, in_lower_case, one_of

DATE_ORDERS = ("dmy", "mdy")
DECIMAL_MARKS = ("point", "comma")
ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "windows-1252")

# Our name for each of Python's. A file said to be Latin-1 is in practice Windows-1252, a superset.
_ENCODING_NAMES = {
    "utf-8-sig": "utf-8",
    "utf-16": "utf-16le",
    "utf-16-le": "utf-16le",
    "utf-16-be": "utf-16be",
    "cp1252": "windows-1252",
    "iso8859-1": "windows-1252",
}


def encoding_name(given: str) -> str:
    """Returns the standard name of an encoding: "windows-1252" for "latin-1" or "cp1252"."""
    name = codecs.lookup(given).name
    return _ENCODING_NAMES.get(name, name)


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        remedy = f"Use a name such as {', '.join(ENCODINGS)}."
        raise InvalidValue("is not a known encoding", remedy) from None


@cache
def _known_time_zones() -> set[str]:
    """Returns the names in this machine's time zone database, or none if it has no database."""
    return zoneinfo.available_timezones() - {"localtime", "Factory"}


def _check_time_zone(name: str) -> None:
    """Refuses an unknown zone, and suggests one. Without a database, Spark is left to judge."""
    if name == "UTC" or not (known := _known_time_zones()) or name in known:
        return
    # People often give only the city, so "berlin" should suggest Europe/Berlin.
    zones = {part: zone for zone in sorted(known)[::-1] for part in (zone, zone.split("/")[-1])}
    close = nearest(name, zones)
    remedy = f"Give its IANA name, such as {zones[close] if close else 'Europe/Berlin'}."
    raise InvalidValue("is not a known time zone", remedy)


TIME_ZONE = ValueType(check=_check_time_zone)
# The flag offers the usual encodings. churn.toml and the Python API take any that Python knows.
_ENCODING = ValueType(convert=in_lower_case, check=_check_encoding, choices=ENCODINGS)


@dataclass(frozen=True)
class Spelling:
    """What the user said about a file's spelling. None means that they did not say."""

    date_order: Annotated[
        str | None,
        Setting(
            "Whether the day or the month comes first in a date that"
            " [could mean two things](bad-input.md#what-you-may-have-to-say), such as 03/04/2025."
            " Two-digit years need this key in `churn.toml`; 00 to 69 are then in this century.",
            one_of(*DATE_ORDERS),
            example="dmy",
            default_text="detected",
        ),
    ] = None
    decimal_mark: Annotated[
        str | None,
        Setting(
            "The mark before the decimals in a number that could mean two things, such as 1,234.",
            one_of(*DECIMAL_MARKS),
            example="comma",
            default_text="detected",
        ),
    ] = None
    encoding: Annotated[
        str | None,
        Setting(
            "The character encoding of text files, such as `utf-8` or `windows-1252`. A byte-order"
            " mark overrides it. It is detected from a file's first 64 MiB or, in an object store,"
            " from 16 MiB of each table.",
            _ENCODING,
            example="windows-1252",
            default_text="detected",
        ),
    ] = None
    time_zone: Annotated[
        str | None,
        Setting(
            "The time zone in which a timestamp with an offset is turned into a date, such as"
            " `America/Los_Angeles`.",
            TIME_ZONE,
            example="Europe/Berlin",
            default_text="UTC",
            metavar="NAME",
        ),
    ] = None
    source_zone: Annotated[
        str | None,
        Setting(
            "The time zone in which this source wrote its times without an offset.",
            TIME_ZONE,
            example="UTC",
            default_text="the `time_zone` at the top",
            name="time_zone",
        ),
    ] = None

    def __post_init__(self) -> None:
        check_settings(self)

    def with_defaults_from(self, others: Sequence["Spelling"]) -> "Spelling":
        """Returns a copy whose unset date order, decimal mark and source zone come from `others`.

        A value is taken only if all those of the others that state one agree on it.
        """
        taken = {}
        for name in ("date_order", "decimal_mark", "source_zone"):
            given = {getattr(other, name) for other in others} - {None}
            if len(given) == 1 and not getattr(self, name):
                taken[name] = given.pop()
        return replace(self, **taken)


# `--time-zone` is the business's zone, but the key `time_zone` in a section is that source's.
SPELLING_FLAGS = {name: it for name, it in settings_of(Spelling).items() if name != "source_zone"}
SPELLING_KEYS = {name: it for name, it in settings_of(Spelling).items() if name != "time_zone"}
