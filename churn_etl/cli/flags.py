"""Turns declared settings into argparse flags, for the ETL and for the data generator.

Most flags are fields of `Options` (config/options.py). The few that are not options of the run,
because they start the engine or stand for other flags, are declared here.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, NoReturn

from churn_etl.config import values
from churn_etl.config.options import Options
from churn_etl.config.settings import RESULTS, Setting, settings_of, without_markdown
from churn_etl.config.spelling import SPELLING_FLAGS, Spelling
from churn_etl.config.values import SWITCH, TEXT, InvalidValue, ValueType, one_of
from churn_etl.errors import UsageError
from churn_etl.limits import FIRST_DATE, LAST_DATE
from churn_etl.redaction import redact
from churn_etl.version import VERSION


@dataclass(frozen=True)
class CommandFlags:
    """Declares the flags that only the command line has. They are read from argparse's result."""

    skip_eda: Annotated[
        bool,
        Setting(
            "Make only the wide table. It is the same as `--outputs wide`.",
            SWITCH,
            heading=RESULTS,
        ),
    ] = False
    use_calendar_arithmetic: Annotated[
        bool,
        Setting(
            "Has no effect, because months are always calendar months. It is accepted so that [the"
            " lab](../clusters/lab.md)'s commands work.",
            SWITCH,
            heading=RESULTS,
        ),
    ] = False
    engine: Annotated[
        str,
        Setting(
            "The engine to run on. `auto` takes [Sail](engines.md) if it is installed and can do"
            " the run, and otherwise Spark.",
            one_of("auto", "spark", "sail"),
            example="sail",
            default_text="`auto`, but `spark` under `spark-submit`",
            metavar="ENGINE",
        ),
    ] = "spark"
    remote: Annotated[
        str | None,
        Setting(
            "Run on this [Spark Connect server](engines.md). It must answer within 15 seconds.",
            TEXT,
            example="sc://localhost:15002",
            metavar="sc://HOST:PORT",
        ),
    ] = None
    failure_file: Annotated[
        str | None,
        Setting(
            "If the run fails, write [the reason](../guides/airflow.md#the-reason-for-a-failure) to"
            " this file, as JSON. An earlier run's is deleted first, and any other file"
            " is refused.",
            TEXT,
            example="failure.json",
            metavar="FILE",
        ),
    ] = None
    log_level: Annotated[
        str,
        Setting(
            "How much Spark logs. `DEBUG` also prints the stack trace of a failure.",
            one_of(
                "OFF", "FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE", "ALL", convert=str.upper
            ),
            example="WARN",
            metavar="LEVEL",
        ),
    ] = "OFF"


# Every flag of the ETL, by its name in argparse's result.
ETL_FLAGS = settings_of(Options) | SPELLING_FLAGS | settings_of(CommandFlags)
_SHARED_WITH_GENERATOR = (
    "output_prefix",
    "output_kind",
    "output_mode",
    "max_reject_rate",
    "date_order",
    "decimal_mark",
    "encoding",
    "engine",
    "log_level",
)


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are short, and hide any password in the arguments."""

    def error(self, message: str) -> NoReturn:
        self.exit(UsageError.exit_status, f"Error: {redact(message)}\nSee --help for the flags.\n")


def add_flag(group: "argparse._ActionsContainer", setting: Setting) -> None:
    """Adds the setting's flag to a parser, or to one of its groups of flags."""
    default = f" Default: {setting.shown_default}." if setting.shown_default else ""
    # argparse would take a single % for the start of a placeholder.
    help_text = without_markdown(flag_description(setting) + default).replace("%", "%%")
    if setting.type is SWITCH:
        group.add_argument(setting.flag, action="store_true", help=help_text)
        return
    group.add_argument(
        setting.flag,
        action="append" if setting.repeatable else "store",
        default=[] if setting.repeatable else setting.default,
        type=_argparse_type(setting.type),
        choices=setting.type.choices,
        metavar=setting.metavar,
        help=help_text,
    )


def flag_description(setting: Setting) -> str:
    """Returns the flag's help in Markdown, with its allowed values and the outputs it needs."""
    needs = f" It needs `{setting.needs}` in `--outputs`." if setting.needs else ""
    return setting.description + needs


def add_version_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--version`."""
    parser.add_argument("--version", action="version", version=VERSION, help="Print the version.")


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    """Adds to the generator's parser the flags that it shares with the ETL."""
    add_version_flag(parser)
    for name in _SHARED_WITH_GENERATOR:
        add_flag(parser, ETL_FLAGS[name])


def spelling_from(flags: argparse.Namespace) -> Spelling:
    """Returns what the parsed flags say about how the input writes dates, numbers and text."""
    return Spelling(**{name: getattr(flags, name, None) for name in SPELLING_FLAGS})


def _argparse_type(value_type: ValueType) -> Callable[[str], Any]:
    """Returns a function for argparse's `type=` that reads a flag's text as `value_type`.

    That function raises ArgumentTypeError, because argparse would drop a ValueError's message.
    """

    def read(text: str) -> Any:
        try:
            return value_type.read(text)
        except InvalidValue as error:
            message = f"{text!r} {error.problem}. {error.remedy}".strip()
            raise argparse.ArgumentTypeError(message) from None
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return read


def whole_number(least: int, most: int = values.LARGEST_INT) -> Callable[[str], int]:
    """Returns an argparse type for a whole number from `least` to `most`."""
    return _argparse_type(values.whole_number(least, most))


def iso_date(text: str) -> date:
    """An argparse type. Returns the date that is written as YYYY-MM-DD."""
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2025-12-31") from None
    if not FIRST_DATE <= day <= LAST_DATE:
        raise argparse.ArgumentTypeError(f"{text} is not between {FIRST_DATE} and {LAST_DATE}")
    return day
