"""Reads a churn.toml into a `Business`, and checks the rules that involve several keys.

model.py declares each key, with the check of its own value. A source is a section that describes
one table, such as [subscriptions]. Its roles are the keys that name columns, such as `start`.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal

from churn_etl.config.clashes import first_clash
from churn_etl.config.key_types import FORWARD_SLASHES
from churn_etl.config.model import (
    EVENTS,
    EXCHANGE_RATES,
    NAME_PATTERNS,
    PLACE_KEYS,
    ROLES,
    SOURCE_KINDS,
    Business,
    SourceConfig,
    keys_for,
)
from churn_etl.config.places import PlaceReader
from churn_etl.config.section import Section
from churn_etl.config.settings import Setting, settings_of
from churn_etl.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def _key_names(*groups: Mapping[str, Setting]) -> list[str]:
    """Returns the settings' keys as churn.toml spells them."""
    return [setting.name for group in groups for setting in group.values()]


_TOP_KEYS = _key_names(settings_of(Business))
# The remedy for each key that is valid, but was written in the wrong part of the file.
_MOVE_TO_TOP = dict.fromkeys(_TOP_KEYS, "Move it to the top of the file, above every [section].")
_MOVE_TO_SOURCE = dict.fromkeys(
    _key_names(PLACE_KEYS, ROLES, settings_of(SourceConfig)),
    "Move it under its source's heading, such as [subscriptions].",
)


def parse_business(content: bytes, path: str) -> Business:
    """Returns what a churn.toml says. Raises a UsageError at the first mistake.

    `path` is the file's absolute path or URI, from which its relative paths start.
    """
    top = _parse_toml(content, re.sub(r"^file:(//(?=/))?", "", path))
    top.refuse_unknown_keys((*_TOP_KEYS, *SOURCE_KINDS, "tables"), _MOVE_TO_SOURCE)
    values = top.read(settings_of(Business))
    places = PlaceReader(path, values.get("time_zone", Business.time_zone))
    for kind in SOURCE_KINDS:
        if kind in top and kind != EVENTS:
            values[kind] = _read_source(top.subsection(kind), kind, places)
    events = {name: _read_source(log, EVENTS, places) for name, log in _named_sections(top, EVENTS)}
    tables = {}
    for name, table in _named_sections(top, "tables"):
        table.refuse_unknown_keys(_key_names(PLACE_KEYS), _MOVE_TO_TOP)
        tables[name] = places.read(table)
    secrets = tuple(dict.fromkeys(places.secrets))
    business = Business(path, events=events, tables=tables, secrets=secrets, **values)
    _check_who_is_a_customer(top, business)
    _check_currencies(top, business)
    if business.reconcile and not business.subscriptions:
        remedy = "Remove it. Only [subscriptions] gives an MRR to compare."
        raise top.error("reconcile", "does not apply without [subscriptions]", remedy)
    if clash := first_clash(business):
        remedy = (
            "Leave one out, or rename it: an event by its heading, and a column by giving its"
            ' source as sql = "SELECT *, old AS new FROM NAME", with the file in [tables.NAME].'
        )
        raise top.error(*clash, remedy)
    return business


def _parse_toml(content: bytes, file: str) -> Section:
    """Returns the whole document as a `Section`, or raises a UsageError that names `file`.

    Numbers such as 1.08 are read as exact Decimals, because exchange rates multiply money.
    """
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text.\nSave it as UTF-8.") from None
    _refuse_blanks(text, file)
    try:
        return Section(file, "", tomllib.loads(text, parse_float=Decimal))
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1]
        key = re.match(r"\s*([\w.-]+)\s*=", line)
        subject = f"the line that sets {key[1]} " if key else "it "
        problem = f"{file}: {subject}is not valid TOML: {error}."
        raise UsageError(f"{problem}\n{_syntax_remedy(line, str(error))}") from None


def _refuse_blanks(text: str, file: str) -> None:
    """Raises an error that lists the keys that `churn-etl init` left for the user to fill in.

    Such a line looks like `amount = ""  # Choose: "price" or "net_price"`. The indented comments
    right below it are the rest of the question.
    """
    section, blanks, is_in_question = "", [], False
    for line in text.splitlines():
        is_in_question = is_in_question and line.startswith("#   ")
        if is_in_question:
            blanks.append(f" {line[1:]}\n")
        elif heading := re.match(r"\[([\w.-]+)\]", line):
            section = f"{heading[1]}."
        elif blank := re.match(r'(\w+) *= *"" *# (Choose: .*)', line):
            blanks.append(f"  {section}{blank[1]} is empty. {blank[2]}\n")
            is_in_question = True
    if blanks:
        listed = "".join(blanks)
        remedy = "Fill in each. Delete a line only if its key does not apply."
        raise UsageError(f"{file} is not filled in:\n{listed}{remedy}")


def _syntax_remedy(line: str, complaint: str) -> str:
    """Returns advice for a line that is not valid TOML, given the parser's complaint about it."""
    if "\\" in line:
        if line.lstrip().startswith("path"):
            return FORWARD_SLASHES
        return "Between double quotes, write each backslash twice."
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return 'Replace the curly quotes with straight ones: "'
    if re.search("twice|overwrite", complaint):
        return "Give each key and each [section] once."
    return 'Write key = "text", key = 30, key = true or key = ["a", "b"], one to a line.'


def _named_sections(top: Section, kind: str) -> Iterator[tuple[str, Section]]:
    """Yields the name and content of each [events.NAME] or [tables.NAME] section.

    A name becomes part of the names of columns, files or views, so its characters are limited.
    """
    group = top.subsection(kind, heading=f"{kind}.NAME")
    seen: dict[str, str] = {}
    for name, values in group.values.items():
        if not isinstance(values, dict):
            raise group.error("", "needs a name", f"Write its heading as [{kind}.NAME].")
        if not re.fullmatch(NAME_PATTERNS[kind], name):
            raise group.error(name, "is not a usable name", "Use letters, digits and _.")
        if (first := seen.setdefault(name.casefold(), name)) != name:
            raise group.error(name, f"differs from {kind}.{first} only in case", "Rename one.")
        yield name, group.subsection(name)


def _read_source(section: Section, kind: str, places: PlaceReader) -> SourceConfig:
    """Returns the source that a section declares. `kind`, such as "charges", decides its keys."""
    roles, other_keys = keys_for(kind, ROLES), keys_for(kind, settings_of(SourceConfig))
    section.refuse_unknown_keys(_key_names(roles, other_keys, PLACE_KEYS), _MOVE_TO_TOP)
    source = SourceConfig(places.read(section), section.read(roles), **section.read(other_keys))
    if source.covers_period and "months" in source.roles:
        raise section.error("amount_covers", "takes the place of months", "Remove one of them.")
    return source


def _check_who_is_a_customer(top: Section, business: Business) -> None:
    """Raises unless the file has exactly one way to tell when a customer has left.

    With [subscriptions], a customer leaves when their rows end, and `grace_days` may bridge a gap.
    With [charges] alone, they leave after `silence_days` without a payment. `top` is the whole
    document, and is used only to word the errors.
    """
    if business.subscriptions:
        if business.silence_days:
            remedy = "Remove it: subscriptions say who has left. grace_days bridges their gaps."
            raise top.error("silence_days", "does not apply beside [subscriptions]", remedy)
    elif not business.charges:
        remedy = "Add a [subscriptions] section, or [charges] with silence_days above it."
        raise top.error("subscriptions", "is missing", remedy)
    elif not business.silence_days:
        remedy = (
            "Without [subscriptions], a customer leaves when they stop paying. Say after how many"
            " days, at the top of the file, as in silence_days = 45"
        )
        raise top.error("silence_days", "is missing", remedy)
    elif business.grace_days:
        remedy = "Remove it, and add those days to silence_days."
        raise top.error("grace_days", "does not apply without [subscriptions]", remedy)


def _check_currencies(top: Section, business: Business) -> None:
    """Raises unless `currency`, `rates` and the sources' currency columns fit together.

    `currency` is the currency of the results, and `rates` gives other currencies' fixed worth in
    it. [exchange_rates] is a table of rates by date. `top` is used only to word the errors.
    """
    if (own := business.currency) and business.rates.get(own, 1) != 1:
        remedy = f"Remove it. A rate is what one unit of another currency is worth in {own}."
        raise top.error(f"rates.{own}", "is the rate of the results' own currency", remedy)
    with_amounts = filter(None, (business.subscriptions, business.charges, business.reconcile))
    converted = [source.place.key for source in with_amounts if "currency" in source.roles]
    if business.exchange_rates and "subscriptions" not in converted:
        remedy = f'Add currency = "COLUMN" under [subscriptions], or remove [{EXCHANGE_RATES}].'
        raise top.error(EXCHANGE_RATES, "needs the currency of each subscription", remedy)
    if not business.currency and (converted or business.rates):
        needed_by = f"{converted[0]}.currency" if converted else "rates"
        remedy = 'Name the currency of the results at the top of the file, as in currency = "USD"'
        raise top.error("currency", f"is missing, and {needed_by} needs it", remedy)
    if business.rates.keys() - {business.currency} and not converted:
        remedy = 'Add currency = "COLUMN" under [subscriptions] or [charges], or remove rates.'
        raise top.error("rates", "would convert nothing", remedy)
